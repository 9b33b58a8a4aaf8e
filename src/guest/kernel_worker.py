"""The interpreter that holds the variables, and the forked standby that keeps their last state.

The worker stays the same process from cell to cell, so threads and children live on. It forks a
new standby after it has answered, while the answer is on its way to the caller.

After a fork, each page that is written costs a fault, and Python writes to every object that it
looks at. So the path of a cell does little, and takes `_signal` without the enums around it.
"""

from __future__ import annotations

import _signal as signal  # type: ignore[import-not-found]
import contextlib
import errno
import importlib
import io
import mmap
import sys
from functools import partial
from select import POLLIN, poll
from socket import MSG_PEEK

import kernel_descriptors as descriptors
import kernel_link
import kernel_seeds
from kernel_descriptors import empty_descriptor, other_descriptors, replace_descriptor
from kernel_fork import CHILD_KINDS, fork, give_up_children, has_threads, instances_of
from kernel_link import (
    CELL_RUN,
    CELL_SAVE,
    FINISHED,
    STANDBY,
    close_all,
    os,
    receive,
    send,
    tell_user,
)
from kernel_sites import Sites

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from collections.abc import Callable, Sequence
    from typing import TextIO

    from kernel_cells import Shell

    Variables = dict[bytes, bytes | None]
else:
    __builtins__ = kernel_link.__builtins__

SIGINT: int = signal.SIGINT
SPARE_FDS, SPARE_BYTES = 4, 4 << 20
PID_DIGITS = 10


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


def split_variables(content: bytes) -> tuple[Variables, bytes]:
    """A cell's own environment variables come before its code."""
    if content[:1] in (b"", b"\0"):
        return {}, content[1:]
    head, _, code = content.partition(b"\0\0")
    pairs = (item.partition(b"=") for item in head.split(b"\0"))
    return {name: value for name, _, value in pairs}, code


def swap_variables(variables: Variables) -> Variables:
    """Sets them, and returns what they were. None stands for one that is not set."""
    earlier = {name: os.environb.pop(name, None) for name in variables}
    for name, value in variables.items():
        if value is not None:
            os.environb[name] = value
    return earlier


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
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.environment = os.environ.copy()  # as the session gave it
        self.standby_is_due = False  # a busy thread has put the fork off
        self.interrupted = False
        self.held: descriptors.HeldFiles = {}  # as the last cell left them
        self.notices: list[str] = []  # for the next cell's stderr
        self.left_behind: list[str] = []  # by a snapshot, for the next cell's hint
        self.stdin = renew_stdin()
        self.sites = Sites()
        self.answer = b""  # to a request about the variables

    def serve(self, link: socket, promotion: socket) -> None:
        self.link = link
        self.promotion = promotion
        self.own_fds = {0, 1, 2, link.fileno(), promotion.fileno()}
        self.arrivals = poll()
        self.arrivals.register(link, POLLIN)
        self.standby = 0
        signal.signal(SIGINT, self.note_interrupt)
        while True:
            self.renew_standby()
            code = self.do_task(*self.await_cell())
            # Before the answer, because the caller's next step may replace one.
            self.held = descriptors.held_files(other_descriptors(self.own_fds))
            # With threads the fork may not come off, so the old standby stays until it has.
            send(self.link, FINISHED, code, [has_threads()])

    def note_interrupt(self, *_: object) -> None:
        self.interrupted = True

    def await_cell(self) -> Sequence[int]:
        """The task and its descriptors. An interrupt from before was meant for the last one."""
        while True:
            while self.shell.loop.run_until_readable(self.link.fileno()):
                if self.arrivals.poll(0):
                    break
            if self.arrivals.poll()[0][1] != POLLIN:
                os._exit(1)
            if self.standby_is_due:
                self.renew_standby()
            self.interrupted = False
            if message := receive(self.link):
                return message[1], *message[-1]

    def do_task(self, task: int, source_fd: int, input_fd: int | None = None) -> int:
        """What there is to report goes into the source's file, after the source."""
        with open(source_fd, "rb", buffering=0, closefd=False) as file:
            variables, content = (
                split_variables(file.read()) if task == CELL_RUN else ({}, file.read())
            )
        source = content.decode("utf-8-sig", "replace")
        if self.held:
            self.notices += descriptors.bar_replaced_files(self.held)
        if task == CELL_RUN:
            earlier = swap_variables(variables)
            code = self.run_cell(source, input_fd)
            swap_variables(earlier)
            report = self.shell.report.take()
        else:
            code = self.run_interruptibly(partial(self.serve_request, task, source_fd), source)
            report, self.answer = self.answer, b""
        with contextlib.suppress(OSError):
            if report:
                os.write(source_fd, report)
        with contextlib.suppress(OSError):
            os.close(source_fd)
        del content, source, report
        if self.standby and (shortage := find_shortage()):
            os.write(2, shortage)
            os._exit(1)
        if input_fd is not None:
            empty_descriptor(0)
            self.stdin = renew_stdin()
        return code

    def serve_request(self, task: int, source_fd: int, request: str) -> int:
        if task == CELL_SAVE:
            snapshot = kernel_link.import_own("kernel_snapshot")
            code, self.answer = snapshot.save(self, source_fd, request)
        else:
            variables = kernel_link.import_own("kernel_variables")
            code, self.answer = variables.serve(vars(self.shell.module), request)
        return int(code)

    def run_cell(self, source: str, input_fd: int | None) -> int:
        pid = os.getpid()
        if input_fd is not None:
            replace_descriptor(0, input_fd)
        if input_fd is not None or sys.stdin is not self.stdin or self.stdin.closed:
            self.stdin = renew_stdin()
        renew_closed_output()
        while self.notices:
            tell_user(self.notices.pop(0))
        self.shell.report.begin()
        if self.left_behind:
            self.shell.report.set_left_behind(self.left_behind)
            self.left_behind = []
        code = self.run_interruptibly(self.import_and_run, source)
        flush_output()
        if os.getpid() != pid:
            os._exit(code)
        return code

    def import_and_run(self, source: str) -> int:
        """A .pth file holds code, which may need an interrupt as a cell does."""
        self.sites.refresh()
        if "import" in source:
            importlib.invalidate_caches()
        return self.shell.run(source)

    def run_interruptibly(self, run: Callable[[str], int], source: str) -> int:
        code = 128 + SIGINT
        try:
            try:
                signal.signal(SIGINT, signal.default_int_handler)
                if not self.interrupted:
                    code = run(source) if source else 0
            finally:
                signal.signal(SIGINT, self.note_interrupt)
        except KeyboardInterrupt:
            signal.signal(SIGINT, self.note_interrupt)
        return code

    def renew_standby(self) -> None:
        """The warden kills the old one meanwhile, unless it is kept. Cells run without one too."""
        self.standby_is_due = False
        while True:
            try:
                standby, lacks_locks = self.fork_standby()
            except (OSError, RuntimeError, MemoryError):
                if not self.standby:
                    return
                self.replace_standby(0)
                continue
            if standby != 0:
                break
            self.standby = 0
            self.shell.recover()
        if standby is None:
            self.standby_is_due = True
        else:
            self.replace_standby(standby, lacks_locks)

    def replace_standby(self, standby: int, lacks_locks: bool = False) -> None:
        """Reaps the old one before the next cell, whose own os.wait() must not find it."""
        if standby:
            # Until now it is in the worker's group, and would be killed with that.
            os.setpgid(standby, standby)
        send(self.link, STANDBY, standby, [lacks_locks])
        if self.standby:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self.standby, 0)
        self.standby = standby

    def fork_standby(self) -> tuple[int | None, bool]:
        """The standby's pid, and whether it lacks a lock that the worker has.

        The pid is None if the fork must wait, and 0 in the standby once it is the worker.
        """
        worker = os.getpid()
        fds = other_descriptors(self.own_fds)
        locked = descriptors.locked_paths(fds) if fds else set()
        had_threads = has_threads()
        # The worker waits here for the standby to let go. A thread can open more at any moment.
        detached = os.pipe() if fds or had_threads else ()
        random_state = kernel_seeds.global_state()
        try:
            pid = fork(self.link)
        except BaseException:
            close_all(detached)
            raise
        if pid != 0:
            return pid, bool(detached) and await_detachment(*detached)
        if detached:
            fds = other_descriptors({*self.own_fds, *detached})
            locked |= descriptors.paths_locked_by(worker, fds)
            descriptors.detach_all(fds, locked)
            os.write(detached[1], bytes([bool(locked)]))
            close_all(detached)
        self.await_promotion()
        kernel_seeds.put_back(random_state)
        self.notices += descriptors.bar_changed_files(self.held, had_threads)
        descriptors.close_databases(locked)
        with contextlib.suppress(MemoryError):
            self.notices += give_up_children(worker, instances_of(*CHILD_KINDS))
        return 0, False

    def await_promotion(self) -> None:
        """Peeks first: even a standby that was just killed can finish a read, and take the word."""
        if self.promotion.recv(PID_DIGITS, MSG_PEEK) != b"%d" % os.getpid():
            os._exit(0)
        self.promotion.recv(PID_DIGITS)


def await_detachment(read_fd: int, write_fd: int) -> bool:
    os.close(write_fd)
    lacks_locks = os.read(read_fd, 1) == b"\1"
    os.close(read_fd)
    return lacks_locks
