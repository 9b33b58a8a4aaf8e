"""What idle sandboxes hold: the proportional set size of the processes below the worker."""

import contextlib
import os
import time
from pathlib import Path

from ..drivers.base import Driver
from .timing import Sample, check_print

SANDBOXES = 8
SETTLE_SECONDS = 0.2


def kib_field(path: str, name: str) -> int:
    """0 where the file lacks the field, as a zombie's does."""
    lines = Path(path).read_text(errors="replace").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def descendants() -> set[int]:
    parents = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            parents[int(entry)] = kib_field(f"/proc/{entry}/status", "PPid")
    found: set[int] = set()
    generation = {os.getpid()}
    while generation := {pid for pid, parent in parents.items() if parent in generation}:
        found |= generation
    return found


def pss_kib(pid: int) -> int:
    try:
        return kib_field(f"/proc/{pid}/smaps_rollup", "Pss")
    except PermissionError:
        # Only root may look into a process that is not dumpable. RSS is never less than PSS.
        return kib_field(f"/proc/{pid}/status", "VmRSS")


def settled_mib() -> float:
    time.sleep(SETTLE_SECONDS)
    total_kib = 0
    for pid in descendants():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            total_kib += pss_kib(pid)
    return total_kib / 1024


def idle(driver: Driver) -> Sample:
    count = driver.size(SANDBOXES, quick=2)
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            check_print(stack.enter_context(driver.opened()))
        sample = {"session_pss_mib": [settled_mib() / count]}
    if driver.contender.side == "ours":
        with driver.pool(count):
            sample["pooled_pss_mib"] = [settled_mib() / count]
    return sample
