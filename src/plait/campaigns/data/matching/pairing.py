"""Finding which name that one report lacks is which name that the other lacks."""

import difflib
import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from plait.campaigns.data.matching.likeness import (
    Likeness,
    Series,
    Terms,
    firm_slots,
    is_varied,
    move_together,
    size,
    summed,
    total,
)
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.tables import Key

Item = Mapping[Key, Series]
"""The rows under one name, by whatever tells them apart below it."""
_MOST_CANDIDATES = 8
_FEW_PAIRS = 25
_CLOSE = 0.05


class Proof(enum.IntEnum):
    NONE = 0
    UNTESTED = 1
    """The shared days cannot tell, and nothing in them speaks against it."""
    LIKELY = 2
    PROVEN = 3


@dataclass(frozen=True)
class Setting:
    """What the rest of two reports says."""

    terms: Terms
    same_account: bool
    """They have other names in common."""
    others: frozenset[Likeness]
    """How alike the figures under those names are."""
    uneven_grain: bool
    """One has finer rows, which may be filtered."""


def pair_up(
    gone: Mapping[str, Item],
    come: Mapping[str, Item],
    setting: Setting,
    may_be_one: Callable[[str, str], bool],
) -> list[tuple[str, str, Proof]]:
    """Old names with their new ones, each name at most once."""
    pairs = _best_pairs(gone, come, setting, may_be_one)
    if not setting.same_account and any(proof == Proof.PROVEN for _, _, proof in pairs):
        return _best_pairs(gone, come, replace(setting, same_account=True), may_be_one)
    return pairs


def _best_pairs(
    gone: Mapping[str, Item],
    come: Mapping[str, Item],
    setting: Setting,
    may_be_one: Callable[[str, str], bool],
) -> list[tuple[str, str, Proof]]:
    sums = {name: summed(list(item.values())) for name, item in (*gone.items(), *come.items())}
    sizes = {name: size(total(series.values()), setting.terms) for name, series in sums.items()}
    scored = []
    for old in gone:
        nearest = sorted(come, key=lambda new: abs(sizes[new] - sizes[old]))[:_MOST_CANDIDATES]
        # A filter changes an item's size, and leaves the names below it.
        akin = [new for new in come if () not in gone[old] and not gone[old].keys().isdisjoint(come[new])]
        for new in dict.fromkeys([*nearest, *akin[: 4 * _MOST_CANDIDATES]]):
            if may_be_one(old, new):
                views = [(sums[old], sums[new]), *_filtered_views(gone[old], come[new])]
                proof = max(
                    _proof(*view, setting, are_alike(old, new), len(gone) + len(come) == 2) for view in views
                )
                if not proof and (setting.same_account or new in akin):
                    proof = _as_a_part_day(sums[old], sums[new], setting)
                if proof:
                    scored.append((proof, resemblance(old, new), old, new))

    pairs: list[tuple[str, str, Proof]] = []
    taken: set[str] = set()
    for proof, _, old, new in sorted(scored, reverse=True):
        if taken.isdisjoint((old, new)):
            taken |= {old, new}
            pairs.append((old, new, proof))
    # Among many unrelated items, some are near each other by chance on a day or two.
    chancy = len(gone) * len(come) > _FEW_PAIRS and not setting.same_account
    return [
        (old, new, proof)
        for old, new, proof in pairs
        if proof == Proof.PROVEN
        or not chancy
        or are_alike(old, new)
        or len(sums[old].keys() & sums[new].keys()) > 4
    ]


def resemblance(old: str, new: str) -> float:
    return difflib.SequenceMatcher(None, spelling(old), spelling(new)).ratio()


def are_alike(old: str, new: str) -> bool:
    """One name is the other with words added, as in Winter Sale and Winter Sale 2026."""
    these, those = set(spelling(old).split()), set(spelling(new).split())
    return bool(these and those) and (these <= those or those <= these)


def _filtered_views(old: Item, new: Item) -> list[tuple[Series, Series]]:
    """The rows that both have, in case either report is filtered."""
    if () in old or len(old) + len(new) == 2:
        return []
    shared = [key for key in old if key in new]
    views = [(summed([old[key] for key in shared]), summed([new[key] for key in shared]))] if shared else []
    if len(old) * len(new) <= _MOST_CANDIDATES**2:  # The names below it may have changed too.
        views += [
            (this, that) for this in old.values() for that in new.values() if this.items() & that.items()
        ]
    return views


def _proof(old: Series, new: Series, setting: Setting, alike: bool, only_pair: bool) -> Proof:
    terms = setting.terms
    verdicts = firm_slots(old, new, terms)
    if not verdicts:
        return Proof.UNTESTED if _could_have_grown(old, new, terms) else Proof.NONE
    exact = [slot for slot, verdict in verdicts.items() if verdict == Likeness.EXACT]
    near = sum(verdict >= Likeness.NEAR for verdict in verdicts.values())
    # Days on which only one of them delivered count against it.
    slots = len(verdicts) + len((old.keys() ^ new.keys()) - {terms.last_slot})
    if max(size(total(each.values()), terms) for each in (old, new)) < 1:
        return Proof.NONE
    if 3 * len(exact) >= slots and (2 * near >= slots or len(exact) >= 3):
        # One round figure, such as a daily budget spent in full, is the same for many campaigns.
        several = len(terms.measures) > 1 or is_varied({slot: old[slot] for slot in exact})
        return Proof.PROVEN if several or alike or (setting.same_account and len(exact) > 1) else Proof.LIKELY
    sizes = [[size(series[slot], terms) for slot in verdicts] for series in (old, new)]
    if move_together(*sizes):
        return Proof.PROVEN if near == len(verdicts) else Proof.LIKELY
    if 4 * near >= 3 * slots:
        all_restated = setting.others == {Likeness.NEAR}
        closely = firm_slots(old, new, replace(terms, tolerance=_CLOSE))
        close = len(terms.measures) > 1 and len(closely) == len(verdicts) and all(closely.values())
        supported = close and only_pair and max(setting.others, default=Likeness.FAR) > Likeness.FAR
        return Proof.PROVEN if supported or (near >= 3 and (alike or all_restated)) else Proof.LIKELY
    if exact and len(terms.measures) > 1:
        return Proof.LIKELY
    return Proof.UNTESTED if setting.uneven_grain and (setting.same_account or alike) else Proof.NONE


def _as_a_part_day(old: Series, new: Series, setting: Setting) -> Proof:
    """An export of one day has no days before it to show whether it was made before that day was over."""
    slot, terms = setting.terms.last_slot, setting.terms
    if setting.others or slot != 0 or slot not in old or slot not in new:
        return Proof.NONE
    return (
        Proof.UNTESTED
        if all((old[slot][n] or 0) < (new[slot][n] or 0) for n in terms.measures)
        else Proof.NONE
    )


def _could_have_grown(old: Series, new: Series, terms: Terms) -> bool:
    for slot in old.keys() & new.keys():
        if slot not in terms.uneven:
            return True
        old_days, new_days, _ = terms.uneven[slot]
        rates = (size(old[slot], terms) / old_days, size(new[slot], terms) / new_days)
        return max(rates) <= 2 * min(rates)
    return False
