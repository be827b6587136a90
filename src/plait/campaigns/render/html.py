"""The one way in which HTML is made: templates that escape every value."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from plait.campaigns.render import brief_wording as wording
from plait.campaigns.render import charts
from plait.campaigns.render.tables import moves_table
from plait.campaigns.voice import capital, noun, plural, span


def environment(*packages: str) -> Environment:
    """The templates that the report and the page share, and those of `packages`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package) for package in (*packages, "plait.campaigns.render")]),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {each.__name__: each for each in (capital, moves_table, noun, plural, span)}
    templates.filters["share"] = "{:.1%}".format
    templates.globals |= {"layout": charts, "wording": wording}
    return templates
