"""Keeping personal data away from the model, or out of what the agent says."""

import re
from collections.abc import Callable, Container, Sequence
from functools import partial
from hashlib import sha256
from typing import Annotated, Any, Final, Literal, NotRequired, TypeAlias, cast
from uuid import uuid4

from langchain_core.messages import AnyMessage

from plait.agents.history import last_exchange
from plait.agents.hooks import AgentMiddleware, HookResult, ToolResult
from plait.agents.requests import ModelCallResult, ModelRequest, ModelResponse, ToolCallRequest
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes
from plait.engine.ids import digest
from plait.engine.outcomes import Values, Write
from plait.engine.runtime import Runtime
from plait.errors import InvalidGraphError, PlaitError, suggest
from plait.graph.markers import PrivateStateAttr
from plait.middleware._calls import unstreamed
from plait.middleware._detectors import (
    DETECTORS,
    PIIMatch,
    detect_credit_card,
    detect_email,
    detect_ip,
    detect_mac_address,
    detect_url,
    masked,
)
from plait.middleware._handlers import ModelHandler, ToolHandler
from plait.middleware._options import check_choice
from plait.middleware._replies import cleaned_before_keeping, map_tool_messages
from plait.middleware._rewriting import rewrite_message, rewrite_value
from plait.types import ContextT, Overwrite

__all__ = [
    "PIIDetectionError", "PIIMatch", "PIIMiddleware", "detect_credit_card", "detect_email", "detect_ip",
    "detect_mac_address", "detect_url",
]  # fmt: skip


class PIIDetectionError(PlaitError):
    """The "block" strategy found something. The message leaves the values out; `matches` has them."""

    is_retryable = False

    def __init__(self, pii_type: str, matches: Sequence[PIIMatch]) -> None:
        super().__init__(pii_type, matches)
        self.pii_type, self.matches = pii_type, list(matches)

    def __str__(self) -> str:
        return f"Detected {len(self.matches)} instance(s) of {self.pii_type}, which is blocked."

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"


_FINGERPRINTS: Final = "pii_input_fingerprints"
_Fingerprints: TypeAlias = dict[str, list[str]]


class _ScreenedState(AgentState[Any]):
    # For each middleware, digests of the messages that it has passed, so that none is scanned twice.
    pii_input_fingerprints: NotRequired[Annotated[_Fingerprints, PrivateStateAttr]]


class PIIMiddleware(AgentMiddleware[_ScreenedState, ContextT, ResponseT]):
    """Redacts, masks, hashes or blocks one type of data.

    `pii_type` is "email", "credit_card", "ip", "mac_address" or "url", or any name with a `detector`: a
    regular expression, or a function from text to matches. Input, replies (tool-call arguments included)
    and tool results are cleaned before they are streamed or saved, so a checked reply arrives in one piece.

    >>> from plait import create_agent
    >>> from plait.middleware import PIIMiddleware
    >>> from plait.testing import ScriptedModel
    >>> agent = create_agent(ScriptedModel(["Noted."]), middleware=[PIIMiddleware("email")])
    >>> agent.invoke({"messages": "Write to shop@example.com"})["messages"][0].text
    'Write to [REDACTED_EMAIL]'
    """

    state_schema = _ScreenedState

    def __init__(
        self,
        pii_type: str,
        *,
        strategy: Literal["block", "redact", "mask", "hash"] = "redact",
        detector: Callable[[str], list[PIIMatch]] | str | None = None,
        apply_to_input: bool = True,
        apply_to_output: bool = False,
        apply_to_tool_results: bool = False,
    ) -> None:
        check_choice("strategy", strategy, "block", "redact", "mask", "hash")
        if detector is None and pii_type not in DETECTORS:
            raise InvalidGraphError(
                f"Unknown PII type {pii_type!r}, so it needs a detector. {suggest(pii_type, DETECTORS)}"
            )
        if isinstance(detector, str):
            self.detector: Callable[[str], Any] = partial(_spans_of, re.compile(detector))
        else:
            self.detector = detector or DETECTORS[pii_type]
        self.pii_type, self.strategy, self.apply_to_input = pii_type, strategy, apply_to_input
        self.apply_to_output, self.apply_to_tool_results = apply_to_output, apply_to_tool_results
        vars(self)["name"] = f"{type(self).name}[{pii_type}]"
        # A function may have changed since a thread was saved, so only this instance's passes count.
        self._rule = digest(strategy, uuid4() if callable(detector) else detector)
        kind = re.escape(pii_type)
        self._own_marks = re.compile(rf"\[REDACTED_{kind}\]|<{kind}_hash:[\da-f]{{8}}>", re.IGNORECASE)

    def _screen_input(self, writes: list[Write], values: Values) -> list[Write]:
        """Clean what a caller writes, before any checkpoint or stream has it. Blocked input changes nothing."""
        known = cast(_Fingerprints, {**values, **dict(writes)}.get(_FINGERPRINTS) or {})
        passed = dict.fromkeys(cast(_Fingerprints, values.get(_FINGERPRINTS) or {}).get(self.name, ()))
        is_known = {*passed, *known.get(self.name, ())}
        screened: list[Write] = []
        for name, value in writes:
            messages = value.value if isinstance(value, Overwrite) else value
            if name == "messages" and isinstance(messages, list):
                messages = [self._passed(message, is_known, passed, self._clean) for message in messages]
                value = Overwrite(messages) if isinstance(value, Overwrite) else messages
            if name != _FINGERPRINTS:
                screened.append((name, value))
        if passed or known:
            screened.append((_FINGERPRINTS, {**known, self.name: list(passed)}))
        return screened

    @both_modes
    async def abefore_model(self, state: _ScreenedState, runtime: Runtime[ContextT]) -> HookResult:
        """Catches what hooks have written, and what was saved before this middleware was added."""
        known, history = state.get(_FINGERPRINTS) or {}, state["messages"]
        before, now = set(known.get(self.name, ())), dict[str, None]()
        turn = max((place for place, message in enumerate(history) if message.type == "human"), default=0)
        # To block an earlier turn again would block every later one, so that is redacted instead.
        messages = [
            self._passed(message, before, now, self._clean if place >= turn else self._replace)
            for place, message in enumerate(history)
        ]
        update: dict[str, object] = {} if messages == history else {"messages": messages}
        if now.keys() != before:
            update[_FINGERPRINTS] = {**known, self.name: list(now)}
        return update or None

    def _passed(
        self, message: AnyMessage, known: Container[str], passed: dict[str, None], clean: Callable[[str], str]
    ) -> AnyMessage:
        """`message`, cleaned unless its fingerprint is `known`. Its fingerprint is added to `passed`."""
        is_screened = {"human": self.apply_to_input, "tool": self.apply_to_tool_results}
        if is_screened.get(message.type):
            if digest(self._rule, message.content) not in known:
                message = rewrite_message(message, clean)
            passed[digest(self._rule, message.content)] = None
        return message

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        if not self.apply_to_output:
            return await handler(request)
        with unstreamed(), cleaned_before_keeping(self._clean_response):
            return self._clean_response(await handler(request))

    def _clean_response(self, response: ModelResponse[ResponseT]) -> ModelResponse[ResponseT]:
        structured = rewrite_value(response.structured_response, self._clean)
        return ModelResponse([self._clean_message(message) for message in response.result], structured)

    @both_modes
    async def aafter_model(self, state: _ScreenedState, runtime: Runtime[ContextT]) -> HookResult:
        """Catches a reply that an outer wrapper made up, or took from a cache."""
        reply = last_exchange(state["messages"])[0] if self.apply_to_output else None
        if reply is None or (clean := self._clean_message(reply)) is reply:
            return None
        return {"messages": [clean if message is reply else message for message in state["messages"]]}

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        if not self.apply_to_tool_results:
            return await handler(request)
        with unstreamed():
            return map_tool_messages(await handler(request), self._clean_message)  # type: ignore[no-any-return]

    def _clean_message(self, message: Any) -> Any:
        return rewrite_message(message, self._clean)

    def _clean(self, text: str) -> str:
        if self.strategy != "block":
            return self._replace(text)
        if matches := self._matches(text):
            raise PIIDetectionError(self.pii_type, matches)
        return text

    def _replace(self, text: str) -> str:
        pieces, done = [], 0
        for match in self._matches(text):
            if match["start"] >= done:  # one that overlaps the last is covered by its replacement
                pieces += [text[done : match["start"]], self._replacement(match["type"], match["value"])]
            done = max(done, match["end"])
        return "".join(pieces) + text[done:]

    def _matches(self, text: str) -> list[PIIMatch]:
        marked = {place for mark in self._own_marks.finditer(text) for place in range(*mark.span())}
        matches = [
            PIIMatch(type=found.get("type", self.pii_type), value=text[start:end], start=start, end=end)
            for found in self.detector(text)
            if not marked.issuperset(range(start := found["start"], end := found["end"]))
        ]
        return sorted(matches, key=lambda match: (match["start"], -match["end"]))

    def _replacement(self, kind: str, value: str) -> str:
        if self.strategy == "hash":
            return f"<{kind}_hash:{sha256(value.encode(errors='replace')).hexdigest()[:8]}>"
        return masked(kind, value) if self.strategy == "mask" else f"[REDACTED_{kind.upper()}]"


def _spans_of(pattern: re.Pattern[str], text: str) -> list[dict[str, int]]:
    return [{"start": found.start(), "end": found.end()} for found in pattern.finditer(text)]
