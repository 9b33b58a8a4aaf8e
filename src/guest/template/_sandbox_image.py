"""Tells whether an interpreter that was made of a memory image is still what a new one would be.

Only a payload sees the files of a container or an image, so it looks for itself. What it looks at
is what src/agent/warm/guard.c does for the template.
"""

import os
import sys

PAUSED_FD, GO_FD, INDEX_FD, PAGES_FD = range(4, 8)  # src/agent/system/pausing.h
SETTINGS = ("matplotlibrc", ".numba_config.yaml", ".env")
MAX_HOME_ENTRIES = 2000


def _mark(path: str) -> object:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns


def _content(path: str) -> "bytes | None":
    """For what each lease gets anew."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.read(fd, 1 << 20)
        finally:
            os.close(fd)
    except OSError:
        return None


def _names_in(directory: str) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


def _startup_files(directory: str) -> list[str]:
    return sorted(
        f"{directory}/{n}" for n in _names_in(directory) if n.endswith((".pth", ".start"))
    )


def _home_files() -> "dict[str, object] | None":
    """Any may be a library's settings or fonts. ~/.cache has only what can be made again."""
    home = os.path.expanduser("~")
    found, budget = {}, MAX_HOME_ENTRIES
    for directory, below, names in os.walk(home):
        if directory == home and ".cache" in below:
            below.remove(".cache")
        if (budget := budget - len(below) - len(names)) < 0:
            return None
        found.update({(path := f"{directory}/{name}"): _mark(path) for name in names})
    return found


class Image:
    def __init__(self, environment: str, preloads: bool) -> None:
        """Before the imports, since what those write there is undone."""
        self.environment, self.preloads = environment, preloads
        self.home = _home_files() if preloads else {}

    def note(self, names: set[str]) -> None:
        """After the imports."""
        self.modules = {name for name in names if not name.startswith("/")}
        self.sites = [path for path in sys.path if path.startswith(self.environment)]
        files = {sys.executable, getattr(sys.modules.get("site"), "USER_SITE", None)}
        for path in names - self.modules:
            files.update((path, *_startup_files(path)))
        for module in sys.modules.copy().values():
            if issubclass(type(module), type(sys)):
                # A lazy module would load if it were asked.
                files.add(object.__getattribute__(module, "__dict__").get("__file__"))
        self.files = [path for path in files if isinstance(path, str)]
        self.then = self._look()
        if self.preloads and (flaw := self._flaw()):
            raise SystemExit(flaw)

    def _flaw(self) -> str:
        if shadows := self._shadows("."):
            return f"the working directory has {shadows[0]}, which a preloaded module imports"
        if self.home is None:
            return f"the home directory has more than {MAX_HOME_ENTRIES} files"
        return ""

    def _shadows(self, directory: str) -> list[str]:
        return sorted(
            name
            for name in _names_in(directory)
            if name.partition(".")[0] in self.modules
            and ("." not in name or name.endswith((".py", ".pyc", ".so")))
        )

    def _look(self) -> list[object]:
        seen = [*map(_mark, self.files), _content(self.environment + "pyvenv.cfg")]
        for site in self.sites:
            seen += self._shadows(site), [(path, _content(path)) for path in _startup_files(site)]
        if self.preloads:
            seen += self._shadows("."), [*map(_content, SETTINGS)]
        return seen

    def await_call(self) -> bytes:
        """Returns the path of the call's prelude, if it has one."""
        if self._look() != self.then or (self.preloads and _home_files() != self.home):
            os._exit(1)
        os.write(PAUSED_FD, b".")
        word = os.read(GO_FD, 8192) or os._exit(1)
        os.closerange(PAUSED_FD, PAGES_FD + 1)
        return word[1:]
