"""The user's own alerts. A rule is a saved step of a plan, and fires for each row that the step gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from plait.campaigns.alerts.model import Conditions, Subject
from plait.campaigns.catalogue import Catalogue, catalogue_of
from plait.campaigns.catalogue.formulas import OF_BUDGETS
from plait.campaigns.data import LEVELS, Account, OnlyAccounts, Source, current_accounts, platform_name
from plait.campaigns.language.parser import parse
from plait.campaigns.plan.days import UNIT_DAYS, When
from plait.campaigns.plan.plain import step_from, to_plain
from plait.campaigns.plan.results import Grid, Refusal, Row
from plait.campaigns.plan.steps import TIME_COLUMNS, Change, Figures, Filter, Pace, Plan
from plait.campaigns.running import narrowed, run
from plait.campaigns.state import Record
from plait.campaigns.voice import capital, listing, one_line, span
from plait.campaigns.wording.figures import figure
from plait.campaigns.wording.reading import filters_text, name_of, reading_of

_USUAL_DAYS = 7
_MOST_FIGURES = 3
_EXAMPLE = 'Say it like "tell me when any line item\'s CPA over 7 days passes 40".'
# A condition is worded as an event, and the parser reads states.
_EVENTS = {
    r"pass(?:es)?|exceeds?|tops?|cross(?:es)?"
    r"|(?:go(?:es)?|gets?|rises?|climbs?|jumps?) (?:above|over|past|beyond)": "is above",
    r"(?:go(?:es)?|gets?|drops?|falls?|dips?|sinks?|slips?) (?:below|under)": "is below",
    r"reach(?:es)?|hits?|gets? to": "is at least",
    r"(?:drops?|falls?) to": "is at most",
}


class UnclearRuleError(Exception):
    """The condition cannot be watched. The message says why, as whole sentences."""

    def __init__(self, message: str, has_a_limit: bool = True) -> None:
        super().__init__(message)
        self.has_a_limit = has_a_limit
        """False if it may as well be a question about when something happens."""


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    condition: str
    step: Figures | Change
    accounts: tuple[Account, ...] = ()
    """They stand for their clients. With none, the rule is for all clients."""
    about: str = ""
    """What was in view when it was stated, if that narrows it, since its condition does not say so."""


def rules_in(learnings: Sequence[Record]) -> list[Rule]:
    rules = []
    for learning in learnings:
        if (saved := learning.get("rule")) and isinstance(step := step_from(saved["step"]), Figures | Change):
            accounts = tuple(Account(**each) for each in saved["accounts"])
            rules.append(Rule(learning["id"], saved["condition"], step, accounts, saved.get("about", "")))
    return rules


def read_rule(condition: str, source: Source, within: Sequence[Filter] = ()) -> tuple[Record, str]:
    """What to save for `condition`, and how it was read."""
    catalogue = catalogue_of(source)
    if not catalogue.reports:
        raise UnclearRuleError("There is no data yet to check a rule against. Import a report first.")
    stated = _step_for(condition, catalogue)
    (step,) = narrowed(Plan((stated,)), within).steps
    assert isinstance(step, Figures | Change)
    results = run(Plan((step,)), source)
    grids = [result for result in results if isinstance(result, Grid)]
    if not grids:
        reasons = [result.reason for result in results if isinstance(result, Refusal)]
        raise UnclearRuleError(f"It cannot be checked: {reasons[0]}.")
    # Stated while looking at one client, it is that client's.
    accounts = source.accounts() if isinstance(source, OnlyAccounts) else []
    saved = {
        "condition": condition,
        "step": to_plain(step),
        "accounts": [{"platform": a.platform, "currency": a.currency, "client": a.client} for a in accounts],
    }
    if added := [each for each in step.filters if each not in stated.filters]:
        saved["about"] = filters_text(catalogue, added)
    return saved, reading_of(catalogue, grids[0])


def _step_for(condition: str, catalogue: Catalogue) -> Figures | Change:
    text = re.sub(
        r"\bever ",
        "",
        re.sub(r"\b(?:is|(?:drops|falls) to) (?:zero|0)$", "is at most 0", condition, flags=re.I),
        flags=re.I,
    )
    for event, state in _EVENTS.items():
        text = re.sub(
            rf"\b(?:{event})\b(?= (?:\S+ ){{0,1}}\W?(?:\d|goal|target|zero))", state, text, flags=re.I
        )
    text = re.sub(
        r"\b(?:any|an?|one of (?:my|our|the)) (?!day\b|week\b)(?=\w+( \w+)?['\u2019]s\b)",
        "each ",
        text,
        flags=re.I,
    )
    text = re.sub(r"^(?:any|an?|one of (?:my|our|the)) (?!day\b)", "which ", text, flags=re.I)
    plan = parse(text, catalogue)
    has_a_limit = any(state in text for state in _EVENTS.values()) or bool(
        re.search(r"above|below|under|over|than", text)
    )
    if plan.unread:
        raise UnclearRuleError(plan.unread[0].message, has_a_limit)
    if len(plan.steps) != 1:
        raise UnclearRuleError(f"A rule takes one condition. {_EXAMPLE}", has_a_limit)
    (step,) = plan.steps
    if isinstance(step, Change) and step.direction and step.at_least:
        return replace(step, limit=None)
    if isinstance(step, Pace):
        raise UnclearRuleError(
            "Budgets that go off pace are alerted already, with no rule.", has_a_limit=False
        )
    if not isinstance(step, Figures) or not step.having or step.show == "share":
        raise UnclearRuleError(f"A rule needs a metric and a limit. {_EXAMPLE}", has_a_limit=False)

    if step.cumulative or step.moving_days:
        return _at_its_latest(step, catalogue)

    # "Daily spend" is yesterday's. Otherwise every day in the data that ever passed the limit would fire.
    unit = next((column for column in (*step.by, step.average_per) if column in UNIT_DAYS), None)
    when, is_cumulative = (
        step.when,
        re.search(r"\b(?:total|cumulative|lifetime|all[ -]time|to date)\b", text, re.I),
    )
    if (
        not (when or is_cumulative)
        and catalogue.has_days
        and not any(test.metric in OF_BUDGETS for test in step.having)
    ):
        when = When(last_days=UNIT_DAYS[unit] if unit else _USUAL_DAYS)
    by = tuple(column for column in step.by if column not in TIME_COLUMNS or step.when)
    per = None if step.average_per == unit and not step.when else step.average_per
    return replace(step, by=by, when=when, average_per=per, order=None, limit=None, show="figures")


def _at_its_latest(series: Figures, catalogue: Catalogue) -> Figures:
    """A rule watches only the newest point of a running total or a moving average."""
    point = replace(series, by=(), cumulative=False, moving_days=None, order=None, limit=None, show="figures")
    if not series.moving_days:
        return point
    if series.when:
        raise UnclearRuleError("A moving average is watched over its latest days. Leave the period out.")
    formulas = [catalogue.formula(test.metric) for test in series.having]
    per = "date" if any(formula and formula.adds_up for formula in formulas) else None
    return replace(point, when=When(last_days=series.moving_days), average_per=per)


def check_rule(
    rule: Rule, own: Source, whole: Source, learnings: Sequence[Record], user: str, found: Conditions
) -> None:
    """Add what `rule` finds in one client's accounts, `own`, to `found`."""
    accounts, catalogue = own.accounts(), catalogue_of(own)
    clients = {now.client for then in rule.accounts for now in current_accounts(whole, then)}
    if rule.accounts and accounts[0].client not in clients:
        return
    step = _for_today(rule, catalogue)
    results = run(Plan((step,)), own, learnings=learnings)
    for grid in (result for result in results if isinstance(result, Grid)):
        for row in grid.rows if grid.matched else ():
            found.firing[_subject(rule, grid, row, catalogue, user)] = _message(rule, grid, row, catalogue)
    if isinstance(step, Figures):
        # A CPA that passed its limit has not recovered by having no conversions at all.
        tested = tuple(test.metric for test in step.having if test.operator in (">", ">=", "worse"))
        everything = run(Plan((replace(step, metrics=tested, having=()),)), own) if tested else []
        for grid in (result for result in everything if isinstance(result, Grid)):
            undefined = [row for row in grid.rows if any(row.values.get(key, 0) is None for key in tested)]
            found.lingering.update(_subject(rule, grid, row, catalogue, user) for row in undefined)


def why_idle(rule: Rule, source: Source) -> str | None:
    """Why the data, which could once answer the rule, no longer can."""
    results = run(Plan((_for_today(rule, catalogue_of(source)),)), source)
    reasons = [result.reason for result in results if isinstance(result, Refusal)]
    return reasons[0] if reasons and len(reasons) == len(results) else None


def _for_today(rule: Rule, catalogue: Catalogue) -> Figures | Change:
    """A period such as "this month" was saved as dates, which have to move with the data."""
    step = rule.step
    if step.when.start or step.when.end:
        try:
            fresh = _step_for(rule.condition, catalogue)
        except UnclearRuleError:
            return step
        if isinstance(step, Change) and isinstance(fresh, Change):
            return replace(step, when=fresh.when, baseline=fresh.baseline)
        return replace(step, when=fresh.when)
    return step


def _subject(rule: Rule, grid: Grid, row: Row, catalogue: Catalogue, user: str) -> Subject:
    labels = dict(zip(grid.by, row.labels, strict=True))
    platform = labels.pop("platform", None)
    labels.pop("client", None)
    level = next((column for column in reversed(LEVELS) if column in labels), "")
    name = labels.pop(level, "")
    accounts = [a for a in catalogue.source.accounts() if grid.basis.currency in (None, a.currency)]
    fitting = [
        account
        for account in accounts
        if platform in (None, platform_name(account.platform))
        and (not level or name in catalogue.held(level, account))
    ]
    others = [label for column, label in labels.items() if column not in LEVELS]
    return Subject("rule", (fitting or accounts)[0], level, name, " ".join([rule.id, *others]), user)


def _message(rule: Rule, grid: Grid, row: Row, catalogue: Catalogue) -> str:
    names = [
        name_of(catalogue, column, label)
        for column, label in zip(grid.by, row.labels, strict=True)
        if column not in ("client", "platform")  # The alert names its account.
    ]
    figures = [
        f"{field.label} {figure(field, row.values.get(field.key), grid.basis.currency)}"
        for field in grid.fields[: max(grid.asked, _MOST_FIGURES)]
    ]
    period = grid.basis.period
    days = f" ({span([str(period.start), str(period.end)])})" if period else ""
    found = f"{', '.join(names)}: {listing(figures)}" if names else capital(listing(figures))
    about = f", for {rule.about}" if rule.about else ""
    return f"{found}{days}. You asked to be told when {one_line(rule.condition)}{about}."
