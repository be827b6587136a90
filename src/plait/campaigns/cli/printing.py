"""Plain lines and JSON for the commands."""

import json
import re

import typer


def figure(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def printable(text: str) -> str:
    """Names come from files, and must neither steer the terminal nor reverse what follows them."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]", " ", text)


def say(line: str, err: bool = False) -> None:
    typer.echo(printable(line), err=err)


def print_json(value: dict[str, object]) -> None:
    import msgspec

    typer.echo(json.dumps(msgspec.to_builtins(value), indent=2))
