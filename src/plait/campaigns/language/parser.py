"""From a question to a plan. Every word is used, known filler, or reported as unread."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.values import Values
from plait.campaigns.catalogue.words import tidy
from plait.campaigns.data import DIMENSIONS
from plait.campaigns.language import following
from plait.campaigns.language.audit import Built, audit
from plait.campaigns.language.building import CannotCombineError, steps_for
from plait.campaigns.language.clauses import asks_in
from plait.campaigns.language.draft import Draft, Reading
from plait.campaigns.language.paraphrases import in_plain_words
from plait.campaigns.language.rules.budgets import read_budgets
from plait.campaigns.language.rules.columns import read_columns
from plait.campaigns.language.rules.conditions import Conditions
from plait.campaigns.language.rules.days import Days
from plait.campaigns.language.rules.leftovers import read_leftovers
from plait.campaigns.language.rules.metrics import read_metrics
from plait.campaigns.language.rules.names import read_names
from plait.campaigns.language.rules.presence import read_presence
from plait.campaigns.language.rules.scenarios import Scenarios
from plait.campaigns.language.rules.shapes import Shapes
from plait.campaigns.language.rules.sides import merged, read_sides
from plait.campaigns.language.rules.stretches import Stretches
from plait.campaigns.language.rules.topics import read_topics
from plait.campaigns.language.scanning import Scanner
from plait.campaigns.language.small_talk import without_small_talk
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import (
    TIME_COLUMNS,
    Analysis,
    Figures,
    Filter,
    Pace,
    Plan,
    Step,
    Unread,
    WhatIf,
)
from plait.errors import PlaitError

MAX_QUESTION_LENGTH = 2000
_MOST_ASKS = 8
_MOST_OPTIONS = 12
# The stop of these ends no sentence.
_ABBREVIATED = re.compile(r"\b(conv|impr|avg|excl|incl|approx|vs)\.(?= )", re.IGNORECASE)
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_OF_THE_TRADE = (
    "METRIC",
    "TOPIC",
    "COLUMN",
    "BUDGET",
    "NAME",
    "WHY",
    "GOAL",
    "PROFIT",
    "LEFT",
    "FINISH",
    "PLACE",
)


def parse(
    text: str,
    catalogue: Catalogue,
    previous: Plan | None = None,
    as_of: date | None = None,
    within: Sequence[Filter] = (),
) -> Plan:
    """The plan for `text`. `previous` is that of the question before. A plan with no steps is off topic.

    `within` is what a question that names nothing is about. Here it only decides whose last day is "yesterday".
    """
    if len(text) > MAX_QUESTION_LENGTH:
        raise PlaitError(f"The question is over {MAX_QUESTION_LENGTH:,} characters long. Shorten it.")
    text = _ABBREVIATED.sub(r"\1", tidy(text))
    if previous and previous.unread:
        text = _with_the_choice(text, max(previous.unread, key=lambda unread: bool(unread.options))) or text
    text = " ".join(in_plain_words(text, lambda each: list(Scanner(each, catalogue).tokens())).split())
    scanner = Scanner(text, catalogue)
    tokens, remarks = without_small_talk(text, list(scanner.tokens()))
    earlier = following.draft_of(previous.steps) if previous else None
    shown = previous.shown if previous else ()
    steps: list[Step] = []
    unread: list[Unread] = []
    assumptions = [f"'{typed}' was taken to mean '{meant}'." for typed, meant in scanner.mended]
    assumptions += [f"'{remark}' was taken to be no part of the question." for remark in remarks]
    for number, ask in enumerate(asks_in(text, tokens)):
        reading = Reading(Sentence(text, ask), catalogue, earlier, shown, as_of, within)
        days = _read(reading)
        if number and _adds_metrics(steps, reading):
            read_leftovers(reading, is_a_verdict=False)
        else:
            follows = bool(earlier and (number or following.is_a_follow_up(reading)))
            if earlier and follows:
                following.check_reference(earlier, reading, is_answered=not number)
                reading.draft = following.edited(earlier, reading)
            own = _steps(reading, days)
            if not reading.unread and (missed := audit(_built(reading, tokens, own, days, follows))):
                reading.unread.append(missed)
            steps += [step for step in own if step not in steps]
            earlier, shown = following.draft_of(own) or earlier, ()
        as_of = reading.as_of
        unread += reading.unread
        assumptions += reading.assumptions
    if _is_off_topic(tokens, follows=previous is not None):
        return Plan(unread=tuple(unread[:1]), as_of=as_of)
    is_a_repeat = any(token.tag in (*_OF_THE_TRADE, "PERIOD", "END", "ALLTIME", "WHOLE") for token in tokens)
    if previous and steps and tuple(steps) == previous.steps and not (is_a_repeat or unread):
        unread.append(Unread(text, f"I cannot tell how '{text}' changes the last question. Ask it in full."))
    if len(steps) > _MOST_ASKS:
        unread.append(Unread("", f"That is more than {_MOST_ASKS} questions in one. Ask a few at a time."))
    return Plan(tuple(steps), tuple(dict.fromkeys(unread)), as_of, tuple(dict.fromkeys(assumptions)))


def _read(reading: Reading) -> Period | None:
    """Apply the rules, in an order in which each finds what it needs. Returns the days that there are."""
    read_columns(reading)
    read_names(reading)
    read_metrics(reading)
    days = Days(reading)
    days.read()
    read_presence(reading, days)
    Scenarios(reading, days).read()
    Stretches(days).join()
    read_budgets(reading)
    Conditions(reading).read()
    read_sides(reading)
    Shapes(reading).read()
    read_topics(reading)
    following.read_fragments(reading)
    draft = reading.draft
    if draft.rankings and draft.by and set(draft.by) <= set(TIME_COLUMNS) and not (draft.move or draft.sides):
        draft.compares = False  # "Which month was better, May or June?" ranks the months.
    if (
        len(draft.periods) > 1
        and not (draft.compares or draft.move)
        and (draft.by or draft.having or draft.sides or draft.rankings or draft.show != "figures")
    ):
        draft.periods = [Stretches(days).union(draft.periods)]
    if (
        draft.sides
        and reading.had("TOTAL")
        and not draft.compares
        and (together := merged(draft.sides, reading.catalogue.matching))
    ):
        draft.sides, draft.filters = [], [*draft.filters, together]
    return days.covered and Period(min(days.calendar.first_day, days.calendar.as_of), days.calendar.as_of)


def _steps(reading: Reading, days: Period | None) -> list[Step]:
    draft, sentence = reading.draft, reading.sentence
    only_moves = draft.move is not None and not replace(draft, move=None).asks_something
    needs_a_metric = reading.had("ASK:amount", "ASK:count") and (only_moves or not draft.asks_something)
    draft.looks_back = any(sentence.said(token).lower() in ("was", "were") for token in sentence.original)
    draft.is_of_all_days = reading.had("ALLTIME")
    asks_which = reading.had("ASK:who") or any(
        sentence.said(t).lower().startswith(("which", "any", "every", "some")) and t.tag == "ASK"
        for t in sentence.original
    )
    picks_a_period = draft.periods[1:] and not draft.move
    is_open = not (draft.by or draft.sides or picks_a_period or draft.about or draft.scenario)
    if asks_which and is_open and (draft.having or draft.move or draft.metrics or draft.rankings):
        several = [each.column for each in draft.filters if each.contains and not each.exclude]
        draft.by = [column for column in (*several, reading.catalogue.unit) if column][:1]
    _rank_among_the_others(reading)
    draft.about += [
        token.value for token in sentence.tokens if token.tag == "UNKNOWN" and token.value in DIMENSIONS
    ]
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
    for mention in reading.mentions:
        is_single = any(
            t.tag == "COLUMN" and t.start > mention.token.start and sentence.touch(mention.token, t)
            for t in sentence.original
        )
        needs_one = any(isinstance(step, Pace | WhatIf) for step in steps) and not reading.had("TOTAL", "PER")
        narrowed = sum(other.filter.column == mention.filter.column for other in reading.mentions) > 1
        if (
            mention.is_unclear
            and (is_single or needs_one)
            and not narrowed
            and not _says_all(sentence, mention.token)
        ):
            values = mention.token.fits[mention.filter.column].values
            words, kind = sentence.said(mention.token), reading.catalogue.label(mention.filter.column)
            message = f"'{words}' fits {len(values)} {kind}s. Which do you mean?"
            reading.unread.append(Unread(words, message, values[:_MOST_OPTIONS], sentence.text))
    return steps


def _rank_among_the_others(reading: Reading) -> None:
    """ "Is mobile the dearest device?" ranks all the devices, and not mobile alone."""
    draft = reading.draft
    if len(draft.rankings) != 1 or draft.move or draft.having or not reading.opens_with("ASK:yesno"):
        return
    if not reading.had("END") or len(draft.periods) > 1:
        return
    kept = [each for each in draft.filters if not each.exclude]
    own = [each for each in kept if each.column in draft.by] if draft.by else kept[:1]
    if len(own) == 1 and len(draft.by) < 2 and draft.rankings[0].limit == 1 and not draft.sides:
        draft.filters.remove(own[0])
        draft.by, draft.place_of, draft.rankings = (
            [own[0].column],
            own,
            [replace(draft.rankings[0], limit=None)],
        )


def _built(
    reading: Reading, tokens: Sequence[Token], steps: Sequence[Step], days: Period | None, follows: bool
) -> Built:
    text, own = reading.sentence.text, reading.sentence.original
    names = {token.start: token for token in reading.names}
    words = [names.get(token.start, token) for token in own]
    # An ask keeps little of its filler, so that is taken from the whole message, as far as the next ask.
    others = [
        token
        for token in tokens
        if token.tag != "FILLER" and not own[0].start <= token.start <= own[-1].start
    ]
    start = max((token.end for token in others if token.start < own[0].start), default=0)
    end = min((token.start for token in others if token.start > own[-1].start), default=len(text))
    filler = [t for t in tokens if t.tag == "FILLER" and start <= t.start < end and t.start not in names]
    sentence = Sentence(text, [token for token in words if token.tag != "FILLER"])
    return Built(sentence, filler, steps, reading.catalogue, days, follows)


def _says_all(sentence: Sentence, name: Token) -> bool:
    return bool(
        re.search(
            r"\b(?:all|both|every|each|any|which)(?: of)?(?: the| our| my)? $",
            sentence.text[: name.start].lower(),
        )
    )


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


def _is_off_topic(tokens: Sequence[Token], follows: bool) -> bool:
    ours = [
        token
        for token in tokens
        if token.tag in _OF_THE_TRADE
        or (token.tag == "UNKNOWN" and token.value)
        or (token.tag == "NUMBER" and token.fits)
    ]
    unknown = sum(token.tag == "UNKNOWN" and not token.value for token in tokens)
    if ours:
        return unknown > len(ours) and all(
            token.tag != "NAME" and token.value in ("", "spend", "pace", "size", "performance", "creative")
            for token in ours
        )
    asks = ("PERIOD", "DAYS", "END", "MOVE", "UNIT", "EVERY", "LOOSE", "WHOLE", "WOULD", "NEED", "RATE")
    if follows and tokens and tokens[0].tag in ("AND", "AGAIN", "BY"):
        return False
    return bool(unknown) or not any(
        token.tag
        in (
            *asks,
            *(
                ("CMP", "SHARE", "TOTAL", "RELATIVE", "AVERAGE", "ALLTIME", "ASK", "REST", "MEDIAN")
                if follows
                else ()
            ),
        )
        for token in tokens
    )


def _with_the_choice(reply: str, asked: Unread) -> str | None:
    """The earlier question, with the options that a short reply picks in the place of its unclear words."""
    plain = re.sub(r"\b(?:the|one|of them|please|number|i meant?|yes)\b|[.#!,]", " ", reply.lower()).strip()
    options = asked.options
    if not options:
        return None
    position = _ORDINALS.index(plain) + 1 if plain in _ORDINALS else int(plain) if plain.isdecimal() else 0
    if plain in ("all", "both") or (not plain and len(options) == 1):
        chosen = options
    elif 0 < position <= len(options):
        chosen = (options[position - 1],)
    else:
        offered = Values(dict.fromkeys(options, ()))
        chosen = offered.named(reply) or offered.containing(plain)
        if len(chosen) != 1:
            return None
    names = " and ".join('"' + option.replace('"', " ") + '"' for option in chosen)
    return re.sub(
        rf"[\"']?{re.escape(asked.words)}[\"']?", lambda _: names, " ".join(asked.question.split()), count=1
    )
