"""The fake model's state, and its HTTP server."""

import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from config.settings import Settings
from tests.fakes.model import wire
from tests.fakes.model.dialects import DIALECTS, common
from tests.fakes.model.script import HANG_UP, Call, Http, Says, failure


class FakeModel:
    """Serves from the moment it is made, until `close` or the end of a `with` block."""

    def __init__(self, dialect="plain", *, latency=0.0, window=1_000_000):
        self.dialect = DIALECTS[dialect]
        self.latency = latency
        self.window = window
        self.models = None
        """The only names that it answers to, if set."""
        self.flaws = []
        self.answers = {"verifier": {"refuted": []}, "reporter": {"overview": "This change reworks a few functions."}}
        self.intercept = lambda call: None
        self.count = lambda call: min(call.tokens, self.window)
        """The prompt tokens that it reports, or None for no usage."""
        self.gate = threading.Event()
        """Clear it to keep every answer waiting."""
        self.gate.set()
        self.calls = []
        self.most_at_once = 0
        self._scripted = []
        self._lock = threading.Condition()
        self._waiting = 0
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._serve, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def close(self):
        self._closed.set()
        self.gate.set()
        threading.Thread(target=self._server.shutdown, daemon=True).start()  # it takes up to half a second to notice

    def _serve(self):
        with self._server:
            self._server.serve_forever()

    @property
    def env(self):
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "key-of-the-fake-model", "DIFFJURY_MODEL": "juror"}

    def settings(self, **changes):
        ours = {"openai_base_url": self.url, "openai_api_key": self.env["OPENAI_API_KEY"], "model": "juror"}
        return Settings(**ours | changes)

    def script(self, *answers, agent=None):
        """The next answers, each given once, to one agent or to any."""
        self._scripted += [(agent, answer) for answer in answers]

    def forget_script(self):
        self._scripted.clear()

    def of(self, agent):
        return [call for call in self.calls if call.agent == agent]

    def wait_for_calls(self, count=1, timeout=30):
        with self._lock:
            assert self._lock.wait_for(lambda: len(self.calls) >= count, timeout), f"only {len(self.calls)} calls came"

    def handle(self, call):
        with self._lock:
            self.calls.append(call)
            self._waiting += 1
            self.most_at_once = max(self.most_at_once, self._waiting)
            self._lock.notify_all()
        answer = self._answer(call)
        with self._lock:
            self._waiting -= 1
        call.ended, call.status = time.monotonic(), answer.status
        return replace(answer, headers=call.reply_headers | answer.headers) if call.reply_headers else answer

    def _answer(self, call):
        answer = self.intercept(call)
        if answer is None:
            answer = self._refusal(call) or self._next(call)
        if callable(answer):
            answer = answer(call)
        if isinstance(answer, Http):
            return answer
        self.gate.wait(120)
        self._closed.wait(self.latency)
        if isinstance(answer, dict):
            whole = wire.filled(call.schema, answer) if call.schema and self.dialect.obeys_format else answer
            answer = self.dialect.wrapping % json.dumps(whole, ensure_ascii=False)
        says = Says(answer) if isinstance(answer, str) else answer
        call.billed = (self.count(call) or 0) + wire.written(says)
        if call.path.endswith("/responses"):
            return wire.response(call, says, self.count(call))
        return wire.completion(call, says, self.dialect, self.count(call))

    def _refusal(self, call):
        routes = ("/chat/completions", "/embeddings", *(["/responses"] if self.dialect.has_responses else []))
        if not call.path.startswith(("/v1/", "/openai/")) or not call.path.endswith(routes):
            return Http(404, "404 page not found")
        if self.models is not None and call.model not in self.models:
            return failure(404, f"The model `{call.model}` does not exist", "model_not_found")
        if call.path.endswith("/embeddings"):
            return wire.embeddings(call.body["input"])
        if refusal := common(call) or self.dialect.refuse(call):
            return refusal
        tokens = call.tokens + (call.body.get("max_tokens", 0) if self.dialect.reserves_answer else 0)
        return self.dialect.overflow(self.window, tokens) if self.dialect.overflow and tokens > self.window else None

    def _next(self, call):
        if call.agent == "probe":
            words = re.findall(r"Checkpoint: (\w+)", call.prompt[-self.window * 7 // 2 :])
            return {"words": words} if words else Says('{"fi', finish="length")
        with self._lock:
            for position, (agent, _) in enumerate(self._scripted):
                if agent in (None, call.agent):
                    return self._scripted.pop(position)[1]
        return self.answers.get(call.agent, self.review)

    def review(self, call):
        """The planted flaws in the part of the prompt that fits the window."""
        read = call.prompt[-self.window * 7 // 2 :]
        found = [flaw for flaw in self.flaws if flaw.agent == call.agent and flaw.shown_in(read)]
        score = 5 if any(flaw.severity in ("critical", "high") for flaw in found) else 9
        return {"score": score, "summary": "Reworks a few functions.", "findings": [f.finding() for f in found]}


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # clients time out, and get killed
            super().handle()

    def do_GET(self):
        self.send(Http(200, {"object": "list", "data": [{"id": name} for name in self.server.model.models or ()]}))

    def do_POST(self):
        url, length = urlsplit(self.path), int(self.headers["Content-Length"])
        if len(data := self.rfile.read(length)) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.send(self.server.model.handle(Call(url.path, dict(parse_qsl(url.query)), headers, json.loads(data))))

    def send(self, answer):
        if answer is HANG_UP:
            raise ConnectionError
        data = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        blanks = int(answer.trickle / 0.02)
        self.send_response(answer.status)
        for name, value in ({"Content-Type": "application/json"} | answer.headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(blanks + len(data)))
        self.end_headers()
        for _ in range(blanks):
            self.wfile.write(b"\n")
            time.sleep(0.02)
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass
