"""What a script says, whichever API is to say it."""

import json
from dataclasses import dataclass
from uuid import uuid4


class Refused(Exception):
    """The provider would answer 400."""


def require(condition, complaint):
    if not condition:
        raise Refused(complaint)


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:12]}"


@dataclass
class Call:
    name: str
    args: dict
    id: str | None = None

    def arguments(self, cut):
        """Cut, `{"amount": 1000}` is `{"amount": 10`, which a forgiving parser accepts."""
        whole = json.dumps(self.args)
        return whole[:-3] if cut else whole


def call(name, /, **args):
    return Call(name, args)


@dataclass
class Reply:
    """`ending` is the provider's own word. With `cut`, the last call breaks off.

    A stream can be `broken` before its end, by "hanging up" or with an "error event".
    """

    text: str = ""
    calls: tuple = ()
    ending: str | None = None
    cut: bool = False
    broken: str | None = None

    def each_call(self):
        return [(call, call.arguments(self.cut and call is self.calls[-1])) for call in self.calls]


def as_reply(step):
    if isinstance(step, Reply):
        return step
    if isinstance(step, str):
        return Reply(step)
    return Reply(calls=step if isinstance(step, list) else [step])


@dataclass
class Offer:
    """What a request lets the model do."""

    tools: list
    forced: bool
    has_format: bool


def pieces(text):
    return [piece for piece in (text[:2], text[2:-3], text[max(2, len(text) - 3) :]) if piece]
