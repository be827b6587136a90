"""The sentences of a brief."""

from plait.campaigns.brief import Brief
from plait.campaigns.voice import capital, cited, moved, noun, span

NOTHING_TO_DO = "Nothing needs attention in what could be checked."
_HEADLINE = ("spend", "conversions", "cpa", "roas", "ctr", "cpm", "impressions", "clicks")


def dateline(brief: Brief) -> str:
    period = f"Figures cover {span(brief.period)}" if brief.period else "Figures cover the whole report"
    if not brief.trends:
        return f"{period}."
    return f"{period}. Changes compare the last 7 days with the 7 before."


def headline(brief: Brief) -> list[tuple[str, str, str]]:
    """The label, value and weekly change of the main figures."""
    figures = []
    for key in [key for key in _HEADLINE if key in brief.metrics][:6]:
        value, change = brief.metrics[key], ((brief.trends or {}).get(key) or {}).get("change")
        text = brief.voice.money(value, 0) if key == "spend" else brief.voice.figure(key, value)
        figures.append((capital(noun(key)), text, "" if change is None else moved(change)))
    return figures


def notes(brief: Brief) -> list[str]:
    return [
        cited(brief.sources),
        *brief.not_checked,
        *brief.caveats,
        "Every figure is computed; no model was used.",
    ]
