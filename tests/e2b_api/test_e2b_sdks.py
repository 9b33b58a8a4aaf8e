"""E2B's own SDKs, against `llm-sandbox serve --e2b`."""

import asyncio
import base64
import datetime
import io
import os
import random
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import e2b
import pytest
from e2b_code_interpreter import AsyncSandbox, Sandbox

from support import ROOT, require, require_program, wait_until

NODE_MODULES = Path(sys.prefix, "node_modules")  # scripts/test installs the SDK there


def ids_of(paginator):
    pages = []
    while paginator.has_next:
        pages.append([item.sandbox_id for item in paginator.next_items()])
    return pages


def test_a_sandbox_is_found_kept_and_killed(server):
    made = Sandbox.create(timeout=100, metadata={"job": "a b&c=%é"}, envs={"GREETING": "hello"})
    made.files.write("note", "kept")
    found = Sandbox.connect(made.sandbox_id, timeout=1)
    assert found.commands.run("cat note; echo $GREETING").stdout == "kepthello\n"
    assert found.run_code("import os; os.environ['GREETING']").text == "hello"

    info = made.get_info()
    assert info.metadata == {"job": "a b&c=%é"}
    assert round((info.end_at - info.started_at).total_seconds()) == 100
    made.set_timeout(1000)
    assert made.get_info().end_at - info.end_at > datetime.timedelta(seconds=899)

    assert made.is_running() and made.kill()
    assert not made.is_running() and not made.kill()


def test_listings_are_filtered_and_paged(server):
    a, b, c = (Sandbox.create(metadata={"é &": job}) for job in ("x=1", "y", "x=1"))
    between = b.get_info().started_at
    a, b, c = a.sandbox_id, b.sandbox_id, c.sandbox_id
    assert ids_of(Sandbox.list(limit=2)) == [[c, b], [a]]
    assert ids_of(Sandbox.list(limit=1, order="asc")) == [[a], [b], [c]]
    assert ids_of(Sandbox.list(e2b.SandboxQuery(metadata={"é &": "x=1"}))) == [[c, a]]
    assert ids_of(Sandbox.list(e2b.SandboxQuery(started_after=between))) == [[c, b]]
    assert ids_of(Sandbox.list(e2b.SandboxQuery(state=[e2b.SandboxState.PAUSED]))) == [[]]


def test_files_go_in_and_out_in_every_encoding(sandbox):
    content = random.Random(1).randbytes(3 << 20) + b"\r\n--"
    for options in ({}, {"gzip": True}, {"use_octet_stream": True}):
        assert sandbox.files.write("~/new/é +%.bin", content, **options).path == (
            "/home/user/new/é +%.bin"
        )
        assert sandbox.files.read("new/é +%.bin", format="bytes") == content
        sandbox.files.remove("new")
    sandbox.files.write("/tmp/streamed", io.BytesIO(content))
    assert b"".join(sandbox.files.read("/tmp/streamed", format="stream")) == content

    odd = {'a "quoted"\nname': "1", "back\\slash": "", "dir/x": "3"}
    sandbox.files.write_files([{"path": path, "data": data} for path, data in odd.items()])
    assert {path: sandbox.files.read(path) for path in odd} == odd


def test_names_are_listed_moved_and_removed(sandbox):
    files = sandbox.files
    assert files.make_dir("top/empty") and not files.make_dir("top/empty")
    files.write("top/deep/file", "four")
    sandbox.commands.run("ln -s deep top/link")
    assert [(entry.name, entry.type.value) for entry in files.list("top")] == [
        ("deep", "dir"),
        ("empty", "dir"),
        ("link", "symlink"),
    ]
    assert "/home/user/top/deep/file" in [entry.path for entry in files.list("top", depth=2)]
    assert [entry.path for entry in files.list("top/link")] == ["/home/user/top/link/file"]
    assert files.get_info("top/link").symlink_target == "/home/user/top/deep"
    assert files.read("top/link/file") == "four"

    moved = files.rename("top/deep/file", "elsewhere/file")
    assert (moved.size, moved.permissions) == (4, "-rw-r--r--")
    files.remove("top")
    files.remove("top")
    assert not files.exists("top") and files.exists("elsewhere/file")
    for missing in (files.read, files.list, files.get_info, lambda path: files.rename(path, "b")):
        with pytest.raises(e2b.FileNotFoundException):
            missing("top")
    for wrong in (lambda: files.read("elsewhere"), lambda: files.make_dir("elsewhere/file")):
        with pytest.raises(e2b.InvalidArgumentException):
            wrong()


def test_a_command_has_its_streams_settings_and_exit_code(sandbox):
    with pytest.raises(e2b.CommandExitException) as failed:
        sandbox.commands.run("cat; echo $A $PWD; echo no >&2; exit 3", envs={"A": "b"}, cwd="/tmp")
    result = failed.value
    assert (result.stdout, result.stderr, result.exit_code) == ("b /tmp\n", "no\n", 3)
    numbers = "".join(f"{n}\n" for n in range(1, 1_500_001))
    assert sandbox.commands.run("seq 1500000").stdout == numbers
    with pytest.raises(e2b.InvalidArgumentException, match="absent"):
        sandbox.commands.run("true", cwd="absent")


def test_a_command_ends_at_its_timeout(sandbox):
    with pytest.raises(e2b.TimeoutException):
        sandbox.commands.run("sleep 600", timeout=0.3)
    wait_until(lambda: not sandbox.commands.list(), "the command is killed")


def test_a_background_command_takes_input_and_has_two_watchers(sandbox):
    first = sandbox.commands.run("cat", background=True, stdin=True)
    second = sandbox.commands.connect(first.pid)
    assert [(each.pid, each.args[-1]) for each in sandbox.commands.list()] == [(first.pid, "cat")]
    first.send_stdin("one ")
    sandbox.commands.stream_input(first.pid, iter([b"two ", b"three"]))
    first.close_stdin()
    assert first.wait().stdout == second.wait().stdout == "one two three"

    left = sandbox.commands.run("sleep 600", background=True)
    left.disconnect()
    assert sandbox.commands.kill(left.pid) and not sandbox.commands.kill(left.pid)
    assert sandbox.commands.list() == []


def test_a_terminal_has_its_size(sandbox):
    terminal, shown = sandbox.pty.create(e2b.PtySize(rows=10, cols=50)), []
    sandbox.pty.send_stdin(terminal.pid, b"stty size >first\n")
    wait_until(lambda: sandbox.files.exists("first") and sandbox.files.read("first"), "it ran")
    sandbox.pty.resize(terminal.pid, e2b.PtySize(rows=20, cols=90))
    sandbox.pty.send_stdin(terminal.pid, b"cat first; stty size; exit\n")
    terminal.wait(on_pty=shown.append)
    assert b"10 50\r\n20 90\r\n" in b"".join(shown)


def test_code_keeps_its_variables_and_gives_rich_results(sandbox):
    printed = sandbox.run_code("x = 6; print(f'a {x} \\u2028é\\n', end='')").logs.stdout
    assert printed == ["a 6 \u2028é\n"]
    shown = sandbox.run_code(
        "display({'text/html': '<b>', 'text/x-own': 'z'}, raw=True)\n"
        "import matplotlib.pyplot as plt; plt.plot([1, 3]); x * 7"
    )
    html, value, figure = shown.results
    assert (html.html, html.extra, html.is_main_result) == ("<b>", {"text/x-own": "z"}, False)
    assert (value.is_main_result, shown.text, shown.execution_count) == (True, "42", 2)
    assert base64.b64decode(figure.png).startswith(b"\x89PNG")

    error = sandbox.run_code("raise KeyError(x)").error
    assert (error.name, error.value) == ("KeyError", "6") and "raise KeyError" in error.traceback
    assert sandbox.run_code("import os; os.abort()").error.name == "DeadKernelError"
    assert sandbox.run_code("import os; os.getenv('A'), x", envs={"A": "b"}).text == "('b', 6)"
    assert sandbox.run_code("print('%s\\n' % os.getenv('A'), end='')").logs.stdout == ["None\n"]


def test_images_that_are_shown_or_saved_are_results(sandbox):
    sandbox.run_code("import io, PIL.Image; red = PIL.Image.new('RGB', (2, 2), 'red')")
    shown, saved = sandbox.run_code(
        "red.show(); red.save(io.BytesIO(), 'png'); red.save('red.jpg')"
    ).results
    assert base64.b64decode(shown.png).startswith(b"\x89PNG")
    assert base64.b64decode(saved.jpeg) == sandbox.files.read("red.jpg", format="bytes")


def test_a_table_has_its_data_unless_it_is_large(sandbox):
    columns = "{'a': [0.1, None], (1, 2): pd.to_datetime(['2030-01-31'] * 2)}"
    small, large = sandbox.run_code(
        f"import pandas as pd; display(pd.DataFrame({columns})); pd.DataFrame(range(100_001))"
    ).results
    assert small.data == {"a": [0.1, None], "(1, 2)": ["2030-01-31 00:00:00"] * 2}
    assert large.data is None and "<table" in large.html


def test_output_streams_while_files_and_commands_work_beside_the_code(sandbox):
    def go_on(message):
        if message.line == "no line's end":
            sandbox.files.write("answer", sandbox.commands.run("echo beside").stdout)
            sandbox.files.rename("answer", "go")

    code = """
import os, time
print("no line's end", end="")
while not os.path.exists("go"):
    time.sleep(0.01)
open("go").read().strip()"""
    assert sandbox.run_code(code, on_stdout=go_on, timeout=60).text == "beside"


def test_contexts_are_interpreters_of_their_own(sandbox):
    context = sandbox.create_code_context(cwd="/tmp")
    look = "import os; globals().get('x'), os.getcwd()"
    sandbox.run_code("x = 'first'")
    assert sandbox.run_code(f"x = 2; {look}", context=context).text == "(2, '/tmp')"
    assert [each.cwd for each in sandbox.list_code_contexts()] == ["/home/user", "/tmp"]

    began = threading.Event()
    with ThreadPoolExecutor() as threads:
        endless = "print(); import time; time.sleep(600)"
        run = threads.submit(
            sandbox.run_code, endless, context=context, on_stdout=lambda _: began.set()
        )
        assert began.wait(60)
        sandbox.restart_code_context(context)
        assert run.result().error.name == "KeyboardInterrupt"
    assert sandbox.run_code(f"y = 3; {look}", context=context).text == "(None, '/tmp')"

    sandbox.remove_code_context(context)
    with pytest.raises(e2b.NotFoundException):
        sandbox.run_code("1", context=context)
    with pytest.raises(e2b.SandboxException, match="absent"):
        sandbox.create_code_context(cwd="absent")
    assert sandbox.run_code("y", context=sandbox.create_code_context()).error.name == "NameError"
    assert sandbox.run_code(look).text == "('first', '/home/user')"


def test_other_languages_run_as_programs(sandbox):
    require_program("node")
    script = "console.log(process.env.A * 7)"
    assert sandbox.run_code(script, language="js", envs={"A": "6"}).logs.stdout == ["42\n"]
    assert sandbox.run_code("exit 3", language="bash").error.value == "3"


def test_snapshots_and_forks_have_the_files_and_variables(server):
    parent = Sandbox.create(envs={"A": "b"})
    parent.run_code("x = [1]; open('file', 'w').write('parent')")
    whole = parent.create_snapshot(name="team/whole")
    files = parent.create_snapshot(mode="filesystem")
    first, second = parent.fork(count=2)
    first.run_code("x.append(2); open('file', 'w').write('first')")
    parent.kill()

    for child in (second, Sandbox.create("team/whole"), Sandbox.create(whole.snapshot_id)):
        assert child.run_code("x").text == "[1]"
        assert child.commands.run("cat file; echo $A").stdout == "parentb\n"
    child = Sandbox.create(files.snapshot_id)
    assert child.run_code("x").error.name == "NameError" and child.files.read("file") == "parent"

    assert Sandbox.list_snapshots().next_items() == [files, whole]
    assert Sandbox.list_snapshots(name="team/whole").next_items() == [whole]
    assert Sandbox.delete_snapshot("team/whole") and Sandbox.delete_snapshot(files.snapshot_id)
    assert not Sandbox.delete_snapshot(whole.snapshot_id)
    assert child.files.read("file") == "parent"


def test_new_sandboxes_draw_their_own_random_numbers(server):
    draws = {Sandbox.create().run_code("import random; random.random()").text for _ in range(2)}
    assert len(draws) == 2


def test_the_async_sdk_runs_sandboxes_side_by_side(server):
    async def work(number):
        async with await AsyncSandbox.create() as sandbox:
            await sandbox.files.write("n", str(number))
            await sandbox.commands.run("echo 0 >>n")
            return (await sandbox.run_code("int(open('n').read())")).text

    async def main():
        return await asyncio.gather(*map(work, range(1, 5)))

    assert asyncio.run(main()) == ["10", "20", "30", "40"]


def test_all_else_is_clearly_not_supported(sandbox):
    for wish in (
        sandbox.pause,
        sandbox.get_metrics,
        lambda: sandbox.files.watch_dir("."),
        lambda: sandbox.files.read("x", user="root"),
        lambda: sandbox.commands.run("true", user="root"),
        lambda: sandbox.create_code_context(language="r"),
        lambda: sandbox.update_network({"allow_out": ["127.0.0.1"]}),
        lambda: Sandbox.create(network={"allow_out": ["127.0.0.1"]}),
        lambda: Sandbox.create(lifecycle={"on_timeout": "pause"}),
        lambda: Sandbox.create(volume_mounts={"/data": "volume"}),
    ):
        with pytest.raises(e2b.SandboxException, match="not supported by llm-sandbox"):
            wish()
    assert sandbox.get_host(80).endswith(".invalid")


def run_javascript(source, directory):
    require((NODE_MODULES / "@e2b/code-interpreter").exists(), "@e2b/code-interpreter")
    modern = subprocess.getoutput("node -p process.features.require_module") == "true"
    require(modern, "a Node that E2B's SDK runs on: 20.19, or 22.12 and later")
    (directory / "node_modules").symlink_to(NODE_MODULES)
    (directory / "main.mjs").write_text(source)
    argv = [require_program("node"), directory / "main.mjs"]
    done = subprocess.run(argv, env=os.environ, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_javascript_sdk(server, tmp_path):
    assert run_javascript(Path(__file__).with_name("sdk.mjs").read_text(), tmp_path) == "done\n"


def test_the_manuals_javascript(server, tmp_path):
    sample = re.search(r"```js\n(.*?)```", (ROOT / "docs/e2b.md").read_text(), re.DOTALL)[1]
    assert run_javascript(sample, tmp_path) == "42\n"
