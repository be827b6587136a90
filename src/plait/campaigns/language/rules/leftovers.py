"""The words that no rule took. Unless they only join others, they are unread."""

import re
from dataclasses import replace

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.values import squash
from plait.campaigns.data import DIMENSIONS, platform_name
from plait.campaigns.language.draft import Reading
from plait.campaigns.language.synonyms import PLATFORM_PHRASES
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.steps import Unread
from plait.campaigns.voice import listing

_JOINING = {
    *("AND", "IN", "TO", "FROM", "BY", "ASK", "PRONOUN", "AGAIN", "TOTAL", "WHOLE", "ALLTIME", "BETWEEN"),
    *("FILLER", "NAMED", "HELD", "PER", "ACTIVE", "USED", "LOOSE", "RELATIVE", "CURRENCY", "SHIFT"),
}
# A verdict covers what these ask for. A plain figure does not.
_WITHIN_A_VERDICT = {
    *("NEED", "WOULD", "FINISH", "BUDGET", "LEFT", "GOAL", "MEETS", "MORE", "VS", "UNIT"),
    *("EXTRA", "SHIFT", "EXTEND", "COMPARE", "RATIO", "EVENLY"),
}
_KINDS = {
    "NUMBER": 'I do not know what {} is an amount of. Put it beside its metric, as in "CPA over 30".',
    "DURATION": 'I do not know which days {} means. Say "the last" or "the next" before it.',
    "CMP": 'I do not know what {} compares. Give a metric and an amount, as in "CPA over 30".',
    "NOT": "I do not know what {} leaves out. Put a name, a value or a period after it.",
    "IF": 'I cannot work out the condition after {}. Give an amount, as in "if the budget goes up 20%".',
    "BOUND": "I do not know which day {} refers to. Give a date after it.",
    "VS": "I do not know what is on each side of {}. Name two items or two periods.",
    "COMPARE": "I do not know what is on each side of {}. Name two items or two periods.",
    "RATIO": 'I do not know which {} that is. Say what it is made of, as in "clicks per impression".',
    "THAN": "I do not know what is on each side of {}. Name two items or two periods.",
}
_OTHERWISE = "I cannot tell what {} asks for here. Put it another way."
_LIKE_ENOUGH, _MOST_OFFERED = 0.62, 3
_DOLLARS = ("BRL", "MXN", "ARS", "CLP", "COP")


def read_leftovers(reading: Reading, is_a_verdict: bool) -> None:
    sentence = reading.sentence
    _check_currencies(reading)
    for found in sentence.each("ASK:which/what (kind=UNKNOWN:)"):
        if reading.draft.sides and reading.had("AND:or") and sentence.touch(*found.tokens):
            sentence.drop(found["kind"])  # In "which offer is best, A or B?" the choices say what kind it is.
    for found in sentence.each("UNKNOWN+"):
        _refuse_unknown(reading, found.tokens)
    for token in [token for token in sentence.tokens if token.tag == "PER" and not token.value]:
        # In "cost per like" the last word is filler elsewhere, so "per" is left with nothing to divide by.
        word = re.match(r" \w+(?=\W*$)", sentence.text[token.end :])
        if word and not any(token.end <= each.start < token.end + word.end() for each in sentence.original):
            reading.refuse("The data has no column for {}.", replace(token, end=token.end + word.end()))
    for token in list(sentence.tokens):
        is_an_unknown_rate = token.tag == "RATIO" and not reading.had("TOPIC", "BUDGET", "WHY", "WOULD")
        is_covered = is_a_verdict and token.tag in _WITHIN_A_VERDICT and not is_an_unknown_rate
        if not (token.tag in _JOINING or is_covered or _is_spent(reading, token)):
            reading.refuse(_KINDS.get(token.tag, _OTHERWISE + _older_import(reading.catalogue)), token)


def _is_spent(reading: Reading, token: Token) -> bool:
    """Whether the draft already holds all that `token` asks for."""
    draft, sentence = reading.draft, reading.sentence
    compares = len(draft.sides) > 1 or len(draft.periods) > 1 or "day_type" in draft.by
    leaves_out = any(each.exclude for each in draft.filters) or draft.when.has_gaps or draft.show == "rest"
    keys = [*draft.metrics, *(test.metric for test in draft.having)]
    match token.tag:
        case "THAN" | "MORE":
            return compares
        case "NUMBER":  # "What are the two CPCs?"
            is_definite = sentence.text[: token.start].lower().endswith("the ")
            return is_definite and token.number == len(draft.sides) > 1
        case "CMP":
            return len(draft.sides) > 1 and not sentence.has("NUMBER")
        case "VS":
            return compares or len(draft.metrics) > 1 or len(draft.by) > 1
        case "COMPARE":
            is_a_list = draft.by and not (len(draft.rankings) == 1 and draft.rankings[0].limit == 1)
            return bool(compares or is_a_list or draft.move or draft.having or len(draft.metrics) > 1)
        case "RATIO":
            return compares or any(reading.is_ratio(key) or key in BUDGET_METRICS for key in keys)
        case "NEED":
            return token is sentence.original[0]
        case "WOULD":  # "What would ROAS be without BLR?" supposes nothing but the filter.
            return token.value == "" and leaves_out
        case "REST":
            return leaves_out
        case "FINISH":
            return sentence.said(token).lower().startswith(("flight", "final", "finish", "end"))
    return False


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
    message += _older_import(catalogue)
    reading.unread.append(
        Unread(words, message + " The nearest are:" * bool(options), options, sentence.text)
    )
    sentence.drop(*tokens)


def _older_import(catalogue: Catalogue) -> str:
    older = next((report.name for report in catalogue.reports if not report.all_columns), None)
    if older is None:
        return ""
    return f" If it is a column of {older}, import that file again: only its main columns were kept."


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
