"""What a question is about: which accounts, campaigns and days. The result is plain data, kept in state."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, TypedDict

from plait.campaigns.data import LEVELS, PLATFORMS, Account, Entity, Report, Source
from plait.campaigns.language import vocabulary
from plait.campaigns.language.names import ITEM_LEVELS, Mention, Names
from plait.campaigns.language.periods import ANY_DAY, find_periods
from plait.campaigns.plan.days import Period
from plait.campaigns.wording.voice import listing, noun, one_line
from plait.errors import PlaitError

MAX_QUESTION_LENGTH = 2000
_MAX_OPTIONS = 12
_FOLLOW_UP = re.compile(
    r"^\W*(?:and|also|now|so|but|then|same|ok|okay|(?:what|how) about)\b|^\W*(?:why|how come)\W*$"
    r"|\b(?:its?|they|their|them|those|these|(?:that|this|the same) (?:one|campaign|order|io)"
    r"|there\W*$|that\W*$)\b"
)
_WHOLE_ACCOUNT = re.compile(
    r"\b(?:account|portfolio|(?:all|every|each|which|other)(?: \w+){0,2} (?:campaign|order|io)s?)\b"
)
_ALL_OF_THEM = re.compile(r"\b(?:all|both|each|every|campaigns|orders|ios)\b")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")


class Subject(TypedDict):
    platform: str
    currency: str | None
    client: str | None
    level: str
    name: str


class Scope(TypedDict):
    """The part of one account that a question covers. Dates are ISO text."""

    platform: str
    currency: str | None
    client: str | None
    where: dict[str, list[str]]
    """Entity names by level; empty for the whole account."""
    as_of: str | None
    period: list[str] | None
    baseline: list[str] | None
    """The period to compare with, when the question names one."""
    caveats: list[str]


class Request(TypedDict):
    text: str
    """The question in lower case, with names blanked out."""
    when: str
    """The text that the period was read from: this question, or the one it follows up."""
    metrics: list[str]
    follow_up: bool
    named: bool
    """The question itself names something in the data."""
    subjects: list[Subject]
    scopes: list[Scope]
    clarification: str | None
    """What to say instead of an answer, when the subject is not clear."""
    options: list[Subject]


@lru_cache(maxsize=4)
def _index(entities: tuple[Entity, ...]) -> Names:
    return Names(entities)


def find_names(text: str, source: Source) -> list[Mention]:
    return _index(tuple(source.entities())).find(text)


def subject_of(entity: Entity) -> Subject:
    account = entity.account
    return Subject(
        platform=account.platform,
        currency=account.currency,
        client=account.client,
        level=entity.level,
        name=entity.name,
    )


def account_of(item: Subject | Scope) -> Account:
    return Account(item["platform"], item["currency"], item.get("client"))


def read_request(
    question: str, source: Source, as_of: str | None = None, earlier: Request | None = None
) -> Request:
    """Read `question`. `earlier` is the request before it in the conversation."""
    if len(question) > MAX_QUESTION_LENGTH:
        raise PlaitError(f"The question is over {MAX_QUESTION_LENGTH:,} characters long. Shorten it.")
    names = _index(tuple(source.entities()))
    if earlier and (chosen := _choice(question, earlier["options"], names)):
        request: Request = {
            **earlier,
            "clarification": None,
            "options": [],
            "named": True,
            "follow_up": False,
        }
        request["subjects"] = [*earlier["subjects"], *chosen]
        request["scopes"] = _scopes(request, source, as_of, [])
        return request

    mentions = names.find(question)
    text = _blank(question, mentions)
    follow_up = bool(earlier and _FOLLOW_UP.search(text))
    request = Request(
        text=text,
        when=text,
        metrics=vocabulary.metrics_in(text),
        follow_up=follow_up,
        named=any(mention.entities for mention in mentions),
        subjects=[],
        scopes=[],
        clarification=None,
        options=[],
    )
    caveats = _settle_names(request, mentions, names)
    if earlier and follow_up:
        if not any(m.entities or m.certain for m in mentions) and not _WHOLE_ACCOUNT.search(text):
            request["subjects"] = earlier["subjects"]
        if not find_periods(text, ANY_DAY)[0]:
            request["when"] = earlier["when"]
    if not source.reports():
        request["clarification"] = (
            "There is no data yet. Import a report with `plait campaigns import FILE`, "
            "or try `plait campaigns demo`."
        )
    elif absent := _absent_platform(text, source):
        held = listing(map(str, source.accounts()))
        request["clarification"] = f"There is no {PLATFORMS[absent]} report. The data is from {held}."
    if not request["clarification"]:
        request["scopes"] = _scopes(request, source, as_of, caveats)
    return request


def _blank(question: str, mentions: Sequence[Mention]) -> str:
    """`question` in lower case, with a placeholder for each name so that "how is ... doing" still reads."""
    for mention in reversed(mentions):
        if mention.entities or mention.certain:
            placeholder = "_" if mention.entities else "zzz"
            question = question[: mention.start] + placeholder + question[mention.start + len(mention.text) :]
    return " ".join(question.lower().replace("\u2019", "'").split())


def _settle_names(request: Request, mentions: Sequence[Mention], names: Names) -> list[str]:
    """Fill in the subjects, or else a clarification. Returns caveats about names."""
    caveats, unclear = [], None
    left_out: list[Entity] = []
    platforms = platforms_in(request["text"])
    for mention in mentions:
        fitting = [e for e in mention.entities if e.account.platform in platforms] or mention.entities
        said = one_line(mention.text)
        is_clear = len({entity.name for entity in fitting}) == 1 or _ALL_OF_THEM.search(request["text"])
        if fitting and (is_clear or mention.excluded or fitting[0].level in ITEM_LEVELS):
            if mention.excluded:
                left_out += fitting
            else:
                request["subjects"] += map(subject_of, fitting)
            if mention.near_miss:
                caveats.append(f"'{said}' was taken to mean {listing(one_line(e.name) for e in fitting)}.")
        elif not fitting and not mention.certain:
            caveats.append(f"Nothing in the data is named '{said}', so the answer is not narrowed to it.")
        elif unclear is None:
            unclear = mention, fitting
    if unclear:
        mention, fitting = unclear
        said, options = one_line(mention.text), (fitting or names.nearest(mention.text))
        if fitting:
            opening = f"'{said}' fits {len(fitting)} {noun(fitting[0].level)}s. Which do you mean?"
        else:
            opening = f"No campaign matches '{said}'." + (" The nearest are:" if options else "")
        several = len({entity.account for entity in options}) > 1
        lines = [
            f"{number}. {one_line(entity.name)}" + (f", in {entity.account}" if several else "")
            for number, entity in enumerate(options[:_MAX_OPTIONS], 1)
        ]
        more = [f"and {len(options) - _MAX_OPTIONS} more."] if len(options) > _MAX_OPTIONS else []
        request["clarification"] = "\n".join([opening, *lines, *more])
        request["options"] = [] if left_out or mention.excluded else list(map(subject_of, options))
    elif left_out:
        caveats.append(f"Left out, as asked: {listing(dict.fromkeys(one_line(e.name) for e in left_out))}.")
        _leave_out(request, left_out, names)
    return caveats


def _leave_out(request: Request, left_out: Sequence[Entity], names: Names) -> None:
    """Name all the others of their kind instead."""
    levels, accounts = {entity.level for entity in left_out}, {entity.account for entity in left_out}
    named = [subject for subject in request["subjects"] if subject not in map(subject_of, left_out)]
    others = [
        subject_of(entity)
        for entity in names.entities
        if entity.level in levels - {subject["level"] for subject in named}
        and entity not in left_out
        and (not named or entity.account in accounts)
    ]
    request["subjects"] = named + others
    if not request["subjects"]:
        request["clarification"] = "That leaves nothing in the data to answer about."


def _choice(reply: str, options: Sequence[Subject], names: Names) -> list[Subject]:
    """The options that a short reply to "which do you mean?" picks."""
    plain = re.sub(r"\b(?:the|one|of them|please|number|i meant?|yes)\b|[.#!,]", " ", reply.lower()).strip()
    if not options:
        return []
    if plain in ("all", "both") or (not plain and len(options) == 1):
        return list(options)
    position = _ORDINALS.index(plain) + 1 if plain in _ORDINALS else int(plain) if plain.isdecimal() else 0
    if 0 < position <= min(len(options), _MAX_OPTIONS):
        return [options[position - 1]]
    offered = Names([entity for entity in names.entities if subject_of(entity) in options])
    picked = [m for m in offered.find(f'"{plain}"') if m.text == plain and len(m.entities) == 1]
    return [subject_of(picked[0].entities[0])] if picked else []


def platforms_in(text: str) -> set[str]:
    return {platform for platform, pattern in vocabulary.PLATFORM_WORDS.items() if pattern.search(text)}


def _absent_platform(text: str, source: Source) -> str | None:
    """A platform that the question is plainly about and the data is not. A plain table could be from any."""
    held = {account.platform for account in source.accounts()}
    asked = platforms_in(" ".join(re.findall(r"\b(?:on|in|for|is) (\w+(?: 360| manager)?)", text)))
    return min(asked) if asked and "table" not in held and held.isdisjoint(platforms_in(text)) else None


def _scopes(request: Request, source: Source, as_of: str | None, caveats: list[str]) -> list[Scope]:
    reports, entities = source.reports(), source.entities()
    latest_first = sorted(reports, key=lambda report: report.last_date or date.min, reverse=True)
    accounts = list(dict.fromkeys(report.account for report in latest_first))
    if request["subjects"]:
        accounts = list(dict.fromkeys(map(account_of, request["subjects"])))
    elif platforms := platforms_in(request["text"]):
        if absent := platforms - {account.platform for account in accounts}:
            caveats = [*caveats, f"There is no {listing(PLATFORMS[p] for p in sorted(absent))} report."]
        accounts = [account for account in accounts if account.platform in platforms] or accounts

    scopes = []
    for account in accounts:
        named = {(account_of(each), each["level"], each["name"]) for each in request["subjects"]}
        own = [e for e in entities if e.account == account and (account, e.level, e.name) in named]
        count = sum(e.account == account and e.level == "advertiser" for e in entities)
        merged = f"This covers {count} advertisers together. Name one to see it alone."
        for where in _filters(own):
            scope = Scope(
                platform=account.platform,
                currency=account.currency,
                client=account.client,
                where=where,
                as_of=None,
                period=None,
                baseline=None,
                caveats=[*caveats, merged] if count > 1 and not where else list(caveats),
            )
            _set_dates(scope, request["when"], [r for r in reports if r.account == account], as_of)
            scopes.append(scope)
    return scopes


def _filters(entities: Sequence[Entity]) -> list[dict[str, list[str]]]:
    """Names at two levels narrow each other ("Hero in Spring") if they nest; else each is answered."""
    filters: list[dict[str, list[str]]] = [{}]
    for level in LEVELS:
        named = [entity for entity in entities if entity.level == level]
        if inside := [entity.name for entity in named if covers(filters[0], entity)]:
            filters[0][level] = inside
        elif named:
            filters.append({level: [entity.name for entity in named]})
    return filters


def last_complete_day(report: Report) -> date | None:
    return report.last_date and report.last_date - timedelta(report.daily and report.partial_last_day)


def _set_dates(scope: Scope, when: str, reports: Sequence[Report], asked: str | None) -> None:
    dated = [report for report in reports if report.daily] or reports
    last = max(filter(None, map(last_complete_day, dated)), default=None)
    day = parse_day(asked) if asked else last
    if (
        day
        and (stated := re.search(r"\bas (?:of|at) (.*)", when))
        and (found := find_periods(stated[1], day)[0])
    ):
        day, when = found[0].end, when[: stated.start()]
    if day and last and day > last:
        scope["caveats"].append(f"The data ends on {last}, so the answer is as of that day, not {day}.")
        day = last
    if day == last and (partial := [r for r in dated if r.partial_last_day and last_complete_day(r) == last]):
        scope["caveats"].append(f"{partial[0].last_date} is incomplete in the export and is left out.")
    scope["as_of"] = day.isoformat() if day else None

    periods = find_periods(when, day or date.today())[0]
    if day and periods and periods[0].start <= day < periods[0].end:
        periods[0] = Period(periods[0].start, day)
    if periods:
        scope["period"] = iso(periods[0])
        scope["baseline"] = iso(periods[1]) if len(periods) > 1 else None


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise PlaitError(f"The as-of date '{text}' is not a date. Write it as 2025-04-15.") from None


def iso(period: Period) -> list[str]:
    return [period.start.isoformat(), period.end.isoformat()]


def period_of(days: Sequence[str]) -> Period:
    return Period(date.fromisoformat(days[0]), date.fromisoformat(days[1]))


def covers(where: Mapping[str, Any], entity: Entity) -> bool:
    """Whether `entity` is one of those that `where` names, or delivers under them."""
    return all(
        entity.name in names
        if level == entity.level
        else not set(names).isdisjoint(entity.parents.get(level, ()))
        for level, names in where.items()
    )
