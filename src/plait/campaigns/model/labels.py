"""Keeping the names in reports from a model. They are a client's business, and may hold instructions."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from plait.campaigns.voice import capital, one_line

LABEL = re.compile(r"\[N\d+\]")
T = TypeVar("T")


class Labels:
    """Swaps each name for a label such as [N1], and back. A name that the question holds is no secret."""

    def __init__(self, question: str) -> None:
        self._question = question.casefold()
        self._names: dict[str, str] = {}
        self._labels: dict[str, str] = {}

    def learn(self, names: Iterable[tuple[str, str]]) -> None:
        """`names` pairs each name with a way of writing it, such as a shortened one."""
        for name, written in names:
            if any(character.isalpha() for character in written):
                self._names |= dict.fromkeys((capital(one_line(written)), one_line(written), written), name)

    def hide(self, text: str, *, also_asked: bool = False) -> str:
        present = sorted((form for form in self._names if form in text), key=len, reverse=True)
        if not present:
            return text

        def label(match: re.Match[str]) -> str:
            form = match[0]
            if form not in self._names or (form.casefold() in self._question and not also_asked):
                return form
            return self._labels.setdefault(self._names[form], f"[N{len(self._labels) + 1}]")

        # References come first, so that a name such as "N1" or "F2" is not found inside one.
        return re.sub(
            rf"\[[FNS]\d+[^\]]*\]|(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w)", label, text
        )

    def reveal(self, text: str) -> str:
        """A label that was never given stays as it is."""
        names = {label: name for name, label in self._labels.items()}
        return LABEL.sub(lambda match: names.get(match[0], match[0]), text)

    def hide_in(self, value: T) -> T:
        return _each_text(value, self.hide)

    def reveal_in(self, value: T) -> T:
        return _each_text(value, self.reveal)


def _each_text(value: T, change: Callable[[str], str]) -> T:
    """Plain data with each of its texts changed, other than keys."""
    if isinstance(value, dict):
        return cast(T, {key: _each_text(item, change) for key, item in value.items()})
    if isinstance(value, list):
        return cast(T, [_each_text(item, change) for item in value])
    return cast(T, change(value)) if isinstance(value, str) else value
