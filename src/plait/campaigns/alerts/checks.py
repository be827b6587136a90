"""The built-in alerts of one account: off pace, stopped delivery, spend without conversions, stale data."""

from collections.abc import Sequence
from datetime import date

from plait.campaigns.alerts.model import Conditions, Kind, Subject
from plait.campaigns.analysis.metrics import METRICS, Series, Sums, add_up, has_delivered
from plait.campaigns.budgets import PacedBudget, members_of, pace_budgets
from plait.campaigns.coverage import Coverage, latest_day
from plait.campaigns.data import Account, Goal, Query, Source
from plait.campaigns.plan.days import Period, last_days
from plait.campaigns.specialists.history import finished_items, within
from plait.campaigns.specialists.incidents import find_outages
from plait.campaigns.specialists.items import series_of
from plait.campaigns.specialists.performance_wording import incident_in_words
from plait.campaigns.voice import Voice, span
from plait.campaigns.wording.budget import advise

STALE_DAYS = 2
_HISTORY_DAYS = 42
_FEWEST_DAYS_PACED = 3
_NEARLY_OFF_PACE = 0.08
_CONVERSIONS_DUE = 5
"""With so many due, there are none by chance less than once in a hundred weeks."""
_CLICKS_WITHOUT_A_YARDSTICK = 300
_MEASURES = ("spend", "impressions", "clicks", "conversions")


class AccountCheck:
    """Adds what it finds in one account to `found`."""

    def __init__(self, source: Source, account: Account, goals: Sequence[Goal], found: Conditions) -> None:
        self.source, self.account, self.goals, self.found = source, account, goals, found
        self.voice = Voice(account.currency)
        self.reports = [report for report in source.reports() if report.account == account]
        self.last_day = latest_day(self.reports)
        self.parents = {(e.level, e.name): e.parents for e in source.entities() if e.account == account}

    def run(self, today: date, stale_days: int = STALE_DAYS) -> None:
        budgets = pace_budgets(self.source, self.account)
        daily = [report for report in self.reports if report.daily]
        if daily and self.last_day:
            held = {level for report in daily for level in report.dimensions}
            unit = next((level for level in ("order", "campaign") if level in held), None)
            levels = [level for level in (unit, "line_item") if level and level in held] or [""]
            for level in levels:  # An empty level stands for the whole account.
                self._delivery(level, self.last_day, level == levels[0], stale_days)
            self._staleness(self.last_day, today, stale_days, budgets)
        for budget in budgets:
            self._pace(budget)

    def _subject(self, kind: Kind, level: str = "", name: str = "", detail: str = "") -> Subject:
        return Subject(kind, self.account, level, name, detail)

    def _fire(self, subject: Subject, message: str) -> None:
        """An item's alert is not repeated for each of its parts."""
        wider = self.parents.get((subject.level, subject.name), {})
        above = [self._subject(subject.kind, level, name) for level, names in wider.items() for name in names]
        if any(each in self.found.firing or each in self.found.lingering for each in above):
            self.found.lingering.add(subject)
        else:
            self.found.firing.setdefault(subject, message)

    def _staleness(
        self, last_day: date, today: date, stale_days: int, budgets: Sequence[PacedBudget]
    ) -> None:
        behind = (today - last_day).days - 1
        is_over = budgets and all(each.budget.end and each.budget.end <= last_day for each in budgets)
        if behind > stale_days and not is_over:
            missing = "1 day is" if behind == 1 else f"{behind:,} days are"
            message = f"The data ends on {last_day}, so {missing} missing. Import a newer export."
            self._fire(self._subject("stale"), message)

    def _pace(self, paced: PacedBudget) -> None:
        budget = paced.budget
        # A flight's alert is its own, but a daily budget goes on from one month and amount to the next.
        flight = "" if budget.per_day else f" {budget.start}"
        over, under = (
            self._subject("off_pace", budget.level, budget.name, way + flight) for way in ("over", "under")
        )
        stops = [self._subject("stopped", each.level, each.name) for each in members_of(budget)]
        has_stopped = all(each in self.found.firing or each in self.found.lingering for each in stops)
        if paced.trouble in (None, "drifting") or (
            paced.days_elapsed < _FEWEST_DAYS_PACED and paced.remaining > 0
        ):
            gap = (paced.ratio or 1) - 1
            is_early_by_design = gap > 0 and budget.pacing in ("ahead", "asap")
            if paced.status == "unknown" or (paced.daily_budget and paced.trouble):
                self.found.lingering |= {over, under}
            elif paced.is_live and abs(gap) > _NEARLY_OFF_PACE and not (is_early_by_design or budget.per_day):
                self.found.lingering.add(over if gap > 0 else under)
            return
        issue = advise(paced, self.voice)
        message = f"{issue.message} {issue.action}"
        if paced.trouble == "not_delivering":
            self.found.lingering.add(under)
            if not has_stopped:
                self._fire(self._subject("stopped", budget.level, budget.name), message)
        elif paced.trouble != "under_pacing":
            self._fire(over, message)
        elif has_stopped:
            self.found.lingering.add(under)
        else:
            self._fire(under, message)

    def _delivery(self, level: str, last_day: date, is_widest: bool, stale_days: int) -> None:
        window = last_days(_HISTORY_DAYS, last_day)
        query = Query(self.account, [*filter(None, [level]), "date"], {}, window.start, window.end, _MEASURES)
        series = series_of(self.source.aggregate(query).rows, level)
        coverage = Coverage(self.source, self.account, last_day)
        quiet = {name: days for name, days in series.items() if not has_delivered(days.get(last_day, {}))}
        finished = set(finished_items(self.source, self.account, level, quiet, series))
        whole = add_up(sums for days in series.values() for sums in days.values())
        for name, days in series.items():
            if level and not name:
                continue
            covered = (
                coverage.of_item(level, name, days) if level and name in quiet else coverage.of_account()
            )
            if covered is None or name in finished:
                continue
            stopped, dry = (self._subject(kind, level, name) for kind in ("stopped", "no_conversions"))
            if covered.end < last_day:
                self.found.lingering |= {stopped, dry}
                if (
                    is_widest
                    and (last_day - covered.end).days > stale_days
                    and has_delivered(days.get(covered.end, {}))
                ):
                    message = f"The latest exports leave out {self.voice.name(name)}: its data ends on {covered.end}."
                    self._fire(self._subject("stale", level, name), message)
                continue
            calendar = {
                day: days.get(day, {}) for day in Period(max(covered.start, window.start), last_day).dates()
            }
            for incident in find_outages(name, calendar):
                # Line items are paused every day in the course of trading, so only their campaigns' stops count.
                if incident.kind != "stopped" or is_widest:
                    subject = stopped if incident.kind == "stopped" else dry
                    self._fire(subject, incident_in_words(incident, self.voice))
            if name in quiet and is_widest:
                self.found.lingering.add(stopped)
            self._conversions(dry, days, last_day, whole)

    def _conversions(self, subject: Subject, days: Series, last_day: date, whole: Sums) -> None:
        week = last_days(7, last_day)
        recent = add_up(within(days, week))
        if "conversions" not in whole or recent.get("conversions") or not recent.get("spend"):
            return
        self.found.lingering.add(subject)
        wider = self.parents.get((subject.level, subject.name), {})
        goals = {
            goal.metric: goal.value
            for goal in self.goals
            if (goal.level, goal.name) == (subject.level, subject.name)
            or goal.name in wider.get(goal.level, ())
        }
        if goals and not goals.keys() & {"cpa", "roas", "cvr"}:
            return  # It is not bought for conversions.
        cpa = goals.get("cpa") or METRICS["cpa"].of(whole)
        if cpa and recent["spend"] < _CONVERSIONS_DUE * cpa:
            return
        if not cpa and recent.get("clicks", 0) < _CLICKS_WITHOUT_A_YARDSTICK:
            return
        name = self.voice.name(subject.name) if subject.name else "The account"
        message = f"{name} spent {self.voice.money(recent['spend'])} with no conversions"
        message += f" ({span([str(max(week.start, min(days))), str(week.end)])})."
        if cpa:
            yardstick = "its CPA goal" if "cpa" in goals else "the account's CPA"
            message += f" At {yardstick} that would have bought about {recent['spend'] / cpa:,.0f}."
        self._fire(subject, message)
