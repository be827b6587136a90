"""What all the graphs of one replay have in common."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from plait.replay.likeness import Likeness
from plait.replay.recording import Recording, Step
from plait.replay.reports import Report, Stop

if TYPE_CHECKING:
    from plait.codec import Tree
    from plait.replay.store_view import StoreView


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    live: Collection[str] = ()
    ignore: Collection[str] = ()
    context: object = None
    config: Mapping[str, object] = field(default_factory=dict)


class Session:
    def __init__(self, recording: Recording, options: Options) -> None:
        self.recording, self.options = recording, options
        self.report = Report(recording.thread_id)
        self.likeness = Likeness(options.ignore, self._recorded_text)
        self.steps: dict[tuple[str, str | None], Step] = {
            (namespace, step.id): step for namespace, steps in recording.steps.items() for step in steps
        }
        self.left_out = {name for names in recording.left_out.values() for name in names}
        self.private = {name for step in self.steps.values() if step.run for name in step.run.private}
        self.checked: set[tuple[str, str]] = set()  # a subgraph's step may be replayed more than once
        self.has_notes = False  # whether the run that is being replayed kept its tasks' notes
        self.doubts: dict[str, None] = {}
        self.step_doubts: dict[str, None] = {}
        self.refusal: Stop | None = None  # the last thing that the guards refused
        self.stores: dict[int, StoreView] = {}
        # For each step, the fields that today's code keeps and the recording does not have.
        self.unrecorded: dict[tuple[str, str | None], dict[str, Tree]] = {}
        self.entered: set[str] = set()  # the namespaces that have had a player
        self.live_names_met: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.report.notes.append(text)

    def doubt(self, reason: str) -> None:
        """From here on, a difference may not be the code's doing."""
        self.doubts[reason] = None

    def doubt_step(self, reason: str) -> None:
        """`doubt`, for a difference in this step only."""
        self.step_doubts[reason] = None

    def doubt_left_out(self, fields: Collection[str]) -> None:
        """Recorded writes to these fields were needed, and are not in the file."""
        if fields:
            self.doubt(
                f"The file leaves out the private field {', '.join(map(repr, sorted(fields)))}, which may be "
                "the cause. Export the thread with --include-private."
            )

    def take_refusal(self) -> Stop | None:
        refusal, self.refusal = self.refusal, None
        return refusal

    def runs_live(self, name: str, namespace: tuple[str, ...]) -> bool:
        """A node is named alone, or with the path to it, as in `outer/inner`."""
        if not self.options.live:
            return False
        path = "/".join([*(part.partition(":")[0] for part in namespace if not part.isdigit()), name])
        met = {name, path}.intersection(self.options.live)
        self.live_names_met |= met
        return bool(met)

    def _recorded_text(self) -> str:
        """Whatever is in a state was written by some task, or was there at a step that has no parent."""
        parts: list[object] = []
        for step in self.steps.values():
            parts.append(step.tasks)
            if step.parent is None:
                parts.append(step.state)
        return repr(parts)
