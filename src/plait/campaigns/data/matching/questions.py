"""What an import asks when the figures cannot settle it."""

from collections.abc import Sequence

from plait.campaigns.data.matching.comparing import Comparison
from plait.campaigns.data.matching.evidence import Pairing
from plait.campaigns.data.matching.likeness import FIGURES
from plait.campaigns.data.model import Choice, ImportQuestion, platform_name
from plait.campaigns.data.querying.days import spoken
from plait.campaigns.data.querying.parts import Home, Part

_MOST_NAMED = 5
_NEW_CLIENT = Choice("It is another client's", needs="client")
_NEW_PLATFORM = Choice("It is from another platform", needs="platform")


def about_a_gap(part: Part, comparison: Comparison, others: Sequence[Home] = ()) -> ImportQuestion:
    """`others` are homes that it could have instead."""
    gap, other = comparison.evidence.gaps[0], comparison.other
    own, theirs = (gap.later, gap.earlier) if comparison.later is part else (gap.earlier, gap.later)
    measures = [n for n in comparison.terms.measures if own[n] is not None and theirs[n] is not None]
    measure = max(
        measures, key=lambda n: abs((own[n] or 0) - (theirs[n] or 0)) > 0.1 * abs(own[n] or 0), default=0
    )
    what = " / ".join(filter(None, gap.key))
    days = f" for {spoken(comparison.shared)}" if comparison.shared else ""
    question = (
        f"{repr(what) if what else 'The account'} has {_figure(own[measure])} {FIGURES[measure]} here{days}, "
        f"and {_figure(theirs[measure])} in {other.table.name}, of {comparison.account}. Why do they differ?"
    )
    choices = [*_clients(others), _NEW_CLIENT, _NEW_PLATFORM]
    if not part.dated:
        choices.append(Choice("It covers other days", needs="period"))
    choices += [
        Choice("This file is right, wherever both have figures", {"overlap": "replace"}),
        Choice(f"{other.table.name} is right, wherever both have figures", {"overlap": "keep"}),
        Choice("Both are right: they are separate delivery, and add up", {"overlap": "add"}),
    ]
    return ImportQuestion(part.table.name, question, choices)


def about_a_tie(part: Part, other: Part) -> ImportQuestion:
    question = f"Its data ends with that of {other.table.name}, and some figures differ. Which is the newer?"
    choices = [
        Choice("This file", {"overlap": "replace"}),
        Choice(other.table.name, {"overlap": "keep"}),
        Choice("Neither: it is another client's", needs="client"),
    ]
    return ImportQuestion(part.table.name, question, choices)


def about_missing_rows(part: Part, other: Part, missing: str) -> ImportQuestion:
    question = (
        f"An earlier file of this name has the same days, and rows of {missing} that this one lacks. "
        "Do they still count?"
    )
    choices = [
        Choice("No: this file corrects the earlier one", {"replaces": other.table.id}),
        Choice("Yes: this file is filtered", {"overlap": "replace"}),
    ]
    return ImportQuestion(part.table.name, question, choices)


def about_renames(part: Part, other: Part, pairings: Sequence[Pairing]) -> ImportQuestion:
    pairs = "; ".join(f"{each.old!r} to {each.new!r}" for each in pairings[:_MOST_NAMED])
    more = f", and {len(pairings) - _MOST_NAMED} more" if len(pairings) > _MOST_NAMED else ""
    question = (
        f"It shares days with {other.table.name}, and each has a name that the other lacks. "
        f"The figures cannot tell whether that is a rename: {pairs}{more}. Is it?"
    )
    choices = [
        Choice("Yes, so the shared days count once", {"renamed": "yes"}),
        Choice("No, they are different items", {"renamed": "no"}),
    ]
    return ImportQuestion(part.table.name, question, choices)


def about_the_owner(part: Part, homes: Sequence[Home]) -> ImportQuestion:
    accounts = " and ".join(dict.fromkeys(str(home.account) for home in homes[:_MOST_NAMED]))
    question = f"It has names in common with {accounts}, and no figures to settle it. Whose is it?"
    choices = [*_clients(homes), _NEW_CLIENT]
    platforms = dict.fromkeys(home.account.platform for home in homes)
    if len(platforms) > 1:
        choices += [
            Choice(f"It is from {platform_name(platform)}", {"platform": platform}) for platform in platforms
        ]
    currencies = dict.fromkeys(filter(None, (home.account.currency for home in homes)))
    if len(currencies) > 1:
        choices += [Choice(f"It is in {currency}", {"currency": currency}) for currency in currencies]
    advertisers = dict.fromkeys(filter(None, (home.advertiser for home in homes)))
    if len(advertisers) > len(_clients(homes)):
        choices += [Choice(f"It is of the ad account {name}", {"advertiser": name}) for name in advertisers]
    return ImportQuestion(part.table.name, question, choices)


def about_a_twin(part: Part, other: Part) -> ImportQuestion:
    question = (
        f"It has the very figures of {other.table.name}, which is of {other.home.account}. Whose is it?"
    )
    same = {"client": other.client or ""} | (
        {"advertiser": other.home.advertiser} if part.home.advertiser and other.home.advertiser else {}
    )
    choices = [
        Choice(f"It is of {other.home.account} too, and counts once", same),
        Choice("They are separate delivery, and add up", {"overlap": "add"}),
    ]
    return ImportQuestion(part.table.name, question, choices)


def about_several_clients(part: Part, other: Part, clients: Sequence[str]) -> ImportQuestion:
    question = (
        f"{other.table.name} holds the delivery of {' and '.join(clients)} without saying which row is whose, "
        "so it would count twice. Export it with the account's name, or take it for one client's."
    )
    choices = [Choice("It is all one client's", needs="client")]
    if other is not part:
        choices.insert(0, Choice(f"Remove {other.table.name}", {"replaces": other.table.id}))
    return ImportQuestion(part.table.name, question, choices)


def _clients(homes: Sequence[Home]) -> list[Choice]:
    names = dict.fromkeys(home.account.client or "" for home in homes)
    return [
        Choice(f"It is {name}'s" if name else "It is of the client with no name", {"client": name})
        for name in names
    ]


def _figure(value: float | None) -> str:
    return f"{value or 0:,.2f}".removesuffix(".00")
