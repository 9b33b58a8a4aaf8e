"""The tools that run source code, and describe its languages."""

import json
from collections.abc import Iterable, Iterator

from mcp.types import ImageContent, TextContent

from .._async import AsyncSandboxSession
from ..const import SupportedLanguage
from ..data import ConsoleOutput, FileType
from ..exceptions import SandboxTimeoutError
from ._answers import encodable, explained, for_model, shortened
from ._sandboxes import PLOTTING_LANGUAGES
from ._toolset import Name, Seconds, Toolset, language_named

_MAX_FILES_LISTED = 200
_INSTALLERS = {
    SupportedLanguage.PYTHON: "pip",
    SupportedLanguage.JAVASCRIPT: "npm",
    SupportedLanguage.TYPESCRIPT: "npm",
    SupportedLanguage.GO: "go get",
    SupportedLanguage.RUBY: "gem",
    SupportedLanguage.R: "install.packages",
}


def _details(language: SupportedLanguage) -> dict[str, object]:
    return {
        "language": language,
        "package_manager": _INSTALLERS.get(language),
        "visualization_support": language in PLOTTING_LANGUAGES,
        "handle_keeps_variables": language is SupportedLanguage.PYTHON,
    }


def _unprinted_text(displays: Iterable[dict[str, str]]) -> Iterator[str]:
    """The text of displays for which stdout has nothing, or only `<Markdown object>`."""
    for display in displays:
        if display.get("text/plain", "<").startswith("<"):
            kinds = ("text/markdown", "text/latex", "text/html")
            yield from [display[kind] for kind in kinds if kind in display][:1]


def _content(result: ConsoleOutput, limit: int, **more: object) -> list[ImageContent | TextContent]:
    plots = getattr(result, "plots", ())
    images = [
        ImageContent(data=plot.content_base64, mime_type=f"image/{plot.format}")
        for plot in plots
        if plot.format in (FileType.PNG, FileType.JPEG)
    ]
    report = json.loads(result.to_json()) | more
    for name in ("value", "exception"):  # the output has them
        report.pop(name, None)
    if shown := "\n".join(_unprinted_text(getattr(result, "displays", ()))):
        report["displayed"] = shortened(shown, limit)
    report.update({name: shortened(report[name], limit) for name in ("stdout", "stderr")})
    report["hint"] = result.hint and for_model(result.hint)
    if len(files := report["files"]) > _MAX_FILES_LISTED:
        report.update(
            files=files[:_MAX_FILES_LISTED], files_left_out=len(files) - _MAX_FILES_LISTED
        )
    if len(images) < len(plots):
        report["plots_not_shown"] = f"{len(plots) - len(images)}: only PNG and JPEG are shown"
    return [*images, TextContent(text=encodable(json.dumps(report, ensure_ascii=False)))]


class CodeTools(Toolset):
    async def execute_code(
        self,
        code: str,
        language: str | None = None,
        libraries: list[str] | None = None,
        timeout: Seconds | None = None,
        handle: Name | None = None,
    ) -> list[ImageContent | TextContent]:
        """Run source code in a sandbox. Returns plots and displayed images, then JSON: exit_code,
        stdout, stderr, and the files that changed.

        language: Python by default, or the one that the handle began with. libraries: packages to
        install first, if the server allows it. timeout: seconds, 30 by default.
        handle: any name. Calls of any tool that give the same one share their files, whatever the
        language. Python variables last too, unless the handle began with another language.
        new_sandbox in the result means that nothing was kept. Without a handle nothing is.
        """
        timeout, limit = self._timeout(timeout), self._settings.max_output
        chosen = language_named(language) if language else None
        if handle is None:
            with explained():
                async with self._sandboxes.single(chosen or SupportedLanguage.PYTHON) as session:
                    return _content(await self._run(session, code, libraries, timeout), limit)
        async with self._workspace(handle, chosen) as workspace:
            other = None if chosen is workspace.language else chosen
            result = await self._run(workspace.session, code, libraries, timeout, other)
            saved = {
                f"{name}_file": await workspace.save_output(text)
                for name, text in (("stdout", result.stdout), ("stderr", result.stderr))
                if len(text) > limit
            }
            return _content(result, limit, new_sandbox=bool(workspace.news), **saved)

    async def _run(
        self,
        session: AsyncSandboxSession,
        code: str,
        libraries: list[str] | None,
        timeout: float,
        other_language: SupportedLanguage | None = None,
    ) -> ConsoleOutput:
        if libraries:
            await session.install(
                libraries, timeout=self._settings.max_timeout, lang=other_language
            )
        try:
            return await session.run(code, timeout=timeout, lang=other_language, clear_plots=True)
        except SandboxTimeoutError as error:
            if error.result is None:
                raise
            return error.result

    def get_supported_languages(self) -> str:
        """List the languages of execute_code, as JSON."""
        return json.dumps(list(SupportedLanguage))

    def get_language_details(self, language: str) -> str:
        """Say, as JSON, how a language installs packages and whether its plots are captured."""
        return json.dumps(_details(language_named(language)))

    def languages(self) -> str:
        """The details of every language."""
        return json.dumps({language: _details(language) for language in SupportedLanguage})
