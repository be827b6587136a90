"""Seeded delivery for the invented exports."""

import random
from datetime import date, timedelta

Row = dict[str, object]


def days(first: date, count: int) -> list[date]:
    return [first + timedelta(offset) for offset in range(count)]


def funnel(
    key: object, day: date, size: float, click_rate: float, rate: float
) -> tuple[int, int, float, int]:
    """Impressions, clicks, spend and conversions. Each item has its own rates, and each day its own noise."""
    item, noise = random.Random(str(key)), random.Random(f"{key}{day}")
    weekend = 0.75 if day.weekday() > 4 else 1
    impressions = round(size * item.uniform(0.3, 2) * noise.uniform(0.6, 1.4) * weekend)
    clicks = round(impressions * click_rate * item.uniform(0.5, 1.6) * noise.uniform(0.8, 1.2))
    spend = round(impressions * item.uniform(0.006, 0.03) * noise.uniform(0.85, 1.15), 2)
    return impressions, clicks, spend, int(clicks * rate * item.uniform(0.3, 1.7) + noise.random())
