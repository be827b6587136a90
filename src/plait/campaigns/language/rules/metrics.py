"""Words for metrics, as this data has them: "leads" may be its conversions, or a column of their own."""

import re
from dataclasses import replace

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.words import plain_words, singular
from plait.campaigns.language.draft import Mention, Reading
from plait.campaigns.language.rules.pairs import is_money, joined, read_pairs
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.steps import Filter

_EVENTS = {
    "purchase": {"purchase", "order", "transaction", "sale", "compra", "achat", "kaufe"},
    "lead": {"lead", "cadastro", "prospect"},
    "install": {"install", "download"},
    "signup": {"signup", "sign", "registration"},
    "conversation": {"conversation", "conversa", "conversacione"},
}
# Each is filler elsewhere, and before "cost" names a cost that is not the spend.
_OTHER_COSTS = ("data", "net", "gross")
_PEOPLE = ("customer", "user", "visitor", "viewer", "person")


_DELIVERS_AT_ALL = "ASK:count/which COLUMN ASK:yesno TOPIC:track (IN? PERIOD | IN NAME)* AND? $"
_MONEY_GOES = re.compile(
    r"\b(?:went|go(?:es|ing|ne)?|put|bl[eo]wn?|s[au]nk|poured|thr[eo]wn?) (?:to|on|into|towards?)\b"
)


def read_metrics(reading: Reading) -> None:
    sentence = reading.sentence
    _read_words_of_two_senses(reading)
    for found in sentence.each("(PER | AVERAGE) (who=FILLER:plain) METRIC:spend"):
        if sentence.said(found["who"]).lower() in _PEOPLE:
            reading.refuse(
                'The data does not count each {}. Name what it does, as in "cost per click".', found["who"]
            )
    for found in sentence.each("(kind=FILLER:plain) METRIC:spend"):
        if sentence.said(found["kind"]).lower() in _OTHER_COSTS and sentence.touch(*found.tokens):
            reading.refuse("The data has no column for {}.", *found.tokens)
    for found in sentence.each("METRIC:spend METRIC:spend | LEFT LEFT"):
        sentence.drop(found.tokens[1])
    for found in sentence.each("(people=FILLER:plain) METRIC:reach"):
        sentence.drop(found["people"])
    for found in sentence.each("(verb=METRIC:converting) TO METRIC"):
        sentence.drop(found["verb"])  # Trials "convert to" subscriptions, which need not be the conversions.
    for token in [token for token in sentence.tokens if token.tag == "METRIC"]:
        if key := _key(reading, token):
            sentence.put(replace(token, value=key), [token])
    for found in sentence.each("(verb=METRIC:spend) IN: (cost=METRIC)"):
        # In "what did we pay in fees?" the first is only the verb.
        if found["cost"].value in reading.catalogue.extras and is_money(reading, found["cost"]):
            sentence.drop(found["verb"])
    read_pairs(reading)
    for found in sentence.each("(metric=METRIC) (noun=FILLER:plain)"):
        is_another = sentence.said(found["noun"]).lower() in (
            "value",
            "type",
            "types",
            "time",
        ) and sentence.touch(*found.tokens)
        if (
            is_another
            and not reading.is_ratio(found["metric"].value)
            and not is_money(reading, found["metric"])
        ):
            reading.refuse("The data has no column for {}.", *found.tokens)


def _read_words_of_two_senses(reading: Reading) -> None:
    sentence = reading.sentence
    is_the_header = [header.lower() for header in reading.catalogue.headers("conversions")] == ["results"]
    for found in sentence.each("(lead=.)? (word=TOPIC:performance/track)"):
        said, lead = sentence.said(found["word"]).lower(), found.get("lead")
        is_counted = lead is not None and (
            lead.tag in ("PER", "CMP", "NUMBER", "NOT", "SHARE")
            or lead.value in ("count", "highest", "lowest")
        )
        if said == "results" and (is_counted or (is_the_header and sentence.has("BY | END | CMP | TOTAL"))):
            sentence.merge([found["word"]], "METRIC", "conversions")
        elif (
            said.startswith("deliver")
            and sentence.has("METRIC")
            and sentence.has("ASK:count/amount | END | BY | CMP")
        ):
            sentence.drop(found["word"])
        elif said == "delivering" and sentence.has(_DELIVERS_AT_ALL):
            sentence.merge([found["word"]], "ACTIVE")
        elif said == "deliver" and sentence.has("^ ASK:what ASK:yesno") and not sentence.has("NEED | WOULD"):
            sentence.merge(
                [found["word"]], "TOPIC", "performance"
            )  # "What did it deliver?" is not about pacing.
    earns = re.search(r"\b(?:make|made|bring in|brought in)\b", sentence.text.lower())
    spends = _MONEY_GOES.search(sentence.text.lower())
    if spends and sentence.has("ASK:amount") and not sentence.has("METRIC | BUDGET | NUMBER | LEFT"):
        sentence.put(Token("METRIC", "spend", spends.start(), spends.start() + 1), [])
    if earns and (asked := sentence.find("ASK:amount (METRIC:spend)?")):
        is_of_money = not asked.tagged("METRIC") or sentence.said(asked.tokens[-1]).lower() == "money"
        if is_of_money and not [
            token for token in sentence.tokens if token.tag == "METRIC" and token not in asked.tokens
        ]:
            sentence.put(Token("METRIC", "revenue", *earns.span()), asked.tagged("METRIC"))


def _key(reading: Reading, token: Token) -> str | None:
    catalogue, sentence, word = reading.catalogue, reading.sentence, token.value
    position = sentence.tokens.index(token)
    before = sentence.tokens[position - 1] if position else None
    if word.startswith("cost per "):
        event = _event(reading, token, word.removeprefix("cost per "))
        return event and joined(catalogue, "spend", "/", event)
    if word == "sales":
        is_counted = before is not None and (
            before.tag == "PER" or before.value in ("count", "cheap", "dear")
        )
        if catalogue.value in catalogue.measures and not is_counted:
            return catalogue.value
        if word in catalogue.measures and catalogue.value != word:
            return word
        return _event(reading, token, "purchase")
    if word in _EVENTS and word not in catalogue.measures:
        return _event(reading, token, word)
    if word == "conversion_value" or (word == "revenue" and word not in catalogue.measures):
        return catalogue.value
    if word == "cpv" and "cpcv" not in sentence.said(token).lower() and (views := _counted_views(catalogue)):
        return joined(catalogue, "spend", "/", views[0])
    if word == "ipm":
        installs = _event(reading, token, "install")
        return installs and joined(catalogue, installs, "/", "1000 impressions")
    if word == "unviewable":
        return joined(catalogue, "measurable_impressions", "-", "viewable_impressions") or word
    if word == "converting":
        asks_how_well = sentence.has(
            "END:best/worst | MORE:best/worst | CMP:better/worse | LOOSE:good/bad | RATIO"
        )
        said = sentence.text[: token.end].lower()
        asks_how_well = asks_how_well or said.endswith(("highest converting", "lowest converting"))
        return "cvr" if asks_how_well and "clicks" in catalogue.measures else "conversions"
    if word == "cost_each":
        return _cost_each(reading, token)
    if word == "hook_rate":
        return _hook_rate(reading, token)
    if word == "views" and word not in catalogue.measures:
        return _views(reading, token)
    return word


def _event(reading: Reading, token: Token, kind: str) -> str | None:
    """Purchases are the conversions only if the data says so, or says nothing of what those are."""
    catalogue, words = reading.catalogue, _EVENTS[kind]

    def is_of_the_kind(text: str) -> bool:
        return not words.isdisjoint(map(singular, plain_words(text)))

    if any(map(is_of_the_kind, catalogue.headers("conversions"))):
        return "conversions"
    own = [
        key
        for key, column in catalogue.extras.items()
        if column.kind in ("count", "rate")
        and not column.key.startswith(("cost", "custo"))
        and is_of_the_kind(column.header)
    ]
    if own:
        return min(own, key=lambda key: (catalogue.extras[key].kind == "rate", len(key)))
    types = catalogue.values("result_type") if "result_type" in catalogue.columns() else ()
    if fitting := tuple(filter(is_of_the_kind, types)):
        if len(fitting) < len(types):
            reading.mentions.append(Mention(token, Filter("result_type", fitting)))
        return "conversions"
    others = [other for other, its_words in _EVENTS.items() if its_words & catalogue.counted_events]
    if "conversions" not in catalogue.measures:
        reading.refuse(
            f"{{}} cannot be given: the data has no conversions column, nor one for {kind}s.", token
        )
    elif others or types:
        counted = " and ".join(types or [f"{other}s" for other in others])
        reading.refuse(f"{{}} cannot be given: the data counts {counted}, not {kind}s.", token)
    else:
        reading.assumptions.append(
            f"The data does not say what its conversions are; they are taken as {kind}s."
        )
        return "conversions"
    return None


def _counted_views(catalogue: Catalogue) -> list[str]:
    """The platform's own count of views, which need not be completed ones."""
    return [
        key for key in ("trueview_views", "video_views", "views", "thruplays") if key in catalogue.measures
    ]


def _views(reading: Reading, token: Token) -> str | None:
    catalogue = reading.catalogue
    held = [
        key
        for key in (*_counted_views(catalogue), "video_starts", "video_completes")
        if key in catalogue.measures
    ]
    if not held:
        reading.refuse("{} cannot be given: the data has no column of views.", token)
        return None
    reading.assumptions.append(f"Views are taken to mean {catalogue.label(held[0])}.")
    return held[0]


def _cost_each(reading: Reading, token: Token) -> str | None:
    """The cost of one of what the last question counted."""
    counted = reading.earlier.metrics[:1] if reading.earlier else []
    if counted and counted != ["spend"] and (key := joined(reading.catalogue, "spend", "/", counted[0])):
        return key
    reading.refuse('The cost of what? Say it in place of {}, as in "cost per click".', token)
    return None


def _hook_rate(reading: Reading, token: Token) -> str | None:
    short_plays = [
        key for key in reading.catalogue.measures if re.match(r"[23]_second.*(?:play|view)s$", key)
    ]
    if not short_plays:
        reading.refuse("{} cannot be given: the data has no column of 3-second plays.", token)
        return None
    return joined(reading.catalogue, short_plays[0], "/", "impressions")
