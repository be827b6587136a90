"""What each provider accepts, as a table.

A rule belongs either to an API, whoever's model is behind it, or to a family of models, whoever
hosts it. So a row matches a client's `_llm_type` or a model's name. Later rows override earlier ones,
and a model's own profile overrides them all. A model that matches nothing gets only the repairs that
every provider needs.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Final, NamedTuple, TypedDict

from langchain_core.runnables import RunnableSequence


@dataclass(frozen=True, slots=True)
class Facts:
    # The API
    reads_blocks_of: frozenset[str] | None = None  # by `model_provider`; None if there is no telling
    longest_call_id: int | None = None  # with a limit, ids must also be unique in the whole request
    plain_names: bool = False  # a speaker's name has no spaces or brackets
    text_only: bool = False  # replies and tool results hold nothing but text
    unique_item_ids: bool = False
    closed_schemas: bool = False  # a strict schema requires every field and allows no others
    format_needs_strict_tools: bool = False
    tool_choices: tuple[tuple[str, object], ...] = ()  # common spellings that the client does not know

    # The model
    needs_content: bool = False  # an empty message is refused
    system_first: bool = False
    system_before_reply: bool = False  # but a later one may stand between a user's turn and the reply
    alternates: bool = False  # a user's turn comes before each reply
    takes_prefill: bool = True  # the request may end with a reply
    takes_forced_tool: bool = True
    binds_thinking: bool = False  # a thinking block is valid only behind the prompt that it was made for
    thinking_opens_turn: bool = False  # each turn of tool calls must begin with its thinking block
    refuses_thinking: bool = False  # it thinks only when asked to, and otherwise takes no thinking blocks
    native_format: bool = False
    native_format_with_tools: bool = True


class _Changes(TypedDict, total=False):
    reads_blocks_of: frozenset[str]
    longest_call_id: int
    plain_names: bool
    text_only: bool
    unique_item_ids: bool
    closed_schemas: bool
    format_needs_strict_tools: bool
    tool_choices: tuple[tuple[str, object], ...]
    needs_content: bool
    system_first: bool
    alternates: bool
    takes_prefill: bool
    takes_forced_tool: bool
    binds_thinking: bool
    refuses_thinking: bool
    native_format: bool
    native_format_with_tools: bool


class Row(NamedTuple):
    pattern: str  # searched for in "api model-name", in lower case
    source: str
    facts: _Changes


_OPENAI: Final = r"^(azure-)?openai-(codex-)?chat"
_CLAUDE: Final = r"claude-(opus|sonnet|haiku)"
_CLAUDE_NEWEST: Final = r"claude-(fable|mythos)-(5-[1-9]\b|[6-9])"

TABLE: Final = (
    Row(
        _OPENAI,
        "openai 3.76, types of both APIs; langchain-openai 1.8, BaseChatOpenAI.bind_tools",
        {"reads_blocks_of": frozenset({"openai"}), "plain_names": True, "closed_schemas": True},
    ),
    Row(
        _OPENAI + " ",
        "openai 3.76, ChatCompletionToolMessageParam and chat.completions.parse",
        {"longest_call_id": 40, "text_only": True, "format_needs_strict_tools": True},
    ),
    Row(
        _OPENAI + "/responses ",
        "openai 3.76, ResponseInputItemParam",
        {"longest_call_id": 64, "unique_item_ids": True},
    ),
    Row(
        r" (gpt-4o(?!-2024-05|.*(audio|realtime|search))|gpt-4\.[1-9]|gpt-[5-9]|o1(?!-mini|-preview)|o[34]\b)",
        "langchain-openai 1.8, model profiles, which lack most dated names",
        {"native_format": True},
    ),
    Row(
        r"^anthropic",
        "langchain-anthropic 1.9, ChatAnthropic.bind_tools",
        {
            "reads_blocks_of": frozenset({"anthropic", "bedrock"}),
            "tool_choices": (("required", "any"), ("none", {"type": "none"})),
        },
    ),
    Row(
        r"^anthropic|claude",
        "anthropic 2.25, MessageCreateParams; langchain-anthropic 1.9, which refuses a second system prompt",
        {"longest_call_id": 64, "needs_content": True, "system_first": True},
    ),
    Row(
        rf"^anthropic.* ({_CLAUDE}-(4-[5-9]\b|[5-9])|claude-(fable|mythos))",
        "langchain-anthropic 1.9, model profiles",
        {"native_format": True},
    ),
    Row(
        rf"^anthropic-chat (claude-3|{_CLAUDE}-4)",
        "langchain-anthropic 1.9, which asks for thinking only if `thinking` or an effort is set",
        {"refuses_thinking": True},
    ),
    Row(
        rf"{_CLAUDE}-(4-[6-9]\b|[5-9])|claude-(fable|mythos)",
        "anthropic 2.25, MessageCreateParams, on prefill",
        {"takes_prefill": False, "alternates": True},
    ),
    Row(
        rf"claude-(opus|sonnet)-(5-[5-9]\b|[6-9])|{_CLAUDE_NEWEST}",
        "langchain-anthropic 1.9, ChatAnthropic.with_structured_output",
        {"takes_forced_tool": False},
    ),
    Row(
        rf"{_CLAUDE}-(5-[5-9]\b|[6-9])|{_CLAUDE_NEWEST}",
        "platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks",
        {"binds_thinking": True},
    ),
    Row(
        r"^chat-google-generative-ai|^vertexai",
        "langchain-google-genai 4.6, which finds a result by its id and drops a late system message",
        {
            "reads_blocks_of": frozenset({"google_genai", "google_vertexai"}),
            "longest_call_id": 64,
            "system_first": True,
        },
    ),
    Row(
        r"gemini",
        "langchain-google-genai 4.6, which refuses a prefill from Gemini 3.5 Flash-Lite on",
        {"needs_content": True, "alternates": True, "takes_prefill": False},
    ),
    Row(
        r"^(chat-google-generative-ai|vertexai) .*gemini-(2\.5|[3-9])(?!.*(image|tts|live))",
        "langchain-google-genai 4.6, model profiles",
        {"native_format": True},
    ),
    Row(
        r"gemini-[12]\b",
        "langchain-google-genai 4.6",
        {"takes_prefill": True, "native_format_with_tools": False},
    ),
)

KNOWN_BLOCK_FORMATS: Final = frozenset(
    {"anthropic", "bedrock", "bedrock_converse", "google_genai", "google_vertexai", "openai"}
)
"""Providers whose replies hold blocks that no other provider takes."""


@lru_cache(maxsize=256)
def _from_table(api: str, name: str) -> Facts:
    facts = Facts()
    for row in TABLE:
        if re.search(row.pattern, f"{api} {name}".lower()):
            facts = replace(facts, **row.facts)
    return facts


def facts_of(model: object, tools: Sequence[object] = (), settings: Mapping[str, object] = {}) -> Facts:
    """The tools and settings count because they can move an OpenAI client from one API to the other."""
    if isinstance(model, RunnableSequence):
        model = next((step for step in model.steps if hasattr(step, "_llm_type")), model)
    api = _text_attribute(model, "_llm_type")
    if "openai" in api and _uses_responses_api(model, tools, settings):
        api += "/responses"
    facts = _from_table(api, _text_attribute(model, "model_name", "model", "model_id"))

    profile = getattr(model, "profile", None)
    if isinstance(profile, dict):
        facts = replace(
            facts,
            native_format=bool(profile.get("structured_output", facts.native_format)),
            takes_forced_tool=facts.takes_forced_tool and profile.get("tool_choice") is not False,
            system_before_reply=bool(profile.get("mid_conversation_system_messages")),
        )
    if facts.needs_content:
        thinking = getattr(model, "thinking", None) or settings.get("thinking")
        if getattr(model, "reasoning_effort", None) or "reasoning_effort" in settings:
            facts = replace(facts, refuses_thinking=False)  # the client may turn thinking on for it
        if isinstance(thinking, dict) and thinking.get("type") in ("enabled", "adaptive"):
            # Claude's own setting. Source: langchain-anthropic 1.9, ChatAnthropic.bind_tools.
            facts = replace(
                facts,
                refuses_thinking=False,
                takes_forced_tool=False,
                takes_prefill=False,
                alternates=True,
                thinking_opens_turn=thinking["type"] == "enabled",
            )
    return facts


def _text_attribute(model: object, *names: str) -> str:
    for name in names:
        value = getattr(model, name, None)
        if isinstance(value, str):
            return value
    return ""


def _uses_responses_api(model: object, tools: Sequence[object], settings: Mapping[str, object]) -> bool:
    """Only the client knows, since it goes by a dozen options and by the model's name."""
    decide = getattr(model, "_use_responses_api", None)
    kinds = [tool if isinstance(tool, dict) and "type" in tool else {"type": "function"} for tool in tools]
    return decide is not None and decide({**settings, "tools": kinds}) is True
