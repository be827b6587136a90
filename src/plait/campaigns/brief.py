"""The morning brief: what needs attention in each account, most money first."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from plait.campaigns import series
from plait.campaigns.budgets import PacedBudget
from plait.campaigns.catalogue import Catalogue, catalogue_of
from plait.campaigns.catalogue.values import Values
from plait.campaigns.data import LEVELS, Member, Source
from plait.campaigns.language.rules.leftovers import nearest_values
from plait.campaigns.moves import Move, propose_moves
from plait.campaigns.plan.days import last_days, parse_day
from plait.campaigns.plan.steps import Analysis, Diagnose, Filter, Pace, Peers
from plait.campaigns.reader import Reader, Scope
from plait.campaigns.running.analyses import scopes_for
from plait.campaigns.specialists import audience, budget, creative, performance
from plait.campaigns.specialists.recommendations import rank, recommendations_from
from plait.campaigns.specialists.spec import Analysed, CannotAnswerError, Specialist
from plait.campaigns.state import Record
from plait.campaigns.voice import Voice, listing, one_line
from plait.campaigns.wording.answer import NO_DATA, scope_label
from plait.errors import PlaitError

BRIEF_DAYS = 28
_MOST_TRENDS = 3
_log = logging.getLogger(__name__)
_Data = TypeVar("_Data")


@dataclass(slots=True)
class Brief:
    """One account. The records are those of the specialists' fields with the same names."""

    account: str
    currency: str | None
    scope: str
    as_of: str | None
    period: list[str] | None = None
    attention: list[Record] = field(default_factory=list)
    """Every specialist's recommendations, most money at stake first."""
    metrics: Record = field(default_factory=dict)
    trends: Record | None = None
    budgets: list[Record] = field(default_factory=list)
    goals: list[Record] = field(default_factory=list)
    segments: list[Record] = field(default_factory=list)
    creatives: list[Record] = field(default_factory=list)
    charts: list[series.LineChart | series.BarChart] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    short_names: dict[str, str] = field(default_factory=dict)
    not_checked: list[str] = field(default_factory=list)
    """The checks that this data does not allow, as whole sentences."""
    moves: list[Move] = field(default_factory=list)
    """Proposed budget changes, which add up to zero. They may reach into the client's other accounts."""
    unchecked: dict[str, list[str]] = field(default_factory=dict)
    """`not_checked`, by the name of the specialist that each is from."""

    @property
    def voice(self) -> Voice:
        """How this brief writes amounts and names: in its currency, and with its short names."""
        return Voice(self.currency, self.short_names)


def moves_of(briefs: Iterable[Brief]) -> list[Move]:
    """Each move once, though the briefs of one client share them."""
    return list(dict.fromkeys(move for brief in briefs for move in brief.moves))


def make_briefs(source: Source, learnings: Sequence[Record], about: str, as_of: str | None) -> list[Brief]:
    """A brief for each account, judged with the targets in `learnings`. `about` may name a campaign."""
    catalogue = catalogue_of(source)
    if not catalogue.reports:
        raise PlaitError(NO_DATA)
    filters = _named(catalogue, about) if about else ()
    drafts = []
    for scope in scopes_for(catalogue, Diagnose(filters=filters), parse_day(as_of)):
        # Waste from months ago is not this morning's business, so long histories are cut short.
        recent = scope
        if scope.as_of and all(each.daily for each in source.reports() if each.account == scope.account):
            recent = replace(scope, period=last_days(BRIEF_DAYS, scope.as_of))
        drafts.append(_Draft(source, scope, recent, learnings))

    moves = propose_moves(
        (each for draft in drafts for each in draft.movable),
        {m for draft in drafts for m in draft.meeting_goals},
    )
    for draft in drafts:
        own = [move for move in moves if move.account == draft.brief.account]
        pools = {(move.client, move.currency) for move in own if move.client}
        draft.brief.moves = [move for move in moves if move in own or (move.client, move.currency) in pools]
        _mention_moves(draft.brief, own)
    return [draft.brief for draft in drafts]


def _mention_moves(brief: Brief, moves: Sequence[Move]) -> None:
    """A budget that is told to speed up or slow down may also be one that money could be moved from or to."""
    changes = {move.name: move for move in moves}
    for item in brief.attention:
        if item["agent"] == budget.SPECIALIST.name and (move := changes.get(item["name"])):
            amount = brief.voice.money(abs(move.change), 0) + (" a day" if move.per_day else "")
            effect = f"gives it {amount}" if move.change > 0 else f"takes {amount} from it"
            item["reason"] += f" The proposed move {effect}."


def _named(catalogue: Catalogue, about: str) -> tuple[Filter, ...]:
    """The widest items with this name, or with it as a part of theirs."""
    levels = [column for column in catalogue.columns() if column in LEVELS]
    for find in (Values.named, Values.containing):
        for level in levels:
            if names := find(catalogue.index(level), about):
                return (Filter(level, names),)
    nearest = listing(map(one_line, nearest_values(catalogue, about, is_a_name=True)))
    hint = f"The nearest: {nearest}." if nearest else "Leave it out for the whole account."
    raise PlaitError(f"No campaign matches '{one_line(about)}'. {hint}")


class _Draft:
    """Runs the four specialists on one account. Pacing reads all of its days, and the others the `recent` ones."""

    def __init__(self, source: Source, whole: Scope, recent: Scope, learnings: Sequence[Record]) -> None:
        self._source, self._whole, self._recent, self._learnings = source, whole, recent, learnings
        reader = self._reader_for(Pace())
        account, label = reader.account, scope_label(reader.where, reader.account)
        as_of = str(reader.as_of) if reader.as_of else None
        self.brief = brief = Brief(
            str(account), account.currency, label, as_of, short_names=reader.short_names()
        )
        self.movable: list[PacedBudget] = []
        self.meeting_goals: set[Member] = set()

        self._check(performance.SPECIALIST, Diagnose(), self._performance)
        self._check(budget.SPECIALIST, Pace(), self._pacing)
        self._check(audience.SPECIALIST, Peers("audiences"), self._audiences)
        self._check(creative.SPECIALIST, Peers("creatives"), self._creatives)
        brief.attention = rank(brief.attention)
        brief.sources, brief.caveats = list(dict.fromkeys(brief.sources)), list(dict.fromkeys(brief.caveats))

    def _reader_for(self, step: Analysis) -> Reader:
        scope = self._whole if isinstance(step, Pace) else self._recent
        return Reader(self._source, scope, step, self._learnings)

    def _check(
        self, specialist: Specialist[_Data], step: Analysis, run: Callable[[Reader], Analysed]
    ) -> None:
        brief, reader = self.brief, self._reader_for(step)
        try:
            found = run(reader)
        except CannotAnswerError as problem:
            unchecked = [f"{specialist.title} could not be checked: {problem}."]
        except Exception as error:  # The rest of the brief is still worth having.
            _log.debug("The %s specialist failed", specialist.name, exc_info=True)
            unchecked = [f"{specialist.title} failed and is left out ({one_line(str(error))[:200]})."]
        else:
            brief.attention += recommendations_from(found, specialist.name, brief.account, brief.currency)
            brief.caveats += [*reader.caveats, *found.caveats]
            unchecked = list(found.not_checked)
        brief.not_checked += unchecked
        brief.unchecked[specialist.name] = unchecked
        brief.sources += reader.sources()

    def _labelled(self, records: Iterable[Record]) -> list[Record]:
        return [
            record | {"account": self.brief.account, "currency": self.brief.currency} for record in records
        ]

    def _performance(self, reader: Reader) -> Analysed:
        brief, data = self.brief, performance.get_delivery(reader, weekly=True)
        diagnosis = performance.diagnose(data, Diagnose())
        found = performance.present(diagnosis, Diagnose(), brief.voice)
        brief.period = [str(data.period.start), str(data.period.end)] if data.period else None
        brief.metrics, brief.trends = found.fields["metrics"], found.fields["trends"]
        brief.goals = self._labelled(found.fields["goals"])
        if data.history:
            keys = [
                key for key in dict.fromkeys(["spend", diagnosis.main, "ctr", "cpm"]) if key in brief.metrics
            ]
            brief.charts += series.trend_charts(data.history, keys[:_MOST_TRENDS])
        verdicts = [(Member(reader.account, v.goal.level, v.goal.name), v.verdict) for v in diagnosis.goals]
        self.meeting_goals = {holder for holder, verdict in verdicts if verdict == "met"}
        self.meeting_goals -= {holder for holder, verdict in verdicts if verdict == "missed"}
        return found

    def _pacing(self, reader: Reader) -> Analysed:
        data = budget.get_budgets(reader)
        found = budget.analyze(data, reader.step, self.brief.voice)
        self.brief.budgets = self._labelled(found.fields["budgets"])
        self.brief.charts += series.pacing_charts(data.paced, self.brief.voice)
        levels = {each.budget.level for each in data.paced}
        level = next((level for level in ("order", "campaign", "line_item") if level in levels), None)
        own = {each.name for each in data.paced if each.budget.level == level}
        self.movable = [
            each
            for each in data.paced
            if each.budget.level == level
            or (each.budget.members and all(m.level and m.name not in own for m in each.budget.members))
        ]
        return found

    def _audiences(self, reader: Reader) -> Analysed:
        data = audience.get_segments(reader)
        verdicts = audience.judge(data)
        found = audience.present(data, verdicts, reader.step, self.brief.voice)
        self.brief.segments = self._labelled(found.fields["segments"])
        self.brief.charts += series.peer_charts("segments", verdicts, self.brief.voice)
        return found

    def _creatives(self, reader: Reader) -> Analysed:
        brief, data = self.brief, creative.get_creatives(reader)
        verdicts = creative.judge(data)
        found = creative.present(data, verdicts, reader.step, brief.voice)
        brief.creatives = self._labelled([*found.fields["creatives"], *found.fields["size_performance"]])
        brief.charts += series.peer_charts("creatives", verdicts.creatives or verdicts.sizes, brief.voice)
        if data.creatives:
            brief.charts += series.fatigue_charts(data.creatives, verdicts.fatigue.tired, brief.voice)
        return found
