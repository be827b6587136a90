"""Each private name is offered because a library needs it. When none does any more, it goes."""

from plait.compat.offers import offers
from plait.compat.paths import PATHS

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
