"""However a known account is cut into exports, in any order, the totals are true or a question is asked."""

import csv
import os
import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta

import pytest

from plait.campaigns.data import ImportQuestion
from tests.campaigns.data.samples import sums

SEEDS = range(int(os.environ.get("PLAIT_EXPORT_SEEDS", "12")))
DAYS = 16
DEVICES = ("Mobile", "Desktop")
CAMPAIGNS = {
    "Brand": ["Exact", "Broad"],
    "Shoes": ["Men", "Women"],
    "Coats": ["Men", "Kids"],
    "Video": ["All ages"],
}
NEW_NAMES = [
    "Q2_Prospecting",
    "Always on",
    "Test 7",
    "Zebra",
    "Retail push",
    "Lookalike 2",
    "Core",
    "North",
    "B2B",
]


@dataclass(frozen=True)
class Export:
    first: int
    last: int
    columns: tuple[str, ...]
    leaves: frozenset
    part_day: bool


class KnownAccount:
    """What was really delivered, and what an export made on some day would say of it."""

    def __init__(self, chance):
        self.chance = chance
        self.delivery = {}
        for leaf in self.leaves():
            level, start = chance.uniform(20, 400), chance.choice([0, 0, 0, chance.randrange(DAYS)])
            for day in range(start, DAYS):
                if chance.random() > 0.05:
                    cost = level * chance.uniform(0.6, 1.4)
                    self.delivery[*leaf, day] = (
                        cost,
                        cost * chance.uniform(80, 120),
                        cost * chance.uniform(0.8, 2),
                    )
        things = [(campaign,) for campaign in CAMPAIGNS] + sorted({leaf[:2] for leaf in self.leaves()})
        names = chance.sample(NEW_NAMES, 3)
        self.renames = {thing: (chance.randrange(3, DAYS), names.pop()) for thing in chance.sample(things, 3)}

    def leaves(self):
        return [
            (campaign, group, device)
            for campaign in CAMPAIGNS
            for group in CAMPAIGNS[campaign]
            for device in DEVICES
        ]

    def cut(self, last):
        chance = self.chance
        columns = chance.choice([("Campaign",), ("Campaign", "Ad group"), ("Campaign", "Ad group", "Device")])
        leaves = self.leaves()
        if chance.random() < 0.4:
            depth = chance.randrange(len(columns))
            values = sorted({leaf[depth] for leaf in leaves})
            kept = chance.sample(values, chance.randint(1, len(values) - 1))
            leaves = [leaf for leaf in leaves if leaf[depth] in kept]
        return Export(
            max(0, last - chance.randint(0, 9)), last, columns, frozenset(leaves), chance.random() < 0.3
        )

    def figures(self, export, leaf, day):
        """The last days are restated later, and the very last may be incomplete."""
        share = 0.4 if export.part_day and day == export.last else 0.97 if export.last - day < 2 else 1
        cost, impressions, clicks = (share * figure for figure in self.delivery[*leaf, day])
        return round(cost, 2), round(impressions), round(clicks)

    def name(self, export, thing):
        since, new = self.renames.get(thing, (DAYS, ""))
        return new if export.last >= since else thing[-1]

    def write(self, export, path):
        rows = defaultdict(lambda: (0, 0, 0))
        for *leaf, day in self.delivery:
            if tuple(leaf) in export.leaves and export.first <= day <= export.last:
                names = (self.name(export, (leaf[0],)), self.name(export, tuple(leaf[:2])), leaf[2])
                key = (date(2025, 4, 1) + timedelta(day), *names[: len(export.columns)])
                rows[key] = tuple(map(sum, zip(rows[key], self.figures(export, leaf, day), strict=True)))
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["Day", *export.columns, "Currency code", "Cost", "Impr.", "Clicks"])
            writer.writerows(
                [*key, "USD", f"{cost:.2f}", *rest] for key, (cost, *rest) in sorted(rows.items())
            )
        return bool(rows)

    def bounds(self, exports, day):
        """The least and the most that `exports` say was spent on `day`. They differ only by what was restated."""
        low = high = 0
        for leaf in self.leaves():
            holders = [each for each in exports if leaf in each.leaves and each.first <= day <= each.last]
            if holders and (*leaf, day) in self.delivery:
                newest = self.figures(max(holders, key=lambda each: each.last), leaf, day)[0]
                if len({each.columns for each in exports if each.first <= day <= each.last}) == 1:
                    low += newest
                # A part of a day for a whole campaign cannot be joined with a whole day for a part of it.
                elif not any(each.part_day and each.last == day for each in exports):
                    low += 0.969 * newest
                high += newest
        return low - 0.05, high + 0.05


@pytest.mark.parametrize("seed", SEEDS)
def test_the_totals_are_true_or_a_question_is_asked(workspace, tmp_path, seed):
    chance = random.Random(seed)
    account = KnownAccount(chance)
    exports = [account.cut(last) for last in chance.sample(range(2, DAYS), 5)]
    taken = []
    for number, export in enumerate([*exports, exports[0]]):
        path = tmp_path / f"export {number % len(exports)}.csv"
        if not account.write(export, path):
            continue
        try:
            workspace.import_files([path])
            taken.append(export)
        except ImportQuestion:
            pass
        spent = sums(workspace, "date")
        for day in range(DAYS):
            low, high = account.bounds(taken, day)
            assert low <= spent.get(date(2025, 4, 1) + timedelta(day), 0) <= high, (day, number, exports)
    assert len(set(taken)) >= 2
