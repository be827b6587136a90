"""One question's tool calls. All text passes through `Labels` on its way to the model, and back."""

import json
import threading
from collections.abc import Iterator, Sequence
from functools import partial

from langchain_core.tools import StructuredTool

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.model.evidence import Evidence
from plait.campaigns.model.labels import Labels
from plait.campaigns.model.schemas import (
    ColumnValues,
    DescribeData,
    description_of,
    read_call,
    schema_of,
)
from plait.campaigns.model.tools import Outcome, Tools
from plait.campaigns.plan.plain import to_plain
from plait.campaigns.plan.results import Findings
from plait.campaigns.plan.steps import Filter, Plan, Step
from plait.campaigns.running.analyses import readers_for
from plait.campaigns.wording.reading import name_of
from plait.errors import PlaitError

_OPEN_COLUMNS = ("platform", "age", "gender", "size", "channel", "network", "device", "region", "result_type")
"""Their values are the platforms' own words, which a model must see to filter by them."""


class Workbench:
    def __init__(self, tools: Tools, question: str) -> None:
        catalogue = tools.catalogue
        formulas = filter(None, map(catalogue.formula, catalogue.metrics()))
        self.tools, self.question = tools, question
        self.labels = Labels(question)
        self.labels.learn(_names(catalogue))
        columns = [column for column in catalogue.columns() if column in _OPEN_COLUMNS]
        segments = [value for column in columns for value in catalogue.values(column)]
        self.evidence = Evidence([formula.label for formula in formulas], segments)
        self.trail: list[str] = []
        self._lock = threading.Lock()

    def briefing(self, parsed: Plan, earlier: Plan | None) -> str:
        parts = [f"The data: {self._as_json(self.tools.describe())}"]
        if self.tools.within:
            parts.append(
                f"Steps are narrowed to this, unless they name others: {self._steps(self.tools.within)}"
            )
        if earlier and earlier.steps:
            parts.append(
                f"The steps of the question before, which this may follow up: {self._steps(earlier.steps)}"
            )
        if parsed.unread:
            messages = " ".join(each.message + " " + ", ".join(each.options) for each in parsed.unread)
            parts.append(
                f"Simple rules could not read all of the question. They said: {self.labels.hide(messages)}"
            )
        elif parsed.steps:
            shown = self._shown(self.tools.run(*parsed.steps))
            parts.append(f"These steps have been run: {self._steps(parsed.steps)}\n{shown}")
        return "\n\n".join([*parts, f"Question: {self.question}"])

    def offer(self, name: str) -> StructuredTool:
        return StructuredTool(
            name=name,
            description=description_of(name),
            args_schema=schema_of(name),
            func=partial(self._call, name),
        )

    def _call(self, name: str, /, **arguments: object) -> str:
        try:
            call = read_call(name, self.labels.reveal_in(arguments))
            if isinstance(call, DescribeData):
                return self._as_json(self.tools.describe())
            if isinstance(call, ColumnValues):
                return self._as_json(self.tools.values(call))
            outcome = self.tools.run(call)
        except PlaitError as error:
            self.trail.append(f"Model: a call of {name} was refused.")
            return self.labels.hide(f"Error: {error}")
        with self._lock:
            self.trail.append(f"Model: called {name}. {outcome.answer.reading}")
            return self._shown(outcome)

    def _shown(self, outcome: Outcome) -> str:
        for result in outcome.results:
            if isinstance(result, Findings):  # A specialist shortens names by what is in its scope.
                readers = readers_for(result.step, self.tools.catalogue, self.tools.as_of)
                self.labels.learn(pair for reader in readers for pair in reader.short_names().items())
        return self.labels.hide(self.evidence.add(outcome))

    def _steps(self, steps: Sequence[Step] | Sequence[Filter]) -> str:
        return self._as_json([_without_blanks(to_plain(step)) for step in steps])

    def _as_json(self, value: object) -> str:
        return json.dumps(self.labels.hide_in(value), ensure_ascii=False)


def _without_blanks(plain: object) -> object:
    if isinstance(plain, dict):
        filled = {key: _without_blanks(value) for key, value in plain.items()}
        return {key: value for key, value in filled.items() if value not in (None, [], {})}
    return [_without_blanks(item) for item in plain] if isinstance(plain, list) else plain


def _names(catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    """Each name from a report, with each way in which an answer may write it."""
    private = [column for column in catalogue.columns() if column not in _OPEN_COLUMNS]
    for column in private:
        for value in catalogue.values(column):
            yield from ((value, value), (value, name_of(catalogue, column, value)))
    yield from ((report.name, report.name) for report in catalogue.reports)
    yield from ((entity.name, alias) for entity in catalogue.source.entities() for alias in entity.aliases)
    yield from ((budget.name, budget.name) for budget in catalogue.source.budgets())
