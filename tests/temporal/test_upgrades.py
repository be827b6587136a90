"""Work that an earlier version left running must go on. `record.py` made the fixtures."""

import asyncio
import shutil
from contextlib import closing

import pytest
from temporalio import workflow
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from plait.errors import StorageError
from plait.temporal.workflow import ThreadWorkflow, Ticket
from tests.temporal.by_hand import ByHand
from tests.temporal.cluster import HERE

HISTORY = WorkflowHistory.from_json("recorded", (HERE / "history-1.json").read_text())


@workflow.defn(name="plait.thread", sandboxed=False)
class Changed(ThreadWorkflow):
    @workflow.init
    def __init__(self, waiting: list[Ticket]):
        super().__init__(waiting)

    @workflow.run
    async def run(self, waiting: list[Ticket]):
        await workflow.sleep(1)
        await super().run(waiting)


def test_a_recorded_history_replays():
    kinds = {event.WhichOneof("attributes").removesuffix("_event_attributes") for event in HISTORY.events}
    assert kinds >= {"activity_task_cancel_requested", "workflow_execution_continued_as_new"}
    asyncio.run(Replayer(workflows=[ThreadWorkflow], build_id="test").replay_workflow(HISTORY))
    with pytest.raises(workflow.NondeterminismError):
        asyncio.run(Replayer(workflows=[Changed], build_id="test").replay_workflow(HISTORY))


@pytest.fixture
def format_1(tmp_path):
    with closing(ByHand(shutil.copy(HERE / "format-1.sqlite", tmp_path))) as fleet:
        yield fleet


def test_a_job_stored_in_format_1_goes_on(format_1):
    assert format_1.outcome("asked").value()["log"] == ["in", "a"]
    assert format_1.attempt("half-way") == [0]  # y has already asked again
    format_1.finish("half-way")
    assert format_1.parts("half-way")[0] == {"x": {"log": ["x=yes"]}}
    state = format_1.state("pauses")
    assert (state.values["log"], state.next) == (["in", "a", "edit", "x=yes"], ("y",))


def test_a_later_format_is_refused(format_1):
    with format_1.database.transaction() as transaction:
        transaction.execute("update plait_formats set version = 3 where name = 'jobs'")
    with pytest.raises(StorageError, match="jobs in format 3"):
        ByHand(format_1.graphs.db)
