"""Running the steps that give a specialist's verdicts. Each account is judged on its own."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.contents import ACCOUNT_COLUMNS
from plait.campaigns.coverage import last_complete_day, latest_day
from plait.campaigns.data import LEVELS, Account, Query
from plait.campaigns.plan.agents import agent_for
from plait.campaigns.plan.answer import Advice, Text
from plait.campaigns.plan.days import NO_YEAR, Period
from plait.campaigns.plan.results import Basis, CannotAnswerError, Findings, Refusal
from plait.campaigns.plan.steps import Analysis, Diagnose, Pace, Peers
from plait.campaigns.reader import Reader, Scope
from plait.campaigns.running.checking import check_filters, usable
from plait.campaigns.specialists import SPECIALISTS
from plait.campaigns.specialists.spec import Analysed
from plait.campaigns.state import Record
from plait.campaigns.voice import Voice


def run_analysis(
    step: Analysis, catalogue: Catalogue, as_of: date | None, learnings: Sequence[Record] = ()
) -> list[Findings | Refusal]:
    specialist, results = SPECIALISTS[agent_for(step) or ""], list[Findings | Refusal]()
    try:
        readers = readers_for(step, catalogue, as_of, learnings)
    except CannotAnswerError as problem:
        return [Refusal(step, Basis("", None, None), str(problem))]
    for reader in readers:
        try:
            data = specialist.fetch(reader)
        except CannotAnswerError as problem:
            results.append(Refusal(step, basis_of(reader), str(problem)))
        else:
            found = specialist.analyze(data, step, Voice(reader.account.currency, reader.short_names()))
            results.append(findings_from(step, basis_of(reader), reader.shortfalls, found))
    return results


def basis_of(reader: Reader) -> Basis:
    period = reader.stated_period or reader.period() or reader.asked
    return Basis(
        str(reader.account), reader.account.currency, period, tuple(reader.sources()), tuple(reader.caveats)
    )


def findings_from(step: Analysis, basis: Basis, shortfalls: Sequence[str], found: Analysed) -> Findings:
    caveats = tuple(dict.fromkeys([*basis.caveats, *found.caveats, *found.not_checked]))
    blocks = (*(Text(text, "doubt") for text in dict.fromkeys(shortfalls)), *found.blocks)
    advice = tuple(Advice(issue.action, issue.money_at_stake) for issue in found.issues)
    return Findings(step, replace(basis, caveats=caveats), blocks, found.confidence, advice)


def readers_for(
    step: Analysis, catalogue: Catalogue, as_of: date | None, learnings: Sequence[Record] = ()
) -> list[Reader]:
    """A reader for each account that `step` covers."""
    return [Reader(catalogue.source, scope, step, learnings) for scope in scopes_for(catalogue, step, as_of)]


def scopes_for(catalogue: Catalogue, step: Analysis, as_of: date | None) -> list[Scope]:
    check_filters(catalogue, step.filters)
    if isinstance(step, Diagnose | Peers):
        usable(catalogue, step.metrics, [])
    if step.when.has_gaps:
        raise CannotAnswerError(
            "a verdict needs an unbroken run of days. Ask for a figure, such as the CPA on those days"
        )
    if step.when and not catalogue.has_days and catalogue.yearless_columns:
        raise CannotAnswerError(
            "the data's dates have no year, which a verdict over time needs. Ask for a figure, or "
            "import the file again with its year"
        )
    accounts = catalogue.accounts_for(step.filters)
    if not accounts:
        raise CannotAnswerError(
            "no account holds all of that" if catalogue.accounts else "there is no data yet"
        )
    return [
        _with_days(catalogue, step, _narrowed(catalogue, step, account, accounts), as_of)
        for account in accounts
    ]


def _narrowed(catalogue: Catalogue, step: Analysis, account: Account, among: Sequence[Account]) -> Scope:
    kept: dict[str, set[str]] = {}
    for each in step.filters:
        # An age band that is named is still judged against the other bands.
        is_judged = isinstance(step, Peers) and each.column in step.columns and each.column not in LEVELS
        if each.column not in ACCOUNT_COLUMNS and not is_judged:
            held, named = (
                kept.get(each.column, catalogue.held(each.column, account)),
                catalogue.matching(each),
            )
            kept[each.column] = held - named if each.exclude else held & named
    where = {level: sorted(kept[level]) for level in LEVELS if level in kept}
    narrowing = {column: sorted(values) for column, values in kept.items() if column not in LEVELS}
    unit = next((level for level in ("order", "campaign") if catalogue.held(level, account)), None)
    if (
        narrowing and isinstance(step, Pace) and unit
    ):  # A budget is a whole campaign's, whatever picks it out.
        rows = catalogue.source.aggregate(Query(account, [unit], {**where, **narrowing}, measures=[])).rows
        where, narrowing = {**where, unit: [row[unit] for row in rows if row[unit]]}, {}
    return Scope(account, where, narrowing, among=among)


def _with_days(catalogue: Catalogue, step: Analysis, scope: Scope, asked: date | None) -> Scope:
    reports = [report for report in catalogue.reports if report.account == scope.account]
    last, caveats = latest_day(reports), []
    as_of = asked or last
    if as_of and last and as_of > last:
        caveats.append(f"The data ends on {last}, so the answer is as of that day, not {as_of}.")
        as_of = last
    partial = [
        report
        for report in reports
        if report.partial_last_day and report.daily and last_complete_day(report) == last
    ]
    if as_of == last and partial:
        caveats.append(f"{partial[0].last_date} is incomplete in the export and is left out.")
    period, days = None, catalogue.days_of([scope.account])
    if step.when:
        today = as_of or date.today()
        period = step.when.ends(days.start if days and days.start.year != NO_YEAR else today, today)
        if period.start <= today < period.end:
            period = Period(period.start, today)
    return replace(scope, as_of=as_of, period=period, caveats=caveats)
