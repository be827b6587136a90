"""From a question to a plan. Every word is used, known filler, or reported as unread.

Slips are mended, greetings and the like are cut off, idioms are put into plain words, and the text is scanned into
tokens and cut into its asks. The rules then move what they understand of each ask into a draft, a follow-up is
completed from the last plan, and the draft is built into steps. Last, the audit holds those steps against the words.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.words import tidy
from plait.campaigns.language import following
from plait.campaigns.language.audit import audit, built_from
from plait.campaigns.language.building import CannotCombineError, steps_for
from plait.campaigns.language.choices import ask_which_is_meant, with_the_choice
from plait.campaigns.language.clauses import asks_in
from plait.campaigns.language.draft import Draft, Reading
from plait.campaigns.language.framing import unwrapped
from plait.campaigns.language.grammar import apply_rules, fill_in
from plait.campaigns.language.paraphrases import in_plain_words
from plait.campaigns.language.relevance import is_off_topic, names_a_subject
from plait.campaigns.language.rules.leftovers import read_leftovers
from plait.campaigns.language.scanning import Scanner
from plait.campaigns.language.slips import with_slips_mended
from plait.campaigns.language.small_talk import without_small_talk
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.language.view import columns_beyond_view
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import (
    Analysis,
    Diagnose,
    Figures,
    Filter,
    Plan,
    Query,
    Step,
    Unread,
    WhatIf,
)
from plait.errors import PlaitError

MAX_QUESTION_LENGTH = 2000
_MOST_ASKS = 8
# The stop of these ends no sentence.
_ABBREVIATED = re.compile(r"\b(conv|impr|avg|excl|incl|approx|vs)\.(?= )", re.IGNORECASE)


def parse(
    text: str,
    catalogue: Catalogue,
    previous: Plan | None = None,
    as_of: date | None = None,
    within: Sequence[Filter] = (),
    goal_metrics: Callable[[], Sequence[str]] | None = None,
) -> Plan:
    """The plan for `text`. `previous` is that of the question before. A plan with no steps is off topic.

    `within` is what a question that names nothing is about. Here it only decides whose last day is "yesterday".
    `goal_metrics` gives the metrics that have a goal, for when the user has stated some that the data lacks.
    """
    if len(text) > MAX_QUESTION_LENGTH:
        raise PlaitError(f"The question is over {MAX_QUESTION_LENGTH:,} characters long. Shorten it.")
    text = _ABBREVIATED.sub(r"\1", tidy(text))
    if previous and previous.unread:
        text = with_the_choice(text, max(previous.unread, key=lambda unread: bool(unread.options))) or text

    @cache
    def scan(each: str) -> list[Token]:
        return list(Scanner(each, catalogue).tokens())

    text = " ".join(text.split())
    text, assumptions = with_slips_mended(text, scan(text), catalogue)
    text, wrappings = unwrapped(text, scan)
    text = " ".join(in_plain_words(text, scan).split())
    tokens, remarks = without_small_talk(text, scan(text))
    earlier = following.draft_of(previous.steps) if previous else None
    shown = previous.shown if previous else ()
    steps: list[Step] = []
    unread: list[Unread] = []
    assumptions += [
        f"'{remark}' was taken to be no part of the question." for remark in (*wrappings, *remarks)
    ]
    beyond_view = columns_beyond_view(Sentence(text, tokens)) if within else ()
    within = [each for each in within if each.column not in beyond_view]
    for number, ask in enumerate(asks_in(text, tokens)):
        reading = Reading(Sentence(text, ask), catalogue, earlier, shown, as_of, within, goal_metrics)
        days = apply_rules(reading)
        if number and _adds_metrics(steps, reading):
            read_leftovers(reading, is_a_verdict=False)
        else:
            follows = bool(earlier and (number or following.is_a_follow_up(reading)))
            if earlier and follows:
                following.check_reference(earlier, reading, is_answered=not number)
                reading.draft = following.edited(earlier, reading)
                beyond_view = beyond_view or (previous.beyond_view if previous and not number else ())
            own = _steps(reading, days)
            if not reading.unread and (missed := audit(built_from(reading, tokens, own, days, follows))):
                reading.unread.append(missed)
            steps += [step for step in own if step not in steps]
            earlier, shown = following.draft_of(own) or earlier, ()
        as_of = reading.as_of
        unread += reading.unread
        assumptions += reading.assumptions
    if is_off_topic(tokens, follows=previous is not None):
        return Plan(unread=tuple(unread[:1]), as_of=as_of)
    if previous and steps and tuple(steps) == previous.steps and not (names_a_subject(tokens) or unread):
        unread.append(Unread(text, f"I cannot tell how '{text}' changes the last question. Ask it in full."))
    if len(steps) > _MOST_ASKS:
        unread.append(Unread("", f"That is more than {_MOST_ASKS} questions in one. Ask a few at a time."))
    if len(steps) == 2 and isinstance(steps[0], Diagnose) and isinstance(steps[1], Query):
        steps.reverse()  # After "how is it doing?", a figure that is asked for still comes first.
    unread, assumptions = list(dict.fromkeys(unread)), list(dict.fromkeys(assumptions))
    return Plan(tuple(steps), tuple(unread), as_of, tuple(assumptions), beyond_view=beyond_view)


def _steps(reading: Reading, days: Period | None) -> list[Step]:
    draft = reading.draft
    only_moves = draft.move is not None and not replace(draft, move=None).asks_something
    needs_a_metric = reading.had("ASK:amount", "ASK:count") and (only_moves or not draft.asks_something)
    fill_in(reading)
    try:
        steps = steps_for(draft, reading.catalogue, days)
    except CannotCombineError as clash:
        steps = [Figures()]
        reading.unread.append(
            Unread("", f"I cannot answer both parts of this at once: {clash}. Ask for one.")
        )
    read_leftovers(reading, is_a_verdict=all(isinstance(step, Analysis) for step in steps))
    if needs_a_metric and not reading.unread:
        reading.unread.append(Unread("", "Of what? Name a metric, such as spend or clicks."))
    ask_which_is_meant(reading, steps)
    return steps


def _adds_metrics(steps: list[Step], reading: Reading) -> bool:
    """ "Which ad spent most, and what was its ROAS?" is one table. If so, the last steps are given the metrics."""
    draft, last = reading.draft, steps[-1] if steps else None
    only_metrics = (
        replace(draft, metrics=[], topics=[t for t in draft.topics if t != "performance"]) == Draft()
    )
    if not only_metrics or reading.had("WHOLE", "ALLTIME") or last is None:
        return False
    if not draft.metrics:
        return not draft.topics
    if isinstance(last, WhatIf):
        return set(draft.metrics) <= set(BUDGET_METRICS)
    if not isinstance(last, Figures) or last.show == "share" or last.average_per:
        return False
    is_of_the_list = last.limit or (last.order and reading.had("ASK:show"))
    if last.by and not following.refers_back(reading) and (reading.had("TOTAL") or not is_of_the_list):
        return False
    steps[-1] = replace(last, metrics=tuple(dict.fromkeys([*last.metrics, *draft.metrics])))
    return True
