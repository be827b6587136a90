"""`plait threads backup`: a copy of a SQLite database that is whole, even while it is in use."""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from plait.databases import Database
from plait.databases.sqlite import SqliteDatabase
from plait.errors import PlaitError, StorageError


def back_up(database: Database, original: Path, target: Path, *, overwrite: bool) -> None:
    """`target` is either complete and on disk, or as it was before."""
    if not isinstance(database, SqliteDatabase):
        raise PlaitError("This command copies SQLite files. Back up PostgreSQL with pg_dump.")
    _check_target(original, target, overwrite)
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".plait-backup-") as folder:
            partial = Path(folder, "copy.db")
            with closing(sqlite3.connect(partial)) as copy:
                database.connection.backup(copy)  # in one step, so from one snapshot; writers go on meanwhile
                (verdict,) = copy.execute("pragma quick_check(1)").fetchone()
            if verdict != "ok":
                raise StorageError(f"{str(original)!r} is damaged, so it was not backed up: {verdict}")
            shutil.copymode(original, partial)
            os.replace(partial, target)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        raise StorageError(f"{str(original)!r} could not be copied to {str(target)!r}: {reason}.") from error


def _check_target(original: Path, target: Path, overwrite: bool) -> None:
    own_files = [f"{original.resolve()}{suffix}" for suffix in ("", "-wal", "-shm", "-journal", "-locks")]
    if str(target.resolve()) in own_files:
        raise PlaitError(f"{str(target)!r} is one of the database's own files. Name another.")
    if target.is_dir():
        raise PlaitError(f"{str(target)!r} is a folder. Name the file to write.")
    if target.exists() and not overwrite:
        raise PlaitError(f"{str(target)!r} exists. Name another file, or pass --overwrite.")
    for log in (f"{target}-wal", f"{target}-journal"):
        if os.path.exists(log):  # SQLite would apply it to the copy
            raise PlaitError(
                f"{log!r} shows that a database of that name is in use, or was. Name another file."
            )
