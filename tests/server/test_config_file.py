"""Each key of langgraph.json is obeyed or refused."""

import json

import pytest

from plait.cli.config_file import read_config_file
from plait.references import ProjectError
from tests.server.served import steps


@pytest.fixture
def read(tmp_path):
    def read(**settings):
        path = tmp_path / "langgraph.json"
        path.write_text(json.dumps({"graphs": {"_a": "a.py:graph"}, **settings}), encoding="utf-8-sig")
        return read_config_file(path)

    return read


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"auht": {"path": "a.py:auth"}}, "'auht'. Did you mean 'auth'"),
        ({"http": {"disable_stor": True}}, "'http.disable_stor'. Did you mean 'disable_store'"),
        ({"store": {"ttl": {"default": 5}}}, "'store.ttl.default'. Did you mean 'default_ttl'"),
        ({"graphs": {"a": {"path": "a.py:graph", "descripton": ""}}}, "Did you mean 'description'"),
        ({"auth": {"disable_studio_auth": True}}, "path"),
        ({"ui": {"a": "ui.tsx"}}, "'ui', which Plait cannot obey"),
        ({"checkpointer": {"path": "a.py:saver"}}, "'checkpointer.path'"),
        ({"checkpointer": {"serde": {"pickle_fallback": True}}}, "never unpickles"),
        ({"checkpointer": {"ttl": {"default_ttl": -1}}}, "default_ttl"),
        ({"http": {"disable_store": "yes"}}, "disable_store"),
        ({"http": {"cors": {"allow_origin_regex": "("}}}, "allow_origin_regex"),
        ({"http": {"mount_prefix": "api"}}, "mount_prefix"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_by_name(read, settings, message):
    with pytest.raises(ProjectError, match=message):
        read(**settings)


def test_comments_nulls_and_keys_for_images_ask_nothing(read):
    settings = read(
        **{
            "$schema": "x",
            "_comment": "x",
            "dockerfile_lines": ["RUN true"],
            "store": None,
            "encryption": None,
        },
        ui={"a": "ui.tsx"},
        checkpointer={"serde": {"pickle_fallback": False}},
        http={"//": "x", "disable_ui": True, "cors": None, "configurable-headers": {"include": ["X-Org-*"]}},
    )
    assert list(settings.graphs) == ["_a"]
    assert settings.http.configurable_headers.pick({"x-org-id": "1", "cookie": "2"}) == {"x-org-id": "1"}


REQUESTS = {
    "assistants": ("POST", "/assistants/search", {}),
    "threads": ("POST", "/threads/search", {}),
    "runs": ("POST", "/runs/wait", {"assistant_id": "steps", "input": {"log": []}}),
    "store": ("POST", "/store/namespaces", {}),
    "mcp": ("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping"}),
    "meta": ("GET", "/info", None),
    "ui": ("GET", "/", None),
    "health": ("GET", "/ok", None),
}


@pytest.mark.parametrize("group", ["assistants", "threads", "runs", "store", "mcp", "meta", "ui"])
def test_disabled_routes_are_closed(serve, group):
    http = serve({"steps": steps}, http={f"disable_{group}": True})
    answers = {name: http.request(method, path, json=body) for name, (method, path, body) in REQUESTS.items()}
    closed = {name for name, reply in answers.items() if reply.status_code != 200}
    assert closed == {group} | ({"ui"} if group in ("assistants", "threads", "meta") else set())
    if group != "meta":
        assert REQUESTS[group][1] not in http.get("/openapi.json").json()["paths"]


def test_a_mount_prefix_and_any_origin(serve):
    http = serve({"steps": steps}, http={"mount_prefix": "/api/", "cors": {"allow_origins": ["*"]}})
    reply = http.post("/api/threads", headers={"Origin": "https://anywhere.test"})
    assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, "*")
    assert [http.get(path).status_code for path in ("/ok", "/api/ok", "/info")] == [200, 200, 404]
