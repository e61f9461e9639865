"""A network namespace with nothing in it but loopback, since PR-Agent reaches for the network by default."""

import os
import subprocess
import sys
from collections.abc import Sequence

_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def become_isolated(command: Sequence[str]) -> None:
    """Replaces this process with the command. Returns only where the system gives no such namespace."""
    try:
        subprocess.run([*_ISOLATED, "true"], capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        print("No network namespace can be made here: only its settings keep PR-Agent offline.", file=sys.stderr)
    else:
        os.execvp(_ISOLATED[0], [*_ISOLATED, *command])
