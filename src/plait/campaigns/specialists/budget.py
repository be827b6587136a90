"""The budget specialist: each budget segment paced on its own."""

import calendar
import re
from datetime import date, timedelta

from plait.campaigns.analysis.metrics import add_up, group_by
from plait.campaigns.analysis.pacing import Status, against_plan, pace
from plait.campaigns.data import Budget
from plait.campaigns.language.routing import BUDGET
from plait.campaigns.plan.days import Period
from plait.campaigns.reader import Reader, Rows
from plait.campaigns.request import iso, period_of
from plait.campaigns.specialists.spec import CannotAnswerError, Specialist, confidence, issue
from plait.campaigns.state import BudgetAgentState, Record
from plait.campaigns.wording import budget as wording
from plait.campaigns.wording.voice import Voice, no_column

DAYS_IN_A_BUDGET_MONTH = 30.4
_MEASURES = ("spend", "impressions")
_LOOKS_BACK = re.compile(r"\b(?:was|were)\b[^,?]*\b(?:pac\w+|on (?:track|budget))")
_OFF_PLAN = ("over_pacing", "under_pacing", "not_delivering", "exhausted")
_DRIFT = 0.05


def get_budgets(reader: Reader) -> Record:
    """Get each budget in force, with its flight dates and daily delivery."""
    as_of = reader.as_of
    if as_of and reader.asked and _LOOKS_BACK.search(reader.request["text"]):
        as_of = min(as_of, reader.asked.end)
    by_entity: dict[tuple[str, str], list[Budget]] = {}
    for budget in reader.source.budgets():
        if budget.account == reader.account and reader.touches(budget.level, budget.name):
            by_entity.setdefault((budget.level, budget.name), []).append(budget)
    chosen = [
        budget for segments in by_entity.values() for budget in _in_force(segments, as_of, reader.asked)
    ]
    if not chosen:
        spent = add_up(reader.rows([], measures=["spend"])).get("spend")
        so_far = f" Spend in the period is {Voice(reader.account.currency).money(spent)}." if spent else ""
        raise CannotAnswerError(
            f"{no_column(['budget'])}{' for this campaign' if reader.where else ''}, "
            f"so pacing cannot be known.{so_far} "
            "Set one with `plait campaigns budget set`"
        )

    unit, segments = reader.unit(), []
    others = [
        n for at, n in reader.entities if at == unit and (at, n) not in by_entity and reader.touches(at, n)
    ]
    if others and {budget.level for budget in chosen} == {unit}:
        reader.caveats.append(wording.without_budget(others))
    for level in dict.fromkeys(budget.level for budget in chosen):
        budgets = [budget for budget in chosen if budget.level == level]
        where = {level: [budget.name for budget in budgets]} if reader.where else {}
        if as_of and reader.has(level, "date"):
            since = min(as_of - timedelta(31), *(budget.start or as_of for budget in budgets))
            rows = group_by(reader.rows([level, "date"], Period(since, as_of), where, _MEASURES), level)
            segments += [
                _daily(reader, b, [dict(row) for row in rows.get(b.name, [])], as_of) for b in budgets
            ]
        else:
            reader.asked = None  # The period only picks segments; a sum cannot be cut to it.
            totals = {row[level]: row for row in reader.rows([level], None, where, _MEASURES)}
            segments += [_undated(b, totals.get(b.name, {}), reader.period()) for b in budgets]
    for segment in segments:
        if not reader.has(segment["unit"]):
            segment["obstacle"] = no_column([segment["unit"]])
    flown = [s for s in segments if s["start"] and s["as_of"] and s["start"] <= s["as_of"]]
    period = (
        [min(s["start"] for s in flown), max(min(s["end"] or s["as_of"], s["as_of"]) for s in flown)]
        if flown
        else None
    )
    return {"budgets": segments, **({"period": period} if period else {})}


def _in_force(segments: list[Budget], as_of: date | None, asked: Period | None) -> list[Budget]:
    """The segments that a question means: those in the period asked, or else the current or nearest one."""

    def within(start: date, end: date) -> list[Budget]:
        return [b for b in segments if (b.start or date.min) <= end and start <= (b.end or date.max)]

    if as_of is None:
        return segments
    segments = sorted(segments, key=lambda budget: budget.start or date.min)
    in_period = within(asked.start, asked.end) if asked else []
    return in_period or within(as_of, as_of) or within(date.min, as_of)[-1:] or segments[:1]


def _segment(budget: Budget) -> Record:
    return {
        "name": budget.name,
        "level": budget.level,
        "unit": budget.unit,
        "amount": budget.amount,
        "daily_budget": budget.amount if budget.per_day else None,
        "pacing": budget.pacing,
        "start": budget.start and budget.start.isoformat(),
        "end": budget.end and budget.end.isoformat(),
        "obstacle": None
        if budget.per_day or (budget.start and budget.end)
        else no_column(["start date", "end date"]),
    }


def _daily(reader: Reader, budget: Budget, rows: Rows, as_of: date) -> Record:
    # An entity that delivered on its first day and on the last is covered; others may be in an older export.
    days = {row["date"] for row in rows}
    whole = {str(budget.start), as_of.isoformat()} <= days
    covered = reader.coverage() if whole else reader.coverage(budget.level, budget.name)
    segment = _segment(budget)
    if covered is None:
        covered = Period(as_of, as_of)
        if not budget.start or budget.start <= as_of:
            segment["obstacle"] = "no report covers its delivery"
    as_of = min(as_of, covered.end)
    if budget.per_day:
        length = calendar.monthrange(as_of.year, as_of.month)[1]
        month = Period(as_of.replace(day=1), as_of.replace(day=length))
        flight = Period(
            max(month.start, covered.start, budget.start or date.min), min(month.end, budget.end or date.max)
        )
        if flight.start <= flight.end:
            segment["amount"] = budget.amount * (DAYS_IN_A_BUDGET_MONTH if flight == month else flight.days)
            segment["start"], segment["end"] = iso(flight)
        else:
            segment["obstacle"] = "its daily budget does not apply this month"
    inside = [
        row
        for row in rows
        if (segment["start"] or "") <= row["date"] <= min(segment["end"] or "9", str(as_of))
    ]
    return segment | {
        "as_of": as_of.isoformat(),
        "covered_from": covered.start.isoformat(),
        "daily": {row["date"]: row.get(budget.unit) or 0.0 for row in inside},
        "totals": add_up(inside),
    }


def _undated(budget: Budget, totals: Record, period: Period | None) -> Record:
    """A budget whose delivery is one sum for a period, which can be paced only if that lies in its flight."""
    segment = _segment(budget) | {
        "daily": None,
        "totals": add_up([totals]),
        "as_of": period and str(period.end),
    }
    if period is None:
        return segment | {"obstacle": no_column(["date"]) + " and the report states no period"}
    if budget.per_day:
        segment |= {"amount": budget.amount * period.days, "start": str(period.start), "end": str(period.end)}
    elif budget.start and budget.end and (period.start < budget.start or period.end > budget.end):
        segment["obstacle"] = no_column(["date"]) + ", and the report's period runs outside the flight"
    return segment | {"covered_from": period.start.isoformat()}


def _paced(segment: Record) -> Record:
    budget, delivered = segment["amount"], segment["totals"].get(segment["unit"], 0.0)
    record = {
        key: segment[key]
        for key in ("name", "level", "unit", "daily_budget", "pacing", "start", "end", "as_of")
    }
    record |= {
        "pacing_status": "unknown",
        "obstacle": segment["obstacle"],
        "money_at_risk": 0.0,
        "forecast": None,
    }
    record["budget_metrics"] = {
        "total_budget": budget,
        "spent_to_date": round(delivered, 2),
        "pacing_ratio": None,
    }
    if segment["obstacle"]:
        return record

    flight, seen = (
        period_of([segment["start"], segment["end"]]),
        period_of([segment["covered_from"], segment["as_of"]]),
    )
    if has_days := segment["daily"] is not None:
        daily = {date.fromisoformat(day): amount for day, amount in segment["daily"].items()}
    else:
        daily = {seen.start + timedelta(day): delivered / seen.days for day in range(seen.days)}
    pacing = pace(budget, flight.start, flight.end, daily, seen.end, seen.start)
    if pacing.status == "unknown":
        late = f"the data begins on {seen.start}, after the flight did"
        return record | {"obstacle": late if budget > 0 else "its budget is zero"}

    status: Status = pacing.status
    if status == "ended" and segment["daily_budget"]:  # The period is over, but the campaign goes on.
        status = against_plan(pacing.spent / budget, share_of_flight_left=1)
    price = (
        segment["totals"].get("spend", 0.0) / delivered if delivered else float(segment["unit"] == "spend")
    )
    record |= {
        "pacing_status": status,
        "money_at_risk": round(pacing.at_risk * price, 2),
        "has_days": has_days,
    }
    record["budget_metrics"] |= {
        "remaining_budget": round(budget - pacing.spent, 2),
        "days_elapsed": pacing.days_elapsed,
        "days_remaining": pacing.days_remaining,
        "spend_percentage": round(100 * pacing.spent / budget, 2),
        "time_percentage": round(100 * pacing.days_elapsed / flight.days, 2),
        "expected_spend": _round(pacing.expected),
        "pacing_ratio": _round(pacing.ratio, 4),
        "daily_run_rate": _round(pacing.run_rate),
        "required_daily_spend": _round(pacing.required_daily),
    }
    knows_depletion = pacing.depletion and (has_days or pacing.depletion > seen.end)
    needed = pacing.required_daily
    record["forecast"] = {
        "depletion_date": str(pacing.depletion) if knows_depletion else None,
        "days_early": (flight.end - pacing.depletion).days if pacing.depletion and knows_depletion else None,
        "projected_spend": _round(pacing.projected),
        "shortfall": None if pacing.projected is None else round(budget - pacing.projected, 2),
        "required_daily_spend": _round(needed),
        "required_change": round(needed / pacing.run_rate - 1, 4)
        if needed is not None and pacing.run_rate
        else None,
    }
    return record


def _round(value: float | None, places: int = 2) -> float | None:
    return None if value is None else round(value, places)


def _trouble(record: Record) -> str | None:
    status, forecast = record["pacing_status"], record["forecast"]
    if not record["budget_metrics"].get("days_remaining"):
        return None
    if status in _OFF_PLAN:
        return str(status)
    if status == "on_pace" and abs(forecast["shortfall"]) > _DRIFT * record["budget_metrics"]["total_budget"]:
        return "drifting"
    return None


def _urgency(record: Record) -> tuple[bool, bool, float, float]:
    metrics = record["budget_metrics"]
    live = record["pacing_status"] not in ("ended", "not_started", "unknown")
    missed = abs(metrics.get("remaining_budget", 0)) if record["unit"] == "spend" else 0
    return live, record["pacing_status"] == "ended", record["money_at_risk"], missed


def analyze(data: Record) -> Record:
    budgets = sorted(map(_paced, data["budgets"]), key=_urgency, reverse=True)
    first = budgets[0]
    paced = [record["budget_metrics"] for record in budgets if record["forecast"]]
    youngest = min((metrics["days_elapsed"] for metrics in paced if metrics["days_elapsed"]), default=0)
    has_days = all(record.get("has_days", True) for record in budgets)
    shown = ("total_budget", "spent_to_date", "days_elapsed", "days_remaining")
    return {
        "budgets": budgets,
        **{field: first[field] for field in ("budget_metrics", "pacing_status", "forecast")},
        "data": {key: first["budget_metrics"].get(key) for key in shown},
        "issues": [issue(kind, b["name"], b["money_at_risk"], b) for b in budgets if (kind := _trouble(b))],
        "confidence": confidence(youngest * has_days, 7, len(paced) / len(budgets)) if paced else 0.0,
        "caveats": wording.caveats(budgets),
    }


SPECIALIST = Specialist(
    name=BUDGET,
    title="Pacing",
    state=BudgetAgentState,
    data_field="budget_data",
    analysis_node="analyze_pacing",
    fields=("budget_metrics", "pacing_status", "forecast", "budgets", "issues"),
    tools=(get_budgets,),
    plan=lambda reader: [(get_budgets, {})],
    analyze=analyze,
    describe=wording.describe,
    explain=wording.explain,
)
