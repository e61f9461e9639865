"""Secrets made up at run time, so that none is committed."""

import base64
import random
import string
import textwrap

ALNUM = string.ascii_letters + string.digits


def noise(length, alphabet=ALNUM, seed=1):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def github_token(seed=1):
    return "ghp_" + noise(36, seed=seed)


def key_rows(seed=1, width=64, size=610):
    return textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(size)).decode(), width)


def pem(rows, label="RSA PRIVATE KEY"):
    return [f"-----BEGIN {label}-----", *rows, f"-----END {label}-----"]
