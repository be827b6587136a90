"""Plain lines and JSON for the commands that change the workspace."""

import json
import re

import typer


def figure(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def printable(text: str) -> str:
    """Names come from files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


def say(line: str) -> None:
    typer.echo(printable(line))


def print_json(value: dict[str, object]) -> None:
    import msgspec

    typer.echo(json.dumps(msgspec.to_builtins(value), indent=2))
