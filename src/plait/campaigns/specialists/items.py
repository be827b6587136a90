"""Fetching the items of one column, such as line items or creatives, sorted into peer groups."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import timedelta

from plait.campaigns.analysis.comparison import MIN_GAP
from plait.campaigns.analysis.metrics import METRICS, Row, add_up, group_by, weight
from plait.campaigns.plan.days import Period, last_days
from plait.campaigns.reader import Reader
from plait.campaigns.specialists.spec import CannotAnswerError
from plait.campaigns.state import Record
from plait.campaigns.wording.voice import capital, no_column, noun

MOST_ITEM_DAYS = 12_000
"""Daily rows are read for at most this many items times days, which bounds the time of an answer."""
_NOISE_DAYS, _FATIGUE_DAYS = 56, 120
_MEASURE_METRICS = {"conversion_value": "roas", "conversions": "cpa", "clicks": "ctr"}


def fetch_items(reader: Reader, dimension: str) -> Record:
    """The totals of each item in each peer group, and the daily sums of the largest."""
    if not reader.has(dimension):
        raise CannotAnswerError(no_column([dimension]) + (" for this campaign" if reader.where else ""))
    # An item that is asked about by name is judged against the others under its campaign.
    where = dict(reader.where)
    focus = where.pop(dimension, None)
    unit = reader.unit(dimension)
    if focus and unit and not where:
        owners = {owner for name in focus for owner in reader.entities[dimension, name].parents.get(unit, ())}
        where = {unit: sorted(owners)} if owners else {}
    channel = "channel" if reader.has(dimension, "channel", *filter(None, [unit])) else None

    goals = {goal.name: goal.metric for goal in reader.goals() if goal.level == unit}
    usable = [
        key for key in METRICS if reader.has(dimension, METRICS[key].numerator, METRICS[key].denominator)
    ]
    if any("result_type" in report.dimensions for report in reader.reports):
        whole = reader.rows([], None, where, ["conversions"])
        if "conversions" not in add_up(whole):  # Unlike kinds of result cannot be compared.
            usable = [key for key in usable if key not in ("cpa", "cvr")]
    asked = _asked_metric(reader, dimension, usable)
    metrics = {
        goal: [asked] if asked else _usual_metrics(dimension, goal, usable) for goal in ("", *goals.values())
    }
    needed = sorted(
        {"spend", "impressions", "clicks"}.union(*(_columns(k) for keys in metrics.values() for k in keys))
    )
    along = "size" if dimension == "creative" else None
    cells = reader.rows([unit, channel, dimension], None, where, sorted({*needed, "conversions"}), along)
    if not cells:
        raise CannotAnswerError(reader.why_empty())
    if all(cell[dimension] is None for cell in cells):
        raise CannotAnswerError(f"the {noun(dimension)} column is blank")
    for cell in cells:
        cell["name"], cell["owner"] = cell.pop(dimension), cell.pop(unit, None) if unit else None
        cell["goal"] = goals.get(cell["owner"], "")

    for cell, group in zip(cells, _peer_groups(cells), strict=True):
        cell["group"] = group

    table: Record = {"dimension": dimension, "metrics": metrics, "cells": cells, "focus": focus}
    period = reader.period()
    if not (period and reader.has(dimension, "date")):
        return table | {"daily": None, "with_days": None}
    names = _by_interest(cells, metrics, focus)
    # Eight weeks measure daily noise, even for a shorter period. Fatigue may take longer to show.
    longest = min(period.days, _FATIGUE_DAYS, MOST_ITEM_DAYS // len(names))
    window = last_days(max(_NOISE_DAYS, longest if dimension in ("creative", "size") else 0), period.end)
    window = Period(max(window.start, min(r.first_date or window.start for r in reader.used)), window.end)
    chosen = names[: MOST_ITEM_DAYS // window.days]
    if chosen != names:
        where, along = {**where, dimension: chosen}, None
    elif len(names) * window.days > MOST_ITEM_DAYS // 3:
        along = None
    return table | {
        "daily": reader.rows([dimension, "date"], window, where, needed, along),
        "with_days": None if chosen == names else chosen,
        "recent": (period.end - timedelta(6)).isoformat(),
    }


def _columns(key: str) -> set[str]:
    # Revenue is tested as the conversions behind it, since money is not a count.
    return {METRICS[key].numerator, METRICS[key].denominator, *(["conversions"] if key == "roas" else [])}


def _asked_metric(reader: Reader, dimension: str, usable: Sequence[str]) -> str | None:
    asked = [
        key for word in reader.request["metrics"] if (key := _MEASURE_METRICS.get(word, word)) in METRICS
    ]
    for key in (key for key in asked if key not in usable):
        missing = [
            name
            for name in (METRICS[key].numerator, METRICS[key].denominator)
            if not reader.has(dimension, name)
        ]
        why = no_column(missing) if missing else "the results are of unlike kinds"
        reader.shortfalls.append(f"{capital(noun(key))} cannot be given: {why}.")
    return next((key for key in asked if key in usable), None)


def _usual_metrics(dimension: str, goal: str, usable: Sequence[str]) -> list[str]:
    """What to judge on when the question does not say: the campaign's goal or else CPA, backed up by CTR."""
    if goal == "cpm" and dimension in ("creative", "size"):
        goal = "ctr"  # The auction sets the price; a creative answers for the response.
    main = next((key for key in (goal, "cpa", "ctr", "cpm") if key in usable), None)
    # Clicks say something about conversions, and nothing about a reach or video buy.
    backup = "ctr" if main in ("cpa", "cvr", "roas") else None
    return [key for key in (main, backup) if key and key in usable]


def _by_interest(
    cells: Sequence[Row], metrics: Mapping[str, list[str]], focus: Sequence[str] | None
) -> list[str]:
    """The order in which items get their daily rows: those asked about, those far from their peers, the rest.

    An item that chance alone explains cannot become a finding once daily noise is allowed for too.
    """
    totals = {group: add_up(rows) for group, rows in group_by(cells, "group").items()}
    sizes: dict[str, float] = {}
    suspects = set()
    for cell in (cell for cell in cells if cell["name"] is not None):
        sizes[cell["name"]] = sizes.get(cell["name"], 0.0) + weight(cell)
        for metric in (METRICS[key] for key in metrics[cell["goal"]]):
            group = totals[cell["group"]]
            share = (cell.get(metric.exposure) or 0) / (group.get(metric.exposure) or 1)
            expected = max(0.0, share * group.get(metric.events, 0))
            if abs((cell.get(metric.events) or 0) - expected) > max(3 * expected**0.5, MIN_GAP * expected):
                suspects.add(cell["name"])
    return sorted(sizes, key=lambda name: (name not in (focus or ()), name not in suspects, -sizes[name]))


def _peer_groups(cells: Sequence[Row]) -> list[int]:
    """Each cell's peer group: its campaign and channel, or if it is alone there, its channel and goal."""
    keys = [(cell["owner"], cell.get("channel")) for cell in cells]
    sizes = Counter(keys)
    numbers: dict[object, int] = {}
    return [
        numbers.setdefault(key if sizes[key] > 1 else (None, key[1], cell["goal"]), len(numbers))
        for key, cell in zip(keys, cells, strict=True)
    ]
