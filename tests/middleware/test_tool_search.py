import pytest
from langchain_core.embeddings import Embeddings
from langchain_core.tools import StructuredTool

from plait import Command
from plait.middleware import (
    BM25ToolRetriever,
    EmbeddingToolRetriever,
    HumanInTheLoopMiddleware,
    ProviderToolSearchMiddleware,
    SummarizationMiddleware,
    ToolSearchMiddleware,
    wrap_model_call,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import agent_of, broken, names, recorder, refund, results, stock, texts

SHOP = {"tools": [stock, refund, broken]}


def search(query):
    return tool_call("tool_search", query=query)


async def _catalog(state, runtime):
    return [refund, broken]


@pytest.mark.parametrize("searchable", [["refund", broken], _catalog])
def test_a_found_tool_stays_loaded_even_after_a_summary(run, searchable):
    seen = []
    script = [search("pay back customers"), tool_call("refund", order=1), "ok"]
    summary = SummarizationMiddleware(ScriptedModel(["recap"]), trigger=("messages", 5), keep=("messages", 1))
    state = run(
        agent_of(script, summary, ToolSearchMiddleware(searchable_tools=searchable), recorder(seen), **SHOP)
    )
    assert [names(request) for request in seen] == [
        ["tool_search", "stock"],
        *[["tool_search", "stock", "refund"]] * 2,
    ]
    assert texts(results(state)) == ["refunded 1"]


@pytest.mark.parametrize("loading", ["bind", "dispatch", None])
def test_a_tool_that_an_outer_wrapper_withholds_is_not_found(run, loading):
    @wrap_model_call
    def no_refunds(request, handler):
        return handler(request.override(tools=[tool for tool in request.tools if tool.name != "refund"]))

    hiding = ToolSearchMiddleware(searchable_tools=["refund", "stock"], loading=loading)
    state = run(agent_of([search("refund stock"), "ok"], no_refunds, hiding, **SHOP))
    [found] = results(state)
    assert found.artifact == ["stock"] and "refund" not in found.text


def test_a_dispatched_call_is_reviewed_under_its_own_name(run):
    seen = []
    script = [search("refund"), tool_call("call_tool", name="refund", arguments={"order": 1}), "ok"]
    hider = ToolSearchMiddleware(searchable_tools=["refund"], loading="dispatch")
    agent = agent_of(script, HumanInTheLoopMiddleware({"refund": True}), hider, recorder(seen), **SHOP)
    assert run(agent)["__interrupt__"][0].value["action_requests"][0]["args"] == {"order": 1}
    listing, result = results(run(agent, Command(resume={"decisions": [{"type": "approve"}]})))
    assert '"order"' in listing.text and result.text == "refunded 1"
    assert names(seen[0]) == names(seen[2]) and seen[2].messages[3].tool_calls == [script[1]]


def test_bad_dispatches_are_explained_to_the_model(run):
    schema = {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
    ticket = StructuredTool.from_function(
        lambda **_: "ran", name="ticket", description="T.", args_schema=schema
    )
    script = [[tool_call("call_tool", name="nothing"), tool_call("call_tool", name="ticket")], "ok"]
    unknown, incomplete = results(
        run(agent_of(script, ToolSearchMiddleware(loading="dispatch"), tools=[ticket]))
    )
    assert "No tool named 'nothing'" in unknown.text and "for ticket: id" in incomplete.text
    assert unknown.status == incomplete.status == "error"


def test_keyword_ranking():
    def found(query, tools=(stock, refund, broken)):
        return [hit.tool.name for hit in BM25ToolRetriever(k=2).retrieve(query, tools, None)]

    assert found("an item") == ["stock", "refund"]
    assert found("Orders") == ["refund"]
    assert found("zebra") == found("stock", []) == []
    rival = stock.model_copy(update={"name": "refund_refund", "description": "refund"})
    assert found("refund", [rival, refund]) == ["refund", "refund_refund"]


class Topics(Embeddings):
    def __init__(self):
        self.embedded = []

    def embed_query(self, text):
        return [
            0.01 + any(word in text for word in topic) for topic in (("money", "Pay"), ("shelf", "Count"))
        ]

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]


def test_search_by_meaning_embeds_once_and_keeps_to_the_catalog(run):
    retriever = EmbeddingToolRetriever(topics := Topics(), k=1)
    hider = ToolSearchMiddleware(retriever=retriever, searchable_tools=["stock", "refund"])
    state = run(agent_of([search("money"), search("shelf"), "ok"], hider))
    assert [result.artifact for result in results(state)] == [["refund"], ["stock"]]
    assert retriever.retrieve("money", [stock], None)[0].tool is stock
    strict = EmbeddingToolRetriever(vectorstore=retriever.vectorstore, score_threshold=0.9)
    assert strict.retrieve("money", [stock], None) == [] and len(topics.embedded) == 2


class Claude(ScriptedModel):
    def _get_ls_params(self, **_):
        return {"ls_provider": "anthropic"}


@pytest.mark.parametrize(
    "hider",
    [
        ProviderToolSearchMiddleware(searchable_tools=["refund"]),
        ToolSearchMiddleware(searchable_tools=["refund"], loading="native"),
    ],
)
def test_native_search_defers_tools_for_providers_that_have_it(run, hider):
    seen = []
    run(agent_of(Claude(["ok"]), hider, recorder(seen), tools=[stock, refund]))
    plain, deferred, native = seen[0].tools
    assert (plain.extras, deferred.extras, refund.extras) == (None, {"defer_loading": True}, None)
    assert native["name"] == "tool_search_tool_bm25"
    with pytest.raises(ValueError, match="server-side tool search"):
        run(agent_of(["ok"], hider))
