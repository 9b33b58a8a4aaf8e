"""What a profile may ask of a contender."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..contenders import Contender
from ..settings import Settings

if TYPE_CHECKING:
    from llm_sandbox import SandboxSession

T = TypeVar("T")


class WrongResultError(Exception):
    """The contender's answer was not the expected one, so its time does not count."""


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise WrongResultError(f"expected {expected!r:.200}, got {actual!r:.200}")


def checked_output(exit_code: int, stdout: str, stderr: str) -> str:
    if exit_code != 0:
        raise WrongResultError(f"exit code {exit_code}: {stderr[-300:].strip()}")
    return stdout


class Sandbox(ABC):
    @abstractmethod
    def prepare(self, code: str) -> Callable[[], str]:
        """Return the call to time: it runs `code`, and gives its output or raises."""

    @abstractmethod
    def close(self) -> None: ...

    def run(self, code: str) -> str:
        return self.prepare(code)()

    def copy_in(self, source: Path, name: str) -> None:
        raise NotImplementedError

    def copy_out(self, name: str, destination: Path) -> None:
        raise NotImplementedError

    def leave_running(self, argv: list[str]) -> None:
        raise NotImplementedError

    def run_cases(self, source: str, stdins: Sequence[str]) -> Iterator[str]:
        """Compile C++ once, and yield its output for each input."""
        raise NotImplementedError


class Driver(ABC):
    import_statement = ""

    def __init__(self, contender: Contender, settings: Settings) -> None:
        self.contender = contender
        self.settings = settings
        self.preferred: dict[str, Any] = {}

    @abstractmethod
    def open(
        self, *, full_setup: bool = False, preload: Sequence[str] = (), lang: str = "python"
    ) -> Sandbox: ...

    def pool(self, size: int, **keywords: Any) -> AbstractContextManager[Sandbox]:
        """A full pool whose members have all been used. Each call is a lease of its own."""
        raise NotImplementedError

    def interactive(self) -> AbstractContextManager[Sandbox]:
        raise NotImplementedError

    def session(self, **keywords: Any) -> "SandboxSession":
        """One that is not open yet, for what only our own package can do."""
        raise NotImplementedError

    def interactive_session(self, **keywords: Any) -> "SandboxSession":
        """The same, on the plain kernel."""
        raise NotImplementedError

    def discard(self, sandbox: Sandbox) -> None:
        """Close a sandbox outside any timer."""
        sandbox.close()

    def finish(self) -> None:  # noqa: B027 - most drivers have nothing left by now
        """End whatever `discard` put off."""

    @contextmanager
    def opened(self, *, preload: Sequence[str] = (), lang: str = "python") -> Iterator[Sandbox]:
        sandbox = self.open(preload=preload, lang=lang)
        try:
            yield sandbox
        finally:
            self.discard(sandbox)

    @contextmanager
    def preferring(self, **keywords: Any) -> Iterator[None]:
        """Our own sandboxes that are opened meanwhile get these keywords."""
        self.preferred = keywords if self.contender.side == "ours" else {}
        try:
            yield
        finally:
            self.preferred = {}

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.settings.scratch) as directory:
            yield Path(directory)

    def size(self, full: T, *, quick: T) -> T:
        return quick if self.settings.quick else full
