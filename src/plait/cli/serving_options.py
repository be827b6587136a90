"""The arguments that `plait serve` and `plait dev` have in common."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

Graphs: TypeAlias = Annotated[
    list[str] | None,
    typer.Argument(metavar="[GRAPH]...", help="module:graph or file.py:graph, optionally after NAME=."),
]
ConfigFile: TypeAlias = Annotated[
    Path | None, typer.Option(help="A langgraph.json. With no graph named, the one in this folder.")
]
Database: TypeAlias = Annotated[
    str, typer.Option(help="A SQLite file or a postgresql:// URL.", envvar="PLAIT_DB")
]
Port: TypeAlias = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")]
Origins: TypeAlias = Annotated[
    list[str] | None, typer.Option(metavar="URL", help="A web origin that may call the API. Repeatable.")
]
