"""The baselines: the interpreter started directly or under bwrap, `cp`, and a compiled binary."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..settings import Settings
from .base import Driver, Sandbox, checked_output

ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
SYSTEM_PATHS = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
PROGRAM = "main.py"


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not on PATH")
    return path


def runtime_paths(settings: Settings) -> list[str]:
    """The least that the interpreter needs to read."""
    outside = [path for path in settings.prefixes if not Path(path).is_relative_to("/usr")]
    return [path for path in (*SYSTEM_PATHS, *outside) if os.path.exists(path)]


def launch(argv: Sequence[str | Path], cwd: Path, stdin: str = "") -> str:
    # With a timeout, subprocess would poll for the exit and flatter every ratio to this.
    done = subprocess.run(
        argv, input=stdin, capture_output=True, text=True, cwd=cwd, env=ENVIRONMENT, check=False
    )
    return checked_output(done.returncode, done.stdout, done.stderr)


class Directory(Sandbox):
    """A workspace on the host. The program is written there before the timer starts."""

    def __init__(self, settings: Settings, storage: str = "") -> None:
        self.path = Path(tempfile.mkdtemp(dir=storage or settings.scratch))
        self.argv = [settings.python, PROGRAM]

    def prepare(self, code: str) -> Callable[[], str]:
        # Truncating a file makes ext4 flush it, which a new file is spared.
        (self.path / PROGRAM).unlink(missing_ok=True)
        (self.path / PROGRAM).write_text(code)
        return self.start

    def start(self) -> str:
        return launch(self.argv, self.path)

    def close(self) -> None:
        shutil.rmtree(self.path)

    def copy_in(self, source: Path, name: str) -> None:
        launch(["cp", "-r", source, name], self.path)

    def copy_out(self, name: str, destination: Path) -> None:
        launch(["cp", "-r", name, destination], self.path)

    def run_cases(self, source: str, stdins: Sequence[str]) -> Iterator[str]:
        (self.path / "main.cpp").write_text(source)
        launch([find_program("g++"), "-O2", "-std=c++17", "-o", "main", "main.cpp"], self.path)
        for stdin in stdins:
            yield launch(["./main"], self.path, stdin)


def bwrap_arguments(settings: Settings, workspace: Path) -> list[str]:
    """Every namespace, and no more mounts than Python needs. No filter and no limits."""
    argv = [find_program("bwrap"), "--unshare-all", "--die-with-parent"]
    argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in runtime_paths(settings):
        if path in SYSTEM_PATHS and os.path.islink(path):
            argv += ["--symlink", os.readlink(path), path]
        else:
            argv += ["--ro-bind", path, path]
    return [*argv, "--bind", str(workspace), "/sandbox", "--chdir", "/sandbox"]


class HostDriver(Driver):
    def open(
        self, *, full_setup: bool = False, preload: Sequence[str] = (), lang: str = "python"
    ) -> Sandbox:
        directory = Directory(self.settings, self.contender.storage)
        if self.contender.backend == "bubblewrap":
            directory.argv[:0] = bwrap_arguments(self.settings, directory.path)
        return directory
