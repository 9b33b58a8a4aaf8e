"""What our own processes hold, as the host sees them."""

import os
from pathlib import Path

import pytest
from probes import agents, status_field

from support import descendants, has_in_memory, new_marker, output_of, require

NET_ADMIN, SYS_CHROOT, SYS_ADMIN = 1 << 12, 1 << 18, 1 << 21


def status(pid, name):
    return status_field(Path(f"/proc/{pid}/status").read_text(), name)[0]


def opened(open_session, backend):
    """Return a session that has been used, its monitor and its agent."""
    before = set(agents())
    session = open_session(backend)
    output_of(session.run("open('file', 'w')"))
    session.start(["cat"])
    monitor, agent, *_ = (pid for pid in agents() if pid not in before)
    return session, monitor, agent


def test_the_agent_has_no_capability_and_a_filter_of_its_own(open_session, local_backend):
    _, monitor, agent = opened(open_session, local_backend)
    assert [int(status(agent, name), 16) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
    assert status(agent, "NoNewPrivs") == "1"
    assert int(status(agent, "Seccomp_filters")) == int(status(monitor, "Seccomp_filters")) + 1
    assert status(agent, "Uid") != "0"


def test_the_spawner_has_just_what_makes_namespaces(open_session, local_backend):
    _, _, agent = opened(open_session, local_backend)
    (spawner,) = Path(f"/proc/{agent}/task/{agent}/children").read_text().split()
    assert int(status(spawner, "CapPrm"), 16) == NET_ADMIN | SYS_CHROOT | SYS_ADMIN


@pytest.mark.parametrize("network", ["none", "host"])
def test_no_process_of_ours_keeps_a_secret_of_the_callers(open_session, monkeypatch, network):
    require(os.geteuid() == 0, "root, to read our processes' memory", optional=True)
    secret, shared = new_marker(), new_marker()
    monkeypatch.setenv("API_KEY", secret)
    monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{secret}@index.test/")
    before = descendants()
    open_session("native", network=network, env={"GIVEN": shared})
    ours = descendants() - before
    assert any(has_in_memory(pid, shared) for pid in ours)
    assert not any(has_in_memory(pid, secret) for pid in ours)
