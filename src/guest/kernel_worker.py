"""The interpreter that holds the variables, and the forked standby that keeps their last state.

The worker stays the same process from cell to cell, so threads and children live on. It forks a
new standby after it has answered, while the answer is on its way to the caller.

After a fork, each page that is written costs a fault, and Python writes to every object that it
looks at. So the path of a cell does little, and takes `_signal` without the enums around it.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import array
import builtins
import contextlib
import errno
import fcntl
import importlib
import io
import mmap
import os
import select
import socket
import stat
import struct
import sys
import types
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Protocol, TextIO

    class Shell(Protocol):
        def run(self, source: str) -> int:
            """Runs a cell, shows its value or its error, and returns its exit code."""

        def recover(self) -> None:
            """Replaces what did not come through the fork."""

else:
    # Copies, because what a cell does with mock.patch would be in the standby as well.
    __builtins__ = dict(vars(builtins))
    os = types.SimpleNamespace(**vars(os))


FINISHED, STANDBY = b"FS"
SIGINT: int = signal.SIGINT
MESSAGE = struct.Struct("=4xii")
ROOM_FOR_FDS = socket.CMSG_SPACE(2 * array.array("i").itemsize)
SPARE_FDS, SPARE_BYTES = 3, 4 << 20
OUTPUTS = os.fstat(1), os.fstat(2)


def send(link: socket.socket, kind: int, value: int = 0, fds: Sequence[int] = ()) -> None:
    rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", fds))] if fds else []
    link.sendmsg([MESSAGE.pack(kind, value)], rights)


def receive(link: socket.socket) -> tuple[int, int, Sequence[int]] | None:
    """None if there is no message, now or ever."""
    try:
        data, rights, _, _ = link.recvmsg(MESSAGE.size, ROOM_FOR_FDS, socket.MSG_CMSG_CLOEXEC)
    except BlockingIOError:
        return None
    if not data:
        return None
    kind, value = MESSAGE.unpack(data)
    return kind, value, array.array("i", rights[0][2]) if rights else ()


def close_all(fds: Sequence[int]) -> None:
    for fd in fds:
        os.close(fd)


def replace_descriptor(fd: int, replacement: int) -> None:
    if replacement != fd:
        os.dup2(replacement, fd, inheritable=fd == 0 or os.get_inheritable(fd))
        os.close(replacement)


def empty_descriptor(fd: int) -> None:
    replace_descriptor(fd, os.open(os.devnull, os.O_RDWR))


def detach_descriptor(fd: int) -> None:
    """Keeps the standby's copy of a descriptor from being felt by the worker.

    A pipe would never reach its end, a port never be free again, and a file would share its lock
    and its position.
    """
    found = os.fstat(fd)
    if stat.S_ISREG(found.st_mode):
        kept = os.O_ACCMODE | os.O_APPEND
        again = os.open(f"/proc/self/fd/{fd}", fcntl.fcntl(fd, fcntl.F_GETFL) & kept)
        os.lseek(again, os.lseek(fd, 0, os.SEEK_CUR), os.SEEK_SET)
        replace_descriptor(fd, again)
    elif stat.S_IFMT(found.st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) and not any(
        os.path.samestat(found, output) for output in OUTPUTS
    ):
        empty_descriptor(fd)


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]


def renew_stdin() -> TextIO:
    """A new object has nothing of what an earlier cell buffered or closed."""
    sys.stdin = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115
    return sys.stdin


def renew_closed_output() -> None:
    for fd, name in ((1, "stdout"), (2, "stderr")):
        if getattr(getattr(sys, name, None), "closed", False) is True:
            raw = open(fd, "wb", buffering=0, closefd=False)  # noqa: SIM115
            stream = io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)
            setattr(sys, name, stream)


def find_shortage() -> bytes:
    """What the worker would lack to fork a standby and take the next cell, if anything."""
    fds = []
    try:
        mmap.mmap(-1, SPARE_BYTES, mmap.MAP_PRIVATE).close()
    except (OSError, MemoryError):
        return b"MemoryError: the cell left the interpreter no memory to go on with\n"
    try:
        for _ in range(SPARE_FDS):
            fds.append(os.dup(2))
    except OSError as error:
        if error.errno == errno.EMFILE:
            return b"Too many open files: the cell left the interpreter none to go on with\n"
    finally:
        close_all(fds)
    return b""


class Worker:
    def __init__(self, shell: Shell, link: socket.socket, promotion_fd: int) -> None:
        self.shell = shell
        self.link = link
        self.promotion_fd = promotion_fd
        self.own_fds = {0, 1, 2, link.fileno(), promotion_fd}
        self.arrivals = select.poll()
        self.arrivals.register(link, select.POLLIN)
        self.standby = 0
        self.interrupted = False
        self.stdin = renew_stdin()

    def serve(self) -> None:
        signal.signal(SIGINT, self.note_interrupt)
        while True:
            self.renew_standby()
            send(self.link, FINISHED, self.run_cell(*self.await_cell()))

    def note_interrupt(self, *_: object) -> None:
        self.interrupted = True

    def await_cell(self) -> Sequence[int]:
        """An interrupt from before a cell is taken was meant for the last one."""
        while True:
            if self.arrivals.poll()[0][1] != select.POLLIN:
                os._exit(1)
            self.interrupted = False
            if message := receive(self.link):
                return message[2]

    def run_cell(self, source_fd: int, input_fd: int | None = None) -> int:
        pid = os.getpid()
        with open(source_fd, "rb", buffering=0) as file:
            source = file.read().decode("utf-8-sig", "replace")
        if input_fd is not None:
            replace_descriptor(0, input_fd)
        if input_fd is not None or sys.stdin is not self.stdin or self.stdin.closed:
            self.stdin = renew_stdin()
        renew_closed_output()
        if "import" in source:
            importlib.invalidate_caches()
        code = self.run_interruptibly(source)
        flush_output()
        if os.getpid() != pid:
            os._exit(code)
        if self.standby and (shortage := find_shortage()):
            os.write(2, shortage)
            os._exit(1)
        if input_fd is not None:
            empty_descriptor(0)
            self.stdin = renew_stdin()
        return code

    def run_interruptibly(self, source: str) -> int:
        code = 128 + SIGINT
        try:
            try:
                signal.signal(SIGINT, signal.default_int_handler)
                if not self.interrupted:
                    code = self.shell.run(source) if source else 0
            finally:
                signal.signal(SIGINT, self.note_interrupt)
        except KeyboardInterrupt:
            signal.signal(SIGINT, self.note_interrupt)
        return code

    def renew_standby(self) -> None:
        """The warden kills the old standby meanwhile. Without a new one, cells still run."""
        while True:
            try:
                standby = self.fork_standby()
            except (OSError, RuntimeError, MemoryError):
                if not self.standby:
                    return
                self.reap_standby()
                continue
            if standby:
                break
            self.standby = 0
            self.shell.recover()
        self.reap_standby()
        self.standby = standby
        # Until the warden knows of it, it is in the worker's group, and would be killed with that.
        os.setpgid(standby, standby)
        send(self.link, STANDBY, standby)

    def reap_standby(self) -> None:
        """Before the next cell, whose own os.wait() must not find it."""
        if self.standby:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self.standby, 0)
        self.standby = 0

    def cell_descriptors(self) -> list[int]:
        """The listing has its own descriptor, which is closed by now."""
        names = os.listdir("/proc/self/fd")
        if len(names) <= len(self.own_fds) + 1:
            return []
        return [fd for fd in map(int, names) if fd not in self.own_fds and is_open(fd)]

    def fork_standby(self) -> int:
        """Returns the standby's pid, or 0 in the standby once it is the worker."""
        fds = self.cell_descriptors()
        detached = os.pipe() if fds else ()
        # The random module seeds itself anew in a child.
        generator = getattr(sys.modules.get("random"), "_inst", None)
        state = generator and generator.getstate()
        try:
            pid = fork_quietly()
        except BaseException:
            close_all(detached)
            raise
        if pid and detached:
            os.close(detached[1])
            os.read(detached[0], 1)
            os.close(detached[0])
        if pid:
            return pid
        for fd in fds:
            with contextlib.suppress(OSError):
                detach_descriptor(fd)
        close_all(detached)
        if not os.read(self.promotion_fd, 1):
            os._exit(0)
        if generator:
            generator.setstate(state)
        return 0


def is_open(fd: int) -> bool:
    try:
        os.get_inheritable(fd)
    except OSError:
        return False
    return True


def fork_quietly() -> int:
    """Python 3.12 warns of a fork with threads, at a place that means nothing to the caller."""
    quiet = ("ignore", None, Warning, None, 0)
    filters: list[object] = warnings.filters  # type: ignore[assignment]
    filters.insert(0, quiet)
    try:
        return os.fork()
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(quiet)
