"""`langgraph.graph.ui`: messages that tell a front end which component to draw."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar
from uuid import uuid4

from typing_extensions import TypedDict

from plait import get_config, get_stream_writer
from plait.engine.context import current_task
from plait.engine.pushing import push

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

__all__ = [
    "AnyUIMessage", "RemoveUIMessage", "UIMessage", "delete_ui_message", "push_ui_message", "ui_message_reducer",
]  # fmt: skip


class UIMessage(TypedDict):
    """Asks for the component `name` to be drawn with `props`."""

    type: Literal["ui"]
    id: str
    name: str
    props: dict[str, Any]
    metadata: dict[str, Any]


class RemoveUIMessage(TypedDict):
    """Asks for the component with this id to be taken away."""

    type: Literal["remove-ui"]
    id: str


AnyUIMessage: TypeAlias = UIMessage | RemoveUIMessage
MessageT = TypeVar("MessageT", UIMessage, RemoveUIMessage)


def _send(message: MessageT, state_key: str | None) -> MessageT:
    task = current_task("A UI message")
    get_stream_writer()(message)
    if state_key in task.run.layout.fields:  # a graph may stream them without keeping them
        push(task, [(str(state_key), message)])
    return message


def push_ui_message(
    name: str,
    props: dict[str, Any],
    *,
    id: str | None = None,
    metadata: dict[str, Any] | None = None,
    message: BaseMessage | None = None,
    state_key: str | None = "ui",
    merge: bool = False,
) -> UIMessage:
    """Send it to the `custom` stream now, and to the field `state_key` when the node ends."""
    config = get_config()
    about = {
        "merge": merge,
        "run_id": config.get("run_id"),
        "tags": config.get("tags") or None,
        "name": config.get("run_name"),
        **(metadata or {}),
    }
    if message is not None:
        about["message_id"] = message["id"] if isinstance(message, dict) else message.id
    return _send(
        UIMessage(type="ui", id=id or str(uuid4()), name=name, props=props, metadata=about), state_key
    )


def delete_ui_message(id: str, *, state_key: str = "ui") -> RemoveUIMessage:
    """Send a removal, in the way that `push_ui_message` sends a component."""
    return _send(RemoveUIMessage(type="remove-ui", id=id), state_key)


def ui_message_reducer(
    left: list[UIMessage] | UIMessage, right: list[AnyUIMessage] | AnyUIMessage
) -> list[UIMessage]:
    """Append new messages, replace or merge those whose id is known, and act on each removal."""
    by_id = {message["id"]: message for message in (left if isinstance(left, list) else [left])}
    for message in right if isinstance(right, list) else [right]:
        earlier = by_id.get(message["id"])
        if message["type"] == "remove-ui":
            if earlier is None:
                raise ValueError(f"No UI message has the id {message['id']!r}, so none can be deleted.")
            del by_id[message["id"]]
        elif earlier and message.get("metadata", {}).get("merge"):
            by_id[message["id"]] = {**message, "props": {**earlier["props"], **message["props"]}}
        else:
            by_id[message["id"]] = message
    return list(by_id.values())
