"""The shape of the answer: breakdowns, counts and changes, and then averages, rankings and shares."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import cast

from plait.campaigns.catalogue.formulas import COUNT_OF
from plait.campaigns.language.draft import Direction, Ranking, Reading
from plait.campaigns.language.rules.averages import is_any_one, read_averages, read_mean_of_those_picked
from plait.campaigns.language.rules.conditions import OPPOSITE
from plait.campaigns.language.rules.rankings import Rankings
from plait.campaigns.language.rules.shares import read_shares
from plait.campaigns.language.tokens import Found, Token
from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import OTHER_END, TIME_COLUMNS, Threshold

_GROUPS = "(COLUMN | NOUN | UNIT)"
_EVERYDAY = ("campaign", "order", "creative", "client", "advertiser", "line_item")
_DETERMINED = re.compile(r"\b(?:the|this|that|our|my|an?|any|each|every) (?:weekend |\w+day )?$")
_LISTED_LEVELS = ("campaign", "order", "line_item")
_GAP = re.compile(r"\b(?:gap|difference|spread)\b", re.IGNORECASE)
_LONGEST_DAILY = 45
_WEEK_PARTS = ((5, 6), (0, 1, 2, 3, 4))


class Shapes:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.sentence, self.draft = reading, reading.sentence, reading.draft
        self._plural = False

    def read(self) -> None:
        self._covering()
        self._counts()
        self._judgements()
        self._moves()
        read_averages(self.reading)
        self._breakdowns()
        Rankings(self.reading, self._plural).read()
        self._place()
        read_shares(self.reading)
        self._medians_and_the_rest()
        self._totals()
        self._gap()
        read_mean_of_those_picked(self.reading)

    def _gap(self) -> None:
        """ "The gap between the best and the worst" and "between the top two" ask for one figure."""
        draft, rankings = self.draft, self.draft.rankings
        if not (rankings and draft.by) or draft.sides or draft.move or draft.limit_within:
            return
        first, limits = rankings[0], [each.limit for each in rankings]
        if draft.show != "figures":
            return
        if limits == [1] and not first.skip and self.sentence.has("AND BY: ASK:amount/count AND? $"):
            draft.show, draft.rankings = "gap", [replace(first, limit=2)]  # "Which won, and by how much?"
        if not (self.sentence.has("COMPARE") and _GAP.search(self.sentence.text)):
            return
        are_ends = limits == [1, 1] and rankings[1] == replace(first, end=OTHER_END[first.end])
        if are_ends or limits == [2]:
            draft.show, draft.rankings = "gap", [first]
            self.sentence.take_all("COMPARE")

    def _covering(self) -> None:
        """ "How many ads make up 80% of spend?" """
        sentence = self.sentence
        found = sentence.find(
            f"(groups={_GROUPS}) (PRONOUN | SHARE | ASK | TO | NEED)* (share=NUMBER:%) IN:of TOTAL? (metric=METRIC)"
        )
        if found and found["groups"].plural and 0 < found["share"].number <= 1:
            self.draft.covering = found["share"].number
            self.draft.rankings.append(Ranking("highest", found["metric"].value))
            self.draft.show = "count" if sentence.take("ASK:count") else "figures"
            self._add_by(found["groups"])
            sentence.drop(*found.tokens)

    def _place(self) -> None:
        draft = self.draft
        if (
            (found := self.sentence.find("PLACE"))
            and draft.filters
            and (metric := self.sentence.find("METRIC"))
        ):
            item = draft.filters.pop(0)
            draft.by, draft.place_of = [item.column], [item]
            draft.rankings = [Ranking("best", metric.tokens[0].value)]
            self.sentence.drop(*found.tokens)

    def _medians_and_the_rest(self) -> None:
        sentence, draft = self.sentence, self.draft
        if draft.show != "figures":
            return
        if middle := sentence.take("MEDIAN"):
            draft.show, draft.average_per = "mean" if middle.tokens[0].value else "median", None
        elif (draft.having or any(each.limit for each in draft.rankings)) and (
            found := sentence.find("NOT:except/without")
        ):
            picks = [t for t in sentence.original if t.tag in ("COLUMN", "UNIT", "END", "CMP")]
            tests = [token for token in picks if token.tag in ("END", "CMP")] or picks
            if tests and tests[0].start > found.tokens[0].start:
                draft.show = "rest"
                sentence.drop(*found.tokens)
            self._rank_the_rest(found.tokens[0])

    def _rank_the_rest(self, no: Token) -> None:
        """ "The best ad, ignoring those under 500" ranks the ads that fail the test."""
        draft, said = self.draft, self.sentence.original
        after = [token.tag for token in said if token.start > no.start and token.tag in ("CMP", "END", "NOT")]
        is_one_test = after[:1] in (["CMP"], ["NOT"]) and len(draft.having) == 1
        if is_one_test and draft.rankings and draft.having[0].operator in OPPOSITE:
            draft.show = "figures"
            draft.having[0] = replace(draft.having[0], operator=OPPOSITE[draft.having[0].operator])
            self.sentence.drop(no)

    def _add_by(self, token: Token) -> None:
        catalogue, column = self.reading.catalogue, token.value
        columns = [column]
        if column == "demographic":
            columns = [each for each in ("age", "gender") if each in catalogue.columns()] or ["age"]
        if column == "time":
            columns = [
                "date"
                if not catalogue.days or catalogue.days.days <= _LONGEST_DAILY or self.draft.periods
                else "week"
            ]
        self.draft.by += [each for each in columns if each not in self.draft.by]
        self.sentence.drop(token)

    def _counts(self) -> None:
        sentence = self.sentence
        for found in sentence.each(f"(unique=UNIQUE) ACTIVE? {_GROUPS}"):
            sentence.drop(found["unique"])
        for found in sentence.each(
            "(COLUMN | NOUN) (IN:with | ASK:yesno | ACTIVE)* END:highest/lowest (of=COLUMN | UNIT)"
        ):
            if found["of"].plural:
                sentence.merge([found["of"]], "METRIC", COUNT_OF + found["of"].value)
        counting = f"(ask=ASK:count | SHARE IN:of) (TOTAL | ACTIVE | IN:of | PRONOUN | NOUN (?=COLUMN))* (of={_GROUPS})"
        self._count(sentence.find(counting) or sentence.find("(of=COLUMN) (ask=ASK:count) $"))

    def _count(self, found: Found | None) -> None:
        sentence, draft, earlier = self.sentence, self.draft, self.reading.earlier
        if (
            found
            and (
                found["of"].plural
                or found["ask"] is found.tokens[-1]
                or (sentence.touch(found["ask"], found["of"]) and found["ask"].tag == "ASK")
            )
            and not sentence.has(f"SHARE IN:of {_GROUPS} METRIC")
        ):
            sentence.drop(found["ask"])
            if (
                len(draft.sides) == 2
                and sentence.has("CMP | THAN")
                and sentence.has("METRIC")
                and not draft.having
            ):
                self._add_by(found["of"])  # "On how many days did A beat B?" compares the two on each.
            elif (
                found["ask"].tag == "SHARE" and draft.filters and not (draft.having or sentence.has("METRIC"))
            ):
                sentence.put(found["ask"], [])  # "What share of the ads are videos?"
                sentence.merge([found["of"]], "METRIC", COUNT_OF + found["of"].value)
            elif (draft.sides or sentence.has(f"(BY | PER) {_GROUPS} | EVERY | RATE")) and not draft.having:
                sentence.merge([found["of"]], "METRIC", COUNT_OF + found["of"].value)
                sentence.take_all("NOUN")
            else:
                draft.show = "count"
                self._add_by(found["of"])
                for metric in (
                    sentence.take_all("METRIC") if not draft.having and not self.reading.had("MOVE") else ()
                ):
                    draft.having.append(Threshold(metric.value, ">", 0))
        elif (
            sentence.has("ASK:count")
            and not sentence.has("METRIC")
            and (draft.having or (earlier.by if earlier else self.reading.mentions))
            and not sentence.has(
                "ASK:count ASK:yesno PRONOUN:"
            )  # "How many did it get?" is of the last metric.
        ):
            draft.show = "count"
        if sentence.has(f"{_GROUPS}") or draft.show == "count":
            self._active()

    def _active(self) -> None:
        """ "Active" and "running" are having delivered, where the data has no status that says so."""
        sentence, reading = self.sentence, self.reading
        found = sentence.find("ACTIVE")
        if not found:
            return
        is_now = re.search(r"\b(?:still|currently|right now|at the moment)\b", sentence.text, re.IGNORECASE)
        if is_now and reading.catalogue.has_days and not self.draft.periods:
            self.draft.periods = [When(last_days=1)]
        is_adjective = sentence.has(f"ACTIVE {_GROUPS}") or not sentence.has("METRIC | END | TOPIC")
        if is_adjective and not self.draft.having:
            measure = "impressions" if "impressions" in reading.catalogue.measures else "spend"
            self.draft.having.append(Threshold(measure, ">", 0))
        sentence.take_all("ACTIVE")

    def _judgements(self) -> None:
        """ "Which ads are expensive?" is a ranking, but "the big campaigns" picks out no known set."""
        sentence = self.sentence
        for found in sentence.each(f"(word=LOOSE) {_GROUPS}"):
            if sentence.touch(*found.tokens) and found.tokens[1].plural and sentence.has("METRIC"):
                self.reading.refuse(
                    'I do not know which are {}. Give a threshold, as in "with spend over 1,000".',
                    *found.tokens,
                )
        loose = sentence.find("LOOSE")
        if (
            loose
            and sentence.has(f"ASK:which/show ~ LOOSE? {_GROUPS}")
            and not sentence.has("END | TOPIC:pace/fatigue/anomalies")
            and not self.draft.having
        ):
            said = sentence.said(*loose.tokens).lower()
            end = {"high": "biggest", "low": "smallest", "good": "best", "bad": "worst"}[
                loose.tokens[0].value
            ]
            sentence.merge(
                loose.tokens,
                "END",
                "cheap" if said.startswith("cheap") else "dear" if said in ("expensive", "pricey") else end,
            )

    def _moves(self) -> None:
        sentence, draft = self.sentence, self.draft
        for part in sentence.each("SHARE IN:of? MOVE"):
            if re.search(r"\bof (?:the|our|that) ", sentence.said(*part.tokens).lower()):
                self.reading.refuse("I cannot work out {}. Ask for the change in each part.", *part.tokens)
        moves = list(dict.fromkeys(token.value for token in sentence.tokens if token.tag == "MOVE"))
        if (
            found := sentence.find("(more=MORE)")
            if len(draft.periods) == 2 and sentence.has("COLUMN | NOUN")
            else None
        ):
            ends = {
                "highest": "up",
                "dear": "up",
                "lowest": "down",
                "cheap": "down",
                "best": "better",
                "worst": "worse",
            }
            moves = moves or [ends[found["more"].value]]
            sentence.drop(found["more"])
        # "Is CTR better on weekends?" sets them against the other days.
        is_a_part = len(draft.periods) == 1 and draft.when.weekdays in _WEEK_PARTS and not draft.sides
        if is_a_part and not moves and self.reading.had("ASK:yesno") and sentence.take("MORE"):
            moves = ["any"]
        earlier = self.reading.earlier
        leans_back = bool(
            len(draft.periods) == 1 and earlier and earlier.periods and self.reading.had("PRONOUN")
        )
        has_two_periods = len(draft.periods) == 2 or leans_back
        if has_two_periods and not sentence.has("CMP NUMBER") and (found := sentence.find("CMP")):
            ends = {">": "up", "dearer": "up", "<": "down", "cheaper": "down"}
            moves = moves or [ends.get(found.tokens[0].value, found.tokens[0].value)]
            sentence.drop(*found.tokens)
        if not moves:
            return
        sentence.take_all("MOVE | EVERY:time")
        draft.move = cast(
            "Direction",
            moves[0] if len(moves) == 1 and moves[0] in ("up", "down", "better", "worse") else "any",
        )
        if sentence.take_all("RELATIVE:percent | SHARE"):
            draft.relative = True
        sentence.take_all("RELATIVE")

    def _breakdowns(self) -> None:
        sentence, draft, reading = self.sentence, self.draft, self.reading
        is_ranked = sentence.has("END")
        for found in sentence.each("(COLUMN | NOUN) (second=COLUMN)"):
            if found.tokens[0].value == found["second"].value or (
                sentence.touch(*found.tokens)
                and not found.tokens[0].plural
                and found.tokens[0].value in _EVERYDAY
            ):
                sentence.drop(found.tokens[0])
        listed = f"(groups={_GROUPS} ((AND:/comma | BY: | PER: | VS)+ {_GROUPS})*)"
        for found in sentence.each(
            f"(lead=ASK:which/what | END NUMBER:? | NUMBER: END) (IN:of | PRONOUN | NUMBER: | FILLER "
            f"| TOPIC:performance | METRIC | AND: END)* {listed}"
        ):
            groups = [token for token in found.groups["groups"] if token.tag in ("COLUMN", "NOUN", "UNIT")]
            if (found["lead"].value == "what" and (found.tagged("METRIC") or groups[0].tag == "NOUN")) or (
                found.tagged("METRIC") and found.tagged("IN")
            ):
                continue
            is_each = (
                any(token.tag == "PER" or token.tag == "BY" for token in found.groups["groups"]) and is_ranked
            )
            for token in groups[:1] if is_each else groups:
                self._add_by(token)
            self._plural = groups[0].plural
        for found in sentence.each(f"(lead=BY | PER) IN:? {listed}"):
            groups = [token for token in found.groups["groups"] if token.tag in ("COLUMN", "NOUN", "UNIT")]
            if is_ranked and draft.by and groups[0].value not in draft.by:
                draft.limit_within = groups[0].value
                draft.by.insert(0, groups.pop(0).value)
                sentence.drop(found.groups["groups"][0])
            for token in groups:
                self._add_by(token)
        if sentence.has("EVERY:date/week/month | RATE") or not set(draft.by).isdisjoint(TIME_COLUMNS):
            sentence.take_all("EVERY:time")
        for found in sentence.each("EVERY | RATE"):
            says_each = re.search(r"\b(?:each|every)\b", sentence.said(*found.tokens), re.IGNORECASE)
            if says_each and is_ranked and draft.by and set(draft.by).isdisjoint(TIME_COLUMNS):
                draft.limit_within = found.tokens[0].value  # "The top ad each day".
                draft.by.insert(0, draft.limit_within)
            elif is_ranked and len(draft.by) == 1 and self._is_asked_of_each(draft.by[0]):
                draft.limit_within = draft.by[0]  # "The highest daily spend for each ad".
            self._add_by(found.tokens[0])
        for found in sentence.each("(BY | PER | ASK:which/count) (noun=FILLER:plain) (next=.)?"):
            following = found.get("next")
            is_people = sentence.said(found["noun"]).lower() in ("people", "users") and sentence.has(
                "METRIC:reach"
            )
            if not (
                is_people
                or draft.by
                or (
                    following
                    and following.tag in ("METRIC", "IN")
                    and following.value != ""
                    and found.tokens[0].tag != "ASK"
                )
            ):
                reading.refuse("The data has no column for {}.", found["noun"])
        self._other_groups()
        if draft.sides and reading.had(
            "AND:or"
        ):  # In "which region, EMEA or NA?" the names say what is meant.
            draft.by = [
                column for column in draft.by if column in (*reading.catalogue.columns(), *TIME_COLUMNS)
            ]

    def _opens_the_ask(self, column: Token) -> bool:
        before = [token for token in self.sentence.original if token.start < column.start]
        return column.tag == "COLUMN" and all(token.tag == "ASK" for token in before)

    def _other_groups(self) -> None:
        """A column that no "by" or "which" leads is still broken down, unless it is only a way of speaking."""
        sentence, draft, reading = self.sentence, self.draft, self.reading
        held = [*reading.catalogue.columns(), *TIME_COLUMNS, "demographic"]
        is_a_bare_list = (
            sentence.has("NOUN")
            and not sentence.has("METRIC | TOPIC | WHY | MOVE")
            and not (draft.sides or reading.had("AND", "AGAIN"))
        )
        is_a_bare_list = is_a_bare_list or (
            reading.had("ASK:show") and not sentence.has("METRIC | TOPIC | WHY")
        )
        # After "spend by month", "in the Search campaigns" narrows it, and asks for no list of them.
        is_a_bare_list = is_a_bare_list and not (
            reading.earlier and reading.opens_with("HELD? (IN | NOT:except/without)")
        )
        wants_groups = bool(draft.having or draft.show == "count" or is_a_bare_list) or sentence.has(
            "END | BY:split | ASK:which | MEDIAN (COLUMN | UNIT)"
        )
        for token in [token for token in sentence.tokens if token.tag in ("COLUMN", "NOUN", "UNIT")]:
            is_spoken_of = token.value in _EVERYDAY and (
                not token.plural or token.value not in held or sentence.has("TOTAL | WHOLE")
            )
            is_spoken_of = is_spoken_of and not self._is_a_level(token)
            is_by_time = bool(draft.by) and set(draft.by) <= set(TIME_COLUMNS)
            if token.value in draft.by:
                sentence.drop(token)
            elif (
                token.tag == "COLUMN"
                and is_any_one(sentence, token)
                and (is_by_time or (wants_groups and not draft.by))
            ):
                self._add_by(token)  # "The most that one ad spent in a day" is by ad as well as by day.
            elif draft.having and token.plural and token.value in held and self._opens_the_ask(token):
                self._plural = True
                self._add_by(token)  # In "ads by week with CPA over 20" it is the ads that are tested.
            elif token.tag == "UNIT" and draft.by and is_any_one(sentence, token) and wants_groups:
                self._add_by(token)
            elif (
                wants_groups and not draft.by and (token.plural or token.tag != "NOUN" or sentence.has("END"))
            ):
                self._plural = token.plural
                self._add_by(token)
            elif token.tag == "NOUN" or is_spoken_of or (draft.by and token.value in _EVERYDAY):
                if (token.tag == "COLUMN" and not sentence.has("METRIC")) or (
                    token.tag == "NOUN" and token.plural and reading.had("ASK:show")
                ):
                    draft.about.append(token.value)
                sentence.drop(token)
            elif token.tag == "COLUMN" and not sentence.has("METRIC"):
                draft.about.append(token.value)
                sentence.drop(token)
            elif token.tag == "COLUMN" or token.plural:
                self._add_by(token)
        has_a_figure = sentence.has("END | MORE | METRIC") or draft.having
        if (
            not (draft.by or draft.sides or draft.scenario)
            and has_a_figure
            and not sentence.has("TOPIC:pace/span | METRIC:projected")
        ):
            if sentence.has("ASK:when") and reading.catalogue.has_days:
                draft.by.append("date")
            elif sentence.has("^ (AND | IN | FROM)* ASK:where | BY:split"):
                places = [c for c in ("region", "placement", "site", "network") if c in held]
                draft.by += places[: sentence.has("ASK:where")] or filter(None, [reading.catalogue.unit])

    def _is_asked_of_each(self, column: str) -> bool:
        pairs = pairwise(self.sentence.original)
        return any(lead.tag in ("PER", "BY") and noun.value == column for lead, noun in pairs)

    def _is_a_level(self, noun: Token) -> bool:
        """ "Campaign spend" may ask for each one's. A list opens with the total, so it serves either way."""
        is_bare = not _DETERMINED.search(self.sentence.text[: noun.start].lower())
        found = self.sentence.find("COLUMN METRIC", noun.start - 1)
        is_of_a_metric = found is not None and found.tokens[0] is noun and self.sentence.touch(*found.tokens)
        is_held = noun.value in _LISTED_LEVELS and noun.value in self.reading.catalogue.columns()
        is_plain = not (self.reading.mentions or self.reading.had("TOTAL", "WHOLE", "AVERAGE"))
        return is_bare and is_of_a_metric and is_plain and is_held

    def _totals(self) -> None:
        """ "What did the ads with no purchases cost?" asks for one sum, where "which ads" asks for a list."""
        sentence, draft, reading = self.sentence, self.draft, self.reading
        narrows = draft.having or any(ranking.limit and ranking.limit > 1 for ranking in draft.rankings)
        asks_for_a_sum = reading.had("ASK:amount", "ASK:count", "TOTAL") or (
            sentence.has("METRIC")
            and draft.having
            and not draft.rankings
            and not reading.had("ASK:show", "BY")
            and reading.had("METRIC")
        )
        lists = reading.had("ASK:which", "ASK:who", "PER") or sentence.has("BY: TOTAL")
        if (
            draft.show == "figures"
            and (draft.by or (draft.rankings and reading.had("TOTAL")))
            and narrows
            and asks_for_a_sum
            and not lists
            and not draft.move
        ):
            draft.show = "total"
