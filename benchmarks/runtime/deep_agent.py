"""A deepagents run. The library imports LangGraph by name, so each runtime needs a process of its own."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult

from benchmarks.runtime.measure import compare
from benchmarks.runtime.production import TOOLS, Researcher
from benchmarks.runtime.workloads import expect

STEPS = [
    ("write_file", {"file_path": "/notes.md", "content": "rope: 4\n" * 50}),
    ("read_file", {"file_path": "/notes.md"}),
    ("task", {"description": "Look it up.", "subagent_type": "general-purpose"}),
    ("edit_file", {"file_path": "/notes.md", "old_string": "4", "new_string": "3", "replace_all": True}),
    ("grep", {"pattern": "rope"}),
]


class Planner(Researcher):
    """Takes `STEPS` in order. As the sub-agent it calls a tool three times."""

    rounds: int = 3

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **_: Any) -> ChatResult:
        result = super()._generate(messages)
        if any(message.content == "go" for message in messages):
            done = sum(message.type == "tool" for message in messages)
            calls = [{"name": name, "args": args, "id": f"c{done}"} for name, args in STEPS[done : done + 1]]
            result.generations[0].message = AIMessage("" if calls else "Done.", tool_calls=calls)
        return result


def cpu_in_this_process() -> float:
    from deepagents import create_deep_agent
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_deep_agent(Planner(), TOOLS)

    def job() -> None:
        agent.checkpointer = InMemorySaver()
        result = agent.invoke({"messages": "go"}, {"configurable": {"thread_id": "1"}})
        expect([each.status for each in result["messages"] if each.type == "tool"], ["success"] * len(STEPS))
        expect(str(result["files"]["/notes.md"]["content"]).count("rope: 3"), 50)

    return compare({"run": job}, 9, memory=False)["run"].cpu


def cpu_of_each_runtime() -> dict[str, float]:
    """Milliseconds. The two take turns, three times."""
    plait = Path(sys.executable).with_name("plait")
    commands = {"Plait": [str(plait), "run", "-m", __name__], "LangGraph": [sys.executable, "-m", __name__]}
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(3):
        for name, command in commands.items():
            samples[name].append(float(subprocess.check_output(command)))
    return {name: median(times) for name, times in samples.items()}


if __name__ == "__main__":
    print(cpu_in_this_process())
