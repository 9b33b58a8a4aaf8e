"""The MCP server, as the SDK's own client sees it over standard input and output."""

import asyncio
import base64
import json
import socket
import subprocess
import sys

import pytest

from llm_sandbox import DefaultImage, SandboxSession, SupportedLanguage
from llm_sandbox.mcp_server._settings import read_settings
from support import PACKAGE, new_marker, processes_with, wait_until
from support.mcp_client import ARGUMENTS, converse
from support.rigs import engines, images


def test_what_the_server_offers():
    async def talk(model):
        tools = {tool.name: tool for tool in (await model.client.list_tools()).tools}
        arguments = list(tools["execute_code"].input_schema["properties"])
        assert arguments == ["code", "language", "libraries", "timeout", "handle"]
        assert "view" in tools["get_file"].description
        assert not {"list_changes", "apply_changes"} & tools.keys()
        assert "no network" in model.client.instructions
        assert json.loads(await model.text("get_supported_languages")) == list(SupportedLanguage)
        details = json.loads(await model.text("get_language_details", language="Python"))
        assert details["visualization_support"]
        resource = await model.client.read_resource("sandbox://languages")
        assert json.loads(resource.contents[0].text)["python"] == details
        assert "javascript" in await model.error("get_language_details", language="cobol")

    converse(talk)


@pytest.mark.backends("docker")
def test_a_handle_in_a_container_has_the_servers_memory_limit(container_backend):
    engine = engines.private_engine(container_backend)
    default_image = DefaultImage.PYTHON

    async def talk(model):
        assert (await model.run("held = bytes(1200 << 20)", handle="a"))["exit_code"] == 0
        assert (await model.run("len(held) >> 20", handle="a"))["stdout"] == "1200\n"
        assert await model.text("run_command", command="echo a >f", handle="a") == "[exit code 0]"
        await model.text("edit_file", path="f", old="a", new="b", handle="a")
        assert (await model.text("view", handle="a")).endswith(" f")
        assert (await model.text("start_process", command="cat f", wait=60, handle="a"))[0] == "b"

    engines.client(container_backend, "tag", images.PYTHON, default_image)
    try:
        converse(talk, BACKEND="docker", DOCKER_HOST=engine.address, SANDBOX_MEMORY="2g")
    finally:
        engines.client(container_backend, "rmi", default_image)


@pytest.mark.backends("native", "bubblewrap")
def test_single_calls(local_backend):
    async def talk(model):
        result = await model.run("open(b'f\\xff', 'w'); print('caf\xe9'); raise SystemExit('bad')")
        assert (result["exit_code"], result["stdout"], result["stderr"]) == (
            1,
            "caf\xe9\n",
            "bad\n",
        )
        assert result["files"] == ["f\udcff"]
        assert (await model.run("ls f*; echo $((6 * 7))", language="bash"))["stdout"] == "42\n"
        late = await model.run("echo early; sleep 100", language="bash", timeout=1)
        assert (late["termination"], late["stdout"]) == ("timeout", "early\n")
        results = await asyncio.gather(*(model.run(f"print({n})") for n in range(20)))
        assert [int(result["stdout"]) for result in results] == list(range(20))

    converse(talk, BACKEND=local_backend)


def test_the_model_is_told_only_of_options_that_it_can_set():
    async def talk(model):
        loud = await model.run("yes", language="bash")
        assert loud["hint"].endswith("limit of 8 MiB; the server sets that, so stay below it.")
        late = await model.run("sleep 100", language="bash", timeout=0.1)
        assert late["hint"].endswith("; timeout raises it.")
        await model.run("truncate -s 9M large", language="bash", handle="a")
        assert "stay below" in await model.error("get_file", handle="a", path="large")

    converse(talk)


def test_plots_come_first_and_once():
    async def talk(model):
        code = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()"
        for handle in ({}, {"handle": "a"}, {"handle": "a"}):
            image, report = await model.blocks("execute_code", code=code, timeout=100, **handle)
            assert image.mime_type == "image/png"
            assert base64.b64decode(image.data).startswith(b"\x89PNG")
            assert json.loads(report.text)["exit_code"] == 0

    converse(talk)


def test_a_handle_keeps_files_and_variables():
    async def talk(model):
        await model.text("put_file", handle="a", path="in/data.json", content='{"n": 21}')
        first = await model.run("import json; n = json.load(open('in/data.json'))['n']", handle="a")
        assert (first["exit_code"], first["new_sandbox"]) == (0, False)
        second = await model.run("open('out', 'wb').write(b'\\xff'); print(n * 2)", handle="a")
        assert (second["stdout"], second["files"]) == ("42\n", ["out"])
        assert await model.text("get_file", handle="a", path="out", encoding="base64") == "/w=="
        assert "base64" in await model.error("get_file", handle="a", path="out")
        await model.text("put_file", handle="a", path="b", content="aG\nk=", encoding="base64")
        assert await model.text("get_file", handle="a", path="b") == "hi"
        shown = await model.run("from IPython.display import HTML; HTML('<hr>')", handle="a")
        assert (shown["displayed"], "value" in shown) == ("<hr>", False)
        other = await model.run("print(n)", handle="1")
        assert (other["exit_code"], other["new_sandbox"]) == (1, True)
        assert (await model.run("cat b", language="bash", handle="a"))["stdout"] == "hi"
        assert (await model.run("n", handle="a"))["stdout"] == "21\n"
        assert "absent" in await model.error("get_file", handle="a", path="absent")

    converse(talk)


def test_long_output_keeps_its_start_and_end():
    async def talk(model):
        code = "seq 1000 | tee numbers; touch $(seq 250)"
        result = await model.run(code, language="bash", handle="a")
        assert result["stdout"] == "1\n2\n3\n[3883 characters left out]\n1000\n"
        assert (len(result["files"]), result["files_left_out"]) == (200, 51)
        same = await model.run(f"cmp numbers {result['stdout_file']}", handle="a")
        assert same["exit_code"] == 0
        assert await model.text("get_file", handle="a", path="numbers") == result["stdout"]

    converse(talk, SANDBOX_MAX_OUTPUT="10")


def test_handles_have_a_cap():
    async def talk(model):
        await model.run("", handle="a", language="bash")
        assert "close_sandbox" in await model.error("execute_code", code="", handle="b")
        await model.text("close_sandbox", handle="a")
        assert (await model.run("", handle="b", language="bash"))["new_sandbox"]
        assert "expired" in await model.error("close_sandbox", handle="a")

    converse(talk, SANDBOX_MAX_HANDLES="1")


def test_a_handle_expires_only_when_idle():
    async def talk(model):
        assert (await model.run("sleep 1; touch f", handle="a", language="bash"))["files"] == ["f"]
        await asyncio.sleep(1.5)
        assert "expired" in await model.error("get_file", handle="a", path="f")

    converse(talk, SANDBOX_HANDLE_TIMEOUT="0.5")


def test_a_cancelled_request_ends_its_command():
    async def talk(model):
        marker = new_marker()
        code = f"sh -c 'sleep 100; : {marker}'"
        call = asyncio.create_task(model.run(code, language="bash", timeout=100))
        await asyncio.to_thread(wait_until, lambda: processes_with(marker), "it runs")
        call.cancel()
        await asyncio.to_thread(wait_until, lambda: not processes_with(marker), "it has ended")

    converse(talk)


@pytest.mark.parametrize("mode", ["", "host"])
def test_only_the_operator_grants_a_network(mode):
    async def talk(model):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            code = f"import socket; socket.create_connection({listener.getsockname()})"
            result = await model.run(code, network="host")
        assert result["exit_code"] == (0 if mode == "host" else 1)

    converse(talk, SANDBOX_NETWORK_MODE=mode)


def test_the_model_cannot_pass_the_limits(tmp_path):
    async def talk(model):
        assert "at most 90" in await model.error("execute_code", code="", timeout=91)
        assert "timeout" in await model.error("execute_code", code="", timeout=0)
        assert "NETWORK_MODE=install" in await model.error(
            "execute_code", code="", libraries=["not-here"]
        )
        await model.error("put_file", handle="a", path="../outside", content="", language="bash")
        await model.error("get_file", handle="a", path=str(tmp_path / "canary"))

    (tmp_path / "canary").touch()
    converse(talk, SANDBOX_MAX_TIMEOUT="90")


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"BACKEND": "chroot"}, "BACKEND must be one of native"),
        ({"SANDBOX_MEMORY": "lots"}, "SANDBOX_MEMORY must be"),
        ({"BACKEND": "docker", "SANDBOX_MEMORY": "lots"}, "SANDBOX_MEMORY must be"),
        ({"BACKEND": "kubernetes", "SANDBOX_CPUS": "1"}, "cannot honour the SANDBOX_*"),
        ({"SANDBOX_PRIVILEGED": "true"}, "SANDBOX_PRIVILEGED"),
        ({"SANDBOX_NETWORK_MODE": "bridge"}, "SANDBOX_NETWORK_MODE"),
        ({"SANDBOX_SECURITY_OPT": "apparmor=mine"}, "SANDBOX_SECURITY_OPT"),
        ({"SANDBOX_READ_ONLY": "perhaps"}, "SANDBOX_READ_ONLY"),
        ({"SANDBOX_MAX_HANDLES": "0.5"}, "SANDBOX_MAX_HANDLES"),
        ({"BACKEND": "bubblewrap", "PATH": "/absent"}, "bwrap"),
        ({"BACKEND": "docker", "SANDBOX_PROJECT_DIR": "/absent"}, "SANDBOX_PROJECT_DIR"),
        ({"SANDBOX_PROJECT_APPLY": "true"}, "needs SANDBOX_PROJECT_DIR"),
        ({"SANDBOX_CPUS": "-1"}, "SANDBOX_CPUS"),
        ({"SANDBOX_MEMORY": "1g", "SANDBOX_MEM_LIMIT": "2g"}, "SANDBOX_MEM_LIMIT"),
    ],
)
def test_a_bad_setting_stops_the_start(variables, named):
    env = {"PYTHONPATH": str(PACKAGE.parent), **variables}
    done = subprocess.run([sys.executable, *ARGUMENTS], env=env, input=b"", capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"")
    assert named in done.stderr.decode()
    assert b"Traceback" not in done.stderr


def test_the_same_variables_serve_containers_and_local_backends():
    variables = {
        "COMMIT_CONTAINER": "false",
        "KEEP_TEMPLATE": "False",
        "NAMESPACE": "jobs",
        "SANDBOX_NETWORK_MODE": "none",
        "SANDBOX_READ_ONLY": "true",
        "SANDBOX_MEMORY": "512m",
        "SANDBOX_CPU_COUNT": "1.5",
        "SANDBOX_CAP_DROP": "NET_RAW, CHOWN",
        "SANDBOX_SECURITY_OPT": "no-new-privileges",
        "SANDBOX_PRIVILEGED": "false",
    }
    docker = read_settings({"BACKEND": "docker", **variables}).keywords
    assert docker["runtime_configs"] == {
        "network_mode": "none",
        "read_only": True,
        "mem_limit": "512m",
        "nano_cpus": 1_500_000_000,
        "cap_drop": ["NET_RAW", "CHOWN"],
        "security_opt": ["no-new-privileges"],
    }
    assert not SandboxSession(**docker).is_open
    local = read_settings(variables).keywords["sandbox_config"]
    assert (local.network, local.total_memory_bytes, local.cpus) == ("none", "512m", 1.5)
    assert (
        read_settings({"BACKEND": "kubernetes", **variables}).keywords["kube_namespace"] == "jobs"
    )
