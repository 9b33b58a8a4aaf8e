"""What the plain kernel and the IPython kernel share."""

from __future__ import annotations

import builtins
import contextlib
import os
import sys
import types

import kernel_mime as mime
from kernel_loop import EventLoop
from kernel_report import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kernel_figures import Figures
    from kernel_mime import Bundle

INTERRUPTED_STATUS = 130


class Shell:
    def __init__(self, history_size: int, figures: Figures | None) -> None:
        self.history_size = history_size
        self.figures = figures
        self.loop = EventLoop()
        self.report = Report()
        # As in Jupyter: values, displays and exceptions are only in the report.
        self.quiet = bool(os.environ.pop("SANDBOX_QUIET_CELLS", ""))
        self.object_bundle = mime.object_bundle
        if figures:
            figures.on_show = lambda figure: self.report.show(self.bundle_of(figure))
        if figures and self.quiet and "E2B_SANDBOX" in os.environ:
            import kernel_e2b

            kernel_e2b.install(self, figures)
        # Cells run in `__main__`, where pickle and multiprocessing look for what they define.
        self.module = sys.modules["__main__"] = types.ModuleType("__main__")
        vars(self.module)["__builtins__"] = builtins

    def run(self, source: str) -> int:
        """Runs a cell, shows its value or its error and its figures, and returns its exit code."""
        if "asyncio" in source:
            self.loop.offer()
        try:
            return self.execute(source)
        finally:
            if self.figures:
                self.figures.end_cell()

    def execute(self, source: str) -> int:
        raise NotImplementedError

    def bundle_of(
        self, value: object, text: str | None = None, include: Any = None, exclude: Any = None
    ) -> Bundle:
        """All of a value's forms. `text` is its repr(), if that is at hand."""
        with self.figures.muting() if self.figures else contextlib.nullcontext():
            if mime.is_matplotlib(value):
                captured = self.figures and self.figures.png_of(value)
                bundle = {"image/png": captured or mime.attempt(mime.draw_png, value)}
            elif mime.is_plotly(value):
                bundle = mime.attempt(mime.plotly_bundle, value) or {}
            else:
                bundle = self.object_bundle(value, include, exclude)
        if "text/plain" not in bundle:
            bundle["text/plain"] = mime.attempt(repr, value) if text is None else text
        return mime.only(bundle, include, exclude) if include or exclude else bundle

    def clear_output(self, wait: bool = False) -> None:
        """Takes back the cell's displays and figures. What it has printed stays."""
        self.report.clear(wait)
        if self.figures:
            self.figures.clear(wait)

    def recover(self) -> None:
        """Replaces what did not come through the fork."""
        self.loop.recover()


def exit_code_of(error: BaseException | None) -> int:
    """As the interpreter would end, with the message that it would print for SystemExit."""
    if not isinstance(error, SystemExit):
        return (
            INTERRUPTED_STATUS if isinstance(error, KeyboardInterrupt) else int(error is not None)
        )
    if error.code is None or isinstance(error.code, int):
        return (error.code or 0) & 0xFF
    print(error.code, file=sys.stderr)
    return 1
