"""Which of a project's graphs a stored thread belongs to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from pathlib import Path

from plait.checkpoint.log import Log
from plait.checkpoint.storage import Storage
from plait.cli import thread_text as text
from plait.cli.project import DEFAULT_CONFIG, load_project
from plait.engine.plan import Program
from plait.errors import PlaitError, StorageError
from plait.factories import checked_source, takes_config
from plait.replay.guards import placeholder_keys
from plait.replay.sources import graph_from
from plait.store import BaseStore, open_store


def graph_names(storage: Storage) -> set[str]:
    """Those under which a server has run the threads."""
    names = set()
    for thread in storage.thread_ids():
        with suppress(StorageError):  # it is reported when its turn comes
            if (head := Log(storage, thread).head("")) and "graph_id" in head.metadata:
                names.add(str(head.metadata["graph_id"]))
    return names


class ThreadGraphs(ExitStack):
    """A server notes the name of the graph in each thread. Other threads belong to the only graph there is."""

    def __init__(
        self, targets: Sequence[str], config: Path | None, db: str | None, served: Collection[str] = ()
    ) -> None:
        """`served` is the names under which a server ran the threads. Those get the store in `db`, as they did then."""
        super().__init__()
        if not targets and config is None and not DEFAULT_CONFIG.exists():
            raise PlaitError(
                "Name today's graph, as in --graph agent.py:graph, or pass --config langgraph.json."
            )
        with placeholder_keys():
            self._project = load_project(targets, config)
        self._sources = {name: checked_source(name, source) for name, source in self._project.graphs.items()}
        self._db = db
        self._store: BaseStore | None = None
        self._built: dict[str, Program] = {}
        # A name that was only taken from the attribute may not be the one that the graph was served under.
        self._is_unnamed = config is None and len(targets) == 1 and "=" not in targets[0]
        if self._is_unnamed and self._project.graphs.keys() & set(served):
            self._is_unnamed = False
        self.skipped: Counter[str] = Counter()  # by the name of their graph

    def of(
        self, configurable: Mapping[str, object], *, may_skip: bool, context: object = None
    ) -> Program | None:
        """The graph for a thread with this config, or None if it belongs to one that was not given."""
        sources, served_as = self._sources, configurable.get("graph_id")
        if isinstance(served_as, str) and served_as in sources:
            name = served_as
        elif len(sources) == 1 and (served_as is None or self._is_unnamed or not may_skip):
            (name,) = sources
        elif may_skip:
            self.skipped[str(served_as or "no named graph")] += 1
            return None
        else:
            raise PlaitError(
                f"Thread {configurable['thread_id']!r} does not name any of {', '.join(sources)} as its graph. "
                "Give just one --graph."
            )
        if name not in self._built or takes_config(sources[name]):
            self._built[name] = graph_from(name, sources[name], configurable, context)
        graph = self._built[name]
        if served_as is not None and self._db is not None:
            graph = copy(graph)
            graph.store = self._served_store(self._db)
        return graph

    def _served_store(self, db: str) -> BaseStore:
        if self._store is None:
            self._store = self.enter_context(open_store(db, index=self._project.store_options.get("index")))
        return self._store

    def skipped_text(self) -> str:
        if not self.skipped:
            return ""
        return f"Left out {text.count(self.skipped.total())} of {', '.join(sorted(self.skipped))}."
