"""The tools that show, change and move files."""

import base64
import re
from typing import Annotated, Literal

from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ImageContent, TextContent
from pydantic import Field

from .._async import AsyncSandboxSession
from ..exceptions import SecurityError
from . import _text
from ._answers import explained, shortened, with_notes
from ._toolset import Name, Toolset, language_named

Encoding = Literal["text", "base64"]
Count = Annotated[int, Field(ge=1)]

_CHUNK = 8 << 20  # what the session reads at once
_LINES_AROUND_AN_EDIT = 3
_MAX_LINES_OF_AN_EDIT = 30
# What models' APIs take. A larger image would fail the client's whole request.
_MAX_IMAGE_BYTES = 3 << 20
_MAX_PNG_SIDE = 8000
_IMAGE_START = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)",
    re.DOTALL,
)


def _image_of(data: bytes) -> ImageContent | None:
    """Return None for data that is no image. Raise if it is too large to show."""
    if not (start := _IMAGE_START.match(data)):
        return None
    sides = [int.from_bytes(data[at : at + 4], "big") for at in (16, 20) if start["png"]]
    if len(data) > _MAX_IMAGE_BYTES or any(side > _MAX_PNG_SIDE for side in sides):
        raise ToolError(
            f"the image has over {_MAX_IMAGE_BYTES >> 20} MiB, or over {_MAX_PNG_SIDE} pixels on "
            "a side; make a smaller copy and view that"
        )
    return ImageContent(data=base64.b64encode(data).decode(), mime_type=f"image/{start.lastgroup}")


async def _read(session: AsyncSandboxSession, path: str) -> bytes:
    data = b""
    while len(data) <= _text.MAX_FILE:
        try:
            chunk = await session.read_file(path, offset=len(data), size=_CHUNK, follow_links=True)
        except FileNotFoundError as error:
            raise ToolError(f"{error}; view its directory to see what is there") from None
        except SecurityError as error:
            raise ToolError(f"{error}; use run_command for it") from None
        data += chunk
        if len(chunk) < _CHUNK and len(data) <= _text.MAX_FILE:
            return data
    raise ToolError(
        f"the file has over {_text.MAX_FILE >> 20} MiB; use run_command with grep or sed"
    )


async def _listing(session: AsyncSandboxSession, path: str) -> str:
    result = await session.execute_command(["ls", "-lAp"], path, truncate=True)
    if not result.success() and not result.stdout:
        raise ToolError(result.stderr)
    if result.dropped_bytes:
        raise ToolError("the directory is too large to list; use run_command with ls and grep")
    return result.stdout.partition("\n")[2]  # the first line is a count of blocks


class FileTools(Toolset):
    async def view(
        self, handle: Name, path: str = ".", start: int = 1, lines: Count = 500, column: Count = 1
    ) -> list[ImageContent | TextContent]:
        """Look at a path in a handle's sandbox: a text file as numbered lines, an image (PNG, JPEG,
        GIF, WebP) as an image, or a directory as a list of its entries.

        A relative path starts at the workspace, wherever the shell is.
        start: the first line to show; -20 shows the last 20. lines: how many at most.
        column: the first character of each line to show, for lines that were cut.
        """
        async with self._workspace(handle, create=self._settings.has_project) as workspace:
            try:
                data = await _read(workspace.session, path)
            except IsADirectoryError:
                text, kind = await _listing(workspace.session, path), "directory"
            else:
                if image := _image_of(data):
                    return [image, TextContent(text=with_notes(path, workspace.news))]
                text, kind = _text.Document.decode(data).text, "file"
            if not text:
                return [TextContent(text=with_notes("", f"the {kind} is empty", workspace.news))]
            page = _text.numbered(text, start, lines, column, self._settings.max_output)
            return [TextContent(text=with_notes(page, workspace.news))]

    async def edit_file(
        self, handle: Name, path: str, old: str, new: str, replace_all: bool = False
    ) -> str:
        """Replace text in a file of a handle's sandbox. Returns the lines around the change.

        old must match exactly, white space included and without view's line numbers. It must occur
        once, unless replace_all is set. If it does not, nothing is changed.
        Write line breaks as plain newlines: the file keeps its line endings, encoding and mode.
        To make a file or replace all of it, use put_file.
        """
        async with self._workspace(handle, create=self._settings.has_project) as workspace:
            document = _text.Document.decode(await _read(workspace.session, path))
            document.text, line, count = _text.replace(document.text, old, new, replace_all)
            try:
                await workspace.session.write_file(path, document.encode())
            except SecurityError as error:
                raise ToolError(
                    f"{error}; for a link, edit the path that realpath gives, or else use sed"
                ) from None
            return with_notes(
                self._lines_around(document.text, line, new.count("\n") + 1),
                workspace.news,
                "replaced 1 place" if count == 1 else f"replaced {count} places; this is the first",
            )

    def _lines_around(self, text: str, line: int, count: int) -> str:
        start = max(line - _LINES_AROUND_AN_EDIT, 1)
        count = min(line - start + count + _LINES_AROUND_AN_EDIT, _MAX_LINES_OF_AN_EDIT)
        return _text.numbered(text, start, count, 1, self._settings.max_output) if text else ""

    async def put_file(
        self,
        handle: Name,
        path: str,
        content: str,
        encoding: Encoding = "text",
        language: str | None = None,
    ) -> str:
        """Write a whole file in a handle's sandbox, and make its directories. To change a part of
        a file, use edit_file.

        language: the language of the handle, if it is new; Python by default.
        """
        with explained():
            if encoding == "base64":
                data = base64.b64decode("".join(content.split()), validate=True)
            else:
                data = content.encode()
        chosen = language_named(language) if language else None
        async with self._workspace(handle, chosen) as workspace:
            await workspace.session.write_file(path, data)
        return f"wrote {len(data)} bytes to {path}"

    async def get_file(self, handle: Name, path: str, encoding: Encoding = "text") -> str:
        """Export a file's raw content from a handle's sandbox. To read a file or see an image, use
        view instead: base64 is not cut, and can be millions of characters.
        """
        async with self._workspace(handle, create=False) as workspace:
            data = await workspace.session.read_file(path)
        if encoding == "base64":
            return base64.b64encode(data).decode()
        try:
            return shortened(data.decode(), self._settings.max_output)
        except UnicodeDecodeError:
            raise ToolError(f'{path} is not UTF-8 text; use view, or encoding="base64"') from None
