"""Metrics made of two: "cost per lead", "revenue less spend", "likes and comments combined"."""

import re
from dataclasses import replace

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Token

_VIEWS = ("view", "play")
_ADDS = re.compile(r"\b(?:plus|combined|together|added up|summed|sum of)\b", re.IGNORECASE)


def read_pairs(reading: Reading) -> None:
    _read_joined(reading)
    _read_sums(reading)
    _read_qualified_ratios(reading)


def joined(catalogue: Catalogue, left: str, operator: str, right: str) -> str | None:
    formula = catalogue.formula(f"{left} {operator} {right}")
    return formula.key if formula else None


def is_money(reading: Reading, token: Token) -> bool:
    formula = reading.catalogue.formula(token.value)
    return formula is not None and formula.unit == "money"


def _read_joined(reading: Reading) -> None:
    sentence, catalogue = reading.sentence, reading.catalogue

    def join(tokens: list[Token], left: str, operator: str, right: str) -> None:
        if left != right and (key := joined(catalogue, left, operator, right)):
            sentence.merge(tokens, "METRIC", key)

    for found in sentence.each("(term=METRIC) (a=METRIC) (by=(CMP | PER:)) (b=METRIC)"):
        # In "completion rate (views over impressions)" the brackets say what the term means.
        is_bracketed = sentence.text[found["term"].end : found["a"].start].strip() == "("
        divides = found["by"].tag == "PER" or sentence.said(found["by"]).lower() == "over"
        if is_bracketed and divides and reading.is_ratio(found["term"].value):
            join(found.tokens, found["a"].value, "/", found["b"].value)
    for found in sentence.each("(a=METRIC) (NOT:minus | MORE:lowest | BOUND:after) TOTAL? (b=METRIC)"):
        if found["b"].value == "spend" or (
            found.tagged("NOT") and is_money(reading, found["a"]) == is_money(reading, found["b"])
        ):
            join(found.tokens, found["a"].value, "-", found["b"].value)
    for found in sentence.each("COMPARE BETWEEN TOTAL? (a=METRIC) AND: TOTAL? (b=METRIC)"):
        a, b = sorted((found["a"], found["b"]), key=lambda token: token.value == "spend")
        if is_money(reading, a) == is_money(reading, b):
            join(found.tokens, a.value, "-", b.value)
    for found in sentence.each("(a=METRIC) TO (b=METRIC) (RATIO | METRIC:cvr)"):
        a, b = found["a"], found["b"]
        top, bottom = (a, b) if is_money(reading, a) or is_money(reading, b) else (b, a)
        rate = catalogue.formula(f"{top.value} / {bottom.value}")
        if top is b and rate and rate.unit == "ratio":  # "Leads to clicks" cannot be a step down the funnel.
            top, bottom = a, b
        join(found.tokens, top.value, "/", bottom.value)
    for found in sentence.each("RATIO IN:of (a=METRIC) TO (b=METRIC)"):
        join(found.tokens, found["a"].value, "/", found["b"].value)
    for found in sentence.each("(RATIO | METRIC:cvr) FROM (a=METRIC) TO (b=METRIC)"):
        join(found.tokens, found["b"].value, "/", found["a"].value)
    for found in sentence.each(
        "SHARE IN:of (a=METRIC) (IN | TO | PRONOUN | ASK | TOPIC:performance)* (b=METRIC)"
    ):
        if not (is_money(reading, found["a"]) or is_money(reading, found["b"])):
            join(found.tokens, found["b"].value, "/", found["a"].value)
    for found in sentence.each("(a=METRIC) (SHARE | RELATIVE:percent) IN:of TOTAL? (b=METRIC)"):
        is_as_a_share = sentence.text[: found.tokens[1].start].endswith(" as a ")
        if sentence.said(found.tokens[1]).lower() != "share" or is_as_a_share:
            join(found.tokens, found["a"].value, "/", found["b"].value)
    for found in sentence.each("(a=METRIC)? PER:money"):
        join(found.tokens, found["a"].value if found.get("a") else catalogue.value, "/", "spend")
    for found in sentence.each(
        "(a=METRIC) ASK:yesno? PER: CURRENCY? (size=NUMBER) CURRENCY? IN:of? (b=METRIC)?"
    ):
        size = found["size"]
        is_an_amount = size.value or found.tagged("CURRENCY")
        right = found["b"].value if found.get("b") else "spend" if is_an_amount else "impressions"
        join(found.tokens, found["a"].value, "/", right if size.number == 1 else f"{size.number:.0f} {right}")
    for found in sentence.each("METRIC:cpm (b=METRIC)"):
        if sentence.touch(*found.tokens) and " per " in sentence.said(found.tokens[0]):
            join(found.tokens, "spend", "/", f"1000 {found['b'].value}")
    for found in sentence.each("(a=METRIC) ASK:yesno? PER: (b=METRIC)"):
        join(found.tokens, found["a"].value, "/", found["b"].value)
    apart = "(IN | FROM | NAME | PERIOD | COLUMN | AVERAGE | ASK:yesno | PRONOUN | END | MORE)*"
    for found in sentence.each(f"(a=METRIC) {apart} (per=PER) (b=METRIC)"):
        a, per, b = found["a"], found["per"], found["b"]
        is_a_price = any(token.value in ("cheap", "dear") for token in found.tokens)
        if a.value == "spend" or not (per.value or is_a_price):
            _join_apart(reading, a, per, b)
    for found in sentence.each("PER: (b=METRIC)"):
        join(found.tokens, "spend", "/", found["b"].value)
    _read_prices(reading)
    _read_listed_prices(reading)
    for found in sentence.each("(a=METRIC) RATIO"):
        key = found["a"].value
        if sentence.said(found.tokens[1]).lower().startswith("ratio") and len(reading.mentions) > 1:
            continue  # It is the ratio of one item to another.
        if sentence.said(*found.tokens).lower().split() in (["return", "rate"], ["return", "rates"]):
            reading.refuse("The data has no column of returned orders, so {} cannot be given.", *found.tokens)
        elif key == "spend":
            sentence.merge(found.tokens, "METRIC", "run_rate")
        elif not reading.is_ratio(key) and sentence.touch(*found.tokens):
            is_of_views = any(word in key for word in (*_VIEWS, "engagement", "interaction"))
            is_of_views = is_of_views and "page" not in key  # A page is viewed after the click.
            base = "impressions" if is_of_views else "conversions" if "approved" in key else "clicks"
            join(found.tokens, key, "/", base)


def _join_apart(reading: Reading, top: Token, per: Token, bottom: Token) -> None:
    """As in "which is clicked most per impression?". The words between the two stay where they are."""
    key = joined(reading.catalogue, top.value, "/", bottom.value)
    if key and top.value != bottom.value:
        reading.sentence.put(replace(top, value=key), [top, per, bottom])


def _read_qualified_ratios(reading: Reading) -> None:
    """A "trial CPA" is the cost of a trial, and not the trials beside the CPA."""
    sentence, catalogue = reading.sentence, reading.catalogue
    for found in sentence.each("(event=METRIC) (ratio=METRIC:cpa/cvr/roas) (?!METRIC)"):
        event = found["event"]
        is_one = not event.plural and sentence.text[event.end : found["ratio"].start] == " "
        if not is_one or event.value not in catalogue.extras or is_money(reading, event):
            continue
        if found["ratio"].value == "cpa" and (key := joined(catalogue, "spend", "/", event.value)):
            sentence.merge(found.tokens, "METRIC", key)
        else:
            reading.refuse('I do not know what {} is made of. Say it as in "leads per click".', *found.tokens)


def _read_listed_prices(reading: Reading) -> None:
    """ "Cost per click and lead" says "cost per" once for both."""
    sentence = reading.sentence
    for found in sentence.each("(price=METRIC) AND:/or (event=METRIC) (?!METRIC | RATIO | ASK:count)"):
        event = found["event"]
        is_a_price = sentence.said(found["price"]).lower().startswith("cost per")
        is_one = not (event.plural or is_money(reading, event) or reading.is_ratio(event.value))
        if is_a_price and is_one and (key := joined(reading.catalogue, "spend", "/", event.value)):
            sentence.merge([event], "METRIC", key)


def _read_sums(reading: Reading) -> None:
    """ "Likes and comments combined" are one figure. With two items or periods, it is those that are combined."""
    sentence, catalogue = reading.sentence, reading.catalogue
    if reading.mentions[1:] or sentence.has("PERIOD .* PERIOD"):
        return
    for found in sentence.each("(TOTAL IN:of)? (a=METRIC) AND: (b=METRIC) TOTAL?"):
        a, b = found["a"], found["b"]
        key = joined(catalogue, a.value, "+", b.value)
        is_income = not {a.value, b.value}.isdisjoint((catalogue.value, "revenue"))
        are_alike = is_money(reading, a) == is_money(reading, b) and not is_income
        if not (key and are_alike and _ADDS.search(sentence.said(*found.tokens))):
            continue
        if sentence.has("METRIC .* METRIC .* METRIC"):
            reading.refuse("I can add up two metrics, and no more, so I cannot give {}.", *found.tokens)
        else:
            sentence.merge(found.tokens, "METRIC", key)


def _read_prices(reading: Reading) -> None:
    """ "What does a lead cost?" and "the cheapest clicks" are both about spend over a count."""
    sentence = reading.sentence
    patterns = (
        "(each=PER:each)? (b=METRIC) (cost=METRIC:spend)",
        "(cost=METRIC:spend) (IN | TO | PRONOUN | END | MORE)* (each=PER:each)? (b=METRIC)",
    )
    for pattern in patterns:
        for found in sentence.each(pattern):
            counted = found["b"]
            opening = sentence.text[: counted.start].lower().split()[-1:]
            is_one = opening in (["a"], ["an"], ["each"], ["one"], ["every"], ["average"], ["single"])
            is_cost = sentence.said(found["cost"]).lower().startswith(("cost", "pa"))
            # "What do clicks cost?" may mean each or all of them, and the ratio is shown with both its sums.
            is_its_subject = opening in (["do"], ["did"], ["are"], ["were"], ["the"], ["our"], ["for"])
            is_many = counted.plural and is_its_subject and reading.opens_with("ASK:what/amount ASK:yesno")
            is_many = is_many and not (is_money(reading, counted) or reading.is_ratio(counted.value))
            if (
                (is_many or (is_one and not counted.plural))
                and is_cost
                and (key := joined(reading.catalogue, "spend", "/", counted.value))
            ):
                key = "cpm" if is_many and key.endswith("impressions") else key
                ends = [*found.tagged("END"), *found.tagged("MORE")]  # "Which pays the most for a lead?"
                price = replace(counted, value=key, start=counted.start if ends else found.tokens[0].start)
                sentence.put(
                    replace(price, end=found.tokens[-1].end), [t for t in found.tokens if t not in ends]
                )
    prices = "(END:cheap/dear | MORE:cheap/dear | CMP:cheaper/dearer)"
    for pattern in (
        f"{prices} (IN | BY | TO)? (b=METRIC)",
        f"(b=METRIC) ASK? {prices}",
        f"{prices} ASK:yesno (b=METRIC)",
        "(b=METRIC) (IN | FROM | NAME | COLUMN | ASK)* (move=MOVE:better/worse)",
    ):
        for found in sentence.each(pattern):
            move = found.get("move")
            if move and not sentence.said(move).lower().endswith(("cheaper", "expensive", "pricier")):
                continue
            if not is_money(reading, found["b"]):
                key = (
                    "cpm"
                    if found["b"].value in ("impressions", "reach")
                    else joined(reading.catalogue, "spend", "/", found["b"].value)
                )
                sentence.put(replace(found["b"], value=key or found["b"].value), [found["b"]])
