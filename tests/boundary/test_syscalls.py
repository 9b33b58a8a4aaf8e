"""The syscall filter, as the kernel applies it. tests/unit checks the program for every number."""

import platform

import pytest
from probes import attempt, attempts, program, syscall_number

from llm_sandbox import DEFAULT_BLOCKED_SYSCALLS, SeccompPolicy
from support import require

FALL_BACK = {"clone3", "io_uring_setup", "io_uring_enter", "io_uring_register"}
HIGH_BITS = 1 << 32


def call(name, *arguments):
    """A statement that makes the call, by default with arguments that can do nothing."""
    return f"syscall({syscall_number(name)}, *{arguments or (-1,) * 6})"


@pytest.fixture(params=["allowlist", "denylist"])
def filtered(request, local_backend, open_session):
    keywords = {"seccomp": SeccompPolicy()} if request.param == "denylist" else {}
    return open_session(local_backend, **keywords)


@pytest.fixture
def unfiltered(local_backend, open_session):
    return open_session(local_backend, seccomp=None)


def test_each_denied_syscall_fails(filtered, unfiltered):
    names = [name for name in DEFAULT_BLOCKED_SYSCALLS if syscall_number(name) >= 0]
    assert {"ptrace", "mount", "fsopen", "bpf", "keyctl", "unshare", "setns"} <= set(names)
    outcomes = dict(zip(names, attempts(filtered, *map(call, names)), strict=True))
    assert outcomes == {name: "ENOSYS" if name in FALL_BACK else "EPERM" for name in names}
    # The others need a capability too, so they fail alike without a filter.
    unprivileged = ("ptrace", "process_vm_readv", "unshare", "setns", "pidfd_getfd", "clone3")
    assert not {"EPERM", "ENOSYS"} & set(attempts(unfiltered, *map(call, unprivileged)))


def test_arguments_are_filtered_whatever_their_upper_half(filtered, unfiltered):
    new_user_sharing_files = 0x10000200  # a combination that the kernel rejects
    rules = [
        ("clone", 0, (new_user_sharing_files, 0, 0, 0, 0)),
        ("ioctl", 1, (-1, 0x5412, 0)),  # TIOCSTI
        ("ioctl", 1, (-1, 0x541C, 0)),  # TIOCLINUX
        ("socket", 0, (40, -1, 0)),  # AF_VSOCK, of no valid type
        ("socket", 0, (38, -1, 0)),  # AF_ALG
        ("prlimit64", 0, (1, 0, -1, 0)),
        ("sched_setaffinity", 0, (1, 8, -1)),
        ("sched_setscheduler", 0, (1, -1, 0)),
        ("setpriority", 1, (99, 1, 0)),
    ]
    calls = [
        call(name, *(value + extra * (at == index) for at, value in enumerate(arguments)))
        for name, index, arguments in rules
        for extra in (0, HIGH_BITS)
    ]
    assert attempts(filtered, *calls) == ["EPERM"] * len(calls)
    assert "EPERM" not in attempts(unfiltered, *calls)
    ordinary = ("socket.socket(socket.AF_INET)", "os.nice(1)", "resource.prlimit(0, 0)")
    assert attempts(filtered, *ordinary) == ["ok"] * len(ordinary)


def test_an_unlisted_syscall_passes_only_a_denylist(local_backend, open_session):
    unlisted = call("vmsplice")
    assert attempt(open_session(local_backend), unlisted) == "ENOSYS"
    assert attempt(open_session(local_backend, seccomp=SeccompPolicy()), unlisted) == "EINVAL"


def test_a_denylist_blocks_what_it_names_and_no_more(local_backend, open_session):
    policy = SeccompPolicy(blocked_syscalls=("uname", "socket"))
    session = open_session(local_backend, seccomp=policy)
    outcomes = attempts(session, call("uname"), "socket.socket()", call("ptrace"))
    assert outcomes == ["EPERM", "EPERM", "ESRCH"]


def test_a_denylist_does_not_bind_the_init(local_backend, open_session):
    policy = SeccompPolicy(blocked_syscalls=("sendmsg", "kill", "clone", "poll"))
    session = open_session(local_backend, seccomp=policy)
    assert attempts(session, "os.fork()", "os.kill(os.getpid(), 0)") == ["EPERM", "EPERM"]


def test_an_unknown_name_is_refused(local_backend, open_session):
    with pytest.raises(ValueError, match="ptrase"):
        open_session(local_backend, seccomp=SeccompPolicy(blocked_syscalls=("ptrase",)))


I386_GETPID = """
    import mmap
    page = mmap.mmap(-1, 4096, prot=7)
    page.write(bytes.fromhex("b814000000 cd80 c3"))  # mov eax, 20; int 0x80; ret
    ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
"""
X32_GETPID = "libc.syscall(0x40000000 | 39)"


@pytest.mark.parametrize("code", [I386_GETPID, X32_GETPID], ids=["i386", "x32"])
def test_a_foreign_abi_ends_the_process(filtered, unfiltered, code):
    require(platform.machine() == "x86_64", "an x86-64 machine", optional=True)
    require(unfiltered.run(program(code)).success(), "a kernel with that ABI", optional=True)
    result = filtered.run(program(code))
    assert (result.termination, result.exit_code) == ("signal", 128 + 31)
