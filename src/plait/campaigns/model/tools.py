"""Carrying out the read-only tools. A model and an MCP client use the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pydantic import JsonValue

from plait.campaigns.catalogue import Catalogue, catalogue_of
from plait.campaigns.catalogue.formulas import OF_BUDGETS
from plait.campaigns.data import Source
from plait.campaigns.model.schemas import CONVENTIONS, ColumnValues
from plait.campaigns.plan.answer import Answer
from plait.campaigns.plan.results import Refusal, Result
from plait.campaigns.plan.steps import Filter, Plan, Step
from plait.campaigns.running import narrowed, run
from plait.campaigns.state import Record
from plait.campaigns.wording.answer import answer_of
from plait.errors import PlaitError

_EXAMPLES = 8
_MOST_VALUES = 100


@dataclass(frozen=True, slots=True)
class Outcome:
    steps: tuple[Step, ...]
    results: Sequence[Result]
    answer: Answer

    @property
    def is_refused(self) -> bool:
        return all(isinstance(result, Refusal) for result in self.results)


@dataclass(frozen=True, slots=True)
class Tools:
    source: Source
    learnings: Sequence[Record] = ()
    as_of: date | None = None
    within: Sequence[Filter] = ()

    @property
    def catalogue(self) -> Catalogue:
        return catalogue_of(self.source)

    def run(self, *steps: Step) -> Outcome:
        plan = narrowed(Plan(steps, as_of=self.as_of), self.within)
        results = run(plan, self.source, learnings=self.learnings)
        return Outcome(steps, results, answer_of(plan, results, self.catalogue))

    def describe(self) -> dict[str, JsonValue]:
        catalogue = self.catalogue
        first, last = catalogue.first_day, self.as_of or catalogue.last_day
        metrics = [*catalogue.metrics(), *(OF_BUDGETS if self.source.budgets() else ())]
        return {
            "accounts": [str(account) for account in catalogue.accounts],
            "first_day": f"{first} ({first:%A})" if first else None,
            "last_day": f"{last} ({last:%A})" if last else None,
            "has_daily_rows": catalogue.has_days,
            "columns": {
                column: {
                    "called": catalogue.label(column),
                    "values": len(catalogue.values(column)),
                    "such_as": list(catalogue.values(column)[:_EXAMPLES]),
                }
                for column in catalogue.columns()
            },
            "metrics": {key: formula.label for key in metrics if (formula := catalogue.formula(key))},
            "conventions": CONVENTIONS,
        }

    def values(self, call: ColumnValues) -> dict[str, JsonValue]:
        columns = self.catalogue.columns()
        if call.column not in columns:
            raise PlaitError(f"There is no column {call.column!r}. Choose from: {', '.join(columns)}.")
        part = call.containing.casefold()
        found = [value for value in self.catalogue.values(call.column) if part in value.casefold()]
        return {"values": list(found[:_MOST_VALUES]), "more": max(0, len(found) - _MOST_VALUES)}
