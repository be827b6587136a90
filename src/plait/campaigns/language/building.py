"""From a draft to the steps that answer it."""

from dataclasses import replace
from datetime import date

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.language.draft import Draft, Ranking
from plait.campaigns.language.rules.sides import merged
from plait.campaigns.plan.agents import AUDIENCE_COLUMNS, BUDGET_METRICS, CREATIVE_COLUMNS
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.steps import (
    TIME_COLUMNS,
    Change,
    Compare,
    Diagnose,
    End,
    Fatigue,
    Figures,
    Filter,
    Forecast,
    Order,
    Pace,
    Peers,
    Side,
    Step,
    Threshold,
)

_STATUSES = {
    "pace": (),
    "under_pacing": ("under_pacing", "not_delivering"),
    "over_pacing": ("over_pacing", "exhausted"),
    "off_pace": ("under_pacing", "not_delivering", "over_pacing", "exhausted"),
}
_WEEKEND, _WORKDAYS = (5, 6), (0, 1, 2, 3, 4)
_TREND_DAYS = 14


class Builder:
    def __init__(
        self, draft: Draft, catalogue: Catalogue, days: Period | None, looks_back: bool = False
    ) -> None:
        self.draft, self.catalogue, self.days, self.looks_back = draft, catalogue, days, looks_back

    def steps(self) -> list[Step]:
        draft = self.draft
        if isinstance(draft.scenario, Forecast):
            return [
                replace(draft.scenario, filters=self._all_filters(), when=draft.when or draft.scenario.when)
            ]
        if draft.scenario:
            return [replace(draft.scenario, filters=self._all_filters())]
        if "everything" in draft.topics:
            return self._everything()
        self._pacing_as_figures()
        verdicts = self._verdicts()
        is_covered = (
            "why" in draft.topics
            or "anomalies" in draft.topics
            or any(isinstance(s, Pace | Fatigue) for s in verdicts)
        )
        has_a_shape = draft.having or draft.show != "figures" or draft.average_per
        if verdicts and not has_a_shape and (is_covered or not self._wants_figures()):
            return verdicts
        return [*self._figures(), *verdicts] if self._wants_figures() else verdicts or self._overview()

    def _ends(self, when: When) -> Period | None:
        return self.days and when.ends(self.days.start, self.days.end)

    def _latest_first(self) -> list[When]:
        days = self.days or Period(date.min, date.min)
        return sorted(self.draft.periods, key=lambda when: when.ends(days.start, days.end).end, reverse=True)

    def _all_filters(self) -> tuple[Filter, ...]:
        """The filters, with the listed items taken together."""
        together = merged(self.draft.sides, self.catalogue.matching) if self.draft.sides else None
        return (*self.draft.filters, *([together] if together else []))

    def _everything(self) -> list[Step]:
        filters, when = self._all_filters(), self.draft.when
        return [
            Diagnose("overview", tuple(self.draft.metrics), filters, when),
            Pace(filters),
            Peers("audiences", filters=filters, when=when),
            Peers("creatives", filters=filters, when=when),
        ]

    def _pacing_as_figures(self) -> None:
        """ "Which order is furthest behind?" is a ranking, and "behind, with a CPM over 100" two thresholds."""
        draft = self.draft
        topic = next(
            (topic for topic in ("under_pacing", "over_pacing", "pace") if topic in draft.topics), None
        )
        has_figure = not set(draft.metrics).isdisjoint(BUDGET_METRICS)
        if topic is None or not (draft.rankings or draft.having or has_figure):
            return
        draft.topics = [each for each in draft.topics if each not in _STATUSES]
        if draft.rankings and not draft.having:
            metric = "projected_gap" if "projected_gap" in draft.metrics else "pacing_ratio"
            draft.rankings = [
                Ranking(_end_of_pacing(topic, each.end), metric, each.limit)
                if each.metric in (None, "spend", metric)
                else each
                for each in draft.rankings
            ]
            draft.metrics = [key for key in draft.metrics if key != "spend"]
        elif topic != "pace" and not has_figure:
            draft.having.append(
                Threshold("pacing_ratio", "<", 0.9)
                if topic == "under_pacing"
                else Threshold("pacing_ratio", ">", 1.1)
            )
        elif not has_figure and not any(test.metric in BUDGET_METRICS for test in draft.having):
            draft.metrics.append("pacing_ratio")

    def _verdicts(self) -> list[Step]:
        draft, steps = self.draft, list[Step]()
        filters, metrics = (
            self._all_filters(),
            tuple(key for key in draft.metrics if key not in BUDGET_METRICS),
        )
        when, baseline = (*self._latest_first(), When(), When())[:2]
        focus = next((topic for topic in ("why", "anomalies", "goals") if topic in draft.topics), None)
        if focus == "why" and not metrics and not set(draft.topics).isdisjoint(_STATUSES):
            focus = None
        if focus:
            steps.append(Diagnose(focus, metrics, filters, when, baseline))
        elif (
            draft.move
            and not set(draft.topics).isdisjoint((*_STATUSES, "fatigue"))
            and set(metrics) - {"spend", "impressions"}
        ):
            steps.append(Diagnose("trend", metrics, filters, when, baseline))
        if asked := [topic for topic in draft.topics if topic in _STATUSES]:
            statuses = () if "pace" in asked or len(asked) > 1 else _STATUSES[asked[0]]
            steps.append(Pace(filters, when, self.looks_back and bool(when), statuses))
        if "fatigue" in draft.topics:
            steps.append(Fatigue(filters, when))
        elif not steps or focus == "why":
            steps += self._peers(filters, when, metrics)
        return steps

    def _peers(self, filters: tuple[Filter, ...], when: When, metrics: tuple[str, ...]) -> list[Step]:
        """Whether a gap is real is worth a test when no figure is asked for: "which ads work?"."""
        draft = self.draft
        judges = not {"weak", "strong"}.isdisjoint(draft.topics)
        if (
            when.has_gaps
            or len(draft.periods) > 1
            or (
                not judges
                and (metrics or draft.having or draft.show != "figures" or draft.move)
                and "why" not in draft.topics
            )
        ):
            return []
        columns = [*draft.by, *draft.about]
        if not columns and not draft.sides and (judges or "performance" in draft.topics or not draft.topics):
            columns = [
                each.column
                for each in filters
                if (each.column in ("line_item", "creative") and len(each.values) == 1) or judges
            ]
        if judges and not columns:
            columns = [c for c in (*AUDIENCE_COLUMNS, *CREATIVE_COLUMNS) if c in self.catalogue.columns()]
        if not (
            judges
            or draft.rankings
            or draft.about
            or not draft.by
            or "why" in draft.topics
            or "performance" in draft.topics
        ):
            return []
        ends = {
            "best" if topic == "strong" else "worst" for topic in draft.topics if topic in ("weak", "strong")
        }
        ends |= {ranking.end for ranking in draft.rankings}
        if not ends <= {"best", "worst"} or any(
            ranking.metric or (ranking.limit or 0) not in (0, 1, 10) for ranking in draft.rankings
        ):
            return []
        end = ends.pop() if len(ends) == 1 else None
        if "demographic" in columns:
            columns += ["age", "gender"]
        families = (("audiences", AUDIENCE_COLUMNS), ("creatives", CREATIVE_COLUMNS))
        return [
            Peers(of, own, metrics, filters, when, end)  # type: ignore[arg-type]
            for of, family in families
            if (own := tuple(column for column in family if column in columns))
        ]

    def _wants_figures(self) -> bool:
        draft = self.draft
        judges = not {"weak", "strong", "goals"}.isdisjoint(draft.topics)
        tested = (*AUDIENCE_COLUMNS, *CREATIVE_COLUMNS)
        if (
            judges
            and not draft.having
            and not draft.rankings
            and ("goals" in draft.topics or set(draft.by) <= set(tested))
        ):
            return False
        shaped = draft.by or draft.having or draft.rankings or draft.show != "figures" or draft.average_per
        listed = draft.sides or len(draft.periods) > 1 or draft.when.has_gaps
        untested = [
            column
            for column in draft.about
            if column not in (*tested, "demographic", "campaign", "order", "client", "advertiser")
        ]
        return bool(draft.metrics or shaped or listed or untested or "span" in draft.topics)

    def _overview(self) -> list[Step]:
        draft = self.draft
        focus = "trend" if draft.move else "overview"
        return [Diagnose(focus, (), self._all_filters(), draft.when)]  # type: ignore[arg-type]

    def _figures(self) -> list[Step]:
        draft, catalogue = self.draft, self.catalogue
        if "span" in draft.topics and not draft.metrics:
            draft.by, draft.show = ["date"], "count"
            draft.having = [
                Threshold("impressions" if "impressions" in catalogue.measures else "spend", ">", 0)
            ]
        if not draft.by and not draft.metrics:
            draft.by = [column for column in draft.about if column != "demographic"][:2]
        if (
            not {"weak", "strong"}.isdisjoint(draft.topics)
            and draft.by
            and not (draft.rankings or draft.having)
        ):
            draft.rankings = [Ranking("worst" if "weak" in draft.topics else "best", None, 10)]
        self._settle_periods()
        needs_groups = draft.show == "count" or (
            draft.rankings and len(draft.periods) < 3 and (len(draft.periods) < 2 or draft.move)
        )
        if not draft.by and not draft.sides and needs_groups and catalogue.unit:
            draft.by = [catalogue.unit]
        if draft.move and not self._is_a_series():
            return [self._change()]
        if len(draft.periods) == 2 and draft.compares and not any(when.weekdays for when in draft.periods):
            return [self._change()]
        if len(draft.periods) > 1:
            sides = tuple(Side("", when=when) for when in draft.periods)
            return [self._compare(sides, self._all_filters(), self._by_with_sides(), When())]
        if (
            draft.sides and not (draft.show != "figures" or draft.having or (draft.rankings and draft.by))
        ) or (draft.sides and not merged(draft.sides, catalogue.matching)):
            return [self._compare(tuple(draft.sides), tuple(draft.filters), tuple(draft.by), draft.when)]
        figures = Figures(
            tuple(draft.metrics),
            tuple(draft.by),
            self._all_filters(),
            draft.when,
            tuple(draft.having),
            show=draft.show,
            within=tuple(draft.within),
            average_per=draft.average_per,
            limit_within=draft.limit_within,
            then=self._order(draft.then) if draft.then else None,
        )
        return [replace(figures, order=self._order(r), limit=r.limit) for r in draft.rankings] or [figures]

    def _settle_periods(self) -> None:
        draft = self.draft
        if {when.weekdays for when in draft.periods} == {_WEEKEND, _WORKDAYS} and len(
            {replace(w, weekdays=()) for w in draft.periods}
        ) == 1:
            draft.periods, draft.move = [replace(draft.when, weekdays=())], None
            draft.by.append("day_type")
            draft.rankings = [replace(ranking, limit=None) for ranking in draft.rankings]
        elif draft.move and len(draft.periods) == 1 and draft.when.weekdays in (_WEEKEND, _WORKDAYS):
            draft.periods, draft.move = [replace(draft.when, weekdays=())], None
            draft.by.append("day_type")

    def _is_a_series(self) -> bool:
        """A change with nothing to compare against is shown day by day."""
        draft = self.draft
        if len(draft.periods) > 1 or not self.days:
            return False
        if set(draft.by) & set(TIME_COLUMNS):
            return not draft.rankings and draft.move == "any"
        ends = self._ends(draft.when) if draft.when else None
        has_baseline = ends.start > self.days.start if ends else self.days.days >= _TREND_DAYS
        if (
            not has_baseline
            and not draft.by
            and not draft.sides
            and self.days.days > 1
            and self.catalogue.has_days
        ):
            draft.by = ["date"]
            return True
        return False

    def _order(self, ranking: Ranking) -> Order:
        metric = ranking.metric or next(iter(self.draft.metrics), None)
        if metric is None and ranking.end in ("highest", "lowest"):
            metric = self.draft.having[0].metric if self.draft.having else "spend"
        return Order(metric or self.catalogue.main_metric, ranking.end)

    def _by_with_sides(self) -> tuple[str, ...]:
        draft = self.draft
        together = merged(draft.sides, self.catalogue.matching) if draft.sides else None
        return tuple(draft.by or ([together.column] if together else []))

    def _compare(
        self, sides: tuple[Side, ...], filters: tuple[Filter, ...], by: tuple[str, ...], when: When
    ) -> Compare:
        draft = self.draft
        ranking = draft.rankings[0] if draft.rankings else None
        metrics = dict.fromkeys([*([self._order(ranking).metric] if ranking else []), *draft.metrics])
        return Compare(
            tuple(metrics), sides, by, filters, when, ranking.end if ranking else None, draft.average_per
        )

    def _change(self) -> Change:
        draft = self.draft
        when, baseline = (*self._latest_first(), When(), When())[:2]
        ranking = draft.rankings[0] if draft.rankings else None
        metrics = dict.fromkeys([*filter(None, [ranking.metric if ranking else None]), *draft.metrics])
        by = self._by_with_sides()
        direction = draft.move if draft.by else None
        if direction == "any" and not (ranking or draft.at_least):
            direction = None
        return Change(
            tuple(metrics),
            by,
            self._all_filters(),
            when,
            baseline,
            direction,
            draft.relative,
            draft.at_least,
            tuple(draft.having),
            ranking.limit if ranking and draft.by else None,
            draft.average_per,
        )


def _end_of_pacing(topic: str, end: End) -> End:
    """The most behind has the lowest ratio, and the worst pacing is taken to be behind."""
    is_most = end in ("highest", "worst") if topic != "pace" else end in ("lowest", "worst")
    return "highest" if is_most == (topic == "over_pacing") else "lowest"
