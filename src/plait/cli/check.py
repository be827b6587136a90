"""`plait check`: printing what a project would meet on Plait."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from plait.cli.thread_text import printable


def check(
    path: Annotated[Path, typer.Argument(help="A project's folder, or one file.")] = Path(),
) -> None:
    """List each use of LangGraph or LangChain that Plait lacks or treats differently. Nothing is run.

    The installed packages that the project imports are read too. The exit status is 1 if anything is lacking.
    """
    from plait.compat.check import check as check_project

    report = check_project(path)
    for finding in report.findings:
        cell = f" cell {finding.cell}" if finding.cell else ""
        package = f" (in {finding.package})" if finding.package else ""
        typer.echo(printable(f"{finding.file}{cell}:{finding.line}: {finding.kind}{package}: {finding.what}"))
        typer.echo(f"    {finding.way_out}")
    counts = Counter(finding.kind for finding in report.findings)
    packages = f", and the installed {', '.join(report.packages)}" if report.packages else ""
    typer.echo(f"Read {report.files} {'file' if report.files == 1 else 'files'}{packages}.")
    typer.echo(f"{counts['lacks']} lacking, {counts['differs']} different, {counts['unread']} unread.")
    if counts["lacks"]:
        raise typer.Exit(1)
