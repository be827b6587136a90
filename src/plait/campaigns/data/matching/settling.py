"""Deciding how a new report stands to the others in its home: renames, and which counts where both have figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sqlglot import exp

from plait.campaigns.data.matching import kinship, questions
from plait.campaigns.data.matching.comparing import Comparison
from plait.campaigns.data.matching.evidence import Pairing
from plait.campaigns.data.matching.likeness import FIGURES, Side, size, total
from plait.campaigns.data.matching.state import ImportState
from plait.campaigns.data.model import ImportOptions, ImportQuestion
from plait.campaigns.data.querying.days import intersection, spoken
from plait.campaigns.data.querying.parts import Home, Part
from plait.campaigns.data.querying.renames import Parent, RenameStatus, StoredRename
from plait.campaigns.data.querying.tables import Key

_MOST_NOTED = 3
_MOST_ROWS_RECOUNTED = 100_000
_DETACHED = timedelta(7)


class Settlement:
    def __init__(self, part: Part, options: ImportOptions, state: ImportState, may_ask: bool) -> None:
        self._part, self._options, self._state, self._may_ask = part, options, state, may_ask
        self._notes = state.notes[part.table.id]

    def settle(self, comparisons: Sequence[Comparison], other_homes: Sequence[Home]) -> None:
        """`other_homes` are offered in a question."""
        if self._may_ask:
            self._remove_misdated()
        comparisons = [each for each in comparisons if each.other in self._state.parts]
        for comparison in comparisons:
            self._record_renames(
                comparison, [each for each in comparison.evidence.pairings if each.proven], "found"
            )
        proven = {
            (each.level, each.old, each.new)
            for c in comparisons
            for each in c.evidence.pairings
            if each.proven
        }
        for comparison in sorted(comparisons, key=lambda each: not each.evidence.gaps):
            evidence = comparison.evidence
            if self._corrects(comparison):
                self._replace(comparison.other)
                continue
            if evidence.gaps:
                self._settle_gap(comparison, other_homes)
            elif evidence.short:
                self._prefer(comparison.besides(evidence.short), comparison.side(evidence.short))
            elif evidence.restated and self._is_a_tie(comparison):
                self._settle_tie(comparison)
            elif self._options.overlap in ("replace", "keep") and evidence.restated:
                self._apply_overlap_option(comparison.other)
            self._settle_renames(comparison, proven)
            if evidence.part_day and not evidence.gaps:
                comparison.side(evidence.part_day).ends_with_part_day = True
            comparison.earlier.blurred |= evidence.blurred
        self._note_overlaps([each for each in comparisons if each.other in self._state.parts])

    def _prefer(self, better: Part, lesser: Part) -> None:
        lesser.yields_to |= {better.table.id}
        better.yields_to -= {lesser.table.id}

    def _apply_overlap_option(self, other: Part) -> None:
        self._prefer(*((other, self._part) if self._options.overlap == "keep" else (self._part, other)))

    def _replace(self, other: Part) -> None:
        self._state.remove(other.table.id)
        self._state.contents.corrected[other.table.id] = self._part.table.id
        self._state.warnings[self._part.table.id].append(
            f"It corrects the earlier {other.table.name}, which is removed."
        )

    def _ask(self, question: ImportQuestion, other: Part) -> None:
        """Where nobody can be asked, as when an old workspace is opened, the later import counts, as it did then."""
        if self._may_ask:
            raise question
        self._prefer(self._part, other)

    def _is_a_tie(self, comparison: Comparison) -> bool:
        earlier, later = comparison.earlier, comparison.later
        return (
            earlier.last_active == later.last_active
            and earlier.table.daily == later.table.daily
            and not comparison.terms.uneven
        )

    def _is_a_new_version(self, other: Part) -> bool:
        """By its name: the same one, or one that says so."""
        own, theirs = kinship.revision(self._part.table.name), kinship.revision(other.table.name)
        return own[0] == theirs[0] and (own == theirs or kinship.is_marked_revised(self._part.table.name))

    def _corrects(self, comparison: Comparison) -> bool:
        """The same file, for the same days, with some figures or names put right."""
        part, other, evidence = self._part, comparison.other, comparison.evidence
        same_report = (part.first_day, part.last_day) == (other.first_day, other.last_day)
        same_report &= part.table.levels == other.table.levels and part.table.measures >= other.table.measures
        same_report &= part.profile.splits == other.profile.splits and part.table.daily == other.table.daily
        made_before = (
            part.table.exported and other.table.exported and part.table.exported < other.table.exported
        )
        if not (self._may_ask and same_report and self._is_a_new_version(other)) or self._options.overlap:
            return False
        if made_before or evidence.fuller_last_day == "earlier":
            return False
        # Downloads of two clients have the same name too, but then no figure is the same.
        if not (evidence.exact or (evidence.agreed and not evidence.gaps)):
            return False
        if sum(each.table.id == other.table.id for each in self._state.parts) > 1:
            return False  # Its other clients and currencies have not been compared yet.
        missing = evidence.only_in["earlier"]
        if missing and not kinship.is_marked_revised(part.table.name) and _rows(part) != _rows(other):
            raise questions.about_missing_rows(part, other, _named(missing[0]))
        return True

    def _remove_misdated(self) -> None:
        """An earlier file of this name that has the same rows, some of them under a mistyped date."""
        part = self._part
        if not part.dated or part.profile.rows > _MOST_ROWS_RECOUNTED:
            return
        reach = [(part.first_day - _DETACHED, part.last_day + _DETACHED)]
        for other in self._state.parts:
            alike = other.home == part.home and other.profile.rows == part.profile.rows
            strays = [span for span in other.spans if not intersection([span], reach)]
            if alike and strays and self._is_a_new_version(other):
                rows = _rows(part)
                # Next month's export of a steady campaign has the same rows too.
                telling = len(strays) < len(other.spans) or len(rows) > 2 * len(part.profile.names)
                if telling and rows == _rows(other):
                    self._replace(other)

    def _settle_gap(self, comparison: Comparison, other_homes: Sequence[Home]) -> None:
        part, other = self._part, comparison.other
        if self._options.overlap:
            self._apply_overlap_option(other)
        elif winner := self._as_answered_before(comparison):
            self._prefer(winner, other if winner is part else part)
            self._notes.append(
                f"Where it differs from {other.table.name}, {winner.table.name} counts, as you said of such files."
            )
        else:
            self._ask(questions.about_a_gap(part, comparison, other_homes), other)
            part.disputes += (other.table.id,)

    def _as_answered_before(self, comparison: Comparison) -> Part | None:
        part, other = self._part, comparison.other
        own, theirs = kinship.kind_of(part), kinship.kind_of(other)
        answers = {
            stored.summary.id: stored.recipe.options.overlap
            for stored in self._state.contents.tables
            if stored.recipe
        }
        kinds = {each.table.id: kinship.kind_of(each) for each in self._state.parts if each.home == part.home}
        for lesser in reversed(self._state.parts):
            if lesser.table.id not in kinds:
                continue
            for better in lesser.yields_to & kinds.keys():
                if answers.get(better) != "replace" and answers.get(lesser.table.id) != "keep":
                    continue
                pair = (kinds[better], kinds[lesser.table.id])
                if own != theirs and pair in ((own, theirs), (theirs, own)):
                    return part if pair[0] == own else other
                # A running total without dates grows with each download. Daily figures have no such excuse.
                if pair == (own, own) == (theirs, theirs) and not part.dated:
                    gaps, terms = comparison.evidence.gaps, comparison.terms
                    old, new = (
                        size(total(g.earlier for g in gaps), terms),
                        size(total(g.later for g in gaps), terms),
                    )
                    if max(old, new) <= 2 * min(old, new):
                        return part if new >= old else other
        return None

    def _settle_tie(self, comparison: Comparison) -> None:
        part, other, evidence = self._part, comparison.other, comparison.evidence
        made = {each: each.table.exported for each in (part, other) if each.table.exported}
        versions = {each: kinship.revision(each.table.name) for each in (part, other)}
        revised = [each for each in (part, other) if kinship.is_marked_revised(each.table.name)]
        if self._options.overlap in ("replace", "keep"):
            self._apply_overlap_option(other)
            return
        if evidence.fuller_last_day:
            newer = comparison.side(evidence.fuller_last_day)
        elif len(set(made.values())) == 2:
            newer = max(made, key=made.__getitem__)
        elif len(revised) == 1:
            newer = revised[0]
        elif versions[part][0] == versions[other][0] and versions[part] != versions[other]:
            newer = max(versions, key=versions.__getitem__)
        elif evidence.more_conversions:
            newer = comparison.side(evidence.more_conversions)
        elif versions[part] == versions[other] and evidence.exact:
            newer = part
        elif (part.table.levels, part.profile.splits) != (other.table.levels, other.profile.splits):
            return  # Two breakdowns of one delivery are rounded differently, and the coarser counts.
        else:
            self._ask(questions.about_a_tie(part, other), other)
            return
        self._prefer(newer, other if newer is part else part)

    def _settle_renames(self, comparison: Comparison, proven: set[tuple[str, str, str]]) -> None:
        """`proven` has the level, old name and new name of what any of the comparisons has proven."""
        accounted = {(level, name) for level, *names in proven for name in names}
        doubtful = [
            each
            for each in comparison.evidence.pairings
            if not {(each.level, each.old), (each.level, each.new)} <= accounted
        ]
        if doubtful and self._options.renamed:
            self._record_renames(
                comparison, doubtful, "confirmed" if self._options.renamed == "yes" else "undone"
            )
        elif doubtful and self._may_ask:
            raise questions.about_renames(self._part, comparison.other, doubtful)

    def _record_renames(
        self, comparison: Comparison, pairings: Sequence[Pairing], status: RenameStatus
    ) -> None:
        days = f" for {spoken(comparison.shared)}" if comparison.shared else ""
        files = f"{comparison.earlier.table.name} and {comparison.later.table.name}"
        reason = f"{files} have the same figures{days}" if status == "found" else "your answer"
        known = self._state.contents.renames
        for pairing in pairings:
            old, scope = _as_written(comparison, comparison.earlier, pairing, pairing.old)
            new, _ = _as_written(comparison, comparison.later, pairing, pairing.new)
            rename = StoredRename(self._part.home.account, pairing.level, old, new, status, reason, scope)
            if old != new and all(replace(each, reason=reason) != rename for each in known):
                known.append(rename)
                self._state.found[self._part.table.id] += [rename] if status != "undone" else []

    def _note_overlaps(self, comparisons: Sequence[Comparison]) -> None:
        part = self._part
        for each in [
            each
            for each in comparisons
            if each.evidence.agreed or each.evidence.consistent or each.evidence.gaps
        ][:_MOST_NOTED]:
            other = each.other
            days = spoken(each.shared) if each.shared else "the same delivery"
            own_side: Side = "later" if each.later is part else "earlier"
            note = f"{other.table.name} also covers {days}. What both hold is counted once"
            if other.table.id in part.yields_to or (
                own_side == "earlier" and part.table.id not in other.yields_to
            ):
                note += f", from {other.table.name}."
            elif each.evidence.restated and other.table.daily == part.table.daily:
                note += ", from this file."
            else:
                note += "."
            if lacking := each.evidence.only_in.get("earlier" if own_side == "later" else "later"):
                note += f" The rows that this file lacks, such as those of {_named(lacking[0])}, stay."
            self._notes.append(note)


def _as_written(comparison: Comparison, part: Part, pairing: Pairing, label: str) -> tuple[str, Parent]:
    """The name behind `label` in `part`, and its parent if other parents use either of the two names too."""
    directory, columns, level = comparison.ledger.directory, part.table.name_columns, pairing.level
    labels = directory.rosters[part].labels
    above = dict(zip(comparison.grain, pairing.parents, strict=False))
    names = next(
        (
            names
            for names in reversed(part.profile.names)
            if labels[level][names] == label
            and all(labels[wider][names] == name for wider, name in above.items())
        ),
        None,
    ) or next(names for names in part.profile.names if labels[level][names] == label)
    written = dict(zip(columns, names, strict=True))
    parent = next(reversed(above), None)
    shared = parent and any(
        entity.level == level
        and entity.name in (pairing.old, pairing.new)
        and len({_now(comparison, parent, name) for name in entity.parents.get(parent, ())} | {above[parent]})
        > 1
        for entity in directory.entities
    )
    column = parent if parent in columns else f"{parent}_id"
    scope = (str(column), str(written[str(column)])) if shared else None
    return written.get(level) or label, scope


def _now(comparison: Comparison, level: str, name: str) -> str:
    """A parent may have been renamed between the same two reports."""
    return next(
        (each.new for each in comparison.evidence.pairings if (each.level, each.old) == (level, name)), name
    )


def _named(key: Key) -> str:
    return repr(" / ".join(filter(None, key))) if any(key) else "some days"


def _rows(part: Part) -> Counter[tuple[float | None, ...]]:
    """The figures of each of its rows, without their names or days."""
    table, select = part.table, part.select()
    totals: dict[str, exp.Expr] = {
        name: exp.Sum(this=select.column(name)) for name in FIGURES if name in table.fields
    }
    rows = select.rows([*table.name_columns, *part.profile.splits, "date"], totals)
    return Counter(tuple(row[name] and round(row[name], 2) for name in totals) for row in rows)
