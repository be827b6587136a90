"""The steps that give figures: `Figures`, `Compare` and `Change`."""

from dataclasses import replace

from plait.campaigns.language.building.asked import Asked, CannotCombineError
from plait.campaigns.language.draft import Draft, Ranking
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import (
    MIDDLES,
    SERIES_COLUMNS,
    TIME_COLUMNS,
    Change,
    Compare,
    Figures,
    Order,
    Side,
    Step,
    Threshold,
)

_WEEKEND, _WORKDAYS = (5, 6), (0, 1, 2, 3, 4)
_SHORTEST_TREND = 14
_USUAL_LIMIT = 10


def figures_for(asked: Asked) -> list[Step]:
    draft = asked.draft
    _fill_in(asked)
    if draft.is_paired:
        sides = tuple(replace(side, when=when) for side, when in zip(draft.sides, draft.periods, strict=True))
        return [replace(_compare(asked, sides, tuple(draft.by)), when=When())]
    are_dated = (
        not any(when.weekdays for when in draft.periods)
        or len({when.weekdays for when in draft.periods}) == 1
    )
    if not are_dated and len(draft.periods) > 1:
        draft.move = None  # Neither Sundays nor Mondays are the earlier, so they are set side by side.
    if draft.move and _has_no_earlier_period(asked):
        draft.by, draft.move = draft.by or ["date"], None
    is_a_change = len(draft.periods) == 2 and draft.compares and are_dated and not draft.against_usual
    if (draft.move or is_a_change) and not (draft.as_ratio and len(draft.periods) == 2):
        return [_change(asked)]
    if len(draft.periods) > 1:
        return [_compare_periods(asked)]
    is_of_budgets = not set(draft.metrics).isdisjoint(BUDGET_METRICS)
    # "Where do men beat women?" compares the two in each group. Adding them up would answer something else.
    is_within_groups = draft.compares and asked.together and asked.together.column not in draft.by
    is_ranked_list = draft.rankings and draft.by and not is_within_groups
    is_one_list = draft.show != "figures" or draft.having or is_ranked_list or is_of_budgets
    if draft.sides and not (is_one_list and asked.together):
        return [_compare(asked, tuple(draft.sides), tuple(draft.by))]
    is_each = (
        draft.sides
        and not draft.by
        and asked.together
        and not asked.together.contains
        and draft.show != "count"
    )
    figures = Figures(
        tuple(draft.metrics),
        (asked.together.column,) if is_each and asked.together else tuple(draft.by),
        asked.filters,
        draft.when,
        tuple(dict.fromkeys(draft.having)),
        show=draft.show,
        within=tuple(draft.within),
        within_when=draft.within_when,
        average_per=draft.average_per,
        limit_within=draft.limit_within,
        then=_order(asked, draft.then) if draft.then else None,
        either=draft.either,
        covering=draft.covering,
        place_of=tuple(draft.place_of),
        within_each=draft.within_each,
    )
    ranked: list[Step] = [
        replace(figures, order=_order(asked, each), limit=each.limit, skip=each.skip)
        for each in draft.rankings
    ]
    return ranked or [figures]


def window_for(asked: Asked) -> Figures:
    """A running total or a moving average is one series, of one set of items over one period."""
    draft = asked.draft
    by = tuple(draft.by or ["date"])
    is_a_series = by == ("date",) or (draft.cumulative and len(by) == 1 and by[0] in SERIES_COLUMNS)
    has_rivals = draft.sides or draft.periods[1:] or draft.rankings[1:] or draft.move or draft.then
    is_shaped = draft.scenario or draft.topics or draft.either or draft.show not in ("figures", "total")
    has_a_bar = any(test.of or test.like or test.when for test in draft.having)
    is_averaged = draft.average_per is not None and (draft.cumulative or draft.average_per != "date")
    if draft.cumulative and draft.moving_days:
        raise CannotCombineError("a running total, and a moving average")
    if not is_a_series or has_rivals or is_shaped or has_a_bar or is_averaged:
        raise CannotCombineError("a running total or a moving average, and a breakdown or a comparison")
    step = Figures(
        tuple(draft.metrics),
        by,
        asked.filters,
        draft.when,
        tuple(draft.having),
        cumulative=draft.cumulative,
        moving_days=draft.moving_days,
    )
    for ranking in draft.rankings:
        step = replace(step, order=_order(asked, ranking), limit=ranking.limit, skip=ranking.skip)
    return replace(step, limit=1) if draft.cumulative and draft.having else step


def _fill_in(asked: Asked) -> None:
    """What the ask takes for granted."""
    draft, catalogue = asked.draft, asked.catalogue
    delivery = "impressions" if "impressions" in catalogue.measures else "spend"
    if "span" in draft.topics:
        draft.by, draft.show = ["date"], "count"
        draft.having = [Threshold(key, ">", 0) for key in draft.metrics or [delivery]]
    if not draft.by and not draft.metrics:
        draft.by = [column for column in draft.about if column != "demographic"]
    if draft.by and not (draft.rankings or draft.having) and not {"weak", "strong"}.isdisjoint(draft.topics):
        draft.rankings = [Ranking("worst" if "weak" in draft.topics else "best", None, _USUAL_LIMIT)]
    if draft.by == [draft.average_per]:
        draft.average_per = None  # Each group is one day already.
    if draft.filters and not draft.by and [test.of for test in draft.having] == ["total"]:
        # "Is Canada more than half of the spend?" is answered by its share.
        draft.show, draft.metrics, draft.having = "share", [draft.having[0].metric], []
    _weekends_as_a_column(draft)
    picks_a_period = len(draft.periods) > 1 and not draft.move
    if draft.show in MIDDLES and not draft.by and catalogue.has_days:
        draft.by = ["date"]
    needs_groups = draft.show in ("count", "rest", *MIDDLES) or (draft.rankings and not picks_a_period)
    if needs_groups and not (draft.by or draft.sides) and catalogue.unit:
        draft.by = [catalogue.unit]


def _weekends_as_a_column(draft: Draft) -> None:
    kinds = {when.weekdays for when in draft.periods}
    are_the_same_days = len({replace(when, weekdays=()) for when in draft.periods}) == 1
    is_implied = draft.move and len(draft.periods) == 1 and kinds < {_WEEKEND, _WORKDAYS}
    if are_the_same_days and (kinds == {_WEEKEND, _WORKDAYS} or is_implied):
        draft.periods, draft.move = [replace(draft.when, weekdays=())], None
        draft.rankings = [replace(ranking, limit=None) for ranking in draft.rankings]
        draft.by.append("day_type")


def _has_no_earlier_period(asked: Asked) -> bool:
    """A change with nothing to be measured against is shown as a series."""
    draft, days = asked.draft, asked.days
    if len(draft.periods) > 1 or days is None or days.days == 1:
        return False
    if not set(draft.by).isdisjoint(TIME_COLUMNS):
        return draft.move == "any" and not draft.rankings
    has_earlier = days.days >= _SHORTEST_TREND and not draft.is_of_all_days
    if draft.when:  # A few days before it are no measure for a long period.
        period = asked.ends(draft.when)
        has_earlier = (
            2 * (period.start - days.start).days >= (min(period.end, days.end) - period.start).days + 1
        )
    return not (has_earlier or draft.by or draft.sides or draft.rankings) and asked.catalogue.has_days


def _order(asked: Asked, ranking: Ranking) -> Order:
    draft = asked.draft
    metric = ranking.metric or next(iter(draft.metrics), None)
    if metric is None and ranking.end in ("highest", "lowest"):
        metric = draft.having[0].metric if draft.having else "spend"
    return Order(metric or asked.catalogue.main_metric, ranking.end)


def _by_with_sides(asked: Asked) -> tuple[str, ...]:
    return tuple(asked.draft.by or ([asked.together.column] if asked.together else []))


def _compare_periods(asked: Asked) -> Compare:
    sides = tuple(Side("", when=when) for when in asked.draft.periods)
    return replace(_compare(asked, sides, _by_with_sides(asked)), filters=asked.filters, when=When())


def _compare(asked: Asked, sides: tuple[Side, ...], by: tuple[str, ...]) -> Compare:
    draft = asked.draft
    if (
        draft.having
        or draft.show != "figures"
        or any(each.is_counted and (by or (each.limit or 0) > 1) for each in draft.rankings)
    ):
        raise CannotCombineError("a comparison, and a threshold, a count, a share or a top list")
    orders = [_order(asked, ranking) for ranking in draft.rankings[:1]]
    metrics = tuple(dict.fromkeys([*(order.metric for order in orders), *draft.metrics]))
    end = orders[0].end if orders else None
    return Compare(
        metrics, sides, by, tuple(draft.filters), draft.when, end, draft.average_per, draft.as_ratio
    )


def _change(asked: Asked) -> Change:
    draft = asked.draft
    is_plain = not (draft.either or any(test.of or test.like or test.when for test in draft.having))
    if (
        draft.show in ("share", "rest", *MIDDLES)
        or draft.then
        or draft.place_of
        or draft.covering
        or not is_plain
    ):
        raise CannotCombineError("a change over time, and a share or a comparison with others")
    when, baseline = asked.later_and_earlier
    if when and when == baseline:
        raise CannotCombineError("the two periods are the same days")
    ranking = draft.rankings[0] if draft.rankings else None
    metrics = tuple(dict.fromkeys([*filter(None, [ranking.metric if ranking else None]), *draft.metrics]))
    picks = bool(draft.by) and (draft.move != "any" or bool(ranking or draft.at_least))
    if ranking and draft.by and not draft.move:
        raise CannotCombineError("two periods, and a ranking that is not by the change between them")
    if baseline and len(draft.by) == 1 and draft.by[0] in SERIES_COLUMNS:
        raise CannotCombineError("two periods, and the moves within one")
    return Change(
        metrics,
        _by_with_sides(asked),
        asked.filters,
        when,
        baseline,
        draft.move if picks else None,
        draft.relative,
        draft.at_least,
        tuple(draft.having),
        ranking.limit if ranking and draft.by else None,
        draft.average_per,
        smallest_first=bool(ranking and ranking.end == "lowest"),
    )
