"""Cutting a question into tokens. Every word ends up in exactly one, or is listed filler.

At each word the longest reading wins, of: a period, an amount, a phrase of the lexicon, a header of the data,
and a value of the data. Where a value and another reading are as long, the other wins, and keeps the value's
`fits` so that a rule can still take it for a name: "high" in "high engagement users".
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.values import squash
from plait.campaigns.catalogue.words import fold, plain_words, singular, words_of
from plait.campaigns.data import LEVELS, platform_name
from plait.campaigns.language import lexicon, synonyms
from plait.campaigns.language.countries import same_country
from plait.campaigns.language.headers import headers_of
from plait.campaigns.language.numbers import amount_at
from plait.campaigns.language.periods import is_a_holiday, period_at
from plait.campaigns.language.tokens import Fit, Token

_QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'([^']+)'(?!\w))""")
_SIZE = re.compile(r"(\d{2,4}) ?(?:x|by) ?(\d{2,4})s?(?!\w)")
_LONGEST_NAME = 40
_PROSE_LENGTH = 120
# A part of a name does not begin or end with one of these, though it may hold them: "Deck and Siding".
_NEVER_AN_EDGE = {
    "AND",
    "IN",
    "TO",
    "FROM",
    "BY",
    "ASK",
    "VS",
    "THAN",
    "PER",
    "NOT",
    "PRONOUN",
    "CMP",
    "ORMORE",
}
_NEVER_A_NAME_ALONE = _NEVER_AN_EDGE | {"BETWEEN", "BOUND", "IF", "WOULD"}
# Words of the lexicon that exports also use as headers, each with the header's last word.
_ALSO_HEADERS = {
    "portfolio": "portfolio",
    "portfolios": "portfolio",
    "category": "category",
    "categories": "category",
    "shares": "shares",
}
_MEANS_THE_LEXICONS = re.compile(
    r"(?:(?<=whole )|(?<=entire )|(?<=overall )|(?<=across the )|(?<=across our ))portfolio\b"
    r"|(?<!of )shares of (?:the |our |total )?(?:spend|budget|clicks|impressions|conversions|revenue)"
)


def columns_of_names(catalogue: Catalogue) -> list[str]:
    """Ad copy, links and dates are text too, but a word that is found in them names nothing."""

    def is_prose(column: str) -> bool:
        sample = catalogue.values(column)[:20]
        return any(len(v) > _PROSE_LENGTH or re.match(r"https?:|\d+[-/]\d+[-/]\d+", v) for v in sample)

    return [column for column in catalogue.columns() if not (column in catalogue.extras and is_prose(column))]


class Scanner:
    def __init__(self, text: str, catalogue: Catalogue) -> None:
        self.text, self.catalogue = text, catalogue
        self._folded = fold(text)
        self._words = words_of(text)
        self._texts = [word.text for word in self._words]
        self._quotes = {match.start() + 1: match.end() - 1 for match in _QUOTED.finditer(self._folded)}
        self._has_lower_case = any(character.islower() for character in text)
        self._columns = columns_of_names(catalogue)

    def tokens(self) -> Iterator[Token]:
        at = 0
        while at < len(self._words):
            token = self._token_at(at)
            if self._texts[at] == "+" and not (at and self._texts[at - 1][0].isdigit()):
                token = replace(token, tag="AND", value="")
            yield token
            at += 1
            while at < len(self._words) and self._words[at].start < token.end:
                at += 1

    def _token_at(self, at: int) -> Token:
        word = self._words[at]
        if quoted := self._quoted(at):
            return quoted
        other, name = self._other_at(at), self._name_at(at)
        if other and name and name.end == other.end:
            return name if self._is_meant_as_a_name(at, other, name) else replace(other, fits=name.fits)
        found = max(filter(None, (other, name)), key=lambda token: token.end, default=None)
        return found or Token("UNKNOWN", synonyms.column_of(word.text), word.start, word.end)

    def _quoted(self, at: int) -> Token | None:
        previous_end = self._words[at - 1].end if at else 0
        for start, end in self._quotes.items():
            if previous_end <= start <= self._words[at].start < end:
                fits = self._fits(self.text[start:end], whole_only=False)
                return Token("NAME" if fits else "UNKNOWN", "quoted", start, end, fits=fits)
        return None

    def _other_at(self, at: int) -> Token | None:
        """The longest reading that is no value of the data. Of two as long, the first below wins."""
        start, found = self._words[at].start, []

        def phrase(size: int, meaning: lexicon.Meaning) -> Token:
            last = self._words[at + size - 1]
            is_plural = any(singular(text) != text for text in self._texts[at : at + size]) or last.text in (
                "ads",
                "ios",
                "lis",
            )
            return Token(meaning.tag, meaning.value, start, last.end, plural=is_plural)

        if period := period_at(self._folded, start):
            found.append(Token("PERIOD", period[1], start, period[0], dating=period[2]))
        header_size, header, is_whole = headers_of(self.catalogue).longest_at(self._texts, at)
        size, meaning = self._phrase_at(at)
        is_generic = meaning is not None and meaning.tag not in ("METRIC", "COLUMN", "FILLER") and size == 1
        is_generic = is_generic and not (
            self._texts[at].endswith("s") and header is not None and header.tag == "METRIC"
        )
        if size <= 1 and (own := self._own_column_at(at)):
            found.append(phrase(1, own))
        if header and is_whole and not is_generic:
            found.append(phrase(header_size, header))
        if (amount := amount_at(self._folded, start)) and not self._is_a_pronoun(at):
            found.append(Token("NUMBER", amount.unit, start, amount.end, amount.number))
        if meaning and not (header and header_size == size and self._yields_to_a_header(meaning)):
            found.append(phrase(size, meaning))
        if header:
            found.append(phrase(header_size, header))
        return max(found, key=lambda token: token.end, default=None)

    def _own_column_at(self, at: int) -> lexicon.Meaning | None:
        """A "portfolio" is the whole account, unless the data has a column of portfolios."""
        word = self._words[at]
        noun = _ALSO_HEADERS.get(word.text)
        if noun is None or _MEANS_THE_LEXICONS.match(self._folded, word.start):
            return None
        own = [
            lexicon.Meaning("COLUMN" if column.kind == "text" else "METRIC", key)
            for key, column in self.catalogue.extras.items()
            if [each for each in plain_words(column.header) if each != "name"][-1:] == [noun]
        ]
        return own[0] if len(own) == 1 else None

    def _phrase_at(self, at: int) -> tuple[int, lexicon.Meaning | None]:
        """The longest phrase that does not take the start of something longer, as "budget last" would of "last May"."""
        size, meaning = lexicon.longest_at(self._texts, at)
        while size > 1 and meaning and self._cuts_into_more(at + size - 1, meaning):
            size, meaning = lexicon.longest_at(self._texts[: at + size - 1], at)
        return size, meaning

    def _cuts_into_more(self, last: int, meaning: lexicon.Meaning) -> bool:
        word = self._words[last]
        if meaning.tag == "ORMORE":  # In "and over 45" and "and up to May 5" the rest is still to come.
            goes_on = amount_at(self._folded, word.end + 1) or period_at(self._folded, word.end + 1)
            return bool(goes_on) or lexicon.longest_at(self._texts, last)[0] > 1
        size, following = lexicon.longest_at(self._texts, last)
        if size > 1 and following and following.tag == "COLUMN" and meaning.tag not in ("COLUMN", "METRIC"):
            return True  # "Top line item" is not about the top line.
        period = period_at(self._folded, word.start)
        return (
            period is not None and period[0] > word.end and word.text not in ("the", "day", "week", "month")
        )

    def _yields_to_a_header(self, meaning: lexicon.Meaning) -> bool:
        """ "Demos" are age and gender, unless the data has neither and does have "Demos booked"."""
        if meaning.tag == "COLUMN":
            wanted = ("age", "gender") if meaning.value == "demographic" else (meaning.value,)
            return set(wanted).isdisjoint(self._columns) and meaning.value not in (
                "campaign",
                "order",
                "orders",
                "creative",
            )
        return meaning.tag == "FILLER" and meaning.value != "grammar"

    def _is_a_pronoun(self, at: int) -> bool:
        before = self._texts[at - 1] if at else ""
        return self._texts[at] == "one" and before not in (
            "least",
            "than",
            "over",
            "under",
            "above",
            "below",
            "by",
            "top",
            "exactly",
            "only",
            "just",
        )

    def _name_at(self, at: int) -> Token | None:
        start = self._words[at].start
        if self._words[at].is_symbol:
            return None
        if size := _SIZE.match(self._folded, start):
            fits = self._fits(f"{size[1]}x{size[2]}", whole_only=False)
            return Token("NAME" if fits else "UNKNOWN", "" if fits else "size", start, size.end(), fits=fits)
        found = [token for token in (self._ages_at(at), self._value_at(at)) if token]
        return max(found, key=lambda token: token.end, default=None)

    def _ages_at(self, at: int) -> Token | None:
        start = self._words[at].start
        ages = synonyms.ages_at(self._folded, start, self.catalogue.values("age"))
        if not ages:
            return None
        end, bands = ages
        said = self._folded[start:end]
        is_plain = re.search(
            r"old|young|age|\d(?:s|yo)\b|^(?:1[38]|[2-6]5) ?(?:- ?\d[47]|\+)$", said
        ) or self._follows_people(at)
        if not is_plain and "age" not in self._columns:
            return None
        if not (is_plain or re.search(r"\d ?-", said)):
            following = [word.text for word in self._words if word.start >= end][:1]
            after = lexicon.meaning_of(following[0]) if following else None
            if self._follows_a_metric(at) or (after and after.tag in ("METRIC", "CURRENCY", "UNIT")):
                return None  # "CPA over 35" is a threshold.
        fits = {"age": Fit(bands, whole=True)} if bands else {}
        return Token("NAME" if bands else "UNKNOWN", "age", start, end, fits=fits)

    def _follows_people(self, at: int) -> bool:
        people = ("aged", "age", "ages", "people", "users", "women", "men", "females", "males")
        return at > 0 and self._texts[at - 1] in people

    def _follows_a_metric(self, at: int) -> bool:
        for text in reversed(self._texts[max(0, at - 2) : at]):
            meaning = lexicon.meaning_of(text)
            if meaning and meaning.tag in ("METRIC", "IN", "VS", "NOT"):
                return meaning.tag == "METRIC"
        return False

    def _value_at(self, at: int) -> Token | None:
        start, best = self._words[at].start, None
        last = at
        while last < min(len(self._words), at + _LONGEST_NAME):
            if not self._words[last].is_symbol:
                phrase = self.text[start : self._words[last].end]
                fits = self._fits(phrase, whole_only=not self._can_be_a_part(at, last))
                if fits and not self._ends_inside_a_number(last, fits):
                    best = Token("NAME", "", start, self._with_closing_sign(last, fits), fits=fits)
                elif last > at + 1 and not any(self.catalogue.index(c).spells(phrase) for c in self._columns):
                    break
            last += 1
        return best

    def _ends_inside_a_number(self, last: int, fits: dict[str, Fit]) -> bool:
        end = self._words[last].end
        is_inside = re.match(r"\d(?:[.,]\d|%)", self._folded[end - 1 :])
        return bool(is_inside) and self._with_closing_sign(last, fits) == end

    def _with_closing_sign(self, last: int, fits: dict[str, Fit]) -> int:
        end = self._words[last].end
        sign = self._folded[end : end + 1]
        is_own = any(self._texts[last] + sign in fold(value) for fit in fits.values() for value in fit.values)
        return end + 1 if sign in ("+", "%") and is_own else end

    def _can_be_a_part(self, first: int, last: int) -> bool:
        texts = self._texts[first : last + 1]
        meanings = [lexicon.meaning_of(text) for text in texts]
        if first == last:
            is_grammar = meanings[0] is not None and (
                meanings[0].tag in _NEVER_A_NAME_ALONE or meanings[0] == ("FILLER", "grammar")
            )
            return len(texts[0]) > 1 and (not is_grammar or self._is_in_capitals(first))
        said = self._folded[self._words[first].start : self._words[last].end]
        if "_" in self.text[self._words[first].start : self._words[last].end] or synonyms.alike(said):
            return True
        if re.search(r"[,;?]", said) and any(meanings[-1:]):
            return False
        for edge, meaning in ((first, meanings[0]), (last, meanings[-1])):
            is_grammar = meaning is not None and (
                meaning.tag in _NEVER_AN_EDGE or meaning == ("FILLER", "grammar")
            )
            is_a_letter = (
                edge == last
                and len(self._texts[edge]) == 1
                and self._folded[self._words[edge].start - 1] != "'"
            )
            is_titled = edge == last and self.text[self._words[first].start : self._words[last].end].istitle()
            if is_grammar and not (self._is_in_capitals(edge) or is_a_letter or is_titled):
                return False
        _, header, _ = headers_of(self.catalogue).longest_at(self._texts, last + 1)
        if header and header.tag == "COLUMN" and header.value in self.catalogue.extras:
            return True  # "Down only bidding" is a value of that column, though each word of it is known.
        if meanings[-1] and meanings[-1].tag == "METRIC":
            return False
        if texts[0].isdigit() and (meanings[1] or texts[1].isdigit()):
            return False
        is_numbered = meanings[0] is not None and meanings[0].tag in ("COLUMN", "FILLER")
        return (len(texts[-1]) == 1 and texts[-1].isalpha()) or any(
            (meaning is None or meaning == ("FILLER", "aside")) and (is_numbered or not text.isdigit())
            for text, meaning in zip(texts, meanings, strict=True)
        )

    def _is_in_capitals(self, at: int) -> bool:
        said = self.text[self._words[at].start : self._words[at].end]
        return len(said) > 1 and said.isupper() and self._has_lower_case

    def _fits(self, phrase: str, whole_only: bool) -> dict[str, Fit]:
        """By column, the values that `phrase` or another way to say it stands for."""
        last = re.search(r"[^\W\d_]+$", phrase)
        plain = phrase[: last.start()] + singular(last[0].lower()) if last else phrase
        plain = re.sub(r"(?<=[A-Z]{2})s$", "", phrase) if plain.lower() == phrase.lower() else plain  # "VPs".
        ways = list(dict.fromkeys([phrase, plain, *synonyms.alike(phrase)]))
        fits = {}
        for column in self._columns:
            index = self.catalogue.index(column)
            whole = [
                value
                for way in ways
                for value in index.named(way)
                if len(way) > 1 or column == "gender" or way == phrase
            ]
            if column == "region" or column in self.catalogue.extras:
                whole += same_country(phrase, index.all, in_names=False)
            if column == "platform":
                own = [key for key, phrases in synonyms.PLATFORM_PHRASES.items() if squash(phrase) in phrases]
                whole += [name for key in own if (name := platform_name(key)) in index.all]
            parts = (
                {}
                if whole_only or column == "platform"
                else {w: index.containing(w) for w in ways if len(w) > 1}
            )
            if parts.get(phrase) and plain != phrase and not synonyms.alike(phrase):
                del parts[plain]
            contains = tuple({squash(way): way for way in reversed(parts) if parts[way]}.values())[::-1]
            inside = [value for values in parts.values() for value in values]
            if whole or inside:
                fits[column] = Fit(tuple(dict.fromkeys(whole or inside)), bool(whole), contains)
        if not fits and len(phrase) > 1:
            for column in (column for column in self._columns if column in (*LEVELS, "region")):
                if coded := same_country(phrase, self.catalogue.values(column), in_names=True):
                    fits[column] = Fit(tuple(coded), whole=True)
        return fits

    def _is_meant_as_a_name(self, at: int, other: Token, name: Token) -> bool:
        """Whether words that are both a value and a phrase were written as the value."""
        said = self.text[name.start : name.end]
        is_whole = any(fit.whole for fit in name.fits.values())
        if other.tag in ("PERIOD", "NUMBER"):
            return name.value == "age" or is_a_holiday(fold(said))
        if name.value == "age" or (is_whole and len(said.split()) > 1 and other.tag != "COLUMN"):
            return True
        if other.tag == "FILLER" or other.tag in _NEVER_A_NAME_ALONE:
            opens = not self.text[: name.start].strip(" \"'")
            is_marked = self._is_in_capitals(at) or (said.istitle() and not opens and said != "I")
            return is_marked or (other.value != "grammar" and is_whole)
        return False
