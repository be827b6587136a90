"""How often planted faults are found, and how often accounts with none get a finding.

    python benchmarks/campaign_findings.py [--accounts 200] [--faulty 50] [--noise 0.3] [--persistence 0.5]

Each account is the synthetic sample with its own seed, put through the real importer. It is looked at twice:
by the brief, which judges 28 days, and by a full health check, which judges all 50. Goal misses are counted
apart: they are arithmetic, and true of the generated figures.
`--noise` adds day-to-day swings to each line item and creative, and `--persistence` carries a share of each
swing into the next day.
"""

import argparse
import csv
import math
import random
import tempfile
from collections import Counter
from pathlib import Path

from plait.campaigns import Analyst
from plait.campaigns.data import Sample, open_workspace, write_sample

DECLINING, HALVED = "Summer Launch", "Spring Sale"
Found = dict[str, set[str]]


def roughen(rows: list[dict], seed: int, noise: float, persistence: float, faults: bool) -> None:
    """With `faults`, one order also loses 40% of its conversions in the last week, and one half of a day."""
    chance = random.Random(seed)
    days = sorted({row["Date"] for row in rows})
    swings: dict[str, tuple[str, float]] = {}
    for row in rows:
        factor = 1.0
        for item in (row["Line Item"], row["Creative"]):
            day, swing = swings.get(item, ("", chance.gauss(0, noise)))
            if day != row["Date"]:
                swing = persistence * swing + chance.gauss(0, noise * math.sqrt(1 - persistence**2))
            swings[item] = row["Date"], swing
            factor *= math.exp(swing - noise**2 / 2)
        factors = {"Clicks": factor, "Total Conversions": factor}
        if faults and row["Insertion Order"] == DECLINING and row["Date"] in days[-7:]:
            factors["Total Conversions"] *= 0.6
        if faults and row["Insertion Order"] == HALVED and row["Date"] == days[-3]:
            factors = {"Clicks": factor / 2, "Total Conversions": factor / 2, "Impressions": 0.5}
            row["Revenue (Adv Currency)"] = f"{float(row['Revenue (Adv Currency)']) / 2:.2f}"
        for column, each in factors.items():
            row[column] = int(int(row[column]) * each + chance.random())


def by_kind(issues: list[dict], segments: list[dict], creatives: list[dict]) -> Found:
    def judged(records: list[dict], *verdicts: str) -> set[str]:
        return {record["name"] for record in records if record["verdict"] in verdicts}

    def raised(*kinds: str) -> set[str]:
        return {issue["name"] for issue in issues if issue["kind"] in kinds}

    return {
        "weak segment": judged(segments, "bottom"),
        "strong or mixed segment": judged(segments, "top", "mixed"),
        "fatigue": raised("fatigue", "shared_decline"),
        "creative or size": judged(creatives, "top", "bottom", "mixed"),
        "anomaly": raised("anomaly", "stopped", "no_conversions"),
        "decline": raised("decline"),
        "off pace": raised("over_pacing", "under_pacing", "drifting", "exhausted", "not_delivering"),
        "goal missed": raised("goal_missed"),
    }


def findings(seed: int, faults: bool, arguments: argparse.Namespace) -> tuple[Sample, dict[str, Found]]:
    with tempfile.TemporaryDirectory() as home:
        sample, workspace = write_sample(home, seed=seed, effects=faults), open_workspace(home)
        path = Path(sample.files[0])
        with path.open(newline="") as file:
            rows = sorted(csv.DictReader(file), key=lambda row: row["Date"])
        roughen(rows, seed, arguments.noise, arguments.persistence, faults)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        workspace.import_files([path])
        analyst = Analyst(workspace)
        (brief,), state = analyst.brief(), analyst.ask("Give me a full health check")
    errors = [each["error"] for each in state["agent_metadata"].values() if each["error"]]
    if errors or not (brief.metrics and brief.budgets and brief.segments and brief.creatives):
        raise RuntimeError(f"Seed {seed}: a check did not run. {errors}")
    performance, _, audience, creative = state["agent_results"].values()
    issues = [*state["recommendations"], *performance["anomalies"]]
    creatives = creative["creatives"] + creative["size_performance"]
    return sample, {
        "brief": by_kind(brief.attention, brief.segments, brief.creatives),
        "health check": by_kind(issues, audience["segments"], creatives),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accounts", type=int, default=200, help="how many have no effect")
    parser.add_argument("--faulty", type=int, default=50, help="how many have planted faults")
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--persistence", type=float, default=0.0)
    arguments = parser.parse_args()

    caught: Counter[tuple[str, str]] = Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.faulty):
        sample, looks = findings(seed, True, arguments)
        planted = {
            "weak segment": sample.weak_line_items,
            "fatigue": sample.fatigued_creatives,
            "anomaly": [HALVED],
            "decline": [DECLINING],
            "off pace": [*sample.over_pacing, *sample.under_pacing],
        }
        for look, found in looks.items():
            caught.update({(kind, look): int(found[kind] >= set(names)) for kind, names in planted.items()})
    report("Planted and found", caught, arguments.faulty)

    false: Counter[tuple[str, str]] = Counter()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.accounts):
        for look, found in findings(seed, False, arguments)[1].items():
            false.update({(kind, look): int(bool(names)) for kind, names in found.items()})
            false["any but a goal", look] += any(
                names for kind, names in found.items() if kind != "goal missed"
            )
    report("No effect, yet a finding", false, arguments.accounts)


def report(title: str, counts: Counter[tuple[str, str]], accounts: int) -> None:
    print(f"{f'{title}, of {accounts}:':<36}{'brief':>12}{'health check':>14}")
    for kind in dict.fromkeys(kind for kind, _ in counts):
        shown = (
            f"{counts[kind, look]} ({counts[kind, look] / accounts:.1%})"
            for look in ("brief", "health check")
        )
        print(f"  {kind:<32}" + "".join(f"{each:>14}" for each in shown), flush=True)


if __name__ == "__main__":
    main()
