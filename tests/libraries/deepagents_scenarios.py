import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, FilesystemBackend, StateBackend, StoreBackend
from deepagents.backends.utils import create_file_data
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from plait.testing import ScriptedModel, tool_call

ASK = {"messages": [{"role": "user", "content": "Go."}]}


def write(path, content):
    return tool_call("write_file", file_path=path, content=content)


def read(path):
    return tool_call("read_file", file_path=path)


def delegate(name):
    return tool_call("task", description="Do it.", subagent_type=name)


def subagent(name, script, **options):
    model = ScriptedModel(script)
    return {
        "name": name,
        "description": name,
        "system_prompt": "Work.",
        "model": model,
        "tools": [],
        **options,
    }


def results(state):
    return [message.text for message in state["messages"] if message.type == "tool"]


def contents(state):
    return {path: file["content"] for path, file in state["files"].items()}


def test_files_in_the_state_outlive_the_turn(invoke, thread):
    edit = tool_call("edit_file", file_path="/a.txt", old_string="rope", new_string="tar")
    script = [[write("/a.txt", "rope"), write("/b.txt", "nails")], "Written.", edit, read("/a.txt"), "Done."]
    agent = create_deep_agent(ScriptedModel(script), checkpointer=InMemorySaver())
    assert contents(invoke(agent, ASK, thread)) == {"/a.txt": "rope", "/b.txt": "nails"}
    state = invoke(agent, ASK, thread)
    assert contents(state) == {"/a.txt": "tar", "/b.txt": "nails"} and "tar" in results(state)[-1]
    assert len({message.id for message in state["messages"]} - {None}) == len(state["messages"])


def test_a_tool_reads_its_own_write(invoke):
    @tool
    def scribble() -> str:
        """Write a file, and read it back."""
        StateBackend().write("/note.txt", "fresh")
        return StateBackend().read("/note.txt").file_data["content"]

    state = invoke(create_deep_agent(ScriptedModel([tool_call("scribble"), "Done."]), [scribble]), ASK)
    assert results(state) == ["fresh"] and contents(state) == {"/note.txt": "fresh"}


def test_files_on_disk(invoke, tmp_path):
    (tmp_path / "stock.txt").write_text("4 rope")
    model = ScriptedModel([read("/stock.txt"), write("/order.txt", "6 rope"), "Done."])
    state = invoke(create_deep_agent(model, backend=FilesystemBackend(tmp_path)), ASK)
    assert "4 rope" in results(state)[0] and (tmp_path / "order.txt").read_text() == "6 rope"


def test_files_in_the_store_are_shared_by_threads_and_kept_apart_by_user(invoke):
    backend = CompositeBackend(
        StateBackend(), {"/kept/": StoreBackend(namespace=lambda run: (run.context["user"],))}
    )
    script = [write("/kept/likes.txt", "tea"), "Noted.", *[read("/kept/likes.txt"), "Done."] * 2]
    agent = create_deep_agent(
        ScriptedModel(script), backend=backend, store=InMemoryStore(), context_schema=dict
    )
    invoke(agent, ASK, context={"user": "ann"})
    assert "tea" in results(invoke(agent, ASK, context={"user": "ann"}))[0]
    assert "not found" in results(invoke(agent, ASK, context={"user": "bob"}))[0]


def test_subagents_run_side_by_side_and_hand_back_their_files(invoke, thread):
    helpers = [
        subagent(name, [write(f"/{name}.txt", name), f"{name} is done."]) for name in ("north", "south")
    ]
    helpers.append(
        {"name": "plain", "description": "", "runnable": create_agent(ScriptedModel(["Nothing."]))}
    )
    model = ScriptedModel([[delegate("north"), delegate("south"), delegate("plain")], "All done."])
    state = invoke(create_deep_agent(model, subagents=helpers, checkpointer=InMemorySaver()), ASK, thread)
    assert results(state) == ["north is done.", "south is done.", "Nothing."]
    assert contents(state) == {"/north.txt": "north", "/south.txt": "south"}


def test_skills_and_memory_reach_the_prompt_and_not_the_result(invoke):
    files = {
        "/skills/knots/SKILL.md": create_file_data(
            "---\nname: knots\ndescription: Ties a bowline.\n---\nSteps."
        ),
        "/AGENTS.md": create_file_data("The shop closes at noon."),
    }
    model = ScriptedModel(["Hello."])
    state = invoke(
        create_deep_agent(model, skills=["/skills/"], memory=["/AGENTS.md"]), {**ASK, "files": files}
    )
    assert "Ties a bowline." in model.prompts[0][0].text and "closes at noon" in model.prompts[0][0].text
    assert "memory_contents" not in state


@pytest.mark.parametrize(("decision", "expected"), [("approve", {"/a.txt": "rope"}), ("reject", {})])
@pytest.mark.parametrize("delegated", [False, True])
def test_a_write_waits_for_approval(invoke, thread, delegated, decision, expected):
    script = [write("/a.txt", "rope"), "Done."]
    agent = create_deep_agent(
        ScriptedModel([delegate("clerk"), "Done."] if delegated else script),
        subagents=[subagent("clerk", script)],
        interrupt_on={"write_file": True},
        checkpointer=InMemorySaver(),
    )
    paused = invoke(agent, ASK, thread)
    assert paused["__interrupt__"][0].value["action_requests"][0]["name"] == "write_file"
    assert contents(paused) == {}
    assert contents(invoke(agent, Command(resume={"decisions": [{"type": decision}]}), thread)) == expected


def test_a_long_history_is_summarized_and_filed_away(invoke, thread):
    summaries = SummarizationMiddleware(
        ScriptedModel(["They asked about rope."]),
        backend=StateBackend(),
        trigger=("messages", 5),
        keep=("messages", 1),
    )
    model = ScriptedModel(["One.", "Two.", "Three."])
    agent = create_deep_agent(model, middleware=[summaries], checkpointer=InMemorySaver())
    for question in ("Any rope?", "Any tar?", "Any nails?"):
        state = invoke(agent, {"messages": [("user", question)]}, thread)
    _, summary, last = model.prompts[-1]
    assert "They asked about rope." in summary.text and last.text == "Any nails?"
    assert len(state["messages"]) == 6 and "Any tar?" in "".join(contents(state).values())


def test_a_large_result_is_filed_away(invoke):
    @tool
    def dump() -> str:
        """Give everything."""
        return "row\n" * 50_000

    state = invoke(create_deep_agent(ScriptedModel([tool_call("dump"), "Done."]), [dump]), ASK)
    assert len(results(state)[0]) < 5000 and list(contents(state).values()) == ["row\n" * 50_000]


def test_a_stream_tells_a_subagents_tokens_from_the_main_agents():
    agent = create_deep_agent(
        ScriptedModel([delegate("clerk"), "All counted."]),
        subagents=[subagent("clerk", ["Four rope."])],
        name="boss",
    )
    said = {}
    for namespace, (token, about) in agent.stream(ASK, stream_mode="messages", subgraphs=True):
        if token.type != "tool":
            key = (about["lc_agent_name"], *(part.partition(":")[0] for part in namespace))
            said[key] = said.get(key, "") + token.text
    assert said == {("boss",): "All counted.", ("clerk", "tools"): "Four rope."}
