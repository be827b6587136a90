"""`RemoteGraph`: a graph on a server, used like one in this process. It needs the `langgraph-sdk` package."""

from plait.compat.remote.graph import RemoteGraph
from plait.compat.remote.runs import RemoteException

__all__ = ["RemoteException", "RemoteGraph"]
