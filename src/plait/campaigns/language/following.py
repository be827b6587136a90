"""Follow-ups. The last plan is turned back into a draft, and the new ask edits it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import msgspec

from plait.campaigns.data import LEVELS
from plait.campaigns.language.draft import Draft, Ranking, Reading
from plait.campaigns.language.rules.rankings import only_sorts
from plait.campaigns.plan.days import When, current
from plait.campaigns.plan.plain import to_plain
from plait.campaigns.plan.steps import (
    TIME_COLUMNS,
    Change,
    Compare,
    Diagnose,
    Fatigue,
    Figures,
    Filter,
    Forecast,
    Pace,
    Peers,
    Side,
    Step,
    WhatIf,
)

_OPENS_A_FOLLOW_UP = ("AND", "AGAIN", "BY", "VS", "NOT")


def draft_of(steps: Sequence[Step]) -> Draft | None:
    """What the first of `steps` asked for, with the topics of all of them."""
    asked = [step for step in steps if hasattr(step, "filters")]
    if not asked:
        return None
    draft = _draft_of(asked[0])
    for other in map(_draft_of, asked[1:]):
        if not (draft.metrics or draft.rankings):
            draft.topics += [topic for topic in other.topics if topic not in draft.topics]
            draft.about += other.about
        elif other.by == draft.by and other.rankings:
            draft.rankings += other.rankings
    if len(asked) > 3:
        draft.topics = ["everything"]
    return draft


def _draft_of(step: Step) -> Draft:
    draft = Draft(filters=list(getattr(step, "filters", ())), metrics=list(getattr(step, "metrics", ())))
    draft.periods = [when for name in ("when", "baseline") if (when := getattr(step, name, None))]
    match step:
        case Figures():
            draft.by, draft.having, draft.show = list(step.by), list(step.having), step.show
            draft.either, draft.within_each = step.either, step.within_each
            draft.within, draft.average_per, draft.limit_within = (
                list(step.within),
                step.average_per,
                step.limit_within,
            )
            draft.rankings = (
                [Ranking(step.order.end, step.order.metric, step.limit, is_counted=True)]
                if step.order
                else []
            )
        case Compare():
            draft.by, draft.average_per = list(step.by), step.average_per
            draft.sides = [side for side in step.sides if not side.when]
            draft.periods += [side.when for side in step.sides if side.when]
        case Change():
            draft.by, draft.having, draft.average_per = list(step.by), list(step.having), step.average_per
            draft.move, draft.relative, draft.at_least = step.direction or "any", step.relative, step.at_least
            draft.rankings = [Ranking("highest", None, step.limit)] if step.limit else []
            draft.compares = True
        case WhatIf() | Forecast():
            draft.scenario, draft.metrics = step, []
        case Pace():
            draft.topics = [step.statuses[0] if len(step.statuses) == 2 else "pace"]
        case Diagnose():
            draft.topics = [{"overview": "performance", "trend": "performance"}.get(step.focus, step.focus)]
            draft.move = "any" if step.focus == "trend" else None
        case Peers():
            draft.about = list(step.columns or ["audience" if step.of == "audiences" else "creative"])
            draft.topics = [{"best": "strong", "worst": "weak", None: "performance"}[step.end]]
        case Fatigue():
            draft.topics = ["fatigue"]
    return draft


def refers_back(reading: Reading) -> bool:
    """Whether a pronoun stands for something of the last answer, and not of this question."""
    for token in reading.sentence.original:
        if token.tag in ("COLUMN", "NAME", "IF", "UNIT") or (
            token.tag == "WOULD" and not reading.had("PRONOUN:")
        ):
            return False
        if token.tag == "PRONOUN":
            return not reading.mentions or reading.had("VS", "COMPARE", "THAN", "CMP")
    return False


def check_reference(earlier: Draft, reading: Reading, shown: Sequence[Filter], is_answered: bool) -> None:
    """ "Its ROAS" is that of the item that the last answer picked out, so there must have been one."""
    picks = earlier.by and any(each.limit == 1 for each in earlier.rankings)
    pronouns = [t for t in reading.sentence.original if reading.sentence.said(t).lower() in ("it", "its")]
    asks_anew = reading.draft.metrics and not (
        reading.draft.rankings or reading.draft.by or reading.had("BY")
    )
    if picks and asks_anew and pronouns and not shown and refers_back(reading):
        advice = "Name the item." if is_answered else "Ask that as a question of its own."
        reading.refuse(f"I do not know which item {{}} is. {advice}", pronouns[0])


def is_a_follow_up(reading: Reading) -> bool:
    tokens = [token for token in reading.sentence.original if token.tag != "FILLER"]
    draft = reading.draft
    opens_so = (
        bool(tokens)
        and tokens[0].tag in _OPENS_A_FOLLOW_UP
        and (tokens[0].tag in ("AND", "AGAIN") or not reading.had("ASK"))
    )
    lacks_a_subject = not (
        draft.metrics
        or draft.having
        or draft.scenario
        or draft.about
        or (draft.by and reading.had("ASK", "END"))
    )
    is_bare = (
        lacks_a_subject
        and set(draft.topics) <= {"why"}
        and not any(ranking.metric for ranking in draft.rankings)
    )
    lacks_groups = bool(draft.rankings) and not (draft.by or draft.sides)
    earlier = reading.earlier
    goes_on_supposing = bool(
        draft.scenario and not draft.filters and earlier and earlier.filters and not reading.had("WHOLE")
    )
    return (
        goes_on_supposing
        or opens_so
        or is_bare
        or lacks_groups
        or refers_back(reading)
        or reading.had("AGAIN:")
    )


def read_another_amount(reading: Reading) -> None:
    """ "What about 20%?" puts its amount in the place of the one in the last what-if or threshold."""
    earlier, draft = reading.earlier, reading.draft
    found = reading.sentence.find("NUMBER")
    if not (earlier and found) or draft.asks_something or reading.sentence.has("NUMBER .* NUMBER"):
        return
    (number,) = found.tokens
    if earlier.scenario:
        draft.scenario = _resized(earlier.scenario, number.number, is_a_share=number.value == "%")
    elif earlier.rankings and not earlier.having and number.number.is_integer() and not number.value:
        draft.rankings = [replace(each, limit=max(1, int(number.number))) for each in earlier.rankings]
    elif len(earlier.having) == 1 and earlier.having[0].value:
        formula = reading.catalogue.formula(earlier.having[0].metric)
        is_in_percent = formula is not None and formula.unit == "percent" and number.value != "%"
        draft.having = [replace(earlier.having[0], value=number.number / (100 if is_in_percent else 1))]
    if draft.asks_something:
        reading.sentence.drop(number)
        reading.sentence.take_all("IF")


def read_the_rest(reading: Reading) -> None:
    """ "And everything else?" turns round the one thing that the last question picked."""
    earlier, draft = reading.earlier, reading.draft
    if not earlier or draft.filters or draft.sides or not (found := reading.sentence.find("REST")):
        return
    if earlier.by and (earlier.having or any(each.limit for each in earlier.rankings)):
        draft.show = "rest"
    elif len(earlier.filters) == 1:
        draft.filters = [replace(earlier.filters[0], exclude=not earlier.filters[0].exclude)]
    else:
        return
    reading.sentence.drop(*found.tokens)


def _resized(scenario: WhatIf | Forecast, number: float, is_a_share: bool) -> WhatIf | Forecast | None:
    """The scenario with another size, if it had just one of that kind. A cut stays a cut."""
    names = ("scale", "rate_scale") if is_a_share else ("add", "budget", "daily_rate", "rate_add", "amount")
    sizes = [(name, size) for name in names if (size := getattr(scenario, name, None)) is not None]
    if len(sizes) != 1:
        return None
    ((name, size),) = sizes
    unchanged = 1 if is_a_share and isinstance(scenario, WhatIf) and not scenario.move_to else 0
    return msgspec.convert(
        to_plain(scenario) | {name: unchanged + math.copysign(number, size - unchanged)}, type(scenario)
    )


def edited(earlier: Draft, reading: Reading, shown: Sequence[Filter]) -> Draft:
    """The new draft, with what it leaves unsaid taken from `earlier`."""
    new = reading.draft
    about_shown = bool(shown) and (refers_back(reading) or (new.topics == ["why"] and not earlier.move))
    if about_shown and shown[0].column in ("date", "week", "month") and not new.periods:
        picked = current(shown[0].column, date.fromisoformat(shown[0].values[0]))
        new.periods = [When(picked.start, picked.end)]
    _keep_the_subject(
        earlier, reading, [each for each in shown if about_shown and each.column not in TIME_COLUMNS]
    )
    _keep_the_days(earlier, reading)
    stands_alone = (reading.had("ASK", "WHY", "WOULD:future") and bool(new.metrics or new.having)) or bool(
        new.scenario or set(new.topics) - {"why"} or new.about
    )
    if "why" in new.topics:
        new.metrics = new.metrics or [*(r.metric for r in earlier.rankings if r.metric), *earlier.metrics][:1]
        new.topics += [topic for topic in earlier.topics if "pac" in topic and not new.metrics]
    elif about_shown:
        if not new.asks_something or (new.by and not (new.metrics or new.rankings)):
            new.metrics = [*(r.metric for r in earlier.rankings if r.metric), *earlier.metrics][:1]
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


def _keep_the_subject(earlier: Draft, reading: Reading, shown: Sequence[Filter]) -> None:
    new = reading.draft
    if reading.had("WHOLE") and not (new.filters or new.sides):
        return
    left_out = {each.column for each in earlier.filters if each.exclude}
    if reading.had("AGAIN:also") and not reading.had("MOVE"):  # "Excluding NCR", then "and MMR too".
        new.filters = [
            replace(each, exclude=True) if each.column in left_out else each for each in new.filters
        ]
    named = {
        each.column
        for each in (*new.filters, *(f for side in new.sides for f in side.filters))
        if not each.exclude
    }
    is_compared = len(new.filters) == 1 and reading.had("VS", "COMPARE", "THAN") and not new.sides
    kept = []
    for each in (*earlier.filters, *shown):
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
        if reading.had("VS", "COMPARE", "THAN", "MOVE", "CMP") and not (new.sides or new.having):
            new.periods, new.compares = [earlier.when, new.when], True
        elif new.when.has_gaps and not (new.when.start or new.when.last_days):
            new.periods = [
                replace(when, without=new.when.without, weekdays=new.when.weekdays)
                for when in earlier.periods
            ]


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
    if reading.had("AGAIN:also") or (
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
        new.within_each = earlier.within_each and bool(new.by)
    elif new.show == "share" and new.by and not new.within:
        new.within = [each for each in new.filters if each.column not in new.by]
        new.filters = [each for each in new.filters if each not in new.within]
    new.average_per = new.average_per or earlier.average_per
    new.either = new.either or (earlier.either and new.having == earlier.having)
    if not new.move and (len(new.periods) != 1 or len(earlier.periods) < 2):
        new.move, new.relative, new.at_least = (
            earlier.move,
            earlier.relative or reading.had("RELATIVE:percent", "SHARE"),
            earlier.at_least,
        )
        new.show = "figures" if new.move else new.show


def _on_another_metric(reading: Reading, ranking: Ranking, metric: str) -> Ranking:
    """The best by CPA becomes the best by ROAS, although one is the lowest and the other the highest."""
    old = reading.catalogue.formula(ranking.metric or "")
    end = ranking.end
    if old and old.is_cost and end in ("lowest", "highest"):
        new = reading.catalogue.formula(metric)
        end = end if new and new.is_cost else "best" if end == "lowest" else "worst"
    return replace(ranking, end=end, metric=metric)
