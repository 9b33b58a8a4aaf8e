"""`llm-sandbox serve` on loopback, beside a pool in the caller's own process."""

import contextlib
import itertools
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator

from ..drivers.base import Driver, WrongResultError
from .http_load import Tally, generate
from .load import closed_loop
from .timing import Sample

# More runs than CPUs, so that no CPU idles while one waits.
WORKERS = 2 * len(os.sched_getaffinity(0))
START_SECONDS = 60
LISTENING = re.compile(r"listening on http://127\.0\.0\.1:(\d+) ")

_server_first = itertools.cycle((True, False))


def all_answered(tally: Tally) -> Tally:
    if tally.lost or tally.mixed_up:
        raise WrongResultError(
            f"of {tally.sent} requests, {tally.lost} were lost and {tally.mixed_up} mixed up; "
            f"the last problem: {tally.last_problem or 'no answer'}"
        )
    return tally


@contextlib.contextmanager
def server(driver: Driver, e2b_key: str = "") -> Iterator[int]:
    """Yield the port of a new server whose pool is warm, or else that has E2B's API."""
    argv = [sys.executable, "-m", "llm_sandbox", "serve", "--host=127.0.0.1", "--port=0"]
    argv += [f"--backend={driver.contender.backend}", f"--workers={WORKERS}"]
    argv += [f"--python-executable={driver.settings.python}"]
    environment = {k: v for k, v in os.environ.items() if k != "LLM_SANDBOX_TOKEN"}
    if e2b_key:
        argv.append("--e2b")
        environment["LLM_SANDBOX_TOKEN"] = e2b_key
    with driver.scratch() as scratch, open(scratch / "log", "w") as log:
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=log, env=environment)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not (found := LISTENING.search(said := (scratch / "log").read_text())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"the server did not start: {said}")
                time.sleep(0.01)
            if not e2b_key:
                all_answered(generate(int(found[1]), WORKERS, requests=4 * WORKERS))
            yield int(found[1])
        finally:
            process.terminate()
            process.wait()


def over_http(driver: Driver, seconds: float) -> Sample:
    with server(driver) as port:
        tally = all_answered(generate(port, 4 * WORKERS, seconds=seconds))
    return {"server_per_s": [tally.sent / tally.seconds]}


def in_process(driver: Driver, seconds: float) -> Sample:
    with driver.pool(WORKERS) as pool:
        return {"in-process_pool_per_s": [closed_loop([pool] * WORKERS, seconds).rate]}


def server_and_pool(driver: Driver) -> Sample:
    seconds = driver.size(1.5, quick=0.1)
    first, second = (over_http, in_process) if next(_server_first) else (in_process, over_http)
    return {**first(driver, seconds), **second(driver, seconds)}


def flood(driver: Driver) -> Sample:
    with server(driver) as port:
        tally = all_answered(generate(port, 128, requests=driver.size(20_000, quick=200)))
    return {
        "correct_answers_count": [len(tally.latencies_ms)],
        "requests_per_s": [tally.sent / tally.seconds],
        "request_ms": tally.latencies_ms,
    }
