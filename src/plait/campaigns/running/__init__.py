"""Running a plan: the only place where figures are computed."""

from plait.campaigns.running.steps import narrowed, run, run_query

__all__ = ["narrowed", "run", "run_query"]
