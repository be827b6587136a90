"""Run graphs on a fleet of workers, with Temporal to schedule them.

A run is stored by `plait.runs`. This package decides where and when its attempts happen.

workflow         whose turn it is on a thread, and which lanes to run: ids and counts only
worker           the activity, which heartbeats for an attempt
attempts         one attempt at one lane of a run
lanes            the engine's executor, which stops where work can be spread
jobs             the runs that come from Python
workflow_client  handing a run to Temporal and following it, for the client and the server
for_server       the workers as `plait serve --temporal` sees them
"""

from plait.extras import require_extra

require_extra("temporal", "temporalio", "starlette")

from plait.runs.formats import RemoteError  # noqa: E402
from plait.temporal.client import Fleet, FleetGraph  # noqa: E402

__all__ = ["Fleet", "FleetGraph", "RemoteError"]
