"""Opening whatever was saved (text in any encoding, workbooks, Parquet, archives) as grids of cells."""

import csv
import gzip
import hashlib
import os
import re
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

import chardet
import duckdb

from plait.campaigns.data.connections import connect, parquet_scan
from plait.campaigns.data.model import DataError, ImportOptions
from plait.campaigns.data.vocabulary import header_meanings

HEAD_ROWS = 300
MAX_UNPACKED_BYTES = 20 * 2**30
MAX_WORKBOOK_BYTES = 2**30
MAX_MEMBERS = 500
_BLOCK = 2**22
_TEXT_SAMPLE_BYTES = 2**25
# Left to choose from every encoding, the detector takes a short German file for a Hebrew one.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_ENCODINGS = (*_UNICODE, "cp1252", "cp932", "cp949", "gb18030")
_NOT_TABLES = {
    "image/": "a picture",
    "video/": "a video",
    "audio/": "a recording",
    "/pdf": "a PDF document",
    "wordprocessing": "a Word document",
    "opendocument.text": "a text document",
    "presentation": "a presentation",
    "7z": "a 7-Zip archive",
    "rar": "a RAR archive",
    "gzip": "an archive inside an archive",
}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_OLD_WORD_STREAM = "WordDocument".encode("utf-16-le")


class NotAReportError(DataError):
    """Nothing here looks like campaign data. In a workbook or archive, the other parts may."""


@dataclass
class Grid:
    """One table's worth of cells: a text file, a sheet or a Parquet file."""

    name: str
    digest: str
    """Tells this grid from all others, whatever its file is called."""
    rows: Callable[[], Iterator[list[str]]]
    tail: Sequence[list[str]] = ()
    delimiter: str | None = None
    path: Path | None = None
    """Set when DuckDB can read the file as it is."""
    parquet_types: Sequence[str] = ()
    source_rows: int | None = None
    """How many rows the file has, if each was unpacked into several."""
    warnings: list[str] = field(default_factory=list)
    text_bytes: int | None = None
    """The size of a text file. That of a compressed one says little of its rows."""

    @property
    def id(self) -> str:
        return hashlib.sha256(self.digest.encode()).hexdigest()[:10]

    @cached_property
    def head(self) -> list[list[str]]:
        return list(islice(self.rows(), HEAD_ROWS))


def members(path: Path, scratch: Path) -> Iterator[tuple[str, Path]]:
    """The file itself, or each file in it if it is an archive, with the name to call it by."""
    if not path.is_file():
        problem = "is a folder; name the files in it" if path.is_dir() else "does not exist"
        raise DataError(f"{path} {problem}.")
    name = _as_text(path.name)
    try:
        if _start(path, 2) == b"\x1f\x8b":
            with gzip.open(path) as packed:
                yield name, _unpack(packed, name, scratch)
        elif _start(path, 2) == b"PK" and zipfile.is_zipfile(path):
            yield from _zip_members(name, path, scratch)
        else:
            yield name, _reachable(path, scratch)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(f"{name} cannot be unpacked ({error}). Download or unzip it again.") from error


def grids(name: str, path: Path, options: ImportOptions) -> list[Grid]:
    """The tables in one file, told by its contents and not by its extension."""
    start = _start(path, 4096)
    if not start.strip():
        raise NotAReportError(f"{name} is empty. Export the report again.")
    digest = digest_of(path)
    if start.startswith(b"PAR1"):
        return [_parquet(name, path, digest)]
    sample = _start(path, _TEXT_SAMPLE_BYTES + 1)
    detected = chardet.detect(sample, max_bytes=_TEXT_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    if other := _other_kind_of_file(detected["mime_type"] or "", sample):
        raise NotAReportError(f"{name} is {other}, not a table. Export the report as CSV or Excel.")
    if start.startswith((b"PK\x03\x04", _OLD_OFFICE)):
        return _sheets(name, path, digest, options.sheet)
    encoding = "utf-8" if detected["encoding"] in (None, "ascii") else str(detected["encoding"])
    return [_text(name, path, digest, options.encoding or encoding)]


def _other_kind_of_file(mime_type: str, sample: bytes) -> str | None:
    if re.match(rb"\s*(<\?xml|<!doctype|<html|<svg)", sample, re.IGNORECASE):
        return "a web page or an XML file"
    if sample.startswith(b"{\\rtf") or (sample.startswith(_OLD_OFFICE) and _OLD_WORD_STREAM in sample):
        return "a Word document"
    return next((kind for part, kind in _NOT_TABLES.items() if part in mime_type), None)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _start(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _as_text(name: str) -> str:
    """A file's name may be in any encoding."""
    return os.fsencode(name).decode(errors="replace")


def _reachable(path: Path, scratch: Path) -> Path:
    """DuckDB takes only UTF-8 paths, and reads a backslash as a separator on every system."""
    whole = path.absolute().as_posix()
    if whole == _as_text(whole) and "\\" not in whole:
        return path
    link = scratch / uuid.uuid4().hex
    link.symlink_to(whole)
    return link


def _zip_members(name: str, path: Path, scratch: Path) -> Iterator[tuple[str, Path]]:
    with zipfile.ZipFile(path) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if not entry.is_dir() and not PurePosixPath(entry.filename).name.startswith(".")
        ]
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            yield name, path
            return
        if len(entries) > MAX_MEMBERS or sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise _too_big(name)
        for entry in entries:
            with archive.open(entry) as packed:
                label = name if len(entries) == 1 else f"{name}/{entry.filename}"
                yield label, _unpack(packed, label, scratch)


def _unpack(packed: IO[bytes] | gzip.GzipFile, name: str, scratch: Path) -> Path:
    target = scratch / uuid.uuid4().hex
    with target.open("wb") as file:
        while block := packed.read(_BLOCK):
            if file.tell() + len(block) > MAX_UNPACKED_BYTES:
                raise _too_big(name)
            file.write(block)
    return target


def _too_big(name: str) -> DataError:
    limit = f"{MAX_MEMBERS} files or {MAX_UNPACKED_BYTES >> 30} GB"
    return DataError(f"{name} unpacks to more than {limit}. Unpack it and import the files you need.")


def _text(name: str, path: Path, digest: str, encoding: str) -> Grid:
    def lines() -> Iterator[str]:
        try:
            with path.open(encoding=encoding, newline="") as file:
                yield from (line.lstrip("\ufeff").replace("\0", "") for line in file)
        except (UnicodeError, LookupError) as error:
            raise NotAReportError(
                f"{name} is not {encoding} text. Name its encoding with --encoding."
            ) from error

    def split(source: Iterable[str], delimiter: str) -> Iterator[list[str]]:
        reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error as error:
            raise DataError(
                f"{name}, line {reader.line_num}: a cell is over {csv.field_size_limit():,} characters long. "
                "Look above that line for a quote that is never closed."
            ) from error

    first = [line[:20_000] for line in islice(lines(), 60)]

    def fit(delimiter: str) -> tuple[int, int]:
        rows = [next(split([line], delimiter), []) for line in first]
        known = max(
            (sum(bool(header_meanings(cell)) for cell in row) for row in rows if len(row) > 1), default=0
        )
        return known, sum(map(len, rows))

    delimiter = max(",;\t|", key=fit)
    with path.open("rb") as file:
        # In whole code units, which are at most four bytes.
        file.seek(max(0, path.stat().st_size - 16_384) // 4 * 4)
        ending = (b"" if file.tell() == 0 else _start(path, 4)) + file.read()
    tail = list(split(ending.decode(encoding, "replace").replace("\0", "").splitlines()[1:], delimiter))
    grid = Grid(
        name,
        digest,
        lambda: split(lines(), delimiter),
        tail,
        delimiter,
        path if encoding.lower() in ("utf-8", "utf-8-sig") else None,
        text_bytes=path.stat().st_size,
    )
    if not encoding.lower().startswith("utf"):
        grid.warnings.append(f"Read as {encoding} text. If names look garbled, give --encoding.")
    return grid


def _sheets(name: str, path: Path, digest: str, wanted: str | None) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    can_merge = True
    try:
        if _start(path, 2) == b"PK":
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                    raise DataError(f"{name} unpacks to more than 1 GB. Export the report as CSV.")
                can_merge = "mimetype" not in archive.namelist()  # Those of OpenDocument cannot be read.
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        titles = (
            [title for title in book.sheet_names if title.casefold() == wanted.casefold()]
            if wanted
            else visible
        )
        if not titles:
            raise DataError(f"{name} has no sheet {wanted!r}. Its sheets are: {', '.join(book.sheet_names)}.")
        found = []
        for title in titles:
            sheet = book.get_sheet_by_name(title, load_merged_cells=can_merge)
            rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                # A name merged down its rows belongs to each of them. A figure must not be repeated.
                if top < len(rows) and left < len(rows[top]) and not _is_figure(rows[top][left]):
                    for row in rows[top : bottom + 1]:
                        row[left] = rows[top][left]
            label = name if len(book.sheet_names) == 1 else f"{name} [{title}]"
            found.append(Grid(label, f"{digest} {title}", rows.__iter__, rows[-100:]))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise NotAReportError(
            f"{name} cannot be opened as a workbook ({error}). Save it again, without a password."
        ) from error
    return found


def _is_figure(text: str) -> bool:
    return bool(re.fullmatch(r"\D{0,4}[\d.,\s]*\d\D{0,4}", text))


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        # A fourth decimal keeps 1.234 from looking like a thousand and more.
        return str(int(cell)) if cell.is_integer() else re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell))
    return f"{cell:%Y-%m-%d}" if isinstance(cell, date) else str(cell)


def _parquet(name: str, path: Path, digest: str) -> Grid:
    source = parquet_scan(path)

    def rows() -> Iterator[list[str]]:
        with connect() as connection:
            result = connection.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {source}")
            yield [column for column, *_ in schema]
            while batch := result.fetchmany(HEAD_ROWS):
                yield from ([cell or "" for cell in row] for row in batch)

    try:
        with connect() as connection:
            schema = connection.execute(f"DESCRIBE SELECT * FROM {source}").fetchall()
    except duckdb.Error as error:
        raise DataError(f"{name} is a damaged Parquet file. Export it again.") from error
    return Grid(name, digest, rows, path=path, parquet_types=[kind for _, kind, *_ in schema])
