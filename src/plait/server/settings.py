"""The sections of `langgraph.json` that set up a server. A key that is not here is refused by name."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

Minutes = Annotated[float, Meta(gt=0, le=10**8)]


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class Cors(Section):
    allow_origins: list[str] = []
    allow_origin_regex: str | None = None
    allow_methods: list[str] = field(default_factory=lambda: ["*"])
    allow_headers: list[str] = field(default_factory=lambda: ["*"])
    allow_credentials: bool = False
    expose_headers: list[str] = []
    max_age: int = 600


class HeaderPatterns(Section):
    """Names, in which `*` stands for any characters. Both spellings of each key are in use."""

    includes: list[str] = []
    excludes: list[str] = []
    include: list[str] = []
    exclude: list[str] = []

    def pick(self, headers: Mapping[str, str]) -> dict[str, str]:
        wanted, unwanted = self.includes + self.include, self.excludes + self.exclude
        if not wanted:
            return {}
        return {
            name: value
            for name, value in headers.items()
            if _matches(name, wanted) and not _matches(name, unwanted)
        }


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern.lower()) for pattern in patterns)


class Http(Section):
    app: Any = None  # a reference in the file, and the Starlette or FastAPI app once it has been loaded
    mount_prefix: Annotated[str, Meta(pattern=r"^(/[\w.~-]+)*/?$")] = ""
    cors: Cors = field(default_factory=Cors)
    configurable_headers: HeaderPatterns = field(default_factory=HeaderPatterns)
    logging_headers: HeaderPatterns = field(default_factory=HeaderPatterns)
    middleware_order: Literal["auth_first", "middleware_first"] = "middleware_first"
    enable_custom_route_auth: bool | None = None
    disable_assistants: bool = False
    disable_threads: bool = False
    disable_runs: bool = False
    disable_store: bool = False
    disable_mcp: bool = False
    disable_meta: bool = False
    disable_ui: bool = False
    disable_webhooks: bool = False
    disable_a2a: bool = False  # there are no such routes to begin with

    def serves(self, path: str) -> bool:
        """Whether the built-in route at `path` is turned on."""
        parts = path.strip("/").split("/")
        if "runs" in parts or "commands" in parts or "stream" in parts:
            return not self.disable_runs
        if parts[0] in ("", "static", "inspector"):  # the inspector reads assistants and threads
            return not (
                self.disable_ui or self.disable_meta or self.disable_threads or self.disable_assistants
            )
        if parts[0] in ("assistants", "threads", "store", "mcp"):
            return not getattr(self, f"disable_{parts[0]}")
        return parts[0] in ("ok", "health") or not self.disable_meta


class SignInCache(Section):
    cache_keys: Annotated[list[str], Meta(min_length=1)]
    ttl_seconds: Annotated[float, Meta(gt=0)] = 60
    max_size: Annotated[int, Meta(ge=1)] = 1000


class Security(Section, rename={"schemes": "securitySchemes"}):
    """What the OpenAPI document says about credentials."""

    schemes: dict[str, Any] = {}
    security: list[dict[str, list[str]]] = []
    paths: dict[str, dict[str, list[dict[str, list[str]]]]] = {}


class AuthSection(Section):
    path: str
    openapi: Security | None = None
    cache: SignInCache | None = None
    disable_studio_auth: bool = False  # no client is ever let past `auth`


class ThreadTtl(Section):
    default_ttl: Minutes | None = None
    strategy: Literal["delete", "keep_latest"] = "delete"
    sweep_interval_minutes: Minutes = 1
    sweep_limit: Annotated[int, Meta(ge=1)] = 10_000


class WebhookUrls(Section):
    allowed_domains: list[str] = []
    allowed_ports: list[int] | None = None
    require_https: bool = False
    max_url_length: int = 2048
    disable_loopback: bool = False


class Webhooks(Section):
    url: WebhookUrls = field(default_factory=WebhookUrls)
    headers: dict[str, str] = {}
    env_prefix: str = "LG_WEBHOOK_"


class Settings(Section):
    http: Http = field(default_factory=Http)
    auth: AuthSection | None = None
    thread_ttl: ThreadTtl = field(default_factory=ThreadTtl)
    webhooks: Webhooks = field(default_factory=Webhooks)
