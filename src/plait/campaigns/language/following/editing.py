"""A follow-up takes what it leaves unsaid from the ask before: the items, the days and the question itself."""

from collections.abc import Sequence
from dataclasses import fields, replace

from plait.campaigns.data import LEVELS
from plait.campaigns.language.draft import Draft, Ranking, Reading
from plait.campaigns.language.following.recognising import asks_of_the_same_item, refers_back
from plait.campaigns.language.rules.rankings import only_sorts
from plait.campaigns.plan.days import UNIT_DAYS, Period, When
from plait.campaigns.plan.steps import TIME_COLUMNS, Filter, Forecast, Side, WhatIf

_AS_A_SHARE = {"budget_left": "budget_left_share", "budget_spent": "budget_used"}


def edited(earlier: Draft, reading: Reading) -> Draft:
    """The new draft, with what it leaves unsaid taken from `earlier`."""
    new, shown = reading.draft, reading.shown
    if new.about and not (new.metrics or new.topics or new.by or earlier.topics):
        new.by, new.about = new.about, []  # "What about regions?" asks the same of another column.
    about_shown = bool(shown) and (
        refers_back(reading) or asks_of_the_same_item(reading) or (new.topics == ["why"] and not earlier.move)
    )
    if (
        isinstance(new.scenario, WhatIf)
        and isinstance(earlier.scenario, WhatIf)
        and reading.had("AGAIN:also")
    ):
        new.scenario = _with_both_changes(earlier.scenario, new.scenario)
    shares = [_AS_A_SHARE[key] for key in earlier.metrics if key in _AS_A_SHARE]
    if shares and new.show == "share" and not (new.metrics or reading.had("TOTAL")):
        new.show, new.metrics = "figures", shares
    if picked := reading.shown_days:
        about_shown = about_shown or reading.had("PERIOD:anchored")
        if about_shown and not new.periods:
            new.periods = [When(picked.start, picked.end)]
    _keep_the_subject(
        earlier, reading, [each for each in shown if about_shown and each.column not in TIME_COLUMNS]
    )
    _keep_the_days(earlier, reading)
    if earlier.is_paired and (new.sides, new.periods) == (earlier.sides, earlier.periods):
        new.is_paired = True
    is_a_grand_total = reading.had("WHOLE") and (reading.had("TOTAL") or not reading.had("BY", "END"))
    is_asked = reading.had("ASK", "WHY", "WOULD:future") or is_a_grand_total
    if reading.had("ASK:show") and reading.had("AGAIN:") and not (new.by or new.having or is_a_grand_total):
        is_asked = False  # "Now show spend instead" changes only the metric.
    stands_alone = (is_asked and bool(new.metrics or new.having)) or bool(
        new.scenario or set(new.topics) - {"why"} or new.about
    )
    if "why" in new.topics:
        new.metrics = new.metrics or _first_metric(earlier)
        new.topics += [topic for topic in earlier.topics if "pac" in topic and not new.metrics]
    elif about_shown:
        names_a_metric = new.metrics or any(each.metric for each in new.rankings)
        if not new.asks_something or (new.by and not names_a_metric):
            new.metrics = _first_metric(earlier)
        if (
            len(shown[0].values) > 1
            and not new.by
            and new.show == "figures"
            and not reading.had("TOTAL")
            and not new.topics
        ):
            new.by = [each.column for each in shown]
    elif not stands_alone:
        _keep_the_question(earlier, reading)
    elif new.rankings and not (new.by or new.sides):
        new.by, new.sides = earlier.by, earlier.sides
    return new


def _with_both_changes(earlier: WhatIf, new: WhatIf) -> WhatIf:
    said = {
        each.name: getattr(new, each.name) for each in fields(new) if getattr(new, each.name) != each.default
    }
    return replace(earlier, **said)


def _first_metric(draft: Draft) -> list[str]:
    return [*(each.metric for each in draft.rankings if each.metric), *draft.metrics][:1]


def _add_to_the_subject(earlier: Draft, new: Draft) -> list[Filter]:
    """ "South too" is set beside the last items, or left out with them. Returns the earlier filters that remain."""
    remaining, sides = list(earlier.filters), list(earlier.sides)
    for added in [each for each in new.filters if not each.exclude]:
        alike = [each for each in remaining if each.column == added.column]
        position = new.filters.index(added)
        if replace(added, exclude=True) in alike:
            remaining.remove(replace(added, exclude=True))
            del new.filters[position]
        elif any(each.exclude for each in alike):
            new.filters[position] = replace(added, exclude=True)
        elif alike or any(each.column == added.column for side in sides for each in side.filters):
            remaining = [each for each in remaining if each not in alike]
            new.sides = sides = [*sides, *(Side("", (each,)) for each in (*alike, added))]
            del new.filters[position]
    return remaining


def _keep_the_subject(earlier: Draft, reading: Reading, shown: Sequence[Filter]) -> None:
    new = reading.draft
    if reading.had("WHOLE") and not (new.filters or new.sides):
        return
    is_added = reading.had("AGAIN:also") and not reading.had("MOVE")
    remaining = _add_to_the_subject(earlier, new) if is_added else earlier.filters
    named = {
        each.column
        for each in (*new.filters, *(f for side in new.sides for f in side.filters))
        if not each.exclude
    }
    is_compared = (
        len(new.filters) == 1
        and reading.had("VS", "COMPARE", "THAN", "CMP")
        and not (new.sides or new.having)
    )
    kept = []
    for each in (*remaining, *shown):
        is_wider = each.column in LEVELS and any(
            c in LEVELS and LEVELS.index(c) < LEVELS.index(each.column) for c in named
        )
        if replace(each, exclude=not each.exclude) in new.filters:
            continue
        if is_compared and each.column in named and not new.sides:
            new.sides, new.filters = [Side("", (each,)), Side("", (new.filters[0],))], []
        elif (
            each.column not in named
            and not (is_wider and each.values)
            and not (each.column in new.by and len(each.values) == 1 and each not in shown)
        ):
            kept.append(each)
    new.filters = [*kept, *new.filters]
    if (
        not new.sides
        and not shown
        and not any(each.column in named for side in earlier.sides for each in side.filters)
    ):
        new.sides = earlier.sides


def _keep_the_days(earlier: Draft, reading: Reading) -> None:
    new = reading.draft
    if not new.periods and not reading.had("ALLTIME"):
        new.periods, new.compares = list(earlier.periods), earlier.compares
    elif len(new.periods) == 1 and earlier.periods:
        if reading.had("VS", "COMPARE", "THAN", "MOVE", "CMP") and not (
            new.sides or new.having or reading.had("BOUND:since")
        ):
            days = reading.catalogue.days
            other = (
                _with_its_gaps(earlier.when, new.when, days) if days and not new.when.has_gaps else new.when
            )
            new.periods, new.compares = [earlier.when, other], True
        elif new.when.has_gaps and not (new.when.start or new.when.last_days):
            new.periods = [
                replace(
                    when,
                    without=new.when.without or when.without,
                    weekdays=new.when.weekdays or when.weekdays,
                )
                for when in earlier.periods
            ]
        elif not new.when.has_gaps and (days := reading.catalogue.days):
            new.periods = list(
                dict.fromkeys(_with_its_gaps(when, new.when, days) for when in earlier.periods)
            )
            new.compares = earlier.compares and len(new.periods) > 1


def _with_its_gaps(earlier: When, new: When, days: Period) -> When:
    """After "in May, excluding weekends", "and in June?" leaves them out too. "And on June 7?" means that day."""
    period = new.ends(days.start, days.end)
    if period.days < UNIT_DAYS["week"]:
        return new
    inside = tuple(
        gap for gap in earlier.without if gap.start in period and gap.end in period and gap != period
    )
    return replace(new, weekdays=earlier.weekdays, without=inside)


def _keep_the_question(earlier: Draft, reading: Reading) -> None:
    new = reading.draft
    names_one = any(
        each.column in earlier.by
        and len(each.values) == 1
        and not each.exclude
        and each not in earlier.filters
        for each in new.filters
    )
    old_metric = next((ranking.metric for ranking in earlier.rankings), None)
    if earlier.scenario:
        new.scenario = (
            replace(earlier.scenario, metrics=tuple(new.metrics))
            if new.metrics and isinstance(earlier.scenario, Forecast)
            else earlier.scenario
        )
        if not (new.metrics and isinstance(earlier.scenario, WhatIf)):
            return
        new.scenario = None
    if not (new.metrics or new.by or new.rankings or new.having) or set(earlier.topics) & {
        "why",
        "anomalies",
        "goals",
    }:
        new.topics, new.about = list(earlier.topics), list(earlier.about)
    if new.rankings:
        sentence = reading.sentence
        sorts = any(only_sorts(sentence, token) for token in sentence.original if token.tag == "END")
        usual = earlier.rankings[0] if earlier.rankings else Ranking("best", None, None if sorts else 1)
        was_top = (
            reading.had("END:top") and earlier.rankings and earlier.rankings[0].end in ("best", "highest")
        )
        new.rankings = [
            Ranking(
                usual.end if was_top else r.end, r.metric or old_metric, r.limit or usual.limit, True, r.skip
            )
            for r in new.rankings
        ]
        new.by = new.by or list(earlier.about)
    elif not names_one and not (new.by and reading.had("BY")):
        is_added = reading.had("AGAIN:also")
        new.rankings = [
            _on_another_metric(reading, r, new.metrics[0]) if new.metrics and not is_added else r
            for r in earlier.rankings
        ]
        if new.rankings == earlier.rankings:
            new.then, new.covering, new.place_of = earlier.then, earlier.covering, earlier.place_of
    if reading.had("AGAIN:also", "END:rank") or (
        not new.metrics and not any(r.metric != old_metric for r in new.rankings)
    ):
        new.metrics = list(dict.fromkeys([*earlier.metrics, *filter(None, [old_metric]), *new.metrics]))
    if not names_one:
        new.by = [*earlier.by, *new.by] if reading.had("AGAIN:also") else new.by or list(earlier.by)
        tested = {test.metric for test in new.having}
        new.having = [*(test for test in earlier.having if test.metric not in tested), *new.having]
        new.limit_within = earlier.limit_within if new.by == earlier.by else None
    elif not new.metrics:
        new.metrics = [test.metric for test in earlier.having]
    if new.show == "figures" and not (
        earlier.show == "count" and (new.metrics != earlier.metrics or reading.had("ASK:which"))
    ):
        new.show, new.within = earlier.show, list(earlier.within)
        if new.show == "gap" and (reading.had("END") or not new.rankings):
            new.show = "figures"
        if new.show == "share":
            _tell_the_part_from_the_whole(earlier, reading)
        new.within_when = earlier.within_when if new.periods == earlier.periods else new.within_when
        new.within_each = earlier.within_each and bool(new.by)
    elif new.show == "share" and new.by and not new.within:
        new.within = [each for each in new.filters if each.column not in new.by]
        new.filters = [each for each in new.filters if each not in new.within]
    new.average_per = new.average_per or (None if reading.had("TOTAL") else earlier.average_per)
    if not new.has_a_window and set(new.by) <= set(TIME_COLUMNS):
        new.cumulative, new.moving_days = earlier.cumulative, earlier.moving_days
    new.as_ratio = new.as_ratio or earlier.as_ratio
    new.either = new.either or (earlier.either and new.having == earlier.having)
    if not new.move and (len(new.periods) != 1 or len(earlier.periods) < 2):
        new.move, new.relative, new.at_least = (
            earlier.move,
            earlier.relative or reading.had("RELATIVE:percent", "SHARE"),
            earlier.at_least,
        )
        new.show = "figures" if new.move else new.show


def _tell_the_part_from_the_whole(earlier: Draft, reading: Reading) -> None:
    """After a share, "just mobile" narrows the whole, and "what about mobile?" asks for another part."""
    new = reading.draft
    parts, wholes = ({each.column for each in own} for own in (earlier.filters, earlier.within))
    narrows = reading.had("AGAIN:only", "IN") or not earlier.filters
    for said in [each for each in new.filters if each not in earlier.filters and each.column not in parts]:
        if said.column in new.by and not said.exclude:
            continue
        if said.column in wholes or said.exclude or narrows:
            new.filters.remove(said)
            new.within = [*(each for each in new.within if each.column != said.column or said.exclude), said]
        else:
            new.filters = [each for each in new.filters if each not in earlier.filters]


def _on_another_metric(reading: Reading, ranking: Ranking, metric: str) -> Ranking:
    """The best by CPA becomes the best by ROAS, although one is the lowest and the other the highest."""
    old = reading.catalogue.formula(ranking.metric or "")
    end = ranking.end
    if old and old.is_cost and end in ("lowest", "highest"):
        new = reading.catalogue.formula(metric)
        end = end if new and new.is_cost else "best" if end == "lowest" else "worst"
    return replace(ranking, end=end, metric=metric)
