"""Sessions for asyncio. The loop steps each call when its descriptor is ready."""

from __future__ import annotations

import asyncio
import sys
import threading
from contextlib import asynccontextmanager, suppress
from socket import socket
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakValueDictionary

from . import _native, _requests, _variables, grading
from ._results import Change, ConsoleOutput, FileInfo, changes_of
from ._values import sequence
from .exceptions import SandboxError
from .pool.exceptions import PoolExhaustedError
from .ports import AsyncForward
from .process import AsyncProcess
from .session import ArtifactSandboxSession, SandboxSession
from .shell import AsyncShell
from .snapshot import Snapshot

if TYPE_CHECKING:
    from collections.abc import AsyncIterator, Iterable, Mapping

    from typing_extensions import Self

    from ._keywords import Command, Data, Path, Step
    from ._language import Language
    from ._native import Outcome, Request
    from .data import StreamCallback
    from .grading import Case, Program, Report
    from .network import NetworkPolicy
    from .security import SecurityPattern
    from .session import _Container

# While it lasts, an open or a close holds a thread and several descriptors. Hundreds at once would
# be no faster, and would pass the usual limit of 1024 descriptors.
_AT_ONCE = 16
_slots: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()


@asynccontextmanager
async def _slot(queue: object, patience: float | None = None) -> AsyncIterator[None]:
    """Wait for a turn in one of this loop's queues. Only a pool's has a limit on the wait."""
    slots = _slots.setdefault((asyncio.get_running_loop(), queue), asyncio.Semaphore(_AT_ONCE))
    if not slots.locked():
        async with slots:
            yield
        return
    turn = asyncio.create_task(slots.acquire())
    try:
        await asyncio.wait([turn], timeout=patience)
        if not turn.done():
            raise PoolExhaustedError(
                f"no sandbox came free in the acquisition_timeout of {patience} s"
            )
        yield
    finally:
        if not turn.cancel():
            slots.release()


def _step_when_readable(call: _native.Call, over: asyncio.Future[None]) -> None:
    loop, descriptor = asyncio.get_running_loop(), _native.call_fd(call)

    def step() -> None:
        if _native.call_step(call):
            loop.remove_reader(descriptor)
            over.set_result(None)

    loop.add_reader(descriptor, step)


def _step_when_told(call: _native.Call, over: asyncio.Future[None]) -> None:
    """No loop on Windows can watch a call, so a thread does, until the next step is due."""
    loop = asyncio.get_running_loop()

    def step() -> None:
        if _native.call_step(call):
            over.set_result(None)
        else:
            _step_when_told(call, over)

    def watch() -> None:
        while not loop.is_closed() and not _native.call_await_ready(call):
            pass
        with suppress(RuntimeError):  # the loop is closed
            loop.call_soon_threadsafe(step)

    threading.Thread(target=watch, name="llm-sandbox-call", daemon=True).start()


def _drive(call: _native.Call) -> asyncio.Future[None]:
    """Step a call from the running loop to its end, whatever becomes of the task that waits."""
    over: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    (_step_when_told if sys.platform == "win32" else _step_when_readable)(call, over)
    return over


class AsyncSandboxSession:
    """Wraps a session of any kind; the methods that wait are awaited.

    Callbacks run on the loop's thread. Cancelling a task ends its command and no other.
    """

    def __init__(self, session: SandboxSession) -> None:
        if not isinstance(session, SandboxSession):
            raise ValueError(f"AsyncSandboxSession wraps a session, not {session!r}")
        self._session = session

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def open(self) -> None:
        """Make the sandbox, unless it is open."""
        was_open, pool = self.is_open, self._session._pool
        try:
            async with _slot(pool, pool._patience) if pool else _slot("open"):
                await self._call(self._session._open_request(), "open")
            if not was_open:
                self._session._serve_tools(asyncio.get_running_loop())
        except asyncio.CancelledError:
            # The open may have won the race with its cancellation.
            if not was_open:
                await self.close()
            raise

    async def close(self) -> None:
        """Cancel any call and remove the sandbox. This goes on if the task is cancelled."""
        await asyncio.shield(self._close())

    async def _close(self) -> None:
        self._session._log("close")
        async with _slot("close"):
            call = _native.call_start(self._session._handle, _native.request_new_close(), None)
            await asyncio.shield(_drive(call))
            _native.call_finish(call)

    @property
    def is_open(self) -> bool:
        """Whether the session has a sandbox."""
        return self._session.is_open

    @property
    def python_executable_path(self) -> str:
        """The open session's interpreter, as the sandbox sees it."""
        return self._session.python_executable_path

    @property
    def container(self) -> _Container | None:
        """The container or pod, which has an `id`; None when closed and on local backends."""
        return self._session.container

    async def info(self) -> dict[str, Any]:
        """See `SandboxSession.info`."""
        return self._session.info()

    async def is_safe(self, code: Data) -> tuple[bool, list[SecurityPattern]]:
        """See `SandboxSession.is_safe`."""
        return self._session.is_safe(code)

    async def cancel(self) -> None:
        """End the call that is running, whichever task made it."""
        self._session.cancel()

    async def clear_plots(self) -> None:
        """See `ArtifactSandboxSession.clear_plots`."""
        if not isinstance(self._session, ArtifactSandboxSession):
            raise TypeError("only artifact and interactive sessions keep plots")
        self._session.clear_plots()

    async def run(
        self,
        code: Data,
        libraries: Iterable[str] | None = None,
        timeout: float | None = None,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
        *,
        stdin: Data | None = None,
        lang: str | Language | None = None,
        args: Iterable[Path] = (),
        env: Mapping[str, str] | None = None,
        clear_plots: bool = False,
    ) -> ConsoleOutput:
        """Run source code. The result is of the kind that the wrapped session gives."""
        if clear_plots:
            await self.clear_plots()
        request = self._session._run_request(code, libraries, timeout, stdin, lang, args, env)
        return self._session._conclude(await self._call(request, "run", on_stdout, on_stderr))

    async def get_variable(self, name: str) -> Any:
        """See `InteractiveSandboxSession.get_variable`."""
        return _variables.value_of(await self._call(_variables.get_request(name), "get_variable"))

    async def set_variable(self, name: str, value: object) -> None:
        """See `InteractiveSandboxSession.set_variable`."""
        await self._call(_variables.set_request(name, value), "set_variable")

    async def restart(self) -> None:
        """See `InteractiveSandboxSession.restart`."""
        await self._call(_native.request_new_restart(), "restart")

    async def run_cases(
        self,
        code: Data,
        stdins: Iterable[Data | None],
        *,
        timeout: float | None = None,
        compile_timeout: float | None = 60,
    ) -> AsyncIterator[ConsoleOutput]:
        """See `SandboxSession.run_cases`; take the results with `async for`."""
        for request in _requests.cases(code, stdins, timeout, compile_timeout):
            yield self._session._plain_result(await self._call(request, "run_cases"))

    async def grade(
        self,
        code: Data,
        cases: Iterable[Case] | None = None,
        *,
        tests: Data | Iterable[Data] | None = None,
        compare: str | float = "tokens",
        checker: Program | None = None,
        interactor: Program | None = None,
        timeout: float | None = None,
        cpu_time_limit: float | None = None,
        stop_on_failure: bool = False,
        parallel: int = 1,
    ) -> Report:
        """See `SandboxSession.grade`."""
        request = grading._request(
            code,
            cases,
            tests,
            {"checker": checker, "interactor": interactor},
            compare=compare,
            timeout=timeout,
            cpu_time_limit=cpu_time_limit,
            stop_on_failure=stop_on_failure,
            parallel=parallel,
        )
        outcome = await self._call(request, "grade")
        return grading._report(outcome, self._session._settings.encoding_errors)

    async def execute_command(
        self,
        command: Command,
        workdir: Path | None = None,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
        *,
        stdin: Data | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        merge_output: bool = False,
        truncate: bool = False,
    ) -> ConsoleOutput:
        """See `SandboxSession.execute_command`."""
        request = _requests.command(command, workdir, stdin, timeout, env, merge_output, truncate)
        outcome = await self._call(request, "execute_command", on_stdout, on_stderr)
        return self._session._conclude(outcome)

    async def execute_argv(
        self,
        argv: Iterable[Path],
        workdir: Path | None = None,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
        *,
        stdin: Data | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
    ) -> ConsoleOutput:
        """See `SandboxSession.execute_argv`."""
        command = sequence("argv", argv)
        return await self.execute_command(
            command, workdir, on_stdout, on_stderr, stdin=stdin, timeout=timeout, env=env
        )

    async def execute_commands(
        self,
        commands: Iterable[Step],
        workdir: Path | None = None,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
    ) -> ConsoleOutput:
        """See `SandboxSession.execute_commands`."""
        result = ConsoleOutput()
        for request in _requests.commands(commands, workdir):
            outcome = await self._call(request, "execute_command", on_stdout, on_stderr)
            result = self._session._conclude(outcome)
            if not result.success():
                break
        return result

    async def start(
        self,
        command: Command,
        *,
        workdir: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        terminal: tuple[int, int] | None = None,
    ) -> AsyncProcess:
        """See `SandboxSession.start`."""
        request = _requests.start(command, workdir, env, timeout, terminal)
        return AsyncProcess(self, *(await self._call(request, "start"))["processes"][0])

    async def processes(self) -> list[AsyncProcess]:
        """See `SandboxSession.processes`."""
        outcome = await self._call(_native.request_new_process_list(), "processes")
        return [AsyncProcess(self, *row) for row in outcome["processes"]]

    async def install(
        self,
        libraries: Iterable[str] | None,
        *,
        timeout: float | None = 600,
        lang: str | Language | None = None,
    ) -> None:
        """See `SandboxSession.install`."""
        request = self._session._install_request(libraries, timeout, lang)
        self._session._conclude(await self._call(request, "install"))

    async def set_network(self, network: str | NetworkPolicy) -> None:
        """See `SandboxSession.set_network`."""
        await self._call(_requests.set_network(network), "set_network")

    async def shell(self) -> AsyncShell:
        """See `SandboxSession.shell`."""
        return AsyncShell(self, (await self._call(_native.request_new_shell_open(), "shell"))["id"])

    async def wait_for_port(self, port: int, timeout: float | None = 30) -> None:
        """See `SandboxSession.wait_for_port`."""
        await self._call(_requests.port_wait(port, timeout), "wait_for_port")

    async def connect(self, port: int) -> socket:
        """See `SandboxSession.connect`. `asyncio.open_connection(sock=...)` takes the socket."""
        return socket(fileno=(await self._call(_requests.connect(port), "connect"))["socket"])

    async def forward(self, port: int, host_port: int = 0) -> AsyncForward:
        """See `SandboxSession.forward`."""
        return AsyncForward(self, await self._call(_requests.forward(port, host_port), "forward"))

    async def copy_to_runtime(self, src: Path, dest: Path, *, exclude: Iterable[str] = ()) -> None:
        """See `SandboxSession.copy_to_runtime`."""
        await self._call(_requests.copy_in(src, dest, exclude), "copy_to_runtime")

    async def copy_from_runtime(
        self,
        src: Path,
        dest: Path,
        *,
        exclude: Iterable[str] = (),
        links: Literal["error", "skip", "keep"] = "error",
    ) -> None:
        """See `SandboxSession.copy_from_runtime`."""
        await self._call(_requests.copy_out(src, dest, exclude, links), "copy_from_runtime")

    async def write_file(self, path: Path, data: Data, *, follow_links: bool = False) -> None:
        """See `SandboxSession.write_file`."""
        await self._call(_requests.write(path, data, follow_links), "write_file")

    async def read_file(
        self, path: Path, *, offset: int = 0, size: int | None = None, follow_links: bool = False
    ) -> bytes:
        """See `SandboxSession.read_file`."""
        request = _requests.read(path, offset, size, follow_links)
        return (await self._call(request, "read_file"))["data"]

    async def list_files(self, path: Path = ".", *, exclude: Iterable[str] = ()) -> list[str]:
        """See `SandboxSession.list_files`."""
        return (await self._call(_requests.listing(path, exclude), "list_files"))["files"]

    async def stat(self, path: Path) -> FileInfo:
        """See `SandboxSession.stat`."""
        return FileInfo(*(await self._call(_requests.stat(path), "stat"))["stat"])

    async def exists(self, path: Path) -> bool:
        """See `SandboxSession.exists`."""
        try:
            await self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def make_dir(self, path: Path) -> None:
        """See `SandboxSession.make_dir`."""
        await self._call(_requests.make_dir(path), "make_dir")

    async def rename(self, src: Path, dest: Path) -> None:
        """See `SandboxSession.rename`."""
        await self._call(_requests.rename(src, dest), "rename")

    async def remove(self, path: Path, recursive: bool = False) -> None:
        """See `SandboxSession.remove`."""
        await self._call(_requests.remove(path, recursive), "remove")

    async def snapshot(self, variables: bool = True) -> Snapshot:
        """See `SandboxSession.snapshot`."""
        return Snapshot((await self._call(_requests.snapshot(variables), "snapshot"))["snapshot"])

    async def fork(self, variables: bool = True) -> AsyncSandboxSession:
        """See `SandboxSession.fork`."""
        outcome = await self._call(_requests.snapshot(variables), "fork")
        child = AsyncSandboxSession(self._session._child(outcome))
        await child.open()
        return child

    async def restore(self, snapshot: Snapshot) -> None:
        """See `SandboxSession.restore`."""
        async with _slot("open"):
            await self._call(_requests.restore(snapshot), "restore")

    async def changes(self) -> list[Change]:
        """See `SandboxSession.changes`."""
        return changes_of(await self._call(_native.request_new_changes(), "changes"))

    async def apply_changes(self, paths: Iterable[Path] | None = None) -> list[Change]:
        """See `SandboxSession.apply_changes`."""
        return changes_of(await self._call(_requests.apply_changes(paths), "apply_changes"))

    async def _call(
        self,
        request: Request,
        action: str,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
    ) -> Outcome:
        relay = self._session._relay(action, on_stdout, on_stderr)
        try:
            call = _native.call_start(self._session._handle, request, relay)
            over = _drive(call)
            try:
                await asyncio.shield(over)
            except asyncio.CancelledError:
                _native.call_cancel(call)
                over.add_done_callback(lambda _: _native.call_drop(call))
                await asyncio.wait([over])
                raise
            outcome = _native.call_finish(call)
        except SandboxError as error:
            self._session._refine(error)
            raise
        if relay:
            relay.flush()
        return outcome
