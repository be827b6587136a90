"""The data's own headers as phrases, so that any of its columns can be asked about."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.words import plain_words, singular
from plait.campaigns.language.lexicon import Meaning, could_be_a_name, meaning_of, phrases

_LONGEST = 8
_LEADS_IN = (Meaning("IN", ""), Meaning("TO", ""))
_PADDING = {"total", "of", "name", "number", "id", "conversion", "website", "avg", "average", "video", "user"}
_SPELT_OUT = {
    "impr": "impression",
    "conv": "conversion",
    "avg": "average",
    "bidding": "bid",
    "three": "3",
    "sec": "second",
}
_SPELT_OUT |= {"optimisation": "optimization", "view": "play", "atc": "add to cart", "todo": "all"}
_SPELT_OUT |= {"basket": "cart", "bag": "cart", "added": "add", "watch": "play", "approval": "approved"}
_SPELT_OUT |= {
    "lpv": "landing page play",
    "initiated": "initiate",
    "booking": "booked",
    "follower": "follow",
    "opened": "open",
    "%": "",
}
_SPELT_OUT |= {"sub": "subscription", "subs": "subscription", "reg": "registration", "regs": "registration"}
_SPELT_OUT |= {"likes": "likes"}  # Its singular is filler: "I would like".
_SPELT_OUT |= {"clique": "click", "conversa": "conversation", "iniciada": "started"}


def stem(word: str) -> str:
    if word in _SPELT_OUT:
        return _SPELT_OUT[word]
    word = singular(word)
    return _SPELT_OUT.get(word, word)


class Headers:
    def __init__(self, catalogue: Catalogue) -> None:
        self._whole: dict[tuple[str, ...], Meaning] = {}
        shortened: dict[tuple[str, ...], list[Meaning]] = {}
        keys = [("COLUMN", key) for key in catalogue.columns()] + [("METRIC", k) for k in catalogue.measures]
        for tag, key in keys:
            for header in catalogue.headers(key):
                header = header.removeprefix("# of")  # or it would take the "of" from "share of searches"
                words = plain_words(header)
                extra = catalogue.extras.get(key)
                is_of_a_count = words[-1:] == ["rate"] and any(
                    _stems(words[:-1]) == _bare(plain_words(k)) for k in catalogue.measures
                )
                if extra and extra.kind == "rate" and (_is_worked_out(words) or is_of_a_count):
                    continue
                # The lexicon knows the usual fields better than one file does: "Revenue" may be DV360's spend.
                if extra or tuple(words) not in phrases():
                    self._whole.setdefault(_stems(words), Meaning(tag, key))
                # Nobody says the unit of "Data Cost (Adv Currency)".
                unitless = plain_words(header.partition("(")[0])
                if extra and len(unitless) > 1 and extra.kind == "money":
                    self._whole.setdefault(_stems(unitless), Meaning(tag, key))
                elif extra and len(unitless) > 1 and tuple(unitless) not in phrases():
                    shortened.setdefault(_stems(unitless), []).append(Meaning(tag, key))
                if extra or tag == "COLUMN" or key in ("conversions", "conversion_value"):
                    for short in dict.fromkeys(_shortenings(words)):
                        shortened.setdefault(short, []).append(Meaning(tag, key))
        self._short = {words: meanings[0] for words, meanings in shortened.items() if len(set(meanings)) == 1}
        for short, meanings in shortened.items():
            # "Units" is "Total units", and not "Advertised ASIN units".
            plainest = [m for m in meanings if short == _bare(plain_words(catalogue.headers(m.value)[0]))]
            if plainest:
                self._short[short] = plainest[0]

    def longest_at(self, words: Sequence[str], at: int) -> tuple[int, Meaning | None, bool]:
        """How many words from `at` name a column, which one, and whether they are its whole header."""
        for size in range(min(_LONGEST, len(words) - at), 0, -1):
            stems = _stems(words[at : at + size]) if words[at] != "%" else ()
            if meaning := self._whole.get(stems) or self._short.get(stems):
                return size, meaning, stems in self._whole
        return 0, None, False


@lru_cache(maxsize=8)
def headers_of(catalogue: Catalogue) -> Headers:
    return Headers(catalogue)


def _stems(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(" ".join(map(stem, words)).split())


def _is_worked_out(words: Sequence[str]) -> bool:
    """Whether a header is a ratio that is better worked out from the sums, as "Avg. CPC" is."""
    if words[:2] in (["cost", "per"], ["cost", "conv"]):
        return True
    runs = (tuple(words[start:]) for start in range(len(words)))
    meanings = [phrases().get(run) for run in (*runs, tuple(words[:1]))]
    ratios = ("cpa", "cpc", "cpm", "ctr", "cvr", "roas", "acos", "frequency")
    return any(meaning and meaning.value in ratios for meaning in meanings)


def _bare(words: Sequence[str]) -> tuple[str, ...]:
    """A header without its attribution window ("14 Day") and its padding."""
    if len(words) > 2 and words[0].isdigit() and words[1] == "day":
        words = words[2:]
    return _stems([word for word in words if word not in _PADDING])


def _shortenings(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    bare = _bare(words)
    yield from filter(None, [bare, _stems([word for word in words if word not in ("of", "total", "name")])])
    stems = _stems(words)
    if len(stems) == 2:
        yield stems[::-1]
    for run in (
        *(bare[start:] for start in range(1, len(bare))),
        *(bare[:end] for end in range(1, len(bare))),
    ):
        # A lone word of the lexicon, or a bare number, would be taken from every question that uses it.
        is_a_term = len(run) > 1 and run[-1] in ("share", "time", "score", "sale") and run not in phrases()
        if (is_a_term or any(_is_telling(word) for word in run)) and meaning_of(run[0]) not in _LEADS_IN:
            yield run
    if "to" in bare[1:-1]:  # "Clicks to landing page" are also "landing page clicks".
        turn = bare.index("to")
        yield (*bare[turn + 1 :], *bare[:turn])
    if "at" in stems and stems[-1].isdigit():  # "Video plays at 75%" is also "75% video plays".
        yield (stems[-1], *stems[:-2])
        yield (stems[-1], stems[-3])


def _is_telling(word: str) -> bool:
    meaning = meaning_of(word)
    return not word.isdigit() and (
        meaning is None or meaning == Meaning("COLUMN", "demographic") or could_be_a_name(word)
    )
