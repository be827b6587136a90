"""The state of each graph. It holds only plain data, with dates as ISO text, so it can be stored or sent."""

from typing import Annotated, Any, TypedDict, cast

from plait.campaigns.plan.plain import Plain
from plait.reducers import append_to_list, merge_dicts

Record = dict[str, Any]
DEFAULT_USER = "default"


class Request(TypedDict):
    """The question as it was read."""

    plan: Plain | None
    """A `Plan`, from `plan.plain.to_plain`."""
    within: list[Plain]
    """The filters that hold where the question names nothing."""


class CommonState(TypedDict):
    """What every graph carries.

    session_id, user_id: whose conversation this is.
    as_of: the last day to count; None for the last complete day of data.
    request: the question as it was read: its `plan`, and the filters that it was asked `within`.
    relevant_learnings: what the user has said before that bears on the question.
    recommendations: `priority`, `action`, `reason` and `money_at_stake`, most money first in each account.
    confidence: 0 to 1, by how much data there was.
    tools_used, reasoning_steps: what was done for this question, in order.
    """

    session_id: str
    user_id: str
    as_of: str | None
    request: Request | None
    relevant_learnings: list[Record]
    recommendations: list[Record]
    confidence: float | None
    tools_used: Annotated[list[str], append_to_list]
    reasoning_steps: Annotated[list[str], append_to_list]


class ConductorState(CommonState):
    """The conductor's state.

    - `user_message` is the question, and `session_history` the latest exchanges of this session, oldest first.
    - `selected_agents` and `routing_reasoning` say which specialists the question needs, and why.
    - `agent_responses`, `agent_results` and `agent_metadata` have each specialist's text, its analysis fields, and
      its time, tools, periods, sources and caveats.
    - `model_notes` says where a model was used, and where its work was set aside.
    - `answer` is the answer as blocks of plain data, and `final_response` the same as text.
    """

    user_message: str
    session_history: list[Record]
    selected_agents: list[str]
    routing_reasoning: str | None
    agent_responses: Annotated[dict[str, str], merge_dicts]
    agent_results: Annotated[dict[str, Record], merge_dicts]
    agent_metadata: Annotated[dict[str, Record], merge_dicts]
    model_notes: Annotated[list[str], append_to_list]
    answer: Plain | None
    final_response: str | None


class SpecialistState(CommonState):
    """What the four specialists share.

    query: the question.
    campaign_id, advertiser_id: the one campaign asked about and its advertiser, by id or else by name.
    period: the first and last day asked about.
    use_model: has no effect, since a model works in the conductor alone.
    accounts: the analysis of each account, with its period, sources and caveats. Accounts are never added up:
        the list fields join their records, and the other fields describe the first account.
    issues: what needs attention: `kind`, `name`, `message`, `action` and `money_at_stake`.
    parts: the answer to each step, as plain data.
    findings: the body of the answer. response: that, with recommendations, period, source and caveats.
    """

    query: str
    campaign_id: str | None
    advertiser_id: str | None
    period: list[str] | None
    use_model: bool
    accounts: list[Record]
    issues: list[Record]
    model_notes: Annotated[list[str], append_to_list]
    parts: list[Plain]
    findings: str | None
    response: str | None


class PerformanceAgentState(SpecialistState):
    """`metrics` for the period, `trends` against the one before, `goals` with verdicts, `anomalies`,
    `drivers` of the main move, `over_time` if asked for, `breakdowns` by campaign or another column, and
    `insights` as sentences."""

    performance_data: Record | None
    metrics: Record | None
    trends: Record | None
    goals: list[Record]
    anomalies: list[Record]
    drivers: Record | None
    over_time: list[Record]
    breakdowns: list[Record]
    insights: list[str]


class BudgetAgentState(SpecialistState):
    """`budgets` paces each segment on its own. `budget_metrics`, `pacing_status`, `forecast` and the figures
    in `budget_data` describe the one with the most money at risk."""

    budget_data: Record | None
    budgets: list[Record]
    budget_metrics: Record | None
    pacing_status: str | None
    forecast: Record | None


class AudienceAgentState(SpecialistState):
    """`segments` has every segment with its verdict; the performers are those that the statistics support."""

    audience_data: Record | None
    segments: list[Record]
    top_performers: list[Record]
    bottom_performers: list[Record]
    summary_metrics: Record | None


class CreativeAgentState(SpecialistState):
    """As for audiences, with `size_performance`, and in `fatigue_indicators` each tired creative."""

    creative_data: Record | None
    creatives: list[Record]
    top_performers: list[Record]
    bottom_performers: list[Record]
    size_performance: list[Record]
    fatigue_indicators: list[Record]
    summary_metrics: Record | None


def blank(schema: type) -> Record:
    """Every field of `schema` before any node has run: lists and dicts empty, the rest None."""

    def empty(hint: Any) -> Any:
        origin = getattr(hint, "__origin__", None)
        return origin() if origin in (list, dict) else empty(origin) if origin else None

    return {field: empty(hint) for field, hint in schema.__annotations__.items()}


def _initial(schema: type, session_id: str, user_id: str, as_of: str | None, **inputs: Any) -> Any:
    return {**blank(schema), "session_id": session_id, "user_id": user_id, "as_of": as_of, **inputs}


def create_initial_conductor_state(
    user_message: str, session_id: str = "", user_id: str = DEFAULT_USER, as_of: str | None = None
) -> ConductorState:
    """The conductor's input. `as_of` is an ISO date, by default the last complete day of data."""
    return cast(
        ConductorState, _initial(ConductorState, session_id, user_id, as_of, user_message=user_message)
    )


def create_initial_performance_state(
    query: str, session_id: str = "", user_id: str = DEFAULT_USER, as_of: str | None = None
) -> PerformanceAgentState:
    """The input of the `performance_diagnosis` specialist, with every field that a node fills left empty."""
    state = _initial(PerformanceAgentState, session_id, user_id, as_of, query=query, use_model=True)
    return cast(PerformanceAgentState, state)


def create_initial_budget_state(
    query: str, session_id: str = "", user_id: str = DEFAULT_USER, as_of: str | None = None
) -> BudgetAgentState:
    """The input of the `budget_pacing` specialist, with every field that a node fills left empty."""
    state = _initial(BudgetAgentState, session_id, user_id, as_of, query=query, use_model=True)
    return cast(BudgetAgentState, state)


def create_initial_audience_state(
    query: str, session_id: str = "", user_id: str = DEFAULT_USER, as_of: str | None = None
) -> AudienceAgentState:
    """The input of the `audience_targeting` specialist, with every field that a node fills left empty."""
    state = _initial(AudienceAgentState, session_id, user_id, as_of, query=query, use_model=True)
    return cast(AudienceAgentState, state)


def create_initial_creative_state(
    query: str, session_id: str = "", user_id: str = DEFAULT_USER, as_of: str | None = None
) -> CreativeAgentState:
    """The input of the `creative_inventory` specialist, with every field that a node fills left empty."""
    state = _initial(CreativeAgentState, session_id, user_id, as_of, query=query, use_model=True)
    return cast(CreativeAgentState, state)
