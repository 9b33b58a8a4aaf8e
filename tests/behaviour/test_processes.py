"""Started processes: their input, output and end, beside the session's other work."""

import asyncio
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from llm_sandbox import (
    AsyncSandboxSession,
    CommandEmptyError,
    NotOpenSessionError,
    ResourceError,
    SandboxSession,
    SandboxTimeoutError,
    _native,
    _requests,
)
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import (
    new_marker,
    output_of,
    processes_with,
    read_until,
    run_caller,
    session_keywords,
    wait_until,
)

every_backend = pytest.mark.every_backend
SERVER = ["python3", "-m", "http.server", "--bind", "127.0.0.1", "8000"]
FETCH = "from urllib.request import urlopen; print(urlopen('http://127.0.0.1:8000/page').read())"


@every_backend
def test_a_later_command_reaches_a_started_server(session):
    session.write_file("page", "hello")
    server = session.start(SERVER)
    read_until(server, "Serving")
    assert output_of(session.run(FETCH)) == "b'hello'\n"
    assert session.processes() == [server]
    assert server.poll() is None
    server.kill()
    assert (server.poll().termination, server.poll().exit_code) == ("signal", 137)
    assert session.processes() == []
    assert "refused" in session.run(FETCH).stderr


@every_backend
def test_input_goes_in_and_each_output_is_read_once(session):
    process = session.start("while read line; do echo got $line; done; echo over >&2; exit 3")
    assert process.read().stdout == ""
    process.write("one\n")
    assert read_until(process, "\n") == "got one\n"
    process.write(b"two\n")
    process.close_stdin()
    process.close_stdin()
    result = process.wait()
    assert (result.stdout, result.stderr, result.exit_code) == ("got two\n", "over\n", 3)
    assert process.wait() == result
    assert (process.read().stdout, process.read(None).stdout) == ("got two\n", "")
    with pytest.raises(BrokenPipeError, match="has ended"):
        process.write("three\n")


@every_backend
def test_a_terminal_has_a_size_and_keys(session):
    process = session.start(["bash", "--norc"], terminal=(24, 80), env={"PS1": "ready>"})
    process.write("stty size; test -t 0 -a -t 1 -a -t 2 && echo $TERM\n")
    assert "24 80" in read_until(process, "xterm-256color")
    process.resize(50, 132)
    process.write("stty size; sh -c 'echo sleep$?ing; exec sleep 60'\n")
    assert "50 132" in read_until(process, "sleep0ing")
    process.write("\x03")
    read_until(process, "ready>")
    process.close_stdin()
    assert process.wait(20).exit_code == 130


@every_backend
def test_a_signal_reaches_the_command_and_a_kill_ends_all_that_it_started(session):
    process = session.start("trap 'echo caught; exit 5' TERM; echo up; sleep 60 & wait")
    read_until(process, "up\n")
    process.send_signal(signal.SIGTERM)
    assert (process.wait().stdout, process.wait().exit_code) == ("caught\n", 5)
    process.send_signal(signal.SIGTERM)

    marker = new_marker()
    process = session.start(f"setsid sh -c 'echo up; sleep 60; : {marker}' & sleep 60")
    read_until(process, "up\n")
    assert processes_with(marker)
    process.kill()
    assert not processes_with(marker)


def test_a_program_under_a_shell_gets_to_shut_down(session):
    session.write_file(
        "server.py",
        "import signal, time\n"
        "signal.signal(15, lambda *_: (time.sleep(0.2), print('saved'), exit()))\n"
        # Python misses a signal that comes just as a sleep begins, until that sleep ends.
        "print('up'); [time.sleep(0.05) for _ in range(1200)]",
    )
    process = session.start("python3 server.py; echo not reached")
    read_until(process, "up\n")
    process.send_signal(signal.SIGTERM)
    assert (process.wait(20).stdout, process.wait().exit_code) == ("saved\n", 143)


def test_writing_to_a_terminal_that_was_closed_is_an_error(session):
    process = session.start("exec <&- >&- 2>&-; : >closed; sleep 60", terminal=(24, 80))
    wait_until(lambda: "closed" in session.list_files(), "it has closed the terminal")
    with pytest.raises(BrokenPipeError):
        process.write("line\n" * 100_000)
    assert process.poll() is None
    process.kill()


def test_a_low_limit_on_open_files_is_named():
    script = """
        import resource, llm_sandbox
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
        with SandboxSession(**KEYWORDS) as session:
            try:
                while True:
                    session.start("sleep 60")
            except llm_sandbox.ResourceError as error:
                print(error, session.run("print(42)").stdout)
    """
    assert "`ulimit -Hn` 42" in run_caller("native", script)


def test_a_pause_for_cases_stops_no_job_of_a_shell_and_lengthens_no_later_timeout(open_kernel):
    session = open_kernel()
    bash = session.start(["bash", "--norc"], terminal=(24, 80))
    bash.write("sh -c 'echo up$?; read line; echo got $line'\n")
    read_until(bash, "up0")
    for _ in range(5):
        assert all(case.success() for case in session.run_cases("pass", [""]))
        session.list_files()
    bash.write("it\n")
    assert "Stopped" not in read_until(bash, "got it")
    assert next(session.run_cases("import time; time.sleep(2)", [""])).success()
    with pytest.raises(SandboxTimeoutError):
        session.run("import time; time.sleep(1.5)", timeout=0.2)


def test_a_start_or_a_read_that_is_cancelled_at_any_moment_leaves_no_trace(open_session):
    async def cancelled_after(turns, coroutine):
        task = asyncio.create_task(coroutine)
        for _ in range(turns):
            await asyncio.sleep(0)
            time.sleep(0.003)
        task.cancel()
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    async def work(session):
        cat, started = await session.start(["cat"]), []
        for turns in range(12):
            await cat.write("x")
            got = await cancelled_after(turns, cat.read(20)) or await cat.read(20)
            assert got.stdout == "x"
            started += filter(None, [await cancelled_after(turns, session.start(["cat"]))])
        assert await session.processes() == [cat, *started]

    asyncio.run(work(AsyncSandboxSession(open_session("native"))))


def test_strict_decoding_loses_nothing_and_the_home_can_be_the_workdir(open_session):
    session = open_session("native", encoding_errors="strict")
    process = session.start(r"""test "$PWD" = "$HOME" && printf '\377'""", workdir="~")
    assert process.wait().stdout_bytes == process.read().stdout_bytes == b"\xff"


def test_workdir_env_and_a_missing_program(session):
    session.write_file("inner/file", "")
    process = session.start('echo "$PWD $WORD"', workdir="inner", env={"WORD": "a 'b' $c"})
    assert process.wait().stdout.endswith("/inner a 'b' $c\n")
    missing = session.start(["no-such-program"]).wait()
    assert (missing.exit_code, "no-such-program" in missing.stderr) == (127, True)
    with pytest.raises(FileNotFoundError):
        session.start("true", workdir="absent")


def test_its_timeout_is_a_result_and_that_of_a_wait_leaves_it_running(open_session):
    session = open_session("native", default_timeout=0.05)
    lasting, bounded = (
        session.start("sleep 60"),
        session.start("echo so far; sleep 60", timeout=0.3),
    )
    result = bounded.wait()
    assert (result.termination, result.stdout) == ("timeout", "so far\n")
    assert "timeout" in result.hint
    with pytest.raises(TimeoutError, match="still running"):
        lasting.wait(0.01)
    session.cancel()
    assert session.processes() == [lasting]


def test_it_does_not_outlast_the_session_timeout(open_session):
    result = open_session("native", session_timeout=1).start("sleep 60").wait()
    assert (result.termination, "session_timeout" in result.hint) == ("timeout", True)


def test_output_that_nobody_reads_is_bounded_and_stops_nothing(backend, open_session):
    session = open_session(backend, max_output_bytes=100_000)
    process = session.start("echo oops >&2; head -c 30000000 /dev/zero; echo end; : >done; cat")
    wait_until(lambda: "done" in session.list_files(), "it has printed everything")
    process.close_stdin()
    result = process.wait()
    assert (result.stderr, result.stdout[-5:], result.exit_code) == ("oops\n", "\0end\n", 0)
    assert len(result.stdout + result.stderr) == 100_000
    assert result.dropped_bytes + len(result.stdout) == 30_000_004


def test_a_read_never_cuts_a_character(session):
    process = session.start(r"printf 'a\342\202'; read go; printf '\254\377\342'")
    assert process.read(20).stdout_bytes == b"a"
    process.write("\n")
    assert process.wait().stdout == "€\ufffd\ufffd"


def test_a_large_input_arrives_whole_and_a_full_pipe_holds_up_only_its_writer(session):
    data = os.urandom(3_000_000)
    process = session.start("until [ -e go ]; do sleep 0.01; done; cat >copy")
    with ThreadPoolExecutor() as threads:
        writing = threads.submit(process.write, data)
        assert output_of(session.execute_command("echo beside")) == "beside\n"
        assert not writing.done()
        session.write_file("go", "")
        writing.result()
    process.close_stdin()
    assert process.wait().success()
    assert session.read_file("copy") == data


def test_writing_to_one_that_has_closed_its_input_is_an_error(session):
    process = session.start("exec <&-; echo closed; exec sleep 60")
    read_until(process, "closed")
    with pytest.raises(BrokenPipeError, match="input is closed"):
        process.write("anyone?")
    process.kill()


@every_backend
def test_64_processes_a_copy_and_calls_do_not_wait_for_each_other(session, tmp_path):
    """The call cannot end until the copy has, nor until each process has answered."""
    (tmp_path / "large").write_bytes(os.urandom(20_000_000))
    processes = [session.start(["cat"]) for _ in range(64)]
    began = threading.Event()
    line = "echo began; until [ -e large ] && [ -e answered ]; do sleep 0.01; done"

    def converse(process):
        process.write(f"{process.id}\n")
        return read_until(process, "\n")

    with ThreadPoolExecutor(65) as threads:
        call = threads.submit(session.execute_command, line, on_stdout=lambda _: began.set())
        assert began.wait(20)
        answers = threads.map(converse, processes)
        session.copy_to_runtime(tmp_path / "large", "large")
        assert list(answers) == [f"{process.id}\n" for process in processes]
        assert not call.done()
        assert session.start(": >answered").wait().success()
        assert call.result().success()
    assert session.processes() == processes
    for process in processes:
        process.kill()


def test_calls_go_on_during_a_copy_that_does_not(open_session, tmp_path):
    session = open_session("native")
    session.start("sleep 60")
    (tmp_path / "large").write_bytes(bytes(range(256)) * 200_000)
    copy = _native.call_start(session._handle, _requests.copy_in(tmp_path / "large", "f"), None)
    for number in range(5):
        assert output_of(session.run(f"print({number})")) == f"{number}\n"
    assert not _native.call_step(copy)
    _native.call_complete(copy)
    assert output_of(session.execute_command("wc -c <f")) == "51200000\n"


def test_the_257th_is_refused_at_once(open_session):
    session = open_session("native")
    processes = [session.start(["sleep", "60"]) for _ in range(256)]
    with pytest.raises(ResourceError, match="256 started processes"):
        session.start("true")
    assert output_of(session.run("print(1)")) == "1\n"
    processes[0].kill()
    assert session.start("true").wait().success()


@every_backend
def test_a_case_neither_sees_nor_undoes_what_a_process_does(backend, open_session):
    session = open_session(backend)
    writer = session.start("i=0; while :; do echo $((i += 1)) >>log; done")
    wait_until(lambda: "log" in session.list_files(), "it writes")
    code = (
        "import os, time; size = os.path.getsize('log'); time.sleep(0.05)\n"
        "print(os.path.getsize('log') - size); open('log', 'a').write('from a case\\n')"
    )
    assert [output_of(case) for case in session.run_cases(code, [""] * 3)] == ["0\n"] * 3
    size = len(session.read_file("log"))
    wait_until(lambda: len(session.read_file("log")) > size, "it goes on")
    writer.kill()
    lines = session.read_file("log").decode().split("\n")[:-1]
    assert lines == [str(number + 1) for number in range(len(lines))]


def test_a_header_that_a_process_changes_is_compiled_again(open_session):
    session = open_session("native", lang="c")
    session.write_file("n.h", "#define N 1\n")
    process = session.start("read go; echo '#define N 2' >n.h; echo done; read go")
    cases = session.run_cases('#include "n.h"\nint main(void) { return N; }', ["", ""])
    assert next(cases).exit_code == 1
    process.write("\n")
    read_until(process, "done")
    assert next(cases).exit_code == 2


@every_backend
def test_processes_end_with_the_session_and_a_waiter_learns_of_it(backend, open_session):
    marker = new_marker()
    session = open_session(backend)
    process = session.start(["sh", "-c", "echo up; sleep 60; :", marker])
    read_until(process, "up")
    with ThreadPoolExecutor() as threads:
        waiting, reading = threads.submit(process.wait), threads.submit(process.read, None)
        session.close()
        assert (waiting.result().termination, reading.result().stdout) == ("cancelled", "")
    wait_until(lambda: not processes_with(marker), "it is gone")
    process.kill()
    with pytest.raises(NotOpenSessionError):
        session.start("true")
    session.open()
    assert session.processes() == []
    assert session.start("true").id != process.id
    assert process.poll().termination == "cancelled"


def test_a_lease_finds_no_process_of_the_last(local_backend):
    marker = new_marker()
    keywords = session_keywords(local_backend)
    with create_pool_manager(config=PoolConfig(max_pool_size=1), **keywords) as pool:
        with SandboxSession(pool=pool) as first:
            member = first.info()["pool_member"]
            read_until(first.start([*SERVER, "--directory", marker]), "Serving")
        assert not processes_with(marker)
        with SandboxSession(pool=pool) as second:
            assert second.info()["pool_member"] == member
            assert second.processes() == []
            assert "refused" in second.run(FETCH).stderr


def test_a_cell_and_an_output_callback_can_use_a_process(open_kernel):
    session = open_kernel()
    session.write_file("page", "hello")
    read_until(session.start(SERVER), "Serving")
    echo = session.start(["cat"])
    assert output_of(session.run(FETCH, on_stdout=echo.write)) == "b'hello'\n"
    assert read_until(echo, "\n") == "b'hello'\n"


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda s, p: s.start(" "), CommandEmptyError),
        (lambda s, p: s.start([]), CommandEmptyError),
        (lambda s, p: s.start("true", env={"A=B": "c"}), ValueError),
        (lambda s, p: s.start("true", env={"A": "x" * 200_000}), ResourceError),
        (lambda s, p: s.start("true", timeout=0), ValueError),
        (lambda s, p: s.start("true", terminal=True), ValueError),
        (lambda s, p: s.start("true", terminal=(0, 80)), ValueError),
        (lambda s, p: s.start("true", terminal=(24, 1 << 40)), ValueError),
        (lambda s, p: p.resize(24, 80), ValueError),
        (lambda s, p: p.send_signal(65), ValueError),
        (lambda s, p: p.send_signal("TERM"), ValueError),
        (lambda s, p: p.write(5), ValueError),
        (lambda s, p: p.read(-1), ValueError),
    ],
)
def test_bad_input_is_refused_and_disturbs_nothing(open_session, action, error):
    session = open_session("native")
    process = session.start(["cat"])
    with pytest.raises(error):
        action(session, process)
    assert session.processes() == [process]


def test_asyncio_has_it_all_and_a_cancelled_wait_loses_nothing(session):
    async def work(session):
        process = await session.start(["cat"], terminal=(10, 20))
        waiting = [asyncio.create_task(process.wait()), asyncio.create_task(process.read(None))]
        assert output_of(await session.run("print(1)")) == "1\n"
        for task in waiting:
            task.cancel()
        await asyncio.wait(waiting)
        assert all(task.cancelled() for task in waiting)
        assert (await process.poll(), await session.processes()) == (None, [process])
        await process.resize(11, 21)
        await process.send_signal(signal.SIGCONT)
        await process.write("text\n")
        await process.close_stdin()
        assert (await process.wait(20)).stdout == "text\r\ntext\r\n"
        await process.kill()

    asyncio.run(work(AsyncSandboxSession(session)))
