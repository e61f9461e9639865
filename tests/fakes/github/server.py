"""The fake on a loopback port: its routes, git's smart HTTP, and a bad day on request."""

import gzip
import random
import re
import socket
import subprocess
import threading
import time
import traceback
from contextlib import suppress

from flask import Flask, Response, g, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Rule
from werkzeug.serving import WSGIRequestHandler, make_server

from tests.fakes.github import access
from tests.fakes.github.creation import creation
from tests.fakes.github.git import capabilities
from tests.fakes.github.graph import graph
from tests.fakes.github.hub import Call, Hub
from tests.fakes.github.records import Refusal
from tests.fakes.github.rest import rest

FAULT_MESSAGES = {401: "Bad credentials", 404: "Not Found", 422: "Unprocessable Entity"}
FAULT_MESSAGES |= dict.fromkeys((403, 429), "You have exceeded a secondary rate limit.")


class Quiet(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log(self, *_):
        pass


class MatchOnly(Rule):
    def _compile_builder(self, *_):
        """Nothing here calls `url_for`, and compiling what it needs is most of the cost of a new fake."""
        return lambda *_: None


class FakeGitHub(Hub):
    """A context manager. It is laid out as Enterprise Server is, with the API under /api/v3."""

    def __enter__(self):
        self.dice = random.Random(0)
        self.app = app = Flask(__name__)
        app.url_rule_class = MatchOnly
        app.register_blueprint(rest)
        app.register_blueprint(graph)
        app.register_blueprint(creation)
        app.add_url_rule("/<owner>/<name>.git/info/refs", view_func=git_fetch)
        app.add_url_rule("/<owner>/<name>.git/git-upload-pack", view_func=git_fetch, methods=["POST"])
        app.before_request(self._admit)
        app.after_request(self._answer)
        app.register_error_handler(Exception, self._refuse)
        self._server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
        self.origin = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        threading.Thread(target=self._server.shutdown, daemon=True).start()  # it takes up to half a second to notice
        self._courier.shutdown(cancel_futures=True)

    def _admit(self):
        g.hub, g.route = self, f"{request.method} {request.path}"
        held, minting = self.grants.get(access.credential()), re.search(r"/installations/(\d+)/", request.path)
        g.installation = held.installation if held else minting and self.installations.get(int(minting[1]))
        time.sleep(self.latency)
        return self._misbehave(after=False)

    def _answer(self, response):
        response = self._misbehave(after=True) or response
        call = Call(g.route, response.status_code, request.get_json(silent=True))
        for witness in filter(None, (self, g.installation)):
            witness.calls.append(call)
        return response

    def _refuse(self, error):
        if isinstance(error, Refusal):
            return error.body, error.status, {"WWW-Authenticate": 'Basic realm="GitHub"'} if error.status == 401 else {}
        if isinstance(error, HTTPException):
            self.complaints.append(f"{g.route}: {error}")
            return {"message": error.name}, error.code
        self.complaints.append(f"{g.route}: {traceback.format_exc()}")
        return {"message": "Server Error"}, 500

    def _misbehave(self, after):
        if not (fault := self._draw_fault(after)):
            return None
        if fault.gate:
            fault.gate.wait(60)
        if fault.status is None:
            return None
        if fault.status == 0:
            with suppress(OSError):  # the caller may have been killed
                request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        response = jsonify(message=fault.message or FAULT_MESSAGES.get(fault.status, "Server Error"))
        response.status_code = fault.status or 499
        response.headers.update(fault.headers)
        return response

    def _draw_fault(self, after):
        with self.lock:
            for fault in [*(g.installation.faults if g.installation else ()), *self.faults]:
                due = fault.times > 0 and fault.after == after and re.search(fault.pattern, g.route)
                if due and self.dice.random() < fault.chance:
                    fault.times -= 1
                    return fault
        return None


def git_fetch(owner, name):
    access.need("contents:read")
    git, protocol = access.repository(owner, name).git, request.headers.get("Git-Protocol", "")
    command, env = ["upload-pack", "--stateless-rpc", git.folder], {"GIT_PROTOCOL": protocol}
    if request.method == "GET":
        if request.args.get("service") != "git-upload-pack":
            raise Refusal(403, "Write access to repository not granted.")
        if "version=2" in protocol:
            greeting = capabilities()
        else:
            greeting = b"001e# service=git-upload-pack\n0000" + git.run(*command, "--advertise-refs", env=env)
        return Response(greeting, content_type="application/x-git-upload-pack-advertisement")
    wants = gzip.decompress(request.data) if request.content_encoding == "gzip" else request.data
    try:
        pack = git.run(*command, stdin=wants, env=env)
    except subprocess.CalledProcessError as error:  # what it has to say about an unknown commit is in its output
        pack = error.stdout
    return Response(pack, content_type="application/x-git-upload-pack-result")
