"""What a message asks the analyst to keep or to forget. Nothing is stored here: a `Reply` says what to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import msgspec

from plait.campaigns.alerts.rules import UnclearRuleError, read_rule
from plait.campaigns.data import Account, OnlyAccounts, Source, current_accounts, current_item
from plait.campaigns.language.statements import Statement, read_statement
from plait.campaigns.language.targets import UnclearTargetError
from plait.campaigns.memory import id_for, new_learning, terms_in
from plait.campaigns.plan.steps import Filter
from plait.campaigns.state import Record
from plait.campaigns.targets import UnknownNameError, standings, targets_in, targets_of
from plait.campaigns.wording import learnings as wording

_JUST_NOW = timedelta(days=1)
_ALL_OF = re.compile(
    r"(?:all|every)(?:thing)?(?: of)?(?: my| our| the)? ?(target|goal|note|alert|rule|learning)?s?"
)


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    understood: bool = True
    question: str = ""
    """What the message went on to ask, if anything."""
    keep: list[Record] = field(default_factory=list)
    drop: list[str] = field(default_factory=list)
    """Ids of learnings."""


def respond(
    message: str,
    source: Source,
    learnings: Sequence[Record],
    earlier: Sequence[str] = (),
    within: Sequence[Filter] = (),
) -> Reply | None:
    """None if `message` is an ordinary question. `earlier` holds the conversation's other messages.

    `within` is the part of `source` that is in view. A target or a rule that names nothing is for that part.
    """
    statement = read_statement(message)
    if statement is None:
        return None
    learnings = [each for each in learnings if concerns(each, source)]
    match statement.kind:
        case "recall":
            reply: Reply | None = Reply(wording.listed(described(source, learnings)))
        case "forget_last":
            reply = _forget_last(source, learnings, earlier)
        case "forget":
            reply = _forget(statement.text, source, learnings)
        case "watch" | "watch_or_ask":
            reply = _watch(statement, source, within)
        case "remember" | "mention":
            reply = _remember(statement, source, learnings, within)
    return reply and Reply(reply.text, reply.understood, statement.question, reply.keep, reply.drop)


def concerns(learning: Record, source: Source) -> bool:
    """Whether a learning is about any client of `source`. One that was said of no client is about all."""
    accounts = accounts_of(learning)
    if not accounts or not isinstance(source, OnlyAccounts):
        return True
    clients = {now.client for then in accounts for now in (then, *current_accounts(source, then))}
    return any(account.client in clients for account in source.accounts())


def accounts_of(learning: Record) -> list[Account]:
    """Those that were in view when it was said, or that it names, as they were called then."""
    holders = [learning, learning.get("rule") or {}, *learning.get("targets", ())]
    return [Account(**account) for holder in holders for account in holder.get("accounts", ())]


def _scoped(learning: Record, source: Source, within: Sequence[Filter] = ()) -> Record:
    """What is said while looking at one client is that client's. The same words about another are another."""
    if isinstance(source, OnlyAccounts) and not (learning.get("targets") or learning.get("rule")):
        learning = learning | {"accounts": msgspec.to_builtins(source.accounts())}
    clients = {account.client for account in accounts_of(learning)}
    days = {target[end] for target in learning.get("targets", ()) for end in ("start", "end")}
    viewed = [name for each in within for name in (*each.values, *each.contains)]
    marks = sorted(filter(None, [*clients, *days, *viewed]))
    return learning | {"id": id_for(" ".join([learning["content"], *marks]))}


def _whose(learning: Record, source: Source) -> list[str]:
    accounts = [now for then in accounts_of(learning) for now in current_accounts(source, then) or [then]]
    return sorted({account.client for account in accounts if account.client})


def described(source: Source, learnings: Sequence[Record]) -> list[tuple[Record, str]]:
    """Each learning, with what it does now."""
    found = standings(source, learnings)
    return [(each, wording.effect(each, found[each["id"]], _whose(each, source))) for each in learnings]


def _remember(
    statement: Statement, source: Source, learnings: Sequence[Record], within: Sequence[Filter]
) -> Reply | None:
    is_outright = statement.kind == "remember"
    said = new_learning(statement.text, *(("user", 1.0) if is_outright else ("conversation", 0.8)))
    learning = _scoped(said, source)
    try:
        targets = targets_in(statement.text, source, within=within)
    except UnclearTargetError as unclear:
        if not unclear.is_instruction:
            note = Reply(wording.noted(learning, f"It is not taken as a target. {unclear}"), keep=[learning])
            return note if is_outright else None
        if is_outright and isinstance(unclear, UnknownNameError):
            learning |= {"target": unclear.figure, "targets": []}
            return Reply(wording.waiting(learning, str(unclear)), keep=[learning])
        return Reply(f"No target was set. {unclear}", understood=False)
    if not targets:
        return Reply(wording.noted(learning), keep=[learning]) if is_outright else None

    plain = msgspec.json.decode(msgspec.json.encode(targets))
    figure = {key: plain[0][key] for key in ("metric", "value", "currency")}
    learning = _scoped(said | {"target": figure, "targets": plain}, source, within)
    others = [each for each in learnings if each["id"] != learning["id"]]
    before, after = standings(source, others), standings(source, [*others, learning])
    replaced = [
        each
        for each in others
        if any(own.goals for own in before[each["id"]]) and not any(own.goals for own in after[each["id"]])
    ]
    return Reply(wording.set_as_target(learning, after[learning["id"]], replaced), keep=[learning])


def _watch(statement: Statement, source: Source, within: Sequence[Filter]) -> Reply | None:
    try:
        rule, reading = read_rule(statement.text, source, within)
    except UnclearRuleError as unclear:
        if statement.kind == "watch_or_ask" and not unclear.has_a_limit:
            return None
        return Reply(f"No rule was saved. {unclear}", understood=False)
    said = new_learning(f"Tell me when {statement.text}", "user", 1.0)
    learning = _scoped(said | {"rule": rule}, source, within)
    return Reply(wording.watching(learning, reading, _whose(learning, source)), keep=[learning])


def _forget_last(source: Source, learnings: Sequence[Record], earlier: Sequence[str]) -> Reply:
    """The word "that" means the newest learning, if the conversation gave it, or if it has only just begun."""
    if not learnings:
        return Reply("There is nothing to forget.")
    newest = learnings[-1]
    said = (newest.get("rule") or {}).get("condition") or newest["content"]
    is_fresh = datetime.now(UTC) - datetime.fromisoformat(newest["created"]) < _JUST_NOW
    statements = [message for message in earlier if read_statement(message)]
    # If the last attempt was refused, "that" is the attempt, and not what was stored before it.
    last = next((each for each in reversed(statements) if not _is_a_forgetting(each)), "")
    is_meant = said in last or (any(said in each for each in statements) and _is_a_forgetting(earlier[-1]))
    if is_meant or (is_fresh and not earlier):
        return _dropping([newest], source, learnings)
    return Reply(wording.which_one(described(source, learnings)), understood=False)


def _is_a_forgetting(message: str) -> bool:
    statement = read_statement(message)
    return statement is not None and statement.kind in ("forget", "forget_last", "recall")


def _forget(text: str, source: Source, learnings: Sequence[Record]) -> Reply:
    if everything := _ALL_OF.fullmatch(
        re.sub(r" (?:i (?:have )?(?:told you|said)|you know)$", "", text.lower())
    ):
        kind = {"goal": "target", "alert": "rule"}.get(everything[1], everything[1])
        matches = [each for each in learnings if kind in (None, "learning", _kind_of(each))]
        return _dropping(matches, source, learnings) if matches else Reply("There is nothing to forget.")
    wanted = terms_in(text)
    matches = [each for each in learnings if each["id"] == text.removeprefix("id ")]
    matches = matches or [each for each in learnings if wanted and wanted <= _terms_of(each, source)]
    if len(matches) == 1:
        return _dropping(matches, source, learnings)
    if matches:
        return Reply(
            wording.which_one([pair for pair in described(source, learnings) if pair[0] in matches]), False
        )
    return Reply('No learning fits that. Ask "what do you remember?" to see them.', understood=False)


def _kind_of(learning: Record) -> str:
    return "rule" if learning.get("rule") else "target" if learning["target"] else "note"


def _terms_of(learning: Record, source: Source) -> set[str]:
    """Its words, the words for its kind, and what its items are called now."""
    members = [member for target in targets_of(learning, source) for member in target.items]
    items = [current_item(source, member.account, member.level, member.name) for member in members]
    kind = {"rule": "rule alert", "target": "target goal", "note": "note"}[_kind_of(learning)]
    return terms_in(" ".join([learning["content"], kind, *(item.name for item in items if item)]))


def _dropping(unwanted: Sequence[Record], source: Source, learnings: Sequence[Record]) -> Reply:
    rest = [each for each in learnings if each not in unwanted]
    before, after = standings(source, learnings), standings(source, rest)
    restored = [
        each
        for each in rest
        if not any(own.goals for own in before[each["id"]]) and any(own.goals for own in after[each["id"]])
    ]
    return Reply(wording.forgotten(unwanted, restored), drop=[each["id"] for each in unwanted])
