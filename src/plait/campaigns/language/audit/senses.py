"""Words that say nothing in one question, and are the whole point of another.

"The price" adds nothing to "the price per click". In "the price of our traffic" it is what is asked for. Each such
word is listed with what the steps must hold for it to be left out.
"""

import re
from collections.abc import Callable

from plait.campaigns.language import lexicon
from plait.campaigns.language.audit.built import Built
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.steps import TIME_COLUMNS, Change, Compare, Figures, Unread

_IS = "is|are|was|were|been|get|got|gets"
_BILL = r"(?:invoice|bill)s?"
_PEOPLE = r"(?:(?:the|our|my) (?:client|advertiser|boss|manager|team|agency|board)|finance|anyone)"
_DECIDES = r"approved?|sign(?:ed)? off|agreed?|confirm(?:ed)?|authori[sz]ed?|reviewed|rejected"
_BEYOND_THE_REPORTS = (
    (
        re.compile(
            r"\b(?:other|similar|rival|competing) (?:(?-i:[a-z]+) )?(?:companies|businesses|firms|retailers|shops)\b"
            r"|\b(?:other|similar|rival|competing) (?-i:[a-z]+) (?:brands|advertisers)\b",
            re.IGNORECASE,
        ),
        "The reports hold only your own delivery, so I cannot compare it with that of other advertisers.",
    ),
    (
        re.compile(
            rf"\b(?:paid|pay|pays|settled?|sent|approved?) (?:(?!for |so |to |and )[\w']+ ){{0,3}}{_BILL}\b"
            rf"|\b{_BILL} (?:for \w+ )?(?:(?:{_IS}) )?(?:paid|settled|sent|due|overdue)\b",
            re.IGNORECASE,
        ),
        "The reports say nothing of invoices or payments. I can tell you what was spent.",
    ),
    (
        re.compile(
            rf"\b(?:has|have|did|does|do|is|are|was|were|will) {_PEOPLE} (?:already |ever |actually )?"
            rf"(?:{_DECIDES}|seen|see|like|happy|pleased|satisfied|aware|know|want|think|ok|okay)\b"
            rf"|\b(?:has|have|did|will) {_PEOPLE} (?:paid|pay)(?: us| up| yet| on time)*\W*$"
            rf"|\b(?:was|were|is|are|has|have) (?:the|our|this|that) (?:\w+ ){{1,3}}(?:{_DECIDES})"
            r"(?: yet| by [\w ]+)?\W*$"
            rf"|\bwho (?:{_DECIDES}|set up|created|built|owns|runs|manages|handles|changed|launched|is running)"
            r" (?:the|our|this|that|it|(?-i:[A-Z]))(?! (?:most|least))",
            re.IGNORECASE,
        ),
        "The reports hold only delivery, and do not say what anyone did, decided or thinks.",
    ),
    (
        re.compile(
            r"\bwhat(?:'s| does| do| is) (?!th(?:at|is) )[^?,.]+ (?:stands? for|short for|refers? to)\W*$"
            r"|\bwhat (?:does|do) (?!th(?:at|is) )[^?,.]+ mean\W*$"
            r"|^\W*(?:define|what(?:'s| is) (?:an?|meant by)) \w+\W*$",
            re.IGNORECASE,
        ),
        "The reports do not say what a name or a term means. I can give its figures.",
    ),
)


def _is_money(built: Built, token: Token) -> bool:
    is_an_extent = (
        built.comes_before("of", token) and built.said(token) == "worth"
    )  # "A week's worth of clicks".
    return is_an_extent or not built.formulas or any(formula.unit != "count" for formula in built.formulas)


def _is_a_profit(built: Built, token: Token) -> bool:
    return not built.is_only_figures or any(formula.operator == "-" for formula in built.formulas)


def _is_counted(built: Built, token: Token) -> bool:
    return built.comes_after("most|least|more|less", token) or (built.has_a_ratio and not built.thresholds)


def _is_of_the_present(built: Built, token: Token) -> bool:
    """A total since the first day is not what is being spent now. A ratio, or a budget's figure, can be."""
    is_ongoing = built.sentence.has("ASK:yesno") and any(
        built.said(*found.tokens).endswith("ing") for found in built.sentence.each("METRIC")
    )
    is_an_average = any(step.average_per for step in built.tables) or built.sentence.has("RATE | EVERY")
    is_settled = built.periods or built.is_of_budgets or built.has_a_ratio or not built.catalogue.has_days
    return bool(is_settled) or not (built.is_only_figures and (is_ongoing or is_an_average))


def _is_no_clock_time(built: Built, token: Token) -> bool:
    return built.is_of_budgets or not built.comes_after("what|which|best|worst|this|that|by|average", token)


def _is_no_streak(built: Built, token: Token) -> bool:
    return not (built.comes_after("in a|many|of", token) or built.comes_after("days|weeks", token))


def _is_no_test_of_each(built: Built, token: Token) -> bool:
    """ "Which sold in both May and June?" tests each period, where their sum tests neither."""
    picks = built.sentence.has("ASK:which/count COLUMN") and built.has(Figures)
    return not (picks and built.sentence.has("(PERIOD | NAME) AND: IN? (PERIOD | NAME)")) or built.is_ranked


def _is_no_likeness(built: Built, token: Token) -> bool:
    return built.follows or not built.is_only_figures or built.is_of_budgets or built.has(Compare)


def _is_no_definition(built: Built, token: Token) -> bool:
    return not built.sentence.has("^ ASK:what ASK:yesno METRIC AVERAGE AND?$")


def _is_no_judgement(built: Built, token: Token) -> bool:
    is_a_degree = built.said(token) == "enough" or built.comes_before("much|many|little|few", token)
    return not (is_a_degree and built.is_only_figures) or built.is_of_budgets


def _is_an_audience(built: Built, token: Token) -> bool:
    """What customers spend is revenue, and leads that become customers are not all the leads."""
    is_an_outcome = built.comes_after("(?:into|became|become|becomes|becoming)(?: paying)?", token)
    spends = built.comes_before("spend|spent|spending|pay|paid|paying", token)
    is_of_money = built.is_only_figures and not {"spend", "cpa"}.isdisjoint(built.metrics)
    return not (
        is_an_outcome or (spends and is_of_money and built.comes_after("do|did|does|have|are|our", token))
    )


def _includes_nothing_more(built: Built, token: Token) -> bool:
    """ "CPA including Brand" is not the CPA of Brand."""
    is_of_a_name = any(each.start > token.start for each in built.tagged("NAME")) and not built.follows
    is_of_filler = any(each.start == token.end + 1 and each.value != "grammar" for each in built.filler)
    return not (is_of_filler or (is_of_a_name and not built.comes_after("only", token)))


def _is_a_cost(built: Built, token: Token) -> bool:
    return (
        not built.is_only_figures
        or not built.formulas
        or any(f.unit == "money" for f in built.formulas)
        or bool(built.thresholds)
    )


def _is_a_step_of_a_funnel(built: Built, token: Token) -> bool:
    """ "How many leads became sales?" needs both counts, or their ratio."""
    return built.has_a_ratio or len(built.metrics) != 1 or bool(built.thresholds) or built.has(Change)


_CAN_BE_LEFT_OUT: dict[str, Callable[[Built, Token], bool]] = {
    **dict.fromkeys(("price", "prices", "value", "values", "worth"), _is_money),
    **dict.fromkeys(("net", "gross"), _is_a_profit),
    **dict.fromkeys(("often", "frequently"), _is_counted),
    **dict.fromkeys(
        (
            "current",
            "currently",
            "right now",
            "at the moment",
            "at present",
            "presently",
            "these days",
            "now",
        ),
        _is_of_the_present,
    ),
    **dict.fromkeys(("time", "times"), _is_no_clock_time),
    **dict.fromkeys(("row", "rows", "straight", "running"), _is_no_streak),
    **dict.fromkeys(("too", "enough"), _is_no_judgement),
    **dict.fromkeys(("customer", "customers", "people", "users", "visitors"), _is_an_audience),
    "including": _includes_nothing_more,
    **dict.fromkeys(("cheap", "cheaply", "expensive", "pricey"), _is_a_cost),
    **dict.fromkeys(("became", "become", "becomes"), _is_a_step_of_a_funnel),
    "both": _is_no_test_of_each,
    "same": _is_no_likeness,
    "mean": _is_no_definition,
}


def _loaded_words_add_nothing(built: Built) -> Unread | None:
    for token in (*built.filler, *built.sentence.tokens):
        can_be_left_out = _CAN_BE_LEFT_OUT.get(built.said(token))
        if (
            can_be_left_out
            and token.tag not in ("NAME", "METRIC", "COLUMN")
            and not can_be_left_out(built, token)
        ):
            return built.unread("I cannot tell what {} asks for here. Put it another way.", token)
    return None


def _filler_does_not_qualify(built: Built) -> Unread | None:
    """ "How many leads were genuine?" and "real clicks" are of some leads and clicks, whatever the word."""
    for token in built.filler:
        if not lexicon.can_describe(built.said(token)):
            continue
        for found in built.sentence.each("(metric=METRIC) (verb=ASK:yesno)?"):
            metric, verb = found["metric"], found.get("verb")
            is_next = (
                verb
                and verb.end < token.start
                and len(built.sentence.text[verb.end : token.start].split()) < 2
            )
            is_said_of_it = is_next and built.comes_after(rf"(?:{_IS})(?: \w+ly)?", token)
            if is_said_of_it and built.sentence.touch(metric, verb or metric):
                return built.unread("The data does not say which are {}.", token)
    return None


def _competitors_are_no_campaign(built: Built) -> Unread | None:
    """Many accounts have a campaign of that name. It holds what they spend, and not what their competitors do."""
    found = built.sentence.find("ASK ASK:yesno (name=NAME)")
    if (
        found
        and built.said(found["name"]) == "competitors"
        and built.comes_before(r"(?:spend|bid|pay)\w*", found["name"])
    ):
        return built.unread("The data holds only your own figures, and not those of {}.", found["name"])
    return None


def _an_age_is_no_amount(built: Built) -> Unread | None:
    """In "only those over 25", said of a list of ads, 25 may be their CPA."""
    for token in built.tagged("NAME:age"):
        is_bare = re.fullmatch(r"(?:over|above|under|below) \d+", built.said(token)) is not None
        is_of_the_list = built.comes_after("those|ones|anything", token) and "age" not in built.groups
        is_alone = len(built.sentence.tokens) - len(built.tagged("AND | AGAIN")) == 1
        if is_bare and built.follows and (is_of_the_list or (is_alone and built.thresholds)):
            return built.unread('{} can be an age or an amount. Put "aged" or a metric before it.', token)
    return None


def _only_is_no_test(built: Built) -> Unread | None:
    """The ads that "only ran on mobile" are not all the ads, narrowed to mobile."""
    verb = "(ACTIVE | USED | METRIC:spend | TOPIC:track)"
    found = built.sentence.find(f"COLUMN ~ (test=AGAIN:only {verb} IN:? NAME | {verb} AGAIN:only IN:? NAME)")
    if found and found.tokens[0].value in built.groups and not built.is_ranked:
        return built.unread("I cannot list what has {}. Ask for a breakdown by both.", *found.groups["test"])
    return None


def _a_test_is_not_of_every_day(built: Built) -> Unread | None:
    """ "Over 100 every day" and "never over 100 a day" are decided by an item's worst day, which no step finds."""
    message = (
        "I cannot test every day, week or month, as {} asks. Ask for those that break the limit, as in "
        '"campaigns by day with spend over 100" or "days with CPA over 20".'
    )
    found = built.sentence.find("COLUMN .* CMP .* (word=EVERY | PER:each UNIT)")
    every = found.groups["word"] if found else []
    if every and not re.search(r"\b(?:every|each)\b", built.said(*every)):
        every = []  # "Weekly" only says how to cut the rows.
    words = [token for token in built.tagged("NOT | ALLTIME") if built.said(token) in ("never", "ever")]
    # In a rule for an alert, which asks nothing, "ever" only means "whenever".
    words = [token for token in words if token.tag == "NOT" or built.sentence.has("^ ASK | ASK:which/count")]
    for step in built.of_kind(Figures):
        is_by_time = not set(step.by).isdisjoint(TIME_COLUMNS)
        is_by_item = not set(step.by) <= set(TIME_COLUMNS)
        if step.having and is_by_time and is_by_item and every:
            return built.unread(message, *every)
        formulas = [built.catalogue.formula(test.metric) for test in step.having]
        is_averaged = step.average_per or any(formula and formula.is_ratio for formula in formulas)
        if step.having and is_averaged and not is_by_time and words:
            return built.unread(message, words[0])
    return None


def _figures_can_answer(built: Built) -> Unread | None:
    """Every word of "has the client paid the invoice?" is known, and no report holds the answer."""
    for pattern, message in _BEYOND_THE_REPORTS:
        if match := pattern.search(built.sentence.text):
            return Unread(match[0], message)
    return None


SENSE_CHECKS = (
    _figures_can_answer,
    _only_is_no_test,
    _a_test_is_not_of_every_day,
    _an_age_is_no_amount,
    _competitors_are_no_campaign,
    _loaded_words_add_nothing,
    _filler_does_not_qualify,
)
