"""What can be worked out for a run that kept no notes of its tasks, as those of format 1 did not."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from inspect import unwrap
from types import CodeType

from plait.codec import Tree
from plait.engine.outcomes import NOTHING, Done, Nothing, Outcome
from plait.engine.plan import Plan, Program
from plait.engine.position import Position
from plait.engine.scheduler import Target, name_of
from plait.graph.specs import BuiltProgram
from plait.replay.recording import Step, Task, node_of
from plait.replay.unpacking import target_at
from plait.types import START

_EDITED = re.compile(r"Executed instead: (\S+) with arguments ")


def added_by_commands(tasks: Sequence[Task], due: int) -> list[Target]:
    """The nodes of a step beyond the first `due`."""
    return [task.node for task in sorted(tasks, key=lambda task: task.place) if task.place >= due]


def with_inferred_choices(
    program: Program, outcomes: list[Outcome], start: Step, led_to: Step
) -> list[Outcome]:
    """Targets that no edge or router accounts for were named by a node that is able to."""
    plan = program.plan
    explained = {name_of(to) for done in outcomes if isinstance(done, Done) for to in done.goto}
    explained |= {*start.deferred, *(join.target for join in plan.wiring.joins.values())}
    places = [place for place, to in enumerate(led_to.next) if node_of(to) not in explained]
    targets = [target_at(plan.layout, led_to, place) for place in places]
    targets += [name for name in led_to.deferred if name not in explained]
    targets = [to for to in targets if name_of(to) in plan.nodes]
    completed: list[Outcome] = []
    for outcome in outcomes:
        if isinstance(outcome, Done):
            own = [to for to in targets if _may_choose(program, outcome.node, name_of(to))]
            outcome = outcome._replace(goto=[*own, *outcome.goto])
            targets = [to for to in targets if not any(to is each for each in own)]
        completed.append(outcome)
    return completed


def may_lack_choices(plan: Plan, position: Position, step: Step) -> bool:
    """Whether targets are missing that a node could have named out of sight, in a function that it calls.

    If every node of the step has a router, it is far likelier that one of those has changed.
    """
    live = Counter([*map(name_of, position.frontier), *position.waiting.deferred])
    nodes = [plan.nodes[task.node] for task in step.tasks if task.node in plan.nodes and task.node != START]
    return live < Counter([*step.next_nodes, *step.deferred]) and not all(node.routers for node in nodes)


def _may_choose(program: Program, node: str, target: str) -> bool:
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


def text_before_wrapping(given: Tree, wrapped: Tree) -> str | None:
    """Today's code made `wrapped` of the recorded text. If it had already done so once, the text before that."""
    if not given or not isinstance(given, str) or not isinstance(wrapped, str):
        return None
    prefix, found, suffix = wrapped.partition(given)
    if not found or not (prefix or suffix) or len(prefix) + len(suffix) > len(given):
        return None
    if given.startswith(prefix) and given.endswith(suffix):
        return given[len(prefix) : len(given) - len(suffix)]
    return None


def call_under_review(question: Tree) -> Tree:
    """The id of the call, if this is how `HumanInTheLoopMiddleware` asks about a single one."""
    is_review = isinstance(question, dict) and question.get("type") == "tool_approval"
    return question.get("tool_call_id") if isinstance(question, dict) and is_review else None


def review_answer(question: Tree, recorded: Task, messages: Tree) -> Tree | Nothing:
    """The answer to `HumanInTheLoopMiddleware`, as far as it shows in what the task then wrote."""
    if (call_id := call_under_review(question)) is None:
        return _batch_of_decisions(question, recorded, messages)
    for result in _dicts(dict(recorded.writes or ()).get("messages")):
        if result.get("tool_call_id") != call_id:
            continue
        if "hitl_interrupt_decision" in str(result.get("additional_kwargs")):
            return _decision_behind(result)
        if edited := _EDITED.search(str(result["content"])):
            with suppress(ValueError):
                arguments, _ = json.JSONDecoder().raw_decode(edited.string, edited.end())
                return {"type": "edit", "edited_action": {"name": edited[1], "args": arguments}}
        return {"type": "approve"}
    return NOTHING


def _batch_of_decisions(question: Tree, recorded: Task, messages: Tree) -> Tree | Nothing:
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
            [edits[key] for key in edits if key.endswith(f"/{call['id']!s}")]
            if isinstance(edits, dict)
            else []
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
