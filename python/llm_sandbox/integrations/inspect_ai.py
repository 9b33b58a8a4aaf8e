"""Inspect's sandbox type "llm-sandbox". Inspect imports this module by its entry point."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, overload

from .._async import AsyncSandboxSession
from .._options import _SHORTHANDS
from ..data import ConsoleOutput
from ..exceptions import MissingDependencyError, NotOpenSessionError, ResourceError
from ..local.config import LocalSandboxConfig
from ..network import NetworkPolicy, Secret
from ._shared import CANNOT_EXECUTE, new_session, plain_errors, started, with_hint

try:
    import yaml
    from inspect_ai.util import (
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentConfigType,
        SandboxEnvironmentLimits,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        sandboxenv,
    )
except ImportError as error:
    raise MissingDependencyError(
        "Inspect is missing or too old: pip install 'llm-sandbox-c[inspect-ai]'"
    ) from error

__all__ = ["LLMSandboxEnvironment"]


def _read_options(config: SandboxEnvironmentConfigType) -> dict[str, Any]:
    if not isinstance(config, str):
        raise ValueError(f"llm-sandbox takes the path of a YAML file, not {type(config).__name__}")
    with Path(config).open("rb") as file:
        options = yaml.safe_load(file)
    if not isinstance(options, dict | None):
        raise ValueError(f"{config} must map the names of options to their values")
    return options or {}


def _keywords(config: SandboxEnvironmentConfigType | None) -> dict[str, Any]:
    """The file has the session's keywords and the fields of its config side by side."""
    options: dict[str, Any] = {
        # Inspect's limit is for each of the two streams.
        "max_output_bytes": 2 * SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
        # Inspect's own limit, which can change from call to call, bounds each read.
        "max_artifact_bytes": "4G",
        **({} if config is None else _read_options(config)),
    }
    if isinstance(policy := options.get("network"), dict):
        secrets = [Secret(**secret) for secret in policy.pop("secrets", ())]
        options["network"] = NetworkPolicy(**policy, secrets=secrets)
    local = options.keys() & {field.name for field in dataclasses.fields(LocalSandboxConfig)}
    if local.difference(_SHORTHANDS):
        fields = {name: options.pop(name) for name in local}
        options["sandbox_config"] = LocalSandboxConfig(**fields)
    return options


def _exec_result(program: str, result: ConsoleOutput) -> ExecResult[str]:
    limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
    streams = result.stdout_bytes, result.stderr_bytes
    stdout, stderr = (stream[-limit:].decode(errors="replace") for stream in streams)
    if result.termination == "cancelled":
        raise NotOpenSessionError("the sandbox was closed while the command ran")
    if result.termination == "timeout":
        raise SandboxTimeoutError(result.hint or "timed out", stdout + stderr, reason="command")
    if result.dropped_bytes and max(map(len, streams)) < limit:
        raise OutputLimitExceededError("the sandbox's max_output_bytes", stdout + stderr)
    if (result.exit_code, stderr) == (CANNOT_EXECUTE, f"{program}: Permission denied\n"):
        raise PermissionError(stderr.rstrip())
    return ExecResult(result.success(), result.exit_code, stdout, with_hint(stderr, result))


@sandboxenv(name="llm-sandbox")
class LLMSandboxEnvironment(SandboxEnvironment):
    """One sample's sandbox. `session` is its open `AsyncSandboxSession`."""

    def __init__(self, session: AsyncSandboxSession) -> None:
        super().__init__()
        self.session = session

    @classmethod
    def config_files(cls) -> list[str]:
        return ["llm-sandbox.yaml"]

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        new_session(_keywords(config))  # a bad option fails the task, and not each sample

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        session = new_session(_keywords(config))
        await session.open()
        return {"default": cls(session)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await environment.as_type(LLMSandboxEnvironment).session.close()

    def default_polling_interval(self) -> float:
        return 0.2

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        await self._check_call(user, *cmd)
        with plain_errors(SandboxUnavailableError):
            try:
                async with started(self.session, cmd, cwd, env, timeout) as process:
                    with suppress(BrokenPipeError):  # it need not read its input
                        if input:
                            await process.write(input)
                        await process.close_stdin()
                    return _exec_result(cmd[0], await process.wait())
            except ResourceError as error:  # such as too long a command, which a model can mend
                return ExecResult(False, CANNOT_EXECUTE, "", f"{error}\n")

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        await self._check_call(user, file)
        with plain_errors(SandboxUnavailableError):
            await self.session.write_file(file, contents, follow_links=True)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        await self._check_call(user, file)
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        with plain_errors(SandboxUnavailableError):
            content = await self.session.read_file(file, size=limit + 1, follow_links=True)
        if len(content) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return content.decode() if text else content

    async def _check_call(self, user: str | None, *texts: str) -> None:
        if any("\0" in text for text in texts):
            raise ValueError("embedded null byte")  # Inspect knows these words for a model's slip
        if user is None:
            return
        own = (await self.exec(["/bin/sh", "-c", "id -u; id -un"])).stdout.split()
        if user not in own:
            raise SandboxUserUnsupportedError(
                f"this sandbox has one user ({', '.join(own)}), and cannot act as {user!r}"
            )
