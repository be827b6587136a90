"""The importer's warnings name command-line flags. On the page, each becomes a button."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPTIONS = {
    "columns": "the columns",
    "date_order": "the date order",
    "decimal": "the decimal mark",
    "currency": "the currency",
    "platform": "the platform",
    "client": "the client",
    "advertiser": "the advertiser",
    "year": "the year",
    "period": "the period",
    "sheet": "the sheet",
    "encoding": "the encoding",
    "money": "the unit of money",
    "overlap": "which figures count",
}
_VALUES = {
    "dmy": "day first",
    "mdy": "month first",
    "ymd": "year first",
    ".": "a decimal point",
    ",": "a decimal comma",
    "units": "whole units",
    "micros": "millionths",
    "replace": "this file's figures",
}
_FLAG = re.compile(
    r'--map "(?P<field>\w+)=(?P<column>.+?)"(?= or --map |\.?$)|--map (?P<wanted>\w+)=COLUMN'
    rf"|--(?P<flag>map|{'|'.join(_OPTIONS).replace('_', '-')})\b"
    r"(?: (?P<value>dmy|mdy|ymd|units|micros|replace|[.,](?= |$)))?"
)


@dataclass(frozen=True, slots=True)
class FlagButton:
    """A flag in a message. With a `value` one click settles it; without, the page has to ask for one."""

    label: str
    option: str
    value: str = ""
    field: str = ""


def with_buttons(message: str) -> Iterator[str | FlagButton]:
    """The importer's message in pieces, each of its command-line flags replaced by a choice."""
    position = 0
    for flag in _FLAG.finditer(message):
        before = message[position : flag.start()]
        yield re.sub(r"\b[Gg]ive $", lambda give: "Choose " if give[0][0] == "G" else "choose ", before)
        position = flag.end()
        if flag["field"]:
            yield FlagButton(flag["column"], "columns", flag["column"], flag["field"])
        elif flag["wanted"]:
            yield FlagButton(f"the {flag['wanted']} column", "columns", field=flag["wanted"])
        else:
            option = "columns" if flag["flag"] == "map" else flag["flag"].replace("-", "_")
            yield FlagButton(_VALUES.get(flag["value"], _OPTIONS[option]), option, flag["value"] or "")
    yield message[position:]
