from plait import Send
from plait.engine.scheduler import NOTHING_WAITING, Join, Waiting, Wiring, advance, without_due_work

JOIN = Join(("a", "b"), "z")
WIRING = Wiring.of([JOIN], ["last"])
COMPLETE = Waiting({JOIN.key: ["a", "b"]}, [])


def test_nodes_run_once_by_name_and_then_sends_as_given():
    two, one = Send("a", 2), Send("a", 1)
    frontier, _ = advance(WIRING, NOTHING_WAITING, (), [["y", two], [one, "x", "y", two]])
    assert frontier == ["x", "y", two, one, two]


def test_join_needs_every_source_and_not_one_source_twice():
    frontier, waiting = advance(WIRING, NOTHING_WAITING, (), [[JOIN.arrival("a")], [JOIN.arrival("a")]])
    assert frontier == []
    assert advance(WIRING, waiting, (), [[JOIN.arrival("b")]]) == (["z"], COMPLETE)
    assert (waiting, NOTHING_WAITING) == (Waiting({JOIN.key: ["a"]}, []), Waiting({}, []))


def test_join_stays_complete_until_its_target_has_run():
    assert advance(WIRING, COMPLETE, (), [[JOIN.arrival("a")]]) == (["z"], COMPLETE)
    assert advance(WIRING, COMPLETE, {"z"}, [[]]) == ([], NOTHING_WAITING)
    assert advance(WIRING, COMPLETE, {"z", "a"}, [[JOIN.arrival("a")]]) == (
        [],
        Waiting({JOIN.key: ["a"]}, []),
    )


def test_deferred_node_waits_for_an_empty_frontier():
    frontier, waiting = advance(WIRING, NOTHING_WAITING, (), [["last", "x"]])
    assert frontier == ["x"]
    assert advance(WIRING, waiting, {"x"}, [[]]) == (["last"], Waiting({}, []))


def test_only_unfinished_joins_outlast_a_new_input():
    half = {JOIN.key: ["a"]}
    assert without_due_work(WIRING, Waiting({**half, "gone:old|z": ["old"]}, ["last"])) == Waiting(half, [])
    assert without_due_work(WIRING, COMPLETE) == NOTHING_WAITING
