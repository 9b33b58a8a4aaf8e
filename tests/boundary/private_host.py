"""For a caller in another process: a host of its own, which it may rearrange or restrict."""

import ctypes
import errno
import os
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
NOSUID, NODEV, NOATIME, BIND, RECURSIVE = 2, 4, 1024, 4096, 16384
PRIVATE, SHARED = 1 << 18, 1 << 20


def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def mount(source, target, kind="", flags=0, options=""):
    texts = [os.fsencode(text) for text in (source, target, kind, options)]
    check(libc.mount(*texts[:3], ctypes.c_ulong(flags), texts[3]))


def write_maps(pid, uid_map, gid_map):
    Path(f"/proc/{pid}/uid_map").write_text(uid_map)
    Path(f"/proc/{pid}/gid_map").write_text(gid_map)


def enter_alone(inside=None):
    """Enter new user and mount namespaces that know one uid, by default under its own number."""
    uid, gid = os.getuid(), os.getgid()
    check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
    Path("/proc/self/setgroups").write_text("deny")
    write_maps("self", f"{uid if inside is None else inside} {uid} 1", f"{gid} {gid} 1")
    mount("", "/", flags=RECURSIVE | PRIVATE)


def identity_map(name):
    rows = [line.split() for line in Path("/proc/self", name).read_text().splitlines()]
    return "".join(f"{first} {first} {count}\n" for first, _, count in rows)


def enter():
    """Enter new user and mount namespaces as the same user. Root keeps every uid."""
    if os.getuid() != 0:
        return enter_alone()
    entered, announce = os.pipe()
    if (mapper := os.fork()) == 0:
        os.close(announce)
        os.read(entered, 1)
        write_maps(os.getppid(), identity_map("uid_map"), identity_map("gid_map"))
        os._exit(0)
    check(libc.unshare(CLONE_NEWUSER | CLONE_NEWNS))
    os.close(announce)
    assert os.waitpid(mapper, 0)[1] == 0
    return mount("", "/", flags=RECURSIVE | PRIVATE)


def mask_proc():
    """Cover a file of every /proc, as an engine does: one whole one anywhere would be enough."""
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, *_ = line.split()
        if kind == "proc" and os.path.exists(f"{point}/uptime"):
            mount("/dev/null", f"{point}/uptime", flags=BIND)


def replace_in_etc(scratch, links):
    """Give this host an /etc in which the named entries are links to the given targets."""
    real = Path(scratch, "real-etc")
    real.mkdir()
    mount("/etc", real, flags=BIND | RECURSIVE)
    mount("tmpfs", "/etc", "tmpfs", options="mode=755")
    for entry in real.iterdir():
        copy = Path("/etc", entry.name)
        if entry.name in links:
            continue
        if entry.is_symlink():
            copy.symlink_to(os.readlink(entry))
            continue
        copy.mkdir() if entry.is_dir() else copy.touch()
        mount(entry, copy, flags=BIND | RECURSIVE)
    for name, target in links.items():
        Path("/etc", name).symlink_to(target)


def refuse_syscalls(refusals):
    """Load a filter from (name, errno, flag or None) rows, as a container engine would."""

    class Comparison(ctypes.Structure):
        _fields_ = (
            ("argument", ctypes.c_uint),
            ("operator", ctypes.c_int),
            ("mask", ctypes.c_uint64),
            ("value", ctypes.c_uint64),
        )

    allow, fail_with, masked_equal = 0x7FFF0000, 0x50000, 7
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(allow))
    for name, code, flag in refusals:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        test = ctypes.byref(Comparison(0, masked_equal, flag or 0, flag or 0))
        assert not seccomp.seccomp_rule_add_array(
            context, fail_with | code, number, bool(flag), test
        )
    assert not seccomp.seccomp_load(context)


def filter_like_docker():
    refuse_syscalls(
        [
            ("unshare", errno.EPERM, None),
            ("clone", errno.EPERM, CLONE_NEWUSER),
            ("clone3", errno.ENOSYS, None),
        ]
    )
