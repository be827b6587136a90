"""What speaks for two reports being of one account when their figures cannot: names, file names and size."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from sqlglot import exp

from plait.campaigns.data.querying.days import length
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.vocabulary import plain, word_meaning

Name = tuple[str, str]
"""A column and a spelling."""
_REVISED = re.compile(
    r"\b(corrected|fixed|revised|restated|amended|updated|final|corrigido|corregido|corrige|korrigiert)\b"
)
_COPY = re.compile(r"\((\d{1,3})\)$|\bv(\d{1,2})$")
_COMMON_WORDS = frozenset({"inc", "ltd", "llc", "gmbh", "sa", "ltda", "co", "corp", "the", "ads", "account"})
SAME_SIZE = 3


def names_in(part: Part, like: Part | None = None) -> set[Name]:
    """The names and ids of its widest level, of those levels that `like` has too."""
    levels = [
        level for level in BUDGET_HOLDERS[:4] if part.table.has(level) and (like or part).table.has(level)
    ]
    columns = [
        f"{level}_id" if all(f"{level}_id" in p.table.fields for p in (part, like or part)) else level
        for level in levels[:1]
    ]
    return {(column, spelling(name)) for column in columns for name in part.written(column) if name}


def name_fit(part: Part, others: Iterable[Part]) -> tuple[float, float]:
    """Against the most like of `others`: the share of its names that are there, and of all their names together."""
    best = (0.0, 0.0)
    for other in others:
        own, theirs = names_in(part, other), names_in(other, part)
        if shared := len(own & theirs):
            best = max(best, (shared / len(own), shared / len(own | theirs)))
    return best


def connected(start: Iterable[Part], parts: Sequence[Part]) -> list[Part]:
    """Those of `parts` that shared names link to `start`. Parts without names go with the rest, if all of it goes."""
    names = {part: _all_names(part) for part in parts}
    found = dict.fromkeys(start)
    known = {name for part in found for name in _all_names(part)}
    while linked := [part for part in parts if part not in found and not known.isdisjoint(names[part])]:
        found |= dict.fromkeys(linked)
        known.update(*map(names.__getitem__, linked))
    rest = [part for part in parts if part not in found]
    return list(found) if any(map(names.__getitem__, rest)) else [*found, *rest]


def _all_names(part: Part) -> set[Name]:
    """Ad groups are called the same in any account, so they count only in a report that has nothing wider."""
    columns = ("order", "order_id", "campaign", "campaign_id")
    return {
        (column, spelling(name)) for column in columns for name in part.written(column) if name
    } or names_in(part)


def file_pattern(name: str) -> str:
    """What the names of one report's daily downloads have in common."""
    words = _REVISED.sub("", re.sub(r"\d+", " ", plain(_stem(name)))).split()
    return " ".join(word for word in words if len(word) > 1 or word != "v" if not word_meaning("month", word))


def revision(name: str) -> tuple[str, int]:
    """The file's name without any mark of a later version, and how late that mark says it is."""
    stem = _stem(name).casefold().replace("_", " ").strip()
    copy = _COPY.search(stem)
    number = int(copy[1] or copy[2]) if copy else 0
    bare = plain(_COPY.sub("", stem))
    return " ".join(_REVISED.sub("", bare).split()), number + (1000 if _REVISED.search(bare) else 0)


def is_marked_revised(name: str) -> bool:
    return bool(_REVISED.search(plain(_stem(name))))


def kind_of(part: Part) -> tuple[object, ...]:
    """Equal for today's and tomorrow's download of one report."""
    return file_pattern(part.table.name), *layout_of(part)


def layout_of(part: Part) -> tuple[object, ...]:
    return tuple(part.table.columns.items()), tuple(column.header for column in part.table.extras)


def share_a_word(one: str, other: str) -> bool:
    """As Acme and Acme Inc do, or a client and the name of its file."""
    return mentions(one, other) or mentions(other, one)


def mentions(text: str, name: str) -> bool:
    """Whether `text` has every telling word of `name`."""
    said, wanted = (set(re.findall(r"[^\W\d_]+", plain(each))) - _COMMON_WORDS for each in (text, name))
    return bool(wanted) and wanted <= said


def size_ratio(part: Part, others: Sequence[Part]) -> float:
    """How many times bigger or smaller its daily delivery is than that of the nearest of `others` in time."""
    dated = [other for other in others if other.dated and other.table.measures & part.table.measures]
    alike = [other for other in dated if other.table.levels == part.table.levels] or dated
    if not (part.dated and alike):
        return 1
    nearest = min(alike, key=lambda other: abs(other.last_day - part.last_day))
    shared = part.table.measures & nearest.table.measures
    measure = next((name for name in ("spend", "impressions", "clicks") if name in shared), min(shared))
    low, high = sorted(_each_item_daily(each, measure) for each in (part, nearest))
    return high / low if low > 0 else 1


def _each_item_daily(part: Part, measure: str) -> float:
    select = part.select()
    (row,) = select.rows([], {measure: exp.Sum(this=select.column(measure))})
    return float(row[measure] or 0) / length(part.spans) / max(1, len(names_in(part)))


def _stem(name: str) -> str:
    return re.sub(
        r"(\.(csv|tsv|txt|xlsx?|ods|parquet|gz|zip))+", "", PurePosixPath(name).name, flags=re.IGNORECASE
    )
