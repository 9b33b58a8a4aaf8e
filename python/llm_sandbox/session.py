"""Sessions: one sandbox, and the calls that work in it."""

from __future__ import annotations

from . import _native, _requests
from ._options import Settings
from ._record import Record
from ._relay import Relay, verbose_logger
from ._results import (
    Change,
    ConsoleOutput,
    ExecutionResult,
    FileInfo,
    cell_fields,
    changes_of,
    from_outcome,
    plots_of,
)
from ._values import language, scalar, sequence
from .exceptions import NotOpenSessionError, SandboxError, SandboxTimeoutError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Iterable, Iterator, Mapping
    from socket import socket
    from typing import Any, Literal

    from typing_extensions import Self, Unpack

    from ._keywords import Command, Data, Path, SessionKeywords, Step
    from ._language import Language
    from ._native import Outcome, Request
    from ._values import Options
    from .data import PlotOutput, StreamCallback
    from .grading import Case, Program, Report
    from .interactive import InteractiveSandboxSession
    from .network import NetworkPolicy
    from .ports import Forward
    from .process import Process
    from .security import SecurityPattern
    from .shell import Shell
    from .snapshot import Snapshot

__all__ = [
    "ArtifactSandboxSession",
    "InteractiveSandboxSession",
    "SandboxSession",
    "create_session",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name != "InteractiveSandboxSession":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .interactive import InteractiveSandboxSession

        return InteractiveSandboxSession


class _Container(Record):
    id: str


class SandboxSession:
    """A private workspace in which every command gets a fresh process tree.

    Files last until the session closes. Variables do not, nor does what a command leaves running:
    `start` is for that. Any thread may use a session, and its calls take turns. `backend` is
    "docker" and `lang` is "python" unless they are given or come from a `pool`. docs/options.md
    lists the keywords.
    """

    def __init__(
        self,
        backend: str | None = None,
        lang: str | Language | None = None,
        **keywords: Unpack[SessionKeywords],
    ) -> None:
        self._create({"backend": backend, "lang": lang, **keywords}, {})

    def _create(self, keywords: Mapping[str, Any], own_options: Options) -> None:
        rest = dict(keywords)
        pool = rest.pop("pool", None)
        if pool is not None and not hasattr(pool, "_lease"):
            raise ValueError(f"pool must come from create_pool_manager(), not be {pool!r}")
        self._pool = pool  # a pool closes with its last reference
        self._settings = Settings(rest, own_options, pool and pool._settings)
        self._logger = verbose_logger() if self._settings.verbose else None
        config = self._settings.config()
        self._handle: _native.Session = pool._lease(config) if pool else _native.session_new(config)

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError("a session cannot be pickled or copied; open one in each process")

    def open(self) -> None:
        """Make the sandbox, unless it is open. A closed session gets a new, empty one."""
        was_open = self.is_open
        try:
            self._call(self._open_request(), "open")
            if not was_open:
                self._serve_tools(None)
        except BaseException:
            # Ctrl-C can arrive just as the open succeeds.
            if self.is_open and not was_open:
                self.close()
            raise

    def close(self) -> None:
        """Cancel any call and remove the sandbox with its files. Closing twice is harmless."""
        self._log("close")
        _native.session_close(self._handle)

    @property
    def is_open(self) -> bool:
        """Whether the session has a sandbox."""
        return _native.session_is_open(self._handle)

    def info(self) -> dict[str, Any]:
        """Describe the open sandbox: its backend, language, runtime, grants and limits."""
        import json

        try:
            return dict(json.loads(_native.session_info(self._handle)))
        except SandboxError as error:
            self._refine(error)
            raise

    @property
    def python_executable_path(self) -> str:
        """The open session's interpreter, as the sandbox sees it."""
        return str(self.info()["runtime"])

    @property
    def container(self) -> _Container | None:
        """The container or pod, which has an `id`; None when closed and on local backends."""
        container_id = self.info().get("container_id") if self.is_open else None
        return _Container(container_id) if container_id else None

    def run(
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
    ) -> ConsoleOutput:
        """Run source code, after installing `libraries`.

        Code that fails gives a result. A timeout raises `SandboxTimeoutError`, and the session
        goes on. The callbacks get text as it is printed. `lang` names another language than the
        session's. `args` and `env` are the program's arguments and further variables.
        """
        request = self._run_request(code, libraries, timeout, stdin, lang, args, env)
        return self._conclude(self._call(request, "run", on_stdout, on_stderr))

    def run_cases(
        self,
        code: Data,
        stdins: Iterable[Data | None],
        *,
        timeout: float | None = None,
        compile_timeout: float | None = 60,
    ) -> Iterator[ConsoleOutput]:
        """Compile once and lazily run each input from identical files. A timeout is a result."""
        for request in _requests.cases(code, stdins, timeout, compile_timeout):
            yield self._plain_result(self._call(request, "run_cases"))

    def grade(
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
        """Give a verdict on each case, or on each of the Python `tests`. See docs/grading.md.

        Expected output, tests, checkers and interactors stay outside the solution's sandbox.
        """
        from . import grading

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
        return grading._report(self._call(request, "grade"), self._settings.encoding_errors)

    def execute_command(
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
        """Run a line through the sandbox's shell, or a list of arguments as it is."""
        request = _requests.command(command, workdir, stdin, timeout, env, merge_output, truncate)
        return self._conclude(self._call(request, "execute_command", on_stdout, on_stderr))

    def execute_argv(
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
        """Run a list of arguments, as `execute_command` does. A line is refused."""
        command = sequence("argv", argv)
        return self.execute_command(
            command, workdir, on_stdout, on_stderr, stdin=stdin, timeout=timeout, env=env
        )

    def execute_commands(
        self,
        commands: Iterable[Step],
        workdir: Path | None = None,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
    ) -> ConsoleOutput:
        """Run commands or `(command, workdir)` pairs until one fails; return the last result."""
        result = ConsoleOutput()
        for request in _requests.commands(commands, workdir):
            result = self._conclude(self._call(request, "execute_command", on_stdout, on_stderr))
            if not result.success():
                break
        return result

    def start(
        self,
        command: Command,
        *,
        workdir: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        terminal: tuple[int, int] | None = None,
    ) -> Process:
        """Start a command that runs beside later calls, until it ends or the session closes."""
        request = _requests.start(command, workdir, env, timeout, terminal)
        return self._processes(self._call(request, "start"))[0]

    def processes(self) -> list[Process]:
        """Return the started processes that still run, the oldest first."""
        return self._processes(self._call(_native.request_new_process_list(), "processes"))

    def _processes(self, outcome: Outcome) -> list[Process]:
        from .process import Process

        return [Process(self, *row) for row in outcome["processes"]]

    def install(
        self,
        libraries: Iterable[str] | None,
        *,
        timeout: float | None = 600,
        lang: str | Language | None = None,
    ) -> None:
        """Install packages into the sandbox's own environment, or raise `CommandFailedError`."""
        self._conclude(self._call(self._install_request(libraries, timeout, lang), "install"))

    def set_network(self, network: str | NetworkPolicy) -> None:
        """Change what the open session may reach: "none", "install" or a policy.

        Connections that it no longer allows are closed.
        """
        self._call(_requests.set_network(network), "set_network")

    def is_safe(self, code: Data) -> tuple[bool, list[SecurityPattern]]:
        """Screen code against `security_policy`. This is advice: `run` never asks for it."""
        policy = self._settings.security_policy
        return policy._check(language(self._settings.lang).decode(), code) if policy else (True, [])

    def cancel(self) -> None:
        """End the call that is running, from any thread. Does nothing when there is none."""
        _native.session_cancel(self._handle)

    def shell(self) -> Shell:
        """Start a bash whose directory, variables and background jobs last between commands."""
        from .shell import Shell

        return Shell(self, self._call(_native.request_new_shell_open(), "shell")["id"])

    def wait_for_port(self, port: int, timeout: float | None = 30) -> None:
        """Wait until something listens on the sandbox's loopback, or raise `TimeoutError`."""
        self._call(_requests.port_wait(port, timeout), "wait_for_port")

    def connect(self, port: int) -> socket:
        """Return a socket that is connected to a port of the sandbox's loopback."""
        from socket import socket

        return socket(fileno=self._call(_requests.connect(port), "connect")["socket"])

    def forward(self, port: int, host_port: int = 0) -> Forward:
        """Pass connections to the caller's 127.0.0.1 on to a port of the sandbox."""
        from .ports import Forward

        return Forward(self, self._call(_requests.forward(port, host_port), "forward"))

    def copy_to_runtime(self, src: Path, dest: Path, *, exclude: Iterable[str] = ()) -> None:
        """Copy a host file, or merge a host directory, to exactly `dest` in the sandbox."""
        self._call(_requests.copy_in(src, dest, exclude), "copy_to_runtime")

    def copy_from_runtime(
        self,
        src: Path,
        dest: Path,
        *,
        exclude: Iterable[str] = (),
        links: Literal["error", "skip", "keep"] = "error",
    ) -> None:
        """Copy a file or directory to exactly `dest`. Only links that stay inside can be kept."""
        self._call(_requests.copy_out(src, dest, exclude, links), "copy_from_runtime")

    def write_file(self, path: Path, data: Data, *, follow_links: bool = False) -> None:
        """Put text or bytes in a sandbox file, making its parents."""
        self._call(_requests.write(path, data, follow_links), "write_file")

    def read_file(
        self, path: Path, *, offset: int = 0, size: int | None = None, follow_links: bool = False
    ) -> bytes:
        """Return a sandbox file, or a part of it, of at most `max_artifact_bytes`."""
        request = _requests.read(path, offset, size, follow_links)
        return self._call(request, "read_file")["data"]

    def list_files(self, path: Path = ".", *, exclude: Iterable[str] = ()) -> list[str]:
        """Return the files below a sandbox directory, sorted and relative to it."""
        return self._call(_requests.listing(path, exclude), "list_files")["files"]

    def stat(self, path: Path) -> FileInfo:
        """Describe a sandbox file. A link is described itself, and not followed."""
        return FileInfo(*self._call(_requests.stat(path), "stat")["stat"])

    def exists(self, path: Path) -> bool:
        """Tell whether anything has that name, be it a link that leads nowhere."""
        try:
            self.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def make_dir(self, path: Path) -> None:
        """Make a sandbox directory and its parents, unless it exists."""
        self._call(_requests.make_dir(path), "make_dir")

    def rename(self, src: Path, dest: Path) -> None:
        """Move a sandbox file or directory to exactly `dest`, replacing a file that is there."""
        self._call(_requests.rename(src, dest), "rename")

    def remove(self, path: Path, recursive: bool = False) -> None:
        """Remove a file, a link or a directory, which must be empty unless `recursive`."""
        self._call(_requests.remove(path, recursive), "remove")

    def snapshot(self, variables: bool = True) -> Snapshot:
        """Keep the files and packages as they are now, and an interactive session's `variables`."""
        from .snapshot import Snapshot

        return Snapshot(self._call(_requests.snapshot(variables), "snapshot")["snapshot"])

    def fork(self, variables: bool = True) -> Self:
        """Return an open session of the same kind and options, which goes on from this state."""
        child = self._child(self._call(_requests.snapshot(variables), "fork"))
        child.open()
        return child

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot. This ends other calls, started processes and shells."""
        self._call(_requests.restore(snapshot), "restore")

    def changes(self) -> list[Change]:
        """Return how the workspace differs from `project_dir`, sorted by path."""
        return changes_of(self._call(_native.request_new_changes(), "changes"))

    def apply_changes(self, paths: Iterable[Path] | None = None) -> list[Change]:
        """Write the changes, or those at or below `paths`, to `project_dir`; return those written.

        If the host has changed one of those files meanwhile, this raises and writes nothing.
        """
        return changes_of(self._call(_requests.apply_changes(paths), "apply_changes"))

    # AsyncSandboxSession shares all that follows, but for _call.

    def _call(
        self,
        request: Request,
        action: str,
        on_stdout: StreamCallback | None = None,
        on_stderr: StreamCallback | None = None,
    ) -> Outcome:
        relay = self._relay(action, on_stdout, on_stderr)
        try:
            outcome = _native.call_complete(_native.call_start(self._handle, request, relay))
        except SandboxError as error:
            self._refine(error)
            raise
        if relay:
            relay.flush()
        return outcome

    def _child(self, outcome: Outcome) -> Self:
        child = object.__new__(type(self))
        vars(child).update(vars(self))
        child._handle = _native.session_new_fork(self._handle, outcome["snapshot"])
        return child

    def _relay(
        self, action: str, on_stdout: StreamCallback | None, on_stderr: StreamCallback | None
    ) -> Relay | None:
        if on_stdout is None and on_stderr is None and self._logger is None:
            return None
        self._log(action)
        return Relay(on_stdout, on_stderr, self._settings.encoding_errors, self._logger)

    def _log(self, action: str) -> None:
        if self._logger:
            self._logger.info("%s session %x: %s", self._settings.lang, id(self), action)

    def _refine(self, error: SandboxError) -> None:
        """Add what only the session knows to an error, or raise a more exact one."""
        if isinstance(error, SandboxTimeoutError) and error.timeout_duration is None:
            error.timeout_duration = self._settings.session_timeout
        if type(error) is NotOpenSessionError and self._pool:
            from .pool.exceptions import SessionNotOpenError

            raise SessionNotOpenError(*error.args) from None

    def _screened(self, request: Request) -> Request:
        """Bring the library's copy of the policy, which may have grown, up to date for installs."""
        if policy := self._settings.security_policy:
            _native.session_set_screen(self._handle, policy._screen())
        return request

    def _serve_tools(self, loop: AbstractEventLoop | None) -> None:
        if self._settings.tools:
            import weakref

            from ._tools import ToolServer

            # Its threads hold the handle, which would otherwise close with the last reference.
            weakref.finalize(self, _native.session_close, self._handle)
            ToolServer(self._handle, self._settings.tools, loop)

    def _open_request(self) -> Request:
        return self._screened(_native.request_new_open())

    def _run_request(
        self,
        code: Data,
        libraries: Iterable[str] | None,
        timeout: float | None,
        stdin: Data | None,
        lang: str | Language | None,
        args: Iterable[Path],
        env: Mapping[str, str] | None,
    ) -> Request:
        request = _requests.run(code, libraries, timeout, stdin, lang, args, env)
        return request if libraries is None else self._screened(request)

    def _install_request(
        self, libraries: Iterable[str] | None, timeout: float | None, lang: str | Language | None
    ) -> Request:
        return self._screened(_requests.install(libraries, timeout, lang))

    def _plain_result(self, outcome: Outcome) -> ConsoleOutput:
        return from_outcome(ConsoleOutput, outcome, self._settings.encoding_errors)

    def _result(self, outcome: Outcome) -> ConsoleOutput:
        return from_outcome(ConsoleOutput, outcome, self._settings.encoding_errors)

    def _conclude(self, outcome: Outcome) -> ConsoleOutput:
        result = self._result(outcome)
        if result.termination == "timeout":
            raise SandboxTimeoutError(result.hint or "timed out", outcome["timeout"], result)
        return result


create_session = SandboxSession


class ArtifactSandboxSession(SandboxSession):
    """A session whose results also carry figures and the files that each call changed."""

    def __init__(
        self,
        backend: str | None = None,
        lang: str | Language | None = None,
        *,
        enable_plotting: bool = True,
        **keywords: Unpack[SessionKeywords],
    ) -> None:
        self._create(
            {"backend": backend, "lang": lang, **keywords},
            {"enable_plotting": scalar("enable_plotting", enable_plotting)},
        )

    def _create(self, keywords: Mapping[str, Any], own_options: Options) -> None:
        self._plots: list[PlotOutput] = []
        super()._create(keywords, {"artifacts": b"true", **own_options})

    def run(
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
    ) -> ExecutionResult:
        """Run source code. `plots` holds every figure since the plots were last cleared."""
        if clear_plots:
            self.clear_plots()
        result = super().run(
            code,
            libraries,
            timeout,
            on_stdout,
            on_stderr,
            stdin=stdin,
            lang=lang,
            args=args,
            env=env,
        )
        assert isinstance(result, ExecutionResult)
        return result

    def clear_plots(self) -> None:
        """Forget the figures captured so far."""
        self._plots = []

    def _open_request(self) -> Request:
        if not self.is_open:
            self.clear_plots()
        return super()._open_request()

    def _result(self, outcome: Outcome) -> ExecutionResult:
        self._plots += plots_of(outcome)
        return from_outcome(
            ExecutionResult,
            outcome,
            self._settings.encoding_errors,
            plots=list(self._plots),
            files=outcome["files"],
            rolled_back=outcome["rolled_back"],
            **cell_fields(outcome),
        )
