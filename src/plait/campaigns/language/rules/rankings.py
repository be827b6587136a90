"""Rankings: which end, by which metric, and how many."""

import re
from dataclasses import replace
from typing import cast

from plait.campaigns.language.draft import Ranking, Reading
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.steps import End

_USUAL_LIMIT = 10
_ONE_OF_THEM = re.compile(r" (?:one|spender|seller|performer)\b", re.IGNORECASE)
# "Cheapest first" and "high to low" sort the whole list, and pick nothing out.
_SORTS = re.compile(r" first$| to |scending$", re.IGNORECASE)
_ENDS: dict[str, End] = {
    "biggest": "highest",
    "smallest": "lowest",
    "cheap": "lowest",
    "dear": "highest",
    "top": "best",
    "rank": "best",
    "bottom": "worst",
}
_TWO_ORDERS = (
    'I cannot rank by two things at once, as in {}. Ask for one, or for a ratio such as "cost per click".'
)
_WEAK_ENDS = ("top", "bottom", "rank")


def only_sorts(sentence: Sentence, end: Token) -> bool:
    return end.value == "rank" or _SORTS.search(sentence.said(end)) is not None


class Rankings:
    def __init__(self, reading: Reading, is_plural: bool) -> None:
        """`is_plural` tells "which ads", which asks for a list, from "which ad"."""
        self.reading, self.sentence, self.draft = reading, reading.sentence, reading.draft
        self._is_plural, self._sorts_all = is_plural, False

    def read(self) -> None:
        sentence, draft = self.sentence, self.draft
        if (more := sentence.find("MORE")) and (draft.sides or draft.by or len(draft.periods) > 1):
            sentence.merge(more.tokens, "END", more.tokens[0].value)
        if (than := sentence.find("CMP")) and draft.sides and not sentence.has("CMP NUMBER"):
            ends = {
                ">": "highest",
                "<": "lowest",
                "cheaper": "cheap",
                "dearer": "dear",
                "better": "best",
                "worse": "worst",
            }
            if end := ends.get(than.tokens[0].value):
                sentence.merge(than.tokens, "END", end)
        for found in sentence.each("(first=END) METRIC? (to=TO) (last=END)"):
            # "From the cheapest CPC to the dearest" sorts them all.
            sentence.drop(found["to"], found["last"])
            self._sorts_all = True
        limits: dict[int, int] = {}
        for found in sentence.each(
            "(end=END) (number=NUMBER:) | (before=NUMBER:) (METRIC | IN | TO | ASK:yesno | "
            "PRONOUN:that | TOPIC:performance | MOVE | ACTIVE)* (after=END)"
        ):
            number, end_token = found.get("number") or found["before"], found.get("end") or found["after"]
            if number.number >= 1 and number.number == int(number.number):
                limits[end_token.start] = int(number.number)
                sentence.drop(number)
        skips = {
            found["end"].start: int(found["place"].value)
            for found in sentence.each("(place=ORDINAL) (end=END)")
        }
        for found in sentence.each("(place=ORDINAL) END"):
            sentence.drop(found["place"])
        ends_said = [token for token in sentence.tokens if token.tag == "END"]
        sorted_by = self._sorted_by() if ends_said else []
        rankings: list[tuple[Token, Ranking]] = []
        for token in ends_said:
            metric = self._metric_of(token, sorted_by)
            ranking = Ranking(
                _ENDS.get(token.value, cast("End", token.value)), metric, limits.get(token.start)
            )
            if rankings and not self._is_apart(rankings[-1][0], token, rankings[-1][1], ranking):
                earlier_token, earlier = rankings.pop()
                end = (
                    earlier.end
                    if token.value in _WEAK_ENDS and earlier_token.value != "rank"
                    else ranking.end
                )
                ranking = Ranking(end, ranking.metric or earlier.metric, earlier.limit or ranking.limit)
                token = token if earlier_token.value == "rank" and ranking.limit else earlier_token
            rankings.append((token, ranking))
        if (
            len(rankings) == 2
            and rankings[0][1].metric != rankings[1][1].metric
            and not self._are_listed(rankings[0][0], rankings[1][0])
        ):
            inner = next((pair for pair in rankings if pair[1].limit), rankings[1])
            if not inner[1].limit:  # The best of the one cheapest is just the cheapest.
                self.reading.refuse(_TWO_ORDERS, *ends_said)
            rankings.remove(inner)
            draft.then, rankings = rankings[0][1], [inner]
        if len(rankings) == 1 and sentence.has("BY: METRIC AND: BY: METRIC"):
            rankings = [(rankings[0][0], replace(rankings[0][1], metric=each.value)) for each in sorted_by]
        shared_limit = next((ranking.limit for _, ranking in rankings if ranking.limit), None)
        for token, ranking in rankings:
            usual: int | None = _USUAL_LIMIT if self._is_plural and len(rankings) == 1 else 1
            if _ONE_OF_THEM.match(sentence.text, token.end):
                usual = 1
            if self._sorts_all or only_sorts(sentence, token):
                usual = None
            if not draft.by and self.reading.earlier and not self.reading.had("ASK"):
                usual = None
            draft.rankings.append(
                Ranking(
                    ranking.end,
                    ranking.metric or self._implied(token),
                    ranking.limit or shared_limit or usual,
                    bool(shared_limit),
                    skips.get(token.start, 0),
                )
            )
        sentence.drop(*ends_said)

    def _sorted_by(self) -> list[Token]:
        return [found["metric"] for found in self.sentence.each("BY: (TOTAL | FILLER)? (metric=METRIC)")]

    def _metric_of(self, end: Token, sorted_by: list[Token]) -> str | None:
        tokens = self.sentence.tokens
        metrics = [token for token in tokens if token.tag == "METRIC"]
        if not sorted_by and (own_sense := self._own_sense(end, metrics)):
            return own_sense
        position = tokens.index(end)
        following = [
            t
            for t in tokens[position + 1 :]
            if t.tag not in ("TOTAL", "FILLER", "WHOLE", "TOPIC", "RELATIVE")
        ]
        if following and following[0].tag == "METRIC":
            return following[0].value
        next_end = min((t.start for t in following if t.tag == "END"), default=len(self.sentence.text))
        if own := [token for token in sorted_by if end.start < token.start < next_end] or sorted_by:
            return own[0].value
        if position and tokens[position - 1].tag == "METRIC":
            return tokens[position - 1].value
        if end.value in ("cheap", "dear"):
            metrics = [token for token in metrics if self.reading.is_ratio(token.value)]
        nearest = min(metrics, key=lambda token: abs(token.start - end.start), default=None)
        return nearest.value if nearest else None

    def _own_sense(self, end: Token, metrics: list[Token]) -> str | None:
        """In "the ROAS of our biggest campaign" and "what did the worst site cost?", the metric does not rank."""
        sentence = self.sentence
        names_an_item = any(
            t.tag == "COLUMN" and sentence.touch(end, t) for t in sentence.original if t.start > end.start
        )
        is_asked_of_it = self.reading.had("ASK:amount", "ASK:count", "ASK:what") or any(
            token.start < end.start for token in metrics
        )
        is_ranked_by_it = any(token.start > end.start for token in metrics) and sentence.has("IN METRIC")
        if not (metrics and names_an_item and is_asked_of_it) or is_ranked_by_it:
            return None
        if end.value in ("biggest", "smallest"):
            return "spend"
        is_of_spend = all(token.value == "spend" for token in metrics)
        return self.reading.catalogue.main_metric if end.value in ("best", "worst") and is_of_spend else None

    def _implied(self, end: Token) -> str | None:
        if end.value == "dear" and self.draft.by in (["date"], ["week"], ["month"]) and not self.draft.move:
            return "spend"  # The most expensive day is the one that cost most.
        if end.value in ("cheap", "dear") and not self.draft.move:
            return self.reading.catalogue.main_cost
        return (
            "spend"
            if end.value in ("biggest", "smallest") and not (self.draft.move or self.reading.earlier)
            else None
        )

    def _are_listed(self, first: Token, second: Token) -> bool:
        return any(
            token.tag in ("AND", "VS") and token.value != "comma"
            for token in self.sentence.between(first, second)
        )

    def _is_apart(self, first: Token, second: Token, one: Ranking, other: Ranking) -> bool:
        """ "Top 3 with the lowest CTR" is one ranking. "Best and worst" are two."""
        if first.value == "rank":
            return False
        return self._are_listed(first, second) or (
            one.metric != other.metric and None not in (one.metric, other.metric)
        )
