"""Inspect's own checks of a sandbox, its agent loop, and what those leave out."""

import json
import re

import anyio
import pytest
from inspect_ai import Task
from inspect_ai import eval as evaluate
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.tool import bash, bash_session, python, text_editor
from inspect_ai.util import (
    OutputLimitExceededError,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
)
from inspect_ai.util._sandbox.limits import override_max_exec_output_size
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from llm_sandbox.integrations.inspect_ai import LLMSandboxEnvironment
from support import ROOT, descendants, new_marker, oci, processes_with, require

pytestmark = pytest.mark.anyio

# Each begins with `adduser` as root. The sandbox has one user, who is never root.
NEED_ROOT = ("test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user")


@pytest.fixture
async def open_environment(tmp_path):
    opened = []

    async def open_one(text):
        (tmp_path / "options.yaml").write_bytes(text.encode())
        environments = await LLMSandboxEnvironment.sample_init(
            "task", str(tmp_path / "options.yaml"), {}
        )
        opened.append(environments)
        return environments["default"]

    yield open_one
    for environments in opened:
        await LLMSandboxEnvironment.sample_cleanup("task", None, environments, False)


@pytest.fixture
async def sandbox_env(local_backend, open_environment, request):
    if request.node.originalname in NEED_ROOT:
        request.applymarker(
            pytest.mark.xfail(reason="needs root", raises=SandboxUserUnsupportedError, strict=True)
        )
    return await open_environment(f"backend: {local_backend}")


async def test_the_sandboxs_own_user_can_be_named(sandbox_env):
    for user in ("sandbox", "1000"):
        assert (await sandbox_env.exec(["whoami"], user=user)).stdout == "sandbox\n"
    with pytest.raises(SandboxUserUnsupportedError):
        await sandbox_env.write_file("f", "", user="root")
    assert not await sandbox_env.session.exists("f")


async def test_commands_and_files_work_beside_a_command_which_cancelling_ends(sandbox_env):
    marker = new_marker()
    async with anyio.create_task_group() as group:
        group.start_soon(sandbox_env.exec, ["sh", "-c", "touch up; sleep 600; :", marker])
        while not (await sandbox_env.exec(["test", "-e", "up"])).success:
            await anyio.sleep(0.01)
        await sandbox_env.write_file("f", "a\r\n")
        assert await sandbox_env.read_file("f") == "a\r\n"
        assert processes_with(marker)
        group.cancel_scope.cancel()
    assert not processes_with(marker)


async def test_long_output_keeps_its_end_and_is_never_cut_below_inspects_limit(open_environment):
    environment = await open_environment("max_output_bytes: 1000")
    with override_max_exec_output_size(7):
        assert (await environment.exec(["seq", "100000"])).stdout == "100000\n"
    with pytest.raises(OutputLimitExceededError):
        await environment.exec(["seq", "100000"])


async def test_a_timeout_keeps_the_output_and_input_need_not_be_read(sandbox_env):
    assert (await sandbox_env.exec(["true"], input=bytes(1 << 20))).success
    with pytest.raises(SandboxTimeoutError) as late:
        await sandbox_env.exec(["sh", "-c", "echo so far; sleep 600"], bytes(1 << 20), timeout=1)
    assert (late.value.reason, late.value.truncated_output) == ("command", "so far\n")


async def test_a_closed_sandbox_is_unavailable(sandbox_env):
    async def interrupted():
        with pytest.raises(SandboxUnavailableError):
            await sandbox_env.exec(["sh", "-c", "touch up; sleep 600"])

    async with anyio.create_task_group() as group:
        group.start_soon(interrupted)
        while not await sandbox_env.session.exists("up"):
            await anyio.sleep(0.01)
        await sandbox_env.session.close()
    with pytest.raises(SandboxUnavailableError):
        await sandbox_env.read_file("up")


async def test_the_file_has_keywords_fields_and_a_policy_side_by_side(open_environment):
    lines = [
        "\ufeffworkdir: /work",
        "file_size_limit: 1K",
        "network:",
        "  allow: [example.invalid]",
        "  secrets: [{env: TOKEN, value: hidden, hosts: [example.invalid]}]",
    ]
    environment = await open_environment("\r\n".join(lines))
    where, token = (await environment.exec(["sh", "-c", "pwd; echo $TOKEN"])).stdout.split()
    assert (where, token != "hidden") == ("/work", True)
    failed = await environment.exec(["dd", "if=/dev/zero", "of=f", "count=3"])
    assert "file_size_limit" in failed.stderr
    with pytest.raises(PermissionError, match="Read-only"):
        await environment.write_file("/etc/new", "")


async def test_the_manuals_file_works_on_an_image(open_environment, tmp_path):
    (text,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/frameworks.md").read_text())
    layers = oci.layer_of_programs("bash", "cat"), oci.tar(oci.directory("var/tmp"))
    image = oci.write_image(tmp_path / "layout", *layers, env=["PATH=/usr/bin"])
    environment = await open_environment(text.replace("python:3.13-slim", image) + "lang: bash")
    await environment.write_file("/var/tmp/f", "kept")
    assert (await environment.exec(["cat", "/var/tmp/f"])).stdout == "kept"
    assert (await environment.session.info())["limits"]["disk_limit_bytes"] == 2 << 30


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("imag: x", "imag"),
        ("[a]", "must map"),
        ("cpus: many", "cpus"),
        ("network: {alow: []}", "alow"),
    ],
)
async def test_a_bad_option_fails_the_task(tmp_path, text, complaint):
    (tmp_path / "options.yaml").write_text(text)
    with pytest.raises((TypeError, ValueError), match=complaint):
        await LLMSandboxEnvironment.task_init("task", str(tmp_path / "options.yaml"))


def answers_to(calls, tools, tmp_path):
    """Have Inspect's agent make these tool calls. Return each one's text, or its error's type."""
    outputs = [
        ModelOutput.for_tool_call("mockllm/model", name, arguments)
        for name, arguments in [*calls, ("submit", {"answer": "42"})]
    ]
    for output in outputs:
        output.usage = ModelUsage()  # counting tokens would download a vocabulary
    sample = Sample("Add.", target="42", files={"in/a.txt": "40"}, setup="echo 2 > in/b.txt")
    task = Task([sample], solver=react(tools=tools), scorer=includes(), sandbox="llm-sandbox")
    before = descendants()
    model = get_model("mockllm/model", custom_outputs=outputs)
    (log,) = evaluate(task, model=model, display="none", log_dir=str(tmp_path / "logs"))
    assert log.status == "success", log.error.traceback
    assert log.samples[0].score.value == "C"
    assert descendants() <= before
    replies = [message for message in log.samples[0].messages if message.role == "tool"]
    return [reply.error.type if reply.error else reply.text for reply in replies]


def test_an_agent_works_in_the_sandbox_and_survives_its_own_slips(tmp_path):
    (tmp_path / "secret").write_text("secret")
    calls = [
        ("bash", {"command": "echo $(($(cat in/a.txt) + $(cat in/b.txt))) > sum"}),
        ("python", {"code": "print(open('sum').read(), end='')"}),
        ("python", {"code": f"import os; print(os.path.exists({json.dumps(str(tmp_path))}))"}),
        ("bash", {"command": "echo \0"}),
        ("bash", {"command": "echo " + "x" * 200_000}),
    ]
    _, total, sees_host, null, too_long = answers_to(calls, [bash(), python()], tmp_path)
    assert (total, sees_host, null) == ("42\n", "False\n", "parsing")
    assert "128 KiB" in too_long


def test_the_tools_that_inspect_installs_in_the_sandbox_work(tmp_path, open_session):
    # Left open, it would prepare its next process, which would count as one that Inspect left.
    with open_session("native") as probe:
        writable = probe.execute_command("test -w /var/tmp").success()
    require(writable, "a Python that is not below /var/tmp", optional=True)
    edit = {"command": "str_replace", "path": "/sandbox/in/a.txt", "old_str": "40", "new_str": "41"}
    calls = [
        ("text_editor", edit),
        ("bash_session", {"action": "type_submit", "input": "echo =$(cat /sandbox/in/a.txt)="}),
        # The tool answers after half a second of silence, which a busy machine's shell can keep.
        *[("bash_session", {"action": "read"})] * 2,
    ]
    tools = [text_editor(), bash_session(wait_for_output=1)]
    assert "=41=" in "".join(answers_to(calls, tools, tmp_path)[1:])
