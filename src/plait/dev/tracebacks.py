"""An exception's traceback, as the project's author needs it."""

from __future__ import annotations

import asyncio
from pathlib import Path
from traceback import FrameSummary, StackSummary, TracebackException

_MACHINERY = (Path(__file__).parents[1], Path(asyncio.__file__).parent)


def traceback_of(error: BaseException) -> str:
    """Without the frames of Plait and of the import system, which are most of them and say nothing."""
    report = TracebackException.from_exception(error)
    _trim(report)
    return "".join(report.format()).encode(errors="replace").decode()


def _trim(report: TracebackException) -> None:
    report.stack = StackSummary.from_list([frame for frame in report.stack if not _is_machinery(frame)])
    for linked in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if linked:
            _trim(linked)


def _is_machinery(frame: FrameSummary) -> bool:
    path = Path(frame.filename)
    is_importing = frame.filename.startswith("<frozen ") or path.parent.name == "importlib"
    return is_importing or any(path.is_relative_to(folder) for folder in _MACHINERY)
