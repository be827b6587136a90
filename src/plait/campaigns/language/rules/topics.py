"""What kind of verdict is asked for, the metrics that are left, and the words that no rule took."""

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.values import squash
from plait.campaigns.data import DIMENSIONS, platform_name
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.synonyms import PLATFORM_PHRASES
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.steps import Unread
from plait.campaigns.voice import listing

_JOINING = {
    "AND",
    "IN",
    "TO",
    "FROM",
    "BY",
    "ASK",
    "PRONOUN",
    "AGAIN",
    "TOTAL",
    "WHOLE",
    "ALLTIME",
    "COMPARE",
}
_JOINING |= {
    "BETWEEN",
    "FILLER",
    "NAMED",
    "HELD",
    "RATIO",
    "PER",
    "ACTIVE",
    "USED",
    "LOOSE",
    "RELATIVE",
    "CURRENCY",
    "SHIFT",
}
# A verdict covers what these ask for. A plain figure does not.
_WITHIN_A_VERDICT = {
    "NEED",
    "WOULD",
    "FINISH",
    "BUDGET",
    "LEFT",
    "GOAL",
    "MEETS",
    "MORE",
    "VS",
    "UNIT",
    "EXTRA",
    "SHIFT",
    "EXTEND",
}
_KINDS = {
    "NUMBER": 'I do not know what {} is an amount of. Put it beside its metric, as in "CPA over 30".',
    "DURATION": 'I do not know which days {} means. Say "the last" or "the next" before it.',
    "CMP": 'I do not know what {} compares. Give a metric and an amount, as in "CPA over 30".',
    "NOT": "I do not know what {} leaves out. Put a name, a value or a period after it.",
    "IF": 'I cannot work out the condition after {}. Give an amount, as in "if the budget goes up 20%".',
    "BOUND": "I do not know which day {} refers to. Give a date after it.",
    "VS": "I do not know what is on each side of {}. Name two items or two periods.",
    "THAN": "I do not know what is on each side of {}. Name two items or two periods.",
}
_OTHERWISE = "I cannot tell what {} asks for here. Put it another way."
_LIKE_ENOUGH, _MOST_OFFERED = 0.62, 3
_DOLLARS = ("BRL", "MXN", "ARS", "CLP", "COP")


def read_topics(reading: Reading) -> None:
    sentence, draft = reading.sentence, reading.draft
    for found in sentence.each("NOT: ~ TOPIC:pace/track"):
        sentence.merge(found.tokens, "TOPIC", "off_pace")
    if sentence.has("GOAL:") or sentence.has("MEETS"):
        is_pacing = sentence.has("METRIC:spend/impressions ~ (VS | CMP | MEETS)? ~ GOAL") or sentence.has(
            "TOPIC:pace/under_pacing/over_pacing"
        )
        draft.topics.append("pace" if is_pacing else "goals")
        sentence.take_all("CMP ~ METRIC? GOAL" if is_pacing else "TOPIC:track")
        for found in sentence.each("(cmp=CMP) ~ METRIC? GOAL"):
            sentence.drop(found["cmp"])
    if sentence.take_all("GOAL:kpi") and "goals" not in draft.topics:
        draft.topics.append("performance")
    if sentence.take_all("WHY"):
        draft.topics.append("why")
        if draft.move:  # "Clicks fell by half, why?" The answer gives the size itself.
            sentence.take_all("NUMBER:% | FACTOR")
    has_figure = sentence.has("METRIC") or draft.having
    for token in sentence.take_all("TOPIC"):
        if (
            token.value == "track"
            and has_figure
            and sentence.said(token).lower().startswith("deliver")
            and not reading.had("WOULD")
        ):
            continue
        draft.topics.append("pace" if token.value == "track" else token.value)
    if not draft.topics and not has_figure and not draft.scenario:
        if sentence.has("FINISH | WOULD:future | LEFT"):
            draft.topics.append("pace")
        elif sentence.has("LOOSE"):
            draft.topics.append("performance")
    elif (
        sentence.has("FINISH")
        and sentence.has("WOULD | NEED | ASK:yesno")
        and not draft.scenario
        and not reading.had("ASK:amount", "ASK:what", "ASK:count")
    ):
        draft.topics.append("pace")
    draft.topics = list(dict.fromkeys(draft.topics))
    draft.metrics = list(dict.fromkeys(token.value for token in sentence.take_all("METRIC")))


def read_leftovers(reading: Reading, is_a_verdict: bool) -> None:
    sentence, draft = reading.sentence, reading.draft
    _check_currencies(reading)
    for found in sentence.each("UNKNOWN+"):
        _refuse_unknown(reading, found.tokens)
    compares = len(draft.sides) > 1 or len(draft.periods) > 1 or "day_type" in draft.by
    for token in list(sentence.tokens):
        is_covered = is_a_verdict and token.tag in _WITHIN_A_VERDICT
        is_spent = (
            (token.tag in ("VS", "THAN", "MORE") and compares)
            or (token.tag == "VS" and (len(draft.metrics) > 1 or len(draft.by) > 1))
            or (token.tag == "NEED" and token is sentence.original[0])
            # "What would ROAS be without BLR?" supposes nothing but the filter.
            or (
                (token.tag == "WOULD" and token.value == "" and any(each.exclude for each in draft.filters))
                or (token.tag == "WOULD" and token.value == "" and draft.when.has_gaps)
            )
        )
        is_the_data = token.tag == "FINISH" and sentence.said(token).lower().startswith(
            ("flight", "final", "finish", "end")
        )
        if not (token.tag in _JOINING or is_covered or is_spent or is_the_data):
            reading.refuse(_KINDS.get(token.tag, _OTHERWISE), token)


def _check_currencies(reading: Reading) -> None:
    """Amounts are never converted, so one in another currency is not the same amount."""
    held = {account.currency for account in reading.catalogue.accounts}
    for token in reading.sentence.original:
        code = token.value if token.tag in ("CURRENCY", "NUMBER") else ""
        if code in ("", "%", "x") or None in held or code in held:
            continue
        if code != "$" or not any(each and (each.endswith("D") or each in _DOLLARS) for each in held):
            names = " and ".join(sorted(filter(None, held)))
            reading.refuse(
                f"The data is in {names}, and I do not convert currencies, so I cannot use {{}}.", token
            )


def _refuse_unknown(reading: Reading, tokens: list[Token]) -> None:
    sentence, catalogue = reading.sentence, reading.catalogue
    column = tokens[0].value
    if column in DIMENSIONS and column not in catalogue.columns():
        reading.refuse(f"The data has no {column} column, so it cannot be narrowed to {{}}.", *tokens)
        return
    if column == "age":
        bands = ", ".join(catalogue.values("age"))
        reading.refuse(f"{{}} does not follow the data's age bands, which are {bands}.", *tokens)
        return
    said = squash(sentence.said(*tokens))
    if absent := next((key for key, phrases in PLATFORM_PHRASES.items() if said in phrases), None):
        held = listing(map(str, catalogue.accounts))
        reading.refuse(f"There is no {platform_name(absent)} report. The data is from {held}.", *tokens)
        return
    # "Winter Sale" is one name that fits nothing, though "Sale" alone would fit.
    beside = [m.token for m in reading.mentions] + [
        t for t in sentence.original if sentence.said(t).istitle() and t.tag == "METRIC"
    ]
    glued = [
        t
        for t in beside
        if (t.start > tokens[-1].start and sentence.touch(tokens[-1], t))
        or (t.start < tokens[0].start and sentence.touch(t, tokens[0]))
    ]
    words = " ".join(sentence.said(*tokens, *(t for t in glued if sentence.said(*tokens).istitle())).split())
    options = nearest_values(catalogue, words, is_a_name=words != words.lower())
    message = f"Nothing in the data matches '{words}', and I do not know it as a word."
    stale = [report.name for report in catalogue.reports if not report.all_columns]
    if stale:
        message += (
            f" If it is a column of {stale[0]}, import that file again: only its main columns were kept."
        )
    reading.unread.append(
        Unread(words, message + " The nearest are:" * bool(options), options, sentence.text)
    )
    sentence.drop(*tokens)


def nearest_values(catalogue: Catalogue, words: str, is_a_name: bool) -> tuple[str, ...]:
    columns = [
        column for column in catalogue.columns() if column not in catalogue.extras and column != "platform"
    ]
    scored = sorted(
        (pair for column in columns for pair in catalogue.index(column).nearest(words)[:_MOST_OFFERED]),
        key=lambda pair: -pair[0],
    )
    least = _LIKE_ENOUGH if is_a_name else (1 + _LIKE_ENOUGH) / 2
    return tuple(dict.fromkeys(value for score, value in scored if score >= least))[:_MOST_OFFERED]
