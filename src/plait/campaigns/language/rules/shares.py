"""Shares: which of the names are the part, and which the whole."""

import re

from plait.campaigns.language.draft import Mention, Reading
from plait.campaigns.language.tokens import Sentence, Token

_VERB = re.compile(r"\b(?:is|are|was|were|did|does|do|has|have|came|comes?|went|goes|go)\b", re.IGNORECASE)


def read_shares(reading: Reading) -> None:
    sentence, draft = reading.sentence, reading.draft
    for found in sentence.each("(word=SHARE) (of=IN:of)?"):
        if sentence.said(found["word"]).lower() == "shares" and not (found.get("of") or reading.earlier):
            reading.refuse("The data has no column for {}.", found["word"])  # Those of a post, that is.
    for found in sentence.each("(metric=METRIC:impressions) (word=SHARE)"):
        if sentence.said(*found.tokens).lower() in (
            "impression share",
            "impr share",
        ):  # Of all the auctions, that is.
            reading.refuse(
                'The data has no column for {}. For a part of your own, say "share of impressions".',
                *found.tokens,
            )
    shares = sentence.take_all("SHARE | RELATIVE:percent")
    if not shares:
        return
    is_a_gap = len(draft.periods) > 1 or reading.had("COMPARE", "THAN", "CMP", "MORE")
    if (
        draft.compares
        and is_a_gap
        and not sentence.has("IN:of")
        and sentence.said(shares[0]).lower() != "share"
    ):
        return
    if draft.show == "count":
        return
    draft.show = "share"
    if not sentence.has("METRIC"):
        draft.metrics = [test.metric for test in draft.having if test.of == "total"]
    if not draft.by:  # "Is its share over 30%?" is answered by the share.
        draft.having = [test for test in draft.having if test.of != "total"]
    _tell_the_part_from_the_whole(reading, shares[0])


def _tell_the_part_from_the_whole(reading: Reading, share: Token) -> None:
    sentence, draft = reading.sentence, reading.draft
    mentions = sorted(reading.mentions, key=lambda mention: mention.token.start)
    aside = [mention for mention in mentions if _is_set_aside(sentence, mention)]
    others = [mention for mention in mentions if mention not in aside]
    are_days_the_part = not draft.sides and _are_days_the_part(reading, share, others)
    is_part_otherwise = bool(draft.by or draft.having or are_days_the_part)
    if not (others or is_part_otherwise):
        aside = []  # "What share of spend is outside Brand?"
    mentions = [mention for mention in mentions if mention not in aside]
    shared = [mention for mention in mentions if mention.filter in draft.filters]
    after = [mention for mention in shared if mention.token.start > share.start]
    parts = [m for m in shared if m.filter.column not in draft.by and not m.filter.exclude]
    scene = _scene_of(sentence, mentions, share) if after else []
    if len({mention.filter.column for mention in scene}) < len(scene) and not scene[0].filter.exclude:
        message = "I cannot take a share within each of {}. Ask about one at a time."
        reading.unread.append(sentence.unread(message, *(mention.token for mention in scene)))
    scene = [mention for mention in scene if mention in shared and not draft.sides]
    if draft.by and parts and not draft.having and _is_each_its_own_whole(sentence, share, parts[-1]):
        draft.within_each = True
        whole = [mention for mention in shared if mention is not parts[-1]]
    elif is_part_otherwise:
        whole = [m for m in shared if m.filter.column not in draft.by]
    elif scene:
        whole = [*scene, *_whole_of(sentence, [mention for mention in shared if mention not in scene])]
    elif draft.sides or (len(after) < len(shared) and after):
        whole = after if not draft.sides else shared
    else:
        whole = _whole_of(sentence, shared)
    draft.within = [mention.filter for mention in (*aside, *whole) if mention.filter in draft.filters]
    draft.filters = [each for each in draft.filters if each not in draft.within]


def _are_days_the_part(reading: Reading, share: Token, names: list[Mention]) -> bool:
    """The part is what comes first after the verb: "what share of mobile spend was in April?"."""
    sentence, has_gaps = reading.sentence, reading.draft.when.has_gaps
    if any(name.token.end <= share.start for name in names):
        return False  # "Brand's share of weekend spend".
    metric = next((token for token in sentence.original if token.tag == "METRIC"), None)
    verb = metric and _VERB.search(sentence.text, metric.end)
    if not verb:
        return has_gaps
    named = [name.token.start for name in names if name.token.start > verb.start()]
    dated = [each for each in reading.stretches if each.token.start > verb.start()]
    if not named:
        return has_gaps or bool(dated)
    return any(each.when.has_gaps and each.token.start < named[0] for each in dated)


def _is_set_aside(sentence: Sentence, mention: Mention) -> bool:
    """ "Excluding Brand" is in neither the part nor the whole, where "non-brand" can be either."""
    noes = [token for token in sentence.original if token.tag == "NOT"]
    nearest = min(noes, key=lambda token: abs(token.start - mention.token.start), default=None)
    if not mention.filter.exclude or nearest is None or nearest.value in ("", "non"):
        return False
    word_before = sentence.text[: nearest.start].rstrip().rpartition(" ")[2]
    return not _VERB.fullmatch(word_before)  # "What share is outside Brand?" asks for it.


def _scene_of(sentence: Sentence, mentions: list[Mention], share: Token) -> list[Mention]:
    """The names that open "Among tablets, what share is Brand?", which are the whole."""
    tokens = sentence.original
    asked = next((t for t in tokens if t.tag in ("ASK", "AND") and t.value not in ("", "or")), share)
    if tokens[0].tag != "IN" or any(t.tag == "PRONOUN" and t.start > asked.start for t in tokens):
        return []  # "For Brand, what is its share of tablet spend?" opens with the part.
    is_of_a_name = any(t.tag == "METRIC" and t.start > mentions[-1].token.start for t in tokens)
    if is_of_a_name and sentence.said(tokens[0]).lower() == "for":
        return []
    return [mention for mention in mentions if mention.token.end <= min(asked.start, share.start)]


def _is_each_its_own_whole(sentence: Sentence, share: Token, part: Mention) -> bool:
    """ "What share of each IO's spend is CTV?" and "CTV share by IO", but not "share of CTV spend by IO"."""
    if part.token.end <= share.start:
        return sentence.touch(part.token, share) and "," not in sentence.text[part.token.end : share.start]
    between = sentence.original_between(share, part.token)
    return any(token.tag in ("PER", "PRONOUN") for token in between) and any(
        t.tag == "METRIC" for t in between
    )


def _whole_of(sentence: Sentence, mentions: list[Mention]) -> list[Mention]:
    """In "what share of BLR's spend is CTV", the names up to the first verb are the whole."""
    for position in range(1, len(mentions)):
        first, second = mentions[position - 1].token, mentions[position].token
        between = [t for t in sentence.original_between(first, second) if t.tag != "COLUMN"]
        metric = next((t for t in sentence.original if t.tag == "METRIC"), None)
        lead = sentence.text[metric.end : mentions[0].token.start].lower().split() if metric else []
        is_inside = bool(between) and all(t.tag == "IN" or t.value == "<=" for t in between)
        if (
            between
            and (metric or not is_inside)
            and set(lead) <= {"in", "on", "for", "the", "of", "within", "from", "among"}
        ):
            return mentions[:position]
        if is_inside:
            return mentions[position:]
    return []
