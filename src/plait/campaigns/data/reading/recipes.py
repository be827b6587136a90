"""Remembering how a kind of file is read, so that an answer given once need not be given every morning."""

from collections.abc import Sequence
from dataclasses import fields, replace

from plait.campaigns.data.manifest import Recipe, StoredTable
from plait.campaigns.data.model import ImportOptions
from plait.campaigns.data.reading.files import Grid
from plait.campaigns.data.reading.layout import Layout
from plait.campaigns.data.reading.survey import Survey

_NAMES_KEPT = 20


def recipe_of(layout: Layout, survey: Survey, options: ImportOptions) -> Recipe:
    named = [
        layout.columns[name]
        for name in ("order", "campaign", "line_item", "creative")
        if name in layout.columns
    ]
    names = sorted(set(layout.values(named[0].index)))[:_NAMES_KEPT] if named else []
    return Recipe(tuple(layout.headers), tuple(names), options, survey.date_order, survey.decimal)


def recall(
    grid: Grid, options: ImportOptions, earlier: Sequence[StoredTable]
) -> tuple[ImportOptions, ImportOptions]:
    """`options` with what the user said of earlier files, and what to go by where the file leaves doubt."""
    rows = {tuple(" ".join(cell.split()) for cell in row) for row in grid.head[:100]}
    cells = {cell for row in rows for cell in row}
    usual = ImportOptions()
    for table in reversed(earlier):
        recipe = table.recipe
        if recipe is None or recipe.headers not in rows:
            continue
        if table.summary.id == grid.id:
            # Whose it is, and how it stands to other imports, stays with the import that it replaces.
            said = replace(
                recipe.options,
                client=None,
                platform=recipe.options.platform and table.platform,
                overlap=None,
                renamed=None,
                replaces=None,
            )
            options = _filled(options, said)
        # Two clients' reports have the same headers, and their accounts may be set to different countries.
        if not recipe.names or not cells.isdisjoint(recipe.names):
            usual = _filled(usual, ImportOptions(date_order=recipe.date_order, decimal=recipe.decimal))
        options = _filled(options, ImportOptions(recipe.options.columns, money=recipe.options.money))
    return options, usual


def _filled(options: ImportOptions, defaults: ImportOptions) -> ImportOptions:
    unset = [field.name for field in fields(options) if not getattr(options, field.name)]
    return replace(options, **{name: getattr(defaults, name) for name in unset})
