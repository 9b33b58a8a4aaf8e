"""A secret reaches its hosts in its header, and the payload can find it nowhere."""

import contextlib
import dataclasses
import json
import os
import tarfile

import pytest
from clients import evaluate

from llm_sandbox import LocalSandboxConfig, NetworkPolicy, SandboxSession, Secret
from support import descendants, has_in_memory, new_marker, output_of, processes_named, require

VALUE = new_marker()
TOKEN = "os.environ['TOKEN']"


def policy_for(*hosts, allow=("*.example.test",), value=VALUE, **keywords):
    return NetworkPolicy(allow, secrets=[Secret("TOKEN", value, hosts, **keywords)])


def call(session, url):
    """Send the placeholder in two headers, the path and the body. Return what comes back."""
    arguments = f"{url!r} + {TOKEN}, {TOKEN}.encode(), Authorization='Bearer ' + {TOKEN}"
    return evaluate(session, f"get({arguments}, Other={TOKEN})")[0]


@pytest.mark.backends("native", "bubblewrap", "nsjail", "docker", "podman")
def test_a_call_carries_a_token_that_the_payload_cannot_find(backend, open_session, secure):
    session = open_session(backend, network=policy_for("api.example.test"))
    echoed = json.loads(call(session, "https://api.example.test/echo?"))
    ((_, path, headers),) = secure.seen
    assert headers["Authorization"] == f"Bearer {VALUE}"
    assert VALUE not in path + headers["Other"]
    assert echoed["Authorization"] == "Bearer " + "*" * len(VALUE)
    assert echoed["body"] == headers["Other"] == output_of(session.execute_command("printf $TOKEN"))

    arguments = f"'https://api.example.test/echo', None, {{'Authorization': {TOKEN}}}"
    request = f"urllib.request.Request({arguments})"
    assert evaluate(session, f"urllib.request.urlopen({request}).headers['Echo']")[0] == "*" * len(
        VALUE
    )
    places = "/proc/[0-9]*/environ /proc/[0-9]*/cmdline /.*sandbox /sandbox /tmp /etc"
    search = f"grep -rlsF -D skip -f - {places}"
    assert session.execute_command(search, stdin=VALUE).stdout == ""
    assert "environ" in session.execute_command(search, stdin=headers["Other"]).stdout
    assert VALUE not in repr(session.info())


def test_a_value_that_contains_another_is_masked_whole(open_session, secure):
    values = {"USER_ID": "bob", "TOKEN": f"bob-{VALUE}"}
    secrets = [Secret(name, value, ["example.test"]) for name, value in values.items()]
    session = open_session("native", network=NetworkPolicy(["example.test"], secrets=secrets))
    echoed = json.loads(call(session, "https://example.test/echo?"))
    assert echoed["Authorization"] == "Bearer " + "*" * len(values["TOKEN"])


def test_only_its_hosts_are_intercepted_and_only_tls_carries_it(open_session, web, secure):
    session = open_session("native", network=policy_for("api.example.test"))
    call(session, "https://www.example.test/echo?")
    call(session, "http://api.example.test/echo?")
    assert [VALUE in str(seen[2]) for seen in secure.seen + web.seen] == [False, False]
    issuer = (
        "ssl.create_default_context().wrap_socket(socks(h, 443), server_hostname=h)"
        ".getpeercert()['issuer'][0][0][1]"
    )
    issuers, _ = evaluate(session, f"[{issuer} for h in ('www.example.test', 'api.example.test')]")
    assert issuers == ["authority", "The proxy of one sandbox"]


@pytest.mark.parametrize("flaw", ["the name", "the authority"])
def test_a_server_that_cannot_be_verified_gets_nothing(open_session, monkeypatch, secure, flaw):
    host = "other.test" if flaw == "the name" else "api.example.test"
    if flaw == "the authority":
        monkeypatch.delenv("SSL_CERT_FILE")
    session = open_session("native", network=policy_for(host, allow=[host]))
    assert f"502: Cannot verify {host}:443" in call(session, f"https://{host}/echo?")
    assert secure.seen == []


def test_the_callers_loopback_needs_no_tls_and_another_header_can_be_named(
    open_session, web, secure
):
    hosts = [f"host.internal:{server.port}" for server in (web, secure)]
    policy = policy_for(*hosts, allow=hosts, header="other", value=f"{VALUE}\r\n")
    session = open_session("native", network=policy)
    for scheme, host, server in zip(("http", "https"), hosts, (web, secure), strict=True):
        assert VALUE not in call(session, f"{scheme}://{host}/echo?")
        assert server.seen[0][2]["Other"] == VALUE
        assert VALUE not in server.seen[0][2]["Authorization"]


def test_a_secret_can_be_given_changed_and_taken_away(open_session, secure):
    session = open_session("native", network="install")
    for value in (VALUE, "another"):
        session.set_network(policy_for("api.example.test", value=value))
        call(session, "https://api.example.test/echo?")
        assert secure.seen[-1][2]["Authorization"] == f"Bearer {value}"
    session.set_network(NetworkPolicy(["api.example.test"]))
    evaluate(session, "get('https://api.example.test/', Authorization='sandbox-TOKEN-placeholder')")
    assert secure.seen[-1][2]["Authorization"] == "sandbox-TOKEN-placeholder"


def test_a_saved_snapshot_does_not_have_it(open_session, secure, tmp_path):
    session = open_session("native", network=policy_for("api.example.test"))
    session.write_file("echo", call(session, "https://api.example.test/echo?"))
    with contextlib.closing(session.snapshot()) as snapshot:
        snapshot.save(tmp_path / "saved")
    with tarfile.open(tmp_path / "saved") as archive:
        saved = b"".join(archive.extractfile(each).read() for each in archive if each.isfile())
    assert b"sandbox-TOKEN-placeholder" in saved
    assert VALUE.encode() not in saved


def test_a_fork_can_use_it_too(open_session, secure):
    with open_session("native", network=policy_for("api.example.test")).fork() as child:
        assert VALUE not in call(child, "https://api.example.test/echo?")
    assert secure.seen[0][2]["Authorization"] == f"Bearer {VALUE}"


def test_no_process_but_the_proxy_has_it(open_session, monkeypatch):
    require(os.geteuid() == 0, "root, to read our processes' memory", optional=True)
    other = new_marker()
    monkeypatch.setenv("ANOTHER_KEY", other)
    before = descendants()
    open_session("native", network=policy_for("api.example.test"))
    (holder,) = (pid for pid in descendants() - before if has_in_memory(pid, VALUE))
    assert holder in processes_named("sandbox-proxy")
    assert not has_in_memory(holder, other)


def test_it_is_in_no_repr_and_no_error():
    config = LocalSandboxConfig(network=policy_for("api.example.test"))
    assert VALUE not in f"{config} {dataclasses.asdict(config)}"
    for make in (
        lambda: policy_for("*"),
        lambda: policy_for(),
        lambda: policy_for("a.test,b.test"),
        lambda: policy_for("a.test", header="Host"),
        lambda: policy_for("a.test", header="A: b"),
        lambda: policy_for("a.test", value=f"{VALUE}\nInjected: 1"),
        lambda: policy_for("a.test", value=" "),
        lambda: NetworkPolicy(secrets=[Secret(f"A={VALUE}", VALUE, ["a.test"])]),
    ):
        with pytest.raises(ValueError, match="secret") as refusal:
            SandboxSession("native", network=make())
        assert VALUE not in str(refusal.value)
    with pytest.raises(ValueError, match="leave it out"):
        SandboxSession("native", network=policy_for("a.test"), env_vars={"TOKEN": VALUE})
