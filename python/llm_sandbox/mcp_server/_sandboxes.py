"""The sandboxes behind the tools: one for a single call, or one kept under a handle."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from .._async import AsyncSandboxSession
from ..const import SupportedLanguage
from ..exceptions import ContainerError
from ..interactive import InteractiveSandboxSession
from ..session import ArtifactSandboxSession
from ._settings import Settings
from ._workspace import Workspace

# Calls without a handle that run at once. Others wait, which does not count against their timeout.
_MAX_SINGLE_CALLS = 8
PLOTTING_LANGUAGES = (SupportedLanguage.PYTHON, SupportedLanguage.R)


@dataclass
class _Kept:
    workspace: Workspace
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0
    expiry: asyncio.TimerHandle | None = None


class Sandboxes:
    """Makes sessions under the server's policy, and ends those that sit idle."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._kept: dict[str, _Kept] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._single_calls = asyncio.Semaphore(_MAX_SINGLE_CALLS)

    def __contains__(self, handle: str) -> bool:
        return handle in self._kept

    def require(self, handle: str) -> None:
        """Raise unless a sandbox is kept under the handle."""
        if handle not in self:
            raise ValueError(
                f"no sandbox has the handle {handle!r}; it may have expired. The handles are "
                f"{sorted(self._kept)}; run_command, execute_code and put_file make a new one"
            )

    @asynccontextmanager
    async def single(self, language: SupportedLanguage) -> AsyncIterator[AsyncSandboxSession]:
        """Lend a sandbox that is removed afterwards."""
        async with self._single_calls, self._new_session(language, kept=False) as session:
            yield session

    @asynccontextmanager
    async def kept(
        self, handle: str, language: SupportedLanguage | None
    ) -> AsyncIterator[Workspace]:
        """Lend the handle's workspace, making one for `language` if there is none."""
        kept = self._kept.get(handle) or self._add(handle, language or SupportedLanguage.PYTHON)
        if kept.expiry:
            kept.expiry.cancel()
        kept.users += 1
        broken = False
        try:
            async with kept.turn:
                if self._kept.get(handle) is not kept:
                    raise ValueError(f"the sandbox of the handle {handle!r} was closed")
                await kept.workspace.session.open()
                yield kept.workspace
        except ContainerError:
            broken = True
            raise
        finally:
            kept.users -= 1
            if self._kept.get(handle) is kept:
                self._schedule_end(handle, broken)

    def drop(self, handle: str) -> None:
        """Free the handle now, and remove its sandbox in the background."""
        kept = self._kept.pop(handle)
        if kept.expiry:
            kept.expiry.cancel()
        task = asyncio.create_task(kept.workspace.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        """Remove every sandbox."""
        for handle in list(self._kept):
            self.drop(handle)
        await asyncio.gather(*self._closing)

    def _schedule_end(self, handle: str, broken: bool) -> None:
        kept = self._kept[handle]
        if broken or (kept.users == 0 and not kept.workspace.session.is_open):
            self.drop(handle)
        elif kept.users == 0:
            loop = asyncio.get_running_loop()
            kept.expiry = loop.call_later(self._settings.handle_timeout, self.drop, handle)

    def _add(self, handle: str, language: SupportedLanguage) -> _Kept:
        if len(self._kept) >= self._settings.max_handles:
            raise ValueError(
                f"at most {self._settings.max_handles} handles are kept; reuse one of "
                f"{sorted(self._kept)} or end one with close_sandbox"
            )
        self._kept[handle] = _Kept(Workspace(self._new_session(language, kept=True), language))
        return self._kept[handle]

    def _new_session(self, language: SupportedLanguage, kept: bool) -> AsyncSandboxSession:
        keywords = {"enable_plotting": language in PLOTTING_LANGUAGES, **self._settings.keywords}
        if kept and language is SupportedLanguage.PYTHON:
            # SANDBOX_MEMORY is the only limit, as it is without a handle.
            return AsyncSandboxSession(InteractiveSandboxSession(max_memory=None, **keywords))
        return AsyncSandboxSession(ArtifactSandboxSession(lang=language, **keywords))
