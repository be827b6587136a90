"""The HTTP side, which all four APIs share."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from tests.ecosystem.providers import claude, gemini, openai_chat, openai_responses
from tests.ecosystem.providers.replies import Refused, as_reply

_APIS = {"/messages": claude, "/completions": openai_chat, "/responses": openai_responses, "Content": gemini}
_ERROR_TYPES = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}

MODELS = {
    "chat": (ChatOpenAI, {"model": "gpt-4.1"}),
    "responses": (ChatOpenAI, {"model": "gpt-5.4", "use_responses_api": True}),
    "claude": (ChatAnthropic, {"model": "claude-sonnet-4-5"}),
    "thinking claude": (
        ChatAnthropic,
        {"model": "claude-sonnet-4-5", "thinking": {"type": "enabled", "budget_tokens": 1024}},
    ),
    "newest claude": (ChatAnthropic, {"model": "claude-opus-5-5"}),
    "gemini": (ChatGoogleGenerativeAI, {"model": "gemini-3.6-flash"}),
}


class Providers(ThreadingHTTPServer):
    """A step of `script` is text, calls, a `Reply` or an HTTP status. `improvise(offer)` takes over at its end."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._models = {}
        self.reset()

    def reset(self):
        self.script, self.requests, self.refusals, self.improvise = [], [], [], None

    def model(self, kind, **options):
        """Clients are slow to make, so each is made once."""
        key = repr((kind, options))
        if key not in self._models:
            client, settings = MODELS[kind]
            common = {"base_url": self.url, "api_key": "dummy", "max_retries": 0, "max_tokens": 2048}
            self._models[key] = client(**common | settings | options)
        return self._models[key]


@contextmanager
def serving():
    with Providers() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def _error(status, message):
    return {"type": "error", "error": {"type": _ERROR_TYPES[status], "code": status, "message": message}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server, path = self.server, self.path.partition("?")[0]
        api = next(api for ending, api in _APIS.items() if path.endswith(ending))
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.requests.append(request)
        try:
            offer = api.check(request)
        except Refused as complaint:
            server.refusals.append(str(complaint))
            return self._send(400, _error(400, str(complaint)))
        step = server.script.pop(0) if server.script else server.improvise(offer)
        if isinstance(step, int):
            return self._send(step, _error(step, "Scripted."))
        reply = as_reply(step)
        if request.get("stream") or "stream" in path:
            return self._stream(list(api.events(request, reply)), reply.broken)
        return self._send(200, api.body(request, reply))

    def _start(self, status, headers):
        self.send_response(status)
        for header in {**headers, "connection": "close"}.items():
            self.send_header(*header)
        self.end_headers()

    def _send(self, status, body):
        data = json.dumps(body).encode()
        headers = {"content-type": "application/json", "content-length": len(data)}
        self._start(status, {**headers, "retry-after": "0.01"} if status == 429 else headers)
        self.wfile.write(data)

    def _stream(self, events, broken):
        self._start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        if broken:
            events = events[:-4] + ([_error(529, "Overloaded")] if broken == "error event" else [])
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if broken != "hanging up":
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
