"""The same programs, run on LangGraph and on Plait, must print the same."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PLAIT = Path(sys.executable).with_name("plait")


@pytest.mark.parametrize(("program", "scenarios"), [("react_agents.py", 31), ("delta_channels.py", 8)])
def test_legacy_names_behave_as_they_do_in_langgraph(program, scenarios):
    path = Path(__file__).parent / "programs" / program
    theirs = json.loads(subprocess.check_output([sys.executable, path]))
    ours = json.loads(subprocess.check_output([PLAIT, "run", path]))
    assert len(theirs) == scenarios
    assert ours == theirs


def test_the_builders_old_keywords_still_work(python):
    python("""
        from typing import TypedDict
        from langgraph.graph import START, StateGraph
        from langgraph.types import RetryPolicy
        import plait

        Question, Answer = TypedDict("Question", {"a": int}), TypedDict("Answer", {"seen": list})
        State = TypedDict("State", {"a": int, "b": int, "seen": list})
        failures = [ConnectionError()]

        def look(state):
            if failures:
                raise failures.pop()
            return {"seen": list(state)}

        graph = StateGraph(State, input=State, output=Answer, config_schema=Question)
        graph.add_node(look, input=Question, retry=RetryPolicy(initial_interval=0, jitter=False))
        assert graph.add_edge(START, "look").compile().invoke({"a": 1, "b": 2}) == {"seen": ["a"]}
        assert graph.context_schema is Question and isinstance(plait.StateGraph(State), StateGraph)
        try:
            plait.StateGraph(State, input=State)
        except TypeError:
            pass
        else:
            raise AssertionError("compat has changed Plait's own class")
    """)
