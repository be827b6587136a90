"""Words for columns, as this data has them: "campaigns" are orders where there are only orders."""

import re
from dataclasses import replace

from plait.campaigns.catalogue.words import plain_words, singular
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Token

_STAND_INS = {
    "campaign": ("order",),
    "order": ("campaign",),
    "banner": ("creative", "size"),
    "creative": ("size",),
    "audience": ("line_item",),
    "place": ("region",),
    "client": ("advertiser",),
    "channel": ("network",),
    "network": ("channel",),
}
_ALL_OF = ("all ", "my ", "our ", "the ")
_KEYWORD = ("keyword", "kw", "kwd")
_SAID_ALOUD = ("audience", "creative")
_NARROWING_NOUNS = (
    "type",
    "types",
    "kind",
    "kinds",
    "category",
    "status",
    "version",
    "versions",
    "group",
    "groups",
)


def read_columns(reading: Reading) -> None:
    sentence = reading.sentence
    for found in sentence.each("(column=COLUMN) (noun=FILLER:plain)"):
        is_narrower = sentence.said(found["noun"]).lower() in _NARROWING_NOUNS and not found["noun"].fits
        if (
            is_narrower
            and found["column"].value
            not in (
                "audience",
                "demographic",
                "gender",
                *reading.catalogue.extras,
            )
            and not reading.had("TOPIC")
            and sentence.touch(*found.tokens)
        ):
            reading.refuse("The data has no column for {}.", *found.tokens)
    for found in sentence.each("(verb=BY:split) .*? (down=MOVE:down)"):
        if sentence.said(found["verb"]).lower() == "break":
            sentence.drop(found["down"])
    for token in [token for token in sentence.tokens if token.tag == "COLUMN"]:
        sentence.reread(token, _as_held(reading, token))
    for found in sentence.each("(pronoun=PRONOUN) (column=COLUMN)"):
        is_pointed_at = sentence.said(found["pronoun"]).lower() in (
            "that",
            "those",
            "these",
        ) and sentence.touch(*found.tokens)
        if is_pointed_at and reading.earlier:
            sentence.drop(found["column"])
    for found in sentence.each("(count=NUMBER:) (column=COLUMN)"):
        # "All 9 orders" narrows nothing, if there are nine.
        column, is_ours = (
            found["column"].value,
            sentence.text[: found["count"].start].lower().endswith(_ALL_OF),
        )
        if (
            is_ours
            and column in reading.catalogue.columns()
            and len(reading.catalogue.values(column)) == found["count"].number
        ):
            sentence.drop(found["count"])


def _as_held(reading: Reading, token: Token) -> Token:
    catalogue, key = reading.catalogue, token.value
    held = catalogue.columns()
    said = reading.sentence.said(token)
    if said.lower() == "ios" and said != "IOs" and (said == "iOS" or "order" not in held):
        return replace(token, tag="NAME" if token.fits else "UNKNOWN", value="")
    if key == "orders":
        is_any_one = reading.sentence.text[: token.start].lower().split()[-1:] == ["an"]
        is_any_one = is_any_one or reading.sentence.has("METRIC TO COLUMN:orders")
        is_level = (
            "order" in held
            or "conversions" not in catalogue.measures
            or not (token.plural or reading.had("PER") or is_any_one)
        )
        return (
            replace(token, value="order" if "order" in held else "campaign")
            if is_level
            else replace(token, tag="METRIC", value="purchase")
        )
    if key == "platform" and len(catalogue.values("platform")) == 1 and "network" in held:
        return replace(token, value="network")
    if key == "channel" and "channel" not in held and len(catalogue.values("platform")) > 1:
        return replace(token, value="platform")
    if (
        key == "audience"
        and key not in held
        and not {"age", "gender"}.isdisjoint(held)
        and "line_item" not in held
    ):
        return replace(token, value="demographic")
    if key in held:
        return token
    word = singular(said.lower())
    own = [c for c in held if c in catalogue.extras and word in _nouns_of(catalogue.label(c))]
    if len(own) == 1:  # A "format" is a size, unless the data has no sizes and has an "Ad format".
        return replace(token, value=own[0])
    if key == "keyword" and word in _KEYWORD and {"targeting", "match_type"} <= set(held):
        reading.assumptions.append("Keywords are taken from the Targeting column.")  # As Amazon heads them.
        return replace(token, value="targeting")
    stand_in = next((column for column in _STAND_INS.get(key, ()) if column in held), None)
    if stand_in and key in _SAID_ALOUD:
        note = f"The data has no {key} column, so its {catalogue.label(stand_in)}s stand in."
        reading.assumptions.append(note)
    return replace(token, value=stand_in or {"banner": "creative", "place": "region"}.get(key, key))


def _nouns_of(header: str) -> list[str]:
    """What a header is a kind of. "Country/Region" and "Country or Region" have two such nouns."""
    return [noun for part in re.split("/| or ", header) for noun in plain_words(part)[-1:]]
