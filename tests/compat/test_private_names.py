"""Each private name is offered because a library needs it. When none does any more, it goes."""

from plait.compat.offers import offers
from plait.compat.paths import PATHS
from plait.compat.summarization import SummarizationMiddleware
from plait.compat.tool_node import ToolNode

NEEDED_BY = {
    "deepagents": """
        CONFIG_KEY_READ CONFIG_KEY_SEND _DEFAULT_MESSAGES_TO_KEEP _DEFAULT_TRIM_TOKEN_LIMIT _get_all_injected_args
        AsyncSubagentRunStream SubagentRunStream
    """,
    "deer-flow": "ensure_config",
    "langchain-anthropic": "_ModelRequestOverrides",
    "langchain-aws": "_ensure_ttl",
    "langchain-azure-ai": "_chain_async_tool_call_wrappers _chain_tool_call_wrappers",
    "langgraph-checkpoint-redis": "_DeltaSnapshot",
    "langgraph-supervisor": "DeprecatedKwargs RunnableCallable RunnableLike _should_bind_tools patch_configurable",
    "langmem": "CONFIG_KEY_RUNTIME",
}
MEMBERS_NEEDED_BY = {
    "deepagents": """
        _acreate_summary _build_new_messages _create_summary _determine_cutoff_index _get_profile_limits
        _partial_token_counter _partition_messages _should_summarize _should_summarize_based_on_reported_tokens
        _tools_by_name _trigger_clauses
    """,
    "deer-flow": "_ensure_message_ids _trim_messages_for_summary",
    "langgraph-bigtool": "_inject_tool_args",
    "langgraph-supervisor": "_handle_tool_errors _messages_key",
    "subclasses of ToolNode, whose overrides would otherwise be skipped": "_afunc _arun_one _func _run_one",
}
ADAPTERS_OWN = {
    "_abc_impl",
    "_adapts",
    "_around_one",
    "_around_one_async",
    "_forms",
    "_never_called",
    "_usable_window",
}


def test_every_private_member_has_a_library_that_needs_it():
    members = {name for adapter in (SummarizationMiddleware, ToolNode) for name in vars(adapter)}
    private = {name for name in members if name.startswith("_") and not name.startswith("__")}
    assert private - ADAPTERS_OWN == {name for names in MEMBERS_NEEDED_BY.values() for name in names.split()}


def test_every_private_name_has_a_library_that_needs_it():
    offered = [
        (path, offer.name)
        for path, sources in PATHS.items()
        for offer in offers(sources)
        if offer.home.startswith("plait")
    ]
    public = {name for path, name in offered if "._" not in path and name[0] != "_"}
    private = {name for path, name in offered if name not in public and not name.startswith("__")}
    listed = {name for names in NEEDED_BY.values() for name in names.split()}
    assert private <= listed <= private | public
