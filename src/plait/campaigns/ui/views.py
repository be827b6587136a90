"""The page's HTML."""

from plait.campaigns.brief import Brief
from plait.campaigns.data import PLATFORMS
from plait.campaigns.data.querying.plans import BY_HAND
from plait.campaigns.data.reading.layout import MAPPABLE
from plait.campaigns.memory import goals_from
from plait.campaigns.plan.plain import answer_from
from plait.campaigns.render.answers import as_table, chart_of
from plait.campaigns.render.html import environment
from plait.campaigns.render.tables import tables_of
from plait.campaigns.render.text import small_print
from plait.campaigns.request import MAX_QUESTION_LENGTH
from plait.campaigns.series import LineChart
from plait.campaigns.ui.desk import Desk, Selection
from plait.campaigns.ui.uploads import UPLOAD_BYTES, with_choices
from plait.campaigns.wording.voice import Voice
from plait.errors import PlaitError

_templates = environment("plait.campaigns.ui")
_templates.filters |= {
    "answer_from": answer_from,
    "as_table": as_table,
    "chart_of": chart_of,
    "small_print": small_print,
    "with_choices": with_choices,
}
_templates.globals |= {
    "MAPPABLE": MAPPABLE,
    "MAX_QUESTION_LENGTH": MAX_QUESTION_LENGTH,
    "PLATFORMS": PLATFORMS,
    "UPLOAD_BYTES": UPLOAD_BYTES,
    "Voice": Voice,
}


def render(template: str, **values: object) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def _recent_flights(brief: Brief) -> list[LineChart]:
    """A flight that ended before the brief's period is not this morning's news."""
    since = brief.period[0] if brief.period else ""
    return [chart for chart in brief.charts if chart.kind == "pacing" and chart.dates[-1] >= since]


def render_views(desk: Desk, selection: Selection) -> str:
    """Every tab at once, so that moving between them needs no request."""
    source, revision, problem = desk.analyst.source, desk.revision(), None
    try:
        brief = desk.brief(selection)
    except PlaitError as error:  # The imports and filters must stay within reach, to put it right.
        brief, problem = None, str(error)
    account = brief.account if brief else selection.account
    entities = [entity for entity in source.entities() if str(entity.account) == account]
    return render(
        "views",
        desk=desk,
        selection=selection,
        revision=revision,
        problem=problem,
        brief=brief,
        tables=tables_of(brief) if brief else {},
        flights=_recent_flights(brief) if brief else [],
        account=account,
        accounts=[str(each) for each in source.accounts()],
        campaigns=sorted({entity.name for entity in entities if entity.level in ("campaign", "order")}),
        budgets_set=[b for b in source.budgets() if b.source == BY_HAND and str(b.account) == account],
        learnings=[(each, list(goals_from([each], source))) for each in desk.memory.all()],
    )
