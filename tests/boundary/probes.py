"""Tries one action, in a sandbox or as a control on the host, and tells how it ended."""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from support import descendants, outermost_first, output_of, processes_with, require

PRELUDE = """
import ctypes, errno, fcntl, json, os, resource, signal, socket, stat, subprocess, sys, time
libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
def syscall(*arguments):
    result = libc.syscall(*map(ctypes.c_long, arguments))
    if result == -1:
        raise OSError(ctypes.get_errno(), "")
    return result
def attempt(action):
    try:
        exec(action, globals())
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"
"""


def program(code):
    return PRELUDE + textwrap.dedent(code)


def evaluate(session, expression):
    """Return the value of an expression in the sandbox, by way of JSON."""
    return json.loads(output_of(session.run(program(f"print(json.dumps({expression}))"))))


def attempts(session, *actions):
    """Return "ok" or the name of the errno, for each statement."""
    return evaluate(session, f"[attempt(action) for action in {actions!r}]")


def attempt(session, action):
    return attempts(session, action)[0]


def attempt_on_host(action):
    code = program(f"print(attempt({action!r}))")
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def status_field(text, name):
    return dict(line.split(":", 1) for line in text.splitlines())[name].split()


def syscall_number(name):
    """Ask libseccomp, which is independent of the product's table. Negative: not on this CPU."""
    if name == "open_tree_attr":  # newer than most libseccomps
        return 467
    return ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())


def agents():
    """Return this process's descendants that are agents, outermost first."""
    return outermost_first(descendants() & processes_with("llm-sandbox-agent"))


def own_cgroup(controller):
    """Return the directory of this process's cgroup, wherever the usual mounts have it."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in lines:
        if controller in controllers.split(","):
            return Path("/sys/fs/cgroup", controller, path[1:])
    unified = Path("/sys/fs/cgroup", lines[-1][2][1:])
    return unified.parent if unified.name == "llm-sandbox-callers" else unified


def require_cgroup(controller):
    """Most users have no cgroup of their own, so for them this is a skip even in CI."""
    directory = own_cgroup(controller)
    usable = os.access(directory, os.W_OK)
    require(usable, f"a {controller} cgroup that this user may manage", optional=os.geteuid() != 0)
    return directory


@contextlib.contextmanager
def child_cgroup(path, open_session, backend):
    """An empty cgroup, which can be removed only if sessions leave nothing in it."""
    open_session(backend, total_memory_bytes=99 << 20).close()  # on v2, enables the controller
    path.mkdir()
    try:
        yield path
    finally:
        path.rmdir()
