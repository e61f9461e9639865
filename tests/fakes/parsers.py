"""Parsers that misbehave. They are here so that a child process can import them."""

import os
import time
from pathlib import Path

from agents.files.parser_process import MEMORY_BYTES, in_child_process


@in_child_process
def spin():
    while True:
        pass


@in_child_process
def allocate():
    return len(bytearray(2 * MEMORY_BYTES))


@in_child_process
def sleep():
    time.sleep(600)


@in_child_process
def process_and_group():
    """The group's id is the server's."""
    return os.getpid(), os.getpgrp()


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
