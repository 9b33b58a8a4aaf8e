"""A session as the sandbox of a LangChain deep agent."""

from __future__ import annotations

import uuid

from .._async import AsyncSandboxSession
from ..data import ConsoleOutput
from ..exceptions import (
    CommandEmptyError,
    ContainerError,
    MissingDependencyError,
    ResourceError,
    SandboxTimeoutError,
)
from ..session import SandboxSession
from ._shared import CANNOT_EXECUTE, plain_errors, with_hint

try:
    from deepagents.backends.protocol import (
        ExecuteResponse,
        FileDownloadResponse,
        FileUploadResponse,
    )
    from deepagents.backends.sandbox import BaseSandbox
except ImportError as error:
    raise MissingDependencyError(
        "deepagents is missing or too old: pip install 'llm-sandbox-c[deepagents]'"
    ) from error

__all__ = ["LLMSandbox"]

_TIMED_OUT = 124  # as timeout(1) has it, and deepagents' own backends
# What a model can mend is an answer to it. A lost sandbox is an exception for the caller.
_COMMAND_FAULTS = (SandboxTimeoutError, CommandEmptyError, ResourceError, ValueError)
_FILE_FAULTS: dict[type[Exception], str] = {
    FileNotFoundError: "file_not_found",
    PermissionError: "permission_denied",
    IsADirectoryError: "is_directory",
    NotADirectoryError: "invalid_path",
    ValueError: "invalid_path",
}


class LLMSandbox(BaseSandbox):
    """Runs an agent's commands and file tools in a session, which you open and close."""

    def __init__(self, session: SandboxSession) -> None:
        if not isinstance(session, SandboxSession):
            raise ValueError(f"LLMSandbox wraps a SandboxSession, not {session!r}")
        self._session = session
        self._id = f"llm-sandbox-{uuid.uuid4().hex}"

    @property
    def id(self) -> str:
        return self._id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            result = self._session.execute_command(
                command, timeout=timeout or None, merge_output=True, truncate=True
            )
        except _COMMAND_FAULTS as error:
            return _fault_response(error)
        return _response(result)

    # The inherited one uses a thread, whose command would outlive a cancelled task.
    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        try:
            result = await AsyncSandboxSession(self._session).execute_command(
                command, timeout=timeout or None, merge_output=True, truncate=True
            )
        except _COMMAND_FAULTS as error:
            return _fault_response(error)
        return _response(result)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            with plain_errors(ContainerError):
                self._session.write_file(_absolute(path), content, follow_links=True)
        except (OSError, ValueError) as error:
            return FileUploadResponse(path, _FILE_FAULTS.get(type(error), str(error)))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        try:
            with plain_errors(ContainerError):
                content = self._session.read_file(_absolute(path), follow_links=True)
        except (OSError, ValueError) as error:
            return FileDownloadResponse(path, None, _FILE_FAULTS.get(type(error), str(error)))
        return FileDownloadResponse(path, content)


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError(f"deepagents takes only absolute paths, not {path!r}")
    return path


def _response(result: ConsoleOutput) -> ExecuteResponse:
    exit_code = _TIMED_OUT if result.termination == "timeout" else result.exit_code
    return ExecuteResponse(with_hint(result.stdout, result), exit_code, result.dropped_bytes > 0)


def _fault_response(error: Exception) -> ExecuteResponse:
    if not isinstance(error, SandboxTimeoutError):
        return ExecuteResponse(str(error), CANNOT_EXECUTE)
    if error.result is None:  # the session's own time is over
        raise error
    return _response(error.result)
