"""`apply` on plain values: no graph is built, and nothing runs."""

import operator
from copy import deepcopy

import pytest

from plait import Overwrite, Send
from plait.engine.apply import apply, apply_command, apply_what_fits
from plait.engine.fields import FieldSpec, Rejected, add_items
from plait.engine.layout import Layout
from plait.engine.outcomes import Done
from plait.engine.plan import Action, Node, Plan
from plait.engine.position import Position
from plait.engine.scheduler import NOTHING_WAITING, Join, Waiting, Wiring
from plait.errors import InvalidUpdateError


def extend_inside(current, update):
    current["items"].extend(update)
    return current


JOIN = Join(("a", "b"), "z")
SPECS = [
    FieldSpec(name="log", reducer=operator.add, empty=list),
    FieldSpec(name="title"),
    FieldSpec(name="hint", ephemeral=True),
    FieldSpec(name="news", reducer=add_items, is_topic=True, ephemeral=True),
    FieldSpec(name="nested", reducer=extend_inside),
]
PLAN = Plan(
    Layout({spec.name: spec for spec in SPECS}, (), ()),
    {name: Node(name=name, action=Action.of(print)) for name in "abz"},
    Wiring.of([JOIN]),
)
START = Position({"log": [0]}, ["a", "b"], NOTHING_WAITING, 3)


def done(node, *goto, **writes):
    return Done(node, list(writes.items()), goto, "ab".index(node))


def test_a_step_reduces_in_order_and_moves_the_frontier():
    before = deepcopy(START)
    after = apply(PLAN, START, [done("a", JOIN.arrival("a"), log=[1]), done("b", JOIN.arrival("b"), log=[2])])
    assert after[:4] == ({"log": [0, 1, 2]}, ["z"], Waiting({JOIN.key: ["a", "b"]}, []), 4)
    assert before == START


def test_within_a_step_only_the_values_move():
    after = apply(PLAN, START._replace(values={"hint": 1}), [done("a", "z", log=[1])], ends_step=False)
    assert after[:4] == ({"hint": 1, "log": [1]}, ["a", "b"], NOTHING_WAITING, 3)


def test_a_command_adds_its_targets_behind_those_that_are_due():
    after = apply_command(PLAN, START, Done("__input__", [("log", [1])], [Send("a", 1)]))
    assert after[:2] == ({"log": [0, 1]}, ["a", "b", Send("a", 1)])


def test_an_overwrite_silences_the_other_writes_of_its_step():
    after = apply(PLAN, START, [done("a", log=Overwrite([9])), done("b", log=[2], title="t")])
    assert after.values == {"log": [9], "title": "t"}
    assert after.updates[1].writes == [("title", "t")]


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        ({"title": 1}, {"title": 2}, InvalidUpdateError),
        ({"log": Overwrite([1])}, {"log": Overwrite([2])}, InvalidUpdateError),
        ({"log": [1]}, {"log": "no list"}, TypeError),
    ],
)
def test_a_rejection_names_the_update_at_fault(first, second, error):
    updates = [done("a", **first), done("b", **second)]
    rejected = apply(PLAN, START, updates)
    assert isinstance(rejected, Rejected) and isinstance(rejected.error, error)
    assert [culprit.node for culprit in rejected.culprits] == ["b"]
    assert [update.node for update in apply_what_fits(PLAN, START, updates).updates] == ["a"]


def test_fields_that_last_one_step():
    first = apply(PLAN, START, [done("a", hint="h", news="x"), done("b", news=["y", "z"])])
    second = apply(PLAN, first._replace(frontier=["a"]), [done("a", news="w")])
    assert first.values == {"log": [0], "hint": "h", "news": ["x", "y", "z"]}
    assert second.values == {"log": [0], "news": ["w"]}


def test_a_tentative_position_leaves_no_trace():
    position = START._replace(values={"nested": {"items": [0]}})
    after = apply(PLAN, position, [done("a", nested=[1])], ends_step=False, tentative=True)
    assert (position.values["nested"], after.values["nested"]) == ({"items": [0]}, {"items": [0, 1]})


def test_a_preview_is_not_reduced_again():
    previewed = done("a", log=[1])._replace(preview={"log": ["from the preview"]})
    assert apply(PLAN, START, [previewed]).values == {"log": ["from the preview"]}
    assert apply(PLAN, START, [previewed, done("b", title="t")]).values["log"] == ["from the preview"]
    assert apply(PLAN, START, [previewed, done("b", log=[2])]).values["log"] == [0, 1, 2]
