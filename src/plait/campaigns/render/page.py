"""A brief as one HTML file that needs no network and runs no script."""

from collections.abc import Sequence
from importlib.resources import files

from plait.campaigns.brief import Brief
from plait.campaigns.render.html import environment
from plait.campaigns.render.tables import tables_of


def style_sheet() -> str:
    return (files(__package__) / "brief.css").read_text(encoding="utf-8")


def brief_page(briefs: Sequence[Brief]) -> str:
    report = environment().get_template("report.html")
    return report.render(briefs=[(brief, tables_of(brief)) for brief in briefs], style_sheet=style_sheet())
