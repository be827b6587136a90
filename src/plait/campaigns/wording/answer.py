"""Putting an answer together: how it was read, the figures, what to do, and what it all rests on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.data import Account
from plait.campaigns.plan.answer import About, Answer, Block, Bullets, Choices, Part, Text
from plait.campaigns.plan.results import Findings, Grid, Result
from plait.campaigns.plan.steps import TIME_COLUMNS, Change, Figures, Filter, Plan
from plait.campaigns.voice import Voice, listing, noun, one_line, plural
from plait.campaigns.wording.grids import GridWords
from plait.campaigns.wording.reading import reading_of

_MOST_RECOMMENDED = 5
_MOST_SOURCES = 4
_MOST_QUESTIONS_BACK = 3
NO_MODEL = "No model was used: the reading, the figures and the wording are deterministic."
NO_DATA = "There is no data yet. Import a report first."
WHAT_CAN_BE_ASKED = (
    Text("I answer questions about your campaign reports. You can ask about:"),
    Bullets(
        (
            'Figures: "top 5 ads by ROAS last week, excluding weekends"',
            'Performance: "how did CPA move last week, and why?"',
            'Pacing: "which orders will underspend?", or "what if Spring gets 20% more budget?"',
            'Audiences and creatives: "which segments waste money?", or "is anything wearing out?"',
        )
    ),
    Text('You can also tell me a target: "remember that our CPA target for Spring is 12".'),
)


def scope_label(where: Mapping[str, Sequence[str]], account: Account) -> str:
    subject = "whole account"
    if where:
        level, names = list(where.items())[-1]
        subject = listing(map(one_line, names)) if len(names) <= 3 else plural(len(names), noun(level))
    if account.platform != "table":
        return f"{subject}, {account}"
    if account.client:
        subject += f", {one_line(account.client)}"
    return f"{subject} ({account.currency})" if account.currency else subject


def answer_of(plan: Plan, results: Sequence[Result], catalogue: Catalogue) -> Answer:
    """The answer to `plan`, from the results of running it."""
    steps = list(dict.fromkeys(result.step for result in results))
    return joined(plan, [part_of(catalogue, result, steps.index(result.step)) for result in results])


def part_of(catalogue: Catalogue, result: Result, position: int) -> Part:
    blocks: list[Block]
    if isinstance(result, Grid):
        words = GridWords(catalogue, result)
        blocks = [Text(words.lead(), "lead"), *(Text(aside, "doubt") for aside in words.asides())]
        blocks += filter(None, [words.table()])
    elif isinstance(result, Findings):
        blocks = list(result.blocks)
    else:
        blocks = [Text(f"Cannot answer: {result.reason}.", "lead")]
    basis = result.basis
    about = About(
        position,
        reading_of(catalogue, result),
        basis.account,
        basis.currency,
        result.confidence,
        is_a_figure=not isinstance(result, Findings),
        sources=basis.sources,
        caveats=basis.caveats,
        advice=result.advice if isinstance(result, Findings) else (),
        shown=_picked_out(result, catalogue) if isinstance(result, Grid) else (),
    )
    return Part(about, tuple(blocks))


def _picked_out(grid: Grid, catalogue: Catalogue) -> tuple[Filter, ...]:
    step = grid.step
    picks = (isinstance(step, Figures) and (step.having or step.limit or step.covering)) or (
        isinstance(step, Change) and step.direction
    )
    if not picks or not grid.rows or not grid.by or (len(grid.rows) > 1 and len(getattr(step, "by", ())) > 1):
        return ()
    columns = [
        (n, column)
        for n, column in enumerate(grid.by)
        if column != "shared" and (column not in TIME_COLUMNS or len(grid.rows) == 1)
    ]
    picked = []
    for position, column in columns:
        names = tuple(dict.fromkeys(row.labels[position] for row in grid.rows))
        are_orders = column == "campaign" and set(names).isdisjoint(
            catalogue.values(column)
        )  # They stood in.
        picked.append(Filter("order" if are_orders else column, names))
    return tuple(picked)


def joined(plan: Plan, parts: Sequence[Part]) -> Answer:
    if plan.unread:
        return question_back(plan)
    if not parts:
        return Answer(blocks=WHAT_CAN_BE_ASKED)
    parts = sorted(parts, key=lambda part: (part.about.position, not part.about.confidence))
    # Two steps that fail for one reason say so once.
    parts = list(
        {
            part.blocks if not part.about.confidence else n: part
            for n, part in reversed(list(enumerate(parts)))
        }.values()
    )[::-1]
    blocks: list[Block] = []
    for are_figures, run in groupby(parts, key=lambda part: part.about.is_a_figure):
        alike = list(run)
        blocks += (
            _figures(alike)
            if are_figures
            else [b for part in alike for b in (_reading(part.about.reading), *part.blocks)]
        )
    opening, *blocks = blocks
    assert isinstance(opening, Text)
    after_the_lead = next(
        (n for n, block in enumerate(blocks) if not (isinstance(block, Text) and block.role == "lead")),
        len(blocks),
    )
    blocks[after_the_lead:after_the_lead] = [Text(one_line(each), "doubt") for each in plan.assumptions]
    abouts = [part.about for part in parts]
    caveats = [one_line(caveat) for about in abouts for caveat in about.caveats]
    if len({about.currency for about in abouts}) > 1:
        caveats.append("Currencies are never added up or ranked together.")
    scores = [about.confidence for about in abouts if about.confidence]
    return Answer(
        opening.text,
        (*blocks, *_recommended(abouts)),
        tuple(dict.fromkeys(caveats)),
        _some_sources(abouts),
        round(sum(scores) / len(scores), 2) if scores else 0.0,
        NO_MODEL,
    )


def _some_sources(abouts: Sequence[About]) -> tuple[str, ...]:
    sources = list(dict.fromkeys(source for about in abouts for source in about.sources))
    if len(sources) <= _MOST_SOURCES:
        return tuple(sources)
    return (*sources[1 - _MOST_SOURCES :], f"and {len(sources) - _MOST_SOURCES + 1:,} more")


def question_back(plan: Plan) -> Answer:
    """No figure is given while any word is unread: it would answer some other question."""
    first, *others = sorted(plan.unread, key=lambda unread: not unread.options)[:_MOST_QUESTIONS_BACK]
    choices = [Choices(tuple(map(one_line, first.options)))] if first.options else []
    rest = (Text(one_line(unread.message.removesuffix(" The nearest are:"))) for unread in others)
    return Answer(
        blocks=(
            Text(one_line(first.message), "lead"),
            *choices,
            *rest,
            *(() if plan.steps or not first.words else WHAT_CAN_BE_ASKED),
        )
    )


def _reading(text: str) -> Text:
    return Text(f"Read as: {text}.", "reading")


def _figures(parts: Sequence[Part]) -> list[Block]:
    """Every figure that was asked for comes before any table."""
    if len(parts) == 1:
        return [_reading(parts[0].about.reading), *parts[0].blocks]
    readings = " ".join(f"({number}) {part.about.reading}." for number, part in enumerate(parts, 1))
    leads = [
        Text(f"({n}) {lead.text}", "lead")
        for n, part in enumerate(parts, 1)
        if isinstance(lead := part.blocks[0], Text)
    ]
    rest = dict.fromkeys(block for part in parts for block in part.blocks[1:])
    return [
        _reading(readings.removesuffix(".")),
        *leads,
        *sorted(rest, key=lambda block: not isinstance(block, Text)),
    ]


def _recommended(abouts: Sequence[About]) -> Iterator[Block]:
    accounts = list(
        dict.fromkeys((about.account, about.currency) for about in abouts if not about.is_a_figure)
    )
    for account, currency in accounts:
        advice = dict.fromkeys(each for about in abouts if about.account == account for each in about.advice)
        ranked = sorted(advice, key=lambda each: -each.money_at_stake)
        if not ranked:
            continue
        whose = f" for {account}" if len(accounts) > 1 else ""
        yield Text(f"Recommended{whose}, most money at stake first:", "heading")
        actions = []
        for each in ranked[:_MOST_RECOMMENDED]:
            stake = f" About {Voice(currency).money(each.money_at_stake, 0)} at stake."
            actions.append(each.action + stake if each.money_at_stake >= 1 else each.action)
        yield Bullets(tuple(actions), numbered=True)
        if len(ranked) > _MOST_RECOMMENDED:
            yield Text(f"And {len(ranked) - _MOST_RECOMMENDED} more, with less at stake.")
