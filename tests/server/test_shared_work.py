"""Requests share queries and skip locks to save time, and none may get a stale answer or lose a change for it."""

import asyncio
import sqlite3
import threading
from contextlib import closing

from plait.errors import StorageError
from plait.server.finder import Finder
from tests.server.served import steps


def test_lookups_share_a_query_but_never_one_that_began_before_them():
    queries, began, may_end = [], threading.Event(), threading.Event()

    def find_many(keys):
        queries.append(sorted(keys))
        began.set()
        may_end.wait(10)
        if "broken" in keys:
            raise StorageError("The database is away.")
        return {key: f"{key} from query {len(queries)}" for key in keys if key != "missing"}

    async def main():
        finder = Finder(find_many)
        first = asyncio.create_task(finder.find("a"))
        await asyncio.to_thread(began.wait)
        given_up, *later = (asyncio.create_task(finder.find(key)) for key in ("a", "a", "b", "missing", "\0"))
        await asyncio.sleep(0)
        given_up.cancel()
        may_end.set()
        found = await asyncio.gather(first, *later)
        [failure] = await asyncio.gather(finder.find("broken"), return_exceptions=True)
        return [*found, str(failure), await finder.find("b")]

    assert asyncio.run(main()) == [
        *("a from query 1", "a from query 2", "b from query 2", None, None),
        *("The database is away.", "b from query 4"),
    ]
    assert queries[1] == ["a", "b", "missing"]


def test_a_change_to_a_thread_while_its_run_is_checked_is_kept(serve, tmp_path):
    changes = ['{"title":"Renamed"}']

    def factory():
        with closing(sqlite3.connect(tmp_path / "plait.db")) as connection, connection:
            while changes:
                connection.execute("update plait_server_threads set metadata = ?", (changes.pop(),))
        return steps

    http = serve({"steps": factory})
    http.post("/threads", json={"thread_id": "t", "metadata": {"title": "New"}})
    assert http.post("/threads/t/runs/wait", json={"assistant_id": "steps", "input": {"log": []}}).json()[
        "log"
    ]
    metadata = http.get("/threads/t").json()["metadata"]
    assert (metadata["title"], metadata["graph_id"]) == ("Renamed", "steps")
