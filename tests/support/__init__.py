"""What the tests share: prerequisites, backends, other processes, and checks for leaks."""

import contextlib
import dataclasses
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

import pytest

import llm_sandbox
from llm_sandbox import LocalSandboxConfig

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = Path(llm_sandbox.__file__).absolute().parent
COMMAND = PACKAGE / "llm-sandbox"

# "native-cold" is `native` without the Python template, and "ssh" is `native` through an sshd.
# "always" is `bubblewrap` with warm="always".
LOCAL_BACKENDS = ("native", "native-cold", "bubblewrap", "nsjail", "ssh", "always")
WARM_BACKENDS = ("native", "ssh", "always")
ONLY_IF_NAMED = ("ssh", "always")
CONTAINER_BACKENDS = ("docker", "podman", "kubernetes")


def require(condition, what, *, optional=False):
    """Skip the test for want of `what`. In CI that is a failure, unless it is `optional`."""
    if condition:
        return
    if os.environ.get("CI") == "true" and not optional:
        pytest.fail(f"needs {what}", pytrace=False)
    pytest.skip(f"needs {what}")


def require_program(name):
    """Return the path of a program that the test needs."""
    path = shutil.which(name)
    require(path, name, optional=name == "nsjail")  # Debian has no package of it
    return path


def conda_program(package, version):
    """Return the path of that version of Python or Node, from conda-forge. Any user can run it."""
    from support.rigs import conda

    return str(conda.environment(package, version) / "bin" / package.removesuffix("js"))


def backend_keywords(backend):
    """Return the session keywords that select a backend, after checking for what it needs."""
    if backend in CONTAINER_BACKENDS:
        from support.rigs import engines

        return {"backend": backend, **engines.session_keywords(backend)}
    if backend == "ssh":
        from support.rigs import sshd

        host = sshd.shared().host(sshd.MIRROR)
        return {"backend": "native", "ssh_host": host, "guest_python": sys.executable}
    if backend == "native-cold":
        return {"backend": "native", "sandbox_config": LocalSandboxConfig(warm=False)}
    if backend == "always":
        return {
            **backend_keywords("bubblewrap"),
            "sandbox_config": LocalSandboxConfig(warm="always"),
        }
    if backend != "native":
        require_program({"bubblewrap": "bwrap", "nsjail": "nsjail"}[backend])
    return {"backend": backend}


def launcher_path(backend):
    """For a far machine, whose PATH need not have the nsjail that was built by hand."""
    return {"nsjail_path": require_program("nsjail")} if backend == "nsjail" else {}


def session_keywords(backend, /, **keywords):
    """Add keywords to a backend's own. Fields of LocalSandboxConfig may be given directly."""
    merged = backend_keywords(backend)
    names = {field.name for field in dataclasses.fields(LocalSandboxConfig)} - {"network"}
    fields = {name: keywords.pop(name) for name in names & keywords.keys()}
    configs = (merged.pop("sandbox_config", None), keywords.pop("sandbox_config", None))
    for config in filter(None, reversed(configs)):
        fields = {k: v for k, v in vars(config).items() if v != getattr(type(config), k)} | fields
    if "python_executable" in fields:
        merged.pop("guest_python", None)
    if fields:
        merged["sandbox_config"] = LocalSandboxConfig(**fields)
    return merged | keywords


def output_of(result):
    """Return the stdout of a result that must be a success."""
    assert result.success(), result
    return result.stdout


def read_until(process, text):
    """Return what a started process prints, once that holds `text`."""
    printed = ""
    while text not in printed:
        more = process.read(timeout=30).stdout
        assert more, f"it printed {printed[-500:]!r}, and then {process.poll()}"
        printed += more
    return printed


def caller_environment(**variables):
    """Return an environment in which another Python process imports the package under test."""
    return {**os.environ, "PYTHONPATH": str(PACKAGE.parent), **variables}


def caller_argv(backend, script, python=sys.executable):
    """Return a command that runs `script` with `SandboxSession` and the backend's `KEYWORDS`."""
    prelude = (
        "from llm_sandbox import LocalSandboxConfig, SandboxSession\n"
        f"KEYWORDS = {backend_keywords(backend)!r}\n"
    )
    return [str(python), "-c", prelude + textwrap.dedent(script)]


def run_caller(backend, script, python=sys.executable, **variables):
    """Run `script` as in `caller_argv`. It must succeed; return what it printed."""
    done = subprocess.run(
        caller_argv(backend, script, python),
        env=caller_environment(**variables),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_until(condition, what, timeout=20):
    """Return the first true value of `condition()`, or fail."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.01)
    return value


def new_marker():
    """Return a word to put in a command line, by which `processes_with` finds the process."""
    return f"marker-{uuid.uuid4().hex}"


def forking_in_other_sessions(marker):
    """Return a command that prints "up" while it forks 200 marked shells, in four sessions."""
    child = f"(sleep 60; : {marker}) &"
    forker = f"for i in $(seq 50); do {child} [ $0.$i = 4.10 ] && echo up; done; wait"
    return f"for n in 1 2 3 4; do setsid sh -c '{forker}' $n & done; wait"


def _read_processes(name):
    for entry in os.listdir("/proc"):
        if entry.isdigit():
            with contextlib.suppress(OSError):
                yield int(entry), Path("/proc", entry, name).read_bytes()


def processes_with(marker):
    """Return the ids of the processes whose command line holds `marker`."""
    return {pid for pid, line in _read_processes("cmdline") if marker.encode() in line}


def parents():
    """Return the id of each process's parent."""
    return {
        child: int(stat.rpartition(b")")[2].split()[1])
        for child, stat in _read_processes("stat")
        if stat
    }


def outermost_first(pids):
    """Sort the processes that still exist by how many ancestors they have."""
    parent_of = parents()

    def depth(pid):
        return 1 + depth(parent_of[pid]) if pid in parent_of else 0

    return sorted(filter(parent_of.__contains__, pids), key=depth)


def descendants(pid=None):
    """Return the ids of all processes below one, by default this one, zombies included."""
    parent_of = parents()
    found, generation = set(), {pid or os.getpid()}
    while generation := {child for child, parent in parent_of.items() if parent in generation}:
        found |= generation
    return found


def processes_named(name):
    """Return the ids of the processes whose name begins with `name`."""
    return {pid for pid, comm in _read_processes("comm") if comm.startswith(name.encode())}


def has_in_memory(pid, text):
    """Tell whether the text is in a process's writable memory. One that has ended has none."""

    def spans():
        ranges = re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
        return [(int(end, 16) - int(start, 16), int(start, 16)) for start, end in ranges]

    def read(memory, span):
        try:
            return os.pread(memory.fileno(), *span)
        except OSError:
            if span in spans():
                raise
            return b""  # it has been unmapped since

    try:
        with open(f"/proc/{pid}/mem", "rb", 0) as memory:
            return any(text.encode() in read(memory, span) for span in spans())
    except (FileNotFoundError, ProcessLookupError):
        return False


def is_running(pid):
    """Tell whether a process exists and is no zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return False


def open_descriptors():
    """Return the numbers of this process's descriptors."""
    return {int(n) for n in os.listdir("/proc/self/fd") if os.path.lexists(f"/proc/self/fd/{n}")}


@contextlib.contextmanager
def nothing_leaks():
    """Fail if the block leaves this process a descendant or a descriptor that it did not have."""
    processes, descriptors = descendants(), open_descriptors()
    yield
    assert descendants() <= processes
    # Without a pidfd, a thread waits for each child, and closes its descriptor a moment later.
    wait_until(lambda: open_descriptors() <= descriptors, "the new descriptors are closed", 2)
