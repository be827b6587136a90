"""The rules in their order, and what an ask takes for granted once they have run."""

from dataclasses import replace
from itertools import pairwise

from plait.campaigns.data import DIMENSIONS
from plait.campaigns.language import following
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.rules.budgets import read_budgets
from plait.campaigns.language.rules.columns import read_columns
from plait.campaigns.language.rules.conditions import Conditions
from plait.campaigns.language.rules.days import Days
from plait.campaigns.language.rules.exceptions import read_mixed_exceptions
from plait.campaigns.language.rules.goals import read_goal_checks
from plait.campaigns.language.rules.metrics import read_metrics
from plait.campaigns.language.rules.names import read_names
from plait.campaigns.language.rules.presence import read_presence
from plait.campaigns.language.rules.ranges import Ranges
from plait.campaigns.language.rules.scenarios import Scenarios
from plait.campaigns.language.rules.shapes import Shapes
from plait.campaigns.language.rules.sides import merged, read_sides
from plait.campaigns.language.rules.stretches import Stretches
from plait.campaigns.language.rules.tested_days import read_tested_days
from plait.campaigns.language.rules.topics import read_topics
from plait.campaigns.language.rules.windows import read_windows
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import (
    TIME_COLUMNS,
)


def apply_rules(reading: Reading) -> Period | None:
    """Apply the rules, in an order in which each finds what it needs. Returns the days that there are."""
    read_columns(reading)
    read_mixed_exceptions(reading)
    read_names(reading)
    read_metrics(reading)
    reading.metrics = [token for token in reading.sentence.tokens if token.tag == "METRIC"]
    read_windows(reading)
    days = Days(reading)
    days.read()
    Ranges(days).read()
    read_presence(reading, days)
    read_goal_checks(reading)
    Scenarios(reading, days).read()
    Stretches(days).join()
    read_budgets(reading)
    Conditions(reading).read()
    read_tested_days(reading)
    read_sides(reading)
    Shapes(reading).read()
    read_topics(reading)
    following.read_fragments(reading)
    draft = reading.draft
    if draft.rankings and draft.by and set(draft.by) <= set(TIME_COLUMNS) and not (draft.move or draft.sides):
        draft.compares = False  # "Which month was better, May or June?" ranks the months.
        if len(draft.periods) > 1 and reading.had("AND:or"):
            draft.rankings = [replace(each, limit=None) for each in draft.rankings]
    if (
        len(draft.periods) > 1
        and not (draft.compares or draft.move or draft.is_paired)
        and (draft.by or draft.having or draft.sides or draft.rankings or draft.show != "figures")
    ):
        _refuse_to_pool_parts(reading, [each.token for each in reading.stretches if not each.when.has_gaps])
        draft.periods = [Stretches(days).union(draft.periods)]
    if draft.sides and draft.rankings[1:]:
        _refuse_to_pool_parts(reading, [each.token for each in reading.mentions if not each.filter.exclude])
    if (
        draft.sides
        and reading.had("TOTAL")
        and not draft.compares
        and (together := merged(draft.sides, reading.catalogue.matching))
    ):
        draft.sides, draft.filters = [], [*draft.filters, together]
    return days.covered and Period(min(days.calendar.first_day, days.calendar.as_of), days.calendar.as_of)


def _refuse_to_pool_parts(reading: Reading, listed: list[Token]) -> None:
    """ "The top ads by spend in April and their CPA in May" is not about April and May together."""
    for one, other in pairwise(listed):
        between = {token.tag for token in reading.sentence.original_between(one, other)}
        if "AND" in between and not between.isdisjoint(("METRIC", "END")):
            reading.refuse(
                "I cannot answer both parts of {} at once. Ask for one, and then the other.", one, other
            )


def fill_in(reading: Reading) -> None:
    """What follows from the form of the ask. A follow-up has by now been given what it left unsaid."""
    draft, sentence = reading.draft, reading.sentence
    draft.looks_back = any(sentence.said(token).lower() in ("was", "were") for token in sentence.original)
    draft.is_of_all_days = reading.had("ALLTIME")
    asks_which = reading.had("ASK:who") or any(
        sentence.said(t).lower().startswith(("which", "any", "every", "some")) and t.tag == "ASK"
        for t in sentence.original
    )
    picks_a_period = draft.periods[1:] and not draft.move
    is_open = not (draft.by or draft.sides or picks_a_period or draft.about or draft.scenario)
    if asks_which and is_open and (draft.having or draft.move or draft.metrics or draft.rankings):
        several = [each.column for each in draft.filters if each.contains and not each.exclude]
        draft.by = [column for column in (*several, reading.catalogue.unit) if column][:1]
    _rank_the_steps(reading)
    _rank_among_the_others(reading)
    draft.about += [
        token.value for token in sentence.tokens if token.tag == "UNKNOWN" and token.value in DIMENSIONS
    ]


def _rank_the_steps(reading: Reading) -> None:
    """ "The biggest week-on-week drop" names no items, so it is the weeks that are ranked."""
    draft = reading.draft
    step = next((each for each in reading.stretches if each.token.value == "step"), None)
    if step and draft.move and draft.rankings and not (draft.by or draft.sides or reading.stretches[1:]):
        initial = reading.sentence.said(step.token).lower()[0]
        if unit := {"d": "date", "w": "week", "m": "month"}.get(initial):
            draft.by, draft.periods, draft.compares = [unit], [], False


def _rank_among_the_others(reading: Reading) -> None:
    """ "Is mobile the dearest device?" ranks all the devices, and not mobile alone."""
    draft = reading.draft
    if len(draft.rankings) != 1 or draft.move or draft.having or not reading.opens_with("ASK:yesno"):
        return
    if not reading.had("END") or len(draft.periods) > 1:
        return
    kept = [each for each in draft.filters if not each.exclude]
    own = [each for each in kept if each.column in draft.by] if draft.by else kept[:1]
    if len(own) == 1 and len(draft.by) < 2 and draft.rankings[0].limit and not draft.sides:
        draft.filters.remove(own[0])
        draft.by, draft.place_of, draft.rankings = (
            [own[0].column],
            own,
            [replace(draft.rankings[0], limit=None)],
        )
