"""The step that a specialist is to run, read from the question's patterns until the parser takes over."""

import re

from plait.campaigns.language import topics, vocabulary
from plait.campaigns.language.routing import AUDIENCE, BUDGET, PERFORMANCE
from plait.campaigns.plan.steps import Analysis, Diagnose, Fatigue, Pace, Peers
from plait.campaigns.request import Request


def step_for(agent: str, request: Request) -> Analysis:
    text, metrics = request["text"], tuple(request["metrics"])
    if agent == BUDGET:
        return Pace(
            looks_back=bool(re.search(r"\b(?:was|were)\b[^,?]*\b(?:pac\w+|on (?:track|budget))", text))
        )
    if agent == PERFORMANCE:
        if vocabulary.ANOMALIES.search(text):
            return Diagnose("anomalies", metrics)
        if re.search(r"\b(?:why|driv\w+|caus\w+|explain|happened)\b", text):
            return Diagnose("why", metrics)
        return Diagnose("goals" if re.search(r"\b(?:goal|target|kpi)s?\b", text) else "overview", metrics)
    wanted = ("age", "gender", "line_item") if agent == AUDIENCE else ("size",)
    columns = tuple(column for column in wanted if vocabulary.DIMENSION_WORDS[column].search(text))
    if agent != AUDIENCE and vocabulary.FATIGUE.search(text) and not topics.EVERYTHING.search(text):
        return Fatigue()
    return Peers("audiences" if agent == AUDIENCE else "creatives", columns, metrics)
