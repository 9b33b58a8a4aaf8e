"""Work that is done ahead of the call: a memory image, and runtimes that start early."""

import contextlib
import json
import time
from pathlib import Path

from ..drivers.base import Driver, expect
from ..drivers.host import find_program, launch
from . import calls
from .timing import Sample, check_print, program, timed

GAP_SECONDS = 0.25
# Each language's runtime, its extension, and a program that prints seven times a number.
RUNTIMES = {
    "javascript": ("node", "js", "console.log({} * 7)"),
    "ruby": ("ruby", "rb", "puts {} * 7"),
    "r": ("Rscript", "R", "cat({} * 7, fill = TRUE)"),
}


def prints(driver: Driver) -> Sample:
    with driver.preferring(warm="always"):
        return calls.back_to_back(driver)


def pandas_task(driver: Driver) -> Sample:
    with driver.preferring(warm="always", preload=["pandas"]):
        return calls.pandas_task(driver)


def first_cell(driver: Driver) -> Sample:
    if driver.contender.side == "baseline":
        return calls.pandas_task(driver)
    sample: Sample = {}
    with driver.preferring(warm="always", preload=["pandas"]), driver.interactive() as notebook:
        call = notebook.prepare(program("frame.py"))
        with timed(sample, "call_ms"):
            output = call()
    expect(json.loads(output)["answer"], calls.group_totals())
    return sample


def opening(driver: Driver) -> Sample:
    sample: Sample = {}
    with driver.preferring(skip_environment_setup=True), timed(sample, "open_ms"):
        sandbox = driver.open()
    try:
        check_print(sandbox)
    finally:
        with timed(sample, "close_ms"):
            sandbox.close()
    return sample


def run_on_host(directory: Path, lang: str, code: str) -> str:
    runtime, extension, _ = RUNTIMES[lang]
    source = directory / f"main.{extension}"
    source.unlink(missing_ok=True)
    source.write_text(code)
    return launch([find_program(runtime), source], directory)


def other_runtimes(driver: Driver) -> Sample:
    sample: Sample = {}
    for lang, (_, _, source) in RUNTIMES.items():
        with contextlib.ExitStack() as stack:
            directory = stack.enter_context(driver.scratch())
            ours = driver.contender.side == "ours"
            sandbox = stack.enter_context(driver.opened(lang=lang)) if ours else None
            for number in range(1 + driver.size(4, quick=1)):
                time.sleep(GAP_SECONDS if ours and number else 0)
                code = source.format(number)
                with timed(sample if number else {}, f"{lang}_ms"):
                    output = sandbox.run(code) if sandbox else run_on_host(directory, lang, code)
                expect(output, f"{number * 7}\n")
    return sample
