"""Performance in words."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from plait.campaigns.analysis.anomalies import MIN_WEEKS
from plait.campaigns.analysis.metrics import METRICS, with_ratios
from plait.campaigns.plan.answer import Block, Bullets, Text
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import Diagnose
from plait.campaigns.specialists.diagnosis import Diagnosis
from plait.campaigns.specialists.goals import GoalVerdict
from plait.campaigns.specialists.incidents import Incident
from plait.campaigns.specialists.trends import Causes, Decline, Movement, Trends
from plait.campaigns.voice import (
    Voice,
    capital,
    listing,
    moved,
    no_column,
    noun,
    percent,
    plural,
    some_of,
    span,
)
from plait.campaigns.wording.advice import Issue, issue

_MOST_IN_OVERVIEW, _MOST_ASKED = 5, 20
_VOLUMES = ("spend", "impressions", "clicks", "conversions", "conversion_value")
_NO_DAYS = f"{no_column(['date'])} with one row a day"
_NEEDS_HISTORY = f"a day needs {MIN_WEEKS} weeks of history before it"


def describe(found: Diagnosis, step: Diagnose, voice: Voice) -> list[Block]:
    """The part that was asked for, or a little of each."""
    blocks: list[Block] = [Text(sentence) for sentence in _gaps(found, step)]
    if step.metrics and found.main not in step.metrics:
        return blocks
    if step.focus == "goals":
        return [*blocks, *_goals(found, step, voice)]
    if step.focus == "anomalies":
        return [*blocks, *_incidents(found, step, voice)]
    if step.focus != "overview":
        return [*blocks, *_trend(found, step, voice)]
    parts = (_totals, _goals, _trend, _incidents)
    return [*blocks, *(block for part in parts for block in part(found, step, voice))]


def sentences(blocks: Iterable[Block]) -> list[str]:
    lines: list[str] = []
    for block in blocks:
        if isinstance(block, Bullets):
            lines += block.items
        elif isinstance(block, Text) and not block.text.endswith(":"):
            lines.append(block.text)
    return lines


def _bullets(lines: Sequence[str], step: Diagnose) -> list[Block]:
    most = _MOST_IN_OVERVIEW if step.focus == "overview" else _MOST_ASKED
    rest = [f"And {len(lines) - most:,} more."] if len(lines) > most else []
    return [Bullets((*lines[:most], *rest))] if lines else []


def _days(period: Period) -> str:
    return span([str(period.start), str(period.end)])


def _gaps(found: Diagnosis, step: Diagnose) -> Iterator[str]:
    for key in (key for key in step.metrics if key not in with_ratios(found.data.totals)):
        columns = [METRICS[key].numerator, METRICS[key].denominator] if key in METRICS else [key]
        missing = [name for name in columns if name not in found.data.held]
        why = (
            no_column(missing)
            if missing
            else "it is blank for some rows, or they count unlike kinds of result"
        )
        yield f"{capital(noun(key))} cannot be given: {why}."


def _totals(found: Diagnosis, step: Diagnose, voice: Voice) -> list[Block]:
    metrics, period = with_ratios(found.data.totals), found.data.period
    over = f"{'On' if period.days == 1 else 'Over'} {_days(period)}" if period else "Over the whole report"
    lead = [key for key in step.metrics if key in metrics] or [found.main]
    others = (
        [voice.labelled(k, metrics[k]) for k in keys if k in metrics and k not in lead]
        for keys in (_VOLUMES, METRICS)
    )
    return [
        Text(f"{over}: {listing(voice.labelled(key, metrics[key]) for key in lead)}.", "lead"),
        *_bullets([f"{capital(', '.join(figures))}." for figures in others if figures], step),
    ]


def goals_asked(found: Diagnosis, step: Diagnose) -> list[GoalVerdict]:
    asked = [each for each in found.goals if each.goal.metric in step.metrics]
    return asked if any(key in METRICS for key in step.metrics) else found.goals


def _goals(found: Diagnosis, step: Diagnose, voice: Voice) -> list[Block]:
    goals = goals_asked(found, step)
    if not goals:
        metric = next((noun(key) for key in step.metrics if key in METRICS), "")
        text = f'No {metric and metric + " "}goal is known. State one, as in "remember that our CPA target is 12".'
        return [Text(text)] if step.focus == "goals" else []
    if len(goals) == 1:
        return [Text(_goal(goals[0], voice))]
    counts = Counter(each.verdict for each in goals)
    unjudged = len(goals) - counts["met"] - counts["missed"]
    rest = f", {unjudged} that cannot be judged" if unjudged else ""
    tally = Text(f"Goals: {counts['met']} met, {counts['missed']} missed{rest}.")
    return [tally, *_bullets([_goal(each, voice) for each in goals], step)]


def _subject(name: str, voice: Voice) -> str:
    return voice.name(name) if name else "The account"


def _goal(verdict: GoalVerdict, voice: Voice) -> str:
    goal, value = verdict.goal, verdict.value
    key, name = goal.metric, _subject(goal.name, voice)
    whose = "your" if goal.source == "memory" else "its"
    since = f" since {verdict.attempt.since}" if verdict.attempt.since else ""
    target = f"{whose} {noun(key)} goal of {voice.figure(key, goal.value)}{since}"
    if verdict.verdict == "unknown":
        return f"{name} cannot be judged on {target}: {no_column(verdict.missing)}."
    if verdict.verdict == "too_little_data":
        return f"{name} has too little data to judge on {target} (so far {voice.figure(key, value)})."
    if value is None:
        return f"{name} misses {target}, with no {noun(METRICS[key].events)} on {voice.money(verdict.spend)}."
    gap = value / goal.value - 1
    side = f"{percent(gap)} {'above' if gap > 0 else 'below'}" if abs(gap) >= 0.0005 else "level"
    noise = ", within daily noise" if verdict.within_noise else ""
    verb = "misses" if verdict.verdict == "missed" else "meets"
    return f"{name} {verb} {target}, at {voice.figure(key, value)} ({side}{noise})."


def _move(move: Movement, voice: Voice) -> str:
    before, now = voice.figure(move.metric, move.previous), voice.figure(move.metric, move.current)
    if move.previous is None and move.current is None:
        return f"{noun(move.metric)} is not defined in either period"
    return f"{noun(move.metric)} {moved(move.change)}, from {before} to {now}"


def _why_no_trend(found: Diagnosis) -> str:
    return "the data does not reach back over an equal period before" if found.data.history else _NO_DAYS


def _trend(found: Diagnosis, step: Diagnose, voice: Voice) -> list[Block]:
    trends = found.trends
    if trends is None:
        return [] if step.focus == "overview" else [Text(f"No trend can be given: {_why_no_trend(found)}.")]
    main, noise = trends.moves[found.main], ""
    if main.metric in METRICS and main.change:
        noise = ", more than daily noise explains" if main.is_significant else ", which is within daily noise"
        noise = noise if main.shift else ", on too little data to be sure"
    lead = f"{_days(trends.now)} against {_days(trends.before)}: {_move(main, voice)}{noise}."
    lines: list[str] = []
    if trends.causes and (main.is_significant or step.focus == "why"):
        lines += _causes(trends.causes, trends, voice)
    keys = [key for key in dict.fromkeys([*step.metrics, *_VOLUMES, *METRICS]) if key != main.metric]
    changes = {key: trends.moves[key].change for key in keys if key in trends.moves}
    if others := [f"{noun(key)} {moved(change)}" for key, change in changes.items() if change is not None]:
        lines.append(f"{capital(', '.join(others))}.")
    return [Text(lead, "plain" if step.focus == "overview" else "lead"), *_bullets(lines, step)]


def _causes(causes: Causes, trends: Trends, voice: Voice) -> Iterator[str]:
    key, is_ratio = causes.metric, causes.metric in METRICS

    def signed(value: float) -> str:
        coarse = (trends.moves[key].current or 0) >= 1 and is_ratio and METRICS[key].is_cost
        size = voice.figure(key, abs(round(value, 2) if coarse else value)).replace("%", " points")
        return f"{'+' if value >= 0 else '-'}{size}"

    if stages := causes.funnel:
        direction = math.copysign(1, sum(stages.values()))
        stage = max(stages, key=lambda name: stages[name] * direction)
        yield f"The funnel stage that drove it most: {_move(trends.moves[stage], voice)}."
    if not (causes.largest and causes.dimension):
        return
    kind = noun(causes.dimension)
    if is_ratio:
        yield (
            f"Rate against mix: {signed(sum(part.rate for part in causes.parts))} came from the {kind}s' own "
            f"{noun(key)} changing, and {signed(sum(part.mix for part in causes.parts))} from delivery "
            "shifting between them."
        )
    parts = []
    for part in causes.largest:
        mostly = f", mostly {'mix' if abs(part.mix) > abs(part.rate) else 'rate'}" if is_ratio else ""
        parts.append(f"{voice.name(part.name)} ({signed(part.mix + part.rate)}{mostly})")
    yield f"Largest parts by {kind}: {listing(parts)}."


def incident_in_words(incident: Incident, voice: Voice) -> str:
    name, key = _subject(incident.name, voice), incident.metric
    if incident.kind == "stopped":
        return f"{name} has delivered nothing since {incident.day} ({plural(incident.days, 'day')}), after steady days."
    if incident.kind == "no_conversions":
        return (
            f"{name} has had no conversions since {incident.day} while clicks went on: "
            f"{incident.value:,.0f} clicks would usually bring about {incident.expected:,.0f}."
        )
    return (
        f"{name} on {incident.day}: {voice.labelled(key, incident.value)}, {moved(incident.change)} on the "
        f"{voice.figure(key, incident.expected)} usual for that weekday."
    )


def _incidents(found: Diagnosis, step: Diagnose, voice: Voice) -> list[Block]:
    history = found.data.history
    if found.incidents:
        lines = [incident_in_words(incident, voice) for incident in found.incidents]
        return [Text("Out of the ordinary:"), *_bullets(lines, step)]
    if step.focus != "anomalies":
        return []
    if history is None:
        return [Text(f"Anomalies cannot be judged: {_NO_DAYS}.")]
    if not (checked := len(history.series) - len(found.too_new)):
        return [Text(f"Anomalies cannot be judged: too little data. {capital(_NEEDS_HISTORY)}.")]
    whose = f" in the {plural(checked, noun(history.level))} checked" if history.level else ""
    return [
        Text(
            f"No anomalies{whose}: no day with {MIN_WEEKS} weeks of history is out of line with its weekday."
        )
    ]


def not_checked(found: Diagnosis, step: Diagnose, voice: Voice) -> Iterator[str]:
    history = found.data.history
    if step.focus in ("overview", "anomalies"):
        if history is None:
            yield f"Trends, anomalies and stops in delivery were not checked: {_NO_DAYS}."
        elif found.too_new:
            some = f" for {some_of(found.too_new)}" if len(found.too_new) < len(history.series) else ""
            yield f"Anomalies were not checked{some}: {_NEEDS_HISTORY}."
        if history and (ended := [name for name, day in history.data_ends.items() if day in history.watched]):
            yield f"A stop in delivery was not checked for {some_of(ended)}: the latest reports do not cover it."
    if step.focus != "overview":
        return
    if history and found.trends is None:
        yield f"Trends were not checked: {_why_no_trend(found)}."
    if not found.goals:
        yield "Goals were not checked: none is known."
    elif unjudged := [
        each.goal.name or "the account" for each in found.goals if each.verdict not in ("met", "missed")
    ]:
        yield f"The goal of {some_of(unjudged)} was not checked: there is too little data, or no column for it."


def advise_on_goal(verdict: GoalVerdict, voice: Voice) -> Issue:
    goal = verdict.goal
    lever = "drop its dearest inventory" if goal.metric in ("cpm", "cpv") else "cut its weakest parts first"
    action = f"Bring {voice.name(goal.name or 'the account')} to its {noun(goal.metric)} goal: {lever}."
    return issue("goal_missed", goal.name, verdict.money_at_stake, _goal(verdict, voice), action)


def advise_on_decline(decline: Decline, voice: Voice) -> Issue:
    compared = f"{_days(decline.now)} against {_days(decline.before)}"
    message = f"{_subject(decline.name, voice)}: {_move(decline.move, voice)}, {compared}."
    name = voice.name(decline.name or "the account")
    action = f"Check what changed in {name} around {decline.now.start}: bids, targeting, creatives or site."
    return issue("decline", decline.name, decline.money_at_stake, message, action)


def advise_on_incident(incident: Incident, voice: Voice) -> Issue:
    name = voice.name(incident.name or "the account")
    action = {
        "stopped": f"Check why {name} stopped delivering, unless it was paused on purpose.",
        "no_conversions": f"Check conversion tracking and the landing page for {name}, allowing for conversion lag.",
        "anomaly": f"Check what changed in {name} on {incident.day}.",
    }[incident.kind]
    money = incident.money_at_stake or 0
    return issue(incident.kind, incident.name, money, incident_in_words(incident, voice), action)


def caveats(found: Diagnosis, step: Diagnose) -> list[str]:
    trends = found.trends
    if trends is None or step.focus in ("goals", "anomalies"):
        return []
    notes = []
    if trends.now.days != trends.before.days:
        lengths = f"{trends.now.days} and {trends.before.days} days"
        notes.append(f"The periods compared have {lengths}, so go by ratios, not totals.")
    elif trends.now.days % 7 and 7 < trends.now.days < 28:
        notes.append("The periods compared are not whole weeks, so their mix of weekdays differs.")
    cpa = trends.moves.get("cpa")
    if (
        found.main in ("cpa", "cvr", "roas", "conversions")
        and cpa
        and cpa.is_significant
        and (cpa.change or 1) > 0
    ):
        notes.append("Conversions are reported late, so the most recent days may still improve.")
    return notes
