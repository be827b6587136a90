"""Names and parts of names: which column each is of, and whether it is kept or left out.

The worst mistake is to answer about the wrong items. So a name that fits nothing is never dropped, and one
that fits several is said to.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise

from plait.campaigns.catalogue.values import pieces, squash
from plait.campaigns.catalogue.words import singular
from plait.campaigns.data import DIMENSIONS, LEVELS
from plait.campaigns.language.draft import Mention, Reading
from plait.campaigns.language.tokens import Fit, Found, Sentence, Token
from plait.campaigns.plan.steps import Filter

_LISTED = "(AND:/or/comma | VS)"
_COULD_BE_A_NAME = (
    "LOOSE",
    "ACTIVE",
    "NEW",
    "TOPIC",
    "METRIC",
    "COLUMN",
    "FILLER",
    "END",
    "MOVE",
    "NOT",
    "GOAL",
)
_NEGATION = "NOT:/non/except/without/minus"
# Words of these kinds are left out in silence where no rule takes them.
_IDLE = ("USED", "HELD", "ACTIVE", "LOOSE", "SHIFT", "FILLER")
_RAN = "ACTIVE | USED | METRIC:spend"
_MOST_SPELT_OUT = 3


def read_names(reading: Reading) -> None:
    _take_for_names(reading)
    sentence = reading.sentence
    for found in sentence.each("(noun=FILLER:plain) (name=NAME) | (after=NAME) (trailing=FILLER:plain)+"):
        sentence.drop(found.get("noun"), *found.groups["trailing"])
    sentence.take_all("FILLER:aside")
    nouns = _nouns(reading)
    negated = _negated(reading)
    names = [token for token in sentence.tokens if token.tag == "NAME"]
    reading.names = names
    columns = _columns(reading, names, nouns)
    for name in names:
        # "The Emotional campaigns vs Factual" says the noun once for both.
        shared = (
            nouns[other.start]
            for other in names
            if other.start in nouns and _are_listed(reading, name, other)
        )
        noun = nouns.get(name.start) or next(
            (each for each in shared if each.value == columns[name.start]), None
        )
        reading.mentions.append(_mention(reading, name, columns[name.start], noun, name.start in negated))
    _join_negations(reading, negated)
    for name in names:
        noun = nouns.get(name.start)
        if noun and _is_only_left_out(reading, noun, negated.get(name.start)):
            sentence.drop(noun)
        elif noun and noun in sentence.tokens and not _is_the_subject(reading, noun, columns[name.start]):
            sentence.put(replace(noun, tag="NOUN"), [noun])
    for found in sentence.each("(count=NUMBER:) (name=NAME)"):
        # "The two video ads" narrows no further, if there are two.
        fit = found["name"].fits[columns[found["name"].start]]
        if (
            sentence.text[: found["count"].start].lower().endswith(("the ", "our ", "all "))
            and len(fit.values) == found["count"].number
        ):
            sentence.drop(found["count"])
    for found in sentence.each("(name=NAME) (PRONOUN:that | IN:with | ASK:which) .*? (CMP | NOT)"):
        name = found["name"]  # "Videos with no purchases" are the ads that have the word in their name.
        said = sentence.said(name).lower()
        if name.start not in nouns and columns[name.start] in LEVELS and singular(said) != said:
            sentence.put(Token("NOUN", columns[name.start], name.start, name.end, plural=True), [name])
    sentence.drop(*names)
    sentence.take_all("NAMED")


def _is_only_left_out(reading: Reading, noun: Token, negation: int | None) -> bool:
    """In "the best campaign, except the video ads" the ads are not what is ranked. In "non-video ads" they are."""
    sentence = reading.sentence
    if negation is None or noun.start < negation or sentence.text[negation:].lower().startswith("non"):
        return False
    return any(token.tag in ("COLUMN", "UNIT") and token.start < negation for token in sentence.tokens)


def _is_the_subject(reading: Reading, noun: Token, column: str) -> bool:
    """In "how are the Spring audiences doing?" Spring is a campaign, and the question is about its audiences."""
    wholes = ("campaign", "order")
    is_of_its_parts = column in wholes and noun.plural and noun.value not in wholes
    return is_of_its_parts and reading.had("TOPIC") and not reading.had("METRIC")


def _take_for_names(reading: Reading) -> None:
    """Words of the lexicon, and numbers, are names where they stand as names do."""
    sentence, catalogue = reading.sentence, reading.catalogue

    def take(token: Token, fits: dict[str, Fit]) -> None:
        sentence.put(replace(token, tag="NAME", value="", fits=fits), [token])

    for found in sentence.each(f"(column=COLUMN) NAMED? (numbers=NUMBER: ({_LISTED}+ NUMBER:)*) (next=.)?"):
        column, following = found["column"].value, found.get("next")
        is_amount = following and following.tag in ("UNIT", "ORMORE", "END") and following.value != "date"
        if column in catalogue.columns() and not is_amount:
            for number in (token for token in found.groups["numbers"] if token.tag == "NUMBER"):
                said, index = sentence.said(number), catalogue.index(column)
                if whole := index.named(said):
                    take(number, {column: Fit(whole, True)})
                elif parts := index.containing(said):
                    take(number, {column: Fit(parts, False, (said,))})
                elif sentence.touch(found["column"], found.groups["numbers"][0]) and not number.fits:
                    reading.refuse(f"No {catalogue.label(column)} in the data is called {{}}.", number)
    for position, token in reversed(list(enumerate(sentence.tokens))):
        if token.fits and token.tag != "NAME" and (fits := _fits_as_a_name(reading, position)):
            take(token, fits)
    for token in list(
        sentence.tokens
    ):  # "High vs Low engagement": the rest of a list goes with its one name.
        if (
            token.fits
            and token.tag in ("LOOSE", "NUMBER", "ACTIVE")
            and (fits := _fits_with_its_list(reading, token))
        ):
            take(token, fits)


def _fits_as_a_name(reading: Reading, position: int) -> dict[str, Fit]:
    sentence = reading.sentence
    token = sentence.tokens[position]
    before = sentence.tokens[position - 1] if position else None
    after = sentence.tokens[position + 1] if position + 1 < len(sentence.tokens) else None
    said = sentence.said(token)
    whole = {column: fit for column, fit in token.fits.items() if fit.whole}
    if token.tag == "NUMBER":
        is_compared = before is not None and before.tag in ("CMP", "END", "BETWEEN", "EXTRA", "MOVE", "BY")
        has_a_twin = any(t is not token and not whole.keys().isdisjoint(t.fits) for t in sentence.tokens)
        is_compared = is_compared and not (has_a_twin and before is not None and before.tag == "CMP")
        is_id = said.isdigit() and len(said) > 2 and not said.endswith("00")
        return whole if is_id and not is_compared else {}
    if token.tag in _IDLE and token.value != "grammar" and _is_an_object(sentence, token, after):
        return dict(token.fits)
    if token.tag not in _COULD_BE_A_NAME or token.value in ("grammar", "except", "without", "non", ""):
        return whole if token.tag == "ACTIVE" else {} if token.tag != "NEW" else dict(token.fits)
    if before and before.tag == "NAMED" and sentence.touch(before, token):
        return dict(token.fits)
    is_determined = re.search(r"\b(?:the|our|on|for) $", sentence.text[: token.start].lower())
    if token.value == "span" and is_determined:  # "The launch" is a campaign, where "did it launch" is a day.
        return dict(token.fits)
    is_marked = said[0].isupper() and not said.isupper() and position > 0
    for noun in (after, before):
        if noun and noun.tag == "COLUMN" and noun.value in token.fits and token.tag != "END":
            first, second = sorted((noun, token), key=lambda each: each.start)
            is_plain = token.tag in ("LOOSE", "FILLER") and noun is after
            if sentence.touch(first, second) and (
                is_marked or (noun.value in whole and token.tag != "METRIC") or is_plain
            ):
                return {noun.value: token.fits[noun.value]}
    if token.tag == "LOOSE" and not (after and after.tag == "METRIC") and token.value in ("high", "low"):
        return whole
    is_led_in = before is not None and before.tag in ("IN", "NOT", "VS") and sentence.touch(before, token)
    if token.tag in ("METRIC", "COLUMN"):
        # "Spend on Leads" is about the campaign of that name, where "Spend and Leads" is two metrics.
        is_the_subject = is_marked and sentence.has("TOPIC | BUDGET") and not whole.keys().isdisjoint(LEVELS)
        is_of_it = is_marked and is_led_in and sentence.has("METRIC .* METRIC | TOPIC")
        # In "purchases for acquisition" one count cannot be for another, so the word is part of a name.
        is_for_it = (
            sentence.text[: token.start].lower().endswith((" for ", " on ", " in ")) and not token.plural
        )
        is_counted = token.value == "conversions" and any(
            t.tag == "METRIC" for t in sentence.tokens[:position]
        )
        if is_for_it and is_counted:
            return {column: fit for column, fit in token.fits.items() if column in LEVELS}
        return whole if is_the_subject or is_of_it else {}
    return whole if is_marked or (is_led_in and token.tag in ("LOOSE", "FILLER", "TOPIC")) else {}


def _is_an_object(sentence: Sentence, token: Token, after: Token | None) -> bool:
    """As "used" is in "spend on used", where it can only be part of a name such as Used Cars."""
    is_led_in = re.search(r"\b(?:on|for|from|vs|excluding) $", sentence.text[: token.start].lower())
    return is_led_in is not None and (
        after is None or after.tag in ("AND", "VS", "IN", "PERIOD", "BY", "BOUND")
    )


def _fits_with_its_list(reading: Reading, token: Token) -> dict[str, Fit]:
    tokens = reading.sentence.tokens
    position = tokens.index(token)
    for step in (-1, 1):
        near = [tokens[at] for at in (position + step, position + 2 * step) if 0 <= at < len(tokens)]
        if len(near) == 2 and near[0].tag in ("AND", "VS", "THAN") and near[1].tag == "NAME":
            return {column: fit for column, fit in token.fits.items() if fit.whole and column in near[1].fits}
    return {}


def _nouns(reading: Reading) -> dict[int, Token]:
    """By where a name starts, the word for a column that goes with it: "CTV line items", "ads called Hero"."""
    sentence, nouns = reading.sentence, dict[int, Token]()
    after = f"(names=NAME ({_LISTED}* NOT:non? NAME)*) (noun=COLUMN)"
    before = f"(noun=COLUMN) (PRONOUN:that | ASK:yesno/which | IN:with | NOT | NAMED)* (names=NAME ({_LISTED}+ NAME)*)"
    for pattern in (after, before):
        for found in sentence.each(pattern):
            names = [token for token in found.groups["names"] if token.tag == "NAME"]
            noun = found["noun"]
            if pattern is before and noun.value not in names[0].fits:
                continue
            if pattern is after and not sentence.touch(names[-1], noun):
                continue
            for name in names:
                nouns.setdefault(name.start, noun)
    return nouns


def _negated(reading: Reading) -> dict[int, int]:
    """By where a name starts, where the word that negates it does."""
    sentence, negated = reading.sentence, dict[int, int]()
    for found in sentence.each("(first=NAME) COLUMN? METRIC? (minus=NOT:minus) (METRIC | IN)* (second=NAME)"):
        one, other = found["first"].fits, found["second"].fits
        shared = [set(one[column].values) & set(other[column].values) for column in one.keys() & other.keys()]
        if shared and not any(shared):  # There is nothing to leave out, so it subtracts.
            sentence.reread(found["minus"], replace(found["minus"], tag="VS", value=""))
    for found in sentence.each("(COLUMN | WHOLE) (but=AND:but) COLUMN? NAME"):
        sentence.merge([found["but"]], "NOT", "except")
    for found in sentence.each("AND:comma/but (no=NOT:no) NAME COLUMN? AND? $"):  # "On mobile, no brand".
        sentence.merge([found["no"]], "NOT", "except")
    for found in sentence.each("NOT:except/without (spend=METRIC:spend) (IN | FROM) COLUMN? NAME"):
        if sentence.has("METRIC .* METRIC"):
            sentence.drop(found["spend"])
    for found in chain(
        sentence.each(f"ASK:which/count NAME* COLUMN ~ (absent=NOT: ({_RAN} | ASK:yesno) IN:? NAME)"),
        sentence.each(f"^ ASK? NAME* COLUMN ~ (absent=NOT: ({_RAN}) IN:? NAME)"),
    ):
        # Leaving mobile out would list the ads that also ran elsewhere, which is another question.
        reading.refuse(
            "I cannot list what has {}. Ask which have, or for a breakdown.", *found.groups["absent"]
        )
    filling = "(IN | FROM | COLUMN | NAMED | ASK | TO | ACTIVE)*"
    listed = "NAME (COLUMN? (AND:/or/comma | NOT:)* NAME)*"
    before, after = f"(no={_NEGATION}) {filling} (names={listed})", f"(names={listed}) COLUMN? (no=NOT:after)"
    for found in chain(sentence.each(before), sentence.each(after)):
        names = [token for token in found.groups["names"] if token.tag == "NAME"]
        names = _before_the_question(sentence, found, names)
        # "Not video, images" puts one thing in the place of another.
        is_a_correction = found["no"].value == "" and [t.value for t in found.tagged("AND")] == ["comma"]
        for name in names[:1] if found["no"].value == "non" or is_a_correction else names:
            negated[name.start] = found["no"].start
        sentence.drop(found["no"], *(token for token in found.groups["names"] if token.tag == "NOT"))
    return negated


def _before_the_question(sentence: Sentence, found: Found, names: list[Token]) -> list[Token]:
    """In "excluding Leeds, Brand spend" the list ends at the comma, and Brand is what is asked about."""
    following = sentence.after(found.tokens[-1])
    commas = [token for token in found.tagged("AND") if token.value == "comma"]
    is_fronted = not any(token.tag == "METRIC" and token.start < names[0].start for token in sentence.tokens)
    if not (commas and is_fronted and following and following.tag in ("METRIC", "VS", "COLUMN", "SHARE")):
        return names
    asked = [name for name in names if name.start > commas[-1].start]
    is_of_another_kind = asked and names[0].fits.keys().isdisjoint(asked[0].fits)
    return names[: -len(asked)] if is_of_another_kind else names


def _columns(reading: Reading, names: Sequence[Token], nouns: dict[int, Token]) -> dict[int, str]:
    """A name is of its noun's column; or else of one that the names listed with it share; or else the likeliest."""
    chosen = {}
    for name in names:
        noun = nouns.get(name.start)
        listed = [other for other in names if other is not name and _are_listed(reading, name, other)]
        shared = [column for column in name.fits if listed and all(column in other.fits for other in listed)]
        if any(_is_spelt_so(reading, name, column) for column in name.fits):
            shared = [
                column for column in shared if name.fits[column].whole or _is_spelt_so(reading, name, column)
            ]
        if noun and noun.value in name.fits and not _is_better_elsewhere(name, noun):
            chosen[name.start] = noun.value
        else:
            everyone = [name, *listed] if shared else [name]
            chosen[name.start] = min(shared or name.fits, key=lambda c: _unlikeliness(reading, c, everyone))
    return chosen


def _is_better_elsewhere(name: Token, noun: Token) -> bool:
    """ "Search campaigns" are those of the type Search, even if one of them also has the word in its name."""
    is_a_kind = any(fit.whole and column not in LEVELS for column, fit in name.fits.items())
    return (
        noun.plural
        and is_a_kind
        and noun.value in LEVELS
        and not name.fits[noun.value].whole
        and name.value != "quoted"
    )


def _are_listed(reading: Reading, one: Token, other: Token) -> bool:
    first, second = sorted((one, other), key=lambda token: token.start)
    between = reading.sentence.between(first, second)
    # In "BLR and CHE CTV" the last word narrows both, where in "BLR CTV and CHE OTT" each has its counterpart.
    if len(reading.names) % 2:
        names = [first, *(token for token in between if token.tag == "NAME"), second]
        return all(_has_a_joint(reading.sentence.between(*pair)) for pair in pairwise(names))
    return _has_a_joint(between)


def _has_a_joint(tokens: Sequence[Token]) -> bool:
    return any(t.tag in ("AND", "VS", "THAN") or (t.tag == "CMP" and t.value != "=") for t in tokens)


def _is_spelt_so(reading: Reading, name: Token, column: str) -> bool:
    """ "YouTube" is the type "YouTube & partners" sooner than those names that happen to say "YT"."""
    return any(squash(reading.sentence.said(name)) in squash(value) for value in name.fits[column].values)


def _unlikeliness(reading: Reading, column: str, names: Sequence[Token]) -> tuple[int, ...]:
    catalogue, fits = reading.catalogue, [name.fits[column] for name in names]
    is_spelt_so = all(_is_spelt_so(reading, name, column) for name in names)
    narrows = any(len(fit.values) < len(catalogue.values(column)) for fit in fits)
    is_whole = all(fit.whole for fit in fits)
    is_a_field = column in DIMENSIONS or column in ("client", "platform")
    return (
        not is_whole,
        not narrows and (is_whole or not is_a_field),
        column == "keyword" and not is_whole,
        not (is_spelt_so or is_whole),
        catalogue.columns().index(column),
    )


def _mention(reading: Reading, name: Token, column: str, noun: Token | None, exclude: bool) -> Mention:
    catalogue, said = reading.catalogue, reading.sentence.said(name)
    fit, index = name.fits[column], catalogue.index(column)
    if reading.had("NAMED:start", "NAMED:end"):
        has_it = str.startswith if reading.had("NAMED:start") else str.endswith
        values = tuple(value for value in index.all if has_it(squash(value), squash(said)))
        if not values:
            reading.refuse(f"No {catalogue.label(column)}'s name has {{}} at that end.", name)
        return Mention(name, Filter(column, values, exclude=exclude))
    is_own_noun = noun is not None and noun.value == column
    is_plural = (noun is not None and noun.plural) or singular(said.lower()) != said.lower()
    wants_all = (
        (is_own_noun and is_plural) or reading.had("NAMED") or (column not in LEVELS and column != "keyword")
    )
    if fit.whole:
        wider = {value for part in fit.contains for value in index.containing(part)}
        if (
            wants_all
            and wider > set(fit.values)
            and (column in LEVELS or column == "keyword" or column in catalogue.extras)
        ):
            if is_own_noun and column not in LEVELS and not is_plural and name.value == "quoted":
                return Mention(name, Filter(column, fit.values, exclude=exclude))
            if all(
                set(index.containing(value)) >= {each}
                for each in wider - set(fit.values)
                for value in fit.values[:1]
            ) and (
                column in LEVELS
                or column == "keyword"
                or all("(" in each for each in wider - set(fit.values))
            ):
                return Mention(name, Filter(column, contains=fit.contains, exclude=exclude))
        return Mention(name, Filter(column, fit.values, exclude=exclude))
    if len(fit.values) == 1:
        return Mention(name, Filter(column, fit.values, exclude=exclude))
    exact = tuple(value for value in fit.values if index.is_spelt_out(value, said))
    # "Factual" alone is a family of campaigns, unless another of the family is named beside it.
    has_a_relative = any(
        token is not name
        and token.tag == "NAME"
        and column in token.fits
        and set(token.fits[column].values) < set(fit.values)
        for token in reading.sentence.tokens
    )
    is_one = is_own_noun or has_a_relative or len(pieces(said)) > 1 or reading.had("TOPIC", "BUDGET")
    if exact and len(exact) < len(fit.values) and is_one and not (wants_all or is_plural):
        others = len(fit.values) - len(exact)
        reading.assumptions.append(
            f"'{said}' is also part of {others} other {catalogue.label(column)} name{'s' * (others > 1)}, left out."
        )
        return Mention(name, Filter(column, exact, exclude=exclude))
    is_unclear = (
        column in ("campaign", "order")
        and not (is_plural or exclude)
        and len(fit.values) < len(index.all) + (len(index.all) <= _MOST_SPELT_OUT)
    )
    return Mention(name, Filter(column, contains=fit.contains, exclude=exclude), is_unclear)


def _join_negations(reading: Reading, negated: dict[int, int]) -> None:
    """ "Excluding BLR CTV" leaves out what is both, where "excluding BLR and CTV" leaves out each."""
    sentence, catalogue = reading.sentence, reading.catalogue
    left_out = [mention for mention in reading.mentions if mention.token.start in negated]
    for first, second in pairwise(left_out):
        is_one_name = negated[first.token.start] == negated[second.token.start] and not any(
            token.tag in ("AND", "NOT") and first.token.end <= token.start < second.token.start
            for token in sentence.original
        )
        if not is_one_name or first not in reading.mentions:
            continue
        shared = [
            column
            for column in catalogue.columns()
            if column in first.token.fits and column in second.token.fits
        ]
        both = [
            (c, tuple(v for v in first.token.fits[c].values if v in second.token.fits[c].values))
            for c in shared
        ]
        column, values = next((pair for pair in both if pair[1]), ("", ()))
        if not values:
            reading.refuse(
                "I cannot leave out {} as one thing. Leave out one of its parts, or each.",
                first.token,
                second.token,
            )
            continue
        reading.mentions.remove(first)
        reading.mentions[reading.mentions.index(second)] = Mention(
            second.token, Filter(column, values, exclude=True)
        )
