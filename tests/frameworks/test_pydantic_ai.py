"""Pydantic AI's own suite for a workspace, its agent loop, and what those leave out."""

import pytest
from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces import (
    Workspace,
    WorkspaceOutputLimitError,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from llm_sandbox.integrations.pydantic_ai import LLMSandbox
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import descendants, new_marker, processes_with, session_keywords

pytestmark = pytest.mark.anyio


class TestSuite(WorkspaceBackendSuite):
    @pytest.fixture
    async def sandboxes(self, request):
        """On the backend that `backend` is named after; on `native` if the rule takes none."""
        named = "backend" in request.fixturenames
        name = request.node.callspec.params["backend"] if named else "native"
        async with LLMSandbox(**session_keywords(name)) as sandboxes:
            yield sandboxes

    @pytest.fixture
    def backend(self, sandboxes):
        return sandboxes.backend()

    @pytest.fixture
    def fresh_backend(self, sandboxes):
        return sandboxes.backend

    @pytest.fixture
    def attach_backend(self, sandboxes):
        return sandboxes.backend

    @pytest.fixture
    def destroy_environment(self, sandboxes):
        return lambda backend: sandboxes.destroy(backend.ref)


async def test_an_agent_keeps_a_sandbox_for_each_conversation(tmp_path):
    def script(messages, info):
        last = messages[-1].parts[-1]
        if last.part_kind == "tool-return":
            return ModelResponse([TextPart(last.content)])
        return ModelResponse([ToolCallPart("shell", {"command": last.content})])

    async def shell(ctx: RunContext, command: str) -> str:
        return (await ctx.workspace.run(command, shell=True)).stdout

    count, before = f"echo >> turns; wc -l < turns; ls {tmp_path}/..", descendants()
    async with LLMSandbox() as sandboxes:
        agent = Agent(FunctionModel(script), tools=[shell], capabilities=[sandboxes])
        first = await agent.run(count)
        second = await agent.run(count, message_history=first.all_messages())
        other = await agent.run(count)
        assert [run.output for run in (first, second, other)] == ["1\n", "2\n", "1\n"]
        assert await first.workspace.read_bytes("turns") == b"\n\n"
        await sandboxes.destroy(first.workspace.ref)
        with pytest.raises(WorkspaceUnavailableError):
            await agent.run(count, message_history=second.all_messages())
    assert descendants() <= before


async def test_output_is_whole_or_an_error_that_ends_the_command():
    marker = new_marker()
    async with LLMSandbox(max_output_bytes=1000) as sandboxes:
        workspace = Workspace(sandboxes.backend())
        assert (await workspace.run(["head", "-c", "1000", "/dev/zero"])).stdout == "\0" * 1000
        with pytest.raises(WorkspaceOutputLimitError) as flood:
            await workspace.run(["yes", marker])
        assert (flood.value.limit, processes_with(marker)) == (1000, set())
        with pytest.raises(WorkspaceTimeoutError) as late:
            await workspace.run("echo so far; sleep 600", shell=True, timeout=1)
        assert late.value.stdout == "so far\n"


async def test_moves_and_copies_keep_modes_and_a_refusal_is_an_error():
    async with LLMSandbox() as sandboxes:
        workspace = Workspace(sandboxes.backend())
        await workspace.run("echo 'echo ran' > ./-a; chmod +x ./-a", shell=True)
        await workspace.move("-a", "b")
        await workspace.copy("b", "/tmp/new/c")
        assert (await workspace.run(["/tmp/new/c"])).stdout == "ran\n"
        with pytest.raises(OSError):
            await workspace.move("b", "/usr/b")
        with pytest.raises(PermissionError):
            await workspace.write_text("/usr/b", "")


async def test_options_are_checked_at_once_and_a_pool_can_serve():
    with pytest.raises(TypeError, match="imag"):
        LLMSandbox(imag="x")
    with create_pool_manager("native", PoolConfig(max_pool_size=1), workdir="/pooled") as pool:
        async with LLMSandbox(pool=pool) as sandboxes:
            assert await sandboxes.backend().working_dir() == "/pooled"
