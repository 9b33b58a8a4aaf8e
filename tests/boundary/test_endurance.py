"""Nothing hangs and nothing is left: after kills, many calls and many sandboxes."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from probes import child_cgroup, own_cgroup, status_field

from llm_sandbox import ContainerError, SandboxSession
from support import (
    descendants,
    is_running,
    new_marker,
    nothing_leaks,
    output_of,
    processes_with,
    session_keywords,
    wait_until,
)

# Launchers take many times longer per call: SBX_TEST_CALLS=10000 gives them the full count too.
CALLS = {"native": 10_000}
FEWER_CALLS = int(os.environ.get("SBX_TEST_CALLS", "300"))


@pytest.fixture
def cgroup(local_backend, open_session):
    """A cgroup that other workers' sessions stay out of, or None if this user may make none."""
    path = own_cgroup("memory") / f"test-{os.getpid()}"
    if not os.access(path.parent, os.W_OK):
        yield None
        return
    with child_cgroup(path, open_session, local_backend):
        yield path


@pytest.fixture
def leaves_nothing(local_backend, cgroup, tmp_path, monkeypatch):
    """A context that makes sessions, with a cgroup where it can, and then checks for remains."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    limit = {"total_memory_bytes": 1 << 30, "cgroup_parent": str(cgroup)} if cgroup else {}

    def make(**keywords):
        return SandboxSession(**session_keywords(local_backend, **limit, **keywords))

    @contextlib.contextmanager
    def checked():
        mounts = Path("/proc/self/mountinfo").read_text()
        with nothing_leaks():
            yield make
        assert os.listdir(tmp_path) == []
        assert Path("/proc/self/mountinfo").read_text() == mounts
        if cgroup:
            wait_until(lambda: not any(cgroup.glob("llm-sandbox.*")), "the cgroups are gone")

    return checked


def test_whichever_process_is_killed_mid_call(leaves_nothing):
    """Each process of a session in turn: the agent, the template, a launcher, an init."""
    strangers = descendants()
    for victim in range(20):
        marker, tree = new_marker(), []

        def kill(_, victim=victim, tree=tree):
            if not tree:
                tree.extend(sorted(descendants() - strangers))
                for pid in tree[victim : victim + 1]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)

        code = f"import os; os.system('echo start; sleep 0.3; : {marker}'); print('end')"
        with leaves_nothing() as make, make() as session, contextlib.suppress(ContainerError):
            result = session.run(code, on_stdout=kill)
            whole = result.success() and result.stdout == "start\nend\n"
            assert whole or (result.termination, result.exit_code) == ("signal", 137), result
            assert output_of(session.run("print('next')")) == "next\n"
        wait_until(lambda tree=tree: not any(map(is_running, tree)), "the session's processes end")
        assert not processes_with(marker)
        if victim >= len(tree):
            break
    assert victim >= 4


def footprint(pids):
    """Descriptors, mounts and anonymous KiB of the processes that last."""
    descriptors = mounts = kib = 0
    for pid in pids:
        kib += int(status_field(Path(f"/proc/{pid}/status").read_text(), "RssAnon")[0])
        mounts += Path(f"/proc/{pid}/mountinfo").read_text().count("\n")
        descriptors += int(status_field(Path(f"/proc/{pid}/status").read_text(), "FDSize")[0])
    return descriptors, mounts, kib


@pytest.mark.timeout(1200)
@pytest.mark.slow
def test_many_calls_leave_nothing(local_backend, leaves_nothing):
    def call(session, count):
        for number in range(count):
            assert output_of(session.run(f"print({number})")) == f"{number}\n"

    with leaves_nothing() as make, make() as session:
        call(session, 50)
        early = descendants()
        call(session, 50)
        lasting = {os.getpid()} | (early & descendants())
        descriptors, mounts, kib = footprint(lasting)
        call(session, CALLS.get(local_backend, FEWER_CALLS))
        after = footprint(lasting)
        assert after[:2] == (descriptors, mounts)
        assert after[2] - kib < 512
        assert len(descendants()) <= len(lasting) + 8  # the last jail and the next ones
        assert session.list_files() == []


def test_64_sandboxes_at_once_leave_nothing(leaves_nothing):
    def use(number, session):
        output_of(session.run(f"open('mine', 'x').write('{number}')"))
        return output_of(session.run("print(open('mine').read())"))

    with leaves_nothing() as make, contextlib.ExitStack() as stack, ThreadPoolExecutor(64) as pool:
        sessions = list(pool.map(lambda _: stack.enter_context(make()), range(64)))
        assert list(pool.map(use, range(64), sessions)) == [f"{n}\n" for n in range(64)]
