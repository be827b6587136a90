"""Conditions on when an item delivered: "spent on Monday but not yesterday", "started after June 10"."""

from datetime import timedelta

from plait.campaigns.catalogue.formulas import COUNT_OF
from plait.campaigns.language.draft import Reading, Stretch
from plait.campaigns.language.rules.days import WHICH_DAYS, Days
from plait.campaigns.language.rules.tested_days import are_days_of_a_test
from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import Threshold

_STARTS = ("start", "beg", "launch", "go", "went", "first")


def read_presence(reading: Reading, days: Days) -> None:
    sentence, stretches = reading.sentence, reading.stretches
    for found in sentence.each("(AND:but | ASK:when) NOUN? ASK:yesno? (ACTIVE | STOPPED)"):
        word = found.tokens[0]
        is_a_clause = word is not sentence.original[0] and sentence.said(word).lower() in ("while", "when")
        if is_a_clause and not sentence.has("AND ASK:when"):  # As in "while Summer was live".
            reading.refuse(WHICH_DAYS, *found.tokens)
    if sentence.take("UNBROKEN"):
        reading.draft.having.append(Threshold(COUNT_OF + "date", ">=", 1, "total"))
    are_several = any(token.tag in ("COLUMN", "NOUN") and token.plural for token in sentence.tokens)
    if not (are_several or (sentence.has("ASK:which (COLUMN | NOUN)") and not reading.had("END", "MORE"))):
        return
    if len(stretches) == 2 and not are_days_of_a_test(reading):
        _read_then_but_not(reading, days, *stretches)
    elif len(stretches) == 1 and not stretches[0].when.has_gaps:
        _read_starts_and_stops(reading, days, stretches[0])


def _delivery(reading: Reading) -> str:
    return "spend" if "spend" in reading.catalogue.measures else "impressions"


def _read_then_but_not(reading: Reading, days: Days, first: Stretch, second: Stretch) -> None:
    sentence = reading.sentence
    between = [token for token in sentence.original if first.token.end <= token.start < second.token.end]
    noes = [token for token in between if token.tag == "NOT"]
    if len(noes) != 1 or first.when.has_gaps or second.when.weekdays or len(second.when.without) > 1:
        return
    had, lacked = days.ends(first.when), next(iter(second.when.without), days.ends(second.when))
    if had.start <= lacked.end and lacked.start <= had.end:
        return  # "In June but not on the 5th" leaves a day out.
    metrics = sentence.take_all("METRIC")
    some = next((token.value for token in metrics if token.start < noes[0].start), _delivery(reading))
    none = next((token.value for token in metrics if token.start > noes[0].start), some)
    reading.draft.having += [
        Threshold(some, ">", 0, when=first.when),
        Threshold(none, "=", 0, when=When(lacked.start, lacked.end)),
    ]
    reading.stretches = []
    sentence.drop(*noes, *sentence.take_all("ACTIVE | TOPIC:track"))


def _read_starts_and_stops(reading: Reading, days: Days, stretch: Stretch) -> None:
    sentence = reading.sentence
    found = sentence.find("STOPPED | TOPIC:span | NEW")
    if not found:
        return
    (word,) = found.tokens
    if word.tag == "TOPIC" and not sentence.said(word).lower().startswith(_STARTS):
        return
    start = days.ends(stretch.when).start
    if start <= days.calendar.first_day:
        reading.refuse("The data has no earlier days, so I cannot tell what {} applies to.", word)
        return
    key, before = _delivery(reading), When(end=start - timedelta(1))
    if word.tag == "STOPPED":
        lately = stretch.when if stretch.token.value in ("bound", "since") else When(last_days=1)
        eve = before if lately is stretch.when else When(start - timedelta(1))
        tests = [Threshold(key, ">", 0, when=eve), Threshold(key, "=", 0, when=lately)]
    else:
        tests = [Threshold(key, ">", 0, when=stretch.when), Threshold(key, "=", 0, when=before)]
    reading.draft.having += tests
    reading.stretches = []
    sentence.drop(word)
