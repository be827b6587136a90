"""A project's `langgraph_sdk.Auth`: what its handlers are told, what they can say, and how it fails closed."""

from dataclasses import dataclass
from uuid import UUID

import pytest
from langgraph_sdk import Auth
from starlette.applications import Starlette
from starlette.authentication import SimpleUser
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.responses import JSONResponse
from starlette.routing import Route

from plait import START, StateGraph, create_agent
from plait.errors import PlaitError
from plait.middleware.response_cache import ResponseCacheMiddleware
from plait.server.grants import Grant
from plait.store import InMemoryStore, for_everyone
from plait.testing import ScriptedModel
from tests.server.harness import KEYS, as_user
from tests.server.served import Log, memory, steps

ANN, BOB = as_user("ann"), as_user("bob")
RUN = {"assistant_id": "steps", "input": {"log": []}}


@pytest.fixture
def auth():
    auth = Auth()

    @auth.authenticate
    async def by_name(authorization):
        return authorization.removeprefix("Bearer ")

    return auth


def answering(verdict):
    async def handler(ctx, value):
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    return handler


def authenticating(handler):
    auth = Auth()
    auth.authenticate(handler)
    return auth


@dataclass
class Member:
    identity: str
    is_authenticated: bool = True


class StarletteUser(SimpleUser):
    identity = "ann"  # older releases of Starlette leave this to a subclass


@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        ("ann", 200),
        ({"identity": 7}, 200),
        (Member("ann"), 200),
        (StarletteUser("ann"), 200),
        (Member("ann", is_authenticated=False), 401),
        (None, 401),
        (True, 401),
        ("", 401),
        ({"name": "ann"}, 401),
        (KeyError("s3cr3t"), 401),
        (AssertionError(), 401),
        (Auth.exceptions.HTTPException(403, "No."), 403),
        (Auth.exceptions.HTTPException(200), 401),
        (HTTPException(429), 429),
    ],
)
def test_only_a_user_with_an_identity_is_let_in(serve, outcome, status):
    def authenticate():
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    reply = serve({"steps": steps}, auth=authenticating(authenticate)).post("/threads")
    assert reply.status_code == status
    assert "s3cr3t" not in reply.text


def test_what_authenticate_can_ask_for(serve):
    told = {}

    async def authenticate(request, body, path, method, path_params, query_params, headers, authorization):
        told.update(locals(), raw=await request.body())
        return "ann"

    http = serve({"steps": steps}, auth=authenticating(authenticate))
    reply = http.post("/threads/t/runs/wait?unused=", json={**RUN, "if_not_exists": "create"}, headers=ANN)
    assert reply.json() == {"log": ["first", "second", "third"]}
    assert (told["method"], told["path"], told["path_params"]) == (
        "POST",
        "/threads/t/runs/wait",
        {"thread_id": "t"},
    )
    assert (told["body"]["input"], told["query_params"]) == ({"log": []}, {"unused": ""})
    assert (told["headers"][b"authorization"], told["authorization"]) == (b"Bearer ann", "Bearer ann")


@pytest.mark.parametrize(
    ("auth", "keys", "message"),
    [
        (Auth(), None, "@auth.authenticate"),
        (object(), None, "must name a langgraph_sdk.Auth"),
        (authenticating(lambda token: token), None, "takes 'token'"),
        (authenticating(lambda: "ann"), KEYS, "both set"),
    ],
)
def test_auth_that_cannot_work_stops_the_server(serve, auth, keys, message):
    with pytest.raises(PlaitError, match=message):
        serve({"steps": steps}, auth=auth, api_keys=keys)


@pytest.mark.parametrize(
    ("verdict", "status"),
    [
        (None, 200),
        (True, 200),
        ({"team": "red"}, 200),
        ({"team": "blue"}, 404),
        (False, 403),
        ({"team": {"$ne": "blue"}}, 403),
        ({"$or": []}, 403),
        ("yes", 403),
        (0, 403),
        (RuntimeError("oops"), 403),
        (AssertionError("Not yours."), 403),
    ],
)
def test_what_a_handler_says_about_another_users_thread(serve, auth, verdict, status):
    auth.on.threads.read(answering(verdict))
    http = serve({"steps": steps}, auth=auth)
    http.post("/threads", json={"thread_id": "t", "metadata": {"team": "red"}}, headers=ANN)
    assert http.get("/threads/t", headers=BOB).status_code == status
    assert http.delete("/threads/t", headers=BOB).status_code == 404  # no handler speaks of deleting


@pytest.mark.parametrize(
    ("filter", "allowed"),
    [
        ({"team": {"$eq": "red"}, "size": 1}, True),
        ({"size": True}, False),
        ({"missing": None}, False),
        ({"members": {"$contains": "ann"}}, True),
        ({"members": {"$contains": ["ann", "bob"]}}, True),
        ({"members": {"$contains": ["ann", "eve"]}}, False),
        ({"team": {"$contains": "r"}}, False),
        ({"$or": [{"team": "blue"}, {"size": 1}]}, True),
        ({"$and": [{"team": "blue"}, {"size": 1}]}, False),
    ],
)
def test_filters(filter, allowed):
    assert (
        Grant(filter=filter).allows("anyone", {"team": "red", "size": 1, "members": ["ann", "bob"]})
        is allowed
    )


def test_a_team_shares_a_thread(serve, auth):
    @auth.on
    async def by_membership(ctx, value):
        value.setdefault("metadata", {}).setdefault("started_by", ctx.user.identity)
        return {"members": {"$contains": ctx.user.identity}}

    http = serve({"memory": memory}, auth=auth)
    assert http.post("/threads", json={"metadata": {"members": ["bob"]}}, headers=ANN).status_code == 403
    http.post("/threads", json={"thread_id": "t", "metadata": {"members": ["ann", "bob"]}}, headers=ANN)
    for name in ("ann", "bob"):
        run = {"assistant_id": "memory", "input": {"log": [f"by {name}"]}}
        notes = http.post("/threads/t/runs/wait", json=run, headers=as_user(name)).json()["log"][-3]
        assert notes == [f"by {name}"]
    assert len(http.get("/threads/t/runs", headers=BOB).json()) == 2
    assert [each["thread_id"] for each in http.post("/threads/search", headers=BOB).json()] == ["t"]
    assert http.post("/threads/count", headers=as_user("eve")).json() == 0


def test_the_most_specific_handler_is_asked_and_may_edit_a_run(serve, auth):
    auth.on(answering(False))
    auth.on.threads(answering(None))
    told = []

    @auth.on.threads.create_run
    async def on_run(ctx, value):
        told.append((ctx.resource, ctx.action, type(value["run_id"]), value["kwargs"]["input"]))
        value["metadata"]["plan"] = "free"
        value["kwargs"]["context"]["colour"] = "chosen by the handler"

    http = serve({"memory": memory}, auth=auth)
    assert http.post("/assistants/search", headers=ANN).status_code == 403
    run = {"assistant_id": "memory", "input": {"log": ["a"]}, "if_not_exists": "create"}
    assert (
        http.post("/threads/t/runs/wait", json=run, headers=ANN).json()["log"][-1] == "chosen by the handler"
    )
    assert told == [("threads", "create_run", UUID, {"log": ["a"]})]
    assert http.get("/threads/t/runs", headers=ANN).json()[0]["metadata"] == {"plan": "free"}


def test_being_allowed_to_run_or_change_a_thread_does_not_show_it(serve, auth):
    auth.on.threads.create_run(answering(None))
    auth.on.threads.update(answering(None))
    http = serve({"steps": steps}, auth=auth)
    http.post("/threads/t/runs/wait", json={**RUN, "if_not_exists": "create"}, headers=ANN)
    assert http.post("/threads/t/runs/wait", json=RUN, headers=BOB).status_code == 404
    assert http.patch("/threads/t", json={}, headers=BOB).status_code == 404


def keys_in(http, headers):
    items = http.post("/store/items/search", headers=headers).json()["items"]
    return sorted((*item["namespace"], item["key"]) for item in items)


def note(http, name):
    run = {"assistant_id": "memory", "input": {"log": [f"by {name}"]}}
    return http.post("/runs/wait", json=run, headers=as_user(name)).json()


def test_a_store_handler_places_items_for_clients_and_graphs_alike(serve, auth):
    @auth.on.store
    async def under_the_user(ctx, value):
        value["namespace"] = (ctx.user.identity, *value["namespace"])

    http = serve({"memory": memory}, auth=auth)
    note(http, "ann")
    http.put("/store/items", json={"namespace": ["notes"], "key": "sent", "value": {}}, headers=BOB)
    assert note(http, "bob")["log"][1] == ["by bob", "sent"]
    assert keys_in(http, ANN) == [("ann", "notes", "by ann")]
    assert http.post("/store/namespaces", headers=BOB).json() == {"namespaces": [["bob", "notes"]]}


def test_a_store_that_is_closed_to_clients_works_in_graphs_for_each_user_apart(serve, auth):
    @auth.on.store
    async def only_the_board(ctx, value):
        return value["namespace"][:1] != ("notes",) and (
            bool(value["namespace"]) or ctx.user.identity == "eve"
        )

    http = serve({"memory": memory}, auth=auth)
    assert [note(http, name)["log"][1] for name in ("ann", "bob")] == [["by ann"], ["by bob"]]
    assert http.get("/store/items?namespace=notes&key=by ann", headers=ANN).status_code == 403
    http.put("/store/items", json={"namespace": ["board"], "key": "k", "value": {}}, headers=ANN)
    assert keys_in(http, as_user("eve")) == [("board", "k")]
    assert http.get("/store/items?namespace=plait-user:ann.notes&key=by ann", headers=BOB).status_code == 422


def test_a_store_action_that_the_handlers_leave_out_is_refused(serve, auth):
    auth.on.store.put(answering(None))
    reply = serve({"steps": steps}, auth=auth).get("/store/items?namespace=a&key=k", headers=ANN)
    assert (reply.status_code, "none for get" in reply.text) == (403, True)


@pytest.fixture(params=["keys", "auth"])
def two_callers(request, serve, auth):
    """Serves a graph, and runs it as Ann and then as Bob."""

    def run(graph, make_input):
        http = serve({"graph": graph}, **{"api_keys": KEYS} if request.param == "keys" else {"auth": auth})
        runs = {secret: {"assistant_id": "graph", "input": make_input(name)} for name, secret in KEYS.items()}
        return [
            http.post("/runs/wait", json=run, headers=as_user(secret)).json() for secret, run in runs.items()
        ]

    return run


@pytest.mark.parametrize("is_the_graphs", [True, False])
def test_a_store_in_a_variable_is_divided_and_what_was_loaded_stays_readable(two_callers, is_the_graphs):
    store = InMemoryStore()
    store.put(("facts",), "loaded", {"text": "at import"})

    def remember(state):
        name = state["log"][0]
        found = [sorted(item.key for item in store.search(())), store.get(("facts",), "loaded").value["text"]]
        store.put(("memories",), name, {})
        store.put(("facts",), "loaded", {"text": name})
        with for_everyone():
            store.put(("visitors",), f"{name} was here", {})
        return {"log": [*found, store.list_namespaces(), store.search(("facts",))[0].value["text"]]}

    graph = StateGraph(Log).add_node(remember).add_edge(START, "remember")
    _, bob = two_callers(graph.compile(store=store if is_the_graphs else None), lambda name: {"log": [name]})
    namespaces = [["facts"], ["memories"], ["visitors"]]
    assert bob["log"] == ["bob", ["ann was here", "loaded"], "at import", namespaces, "bob"]


def test_cached_responses_are_divided(two_callers):
    agent = create_agent(ScriptedModel(["for ann", "for bob"]), [], middleware=[ResponseCacheMiddleware()])
    results = two_callers(agent, lambda name: {"messages": ["the same question"]})
    assert [result["messages"][-1]["content"] for result in results] == ["for ann", "for bob"]


def test_sign_ins_are_cached_only_by_their_headers(serve):
    asked = []

    async def authenticate(authorization):
        asked.append(authorization)
        return authorization or f"guest {len(asked)}"

    http = serve({"steps": steps}, auth=authenticating(authenticate), cached=["authorization"])
    users = [http.get("/info", headers=headers).json()["user"] for headers in (ANN, ANN, BOB, {}, {})]
    assert users == ["Bearer ann", "Bearer ann", "Bearer bob", "guest 3", "guest 4"]


@pytest.mark.parametrize(
    ("order", "guards_own", "expected"),
    [("auth_first", True, "ann"), ("middleware_first", True, None), ("auth_first", None, None)],
)
def test_the_order_of_auth_and_a_projects_middleware(serve, order, guards_own, expected):
    seen = []

    def watching(app):
        async def watch(scope, receive, send):
            seen.append(scope["user"].identity if "user" in scope else None)
            await app(scope, receive, send)

        return watch

    async def echo(request):
        return JSONResponse(await request.json())

    app = Starlette(routes=[Route("/echo", echo, methods=["POST"])], middleware=[Middleware(watching)])
    settings = {"app": app, "middleware_order": order, "enable_custom_route_auth": guards_own}
    http = serve({"steps": steps}, auth=authenticating(lambda body: body.get("name")), http=settings)
    assert http.post("/echo", json={"name": "ann"}).json() == {"name": "ann"}
    assert seen == [expected]
    assert http.post("/echo", json={}).status_code == (401 if guards_own else 200)
    assert (http.post("/threads").status_code, http.get("/ok").status_code) == (401, 200)
