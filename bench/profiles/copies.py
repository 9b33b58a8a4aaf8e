"""Files into a sandbox and out again. Each round trip must return the same bytes."""

import functools
import os
import tempfile
from pathlib import Path

from ..drivers.base import Driver, Sandbox, WrongResultError
from .timing import Sample, timed

MIB = 1 << 20
FILES_PER_DIRECTORY = 100


def contents(path: Path) -> dict[Path, bytes]:
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    return {file.relative_to(path): file.read_bytes() for file in files}


def round_trip(sandbox: Sandbox, source: Path, returned: Path, sample: Sample, label: str) -> None:
    """`returned` has a new name, because replacing a file costs more than making one."""
    with timed(sample, f"{label}_in_ms"):
        sandbox.copy_in(source, returned.name)
    with timed(sample, f"{label}_out_ms"):
        sandbox.copy_out(returned.name, returned)
    if contents(returned) != contents(source):
        raise WrongResultError(f"{source.name} came back changed")


def make_file(directory: Path, size_bytes: int) -> Path:
    path = directory / f"{size_bytes}-bytes"
    path.write_bytes(os.urandom(size_bytes))
    return path


@functools.cache
def tree(directory: str, count: int) -> Path:
    """Made once for all rounds, since that takes as long as copying it."""
    root = Path(tempfile.mkdtemp(prefix=f"{count}-files-", dir=directory))
    for n in range(count):
        folder = root / str(n // FILES_PER_DIRECTORY)
        if n % FILES_PER_DIRECTORY == 0:
            folder.mkdir(parents=True)
        (folder / str(n)).write_bytes(os.urandom(1024))
    return root


def usual(driver: Driver) -> Sample:
    sample: Sample = {}
    with driver.scratch() as scratch, driver.opened() as sandbox:
        for mib in (1, 16):
            source = make_file(scratch, mib * driver.size(MIB, quick=MIB // 16))
            for n in range(driver.size(3, quick=1)):
                round_trip(sandbox, source, scratch / f"copy-{mib}-{n}", sample, f"{mib}_mib")
    return sample


def more_bytes(driver: Driver) -> Sample:
    """Each trip frees its memory for the next: a virtual machine pays dearly for a first touch."""
    sample: Sample = {}
    for mib in (16, 160):
        with driver.scratch() as scratch:
            source = make_file(scratch, mib * driver.size(MIB, quick=MIB // 64))
            for _ in range(driver.size(5, quick=1)):
                with driver.opened() as sandbox:
                    round_trip(sandbox, source, scratch / "copy", sample, f"{mib}_mib")
                (scratch / "copy").unlink()
    return sample


def more_files(driver: Driver) -> Sample:
    sample: Sample = {}
    for count in (1000, 10_000):
        with driver.scratch() as scratch, driver.opened() as sandbox:
            source = tree(driver.settings.scratch, driver.size(count, quick=count // 50))
            round_trip(sandbox, source, scratch / "copy", sample, f"{count}_files")
    return sample
