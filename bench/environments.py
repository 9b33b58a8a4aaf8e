"""A virtual environment for each peer, made once and cached."""

import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path


class UnavailableError(Exception):
    """Why a contender cannot run on this host."""


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "llm-sandbox-bench"


def without_our_package() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def peer_python(requirement: str, cache: Path | None) -> str:
    """Return the interpreter of an environment that holds `requirement` alone."""
    interpreter = f"{os.path.realpath(sys.executable)} {sys.version}"
    label = re.sub(r"[^\w.]+", "-", requirement)
    cache = (cache or default_cache()).absolute()
    directory = cache / f"{label}-{hashlib.sha256(interpreter.encode()).hexdigest()[:8]}"
    python = str(directory / "bin" / "python")
    complete = directory / "complete"
    if complete.exists():
        return python
    print(f"installing {requirement} into {directory}", file=sys.stderr)
    for argv in (
        [sys.executable, "-m", "venv", "--clear", str(directory)],
        [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement],
    ):
        done = subprocess.run(
            argv, env=without_our_package(), capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            reason = " ".join((done.stderr or done.stdout).split())[-300:]
            raise UnavailableError(f"installing {requirement} failed: {reason}")
    complete.touch()
    return python
