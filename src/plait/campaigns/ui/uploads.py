"""Taking in a dropped file, and turning what the importer says about it into choices."""

import asyncio
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from plait.campaigns.data import PLATFORMS, Imported, ImportOptions
from plait.campaigns.data.workspace import Workspace
from plait.errors import PlaitError

UPLOAD_BYTES = 1_000_000_000
UPLOAD_SECONDS = 120
_LONGEST_NAME = 240
_OPTIONS = {
    "columns": "the columns",
    "date_order": "the date order",
    "decimal": "the decimal mark",
    "currency": "the currency",
    "platform": "the platform",
    "advertiser": "the advertiser",
    "year": "the year",
    "period": "the period",
    "sheet": "the sheet",
    "encoding": "the encoding",
}
_VALUES = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    ".": "a decimal point",
    ",": "a decimal comma",
}
_FLAG = re.compile(
    r'--map "(?P<field>\w+)=(?P<column>.+?)"(?= or --map |\.?$)|--map (?P<wanted>\w+)=COLUMN'
    rf"|--(?P<flag>map|{'|'.join(_OPTIONS).replace('_', '-')})\b(?: (?P<value>dmy|mdy|ymd|[.,](?= |$)))?"
)


@dataclass(frozen=True, slots=True)
class Choice:
    """A flag in a message. With a `value` one click settles it; without, the page has to ask for one."""

    label: str
    option: str
    value: str = ""
    field: str = ""


def with_choices(message: str) -> Iterator[str | Choice]:
    """The importer's message in pieces, each of its command-line flags replaced by a choice."""
    position = 0
    for flag in _FLAG.finditer(message):
        before = message[position : flag.start()]
        yield re.sub(r"\b[Gg]ive $", lambda give: "Choose " if give[0][0] == "G" else "choose ", before)
        position = flag.end()
        if flag["field"]:
            yield Choice(flag["column"], "columns", flag["column"], flag["field"])
        elif flag["wanted"]:
            yield Choice(f"the {flag['wanted']} column", "columns", field=flag["wanted"])
        else:
            option = "columns" if flag["flag"] == "map" else flag["flag"].replace("-", "_")
            yield Choice(_VALUES.get(flag["value"], _OPTIONS[option]), option, flag["value"] or "")
    yield message[position:]


async def import_upload(request: Request, workspace: Workspace) -> list[Imported]:
    """Import the request's body. It goes to disk as it arrives, and is deleted once it has been read."""
    name = _file_name(request.query_params.get("name", ""))
    options = _options(request.query_params.get("options", "{}"))
    with tempfile.TemporaryDirectory(prefix="plait-upload-") as folder:
        path = Path(folder, name)
        try:
            with path.open("wb") as file:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    async for chunk in request.stream():
                        file.write(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"{name} did not arrive within {UPLOAD_SECONDS} s. Try again.") from None
        except OSError as error:
            raise PlaitError(f"{name} cannot be kept for reading: {error.strerror}.") from None
        return await run_in_threadpool(workspace.import_files, [path], options)


def _file_name(given: str) -> str:
    name = re.split(r"[/\\]", given)[-1]
    name = re.sub(r'[\x00-\x1f<>:"|?*]', "_", name)  # What some file system would refuse.
    if not name.strip(". ") or len(name.encode()) > _LONGEST_NAME:
        raise PlaitError(f"A file needs a name of up to {_LONGEST_NAME} bytes. Rename it, and add it again.")
    return name


def _options(text: str) -> ImportOptions:
    try:
        options = msgspec.json.decode(text, type=ImportOptions, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise PlaitError(f"The reading options cannot be used: {error}.") from None
    if options.currency and not re.fullmatch("[A-Za-z]{3}", options.currency):
        raise PlaitError(f"A currency is a three-letter code such as USD, not {options.currency!r}.")
    if options.platform and options.platform not in PLATFORMS:
        raise PlaitError(f"There is no platform {options.platform!r}. Choose from: {', '.join(PLATFORMS)}.")
    if options.year is not None and not 1990 <= options.year <= 2100:
        raise PlaitError(f"The year must be from 1990 to 2100, not {options.year}.")
    if options.period and options.period[0] > options.period[1]:
        raise PlaitError("The period would end before it starts. Swap its dates.")
    return replace(options, currency=options.currency and options.currency.upper())
