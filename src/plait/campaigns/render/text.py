"""An answer as plain text, which is what `final_response` holds."""

from collections.abc import Iterator

from plait.campaigns.plan.answer import Answer, Block, Bullets, Choices, Table, Text
from plait.campaigns.voice import cited


def as_text(answer: Answer) -> str:
    lines = [answer.reading] if answer.reading else []
    for block in answer.blocks:
        if lines and opens_a_part(block):
            lines.append("")
        lines += block_lines(block)
    if small := list(small_print(answer)):
        lines += ["", *small]
    return "\n".join(lines)


def opens_a_part(block: Block) -> bool:
    return isinstance(block, Text) and block.role in ("reading", "heading")


def block_lines(block: Block) -> list[str]:
    match block:
        case Text():
            return [block.text]
        case Bullets(numbered=False):
            return [f"- {item}" for item in block.items]
        case Bullets(items=items) | Choices(options=items):
            return [f"{number}. {item}" for number, item in enumerate(items, 1)]
        case Table():
            return _table_lines(block)


def small_print(answer: Answer) -> Iterator[str]:
    if answer.sources:
        yield cited(answer.sources)
    yield from (f"Caveat: {caveat}" for caveat in answer.caveats)
    if answer.method:
        yield f"Confidence: {answer.confidence:.2f}. {answer.method}"


def _table_lines(table: Table) -> list[str]:
    grid = [[column.label for column in table.columns], *([cell.text for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = [
        "  ".join(
            text.rjust(width) if column.numeric else text.ljust(width)
            for text, width, column in zip(row, widths, table.columns, strict=True)
        ).rstrip()
        for row in grid
    ]
    return [*lines, f"And {table.more:,} more."] if table.more else lines
