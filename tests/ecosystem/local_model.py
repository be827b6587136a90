"""langchain-openai against llama.cpp. The model is tiny, so this tests the protocol and not the answers.

`make local-model` runs these. They are not among the other tests, because they need a download from a model hub.
"""

import subprocess
import time
from pathlib import Path

import httpx
import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.tools import tool
from pydantic import BaseModel

from plait import create_agent
from plait.agents import ProviderStrategy, init_chat_model
from plait.middleware import wrap_model_call
from tests.services import TOOLS, free_port, program, unavailable

TEMPLATE = Path(__file__).parents[3] / "shared" / "local_model" / "tools.jinja"


@pytest.fixture(scope="module")
def model():
    server, weights, port = program("llama-server"), TOOLS / "smol.gguf", free_port()
    if not weights.exists():
        unavailable("The local model is not installed: run `make local-model`")
    options = f"--host 127.0.0.1 --port {port} --offline --no-ui -c 4096 -np 1 -t 1".split()
    command = [server, "-m", weights, "--chat-template-file", TEMPLATE, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_up(port):
                assert process.poll() is None, "llama-server stopped"
                time.sleep(0.1)
            url = f"http://127.0.0.1:{port}/v1"
            yield init_chat_model("openai:smol", base_url=url, api_key="x", temperature=0, max_tokens=48)
        finally:
            process.kill()


def is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


@tool
def get_weather(city: str) -> str:
    """Get the weather in a city."""
    return f"It is sunny in {city}."


@wrap_model_call
def one_tool_call_then_a_short_answer(request, handler):
    if request.messages[-1].type == "human":
        return handler(
            request.override(tool_choice="required", model_settings={"parallel_tool_calls": False})
        )
    return handler(request.override(tool_choice="none", model_settings={"max_tokens": 8}))


QUESTION = {"messages": "What is the weather in Paris?"}


def test_a_tool_loop(model):
    agent = create_agent(model, [get_weather], middleware=[one_tool_call_then_a_short_answer])
    _, asked, result, answer = agent.invoke(QUESTION)["messages"]
    [call] = asked.tool_calls
    assert (result.tool_call_id, result.content) == (call["id"], f"It is sunny in {call['args']['city']}.")
    assert answer.text and answer.usage_metadata["input_tokens"] > asked.usage_metadata["input_tokens"]


@pytest.mark.parametrize("mode", ["async"], indirect=True)
def test_streamed_chunks_add_up_to_the_saved_messages(model, mode):
    agent = create_agent(model, [get_weather], middleware=[one_tool_call_then_a_short_answer])
    parts = mode.stream(agent, QUESTION, stream_mode=["messages", "values"])
    streamed = [data[0] for kind, data in parts if kind == "messages"]
    _, asked, result, answer = parts[-1][1]["messages"]
    for saved in (asked, answer):
        first, *rest = (chunk for chunk in streamed if chunk.id == saved.id)
        assert len(rest) > 2 and all(isinstance(chunk, AIMessageChunk) for chunk in rest)
        assert ((first + rest).text, (first + rest).tool_calls) == (saved.text, saved.tool_calls)
    assert asked.tool_calls and answer.text and streamed.count(result) == 1


class City(BaseModel):
    name: str


def test_structured_output(model):
    agent = create_agent(model, response_format=ProviderStrategy(City))
    result = agent.invoke({"messages": "Name the capital of France, as JSON."})
    assert result["structured_response"] == City.model_validate_json(result["messages"][-1].text)
