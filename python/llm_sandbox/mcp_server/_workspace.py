"""All that is kept under one handle."""

from contextlib import suppress
from dataclasses import dataclass, field

from .._async import AsyncSandboxSession
from ..const import SupportedLanguage
from ..exceptions import SandboxError
from ..process import AsyncProcess
from ..shell import AsyncShell
from ..snapshot import Snapshot

_OUTPUTS_KEPT = 10


@dataclass
class Job:
    """A started process, with the output that the model has yet to see."""

    process: AsyncProcess
    command: str
    unseen: str = ""
    dropped_bytes: int = 0


@dataclass
class Workspace:
    """`news` tells the model that the sandbox is new, during the call that made it."""

    session: AsyncSandboxSession
    language: SupportedLanguage
    news: str | None = None
    shell: AsyncShell | None = None
    jobs: dict[int, Job] = field(default_factory=dict)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    outputs_saved: int = 0

    async def save_output(self, text: str) -> str | None:
        """Keep long output where the model can search it. Return its path, unless that failed."""
        self.outputs_saved += 1
        with suppress(SandboxError, OSError):
            await self.session.remove(_output_path(self.outputs_saved - _OUTPUTS_KEPT))
        path = _output_path(self.outputs_saved)
        try:
            await self.session.write_file(path, text)
        except (SandboxError, OSError):  # a full disk must not hide the command's result
            return None
        return path

    async def close(self) -> None:
        for snapshot in self.snapshots.values():
            snapshot.close()
        await self.session.close()


def _output_path(number: int) -> str:
    return f"/tmp/long-output/{number}.txt"
