"""Sets of days: as spans, and as bits counted from some first day."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

Span = tuple[date, date]
"""The first day and the last."""
ALWAYS: Span = (date.min, date.max)


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same days as the fewest spans, in order."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start - runs[-1][1] <= timedelta(1):
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    return runs


def intersection(these: Sequence[Span], those: Sequence[Span]) -> list[Span]:
    shared = ((max(this[0], that[0]), min(this[1], that[1])) for this in these for that in those)
    return [(start, end) for start, end in shared if start <= end]


def length(spans: Iterable[Span]) -> int:
    return sum((end - start).days + 1 for start, end in spans)


def as_bits(spans: Iterable[Span], first: date) -> int:
    """The lowest bit stands for `first`. Earlier days are left out."""
    bits = 0
    for start, end in intersection(list(spans), [(first, date.max)]):
        bits |= ((1 << length([(start, end)])) - 1) << (start - first).days
    return bits


def as_spans(bits: int, first: date) -> list[Span]:
    runs = re.finditer("1+", f"{bits:b}"[::-1])
    return [(first + timedelta(run.start()), first + timedelta(run.end() - 1)) for run in runs]


def spoken(span: Span) -> str:
    return str(span[0]) if span[0] == span[1] else f"{span[0]} to {span[1]}"
