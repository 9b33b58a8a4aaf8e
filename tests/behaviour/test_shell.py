"""A bash that keeps its state, gives true exit codes, and cannot be hung."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from llm_sandbox import (
    AsyncSandboxSession,
    MissingDependencyError,
    NotOpenSessionError,
    ResourceError,
    SandboxSession,
)
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import (
    ROOT,
    backend_keywords,
    caller_environment,
    forking_in_other_sessions,
    is_running,
    new_marker,
    output_of,
    parents,
    processes_with,
    session_keywords,
    wait_until,
)

every_backend = pytest.mark.every_backend


@pytest.fixture
def shell(open_session):
    return open_session("native").shell()


@every_backend
def test_the_directory_variables_functions_and_jobs_last(session):
    with session.shell() as shell, session.shell() as other:
        output_of(shell.run("mkdir in; cd in; word=kept; f() { echo $word; }; sleep 60 &"))
        assert output_of(shell.run("f >file; basename $PWD; jobs -p | wc -l")) == "in\n1\n"
        assert session.read_file("in/file") == b"kept\n"
        assert output_of(other.run('echo "[$word]"; ls')) == "[]\nin\n"
        result = shell.run("echo one; echo two >&2; echo three; (exit 7)")
        assert (result.stdout, result.stderr, result.exit_code) == ("one\ntwo\nthree\n", "", 7)
        assert output_of(shell.run("echo $?")) == "7\n"
        assert session.processes() == []


AWKWARD = [
    ("", "", 0),
    ("# only a comment", "", 0),
    ("printf 'no newline'", "no newline", 0),
    ("echo began; echo 1 0; echo 2 0 >&0; false", None, 1),
    ("cat; read line", "", 1),
    ("cat <<EOF\nit's $word\nEOF", "it's kept\n", 0),
    ("cat <<EOF\nnever closed", None, 0),
    ("if true\nthen\n\techo 'a\tb!c'\nfi", "a\tb!c\n", 0),
    ("echo 'unclosed", None, 2),
    ('echo "unclosed', None, 2),
    ("while true; do", None, 2),
    ("echo a \\", "a\n", 0),
    ("no-such-program", "bash: no-such-program: command not found\n", 127),
    ("set -e; f() { (exit 9); echo no; }; f; echo no", "", 9),
    ("set -e; false || echo handled; (false; echo no); echo no", "handled\n", 1),
    ("set -u; echo $missing; echo no", "bash: missing: unbound variable\n", 1),
    ("set -o pipefail; false | true", "", 1),
    ("set -x; echo hi", "++ echo hi\nhi\n", 0),
    ("exec >/dev/null 2>&1 <&-", "", 0),
    ("return 4; echo no", "", 4),
    ("cat </dev/tty", None, 1),
    ("echo() { return 5; }; source() { :; }; alias builtin=false; echo", "", 5),
    ("PS1=x PS2=y PROMPT_COMMAND='printf prompt' IFS=0", "", 0),
    ("IFS=0123456789; (exit 12)", "", 12),
    ("IFS=0123456789; set -e; (exit 12); echo no", "", 12),
    ("sh -c 'kill -9 $$' 2>/dev/null", None, 137),
    ("printf %s é" + "x" * 200_000 + " | wc -c", "200002\n", 0),
]


def test_no_command_hangs_it_or_hides_its_exit_code(open_session):
    session = open_session("native")
    for command, printed, exit_code in AWKWARD:
        with session.shell() as shell:
            shell.run("word=kept")
            result = shell.run(command, timeout=20)
            assert (result.exit_code, result.termination) == (exit_code, "exited"), command[:80]
            assert printed in (None, result.stdout), command[:80]
            assert output_of(shell.run('printf %s "$word"')).endswith("kept"), command[:80]


@every_backend
def test_a_timeout_ends_the_foreground_job_alone(session):
    with session.shell() as shell:
        marker = new_marker()
        stubborn = f'sh -c \'trap "" INT TERM; setsid sh -c "sleep 60; : {marker}" & sleep 60\''
        result = shell.run(f"word=kept; sleep 60 & echo up; {stubborn}; echo no", timeout=1)
        assert (result.termination, result.stdout[:3], "no" in result.stdout) == (
            "timeout",
            "up\n",
            False,
        )
        assert not processes_with(marker)
        for command in (
            "while :; do :; done",
            "x=$(sleep 60)",
            "wait",
            "yes",
            "while :; do sleep 1; done",
        ):
            assert shell.run(command + "; word=lost", timeout=0.1).termination == "timeout"
        assert output_of(shell.run("echo $word; jobs -rp | wc -l")).endswith("kept\n1\n")


def test_a_child_that_is_born_as_the_job_is_killed_dies_too(open_session):
    session, marker = open_session("native", process_limit=500), new_marker()
    session.write_file("fork.sh", forking_in_other_sessions(marker))
    shell = session.shell()
    for _ in range(10):
        result = shell.run("sh fork.sh", on_stdout=lambda _: session.cancel())
        assert (result.termination, result.stdout[:3]) == ("cancelled", "up\n")
        assert not processes_with(marker)


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("exit 3", 3),
        ("exec sh -c 'exit 4'", 4),
        ("kill -9 $$", 137),
        ("set -eu; echo $missing", 1),
        ("trap '' INT; while :; do :; done", 137),
    ],
)
def test_one_that_ends_says_so_and_the_next_command_gets_a_new_one(shell, command, exit_code):
    shell.run("cd /tmp")
    result = shell.run(command, timeout=0.5)
    assert (result.exit_code, "shell has ended" in result.hint) == (exit_code, True)
    assert output_of(shell.run("pwd")) == "/sandbox\n"


def test_a_death_between_commands_is_told(shell):
    marker = new_marker()
    shell.run(f"(exec -a {marker} sleep 60) &")
    (job,) = wait_until(lambda: processes_with(marker), "the job runs")
    bash = parents()[job]
    init = parents()[bash]
    os.kill(bash, signal.SIGKILL)
    wait_until(lambda: not is_running(init), "the death has been reported")
    result = shell.run("echo new")
    assert (result.stdout, "had died" in result.hint) == ("new\n", True)


def test_what_a_job_prints_meanwhile_comes_with_the_next_command(open_session):
    session = open_session("native", max_output_bytes=1000)
    shell = session.shell()
    shell.run("{ until [ -e go ]; do sleep 0.01; done; seq 100000; : >done; sleep 60; } &")
    session.write_file("go", "")
    wait_until(lambda: session.exists("done"), "it has printed")
    result = shell.run("echo next")
    assert result.stdout.endswith("100000\nnext\n")
    assert result.dropped_bytes + len(result.stdout) == 588_895 + 5


def test_it_runs_beside_calls_and_is_paused_for_cases(open_session):
    session = open_session("native")
    shell, began = session.shell(), threading.Event()
    with ThreadPoolExecutor() as threads:
        line = "echo; until [ -e go ]; do sleep 0.01; done"
        waiting = threads.submit(shell.run, line, on_stdout=lambda _: began.set())
        assert began.wait(20)
        output_of(session.execute_command(": >go"))
        assert waiting.result().success()
    shell.run("while :; do echo >>log; done &")
    code = "import os, time; f = open('log'); f.read(); time.sleep(0.05); print(len(f.read()))"
    wait_until(lambda: session.exists("log"), "it writes")
    assert output_of(next(session.run_cases(code, [""]))) == "0\n"
    assert output_of(shell.run("jobs -rp | wc -l")) == "1\n"


def test_closing_ends_its_jobs_and_its_command(session):
    marker, began, shell = new_marker(), threading.Event(), session.shell()
    with ThreadPoolExecutor() as threads:
        line = f"sh -c 'echo; sleep 60; : {marker}' & sleep 60"
        running = threads.submit(shell.run, line, on_stdout=lambda _: began.set())
        assert began.wait(20)
        shell.close()
        assert running.result().termination == "cancelled"
    assert not processes_with(marker)
    shell.close()
    with pytest.raises(NotOpenSessionError, match="shell is closed"):
        shell.run("true")


def test_it_ends_with_its_lease(local_backend):
    marker = new_marker()
    keywords = session_keywords(local_backend)
    with create_pool_manager(config=PoolConfig(max_pool_size=1), **keywords) as pool:
        with SandboxSession(pool=pool) as session:
            member, shell = session.info()["pool_member"], session.shell()
            shell.run(f"sh -c 'sleep 60; : {marker}' &")
        assert not processes_with(marker)
        shell.close()
        with session:
            assert session.info()["pool_member"] == member
            with pytest.raises(NotOpenSessionError):
                shell.run("true")


def test_limits_and_bad_input(open_session):
    session = open_session("native")
    shells = [session.shell() for _ in range(64)]
    with pytest.raises(ResourceError, match="64 shells"):
        session.shell()
    for command, error in (
        ("x" * 2_000_000, ResourceError),
        ("a\0b", ValueError),
        (["ls"], ValueError),
    ):
        with pytest.raises(error):
            shells[0].run(command)
    shells[0].close()
    assert session.shell().run("true").success()
    with pytest.raises(MissingDependencyError, match="needs bash"):
        open_session("native", env_vars={"PATH": "/nowhere"}).shell()


def test_cancelling_a_task_ends_the_foreground_job(open_session):
    async def work(session):
        async with await session.shell() as shell:
            began = asyncio.Event()
            task = asyncio.create_task(
                shell.run("n=1; echo; sleep 60", on_stdout=lambda _: began.set())
            )
            await began.wait()
            task.cancel()
            await asyncio.wait([task])
            assert output_of(await shell.run("echo $n")) == "1\n"

    asyncio.run(work(AsyncSandboxSession(open_session("native"))))


def test_an_opening_that_is_given_up_leaves_no_bash(open_session):
    session = open_session("native", keep_processes=True)

    def bashes():
        return output_of(session.execute_command("cat /proc/[0-9]*/comm; :")).count("bash")

    async def give_up(is_answered):
        task = asyncio.create_task(AsyncSandboxSession(session).shell())
        await asyncio.sleep(0)
        if is_answered:  # The task cannot run meanwhile. These calls take its frames.
            wait_until(bashes, "bash runs")
            session.shell().close()
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            await task.result().close()

    for is_answered in (True, False):
        asyncio.run(give_up(is_answered))
        assert bashes() == 0
    assert len([session.shell() for _ in range(64)]) == bashes()


def test_the_example_does_an_agents_job(backend):
    keywords = backend_keywords(backend)
    argv = [sys.executable, ROOT / "examples/web_agent.py", keywords["backend"]]
    argv += filter(None, [keywords.get("image")])
    assert subprocess.check_output(argv, env=caller_environment(), text=True).splitlines() == [
        "inside: Helo, world",
        "forwarded: Helo, world",
        "after the edit: Hello, world",
        "at the prompt: 12",
        'app.py: GREETING = "Hello, world"',
    ]
