"""A server for each file of tests, and sandboxes on it that end with their test."""

import pytest
from e2b_code_interpreter import Sandbox

from support.e2b import api, e2b_server, variables_for


@pytest.fixture(scope="module")
def shared_server():
    with e2b_server() as server:
        yield server


@pytest.fixture
def server(shared_server, monkeypatch):
    """The SDKs find it as a user's would, by three variables."""
    for name, value in variables_for(shared_server).items():
        monkeypatch.setenv(name, value)
    yield shared_server
    for left in api(shared_server, "GET", "/v2/sandboxes")[1]:
        api(shared_server, "DELETE", f"/sandboxes/{left['sandboxID']}")


@pytest.fixture
def sandbox(server):
    return Sandbox.create()
