"""`SandboxSession`: ours or vndee/llm-sandbox's, whichever this environment has."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from llm_sandbox import ConsoleOutput, InteractiveSandboxSession, SandboxSession
from llm_sandbox.local.config import DEFAULT_READ_ONLY_PATHS, LocalSandboxConfig
from llm_sandbox.pool import ContainerPoolManager, PoolConfig, create_pool_manager

from ..contenders import Contender
from ..settings import Settings
from .base import Driver, Sandbox, checked_output, expect
from .host import SYSTEM_PATHS, find_program, runtime_paths

FILL_SECONDS = 60


def output_of(result: ConsoleOutput) -> str:
    return checked_output(result.exit_code, result.stdout, result.stderr)


class Session(Sandbox):
    def __init__(self, session: SandboxSession) -> None:
        self.session = session
        session.open()

    def prepare(self, code: str) -> Callable[[], str]:
        return lambda: output_of(self.session.run(code))

    def close(self) -> None:
        self.session.close()

    def copy_in(self, source: Path, name: str) -> None:
        self.session.copy_to_runtime(str(source), f"/sandbox/{name}")

    def copy_out(self, name: str, destination: Path) -> None:
        self.session.copy_from_runtime(f"/sandbox/{name}", str(destination))

    def leave_running(self, argv: list[str]) -> None:
        self.session.start(argv)

    def run_cases(self, source: str, stdins: Sequence[str]) -> Iterator[str]:
        return map(output_of, self.session.run_cases(source, stdins))


class Leases(Sandbox):
    def __init__(self, pool: ContainerPoolManager) -> None:
        self.pool = pool

    def prepare(self, code: str) -> Callable[[], str]:
        def lease_and_run() -> str:
            with SandboxSession(pool=self.pool) as session:
                return output_of(session.run(code))

        return lease_and_run

    def fill(self, size: int) -> None:
        with contextlib.ExitStack() as leases:
            for _ in range(size):
                session = leases.enter_context(SandboxSession(pool=self.pool))
                expect(output_of(session.run("print(1)")), "1\n")
        deadline = time.monotonic() + FILL_SECONDS
        while self.pool.get_stats()["state_counts"]["idle"] < size:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the pool did not fill: {self.pool.get_stats()}")
            time.sleep(0.01)

    def close(self) -> None:
        self.pool.close()


def require_image(engine: str, image: str) -> None:
    """Both packages would pull a missing image."""
    argv = [find_program(engine), "image", "inspect", image]
    done = subprocess.run(argv, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise LookupError(f"{engine} does not have {image}: {done.stderr.strip()}")


def export_image(engine: str, settings: Settings) -> str:
    """The worker's first session unpacks it, before any timing, into a cache of the run's own."""
    os.environ["XDG_CACHE_HOME"] = settings.scratch
    archive = f"{settings.scratch}/image.tar"
    argv = [find_program(engine), "save", "--output", archive, settings.images[engine]]
    subprocess.run(argv, check=True)
    return f"docker-archive:{archive}"


class SessionDriver(Driver):
    import_statement = "from llm_sandbox import SandboxSession"

    def __init__(self, contender: Contender, settings: Settings) -> None:
        super().__init__(contender, settings)
        self.discarded: list[Sandbox] = []
        if contender.engine:
            require_image(contender.engine, settings.images[contender.engine])
        self.image = export_image(contender.image_from, settings) if contender.image_from else ""

    def keywords(self, preload: Sequence[str] = ()) -> dict[str, Any]:
        backend = self.contender.backend
        if self.contender.in_container:
            return {
                "backend": backend,
                "image": self.settings.images[backend],
                "keep_template": True,
                "runtime_configs": {"network_mode": "none"},
            }
        if self.image:
            return {"backend": backend, "image": self.image}
        config: dict[str, Any] = {"python_executable": self.settings.python}
        if self.contender.side == "peer":
            extra = [path for path in runtime_paths(self.settings) if path not in SYSTEM_PATHS]
            config["read_only_paths"] = (*DEFAULT_READ_ONLY_PATHS, *extra)
        elif not self.contender.warm:
            config["warm"] = False
        elif backend == "native":
            config["preload"] = tuple(preload)
        return {"backend": backend, "sandbox_config": LocalSandboxConfig(**config)}

    def open(
        self, *, full_setup: bool = False, preload: Sequence[str] = (), lang: str = "python"
    ) -> Sandbox:
        keywords = self.keywords(preload) if lang == "python" else {}
        keywords.update(backend=self.contender.backend, lang=lang)
        # The peer's set-up takes seconds. Ours always runs as it does by default.
        if self.contender.side == "peer" and not full_setup:
            keywords["skip_environment_setup"] = True
        return Session(SandboxSession(**keywords | self.preferred))

    @contextlib.contextmanager
    def pool(self, size: int, **keywords: Any) -> Iterator[Sandbox]:
        config = PoolConfig(min_pool_size=size, max_pool_size=size)
        pool = create_pool_manager(config=config, lang="python", **self.keywords() | keywords)
        with contextlib.closing(Leases(pool)) as leases:
            leases.fill(size)
            yield leases

    def interactive(self) -> contextlib.AbstractContextManager[Sandbox]:
        return contextlib.closing(Session(self.interactive_session(**self.preferred)))

    def interactive_session(self, **keywords: Any) -> SandboxSession:
        return InteractiveSandboxSession(kernel_type="python", **self.keywords() | keywords)

    def session(self, **keywords: Any) -> SandboxSession:
        return SandboxSession(**self.keywords() | keywords)

    def discard(self, sandbox: Sandbox) -> None:
        # The peer waits ten seconds for each container, so those all end together.
        if self.contender.side == "peer" and self.contender.in_container:
            self.discarded.append(sandbox)
        else:
            sandbox.close()

    def finish(self) -> None:
        with ThreadPoolExecutor(len(self.discarded) + 1) as threads:
            list(threads.map(lambda sandbox: sandbox.close(), self.discarded))
