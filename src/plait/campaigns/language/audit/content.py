"""Whether each word that bears on a figure has left its mark on the steps."""

from itertools import pairwise

from plait.campaigns.catalogue.formulas import COUNT_OF
from plait.campaigns.data import LEVELS
from plait.campaigns.language.audit.built import Built
from plait.campaigns.language.periods import is_a_holiday
from plait.campaigns.language.rules.days import WHICH_DAYS
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.steps import Change, Compare, Fatigue, Figures, Forecast, Pace, Unread, WhatIf

_ONE = "an?|an? single|an? (?:average|typical)|(?:the|our) (?:average|typical)|each|one"
_OPENS_A_CLAUSE = "we|i|that|when|where|on which|in which|with"
_LEADS_TO_A_NAME = "(?:in|on|for|from|to|of|vs|excluding)(?: the| our)?"
_UNCOUNTED = ("spend", "revenue", "conversion_value", "profit", "reach")
_LISTS = ("AND", "VS", "THAN", "CMP", "COMPARE", "AGAIN", "BY")
_LONGEST_SPELL = 7


def _names_are_used(built: Built) -> Unread | None:
    if built.follows and built.sentence.has("AGAIN:also"):
        return None  # Adding what was left out takes its filter away.
    for token in built.tagged("NAME"):
        own = [each for each in built.named if each.column in token.fits]
        is_listed = not set(built.groups).isdisjoint(token.fits)
        if not (
            is_listed
            or any(built.catalogue.matching(each) & set(token.fits[each.column].values) for each in own)
        ):
            return built.unread(
                "I cannot fit {} into the rest of the question. Ask about it on its own.", token
            )
    return None


def _metrics_are_used(built: Built) -> Unread | None:
    """Spend is left out of this, since "spend", "pay" and "cost" are also the verbs of most questions."""
    forecasts = built.of_kind(Forecast)
    used = {*built.metrics, *(name for formula in built.formulas for name in formula.needs)}
    used |= {"spend", *(test.of or "" for test in built.thresholds), *(step.amount_of for step in forecasts)}
    if built.is_of_budgets:
        used |= {"impressions", *BUDGET_METRICS}
    for token in built.said_metrics:
        formula = built.catalogue.formula(token.value)
        is_a_rate_to_go_by = forecasts and formula and (formula.is_ratio or formula.key in BUDGET_METRICS)
        if formula and formula.key not in used and not is_a_rate_to_go_by and not built.has(Fatigue):
            return built.unread(
                "I cannot fit {} into the rest of the question. Ask about it on its own.", token
            )
    return None


def _two_events_are_two_columns(built: Built) -> Unread | None:
    """Where the data only says "conversions", they may be taken as leads or as sales, and not as both."""
    taken = {token.start for token in built.said_metrics if token.value == "conversions"}
    events = [t for t in built.tagged("METRIC:lead/purchase/sales/install/signup") if t.start in taken]
    kinds = {token.value.replace("sales", "purchase") for token in events}
    if len(kinds) > 1 and not any(each.column == "result_type" for each in built.named):
        return built.unread("The data has one count of conversions, so I cannot tell apart {}.", *events)
    return None


def _no_name_is_taken_for_words(built: Built) -> Unread | None:
    """The data may lack "Audience Network" or "the Weekend campaign", though each word of them is known."""
    sentence = built.sentence
    for found in sentence.each(
        "(word=PERIOD | DAYS | METRIC | TOPIC | MOVE | PROFIT | BUDGET) (kind=COLUMN)"
    ):
        word, kind = found["word"], found["kind"]
        is_definite = built.comes_after("the|our", word) or built.said(word).startswith("the ")
        is_one_item = kind.value in LEVELS and not kind.plural and is_definite
        is_picked = built.is_ranked or built.thresholds or kind.value in built.groups
        if is_one_item and sentence.touch(word, kind) and not is_picked:
            return built.unread("Nothing in the data is called {}.", word)
    words = sentence.text.split()
    if 2 * sum(word.istitle() for word in words) > len(words) + 1:
        return None  # Every word has a capital, as in a heading.
    for first, second in pairwise(sentence.tokens):
        are_words = {first.tag, second.tag}.isdisjoint(
            ("NAME", "PERIOD", "DAYS")
        ) and first.end + 1 == second.start
        if (
            are_words
            and sentence.said(first, second).istitle()
            and built.comes_after(_LEADS_TO_A_NAME, first)
        ):
            return built.unread("Nothing in the data is called {}.", first, second)
    for token in built.tagged("TOPIC | MOVE | LOOSE | END | EXTRA | PROFIT | ACTIVE"):
        if sentence.said(token).istitle() and built.comes_after(_LEADS_TO_A_NAME, token):
            return built.unread("Nothing in the data is called {}.", token)
    return None


def _a_step_is_a_change(built: Built) -> Unread | None:
    """ "Week on week" sets one against another, and is not just the latest."""
    found = built.sentence.find("PERIOD:step")
    if found and built.has(Figures) and len(built.periods) < 2 and not built.is_by_time:
        return built.unread('I cannot apply {} to this. Say "by week", or name two periods.', *found.tokens)
    return None


def _a_holiday_is_no_day(built: Built) -> Unread | None:
    """A campaign is often named after a holiday, which is no reason to take the day itself for it."""
    speaks_of_days = built.sentence.has("END UNIT:date | DAYS | BOUND | PERIOD:day")
    for found in built.sentence.each("(name=NAME) (noun=COLUMN)?"):
        name = found["name"]
        is_as_a_day = speaks_of_days or built.comes_after("(?:came|come|was|were|happened) on|over", name)
        if is_a_holiday(built.said(name)) and is_as_a_day and not found.get("noun"):
            return built.unread(
                '{} is both a day and a name. Give the date, or put "campaign" after it.', name
            )
    return None


def _picked_columns_are_listed(built: Built) -> Unread | None:
    if not built.is_only_figures or built.is_of_budgets or built.has(Compare):
        return None
    used = ("demographic", *built.groups, *(step.average_per for step in built.tables))
    for found in built.sentence.each("(END | BY: | PER: | ASK:which) (column=COLUMN) (next=COLUMN)?"):
        column = found.get("next") or found["column"]
        is_a_noun = found.tokens[0].tag != "END" and any(each.column == column.value for each in built.named)
        if column.value not in used and COUNT_OF + column.value not in built.metrics and not is_a_noun:
            return built.unread("I cannot list by {} as well. Ask about it on its own.", column)
    return None


def _by_has_an_object(built: Built) -> Unread | None:
    """In "by name" and "by whatever" the last word asks for nothing that a rule knows."""
    for found in built.sentence.each("(by=BY:) (word=ASK:which | NAMED)? AND? $"):
        if built.said(found["by"]) == "by" and built.tables and not built.has(Change, Compare):
            rest = built.sentence.text[found["by"].end :].strip(" ?.")
            if rest and " " not in rest:
                return Unread(rest, f"I cannot sort or split by '{rest}'. Name a column or a metric.")
    return None


def _an_average_is_of_a_figure(built: Built) -> Unread | None:
    """ "The average age" is not a list of age bands."""
    found = built.sentence.find("AVERAGE (column=COLUMN)")
    if found and found["column"].value in built.groups and built.sentence.touch(*found.tokens):
        return built.unread("I cannot work out {}: that column holds no numbers.", *found.tokens)
    return None


def _periods_are_used(built: Built) -> Unread | None:
    found = built.sentence.find("PERIOD | DAYS")
    if not found or built.periods or built.is_by_time or built.sentence.has("BOUND:asof"):
        return None
    if any(step.days or step.until for step in built.of_kind(Forecast)):
        return None
    if any(step.end or step.extend_days for step in built.of_kind(WhatIf)):
        return None
    (period,) = found.tokens
    # A budget's figures run to the end of its flight, which "this month" or "by June 30" only repeats.
    if built.is_of_budgets and (period.value != "future" or "required_daily" in built.metrics):
        return None
    return built.unread("I cannot apply {} to this. Ask without it, or for a figure on those days.", period)


def _pacing_is_of_a_flight(built: Built) -> Unread | None:
    """ "Did we overspend on Monday?" is not asking how the whole flight stands."""
    if (ahead := built.sentence.find("TOPIC:over_pacing PERIOD")) and built.said(
        ahead.tokens[0]
    ) == "ahead of":
        return built.unread('{} can mean "before" or "more than". Say which.', *ahead.tokens)
    found = built.sentence.find("(did=ASK:yesno) .*? (days=PERIOD)")
    if not (found and built.days) or built.said(found["did"]) != "did" or built.tables:
        return None
    for step in built.of_kind(Pace):
        if step.when and step.when.ends(built.days.start, built.days.end).days <= _LONGEST_SPELL:
            return built.unread("Pacing is of a whole flight. For {}, ask for the spend.", found["days"])
    return None


def _a_period_is_not_an_event(built: Built) -> Unread | None:
    """ "The first week that we broke even" is not the first week."""
    for found in built.sentence.each("(days=PERIOD:span/rolling/day/weekday) (next=.)?"):
        days, following = found["days"], found.get("next")
        if built.comes_before("(?:of|in) (?:each|every)", days):
            return built.unread(WHICH_DAYS, days)
        words = built.said(days).removeprefix("the ").split()
        if len(words) != 2 or words[0] not in ("first", "last", "final"):
            continue
        is_a_noun = words[1] == "day" or built.said(days).startswith(("the", "first"))
        names_a_subject = words[1] == "day" and following is not None and following.tag == "NAME"
        if is_a_noun and (built.comes_before(_OPENS_A_CLAUSE, days) or names_a_subject):
            return built.unread(WHICH_DAYS, days)
    return None


def _one_of_a_count_is_divided_by(built: Built) -> Unread | None:
    """ "The value of a click" is an amount per click, and not the number of clicks."""
    if not built.is_only_figures or built.thresholds:
        return None
    divisors = [formula for formula in built.formulas if formula.is_ratio]
    for token in built.tagged("METRIC"):
        formula = built.catalogue.formula(token.value)
        is_a_count = token.value not in _UNCOUNTED and (formula is None or formula.unit == "count")
        is_one = is_a_count and not token.plural and built.comes_after(_ONE, token)
        is_one = is_one and not built.sentence.has("ASK:count METRIC METRIC")  # "How many opened a form?"
        is_a_modifier = built.comes_before("count|volume|number|total|breakdown|split|trend|share", token)
        if is_one and not is_a_modifier and (not divisors or token.value in built.metrics):
            return built.unread(
                'I cannot tell what is asked of one {}. Say "cost per" or "revenue per".', token
            )
    return None


def _one_of_a_column_is_grouped_by(built: Built) -> Unread | None:
    """ "What does an ad get?" is not about all the ads as one."""
    if not built.is_only_figures or built.has(Compare):
        return None
    used = ("demographic", *built.groups, *(step.average_per for step in built.tables))
    for token in built.tagged("COLUMN"):
        is_used = token.value in used or COUNT_OF + token.value in built.metrics
        is_a_modifier = built.comes_before("level|breakdown|split|report|summary|view|called|named", token)
        if built.comes_after(_ONE, token) and not (is_used or is_a_modifier):
            return built.unread('I cannot tell which {} is meant. Name it, or say "per" or "by".', token)
    return None


def _metrics_are_listed(built: Built) -> Unread | None:
    """In "spend on viewable impressions" one metric bears on the other, which two totals do not say."""
    shown = max((len(step.metrics) for step in built.tables), default=0)
    if shown < 2 or built.is_ranked or built.thresholds or built.is_of_budgets or built.follows:
        return None
    said, sentence = built.tagged("METRIC"), built.sentence
    joints = [
        sentence.touch(*pair)
        or any(token.tag in _LISTS or token.value in ("with", "split") for token in sentence.between(*pair))
        or built.said(*sentence.between(*pair) or pair) == "/"
        for pair in pairwise(said)
    ]
    if len(said) > 1 and shown > 1 + sum(joints):
        return built.unread('I cannot work out {}. Join two metrics with "and" or "per".', *said)
    return None


def _a_count_is_of_its_kind(built: Built) -> Unread | None:
    """ "How many donors?" is not the number of campaigns that have the word in an audience's name."""
    found = built.sentence.find("ASK:count (name=NAME)+ (?!NAME | COLUMN | UNIT | METRIC)")
    is_a_count = any(step.show == "count" for step in built.of_kind(Figures))
    if not (found and is_a_count) or built.sentence.has("COLUMN | UNIT"):
        return None
    if not any(each.contains and each.column in built.groups for each in built.filters):
        return built.unread("The data has no count of {}.", found["name"])
    return None


def _each_move_is_tested(built: Built) -> Unread | None:
    """A list of movers is picked by one metric's move, and a move is over time."""
    funnel = built.sentence.find("MOVE RATIO? (BETWEEN | FROM) METRIC (AND: | TO) METRIC")
    if funnel and built.has(Change):
        return built.unread('I cannot work out {}. Ask for one "per" the other.', *funnel.tokens)
    moves = built.tagged("MOVE:up/down/better/worse")
    asks_which = built.sentence.has("ASK:which/who/count | ASK:what COLUMN | ^ ASK? COLUMN")
    for step in built.of_kind(Change):
        has_two = len(moves) > 1 or (moves and built.sentence.has("METRIC AND: METRIC .*? MOVE"))
        if has_two and asks_which and step.by and len(step.metrics) > 1:
            return built.unread("I cannot pick by two moves at once, as in {}. Ask about one metric.", *moves)
    return None


def _a_forecast_is_one_total(built: Built) -> Unread | None:
    """So "a day" has to be the rate that it assumes."""
    rates = built.tagged("RATE:date | EVERY:date") + [
        f.tokens[1] for f in built.sentence.each("BY UNIT:date")
    ]
    for step in built.of_kind(Forecast):
        assumed = step.daily_rate is not None or step.rate_add is not None or step.scale is not None
        names_its_rate = built.sentence.has("HELD | AVERAGE | EVERY RATIO")
        if len(rates) > assumed and not (names_its_rate or COUNT_OF + "date" in step.metrics):
            return built.unread(
                "A forecast gives a total, and not a figure for {}. Ask without it.", rates[-1]
            )
    return None


def _weeks_and_months_are_kept(built: Built) -> Unread | None:
    """Budgets and forecasts are worked out by the day, and that figure is not the weekly one."""
    lengths = [step.extend_days for step in built.of_kind(WhatIf)] + [
        step.days for step in built.of_kind(Forecast)
    ]
    used = (*built.groups, *(step.average_per for step in built.tables))
    if not (built.is_of_budgets or built.has(Forecast)):
        return None
    for token in built.tagged("RATE:week/month | EVERY:week/month"):
        is_a_length = token.tag == "RATE" and any(lengths)
        names_the_budget = built.comes_before("budgets?", token) and token.value == "month"
        if token.value not in used and not (is_a_length or names_the_budget):
            return built.unread("I work that out for a day, and not {}. Ask for the daily figure.", token)
    return None


def _a_share_is_one(built: Built) -> Unread | None:
    found = built.sentence.find(
        "(share=SHARE | RELATIVE:percent) (of=IN:of (METRIC | NAME) | TOPIC:under_pacing/over_pacing)?"
    )
    if not found or built.said(found["share"]).endswith(" up"):
        return None
    if built.has(WhatIf, Forecast):
        return built.unread("A what-if gives amounts, and not {}. Ask without it.", found["share"])
    is_of_a_whole = bool(found.tagged("IN")) or built.said(found["share"]) in ("share", "mix")
    if is_of_a_whole and built.has(Change) and not built.has_a_ratio:
        return built.unread("I cannot work out how {} moves. Ask for it in each period.", *found.tokens)
    if found.tagged("TOPIC") and any(step.show == "share" for step in built.of_kind(Figures)):
        return built.unread('I cannot work out {}. Ask for the "pacing ratio".', *found.tokens)
    return None


def _a_negation_is_of_the_data(built: Built) -> Unread | None:
    """ "I don't want clicks" is not asking for what has none."""
    for token in built.tagged("NOT:"):
        if built.comes_before("want|need|care|mean|like|think|believe", token):
            return built.unread("I cannot tell what {} leaves out. Say only what you want.", token)
    return None


def _a_judgement_is_tested(built: Built) -> Unread | None:
    """ "A good CTR" and "slow days" pick something out, by a bar that nobody gave."""
    if not built.is_only_figures or built.thresholds or built.is_ranked:
        return None
    for found in built.sentence.each("(word=LOOSE) (noun=METRIC | COLUMN | UNIT | DAYS | NAME)"):
        is_a_degree = built.comes_after("how", found["word"]) or built.sentence.has("^ ASK:yesno")
        if built.sentence.touch(*found.tokens) and not is_a_degree:
            return built.unread(
                'I do not know what counts as {}. Give a threshold, as in "CTR over 1%".', *found.tokens
            )
    return None


def _a_currency_is_of_money(built: Built) -> Unread | None:
    """ "The most orders, in dollars" is not asking for a count."""
    for token in built.tagged("CURRENCY"):
        is_counted = built.formulas and all(formula.unit == "count" for formula in built.formulas)
        if is_counted and built.comes_after("in", token):
            return built.unread('That is a count, so it cannot be given in {}. Ask for "revenue".', token)
    return None


def _pacing_is_split_by_budget(built: Built) -> Unread | None:
    found = built.sentence.find("(BY: | PER) (column=COLUMN)")
    if not (found and built.has(Pace) and len(built.steps) == 1):
        return None
    levels = {budget.level for budget in built.catalogue.source.budgets()}
    if levels and found["column"].value not in (*levels, "client", "platform"):
        return built.unread("No budget is set for each {}, so pacing cannot be split so.", found["column"])
    return None


def _per_divides(built: Built) -> Unread | None:
    found = built.sentence.find("PER:")
    divides = built.has_a_ratio or built.groups or any(step.average_per for step in built.tables)
    if found and built.is_only_figures and not (divides or built.has(Compare) or built.is_of_budgets):
        return built.unread(
            "I do not know what {} divides by. Put a metric or a column after it.", *found.tokens
        )
    return None


def _the_whole_is_given(built: Built) -> Unread | None:
    """ "For Brand and overall" asks for two figures."""
    found = built.sentence.find("NAME COLUMN? AND: IN? (whole=WHOLE)") or built.sentence.find(
        "(whole=IN:with AND: NOT:without)"
    )
    is_one_sum = built.filters and len(built.steps) == 1 and built.has(Figures)
    if found and is_one_sum:
        return built.unread(
            'I cannot add {} to this. Set the two side by side with "vs".', *found.groups["whole"]
        )
    return None


CONTENT_CHECKS = (
    _names_are_used,
    _metrics_are_used,
    _two_events_are_two_columns,
    _no_name_is_taken_for_words,
    _a_step_is_a_change,
    _a_holiday_is_no_day,
    _picked_columns_are_listed,
    _by_has_an_object,
    _an_average_is_of_a_figure,
    _periods_are_used,
    _pacing_is_of_a_flight,
    _a_period_is_not_an_event,
    _one_of_a_count_is_divided_by,
    _one_of_a_column_is_grouped_by,
    _metrics_are_listed,
    _a_count_is_of_its_kind,
    _each_move_is_tested,
    _a_forecast_is_one_total,
    _weeks_and_months_are_kept,
    _a_share_is_one,
    _a_negation_is_of_the_data,
    _a_judgement_is_tested,
    _a_currency_is_of_money,
    _pacing_is_split_by_budget,
    _per_divides,
    _the_whole_is_given,
)
