"""Calling a chat model so that its provider accepts the request, and knowing what came back.

A thread is edited by hooks, cut by cancels and passed between models, and a provider answers 400 to
much of what results. The thread is saved, so one bad message would fail every later turn. Nothing
that edits a thread has to know a provider's rules, because each request is mended on its way out:

    ask (asking.py)
      make_acceptable (requests.py)    by the table in facts.py
        pairing.py, call_blocks.py     every call has one result, and all copies of a call agree
        content.py, turns.py           blocks and an order of roles that the provider takes
        thinking.py, options.py        signed reasoning; tool choice and strict schemas
      the model                        or its `astream`, by the shortcut in direct_stream.py
      classify (endings.py)            complete, cut short, paused, refused or empty

Mending changes only the copy that is sent. It is deterministic, and looks ahead as little as it can,
so the start of a prompt stays the same from call to call and the provider's cache goes on working.
"""

from plait.agents.models.asking import EmptyReplyError, ask
from plait.agents.models.configurable import resolved
from plait.agents.models.endings import Ending, classify
from plait.agents.models.requests import ModelCall, acceptable_messages, make_acceptable

__all__ = [
    "EmptyReplyError",
    "Ending",
    "ModelCall",
    "acceptable_messages",
    "ask",
    "classify",
    "make_acceptable",
    "resolved",
]
