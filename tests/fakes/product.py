"""The real product, as a process of its own."""

import atexit
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import requests

DIFFJURY = Path(sys.executable).with_name("diffjury")
QUEUE_GAUGE = re.compile(r'^diffjury_queue_jobs\{state="(\w+)"\} (\S+)', re.MULTILINE)


def wait_for(condition, what, seconds=60, pause=0.02):
    """Returns what the condition returned."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds:g} s for {what}"
        time.sleep(pause)
    return result


def reserved_port():
    """A port that refuses connections, and that the system gives to no one else for as long as this process lives.

    It is bound but not listened on, so a server that names it and sets SO_REUSEADDR, as servers do, can have it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))  # BSD shares a port only between different addresses
    atexit.register(holder.close)
    return holder.getsockname()[1]


class Product:
    """`diffjury serve`, or `diffjury worker`. Its port and data outlast a restart; `env` is read at each start."""

    def __init__(self, folder, env, command="serve"):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.command, self.port, self.process = folder, command, reserved_port(), None
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "DIFFJURY_DATA_DIR": str(folder / "data"), **env}

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def log(self):
        path = self.folder / "log"
        return path.read_text(errors="replace") if path.exists() else ""

    def start(self):
        arguments = [DIFFJURY, self.command, *(["--port", str(self.port)] if self.command == "serve" else [])]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                arguments, env=self.env, cwd=self.folder, stdout=log, stderr=log, start_new_session=True
            )
        if self.command == "serve":
            wait_for(self._answers, "the server to start", 120, pause=0.1)

    def stop(self):
        """Lets it drain, and returns its exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """kill -9, for it and its children."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def get(self, path, **options):
        with requests.Session() as session:
            session.trust_env = False  # looking for a proxy costs more than the request
            return session.get(self.url + path, timeout=30, **options)

    def queue(self):
        """How many jobs are in each state, as an operator would see."""
        return {state: int(float(count)) for state, count in QUEUE_GAUGE.findall(self.get("/metrics").text)}

    def _answers(self):
        assert self.running, f"The server exited:\n{self.log[-4000:]}"
        with suppress(requests.RequestException):
            return self.get("/healthz").ok
