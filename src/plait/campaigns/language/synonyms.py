"""Other ways to say a value: "women" for F, "55 and over" for two age bands, "MPU" for 300x250."""

import re
from collections.abc import Sequence
from functools import cache

from plait.campaigns.catalogue.values import squash

# The phrases of a line mean the same, as a whole value or as a part of a name.
_ALIKE = """
female, females, women, woman, ladies, girls, f, feminino, mulheres
male, males, men, man, guys, blokes, gents, gentlemen, boys, m, masculino, homens
remarketing, retargeting, rmkt, rtg
lookalike, lookalikes, lal, lals
youtube, yt
ctv, connected tv
demand gen, dgen
performance max, pmax
auto, automatic
non skip, non skippable, unskippable
skippable, skip instream
facebook, fb
instagram, ig, insta
mobile, smartphone, smartphones, phone, phones
desktop, desktops, computer, computers, pc, pcs
enabled, active, live, ativada
story, stories
brand, branded
prospecting, prosp
tablet, tablets, ipad, ipads
paused, on hold
north america, na, noram
rtb, real time bidding
728x90, leaderboard, leaderboards
300x250, mpu, mpus, mrec, mrecs, medium rectangle
160x600, skyscraper, skyscrapers
300x600, half page
970x250, billboard, billboards
"""
PLATFORM_PHRASES = {
    "dv360": ("dv360", "dbm", "displayvideo360"),
    "google_ads": ("google", "googleads", "adwords"),
    "meta": ("meta", "metaads", "facebook", "facebookads", "fb"),
    "cm360": ("cm360", "campaignmanager", "dcm"),
    "microsoft": ("microsoft", "microsoftads", "bing", "bingads"),
    "amazon": ("amazon", "amazonads"),
    "linkedin": ("linkedin",),
    "tiktok": ("tiktok",),
    "snapchat": ("snapchat", "snap"),
    "pinterest": ("pinterest",),
    "reddit": ("reddit",),
    "ttd": ("ttd", "tradedesk", "thetradedesk"),
}
_COLUMNS = {
    "gender": ("female", "male"),
    "device": ("mobile", "desktop"),
    "size": ("728x90", "300x250", "160x600"),
}
_OLDEST = 200
_AGE = r"(1[3-9]|[2-9]\d)"
_YEARS = r"(?:s| ?y/?os?| years?(?:[ -]olds?| of age)?)?"
_AGES = re.compile(
    rf"(?:(?:between |from )?{_AGE}(?: ?- ?| to | through |(?<=between \d\d) and ){_AGE}"
    rf"|{_AGE}{_YEARS}(?: ?\+| plus| (?:and|or|&) (?:over|older|above|up))"
    rf"|{_AGE}{_YEARS} (?:and|or|&) (?:under|younger|below)"
    rf"|(?:over|above|older than)[ -](?:age |the age of )?{_AGE}"
    rf"|(?:under|below|younger than)[ -](?:age |the age of )?{_AGE}"
    rf"|their ([2-6]0)(?=s)){_YEARS}(?![\w%]|[.,]\d)"
)
_OLDEST_OR_YOUNGEST = re.compile(r"(oldest|youngest)\b(?! (?:ads?|campaigns?|creatives?)\b)")


@cache
def _alike() -> dict[str, list[str]]:
    groups = [line.split(", ") for line in _ALIKE.strip().splitlines()]
    return {squash(phrase): group for group in groups for phrase in group if len(phrase) > 1}


def column_of(word: str) -> str:
    """The column that a well-known value belongs to, so that a refusal can say that the data lacks it."""
    group = alike(word)
    return next((column for column, firsts in _COLUMNS.items() if group and group[0] in firsts), "")


def alike(phrase: str) -> list[str]:
    return _alike().get(squash(phrase), [])


def ages_at(folded: str, at: int, bands: Sequence[str]) -> tuple[int, tuple[str, ...]] | None:
    """Where a range of ages that starts at `at` ends, and its bands. One that cuts a band in two has none."""
    if end := _OLDEST_OR_YOUNGEST.match(folded, at):
        ordered = sorted((ages, band) for band in bands if (ages := _limits(band)))
        return (end.end(), (ordered[0 if end[1] == "youngest" else -1][1],)) if ordered else None
    match = _AGES.match(folded, at)
    if not match:
        return None
    first, last, at_least, at_most, over, under, decade = (int(group or 0) for group in match.groups())
    low = first or at_least or over or decade
    high = last or at_most or (under and under - 1) or (decade and decade + 9) or _OLDEST
    limits = {band: ages for band in bands if (ages := _limits(band))}
    if over and any(top == over for _, top in limits.values()):
        low += 1  # "Over 54" starts at the band after, while "over 55" is how people say 55 and over.
    inside = tuple(band for band, (bottom, top) in limits.items() if low <= bottom and top <= high)
    touched = [band for band, (bottom, top) in limits.items() if bottom <= high and low <= top]
    return match.end(), inside if len(inside) == len(touched) else ()


def _limits(band: str) -> tuple[int, int] | None:
    numbers = [int(digits) for digits in re.findall(r"\d+", band)]
    if not numbers:
        return None
    return numbers[0], numbers[1] if len(numbers) > 1 else _OLDEST
