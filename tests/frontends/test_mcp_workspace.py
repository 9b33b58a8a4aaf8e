"""A handle of the MCP server as a workspace: a shell, processes, files, snapshots and a project."""

import asyncio
import base64
import codecs
import random
import re

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from llm_sandbox.mcp_server import _text
from support import origins, wait_until
from support.mcp_client import converse


class Handle:
    """`await handle.TOOL(...)` is the text of an answer; `handle.fails.TOOL`, that of an error."""

    def __init__(self, model, name="a", method="text"):
        self.model, self.name, self.method = model, name, method

    @property
    def fails(self):
        return Handle(self.model, self.name, "error")

    def __getattr__(self, tool):
        call = getattr(self.model, self.method)
        return lambda **arguments: call(tool, handle=self.name, **arguments)

    async def output(self, command):
        text = await self.run_command(command=command)
        assert text.endswith("[exit code 0]"), text
        return re.sub(r"(?m)^\[.*\]\n?", "", text)

    async def put(self, path, data):
        await self.put_file(path=path, content=base64.b64encode(data).decode(), encoding="base64")

    async def get(self, path):
        return base64.b64decode(await self.get_file(path=path, encoding="base64"))


def number_in(answer):
    return int(re.search(r"\[process (\d+) ", answer)[1])


@pytest.mark.backends("native", "bubblewrap")
def test_the_shell_lasts_and_its_output_is_bounded(local_backend):
    async def talk(model):
        a = Handle(model)
        assert "started empty]" in await a.run_command(command="mkdir d; cd d; x=1")
        failed = await a.run_command(command=r"echo $x $PWD; printf '\e[31mred\n' >&2; false")
        assert failed == "1 /sandbox/d\nred\n[exit code 1]"
        assert "(timeout)" in await a.run_command(command="sleep 100", timeout=0.1)
        assert "start_process" in await a.fails.run_command(command="true", timeout=301)
        assert await a.output("echo $x") == "1\n"
        assert "shell has ended" in await a.run_command(command="exit 3")

        long = await a.run_command(command="seq 100000")
        assert len(long) < 1200 and long.startswith("1\n2\n") and "\n100000\n" in long
        saved = re.search(r"grep (\S+) for", long)[1]
        assert (await a.view(path=saved, start=50000, lines=1)).startswith("50000\t50000\n")
        flood = await a.run_command(command="head -c 9M /dev/zero | tr '\\0' x")
        assert len(flood) < 1300 and f"{1 << 20} more bytes were lost" in flood
        assert "max_output_bytes" not in flood  # which the model cannot set
        for _ in range(10):
            await a.output("seq 1000")
        assert await a.output("ls /tmp/long-output | wc -l") == "10\n"
        unsaved = await a.run_command(command="rm -r /tmp/long*; touch /tmp/long-output; seq 1000")
        assert unsaved.endswith("[the rest could not be saved]\n[exit code 0]")
        assert len(await a.fails.view(path="x" * 100_000)) < 5000

    converse(talk, BACKEND=local_backend, SANDBOX_MAX_OUTPUT="1000")


def test_background_processes():
    async def talk(model):
        a = Handle(model)
        await a.put_file(path="page", content="hello\n")
        serve = "python -m http.server --bind 127.0.0.1 8000"
        started = await a.start_process(command=serve, until="Serving", wait=100)
        assert started.startswith("Serving") and started.endswith("is running]")
        server = number_in(started)
        assert await a.output("curl -s 127.0.0.1:8000/page") == "hello\n"
        assert "GET /page" in await a.check_process(id=server, until="GET", wait=100)
        assert "has not printed" in await a.check_process(id=server, until="GET", wait=0)
        assert f"{server} (running): {serve!r}" == await a.check_process()
        assert "(running)" in await a.fails.check_process(stop=True)
        assert "has ended: exit code 143" in await a.check_process(id=server, stop=True)
        assert "there are no processes" in await a.fails.check_process(id=server)

        sort = number_in(await a.start_process(command="sort; exit 4", wait=0))
        ended = await a.check_process(id=sort, input="b\na\n", close_input=True, wait=100)
        assert ended == f"a\nb\n[process {sort} has ended: exit code 4]"
        ask = "test -t 0 && read -p 'name? ' n && echo hi $n"
        asks = await a.start_process(command=ask, terminal=True, until="name?", wait=100)
        assert "me\nhi me\n" in await a.check_process(id=number_in(asks), input="me\n", wait=100)
        assert "exit code 127" in await a.start_process(command="--absent", wait=100)

        flood = await a.start_process(command="yes", wait=100)
        assert len(flood) < 33_000 and flood.endswith("is running]")
        await a.check_process(id=number_in(flood), stop=True)

        slow = number_in(await a.start_process(command="read; echo once; touch f; cat", wait=0))
        call = asyncio.create_task(a.check_process(id=slow, input="\n", wait=100))
        await asyncio.sleep(0.5)
        call.cancel()
        assert "once" in await a.check_process(id=slow, input="\n", until="once", wait=100)

        for _ in range(31):
            await a.start_process(command="exec cat", wait=0)
        assert "stop=true" in await a.fails.start_process(command="true")

    converse(talk)


def test_viewing():
    async def talk(model):
        a = Handle(model)
        assert "run_command" in await a.fails.view()
        await a.output(r"mkdir d e; seq 1000 >d/n; ln -s d l; touch empty $'\xff'; mkfifo pipe")
        listing = await a.view()
        assert " d/\n" in listing and " l -> d" in listing and "total" not in listing
        assert (await a.view(path="l")).endswith(" n")
        assert await a.view(path="e") == "[the directory is empty]"
        assert await a.view(path="empty") == "[the file is empty]"
        assert await a.view(path="l/n", start=-2) == "999\t999\n1000\t1000"
        assert "last line is 1000" in await a.fails.view(path="d/n", start=1001)
        rows, start = [], 1
        while start:
            page = await a.view(path="d/n", start=start)
            assert len(page) < 1100
            rows += re.findall(r"(?m)^\d+\t(.*)", page)
            start = (more := re.search(r"start=(\d+)", page)) and int(more[1])
        assert rows == [str(n) for n in range(1, 1001)]

        await a.put("wide", b"x" * 1000 + b"end")
        assert "column=1001" in await a.view(path="wide")
        assert await a.view(path="wide", column=1001) == "1\tend"
        await a.put("saved", codecs.BOM_UTF8 + b"a\x0cb\r\ncaf\xe9\r\n")
        assert (await a.view(path="saved")).startswith("1\ta\x0cb\n2\tcaf\ufffd\n[")
        await a.output("seq 1500000 >large; truncate -s 1T huge; head -c 9 /dev/zero >zeros")
        assert await a.view(path="large", start=-1) == "1500000\t1500000"
        assert "32 MiB" in await a.fails.view(path="huge")
        assert "binary" in await a.fails.view(path="zeros")
        assert "special file" in await a.fails.view(path="pipe")
        assert "view its directory" in await a.fails.view(path="absent")

        code = "from PIL import Image; red = Image.new('RGB', (8, 8), 'red'); red"
        shown, _ = await model.blocks("execute_code", code=code, handle="a")
        assert shown.mime_type == "image/png"
        for kind in ("png", "jpeg", "gif", "webp"):
            await model.run(f"red.save('picture', '{kind}')", handle="a")
            image, _ = await model.blocks("view", handle="a", path="picture")
            assert image.mime_type == f"image/{kind}"
            assert base64.b64decode(image.data) == await a.get("picture")
        await model.run("red.resize((1, 9000)).save('tall.png')", handle="a")
        assert "smaller copy" in await a.fails.view(path="tall.png")

    converse(talk, SANDBOX_MAX_OUTPUT="1000")


def test_editing():
    utf16 = "\ufeffa\r\n{}\r\n".format
    edits = [
        (b"\xef\xbb\xbfa\r\nb\r\nc", "a\nb", "1\n2\n3", b"\xef\xbb\xbf1\r\n2\r\n3\r\nc"),
        (b"a\r\nb\nc\r\n", "b", "1\r\n2", b"a\r\n1\n2\nc\r\n"),
        (b"a\r\nb", "\nb", "\nb\nc", b"a\r\nb\r\nc"),
        (b"caf\xe9 (a)\n", "(a)", r"\1 $&", b"caf\xe9 \\1 $&\n"),
        (utf16("b").encode("utf-16-le"), "b", "\xe9", utf16("\xe9").encode("utf-16-le")),
        (b"null", "null", "", b""),
    ]
    refusals = [
        (b"x\ny\nx\n", "x", "z", "lines 1, 3"),
        (b"aaa", "aa", "b", "more than once"),
        (b"if x:\n\ty\n", "if x:\n    y", "z", "line 1 in its white space"),
        (b"x", "1\tx", "z", "line numbers"),
        (b"x", "", "z", "put_file"),
        (b"caf\xe9 x", "x", "\xe9", "iconv"),
        (b"x\0", "x", "z", "binary"),
    ]

    async def talk(model):
        a = Handle(model)
        for before, old, new, after in edits:
            await a.put("f", before)
            await a.edit_file(path="f", old=old, new=new)
            assert await a.get("f") == after
        for before, old, new, words in refusals:
            await a.put("f", before)
            assert words in await a.fails.edit_file(path="f", old=old, new=new)
            assert await a.get("f") == before

        for size, new in [(10_001, "y"), (10_000, "y" * 4000)]:
            await a.put("f", b"x" * size)
            assert "sed" in await a.fails.edit_file(path="f", old="x", new=new, replace_all=True)

        await a.output("seq 20 >f; chmod 751 f; ln -s f link")
        await asyncio.gather(*(a.edit_file(path="f", old=f"1{n}", new="x") for n in range(10)))
        answer = await a.edit_file(path="f", old="x", new="y", replace_all=True)
        assert "9\t9\n10\ty\n" in answer and "replaced 10 places" in answer
        assert "realpath" in await a.fails.edit_file(path="link", old="20", new="z")
        assert "use sed" in await a.fails.edit_file(path="/etc/passwd", old="root:x", new="z")
        assert await a.output("stat -c %a f; tail -n 1 f; readlink link") == "751\n20\nf\n"

    converse(talk)


def test_an_edit_of_crlf_text_agrees_with_the_same_edit_of_plain_text():
    generator = random.Random(1)

    def some(most):
        return "".join(generator.choices("ab.\n", k=generator.randint(1, most)))

    for _ in range(2000):
        text, old, new = some(12) + "\n", some(3), some(3) + "c"
        places = sum(text.startswith(old, at) for at in range(len(text)))
        try:
            changed, _, _ = _text.replace(text.replace("\n", "\r\n"), old, new, everywhere=False)
        except ToolError:
            assert places != 1
        else:
            assert (places, changed) == (1, text.replace(old, new).replace("\n", "\r\n"))


def test_snapshots(tmp_path):
    async def talk(model):
        a = Handle(model)
        await model.run("n = 1; open('f', 'w').write('first')", handle="a")
        await a.save_snapshot(name="s")
        for _ in range(2):
            await model.run("n += 1", handle="a")
            await a.output("rm f; cd /tmp")
            await a.start_process(command="sleep 100", wait=0)
            await a.restore_snapshot(name="s")
            assert await a.output("cat f") == "first\n"
            assert (await model.run("n", handle="a"))["stdout"] == "1\n"
            assert await a.check_process() == "there are no processes"
        assert "['s']" in await a.fails.restore_snapshot(name="other")
        for name in "1234567s":
            await a.save_snapshot(name=name, variables=False)
        assert "save over" in await a.fails.save_snapshot(name="8")
        await a.restore_snapshot(name="s")
        assert "NameError" in (await model.run("n", handle="a"))["stderr"]
        assert list(tmp_path.iterdir())
        await a.close_sandbox()
        await asyncio.to_thread(wait_until, lambda: not list(tmp_path.iterdir()), "they are gone")

    converse(talk, TMPDIR=str(tmp_path))


@pytest.mark.parametrize("may_apply", [False, True])
def test_a_project_is_written_only_if_the_operator_allows_it(may_apply, tmp_path):
    project = tmp_path / "my app"
    project.mkdir()
    (project / "main.py").write_bytes(b"print('helo')\r\n")

    async def talk(model):
        a = Handle(model)
        assert "copy of the project" in await a.fails.view(path="absent")
        assert await a.list_changes() == "no changes"
        await a.edit_file(path="main.py", old="helo", new="hello")
        assert await a.output("python main.py | tee log") == "hello\n"
        assert (await model.run("import main"))["stdout"] == "helo\n"
        assert await a.list_changes() == "added log\nmodified main.py"
        assert (project / "main.py").read_bytes() == b"print('helo')\r\n"
        if not may_apply:
            assert "Unknown tool" in await a.fails.apply_changes(paths=["main.py"])
            return
        assert (await a.apply_changes(paths=["main.py"])).startswith("modified main.py\n")
        assert [path.read_bytes() for path in project.iterdir()] == [b"print('hello')\r\n"]
        (project / "log").write_text("the user's")
        assert "log" in await a.fails.apply_changes(paths=["log"])
        assert (project / "log").read_text() == "the user's"
        a = Handle(model, "b")
        await a.output("mkdir .Git; touch .Git/config new")
        assert ".git" in await a.fails.apply_changes(paths=["./.Git/config"])
        assert (await a.apply_changes(paths=["."])).startswith("added new\n[")
        assert not (project / ".Git").exists()

    converse(talk, SANDBOX_PROJECT_DIR=str(project), SANDBOX_PROJECT_APPLY=str(may_apply))


def test_the_shell_has_the_operators_network_policy(tmp_path):
    (tmp_path / "page").write_text("content\n")

    async def talk(model):
        a = Handle(model)
        assert f"only {allowed}." in model.client.instructions
        assert await a.output(f"curl -s http://{allowed}/page") == "content\n"
        refused = await a.run_command(command=f"curl -sf http://host.internal:{other.port}/page")
        assert "SANDBOX_ALLOW" in refused and not other.seen

    with origins.site(tmp_path) as site, origins.site(tmp_path) as other:
        allowed = f"host.internal:{site.port}"
        converse(talk, SANDBOX_ALLOW=allowed)


def test_a_handle_installs_for_any_language():
    async def talk(model):
        a = Handle(model)
        await a.put_file(path="package/package.json", content='{"name": "n", "version": "1.0.0"}')
        await a.put_file(path="package/index.js", content="module.exports = 42")
        await a.output("tar czf n.tgz package")
        code = "console.log(require('n'))"
        result = await model.run(code, language="javascript", libraries=["./n.tgz"], handle="a")
        assert result["stdout"] == "42\n"

    converse(talk)
