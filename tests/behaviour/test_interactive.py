"""Interactive sessions: cells, interrupts, and the return to the state before a bad cell."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from boundary.probes import require_cgroup
from llm_sandbox import (
    AsyncSandboxSession,
    InteractiveSandboxSession,
    LanguageNotSupportedError,
    MissingDependencyError,
    SandboxTimeoutError,
)
from support import (
    ROOT,
    caller_environment,
    new_marker,
    nothing_leaks,
    output_of,
    package_index,
    processes_with,
    session_keywords,
    wait_until,
)
from support.cells import CRASH, DEAF, require_module, timed_out, value


def test_cells_and_other_calls_share_a_sandbox(backend, open_kernel):
    session = open_kernel(backend)
    first = session.run("x = 1; open('made', 'w').write('a'); print('out')")
    assert (first.stdout, first.files, first.rolled_back) == ("out\n", ["made"], False)
    assert output_of(session.execute_command("cat made")) == "a"
    session.write_file("helper.py", "y = 2")
    assert value(session, "import helper; x + helper.y") == "3"
    assert value(session, "input()", stdin="typed\nunread\n") == "'typed'"
    assert "EOFError" in session.run("input()").stderr
    assert [r.stdout for r in session.run_cases("print('x' in globals())", [""])] == ["False\n"]
    assert value(session, "x") == "1"


def test_bad_cells_on_each_backend(backend, open_kernel):
    session = open_kernel(backend)
    session.run("x = [1]")
    interrupted = timed_out(session, "x.append(2); print('so far')\nwhile True: pass")
    assert (interrupted.stdout, interrupted.rolled_back) == ("so far\n", False)
    assert timed_out(session, DEAF + "x.append(3)\nwhile True: pass").rolled_back
    crashed = session.run("x.append(4); import ctypes; ctypes.string_at(0)")
    assert (crashed.termination, crashed.exit_code, crashed.rolled_back) == ("signal", 139, True)
    assert "before the cell" in crashed.hint
    exited = session.run("x.append(5)" + CRASH)
    assert (exited.termination, exited.exit_code, exited.rolled_back) == ("exited", 9, True)
    flooded = session.run("x.append(6)\nwhile True: print('x' * 100_000)")
    assert (flooded.termination, flooded.rolled_back) == ("output_limit", False)
    assert value(session, "x") == "[1, 2, 6]"


def test_a_cell_is_confined_like_a_command(local_backend, open_kernel, tmp_path):
    session = open_kernel(local_backend)
    (tmp_path / "canary").touch()
    look = (
        "import os, socket\n"
        "status = [line for line in open('/proc/self/status') if line.startswith("
        "('Uid', 'Cap', 'NoNewPrivs', 'Seccomp:'))]\n"
        "print(sorted(os.environ))\n"
        f"print(status, socket.if_nameindex(), os.path.exists({str(tmp_path / 'canary')!r}))"
    )
    expected = output_of(session.execute_command(["python", "-c", look]))
    assert output_of(session.run(look)) == expected
    assert session.run(CRASH).rolled_back
    assert output_of(session.run(look)) == expected


def test_closing_ends_everything(local_backend):
    marker = new_marker()
    keywords = session_keywords(local_backend, kernel_type="python")
    with nothing_leaks(), InteractiveSandboxSession(**keywords) as session:
        start = f"subprocess.Popen(['sh', '-c', 'sleep 60; :', {marker!r}], start_new_session=True)"
        session.run(f"import subprocess; x = {start}")
        wait_until(lambda: processes_with(marker), "the child runs")
    assert not processes_with(marker)
    with session:
        assert "NameError" in session.run("x").stderr


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("1 + 1", "2\n"),
        ("'a'\n'b'  # comment\n\n", "'b'\n"),
        ("print('é'); 3", "é\n3\n"),
        ("'é';", ""),
        ("None", ""),
        ("", ""),
        ("for i in range(2): i", ""),
        ("\ufeffx = 1\r\nx\r\n", "1\n"),
        ("import asyncio\nawait asyncio.sleep(0, 5)", "5\n"),
        ("import asyncio\nasyncio.run(asyncio.sleep(0, 5))", "5\n"),
        ("__name__", "'__main__'\n"),
        ("import os; os.system('echo child');", "child\n"),
        (f"len({'a' * 300_000!r})", "300000\n"),
    ],
    ids=range(13),
)
def test_what_a_cell_shows(kernel, code, shown):
    assert output_of(kernel.run(code)) == shown


def test_a_traceback_shows_the_cells_and_not_the_kernel(kernel):
    kernel.run("def divide():\n    return 1 / 0")
    result = kernel.run("kept = 1\ndivide()")
    assert (result.exit_code, result.stdout, result.rolled_back) == (1, "", False)
    assert "return 1 / 0" in result.stderr
    assert result.stderr.endswith("ZeroDivisionError: division by zero\n")
    assert "kernel" not in result.stderr
    assert "\x1b" not in result.stderr
    syntax = kernel.run("kept = 2\nif")
    assert (syntax.exit_code, "SyntaxError" in syntax.stderr) == (1, True)
    assert value(kernel, "kept") == "1"


def test_exit_ends_only_the_cell(kernel):
    for code, status, said in (
        ("x = 1; exit(3)", 3, ""),
        ("import sys; sys.exit()", 0, ""),
        ("sys.exit('why')", 1, "why\n"),
    ):
        result = kernel.run(code)
        assert (result.exit_code, result.stderr, result.rolled_back) == (status, said, False)
    assert value(kernel, "x, input()", stdin="a") == "(1, 'a')"


def test_output_streams_and_cancel_keeps_variables(kernel):
    result = kernel.run(
        "import time; x = 1; print('go'); time.sleep(60)", on_stdout=lambda _: kernel.cancel()
    )
    assert (result.termination, result.rolled_back) == ("cancelled", False)
    assert value(kernel, "x") == "1"


def test_an_interrupted_await_does_not_go_on(kernel):
    timed_out(kernel, "import asyncio; x = 1; gate = asyncio.Event()\nawait gate.wait()\nx = 2")
    assert value(kernel, "gate.set(); await asyncio.sleep(0.3)\nx") == "1"
    assert kernel.run(CRASH).rolled_back
    assert value(kernel, "await asyncio.to_thread(int, '4')") == "4"


def test_a_cancelled_task_interrupts_its_cell(plain):
    async def main():
        session = AsyncSandboxSession(plain)
        task = asyncio.create_task(
            session.run("x = 1; print()\nwhile True: pass", on_stdout=lambda _: task.cancel())
        )
        await asyncio.wait([task])
        return task.cancelled(), (await session.run("x")).stdout

    assert asyncio.run(main()) == (True, "1\n")


def test_a_callback_that_raises_keeps_variables(plain):
    with pytest.raises(ZeroDivisionError):
        plain.run("x = 1; print()\nwhile True: pass", on_stdout=lambda _: 1 / 0)
    assert value(plain, "x") == "1"


def test_timeouts_at_any_moment_lose_nothing(plain):
    plain.run("import time; x = 1")
    for step in range(1, 120):
        try:
            plain.run("time.sleep(0.002)", timeout=step / 20_000)
        except SandboxTimeoutError as error:
            assert not error.result.rolled_back
        assert step % 3 or value(plain, "x") == "1"


def test_rollbacks_in_a_row_and_between_good_cells(kernel):
    kernel.run("x = 0")
    for _ in range(3):
        kernel.run("x += 1")
        for _ in range(2):
            assert kernel.run("x = None; y = 1" + CRASH).rolled_back
    assert value(kernel, "x, 'y' in globals()") == "(3, False)"


def test_what_a_rollback_brings_back(plain):
    plain.write_file("lines", "a\nb\n")
    plain.run("import random, threading; file = open('lines', 'rb', 0); random.seed(1)")
    plain.run("threading.Thread(target=threading.Event().wait, daemon=True).start()")
    look = "print(random.random(), file.readline())"
    assert value(plain, "threading.active_count()") == "2"
    failed = plain.run(look + "; open('written', 'w')" + CRASH)
    assert failed.files == ["written"]
    assert output_of(plain.run(look)) == failed.stdout
    assert value(plain, "threading.active_count()") == "1"


def test_killing_its_own_process_group_is_rolled_back(plain):
    plain.run("import os; x = 1")
    assert plain.run("x = 2; os.kill(0, 9)").rolled_back
    assert value(plain, "x") == "1"


@pytest.mark.parametrize("harm", ["os.kill(os.getppid(), 9)", "os.kill(os.getppid(), 19)"])
def test_the_deadline_holds_without_the_kernel_and_the_loss_is_told(backend, open_kernel, harm):
    session = open_kernel(backend)
    try:
        result = session.run(f"import os, time; x = 1; {harm}; time.sleep(60)", timeout=1)
    except SandboxTimeoutError as error:
        result = error.result
    assert not result.success()
    assert not result.rolled_back
    assert "variables are lost" in result.hint
    assert value(session, "'x' in globals()") == "False"


def test_a_thread_that_holds_the_interpreter_between_cells_is_rolled_back(plain):
    plain.run(
        "import ctypes, os, threading, time; x = 1\n"
        "def hold():\n"
        "    while not os.path.exists('go'): time.sleep(0.01)\n"
        "    ctypes.PyDLL(None).system(b': > held; sleep 60')\n"
        "threading.Thread(target=hold).start()"
    )
    plain.run("pass")
    output_of(plain.execute_command("sleep 0.5; : > go; until [ -e held ]; do sleep 0.05; done"))
    assert timed_out(plain, "x = 2").rolled_back
    assert value(plain, "x") == "1"


@pytest.mark.parametrize(
    "harm",
    [
        "mock.patch('builtins.open', mock.mock_open(read_data='a')).start()",
        "os.listdir = lambda path='.': list('abcdefg'); os.fork = os.getpid = None",
        "sys.stdout.close(); sys.stderr.close()",
    ],
)
def test_a_cell_that_patches_the_interpreter_does_not_break_the_next(plain, harm):
    plain.run("import os, sys; from unittest import mock; x = 1")
    output_of(plain.run(harm + ";"))
    assert plain.run("x = 2" + CRASH).rolled_back
    assert value(plain, "x") == "1"


def test_the_standby_is_not_felt(plain):
    plain.run(
        "import fcntl, os, socket, subprocess\n"
        "child = subprocess.Popen('cat', stdin=subprocess.PIPE)\n"
        "server = socket.create_server(('127.0.0.1', 8000))\n"
        "lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)"
    )
    for code in (
        "server.close(); socket.create_server(('127.0.0.1', 8000))",
        "lock.close(); fcntl.flock(open('lock'), fcntl.LOCK_EX | fcntl.LOCK_NB)",
        "child.communicate(b'')",
        "pid = os.fork() or os._exit(0); assert os.wait()[0] == pid",
    ):
        output_of(plain.run(code, timeout=20))


def test_processes_that_a_cell_forks(kernel):
    kernel.run("import multiprocessing, os\ndef square(n): return n * n")
    pooled = "with multiprocessing.get_context('fork').Pool(2) as p: r = p.map(square, [2, 3])\nr"
    assert value(kernel, pooled) == "[4, 9]"
    assert value(kernel, "pid = os.fork()\nif pid: os.waitpid(pid, 0)") == ""
    assert value(kernel, "pid > 0") == "True"


def test_output_between_cells_is_dropped_and_blocks_nothing(backend, open_kernel):
    session = open_kernel(backend)
    session.run(
        "import os, threading, time\n"
        "def chatter():\n"
        "    while not os.path.exists('go'): time.sleep(0.01)\n"
        "    print('x' * 20_000_000); open('done', 'w')\n"
        "threading.Thread(target=chatter).start()"
    )
    output_of(session.execute_command(": > go; until [ -e done ]; do sleep 0.05; done", timeout=30))
    assert value(session, "1") == "1"


def test_large_input_read_or_not(plain):
    data = b"x" * 3_000_000
    assert value(plain, "import sys; len(sys.stdin.buffer.read())", stdin=data) == "3000000"
    assert value(plain, "1", stdin=data) == "1"
    assert value(plain, "sys.stdin.read()") == "''"


def test_max_memory(backend, open_kernel):
    session = open_kernel(backend, max_memory="200MB")
    assert value(session, "x = bytearray(50 << 20); len(x) >> 20") == "50"
    result = session.run("y = bytearray(300 << 20)")
    assert "MemoryError" in result.stderr
    assert "max_memory" in result.hint
    assert value(session, "len(x) >> 20") == "50"


@pytest.mark.parametrize("kernel_type", ["python", "ipython"])
@pytest.mark.parametrize(
    ("limit", "item"),
    [
        ({"max_memory": "150MB"}, "bytes(400)"),
        ({"open_files_limit": 64}, "os.dup(0)"),
    ],
    ids=["memory", "descriptors"],
)
def test_a_cell_that_leaves_no_room_is_rolled_back(open_kernel, kernel_type, limit, item):
    session = open_kernel(kernel_type=kernel_type, **limit)
    session.run("import os; x = 1; hoard = []")
    for _ in range(3):
        result = session.run(f"while True: hoard.append({item})")
        assert next(iter(limit)) in result.hint
        assert result.rolled_back
    assert value(session, "x, hoard") == "(1, [])"


def test_a_kill_for_memory_is_rolled_back(local_backend, open_kernel):
    require_cgroup("memory")
    session = open_kernel(local_backend, total_memory_bytes=150 << 20)
    session.run("x = [b'a' * (20 << 20)]")
    result = session.run("for _ in range(300): x.append(b'b' * (1 << 20))")
    assert (result.termination, result.rolled_back) == ("memory_limit", True)
    assert value(session, "len(x)") == "1"


def test_the_cpu_limit_is_for_each_cell(open_kernel):
    session = open_kernel(cpu_time_limit=0.5)
    session.run("import time; x = 1")
    for _ in range(8):
        output_of(session.run("t = time.process_time()\nwhile time.process_time() < t + 0.2: pass"))
    result = session.run("x = 2\nwhile True: pass", timeout=30)
    assert result.termination == "cpu_limit"
    assert value(session, "x") == ("1" if result.rolled_back else "2")


@pytest.mark.parametrize("kernel_type", ["python", "ipython"])
def test_history_size(open_kernel, kernel_type):
    session = open_kernel(kernel_type=kernel_type, history_size=2)
    session.run("def fail(): raise ValueError  # the source")
    assert "the source" in session.run("fail()").stderr
    session.run("pass")
    assert "the source" not in session.run("fail()").stderr


def test_magics(backend, open_kernel):
    session = open_kernel(backend, kernel_type="ipython")
    assert value(session, "x = 2\n!echo {x}") == "2"
    assert "Wall time" in value(session, "%time x")
    assert value(session, "%matplotlib inline") == ""
    for _ in range(2):
        assert value(session, "%%sh\necho a", timeout=30) == "a"
        assert session.run(CRASH).rolled_back
    assert session.run("%absent").exit_code == 1


def test_the_default_kernel_follows_the_runtime(open_kernel, tmp_path):
    require_module("IPython")
    question = "'get_ipython' in globals()"
    assert value(open_kernel(kernel_type=None), question) == "True"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    tmp_path.chmod(0o755)
    bare = {"python_executable": str(tmp_path / "bin/python")}
    assert value(open_kernel(kernel_type=None, **bare), question) == "False"
    with pytest.raises(MissingDependencyError, match="ipython"):
        open_kernel(kernel_type="ipython", **bare)


def test_only_python():
    with pytest.raises(LanguageNotSupportedError):
        InteractiveSandboxSession("native", "ruby")


def test_workspace_modules_may_have_any_name(kernel):
    for name in ("plots", "kernel", "kernel_worker"):
        kernel.write_file(f"{name}.py", "mine = 1")
        assert value(kernel, f"import {name}; {name}.mine") == "1"


def test_a_package_can_be_installed_between_cells(local_backend, open_kernel, tmp_path):
    with package_index.serving("python", tmp_path / "index") as keywords:
        session = open_kernel(local_backend, network="host", **keywords)
        assert "ModuleNotFoundError" in session.run("x = 1; import answer").stderr
        assert value(session, "import answer; x + answer.value", libraries=["answer"]) == "43"


def test_plots(backend, open_kernel):
    require_module("matplotlib")
    session = open_kernel(backend, enable_plotting=True)
    assert len(session.run("import matplotlib.pyplot as plt; plt.plot([1, 2]);").plots) == 1
    assert len(session.run("plt.show()").plots) == 1
    assert len(session.run("figure, axes = plt.subplots(); axes.bar(1, 2); figure").plots) == 2
    result = session.run("plt.figure(); plt.plot([3]); plt.show()" + CRASH, clear_plots=True)
    assert (len(result.plots), result.rolled_back) == (1, True)


def test_sessions_in_threads_keep_apart(open_kernel):
    def count(step):
        session = sessions[step]
        session.run("x = 0")
        return [value(session, f"x += {step}; x") for _ in range(30)][-1]

    sessions = [open_kernel() for _ in range(3)]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(count, range(3))) == ["0", "30", "60"]


def test_the_analyst_example():
    require_module("pandas")
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/async_analyst.py"], env=caller_environment(), text=True
    ).splitlines()
    assert printed[:2] == ["north: 3", "north: 54.0"]
    assert "AttributeError" in printed[2]
    assert "time limit" in printed[3]
    assert "before the cell" in printed[4]
    assert (printed[5], printed[-1]) == ("north: 'tea'", "south: 'coffee'")
