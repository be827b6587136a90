"""Tools from a real MCP server, through langchain-mcp-adapters."""

import subprocess
import sys
from pathlib import Path

from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from plait import create_agent
from plait.checkpoint import InMemorySaver
from plait.testing import ScriptedModel, tool_call

PROGRAMS = Path(__file__).parent / "programs"
SERVER = {"transport": "stdio", "command": sys.executable, "args": [str(PROGRAMS / "mcp_server.py")]}
THREAD = {"configurable": {"thread_id": "1"}}


def test_results_and_errors_reach_the_model_and_the_thread(runner):
    model = ScriptedModel([[tool_call("stock", item="rope"), tool_call("stock", item="cake")], "Only rope."])

    async def converse():
        async with MultiServerMCPClient({"shop": SERVER}).session("shop") as session:
            agent = create_agent(model, await load_mcp_tools(session), checkpointer=InMemorySaver())
            await agent.ainvoke({"messages": "Any rope or cake?"}, THREAD)
            return agent.get_state(THREAD).values["messages"]

    _, _, rope, cake, _ = runner.run(converse())
    assert (rope.text, rope.artifact) == ("4", {"structured_content": {"result": 4}})
    assert cake.status == "error" and "We do not sell cake." in cake.text
    assert model.prompts[1][2:] == [rope, cake]


def test_its_async_only_tools_also_run_under_invoke(runner):
    tools = runner.run(MultiServerMCPClient({"shop": SERVER}).get_tools())
    agent = create_agent(ScriptedModel([tool_call("stock", item="rope"), "Four."]), tools)
    assert agent.invoke({"messages": "Any rope?"})["messages"][2].text == "4"


def test_under_plait_run_the_adapter_takes_plaits_command():
    command = [Path(sys.executable).with_name("plait"), "run", PROGRAMS / "mcp_agent.py"]
    assert subprocess.check_output(command, text=True) == "plait.commands u1 4\n"
