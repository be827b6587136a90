"""The graph that every specialist runs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

import msgspec

from plait import END, START, Runtime, StateGraph
from plait.campaigns.data import Source
from plait.campaigns.memory import Memory, goals_from, new_learnings
from plait.campaigns.plan.plain import step_from, to_plain
from plait.campaigns.plan.steps import Analysis
from plait.campaigns.reader import Reader
from plait.campaigns.render.text import block_lines
from plait.campaigns.request import Request, account_of, iso, read_request
from plait.campaigns.specialists.bridge import step_for
from plait.campaigns.specialists.spec import Analysed, CannotAnswerError, Specialist
from plait.campaigns.state import DEFAULT_USER, Record, blank
from plait.campaigns.wording.advice import ALWAYS_URGENT
from plait.campaigns.wording.answer import compose, scope_label
from plait.campaigns.wording.voice import Voice, plural

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_BASIS = ("account", "currency", "title", "scope", "period", "sources", "caveats", "problem")
_PRIORITIES = ("low", "medium", "high")


def basis_of(account: Record) -> Record:
    """What one account's part of an answer rests on."""
    return {key: account[key] for key in _BASIS}


def rank(recommendations: Sequence[Record]) -> list[Record]:
    """Most money first. Accounts keep their order, since their currencies may differ."""
    accounts = list(dict.fromkeys(each["account"] for each in recommendations))
    ranked = sorted(recommendations, key=lambda r: (accounts.index(r["account"]), -r["money_at_stake"]))
    # Each specialist weighs money against its own total, but more money must never read as less urgent.
    floors: dict[str, str] = {}
    for index, each in reversed(list(enumerate(ranked))):
        priority = max(each["priority"], floors.get(each["account"], "low"), key=_PRIORITIES.index)
        ranked[index] = each | {"priority": priority}
        if each["kind"] not in ALWAYS_URGENT:
            floors[each["account"]] = priority
    return ranked


def recommendations_from(found: Analysed, agent: str, account: str, currency: str | None) -> list[Record]:
    return [
        {
            "priority": issue.priority(found.money),
            "action": issue.action,
            "reason": issue.message,
            "agent": agent,
        }
        | {"kind": issue.kind, "name": issue.name, "money_at_stake": issue.money_at_stake}
        | {"currency": currency, "account": account}
        for issue in found.issues
    ]


class _Nodes:
    def __init__(self, specialist: Specialist[Any], source: Source, model: "BaseChatModel | None") -> None:
        self.specialist, self.source, self.model = specialist, source, model

    def parse_query(self, state: Record) -> Record:
        request: Request = state.get("request") or read_request(
            state["query"], self.source, state.get("as_of")
        )
        update: Record = {"request": request, "campaign_id": None, "advertiser_id": None, "period": None}
        if len(request["subjects"]) == 1:
            (subject,) = request["subjects"]
            entities = {
                (e.level, e.name): e for e in self.source.entities() if e.account == account_of(subject)
            }
            if entity := entities.get((subject["level"], subject["name"])):
                owners = [entities.get(("advertiser", name)) for name in entity.parents.get("advertiser", ())]
                for each in filter(None, [*owners[:1], entity]):
                    update["advertiser_id" if each.level == "advertiser" else "campaign_id"] = (
                        each.id or each.name
                    )
        labels = [scope_label(scope["where"], account_of(scope)) for scope in request["scopes"]]
        update["period"] = request["scopes"][0]["period"] if labels else None
        return update | self._step(f"the question is about {'; '.join(labels) or 'nothing that is clear'}")

    def retrieve_memory(self, state: Record, runtime: Runtime[Any]) -> Record:
        """Targets always apply to what they name, however the question is worded."""
        kept = Memory(runtime.store, state.get("user_id", DEFAULT_USER)).all() if runtime.store else []
        targets = [
            each for each in [*kept, *new_learnings(state["query"], "question", 1.0)] if each["target"]
        ]
        readers = [Reader(self.source, state["request"], scope) for scope in state["request"]["scopes"]]
        learnings = [
            learning
            for learning in targets
            if any(
                goal.account == reader.account and (not goal.name or reader.touches(goal.level, goal.name))
                for goal in goals_from([learning], self.source)
                for reader in readers
            )
        ]
        step = self._step(f"applied {plural(len(learnings), 'stated target')}") if learnings else {}
        return {"relevant_learnings": learnings} | step

    def query_data(self, state: Record) -> Record:
        request, goals = state["request"], list(goals_from(state["relevant_learnings"], self.source))
        asked = step_for(self.specialist.name, request)
        accounts = [
            self._fetch(Reader(self.source, request, scope, goals, asked)) for scope in request["scopes"]
        ]
        tools = [self.specialist.fetch.__name__] if accounts else []
        step = self._step(f"ran {', '.join(tools) or 'no tool'}")
        return {self.specialist.data_field: {"accounts": accounts}, "tools_used": tools} | step

    def _fetch(self, reader: Reader) -> Record:
        try:
            data: Record = {"problem": None, "data": self.specialist.packed(self.specialist.fetch(reader))}
        except CannotAnswerError as problem:
            data = {"problem": str(problem)}
        period = reader.stated_period or reader.period() or reader.asked
        return {
            "account": str(reader.account),
            "currency": reader.account.currency,
            "title": self.specialist.title,
            "scope": scope_label(reader.where, reader.account),
            "step": to_plain(reader.step),
            "period": period and iso(period),
            "sources": reader.sources(),
            "caveats": reader.caveats,
            "shortfalls": list(dict.fromkeys(reader.shortfalls)),
            "short_names": reader.short_names(),
        } | data

    def analyze(self, state: Record) -> Record:
        specialist, data = self.specialist, state[self.specialist.data_field]
        accounts = sorted(
            map(self._analyze_account, data["accounts"]), key=lambda each: not each["confidence"]
        )
        answered = [account for account in accounts if not account["problem"]]
        update = {
            field: empty for field, empty in blank(specialist.state).items() if field in specialist.fields
        }
        for field, empty in update.items():
            if answered:
                joins = isinstance(empty, list)
                update[field] = (
                    [item for each in answered for item in each[field]] if joins else answered[0][field]
                )
        if answered and answered[0]["summary"]:
            update[specialist.data_field] = answered[0]["summary"] | data
        found = (
            f"found {plural(len(update['issues']), 'issue')}"
            if answered
            else "could not answer from this data"
        )
        return update | {"accounts": accounts} | self._step(found)

    def _analyze_account(self, data: Record) -> Record:
        result = basis_of(data) | {key: data[key] for key in ("step", "shortfalls")}
        if data["problem"]:
            return result | {"confidence": 0.0, "issues": [], "recommendations": []}
        specialist, voice = self.specialist, Voice(data["currency"], data["short_names"])
        step = cast(Analysis, step_from(data["step"]))
        found = specialist.analyze(specialist.unpacked(data["data"]), step, voice)
        result |= found.fields | {
            "issues": [
                asdict(issue) for issue in sorted(found.issues, key=lambda each: -each.money_at_stake)
            ],
            "recommendations": recommendations_from(
                found, specialist.name, data["account"], data["currency"]
            ),
            "blocks": msgspec.json.decode(msgspec.json.encode(found.blocks)),
            "lines": [line for block in found.blocks for line in block_lines(block)],
            "confidence": found.confidence,
            "caveats": list(dict.fromkeys([*data["caveats"], *found.caveats, *found.not_checked])),
            "summary": found.summary,
        }
        for field in specialist.fields:
            for record in result[field] if isinstance(result[field], list) else ():
                if isinstance(record, dict):
                    record |= {"account": data["account"], "currency": data["currency"]}
        return result

    def generate_recommendations(self, state: Record) -> Record:
        return {
            "recommendations": rank([r for account in state["accounts"] for r in account["recommendations"]])
        }

    def generate_response(self, state: Record) -> Record:
        if clarification := state["request"]["clarification"]:
            return {"findings": clarification, "response": clarification, "confidence": 0.0}
        accounts = state["accounts"]
        findings = "\n\n".join(f"{a['title']}: {a['scope']}\n{_words(a)}" for a in accounts)
        scores = [account["confidence"] for account in accounts if not account["problem"]]
        return {
            "findings": findings,
            "response": compose([findings], state["recommendations"], accounts, []),
            "confidence": round(sum(scores) / len(scores), 2) if scores else 0.0,
        }

    def _step(self, text: str) -> Record:
        return {"reasoning_steps": [f"{self.specialist.title}: {text}."]}


def _words(account: Record) -> str:
    if account["problem"]:
        return f"Cannot answer: {account['problem']}."
    return "\n".join([*account["shortfalls"], *account["lines"]])


def build_pipeline(specialist: Specialist[Any], source: Source, model: "BaseChatModel | None" = None) -> Any:
    """The uncompiled graph of `specialist`, reading from `source`."""
    nodes = _Nodes(specialist, source, model)
    steps = {
        "parse_query": nodes.parse_query,
        "retrieve_memory": nodes.retrieve_memory,
        "query_data": nodes.query_data,
        specialist.analysis_node: nodes.analyze,
        "generate_recommendations": nodes.generate_recommendations,
        "generate_response": nodes.generate_response,
    }
    graph: Any = StateGraph(specialist.state)
    for name, node in steps.items():
        graph.add_node(name, node)
    for before, after in zip([START, *steps], [*steps, END], strict=True):
        graph.add_edge(before, after)
    return graph
