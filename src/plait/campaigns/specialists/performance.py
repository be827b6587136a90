"""The performance specialist: totals, goals, trends, anomalies, and why a metric moved."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, get_args

from plait.campaigns.analysis.anomalies import MAX_WEEKS, MIN_WEEKS
from plait.campaigns.analysis.comparison import MIN_EXPECTED_EVENTS, MIN_GAP
from plait.campaigns.analysis.metrics import MEASURES, METRICS, Row, add_up, group_by, weight, with_ratios
from plait.campaigns.analysis.significance import critical_t, discovery_threshold, dispersion
from plait.campaigns.data import Budget
from plait.campaigns.language import vocabulary
from plait.campaigns.language.routing import PERFORMANCE
from plait.campaigns.plan.days import Period, last_days
from plait.campaigns.reader import Reader, Rows
from plait.campaigns.request import iso, period_of
from plait.campaigns.specialists import trends
from plait.campaigns.specialists.spec import Call, CannotAnswerError, Specialist, confidence, issue
from plait.campaigns.state import PerformanceAgentState, Record
from plait.campaigns.wording import performance as wording

Cut = Literal["placement", "site", "device", "region", "network", "channel", "keyword"]
_MOST_HISTORY_DAYS = 180
_MOST_WATCHED = 25
_SMALL_MISS = 0.05
_DELIVERED = 0.99


def get_totals(reader: Reader) -> Record:
    """Get spend, impressions, clicks and conversions for the period, in total and by campaign, with goals."""
    wants_reach = bool(re.search(r"\b(?:reach|frequency)\b", reader.request["text"]))
    unit, goals = reader.unit(), reader.goals()
    whole = reader.rows([], measures=[*MEASURES, *(["reach"] if wants_reach else [])], along=unit)
    if not add_up(whole):
        raise CannotAnswerError(reader.why_empty())
    levels = dict.fromkeys(filter(None, [unit, *(goal.level for goal in goals)]))
    parts = {level: _named(reader.rows([level]), level) for level in levels if reader.has(level)}
    return {
        "totals": {key: value for key, value in whole[0].items() if value is not None},
        "held": sorted(name for name in (*MEASURES, "reach") if reader.has(name)),
        "wants_reach": wants_reach,
        "unit": unit,
        "parts": parts,
        "goals": [
            {
                "level": g.level,
                "name": g.name or None,
                "metric": g.metric,
                "goal": g.value,
                "source": g.source,
            }
            for g in goals
        ],
    }


def get_daily_delivery(reader: Reader) -> Record:
    """Get delivery by day, for trends against the previous period and for anomalies."""
    covered, period = reader.coverage(), reader.period()
    if not (covered and period and reader.has("date")):
        return {"daily": None}
    covered = Period(covered.start, min(covered.end, period.end))
    pair = _periods_to_compare(reader, period, covered)
    start = max(covered.start, period.end - timedelta(min(_MOST_HISTORY_DAYS, period.days + 7 * MAX_WEEKS)))
    unit = reader.unit("date")
    daily = _named(
        reader.rows([unit, "date"], Period(min(start, *(p.start for p in pair or [covered])), period.end)),
        unit,
    )
    data: Record = {
        "daily": daily,
        "period": iso(period),
        "covered": iso(Period(min(start, covered.end), covered.end)),
    }
    data["compared"] = pair and [iso(each) for each in pair]
    data["has_baseline"] = reader.scope["baseline"] is not None

    names = {row["name"] for row in daily}
    cuts = ("line_item", "creative", "audience", "age", *get_args(Cut))
    if pair and len(names) == 1 and (cut := next((c for c in cuts if reader.has(c, "date")), None)):
        data["driver_rows"] = {
            "dimension": cut,
            "sides": [_named(reader.rows([cut], each), cut) for each in pair],
        }

    # Silence is no outage once a flight is over or delivered, or where the campaign's own report stops earlier.
    quiet = names - {row["name"] for row in daily if row["date"] == str(period.end)}
    ends: dict[str, str] = {}
    by_name = group_by(daily, "name")
    for budget in reader.source.budgets():
        if budget.account == reader.account and budget.name in quiet:
            ends[budget.name] = max(ends.get(budget.name, ""), _last_day_due(budget, by_name[budget.name]))
    for name in sorted(filter(None, quiet))[:_MOST_WATCHED]:
        if own := reader.coverage(unit, name):
            ends[name] = min(ends.get(name, "9999"), str(own.end))
    return data | {"last_days": ends}


def _last_day_due(budget: Budget, daily: Sequence[Row]) -> str:
    end = str(budget.end or "9999")
    days = trends.within(daily, [str(budget.start or ""), end])
    is_delivered = not budget.per_day and add_up(days).get(budget.unit, 0.0) >= _DELIVERED * budget.amount > 0
    return max(day["date"] for day in days) if is_delivered else end


def get_breakdown(reader: Reader, dimension: Cut) -> Record:
    """Get delivery by placement, site, device, region, network, channel or keyword."""
    return {f"by_{dimension}": _named(reader.rows([dimension]), dimension) if reader.has(dimension) else None}


def _named(rows: Rows, column: str | None) -> Rows:
    for row in rows:
        row["name"] = row.pop(column) if column else None
    return rows


def _periods_to_compare(reader: Reader, period: Period, covered: Period) -> list[Period] | None:
    week = last_days(7, period.end)
    choices = [[week, week.previous()]]
    if reader.asked and reader.request["when"]:  # The brief sets a period with no words, and wants the week.
        named = reader.scope["baseline"]
        baseline = period_of(named) if named else period.previous()
        choices.insert(0, [period, baseline])
        if baseline.start < covered.start:
            reader.caveats.append(
                f"The data does not cover {baseline.start} to {baseline.end} for comparison."
            )
            choices = choices[1:] if period.days > 7 else []
    return next((pair for pair in choices if pair[1].start >= covered.start), None)


def plan(reader: Reader) -> list[Call]:
    cuts = [cut for cut in get_args(Cut) if vocabulary.DIMENSION_WORDS[cut].search(reader.request["text"])]
    return [
        (get_totals, {}),
        (get_daily_delivery, {}),
        *((get_breakdown, {"dimension": cut}) for cut in cuts),
    ]


def _verdict(goal: Record, sums: Row, days: Sequence[Row]) -> Record:
    metric = METRICS[goal["metric"]]
    record = goal | {"value": metric.of(sums), "spend": sums.get("spend") or 0.0, "money_at_stake": 0.0}
    if missing := metric.missing_from(name for name, value in sums.items() if value is not None):
        return record | {"verdict": "unknown", "missing": missing}
    wanted_rate = metric.scale / goal["goal"] if metric.is_cost else goal["goal"] / metric.scale
    events, expected = sums[metric.events], sums[metric.exposure] * wanted_rate
    if max(events, expected) < MIN_EXPECTED_EVENTS or expected <= 0:
        return record | {"verdict": "too_little_data"}
    phi, freedom = dispersion(trends.as_item(metric, days).days)
    noise = critical_t(freedom) * math.sqrt(phi / expected)
    shortfall = round(1 - events / expected, 9)
    record |= {"verdict": "missed" if shortfall > 0 else "met", "within_noise": abs(shortfall) < noise}
    return record | {
        "shortfall": shortfall,
        "money_at_stake": round(record["spend"] * max(0.0, shortfall), 2),
    }


def _goals(data: Record, daily: dict[str | None, list[Row]]) -> list[Record]:
    parts = {(level, row["name"]): row for level, rows in data["parts"].items() for row in rows}
    parts["", None] = data["totals"]
    verdicts = []
    for goal in data["goals"]:
        sums = parts.get((goal["level"], goal["name"]))
        if sums and goal["metric"] in METRICS and goal["goal"] > 0:
            days = daily.get(goal["name"], []) if goal["level"] == (data["unit"] or "") else []
            verdicts.append(_verdict(goal, sums, trends.within(days, data["period"]) if days else []))
    return sorted(verdicts, key=lambda verdict: -verdict["money_at_stake"])


def _trends(data: Record, keys: Sequence[str], main: str) -> tuple[Record | None, Record | None]:
    if not data.get("compared"):
        return None, None
    sides = [trends.within(data["daily"], days) for days in data["compared"]]
    now, before = map(trends.by_day, sides)
    moves = {key: trends.movement(key, now, before) for key in keys}
    for move in moves.values():
        if "p_value" in move:
            move["significant"] = move["p_value"] is not None and move["p_value"] <= 0.05
    cut = data.get("driver_rows") or {"dimension": data["unit"], "sides": sides}
    drivers = trends.drivers(main, cut["dimension"], *cut["sides"]) if moves[main]["change"] else None
    return {"period": data["compared"][0], "previous_period": data["compared"][1], **moves}, drivers


def _declines(
    data: Record, daily: dict[str | None, list[Row]], metric_of: dict[str | None, str]
) -> list[Record]:
    """Campaigns whose own metric got worse than daily noise explains."""
    moves: list[Record] = []
    for name, key in metric_of.items() if data.get("compared") else ():
        now, before = (trends.within(daily[name], days) for days in data["compared"])
        moves.append(
            trends.movement(key, now, before) | {"name": name, "spend": add_up(now).get("spend", 0.0)}
        )
    moves = [move for move in moves if move.get("lift") is not None]
    threshold = discovery_threshold([move["p_value"] for move in moves])
    return [
        issue(
            "decline", move["name"], move["spend"] * (1 - move["lift"]), move | {"compared": data["compared"]}
        )
        for move in moves
        if move["p_value"] <= threshold and move["lift"] <= 1 - MIN_GAP
    ]


def _anomalies(
    data: Record, daily: dict[str | None, list[Row]], metric_of: dict[str | None, str]
) -> list[Record]:
    covered = period_of(data["covered"])
    everything = data["asked_period"] or vocabulary.ANOMALIES.search(data["question"])
    since = period_of(data["period"]).start if everything else covered.end - timedelta(6)
    watched = list(metric_of)[:_MOST_WATCHED]
    volumes = [key for key in ("spend", "clicks", "conversions") if key in data["totals"]]
    found = []
    for name, key in metric_of.items():
        days = trends.calendar_of(daily[name], covered)
        events = [e for e in trends.outages(days) if e["date"] <= data["last_days"].get(name, "9999")]
        if name in watched:
            keys = list(dict.fromkeys([*volumes, key]))
            events += trends.unusual_days(days, max(0, (since - covered.start).days), keys, len(watched))
        found += [event | {"name": name} for event in events]
    return sorted(found, key=lambda event: (event["kind"] != "anomaly", event["date"]), reverse=True)


def _anomaly_issues(anomalies: Sequence[Record], recent: str) -> list[Record]:
    worst: dict[tuple[str | None, str], Record] = {}
    for event in anomalies:
        money = event["spend"]
        if event["kind"] == "anomaly":
            key, lift = event["metric"], 1 + event["change"]
            lift = 1 / lift if key in METRICS and METRICS[key].is_cost else lift
            if event["date"] < recent or (lift > 1 and key != "spend"):
                continue
            money = abs(event["value"] - event["expected"]) if key == "spend" else money * (1 - lift)
        found, place = issue(event["kind"], event["name"], money, event), (event["name"], event["kind"])
        if place not in worst or found["money_at_stake"] > worst[place]["money_at_stake"]:
            worst[place] = found
    return list(worst.values())


def analyze(data: Record) -> Record:
    metrics = with_ratios(data["totals"])
    if data.get("daily") and "conversions" not in metrics:  # Unlike kinds of result must not be added up.
        data = data | {"daily": [{**row, "conversions": None} for row in data["daily"]]}
    if data["wants_reach"] and metrics.get("reach") and "impressions" in metrics:
        metrics["frequency"] = metrics["impressions"] / metrics["reach"]
    daily = group_by(data.get("daily") or [], "name")
    goals = _goals(data, daily)
    judged_on = {goal["name"]: goal["metric"] for goal in goals if goal["metric"] in metrics}
    shared_goal = list(set(judged_on.values())) if len(set(judged_on.values())) == 1 else []
    usual = next(key for key in (*shared_goal, "cpa", "ctr", "cpm", *metrics) if key in metrics)
    asked = [
        *data["asked_metrics"],
        *(["spend"] if re.search(r"\bspen[dt]|\bcost\b(?! per)", data["question"]) else []),
    ]
    main = next((key for key in asked if key in metrics), usual)

    keys = [key for key in metrics if key in METRICS or key in MEASURES]
    moves, drivers = _trends(data, keys, main if main in keys else keys[0])
    largest_first = sorted(daily, key=lambda name: -sum(map(weight, daily[name])))
    metric_of = {name: judged_on.get(name, usual) for name in largest_first}
    anomalies = _anomalies(data, daily, metric_of) if daily else []

    issues = _declines(data, daily, metric_of)
    if daily:
        recent = str(period_of(data["covered"]).end - timedelta(6))
        issues += _anomaly_issues(anomalies, recent)
    for goal in goals:
        running = not daily or goal["name"] not in daily or daily[goal["name"]][-1]["date"] >= recent
        if (
            goal["verdict"] == "missed"
            and running
            and goal["shortfall"] >= (MIN_GAP if goal["within_noise"] else _SMALL_MISS)
        ):
            issues.append(issue("goal_missed", goal["name"], goal["money_at_stake"], goal))

    cuts = {data["unit"]: data["parts"].get(data["unit"], [])} if data["unit"] else {}
    cuts |= {key.removeprefix("by_"): rows for key, rows in data.items() if key.startswith("by_")}
    days = period_of(data["period"]).days if daily else 0
    events = metrics.get(METRICS[main].events if main in METRICS else "impressions", 100)
    unit = next((u for u, words in vocabulary.TIME_UNITS.items() if words.search(data["question"])), None)
    unanswered = [key for key in asked if key not in metrics]
    return {
        "metrics": metrics,
        "trends": moves,
        "goals": goals,
        "anomalies": anomalies,
        "drivers": drivers,
        "over_time": trends.over_time(trends.within(data["daily"], data["period"]), unit)
        if unit and daily
        else [],
        "breakdowns": [
            with_ratios(add_up([row])) | {"dimension": cut, "name": row["name"]}
            for cut, rows in cuts.items()
            for row in sorted(rows or [], key=weight, reverse=True)
        ],
        "issues": issues,
        "caveats": wording.caveats(moves, main),
        "focus": {
            "metric": main,
            "asked": [key for key in dict.fromkeys(asked) if key in metrics],
            "unanswered": unanswered,
            "absent_cuts": [cut for cut, rows in cuts.items() if rows is None]
            + ["date"] * bool(unit and not daily),
            "held": data["held"],
            "wants_reach": data["wants_reach"],
            "has_baseline": data.get("has_baseline", False),
            "has_days": bool(daily),
            "has_history": bool(daily) and period_of(data["covered"]).days > 7 * MIN_WEEKS,
        },
        "confidence": 0.0 if asked and unanswered == asked else confidence(days, 14, events / 100),
    }


SPECIALIST = Specialist(
    name=PERFORMANCE,
    title="Performance",
    state=PerformanceAgentState,
    data_field="performance_data",
    analysis_node="analyze_data",
    fields=(
        "metrics",
        "trends",
        "goals",
        "anomalies",
        "drivers",
        "over_time",
        "breakdowns",
        "issues",
        "insights",
    ),
    tools=(get_totals, get_daily_delivery, get_breakdown),
    plan=plan,
    analyze=analyze,
    describe=wording.describe,
    explain=wording.explain,
)
