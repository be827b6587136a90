"""Amounts as people write them: 1,200, $2k, 1.5 million, 20%, 3x, half."""

import re
from typing import NamedTuple

_SMALL = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty"""
_TENS = "thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split(), 1)} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 3)
}
_FRACTIONS = {
    "half": 1 / 2,
    "third": 1 / 3,
    "quarter": 1 / 4,
    "fifth": 1 / 5,
    "tenth": 1 / 10,
    "two thirds": 2 / 3,
    "three quarters": 3 / 4,
}
_SIZES = {
    "hundred": 1e2,
    **dict.fromkeys(("k", "thousand", "grand"), 1e3),
    **dict.fromkeys(("lakhs", "lakh", "lac"), 1e5),
    **dict.fromkeys(("million", "mm", "mn", "m"), 1e6),
    **dict.fromkeys(("crores", "crore"), 1e7),
    **dict.fromkeys(("billion", "bn"), 1e9),
}
_SIGNS = {"r$": "BRL", "us$": "USD", "c$": "CAD", "$": "$", "\u20ac": "EUR", "\u00a3": "GBP", "\u20b9": "INR"}
_SIZE = "|".join(_SIZES)
_AMOUNT = re.compile(
    rf"(?P<minus>(?<!\S)-)?(?P<sign>(?:r|us|c)?\$|[\u20ac\u00a3\u20b9])? ?"
    rf"(?:(?P<digits>\d{{1,15}}(?:[.,]\d+)*|\.\d+)|(?P<word>{'|'.join(NUMBER_WORDS)}|an?(?= (?:{_SIZE})\b))\b)"
    rf"(?: ?(?P<size>{_SIZE})\b)?(?: ?(?P<unit>%|percent\b|per cent\b|x\b|times\b|cents?\b|[\u20ac\u00a3]))?(?![^\W_])"
)
_FRACTION = re.compile(r"(?:an? |one )(half|third|quarter|fifth|tenth)\b|(half|two thirds|three quarters)\b")


class Amount(NamedTuple):
    end: int
    number: float
    unit: str
    """"%" (the number is then a fraction), "x", a currency's code, "$", or nothing."""


def amount_at(folded: str, at: int) -> Amount | None:
    """The amount that starts at offset `at`, or whose sign stands just before it."""
    if fraction := _FRACTION.match(folded, at):
        return Amount(fraction.end(), _FRACTIONS[fraction[1] or fraction[2]], "%")
    lead = re.search(r"(?:(?<!\S)-)?(?:[\u20ac\u00a3\u20b9] ?|(?<![\w.])\.)?$", folded[max(0, at - 3) : at])
    match = _AMOUNT.match(folded, at - len(lead[0] if lead else "")) or _AMOUNT.match(folded, at)
    if not match:
        return None
    number = _digits(match["digits"]) if match["digits"] else float(NUMBER_WORDS.get(match["word"], 1))
    if number is None:
        return None
    number *= _SIZES.get(match["size"], 1) * (-1 if match["minus"] else 1)
    unit = match["unit"] or ""
    if unit.startswith(("%", "per")):
        return Amount(match.end(), number / 100, "%")
    if unit.startswith("cent"):
        return Amount(match.end(), number / 100, "")
    return Amount(
        match.end(), number, "x" if unit in ("x", "times") else _SIGNS.get(match["sign"] or unit, "")
    )


def _digits(text: str) -> float | None:
    """A comma groups thousands, as in English, unless it can only be a decimal mark."""
    if re.fullmatch(r"\d+(?:\.\d{3})*,\d\d?|0,\d+|\d{1,3}(?:\.\d{3}){2,}", text):
        text = text.replace(".", "").replace(",", ".")
    try:
        return float(text.replace(",", ""))
    except ValueError:
        return None
