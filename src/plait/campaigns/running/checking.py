"""Whether the data holds what a step names. Each refusal names what is missing, and the nearest that is not."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.formulas import COUNT_OF, NAMED, OF_BUDGETS, Formula
from plait.campaigns.data import DIMENSIONS
from plait.campaigns.plan.results import CannotAnswerError
from plait.campaigns.plan.steps import TIME_COLUMNS, Filter
from plait.campaigns.voice import capital, listing, no_column, one_line

_MOST_LISTED = 12


def check_columns(catalogue: Catalogue, columns: Iterable[str]) -> None:
    held = catalogue.columns()
    for column in columns:
        if column not in (*held, *TIME_COLUMNS, *catalogue.extras):
            others = [
                catalogue.label(each) if column in DIMENSIONS else each for each in held if each != "platform"
            ]
            has = f". It has {listing(others[:_MOST_LISTED])}" if others else ""
            raise CannotAnswerError(no_column([one_line(column)]) + has + _older_imports(catalogue))


def check_filters(catalogue: Catalogue, filters: Sequence[Filter]) -> None:
    for each in filters:
        if each.column in TIME_COLUMNS and each.column not in catalogue.columns():
            raise CannotAnswerError(f"a filter cannot be on {each.column}: give the days as a period")
        check_columns(catalogue, [each.column])
        singles = [Filter(each.column, (value,)) for value in each.values]
        singles += [Filter(each.column, contains=(part,)) for part in each.contains]
        if not singles:
            raise CannotAnswerError(f"the filter on {each.column} names no value")
        held = set(catalogue.values(each.column))
        for single in singles:
            if not (set(single.values) & held or catalogue.matching(single)):
                (asked,) = single.values or single.contains
                nearest = [one_line(value) for _, value in catalogue.index(each.column).nearest(asked)[:3]]
                raise CannotAnswerError(
                    f"no {catalogue.label(each.column)} matches '{one_line(asked)}'. The nearest: {listing(nearest)}"
                )
    for column in {each.column for each in filters}:
        kept = set(catalogue.values(column))
        for each in (each for each in filters if each.column == column):
            kept = kept - catalogue.matching(each) if each.exclude else kept & catalogue.matching(each)
        # An account without the column loses nothing when its values are left out of the others.
        is_elsewhere = all(each.exclude for each in filters if each.column == column) and not all(
            catalogue.held(column, account) for account in catalogue.accounts
        )
        if not (kept or is_elsewhere):
            raise CannotAnswerError(
                f"that leaves nothing: no {catalogue.label(column)} in the data fits all of it"
            )


def formula_for(catalogue: Catalogue, key: str) -> Formula:
    if formula := catalogue.formula(key):
        return formula
    if key.startswith(COUNT_OF):
        check_columns(catalogue, [key.removeprefix(COUNT_OF)])
    known = [*catalogue.metrics(), *NAMED, *OF_BUDGETS]
    nearest = get_close_matches(key.lower(), known, 3, 0.4) or catalogue.metrics()[:_MOST_LISTED]
    raise CannotAnswerError(f"there is no metric called '{one_line(key)}'. The nearest: {listing(nearest)}")


def lack(catalogue: Catalogue, formula: Formula) -> str | None:
    """Why the data cannot give `formula`, if it cannot."""
    if formula.key in OF_BUDGETS or formula.key.startswith(COUNT_OF):
        return None
    if missing := [name for name in formula.needs if name not in catalogue.measures]:
        if "conversions" in missing and "results" in catalogue.extras:
            return "the data has no conversions: its results are of kinds such as reach or views"
        return no_column(missing) + _older_imports(catalogue)
    return None


def usable(catalogue: Catalogue, keys: Sequence[str], notes: list[str]) -> list[Formula]:
    """The metrics among `keys` that the data allows. The others are noted, or refused if there is no other."""
    formulas = [formula_for(catalogue, key) for key in dict.fromkeys(keys)]
    lacks = {formula: why for formula in formulas if (why := lack(catalogue, formula))}
    if formulas and len(lacks) == len(formulas):
        raise CannotAnswerError(f"{lacks[formulas[0]]}, so {formulas[0].label} cannot be given")
    notes += [f"{capital(formula.label)} cannot be given: {why}." for formula, why in lacks.items()]
    return [formula for formula in formulas if formula not in lacks]


def required(catalogue: Catalogue, key: str) -> Formula:
    """A metric that a condition or an order depends on, so that there is no answer without it."""
    return usable(catalogue, [key], [])[0]


def _older_imports(catalogue: Catalogue) -> str:
    older = [report.name for report in catalogue.reports if not report.all_columns]
    return (
        f" (only the main columns of {one_line(older[0])} were kept: import it again for the rest)"
        if older
        else ""
    )
