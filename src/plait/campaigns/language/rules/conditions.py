"""Thresholds: "CPA over 30", "at least $2,000 spend", "no purchases", "above their goal"."""

from typing import cast

from plait.campaigns.catalogue.formulas import COUNT_OF
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.rules.goals import metric_of_the_goals
from plait.campaigns.language.tokens import Found, Token
from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import Operator, Threshold

OPPOSITE: dict[str, Operator] = {
    ">": "<=",
    ">=": "<",
    "<": ">=",
    "<=": ">",
    "=": "!=",
    "better": "worse",
    "worse": "better",
}
_PLAIN: dict[str, Operator] = {
    "cheaper": "<",
    "dearer": ">",
    "highest": ">",
    "lowest": "<",
    "cheap": "<",
    "dear": ">",
    "best": "better",
    "worst": "worse",
}
_LARGE_RATES = ("viewability", "completion_rate", "measurability")
_EARNS = ("made", "make", "makes", "making")
_JOINS = ("and", "but", "or", "yet", "still", "is", "was", "are", "were")
_LINK = "(IN | ASK:yesno | PRONOUN | TOTAL | AGAIN | TO | HELD | ACTIVE | TOPIC:performance | ALLTIME)*"
_AMOUNT = "CURRENCY? (number=NUMBER) CURRENCY?"


class Conditions:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.sentence, self.having = reading, reading.sentence, reading.draft.having

    def read(self) -> None:
        self._plain_comparisons()
        self._sizes_of_moves()
        self._refuse_a_test_of_a_top_list()
        self._stated_goals()
        self._against_an_item()
        self._against_goals_and_averages()
        self._amounts_reached()
        self._against_amounts()
        self._none_and_some()
        if len(self.having) > 1 and self.sentence.has("AND:or") and len(self.reading.mentions) < 2:
            self._either()

    def _either(self) -> None:
        ors = [token for token in self.sentence.tokens if token.tag == "AND" and token.value == "or"]
        if len(ors) == len(self.having) - 1:
            self.reading.draft.either = True
        else:
            self.reading.refuse(
                'I cannot mix {} with "and" in one list of conditions. Ask about each part.', *ors[:1]
            )

    def _plain_comparisons(self) -> None:
        """Bring every way to compare to one form: CMP before its amount."""
        sentence = self.sentence
        for found in sentence.each(
            "(more=MORE) (metric=METRIC) (than=THAN) (NUMBER | AVERAGE | GOAL | WHOLE | METRIC | "
            "PRONOUN (GOAL | METRIC))"
        ):
            sentence.drop(found["more"])
            sentence.merge([found["than"]], "CMP", _PLAIN[found["more"].value])
        for found in sentence.each("(number=NUMBER | DURATION) CURRENCY? METRIC? (or=ORMORE)"):
            sentence.drop(found["or"])
            sentence.put(
                Token("CMP", found["or"].value, found["number"].start - 1, found["number"].start), []
            )
        for found in sentence.each(
            "(end=END:lowest/highest | MOVE:up | BOUND:until) (IN:of | TO)? (METRIC IN:of?)? NUMBER"
        ):
            said = sentence.said(*found.tokens[:2]).lower()
            if said.startswith(("min", "max", "up to")):
                sentence.merge([found["end"]], "CMP", ">=" if said.startswith("min") else "<=")
        for found in sentence.each("(least=CMP:>=) (?!CURRENCY | NUMBER | DURATION)"):
            if "min" in sentence.said(found["least"]).lower() and not sentence.has("NUMBER"):
                sentence.merge([found["least"]], "END", "lowest")
        for found in sentence.each("(no=NOT:) ~ METRIC? (cmp=CMP | MEETS)"):
            value = _PLAIN.get(found["cmp"].value, found["cmp"].value)
            sentence.drop(found["no"])
            sentence.merge([found["cmp"]], found["cmp"].tag, OPPOSITE[value])

    def _sizes_of_moves(self) -> None:
        sentence, draft = self.sentence, self.reading.draft
        if found := sentence.find(f"MOVE ~ (METRIC ~)? BY? (cmp=CMP:>/>=) {_AMOUNT}"):
            draft.at_least, draft.relative = found["number"].number, found["number"].value == "%"
            sentence.drop(found["cmp"], found["number"])

    def _add(self, metric: str, operator: str, value: float = 1.0, of: str | None = None) -> None:
        self.having.append(Threshold(metric, _PLAIN.get(operator, cast("Operator", operator)), value, of))

    def _nearest_metric(self, token: Token) -> Token | None:
        metrics = [each for each in self.sentence.tokens if each.tag == "METRIC"]
        return min(metrics, key=lambda each: abs(each.start - token.start), default=None)

    def _against_an_item(self) -> None:
        """ "Which orders spent more than BLR?" takes its bar from the item that is named."""
        reading, sentence = self.reading, self.sentence
        for found in sentence.each("(than=CMP | THAN)"):
            than = found["than"]
            following = next(
                (
                    token
                    for token in sentence.original
                    if token.start >= than.end and token.tag not in ("IN", "COLUMN")
                ),
                None,
            )
            bar = [m for m in reading.mentions if following and m.token.start == following.start]
            more = next((token for token in sentence.tokens if token.tag == "MORE"), None)
            # "Which video ads beat Hero?" asks about ads. "Which IOs spent more on video than on image?" does not.
            asked_about = {token.value for token in sentence.tokens if token.tag in ("COLUMN", "NOUN")}
            is_a_side = any(
                m.token.start < than.start
                and bar
                and m.filter.column == bar[0].filter.column
                and (not m.filter.contains or m.filter.column not in asked_about)
                for m in reading.mentions
            )
            if (
                not bar
                or is_a_side
                or not sentence.has("COLUMN | NOUN")
                or not self._is_of_groups()
                or (than.tag == "THAN" and not more)
            ):
                continue
            if any(
                m.token.start < than.start and m.filter.column == bar[0].filter.column
                for m in reading.mentions
            ) and not reading.had("ASK:which", "ASK:count"):
                continue
            metric = self._nearest_metric(than)
            if not metric and sentence.said(than).lower() in ("under", "within", "beneath"):
                sentence.drop(than)  # The campaigns "under" a group belong to it.
                continue
            operator = more.value if more and than.tag == "THAN" else than.value
            key = metric.value if metric else reading.catalogue.main_metric
            self.having.append(
                Threshold(key, _PLAIN.get(operator, cast("Operator", operator)), like=(bar[0].filter,))
            )
            reading.mentions.remove(bar[0])
            sentence.drop(than, metric, more)

    def _stated_goals(self) -> None:
        """ "Are we meeting a CPA target of 12?" gives its own bar, so no goal on file is needed."""
        sentence = self.sentence
        stated = "METRIC? GOAL (IN:of | ASK:yesno | CMP:=)? (number=NUMBER) | (before=NUMBER) CURRENCY? METRIC? GOAL"
        for found in sentence.each(stated):
            number = found.get("number") or found["before"]
            metric = self._nearest_metric(number)
            if metric and self.reading.is_ratio(metric.value):
                sides = [token for token in sentence.tokens if token.tag in ("CMP", "MEETS")]
                self._compare(metric.value, sides[0].value if sides else "better", number)
                sentence.drop(*found.tokens, *sides[:1])
                sentence.take_all("VS | IF | TOPIC:track")

    def _against_goals_and_averages(self) -> None:
        reading, sentence = self.reading, self.sentence
        margin = "(CMP:>/>=? (margin=NUMBER:%))?"
        for found in sentence.each(
            f"{margin} (cmp=CMP | MEETS | FACTOR | NUMBER:x) (PRONOUN | IN | WHOLE)* (own=METRIC)? "
            f"(of=GOAL | AVERAGE | WHOLE) (after=METRIC)?"
        ):
            is_goal = found["of"].tag == "GOAL"
            if not self._is_of_groups():
                continue
            named = found.get("own") or found.get("after") or self._nearest_metric(found["cmp"])
            is_its_own = named and (found.get("own") or found.get("after") or reading.is_ratio(named.value))
            if is_goal and not is_its_own and sentence.has("CMP NUMBER"):
                named = None  # In "missing goal, and spent over 500" the spend belongs to the other test.
            metric = named.value if named else reading.catalogue.main_metric
            if is_goal and not named:
                if (own := metric_of_the_goals(reading, found)) is None:
                    continue
                metric = own
            comparison, multiple = found["cmp"], 1.0
            operator = comparison.value
            if comparison.tag in ("FACTOR", "NUMBER"):
                operator, multiple = ">", comparison.number or float(comparison.value)
                if not sentence.has("CMP NUMBER:"):
                    sentence.take("CMP:>/>=")
            if size := found.get("margin"):
                formula = reading.catalogue.formula(metric)
                lower = "better" if formula and formula.is_cost else "worse"
                multiple = 1 - size.number if operator in ("<", "<=", lower) else 1 + size.number
            self._add(metric, operator, multiple, "goal" if is_goal else "average")
            for listed in sentence.each("(first=METRIC) AND: (second=METRIC) (next=CMP)?"):
                if listed["first"] is named and named.start > comparison.start and not listed.get("next"):
                    self._add(listed["second"].value, operator, multiple, "goal" if is_goal else "average")
                    sentence.drop(listed["second"])
            sentence.drop(*found.tokens)
            if not sentence.has("CMP NUMBER"):  # In "CPA over 30 and missing goal" one metric serves twice.
                sentence.drop(named)

    def _is_of_groups(self) -> bool:
        earlier = self.reading.earlier
        asks_which = self.reading.had("ASK:which", "ASK:who", "ASK:count", "ASK:when") or bool(
            earlier and earlier.by and not self.reading.had("ASK")
        )
        return asks_which or any(
            t.tag in ("COLUMN", "NOUN", "UNIT") and t.plural for t in self.sentence.tokens
        )

    def _refuse_a_test_of_a_top_list(self) -> None:
        """A plan tests first and ranks what is left. "Which of the top 5 are under 2?" asks for the other order."""
        if found := self.sentence.find("ASK:which/count (list=IN:of (END NUMBER: | NUMBER: END)) .* CMP"):
            message = "I cannot apply a test to only some {}. Ask for that list, with the metric to test."
            self.reading.refuse(message, *found.groups["list"])

    def _amounts_reached(self) -> None:
        """ "Which ads hit 100 leads?" is at least 100. A cost can be hit from either side, so it is left unread."""
        sentence = self.sentence
        if not self._is_of_groups() or self.reading.had("GOAL", "WOULD", "NEED", "IF", "ASK:when"):
            return
        for found in sentence.each(f"(verb=MEETS) {_AMOUNT} IN:/of? (metric=METRIC)"):
            formula = self.reading.catalogue.formula(found["metric"].value)
            if formula and not (formula.is_cost and formula.is_ratio):
                sentence.merge([found["verb"]], "CMP", ">=" if found["verb"].value == "better" else "<")

    def _against_amounts(self) -> None:
        sentence = self.sentence
        for found in sentence.each(f"BETWEEN CURRENCY? (low=NUMBER) CURRENCY? (AND: | TO) {_AMOUNT}"):
            if metric := self._nearest_metric(found["low"]):
                low = found["low"]
                if found["number"].value == "%" and low.value != "%":
                    low = Token("NUMBER", "%", low.start, low.end, low.number / 100)
                self._compare(metric.value, ">=", low)
                self._compare(metric.value, "<=", found["number"])
                sentence.drop(*found.tokens, metric)
        for found in sentence.each("(cmp=CMP) (days=DURATION)"):
            self._add(COUNT_OF + "date", found["cmp"].value, found["days"].number)
            sentence.drop(*found.tokens)
            sentence.take_all("ACTIVE")
        last: str | None = None
        for found in sentence.each(f"(cmp=CMP) {_AMOUNT}"):
            if metric_key := self._metric_beside(found) or self._implied_metric(found, last):
                self._compare(last := metric_key, found["cmp"].value, found["number"])
                sentence.drop(*found.tokens)
        for found in sentence.each(f"(a=METRIC) {_LINK} (cmp=CMP) PRONOUN? (b=METRIC)"):
            self._add(found["a"].value, found["cmp"].value, of=found["b"].value)
            sentence.drop(*found.tokens)
        for found in sentence.each(
            "(IN:with | ASK:yesno | AND) AGAIN:only? (number=NUMBER:) (metric=METRIC)"
        ):
            if self._is_of_groups() and found["number"].number:  # A zero is read with "no" and "without".
                self._compare(found["metric"].value, "=", found["number"])
                sentence.drop(found["number"], found["metric"])

    def _metric_beside(self, found: Found) -> str | None:
        """The metric that an amount is of: the one it counts ("over 100 clicks"), or else the one before it."""
        sentence, number = self.sentence, found["number"]
        after = sentence.find(
            "NUMBER CURRENCY? (IN:/of TOTAL?)? (metric=METRIC | COLUMN | NOUN) (next=CMP)?", number.start - 1
        )
        if after and after.tokens[0] is not number:
            after = None
        earlier = [t for t in sentence.tokens if t.end <= found["cmp"].start + 1 and t is not found["cmp"]]
        while earlier and (
            earlier[-1].tag
            in (
                "IN",
                "PRONOUN",
                "TOTAL",
                "AGAIN",
                "TO",
                "HELD",
                "ACTIVE",
                "ALLTIME",
                "AVERAGE",
                "TOPIC",
                "LOOSE",
            )
            or earlier[-1].value == "yesno"
        ):
            if earlier[-1].value == "with":
                break
            earlier.pop()
        before = earlier[-1] if earlier and earlier[-1].tag == "METRIC" else None
        # In "what did the ads with ROAS below 1 spend?" the 1 is no amount of spend.
        is_led_in = before is not None and len(earlier) > 1 and earlier[-2].value in ("with", "yesno")
        is_its_own = is_led_in and before is not None and self.reading.is_ratio(before.value)
        if after and not (after.get("next") and before) and not is_its_own:
            counted = after["metric"]
            if counted.tag == "METRIC" and (
                not before or before.value == "spend" or sentence.touch(number, counted)
            ):
                is_verb = (
                    before is not None and before.value == "spend" and not sentence.touch(number, counted)
                )
                if not is_verb:
                    sentence.drop(counted, before if before and before.value == counted.value else None)
                    return counted.value
            elif counted.tag != "METRIC" and sentence.touch(number, counted):
                sentence.drop(counted)
                return COUNT_OF + counted.value
        if before:
            sentence.drop(before)
            per_day = sentence.find("NUMBER CURRENCY? RATE:date", number.start - 1)
            if per_day and not sentence.has("UNIT:date"):
                self.reading.draft.average_per = "date"
                sentence.drop(per_day.tokens[-1])
            return before.value
        return None

    def _implied_metric(self, found: Found, last: str | None) -> str | None:
        if last:  # In "spent over 500 but made under 900" the second verb brings a metric of its own.
            lead = self.sentence.text[: found["cmp"].start].lower().split()[-1]
            if lead in _EARNS:
                return self.reading.catalogue.value
            return last if lead in _JOINS or lead.endswith(",") else None
        nearest = self._nearest_metric(found["cmp"])
        if nearest and not self.sentence.has("END | METRIC .* METRIC"):
            self.sentence.drop(nearest)
            return nearest.value
        earlier = self.reading.earlier
        if (
            earlier
            and (earlier.having or earlier.metrics)
            and not nearest
            and not self.reading.had("ASK:which")
        ):
            return earlier.having[-1].metric if earlier.having else earlier.metrics[0]
        if found["number"].value == "x" and not self.reading.had("METRIC", "AVERAGE", "MOVE", "NAME"):
            return "roas"  # No other metric is spoken of as "3x".
        return "spend" if found["number"].value not in ("", "%", "x") else None

    def _compare(self, metric: str, operator: str, number: Token) -> None:
        formula = self.reading.catalogue.formula(metric)
        if metric in _LARGE_RATES and not number.value and number.number < 1:
            self._add(
                metric, operator, number.number
            )  # A viewability of 0.7 is 70%, where a CTR of 0.7 is 0.7%.
        elif formula and formula.unit == "percent" and number.value != "%":
            self._add(metric, operator, number.number / 100)
        elif formula and number.value == "%" and formula.adds_up:
            self._add(metric, operator, number.number, "total")
        elif formula and number.value == "%" and formula.unit == "money":
            self.reading.refuse(
                f"{formula.label} is an amount of money, so it cannot be compared with {{}}.", number
            )
        else:
            self._add(metric, operator, number.number)

    def _none_and_some(self) -> None:
        reading, sentence = self.reading, self.sentence
        for found in sentence.each("PROFIT"):
            self._add("roas", found.tokens[0].value if not sentence.take("NOT:") else "<", 1.0)
            sentence.merge(found.tokens, "METRIC", "profit")
        none = (
            "(no=NOT:/no/without/except | NUMBER:) (ASK:yesno | IN:with | ACTIVE | TOPIC:track)* "
            "(metrics=METRIC ((AND:or | NOT:) METRIC)*)"
        )
        zeros = []
        for found in sentence.each(
            f"{none} | (verb=METRIC:spend/conversion_value) (nothing=NOT:no) (next=.)?"
        ):
            following = found.get("next")
            no = found.get("no")
            is_an_exception = (
                no is not None and no.value == "except" and sentence.said(no).lower() != "but not"
            )
            if is_an_exception or (no and no.number) or (following and following.tag == "METRIC"):
                continue
            metrics = found.tagged("METRIC")
            zeros += [self._counted(token.value) for token in metrics]
            sentence.drop(*(token for token in found.tokens if token is not following))
        if stopped := sentence.take("STOPPED"):
            if self._is_of_groups() and not reading.draft.periods:
                zeros.append("spend" if "spend" in reading.catalogue.measures else "impressions")
                reading.draft.periods = [When(last_days=1)]
            else:
                sentence.merge(stopped.tokens, "TOPIC", "anomalies")
        for found in sentence.each("(no=NOT:/no/without) (ACTIVE | TOPIC:track)"):
            zeros.append("impressions" if "impressions" in reading.catalogue.measures else "spend")
            sentence.drop(*found.tokens)
        if zeros:
            # In "spend but no purchases" the spend is a condition too, unless it is the figure asked for.
            for found in sentence.each(
                "(COLUMN | NOUN | UNIT) (IN:with | ASK:yesno/which | PRONOUN:that | AGAIN | AND:but)* (metric=METRIC)"
            ):
                if not reading.is_ratio(found["metric"].value):
                    self._add(found["metric"].value, ">", 0)
                    sentence.drop(found["metric"])
        had = sentence.find(
            "ASK:which (COLUMN | NOUN | UNIT) ASK:yesno? (metric=METRIC) (IN | FROM | AND:stop)* $"
        )
        if had and not (self.having or zeros) and had.tokens[1].plural and self._is_an_event(had["metric"]):
            self._add(had["metric"].value, ">", 0)  # "Which ads had purchases?"
        self.having.extend(Threshold(metric, "=", 0) for metric in dict.fromkeys(zeros))
        for found in sentence.each("(level=LOOSE:high/low/good/bad) (metric=METRIC)"):
            if self._is_of_groups():
                operators = {"high": ">", "low": "<", "good": "better", "bad": "worse"}
                self._add(found["metric"].value, operators[found["level"].value], of="average")
                sentence.drop(*found.tokens)

    def _is_an_event(self, metric: Token) -> bool:
        formula = self.reading.catalogue.formula(metric.value)
        is_listed = self.reading.had("ASK:show") or not self.sentence.text.lower().startswith("which")
        return (
            formula is not None and formula.unit == "count" and not (is_listed or self.reading.draft.compares)
        )

    def _counted(self, metric: str) -> str:
        return "conversions" if metric == "cvr" else metric
