import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

PROGRAM = """
import os, signal, sys, time
from bot.service.supervisor import Supervisor

def child():
    {}
    print(os.getpid(), flush=True)
    time.sleep(60)

sys.exit(Supervisor({{"child": child}}, stop_seconds=1, on_stop=lambda: None).run())
"""


@pytest.fixture
def supervise():
    started = []

    def start(first_line="pass"):
        command = [sys.executable, "-c", PROGRAM.format(first_line)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True))
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def test_a_child_that_dies_is_replaced(supervise):
    process = supervise()
    first = int(process.stdout.readline())
    os.kill(first, signal.SIGKILL)
    assert int(process.stdout.readline()) != first
    process.terminate()
    assert process.wait(30) == 0


def test_a_child_that_ignores_the_signal_to_stop_is_killed(supervise):
    process = supervise("signal.signal(signal.SIGTERM, signal.SIG_IGN)")
    process.stdout.readline()
    process.terminate()
    assert process.wait(30) == 0


def test_a_child_stops_when_the_supervisor_is_killed(supervise):
    process = supervise("signal.signal(signal.SIGTERM, lambda *_: sys.exit(print('stopped', flush=True)))")
    process.stdout.readline()
    process.kill()
    assert process.stdout.read() == "stopped\n"


def test_a_child_that_cannot_start_stops_the_supervisor(supervise):
    assert supervise("sys.exit(3)").wait(30) == 3
