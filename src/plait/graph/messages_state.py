"""The state of a plain conversation. Apart from the rest, because it imports langchain-core."""

from typing import Annotated

from langchain_core.messages import AnyMessage
from typing_extensions import TypedDict

from plait.reducers import add_messages


class MessagesState(TypedDict):
    """A state with one field, `messages`, which `add_messages` merges. Subclass it to add fields."""

    messages: Annotated[list[AnyMessage], add_messages]
