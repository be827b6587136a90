"""Reading a stated target, with its scope and its dates.

A target changes every later verdict, so a sentence is one only if all of its words are understood. It is
turned into a string with one letter for each token, and that string has to fit a small grammar.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from plait.campaigns.analysis.metrics import METRICS
from plait.campaigns.catalogue.words import fold, tidy
from plait.campaigns.data.model import RATE_METRICS
from plait.campaigns.language.periods import Calendar, Dating, period_at

_DAY = timedelta(1)
_SYMBOLS = {
    "\u20ac": "EUR",
    "\u00a3": "GBP",
    "\u20b9": "INR",
    "r$": "BRL",
    "rs": "INR",
    "rs.": "INR",
    "$": "$",
}
_CURRENCY_WORDS = {"dollar": "$", "buck": "$", "euro": "EUR", "pound": "GBP", "rupee": "INR"}
_CODE = r"usd|eur|gbp|inr|brl|cad|aud|nzd|mxn|chf|jpy|sek|nok|dkk|pln|sgd|zar|aed"
_AMOUNT = re.compile(
    r"(?P<minus>(?<![\w%])[-\u2212\u2013]|minus |negative )?"
    rf"(?P<sign>r\$|rs\.? ?|[$\u20ac\u00a3\u20b9] ?|(?:{_CODE}) ?)?(?P<number>\d+(?:[.,]\d+)*|\.\d+)"
    rf"(?: ?(?P<unit>%|percent\b|x\b|:1\b|k\b|[$\u20ac\u00a3]|(?:{_CODE}|{'s?|'.join(_CURRENCY_WORDS)}s?)\b))?(?!\w)"
)
_METRIC_WORDS = {
    "cpa": r"[te]?cpa|cpl|cac|cost[ -]per[ -](?:acquisition|conversion|action|purchase|lead|result|sale|order|install)",
    "roas": r"t?roas|return on ad ?spend",
    "ctr": r"ctr|click[ -]?(?:through|thru)? ?rate",
    "cpc": r"e?cpc|cost[ -]per[ -]click",
    "cpm": r"e?cpm|cost[ -]per[ -](?:mille|(?:thousand|1,?000)(?: impressions)?)",
    "cvr": r"cvr|conv(?:ersion|\.)? rate",
    "viewability": r"viewability(?: rate)?",
    "completion_rate": r"vcr|(?:video )?completion rate",
    "cpv": r"cpc?v|cost[ -]per[ -](?:completed )?view",
}
# The first that fits a place in the text names the token there.
_WORDS = {
    ".": r"from now on|going forward|for now|as of now|right now|at the moment|which is|where it is",
    "B": r"under|below|less than|lower than|(?:no|not) (?:more|higher) than|at most|at or (?:under|below)|within|<=?"
    r"|(?:not|never) (?:exceed|pass|(?:go|be) (?:above|over))",
    "O": r"above|over|more than|higher than|(?:no|not) (?:less|lower) than|at least|at or above|>=?"
    r"|(?:not|never) (?:go|be|fall|drop) (?:below|under)",
    "b": r"or (?:less|lower|below|under)",
    "o": r"or (?:more|higher|above)",
    "G": r"targets?|goals?|kpi|objective|benchmark|ceiling|cap|limit|floor|max(?:imum)?|min(?:imum)?|threshold",
    "W": r"should|must|needs?|ha(?:s|ve) to|wants?|expects?|aim(?:s|ing)?(?: for| at)?|targeting|keep|hold"
    r"|(?:judge|measure)",
    "X": r"except(?: for| on)?|excluding|(?:but )?not (?:for|on)|but(?! \W?\d)|other than|apart from|besides|non-?",
    "Z": r"all (?:of )?(?:our |my |the )?clients|every client",
    "E": r"everything(?: else)?|everywhere|all(?: the)?(?: others?| else)?|every(?: other)?|each|the rest|the others"
    r"|across the board",
    "K": r"campaigns|(?:insertion )?orders|ios|line items|ad ?(?:sets|groups)",
    "I": r"instead of|rather than|not|was|were|used to be|(?:up|down) from|previously",
    "F": r"from|starting(?: from| on| in)?|beginning(?: on| in)?|as of|effective|between",
    "S": r"since",
    "U": r"until|till|til|through|thru|up (?:to|until)",
    "<": r"before",
    ">": r"after(?! that)",
    "T": r"then|after that|afterwards|thereafter",
    "C": r"changed?|updated?|moved?|went|raised?|lowered|lower(?= (?:the|our|my)\b)|increased?|reduced?|cut|dropped",
    "t": r"to|-",
    "P": r"it|its",
    "f": r"for|on|in|during|across",
    ",": r"and|but|or(?! better)|[,;&]|\.(?=\s+\w)",
    " ": r"our|my|the|an?|is|are|be|of|at|now|new|we|i|us|has|have|been|will|set|make|use|as|against|stay|remain|going"
    r"|please|let'?s|client|agreed"
    r"|current|currently|overall|whole|account|campaign|(?:insertion )?order|io|line item|ad ?(?:set|group)|ads"
    r"|onwards?|or better|both|only|actually|ok|okay|no|sorry|also|'s|'re|'m|[:=!.()\"'\u2019]",
}
_PATTERNS = [
    *(("M", key, re.compile(rf"(?:{words})s?(?!\w)")) for key, words in _METRIC_WORDS.items()),
    *((tag, "", re.compile(rf"(?:{words})(?:(?<=\W)|(?!\w))")) for tag, words in _WORDS.items()),
]
_WORD = re.compile(r"[^\W_]+|\S")
_REASON = re.compile(r",? because\b(?!.*\b(?:but|except|unless|until|only)\b)\D*$", re.IGNORECASE)
_LONGEST = 400


class UnclearTargetError(Exception):
    """The text looks like a target and cannot be taken as one. The message says why, as whole sentences."""

    def __init__(self, message: str, is_instruction: bool = True) -> None:
        super().__init__(message)
        self.is_instruction = is_instruction
        """False if it may as well be a question or a remark."""


@dataclass(frozen=True, slots=True)
class Name:
    words: str
    means_all: bool = False
    """It is meant to fit several items, as in "the Spring campaigns"."""
    is_introduced: bool = True
    """It follows a word such as "for", so it is a name even if the data lacks it."""


@dataclass(frozen=True, slots=True)
class Said:
    """One target, with its names still as they were written."""

    metric: str
    value: float
    """Rates are fractions."""
    currency: str | None = None
    """A code, or "$"."""
    names: tuple[Name, ...] = ()
    without: tuple[Name, ...] = ()
    everything: bool = False
    """It says that it is for everything, so it also replaces targets that name an item."""
    all_clients: bool = False
    start: date | None = None
    end: date | None = None


@dataclass(frozen=True, slots=True)
class _Token:
    tag: str
    text: str
    metric: str = ""
    dating: Dating | None = None


def read_targets(text: str, today: date, whole_names: Sequence[str] = ()) -> list[Said]:
    """The targets that `text` states; none if it has no metric, figure and aim.

    `today` settles dates without a year. `whole_names` are read as names, whatever words they are made of.
    """
    if len(text) > _LONGEST:
        return []
    tokens = _merged(_tokens(_REASON.sub("", tidy(text)), whole_names))
    tags = "".join(token.tag for token in tokens)
    if "M" not in tags or "A" not in tags or not re.search("[GW]", tags):
        return []
    targets: list[Said] = []
    metric = ""
    for clause in _clauses(_without_old_figures(tokens)):
        metric = next((token.metric for token in clause if token.tag == "M"), metric)
        is_an_aim = any(token.tag in "GW" for token in clause)
        if is_an_aim or (targets and not _is_a_remark(clause)):
            targets.append(_target(clause, metric, today, targets[-1] if targets else None))
        elif targets or not any(token.tag in "GW" for token in tokens[tokens.index(clause[-1]) :]):
            raise UnclearTargetError("It is not clear which figure is the target.", is_instruction=False)
        elif any(token.tag in "ND" for token in clause):
            raise UnclearTargetError("It is not clear what the target is for.", is_instruction=False)
    # In "12 until May and 40 after that, for Spring", the last words are about both.
    if len(targets) > 1 and not targets[0].names and targets[0].end and targets[-1].start:
        targets = [replace(each, names=targets[-1].names, without=targets[-1].without) for each in targets]
    return targets


def _tokens(text: str, whole_names: Sequence[str]) -> Iterator[_Token]:
    folded, at = fold(text), 0
    names = sorted(
        {name for each in whole_names if (name := fold(each).strip()) in folded}, key=len, reverse=True
    )
    while at < len(folded):
        if folded[at].isspace():
            at += 1
            continue
        end, token = _token_at(folded, at, names)
        yield replace(token, text=text[at:end])
        at = end


def _token_at(folded: str, at: int, names: Sequence[str]) -> tuple[int, _Token]:
    """The longest reading wins. Of equals, a trade word comes before a date, a figure and a name."""
    found = [
        (match.end(), _Token(tag, "", metric))
        for tag, metric, pattern in _PATTERNS
        if (match := pattern.match(folded, at))
    ]
    if period := period_at(folded, at):
        found.append((period[0], _Token("D", "", period[1], period[2])))
    if amount := _AMOUNT.match(folded, at):
        found.append((amount.end(), _Token("A", "")))
    for name in names:
        if name and folded.startswith(name, at) and not folded[at + len(name) :][:1].isalnum():
            found.append((at + len(name), _Token("N", "", "whole")))
    word = _WORD.match(folded, at)
    found.append((word.end() if word else at + 1, _Token("N", "")))
    return max(found, key=lambda each: each[0])


def _merged(tokens: Iterator[_Token]) -> list[_Token]:
    """Without filler, and with the words of a name together."""
    merged: list[_Token] = []
    touches = False
    for token in tokens:
        if token.tag in " .":
            touches = False
        elif touches and token.tag == "N" and not (token.metric or merged[-1].metric):
            merged[-1] = replace(merged[-1], text=f"{merged[-1].text} {token.text}")
        else:
            merged.append(token)
            touches = token.tag == "N"
    return merged


def _without_old_figures(tokens: list[_Token]) -> list[_Token]:
    """ "From 15 to 12", "was 15, is now 12" and "12, not 15" all state 12."""
    tags = "".join(token.tag for token in tokens)
    if tags.count("A") > 1:
        for old in reversed(list(re.finditer(r"FA(?=tA)|(?<=A),?IA|IA[,X]*P?(?=[Bt]?A)", tags))):
            if tokens[old.start()].text.lower() != "between":
                tokens = tokens[: old.start()] + tokens[old.end() :]
    return tokens


def _clauses(tokens: list[_Token]) -> Iterator[list[_Token]]:
    """One figure each."""
    tags, start = "".join(token.tag for token in tokens), 0
    for figure, following in pairwise(at for at, tag in enumerate(tags) if tag == "A"):
        cut = figure + _cut(tags[figure:following])
        yield tokens[start:cut]
        start = cut + (tags[cut] == "X")  # In "12, except Summer is 40", Summer is what the 40 is for.
    yield tokens[start:]


def _cut(between: str) -> int:
    """Where the words after one figure end, and those before the next begin."""
    if "T" in between:
        return between.index("T")
    if exception := re.fullmatch(r"(A[boMG]*,*)X[fNK,]+[tBO]?", between):
        return exception.end(1)
    joins = [join.start() for join in re.finditer(",+", between)]
    if not joins:
        raise UnclearTargetError("It gives more than one figure. State one for each target.", False)
    if not re.match(r"A[boMG]*(?:f?[NE]|,*X)", between):
        return joins[0]
    if len(joins) > 1 and re.fullmatch(r",+f?N[tBO]?", between[joins[-1] :]):
        raise UnclearTargetError(
            "It is not clear which names go with which figure. State one target at a time."
        )
    return joins[-1]


def _is_a_remark(clause: Sequence[_Token]) -> bool:
    """After a target, "and it is 25 now" says how things are, where "and 20 for Summer" states another."""
    return not any(token.tag in "NEDT" for token in clause) and not any(
        token.tag in "BObo" for token in clause
    )


def _target(clause: Sequence[_Token], key: str, today: date, earlier: Said | None) -> Said:
    tags = "".join(token.tag for token in clause)
    metrics = {token.metric for token in clause if token.tag == "M"}
    if not key or len(metrics) > 1:
        raise UnclearTargetError("It is not clear which metric the target is on.", is_instruction=False)
    is_cost = METRICS[key].is_cost
    dates = r"[FS]f?D(?:[tU,]f?D)?f?(?![NE])|[FS]f?D|[U<>]D|D[tU]D|D"
    rest = re.sub(dates, lambda match: "d" * len(match[0]), tags)
    # A cost is kept down and a rate up, so "CPA above 30" picks items and states no aim.
    bound, or_so = ("B", "b") if is_cost else ("O", "o")
    rest = re.sub(rf"{bound}(?=M?A)|(?<=A){or_so}|(?<=AM){or_so}", "t", rest)
    if "tA" in rest:  # A target that is "raised 5" has not become 5.
        rest = rest.replace("C", "t")
    if "M" in tags and not (earlier and "PM" in tags):  # "It" can only be a target stated just before.
        rest = re.sub(r"P", "!", rest)
    if stray := re.search(r"[^MAGWXZEKTtPf,Nd]|X(?![fNE])", rest):
        words = clause[stray.start()].text
        raise UnclearTargetError(f"'{words}' is not understood as part of a target.", is_instruction=False)
    if re.search(r"A.*,.*[GW]", rest):
        raise UnclearTargetError("It is not clear that the figure is the target.", is_instruction=False)

    value, currency = _amount(next(token.text for token in clause if token.tag == "A"), key)
    names, without = _names(clause, tags)
    start, end = _dates(clause, tags, today)
    is_all = "E" in tags and not names
    is_the_rest = any(
        re.search("else|other|rest", token.text.lower()) for token in clause if token.tag == "E"
    )
    said = Said(key, value, currency, names, without, is_all and not is_the_rest, "Z" in tags, start, end)
    if "T" in tags and not start:
        if not (earlier and earlier.end):
            raise UnclearTargetError("It does not say on which day the target changes.")
        said = replace(said, start=earlier.end + _DAY)
    if earlier and not names and not is_all and (said.start or said.end or key != earlier.metric):
        said = replace(said, names=earlier.names, without=without or earlier.without)
        said = replace(said, everything=earlier.everything, all_clients=earlier.all_clients)
    return said


def _amount(text: str, key: str) -> tuple[float, str | None]:
    match = _AMOUNT.match(fold(text))
    assert match
    digits, sign, unit = match["number"], (match["sign"] or "").strip(), match["unit"] or ""
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise UnclearTargetError(f"'{digits}' can be read two ways. Write it like 1200 or 1.20.")
    decimal_comma = re.search(r",\d\d?$", digits)
    try:
        value = float(digits.replace(".", "").replace(",", ".") if decimal_comma else digits.replace(",", ""))
    except ValueError:
        raise UnclearTargetError(f"'{text}' is not a number.") from None
    marks = [mark for mark in (sign, unit) if mark not in ("", "%", "percent", "x", ":1", "k")]
    codes = [
        _SYMBOLS.get(mark) or _CURRENCY_WORDS.get(mark.removesuffix("s")) or mark.upper() for mark in marks
    ]
    is_percent, is_cost = unit in ("%", "percent"), METRICS[key].is_cost
    if match["minus"] or value <= 0:
        raise UnclearTargetError(f"'{text}' cannot be a {METRICS[key].label} target. Give a figure above 0.")
    if (is_cost and unit in ("%", "percent", "x", ":1")) or (codes and key in RATE_METRICS):
        raise UnclearTargetError(f"'{text}' cannot be a {METRICS[key].label} target.")
    if is_percent or key in ("ctr", "cvr") or (key in RATE_METRICS and value > 1):
        value /= 100
    return value * (1000 if unit == "k" else 1), codes[-1] if codes and is_cost else None


def _names(clause: Sequence[_Token], tags: str) -> tuple[tuple[Name, ...], tuple[Name, ...]]:
    wanted: list[Name] = []
    unwanted: list[Name] = []
    for at, token in enumerate(clause):
        if token.tag == "N":
            listed = re.search(r"([fXEK]*)(?:NK?,*f?)*$", tags[:at])
            before = listed[1] if listed else ""
            means_all = bool(re.match(r"(?:N,*)+K", tags[at:])) or before.endswith("E")
            is_left_out = re.search(r"X[fNK,]*$", tags[:at])
            (unwanted if is_left_out else wanted).append(
                Name(token.text, means_all, bool(re.search("[fX]", before)))
            )
    return tuple(wanted), tuple(unwanted)


def _dates(clause: Sequence[_Token], tags: str, today: date) -> tuple[date | None, date | None]:
    start = end = None
    for at, token in enumerate(clause):
        if token.dating is None:
            continue
        lead = tags[:at].rstrip("f")[-1:]
        is_an_end = lead in ("U", "<") or (lead in ("t", ",") and tags[: at - 1].endswith("D"))
        # An end is the next such day. Anything else is the nearest, or after "since" the latest.
        base = start if is_an_end and start else today
        first = base - timedelta(364) if lead == "S" else base
        days = _days(token, Calendar(first, base, ahead=is_an_end))
        if is_an_end and not start and (near := _days(token, Calendar(base, base))) != days:
            days = near if today - near[1] < timedelta(62) else days
        if token.metric in ("rolling", "anchored", "step", "weekday", "weekend"):
            raise UnclearTargetError(
                f"'{token.text}' is not a fixed date. Give a day or a month.", lead in ("F", "U")
            )
        if is_an_end:
            end = days[0] - _DAY if lead == "<" else days[1]
        elif lead == ">":
            start = days[1] + _DAY
        elif start or end:
            raise UnclearTargetError("It gives more than one period. State one for each target.")
        else:
            is_open = lead in ("F", "S") or token.metric == "day"
            start, end = days[0], None if is_open else days[1]
            if token.metric == "ending" and not is_open:  # "The rest of the month" has already begun.
                start = min(start, today)
    if start and end and end < start:
        raise UnclearTargetError(f"It would end ({end}) before it starts ({start}).")
    return start, end


def _days(token: _Token, calendar: Calendar) -> tuple[date, date]:
    assert token.dating
    try:
        period = token.dating(calendar)
    except (ValueError, OverflowError):
        raise UnclearTargetError(f"'{token.text}' is not a date. Write it as 2025-04-15.") from None
    return period.start, period.end
