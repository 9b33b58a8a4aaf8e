"""What all the tools' answers share: bounded text, and errors that a model can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from mcp.server.mcpserver.exceptions import ToolError

from ..exceptions import SandboxError
from ._settings import in_variables

_MAX_ERROR = 4000
# The library's advice to raise one of its options. Only `timeout` is a tool's argument too.
_RAISE_AN_OPTION = re.compile(
    r"; (\w+_\w+( or \w+)? (raises (its?|the limit)|keeps more)|raise that)\b[^.]*"
)


def for_model(message: str) -> str:
    """Reword a hint or an error of the library for someone who cannot set its options."""
    return in_variables(_RAISE_AN_OPTION.sub("; the server sets that, so stay below it", message))


def encodable(text: str) -> str:
    """A file name that is not UTF-8 cannot go into the protocol's text as it is."""
    return text.encode(errors="backslashreplace").decode()


def shortened(text: str, limit: int) -> str:
    """Keep the start and the end: one stray print must not fill the model's context."""
    excess = len(text) - limit
    if excess <= 0:
        return text
    head = limit // 2
    return f"{text[:head]}\n[{excess} characters left out]\n{text[head + excess :]}"


def with_notes(text: str, *notes: str | None) -> str:
    """Put each of the server's own remarks in brackets, on a line below the text."""
    lines = [text.removesuffix("\n")] if text else []
    return encodable("\n".join(lines + [f"[{note}]" for note in notes if note]))


@contextmanager
def explained() -> Iterator[None]:
    """Show the model what went wrong: the SDK hides the text of other exceptions."""
    try:
        yield
    except (ToolError, SandboxError, ValueError, OSError) as error:
        message = str(error) if isinstance(error, ToolError) else for_model(str(error))
        raise ToolError(encodable(shortened(message, _MAX_ERROR))) from error
