"""Imports modules into the template, and checks that it is still fit to be forked."""

import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

THREAD_PATIENCE_SECONDS = 0.2


class _Witness:
    """Notes every import, found or not: a payload's file of that name would have changed it."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        self.names.add(name.partition(".")[0])


def _threads_remain() -> bool:
    # OpenBLAS ends its threads at a fork, and starts them again when they are needed.
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    deadline = time.monotonic() + THREAD_PATIENCE_SECONDS
    while len(os.listdir("/proc/self/task")) > 1:
        if time.monotonic() > deadline:
            return True
        time.sleep(0.001)
    return False


def _leftover() -> str:
    """What forks would share with each other, or lose."""
    if _threads_remain():
        return "threads running"
    # The standard three, the agent's socket, and the listing's own.
    if len(os.listdir("/proc/self/fd")) > 5:
        return "files open"
    with open("/proc/self/maps", "rb") as maps:
        if any(line.split()[1].endswith(b"s") and line.split()[1][1:2] == b"w" for line in maps):
            return "writable shared memory"
    return ""


def _has_own_finalizers() -> bool:
    """Whether Python code of a preloaded object would run as the interpreter is torn down."""
    kinds = set(map(type, gc.get_objects()))
    return any(hasattr(vars(base).get("__del__"), "__code__") for k in kinds for base in k.__mro__)


def preload(modules: list[str], template: "ModuleType") -> set[str]:
    """Returns the names that must not appear in the workspace or the environment."""
    witness = _Witness()
    sys.meta_path.insert(0, witness)
    try:
        for module in modules:
            __import__(module)
    except BaseException:
        sys.excepthook(*sys.exc_info())
        template.refuse(True)
    sys.meta_path.remove(witness)
    leftover = _leftover()
    if leftover:
        print(f"preloading left {leftover}", file=sys.stderr)
        template.refuse(False)
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    gc.collect()
    if _has_own_finalizers():
        template.always_finalize()
    return witness.names


def after_fork() -> None:
    """`random` seeds itself again at a fork; these do not."""
    if "multiprocessing" in sys.modules:
        sys.modules["multiprocessing"].current_process().authkey = os.urandom(32)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
