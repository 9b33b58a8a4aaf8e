"""LangChain's own suite for a sandbox, a deep agent's loop, and what those leave out."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend
from deepagents.backends.protocol import ExecuteResponse, FileUploadResponse
from deepagents.backends.sandbox import BaseSandbox
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_tests.integration_tests import SandboxIntegrationTests

from llm_sandbox import ContainerError, NotOpenSessionError
from llm_sandbox.integrations.deepagents import LLMSandbox
from support import new_marker, processes_with

pytestmark = pytest.mark.anyio

# The suite expects what deepagents' own BaseSandbox no longer does.
RELATIVE = "it expects relative paths, and BaseSandbox.glob gives absolute ones"
FAIL_ANYWHERE = {
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_directories": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
    "test_write_existing_file_fails": "it expects a refusal, and BaseSandbox.write overwrites",
}


class TestSuite(SandboxIntegrationTests):
    @pytest.fixture
    def sandbox(self, local_backend, open_session):
        # It downloads files of 10 MiB.
        return LLMSandbox(open_session(local_backend, max_artifact_bytes="16M"))

    @pytest.fixture
    def sandbox_backend(self, sandbox, request):
        if reason := FAIL_ANYWHERE.get(request.node.originalname):
            request.applymarker(
                pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
            )
        return sandbox


class Unsandboxed(BaseSandbox):
    """The least that deepagents asks for, with plain subprocesses."""

    id = "unsandboxed"

    def execute(self, command, *, timeout=None):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        done = subprocess.run(
            command,
            shell=True,
            env={"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return ExecuteResponse(done.stdout, done.returncode)

    def upload_files(self, files):
        for path, content in files:
            Path(path).write_bytes(content)
        return [FileUploadResponse(path) for path, _ in files]

    def download_files(self, paths):
        raise NotImplementedError


@pytest.mark.parametrize("name", FAIL_ANYWHERE)
def test_each_expected_failure_is_the_same_without_a_sandbox(name, open_session, tmp_path):
    def failure_on(sandbox):
        with pytest.raises(AssertionError) as failure:
            getattr(TestSuite(), name)(sandbox, str(tmp_path))
        return failure.traceback[-1].lineno

    assert failure_on(Unsandboxed()) == failure_on(LLMSandbox(open_session("native")))


def test_the_plain_subprocesses_pass_a_test_that_is_up_to_date(tmp_path):
    TestSuite().test_edit_single_occurrence(Unsandboxed(), str(tmp_path))


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **keywords):
        return self


def test_an_agent_works_in_the_sandbox(open_session):
    calls = [
        ("write_file", {"file_path": "/sandbox/a/main.py", "content": "print(6 * 6)\n"}),
        ("edit_file", {"file_path": "/sandbox/a/main.py", "old_string": "6)", "new_string": "7)"}),
        ("execute", {"command": "python a/main.py"}),
        ("read_file", {"file_path": __file__}),
        ("execute", {"command": "seq 100000"}),
    ]
    script = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call{number}"}])
        for number, (name, arguments) in enumerate(calls)
    ]
    session = open_session("native")
    backend = CompositeBackend(LLMSandbox(session), routes={}, artifacts_root="/tmp")
    agent = create_deep_agent(Scripted(messages=iter([*script, "done"])), backend=backend)
    messages = agent.invoke({"messages": "Multiply."})["messages"]
    _, _, product, of_host, long = (m.text for m in messages if m.type == "tool")
    assert product.startswith("42\n") and "not_found" in of_host
    (kept,) = session.list_files("/tmp/large_tool_results")
    assert kept in long and len(long) < 10_000


def test_a_models_slips_are_answers(open_session):
    sandbox = LLMSandbox(open_session("native", max_output_bytes=100, max_artifact_bytes=100))
    late = sandbox.execute("echo so far; sleep 600", timeout=1)
    assert (late.exit_code, late.output[:7], "time" in late.output) == (124, "so far\n", True)
    long = sandbox.execute("seq 100000 | tee big; echo last >&2")
    assert (long.exit_code, long.truncated, long.output[-5:]) == (0, True, "last\n")
    assert sandbox.execute("true", timeout=0).exit_code == 0
    for command in (" ", "echo \0", "echo " + "x" * 200_000):
        assert sandbox.execute(command).exit_code == 126
    paths = ["/usr/f", "/tmp", "/sandbox/big/f", "/tmp/\0", "/tmp/fine"]
    errors = [answer.error for answer in sandbox.upload_files([(path, b"") for path in paths])]
    assert errors == ["permission_denied", "is_directory", "invalid_path", "invalid_path", None]
    assert "max_artifact_bytes" in sandbox.download_files(["/sandbox/big"])[0].error


def test_a_closed_session_is_an_exception(open_session):
    session = open_session("native")
    session.close()
    with pytest.raises(NotOpenSessionError):
        LLMSandbox(session).execute("true")
    with pytest.raises(ContainerError, match="not open"):
        LLMSandbox(session).download_files(["/tmp/f"])


async def test_cancelling_a_task_ends_its_command(open_session):
    sandbox, marker = LLMSandbox(open_session("native")), new_marker()
    task = asyncio.create_task(sandbox.aexecute(f"sleep 600; : {marker}"))
    while not processes_with(marker):
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert not processes_with(marker)
