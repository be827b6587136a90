"""Asking which of several items a name means, and reading the reply."""

import re
from collections.abc import Sequence

from plait.campaigns.catalogue.values import Values
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.steps import (
    Pace,
    Step,
    Unread,
    WhatIf,
)

_MOST_OPTIONS = 12
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


def ask_which_is_meant(reading: Reading, steps: Sequence[Step]) -> None:
    """A part of a name means all that it fits, except where just one item can be meant."""
    sentence = reading.sentence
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


def _says_all(sentence: Sentence, name: Token) -> bool:
    return bool(
        re.search(
            r"\b(?:all|both|every|each|any|which)(?: of)?(?: the| our| my)? $",
            sentence.text[: name.start].lower(),
        )
    )


def with_the_choice(reply: str, asked: Unread) -> str | None:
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
