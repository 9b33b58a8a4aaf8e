"""Closed loops: each worker is a thread that starts its next call when the last one returns."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ..drivers.base import Driver, Sandbox
from .memory import descendants, kib_field, settled_mib
from .timing import Sample, check_print, time_print

QUICK_SECONDS = 0.05
# With fewer, a slow contender's batch would be mostly its start and its end.
MIN_CALLS = 5
WINDOWS = 20


@dataclass(frozen=True)
class Batch:
    latencies_ms: list[float]
    # Seconds from the common start to each call's end.
    ends: list[float]

    @property
    def rate(self) -> float:
        return len(self.ends) / max(self.ends)


def closed_loop(sandboxes: Sequence[Sandbox], seconds: float, min_calls: int = 1) -> Batch:
    """Each worker calls for `seconds` and `min_calls` times. The last return ends the batch."""
    starts: list[float] = []
    barrier = threading.Barrier(len(sandboxes), lambda: starts.append(time.perf_counter()))
    sample: Sample = {"call_ms": []}
    ends: list[float] = []

    def work(sandbox: Sandbox) -> None:
        barrier.wait()
        elapsed, calls = 0.0, 0
        while elapsed < seconds or calls < min_calls:
            calls += 1
            time_print(sandbox, sample, "call_ms")
            elapsed = time.perf_counter() - starts[0]
            ends.append(elapsed)

    with ThreadPoolExecutor(len(sandboxes)) as threads:
        list(threads.map(work, sandboxes))
    return Batch(sample["call_ms"], ends)


@contextlib.contextmanager
def warmed(driver: Driver, count: int) -> Iterator[list[Sandbox]]:
    with contextlib.ExitStack() as stack:
        sandboxes = [stack.enter_context(driver.opened()) for _ in range(count)]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(check_print, sandboxes))
        yield sandboxes


def rates(driver: Driver, counts: Sequence[int], seconds: float) -> Sample:
    """One batch for each number of workers, with the latencies of the last."""
    sample: Sample = {}
    actual = [driver.size(count, quick=min(count, 3)) for count in counts]
    with warmed(driver, max(actual)) as sandboxes:
        for count, used in zip(counts, actual, strict=True):
            batch = closed_loop(
                sandboxes[:used], *driver.size((seconds, MIN_CALLS), quick=(QUICK_SECONDS, 1))
            )
            sample[f"{count}_at_once_per_s"] = [batch.rate]
    return {**sample, f"call_with_{count}_at_once_ms": batch.latencies_ms}


def workers(driver: Driver) -> Sample:
    return rates(driver, (1, 4, 16), 0.35)


def more_workers(driver: Driver) -> Sample:
    return rates(driver, (16, 160), 2)


def sustained(driver: Driver) -> list[Sample]:
    """One unbroken minute, with a sample for each window of it."""
    seconds = driver.size(60, quick=0.5)
    width = seconds / WINDOWS
    with warmed(driver, driver.size(16, quick=3)) as sandboxes:
        # Namespaces that wait to be torn down are kernel memory that cannot be reclaimed.
        before_kib = kib_field("/proc/meminfo", "SUnreclaim")
        batch = closed_loop(sandboxes, seconds)
        growth_kib = kib_field("/proc/meminfo", "SUnreclaim") - before_kib
    windows = [int(end / width) for end in batch.ends]
    samples: list[Sample] = [
        {"whole_minute_per_s": [windows.count(window) / width]} for window in range(WINDOWS)
    ]
    quarter = WINDOWS // 4
    for name, part in (("first", samples[:quarter]), ("last", samples[-quarter:])):
        for sample in part:
            sample[f"{name}_quarter_per_s"] = sample["whole_minute_per_s"]
    samples[-1]["kernel_memory_growth_mib"] = [growth_kib / 1024]
    return samples


def holdings() -> dict[str, float]:
    """What this process and all below it have. Only root can look into some of them."""
    memory = settled_mib() + kib_field("/proc/self/status", "VmRSS") / 1024
    descriptors = mounts = 0
    for pid in descendants() | {os.getpid()}:
        with contextlib.suppress(OSError):
            descriptors += len(os.listdir(f"/proc/{pid}/fd"))
            mounts += Path(f"/proc/{pid}/mountinfo").read_bytes().count(b"\n")
    kernel = kib_field("/proc/meminfo", "SUnreclaim") / 1024
    return {
        "memory_growth_mib": memory,
        "kernel_memory_growth_mib": kernel,
        "descriptor_growth_count": descriptors,
        "mount_growth_count": mounts,
    }


def million(driver: Driver) -> list[Sample]:
    """A sample for each twentieth. Growth is from the end of the first to the end of the last."""
    batches, calls = driver.size((WINDOWS, 1_000_000 // WINDOWS // 16), quick=(2, 2))
    samples: list[Sample] = []
    held = []
    with warmed(driver, driver.size(16, quick=3)) as sandboxes:
        for _ in range(batches):
            samples.append({"16_at_once_per_s": [closed_loop(sandboxes, 0, calls).rate]})
            held.append(holdings())
    samples[-1] |= {metric: [held[-1][metric] - held[0][metric]] for metric in held[0]}
    return samples
