"""Whether several names narrow one another ("CTV in BLR"), or are listed or compared ("BLR vs CHE")."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from plait.campaigns.language.draft import Mention, Reading
from plait.campaigns.plan.steps import Filter, Side

_OPPOSED = ("VS", "THAN", "CMP")
_READABLE_LENGTHS = range(3, 41)


def read_sides(reading: Reading) -> None:
    draft, sentence = reading.draft, reading.sentence
    mentions, second_list = _apart_from_a_second_list(reading, reading.distinct_mentions())
    if reading.opens_with("IN: NAME COLUMN? AND:comma METRIC* IN? NAME COLUMN? METRIC* VS"):
        scope, *mentions = mentions  # "For CTV, BLR vs CHE" compares two, and not three.
        second_list.append(scope.filter)
    items = _without_what_narrows_all(reading, _items(reading, mentions))
    opposed = reading.had("VS", "THAN", "COMPARE", "MORE", "AND:or") or sentence.has("CMP")
    kept = (
        items if _has_both_ways(mentions) else [[m for m in item if not m.filter.exclude] for item in items]
    )
    kept = [item for item in kept if item]
    uses = Counter(column for item in kept for column in {mention.filter.column for mention in item})
    if len(kept) > 1 and max(uses.values()) > 1:
        kept = [[mention for mention in item if uses[mention.filter.column] > 1] for item in kept]
    elif not (opposed or _are_of_a_kind(kept)) or _only_narrow_two_periods(reading, kept):
        kept = []
    else:  # In "Brand vs Winter for Acme" the client is that of both.
        kept = [[m for m in item if m.filter.column != "client"] or item for item in kept]
    kept = [item for item in kept if item]
    if len(kept) == 1:
        draft.sides = _against_the_rest(reading, kept[0])
        kept = [kept[0][:1]] if draft.sides else []
    else:
        draft.sides = _pooled(reading, kept) or [_side(reading, item) for item in kept]
    shared = (m.filter for m in mentions if not any(m in item for item in kept))
    draft.filters = list(dict.fromkeys(shared))
    draft.filters += second_list
    draft.as_ratio = sentence.has("RATIO") and not sentence.has(
        "METRIC:ctr/cvr/completion_rate/viewability RATIO"
    )
    draft.is_paired = len(draft.sides) == len(draft.periods) == 2 and _each_has_its_days(reading, kept)
    if draft.sides:
        draft.compares = draft.compares or reading.had("VS", "THAN", "COMPARE", "MORE", "AND:or", "CMP")


def _only_narrow_two_periods(reading: Reading, items: Sequence[Sequence[Mention]]) -> bool:
    """In "on mobile, April vs May for Brand" it is the months that are compared, and both names narrow both."""
    if len(items) != 2 or len(reading.draft.periods) != 2:
        return False
    first, last = items[0][-1], items[1][0]
    between = [each for each in reading.stretches if first.token.start < each.token.start < last.token.start]
    return len(between) > 1 or not (between or _are_opposed(reading, [first, last]) or _are_of_a_kind(items))


def _each_has_its_days(reading: Reading, items: Sequence[Sequence[Mention]]) -> bool:
    if len(items) != 2 or len(reading.stretches) != 2:
        return False
    firsts = (items[0][0].token.start, reading.stretches[0].token.start)
    seconds = (items[1][0].token.start, reading.stretches[1].token.start)
    return max(firsts) < min(seconds)


def _apart_from_a_second_list(
    reading: Reading, mentions: list[Mention]
) -> tuple[list[Mention], list[Filter]]:
    """In "CTV and OTT in BLR and CHE" the second list narrows the first, and is not more of it."""
    joined = [_are_apart(reading, first, second) for first, second in pairwise(mentions)]
    if all(joined) and not reading.had(*_OPPOSED, "AND:or"):  # With only a comma between the two lists.
        joined = [first.filter.column == second.filter.column for first, second in pairwise(mentions)]
    if len(joined) < 3 or joined.count(False) != 1 or not (joined[0] and joined[-1]):
        return mentions, []
    cut = joined.index(False) + 1
    lists = sorted((mentions[:cut], mentions[cut:]), key=lambda names: not _are_opposed(reading, names))
    if all(mention.filter.exclude for mention in lists[1]):
        return lists[0], [mention.filter for mention in lists[1]]
    together = merged([Side("", (mention.filter,)) for mention in lists[1]], reading.catalogue.matching)
    if together is None or _are_opposed(reading, lists[1]):
        reading.refuse(
            "I cannot cross two lists in {}. Ask about one list at a time.", *(m.token for m in mentions)
        )
        return mentions, []
    return lists[0], [together]


def _are_opposed(reading: Reading, names: Sequence[Mention]) -> bool:
    start, end = names[0].token.end, names[-1].token.start
    return any(token.tag in _OPPOSED and start <= token.start < end for token in reading.sentence.original)


def _are_of_a_kind(items: Sequence[Sequence[Mention]]) -> bool:
    """ "YouTube and CTV" are two things, though one is found as a type and the other in names."""
    if len(items) < 2 or any(len(item) > 1 for item in items):
        return False
    return bool(set.intersection(*(set(item[0].token.fits) for item in items)))


def _has_both_ways(mentions: Sequence[Mention]) -> bool:
    """As in "CTV vs non-CTV", where what is left out is a side of its own."""
    kept = {replace(mention.filter, exclude=True) for mention in mentions if not mention.filter.exclude}
    return any(mention.filter in kept for mention in mentions)


def _items(reading: Reading, mentions: Sequence[Mention]) -> list[list[Mention]]:
    items: list[list[Mention]] = []
    for mention in mentions:
        if items and not _are_apart(reading, items[-1][-1], mention):
            items[-1].append(mention)
        else:
            items.append([mention])
    return items


def _without_what_narrows_all(reading: Reading, items: list[list[Mention]]) -> list[list[Mention]]:
    """In "CTV and OTT spend in BLR" the last name is of both, even where all three are parts of one column's names."""
    if len(items) < 2 or sum(map(len, items)) != len(items) + 1:
        return items
    first, *middle, last = items
    if len(first) == 2 and not reading.sentence.touch(first[0].token, first[1].token):
        return [first[1:], *middle, last] if first[1].filter.column == last[0].filter.column else items
    if len(last) == 2 and not reading.sentence.touch(last[0].token, last[1].token):
        return [first, *middle, last[:1]] if first[0].filter.column == last[0].filter.column else items
    return items


def _are_apart(reading: Reading, first: Mention, second: Mention) -> bool:
    between = reading.sentence.original_between(first.token, second.token)
    if any(
        token.tag in ("AND", "VS", "THAN", "COMPARE")
        or (token in reading.sentence.tokens and token.tag == "CMP")
        for token in between
    ):
        return True
    if any(
        token.tag == "PER" and token.value == "" and reading.sentence.said(token) == "/" for token in between
    ):
        return True
    is_joined = any(token.tag in ("TO", "FROM") or token.value == "with" for token in between)
    return is_joined and first.filter.column == second.filter.column


def _name(reading: Reading, mention: Mention) -> str:
    """A value as the data spells it, unless that is a code or a long name."""
    values = mention.filter.values
    is_readable = len(values) == 1 and len(values[0]) in _READABLE_LENGTHS
    return values[0] if is_readable else reading.sentence.said(mention.token)


def _side(reading: Reading, item: Sequence[Mention]) -> Side:
    label = " ".join(("not " if m.filter.exclude else "") + _name(reading, m) for m in item)
    label = "" if label.isdigit() else label
    return Side(label, tuple(mention.filter for mention in item))


def _pooled(reading: Reading, items: Sequence[Sequence[Mention]]) -> list[Side]:
    """ "Germany and France vs Spain" has two sides, and not three."""
    against = [
        token
        for token in reading.sentence.original
        if token.tag == "VS" or (token.tag in _OPPOSED and reading.had("TOTAL"))
    ]
    if len(items) < 3 or len(against) != 1:
        return []
    sides = []
    for is_first in (True, False):
        own = [_side(reading, item) for item in items if (item[0].token.start < against[0].start) == is_first]
        together = merged(own, reading.catalogue.matching) if own else None
        if together is None:
            return []
        sides.append(Side(" and ".join(side.label for side in own if side.label), (together,)))
    return sides


def _against_the_rest(reading: Reading, item: Sequence[Mention]) -> list[Side]:
    sentence, own = reading.sentence, item[0]
    opposing = "(VS | THAN | CMP | TO | IN:with | AND:/or)"
    if sentence.take(f"{opposing} IN? REST (NOUN | COLUMN)?"):
        return [_side(reading, [own]), Side("the rest", (replace(own.filter, exclude=True),))]
    if (
        sentence.has("MORE")
        and reading.had("ASK:yesno")
        and not sentence.has("THAN | ASK:which")
        and len(reading.draft.periods) < 2
    ):
        return [_side(reading, [own]), Side("the rest", (replace(own.filter, exclude=True),))]
    whole = sentence.find(f"{opposing} (WHOLE+ AVERAGE? | AVERAGE WHOLE? | TOTAL)")
    if whole and (whole.tokens[0].tag in _OPPOSED or reading.had("COMPARE")):
        noun = sentence.find("AVERAGE WHOLE? (noun=COLUMN)")
        if whole.tagged(
            "AVERAGE"
        ):  # An amount is set against that of the usual item, not against all of them.
            reading.draft.average_per = own.filter.column
        if whole.tokens[0].value in ("cheaper", "dearer") and not sentence.has("METRIC"):
            sentence.merge(whole.tokens[:1], "METRIC", reading.catalogue.main_cost)
        sentence.drop(*whole.tokens, noun["noun"] if noun else None)
        return [_side(reading, [own]), Side("all")]
    return []


def merged(sides: Sequence[Side], matching: Callable[[Filter], set[str]]) -> Filter | None:
    """One filter for everything that any of `sides` keeps, if they are all of one column."""
    filters = [each for side in sides for each in side.filters]
    if len({each.column for each in filters}) != 1 or any(each.exclude for each in filters):
        return None
    if not all(side.filters for side in sides):
        return None
    if len(filters) == len(sides):
        values = dict.fromkeys(value for each in filters for value in each.values)
        return Filter(
            filters[0].column, tuple(values), tuple(part for each in filters for part in each.contains)
        )
    kept = [set.intersection(*map(matching, side.filters)) for side in sides]
    return Filter(filters[0].column, tuple(sorted(set().union(*kept))))
