"""Settings, and what a user is told when the parts do not fit together."""

import asyncio
import os
import subprocess
import sys

import pytest

from plait.drivers import block_on
from plait.errors import PlaitError
from plait.runs import run_table
from plait.temporal import Fleet, RemoteError
from tests.services import free_port
from tests.temporal import graphs
from tests.temporal.cluster import HERE, named, until, workflow_of

pytestmark = pytest.mark.xdist_group("temporal")


def worker_error(tmp_path, *arguments, prelude="", **environment):
    code = f"{prelude}from plait.cli import main; main()"
    command = [sys.executable, "-c", code, "worker", *named("joins"), "--db", tmp_path / "db", *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=HERE.parent.parent, env=os.environ | environment
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


def test_a_worker_says_why_it_cannot_start(temporal, tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    assert f"Cannot connect to Temporal at '{nowhere}'" in worker_error(tmp_path, TEMPORAL_ADDRESS=nowhere)
    assert "namespace 'absent'" in worker_error(
        tmp_path, "--temporal", temporal.address, TEMPORAL_NAMESPACE="absent"
    )
    assert "'temporal' extra" in worker_error(
        tmp_path, prelude="import sys; sys.modules['temporalio'] = None; "
    )


def test_the_client_reads_temporals_settings(temporal, tmp_path, monkeypatch, config):
    profile = tmp_path / "temporal.toml"
    profile.write_text(f'[profile.default]\naddress = "{temporal.address}"\nnamespace = "absent"\n')
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(profile))
    with Fleet(db=tmp_path / "db") as fleet, pytest.raises(PlaitError, match="absent"):
        fleet.graph("joins", graphs.joins).invoke({}, config)
    monkeypatch.setenv("TEMPORAL_API_KEY", "key")  # which turns TLS on, and the dev server has none
    with pytest.raises(PlaitError, match="Cannot connect"):
        Fleet(db=tmp_path / "db")


def test_a_client_on_another_database_is_told(shared, tmp_path, config):
    with (
        Fleet(shared.temporal.address, db=tmp_path / "db", task_queue=shared.task_queue) as fleet,
        pytest.raises(RemoteError, match="must all have the same --db"),
    ):
        fleet.graph("joins", graphs.joins).invoke({}, config)


def test_old_jobs_are_swept_and_waiting_ones_are_not(temporal, tmp_path, config, caplog):
    with Fleet(temporal.address, db=tmp_path / "db", task_queue="unstaffed") as fleet:
        graph, workflows = fleet.graph("joins", graphs.joins), fleet._workflows
        waiting, over = graph.submit({}, config), graph.submit({}, config)
        fleet.cancel(over)
        block_on(workflows.sweep())
        assert run_table.progress(workflows.database, [waiting, over]) == {
            waiting: (0, False),
            over: (0, True),
        }
        block_on(workflows.sweep(-1))
        assert run_table.progress(workflows.database, [waiting, over]) == {waiting: (0, False)}
    assert "No worker is on task queue 'unstaffed'" in caplog.text


def test_a_waiting_run_does_not_fill_its_workflows_history(temporal, tmp_path, config, caplog, monkeypatch):
    """Temporal ends a workflow at 51,200 events, and a run may wait days for its turn or for a worker."""
    monkeypatch.setattr("plait.temporal.workflow_client._FIRST_CHECK", 0.01)
    monkeypatch.setattr("plait.temporal.workflow_client._LAST_CHECK", 0.01)

    def signals():
        events = block_on(workflow_of(fleet, config).fetch_history()).events
        return sum(event.HasField("workflow_execution_signaled_event_attributes") for event in events)

    async def wait_through_five_checks():
        joining = asyncio.create_task(fleet.ajoin(run))
        await asyncio.to_thread(until, lambda: caplog.text.count("No worker") >= 5)
        joining.cancel()

    with Fleet(temporal.address, db=tmp_path / "db", task_queue="unstaffed") as fleet:
        run = fleet.graph("joins", graphs.joins).submit({}, config)
        asyncio.run(wait_through_five_checks())
        assert signals() == 2  # the submission, and a reminder from the caller that joined it
        for _ in range(3):
            block_on(fleet._workflows.sweep(-1))
        assert signals() == 3
