"""Live output: raw chunks from the library become text for callbacks and for the log."""

from __future__ import annotations

import codecs

TYPE_CHECKING = False
if TYPE_CHECKING:
    import logging
    from typing import Any

    from .data import StreamCallback

# The values of sbx_stream.
_STDOUT, _STDERR, _LOG = 1, 2, 3


def verbose_logger() -> logging.Logger:
    """Return the package's logger, made audible unless the program has set it up itself."""
    import logging

    logger = logging.getLogger("llm_sandbox")
    if logger.level == logging.NOTSET:
        logger.setLevel(logging.INFO)
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
    return logger


class Relay:
    """The output callback of one call."""

    def __init__(
        self,
        on_stdout: StreamCallback | None,
        on_stderr: StreamCallback | None,
        encoding_errors: str,
        logger: logging.Logger | None,
    ) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")
        self._logger = logger
        self._streams = {
            stream: (decoder(encoding_errors), callback)
            for stream, callback in ((_STDOUT, on_stdout), (_STDERR, on_stderr))
            if callback is not None
        }
        if not all(callable(callback) for _, callback in self._streams.values()):
            raise ValueError("on_stdout and on_stderr must be functions of one string")

    def __call__(self, stream: int, chunk: bytes, final: bool = False) -> None:
        if stream in self._streams:
            decoder, callback = self._streams[stream]
            text = decoder.decode(chunk, final)
            returned: Any = callback(text) if text else None
            if type(returned).__name__ == "coroutine":  # nothing would await it
                returned.close()
                raise ValueError(
                    "on_stdout and on_stderr cannot be async; pass a plain function, such as a "
                    "queue's put_nowait"
                )
        elif stream == _LOG and self._logger:
            self._logger.info("%s", chunk.decode(errors="replace").rstrip())

    def flush(self) -> None:
        """Deliver what is left of a character that the end of the output cut."""
        for stream in self._streams:
            self(stream, b"", final=True)
