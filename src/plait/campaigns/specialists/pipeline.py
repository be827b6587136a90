"""The graph that every specialist runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from plait import END, START, Runtime, StateGraph
from plait.campaigns.analysis.metrics import weight
from plait.campaigns.data import Source
from plait.campaigns.memory import Memory, goals_from, new_learnings
from plait.campaigns.plan.plain import to_plain
from plait.campaigns.reader import Reader
from plait.campaigns.request import Request, account_of, iso, read_request
from plait.campaigns.specialists.bridge import step_for
from plait.campaigns.specialists.spec import CannotAnswerError, Specialist
from plait.campaigns.state import DEFAULT_USER, Record, blank
from plait.campaigns.wording.answer import compose, scope_label
from plait.campaigns.wording.voice import Voice, plural

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_BASIS = ("account", "currency", "title", "scope", "period", "sources", "caveats", "problem")
_PRIORITIES = ("low", "medium", "high")
_HIGH_SHARE, _MEDIUM_SHARE = 0.05, 0.01
_ALWAYS_URGENT = ("stopped", "no_conversions", "not_delivering", "exhausted")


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
        if each["kind"] not in _ALWAYS_URGENT:
            floors[each["account"]] = priority
    return ranked


class _Nodes:
    def __init__(self, specialist: Specialist, source: Source, model: "BaseChatModel | None") -> None:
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
        update: Record = {"tools_used": [], "model_notes": []}
        asked = step_for(self.specialist.name, request)
        accounts = [
            self._fetch(Reader(self.source, request, s, goals, asked), state, update)
            for s in request["scopes"]
        ]
        step = self._step(f"ran {', '.join(dict.fromkeys(update['tools_used'])) or 'no tool'}")
        return {self.specialist.data_field: {"accounts": accounts}} | update | step

    def _fetch(self, reader: Reader, state: Record, update: Record) -> Record:
        data: Record = {"problem": None}
        try:
            calls = self.specialist.plan(reader)
            if self.model and state.get("use_model", True):
                from plait.campaigns.model.querying import query_with_model

                outcome = query_with_model(self.model, self.specialist, reader, state["query"])
                data |= outcome.data
                update["tools_used"] += [tool.__name__ for tool, _ in outcome.calls]
                calls = [call for call in calls if call not in outcome.calls]
                update["model_notes"].append(
                    f"{self.specialist.title}: {outcome.note(completed=bool(calls))}"
                )
            for tool, arguments in calls:
                update["tools_used"].append(tool.__name__)
                data |= tool(reader, **arguments)
        except CannotAnswerError as problem:
            data = {"problem": str(problem)}
        period = reader.period() or reader.asked
        return {
            "account": str(reader.account),
            "currency": reader.account.currency,
            "title": self.specialist.title,
            "scope": scope_label(reader.where, reader.account),
            "step": to_plain(reader.step),
            "question": reader.request["text"],
            "asked_metrics": reader.request["metrics"],
            "asked_period": reader.asked is not None,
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
        if answered and "data" in answered[0]:
            update[specialist.data_field] = answered[0]["data"] | data
        found = (
            f"found {plural(len(update['issues']), 'issue')}"
            if answered
            else "could not answer from this data"
        )
        return update | {"accounts": accounts} | self._step(found)

    def _analyze_account(self, data: Record) -> Record:
        result = basis_of(data) | {
            key: data[key] for key in ("step", "question", "shortfalls", "short_names")
        }
        if data["problem"]:
            return result | {"confidence": 0.0, "issues": []}
        result |= self.specialist.analyze(data)
        result["caveats"] = list(dict.fromkeys([*data["caveats"], *result["caveats"]]))
        voice = Voice(data["currency"], data["short_names"])
        for issue in result["issues"]:
            issue["message"], issue["action"] = self.specialist.explain(issue, voice)
            del issue["evidence"]
        result["issues"].sort(key=lambda issue: -issue["money_at_stake"])
        if "insights" in self.specialist.fields:
            lines = self.specialist.describe(result, voice)
            result["insights"] = [line.removeprefix("- ") for line in lines if not line.endswith(":")]
        for field in self.specialist.fields:
            for record in result[field] if isinstance(result[field], list) else ():
                if isinstance(record, dict):
                    record |= {"account": data["account"], "currency": data["currency"]}
        return result

    def generate_recommendations(self, state: Record) -> Record:
        recommendations = []
        for account in state["accounts"]:
            for issue in account["issues"]:
                share = issue["money_at_stake"] / (_money_in_scope(account) or 1)
                is_high = share >= _HIGH_SHARE or issue["kind"] in _ALWAYS_URGENT
                recommendations.append(
                    {
                        "priority": "high" if is_high else "medium" if share >= _MEDIUM_SHARE else "low",
                        "action": issue["action"],
                        "reason": issue["message"],
                        "agent": self.specialist.name,
                    }
                    | {key: issue[key] for key in ("kind", "name", "money_at_stake", "currency", "account")}
                )
        return {"recommendations": rank(recommendations)}

    def generate_response(self, state: Record) -> Record:
        if clarification := state["request"]["clarification"]:
            return {"findings": clarification, "response": clarification, "confidence": 0.0}
        notes: list[str] = []
        accounts = state["accounts"]
        findings = "\n\n".join(
            f"{a['title']}: {a['scope']}\n{self._words(a, state, notes)}" for a in accounts
        )
        scores = [account["confidence"] for account in accounts if not account["problem"]]
        return {
            "findings": findings,
            "response": compose([findings], state["recommendations"], accounts, []),
            "confidence": round(sum(scores) / len(scores), 2) if scores else 0.0,
            "model_notes": notes,
        }

    def _words(self, account: Record, state: Record, notes: list[str]) -> str:
        if account["problem"]:
            return f"Cannot answer: {account['problem']}."

        def draft(aliases: dict[str, str] | None = None) -> str:
            voice = Voice(account["currency"], account["short_names"], aliases)
            return "\n".join(self.specialist.describe(account, voice))

        text = None
        if self.model and state.get("use_model", True):
            from plait.campaigns.model.wording import word_with_model

            aliases: dict[str, str] = {}
            text, note = word_with_model(self.model, state["query"], draft(aliases), aliases)
            notes.append(f"{self.specialist.title}: {note}")
        # A right number can still be put in a wrong sentence, so the computed findings always follow.
        return "\n".join([*account["shortfalls"], *([text, "As computed:"] if text else []), draft()])

    def _step(self, text: str) -> Record:
        return {"reasoning_steps": [f"{self.specialist.title}: {text}."]}


def _money_in_scope(account: Record) -> float:
    if "budgets" in account:
        return float(
            sum(b["budget_metrics"]["total_budget"] for b in account["budgets"] if b["unit"] == "spend")
        )
    return weight(account.get("metrics") or account["summary_metrics"])


def build_pipeline(specialist: Specialist, source: Source, model: "BaseChatModel | None" = None) -> Any:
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
