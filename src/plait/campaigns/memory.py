"""What each user has told the analyst, kept in a Plait store."""

import hashlib
import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from plait.campaigns.state import Record
from plait.errors import PlaitError
from plait.store import BaseStore

_PAGE = 500
_MOST_RELEVANT = 5
_MIN_SIMILARITY = 0.3
_TOO_COMMON = frozenset(
    """
    a about account after again all also always am an and any are as at be because been before best but by campaign
    campaigns can could day did do does doing down each for from get give go going good had has have how i if in
    into is it its just last like many me month more most much must my need needs never new next no not now of on
    one only or other our out over per please s should show so some t tell than that the their them then there
    these they this those to too under up us very want was we week well were what when where which who why will
    with would year yesterday you your
    """.split()  # noqa: SIM905
)


def user_key(user_id: str) -> str:
    """A fixed-length key, so that no user's id can be a prefix of another's or break a namespace."""
    return hashlib.sha256(user_id.encode(errors="surrogatepass")).hexdigest()[:32]


def id_for(text: str) -> str:
    """Saying the same thing again replaces it."""
    return hashlib.sha256(" ".join(text.lower().split()).encode(errors="replace")).hexdigest()[:8]


def new_learning(content: str, source: str, confidence: float) -> Record:
    """A note. A target adds `target` and `targets` to it, and an alert rule adds `rule`."""
    return {
        "id": id_for(content),
        "content": content,
        "confidence": confidence,
        "source": source,
        "created": datetime.now(UTC).isoformat(),
        "target": None,
    }


class Memory:
    """One user's learnings. Each has `id`, `content`, `confidence`, `source`, `created` and `target`."""

    def __init__(self, store: BaseStore, user_id: str) -> None:
        self._store = store
        self._namespace = ("campaigns", "learnings", user_key(user_id))

    def add(self, learning: Record) -> None:
        """Keep `learning`, in place of any with its id."""
        self._store.put(self._namespace, learning["id"], learning)

    def all(self) -> list[Record]:
        """Oldest first."""
        found: list[Record] = []
        while page := self._store.search(self._namespace, limit=_PAGE, offset=len(found)):
            found += [dict(item.value) for item in page]
            if len(page) < _PAGE:
                break
        return sorted(found, key=lambda learning: learning["created"])

    def forget(self, learning_id: str) -> Record:
        """Remove the learning with this id and return it. An unknown id raises `PlaitError`."""
        item = self._store.get(self._namespace, learning_id)
        if item is None:
            raise PlaitError(f"No learning has the id '{learning_id}'. See `plait campaigns memory list`.")
        self._store.delete(self._namespace, learning_id)
        return dict(item.value)

    def change(self, keep: Iterable[Record], drop: Iterable[str]) -> None:
        for learning in keep:
            self.add(learning)
        for learning_id in drop:
            self._store.delete(self._namespace, learning_id)

    def relevant(self, text: str, keep: Callable[[Record], bool] = bool) -> list[Record]:
        """Learnings that share telling words with `text`; then any that the store finds close in meaning.

        They are the best few of those that `keep` accepts.
        """
        learnings, wanted = self.all(), terms_in(text)
        shared = [wanted & terms_in(learning["content"]) for learning in learnings]
        rarity = {
            term: math.log(1 + len(shared) / sum(term in s for s in shared)) for term in set().union(*shared)
        }
        scores = [sum(rarity[term] for term in terms) for terms in shared]
        ranked = sorted(range(len(scores)), key=lambda i: (scores[i], i), reverse=True)
        found = {learnings[i]["id"]: learnings[i] for i in ranked if scores[i]}
        if learnings and getattr(self._store, "index_config", None):
            found = {**found, **{each["id"]: each for each in self._similar(text, len(learnings))}}
        return list(filter(keep, found.values()))[:_MOST_RELEVANT]

    def _similar(self, text: str, count: int) -> list[Record]:
        items = self._store.search(self._namespace, query=text, limit=count)
        # Those that were kept before the store had an index have no score.
        if unembedded := [item for item in items if item.score is None]:
            for item in unembedded:
                self.add(dict(item.value))
            items = self._store.search(self._namespace, query=text, limit=count)
        return [dict(item.value) for item in items if (item.score or 0) >= _MIN_SIMILARITY]


def terms_in(text: str) -> set[str]:
    """The telling words of `text`, without their endings."""
    words = (word for word in re.findall(r"[^\W_]+", text.lower()) if word not in _TOO_COMMON)
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in words}
