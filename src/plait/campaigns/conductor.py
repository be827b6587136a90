"""The conductor: reads a question, runs the specialists it needs in parallel, and joins their answers."""

import logging
import time
from dataclasses import asdict, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any

from plait import END, START, Overwrite, Runtime, Send, StateGraph
from plait.campaigns.data import Source, for_client
from plait.campaigns.memory import Memory
from plait.campaigns.pipeline import basis_fields, build_pipeline, read_question
from plait.campaigns.plan.agents import AGENTS, agent_for
from plait.campaigns.plan.answer import Answer, Block, Text
from plait.campaigns.plan.plain import filter_from, part_from, plan_from, to_plain
from plait.campaigns.plan.steps import Plan, Remember
from plait.campaigns.remembering import Reply, concerns, respond
from plait.campaigns.render.text import as_text
from plait.campaigns.specialists import SPECIALISTS
from plait.campaigns.specialists.recommendations import rank
from plait.campaigns.state import DEFAULT_USER, ConductorState, Record, blank
from plait.campaigns.voice import listing, one_line, plural
from plait.campaigns.wording.answer import joined
from plait.errors import PlaitError
from plait.reducers import append_to_list

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_HISTORY = 10
_PER_QUESTION = ("agent_responses", "agent_results", "agent_metadata", "tools_used", "model_notes")
_log = logging.getLogger(__name__)


class _WorkingState(ConductorState):
    """With the fields that only the conductor's own nodes read."""

    transcript: Annotated[list[Record], append_to_list]
    sections: Annotated[list[Record], append_to_list]
    reply: Record | None
    """What the message asked to be kept or forgotten, if it did."""
    opening: list[Record]
    """The `Text` blocks that a model puts before the computed ones."""


class _Nodes:
    def __init__(self, source: Source, model: "BaseChatModel | None") -> None:
        self.source, self.model = source, model
        self._graph_of = cache(self._compile_specialist)  # Most questions need only one of the four.

    def _compile_specialist(self, name: str) -> Any:
        # A specialist's rows are worth nothing once it has answered, so they are never checkpointed.
        return build_pipeline(SPECIALISTS[name], self.source).compile(name=name, checkpointer=False)

    def retrieve_context(self, state: Record, runtime: Runtime[Any]) -> Record:
        user, empty = state.get("user_id", DEFAULT_USER), blank(_WorkingState)
        own = [exchange for exchange in state.get("transcript", []) if exchange["user_id"] == user]
        history = own[-_HISTORY:]
        source = self._in_view((state.get("request") or {"within": []})["within"])
        learnings = []
        if runtime.store:
            memory = Memory(runtime.store, user)
            learnings = memory.relevant(state["user_message"], partial(concerns, source=source))
        step = f"Found {plural(len(history), 'earlier exchange')} and {plural(len(learnings), 'learning')}."
        return {
            "user_id": user,
            "session_history": history,
            "relevant_learnings": learnings,
            "reasoning_steps": Overwrite([step]),
            **{field: Overwrite(empty[field]) for field in (*_PER_QUESTION, "sections")},
        }

    def route_to_agents(self, state: Record, runtime: Runtime[Any]) -> Record:
        message, request = state["user_message"], state.get("request") or {"within": []}
        reply = self._reply(state, request["within"], runtime)
        consulted = None
        if reply and not reply.question:
            plan = Plan((Remember(message),))
        else:
            question = reply.question if reply else message
            previous = self._previous(state)
            learnings = Memory(runtime.store, state["user_id"]).all if runtime.store else list
            as_of = state.get("as_of")
            plan = read_question(question, self.source, as_of, request["within"], previous, learnings)
            if self.model and self.source.reports():
                from plait.campaigns.model.agent import consult
                from plait.campaigns.model.tools import Tools

                in_view = plan.in_view(map(filter_from, request["within"]))
                tools = Tools(self.source, learnings(), plan.as_of, in_view)
                consulted = consult(self.model, question, tools, plan, previous)
                plan = replace(consulted.plan, beyond_view=plan.beyond_view)
        kinds = {agent: [step.kind for step in plan.steps if agent_for(step) == agent] for agent in AGENTS}
        agents = [agent for agent in AGENTS if kinds[agent]]
        reasoning = "; ".join(f"{listing(dict.fromkeys(kinds[agent]))} calls for {agent}" for agent in agents)
        if not agents:
            reasoning = (
                "The message is about what to remember"
                if plan.steps
                else "Nothing in it is about campaign delivery"
            )
        return {
            "request": {"plan": to_plain(plan), "within": request["within"]},
            "reply": reply and asdict(reply),
            "selected_agents": agents,
            "routing_reasoning": f"{reasoning}.",
            "reasoning_steps": [*(consulted.trail if consulted else ()), f"{reasoning}."],
            "model_notes": [consulted.method] if consulted else [],
            "opening": [asdict(text) for text in consulted.opening] if consulted else [],
        }

    def _in_view(self, within: list[Record]) -> Source:
        """What is said while looking at one client is about that client."""
        for each in within:
            if each["column"] == "client" and len(each["values"]) == 1 and not each["exclude"]:
                return for_client(self.source, each["values"][0])
        return self.source

    def _reply(self, state: Record, within: list[Record], runtime: Runtime[Any]) -> Reply | None:
        learnings = Memory(runtime.store, state["user_id"]).all() if runtime.store else []
        earlier = [exchange["user_message"] for exchange in state["session_history"]]
        narrower = [filter_from(each) for each in within if each["column"] != "client"]
        reply = respond(state["user_message"], self._in_view(within), learnings, earlier, narrower)
        if reply and not runtime.store:
            return Reply(
                "I cannot remember anything here: this graph was given no store.", False, reply.question
            )
        return reply

    def _previous(self, state: Record) -> Plan | None:
        """The plan that a follow-up edits: the last that was answered, or one that has just asked which is meant."""
        previous, history = None, state["session_history"]
        for exchange in (each for each in history if each["selected_agents"]):
            if plain := exchange["request"].get("plan"):
                plan = plan_from(plain)
            else:  # Format 1 kept no plan, so its question is read again.
                plan = read_question(exchange["user_message"], self.source, None, [], previous)
            if not plan.unread:
                previous = plan
            elif exchange is history[-1]:
                previous = replace(previous or Plan(), unread=plan.unread)
        return previous

    def fan_out(self, state: Record) -> list[Send] | str:
        if not state["selected_agents"] or state["request"]["plan"]["unread"]:
            return "aggregate_responses"
        shared = {key: state.get(key) for key in ("session_id", "user_id", "as_of", "request")}
        task = {**shared, "query": state["user_message"]}
        return [Send("invoke_agents", {"agent": name, "task": task}) for name in state["selected_agents"]]

    def invoke_agents(self, job: Record) -> Record:
        name, started = job["agent"], time.perf_counter()
        specialist, error = SPECIALISTS[name], None
        result = blank(specialist.state) | job["task"]
        try:
            result = self._graph_of(name).invoke(result)
        except Exception as failure:  # The other specialists' answers are still worth having.
            _log.debug("The %s specialist failed", name, exc_info=True)
            error = one_line(f"{type(failure).__name__}: {failure}")[:300]
            text = f"{specialist.title}: this part failed and is left out ({error})."
            result |= {"findings": text, "response": text, "confidence": 0.0, "reasoning_steps": [text]}

        accounts = result["accounts"]
        fields = {field: result[field] for field in (*specialist.fields, "recommendations", "confidence")}
        if len(accounts) > 1:
            single = [field for field in specialist.fields if not isinstance(result[field], list)]
            fields["accounts"] = [
                {key: a.get(key) for key in ("account", "currency", *single)} for a in accounts
            ]
        metadata = {
            "seconds": round(time.perf_counter() - started, 3),
            "tools_used": result["tools_used"],
            "error": error,
            "bases": [basis_fields(account) for account in accounts],
        }
        return {
            "agent_responses": {name: result["response"]},
            "agent_results": {name: fields},
            "agent_metadata": {name: metadata},
            "sections": [
                {
                    "parts": result["parts"],
                    "learnings": result["relevant_learnings"],
                    "failure": error and result["response"],
                }
            ],
            **{key: result[key] for key in ("tools_used", "reasoning_steps", "model_notes")},
        }

    def aggregate_responses(self, state: Record) -> Record:
        reply, sections = state["reply"], state["sections"]
        plan = plan_from(state["request"]["plan"])
        parts = [part_from(part) for section in sections for part in section["parts"]]
        failures = [Text(section["failure"]) for section in sections if section["failure"]]
        answer = joined(plan, parts) if parts or plan.unread or not plan.steps else Answer()
        # A part that says it cannot answer takes nothing from the rest; one that failed does.
        answered = sum(bool(result["confidence"]) for result in state["agent_results"].values())
        confidence = round(answer.confidence * answered / (answered + len(failures) or 1), 2)

        applied = [each for section in sections for each in section["learnings"]]
        notes = [each for each in state["relevant_learnings"] if not (each["target"] or "rule" in each)]
        learnings = {each["id"]: each for each in [*applied, *notes]}
        blocks: list[Block] = [*(Text(**each) for each in state["opening"]), *answer.blocks, *failures]
        blocks += [Text(f"You told me: {one_line(note['content'])}") for note in notes if sections]
        if reply:
            blocks[:0] = map(Text, reply["text"].splitlines())
            confidence = confidence if state["selected_agents"] else float(reply["understood"])
        method = " ".join(state["model_notes"]) or answer.method
        answer = replace(answer, blocks=tuple(blocks), confidence=confidence, method=method)

        shown = next((part.about.shown for part in sorted(parts, key=lambda part: part.about.position)), ())
        return {
            "request": state["request"] | {"plan": to_plain(replace(plan, shown=shown))},
            "recommendations": rank(
                [each for result in state["agent_results"].values() for each in result["recommendations"]]
            ),
            "confidence": confidence,
            "relevant_learnings": list(learnings.values()),
            "answer": to_plain(answer),
            "final_response": as_text(answer),
        }

    def store_and_respond(self, state: Record, runtime: Runtime[Any]) -> Record:
        if runtime.store and (reply := state["reply"]):
            Memory(runtime.store, state["user_id"]).change(reply["keep"], reply["drop"])
        exchange = {
            key: state[key] for key in ("user_id", "user_message", "final_response", "selected_agents")
        }
        return {"transcript": [exchange | {"request": state["request"]}]}


def build_conductor(
    source: Source, *, model: "BaseChatModel | None" = None, checkpointer: Any = None, store: Any = None
) -> Any:
    """The compiled conductor. A `checkpointer` gives it conversations, and a `store` gives it learnings.

    conductor = build_conductor(open_workspace())
    conductor.invoke(create_initial_conductor_state("How is Spring pacing?"))["final_response"]
    """
    nodes = _Nodes(source, model)
    graph: Any = StateGraph(_WorkingState, input_schema=ConductorState, output_schema=ConductorState)
    for name in (
        "retrieve_context",
        "route_to_agents",
        "invoke_agents",
        "aggregate_responses",
        "store_and_respond",
    ):
        graph.add_node(name, getattr(nodes, name))
    graph.add_edge(START, "retrieve_context")
    graph.add_edge("retrieve_context", "route_to_agents")
    graph.add_conditional_edges("route_to_agents", nodes.fan_out, ["invoke_agents", "aggregate_responses"])
    graph.add_edge("invoke_agents", "aggregate_responses")
    graph.add_edge("aggregate_responses", "store_and_respond")
    graph.add_edge("store_and_respond", END)
    return graph.compile(name="conductor", checkpointer=checkpointer, store=store)


def build_specialist(
    name: str, source: Source, *, model: "BaseChatModel | None" = None, store: Any = None
) -> Any:
    """One specialist as a compiled graph of its own, such as "budget_pacing".

    It calls no model, whatever `model` is: a model plans and words answers in the conductor alone.
    """
    if name not in SPECIALISTS:
        raise PlaitError(f"There is no specialist called '{name}'. Choose from: {', '.join(SPECIALISTS)}.")
    return build_pipeline(SPECIALISTS[name], source).compile(name=name, store=store)
