"""Replies to messages about memory. A target changes later verdicts, so they say exactly what it is for."""

from collections.abc import Sequence

from plait.campaigns.state import Record
from plait.campaigns.targets import Standing
from plait.campaigns.voice import Voice, noun, one_line, short_names, some_of

_MOST_NAMED = 8


def _quoted(learning: Record) -> str:
    return f'"{one_line(learning["content"])}"'


def noted(learning: Record, doubt: str = "") -> str:
    hint = (
        " A budget is changed where it is set, not by a note."
        if "budget" in learning["content"].lower()
        else ""
    )
    text = f"Remembered: {_quoted(learning)}. I will bring it up when it is relevant; it changes no figure.{hint}"
    return f"{text} {doubt}".strip()


def waiting(learning: Record, reason: str) -> str:
    return f"Remembered: {_quoted(learning)}. It does not apply to anything yet. {reason}"


def watching(learning: Record, reading: str, clients: Sequence[str]) -> str:
    return (
        f"Saved as an alert rule{_for(clients)}: {_quoted(learning)}.\nRead as: {reading}.\n"
        "It is checked whenever the alerts are, on the latest data, and fires once for each item until it clears."
    )


def _for(clients: Sequence[str]) -> str:
    return f" for {some_of(clients)}" if clients else ""


def set_as_target(learning: Record, standings: Sequence[Standing], replaced: Sequence[Record]) -> str:
    lines = [f"Remembered: {_quoted(learning)}."]
    for each in standings:
        if each.goals:
            lines.append(f"I will judge {_holders(each)} against {_goal(each)}.")
        elif each.is_replaced:
            lines.append(f"It gives {_goal(each)} to nothing, since every item has a target of its own.")
        else:
            lines.append(
                f"It does not apply to anything yet: no order or campaign in the data can take {_goal(each)}."
            )
            lines.append("One that is bought on another metric takes it only if it is named.")
    lines += [f"It replaces {_quoted(each)}." for each in replaced]
    return " ".join(lines)


def effect(learning: Record, standings: Sequence[Standing], clients: Sequence[str]) -> str:
    """What a learning does now."""
    if learning.get("rule"):
        about = f", on {learning['rule']['about']}" if learning["rule"].get("about") else ""
        return f"An alert rule{_for(clients)}{about}: it fires once for each item, until that clears."
    if not learning["target"]:
        return f"A note{_for(clients)}: it changes no figure."
    sentences = []
    for each in standings:
        if each.goals:
            verb = "Gave" if each.has_ended else "Will give" if each.is_to_come else "Gives"
            sentences.append(f"{verb} {_holders(each)} {_goal(each)}.")
        elif each.is_replaced:
            sentences.append(f"No longer gives {_goal(each)}: another target has replaced that.")
    if standings and all(each.is_replaced for each in standings):
        return "Replaced by another target, so it no longer applies."
    return " ".join(dict.fromkeys(sentences)) or "Applies to nothing in the data."


def _holders(standing: Standing) -> str:
    goals = standing.goals
    several = len({goal.account for goal in goals}) > 1
    client = goals[0].account.client
    short = short_names([goal.name for goal in goals])
    names = []
    for goal in goals:
        name = short.get(goal.name, goal.name)
        if not name:
            name = f"the {goal.account} account"
        elif several:
            name += f" ({goal.account})"
        names.append(name)
    return some_of(names, _MOST_NAMED) + (
        f" ({one_line(client)})" if client and goals[0].name and not several else ""
    )


def _goal(standing: Standing) -> str:
    target = standing.target
    days = "".join(f" {word} {day}" for word, day in (("from", target.start), ("up to", target.end)) if day)
    return (
        f"a {noun(target.metric)} goal of {Voice(target.currency).figure(target.metric, target.value)}{days}"
    )


def listed(described: Sequence[tuple[Record, str]]) -> str:
    lines = [
        f"- {one_line(each['content'])} (id {each['id']}, from {each['source']}, confidence {each['confidence']}). "
        + what_it_does
        for each, what_it_does in described
    ]
    return "\n".join(lines) or "I remember nothing of yours yet."


def which_one(described: Sequence[tuple[Record, str]]) -> str:
    return f'Nothing was forgotten. Which do you mean? Say "forget" and its id:\n{listed(described)}'


def forgotten(unwanted: Sequence[Record], restored: Sequence[Record] = ()) -> str:
    lines = [f"Forgotten: {_quoted(each)}." for each in unwanted]
    return "\n".join([*lines, *(f"{_quoted(each)} applies again." for each in restored)])
