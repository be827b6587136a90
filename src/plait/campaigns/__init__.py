"""The campaign analyst: checked answers about pacing, performance, audiences and creatives.

    from plait.campaigns import Analyst

    print(Analyst.open().ask("How is Spring pacing?")["final_response"])

Names load on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plait.campaigns.analyst import Analyst, Step
    from plait.campaigns.brief import Brief
    from plait.campaigns.conductor import build_conductor, build_specialist
    from plait.campaigns.state import (
        AudienceAgentState,
        BudgetAgentState,
        ConductorState,
        CreativeAgentState,
        PerformanceAgentState,
        create_initial_audience_state,
        create_initial_budget_state,
        create_initial_conductor_state,
        create_initial_creative_state,
        create_initial_performance_state,
    )

__all__ = [
    "Analyst",
    "AudienceAgentState",
    "Brief",
    "BudgetAgentState",
    "ConductorState",
    "CreativeAgentState",
    "PerformanceAgentState",
    "Step",
    "build_conductor",
    "build_specialist",
    "create_initial_audience_state",
    "create_initial_budget_state",
    "create_initial_conductor_state",
    "create_initial_creative_state",
    "create_initial_performance_state",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in ("state", "conductor", "analyst"):
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
