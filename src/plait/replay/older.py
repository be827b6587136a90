"""What can be worked out for a run that kept no notes of its tasks, as those of format 1 did not."""

from __future__ import annotations

from collections.abc import Iterator
from inspect import unwrap
from types import CodeType

from plait.codec import Tree
from plait.engine.outcomes import NOTHING, Nothing
from plait.engine.plan import Program
from plait.graph.specs import BuiltProgram
from plait.replay.recording import Task


def may_choose(program: Program, node: str, target: str) -> bool:
    """Whether the node could have named `target` itself, as opposed to reaching it by an edge or a router."""
    spec = program.builder.nodes.get(node) if isinstance(program, BuiltProgram) else None
    if spec is None:
        return False
    if spec.destinations:
        return target in spec.destinations
    code = getattr(unwrap(spec.action), "__code__", None) if callable(spec.action) else None
    return code is not None and not {"Command", "Send"}.isdisjoint(_names_in(code))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def text_before_wrapping(given: str, wrapped: str) -> str | None:
    """Today's code made `wrapped` of the recorded text. If it had already done so once, the text before that."""
    prefix, found, suffix = wrapped.partition(given) if given else ("", "", "")
    if not found or not (prefix or suffix) or len(prefix) + len(suffix) > len(given):
        return None
    if given.startswith(prefix) and given.endswith(suffix):
        return given[len(prefix) : len(given) - len(suffix)]
    return None


def review_decisions(question: Tree, recorded: Task, messages: Tree) -> Tree | Nothing:
    """The answer to a review of several tool calls, read from what the review then wrote."""
    if not isinstance(question, dict) or not isinstance(requests := question.get("action_requests"), list):
        return NOTHING
    replies = [each for each in _dicts(messages) if each.get("tool_calls")]
    calls = _dicts(replies[-1]["tool_calls"]) if replies else []
    written = dict(recorded.writes or ())
    results = {each.get("tool_call_id"): each for each in _dicts(written.get("messages"))}
    edits = written.get("reviewed_edits")
    decisions: list[Tree] = []
    for request in _dicts(requests):
        shown = request.get("name"), request.get("args")
        call = next((each for each in calls if (each["name"], each["args"]) == shown), None)
        if call is None or recorded.left_out:
            return NOTHING
        calls.remove(call)
        edited = (
            [edits[key] for key in edits if key.endswith(f"/{call['id']}")] if isinstance(edits, dict) else []
        )
        if call["id"] in results:
            decisions.append(_decision_behind(results[call["id"]]))
        elif edited:
            decisions.append({"type": "edit", "edited_action": edited[0]})
        else:
            decisions.append({"type": "approve"})
    return {"decisions": decisions}


def _decision_behind(result: dict[str, Tree]) -> Tree:
    if result.get("status") != "error":
        return {"type": "respond", "message": result["content"]}
    reason = str(result["content"]).partition(" with reason: ")[2]
    return {"type": "reject", "message": reason} if reason else {"type": "reject"}


def _dicts(items: Tree) -> list[dict[str, Tree]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
