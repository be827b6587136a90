"""A recording without its private fields and secrets, fit to commit or to send."""

from __future__ import annotations

from collections.abc import Collection, Set
from dataclasses import replace

from plait.checkpoint.records import PackedSend, PackedTarget
from plait.codec import TAG, Tree, messages
from plait.engine.evidence import CHOSE, WRAPPED
from plait.engine.plan import Program, program_at
from plait.errors import PlaitError
from plait.replay.recording import Recording, Step, Task

_ENTRYPOINT_INPUT = "__argument__"  # it is kept out of results, but is no more private than any input
_MASK = "**********"


class UnknownPrivacyError(PlaitError):
    """The thread does not say which of its fields are private."""


def without_private(recording: Recording, graph: Program | None = None) -> Recording:
    """A field is private if it was when the thread was written, or if it is in `graph`."""
    if graph is None and not says_what_is_private(recording):
        raise UnknownPrivacyError(
            f"Thread {recording.thread_id!r} does not say which fields are private, because it was pruned, "
            "imported or written by an earlier release. Name its graph with --graph, or pass --include-private."
        )
    own: dict[str, set[str]] = {}
    for namespace, steps in recording.steps.items():
        names = own.setdefault(_path_of(namespace), set())
        names.update(name for step in steps if step.run for name in step.run.private)
        if graph and (program := program_at(graph, namespace)):
            names |= program.plan.layout.hidden
    redacted = Recording(recording.thread_id, {}, is_redacted=True)
    for namespace, steps in recording.steps.items():
        path = _path_of(namespace)
        hidden = {name for outer, names in own.items() if path.startswith(outer) for name in names}
        redactor = _Redactor(hidden - {_ENTRYPOINT_INPUT}, set().union(*own.values()) - {_ENTRYPOINT_INPUT})
        redacted.steps[namespace] = [redactor.step(step) for step in steps]
        if redactor.hidden:
            redacted.left_out[namespace] = sorted(redactor.hidden)
    return redacted


def says_what_is_private(recording: Recording) -> bool:
    steps = recording.steps[""]
    return {step.writer for step in steps} == {step.writer for step in steps if step.run}


def _path_of(namespace: str) -> str:
    """Without task ids, and such that an enclosing graph's path is a prefix."""
    return "".join(f"{part.partition(':')[0]}|" for part in namespace.split("|") if part)


def scrubbed(tree: Tree, hidden: Collection[str]) -> Tree:
    """`tree` with its secrets masked, and without the `hidden` keys of any state that it holds."""
    if isinstance(tree, list):
        return [scrubbed(item, hidden) for item in tree]
    if not isinstance(tree, dict):
        return tree
    match tree:
        case {"$": "pydantic", "v": [str(kind), value, *rest]} if kind.startswith("Secret"):
            return {
                TAG: "pydantic",
                "v": [kind, _MASK.encode() if isinstance(value, bytes) else _MASK, *rest],
            }
        case {"$": "tuple", "v": [str(name), _]} if name in hidden:  # an update as a list of pairs
            return {TAG: "tuple", "v": [name, None]}
    if tree.get(TAG) in messages.TAGS or tree.get("type") == "tool_call":
        hidden = ()  # their keys come from a model, whatever they are called
    is_tagged = TAG in tree
    return {key: scrubbed(item, hidden) for key, item in tree.items() if is_tagged or key not in hidden}


class _Redactor:
    def __init__(self, hidden: Set[str], hidden_anywhere: Set[str]) -> None:
        """A `Send` may carry the private fields of the subgraph that it goes to."""
        self.hidden, self._hidden_anywhere = hidden, hidden_anywhere
        self._scrubbed: dict[int, Tree] = {}  # by the id of the original, since states share most parts

    def step(self, step: Step) -> Step:
        return replace(
            step,
            state={name: self._value(tree) for name, tree in step.state.items() if name not in self.hidden},
            tasks=list(map(self._task, step.tasks)),
            pending=list(map(self._task, step.pending)),
            next=list(map(self._target, step.next)),
        )

    def _value(self, tree: Tree) -> Tree:
        if id(tree) not in self._scrubbed:
            is_list = isinstance(tree, list)
            self._scrubbed[id(tree)] = list(map(self._value, tree)) if is_list else scrubbed(tree, ())  # type: ignore[arg-type]
        return self._scrubbed[id(tree)]

    def _task(self, task: Task) -> Task:
        writes = task.writes and [
            (name, self._value(tree)) for name, tree in task.writes if name not in self.hidden
        ]
        return replace(
            task,
            writes=writes,
            left_out=sorted({name for name, _ in task.writes or () if name in self.hidden}),
            questions={key: scrubbed(tree, self.hidden) for key, tree in task.questions.items()},
            notes={key: self._note(key, tree) for key, tree in task.notes.items()},
            handoff=scrubbed(task.handoff, self.hidden),
        )

    def _note(self, key: str, tree: Tree) -> Tree:
        if key.startswith(WRAPPED):  # its keys are Plait's own
            return tree
        return scrubbed(tree, self._hidden_anywhere if key == CHOSE else self.hidden)

    def _target(self, target: PackedTarget) -> PackedTarget:
        if isinstance(target, str):
            return target
        hidden = self._hidden_anywhere
        shared = [name for name in target.shared if name not in hidden]
        argument, additions = scrubbed(target.argument, hidden), scrubbed(target.additions, hidden)
        return PackedSend(target.node, argument, shared, target.timeout, additions)
