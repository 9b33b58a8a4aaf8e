"""The operator's flags hold for E2B's sandboxes, and a request can only tighten them."""

import contextlib
import http.server
import json
import socket
import threading

import e2b
import pytest
from e2b_code_interpreter import Sandbox

from support import new_marker, processes_with, require, wait_until
from support.command_line import backend_flags, call
from support.e2b import STREAM, create, e2b_server, envelope, messages_of, options_for
from support.serving import JSON, environment


@pytest.mark.parametrize(
    ("flags", "said"), [(["--e2b"], "needs a token"), (["--max-sandboxes=1"], "need --e2b")]
)
def test_flags_that_do_not_fit_are_refused(flags, said):
    done = call("serve", "--port=0", *flags, env=environment())
    assert done.returncode == 2 and said in done.stderr.decode()


def test_counts_and_lives_are_bounded():
    with e2b_server("--max-sandboxes=2", "--max-snapshots=1", "--session-timeout=100") as server:
        options = options_for(server) | {"retries": 0}
        first = Sandbox.create(timeout=10_000, **options)
        first.set_timeout(10_000)
        first.connect(timeout=10_000)
        info = first.get_info()
        assert (info.end_at - info.started_at).total_seconds() == 100

        second, refused = first.fork(count=2)
        assert isinstance(refused, e2b.RateLimitException)
        with pytest.raises(e2b.RateLimitException, match="--max-sandboxes"):
            Sandbox.create(**options)
        second.kill()
        with pytest.raises(e2b.SandboxException, match="400"):
            Sandbox.create(envs={"A=": "b"}, **options)
        assert Sandbox.create(**options).is_running()

        first.create_snapshot(name="a", mode="filesystem")
        first.create_snapshot(name="a", mode="filesystem")
        with pytest.raises(e2b.RateLimitException, match="--max-snapshots"):
            first.create_snapshot()


@pytest.fixture(scope="module")
def small_server():
    with e2b_server("--max-body-bytes=64K", "--no-warm") as server:
        yield server


def test_a_listing_of_long_links_is_bounded(small_server):
    with Sandbox.create(**options_for(small_server)) as sandbox:
        sandbox.commands.run(f"mkdir few many; ln -s {'x/' * 1500} few/link")
        sandbox.commands.run("for n in $(seq 30); do cp -P few/link many/$n; done")
        assert len(sandbox.files.list("few")) == 1
        with pytest.raises(e2b.SandboxException, match="--max-body-bytes"):
            sandbox.files.list("many")


def test_code_that_waits_for_its_turn_counts_as_a_held_body(small_server):
    cell, statuses = json.dumps({"code": "import time; time.sleep(600)".ljust(60_000)}), []
    headers = create(small_server) | JSON
    with contextlib.ExitStack() as stack:
        for _ in range(18):
            connection = stack.enter_context(small_server.connect())
            connection.request("POST", "/execute", cell, headers)
            statuses.append(connection.getresponse().status)
    assert statuses == [200] * 17 + [504]


def reaches(sandbox, port):
    code = f"import socket; socket.socket().connect_ex(('127.0.0.1', {port}))"
    return sandbox.run_code(code).text == "0"


def test_a_request_can_give_up_the_network_but_not_gain_it(server):
    with socket.create_server(("127.0.0.1", 0)) as listener, e2b_server("--network=host") as wide:
        port, options = listener.getsockname()[1], options_for(wide)
        assert reaches(Sandbox.create(**options), port)
        offline = Sandbox.create(allow_internet_access=False, **options)
        assert not reaches(offline, port) and not reaches(offline.fork()[0], port)
        assert not reaches(Sandbox.create(network={"deny_out": [e2b.ALL_TRAFFIC]}, **options), port)
        assert not reaches(Sandbox.create(allow_internet_access=True), port)


def test_the_operators_policy_holds_unless_a_request_gives_it_up():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as origin:
        threading.Thread(target=origin.serve_forever, daemon=True).start()
        host = f"host.internal:{origin.server_port}"
        get = f"import urllib.request as r; r.urlopen('http://{host}')"
        with e2b_server(f"--allow={host}") as server:
            allowed = Sandbox.create(**options_for(server))
            snapshot = allowed.create_snapshot().snapshot_id
            for sandbox in (allowed, allowed.fork()[0]):
                assert "Unsupported method" in sandbox.run_code(get).error.value
            for template in (None, snapshot):
                offline = Sandbox.create(
                    template, allow_internet_access=False, **options_for(server)
                )
                assert offline.run_code(get).error.name == "URLError"
        origin.shutdown()


def test_a_request_can_lower_the_memory_but_not_raise_it():
    limit = "--total-memory-bytes=400M"
    require(call("run", limit, "-c", "pass").returncode == 0, "a cgroup", optional=True)
    with e2b_server(limit) as server:
        small, large = (Sandbox.create(memory_mb=mb, **options_for(server)) for mb in (150, 9000))
        assert (small.get_info().memory_mb, large.get_info().memory_mb) == (150, 400)
        fill = "python -c 'b\"x\" * (200 << 20)'"
        large.commands.run(fill)
        with pytest.raises(e2b.CommandExitException):
            small.commands.run(fill)


def test_output_that_was_lost_is_an_error_and_files_have_their_limits():
    with e2b_server("--max-output-bytes=64K", "--disk-limit-bytes=8M", "--no-warm") as server:
        headers = create(server)
        sandbox = Sandbox.connect(headers["E2b-Sandbox-Id"], **options_for(server))
        with server.connect() as connection:
            flood = {"cmd": "sh", "args": ["-c", "head -c 100000000 /dev/zero; touch done"]}
            start = envelope({"process": flood})
            connection.request("POST", "/process.Process/Start", start, headers | STREAM)
            wait_until(lambda: sandbox.files.exists("done"), "it has printed all")
            *_, end = messages_of(connection.getresponse())
        assert "--max-output-bytes" in end["error"]["message"]
        with pytest.raises(e2b.NotEnoughSpaceException):
            sandbox.files.write("large", bytes(9 << 20))


@pytest.mark.backends("native", "bubblewrap")
def test_stopping_the_server_ends_its_sandboxes(local_backend, tmp_path):
    marker, storage = new_marker(), tmp_path / "storage"
    storage.mkdir()
    with e2b_server(*backend_flags(local_backend), f"--storage-dir={storage}") as server:
        sandbox = Sandbox.create(**options_for(server))
        assert sandbox.run_code("6 * 7", context=sandbox.create_code_context()).text == "42"
        sandbox.create_snapshot()
        running = sandbox.commands.run(f"sleep 600; : {marker}", background=True)
        assert processes_with(marker) and list(storage.iterdir())
    running.disconnect()
    assert not processes_with(marker)
    wait_until(lambda: not list(storage.iterdir()), "its files are gone")
