"""keep_processes: what commands leave lives on, and the boundary and the deadlines still hold."""

import pytest

from llm_sandbox import SandboxSession, SandboxTimeoutError
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import (
    forking_in_other_sessions,
    new_marker,
    output_of,
    processes_with,
    read_until,
    session_keywords,
    wait_until,
)

STATUS = (
    "grep -E '^(Cap(Eff|Prm|Bnd)|NoNewPrivs|Seccomp|Uid)' /proc/self/status; ls /proc/self/fd; id"
)


def leave(session, marker):
    line = (
        f"sh -c 'while :; do echo log; echo >>beats; sleep 0.01; done; : {marker}' & echo $! >pid"
    )
    assert session.execute_command(line).success()


def test_a_later_command_sees_and_kills_what_was_left(backend, open_session):
    marker = new_marker()
    leave(open_session(backend), marker)
    assert not processes_with(marker)
    session = open_session(backend, keep_processes=True)
    leave(session, marker)
    wait_until(lambda: session.exists("beats") and session.stat("beats").size > 5, "it prints on")
    assert marker in output_of(session.execute_command("cat /proc/$(cat pid)/cmdline"))
    output_of(session.shell().run("kill $(cat pid)"))
    wait_until(lambda: not processes_with(marker), "it is gone")
    started = session.start("echo $$; exec sleep 60")
    output_of(session.run(f"import os; os.kill({read_until(started, chr(10))}, 15)"))
    assert started.wait(20).exit_code == 143
    leave(session, marker)
    session.close()
    wait_until(lambda: not processes_with(marker), "it has ended with the session")


STOPPER = """
import os, signal, time
end = time.monotonic() + 60
while time.monotonic() < end:
    for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1, os.getpid()}:
        try:
            os.kill(pid, signal.SIGSTOP)
        except ProcessLookupError:
            pass
"""


def test_a_process_that_stops_all_others_holds_up_no_deadline(open_session):
    session = open_session("native", keep_processes=True)
    large = ["sh", "-c", "echo $#; sleep $0", "0", *["x" * 100_000] * 9]
    assert output_of(session.execute_command(large)) == "9\n"
    assert output_of(session.start(large).wait(20)) == "9\n"
    stopper = session.start(["python3", "-c", "print(flush=True)" + STOPPER])
    read_until(stopper, "\n")
    large[3] = "60"
    for _ in range(8):
        with pytest.raises(SandboxTimeoutError):
            session.execute_command(large, timeout=0.05)
    stopper.kill()
    assert session.execute_command("true").success()


def test_a_timeout_or_a_kill_ends_that_command_and_no_other(local_backend, open_session):
    session, kept, doomed = (
        open_session(local_backend, keep_processes=True),
        new_marker(),
        new_marker(),
    )
    leave(session, kept)
    sleeper = f"sh -c 'echo up; sleep 60; : {doomed}'"
    line = f"({sleeper} &); setsid {sleeper} & kill -STOP 1; sleep 60"
    with pytest.raises(SandboxTimeoutError):
        session.execute_command(line, timeout=0.3)
    assert not processes_with(doomed)
    started = session.start(line)
    read_until(started, "up\nup\n")
    started.kill()
    assert not processes_with(doomed)
    assert processes_with(kept)


def test_a_child_that_is_born_during_a_kill_dies_too(open_session):
    session, doomed = open_session("native", keep_processes=True, process_limit=500), new_marker()
    for _ in range(10):
        started = session.start(forking_in_other_sessions(doomed))
        read_until(started, "up\n")
        started.kill()
        assert not processes_with(doomed)


def test_commands_are_confined_as_ever_and_cannot_reach_the_init(local_backend, open_session):
    session, usual = open_session(local_backend, keep_processes=True), open_session(local_backend)
    assert output_of(session.execute_command(STATUS)) == output_of(usual.execute_command(STATUS))
    for line in (
        "cat /proc/1/environ",
        "ls /proc/1/fd",
        "unshare -U true",
        "touch /.sandbox/build/f",
    ):
        assert not session.execute_command(line).success(), line
    writes_proc = "echo x >/proc/self/comm"
    assert session.execute_command(writes_proc).success() != session.info()["landlock"]
    marker = new_marker()
    leave(session, marker)
    assert output_of(session.execute_command("kill -9 1; kill -9 -1; echo alive")).endswith(
        "alive\n"
    )
    wait_until(lambda: not processes_with(marker), "all else is gone")
    result = session.run("print(1)")
    assert (result.stdout, result.cpu_time > 0) == ("1\n", True)


def test_the_limits_hold_for_all_that_is_left(local_backend, open_session):
    session = open_session(local_backend, keep_processes=True, process_limit=8, cpu_time_limit=0.2)
    assert session.execute_command("while :; do :; done").termination == "cpu_limit"
    assert [session.execute_command("sleep 60 &").success() for _ in range(9)] == [True] * 7 + [
        False
    ] * 2


def test_a_case_gets_a_fresh_tree_while_the_rest_is_paused(local_backend, open_session):
    session, marker = open_session(local_backend, keep_processes=True), new_marker()
    leave(session, marker)
    wait_until(lambda: session.exists("beats"), "it writes")
    code = """
import glob, os, time
size = os.stat('beats').st_size; time.sleep(0.1)
seen = any(b'marker' in open(f, 'rb').read() for f in glob.glob('/proc/*/cmdline'))
print(seen, os.stat('beats').st_size == size)
"""
    assert output_of(next(session.run_cases(code, [""]))) == "False True\n"
    assert output_of(session.run(code)) == "True False\n"


def test_cells_share_the_machine_and_a_lease_finds_nothing(local_backend, open_kernel):
    kernel, marker = open_kernel(local_backend, keep_processes=True), new_marker()
    pid = kernel.run("import os; n = 1; os.getpid()").value
    assert kernel.execute_command(f"kill -0 {pid}").success()
    assert kernel.run("os._exit(1)").rolled_back
    kernel.restart()
    keywords = session_keywords(local_backend, keep_processes=True)
    with create_pool_manager(config=PoolConfig(max_pool_size=1), **keywords) as pool:
        members = set()
        for _ in range(2):
            with SandboxSession(pool=pool) as session:
                members.add(session.info()["pool_member"])
                leave(session, marker)
            assert not processes_with(marker)
        assert len(members) == 1
