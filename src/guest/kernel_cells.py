"""Runs cells with nothing but the standard library, and holds what the IPython kernel shares."""

from __future__ import annotations
import __future__

import ast
import builtins
import contextlib
import linecache
import os
import sys
import traceback
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable
    from typing import Any

CO_COROUTINE = 0x80
INTERRUPTED_STATUS = 130
HERE = os.path.dirname(__file__)


def new_main_module() -> types.ModuleType:
    """Cells run in `__main__`, where pickle and multiprocessing look for what they define."""
    module = types.ModuleType("__main__")
    vars(module)["__builtins__"] = builtins
    sys.modules["__main__"] = module
    return module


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


def show_if_figure(value: object) -> None:
    """Plot capture replaces show(); without it, a figure is only a value."""
    for module, name in (("matplotlib.figure", "Figure"), ("plotly.basedatatypes", "BaseFigure")):
        if isinstance(value, getattr(sys.modules.get(module), name, ())) and any(
            type(finder).__module__ == "plots" for finder in sys.meta_path
        ):
            value.show()  # type: ignore[attr-defined]


class Awaiter:
    """Runs cells that use `await`, all on one event loop, so that their objects work together."""

    def __init__(self) -> None:
        self.loop: Any = None

    def __call__(self, cell: Awaitable[Any]) -> Any:
        import asyncio

        if not self.loop or self.loop.is_closed():
            self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        task = self.loop.create_task(outcome_of(cell))
        try:
            self.loop.run_until_complete(task)
        except KeyboardInterrupt:
            # Or else the cell would go on whenever a later one awaits.
            task.cancel()
        value, error = task.result() if task.done() else self.loop.run_until_complete(task)
        if error:
            raise error
        return value

    def recover(self) -> None:
        if self.loop:
            # It cannot be closed in earnest: its descriptors are not what it takes them for.
            self.loop.is_closed = lambda: True
            sys.modules["asyncio"].set_event_loop(None)


async def outcome_of(cell: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """A task that raises SystemExit or KeyboardInterrupt would leave its loop half stopped."""
    try:
        return await cell, None
    except BaseException as error:
        return None, error


class PlainShell:
    def __init__(self, history_size: int) -> None:
        self.namespace = vars(new_main_module())
        self.history_size = history_size
        self.count = 0
        self.flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self.awaiter = Awaiter()

    def recover(self) -> None:
        self.awaiter.recover()

    def run(self, source: str) -> int:
        self.count += 1
        name = f"<cell {self.count}>"
        lines = source.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        linecache.cache[name] = len(source), None, [line + "\n" for line in lines], name
        try:
            for code in self.compile(source, name):
                self.execute(code)
        except BaseException as error:
            if not isinstance(error, SystemExit):
                show_error(error)
            return exit_code_of(error)
        finally:
            linecache.cache.pop(f"<cell {self.count - self.history_size}>", None)
        return 0

    def compile(self, source: str, name: str) -> list[types.CodeType]:
        """The statements, and then the expression that ends the cell, unless a ';' follows it."""
        tree = compile(source, name, "exec", self.flags | ast.PyCF_ONLY_AST, dont_inherit=True)
        shown = tree.body and isinstance(tree.body[-1], ast.Expr) and not is_muted(tree, name)
        last = ast.Expression(tree.body.pop().value) if shown else None
        codes = [compile(tree, name, "exec", self.flags, dont_inherit=True)]
        self.flags |= codes[0].co_flags & __future__.annotations.compiler_flag
        if last:
            codes.append(compile(last, name, "eval", self.flags, dont_inherit=True))
        return codes

    def execute(self, code: types.CodeType) -> None:
        value = eval(code, self.namespace)
        if code.co_flags & CO_COROUTINE:
            value = self.awaiter(value)
        if value is not None:
            sys.displayhook(value)
            show_if_figure(value)


def is_muted(tree: Any, name: str) -> bool:
    last = tree.body[-1]
    rest = linecache.getline(name, last.end_lineno).encode()[last.end_col_offset :]
    return rest.lstrip().startswith(b";")


def show_error(error: BaseException) -> None:
    """Prints the traceback from the cell's first frame on, and leaves out the kernel's frames."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith("<cell "):
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    report.stack[:] = [frame for frame in report.stack if os.path.dirname(frame.filename) != HERE]
    with contextlib.suppress(OSError, ValueError, AttributeError):
        sys.stderr.write("".join(report.format()))
