"""What each group of tools is built on. A tool's docstring is what the model reads."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from ..const import SupportedLanguage
from ._answers import explained, shortened, with_notes
from ._sandboxes import Sandboxes
from ._settings import Settings
from ._workspace import Workspace

Name = Annotated[str, Field(min_length=1, max_length=64)]
Seconds = Annotated[float, Field(gt=0)]

_DEFAULT_TIMEOUT = 30


def language_named(name: str) -> SupportedLanguage:
    try:
        return SupportedLanguage(name)
    except ValueError:
        known = ", ".join(SupportedLanguage)
        raise ToolError(f"unknown language {name[:64]!r}; use one of {known}") from None


class Toolset:
    def __init__(self, settings: Settings, sandboxes: Sandboxes) -> None:
        self._settings = settings
        self._sandboxes = sandboxes

    def _timeout(self, asked: float | None) -> float:
        most = self._settings.max_timeout
        if asked is not None and asked > most:
            raise ToolError(
                f"timeout may be at most {most:g} seconds; use start_process for longer work"
            )
        return asked or min(_DEFAULT_TIMEOUT, most)

    @asynccontextmanager
    async def _workspace(
        self, handle: str, language: SupportedLanguage | None = None, *, create: bool = True
    ) -> AsyncIterator[Workspace]:
        """Take a turn in the handle's workspace. `language` is that of a new one."""
        news = None if handle in self._sandboxes else self._news()
        try:
            with explained():
                if not create:
                    self._sandboxes.require(handle)
                async with self._sandboxes.kept(handle, language) as workspace:
                    workspace.news = news
                    yield workspace
        except ToolError as error:
            # That the sandbox is new may be why a file is missing.
            made = handle in self._sandboxes
            raise ToolError(with_notes(str(error), news if made else None)) from error

    async def _bounded(self, workspace: Workspace, text: str) -> str:
        """Cut long text, and say where the whole of it is."""
        limit = self._settings.max_output
        if len(text) <= limit:
            return text
        path = await workspace.save_output(text)
        where = f"view or grep {path} for the rest" if path else "the rest could not be saved"
        return with_notes(shortened(text, limit), where)

    def _news(self) -> str:
        start = "as a copy of the project" if self._settings.has_project else "empty"
        return f"this handle was new or had expired, so its sandbox started {start}"
