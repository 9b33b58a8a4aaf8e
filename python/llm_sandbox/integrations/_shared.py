"""What the adapters for agent frameworks have in common."""

from __future__ import annotations

import errno
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

from .._async import AsyncSandboxSession
from ..data import ConsoleOutput
from ..exceptions import CommandEmptyError, ResourceError, SandboxError, SecurityError
from ..process import AsyncProcess
from ..session import SandboxSession

# What a shell gives for a command that it cannot execute.
CANNOT_EXECUTE = 126


def new_session(keywords: Mapping[str, Any]) -> AsyncSandboxSession:
    """Frameworks take a sandbox for one machine, where what a command leaves behind lives on."""
    defaults = {} if keywords.get("pool") else {"backend": "native", "keep_processes": True}
    return AsyncSandboxSession(SandboxSession(**{**defaults, **keywords}))


@asynccontextmanager
async def started(
    session: AsyncSandboxSession,
    argv: Sequence[str],
    workdir: str | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
) -> AsyncIterator[AsyncProcess]:
    """Run a command beside any others, and kill it if the block raises or is cancelled."""
    import anyio  # it comes with the frameworks, which cancel through it

    process = await session.start(argv, workdir=workdir, env=env, timeout=timeout)
    try:
        yield process
    except BaseException:
        with anyio.CancelScope(shield=True), suppress(SandboxError):
            await process.kill()
        raise


@contextmanager
def plain_errors(gone: type[Exception]) -> Iterator[None]:
    """Raise the built-in errors that frameworks show to a model, or `gone` for a lost sandbox."""
    try:
        yield
    except SecurityError as error:
        raise PermissionError(errno.EACCES, str(error)) from error
    except ResourceError as error:
        raise OSError(str(error)) from error
    except CommandEmptyError as error:
        raise ValueError(str(error)) from error
    except SandboxError as error:
        raise gone(str(error)) from error
    except OSError as error:
        if error.errno == errno.EROFS:
            raise PermissionError(*error.args) from error
        raise


def with_hint(text: str, result: ConsoleOutput) -> str:
    """Tell the model of the limit or the refusal that made its command fail."""
    if result.success() or not result.hint:
        return text
    return f"{text.rstrip()}\n{result.hint}\n".lstrip("\n")
