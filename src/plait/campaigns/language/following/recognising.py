"""Whether an ask leans on the one before it, and what its pronouns stand for."""

from plait.campaigns.catalogue.words import plain_words
from plait.campaigns.data import LEVELS
from plait.campaigns.language.draft import Draft, Reading
from plait.campaigns.language.tokens import Token

_OPENS_A_FOLLOW_UP = ("AND", "AGAIN", "BY", "VS", "NOT")
_OBJECTS = ("it", "them", "those", "these", "that", "that one", "this one")
_SPEAKERS = {"we", "our", "i", "my", "us"}


def refers_back(reading: Reading) -> bool:
    """Whether a pronoun stands for something of the last answer, and not of this question."""
    tokens = reading.sentence.original
    if not reading.mentions and _ends_with_an_object(reading):
        return True
    for token in tokens:
        if token.tag in ("COLUMN", "NAME", "IF", "UNIT") or (
            token.tag == "WOULD" and not reading.had("PRONOUN:")
        ):
            return False
        if token.tag == "PRONOUN":
            return not reading.mentions or reading.had("VS", "COMPARE", "THAN", "CMP")
    return False


def _ends_with_an_object(reading: Reading) -> bool:
    """In "which device is best for it?" the pronoun is not the device."""
    sentence = reading.sentence
    words: list[Token] = [token for token in sentence.original if token.tag not in ("AND", "FILLER")]
    if len(words) < 2 or reading.had("IF") or any(token.tag == "AND" for token in sentence.original[1:-1]):
        return False
    return words[-2].tag in ("IN", "FROM", "COLUMN", "WHY") and sentence.said(words[-1]).lower() in _OBJECTS


def check_reference(earlier: Draft, reading: Reading, is_answered: bool) -> None:
    """ "Its ROAS" is that of the item that the last answer picked out, so there must have been one."""
    picks = earlier.by and any(each.limit == 1 for each in earlier.rankings)
    pronouns = [t for t in reading.sentence.original if reading.sentence.said(t).lower() in ("it", "its")]
    asks_anew = reading.draft.metrics and not (
        reading.draft.rankings or reading.draft.by or reading.had("BY")
    )
    if (
        picks
        and asks_anew
        and pronouns
        and not reading.shown
        and not reading.had("NOT")
        and refers_back(reading)
    ):
        advice = "Name the item." if is_answered else "Ask that as a question of its own."
        reading.refuse(f"I do not know which item {{}} is. {advice}", pronouns[0])


def is_a_follow_up(reading: Reading) -> bool:
    tokens = [token for token in reading.sentence.original if token.tag != "FILLER"]
    draft = reading.draft
    opens_so = (
        bool(tokens)
        and tokens[0].tag in _OPENS_A_FOLLOW_UP
        and (tokens[0].tag in ("AND", "AGAIN") or not reading.had("ASK"))
    )
    lacks_a_subject = not (
        draft.metrics
        or draft.having
        or draft.scenario
        or draft.about
        or (draft.by and reading.had("ASK", "END"))
    )
    is_bare = (
        lacks_a_subject
        and set(draft.topics) <= {"why"}
        and not any(ranking.metric for ranking in draft.rankings)
    )
    lacks_groups = bool(draft.rankings) and not (draft.by or draft.sides)
    earlier = reading.earlier
    goes_on_supposing = bool(
        draft.scenario and not draft.filters and earlier and earlier.filters and not reading.had("WHOLE")
    )
    return (
        goes_on_supposing
        or opens_so
        or is_bare
        or lacks_groups
        or refers_back(reading)
        or reading.had("AGAIN:")
        or _leaves_its_scope_unsaid(reading)
    )


def _is_in_the_past(reading: Reading) -> bool:
    return not {"was", "were", "did"}.isdisjoint(plain_words(reading.sentence.text))


def asks_of_the_same_item(reading: Reading) -> bool:
    """ "What was the CPA?" is of the item that the last answer picked out. "By CPA?" picks again."""
    draft = reading.draft
    is_a_figure = draft.metrics and not (draft.by or draft.rankings) and reading.had("ASK")
    return bool(is_a_figure) and _leaves_its_scope_unsaid(reading)


def _leaves_its_scope_unsaid(reading: Reading) -> bool:
    """After a question about Brand in March, "what was the CPA?" is about that too. "Our CPA" is not."""
    draft, sentence = reading.draft, reading.sentence
    has_its_own = draft.filters or draft.sides or draft.periods or draft.topics or draft.scenario
    if has_its_own or reading.had("WHOLE", "ALLTIME", "TOTAL") or draft.about:
        return False
    is_of_any_item = not set(draft.by).isdisjoint((*LEVELS, "client", "platform"))
    is_whole = draft.having or (is_of_any_item and (draft.metrics or not _is_in_the_past(reading)))
    return not is_whole and _SPEAKERS.isdisjoint(plain_words(sentence.text))
