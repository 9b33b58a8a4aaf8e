"""Arguments of session methods as the library's requests, for blocking and async use alike."""

from __future__ import annotations

from . import _native
from ._values import (
    data,
    integer,
    language,
    make_config,
    network_options,
    scalar,
    sequence,
    string,
    string_map,
    strings,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping

    from ._keywords import Command, Data, Path, Step
    from ._language import Language
    from ._native import Process, Request


def run(
    code: Data,
    libraries: Iterable[str] | None,
    timeout: float | None,
    stdin: Data | None,
    lang: str | Language | None,
    args: Iterable[Path],
    env: Mapping[str, str] | None,
) -> Request:
    request = _with_encoding(_native.request_new_run(data("code", code)), code)
    if lang is not None:
        _native.request_set(request, "lang", language(lang))
    if arguments := tuple(strings("args", args)):
        _native.request_set_arguments(request, arguments)
    _with_setting(request, None, env)
    if libraries is not None:
        _add_libraries(request, libraries)
    return _with_input(request, stdin, timeout)


def cases(
    code: Data, stdins: Iterable[Data | None], timeout: float | None, compile_timeout: float | None
) -> Iterator[Request]:
    if isinstance(stdins, (str, bytes)):
        raise ValueError("stdins must be a list of inputs, not one input")
    source = data("code", code)
    for stdin in stdins:
        request = _with_encoding(_native.request_new_case(source), code)
        _native.request_set(request, "compile_timeout", scalar("compile_timeout", compile_timeout))
        yield _with_input(request, stdin, timeout)


def command(
    line: Command,
    workdir: Path | None,
    stdin: Data | None = None,
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    merge_output: bool = False,
    truncate: bool = False,
) -> Request:
    if isinstance(line, str):
        request = _native.request_new_shell(string("command", line))
    else:
        request = _native.request_new_exec(*_arguments(line))
    _with_switches(request, merge_output=merge_output, truncate=truncate)
    return _with_input(_with_setting(request, workdir, env), stdin, timeout)


def start(
    line: Command,
    workdir: Path | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
    terminal: tuple[int, int] | None,
) -> Request:
    if isinstance(line, str):
        request = _native.request_new_start_shell(string("command", line))
    else:
        request = _native.request_new_start(*_arguments(line))
    _with_setting(request, workdir, env)
    if terminal is not None:
        if not isinstance(terminal, (tuple, list)) or len(terminal) != 2:
            raise ValueError(f"terminal must be (rows, columns), not {terminal!r}")
        _native.request_set_terminal(request, *_size(*terminal))
    return _with_input(request, None, timeout)


def process_write(process: Process, content: Data) -> Request:
    return _native.request_new_process_write(process, data("data", content))


def process_signal(process: Process, number: int) -> Request:
    return _native.request_new_process_signal(process, integer("a signal", number))


def process_resize(process: Process, rows: int, columns: int) -> Request:
    return _native.request_new_process_resize(process, *_size(rows, columns))


def process_read(process: Process, timeout: float | None) -> Request:
    request = _native.request_new_process_read(process)
    _native.request_set(request, "encoding", b"utf-8")
    _native.request_set(request, "timeout", scalar("timeout", timeout))
    return request


def process_wait(process: Process, timeout: float | None) -> Request:
    return _with_input(_native.request_new_process_wait(process), None, timeout)


def commands(steps: Iterable[Step], workdir: Path | None) -> list[Request]:
    requests = []
    for step in sequence("commands", steps):
        if isinstance(step, tuple) and len(step) != 2:
            raise ValueError(f"a tuple in commands is (command, workdir); make {step!r} a list")
        line, own_workdir = step if isinstance(step, tuple) else (step, None)
        requests.append(command(line, own_workdir or workdir))
    return requests


def install(
    libraries: Iterable[str] | None, timeout: float | None, lang: str | Language | None
) -> Request:
    request = _native.request_new_install()
    if lang is not None:
        _native.request_set(request, "lang", language(lang))
    _add_libraries(request, () if libraries is None else libraries)
    _native.request_set(request, "timeout", scalar("timeout", timeout))
    return request


def shell_run(shell: int, line: str, timeout: float | None) -> Request:
    return _with_input(_native.request_new_shell_run(shell, string("command", line)), None, timeout)


def set_network(network: object) -> Request:
    return _native.request_new_set_network(make_config(network_options(network)))


def port_wait(port: int, timeout: float | None) -> Request:
    return _with_input(_native.request_new_port_wait(integer("port", port)), None, timeout)


def connect(port: int) -> Request:
    return _native.request_new_connect(integer("port", port))


def forward(port: int, host_port: int) -> Request:
    return _native.request_new_forward(integer("port", port), integer("host_port", host_port))


def copy_in(src: Path, dest: Path, exclude: Iterable[str] = ()) -> Request:
    return _without(_native.request_new_copy_in(string("src", src), string("dest", dest)), exclude)


def copy_out(src: Path, dest: Path, exclude: Iterable[str], links: str) -> Request:
    request = _native.request_new_copy_out(string("src", src), string("dest", dest))
    _native.request_set(request, "links", string("links", links))
    return _without(request, exclude)


def write(path: Path, content: Data, follow_links: bool) -> Request:
    request = _native.request_new_write(string("path", path), data("data", content))
    return _with_switches(request, follow_links=follow_links)


def read(path: Path, offset: int, size: int | None, follow_links: bool) -> Request:
    request = _native.request_new_read(string("path", path))
    _native.request_set(request, "offset", scalar("offset", offset))
    if size is not None:
        _native.request_set(request, "size", scalar("size", size))
    return _with_switches(request, follow_links=follow_links)


def listing(path: Path, exclude: Iterable[str]) -> Request:
    return _without(_native.request_new_list(string("path", path)), exclude)


def stat(path: Path) -> Request:
    return _native.request_new_stat(string("path", path))


def make_dir(path: Path) -> Request:
    return _native.request_new_make_dir(string("path", path))


def rename(src: Path, dest: Path) -> Request:
    return _native.request_new_rename(string("src", src), string("dest", dest))


def remove(path: Path, recursive: bool) -> Request:
    if not isinstance(recursive, bool):
        raise ValueError(f"recursive must be True or False, not {recursive!r}")
    return _native.request_new_remove(string("path", path), recursive)


def snapshot(variables: bool) -> Request:
    if not isinstance(variables, bool):
        raise ValueError(f"variables must be True or False, not {variables!r}")
    return _native.request_new_snapshot(variables)


def restore(state: object) -> Request:
    from .snapshot import handle_of

    return _native.request_new_restore(handle_of(state))


def apply_changes(paths: Iterable[Path] | None) -> Request:
    named = None if paths is None else tuple(strings("paths", paths))
    return _native.request_new_apply_changes(named)


def _without(request: Request, exclude: Iterable[str]) -> Request:
    for pattern in strings("exclude", exclude):
        _native.request_add_exclude(request, pattern)
    return request


def _with_setting(request: Request, workdir: Path | None, env: Mapping[str, str] | None) -> Request:
    if workdir is not None:
        _native.request_set(request, "workdir", string("workdir", workdir))
    if env is not None:
        for name, value in string_map("env", env).items():
            _native.request_put_env(request, name, value)
    return request


def _with_switches(request: Request, **switches: bool) -> Request:
    for name, value in switches.items():
        if value:
            _native.request_set(request, name, scalar(name, value))
    return request


def _arguments(line: object) -> list[bytes]:
    if isinstance(line, bytes) or not hasattr(line, "__iter__"):
        raise ValueError(f"command must be text or a list, not {type(line).__name__}")
    return strings("command", line)


def _size(rows: int, columns: int) -> tuple[int, int]:
    return integer("rows", rows), integer("columns", columns)


def _add_libraries(request: Request, libraries: Iterable[str]) -> None:
    for name in strings("libraries", libraries):
        _native.request_add_library(request, name)


def _with_encoding(request: Request, code: Data) -> Request:
    if isinstance(code, str):
        _native.request_set(request, "encoding", b"utf-8")
    return request


def _with_input(request: Request, stdin: Data | None, timeout: float | None) -> Request:
    if stdin is not None:
        _native.request_set_stdin(request, data("stdin", stdin))
    if timeout is not None:
        _native.request_set(request, "timeout", scalar("timeout", timeout))
    return request
