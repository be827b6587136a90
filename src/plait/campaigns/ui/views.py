"""The page's HTML. Templates escape every value; only `figure`, which escapes its own, is trusted."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from plait.campaigns.brief import Brief
from plait.campaigns.data import PLATFORMS
from plait.campaigns.data.querying.plans import BY_HAND
from plait.campaigns.data.reading.layout import MAPPABLE
from plait.campaigns.memory import goals_from
from plait.campaigns.render.charts import figure
from plait.campaigns.render.tables import tables_of
from plait.campaigns.request import MAX_QUESTION_LENGTH
from plait.campaigns.series import LineChart
from plait.campaigns.specialists import SPECIALISTS
from plait.campaigns.ui import answers
from plait.campaigns.ui.desk import Desk, Selection
from plait.campaigns.ui.uploads import UPLOAD_BYTES, with_choices
from plait.campaigns.wording import brief as wording
from plait.campaigns.wording.voice import Voice, capital, noun, plural, span
from plait.errors import PlaitError

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "figure": lambda chart: Markup(figure(chart)),
    **{each.__name__: each for each in (capital, noun, plural, span, with_choices)},
    **{each.__name__: each for each in (answers.passages, answers.evidence)},
}
_templates.globals |= {
    "MAPPABLE": MAPPABLE,
    "MAX_QUESTION_LENGTH": MAX_QUESTION_LENGTH,
    "PLATFORMS": PLATFORMS,
    "SPECIALISTS": SPECIALISTS,
    "UPLOAD_BYTES": UPLOAD_BYTES,
    "Voice": Voice,
    "wording": wording,
}


def render(template: str, **values: Any) -> str:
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
