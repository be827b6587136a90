"""How much a server takes on."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much a server takes on, for `create_app`. A request past a limit is refused, and changes nothing."""

    body_bytes: int = 16 << 20
    """The size of a request. Past it: 413."""
    nesting: int = 64
    """How deep the JSON of a request may go. Past it: 413."""
    values: int = 1 << 20
    """How many values the JSON of a request may hold. Each costs far more memory than its bytes. Past it: 413."""
    messages: int = 1 << 15
    """How many chat messages a request may give a graph. A one-word message costs 3 kB of memory. Past it: 413."""
    runs: int = 1000
    """Unfinished runs for each key or user, queued ones included. Past it: 429."""
    crons: int = 1000
    """Crons for each key or user. Past it: 429."""
    followers: int = 4000
    """Requests that stream or wait for a run, for each key or user on each replica. Past it: 429."""
    keep_events_seconds: float = 600
    """How long a finished run's events are kept, for clients that join or resume its stream."""
    drain_seconds: float = 25
    """How long a shutdown waits for runs: a fifth of it for them to end, the rest for their current step."""
