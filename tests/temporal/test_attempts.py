"""Attempts that stop at chosen writes, which no timing of real kills could cover."""

from contextlib import closing, suppress
from itertools import count

import pytest

from plait import Command
from plait.errors import StorageError
from plait.runs import run_table
from plait.runs.claims import RunOver, Superseded
from plait.runs.formats import Failure, Outcome
from plait.temporal import RemoteError
from tests.temporal.by_hand import ByHand

SCENES = {
    "input": ("nested", [{"log": ["in"]}], {}),
    "breakpoints": (
        "joins",
        [{"log": ["in"]}, None, None],
        {"interrupt_before": ["c"], "interrupt_after": ["b2"]},
    ),
    "a breakpoint in a subgraph": ("stops_inside", [{"log": ["in"]}, None], {}),
    "a command": ("nested_pauses", [{}, Command(resume="ok", update={"log": ["edit"]}, goto="b")], {}),
}


@pytest.fixture
def fleet(tmp_path):
    with closing(ByHand(tmp_path / "fleet.db", tmp_path)) as fleet:
        yield fleet


def play(fleet, scene, dies_after):
    """Each attempt is lost after `dies_after` writes, or else just before it reports to Temporal."""
    graph, turns, arguments = SCENES[scene]

    def attempt(job, *route):
        claimed, writes = fleet.claim(job, *route), count()
        fence, write = claimed.fence, claimed.fence.commit

        def mortal_write(*args, **kwargs):
            if next(writes) >= dies_after:
                fence.failure = StorageError("lost")
                raise fence.failure
            return write(*args, **kwargs)

        fence.commit = mortal_write
        with suppress(StorageError):
            fleet.attempt(job, *route, claimed=claimed)
        return fleet.attempt(job, *route)

    seen = []
    for index, turn in enumerate(turns):
        job = f"{scene} {index}"
        fleet.add(job, graph, turn, "stream", **arguments)
        fleet.finish(job, attempt=None if dies_after is None else attempt)
        state = fleet.state(graph)
        assert fleet.outcome(job) == Outcome()
        nodes = [node for part in fleet.parts(job) for node in part]
        seen.append((state.values, state.next, state.metadata["step"], nodes))
    return seen


@pytest.mark.parametrize("scene", SCENES)
def test_nothing_is_lost_or_doubled_wherever_an_attempt_stops(scene, tmp_path):
    results = []
    for dies_after in (None, 0, 1, 2, 3, 99):
        with closing(ByHand(tmp_path / f"{dies_after}.db", tmp_path)) as fleet:
            results.append(play(fleet, scene, dies_after))
    assert results[1:] == [results[0]] * 5


def test_an_attempt_that_was_taken_over_writes_nothing(fleet):
    fleet.add("job", "joins", {"log": ["in"]}, "stream")
    stale = fleet.claim("job")
    fleet.claim("job")
    with pytest.raises(Superseded):
        fleet.attempt("job", claimed=stale)
    assert (fleet.state("joins").values, fleet.parts("job")) == ({}, [])
    fleet.tokens = count()
    with pytest.raises(Superseded):
        fleet.claim("job")


def test_a_cancelled_job_writes_nothing(fleet):
    fleet.add("job", "joins", {"log": ["in"]})
    claimed, cancelled = fleet.claim("job"), Outcome(cancelled=True)
    with fleet.database.transaction() as transaction:
        run_table.end(run_table.as_ended(claimed.claim.run, cancelled, None, None), cancelled, transaction)
    with pytest.raises(RunOver):
        fleet.attempt("job", claimed=claimed)
    assert fleet.state("joins").values == {}


def test_a_step_that_keeps_killing_its_worker_is_given_up(fleet):
    for job, lost in (("unlucky", 4), ("poison", 5)):
        fleet.add(job, "counter", {})
        for _ in range(lost):
            fleet.claim(job)
        fleet.finish(job)
    assert fleet.outcome("unlucky").value()["n"] == 1
    with pytest.raises(RemoteError, match="5 workers in a row were lost"):
        fleet.outcome("poison").value()


def test_a_job_that_is_over_keeps_only_its_outcome(fleet):
    fleet.add("job", "nested_pauses", {}, context={"password": "secret"})
    fleet.finish("job")
    query = fleet.database.query
    assert query("select request, input, note from plait_runs") == [(None, None, None)]
    assert query("select run_id from plait_run_notes union select run_id from plait_run_lanes") == []


def test_an_error_that_cannot_be_rebuilt_keeps_its_name_and_message():
    from pydantic import TypeAdapter, ValidationError

    with pytest.raises(ValidationError) as caught:
        TypeAdapter(int).validate_python("many")
    error = Failure.of(caught.value).as_error()
    assert type(error) is RemoteError
    assert str(error) == f"ValidationError: {caught.value}"
    assert Failure.of(error).kind == "ValidationError"
