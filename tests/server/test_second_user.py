"""Bob can neither see nor touch anything of Ann's, by any route. A route that is not in the table fails the test."""

import json
from contextlib import closing
from typing import NamedTuple

import pytest

from plait.server import create_app
from tests.server.harness import CLUB, KEYS, Process, as_user
from tests.server.served import steps

pytestmark = pytest.mark.xdist_group("club")

SECRET = "only-for-ann"
THREAD, ASSISTANT, CRON = "/threads/{thread_id}", "/assistants/{assistant_id}", "/runs/crons/{cron_id}"
RUN, INSPECTED = f"{THREAD}/runs/{{run_id}}", f"/inspector{THREAD}"
ITEM = {"namespace": ["notes"], "key": SECRET}
ON_HERS = {"assistant_id": "notes", "input": {"log": ["more"]}, "if_not_exists": "create", "after_seconds": 0}
WITH_HERS = {"assistant_id": "<assistant_id>", "input": {"log": ["more"]}}
YEARLY = {"schedule": "0 0 1 1 *"}


class Try(NamedTuple):
    """A request about Ann's things. `<name>` in its body stands for one of her ids."""

    route: str
    body: object = None
    ids: dict = {}  # other ids for the path than the usual ones
    is_refused: bool = True  # otherwise Bob is answered, from what is his own


def apart(route, body=None):
    return Try(route, body, is_refused=False)


def command(method, **params):
    return Try(f"POST {THREAD}/commands", {"id": 1, "method": method, "params": params})


def mcp(path, method, **params):
    return apart(f"POST {path}", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


WAITING = {"thread_id": "<waiting_thread_id>", "run_id": "<waiting_run_id>"}
ALONE = {"thread_id": "<alone_thread_id>", "run_id": "<alone_run_id>"}
ABOUT_NOBODY = {"GET /ok", "GET /health", "GET /metrics", "GET /inspector/status"}
READS = [
    apart("GET /info"),
    apart("POST /assistants/search", {}),
    apart("POST /assistants/count", {}),
    Try(
        "POST /assistants", {"graph_id": "notes", "assistant_id": "<assistant_id>", "if_exists": "do_nothing"}
    ),
    *(
        Try(f"GET {ASSISTANT}{part}")
        for part in ("", "/graph", "/schemas", "/subgraphs", "/subgraphs/{namespace}")
    ),
    Try(f"POST {ASSISTANT}/versions", {}),
    apart("POST /threads/search", {"ids": ["<thread_id>"]}),
    apart("POST /threads/search", {"metadata": {"owner": "ann@club.test", "note": SECRET}}),
    apart("POST /threads/count", {"metadata": {"note": SECRET}}),
    Try("POST /threads", {"thread_id": "<thread_id>", "if_exists": "do_nothing"}),
    *(
        Try(f"GET {THREAD}{part}")
        for part in ("", "/state", "/state/{checkpoint_id}", "/history", "/runs", "/stream")
    ),
    Try(f"POST {THREAD}/state/checkpoint", {}),
    Try(f"POST {THREAD}/history", {}),
    Try(f"POST {THREAD}/stream/events", {"channels": ["values"], "since": 0}),
    command("state.get"),
    command("state.listCheckpoints"),
    *(Try(f"GET {RUN}{part}", ids=ids) for part in ("", "/join", "/stream") for ids in ({}, ALONE)),
    Try("GET /runs/{run_id}/stream", ids=ALONE),
    apart("POST /runs/crons/search", {}),
    apart("POST /runs/crons/count", {"thread_id": "<thread_id>"}),
    Try(f"GET {CRON}"),
    apart(f"GET /store/items?namespace=notes&key={SECRET}"),
    apart("POST /store/items/search", {}),
    apart("POST /store/namespaces", {}),
    mcp("/mcp", "tools/list"),
    mcp("/mcp/", "tools/call", name="Hers", arguments={"log": ["more"]}),
    apart("POST /runs/wait", {"assistant_id": "notes", "input": {"log": ["more"]}}),  # it lists the store
    Try(f"GET /inspector{ASSISTANT}/outline"),
    *(Try(f"GET {INSPECTED}/{part}") for part in ("timeline", "at-work")),
    *(Try(f"GET {INSPECTED}/{part}?checkpoint={{checkpoint_id}}") for part in ("state", "fork")),
    apart("POST /inspector/threads/digests", {"ids": ["<thread_id>"], "words": SECRET[:8]}),
]
CHANGES = [  # in an order in which Ann can make them all
    Try(f"PATCH {ASSISTANT}", {"name": "His"}),
    Try(f"POST {ASSISTANT}/latest", {"version": 1}),
    *(Try(f"POST /runs{part}", WITH_HERS) for part in ("", "/stream", "/wait")),
    Try("POST /runs/batch", [WITH_HERS]),
    Try("POST /runs/crons", WITH_HERS | YEARLY),
    Try(f"POST {THREAD}/runs/crons", {"assistant_id": "notes", **YEARLY}),
    Try(f"PATCH {CRON}", {"enabled": False}),
    Try(f"PATCH {THREAD}", {"metadata": {"owner": "bob@club.test"}, "ttl": {"ttl": 1}}),
    Try(f"POST {THREAD}/copy"),
    Try(f"POST {INSPECTED}/fork", {"checkpoint": "<checkpoint_id>", "values": {"log": []}, "run": ON_HERS}),
    Try(f"POST {THREAD}/state", {"values": {"log": ["his"]}, "as_node": "note"}),
    apart("POST /threads/prune", {"thread_ids": ["<thread_id>"], "strategy": "keep_latest"}),
    Try("POST /runs/batch", [ON_HERS | {"thread_id": "<thread_id>"}]),
    command("run.start", **ON_HERS),
    *(Try(f"POST {THREAD}/runs{part}", ON_HERS) for part in ("", "/stream", "/wait")),
    Try(f"POST {RUN}/cancel", ids=WAITING),
    Try("POST /runs/cancel", {"run_ids": ["<waiting_run_id>"]}),
    Try("POST /runs/cancel", {"thread_id": "<waiting_thread_id>", "status": "all"}),
    apart("POST /runs/cancel", {"status": "all"}),
    apart("PUT /store/items", ITEM | {"value": {}}),
    apart("DELETE /store/items", ITEM),
    Try(f"DELETE {RUN}"),
    Try(f"DELETE {CRON}"),
    Try(f"DELETE {THREAD}", ids=WAITING),
    apart("POST /threads/prune", {"thread_ids": ["<thread_id>"]}),
    Try(f"DELETE {ASSISTANT}?delete_threads=true"),
]


def test_every_route_is_in_the_table(tmp_path):
    routes = {
        f"{each.method} {each.path}" for each in create_app({"g": steps}, tmp_path / "plait.db").endpoints
    }
    assert routes == ABOUT_NOBODY | {each.route.partition("?")[0] for each in READS + CHANGES}


@pytest.fixture(params=["auth with filters", "auth without handlers", "keys", "replicas and workers"])
def deployment(request, tmp_path):
    """A server, and the headers of each of its two callers."""
    users = {name: as_user(name) for name in KEYS}
    if request.param == "auth with filters":
        yield request.getfixturevalue("club"), users
    elif request.param == "replicas and workers":
        yield request.getfixturevalue("club_fleet")[0], users
    else:
        settings, env = {"graphs": {"notes": f"{CLUB.parent}/club_graphs.py:notes"}}, {}
        if request.param == "keys":
            env = {"PLAIT_API_KEYS": ",".join(f"{name}:{secret}" for name, secret in KEYS.items())}
            users = {name: {"X-Api-Key": secret} for name, secret in KEYS.items()}
        else:
            settings["auth"] = {"path": f"{CLUB.parent}/club_auth.py:without_handlers"}
        (config := tmp_path / "langgraph.json").write_text(json.dumps(settings))
        server = Process(tmp_path / "plait.db", "--config", str(config), graphs=[], env=env)
        yield server.ready(), users
        server.kill()


def anns_things(http, ann):
    def post(path, **body):
        return http.post(path, json=body, headers=ann).raise_for_status().json()

    marked = {"metadata": {"note": SECRET, "owner": "ann@club.test"}}
    run = {"assistant_id": "notes", "input": {"log": [SECRET]}, **marked}
    thread, waiting = (post("/threads", **marked)["thread_id"] for _ in range(2))
    done, alone = post(f"/threads/{thread}/runs", **run), post("/runs", **run)
    for each in (done, alone):
        http.get(RUN.format_map(each) + "/join", headers=ann)
    assistant = post(
        "/assistants", graph_id="notes", name="Hers", description=SECRET, context={"tone": SECRET}
    )
    return {
        "assistant_id": assistant["assistant_id"],
        "thread_id": thread,
        "run_id": done["run_id"],
        "checkpoint_id": post(f"/threads/{thread}/state/checkpoint")["checkpoint"]["checkpoint_id"],
        "cron_id": post(f"/threads/{thread}/runs/crons", **run, **YEARLY)["cron_id"],
        "namespace": "inner",
        "waiting_thread_id": waiting,
        "waiting_run_id": post(f"/threads/{waiting}/runs", **run, after_seconds=3600)["run_id"],
        "alone_thread_id": alone["thread_id"],
        "alone_run_id": alone["run_id"],
    }


def send(http, attempt, ids, headers):
    """The status and the text. Of a thread's stream, which has no end, only the status."""
    filled = json.dumps([attempt.body, attempt.ids])
    for name, value in ids.items():
        filled = filled.replace(f"<{name}>", value)
    body, other_ids = json.loads(filled)
    method, path = attempt.route.split()
    request = http.build_request(method, path.format_map(ids | other_ids), json=body, headers=headers)
    with closing(http.send(request, stream=True)) as reply:
        is_endless = path.startswith(f"{THREAD}/stream") and reply.status_code == 200
        return reply.status_code, "" if is_endless else reply.read().decode()


def test_bob_can_neither_see_nor_touch_what_is_anns(deployment):
    server, users = deployment
    http, ann, bob = server.http, users["ann"], users["bob"]
    ids = anns_things(http, ann)

    def all_she_has():
        paths = [
            ASSISTANT,
            THREAD,
            f"{THREAD}/history",
            f"{THREAD}/runs",
            f"/store/items?namespace=notes&key={SECRET}",
        ]
        paths += ["/threads/{waiting_thread_id}/runs"]
        found = [http.get(path.format_map(ids), headers=ann).raise_for_status().json() for path in paths]
        crons = http.post("/runs/crons/search", json={"select": ["cron_id", "enabled"]}, headers=ann).json()
        return [*found, crons, http.post("/threads/count", headers=ann).json()]

    before = all_she_has()
    his = [send(http, attempt, ids, bob) for attempt in READS + CHANGES]
    for attempt, (status, text) in zip(READS + CHANGES, his, strict=True):
        assert SECRET not in text, attempt
        assert status in ((404, 409) if attempt.is_refused else (200, 204)), (attempt, text)
        assert send(http, attempt, ids, {})[0] == 401, attempt
    assert all_she_has() == before

    # The table means something only if the same requests work for her.
    for attempt, his_reply in zip(READS + CHANGES, his, strict=True):
        status, text = send(http, attempt, ids, ann)
        assert status in (200, 204), (attempt, text)
        assert '"type":"error"' not in text, (attempt, text)
        assert (status, text) != his_reply or attempt in CHANGES, attempt


def test_listening_to_an_id_before_ann_takes_it_shows_nothing(club):
    body = {"channels": ["values", "lifecycle"]}
    with club.http.stream(
        "POST", "/threads/soon-hers/stream/events", json=body, headers=as_user("bob")
    ) as stream:
        run = {"assistant_id": "notes", "input": {"log": [SECRET]}, "if_not_exists": "create"}
        assert SECRET in club.http.post("/threads/soon-hers/runs/wait", json=run, headers=as_user("ann")).text
        assert "data:" not in stream.read().decode()
