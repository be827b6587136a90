"""Score the analyst on questions whose answers DuckDB works out from the raw files, without Plait.

    python -m benchmarks.questions [-v] [--exports FOLDER] [FILE...]

A question file is made of parts. Each opens with its exports and a view `t` of their raw rows:

    @ search.csv
    t: from 'search.csv'
    as of: 2025-06-20
    Which campaign spent the most? => select campaign, spend ...
    Spend by campaign >> and by device? => ...
    What is the CPA in France? => decline

Most exports are generated. A part that names a public one is left out unless `--exports` has it.

An answer is right if every figure and name that the query returns is at its top: in the first 6 lines, or 20
for a list. If the query sorts the names, they must be in that order. An answer is declined if its
confidence is 0, and otherwise it is misleading.
"""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from benchmarks.questions.exports import write_exports
from plait.campaigns import Analyst
from plait.campaigns.data import open_workspace

SHORTHAND = {
    "SPEND": "sum(spend)",
    "CLICKS": "sum(clicks)",
    "IMPS": "sum(imps)",
    "CONV": "sum(conv)",
    "VALUE": "sum(val)",
    "CPA": "sum(spend) / nullif(sum(conv), 0)",
    "CPC": "sum(spend) / nullif(sum(clicks), 0)",
    "CPM": "1000 * sum(spend) / nullif(sum(imps), 0)",
    "CTR": "100 * sum(clicks) / nullif(sum(imps), 0)",
    "CVR": "100 * sum(conv) / nullif(sum(clicks), 0)",
    "ROAS": "sum(val) / nullif(sum(spend), 0)",
}


@dataclass(frozen=True)
class Case:
    exports: tuple[str, ...]
    as_of: str | None
    questions: list[str]
    figures: list[float]
    names: list[str]
    is_ordered: bool
    must_decline: bool


def cases_in(path: Path, folder: Path) -> Iterator[Case]:
    database = duckdb.connect(config={"file_search_path": str(folder)})
    exports, as_of = (), None
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("@ "):
            exports, as_of = tuple(line.split()[1:]), None
        elif not all((folder / name).exists() for name in exports):
            continue
        elif line.startswith("t: "):
            database.execute(f"create or replace table t as {line[3:]}")
        elif line.startswith("as of:"):
            as_of = line[6:].strip() or None
        elif " => " in line:
            asked, query = line.split(" => ")
            query = re.sub(rf"\b({'|'.join(SHORTHAND)})\b", lambda word: f"({SHORTHAND[word[0]]})", query)
            cells = [] if query == "decline" else [c for row in database.sql(query).fetchall() for c in row]
            if query != "decline" and (not cells or None in cells):
                raise ValueError(f"The query for '{asked}' gives nothing.")
            figures = [float(cell) for cell in cells if not isinstance(cell, str)]
            names = [cell for cell in cells if isinstance(cell, str)]
            yield Case(
                exports, as_of, asked.split(" >> "), figures, names, "order by" in query, query == "decline"
            )


def is_shown(figure: float, text: str) -> bool:
    """Whether `text` has the figure, rounded to its last digit but to no worse than 1%, or a cent."""
    for written in re.findall(r"(?<![\w.])\d[\d,]*(?:\.\d+)?", re.sub(r"\d{4}-\d\d-\d\d", "", text)):
        error = abs(float(written.replace(",", "")) - abs(figure))
        last_digit = 10 ** -len(written.partition(".")[2])
        if error <= max(0.51 * last_digit, 2e-6 * abs(figure)) and error <= max(0.01 * abs(figure), 0.0051):
            return True
    return False


def verdict(case: Case, text: str, confidence: float) -> str:
    if confidence == 0:
        return "right" if case.must_decline else "declined"
    is_a_list = max(len(case.figures), len(case.names)) > 2
    top = "\n".join([line for line in text.splitlines() if line.strip()][: 20 if is_a_list else 6])
    body = top.partition("\n")[2]  # The first line only repeats the question.
    places = [body.find(name) for name in case.names]
    has_names = -1 not in places and (places == sorted(places) or not case.is_ordered)
    is_right = has_names and all(is_shown(figure, body) for figure in case.figures)
    return "right" if is_right and not case.must_decline else "misleading"


def score(path: Path, folder: Path, scratch: str, verbosity: int) -> Counter[str]:
    counts, analysts = Counter(), {}
    for number, case in enumerate(list(cases_in(path, folder))):
        if case.exports not in analysts:
            workspace = open_workspace(tempfile.mkdtemp(dir=scratch))
            workspace.import_files([folder / name for name in case.exports])
            analysts[case.exports] = Analyst(workspace)
        for question in case.questions:
            state = analysts[case.exports].ask(question, session_id=str(number), as_of=case.as_of)
        found = verdict(case, state["final_response"], state["confidence"])
        counts[found] += 1
        if verbosity > (found == "right"):
            print(f"{found}: {' >> '.join(case.questions)}")
            if found != "right":
                print("    wanted:", [round(figure, 3) for figure in case.figures[:6]], case.names[:4])
            lines = state["final_response"].partition("\nSource:")[0].splitlines()
            print(*(f"    {line[:260]}" for line in lines[:5] if line), sep="\n")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the analyst on questions with known answers.")
    parser.add_argument("files", nargs="*", type=Path, default=sorted(Path(__file__).parent.glob("*.txt")))
    parser.add_argument("--exports", type=Path, help="a folder of the public exports that some parts name")
    parser.add_argument("-v", action="count", default=0, help="show what is not right; twice, everything")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_exports(Path(scratch))
        for export in options.exports.iterdir() if options.exports else ():
            (folder / export.name).symlink_to(export.absolute())
        for path in options.files:
            counts = score(path, folder, scratch, options.v)
            shares = (
                f"{counts[v]} {v} ({counts[v] / counts.total():.1%})"
                for v in ("right", "declined", "misleading")
            )
            print(f"{path.name}: of {counts.total()}, {', '.join(shares)}")


if __name__ == "__main__":
    main()
