"""The analyst as one object: questions, briefs and memory over a source."""

import atexit
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from plait.campaigns.brief import Brief, make_briefs
from plait.campaigns.catalogue import catalogue_of
from plait.campaigns.conductor import build_conductor
from plait.campaigns.data import Source, for_client, open_workspace, plait_home
from plait.campaigns.memory import Memory, user_key
from plait.campaigns.plan.answer import Answer
from plait.campaigns.plan.days import parse_day
from plait.campaigns.plan.plain import to_plain
from plait.campaigns.plan.steps import Filter, Plan
from plait.campaigns.running import narrowed, run
from plait.campaigns.state import DEFAULT_USER, ConductorState, create_initial_conductor_state
from plait.campaigns.wording.answer import answer_of
from plait.checkpoint import InMemorySaver, SqliteSaver
from plait.errors import PlaitError
from plait.store import BaseStore, InMemoryStore, SqliteStore

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


@dataclass(frozen=True, slots=True)
class Step:
    """One line of `reasoning_steps`, as soon as the conductor's `node` has produced it."""

    node: str
    text: str


class Analyst:
    """Answers questions about `source`. Its memory is kept in `checkpointer` and `store`, if given.

    analyst = Analyst.open()
    print(analyst.ask("How is Spring pacing?")["final_response"])
    """

    def __init__(
        self,
        source: Source,
        *,
        model: "BaseChatModel | None" = None,
        checkpointer: Any = None,
        store: BaseStore | None = None,
    ) -> None:
        self.source, self._model = source, model
        self._store = InMemoryStore() if store is None else store
        checkpointer = InMemorySaver() if checkpointer is None else checkpointer
        self.conductor = build_conductor(source, model=model, checkpointer=checkpointer, store=self._store)

    @classmethod
    def open(
        cls,
        home: str | Path | None = None,
        *,
        source: Source | None = None,
        model: "BaseChatModel | None" = None,
        semantic: bool = False,
    ) -> "Analyst":
        """The analyst whose reports and memory live under `home`, by default `PLAIT_HOME`.

        `source` replaces the imported reports, as with a warehouse. `semantic` finds learnings by meaning.
        Its database stays open until the program ends.
        """
        index: Any = None
        if semantic:
            from plait.campaigns.embeddings import semantic_index

            index = semantic_index()
        folder = Path(home or plait_home())
        source = source or open_workspace(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PlaitError(f"Cannot use {folder} for data ({error.strerror}). Set PLAIT_HOME.") from None
        path = str(folder / "analyst.sqlite")
        saver, store = SqliteSaver(path), SqliteStore(path, index=index)
        atexit.register(saver.close)
        atexit.register(store.close)
        return cls(source, model=model, checkpointer=saver, store=store)

    def for_client(self, name: str) -> "Analyst":
        """This analyst, seeing only one client's data. An empty name stands for the imports without one."""
        source, saver = for_client(self.source, name), self.conductor.checkpointer
        return Analyst(source, model=self._model, checkpointer=saver, store=self._store)

    def ask(
        self,
        question: str,
        *,
        session_id: str | None = None,
        user_id: str = DEFAULT_USER,
        as_of: date | str | None = None,
        within: Sequence[Filter] = (),
    ) -> ConductorState:
        """The conductor's final state. Pass its `session_id` back to ask a follow-up.

        `within` narrows the question, unless it names items of that kind itself.
        """
        state: ConductorState = self.conductor.invoke(*_run(question, session_id, user_id, as_of, within))
        return state

    def stream(
        self,
        question: str,
        *,
        session_id: str | None = None,
        user_id: str = DEFAULT_USER,
        as_of: date | str | None = None,
        within: Sequence[Filter] = (),
    ) -> Iterator[Step | ConductorState]:
        """As `ask`, but yields each `Step` on the way, and the final state last."""
        state: Any = None
        arguments = _run(question, session_id, user_id, as_of, within)
        for mode, chunk in self.conductor.stream(*arguments, stream_mode=["updates", "values"]):
            if mode == "values":
                state = chunk
                continue
            for node, update in chunk.items():
                steps = (update or {}).get("reasoning_steps", [])
                yield from (Step(node, text) for text in getattr(steps, "value", steps))
        yield cast(ConductorState, {key: state[key] for key in ConductorState.__annotations__})

    def run(
        self,
        plan: Plan,
        *,
        user_id: str = DEFAULT_USER,
        as_of: date | str | None = None,
        within: Sequence[Filter] = (),
    ) -> Answer:
        """The answer to steps that were written by hand or by a model. Nothing is remembered."""
        plan = narrowed(replace(plan, as_of=plan.as_of or parse_day(as_of)), within)
        results = run(plan, self.source, learnings=self.memory(user_id).all())
        return answer_of(plan, results, catalogue_of(self.source))

    def forget_session(self, session_id: str, *, user_id: str = DEFAULT_USER) -> None:
        """Delete a conversation."""
        self.conductor.checkpointer.delete_thread(_thread(user_id, session_id))

    def brief(
        self, about: str = "", *, user_id: str = DEFAULT_USER, as_of: date | str | None = None
    ) -> list[Brief]:
        """One brief for each account, or for the campaign that `about` names. No model is involved."""
        return make_briefs(self.source, self.memory(user_id).all(), about, str(as_of) if as_of else None)

    def memory(self, user_id: str = DEFAULT_USER) -> Memory:
        """The user's targets, notes and alert rules, to list with `all()` or remove with `forget(id)`."""
        return Memory(self._store, user_id)


def _run(
    question: str, session_id: str | None, user_id: str, as_of: date | str | None, within: Sequence[Filter]
) -> tuple[Any, Any]:
    session_id = session_id or uuid.uuid4().hex[:12]
    question = question.encode(errors="replace").decode()  # A shell can pass bytes that are not text.
    state = create_initial_conductor_state(question, session_id, user_id, str(as_of) if as_of else None)
    state["request"] = {"plan": None, "within": [to_plain(each) for each in within]}
    return state, {"configurable": {"thread_id": _thread(user_id, session_id)}}


def _thread(user_id: str, session_id: str) -> str:
    return f"campaigns-{user_key(user_id)}-{session_id}"
