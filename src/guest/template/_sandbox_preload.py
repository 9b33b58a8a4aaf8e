"""Imports modules into the template, and checks that it is still fit to be forked."""

import gc
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

    from _sandbox_generators import Generators

THREAD_PATIENCE_SECONDS = 0.2
MAX_WATCHED_FILES = 64  # each costs every call a stat()

# Arrow's allocator would start a thread as it loads, only to give memory back sooner.
ARROW_VARIABLE, ARROW_SETTING = "JE_ARROW_MALLOC_CONF", "background_thread:false"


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


def _leftover(descriptors: int) -> str:
    """What forks would share with each other, or lose."""
    if _threads_remain():
        return "left threads running"
    if len(os.listdir("/proc/self/fd")) > descriptors:
        return "left files open"
    with open("/proc/self/maps", "rb") as maps:
        if any(line.split()[1].endswith(b"s") and line.split()[1][1:2] == b"w" for line in maps):
            return "left writable shared memory"
    return ""


def _has_own_finalizers() -> bool:
    """Whether Python code of a preloaded object would run as the interpreter is torn down."""
    kinds = set(map(type, gc.get_objects()))
    return any(hasattr(vars(base).get("__del__"), "__code__") for k in kinds for base in k.__mro__)


def _mapped_bytes() -> list[int]:
    """What counts against the limits on the address space and on data."""
    with open("/proc/self/status", "rb") as status:
        lines = [line for line in status if line.startswith((b"VmSize:", b"VmData:"))]
    return [int(line.split()[1]) << 10 for line in lines]


def _files_to_watch() -> list[str]:
    """For a change that no installer makes: first those of a source tree, then packages' own."""
    ranked = []
    for name, module in sys.modules.copy().items():
        is_standard = name.partition(".")[0] in sys.stdlib_module_names
        if not is_standard and issubclass(type(module), type(sys)):
            # A lazy module would load if it were asked.
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and file.startswith("/"):
                ranked.append(("-packages/" in file, name.count("."), file))
    return [file for _, _, file in sorted(ranked)[:MAX_WATCHED_FILES]]


def _scratch_directories() -> list[tuple[str, int]]:
    """Each with its mode. A call's are not those that the imports wrote to."""
    return [
        (path, os.stat(path).st_mode)
        for top in (os.environ["HOME"], "/tmp")
        for path, _, _ in os.walk(top)
        if path != top
    ]


def _enter_workspace() -> None:
    """One that lies in /tmp is not there yet."""
    workspace = os.path.dirname(sys.argv[0])
    os.makedirs(workspace, exist_ok=True)
    os.chdir(workspace)


class Preloader:
    def __init__(self, template: "ModuleType", generators: "Generators") -> None:
        self.template = template
        self.generators = generators
        self.directories: list[tuple[str, int]] = []

    def load(self, modules: list[str]) -> set[str]:
        """Returns names and paths for the agent to check: see `names` in `struct template`."""
        mapped, descriptors = _mapped_bytes(), len(os.listdir("/proc/self/fd"))
        _enter_workspace()
        directories = set(_scratch_directories())
        self.generators.watch(modules)
        names = self._import(modules)
        self.directories = [each for each in _scratch_directories() if each not in directories]
        if "tempfile" in sys.modules:
            vars(sys.modules["tempfile"]).update(tempdir=None, _name_sequence=None)
        gc.unfreeze()
        gc.collect()
        if flaw := self.generators.find() or _leftover(descriptors):
            print("preloading", flaw, file=sys.stderr)
            self.template.refuse(False)
        if _has_own_finalizers():
            self.template.always_finalize()
        growth = (max(now - then, 0) for now, then in zip(_mapped_bytes(), mapped, strict=True))
        self.template.exempt_memory(*growth)
        return names.union(_files_to_watch())

    def _import(self, modules: list[str]) -> set[str]:
        # Not through os.environ, which modules read. The user's own settings come last, and win.
        given = os.environ.get(ARROW_VARIABLE)
        os.putenv(ARROW_VARIABLE, f"{ARROW_SETTING},{given}" if given else ARROW_SETTING)
        witness = _Witness()
        sys.meta_path.insert(0, witness)
        try:
            for module in modules:
                __import__(module)
        except BaseException:
            sys.excepthook(*sys.exc_info())
            self.template.refuse(True)
        sys.meta_path.remove(witness)
        if ARROW_VARIABLE in os.environ:
            os.putenv(ARROW_VARIABLE, os.environ[ARROW_VARIABLE])
        else:
            os.unsetenv(ARROW_VARIABLE)
        return witness.names

    def after_fork(self) -> None:
        """Ahead of the call."""
        if "multiprocessing" in sys.modules:
            sys.modules["multiprocessing"].current_process().authkey = os.urandom(32)
        self.generators.reseed()

    def before_script(self) -> None:
        """A module may count on a directory that it made as it was imported."""
        for path, mode in self.directories:
            try:  # noqa: SIM105 - contextlib is not loaded
                os.mkdir(path, mode)
            except OSError:
                pass
