"""Whether the answer has the form that the question asks for: a day for "when", an item for "which"."""

from plait.campaigns.catalogue.formulas import COUNT_OF
from plait.campaigns.language import lexicon
from plait.campaigns.language.audit.built import Built
from plait.campaigns.plan.days import current
from plait.campaigns.plan.steps import Change, Compare, Diagnose, Figures, Forecast, Peers, Unread, WhatIf

_AGAINST_WHAT = 'I do not know what {} is measured against. Name two periods with "vs".'
_OPPOSITE_ENDS = (
    {"highest", "lowest"},
    {"best", "worst"},
    {"cheap", "dear"},
    {"biggest", "smallest"},
    {"top", "bottom"},
)
_ORDERS = ("cut", "drop", "raise", "increase", "decrease", "reduce", "boost", "improve", "add", "trim")
_OF_AN_AMOUNT = (
    *("more", "less", "fewer", "higher", "lower", "more than", "less than", "higher than", "lower than"),
    *("most", "least", "fewest", "highest", "lowest", "record"),
)


def _when_gets_days(built: Built) -> Unread | None:
    found = built.sentence.find("(when=ASK:when) (ASK:yesno | WOULD)")
    if not found or built.is_by_time or len(built.periods) > 1:
        return None
    runs_out = "days_of_budget" in built.metrics or COUNT_OF + "date" in built.metrics
    if built.is_an_overview or built.has(Forecast) or (built.is_only_figures and not runs_out):
        return built.unread('I cannot give a day for {}. Ask "which day", with a metric.', found["when"])
    return None


def _who_and_where_get_items(built: Built) -> Unread | None:
    found = built.sentence.find("^ (AND | IN | FROM)* (word=ASK:who/where) (?!.* WOULD:future)")
    if not found or built.is_of_budgets:
        return None
    picks = built.is_ranked or built.thresholds or built.has(Change, Compare)
    is_a_guess = found["word"].value == "who" and not (picks or built.sentence.has("COLUMN"))
    is_one_sum = not (built.groups or built.has(Compare))
    if built.is_an_overview or (built.is_only_figures and (is_a_guess or is_one_sum)):
        return built.unread(
            'I cannot tell what {} asks for. Name a column, as in "by campaign".', found["word"]
        )
    return None


def _which_gets_its_own_kind(built: Built) -> Unread | None:
    """ "Which product sold most?" is not to be answered with a campaign."""
    lists_what_is_named = built.has(Compare) or any(
        each.column in built.groups and not each.exclude for each in built.filters
    )
    if built.sentence.has("COLUMN | UNIT | EVERY") or lists_what_is_named:
        return None
    for token in built.filler:
        is_a_noun = token.value == "plain" or lexicon.is_a_noun(built.said(token))
        if is_a_noun and built.comes_after("which", token) and not built.follows:
            return built.unread("The data has no column for {}.", token)
    return None


def _which_gets_a_pick(built: Built) -> Unread | None:
    found = built.sentence.find("(which=ASK:which) (kind=COLUMN)?")
    if not found or not built.said(found["which"]).startswith("which"):
        return None
    kind = found.get("kind")
    for step in built.of_kind(Figures):
        is_a_whole_list = not (step.order or step.having or step.filters or step.metrics or step.when)
        if step.show == "rest" or (is_a_whole_list and kind and not kind.plural and built.is_only_figures):
            return built.unread(
                'I cannot tell what {} is to be picked by. Say, for one, "the best CPA".', *found.tokens
            )
    return None


def _how_to_gets_no_figure(built: Built) -> Unread | None:
    """ "How do I improve ROAS?" is not asking whether it has improved, and nor is "cut spend by device"."""
    order = built.sentence.find("^ MOVE:up/down/better")
    if (
        order
        and built.said(*order.tokens) in _ORDERS
        and built.has(Change)
        and not built.sentence.has("MOVE IN")
    ):
        return built.unread(
            "I only read the data, and cannot {} anything. Ask for a figure, or a what-if.", *order.tokens
        )
    found = built.sentence.find("ASK:how (ASK:yesno | NEED | WOULD | TO) (move=MOVE)")
    if (
        found
        and built.comes_after("i|we|to", found["move"])
        and not built.comes_after("(?:did|have) (?:i|we)", found["move"])
    ):
        return built.unread(
            'I cannot say how to {} it. Ask "what should I do?" for the findings.', found["move"]
        )
    return None


def _how_much_gets_a_figure(built: Built) -> Unread | None:
    found = built.sentence.find("ASK:amount/count")
    if not found:
        return None
    (word,) = found.tokens
    counted = built.sentence.find("ASK:count (metric=METRIC:roas/profit)")
    if counted and built.sentence.touch(*counted.tokens):
        return built.unread("The data has no count of {}.", counted["metric"])
    is_a_test = any(step.having and not step.by for step in built.of_kind(Figures))
    is_a_verdict = any(step.focus == "overview" for step in built.of_kind(Diagnose)) or (
        word.value == "amount" and built.has(Peers) and not built.tables
    )
    if is_a_test and (word.value == "count" or not built.sentence.has("CMP")):
        return built.unread('I cannot work out {} that is. Ask for a metric, or "how many ads".', word)
    if is_a_verdict:
        return built.unread('{} of what? Name a metric, or a condition such as "with no conversions".', word)
    return None


def _a_test_was_asked_for(built: Built) -> Unread | None:
    """A yes or a no for the whole does not say which items pass, nor what their figure is."""
    if built.follows or not any(step.having and not step.by for step in built.of_kind(Figures)):
        return None
    if found := built.sentence.find("AND:comma (no=NOT:) METRIC"):
        return built.unread("I cannot tell what {} leaves out. Say only what you want.", found["no"])
    no = built.sentence.find("NOT:no/without")
    if no and not built.sentence.has("ASK:yesno"):
        return built.unread(
            'I cannot tell what has {}. Name a column, as in "ads with no clicks".', *no.tokens
        )
    if found := built.sentence.find("^ ASK:what/which/who"):
        return built.unread(
            'I cannot tell what {} is to list. Name a column, as in "which ads".', *found.tokens
        )
    return None


def _an_overview_was_asked_for(built: Built) -> Unread | None:
    """It compares nothing. And where no word says what is wanted, a verb that is filler elsewhere is the question."""
    comparison = built.sentence.find("VS | COMPARE | THAN | MORE | AVERAGE | SHARE")
    if built.is_an_overview and comparison and not built.sentence.has("GOAL | REST | COLUMN"):
        return built.unread(
            "I cannot tell what {} is of here. Name a metric, and two items or periods.", *comparison.tokens
        )
    is_unasked = built.is_an_overview and not built.sentence.has("TOPIC | LOOSE | GOAL")
    verb = next((token for token in built.filler if lexicon.is_a_verb(built.said(token))), None)
    if is_unasked and verb and not built.follows:
        return built.unread("I cannot tell what {} asks for here. Name a metric.", verb)
    return None


def _more_is_of_something(built: Built) -> Unread | None:
    """Spend is what "the biggest" goes by. It is no more than a guess for "the most"."""
    sentence = built.sentence
    if (
        built.follows
        or built.thresholds
        or sentence.has("METRIC | BUDGET | SHARE")
        or built.metrics != ["spend"]
    ):
        return None
    for found in sentence.each("END | MORE | CMP"):
        if built.said(*found.tokens) in _OF_AN_AMOUNT:
            return built.unread("{} of what? Name a metric, such as spend or clicks.", *found.tokens)
    return None


def _a_ranking_has_rivals(built: Built) -> Unread | None:
    """Whatever is alone in a list is both its best and its worst."""
    found = built.sentence.find("END")
    for step in built.of_kind(Figures):
        if not (found and step.order and built.days and step.by in (("date",), ("week",), ("month",))):
            continue
        period = step.when.ends(built.days.start, built.days.end)
        if step.when and period.end <= current(step.by[0], period.start).end:
            kind = built.catalogue.label(step.by[0])
            return built.unread(
                f"There is one {kind} to pick {{}} from. Ask about a longer period.", *found.tokens
            )
    return None


def _each_pick_is_made(built: Built) -> Unread | None:
    """ "The best ad on the worst day" picks a day, and then an ad."""
    picks = list(built.sentence.each("END (kind=COLUMN | UNIT)"))
    inside = built.sentence.find("(BY: (COLUMN | UNIT) | EVERY METRIC) IN (pick=END COLUMN)")
    if inside and len(built.groups) > 1:  # "Spend by month for the top ad".
        return built.unread(
            "I cannot pick {} first, and then split it. Ask in two steps.", *inside.groups["pick"]
        )
    kinds = {found["kind"].value for found in picks}
    if len(kinds) > 1 and len(built.tables) == 1:
        return built.unread(
            "I cannot pick {} first, and then pick within it. Ask in two steps.", *picks[-1].tokens
        )
    return None


def _each_end_is_kept(built: Built) -> Unread | None:
    """Two opposite ends that gave one ranking have lost one of them."""
    ends = built.tagged("END")
    values = {token.value for token in ends}
    is_one_ranking = len(built.tables) == 1 and not any(
        step.then or step.show == "gap" for step in built.of_kind(Figures)
    )
    if is_one_ranking and built.has(Figures) and not built.sentence.has("END METRIC? TO END"):
        for pair in _OPPOSITE_ENDS:
            if pair <= values:
                return built.unread("I cannot tell which end {} starts from. Ask for one.", *ends)
    return None


def _rivals_are_kept_apart(built: Built) -> Unread | None:
    """ "Where did Canada beat Mexico?" is not about the two added up."""
    found = built.sentence.find(
        "(first=NAME) COLUMN? METRIC? (against=VS | CMP | THAN) IN? COLUMN? (second=NAME)"
    )
    if not found or built.has(Compare) or not built.is_only_figures or any(t.like for t in built.thresholds):
        return None
    if built.said(found["against"]) != "over" and set(built.groups).isdisjoint(
        (*found["first"].fits, *found["second"].fits)
    ):
        return built.unread(
            "I cannot set the two sides of {} apart here. Ask for them side by side.", found["against"]
        )
    return None


def _more_is_than_something(built: Built) -> Unread | None:
    """ "Did Brand spend more in May?" may be against April. It is hardly against all the other campaigns."""
    found = built.sentence.find("^ ASK:yesno NAME COLUMN? METRIC? (more=MORE) METRIC? IN? PERIOD AND? $")
    if found and built.has(Compare) and not built.follows:
        return built.unread(
            'I do not know what {} is measured against. Say "than", and an item or a period.', found["more"]
        )
    return None


def _a_forecast_was_asked_for(built: Built) -> Unread | None:
    found = built.sentence.find("^ ASK:what/amount/count? METRIC? (did=ASK:yesno) .*")
    is_past = found is not None and built.said(found["did"]) in ("did", "was", "were", "has", "have")
    if found and is_past and built.has(Forecast) and not built.sentence.has("IF | WOULD: | NUMBER | NEED"):
        return built.unread(
            'I cannot tell whether {} is about the past. Ask for a change, or say "will".', *found.tokens
        )
    return None


def _a_change_has_two_ends(built: Built) -> Unread | None:
    """A list of days with their total does not say how far anything rose."""
    found = built.sentence.find("MOVE")
    if (
        found
        and built.sentence.has("ASK:count METRIC")
        and not (built.periods or built.groups)
        and built.tables
    ):
        return built.unread(_AGAINST_WHAT, *found.tokens)
    if not (found and built.is_only_figures and built.is_by_time) or built.has(Change):
        return None
    asks_for_a_size = built.sentence.has("ASK:amount | BOUND:since")
    if asks_for_a_size and not built.sentence.has("BY | EVERY | PER | RATE"):
        return built.unread(_AGAINST_WHAT, *found.tokens)
    return None


def _a_what_if_changes_something(built: Built) -> Unread | None:
    sentence = built.sentence
    number = sentence.find("NUMBER")
    if not number or built.follows:
        return None
    sets_a_budget = any(step.budget is not None for step in built.of_kind(WhatIf))
    if sets_a_budget and not sentence.has("BUDGET | IF | MOVE | SHIFT | METRIC:daily_budget"):
        return built.unread(
            'I cannot tell what {} is. For a budget, say "what if the budget is".', *number.tokens
        )
    is_money = number.tokens[0].value or built.comes_after("for|with|on|from", *number.tokens)
    is_supposed = is_money or sentence.has(
        "IF | WOULD | EXTRA | HELD | BUDGET | CURRENCY | METRIC:spend | RATE"
    )
    for step in built.of_kind(Forecast):
        if step.amount is not None and step.amount_of == "spend" and not is_supposed:
            return built.unread(
                "I do not know what {} is an amount of. Put it beside its metric.", *number.tokens
            )
        # An assumed ratio changes what an amount buys, and never the amount.
        if step.assume and step.metrics == ("spend",) and step.amount_of == "spend":
            return built.unread(
                "I cannot work out the spend at {}. Say how many results it is for.", *number.tokens
            )
    return None


def _a_forecast_gives_what_is_asked(built: Built) -> Unread | None:
    """It scales the delivery of the items named. It solves for no rate, and knows nothing of other items."""
    for step in built.of_kind(Forecast):
        needed = built.sentence.find("ASK:what METRIC ASK:yesno? WOULD? NEED")
        left = built.sentence.find("ASK:amount/what (BUDGET | ASK:yesno | WOULD)* LEFT")
        whole = built.sentence.find("ASK .*? WHOLE METRIC | ASK .*? METRIC WHOLE")
        if needed and built.has_a_ratio and step.assume:
            return built.unread(
                "I cannot work back to {}. Ask what a given rate would bring.", *needed.tokens
            )
        same = built.sentence.find("HELD METRIC:spend")
        if same and built.said(same.tokens[1]) == "spend" and step.amount_of != "spend" and not step.assume:
            return built.unread(
                "A forecast moves the spend with the results, so it cannot keep {}.", *same.tokens
            )
        if left and step.amount_of == "spend":
            return built.unread("A forecast cannot say {}. Set a budget, and ask about that.", *left.tokens)
        if whole and step.filters and not step.move_to and built.sentence.has("^ IF"):
            return built.unread("A forecast is for the items named, so I cannot say {}.", *whole.tokens)
    return None


def _a_reason_is_for_a_move(built: Built) -> Unread | None:
    """The causes of a change are looked for in a fixed set of columns."""
    found = built.sentence.find("ASK:which (kind=COLUMN) .*? (why=WHY)")
    if not found or built.tables or built.sentence.has("MOVE | TOPIC"):
        return None
    if any(step.focus == "why" for step in built.of_kind(Diagnose)) and not built.follows:
        return built.unread(
            'I cannot tell what {} asks for here. Ask which is worst, or "why".', found["why"]
        )
    return None


FORM_CHECKS = (
    _when_gets_days,
    _who_and_where_get_items,
    _which_gets_its_own_kind,
    _which_gets_a_pick,
    _how_to_gets_no_figure,
    _how_much_gets_a_figure,
    _a_test_was_asked_for,
    _an_overview_was_asked_for,
    _more_is_of_something,
    _a_ranking_has_rivals,
    _each_pick_is_made,
    _each_end_is_kept,
    _rivals_are_kept_apart,
    _more_is_than_something,
    _a_forecast_was_asked_for,
    _a_change_has_two_ends,
    _a_what_if_changes_something,
    _a_forecast_gives_what_is_asked,
    _a_reason_is_for_a_move,
)
