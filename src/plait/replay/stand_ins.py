"""What the models and tools of one task give, taken from what that task recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar, cast

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from plait.agents.originals import GOTO, MODEL_CALL, Wrapped, call_fingerprint, messages_in
from plait.codec import Tree, pack, unpack
from plait.engine import stored
from plait.engine.context import CURRENT, Executor, TaskContext
from plait.engine.evidence import WRAPPED
from plait.engine.outcomes import Write
from plait.engine.scheduler import Target
from plait.middleware.transcripts import is_summary
from plait.middleware.usage_meter import add_usage
from plait.replay.likeness import Mismatch
from plait.replay.recording import Task
from plait.replay.reports import Differs, Lacking, Stop, Unfinished
from plait.replay.session import Session
from plait.replay.task_results import TaskResults
from plait.types import Command

M = TypeVar("M", bound=BaseMessage)


class StandIns:
    """The `Substitute` of one attempt at a task. Each call unpacks afresh, since wrappers edit in place."""

    def __init__(
        self,
        session: Session,
        task: TaskContext,
        recorded: Task,
        chosen: Sequence[Target],
        subgraph_executor: Callable[[], Executor],
        texts: dict[str, str],
    ) -> None:
        """`chosen` is the targets that the node named itself, and `texts` replaces that of some messages."""
        self._session, self._task, self._recorded = session, task, recorded
        self._chosen, self._subgraph_executor, self._texts = chosen, subgraph_executor, texts
        self._wrappers = cast("dict[str, list[str]]", getattr(task.run.program, "layers", {}))
        self.given: dict[str, Tree] = {}  # the content of each message, by the key of `texts`
        self.tasks = TaskResults(session, recorded)
        self.gave_in_node = False
        # Taken before the task starts, since a wrapper may edit a call in place.
        self._originals: dict[str | None, tuple[int, Tree]] = {}
        is_wrapped = self._wrappers.get("wrap_tool_call") or recorded.notes
        if is_wrapped and self._wrappers and task.send and isinstance(task.send.arg, list):
            self._originals = {call["id"]: (call_fingerprint(call), _as_tree(call)) for call in task.send.arg}

    def executor(self) -> Executor:
        return self._subgraph_executor()

    def measurements(self) -> list[Write]:
        """The usage meter counts calls that a replay does not make, so its figures are recorded ones too."""
        layout = self._task.run.layout
        writes = [write for write in self._recorded.writes or () if self._is_measured(write[0])]
        return stored.unpack_writes(writes, layout) if writes else []

    def _is_measured(self, name: str) -> bool:
        spec = self._task.run.layout.specs.get(name)
        return spec is not None and spec.reducer is add_usage

    def _writes(self) -> list[Write]:
        writes = [write for write in self._recorded.writes or () if not self._is_measured(write[0])]
        return stored.unpack_writes(writes, self._task.run.layout)

    def _messages(self, kind: type[M]) -> list[M]:
        values = [value for _, value in self._writes()]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return [item for item in items if isinstance(item, kind)]

    @cached_property
    def _known_ids(self) -> set[str | None]:
        lists = [value for value in self._task.position.values.values() if isinstance(value, list)]
        return {item.id for value in lists for item in value if isinstance(item, BaseMessage)} - {None}

    def _new(self, kind: type[M]) -> list[M]:
        """A task may also write the history again, to repair or to shorten it."""
        return [message for message in self._messages(kind) if message.id not in self._known_ids]

    def _missing(self, what: str) -> Stop:
        if self._recorded.writes is None:
            return Unfinished()
        return Lacking(f"The thread does not hold {what}.")

    def _wrapped(self, call_id: str | None) -> Wrapped:
        return cast(Wrapped, self._recorded.notes.get(f"{WRAPPED}{call_id}", {}))

    def _as_original(self, message: M, key: str, hook: str) -> M:
        """The message as it was before the wrappers had it, as far as that can be known."""
        note = self._wrapped(key)
        if tries := note.get("tries"):
            self._session.doubt_step(
                f"Wrappers made this call {tries} times, and the thread holds one outcome."
            )
        if key in self._texts:
            message.content = self._texts[key]
        elif (part := note.get("part")) and isinstance(message.content, str):
            message.content = message.content[part[0] : part[1]]
        elif wrappers := note.get("rewritten_by"):
            what = "model's reply" if key == MODEL_CALL else "tool's result"
            today = {
                f"{name}.{hook}".replace(":", "_").replace("|", "_") for name in self._wrappers.get(hook, ())
            }
            if self._wrappers and (gone := [name for name in wrappers if name not in today]):
                raise Differs(f"Wrappers rewrote the {what}, and {', '.join(gone)} is no longer among them.")
            self._session.note(
                f"Wrappers had rewritten a {what}, whose original is not stored. They were given their own output."
            )
            self._session.doubt_step(
                f"Wrappers rewrote the {what}, and the thread does not hold the original."
            )
        self.given[key] = pack(message.content)
        return message

    def reply(self) -> AIMessage:
        if self._wrapped(MODEL_CALL).get("skipped"):
            raise Differs("The model is called. In the recording a wrapper answered in its place.")
        if not (replies := self._new(AIMessage)):
            raise self._missing("the model's reply")
        return self._as_original(replies[0], MODEL_CALL, "wrap_model_call")

    def result(self, tool: BaseTool, call: ToolCall) -> object:
        note, current = self._wrapped(call["id"]), CURRENT.get()
        if note.get("skipped"):
            raise Differs(
                f"The tool {call['name']!r} runs. In the recording a wrapper answered in its place."
            )
        if current and current.questions < note.get("asked", 0):
            raise Differs(f"The tool {call['name']!r} runs without the pause that a wrapper made before it.")
        if self._recorded.writes is None:
            raise Unfinished
        if current:
            current.questions += note.get("own_questions", 0)
        self._check_call(call, note)
        self._session.doubt_left_out(self._recorded.left_out)
        effects = note.get("effects")
        results = self._messages(ToolMessage)
        if self._recorded.handoff:
            handoff = unpack(self._recorded.handoff, "A handoff", stored.classes_of(self._task.run.layout))
            if effects != []:
                return _as_returned(handoff)
            results = [message for message in messages_in(handoff) if isinstance(message, ToolMessage)]
        own = [message for message in results if message.tool_call_id == call["id"]]
        if own and own[-1].status != "error":
            _check_arguments(tool, call)

        # Whatever else the task wrote is credited to its first call.
        answered = self.call_ids()
        others = [each for each in self._writes() if not _holds_only_results(each[1], answered)]
        if len(answered) > 1 and results and results[0].tool_call_id != call["id"]:
            others = []
        if own and (effects == [] or not (others or self._chosen)):
            return self._as_original(own[-1], str(call["id"]), "wrap_tool_call")
        if self._wrappers.get("wrap_tool_call") and not self._session.has_notes:
            self._session.doubt_step(
                "Format 1 does not say which writes are a tool's, and which a wrapper's."
            )
        writes, chosen = others if len(answered) > 1 else self._writes(), self._chosen
        if effects is not None:
            writes, chosen = _first_of_each(writes, effects), chosen if GOTO in effects else ()
        return _as_returned(self._as_commands(call, writes, chosen, own))

    def _as_commands(
        self, call: ToolCall, writes: list[Write], chosen: Sequence[Target], own: list[ToolMessage]
    ) -> list[object]:
        for _, value in writes:
            for item in value if isinstance(value, list) else ():
                if isinstance(item, ToolMessage) and item.tool_call_id == call["id"]:
                    self._as_original(item, str(call["id"]), "wrap_tool_call")
                    own = []
        updates: list[dict[str, object]] = [{}]
        for name, value in writes:
            if name in updates[-1]:
                updates.append({})
            updates[-1][name] = value
        first: Command[str] = Command(update=updates[0] or None, goto=list(chosen))
        return [*own, first, *(Command(update=update) for update in updates[1:])]

    def _calls_due(self) -> list[ToolCall]:
        """As the model made them, before any wrapper."""
        given = self._task.input
        if isinstance(given, list) and given and isinstance(given[-1], dict):
            return given
        for value in self._task.position.values.values():
            for item in reversed(value) if isinstance(value, list) else ():
                if isinstance(item, AIMessage):
                    return item.tool_calls
        return []

    def _check_call(self, call: ToolCall, note: Wrapped) -> None:
        made = self._originals.get(call["id"])
        if made is None or not self._session.has_notes:
            return
        if call_fingerprint(call) != note.get("call", made[0]):
            recorded: Tree = "other arguments, from a wrapper" if "call" in note else made[1]
            mismatch = Mismatch("call", recorded, _as_tree(call))
            raise Differs(f"The tool {call['name']!r} gets a call that it did not get before.", [mismatch])

    def call_ids(self) -> set[str | None]:
        return {call["id"] for call in self._calls_due()}

    def aside(self, source: str) -> object:
        if source == "summarization":
            if summaries := [each for each in self._new(HumanMessage) if is_summary(each)]:
                return str(summaries[0].text).partition("\n\n")[2]
            if self._recorded.writes is not None:
                raise Differs("The history is summarized here. In the recording it was not.")
        elif source == "tool_selection" and (replies := self._new(AIMessage)):
            return {"tools": self._tools_selected(replies[0])}
        elif source == "tool_emulation" and (results := self._messages(ToolMessage)):
            return AIMessage(results[0].content)
        raise self._missing(f"the model's reply to the {source.replace('_', ' ')} middleware")

    def _tools_selected(self, reply: AIMessage) -> list[str]:
        """Not those that were picked, but some that lead to the same: the ones that the reply goes on to use."""
        for _, value in self._writes():
            if isinstance(value, dict) and "offered" in value and "withheld" in value:
                return list(value["offered"])
        return [call["name"] for call in reply.tool_calls]

    def reply_in_node(self) -> AIMessage | None:
        """For a model that a node calls itself: the next of the replies that the node wrote."""
        if self._recorded.writes is None:
            raise Unfinished
        if self._wrappers:  # what a hook or a wrapper writes is not what its own model said
            return None
        for index, reply in enumerate(self._new(AIMessage)):
            if (key := f"reply {index}") not in self.given:
                self.gave_in_node = True
                return self._as_original(reply, key, "")
        return None

    def result_in_node(self, call_id: str) -> ToolMessage | None:
        """For a tool that a node or a wrapper calls itself."""
        if self._recorded.writes is None:
            raise Unfinished
        for message in self._messages(ToolMessage):
            if message.tool_call_id == call_id:
                self.gave_in_node = True
                return self._as_original(message, f"result {call_id}", "")
        return None

    def take_over(self, subtask: TaskContext) -> None:
        self.tasks.take_over(subtask)


def _as_returned(parts: object) -> object:
    """Wrappers are written for one command, which is what nearly every tool returns."""
    return parts[0] if isinstance(parts, list) and len(parts) == 1 else parts


def _first_of_each(writes: list[Write], names: list[str]) -> list[Write]:
    """One write for each time that a field is named. A tool's come before those that a wrapper adds."""
    left = Counter(names)
    kept = []
    for write in writes:
        left[write[0]] -= 1
        if left[write[0]] >= 0:
            kept.append(write)
    return kept


def _as_tree(call: ToolCall) -> Tree:
    return {"name": call["name"], "args": repr(call["args"])}


def _holds_only_results(value: object, call_ids: set[str | None]) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(item, ToolMessage) and item.tool_call_id in call_ids for item in value)


def _check_arguments(tool: BaseTool, call: ToolCall) -> None:
    """The tool accepted these once. Its validators are its own code, so only the names are checked."""
    schema = tool.args_schema
    fields = getattr(schema, "model_fields", None)
    if fields is None or all(name in call["args"] for name, field in fields.items() if field.is_required()):
        return
    visible = tool.tool_call_schema  # without the arguments that are injected
    for name, field in getattr(visible, "model_fields", {}).items():
        if field.is_required() and name not in call["args"] and fields[name].alias not in call["args"]:
            raise Differs(
                f"The tool {tool.name!r} now requires {name!r}, which the recorded call does not give."
            )
