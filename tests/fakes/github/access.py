"""Who a request comes from, and what they may reach."""

import base64
import time

import jwt
from flask import g, request

from tests.fakes.github.hub import APP_ID, key_pair
from tests.fakes.github.records import Refusal, found


def credential():
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    return base64.b64decode(value).decode().partition(":")[2] if scheme.lower() == "basic" else value


def as_app():
    try:
        options = {"require": ["iat", "exp", "iss"], "verify_iss": False}
        claims = jwt.decode(credential(), key_pair().public_key(), ["RS256"], options=options)
    except jwt.PyJWTError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    if str(claims["iss"]) != str(APP_ID):
        raise Refusal(404, "Integration not found")
    if claims["exp"] > time.time() + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")


def grant():
    held = g.hub.grants.get(credential())
    if held is None or held.expires < time.time():
        raise Refusal(401, "Bad credentials")
    return held


def need(permission):
    """Such as "checks:write". An account can take a permission back from a token that is already out."""
    name, level = permission.split(":")
    if any(held.get(name) not in (level, "write") for held in (grant().permissions, grant().installation.permissions)):
        raise Refusal(403, "Resource not accessible by integration")


def reachable():
    held = grant()
    return list(held.installation.repositories.values()) if held.repositories is None else held.repositories


def repository(owner, name):
    """One that the token was not narrowed to does not exist, as far as it can tell."""
    wanted = f"{owner}/{name}".lower()
    return found(next((each for each in reachable() if each.full_name.lower() == wanted), None))
