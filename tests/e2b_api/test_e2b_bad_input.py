"""E2B's API with wrong keys, damaged requests, clients that vanish, and sandboxes that end."""

import contextlib
import gzip
import json
import os
import random
import threading

import e2b
import pytest
from e2b_code_interpreter import Sandbox

from support import new_marker, processes_with, wait_until
from support.e2b import KEY, STREAM, api, create, envelope, messages_of
from support.serving import JSON

START = "/process.Process/Start"
BYTES = {"Content-Type": "application/octet-stream"}
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="f"\r\n\r\nx\r\n--b--\r\n'


def command(line):
    return envelope({"process": {"cmd": "sh", "args": ["-c", line]}})


def exchange(server, method, path, body, headers):
    """Return the status, and the messages of a stream or else the bytes of the body."""
    with server.connect() as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        is_stream = response.getheader("Content-Type") == STREAM["Content-Type"]
        return response.status, list(messages_of(response)) if is_stream else response.read()


def test_a_wrong_key_does_nothing(sandbox, server):
    for key in (KEY[:-1], KEY + "0", sandbox.traffic_access_token):
        for call in (Sandbox.create, Sandbox.list().next_items, sandbox.get_info, sandbox.kill):
            with pytest.raises(e2b.AuthenticationException):
                call(api_key=key)
    assert server.request("GET", "/v2/sandboxes")[0] == 401
    (listed,) = api(server, "GET", "/v2/sandboxes")[1]
    assert sandbox.traffic_access_token not in json.dumps(listed)


def test_one_sandboxs_id_or_token_opens_no_other(server):
    mine, theirs = create(server), create(server)
    assert server.request("POST", "/files?path=secret", b"theirs", theirs | BYTES)[0] == 200
    assert server.request("GET", "/files?path=secret", None, theirs) == (200, "theirs")
    assert server.request("GET", "/files?path=secret", None, mine)[0] == 404

    their_id = {"E2b-Sandbox-Id": theirs["E2b-Sandbox-Id"]}
    for wrong in (
        their_id,
        their_id | {"X-Access-Token": ""},
        their_id | {"X-Access-Token": mine["X-Access-Token"]},
        their_id | {"E2B-Traffic-Access-Token": mine["X-Access-Token"]},
        {"X-Access-Token": theirs["X-Access-Token"]},
    ):
        assert server.request("GET", "/files?path=secret", None, wrong)[0] == 401
        assert server.request("GET", "/contexts", None, wrong)[0] == 401
        assert server.request("POST", "/execute", '{"code": "1"}', wrong | JSON)[0] == 401
        (end,) = exchange(server, "POST", START, command("rm secret"), wrong | STREAM)[1]
        assert end["error"]["code"] == "unauthenticated"

    their_context = server.request("GET", "/contexts", None, theirs)[1][0]["id"]
    cell = json.dumps({"code": "1", "context_id": their_context})
    assert server.request("POST", "/execute", cell, mine | JSON)[0] == 404
    assert server.request("POST", "/execute", cell, theirs | JSON)[0] == 200


def test_a_new_sandbox_finds_nothing_of_one_that_was_killed(server):
    look = "import os; globals().get('x'), os.path.exists('/tmp/left')"
    marker = new_marker()
    for _ in range(2):
        with Sandbox.create() as sandbox:
            contexts = [None, sandbox.create_code_context(), sandbox.create_code_context()]
            assert {sandbox.run_code(look, context=c).text for c in contexts} == {"(None, False)"}
            for context in contexts:
                leave = f"x = 1; open('/tmp/left', 'w').close(); {look}"
                assert sandbox.run_code(leave, context=context).text == "(1, True)"
            sandbox.commands.run(f"sh -c 'sleep 600; : {marker}' &")
            wait_until(lambda: processes_with(marker), "it runs")
        assert not processes_with(marker)


def test_the_hosts_files_are_out_of_reach(sandbox, tmp_path):
    canary = tmp_path / "canary"
    canary.write_text("the host's")
    sandbox.commands.run(f"ln -s {canary} link")
    for path in (str(canary), f"../../..{canary}", "link"):
        with pytest.raises(e2b.SandboxException):
            sandbox.files.read(path)
        with contextlib.suppress(e2b.SandboxException):  # it has a /tmp of its own
            sandbox.files.write(path, "the sandbox's")
        sandbox.commands.run(f"rm -f {canary}")
    assert canary.read_text() == "the host's"


def test_web_pages_are_refused(server):
    headers = create(server) | {"X-API-Key": KEY}
    for method, path, body, kind in (
        ("POST", "/v2/sandboxes", '{"templateID": "base"}', JSON),
        ("POST", "/files", PART, FORM),
        ("POST", START, command("true"), STREAM),
    ):
        assert exchange(server, method, path, body, headers | kind)[0] in (200, 201)
        page = {"Origin": "http://127.0.0.1:1"}
        assert exchange(server, method, path, body, headers | kind | page)[0] == 403
        plain = {"Content-Type": "text/plain"}
        assert exchange(server, method, path, body, headers | plain)[0] == 415


def test_an_expired_sandbox_is_gone_with_its_processes(sandbox):
    marker = new_marker()
    running = sandbox.commands.run(f"sleep 600; : {marker}", background=True)
    assert processes_with(marker)
    sandbox.set_timeout(1)
    with pytest.raises(e2b.TimeoutException, match="end of life"):
        running.wait()
    wait_until(lambda: not processes_with(marker), "its processes are gone")

    assert not sandbox.is_running()
    for call in (sandbox.get_info, sandbox.connect, sandbox.fork, lambda: sandbox.set_timeout(9)):
        with pytest.raises(e2b.SandboxNotFoundException):
            call()
    for call in (sandbox.commands.run, sandbox.files.read, sandbox.files.list, sandbox.run_code):
        with pytest.raises(e2b.TimeoutException, match="was not found"):
            call("x")


def test_code_learns_that_its_sandbox_was_killed(sandbox):
    def kill(_):
        threading.Thread(target=sandbox.kill).start()

    with pytest.raises(e2b.TimeoutException, match="sandbox was killed"):
        sandbox.run_code("print(); import time; time.sleep(600)", on_stdout=kill)


def test_a_client_that_leaves_interrupts_its_code(sandbox):
    sandbox.run_code("import time; x = 1")
    with pytest.raises(e2b.TimeoutException):
        sandbox.run_code("time.sleep(600)", timeout=0.3)
    assert sandbox.run_code("x", timeout=60).text == "1"


def test_clients_that_vanish_leave_nothing_behind(server):
    def held():
        return [len(os.listdir(f"/proc/{server.process.pid}/{kind}")) for kind in ("fd", "task")]

    before, headers, marker = held(), create(server), new_marker()
    for path, body, kind in (
        (START, command("yes"), STREAM),
        (START, command(f"sleep 600; : {marker}"), STREAM),
        ("/execute", b'{"code": "while True: print(1)"}', JSON),
        ("/files", PART, FORM),
        ("/process.Process/StreamInput", envelope({"keepalive": {}}) * 2, STREAM),
    ):
        with server.connect() as connection:
            connection.request("POST", path, body, headers | kind)
            assert connection.getresponse().read(1)
        with server.connect() as connection:
            length = {"Content-Length": len(body)}
            connection.request("POST", path, body[:-3], headers | kind | length)
    wait_until(lambda: len(processes_with(marker)) == 1, "the command lives on")
    assert api(server, "DELETE", f"/sandboxes/{headers['E2b-Sandbox-Id']}")[0] == 204
    assert not processes_with(marker)
    wait_until(lambda: all(map(int.__le__, held(), before)), f"the server holds only {before}")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\0\0\0",
        command("touch ran")[:-1],
        command("touch ran") * 2,
        b"\1" + command("touch ran")[1:],
        b"\0\xff\xff\xff\xff{}",
        b"\0\0\0\0\2[]",
        envelope({"process": {"cmd": "touch", "args": ["ran", 1]}}),
        envelope({"process": {"cmd": "touch", "args": ["ran"], "envs": {"A=": "b"}}}),
    ],
    ids=["empty", "head", "short", "twice", "packed", "huge", "array", "args", "envs"],
)
def test_a_malformed_stream_starts_nothing(server, body):
    headers = create(server)
    (end,) = exchange(server, "POST", START, body, headers | STREAM)[1]
    assert end["error"]["code"] == "invalid_argument"
    assert server.request("GET", "/files?path=ran", None, headers)[0] == 404


def test_a_damaged_upload_leaves_the_old_file(server):
    headers, packed = create(server), BYTES | {"Content-Encoding": "gzip"}
    assert server.request("POST", "/files", PART, headers | FORM)[0] == 200
    for path, body, kind, status in (
        ("/files", PART.replace(b"\nx", b"\ny")[:-9], FORM, 400),
        ("/files?path=f%00g", b"y", BYTES, 400),
        ("/files?path=f", gzip.compress(b"y")[:-1], packed, 400),
        ("/files?path=f", gzip.compress(bytes(65 << 20), 1), packed, 413),
    ):
        assert server.request("POST", path, body, headers | kind)[0] == status
    assert server.request("GET", "/files?path=f", None, headers) == (200, "x")


def test_a_client_cannot_define_a_language(sandbox):
    own = json.dumps({"name": "own", "extension": "own", "run": ["sh", "{source}"]})
    with pytest.raises(e2b.SandboxException, match="must be a name"):
        sandbox.run_code("touch ran", language=f" {own}")
    assert not sandbox.files.exists("ran")


def test_json_that_would_fill_the_servers_memory_is_refused(server):
    headers = create(server)
    for count, status in ((100, 200), (10_000, 413)):
        cell = json.dumps({"code": "1", "unknown": [{}] * count})
        assert server.request("POST", "/execute", cell, headers | JSON)[0] == status
    for unknown in ([{}] * 10_000, "x" * (4 << 20)):
        start = envelope({"process": {"cmd": "true", "unknown": unknown}})
        (end,) = exchange(server, "POST", START, start, headers | STREAM)[1]
        assert end["error"]["code"] == "resource_exhausted"


ODD_VALUES = (
    None,
    True,
    -1,
    0,
    2**63 - 1,
    1.5,
    "",
    "\0",
    "é" * 5000,
    "../..",
    [],
    [1],
    {},
    {"": 1},
)


def mutated(value, draw):
    """Return the JSON with one of its parts replaced."""
    if not isinstance(value, dict) or not value or draw.random() < 0.15:
        return draw.choice(ODD_VALUES)
    key = draw.choice(sorted(value))
    return value | {key: mutated(value[key], draw)}


def test_no_odd_field_on_any_route_is_an_error_of_the_server(server):
    headers = create(server) | {"X-API-Key": KEY}
    own = f"/sandboxes/{headers['E2b-Sandbox-Id']}"
    process, size = {"process": {"tag": "t"}}, {"pty": {"size": {"rows": 5, "cols": 5}}}
    with server.connect() as connection:
        cat = {"process": {"cmd": "cat"}, "tag": "t"}
        connection.request("POST", START, envelope(cat), headers | STREAM)
        next(messages_of(connection.getresponse()))
    bodies = {
        "/v2/sandboxes": {"templateID": "x", "envVars": {"A": ""}, "network": {"denyOut": []}},
        f"{own}/connect": {"timeout": 500},
        f"{own}/fork": {"count": 0, "timeout": 5},
        f"{own}/snapshots": {"name": "", "memory": 0},
        "/execute": {"code": "1", "env_vars": {"A": "b"}, "language": None, "context_id": None},
        "/contexts": {"language": "r", "cwd": 1},
        "/filesystem.Filesystem/Stat": {"path": "a"},
        "/filesystem.Filesystem/ListDir": {"path": ".", "depth": 1},
        "/filesystem.Filesystem/MakeDir": {"path": "a"},
        "/filesystem.Filesystem/Move": {"source": "a", "destination": "b"},
        "/filesystem.Filesystem/Remove": {"path": "b"},
        START: {"process": {"cmd": "true", "args": [], "envs": {}, "cwd": "."}, "tag": "", **size},
        "/process.Process/Connect": {"process": {"pid": 1}},
        "/process.Process/SendInput": {**process, "input": {"stdin": "eA=="}},
        "/process.Process/StreamInput": {"start": process, "data": {"input": {}}},
        "/process.Process/SendSignal": {**process, "signal": "none"},
        "/process.Process/Update": process | size,
    }
    draw = random.Random(1)
    for path, body in [*bodies.items()] * 12:
        odd = mutated(body, draw)
        if path.endswith(("Start", "Connect", "StreamInput")):
            _, messages = exchange(server, "POST", path, envelope(odd), headers | STREAM)
            assert messages[-1].get("error", {}).get("code") != "internal", (path, odd, messages)
        else:
            status, text = exchange(server, "POST", path, json.dumps(odd), headers | JSON)
            assert status != 500, (path, odd, text)
    assert server.request("GET", "/health", None, headers)[0] == 204
