"""A server that speaks E2B's API on loopback, and what points clients at it."""

import contextlib
import json
import struct
import sys

from support.serving import JSON, serving

KEY = "e2b_" + "5a" * 20
STREAM = {"Content-Type": "application/connect+json"}


@contextlib.contextmanager
def e2b_server(*flags):
    flags = ("--e2b", "--workers=1", f"--python-executable={sys.executable}", *flags)
    with serving(*flags, LLM_SANDBOX_TOKEN=KEY) as server:
        yield server


def options_for(server):
    """Return the keywords with which an SDK's calls go to this server."""
    url = f"http://127.0.0.1:{server.port}"
    return {"api_url": url, "sandbox_url": url, "api_key": KEY}


def variables_for(server):
    return {f"E2B_{name.upper()}": value for name, value in options_for(server).items()}


def api(server, method, path, body=None):
    return server.request(method, path, body and json.dumps(body), JSON | {"X-API-Key": KEY})


def create(server, **settings):
    """Make a sandbox without an SDK. Return the headers that open it."""
    status, made = api(server, "POST", "/v2/sandboxes", {"templateID": "base", **settings})
    assert status == 201, made
    return {"E2b-Sandbox-Id": made["sandboxID"], "X-Access-Token": made["envdAccessToken"]}


def envelope(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def messages_of(response):
    """Yield the messages of a Connect stream, as they come."""
    while head := response.read(5):
        yield json.loads(response.read(struct.unpack(">BI", head)[1]))
