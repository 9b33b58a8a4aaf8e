"""Sandboxes as the workspaces of a Pydantic AI agent."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._async import AsyncSandboxSession
from ..exceptions import MissingDependencyError, NotOpenSessionError
from ..process import AsyncProcess
from ._shared import new_session, plain_errors, started, with_hint

try:
    from pydantic_ai import RunContext
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.workspaces import (
        CommandResult,
        Workspace,
        WorkspaceBackend,
        WorkspaceCommand,
        WorkspaceOutputLimitError,
        WorkspaceRef,
        WorkspaceTimeoutError,
        WorkspaceUnavailableError,
    )
except ImportError as error:
    raise MissingDependencyError(
        "Pydantic AI is missing or too old: pip install 'llm-sandbox-c[pydantic-ai]'"
    ) from error

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from .._keywords import SessionKeywords
    from .._language import Language

__all__ = ["LLMSandbox"]

_PROVIDER = "llm-sandbox"


class LLMSandbox(AbstractCapability[Any]):
    """Gives each conversation a sandbox, which lasts until `destroy` or the end of `async with`.

    The arguments are those of `SandboxSession`. Without a `pool`, `backend` is "native" and
    `keep_processes` is on unless they are given.
    """

    def __init__(
        self,
        backend: str | None = None,
        lang: str | Language | None = None,
        **keywords: Unpack[SessionKeywords],
    ) -> None:
        self._keywords = {**keywords, "lang": lang} | ({"backend": backend} if backend else {})
        self._sessions: dict[str, AsyncSandboxSession] = {}
        new_session(self._keywords)  # refuses a bad option now, and starts nothing

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        sessions = list(self._sessions.values())
        self._sessions.clear()
        await asyncio.gather(*(session.close() for session in sessions))

    def backend(self, ref: WorkspaceRef | None = None) -> WorkspaceBackend:
        """Return the backend of the sandbox that `ref` names, or of one made at its first use."""
        return _Backend(_Commands(self._keywords, self._sessions, ref))

    async def destroy(self, ref: WorkspaceRef) -> None:
        """Remove a sandbox with its files and processes, unless it is gone."""
        if session := self._sessions.pop(ref.id, None):
            await session.close()

    def get_workspace(
        self, ctx: RunContext[Any], *, ref: WorkspaceRef | None
    ) -> WorkspaceBackend | None:
        return self.backend(ref) if ref is None or ref.provider == _PROVIDER else None


class _Commands:
    """A backend that only runs commands."""

    def __init__(
        self,
        keywords: Mapping[str, Any],
        sessions: dict[str, AsyncSandboxSession],
        ref: WorkspaceRef | None,
    ) -> None:
        self._keywords, self._sessions, self.ref = keywords, sessions, ref
        self._opening = asyncio.Lock()
        self._working_dir: str | None = None

    async def session(self) -> AsyncSandboxSession:
        async with self._opening:
            if self.ref is None:
                session = new_session(self._keywords)
                await session.open()
                self.ref = WorkspaceRef(provider=_PROVIDER, id=uuid.uuid4().hex)
                self._sessions[self.ref.id] = session
        if self.ref.id not in self._sessions:
            raise WorkspaceUnavailableError(
                f"the sandbox {self.ref.id} was destroyed, or another LLMSandbox made it"
            )
        return self._sessions[self.ref.id]

    async def working_dir(self) -> str:
        await self.session()
        if self._working_dir is None:
            self._working_dir = (await self.run("pwd -P", shell=True)).stdout.removesuffix("\n")
        return self._working_dir

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        cwd: str | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a command is a string with shell=True, and otherwise a list")
        argv = ["/bin/sh", "-c", command] if isinstance(command, str) else command
        session = await self.session()
        with plain_errors(WorkspaceUnavailableError):
            limit = (await session.info())["limits"]["max_output_bytes"]
            async with started(session, argv, cwd, env, timeout) as process:
                await process.close_stdin()
                return await _whole_result(process, limit)


async def _whole_result(process: AsyncProcess, limit: int) -> CommandResult:
    out: list[str] = []
    err: list[str] = []
    size = 0
    while True:
        part = await process.read(timeout=None)
        more = len(part.stdout_bytes) + len(part.stderr_bytes)
        size += more
        if part.dropped_bytes or size > limit:
            message = f"the command printed more than max_output_bytes ({limit})"
            raise WorkspaceOutputLimitError(
                message, limit=limit, stdout="".join(out), stderr="".join(err)
            )
        if not more:
            break
        out.append(part.stdout)
        err.append(part.stderr)
    result = await process.wait()
    stdout, stderr = "".join(out) + result.stdout, "".join(err) + result.stderr
    if result.termination == "cancelled":
        raise NotOpenSessionError("the sandbox was destroyed while the command ran")
    if result.termination == "timeout":
        raise WorkspaceTimeoutError(result.hint or "timed out", stdout=stdout, stderr=stderr)
    return CommandResult(
        exit_code=result.exit_code, stdout=stdout, stderr=with_hint(stderr, result)
    )


class _Backend:
    """Adds files. The session carries their content, and Pydantic AI's commands do the rest."""

    def __init__(self, commands: _Commands) -> None:
        self._commands = commands
        self.working_dir = commands.working_dir
        self.run = self.run_in_directory = commands.run
        derived = Workspace(commands)
        self.stat, self.exists, self.list_dir = derived.stat, derived.exists, derived.list_dir
        self.make_dir, self.remove = derived.make_dir, derived.remove
        self.realpath = derived.realpath

    @property
    def ref(self) -> WorkspaceRef | None:
        return self._commands.ref

    async def read_bytes(self, path: str) -> bytes:
        session = await self._commands.session()
        with plain_errors(WorkspaceUnavailableError):
            return await session.read_file(path, follow_links=True)

    async def write_bytes(self, path: str, data: bytes) -> None:
        session = await self._commands.session()
        with plain_errors(WorkspaceUnavailableError):
            await session.write_file(path, data, follow_links=True)

    # Without these two, Pydantic AI would copy the content alone, and lose modes and links.
    async def move(self, src: str, dst: str) -> None:
        await self._place(["mv", "-fT"], src, dst)

    async def copy(self, src: str, dst: str) -> None:
        await self._place(["cp", "-aT", "--remove-destination"], src, dst)

    async def _place(self, tool: list[str], src: str, dst: str) -> None:
        await self.make_dir(dst.rpartition("/")[0] or "/")
        result = await self.run([*tool, "--", src, dst])
        if result.exit_code != 0:
            raise OSError(result.stderr.strip())
