"""What an average is over: the days, the weeks, or the items of a column."""

import re

from plait.campaigns.catalogue.formulas import COUNT_OF
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Sentence, Token

_ANY_ONE = re.compile(r"\b(?:an?|any|one|single|individual) $")


def read_averages(reading: Reading) -> None:
    sentence, draft = reading.sentence, reading.draft
    metrics = [token.value for token in sentence.tokens if token.tag == "METRIC"] or [
        t.metric for t in draft.having
    ]
    has_amounts = not metrics or not all(map(reading.is_ratio, metrics))
    of_each = sentence.find("(average=AVERAGE) IN:of PER:each? (COLUMN | EVERY) METRIC")
    if of_each and not has_amounts:  # "The average of the ads' ROAS" is not the ROAS of all the ads.
        sentence.merge([of_each["average"]], "MEDIAN", "mean")
    for found in sentence.each("AVERAGE (metric=METRIC) (next=.)?"):
        following = found.get("next")
        if reading.is_ratio(found["metric"].value) and not (following and following.tag == "AND"):
            sentence.drop(found.tokens[0])  # An average CPA is the CPA.
    across = sentence.find("AVERAGE METRIC IN:of/ (unit=COLUMN | NOUN)")
    is_across = across and (across["unit"].plural or is_any_one(sentence, across["unit"]))
    if (
        across
        and is_across
        and not draft.having
        and not sentence.has("RATE | EVERY | PER | END")
        and has_amounts
    ):
        draft.average_per = across["unit"].value
        sentence.drop(across.tokens[0], across["unit"])
    if sentence.take_all("AVERAGE") and has_amounts:
        per = sentence.find("(unit=RATE | EVERY:date/week/month)") or sentence.find(
            "(PER | IN:) (unit=COLUMN | NOUN | UNIT)"
        )
        if per and (per["unit"].tag in ("RATE", "EVERY") or per.tokens[0].tag == "PER"):
            draft.average_per = per["unit"].value
            sentence.drop(*per.tokens)
        elif (
            (one := sentence.find("(unit=COLUMN | NOUN) (METRIC | AND? $)"))
            and (one.tagged("METRIC") or is_any_one(sentence, one["unit"]))
            and not one["unit"].plural
            and not sentence.has("ASK:which | END")
        ):
            draft.average_per = one["unit"].value
            sentence.drop(one["unit"])
        else:
            draft.average_per = (
                "date"
                if reading.catalogue.days
                and (reading.catalogue.has_days or reading.catalogue.yearless_columns)
                else reading.catalogue.unit
            )
    for found in sentence.each("RATE | EVERY:date/week/month"):
        (unit,) = found.tokens
        is_cut_otherwise = (
            sentence.has("(BY | PER | ASK:which | END) ~ (COLUMN | NOUN)")
            or len(draft.periods) > 1
            or draft.sides
        )
        is_rate = unit.tag == "RATE" and (is_cut_otherwise or reading.had("ASK:amount", "ASK:count"))
        is_compared = draft.move or (draft.compares and sentence.has("MORE"))
        if is_compared and unit.value == "date" and not sentence.has("END | UNIT | ASK:which/when/count/how"):
            is_rate = True  # "Is daily spend up?" is about the average day.
        if sentence.has("END") and not (draft.sides or sentence.has("COLUMN | NOUN | ASK:which/who")):
            is_rate = False  # "The most clicks in a day" ranks the days.
        if sentence.has(f"ASK:which/when ~ UNIT:{unit.value}") or draft.average_per == unit.value:
            sentence.drop(unit)
        elif has_amounts and is_rate and metrics and not metrics[0].startswith(COUNT_OF):
            draft.average_per = unit.value
            sentence.drop(unit)


def read_mean_of_those_picked(reading: Reading) -> None:
    """ "The average spend of the top 5 ads" is over those five, and not over the days."""
    draft = reading.draft
    picks_several = draft.having or any((each.limit or 0) > 1 for each in draft.rankings)
    is_asked = reading.opens_with("(ASK:what/amount/count/yesno | EVERY)* AVERAGE")
    is_per_group = draft.by == [draft.average_per] or not reading.had("RATE", "EVERY", "PER")
    if (
        picks_several
        and is_asked
        and is_per_group
        and draft.average_per
        and draft.show in ("figures", "total")
    ):
        draft.show, draft.average_per = "mean", None


def is_any_one(sentence: Sentence, noun: Token) -> bool:
    """Whether it stands for whichever one of its kind, as in "a single ad"."""
    before = sentence.text[: noun.start].lower()
    return not noun.plural and _ANY_ONE.search(before) is not None
