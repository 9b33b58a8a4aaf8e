"""Samples, and the timed and checked call that most of them are made of."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..drivers.base import Sandbox, expect

# What one sandbox or one batch gave: metric -> values. A metric's name ends in its unit.
Sample = dict[str, list[float]]

_numbers = itertools.count(1)


@contextmanager
def timed(sample: Sample, metric: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    elapsed = time.perf_counter() - started
    sample.setdefault(metric, []).append(round(elapsed * 1e3, 4))


def one_line() -> tuple[str, str]:
    """A print and its output. No two are alike, so a stale or misdirected answer shows."""
    number = next(_numbers)
    return f"print({number} * 7)\n", f"{number * 7}\n"


def time_print(sandbox: Sandbox, sample: Sample, metric: str) -> None:
    code, expected = one_line()
    call = sandbox.prepare(code)
    with timed(sample, metric):
        output = call()
    expect(output, expected)


def check_print(sandbox: Sandbox) -> None:
    time_print(sandbox, {}, "untimed")


def program(name: str) -> str:
    return (Path(__file__).parent.parent / "programs" / name).read_text()


def is_precompiler(process: Path) -> bool:
    try:
        return (process / "exe").readlink().name == "llm-sandbox-precompiler"
    except OSError:
        return False


def await_cache() -> None:
    """The compilers' cache is filled in the background, which would slow what is timed."""
    while any(map(is_precompiler, Path("/proc").glob("[0-9]*"))):
        time.sleep(0.2)
