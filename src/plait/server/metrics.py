"""Prometheus metrics. No label holds anything that a client chose."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from plait.runs.rows import RunRow


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "plait_requests", "API requests answered.", ["method", "route", "status"], registry=registry
        )
        self.unfinished = Gauge(
            "plait_runs_unfinished", "Runs queued or running, on all replicas.", registry=registry
        )
        self.executing = Gauge(
            "plait_runs_executing", "Runs that this replica is executing.", registry=registry
        )
        self.followers = Gauge(
            "plait_followers", "Requests that stream or wait for a run.", registry=registry
        )
        self._ended = Counter(
            "plait_runs", "Runs that ended on this replica.", ["graph", "status"], registry=registry
        )
        self._seconds = Histogram(
            "plait_run_seconds",
            "How long the last attempt at a run took.",
            ["graph"],
            buckets=(0.01, 0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300, 1800),
            registry=registry,
        )

    def run_ended(self, run: RunRow, seconds: float | None) -> None:
        self._ended.labels(run.graph_id, run.status).inc()
        if seconds is not None:
            self._seconds.labels(run.graph_id).observe(seconds)
