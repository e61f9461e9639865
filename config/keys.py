"""An App's private key, in whatever form it survived being put into a variable."""

import base64
import re
import textwrap

_PEM = re.compile(r"-----BEGIN ((?:RSA )?PRIVATE KEY)-----(.*?)-----END \1-----", re.DOTALL)


def private_key_pem(typed: str) -> str:
    """Takes real or escaped line breaks, spaces in their place, quotes, and base64 of the whole file."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    if "PUBLIC KEY" in typed or typed.startswith("SHA256:"):
        raise ValueError("this is a public key or a fingerprint; use the .pem file that GitHub made for the App")
    if typed.lower().endswith(".pem"):
        raise ValueError("this is the name of a file; put it in GITHUB_PRIVATE_KEY_PATH")
    found = _PEM.search(typed) or _PEM.search(_from_base64(typed))
    if not found:
        raise ValueError("expected a whole .pem file, from BEGIN to END; a value of several lines needs quotes")
    body = textwrap.fill(re.sub(r"\\+[nr]|\s", "", found[2]), 64)
    pem = f"-----BEGIN {found[1]}-----\n{body}\n-----END {found[1]}-----\n"
    try:
        key = load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("the key is damaged or has a passphrase; copy the .pem file again") from None
    if not isinstance(key, RSAPrivateKey):
        raise ValueError("a GitHub App's key is an RSA key, and this is not")
    return pem


def _from_base64(typed: str) -> str:
    try:
        return base64.b64decode(re.sub(r"\\+[nr]", "", typed) + "==").decode()
    except ValueError:
        return ""
