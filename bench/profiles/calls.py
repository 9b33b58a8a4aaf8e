"""One caller and one sandbox: its life, and the programs that it runs."""

import json
import time
from collections.abc import Sequence

from ..drivers.base import Driver, expect
from .timing import Sample, check_print, program, time_print, timed

WARM_CALLS = 10
GAP_SECONDS = 0.020


def back_to_back(driver: Driver) -> Sample:
    sample: Sample = {}
    with timed(sample, "open_ms"):
        sandbox = driver.open()
    try:
        time_print(sandbox, sample, "first_call_ms")
        for _ in range(driver.size(WARM_CALLS, quick=2)):
            time_print(sandbox, sample, "warm_call_ms")
    finally:
        with timed(sample, "close_ms"):
            sandbox.close()
    return sample


def paced(driver: Driver) -> Sample:
    sample: Sample = {}
    with driver.opened() as sandbox:
        check_print(sandbox)
        for _ in range(driver.size(WARM_CALLS, quick=2)):
            time.sleep(GAP_SECONDS)
            time_print(sandbox, sample, "warm_call_ms")
    return sample


def full_setup(driver: Driver) -> Sample:
    sample: Sample = {}
    with timed(sample, "open_ms"):
        sandbox = driver.open(full_setup=True)
    try:
        time_print(sandbox, sample, "call_ms")
    finally:
        with timed(sample, "close_ms"):
            sandbox.close()
    return {**sample, "total_ms": [sum(value for (value,) in sample.values())]}


def task(
    driver: Driver, name: str, answer: object, calls: int, preload: Sequence[str] = ()
) -> Sample:
    """Run a program that prints its answer, and any figures of its own, as JSON."""
    sample: Sample = {}
    code = program(name)
    with driver.opened(preload=preload) as sandbox:
        check_print(sandbox)
        for _ in range(driver.size(calls, quick=1)):
            call = sandbox.prepare(code)
            with timed(sample, "call_ms"):
                output = call()
            figures = json.loads(output)
            expect(figures.pop("answer"), answer)
            for metric, value in figures.items():
                sample.setdefault(f"payload_{metric}", []).append(value)
    return sample


def group_totals() -> dict[str, int]:
    return {f"g{g}": sum(n * 7 % 1000 for n in range(g, 10_000, 10) if n % 3) for g in range(10)}


def json_task(driver: Driver) -> Sample:
    return task(driver, "records.py", group_totals(), 5)


def pandas_task(driver: Driver) -> Sample:
    return task(driver, "frame.py", group_totals(), 3, preload=["pandas"])


def cpu_task(driver: Driver) -> Sample:
    n = 2_000_000
    return task(driver, "spin.py", (n - 1) * n * (2 * n - 1) // 6, 3)
