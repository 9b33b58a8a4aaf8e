"""What the rigs need from the machine, and the things that they build once and keep."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

_USERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
# conftest.py moves XDG_CACHE_HOME in here, and pytest's workers inherit that.
CACHE = _USERS.parent if _USERS.parent.name == "llm-sandbox-tests" else _USERS / "llm-sandbox-tests"


def unavailable(reason):
    """A missing prerequisite skips a user's test and fails one in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
    return found or unavailable(f"{name} is not installed")


def run(*argv, timeout=900, **options):
    """Returns the standard output of a command that has to succeed."""
    done = subprocess.run(
        argv, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    if done.returncode != 0:
        raise RuntimeError(f"{argv} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def cached(name, build):
    """The cache's entry `name`. If it is absent, `build(path)` makes it, whole or not at all."""
    path = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            partial = CACHE / f"{name}.partial"
            run("rm", "-rf", "--one-file-system", partial)
            build(partial)
            partial.rename(path)
    return path
