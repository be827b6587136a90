"""The graph that every specialist runs, on the steps of the plan that are its own.

A specialist's documented fields are filled for every question, so its analysis also runs behind a plain
figure. Its words are then left out of the answer.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import date
from typing import Any, cast

from plait import END, START, Runtime, StateGraph
from plait.campaigns.catalogue import Catalogue, catalogue_of
from plait.campaigns.data import Account, Source
from plait.campaigns.language.parser import parse
from plait.campaigns.memory import Memory
from plait.campaigns.plan.agents import AUDIENCE, AUDIENCE_COLUMNS, BUDGET, CREATIVE, PERFORMANCE, agent_for
from plait.campaigns.plan.days import Period, When, parse_day
from plait.campaigns.plan.plain import Plain, filter_from, part_from, plan_from, step_from, to_plain
from plait.campaigns.plan.results import Basis, CannotAnswerError, Refusal, Result
from plait.campaigns.plan.steps import (
    Analysis,
    Change,
    Compare,
    Diagnose,
    Figures,
    Filter,
    Pace,
    Peers,
    Plan,
    Query,
    Step,
    Unread,
)
from plait.campaigns.reader import Reader
from plait.campaigns.render.text import as_text, block_lines
from plait.campaigns.running import narrowed, run_query
from plait.campaigns.running.analyses import basis_of, findings_from, readers_for
from plait.campaigns.running.records import listed_fields
from plait.campaigns.specialists.recommendations import rank, recommendations_from
from plait.campaigns.specialists.spec import Specialist
from plait.campaigns.state import DEFAULT_USER, Record, Request, blank
from plait.campaigns.targets import StatedGoal, goals_in_force
from plait.campaigns.voice import Voice, plural
from plait.campaigns.wording.answer import NO_DATA, joined, part_of, scope_label
from plait.campaigns.wording.reading import filters_text

_BASIS = ("account", "currency", "title", "scope", "period", "sources", "caveats", "problem")


def basis_fields(account: Record) -> Record:
    """What one account's part of an answer rests on."""
    return {key: account[key] for key in _BASIS}


def read_question(
    question: str,
    source: Source,
    as_of: str | None,
    within: Sequence[Plain],
    previous: Plan | None = None,
    learnings: Callable[[], Sequence[Record]] = list,
) -> Plan:
    catalogue, day, in_view = catalogue_of(source), parse_day(as_of), list(map(filter_from, within))

    def goal_metrics() -> list[str]:
        known = learnings()
        return [
            goal.metric for each in catalogue.accounts for goal in goals_in_force(source, known, each, day)
        ]

    plan = parse(question, catalogue, previous, day, in_view, goal_metrics)
    return plan if catalogue.reports else replace(plan, unread=(Unread("", NO_DATA),))


def plan_in(request: Request) -> Plan:
    """The plan to run. The one in the request is as it was asked, which is what a follow-up edits."""
    return narrowed(plan_from(request["plan"] or {}), list(map(filter_from, request["within"])))


def _analysis_behind(step: Step, agent: str, catalogue: Catalogue) -> Analysis:
    """The specialist's usual analysis, on the items and days of `step`."""
    filters, when = getattr(step, "filters", ()), getattr(step, "when", When())
    if isinstance(step, Compare):
        named = [each for side in step.sides for each in side.filters]
        if len({each.column for each in named}) == 1 and all(
            len(side.filters) == 1 and not side.filters[0].exclude for side in step.sides
        ):
            filters = (
                *filters,
                Filter(named[0].column, tuple(sorted(set().union(*map(catalogue.matching, named))))),
            )
    metrics = tuple(key for key in getattr(step, "metrics", ()) if key in catalogue.metrics())
    if isinstance(step, Figures) and step.order and step.order.metric in catalogue.metrics():
        metrics = (step.order.metric, *metrics)
    if agent == BUDGET:
        return Pace(filters, when)
    if agent == PERFORMANCE:
        return Diagnose(
            "overview", metrics, filters, when, step.baseline if isinstance(step, Change) else When()
        )
    if agent == CREATIVE:
        return Peers("creatives", (), metrics, filters, when)
    cuts = [*getattr(step, "by", ()), *(each.column for each in filters)]
    assert agent == AUDIENCE
    return Peers(
        "audiences", tuple(column for column in AUDIENCE_COLUMNS if column in cuts), metrics, filters, when
    )


class _Nodes:
    def __init__(self, specialist: Specialist[Any], source: Source) -> None:
        self.specialist, self.source = specialist, source

    def _steps(self, state: Record) -> dict[int, Step]:
        """This specialist's steps, by their place in the plan. Asked something else, it does what it usually does."""
        plan, name = plan_in(state["request"]), self.specialist.name
        own = {position: step for position, step in enumerate(plan.steps) if agent_for(step) == name}
        if plan.unread:
            return {}
        return own or {
            0: _analysis_behind(plan.steps[0] if plan.steps else Diagnose(), name, catalogue_of(self.source))
        }

    def _analyses(self, state: Record) -> list[tuple[int | None, Analysis]]:
        """The analyses to run, each with its place in the plan, or with none if it only fills the fields."""
        steps = self._steps(state)
        asked: list[tuple[int | None, Analysis]] = [
            (n, step) for n, step in steps.items() if isinstance(step, Analysis)
        ]
        return asked or [
            (None, _analysis_behind(step, self.specialist.name, catalogue_of(self.source)))
            for step in list(steps.values())[:1]
        ]

    def _readers(self, state: Record, step: Analysis) -> list[Reader]:
        learnings = state.get("relevant_learnings") or []
        return readers_for(step, catalogue_of(self.source), plan_in(state["request"]).as_of, learnings)

    def parse_query(self, state: Record) -> Record:
        request: Request = state.get("request") or {"plan": None, "within": []}
        if not request["plan"]:
            plan = read_question(state["query"], self.source, state.get("as_of"), request["within"])
            request = {"plan": to_plain(plan), "within": request["within"]}
        update: Record = {"request": request, "campaign_id": None, "advertiser_id": None, "period": None}
        catalogue, about = catalogue_of(self.source), "nothing that is clear"
        for _, step in self._analyses({"request": request})[:1]:
            about = filters_text(catalogue, step.filters)
            update |= self._ids(step.filters)
            if step.when and catalogue.days:
                period = step.when.ends(catalogue.days.start, plan_in(request).as_of or catalogue.days.end)
                update["period"] = [str(period.start), str(period.end)]
        return update | self._step(f"the question is about {about}")

    def _ids(self, filters: Sequence[Filter]) -> Record:
        named = [(each.column, value) for each in filters if not each.exclude for value in each.values]
        entities = {(entity.level, entity.name): entity for entity in self.source.entities()}
        if len(named) != 1 or not (entity := entities.get(named[0])):
            return {}
        owners = [entities.get(("advertiser", name)) for name in entity.parents.get("advertiser", ())]
        return {
            "advertiser_id" if each.level == "advertiser" else "campaign_id": each.id or each.name
            for each in filter(None, [*owners[:1], entity])
        }

    def retrieve_memory(self, state: Record, runtime: Runtime[Any]) -> Record:
        """Targets always apply to what they name, however the question is worded."""
        kept = Memory(runtime.store, state.get("user_id", DEFAULT_USER)).all() if runtime.store else []
        targets = [each for each in kept if each["target"]]
        offered = state | {"relevant_learnings": targets}
        try:
            steps = [step for _, step in self._analyses(state)] if targets else []
            goals = [
                goal for step in steps for reader in self._readers(offered, step) for goal in reader.goals()
            ]
            applied = {goal.learning for goal in goals if isinstance(goal, StatedGoal)}
        except CannotAnswerError:  # A plain figure may still be given, and be held against a target.
            applied = {each["id"] for each in targets}
        learnings = [each for each in targets if each["id"] in applied]
        step = self._step(f"applied {plural(len(learnings), 'stated target')}") if learnings else {}
        return {"relevant_learnings": learnings} | step

    def query_data(self, state: Record) -> Record:
        accounts = []
        for position, step in self._analyses(state):
            asked = {"position": position, "step": to_plain(step), "title": self.specialist.title}
            try:
                accounts += [asked | self._fetch(reader) for reader in self._readers(state, step)]
            except CannotAnswerError as problem:
                accounts.append(
                    asked | _described(Basis("", None, None)) | {"scope": "", "problem": str(problem)}
                )
        kinds = [f"run_{step.kind}" for step in self._steps(state).values() if isinstance(step, Query)]
        tools = list(dict.fromkeys([*kinds, *([self.specialist.fetch.__name__] if accounts else [])]))
        step_taken = self._step(f"ran {', '.join(tools) or 'no tool'}")
        return {self.specialist.data_field: {"accounts": accounts}, "tools_used": tools} | step_taken

    def _fetch(self, reader: Reader) -> Record:
        try:
            data: Record = {"problem": None, "data": self.specialist.packed(self.specialist.fetch(reader))}
        except CannotAnswerError as problem:
            data = {"problem": str(problem)}
        return (
            _described(basis_of(reader))
            | data
            | {
                "scope": scope_label(reader.where, reader.account),
                "shortfalls": reader.shortfalls,
                "short_names": reader.short_names(),
            }
        )

    def analyze(self, state: Record) -> Record:
        specialist, data = self.specialist, state[self.specialist.data_field]
        catalogue, as_of = catalogue_of(self.source), plan_in(state["request"]).as_of
        analysed = [self._analyze_account(each) for each in data["accounts"]]
        results = [
            (each["position"], result)
            for each, (_, result) in zip(data["accounts"], analysed, strict=True)
            if each["position"] is not None
        ]
        queries = {position: step for position, step in self._steps(state).items() if isinstance(step, Query)}
        results += [
            (position, result)
            for position, step in queries.items()
            for result in run_query(step, catalogue, as_of, state["relevant_learnings"])
        ]

        # The fields describe each account once, by the first analysis of it.
        firsts = {record["account"]: record for record, _ in reversed(analysed)}
        accounts = sorted(
            (record for record, _ in analysed if firsts[record["account"]] is record),
            key=lambda each: not each["confidence"],
        )
        answered = [account for account in accounts if not account["problem"]]
        figures = [step for step in queries.values() if isinstance(step, Figures)]
        if figures and specialist.name == PERFORMANCE:
            self._list_figures(figures[0], answered, as_of)
        update = self._fields_of(answered)
        if answered and answered[0]["summary"]:
            update[specialist.data_field] = answered[0]["summary"] | data
        parts = [part_of(catalogue, result, position) for position, result in results]
        found = f"found {plural(len(update['issues']), 'issue')}" if answered else "found no issue"
        outcome = found if any(part.about.confidence for part in parts) else "could not answer from this data"
        return update | {"accounts": accounts, "parts": list(map(to_plain, parts))} | self._step(outcome)

    def _fields_of(self, accounts: Sequence[Record]) -> Record:
        """A list field joins the records of all accounts, each marked with its own. The others are the first's."""
        empty = blank(self.specialist.state)
        fields = {field: empty[field] for field in self.specialist.fields}
        if not accounts:
            return fields
        for field in fields:
            if not isinstance(fields[field], list):
                fields[field] = accounts[0][field]
                continue
            for account in accounts:
                for record in (each for each in account[field] if isinstance(each, dict)):
                    record |= {"account": account["account"], "currency": account["currency"]}
                fields[field] += account[field]
        return fields

    def _list_figures(self, step: Figures, accounts: Sequence[Record], as_of: date | None) -> None:
        catalogue = catalogue_of(self.source)
        by_name: dict[str, Account] = {str(account): account for account in catalogue.accounts}
        if step.by in (("order",), ("campaign",)):
            return
        for record in accounts:
            for field, records in listed_fields(step, catalogue, by_name[record["account"]], as_of).items():
                record[field] = [*record[field], *records]

    def _analyze_account(self, data: Record) -> tuple[Record, Result]:
        step, basis = cast(Analysis, step_from(data["step"])), _basis_from(data)
        if data["problem"]:
            unanswered = {"confidence": 0.0, "issues": [], "recommendations": []}
            return basis_fields(data) | unanswered, Refusal(step, basis, data["problem"])
        specialist, voice = self.specialist, Voice(data["currency"], data["short_names"])
        found = specialist.analyze(specialist.unpacked(data["data"]), step, voice)
        findings = findings_from(step, basis, data["shortfalls"], found)
        record = (
            basis_fields(data)
            | found.fields
            | {
                "issues": [
                    asdict(issue) for issue in sorted(found.issues, key=lambda each: -each.money_at_stake)
                ],
                "recommendations": recommendations_from(
                    found, specialist.name, data["account"], data["currency"]
                ),
                "confidence": found.confidence,
                "caveats": list(findings.basis.caveats),
                "summary": found.summary,
            }
        )
        return record, findings

    def generate_recommendations(self, state: Record) -> Record:
        return {
            "recommendations": rank(
                [each for account in state["accounts"] for each in account["recommendations"]]
            )
        }

    def generate_response(self, state: Record) -> Record:
        parts = list(map(part_from, state["parts"]))
        answer = joined(plan_in(state["request"]), parts)
        blocks = [block for part in parts for block in part.blocks] or answer.blocks
        return {
            "findings": "\n".join(line for block in blocks for line in block_lines(block)),
            "response": as_text(replace(answer, method="")),
            "confidence": answer.confidence,
        }

    def _step(self, text: str) -> Record:
        return {"reasoning_steps": [f"{self.specialist.title}: {text}."]}


def _described(basis: Basis) -> Record:
    period = basis.period and [str(basis.period.start), str(basis.period.end)]
    return {
        "account": basis.account,
        "currency": basis.currency,
        "period": period,
        "sources": list(basis.sources),
        "caveats": list(basis.caveats),
    }


def _basis_from(data: Record) -> Basis:
    period = data["period"] and Period(*map(date.fromisoformat, data["period"]))
    return Basis(data["account"], data["currency"], period, tuple(data["sources"]), tuple(data["caveats"]))


def build_pipeline(specialist: Specialist[Any], source: Source) -> Any:
    """The uncompiled graph of `specialist`, reading from `source`."""
    nodes = _Nodes(specialist, source)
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
