"""Verdicts on audiences and creatives in words. Each names the metric that it is on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from plait.campaigns.analysis.metrics import METRICS, weight
from plait.campaigns.analysis.verdicts import Verdict
from plait.campaigns.plan.answer import Block, Bullets, Cell, Column, Table, Text
from plait.campaigns.voice import Voice, capital, listing, noun, percent, plural
from plait.campaigns.wording.advice import Issue, issue

_MOST_FINDINGS, _MOST_ROWS = 5, 8
VERDICTS = {
    "top": "better than peers",
    "bottom": "worse than peers",
    "mixed": "mixed",
    "no_clear_difference": "no clear difference",
    "too_little_data": "too little data",
    "no_peers": "no peers to compare with",
    "not_tested": "not tested",
}
_LABELS = {"top": "Strong", "bottom": "Weak", "mixed": "Mixed"}
_WHY_UNCHECKED = {
    "too_little_data": "too little data",
    "no_peers": "no peers",
    "not_tested": "there are too many to read by day, so ask about one campaign",
}


def verdict_on(kind: str, metric: str | None) -> str:
    """Such as "worse than peers on CPA"."""
    return VERDICTS[kind] + (f" on {noun(metric)}" if metric and kind in ("top", "bottom") else "")


def describe(verdicts: Sequence[Verdict], end: str | None, voice: Voice) -> list[Block]:
    """Each column's findings, those at `end` first. With none there, the figures of its items."""
    return [block for column in _by_column(verdicts) for block in _column(column, end, voice)]


def _by_column(verdicts: Sequence[Verdict]) -> list[list[Verdict]]:
    columns: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        columns.setdefault(verdict.dimension, []).append(verdict)
    return list(columns.values())


def _column(verdicts: Sequence[Verdict], end: str | None, voice: Voice) -> Iterator[Block]:
    counts = Counter((each.kind, each.metric if each.is_finding else None) for each in verdicts)
    tally = listing(
        f"{count:,} {'' if kind in (*_LABELS, 'not_tested') else 'with '}{verdict_on(kind, metric)}"
        for wanted in VERDICTS
        for (kind, metric), count in counts.items()
        if kind == wanted
    )
    metrics = listing(dict.fromkeys(noun(each.main_metric) for each in verdicts), "or")
    yield Text(
        f"{capital(plural(len(verdicts), noun(verdicts[0].dimension)))}, judged on {metrics}: {tally}."
    )

    kinds = {"best": ("top",), "worst": ("bottom", "mixed")}.get(end or "", ("bottom", "top", "mixed"))
    lines = []
    for kind in kinds:
        found = [each for each in verdicts if each.kind == kind]
        # A gap on the main metric outranks one that only the backup confirms.
        found.sort(
            key=lambda each: (each.deciding is not each.main, -each.score if kind == "top" else each.score)
        )
        most = _MOST_FINDINGS * (2 if end else 1)
        lines += [f"{_LABELS[kind]}: {_finding(each, voice)}" for each in found[:most]]
    if lines:
        yield Bullets(tuple(lines))
    else:
        yield _table(verdicts, end, voice)


def _table(verdicts: Sequence[Verdict], end: str | None, voice: Voice) -> Table:
    """The items on the metric that most are judged on. Those too small to test come last."""
    ((key, _),) = Counter(each.main_metric for each in verdicts).most_common(1)
    measure = next((name for name in ("spend", "impressions") if name in verdicts[0].sums), "clicks")

    def place(verdict: Verdict) -> tuple[bool, float]:
        events, exposure = METRICS[key].counts(verdict.sums)
        rate = events / exposure if exposure else 0.0
        return verdict.kind == "too_little_data" or not exposure, rate if end == "worst" else -rate

    alike = [each for each in verdicts if each.main_metric == key]
    rows = []
    for each in sorted(alike, key=place)[:_MOST_ROWS]:
        value, size, words = (
            METRICS[key].of(each.sums),
            each.sums.get(measure),
            verdict_on(each.kind, each.metric),
        )
        figures = Cell(voice.figure(key, value), value), Cell(voice.figure(measure, size), size)
        rows.append((Cell(voice.name(each.name), each.name), *figures, Cell(words, words)))
    dimension = verdicts[0].dimension
    columns = (
        Column(capital(noun(dimension)), key=dimension),
        *(Column(capital(noun(name)), True, name) for name in (key, measure)),
        Column("Verdict"),
    )
    return Table(columns, tuple(rows), more=len(verdicts) - len(rows))


def _name(verdict: Verdict, voice: Voice) -> str:
    """Bare codes and ranges, such as "F" or "18-24", need their column's name to be read."""
    is_code = len(verdict.name) < 4 or not any(char.isalpha() for char in verdict.name)
    name = voice.name(verdict.name)
    return f"{noun(verdict.dimension)} {name}" if is_code else name


def _size(verdict: Verdict, voice: Voice) -> str:
    measure = next((name for name in ("spend", "impressions", "clicks") if name in verdict.sums), None)
    if measure is None:
        return "no delivery"
    amount = voice.amount(measure, verdict.sums[measure])
    return f"{amount} spent" if measure == "spend" else amount


def _finding(verdict: Verdict, voice: Voice) -> str:
    gap, name = verdict.deciding, _name(verdict, voice)
    assert gap is not None
    key = gap.metric
    peers = f"{voice.figure(key, gap.peer_value)} for its peers"
    if verdict.campaigns > 1:
        peers += " in the same campaigns"
    notes = ""
    if (other := verdict.goal if verdict.kind == "mixed" else verdict.main) and other is not gap:
        figures = f"{voice.figure(other.metric, other.value)} against {voice.figure(other.metric, other.peer_value)}"
        notes = f" Its {noun(other.metric)} ({figures}) points the same way, but is not yet conclusive."
        if verdict.kind == "mixed":
            notes = f" But on {noun(other.metric)} it does {'better' if other.direction > 0 else 'worse'}: {figures}."
    notes += "" if verdict.active else " It has stopped delivering."
    if not gap.value:
        events = noun(METRICS[key].events)
        return f"{name} has no {events} on {_size(verdict, voice)}, against a {noun(key)} of {peers}.{notes}"
    low, high = (voice.figure(key, end).removeprefix(f"{voice.currency} ") for end in gap.interval)
    return (
        f"{name} has {voice.labelled(key, gap.value)} (95% range {low} to {high}) against {peers}, "
        f"on {_size(verdict, voice)}.{notes}"
    )


def advise(verdict: Verdict, rival: str | None, voice: Voice) -> Issue:
    """Only a gap on the goal metric is a reason to move money."""
    name = _name(verdict, voice)
    others = f"stronger ones such as {voice.name(rival)}" if rival else "its peers"
    action = f"Move budget from {name} to {others}."
    if verdict.metric != verdict.main_metric:
        action = f"Watch {name}, and cut it if its {noun(verdict.main_metric)} stays behind its peers'."
    elif verdict.goal and verdict.goal.metric != verdict.metric:
        action = f"Review {name}: it is behind on {noun(verdict.metric)}, but is bought on {noun(verdict.goal.metric)}."
    elif verdict.metric in ("cpm", "ctr") and verdict.dimension == "line_item":
        action = f"Review {name}: unless its format or reach earns the gap, move budget to {others}."
    return issue("weak_performer", verdict.name, verdict.money_at_stake, _finding(verdict, voice), action)


def caveats(verdicts: Sequence[Verdict], has_days: bool) -> list[str]:
    notes = []
    if not has_days and any(each.deciding for each in verdicts):
        notes.append("Without daily rows, day-to-day noise is assumed to be twice what chance alone gives.")
    if any(each.is_finding for each in verdicts):
        notes.append(
            "Gaps are associations, not causes: reach, format and buying intent differ between items too."
        )
    if len({each.dimension for each in verdicts if each.kind == "bottom"}) > 1:
        notes.append("Different columns cut the same spend, so their money at stake overlaps.")
    return notes


def not_checked(verdicts: Sequence[Verdict]) -> Iterator[str]:
    for column in _by_column(verdicts):
        whole = sum(weight(each.sums) for each in column) or 1
        for kind, why in _WHY_UNCHECKED.items():
            if left := [each for each in column if each.kind == kind]:
                share = percent(sum(weight(each.sums) for each in left) / whole)
                yield (
                    f"{len(left):,} of {plural(len(column), noun(column[0].dimension))}, with {share} of the "
                    f"delivery, could not be compared with peers: {why}."
                )
