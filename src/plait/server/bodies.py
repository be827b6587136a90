"""What requests may say. A field that is not here is refused by name."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from msgspec import UNSET, Meta, Struct, UnsetType, field

from plait.types import Durability

Json: TypeAlias = dict[str, Any]
Limit: TypeAlias = Annotated[int, Meta(ge=1, le=1000)]
Offset: TypeAlias = Annotated[int, Meta(ge=0, le=10**9)]
Name: TypeAlias = Annotated[str, Meta(max_length=2048, pattern=r"^[^\x00]*$")]
# Ids appear in paths and headers. One that a route has for a name could never be reached.
ThreadId: TypeAlias = Annotated[
    str, Meta(max_length=256, pattern=r"^(?!(search|count|prune|\.+)$)[^\x00-\x1f/]+$(?!\n)")
]
Short: TypeAlias = Annotated[str, Meta(max_length=256, pattern=r"^[^\x00]*$")]
Order: TypeAlias = Literal["asc", "desc"]
RunStatus: TypeAlias = Literal["pending", "running", "success", "error", "interrupted", "timeout"]
ThreadStatus: TypeAlias = Literal["idle", "busy", "interrupted", "error"]
Mode: TypeAlias = Literal[
    "values",
    "updates",
    "messages",
    "messages-tuple",
    "custom",
    "tasks",
    "checkpoints",
    "debug",
    "tools",
    "events",
]


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Selecting(Body):
    select: list[str] = []


class AssistantFilter(Body):
    metadata: Json = {}
    graph_id: str | None = None
    name: str = ""


class AssistantSearch(AssistantFilter):
    select: list[str] = []
    limit: Limit = 10
    offset: Offset = 0
    sort_by: Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"] = "created_at"
    sort_order: Order = "asc"


class AssistantCreate(Body):
    graph_id: str
    assistant_id: ThreadId | None = None
    name: Name = "Untitled"
    description: str | None = None
    config: Json = {}
    context: Json = {}
    metadata: Json = {}
    if_exists: Literal["raise", "do_nothing"] = "raise"


class AssistantPatch(Body):
    graph_id: str | None = None
    name: Name | None = None
    description: str | None = None
    config: Json | None = None
    context: Json | None = None
    metadata: Json = {}


class AssistantDeletion(Body):
    delete_threads: bool = False


class VersionSearch(Body):
    metadata: Json = {}
    limit: Limit = 10
    offset: Offset = 0


class VersionChoice(Body):
    version: Annotated[int, Meta(ge=1, le=10**9)]


class GraphQuery(Body):
    xray: Annotated[int, Meta(ge=0)] | bool = False


class SubgraphQuery(Body):
    recurse: bool = False


class Checkpoint(Body):
    thread_id: Name | None = None
    checkpoint_ns: Name | None = None
    checkpoint_id: Name | None = None
    checkpoint_map: dict[Name, Name] | None = None


class Send(Body):
    node: str
    input: Any = None


class Command(Body):
    update: Any = None
    resume: Any = None
    goto: str | Send | list[str | Send] | None = None


class SuperstepUpdate(Body):
    values: Any = None
    command: Command | None = None
    as_node: str | None = None


class Superstep(Body):
    updates: Annotated[list[SuperstepUpdate], Meta(min_length=1, max_length=1000)]


class Lifetime(Body):
    ttl: Annotated[float, Meta(gt=0, le=10**8)] | None = None  # in minutes; None is the server's default
    strategy: Literal["delete", "keep_latest"] | None = None


class ThreadCreate(Body):
    ttl: Lifetime | None = None
    thread_id: ThreadId | None = None
    metadata: Json = {}
    if_exists: Literal["raise", "do_nothing"] = "raise"
    supersteps: Annotated[list[Superstep], Meta(max_length=1000)] = []


class ThreadQuery(Body):
    include: list[Literal["ttl"]] = []


class ThreadPrune(Body):
    thread_ids: Annotated[list[Name], Meta(max_length=1000)]
    strategy: Literal["delete", "keep_latest"] = "delete"


class ThreadPatch(Body):
    ttl: Lifetime | None = None
    metadata: Json = {}


class ThreadFilter(Body):
    metadata: Json = {}
    values: Json = {}
    status: ThreadStatus | None = None
    ids: Annotated[list[Name], Meta(max_length=1000)] = []


class ThreadSearch(ThreadFilter):
    extract: Annotated[dict[str, Name], Meta(max_length=10)] = {}
    select: list[str] = []
    limit: Limit = 10
    offset: Offset = 0
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = "created_at"
    sort_order: Order = "desc"


class StateQuery(Selecting):
    subgraphs: bool = False


class StateLookup(StateQuery):
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


class StateEdit(Body):
    values: Any = None
    as_node: str | None = None
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    checkpoint_id: Name | None = None


class HistoryQuery(Body):
    limit: Limit = 10
    before: Name | None = None


class HistorySearch(Selecting):
    limit: Limit = 10
    before: Name | Json | None = None
    metadata: Json = {}
    checkpoint: Checkpoint = field(default_factory=Checkpoint)


class Config(Body):
    configurable: Json = {}
    metadata: Json = {}
    tags: Annotated[list[str], Meta(max_length=100)] = []
    recursion_limit: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    max_concurrency: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    run_name: str | None = None


class RunCreate(Body):
    assistant_id: str
    input: Any = None
    command: Command | None = None
    config: Config = field(default_factory=Config)
    context: Any = None
    metadata: Json = {}
    checkpoint: Checkpoint = field(default_factory=Checkpoint)
    checkpoint_id: Name | None = None
    stream_mode: Mode | list[Mode] | None = None
    stream_subgraphs: bool = False
    stream_resumable: bool = False  # every stream is
    strict_resume: bool = False  # every resume is
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    durability: Durability | None = None
    checkpoint_during: bool = True
    multitask_strategy: Literal["reject", "enqueue", "interrupt", "rollback"] = "enqueue"
    if_not_exists: Literal["create", "reject"] = "reject"
    on_disconnect: Literal["cancel", "continue"] = "continue"
    on_completion: Literal["delete", "keep"] | None = None
    after_seconds: Annotated[float, Meta(ge=0, le=10**9)] = 0
    webhook: str | None = None
    keep_partial: bool = False  # the reply that is being streamed, however the run is cancelled
    # These two are about LangSmith's own service, and change nothing in a run.
    feedback_keys: list[str] = []
    langsmith_tracer: Json = {}


class RunSearch(Selecting):
    limit: Limit = 10
    offset: Offset = 0
    status: RunStatus | None = None


class CancelQuery(Body):
    wait: bool = False
    action: Literal["interrupt", "rollback"] = "interrupt"
    keep_partial: bool = False
    reason: Name | None = None


class BulkCancel(Body):
    thread_id: Name | None = None
    run_ids: Annotated[list[Name], Meta(max_length=1000)] = []
    status: Literal["pending", "running", "all"] | None = None


class JoinQuery(Body):
    cancel_on_disconnect: bool = False


class StreamQuery(JoinQuery):
    stream_mode: list[Mode | Literal["lifecycle"]] = []
    namespace: list[str] = []  # the client leaves out other namespaces itself
    checkpoint_id: Name | None = None  # a hint that the client has the state up to there


class ThreadStreamQuery(Body):
    """Clients differ in what they call it."""

    stream_mode: list[Literal["run_modes", "lifecycle", "state_update"]] = []
    stream_modes: list[Literal["run_modes", "lifecycle", "state_update"]] = []


class CronPatch(Body):
    clearable: ClassVar = ("end_time",)

    schedule: Short | None = None
    timezone: Short | None = None
    end_time: datetime | UnsetType | None = UNSET
    enabled: bool | None = None
    metadata: Json = {}
    # What each run is asked for
    input: Any = None
    config: Config | None = None
    context: Any = None
    webhook: str | None = None
    interrupt_before: Literal["*"] | list[str] | None = None
    interrupt_after: Literal["*"] | list[str] | None = None
    on_run_completed: Literal["delete", "keep"] | None = None
    multitask_strategy: Literal["reject", "enqueue", "interrupt", "rollback"] | None = None
    stream_mode: Mode | list[Mode] | None = None
    stream_subgraphs: bool | None = None
    stream_resumable: bool | None = None
    checkpoint_during: bool | None = None
    durability: Durability | None = None


class CronCreate(CronPatch, kw_only=True):
    assistant_id: str
    schedule: Short


class CronFilter(Body):
    assistant_id: Name | None = None
    thread_id: Name | None = None
    enabled: bool | None = None
    metadata: Json = {}


class CronSearch(CronFilter):
    select: list[str] = []
    limit: Limit = 10
    offset: Offset = 0
    sort_by: Literal[
        "cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"
    ] = "created_at"
    sort_order: Order = "desc"


class ItemAddress(Body):
    namespace: list[str]
    key: str


class ItemPut(ItemAddress):
    value: Json
    index: bool | list[str] | None = None
    ttl: Annotated[float, Meta(gt=0, le=10**9)] | None = None


class ItemQuery(Body):
    namespace: str  # its labels, joined by periods
    key: str = ""
    refresh_ttl: bool | None = None


class ItemSearch(Body):
    namespace_prefix: list[str] = []
    filter: Json | None = None
    query: str | None = None
    limit: Limit = 10
    offset: Offset = 0
    refresh_ttl: bool | None = None


class NamespaceSearch(Body):
    prefix: list[str] = []
    suffix: list[str] = []
    max_depth: Limit | None = None
    limit: Limit = 100
    offset: Offset = 0
