"""Unusual hosts, each built in the private namespaces of another process."""

import os
import textwrap
import venv
from pathlib import Path

import pytest

from llm_sandbox import MissingDependencyError, SandboxError, SandboxSession
from support import require, require_program, run_caller

ODD_NAME = 'a "b" \\ c:d,\n\xe9\udcff'
PRELUDE = f"""
import os, resource, sys
from pathlib import Path
sys.path.insert(0, {str(Path(__file__).parent)!r})
sys.dont_write_bytecode = True
import dataclasses, private_host as host
from llm_sandbox import SandboxError
def session(**fields):
    config = dataclasses.replace(KEYWORDS.get("sandbox_config", LocalSandboxConfig()), **fields)
    return SandboxSession(backend=KEYWORDS["backend"], sandbox_config=config)
def show(command, **fields):
    with session(**fields) as s:
        assert s.run("pass").success()
        result = s.execute_command(command)
    print(result.stdout + result.stderr, end="")
def show_refusal():
    try:
        session().open()
    except SandboxError as error:
        print(type(error).__name__, error)
"""


def on_host(backend, script):
    return run_caller(backend, PRELUDE + textwrap.dedent(script))


def test_a_grant_is_read_only_throughout(local_backend, tmp_path):
    said = on_host(
        local_backend,
        f"""
        host.enter()
        top = Path({str(tmp_path)!r})
        host.mount("tmpfs", top, "tmpfs", host.NOSUID | host.NODEV | host.NOATIME, "mode=777")
        (top / "below it").mkdir()
        host.mount("tmpfs", top / "below it", "tmpfs", 0, "mode=777")
        (top / "below it/file").write_text("seen\\n")
        command = "cd /data; cat below*/file; touch new 'below it/new'"
        show(command, read_only_mounts={{"/data": top}})
        assert not list(top.rglob("new"))
        """,
    )
    assert said.startswith("seen\n")
    assert said.count("Read-only file system") == 2


def test_a_mount_made_later_in_a_grant_cannot_be_written(local_backend, tmp_path):
    said = on_host(
        local_backend,
        f"""
        host.enter()
        top = Path({str(tmp_path)!r})
        host.mount("tmpfs", top, "tmpfs", 0, "mode=777")
        host.mount("", top, flags=host.SHARED)
        (top / "later").mkdir()
        with session(read_only_mounts={{"/data": top}}) as s:
            host.mount("tmpfs", top / "later", "tmpfs", 0, "mode=777")
            for _ in range(3):
                print(s.execute_command("touch /data/later/new").stderr)
        """,
    )
    assert said.count("cannot touch") == 3


@pytest.mark.parametrize("dangling", [False, True], ids=["elsewhere", "dangling"])
def test_links_in_etc(local_backend, tmp_path, dangling):
    said = on_host(
        local_backend,
        f"""
        host.enter()
        host.mount("tmpfs", "/mnt", "tmpfs", options="mode=755")
        if not {dangling}:
            Path("/mnt/resolver").write_text("# the resolver\\n")
            Path("/mnt/ssl/certs").mkdir(parents=True)
            Path("/mnt/ssl/certs/ca.pem").write_text("a certificate\\n")
        links = {{"resolv.conf": "../mnt/resolver", "ssl": "/mnt/ssl"}}
        host.replace_in_etc({str(tmp_path)!r}, links)
        show("echo opened")
        show("cat /etc/resolv.conf /etc/ssl/certs/ca.pem 2>/dev/null", network="host")
        """,
    )
    assert said == "opened\n" + ("" if dangling else "# the resolver\na certificate\n")


def test_storage_on_a_hardened_mount_with_an_odd_name(local_backend, tmp_path):
    said = on_host(
        local_backend,
        f"""
        host.enter()
        top = Path({str(tmp_path / ODD_NAME)!r})
        top.mkdir()
        host.mount("tmpfs", top, "tmpfs", host.NOSUID | host.NODEV | host.NOATIME)
        (top / "data").mkdir()
        (top / "data/file").write_text("seen")
        mounts = {{"/" + top.name: top / "data"}}
        show(["cat", f"/{{top.name}}/file"], storage_dir=top, read_only_mounts=mounts)
        assert os.listdir(top) == ["data"]
        """,
    )
    assert said == "seen"


def test_low_inherited_hard_limits(local_backend):
    said = on_host(
        local_backend,
        """
        for name, value in (("NOFILE", 128), ("STACK", 4 << 20), ("FSIZE", 64 << 20),
                            ("AS", 4 << 30), ("CPU", 100), ("CORE", 0), ("MEMLOCK", 0)):
            resource.setrlimit(getattr(resource, "RLIMIT_" + name), (value, value))
        show("ulimit -Hn")
        show("ulimit -Hn", open_files_limit=4096, process_limit=10**7, cpu_time_limit=500)
        """,
    )
    assert said == "128\n128\n"


def test_root_without_cap_sys_admin(local_backend):
    require(os.geteuid() == 0, "root", optional=True)
    said = on_host(
        local_backend,
        """
        drop_from_bounding_set, sys_admin = 24, 21
        host.check(host.libc.prctl(drop_from_bounding_set, sys_admin, 0, 0, 0))
        show("id -u; test -w /proc/sys/kernel/core_pattern || echo confined")
        """,
    )
    assert said == "1000\nconfined\n"


def test_root_is_told_of_packages_that_the_payload_cannot_read(
    local_backend, open_session, tmp_path
):
    require(os.geteuid() == 0, "root", optional=True)
    venv.create(tmp_path, symlinks=True)
    for path in (tmp_path / "lib", *tmp_path.glob("lib/**/")):
        path.chmod(0o700)  # as under umask 077
    with pytest.raises(ValueError, match=r"/lib.*chmod"):
        open_session(local_backend, python_executable=tmp_path / "bin/python")


@pytest.mark.parametrize("inside", [0, 4242])
def test_a_namespace_with_one_uid(local_backend, inside):
    """It is fine for an ordinary user, but the host's root has no other uid to become."""
    said = on_host(local_backend, f"host.enter_alone({inside}); show_refusal()")
    assert ("ContainerError" in said and "root" in said) if os.geteuid() == 0 else said == ""


REFUSALS = {
    "sysctl": (
        "host.enter(); Path('/proc/sys/user/max_user_namespaces').write_text('0')",
        ["user.max_user_namespaces", "sysctl"],
    ),
    "filter": ("host.filter_like_docker()", ["seccomp", "--security-opt seccomp=unconfined"]),
    "masked-proc": (
        "host.enter(); host.mask_proc()",
        ["/proc", "--security-opt systempaths=unconfined"],
    ),
    # A stand-in for Ubuntu 24.04: its switch is on, and capabilities in the namespace are refused.
    "apparmor": (
        """
        host.enter()
        host.mount("tmpfs", "/proc/sys/kernel", "tmpfs")
        Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").write_text("1\\n")
        for name in ("overflowuid", "overflowgid"):
            Path("/proc/sys/kernel", name).write_text("65534\\n")
        host.refuse_syscalls([("mount", 13, None)])
        """,
        ["AppArmor", "apparmor_parser"],
    ),
}


@pytest.mark.parametrize("situation", REFUSALS)
def test_a_host_that_forbids_sandboxes_is_diagnosed(local_backend, situation):
    arrange, expected = REFUSALS[situation]
    said = on_host(local_backend, textwrap.dedent(arrange) + "\nshow_refusal()")
    assert said.startswith("ContainerError")
    for words in expected:
        assert words in said


def test_an_old_bwrap_is_diagnosed(open_session, tmp_path):
    require_program("bwrap")
    old = tmp_path / "bwrap"
    old.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && exec echo bubblewrap 0.1.7\n'
        'echo "bwrap: Unknown option --as-pid-1" >&2; exit 1\n'
    )
    old.chmod(0o755)
    with pytest.raises(SandboxError, match=r"or later"):
        open_session("bubblewrap", bwrap_path=old)


@pytest.mark.parametrize(
    ("name", "option"), [("bubblewrap", "bwrap_path"), ("nsjail", "nsjail_path")]
)
def test_a_missing_launcher_is_named(name, option, tmp_path):
    with pytest.raises(MissingDependencyError, match="absent"):
        SandboxSession(backend=name, **{option: tmp_path / "absent"}).open()
