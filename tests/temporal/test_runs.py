"""What runs on the fleet do beyond giving the right result."""

import asyncio
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from langchain_core.messages import HumanMessage
from temporalio.client import WorkflowExecutionStatus

from plait import Command, create_agent
from plait.checkpoint import PostgresSaver
from plait.drivers import block_on
from plait.errors import (
    InvalidGraphError,
    NodeTimeoutError,
    PlaitWarning,
    SerializationError,
    ThreadBusyError,
)
from plait.middleware import PIIMiddleware
from plait.temporal import RemoteError
from plait.testing import ScriptedModel
from tests.temporal import graphs
from tests.temporal.cluster import activities_in, until, workflow_of
from tests.temporal.graphs import Caller, OutOfStockError

pytestmark = pytest.mark.xdist_group("temporal")


def history_of(fleet, config):
    workflow = workflow_of(fleet, config)
    block_on(workflow.result())
    return block_on(workflow.fetch_history())


def test_a_10_mb_state_stays_out_of_the_history(shared, on_fleet, config):
    text = "secret " * 750_000
    result = on_fleet("large").invoke({"text": text}, config, context={"token": "secret"})
    assert result == {"text": text * 2, "log": [10_500_000, "et ", "z"]}
    events = [event.SerializeToString() for event in history_of(shared.fleet, config).events]
    assert sum(map(len, events)) < 20_000
    assert not any(b"secret" in event for event in events)


def test_a_thousand_way_fan_out(on_fleet, config):
    squares = [n * n for n in range(1000)]
    assert on_fleet("squares").invoke({"n": 1000}, config) == {"log": squares, "n": sum(squares)}


def test_a_long_run_continues_as_new_and_keeps_its_queue(shared, on_fleet, config, trail):
    graph = on_fleet("inner_rounds")
    long, queued = graph.submit({"n": 15}, config), graph.submit({"n": 1}, config)
    assert shared.fleet.join(long) == {"n": -1, "log": ["b", "c"] * 15}
    assert shared.fleet.join(queued) == {"n": -1, "log": ["b", "c"] * 16}
    assert trail.names() == ["b"] * 16 + ["c"] * 16
    started = history_of(shared.fleet, config).events[0].workflow_execution_started_event_attributes
    assert started.continued_execution_run_id


@pytest.mark.parametrize("name", ["gated_many", "gated_inside"])
def test_parallel_tasks_spread_over_workers(name, on_fleet, shared, config, trail):
    run = on_fleet(name).submit({"n": 16}, config)
    until(lambda: len(trail.visits("held")) == 16)
    trail.open("all")
    assert len(set(shared.fleet.join(run)["log"])) == 2
    assert len({visit.key for visit in trail.visits("held")}) == 16


def test_max_concurrency_holds_across_workers(on_fleet, shared, config, trail):
    run = on_fleet("gated_many").submit({"n": 7}, config | {"max_concurrency": 3})
    until(lambda: len(trail.visits("held")) >= 3)
    time.sleep(0.3)
    assert len(trail.visits("held")) == 3
    trail.open("all")
    assert len(shared.fleet.join(run)["log"]) == 7


def test_hooks_cost_no_activity_and_a_pause_holds_no_worker(shared, on_fleet, config):
    updates = list(on_fleet("agent").stream({"messages": ["Restock"]}, config))
    assert len(updates) > 15
    assert "__interrupt__" in updates[-1]
    # Up to the parallel tool calls, one for each of the two, and on to the pause.
    assert activities_in(history_of(shared.fleet, config)) == 4
    assert block_on(workflow_of(shared.fleet, config).describe()).status == WorkflowExecutionStatus.COMPLETED


def test_context_store_and_custom_events(on_fleet, config):
    graph = on_fleet("stores")
    parts = list(
        graph.stream({"n": 4}, config, context=Caller("Ada"), stream_mode=["custom", "values"], version="v2")
    )
    assert [part["data"] for part in parts if part["type"] == "custom"] == [
        {"stored": "Ada", "lock": repr(asyncio.Lock)}
    ]
    assert parts[-1]["data"]["log"] == ["c", {"n": 4}, "z"]


def test_a_nodes_error_reaches_the_caller_once_and_its_siblings_are_kept(on_fleet, config, trail):
    graph = on_fleet("failing")
    with pytest.raises(OutOfStockError, match="3 short of rope") as caught:
        graph.invoke({}, config)
    assert caught.value.short == 3
    assert "in breaks" in caught.value.__notes__[-1]
    assert graph.get_state(config).next == ("breaks",)
    trail.open("mended")
    assert graph.invoke(None, config)["log"] == ["a", "mended", "c", "z"]
    assert trail.names() == ["a", "breaks", "breaks", "c", "z"]


def test_temporal_waits_between_a_nodes_attempts(shared, on_fleet, config, trail):
    assert on_fleet("flaky").invoke({"n": 3}, config)["log"] == ["a", "c", 3, "z"]
    first, second, third = trail.visits("flaky")
    assert first.key == second.key == third.key
    assert second.time - first.time >= 0.2
    assert third.time - second.time >= 0.4
    events = history_of(shared.fleet, config).events
    assert max(event.activity_task_started_event_attributes.attempt for event in events) == 3


def test_retries_and_timeouts_run_out(on_fleet, new_thread):
    config, trail = new_thread("retries")
    with pytest.raises(ConnectionError, match="attempt 3"):
        on_fleet("flaky").invoke({"n": 99}, config)
    config, trail = new_thread("timeouts")
    with pytest.raises(NodeTimeoutError, match=r"run timeout of 0\.2s") as caught:
        on_fleet("slow").invoke({}, config)
    assert caught.value.node == "slow"
    assert trail.names() == ["cancelled", "cancelled", "hangs", "hangs"]


def test_cancelling_reaches_the_node_and_frees_the_thread(shared, on_fleet, config, trail):
    running, waiting = on_fleet("hanging").submit({}, config), on_fleet("joins").submit({}, config)
    until(lambda: trail.visits("hangs"))
    for run in (waiting, running):
        shared.fleet.cancel(run)
        with pytest.raises(RemoteError, match="cancelled"):
            shared.fleet.join(run)
    until(lambda: trail.visits("cancelled"))
    assert on_fleet("counter").invoke({}, config)["n"] == 1
    assert not trail.visits("b")


def test_a_caller_that_gives_up_cancels_its_run(on_fleet, new_thread):
    (closed, closed_trail), (dropped, dropped_trail) = new_thread("closed"), new_thread("dropped")
    stream = on_fleet("hanging").stream({}, closed)
    assert next(stream) == {"a": {"log": ["a"]}}
    until(lambda: closed_trail.visits("hangs"))
    stream.close()

    async def give_up():
        call = asyncio.create_task(on_fleet("hanging").ainvoke({}, dropped))
        await asyncio.to_thread(until, lambda: dropped_trail.visits("hangs"))
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(give_up())
    until(lambda: closed_trail.visits("cancelled") and dropped_trail.visits("cancelled"))


def test_concurrent_runs_on_one_thread_lose_nothing(on_fleet, config):
    async def main():
        graph = on_fleet("counter")
        return await asyncio.gather(*(graph.ainvoke({"log": [index]}, config) for index in range(6)))

    assert sorted(result["n"] for result in asyncio.run(main())) == [1, 2, 3, 4, 5, 6]


def test_the_clients_update_waits_for_the_run(shared, on_fleet, config, trail):
    graph = on_fleet("gated")
    run = graph.submit({}, config)
    until(lambda: trail.visits("held"))
    with ThreadPoolExecutor() as pool:
        update = pool.submit(graph.update_state, config, {"log": ["edited"]})
        time.sleep(0.3)
        trail.open("all")
        update.result()
    assert graph.get_state(config).values["log"] == [*shared.fleet.join(run)["log"], "edited"]


@pytest.mark.parametrize("name", ["gated", "gated_branch"])
def test_a_local_update_stops_the_run_and_is_kept(name, shared, on_fleet, config, trail):
    run = on_fleet(name).submit({}, config)
    until(lambda: trail.visits("held"))
    with PostgresSaver(shared.db) as saver:
        getattr(graphs, name).copy({"checkpointer": saver}).update_state(config, {"log": ["edited"]}, "a")
    trail.open("all")
    with pytest.raises(ThreadBusyError, match="changed from outside the fleet"):
        shared.fleet.join(run)
    log = on_fleet(name).invoke(None, config)["log"]
    assert [entry[:4] for entry in log if entry != "c"] == ["a", "edit", "held", "z"]


def test_a_job_waits_for_a_local_run(shared, on_fleet, config, trail):
    with PostgresSaver(shared.db) as saver, ThreadPoolExecutor() as pool:
        local = pool.submit(graphs.gated.copy({"checkpointer": saver}).invoke, {}, config)
        until(lambda: trail.visits("held"))
        run = on_fleet("counter").submit({}, config)
        time.sleep(0.5)
        trail.open("all")
        assert shared.fleet.join(run)["log"] == [*local.result()["log"], "a", "c", "z"]


def test_a_terminated_workflow_ends_its_run(shared, on_fleet, config, trail):
    run = on_fleet("hanging").submit({}, config)
    until(lambda: trail.visits("hangs"))
    block_on(workflow_of(shared.fleet, config).terminate(reason="by hand"))
    with pytest.raises(RemoteError, match=r"stopped in Temporal \(by hand\)"):
        shared.fleet.join(run)
    until(lambda: trail.visits("cancelled"))


def test_a_call_leaves_no_job_behind_and_without_a_thread_no_thread(shared, on_fleet):
    saver = shared.fleet._saver
    counts = "select (select count(*) from plait_runs), (select count(*) from plait_run_events)"
    before = saver.database.query(counts), saver.thread_ids()
    assert on_fleet("squares").invoke({"n": 3}, stream_mode="updates")[-1] == {"total": {"n": 5}}
    assert (saver.database.query(counts), saver.thread_ids()) == before


def test_any_thread_id_works(on_fleet):
    for thread in ("会话 '; drop table plait_runs; --", "é" * 512):
        graph, config = on_fleet("squares"), {"configurable": {"thread_id": thread}}
        assert graph.invoke({"n": 1}, config) == graph.get_state(config).values == {"n": 0, "log": [0]}


def test_mistakes_are_named(shared, on_fleet, config):
    from langchain_core.callbacks import BaseCallbackHandler

    with pytest.raises(ValueError, match=r"no graph 'sqares'\. Did you mean 'squares'"):
        shared.fleet.graph("sqares", graphs.squares).invoke({"n": 1}, config)
    with pytest.raises(SerializationError, match="The context, which goes to the workers, cannot be stored"):
        on_fleet("squares").invoke({"n": 1}, config, context=json.JSONDecoder())
    with pytest.warns(PlaitWarning, match="Callbacks stay in this process"):
        on_fleet("squares").invoke({"n": 1}, config | {"callbacks": [BaseCallbackHandler()]})
    with pytest.raises(RemoteError, match="There is no run 'nope'"):
        shared.fleet.join("nope")


def test_a_node_that_blocks_its_event_loop_is_not_taken_for_dead(on_fleet, config, trail):
    on_fleet("blocking").invoke({"n": 7}, config)
    assert trail.names() == ["blocks"]


def test_a_fleet_graph_is_no_subgraph_since_it_would_run_here(on_fleet):
    with pytest.raises(InvalidGraphError, match=r"'squares' runs on the fleet.*function that calls"):
        graphs.build([("remote", on_fleet("squares"))], ("__start__", "remote"))


def test_a_local_node_can_call_the_fleet_without_lending_its_thread(shared, on_fleet, config):
    def delegate(state, config):
        return {"n": on_fleet("squares").invoke({"n": 3}, config)["n"]}

    with PostgresSaver(shared.db) as saver:
        outer = graphs.build([("delegate", delegate)], ("__start__", "delegate"), checkpointer=saver)
        assert outer.invoke({}, config) == {"log": [], "n": 5}


def test_a_queued_run_holds_no_personal_data(own, config):
    agent = create_agent(ScriptedModel([]), middleware=[PIIMiddleware("email")])
    graph, update = own.fleet.graph("waiting", agent), {"messages": [HumanMessage("I am ann@example.com")]}
    for given in (update, Command(update=update)):
        graph.submit(given, config)
    with psycopg.connect(own.db) as connection:
        stored = [bytes(given) for (given,) in connection.execute("select input from plait_runs")]
    assert len(stored) == 2 and all(b"I am [REDACTED_EMAIL]" in given for given in stored)
