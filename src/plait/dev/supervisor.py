"""Starting a new server process whenever the project's files change.

The listening socket belongs to this process, so a request that arrives during a reload waits for the new
code. The old process stops listening at once, but may finish the steps that it has begun: killing it
would have the new one run those nodes a second time.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import cache_from_source
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple, TypeAlias

from plait.dev.sources import changes_under, is_code

Serve: TypeAlias = Callable[[Callable[[set[Path]], None], str | None], None]
"""Runs in the new process. It reports the files that it has loaded, and may be told why the last one died."""

_PATIENCE = 30.0  # seconds for an old process to end; a server drains in 25
_PROCESSES = multiprocessing.get_context("spawn")


class _Changed(NamedTuple):
    paths: set[Path]


class _Loaded(NamedTuple):
    process: BaseProcess
    files: set[Path]


class _Ended(NamedTuple):
    process: BaseProcess


class Supervisor:
    def __init__(self, serve: Serve, folders: Iterable[Path]) -> None:
        self._serve, self._first_folders = serve, folders
        self._events: SimpleQueue[_Changed | _Loaded | _Ended] = SimpleQueue()
        self._stopping = threading.Event()
        self._watchers: dict[Path, threading.Thread] = {}
        self._process: BaseProcess | None = None
        self._only_reports_a_crash = False
        self._files: set[Path] | None = None  # that the present process has read; None while it loads
        self._changed_meanwhile: set[Path] = set()

    def run(self) -> None:
        """Until Ctrl+C or SIGTERM."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            self._watch(self._first_folders)
            self._start()
            while True:
                self._handle(self._events.get())
        except KeyboardInterrupt:
            pass
        finally:
            self._stop()

    def _handle(self, event: _Changed | _Loaded | _Ended) -> None:
        match event:
            case _Changed(paths):
                self._reload_for(paths)
            case _Loaded(process, files) if process is self._process:
                self._files = files
                self._watch(file.parent for file in files if file.parent.is_dir())
                self._reload_for(self._changed_meanwhile)
            case _Ended(process) if process is self._process and not self._only_reports_a_crash:
                self._start(f"The server's process ended with exit code {process.exitcode}.")

    def _reload_for(self, paths: set[Path]) -> None:
        if self._files is None:
            self._changed_meanwhile |= paths
        causes = sorted(path for path in paths if is_code(path) or path in (self._files or ()))
        if not causes:
            return
        for path in causes:
            # Python takes its cache for current if the size and the whole seconds of the file's time match.
            if path.suffix == ".py":
                with suppress(OSError):
                    os.remove(cache_from_source(str(path)))
        print(f"Reloading, since {causes[0].name} has changed.", file=sys.stderr, flush=True)
        self._start()

    def _start(self, crash: str | None = None) -> None:
        if self._process:
            _retire(self._process)
        reports, reporter = _PROCESSES.Pipe(duplex=False)
        process = _PROCESSES.Process(target=_serve_while_watched, args=(self._serve, reporter, crash))
        process.start()
        reporter.close()
        self._process, self._only_reports_a_crash = process, crash is not None
        if crash is None:  # otherwise the files of the process that died still count
            self._files, self._changed_meanwhile = None, set()
        threading.Thread(target=self._follow, args=(process, reports), daemon=True).start()

    def _follow(self, process: BaseProcess, reports: Connection) -> None:
        with reports, suppress(EOFError):
            self._events.put(_Loaded(process, reports.recv()))
        process.join()
        self._events.put(_Ended(process))

    def _watch(self, folders: Iterable[Path]) -> None:
        def report(folder: Path, recursive: bool) -> None:
            for paths in changes_under(folder, self._stopping, recursive=recursive):
                self._events.put(_Changed(paths))

        # A file that is read from elsewhere may be in the home folder, which is too much to watch whole.
        recursive = not self._watchers
        projects = [folder.resolve() for folder in self._first_folders]
        for folder in sorted({folder.resolve() for folder in folders}):
            is_covered = any(project in folder.parents for project in projects)
            if folder not in self._watchers and not is_covered:
                self._watchers[folder] = threading.Thread(target=report, args=(folder, recursive))
                self._watchers[folder].start()

    def _stop(self) -> None:
        self._stopping.set()
        processes, deadline = multiprocessing.active_children(), time.monotonic() + _PATIENCE
        try:
            for process in processes:
                process.terminate()
            for process in processes:
                process.join(max(deadline - time.monotonic(), 0))
        except KeyboardInterrupt:
            pass
        for process in processes:
            process.kill()
        for watcher in self._watchers.values():
            watcher.join()


def _retire(process: BaseProcess) -> None:
    process.terminate()
    timer = threading.Timer(_PATIENCE, process.kill)
    timer.daemon = True
    timer.start()


def _serve_while_watched(serve: Serve, reporter: Connection, crash: str | None) -> None:
    def end_with_the_supervisor() -> None:
        supervisor = multiprocessing.parent_process()
        assert supervisor
        supervisor.join()
        os._exit(1)

    threading.Thread(target=end_with_the_supervisor, daemon=True).start()
    with suppress(KeyboardInterrupt):  # a terminal sends Ctrl+C to both processes
        serve((lambda files: None) if crash else reporter.send, crash)
