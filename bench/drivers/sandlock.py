"""sandlock, which confines one command at a time with Landlock and seccomp."""

from collections.abc import Sequence

import sandlock  # type: ignore[import-not-found]

from ..settings import Settings
from .base import Driver, Sandbox, checked_output
from .host import ENVIRONMENT, Directory, runtime_paths


class Confined(Directory):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.sandbox = sandlock.Sandbox(
            # Sandboxes that run at once need names of their own.
            name=self.path.name.replace("_", "x"),
            fs_readable=[*runtime_paths(settings), "/proc", "/dev"],
            fs_writable=[str(self.path)],
            cwd=str(self.path),
            clean_env=True,
            env=ENVIRONMENT,
        )

    def start(self) -> str:
        result = self.sandbox.run(self.argv)
        problem = result.error or result.stderr.decode(errors="replace")
        return checked_output(result.exit_code, result.stdout.decode(), problem)


class SandlockDriver(Driver):
    import_statement = "from sandlock import Sandbox"

    def open(
        self, *, full_setup: bool = False, preload: Sequence[str] = (), lang: str = "python"
    ) -> Sandbox:
        return Confined(self.settings)
