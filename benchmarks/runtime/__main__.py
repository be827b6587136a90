"""Prints the tables of docs/performance.md. Exits with 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.runtime import chart, deep_agent, other_libraries, parts
from benchmarks.runtime import production as p
from benchmarks.runtime import workloads as w
from benchmarks.runtime.measure import Cost, compare, importing
from tests.services import installed, running_postgres

OURS, PEER = parts.plait(), parts.langgraph()


class Row(NamedTuple):
    title: str
    jobs: Callable[[], dict[str, w.Job]]
    rounds: int
    faster: float | None = None  # how many times faster than LangGraph Plait must be
    over_floor: float | None = None  # or how many times the floor it may cost


def both(make: Callable[[Any], w.Job], **others: w.Job) -> dict[str, w.Job]:
    return {"Plait": make(OURS), "LangGraph": make(PEER), **others}


def production_rows(folder: Path) -> Iterator[Row]:
    yield Row(
        "1,000 tokens through `astream`", lambda: both(p.tokens, floor=p.tokens_floor()), 31, over_floor=1.3
    )
    yield Row("The same through `astream_events`", lambda: both(p.events, floor=p.tokens_floor()), 15, 1)
    yield Row("The same through a version 3 stream", lambda: both(p.version_3, floor=p.tokens_floor()), 15)
    yield Row("8 middleware with a tracer", lambda: both(p.traced, floor=p.traced_floor()), 21, 3)
    yield Row(
        "100 turns with a tool call each, on SQLite",
        lambda: both(lambda lib: p.long_thread(lib, folder)),
        5,
        8,
    )
    yield Row("One more turn on 2,000 messages", lambda: both(lambda lib: p.late_turn(lib, folder)), 15, 15)
    yield Row(
        "The same with a new saver", lambda: both(lambda lib: p.late_turn(lib, folder, cold=True)), 15, 5
    )
    yield Row("Building an agent with 8 middleware", lambda: both(p.building), 21)


def main_rows(folder: Path) -> Iterator[Row]:
    def sqlite(library: Any) -> Any:
        return w.sqlite_saver(library, folder)

    yield Row(
        "200 steps of a loop", lambda: both(w.loop, floor=w.loop_floor(), Burr=other_libraries.burr()), 21, 20
    )
    yield Row("1,000-way async fan-out", lambda: both(w.fan_out, floor=w.fan_out_floor()), 11, 15)
    yield Row(
        "Agent, 10 tool rounds",
        lambda: (
            both(w.agent, floor=w.agent_floor())
            | {"Plait, tools through `invoke`": w.agent(OURS, tools=parts.INVOKED_TOOLS)}
            | {
                "Pydantic AI": other_libraries.pydantic_ai(),
                "OpenAI Agents SDK": other_libraries.openai_agents(),
            }
        ),
        41,
        over_floor=1.35,
    )
    yield Row(
        "The same with 8 middleware", lambda: both(lambda lib: w.agent(lib, 8), floor=w.agent_floor()), 21, 9
    )
    yield Row(
        "The same on SQLite",
        lambda: (
            both(lambda lib: w.agent(lib, 8, sqlite(lib)), floor=w.agent_floor())
            | {
                'LangGraph, durability="exit"': w.agent(PEER, 8, sqlite(PEER), durability="exit"),
                'Plait, durability="exit"': w.agent(OURS, 8, sqlite(OURS), durability="exit"),
            }
        ),
        15,
        12,
    )
    yield Row("100 concurrent ainvoke", lambda: both(w.concurrent, floor=w.concurrent_floor()), 9, 2.5)
    yield Row(
        "100 turns on one SQLite thread",
        lambda: (
            both(lambda lib: w.chat(lib, sqlite(lib)), floor=w.chat_floor())
            | {"LangGraph, DeltaChannel": w.chat(PEER, sqlite(PEER), state_schema=w.delta_state())}
        ),
        11,
        6,
    )
    imports = {"Plait": "from plait import StateGraph", "LangGraph": "from langgraph.graph import StateGraph"}
    yield Row("Start Python, import StateGraph", lambda: {k: importing(v) for k, v in imports.items()}, 7, 8)


def postgres_rows(stack: ExitStack) -> Iterator[Row]:
    import psycopg

    server = stack.enter_context(running_postgres())

    def saver(library: Any) -> Any:
        name = f"bench_{w.uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"create database {name}")
        opened = stack.enter_context(library.PostgresSaver.from_conn_string(f"{server}/{name}"))
        opened.setup()
        return opened

    yield Row("Agent with 8 middleware on Postgres", lambda: both(lambda lib: w.agent(lib, 8, saver(lib))), 7)
    yield Row(
        "100 turns on one Postgres thread",
        lambda: (
            both(lambda lib: w.chat(lib, saver(lib)))
            | {"LangGraph, DeltaChannel": w.chat(PEER, saver(PEER), state_schema=w.delta_state())}
        ),
        3,
    )


def table(header: list[str], lines: list[list[str]]) -> None:
    for cells in (header, ["---"] * len(header), *lines):
        print("|", " | ".join(cells), "|", flush=True)
    print()


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def comparison(rows: list[Row], chart_path: Path | None, *, memory: bool) -> bool:
    results, lines, details, met = {}, [], [], True
    for row in rows:
        costs = results[row.title] = compare(row.jobs(), row.rounds, memory=memory)
        ours, peer, floor = costs["Plait"], costs["LangGraph"], costs.get("floor")
        faster, over = peer.cpu / ours.cpu, ours.cpu / floor.cpu if floor else 0
        target = (
            f"{row.faster}x faster" if row.faster else f"{row.over_floor}x floor" if row.over_floor else ""
        )
        missed = faster < (row.faster or 0) or over > (row.over_floor or over)
        met &= not missed
        times = [number(ours.cpu), number(peer.cpu), number(floor.cpu) if floor else ""]
        ratios = [f"{faster:.1f}x", f"{over:.2f}x" if floor else "", target + " MISSED" * missed]
        lines.append([row.title, *times, *ratios])
        details += [[row.title, name, *map(number, cost)] for name, cost in costs.items() if name != "floor"]
    table(["Workload (CPU ms)", "Plait", "LangGraph", "Floor", "Faster", "Over floor", "Target"], lines)
    table(["Workload", "Library", "CPU ms", "Wall ms", "Peak MB"], details)
    if chart_path:
        drawn = {title: {name: cost.cpu for name, cost in costs.items()} for title, costs in results.items()}
        chart_path.write_text(chart.draw(drawn))
    return met


def deep_agent_run() -> None:
    ours, peer = deep_agent.cpu_of_each_runtime().values()
    line = ["A deepagents run with files and a sub-agent", number(ours), number(peer), f"{peer / ours:.1f}x"]
    table(["Workload (CPU ms)", "Plait", "LangGraph", "Faster"], [line])


def storage(folder: Path) -> bool:
    short, long = w.chat_bytes(OURS, folder), w.chat_bytes(OURS, folder, 1000)
    with_tools = p.long_thread(OURS, folder)()
    sizes = {
        "Plait, 100 turns with a tool call each": with_tools,
        "LangGraph, the same": p.long_thread(PEER, folder)(),
        "Plait, 100 turns (80 kB of text)": short,
        "Plait, 1,000 turns (800 kB of text)": long,
        "LangGraph, 100 turns": w.chat_bytes(PEER, folder),
        "LangGraph with DeltaChannel, 100 turns": w.chat_bytes(PEER, folder, state_schema=w.delta_state()),
    }
    table(["SQLite file", "kB"], [[name, number(size / 1000)] for name, size in sizes.items()])
    return with_tools <= 300_000 and short <= 600_000 and long <= 11 * short


def growth(folder: Path) -> None:
    sizes: dict[str, tuple[Callable[[int], w.Job], int]] = {
        "Fan-out": (lambda n: w.fan_out(OURS, n), 1000),
        "Idle nodes beside 200 steps": (lambda n: w.loop(OURS, idle_nodes=n), 100),
        "Middleware": (lambda n: w.agent(OURS, n), 8),
        "Turns on SQLite": (lambda n: w.chat(OURS, w.sqlite_saver(OURS, folder), n), 100),
        "Turns, the floor": (w.chat_floor, 100),
        "Concurrent runs through a sync wrapper, 200 ms model": (
            lambda n: w.concurrent(OURS, n, 0, 0.2, True),
            100,
        ),
    }
    lines = []
    for title, (make, size) in sizes.items():
        small, large = compare({"small": make(size), "large": make(size * 10)}, 3).values()
        pairs = [f"{number(getattr(small, part))} → {number(getattr(large, part))}" for part in Cost._fields]
        lines.append([title, f"{size:,} → {size * 10:,}", *pairs])
    table(["Plait at ten times the size", "Size", "CPU ms", "Wall ms", "Peak MB"], lines)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", metavar="TEXT", help="just the workloads whose title has this, without memory"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write the chart here, as SVG")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        every_row = [*production_rows(folder), *main_rows(folder)]
        rows = [row for row in every_row if (arguments.only or "") in row.title]
        met = comparison(rows, arguments.chart, memory=arguments.only is None)
        if arguments.only is None:
            deep_agent_run()
            met &= storage(folder)
            growth(folder)
            if installed("initdb"):
                comparison(list(postgres_rows(stack)), None, memory=True)
            else:
                print("PostgreSQL was left out: run `make services` first.")
    return 0 if met else 1


sys.exit(main())
