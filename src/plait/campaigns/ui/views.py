"""The page's HTML."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plait.campaigns.brief import Brief
from plait.campaigns.data import (
    PLATFORMS,
    Account,
    Budget,
    ImportQuestion,
    Source,
    current_accounts,
    platform_name,
)
from plait.campaigns.data.combining import NO_CLIENT
from plait.campaigns.data.querying.plans import budget_key
from plait.campaigns.data.reading.layout import MAPPABLE
from plait.campaigns.language.parser import MAX_QUESTION_LENGTH
from plait.campaigns.plan.plain import answer_from
from plait.campaigns.remembering import accounts_of, described
from plait.campaigns.render.answers import as_table, chart_of
from plait.campaigns.render.html import environment
from plait.campaigns.render.overview import PACINGS, WEEKDAYS, budgets_table, doubts_of, portfolio_table
from plait.campaigns.render.tables import tables_of
from plait.campaigns.render.text import small_print
from plait.campaigns.series import LineChart
from plait.campaigns.state import Record
from plait.campaigns.targets import targets_of
from plait.campaigns.ui.desk import Desk, Selection
from plait.campaigns.ui.flags import with_buttons
from plait.campaigns.ui.lookout import Alerts
from plait.campaigns.voice import Voice, capital
from plait.errors import PlaitError

UPLOAD_BYTES = 1_000_000_000
_MOST_SUGGESTED_NAMES = 2000


def render(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def render_views(desk: Desk, selection: Selection) -> str:
    """Every tab at once, so that moving between them needs no request."""
    source, revision, problem = desk.source, desk.revision(), None
    try:
        briefs = desk.briefs(selection)
    except PlaitError as error:  # The imports and filters must stay within reach, to put it right.
        briefs, problem = [], str(error)
    accounts, platforms = desk.accounts(selection), desk.accounts(replace(selection, account=""))
    rows = [row for row in desk.portfolio(selection.as_of) if selection.keeps_client(row.client)]
    last_days = [brief.as_of for brief in briefs] or [str(row.last_date or "") for row in rows]
    names = dict.fromkeys(entity.name for entity in source.entities() if entity.account in platforms)
    alerts = desk.alerts()
    shown = [alert for alert in alerts.open if selection.keeps_client(alert.client)]
    learnings = described(source, desk.memory.all())
    return render(
        "views",
        desk=desk,
        selection=selection,
        revision=stamp(revision, alerts),
        problem=problem,
        title=_title(selection, briefs, accounts),
        chat_scope=_chat_scope(desk, selection, briefs),
        last_day=max(filter(None, last_days), default=None),
        briefs=briefs,
        tables=[tables_of(brief) for brief in briefs],
        clients=desk.clients(),
        is_one_client=bool(desk.only_client),
        client_rows=rows,
        accounts=accounts,
        platforms=platforms,
        campaigns=desk.campaigns(selection),
        item_names=list(names)[:_MOST_SUGGESTED_NAMES],
        budgets=[budget for budget in source.budgets() if _is_selected(budget, selection)],
        imports=[i for i in desk.imports() if any(map(selection.keeps_client, i.clients or [None]))],
        renames=[each for each in desk.renames() if selection.keeps_client(each.account.client)],
        alerts=shown,
        watched=alerts,
        alert_counts=Counter(alert.client for alert in shown),
        held=[] if desk.only_client else alerts.held,
        learnings=[pair for pair in learnings if _is_for(pair[0], selection, source)],
    )


def stamp(revision: str, alerts: Alerts) -> str:
    """Changes whenever anything on the page would."""
    return hashlib.sha256(repr((revision, alerts)).encode()).hexdigest()[:16]


def _is_for(learning: Record, selection: Selection, source: Source) -> bool:
    """One that is about no client in particular is every client's."""
    accounts = accounts_of(learning)
    for target in targets_of(learning, source):
        accounts += [*target.accounts, *(item.account for item in target.items)]
    clients = [now.client for then in accounts for now in current_accounts(source, then) or [then]]
    return not clients or any(map(selection.keeps_client, clients))


def _title(selection: Selection, briefs: Sequence[Brief], accounts: Sequence[Account]) -> str:
    if len(briefs) == 1:
        return briefs[0].scope if selection.campaign else capital(briefs[0].scope)
    return selection.campaign or (accounts and accounts[0].client) or "All platforms"


def _chat_scope(desk: Desk, selection: Selection, briefs: Sequence[Brief]) -> str:
    campaign = (
        briefs[0].voice.name(selection.campaign) if briefs and selection.campaign else selection.campaign
    )
    whose = selection.account or selection.client or ("all clients" if len(desk.clients()) > 1 else "")
    what = ", ".join(filter(None, [campaign, whose])) or "all campaigns"
    return f"Asking about {what}" + (f", as of {selection.as_of}." if selection.as_of else ".")


def _is_selected(budget: Budget, selection: Selection) -> bool:
    holders = [(budget.account, budget.name), *((member.account, member.name) for member in budget.members)]
    return any(
        selection.keeps(account) and (not selection.campaign or name in ("", selection.campaign))
        for account, name in holders
    )


def _recent_flights(brief: Brief) -> list[LineChart]:
    """A flight that ended before the brief's period is not this morning's news."""
    since = brief.period[0] if brief.period else ""
    return [chart for chart in brief.charts if chart.kind == "pacing" and chart.dates[-1] >= since]


_templates = environment("plait.campaigns.ui")
_templates.filters |= {
    "answer_from": answer_from,
    "as_table": as_table,
    "budget_key": budget_key,
    "budgets_table": budgets_table,
    "chart_of": chart_of,
    "doubts_of": doubts_of,
    "file_name": lambda path: Path(path).name,
    "platform_name": platform_name,
    "recent_flights": _recent_flights,
    "small_print": small_print,
    "with_buttons": with_buttons,
    "without_client": lambda account: replace(account, client=None),
}
_templates.globals |= {
    "ImportQuestion": ImportQuestion,
    "MAPPABLE": MAPPABLE,
    "MAX_QUESTION_LENGTH": MAX_QUESTION_LENGTH,
    "NO_CLIENT": NO_CLIENT,
    "PACINGS": PACINGS,
    "PLATFORMS": PLATFORMS,
    "UPLOAD_BYTES": UPLOAD_BYTES,
    "WEEKDAYS": WEEKDAYS,
    "Voice": Voice,
    "portfolio_table": portfolio_table,
}
