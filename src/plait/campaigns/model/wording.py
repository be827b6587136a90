"""Filling in a model's wording. It points at results; code writes every figure, and which way it goes.

    [F3]          a figure, with whatever the sentence has not said of whose and what it is
    [F3 vs F4]    two figures of one metric, and how far the first is above or below the second
    [S2]          a sentence that code wrote

Each sentence must hold one of these. The model's own words may hold no quantity, direction or verdict.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from plait.campaigns.model.evidence import Evidence, Figure
from plait.campaigns.model.labels import LABEL, Labels
from plait.campaigns.voice import capital, one_line, percent

RULES = (
    "When you have the results, reply in one to three plain sentences. Write no figure yourself: write its "
    "id, as in [F3], and code fills it in. To compare two, write [F3 vs F4], which becomes both figures and "
    "which is higher. To give a verdict, a ranking or a trend, quote a sentence by its id, as in [S2]. Every "
    "sentence needs such an id. Your own words must hold no number, date, negation or word of direction or "
    "judgement, such as up, fell, more, best, good or on track."
)
_LONGEST = 1200
_REFERENCE = re.compile(r"\[(?P<first>[FS]\d+)(?: vs\.? (?P<second>F\d+))?\]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![^\[]*\])|\n+")
_DURATION = re.compile(r"\b\w+[ -](?:days?|weeks?|months?)\b", re.IGNORECASE)
_QUANTITY = r"""
    \S*[\d%$€£₹¥]\S* | \b(?: zero | two | three | four | five | six | seven | eight | nine
    | ten | eleven | twelve | \w+teen | (?:twen|thir|for|fif|six|seven|eigh|nine)ty | hundreds? | thousands?
    | millions? | billions? | dozens? | hal[fv]\w* | third | doubl\w+ | tripl\w+ | twice | per\ ?cent | dollars?
    | euros? | pounds | rupees )\b"""
_DIRECTION = r"""
    \b(?: up | down | above | below | over | under | ahead | behind | beyond | short | than | more | less | fewer
    | most | least | top | bottom | only | same | equal\w* | flat | steady | stable | unchanged | ris(?:e|es|en|ing)
    | rose | fall\w* | fell | gr[oe]w\w* | shr[iau]nk\w* | (?:high|low|big|small|larg|cheap|dear|strong|weak
    | increas|decreas|drop|declin|climb|jump|spik|surg|soar|plung|plummet|dip|slip|slump|gain|improv|worsen
    | deteriorat|recover|reduc|exceed|beat|miss|trail|lag|outperform|underperform|overspen|underspen|overpac
    | underpac|wast|exhaust|fatigu)(?:e|s|es|d|t|\w?ed|\w?er|\w?est|\w?ing|e?ment|tion)? | expensive | costl\w+
    | best | better | worse | worst | good | bad\w* | great | poor\w* | well | fine | healthy | \w*efficient
    | \w*profitable | on\ (?:track|pace|target|plan|budget) | not | no | none | never | \w+n['\u2019]t )\b"""
_SCOPE = re.compile(r"(?<=\s)[A-Z]\w+|\bweek(?:end|day)")
"""Places, platforms, months and the like, which a sentence may name only if its results do."""
_PERIOD = re.compile(
    r"""\b(?: yesterday | today | daily | weekly | monthly | recent\w* | lately
    | (?:mon|tues|wednes|thurs|fri|satur|sun)days?
    | (?:last|this|past|latest|previous|first|a|per|each)\ (?:\w+\ )? (?:day|week|fortnight|month|quarter|year)s?
    | january | february | march | april | june | july | august | september | october | november | december )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_FORBIDDEN = re.compile(f"{_QUANTITY} | {_DIRECTION}", re.IGNORECASE | re.VERBOSE)


class WordingError(Exception):
    """Says what is wrong, in words that the model can act on."""


@dataclass(frozen=True, slots=True)
class Filled:
    text: str
    """Empty if the model only quoted sentences, which the answer holds anyway."""
    results: frozenset[int]
    """Those that it refers to."""


def fill(wording: str, evidence: Evidence, labels: Labels, question: str) -> Filled:
    if not wording.strip() or len(wording) > _LONGEST:
        raise WordingError("The reply must have one to three sentences.")
    sentences = [part.strip() for part in _SENTENCE_END.split(labels.hide(wording, also_asked=True))]
    filled = [_fill_sentence(each, evidence, labels, question) for each in sentences if each]
    ids = [id for match in _REFERENCE.finditer(wording) for id in match.groups() if id]
    only_quotes = all(id.startswith("S") for id in ids)
    return Filled("" if only_quotes else " ".join(filled), frozenset(map(evidence.result_of, ids)))


def _fill_sentence(sentence: str, evidence: Evidence, labels: Labels, question: str) -> str:
    ids = [id for match in _REFERENCE.finditer(sentence) for id in match.groups() if id]
    _check_own_words(sentence, evidence, question)
    if not ids:
        raise WordingError("A sentence refers to no result.")
    if unknown := [id for id in ids if id not in evidence.figures and id not in evidence.sentences]:
        raise WordingError(f"There is no [{unknown[0]}] in the results.")
    about = " ".join(labels.hide(evidence.subject_of(id), also_asked=True) for id in ids)
    if strangers := [label for label in LABEL.findall(sentence) if label not in about]:
        raise WordingError(f"{strangers[0]} is in a sentence whose figures are not about it.")

    _check_scope(LABEL.sub(" ", _REFERENCE.sub(" ", sentence)), ids, about, evidence)

    prose = labels.reveal(_REFERENCE.sub(" ", sentence))

    def write(match: re.Match[str]) -> str:
        if match["first"] in evidence.sentences:
            if match["second"]:
                raise WordingError(f"{match[0]} compares a sentence. Compare two figures.")
            return evidence.sentences[match["first"]].text.rstrip(".")
        figure = evidence.figures[match["first"]]
        _check_attribution(match[0], figure, prose, evidence)
        first = _with_its_names(
            figure, labels.reveal(_REFERENCE.sub(" ", sentence[: match.start()])), evidence
        )
        return (
            _compared(first, figure, evidence.figures[match["second"]], evidence)
            if match["second"]
            else first
        )

    # In one pass, so that nothing in a name or a figure is ever read as a reference.
    either = re.compile(f"{_REFERENCE.pattern}|{LABEL.pattern}")
    text = one_line(either.sub(lambda m: write(m) if m["first"] else labels.reveal(m[0]), sentence))
    return capital(text) if text.endswith((".", "!", "?")) else f"{capital(text)}."


def _check_own_words(sentence: str, evidence: Evidence, question: str) -> None:
    own = LABEL.sub(" ", _REFERENCE.sub(" ", sentence))
    own = _DURATION.sub(lambda match: " " if match[0].casefold() in question.casefold() else match[0], own)
    for name in sorted(evidence.items() | evidence.metrics(), key=len, reverse=True):
        if not name.replace(".", "").isdigit():  # A row called "7" must not let a 7 through.
            own = re.sub(_whole(name), " ", own, flags=re.IGNORECASE)
    if found := _FORBIDDEN.findall(own):
        words = ", ".join(map(repr, dict.fromkeys(found)))
        raise WordingError(f"Your own words hold {words}. Use an id in their place.")


def _check_scope(own_words: str, ids: Sequence[str], about: str, evidence: Evidence) -> None:
    """A sentence may narrow its figures to a place, a segment or a period only if their steps did."""
    known = f"{about} {' '.join(evidence.metrics())}".casefold()
    scopes = [word for word in _SCOPE.findall(own_words) if word.casefold() not in known]
    segments = _mentions(evidence.segment_names, own_words)
    scopes += [name for name in segments if not _mentions([name], known)]
    if any(map(evidence.is_of_all_days, ids)):
        scopes += _PERIOD.findall(own_words)
    if scopes:
        raise WordingError(f"The figures of that sentence are not about {scopes[0]}.")


def _check_attribution(reference: str, figure: Figure, prose: str, evidence: Evidence) -> None:
    for own, others in ((figure.item, evidence.items()), (figure.metric, evidence.metrics())):
        said = _mentions(others, prose)
        about = own or evidence.reading(figure.result)
        if said and not _mentions(said, about):
            raise WordingError(f"{reference} is not a figure of {said[-1]}.")


def _with_its_names(figure: Figure, before: str, evidence: Evidence) -> str:
    """The figure, and its metric and item unless they are the last that the sentence has mentioned."""
    pairs = ((figure.metric, evidence.metrics()), (figure.item, evidence.items()))
    unsaid = [own for own, names in pairs if own and _mentions(names, before)[-1:] != [own]]
    text = figure.text
    if figure.is_change and figure.value:
        text = f"{'up' if figure.value > 0 else 'down'} {text.replace('+', '').replace('-', '')}"
    return f"{text} ({', '.join(unsaid)})" if unsaid else text


def _compared(text: str, first: Figure, second: Figure, evidence: Evidence) -> str:
    if (first.key, first.currency) != (second.key, second.currency) or first.is_change or second.is_change:
        raise WordingError("Only two figures of one metric, in one currency, can be compared.")
    if first.value is None or second.value is None:
        raise WordingError("A figure that is not defined cannot be compared.")
    apart = [own for own, its in ((second.item, first.item), (second.metric, first.metric)) if own != its]
    if second.result != first.result:
        apart.append(evidence.reading(second.result).removeprefix("Read as: ").rstrip("."))
    other = f"{second.text} ({', '.join(filter(None, apart)) or 'in all'})"
    if first.text == second.text:
        return f"{text}, the same as {other}"
    size = f"{percent(first.value / second.value - 1)} " if second.value > 0 and first.value >= 0 else ""
    return f"{text}, {size}{'higher' if first.value > second.value else 'lower'} than {other}"


def _mentions(names: Iterable[str], text: str) -> Sequence[str]:
    """The names in `text`, in its order. Where one is part of another, the longer counts."""
    by_spelling = {name.casefold(): name for name in sorted(names, key=len, reverse=True) if name}
    if not by_spelling:
        return []
    return [by_spelling[found] for found in re.findall("|".join(map(_whole, by_spelling)), text.casefold())]


def _whole(name: str) -> str:
    return rf"(?<!\w){re.escape(name)}(?!\w)"
