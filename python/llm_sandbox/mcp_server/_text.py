"""Showing and changing text as people save it: with a BOM, CRLF, or bytes that are not UTF-8."""

import codecs
import re
from dataclasses import dataclass
from itertools import islice

from mcp.server.mcpserver.exceptions import ToolError

from ._answers import with_notes

MAX_FILE = 32 << 20
_MAX_LINE = 2000
_MAX_PLACES = 10_000
_MAX_PLACES_NAMED = 10
_ENCODING_OF_BOM = {
    codecs.BOM_UTF8: ("utf-8", "surrogateescape"),
    codecs.BOM_UTF16_LE: ("utf-16-le", "surrogatepass"),
    codecs.BOM_UTF16_BE: ("utf-16-be", "surrogatepass"),
    b"": ("utf-8", "surrogateescape"),
}
_UNDECODED = re.compile("[\ud800-\udfff]")


@dataclass
class Document:
    """A text file. `encode` gives back every byte that a change to `text` did not touch."""

    bom: bytes
    text: str

    @classmethod
    def decode(cls, data: bytes) -> "Document":
        bom = next(filter(data.startswith, _ENCODING_OF_BOM))
        try:
            text = data[len(bom) :].decode(*_ENCODING_OF_BOM[bom])
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise ToolError(
                f"this is a binary file of {len(data)} bytes, and neither text nor a PNG, JPEG, "
                "GIF or WebP image; examine or convert it with run_command"
            )
        return cls(bom, text)

    def encode(self) -> bytes:
        return self.bom + self.text.encode(*_ENCODING_OF_BOM[self.bom])


def lines_of(text: str) -> list[str]:
    """Split where grep and compilers do, so that line numbers agree."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def numbered(text: str, start: int, count: int, column: int, limit: int) -> str:
    """Show up to `count` lines in about `limit` characters, and say how to get the next."""
    lines = lines_of(text)
    if start > len(lines):
        raise ToolError(f"start is past the end: the last line is {len(lines)}")
    start = max(len(lines) + 1 + start, 1) if start < 0 else max(start, 1)
    end = column - 1 + min(_MAX_LINE, limit)
    rows: list[str] = []
    for number, line in enumerate(lines[start - 1 : start - 1 + count], start):
        row = f"{number}\t{line[column - 1 : end]}"
        if len(line) > end:
            row += f" [cut: the line has {len(line)} characters; column={end + 1} shows more]"
        limit -= len(row) + 1
        if rows and limit < 0:
            break
        rows.append(row)
    shown, undecoded = _UNDECODED.subn("\ufffd", "\n".join(rows))
    last = start + len(rows) - 1
    return with_notes(
        shown,
        "\ufffd stands for bytes that are not UTF-8" if undecoded else None,
        f"lines {start}-{last} of {len(lines)}; view with start={last + 1} for more"
        if last < len(lines)
        else None,
    )


def replace(text: str, old: str, new: str, everywhere: bool) -> tuple[str, int, int]:
    """Return the new text, the line of the first change, and how many places changed."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        raise ToolError("old is empty; to write a whole file, use put_file")
    if old == new:
        raise ToolError("old and new are the same")
    if not new.isascii() and _UNDECODED.search(text):
        raise ToolError("the file is not UTF-8, so new must be ASCII; or convert it with iconv")
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n"))))
    places = _lines_with(pattern, text)
    if not places:
        raise ToolError(_why_not_found(text, old))
    if len(places) > 1 and not everywhere:
        more = " and more" if len(places) == _MAX_PLACES_NAMED else ""
        raise ToolError(
            f"old occurs more than once, at lines {', '.join(map(str, places))}{more}; add the "
            "text around the one that you mean, or set replace_all"
        )
    # The server's own memory and time are spent here, and no limit of the sandbox's guards them.
    count = sum(1 for _ in islice(pattern.finditer(text), _MAX_PLACES + 1))
    if count > _MAX_PLACES or len(text) + count * (len(new) - len(old)) > MAX_FILE:
        raise ToolError(
            f"an edit can change {_MAX_PLACES} places, and make a file of {MAX_FILE >> 20} MiB; "
            "use run_command with sed"
        )
    changed = pattern.sub(
        lambda found: new.replace("\n", _line_end(text, found.start())) if "\n" in new else new,
        text,
    )
    return changed, places[0], count


def _lines_with(pattern: re.Pattern[str], text: str) -> list[int]:
    """Matches that overlap count too: either could be the one that was meant."""
    lines: list[int] = []
    position = 0
    while len(lines) < _MAX_PLACES_NAMED and (found := pattern.search(text, position)):
        lines.append(text.count("\n", 0, found.start()) + 1)
        position = found.start() + 1
    return lines


def _line_end(text: str, position: int) -> str:
    """That of the line at `position`; in a last line without one, that of the line before."""
    at = text.find("\n", position)
    at = text.rfind("\n") if at < 0 else at
    return "\r\n" if at > 0 and text[at - 1] == "\r" else "\n"


def _why_not_found(text: str, old: str) -> str:
    if old.split() and (
        places := _lines_with(re.compile(r"\s+".join(map(re.escape, old.split()))), text)
    ):
        return (
            f"old differs from line {places[0]} in its white space; view that, and copy it exactly"
        )
    return "old is not in the file; view the file, and copy the text without its line numbers"
