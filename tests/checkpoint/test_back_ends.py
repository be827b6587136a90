"""`Storage` as others implement and subclass it."""

from functools import partial

import pytest

from plait.checkpoint import Batch, InMemorySaver, SqliteSaver, open_saver
from plait.errors import InvalidGraphError, ThreadBusyError
from plait.testing import check_storage
from tests.checkpoint.graphs import chain, on, says


def test_the_databases_keep_the_contract(location):
    check_storage(partial(open_saver, location))
    with open_saver(location) as saver:
        assert saver.thread_ids() == []


def test_memory_keeps_the_contract():
    saver = InMemorySaver()
    check_storage(lambda: saver, across_processes=False)
    with pytest.raises(TypeError, match="across_processes=False"):
        check_storage(lambda: saver)


class OldestFirst(InMemorySaver):
    def read_records(self, *args):
        return super().read_records(*args)[::-1]


class CaseBlind(InMemorySaver):
    def _find(self, thread, namespace):
        return super()._find(thread, namespace.lower())


class RowByRow(InMemorySaver):
    def write(self, thread, batch, *, durable):
        super().write(
            thread, Batch(batch.dropped, batch.dropped_progress, [], batch.progress), durable=durable
        )
        for row in batch.records:
            super().write(thread, Batch(records=[row]), durable=durable)


class Unfenced(InMemorySaver):
    def write(self, thread, batch, *, durable):
        try:
            super().write(thread, batch, durable=durable)
        except ThreadBusyError:
            return


class KeepsProgress(InMemorySaver):
    def write(self, thread, batch, *, durable):
        super().write(thread, Batch(batch.dropped, [], batch.records, batch.progress), durable=durable)


@pytest.mark.parametrize(
    ("faulty", "rule"),
    [
        (OldestFirst, "newest first"),
        (CaseBlind, "kept apart"),
        (RowByRow, "nothing of its batch"),
        (Unfenced, "exactly one gets it"),
        (KeepsProgress, "is dropped with"),
    ],
)
def test_a_broken_rule_is_named(faulty, rule):
    saver = faulty()
    with pytest.raises(AssertionError, match=rule):
        check_storage(lambda: saver, across_processes=False)


def test_a_back_end_without_locks_is_found_out(sqlite):
    class Unlocked(SqliteSaver):
        def try_lock(self, key):
            return True

        def unlock(self, key):
            pass

    with pytest.raises(AssertionError, match="keeps another checkpointer off"):
        check_storage(partial(Unlocked, sqlite), across_processes=False)


@pytest.mark.parametrize("method", ["get", "aget", "get_tuple", "aget_tuple", "list", "alist"])
def test_an_override_that_a_graph_would_go_past_is_refused(method):
    guarded = type("Guarded", (InMemorySaver,), {method: lambda self, config: None})
    with pytest.raises(InvalidGraphError, match=f"Guarded overrides {method}.*read_records"):
        chain(guarded(), a=says("a"))

    saver = InMemorySaver()
    graph = chain(saver, a=says("a"))
    setattr(saver, method, lambda config: None)
    with pytest.raises(InvalidGraphError, match=method):
        graph.get_state(on("t"))


def test_a_check_in_read_records_guards_every_way_in(call):
    class Guarded(InMemorySaver):
        allowed = True

        def read_records(self, thread, namespace, upto, count):
            if not self.allowed:
                raise PermissionError(thread)
            return super().read_records(thread, namespace, upto, count)

    saver = Guarded()
    graph = chain(saver, a=says("a"))
    graph.invoke({}, on("t"))
    saver.allowed = False
    for target, method, *arguments in (
        (graph, "invoke", {}, on("t")),
        (graph, "get_state", on("t")),
        (graph, "get_state_history", on("t")),
        (graph, "update_state", on("t"), {"log": ["b"]}),
        (saver, "get_tuple", on("t")),
    ):
        with pytest.raises(PermissionError):
            call(target, method, *arguments)
