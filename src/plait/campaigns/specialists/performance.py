"""The performance specialist: totals, goals, trends, anomalies, and why a metric moved."""

from dataclasses import replace
from datetime import timedelta

from plait.campaigns.analysis.metrics import MEASURES, METRICS, sums_in, weight, with_ratios
from plait.campaigns.plan.agents import PERFORMANCE
from plait.campaigns.plan.steps import Analysis, Diagnose
from plait.campaigns.reader import Reader
from plait.campaigns.specialists import performance_wording as wording
from plait.campaigns.specialists.diagnosis import Delivery, Diagnosis
from plait.campaigns.specialists.goals import GoalVerdict, fetch_attempts, judge_goals
from plait.campaigns.specialists.history import fetch_history
from plait.campaigns.specialists.incidents import Incident, find_incidents, too_new_for_anomalies
from plait.campaigns.specialists.spec import Analysed, CannotAnswerError, Specialist, confidence
from plait.campaigns.specialists.trends import Causes, Trends, find_declines, find_trends
from plait.campaigns.state import PerformanceAgentState, Record
from plait.campaigns.voice import Voice
from plait.campaigns.wording.advice import Issue

_RECENT = timedelta(6)


def get_delivery(reader: Reader, weekly: bool = False) -> Delivery:
    unit = reader.unit()
    whole = reader.rows([], along=unit)
    if not (totals := sums_in(whole[0]) if whole else {}):
        raise CannotAnswerError(reader.why_empty())
    parts = {row[unit] or "": sums_in(row) for row in reader.rows([unit])} if unit else {}
    attempts, period = fetch_attempts(reader), reader.period()
    history = fetch_history(reader, reader.step if isinstance(reader.step, Diagnose) else Diagnose(), weekly)
    if history and "conversions" not in totals:  # Unlike kinds of result must not be added up.
        for sums in (sums for series in history.series.values() for sums in series.values()):
            sums.pop("conversions", None)
    held = [name for name in MEASURES if reader.has(name)]
    return Delivery(totals, held, period, unit, parts, attempts, history)


def diagnose(data: Delivery, step: Diagnose) -> Diagnosis:
    history, metrics = data.history, with_ratios(data.totals)
    goals = judge_goals(data.attempts, history, data.period)
    judged_on = {each.goal.name: each.goal.metric for each in goals if each.goal.metric in metrics}
    shared_goal = set(judged_on.values()) if len(set(judged_on.values())) == 1 else ()
    usual = next(key for key in (*shared_goal, "cpa", "ctr", "cpm", *metrics) if key in metrics)
    main = next((key for key in step.metrics if key in metrics), usual)
    if history is None:
        return Diagnosis(data, main, goals, None, [], [], [])
    metric_of = {name: judged_on.get(name, usual) for name in history.series}
    measures = [name for name in MEASURES if name in metrics]
    incidents = find_incidents(history, metric_of, measures)
    trends, declines = find_trends(history, list(metrics), main), find_declines(history, metric_of)
    return Diagnosis(data, main, goals, trends, declines, incidents, too_new_for_anomalies(history))


def present(found: Diagnosis, step: Diagnose, voice: Voice) -> Analysed:
    data, metrics = found.data, with_ratios(found.data.totals)
    blocks = wording.describe(found, step, voice)
    largest_first = sorted(data.parts.items(), key=lambda part: -weight(part[1]))
    days = data.period.days if data.period and data.history else 0
    events = metrics.get(METRICS[found.main].events if found.main in METRICS else "impressions", 100)
    return Analysed(
        fields={
            "metrics": metrics,
            "trends": found.trends and _trends_record(found.trends),
            "goals": list(map(_goal_record, found.goals)),
            "anomalies": list(map(_incident_record, found.incidents)),
            "drivers": found.trends and found.trends.causes and _causes_record(found.trends.causes),
            "over_time": [],
            "breakdowns": [
                with_ratios(sums) | {"dimension": data.unit, "name": name or None}
                for name, sums in largest_first
            ],
            "insights": wording.sentences(wording.describe(found, replace(step, focus="overview"), voice)),
        },
        blocks=blocks,
        confidence=confidence(days, 14, events / 100) if _can_answer(found, step) else 0.0,
        issues=_issues(found, step, voice),
        money=weight(data.totals),
        caveats=wording.caveats(found, step),
        not_checked=list(wording.not_checked(found, step, voice)),
    )


def _can_answer(found: Diagnosis, step: Diagnose) -> bool:
    history = found.data.history
    if step.metrics and found.main not in step.metrics:
        return False
    if step.focus == "goals":
        return bool(wording.goals_asked(found, step))
    if step.focus == "anomalies":
        return bool(found.incidents or (history and len(found.too_new) < len(history.series)))
    return step.focus == "overview" or found.trends is not None


def _issues(found: Diagnosis, step: Diagnose, voice: Voice) -> list[Issue]:
    history = found.data.history
    recent = history.covered.end - _RECENT if history else None
    issues = []
    if step.focus in ("overview", "trend", "why"):
        issues += [wording.advise_on_decline(decline, voice) for decline in found.declines]
    if step.focus != "goals":
        worst: dict[tuple[str, str], Incident] = {}
        for each in sorted(found.incidents, key=lambda each: each.money_at_stake or 0):
            if each.money_at_stake is not None and (
                each.kind != "anomaly" or (recent and each.day >= recent)
            ):
                worst[each.name, each.kind] = each
        issues += [wording.advise_on_incident(each, voice) for each in worst.values()]
    if step.focus not in ("overview", "goals"):
        return issues
    for verdict in wording.goals_asked(found, step):
        series = history.series.get(verdict.goal.name) if history else None
        is_running = not (series and recent) or max(series) >= recent
        if verdict.needs_attention and is_running:
            issues.append(wording.advise_on_goal(verdict, voice))
    return issues


def _goal_record(verdict: GoalVerdict) -> Record:
    goal = verdict.goal
    record: Record = {
        "level": goal.level,
        "name": goal.name or None,
        "metric": goal.metric,
        "goal": goal.value,
        "source": goal.source,
        "value": verdict.value,
        "spend": verdict.spend,
        "money_at_stake": verdict.money_at_stake,
        "verdict": verdict.verdict,
    }
    if verdict.verdict in ("met", "missed"):
        return record | {"within_noise": verdict.within_noise, "shortfall": verdict.shortfall}
    return record | {"missing": verdict.missing} if verdict.verdict == "unknown" else record


def _trends_record(trends: Trends) -> Record:
    record: Record = {
        "period": [str(trends.now.start), str(trends.now.end)],
        "previous_period": [str(trends.before.start), str(trends.before.end)],
    }
    for key, move in trends.moves.items():
        record[key] = {
            "metric": key,
            "current": move.current,
            "previous": move.previous,
            "change": move.change,
        }
        if key in METRICS:
            test = {"p_value": move.shift and move.shift.p_value, "lift": move.shift and move.shift.lift}
            record[key] |= test | {"significant": move.is_significant}
    return record


def _causes_record(causes: Causes) -> Record:
    record: Record = {"metric": causes.metric, "dimension": causes.dimension, "funnel": causes.funnel}
    record["items"] = [{"name": part.name or None, "effect": part.mix + part.rate} for part in causes.largest]
    if causes.metric in METRICS:
        record |= {"mix": sum(part.mix for part in causes.parts), "rate": sum(p.rate for p in causes.parts)}
        for item, part in zip(record["items"], causes.largest, strict=True):
            item |= {"mix": part.mix, "rate": part.rate}
    return record


def _incident_record(incident: Incident) -> Record:
    record: Record = {
        "kind": incident.kind,
        "name": incident.name or None,
        "date": str(incident.day),
        "spend": incident.spend,
    }
    if incident.kind == "anomaly":
        figures = {"value": incident.value, "expected": incident.expected, "change": incident.change}
        return record | {"metric": incident.metric} | figures
    if incident.kind == "no_conversions":
        record |= {"clicks": incident.value, "expected": incident.expected}
    return record | {"days": incident.days}


def analyze(data: Delivery, step: Analysis, voice: Voice) -> Analysed:
    asked = step if isinstance(step, Diagnose) else Diagnose()
    return present(diagnose(data, asked), asked, voice)


SPECIALIST = Specialist(
    name=PERFORMANCE,
    title="Performance",
    state=PerformanceAgentState,
    data_field="performance_data",
    analysis_node="analyze_data",
    fields=(
        *("metrics", "trends", "goals", "anomalies", "drivers", "over_time", "breakdowns"),
        *("issues", "insights"),
    ),
    data_type=Delivery,
    fetch=get_delivery,
    analyze=analyze,
)
