"""The morning brief: what needs attention in each account, most money first."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from plait.campaigns import series
from plait.campaigns.data import Source
from plait.campaigns.language.routing import AUDIENCE, BUDGET, CREATIVE, PERFORMANCE
from plait.campaigns.plan.days import last_days
from plait.campaigns.request import Request, Scope, account_of, iso, parse_day, read_request
from plait.campaigns.specialists import SPECIALISTS
from plait.campaigns.specialists.pipeline import rank
from plait.campaigns.state import Record, blank
from plait.campaigns.wording.answer import scope_label
from plait.campaigns.wording.voice import Voice, one_line
from plait.errors import PlaitError

BRIEF_DAYS = 28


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

    @property
    def voice(self) -> Voice:
        return Voice(self.currency, self.short_names)


def make_briefs(
    source: Source, graphs: Mapping[str, Any], about: str, user_id: str, as_of: str | None
) -> list[Brief]:
    """A brief for each account, from the compiled specialists in `graphs`. `about` may name a campaign."""
    request = read_request(f'"{about}"' if about else "", source, as_of)
    if request["clarification"]:
        raise PlaitError(request["clarification"])
    if about and not request["named"]:
        raise PlaitError(f"No campaign matches '{one_line(about)}'. Leave it out for the whole account.")
    # A name may hold trade words or a month, and the brief is the same whatever it is called.
    request |= {"text": "", "when": "", "metrics": []}
    return [_brief(source, graphs, request, scope, user_id) for scope in request["scopes"]]


def _brief(source: Source, graphs: Mapping[str, Any], request: Request, scope: Scope, user_id: str) -> Brief:
    account = account_of(scope)
    brief = Brief(str(account), account.currency, scope_label(scope["where"], account), scope["as_of"])
    # Waste from months ago is not this morning's business, so long histories are cut short.
    is_daily = all(report.daily for report in source.reports() if report.account == account)
    recent = iso(last_days(BRIEF_DAYS, parse_day(scope["as_of"]))) if is_daily and scope["as_of"] else None
    for name, specialist in SPECIALISTS.items():
        narrowed = {**request, "scopes": [{**scope, "period": None if name == BUDGET else recent}]}
        state = blank(specialist.state) | {"query": "", "user_id": user_id, "request": narrowed}
        try:
            state = graphs[name].invoke(state)
        except Exception as error:  # The rest of the brief is still worth having.
            brief.caveats.append(f"{specialist.title} failed and is left out ({one_line(str(error))[:200]}).")
            continue
        (result,), (data,) = state["accounts"], state[specialist.data_field]["accounts"]
        brief.short_names = result["short_names"]
        brief.attention += state["recommendations"]
        brief.sources += result["sources"]
        brief.caveats += result["caveats"]
        if result["problem"]:
            brief.caveats.append(f"{specialist.title} could not be checked: {result['problem']}.")
        else:
            _take(brief, name, data, result)
    brief.attention = rank(brief.attention)
    brief.sources, brief.caveats = list(dict.fromkeys(brief.sources)), list(dict.fromkeys(brief.caveats))
    return brief


def _take(brief: Brief, name: str, data: Record, result: Record) -> None:
    if name == PERFORMANCE:
        brief.period, brief.metrics, brief.trends = result["period"], result["metrics"], result["trends"]
        brief.goals = result["goals"]
        keys = dict.fromkeys(["spend", result["focus"]["metric"], "ctr", "cpm"])
        brief.charts += series.trend_charts(data, [key for key in keys if key in brief.metrics][:3])
    elif name == BUDGET:
        brief.budgets = result["budgets"]
        brief.charts += series.pacing_charts(data, brief.budgets, brief.voice)
    elif name == AUDIENCE:
        brief.segments = result["segments"]
        brief.charts += series.peer_chart("segments", brief.segments, brief.voice)
    elif name == CREATIVE:
        brief.creatives = [*result["creatives"], *result["size_performance"]]
        brief.charts += series.peer_chart("creatives", result["creatives"] or brief.creatives, brief.voice)
        brief.charts += series.fatigue_charts(data, result["fatigue_indicators"], brief.voice)
