"""The first process of an interactive session, which outlives the interpreters that run its cells.

    kernel.py KERNEL_TYPE HISTORY_SIZE [PLOT_DIRECTORY]

This warden runs no cell. It passes each to the worker, signals the worker when the agent says so,
and puts the standby in its place when it dies. Its standard input is a packet socket to the agent;
src/agent/run/interpreter.c has the other end.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from _socket import AF_UNIX, SOCK_SEQPACKET, socket, socketpair
from select import select

# Under PYTHONSAFEPATH the interpreter does not do this.
HERE = os.path.dirname(os.path.realpath(__file__))
sys.path.insert(0, HERE)

import kernel_link  # noqa: E402
from kernel_link import (  # noqa: E402
    AWAIT_CALM,
    CELL_GET,
    CELL_RUN,
    CELL_SAVE,
    FINISHED,
    INTERRUPT,
    KILL,
    ROLLED_BACK,
    RUN,
    STANDBY,
    Resumed,
    close_all,
    receive,
    send,
    tell_user,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kernel_cells import Shell

    Links = tuple[socket, socket]
else:
    # A warden that is made of a snapshot has whatever the cells did to these.
    __builtins__, os = kernel_link.__builtins__, kernel_link.os

NO_IPYTHON_STATUS, PRELOAD_FAILED_STATUS = 69, 68
NO_DEATH = -1
NOT_RUN = (
    "The cell did not run: the interpreter was still busy with earlier work, "
    "such as an asyncio task or a thread that does not yield."
)


def signal_group(leader: int, number: int) -> None:
    """0 is no one."""
    for kill in (os.killpg, os.kill) if leader else ():
        with contextlib.suppress(OSError):
            return kill(leader, number)


class News:
    """What the deaths since the last answer have cost, which the next answer tells."""

    def __init__(self) -> None:
        self.idle_death = NO_DEATH  # the wait status of a worker that had no cell
        self.undone_cells = 0  # that had been answered
        self.locks_lost = False


class Warden:
    def __init__(self) -> None:
        self.agent = socket(fileno=os.dup(0))
        with open(os.devnull, "r+b", 0) as empty:
            os.dup2(empty.fileno(), 0)
        self.link, self.worker_end = socketpair(AF_UNIX, SOCK_SEQPACKET)
        self.promotion, self.promote = socketpair()
        for end in (self.agent, self.link, self.worker_end, self.promotion, self.promote):
            end.setblocking(end not in (self.link, self.worker_end))
        self.worker = self.standby = 0
        self.running = self.killed = False
        self.task = CELL_RUN
        self.standby_lacks_locks = False
        self.standby_age = 0  # in cells that were answered since its fork
        self.news = News()

    def start_worker(self, in_warden: Callable[[], None] = lambda: None) -> Links:
        """It returns only in the worker."""
        self.worker = os.fork()
        if self.worker:
            in_warden()
            self.serve()
        os.setpgid(0, 0)
        self.agent.close()
        self.link.close()
        self.promote.close()
        return self.worker_end, self.promotion

    def serve(self) -> None:
        # Here, so that the worker need not wait for it.
        self.calm = kernel_link.import_own("kernel_calm")
        deaths, notify = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self.reap()
        while True:
            readable = select([self.agent.fileno(), self.link.fileno(), deaths], [], [])[0]
            self.hear_worker()
            if deaths in readable:
                os.read(deaths, 4096)
                self.reap()
            if self.agent.fileno() in readable:
                self.hear_agent()

    def hear_worker(self) -> None:
        """What a worker says after the decision to kill it does not count."""
        while message := receive(self.link):
            kind, value, detail, fds = message
            if kind == AWAIT_CALM:
                self.calm.tell_when_calm(self.worker, fds[0])
            elif kind == STANDBY and self.killed and self.standby:
                signal_group(value, signal.SIGKILL)
            elif kind == STANDBY:
                self.replace_standby(value, lacks_locks=bool(detail))
            elif kind == FINISHED and not self.killed:
                self.report(FINISHED, value)
                self.standby_age += self.task not in (CELL_GET, CELL_SAVE)
                if not detail:
                    self.replace_standby(0)

    def replace_standby(self, standby: int, lacks_locks: bool = False) -> None:
        signal_group(self.standby, signal.SIGKILL)
        self.standby, self.standby_lacks_locks, self.standby_age = standby, lacks_locks, 0

    def hear_agent(self) -> None:
        kind, task, _, fds = receive(self.agent) or os._exit(0)
        if kind == RUN:
            self.running, self.task = True, task
            send(self.link, RUN, task, fds=fds)
            close_all(fds)
        elif self.running and kind == INTERRUPT:
            self.interrupt()
        elif self.running and kind == KILL:
            self.withdraw_cell()
            self.killed = True
            signal_group(self.worker, signal.SIGKILL)

    def withdraw_cell(self) -> bool:
        """False if the worker has taken it."""
        untaken = receive(self.worker_end)
        if untaken:
            close_all(untaken[-1])
        return untaken is not None

    def interrupt(self) -> None:
        """A worker that has not taken the cell may be stuck, so it must answer an empty one."""
        if self.withdraw_cell():
            tell_user(NOT_RUN)
            with open(os.devnull, "rb") as empty:
                send(self.link, RUN, fds=[empty.fileno()])
        else:
            signal_group(self.worker, signal.SIGINT)

    def report(self, kind: int, value: int) -> None:
        """Only a cell's result has room for the news, so it is kept until there is one."""
        if self.running:
            news = self.news
            if self.task == CELL_RUN:
                self.news = News()
            send(self.agent, kind, value, (news.idle_death, news.undone_cells, news.locks_lost))
        self.running = False

    def reap(self) -> None:
        """The agent made this process a subreaper, so orphans come here, the standby among them."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            if pid == self.worker:
                self.replace_worker(status)

    def standby_lives(self) -> bool:
        try:
            return self.standby > 0 and os.waitpid(self.standby, os.WNOHANG)[0] == 0
        except ChildProcessError:
            return False

    def replace_worker(self, status: int) -> None:
        self.hear_worker()
        if not self.standby_lives():
            end_like(status)
        with contextlib.suppress(OSError):
            os.killpg(self.worker, signal.SIGKILL)
        self.news.undone_cells += self.standby_age
        self.news.locks_lost |= self.standby_lacks_locks
        # A cell that the dead worker had not taken is left for the next.
        if self.running and not select([self.worker_end], [], [], 0)[0]:
            self.report(ROLLED_BACK, status)
        else:
            self.news.idle_death = status
        self.worker, self.standby, self.killed = self.standby, 0, False
        self.promote.send(b"%d" % self.worker)


def end_like(status: int) -> None:
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def make_shell(kernel_type: str, history_size: int, plot_directory: str) -> Shell:
    figures = None
    if plot_directory:
        import kernel_figures

        figures = kernel_figures.Figures(plot_directory)
        figures.install()
    if kernel_type != "python":
        try:
            import kernel_ipython
        except ImportError as error:
            if kernel_type == "ipython":
                print(error, file=sys.stderr)
                os._exit(NO_IPYTHON_STATUS)
        else:
            return kernel_ipython.IPythonShell(history_size, figures)
    import kernel_plain

    return kernel_plain.PlainShell(history_size, figures)


def preload(modules: list[str]) -> None:
    try:
        for module in modules:
            __import__(module)
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr)
        os._exit(PRELOAD_FAILED_STATUS)


def main(kernel_type: str, history_size: str, plot_directory: str = "") -> None:
    links = Warden().start_worker()
    import kernel_seeds
    import kernel_worker

    kernel_seeds.Finder().install()
    shell = make_shell(kernel_type, int(history_size), plot_directory)
    kernel_link.hide_own_modules()
    sys.path.insert(0, os.getcwd())
    sys.argv[:] = [""]
    preload(os.environ.pop("SANDBOX_PRELOAD", "").split())
    try:
        worker = kernel_worker.Worker(shell)
        if variable := os.environ.pop("SANDBOX_OWN_VARIABLE", None):
            os.environ.pop(variable, None)
        while True:
            try:
                worker.serve(*links)
            except Resumed as resumed:
                carried = resumed.args[0]
            links = Warden().start_worker(carried.leave_to_worker)
            carried.go_on()
            del carried
    except BaseException as error:
        shortage = kernel_worker.find_shortage()
        os.write(2, shortage or f"The interpreter cannot go on: {error!r}\n".encode())
    finally:
        # An orderly exit would wait for the cells' threads, and run handlers that delete what the
        # standby still needs.
        os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
