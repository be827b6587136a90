"""The results that a model has seen, with an id for each figure and each sentence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from plait.campaigns.model.tools import Outcome
from plait.campaigns.plan.answer import Block, Bullets, Table, Text
from plait.campaigns.plan.results import Field, Findings, Grid, Row
from plait.campaigns.plan.steps import TIME_COLUMNS, Figures
from plait.campaigns.voice import one_line
from plait.campaigns.wording.figures import figure

_MOST_ROWS = 40


@dataclass(frozen=True, slots=True)
class Figure:
    result: int
    item: str
    """Whose it is. A total has none."""
    metric: str
    text: str
    value: float | None
    key: str
    """Figures with one key and one currency can be compared."""
    currency: str | None = None
    is_change: bool = False


@dataclass(frozen=True, slots=True)
class Sentence:
    result: int
    text: str


@dataclass
class Evidence:
    """Results go by their place in `outcomes`."""

    metric_names: Sequence[str] = ()
    """Those of the data, whether or not a result holds them."""
    segment_names: Sequence[str] = ()
    """The data's platforms, devices, regions and the like, which the model sees as they are."""
    outcomes: list[Outcome] = field(default_factory=list)
    figures: dict[str, Figure] = field(default_factory=dict)
    sentences: dict[str, Sentence] = field(default_factory=dict)

    def add(self, outcome: Outcome) -> str:
        """Keep `outcome`, and return it as the model is to see it."""
        self.outcomes.append(outcome)
        lines = [outcome.answer.reading]
        for block in outcome.answer.blocks:
            lines += self._sentence_lines(block)
        for result in outcome.results:
            if isinstance(result, Grid):
                lines += self._grid_lines(result)
            elif isinstance(result, Findings):
                tables = [block for block in result.blocks if isinstance(block, Table)]
                lines += [
                    line for table in tables for line in self._table_lines(table, result.basis.currency)
                ]
        return "\n".join([*lines, *(f"Caveat: {caveat}" for caveat in outcome.answer.caveats)])

    def result_of(self, id: str) -> int:
        return self.figures[id].result if id in self.figures else self.sentences[id].result

    def reading(self, result: int) -> str:
        return self.outcomes[result].answer.reading

    def is_of_all_days(self, id: str) -> bool:
        """Whether the figure or sentence comes of plain sums, with no period and no split by time."""
        return all(
            isinstance(step, Figures) and not (step.when or step.average_per or {*step.by} & {*TIME_COLUMNS})
            for step in self.outcomes[self.result_of(id)].steps
        )

    def subject_of(self, id: str) -> str:
        """Words that name whatever the figure or sentence is about."""
        own = self.figures[id].item if id in self.figures else self.sentences[id].text
        return f"{own}. {self.reading(self.result_of(id))}"

    def items(self) -> set[str]:
        return {each.item for each in self.figures.values() if each.item}

    def metrics(self) -> set[str]:
        return {*self.metric_names, *(each.metric for each in self.figures.values())}

    def _sentence_lines(self, block: Block) -> Iterator[str]:
        if isinstance(block, Text) and block.role in ("reading", "heading"):
            yield block.text
        elif isinstance(block, Text | Bullets):
            for text in [block.text] if isinstance(block, Text) else block.items:
                id = f"S{len(self.sentences) + 1}"
                self.sentences[id] = Sentence(len(self.outcomes) - 1, text)
                yield f"[{id}] {text}"

    def _grid_lines(self, grid: Grid) -> Iterator[str]:
        labels = {each.key: each.label for each in grid.fields}

        def cell(row: Row, item: str, own: Field) -> str:
            value, currency = row.values.get(own.key), grid.basis.currency
            # The fields that go with a metric, such as its earlier value, have keys like "cpa:before".
            key = own.key.partition(":")[0]
            metric = own.label if labels.get(key, "") in own.label else f"{labels[key]} {own.label}"
            text = figure(own, value, currency)
            return self._listed(
                Figure(len(self.outcomes) - 1, item, metric, text, value, key, currency, own.signed)
            )

        rows = [(row, one_line(", ".join(row.labels))) for row in grid.rows[:_MOST_ROWS]]
        if grid.total and grid.total not in grid.rows:
            rows.append((grid.total, ""))
        for row, item in rows:
            cells = [cell(row, item, own) for own in grid.fields if own.key in row.values]
            yield f"{item or 'In all'}: {'; '.join(filter(None, [*cells, row.note]))}"
        if len(grid.rows) > _MOST_ROWS:
            yield f"{len(grid.rows) - _MOST_ROWS} more rows are left out. Narrow or order the step to see them."

    def _table_lines(self, table: Table, currency: str | None) -> Iterator[str]:
        for name, *cells in table.rows[:_MOST_ROWS]:
            parts = []
            for column, cell in zip(table.columns[1:], cells, strict=True):
                if column.numeric and isinstance(cell.value, int | float):
                    # Such a column may hold several units, so its figures are not compared.
                    key, result = f"{name.text} {column.label}", len(self.outcomes) - 1
                    new = Figure(result, name.text, column.label, cell.text, cell.value, key, currency)
                    parts.append(self._listed(new))
                elif cell.text:
                    parts.append(f"{column.label} {cell.text}")
            yield f"{name.text}: {'; '.join(parts)}"

    def _listed(self, new: Figure) -> str:
        id = f"F{len(self.figures) + 1}"
        self.figures[id] = new
        return f"{new.metric} {new.text} [{id}]"
