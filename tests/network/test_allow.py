"""A policy lets code reach the hosts that it names, with any client, and nothing else."""

import asyncio
import base64
import contextlib
import importlib.util
import os
import signal
import subprocess
from pathlib import Path

import pytest
from clients import PRELUDE, evaluate, get

from llm_sandbox import AsyncSandboxSession, NetworkPolicy, SandboxError, SandboxSession, Secret
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import (
    ROOT,
    descendants,
    nothing_leaks,
    output_of,
    processes_named,
    read_until,
    require,
    require_program,
    run_caller,
    session_keywords,
    wait_until,
)

EVERYWHERE = pytest.mark.backends("native", "bubblewrap", "nsjail", "docker", "podman")


def allowing(*rules):
    return NetworkPolicy(allow=rules)


def proxies():
    return descendants() & processes_named("sandbox-proxy")


@EVERYWHERE
def test_what_is_named_is_reached_and_the_rest_explained(backend, open_session, web, secure, echo):
    rules = "example.test", f"host.internal:{echo.port}"
    session = open_session(backend, network=allowing(*rules))
    pages, result = evaluate(
        session, "[get(s + '://example.test/page') for s in ('http', 'https')]"
    )
    assert (pages, result.denied_hosts, result.hint) == (["content"] * 2, [], None)
    assert evaluate(session, f"say(b'', socks('host.internal', {echo.port}))")[0] == "hello\n"

    urls = [
        "https://a.example.test/",
        f"http://host.internal:{web.port}/",
        "https://a.example.test",
    ]
    answers, result = evaluate(session, f"[get(url) for url in {urls}]")
    assert all("403" in answer and "network policy" in answer for answer in answers)
    assert result.denied_hosts == ["a.example.test:443", f"host.internal:{web.port}"]
    assert 'a.example.test:443; "a.example.test" in allow' in result.hint
    assert (len(web.seen), len(secure.seen)) == (1, 1)

    direct = session.run(f"import socket; socket.create_connection(('127.0.0.1', {echo.port}))")
    assert "ConnectionRefusedError" in direct.stderr
    assert direct.denied_hosts == []
    assert session.info()["network"] == "policy"
    # No other interface, so no DNS and no UDP either.
    routes = output_of(session.execute_command("cat /proc/net/route"))
    assert len(routes.splitlines()) <= 1


@pytest.mark.parametrize(
    ("rule", "allowed", "refused"),
    [
        ("*.example.test", "a.b.example.test:80", ["example.test:80", "badexample.test:80"]),
        ("Example.Test.", "EXAMPLE.test.:80", ["example.test:81", "example.test.evil.test:80"]),
        ("example.test:80", "example.test:80", ["example.test:443"]),
        ("*", "anything.test:80", ["host.internal:80", "anything.test:22"]),
        ("*.test", "a.test:80", ["test:80"]),
    ],
)
def test_names_wildcards_and_ports(open_session, web, rule, allowed, refused):
    session = open_session("native", network=allowing(rule))
    pages, result = evaluate(session, f"[get(f'http://{{h}}/page') for h in {[allowed, *refused]}]")
    assert pages[0] == "content"
    assert (result.denied_hosts, len(web.seen)) == (refused, 1)


def test_a_name_that_leads_to_loopback_needs_a_rule_for_the_address(open_session, echo):
    attempt = f"say(b'', socks('localhost', {echo.port}))"
    session = open_session("native", network=allowing(f"localhost:{echo.port}", f"*:{echo.port}"))
    result = session.run(PRELUDE + attempt)
    assert "SOCKS 2" in result.stderr
    assert f'"127.0.0.1:{echo.port}" in allow' in result.hint
    assert echo.seen == []
    session.set_network(allowing(f"localhost:{echo.port}", f"127.0.0.1:{echo.port}"))
    assert evaluate(session, attempt)[0] == "hello\n"


def test_a_name_is_resolved_once_and_only_if_it_is_allowed():
    folders = [str(ROOT / "tests" / name) for name in ("", "boundary", "network")]
    script = f"import sys; sys.path[:0] = {folders}; import own_network"
    assert run_caller("native", script, http_proxy="", https_proxy="") == "done\n"


def test_another_name_inside_a_connection_is_refused(open_session, web, secure):
    session = open_session("native", network=allowing("a.example.test"))
    request = "b'GET {} HTTP/1.1\\r\\nHost: {}\\r\\n\\r\\n'".format
    tls = "ssl.create_default_context().wrap_socket(socks('a.example.test', 443), 0, 1, 1, {!r})"
    tunnel = "socks('a.example.test', 80)"
    for host, status in [("b.example.test", "403"), ("a.example.test", "200")]:
        for attempt in (
            f"say({request('http://a.example.test/page', host)})",
            f"say({request('/page', host)}, {tunnel})",
            f"say({request(f'http://{host}/page', 'a.example.test')}, {tunnel})",
        ):
            answer, result = evaluate(session, attempt)
            assert answer.split()[1] == status
            assert result.denied_hosts == ([] if status == "200" else [f"{host}:80"])
        result = session.run(f"{PRELUDE}\nsay({request('/page', host)}, {tls.format(host)})")
        assert result.success() == (status == "200")
        assert result.denied_hosts == ([] if status == "200" else [f"{host}:443"])
    assert (len(web.seen), len(secure.seen)) == (3, 1)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ("Content-Length: 0", "200"),
        ("Host: example.test", "400"),
        ("Host : other.test", "400"),
        ("Content-Length: 1\r\nTransfer-Encoding: chunked", "400"),
        ("Transfer-Encoding: gzip, chunked", "400"),
        ("A: b\0c", "400"),
        ("A: " + "b" * 65536, "431"),
        ("A: b\r\n" * 200 + "C: d", "431"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_request_that_could_be_read_in_two_ways_or_is_too_large(
    open_session, web, headers, status
):
    head = f"GET http://example.test/page HTTP/1.1\r\nHost: example.test\r\n{headers}\r\n\r\n"
    session = open_session("native", network=allowing("example.test"))
    assert evaluate(session, f"say({head.encode()})")[0].split()[1] == status
    assert len(web.seen) == (status == "200")


def test_connections_have_a_limit_and_come_back(open_session, web):
    code = """
links = [socket.create_connection(PROXY) for _ in range(257)]
print(links[-1].recv(12).decode())
"""
    session = open_session("native", network=allowing("example.test"))
    assert output_of(session.run(PRELUDE + code)) == "HTTP/1.1 503\n"
    wait_until(lambda: get(session, "http://example.test/page") == "content", "there is room")


@pytest.mark.backends("native", "docker")
def test_large_transfers_arrive_whole_in_both_directions(backend, open_session, web, echo):
    code = f"""
import http.client, json, threading
data = os.urandom(8 << 20)
link = socks("host.internal", {echo.port})
reader = link.makefile("rb")
reader.readline()
threading.Thread(target=lambda: (link.sendall(data), link.shutdown(socket.SHUT_WR))).start()
assert reader.read() == data
client, text = http.client.HTTPConnection(*PROXY), data[:1 << 20].hex()
headers = {{"Expect": "100-continue"}}
for body in (text, iter([text[:5].encode(), text[5:].encode()]), text):
    client.request("POST", "http://host.internal:{web.port}/echo", body, headers)
    assert json.load(client.getresponse())["body"] == text
"""
    rules = f"host.internal:{web.port}", f"host.internal:{echo.port}"
    output_of(open_session(backend, network=allowing(*rules)).run(PRELUDE + code))


CLIENTS = {
    "curl": ("bash", 'curl -sS -H "Authorization: $TOKEN" URL'),
    "requests": (
        "python",
        "import os, requests; "
        "print(requests.get('URL', headers={'Authorization': os.environ['TOKEN']}).text, end='')",
    ),
    "httpx": (
        "python",
        "import os, httpx; "
        "print(httpx.get('URL', headers={'Authorization': os.environ['TOKEN']}).text, end='')",
    ),
    "node": (
        "javascript",
        "fetch('URL', {headers: {Authorization: process.env.TOKEN}})"
        ".then(r => r.text()).then(t => process.stdout.write(t))",
    ),
    "java": (
        "java",
        """import java.net.*; import java.net.http.*;
        public class Main { public static void main(String[] a) throws Exception {
            var request = HttpRequest.newBuilder(URI.create("URL"));
            request.header("Authorization", System.getenv("TOKEN"));
            System.out.print(HttpClient.newHttpClient()
                .send(request.build(), HttpResponse.BodyHandlers.ofString()).body()); } }""",
    ),
}


@pytest.mark.parametrize("client", CLIENTS)
def test_usual_clients_need_no_change(open_session, secure, client):
    lang, code = CLIENTS[client]
    if lang == "python":
        require(importlib.util.find_spec(client), client)
    else:
        require_program(client)
    secret = Secret("TOKEN", "the-value", ["b.example.test"])
    session = open_session("native", network=NetworkPolicy(["*.example.test"], secrets=[secret]))
    for host in "ab" if lang != "java" else "b":
        source = code.replace("URL", f"https://{host}.example.test/page")
        assert output_of(session.run(source, lang=lang)) == "content"
        assert (secure.seen[-1][2]["Authorization"] == "the-value") == (host == "b")


def test_git_clones_with_a_token_that_it_does_not_have(open_session, root, secure, tmp_path):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.test", "-C", root]
    for words in ("init", "add page", "commit -m a", "update-server-info"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    secure.login = "Basic " + base64.b64encode(b"me:the-value").decode()
    policy = NetworkPolicy(["example.test"], secrets=[Secret("TOKEN", "the-value", ["*.test"])])
    session = open_session("native", network=policy)
    output_of(session.execute_command("git clone https://me:$TOKEN@example.test/.git copy"))
    assert session.read_file("copy/page") == b"content"


def test_the_login_of_the_callers_proxy_is_masked_in_an_echo(
    open_session, monkeypatch, upstream, web
):
    monkeypatch.setenv("http_proxy", f"http://me:pass@127.0.0.1:{upstream.port}")
    session = open_session("native", network=allowing("example.test"))
    assert '"Proxy-Authorization": "Basic ************"' in get(session, "http://example.test/echo")


def test_the_callers_own_proxy_is_used_with_its_login(open_session, monkeypatch, upstream, secure):
    monkeypatch.setenv("https_proxy", f"me:p%40ss@127.0.0.1:{upstream.port}")
    session = open_session("native", network=allowing("example.test"))
    assert get(session, "https://example.test/page") == "content"
    assert upstream.seen[0].startswith("CONNECT example.test:443 ")
    assert base64.b64encode(b"me:p@ss").decode() in upstream.seen[0]
    assert "p%40ss" not in output_of(session.execute_command("env"))
    monkeypatch.setenv("https_proxy", f"socks5://me:hidden@127.0.0.1:{upstream.port}")
    with pytest.raises(ValueError, match="https_proxy") as refusal:
        open_session("native", network=allowing("example.test"))
    assert "hidden" not in str(refusal.value)


@EVERYWHERE
def test_a_change_closes_only_what_it_no_longer_allows(backend, open_session, web, echo):
    session = open_session(backend, network="none")
    session.set_network(allowing(f"host.internal:{echo.port}"))
    code = f"""
link = socks("host.internal", {echo.port})
print(say(b"", link), end="")
for line in sys.stdin:
    print(say(line.encode(), link) or "closed\\n", end="")
"""
    process = session.start(["python", "-c", PRELUDE + code])
    read_until(process, "hello")
    session.set_network(allowing(f"host.internal:{echo.port}", "example.test"))
    process.write("still\n")
    read_until(process, "still")
    assert get(session, "http://example.test/page") == "content"
    session.set_network("none")
    wait_until(lambda: echo.seen[0].fileno() < 0, "the server sees the end")
    assert "403" in get(session, "http://example.test/page")
    assert session.info()["network"] == "none"


def test_cells_shells_and_processes_report_denials(open_kernel):
    kernel = open_kernel(network="install")
    assert kernel.run(PRELUDE + "get('http://a.test/')").denied_hosts == ["a.test:80"]
    assert kernel.run("1").denied_hosts == []
    kernel.write_file("b.py", PRELUDE + "get('http://b.test/')")
    assert kernel.shell().run("python b.py").denied_hosts == ["b.test:80"]
    assert kernel.start("python b.py").wait(30).denied_hosts == ["b.test:80"]


def test_python_still_starts_warm_and_a_case_has_no_way_out(open_session, web):
    session = open_session("native", network=allowing("example.test"))
    code = PRELUDE + "print(get('http://example.test/page'))"
    result = session.run(code)
    assert (result.stdout, result.warm) == ("content\n", True)
    assert "refused" in next(session.run_cases(code, [""])).stdout


def test_a_judge_has_no_way_out_either(web):
    tests = "import os; assert 'https_proxy' not in os.environ and answer == 42"
    with nothing_leaks(), SandboxSession("native", network=allowing("example.test")) as session:
        assert session.grade("answer = 42", tests=tests).passed
        assert len(proxies()) == 1


def test_async_and_nothing_is_left(web):
    async def main():
        async with AsyncSandboxSession(SandboxSession("native")) as session:
            assert not proxies()
            await session.set_network(allowing("example.test"))
            assert proxies()
            return await session.run(PRELUDE + "print(get('http://example.test/page'))")

    with nothing_leaks():
        assert output_of(asyncio.run(main())) == "content\n"


def test_a_new_lease_has_the_pools_policy(web):
    config = PoolConfig(min_pool_size=1, max_pool_size=1)
    with create_pool_manager("native", config, network=allowing("a.test")) as pool:
        members = []
        for changes in (False, True, False):
            with SandboxSession(pool=pool) as session:
                members.append(session.info()["pool_member"])
                pages, result = evaluate(session, "[get(f'http://{h}.test/page') for h in 'ab']")
                assert (pages[0], result.denied_hosts) == ("content", ["b.test:80"])
                if changes:
                    session.set_network(allowing("b.test"))
                    assert get(session, "http://b.test/page") == "content"
        assert members[0] == members[1]
        with pytest.raises(ValueError, match="pool"):
            SandboxSession(pool=pool, network=allowing("b.test"))


@pytest.mark.backends("native", "docker")
@pytest.mark.parametrize("pooled", [False, True])
def test_a_fork_and_a_restore_take_the_policy_as_it_now_is(backend, web, pooled):
    keywords = session_keywords(backend, network=allowing("a.test"))
    with contextlib.ExitStack() as stack:
        if pooled:
            keywords = {"pool": stack.enter_context(create_pool_manager(**keywords))}
        session = stack.enter_context(SandboxSession(**keywords))
        snapshot = stack.enter_context(contextlib.closing(session.snapshot()))
        session.set_network(allowing("b.test"))
        child = stack.enter_context(session.fork())
        session.restore(snapshot)
        for each in (child, session):
            pages, result = evaluate(each, "[get(f'http://{h}.test/page') for h in 'ab']")
            assert (pages[1], result.denied_hosts) == ("content", ["a.test:80"])


@pytest.mark.backends("native", "docker")
def test_the_proxy_is_confined_and_nothing_gets_out_if_it_dies(backend, open_session, web):
    before = proxies()
    session = open_session(backend, network=allowing("example.test"))
    assert get(session, "http://example.test/page") == "content"
    (proxy,) = proxies() - before
    status = Path(f"/proc/{proxy}/status").read_text()
    for line in ("CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
        assert line in status
    os.kill(proxy, signal.SIGKILL)
    wait_until(lambda: "State:\tZ" in Path(f"/proc/{proxy}/status").read_text(), "it is dead")
    assert get(session, "http://example.test/page").startswith("failed")
    assert len(web.seen) == 1
    with pytest.raises(SandboxError, match="proxy has ended"):
        session.set_network(allowing("example.test"))


@pytest.mark.parametrize(
    "rule",
    [
        "",
        "a b",
        "https://me:hidden@a.test",
        "a.test:0",
        "a.*.test",
        "0x7f.1",
        "::1",
        "bücher.test",
        "[1::2::3]",
    ],
)
def test_a_bad_rule_is_refused_at_once(rule):
    with pytest.raises(ValueError, match="allow") as refusal:
        allowing(rule)
    assert "hidden" not in str(refusal.value)


def test_what_cannot_be_enforced_is_refused(open_session):
    for keywords, words in [
        ({"backend": "kubernetes"}, "docker and podman can"),
        ({"backend": "docker", "container_id": "a"}, "existing container"),
        ({"backend": "docker", "runtime_configs": {"network_mode": "bridge"}}, "network_mode"),
    ]:
        for network in ("install", allowing("a.test")):
            with pytest.raises(ValueError, match=words):
                SandboxSession(network=network, **keywords)
    with pytest.raises(ValueError, match="keeps it"):
        open_session("native", network="host").set_network("none")
    with pytest.raises(ValueError, match="new session"):
        open_session("native").set_network("host")
