"""Importing what arrives in a folder. The files themselves are never changed, moved or deleted."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from plait.campaigns.alerts.model import HeldFile, SeenFile
from plait.campaigns.data import Choice, Imported, ImportOptions, ImportQuestion, clients
from plait.errors import PlaitError

if TYPE_CHECKING:
    from plait.campaigns.data.workspace import Workspace

_QUIET_SECONDS = 2.0
"""A file that changed more recently than this may still be being written."""
_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet", ".zip", ".gz")
_CHUNK_BYTES = 2**20


@dataclass
class Arrivals:
    imported: list[Imported] = field(default_factory=list)
    held: list[HeldFile] = field(default_factory=list)
    """Those held back in this round."""


class Inbox:
    """A folder of reports. Each folder inside it holds one client's."""

    def __init__(self, folder: Path, workspace: "Workspace", client: str | None = None) -> None:
        if not folder.is_dir():
            raise PlaitError(f"{folder} is not a folder. Give the folder that the exports arrive in.")
        self.folder, self.workspace, self.client = folder.resolve(), workspace, client

    def take_in(self, seen: dict[str, SeenFile], save: Callable[[], None]) -> Arrivals:
        """Import the new and the changed files, and note each in `seen`. `save` is called after each import."""
        if not self.folder.is_dir():
            raise PlaitError(f"The folder {self.folder} is gone. Is its drive connected?")
        present = {_key(path): path for path in self._reports()}
        for key in [key for key in seen if key not in present and Path(key).is_relative_to(self.folder)]:
            del seen[key]
        arrivals, was_held = Arrivals(), {key: file.held for key, file in seen.items()}
        waiting = self._fully_written(
            [path for key, path in present.items() if self._is_due(path, seen.get(key))]
        )
        # One file's import can settle the question that held back another.
        while waiting:
            for path in waiting:
                arrivals.imported += self._import(path, seen)
                save()
            stamp = self._stamp()
            files = [(path, seen.get(_key(path))) for path in present.values()]
            waiting = [path for path, file in files if file and file.held and file.tried_with != stamp]
        arrivals.held = [
            file.held for key, file in seen.items() if file.held and file.held != was_held.get(key)
        ]
        return arrivals

    def _reports(self) -> Iterator[Path]:
        for root, folders, names in os.walk(self.folder):
            folders[:] = [
                name
                for name in folders
                if name[0] != "." and Path(root, name) != self.workspace.folder.resolve()
            ]
            for path in (Path(root, name) for name in names if name[0] not in ".~"):
                is_ours = path.name == "notify.txt" and path.parent == self.workspace.folder.resolve().parent
                if path.suffix.lower() in _SUFFIXES and path.is_file() and not is_ours:
                    yield path

    def _stamp(self) -> str:
        imports = [(each.id, each.clients, each.platform) for each in self.workspace.imports()]
        return hashlib.sha256(repr(imports).encode(errors="replace")).hexdigest()[:16]

    def _is_due(self, path: Path, file: SeenFile | None) -> bool:
        if file is None or (file.size, file.modified) != _state(path):
            return True
        return file.held is not None and file.tried_with != self._stamp()

    def _fully_written(self, paths: list[Path]) -> list[Path]:
        """Those of `paths` that are not being written, oldest first."""
        states = {path: _state(path) for path in paths}
        youngest = min(
            (abs(time.time() - modified / 1e9) for _, modified in states.values()), default=_QUIET_SECONDS
        )
        time.sleep(max(0.0, _QUIET_SECONDS - youngest))
        steady = [path for path, state in states.items() if state == _state(path) and state[0]]
        return sorted(steady, key=lambda path: (states[path][1], path))

    def _import(self, path: Path, seen: dict[str, SeenFile]) -> list[Imported]:
        key, imported = _key(path), []
        before, file = seen.get(key), SeenFile(*_state(path), digest="")
        try:
            file = replace(file, digest=_digest(path))
            imports = self.workspace.imports()
            is_unchanged = before and not before.held and before.digest == file.digest
            if not is_unchanged and all(each.digest != file.digest for each in imports):
                options = ImportOptions(client=self._client_of(path, seen, imports))
                # A file that has only grown was caught half written, or is added to each day.
                earlier = [each for each in imports if before and each.digest == before.digest != ""]
                if before and len(earlier) == 1 and _digest(path, before.size) == before.digest:
                    options = replace(options, replaces=earlier[0].id)
                imported = self.workspace.import_files([path], options)
        except ImportQuestion as question:
            file = replace(file, held=HeldFile(key, question.question, question.choices))
        except PlaitError as refusal:
            file = replace(file, held=HeldFile(key, str(refusal)))
        except OSError as error:
            file = replace(file, modified=0, held=HeldFile(key, f"It cannot be read ({error.strerror})."))
        seen[key] = replace(file, tried_with=self._stamp() if file.held else "")
        return imported

    def _client_of(self, path: Path, seen: dict[str, SeenFile], imports: list[Imported]) -> str | None:
        """The client that its folder is named after, or that the folder's other files belong to."""
        folder, *inside = path.relative_to(self.folder).parts
        if self.client or not inside:
            return self.client
        for client in clients(self.workspace):
            if client.casefold() == folder.casefold():
                return client
        digests = {
            file.digest for key, file in seen.items() if Path(key).is_relative_to(self.folder / folder)
        }
        if siblings := {each.clients for each in imports if each.digest and each.digest in digests}:
            owners = siblings.pop()
            return owners[0] if len(owners) == 1 and not siblings else None
        choices = [
            Choice(f"It is {folder}'s", {"client": folder}),
            Choice("It is another client's", needs="client"),
        ]
        question = f"It is in the folder '{folder}', which is not a known client. Whose is it?"
        raise ImportQuestion(path.name, question, [*choices, Choice("The folder is not a client")])


def _key(path: Path) -> str:
    """A name that is not valid text cannot be stored as it is."""
    return str(path).encode(errors="replace").decode()


def _state(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:  # It has gone since the folder was listed.
        return 0, 0
    return status.st_size, status.st_mtime_ns


def _digest(path: Path, size: int | None = None) -> str:
    """Of the whole file, or of its first `size` bytes."""
    digest, left = hashlib.sha256(), path.stat().st_size if size is None else size
    with path.open("rb") as file:
        while chunk := file.read(min(_CHUNK_BYTES, left)):
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest()
