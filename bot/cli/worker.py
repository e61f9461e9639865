"""`diffjury worker`: jobs only, with no port."""

import signal
from pathlib import Path

import click

from bot.cli.options import env_file_option
from bot.cli.service import starting


@click.command("worker")
@env_file_option
def command(env_file: Path | None) -> None:
    """Review pull requests that another process received."""
    with starting(env_file) as settings:
        from bot.queue.inbox import WakeupPipe
        from bot.service.process import run_worker
        from bot.service.runtime import Runtime

    stop = WakeupPipe()  # unlike an Event, it takes no lock, so a signal handler may use it

    def wait_for_stop() -> None:
        stop.wait(None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait for the drain

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.notify())
    run_worker(Runtime(settings), wait_for_stop)
