"""What changed: one period against another, what drove the change, and days that stand out."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from plait.campaigns.analysis.anomalies import MIN_WEEKS, find_anomalies, trailing_zeros
from plait.campaigns.analysis.comparison import Item, compare
from plait.campaigns.analysis.drivers import funnel, mix_and_rate
from plait.campaigns.analysis.metrics import METRICS, Metric, Row, add_up, change, group_by, with_ratios
from plait.campaigns.plan.days import Period
from plait.campaigns.state import Record

_MOST_DRIVERS = 3
_QUIET_DAYS = 7


def within(rows: Sequence[Row], days: Sequence[str]) -> list[Row]:
    return [row for row in rows if days[0] <= row["date"] <= days[1]]


def by_day(rows: Sequence[Row]) -> list[Row]:
    return [{**add_up(group), "date": day} for day, group in sorted(group_by(rows, "date").items())]


def over_time(rows: Sequence[Row], unit: str) -> list[Record]:
    """Sums and ratios by day, week or month. Each names the days it holds, since the ends may be partial."""
    groups: dict[date, list[Row]] = {}
    for row in by_day(rows):
        day = date.fromisoformat(row["date"])
        into = {"day": 0, "week": day.weekday(), "month": day.day - 1}[unit]
        groups.setdefault(day - timedelta(into), []).append(row)
    return [
        with_ratios(add_up(days)) | {"unit": unit, "period": [days[0]["date"], days[-1]["date"]]}
        for days in groups.values()
    ]


def as_item(metric: Metric, days: Sequence[Row]) -> Item:
    counts = [(day.get(metric.events) or 0.0, day.get(metric.exposure) or 0.0) for day in days]
    return Item({None: (sum(x for x, _ in counts), sum(n for _, n in counts))}, counts)


def movement(key: str, now: Sequence[Row], before: Sequence[Row]) -> Record:
    """How a metric or a measure moved between two runs of days. A metric's move also gets a p-value."""
    current, previous = (with_ratios(add_up(days)).get(key) for days in (now, before))
    record = {"metric": key, "current": current, "previous": previous, "change": change(current, previous)}
    if key in METRICS:
        test = compare([as_item(METRICS[key], now), as_item(METRICS[key], before)])[0]
        # A week is too short to measure its own noise, so the bar is the stricter of the two directions.
        back = compare([as_item(METRICS[key], before), as_item(METRICS[key], now)])[0]
        p_values = [each.p_value for each in (test, back) if each]
        record |= {"p_value": max(p_values, default=None), "lift": test.lift if test else None}
    return record


def drivers(key: str, dimension: str | None, now: Sequence[Row], before: Sequence[Row]) -> Record:
    """The items and funnel stages behind a move. The rows carry `dimension` under "name"."""
    new, old = (
        {name: add_up(rows) for name, rows in group_by(side, "name").items()} for side in (now, before)
    )
    record: Record = {"metric": key, "dimension": dimension, "items": [], "funnel": {}}
    items: list[Record]
    if key in METRICS:
        record["funnel"] = funnel(METRICS[key], add_up(before), add_up(now))
        parts = mix_and_rate(METRICS[key], old, new)
        record |= {"mix": sum(part.mix for part in parts), "rate": sum(part.rate for part in parts)}
        items = [{"name": p.name, "mix": p.mix, "rate": p.rate, "effect": p.mix + p.rate} for p in parts]
    else:
        items = [
            {"name": n, "effect": new.get(n, {}).get(key, 0) - old.get(n, {}).get(key, 0)}
            for n in {**new, **old}
        ]
    if len(items) > 1:
        total = sum(item["effect"] for item in items)
        items.sort(key=lambda item: -item["effect"] if total > 0 else item["effect"])
        record["items"] = [item for item in items[:_MOST_DRIVERS] if item["effect"] * total > 0]
    return record


def calendar_of(rows: Sequence[Row], covered: Period) -> list[Row]:
    """One row for every day of `covered`, from rows that hold each day at most once."""
    known = {row["date"]: row for row in rows}
    days = ((covered.start + timedelta(offset)).isoformat() for offset in range(covered.days))
    return [known.get(day) or {"date": day} for day in days]


def unusual_days(days: Sequence[Row], first: int, keys: Sequence[str], series_count: int) -> Iterator[Record]:
    """Anomalies from `days[first]` on. `series_count` is how many campaigns the caller checks this way."""
    if len(days) <= 7 * MIN_WEEKS:
        return
    tests = (len(days) - max(first, 7 * MIN_WEEKS)) * len(keys) * series_count
    for key in keys:
        metric = METRICS.get(key)
        values = [metric.of(day) if metric else day.get(key) for day in days]
        events = metric.events if metric else "impressions" if key == "spend" else key
        counts = [day.get(events) or 0.0 for day in days]
        for found in find_anomalies(values, first, counts if any(counts) else None, max(1, tests)):
            day = days[found.index]
            yield {
                "kind": "anomaly",
                "date": day["date"],
                "metric": key,
                "value": found.value,
                "expected": found.baseline,
                "change": found.value / found.baseline - 1,
                "spend": day.get("spend") or 0.0,
            }


def outages(days: Sequence[Row]) -> Iterator[Record]:
    """A recent stop in steady delivery, or conversions at zero while clicks go on."""
    volume = [day.get("impressions") or day.get("spend") or 0.0 for day in days]
    quiet = trailing_zeros(volume)
    before = days[: len(days) - quiet][-7:]
    if 0 < quiet <= _QUIET_DAYS and len(before) == 7 and all(volume[-quiet - 7 : -quiet]):
        # Only a day of the week that usually delivers counts, and all seven did.
        usual = add_up(before).get("spend", 0.0) / 7
        yield {"kind": "stopped", "date": days[-quiet]["date"], "days": quiet, "spend": usual * quiet}
    elif 0 < (dry := trailing_zeros([day.get("conversions") or 0.0 for day in days])) < len(days):
        since, earlier = add_up(days[-dry:]), add_up(days[:-dry][-28:])
        expected = since.get("clicks", 0.0) * (METRICS["cvr"].of(earlier) or 0.0)
        if expected >= 15 and "conversions" in since:
            yield {
                "kind": "no_conversions",
                "date": days[-dry]["date"],
                "days": dry,
                "clicks": since["clicks"],
                "expected": expected,
                "spend": since.get("spend", 0.0),
            }
