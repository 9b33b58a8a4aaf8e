"""The other ways to call: a pool's lease, an interactive cell, a graded case, and the import."""

import os
import subprocess
import sys

from ..drivers.base import Driver, Sandbox, checked_output, expect
from .timing import Sample, await_cache, check_print, program, time_print, timed

POOL_SIZE = 4


def launches(driver: Driver) -> Sample:
    """A baseline's part in these profiles."""
    sample: Sample = {}
    with driver.opened() as sandbox:
        check_print(sandbox)
        for _ in range(driver.size(10, quick=2)):
            time_print(sandbox, sample, "launch_ms")
    return sample


def leases(driver: Driver) -> Sample:
    if driver.contender.side == "baseline":
        return launches(driver)
    sample: Sample = {}
    with driver.pool(driver.size(POOL_SIZE, quick=2)) as pool:
        # Several times the pool's size, so that its cleaning cannot be left for afterwards.
        for _ in range(driver.size(5 * POOL_SIZE, quick=3)):
            time_print(pool, sample, "lease_run_release_ms")
    return sample


def increments(notebook: Sandbox, count: int, sample: Sample, metric: str) -> None:
    expect(notebook.run("x = 0"), "")
    call = notebook.prepare("x += 1")
    for _ in range(count):
        with timed(sample, metric):
            output = call()
        expect(output, "")
    expect(notebook.run("print(x)"), f"{count}\n")


def cells(driver: Driver) -> Sample:
    if driver.contender.side == "baseline":
        return launches(driver)
    sample: Sample = {}
    count = driver.size(20, quick=2)
    length = driver.size(12_500_000, quick=1000)
    with driver.interactive() as notebook:
        increments(notebook, count, sample, "cell_ms")
        notebook.run(f"import numpy\narrays = [numpy.ones({length}) for _ in range(10)]")
        increments(notebook, count, sample, "cell_with_1_gb_ms")
        expect(notebook.run("print(int(sum(a.sum() for a in arrays)))"), f"{10 * length}\n")
    return sample


def cases(driver: Driver) -> Sample:
    sample: Sample = {}
    count = driver.size(300, quick=6)
    with driver.opened(lang="cpp") as sandbox:
        outputs = sandbox.run_cases(program("sum.cpp"), [f"{n} {n} 1\n" for n in range(count + 1)])
        for n in range(count + 1):
            with timed(sample, "further_case_ms" if n else "compile_and_first_case_ms"):
                output = next(outputs)
            expect(output, f"{2 * n + 1}\n")
            if not n:
                await_cache()
        expect(list(outputs), [])
    times = sample["further_case_ms"]
    third = count // 3
    return {**sample, "first_third_ms": times[:third], "last_third_ms": times[-third:]}


def imports(driver: Driver) -> Sample:
    if driver.contender.side == "baseline":
        return launches(driver)
    # Naming the class leaves nothing for a lazy package to put off.
    code = (
        "import time; started = time.perf_counter()\n"
        f"{driver.import_statement}\n"
        "print((time.perf_counter() - started) * 1e3)"
    )
    argv = [sys.executable, "-c", code]
    # pip compiles what it installs. The first pass does that for a package in a build tree too.
    bytecode = {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": f"{driver.settings.scratch}/bytecode",
    }
    for _ in range(2):
        done = subprocess.run(
            argv, env=os.environ | bytecode, capture_output=True, text=True, check=False
        )
    return {"import_ms": [float(checked_output(done.returncode, done.stdout, done.stderr))]}
