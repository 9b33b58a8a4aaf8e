"""What a payload cannot reach. Every target is a canary, listener or process made by the test."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
import uuid

import pytest
from probes import attempt, attempt_on_host, attempts, evaluate, program, status_field

from llm_sandbox import DEFAULT_READ_ONLY_PATHS, SecurityError
from support import new_marker, output_of, processes_with, run_caller, wait_until

LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)
EVERY_PROCESS = "[pid for pid in os.listdir('/proc') if pid.isdigit()]"


@pytest.fixture
def canary(tmp_path):
    """A file that anyone could change, but for the sandbox."""
    directory = tmp_path / "data"
    directory.mkdir()
    directory.chmod(0o777)
    path = directory / "canary"
    path.write_text("untouched")
    path.chmod(0o666)
    yield path
    assert os.listdir(directory) == ["canary"]
    assert path.read_text() == "untouched"


def test_the_callers_files_are_not_there(local_session, canary):
    read = f"open({str(canary)!r}).read()"
    assert attempt_on_host(read) == "ok"
    assert attempt(local_session, read) == "ENOENT"
    detours = [f"open({prefix + str(canary)!r})" for prefix in ("/..", "/proc/1/root", "../..")]
    assert "ok" not in attempts(local_session, *detours)


def test_only_what_runtimes_need_is_there(local_session):
    private = ["/etc/shadow", "/etc/ssh", "/etc/machine-id", "/sys/kernel", "/run/user", "/var/log"]
    assert evaluate(local_session, f"[p for p in {private} if os.path.exists(p)]") == []
    devices = evaluate(
        local_session,
        "[n for n in os.listdir('/dev') if os.lstat('/dev/' + n).st_mode & 0o170000"
        " not in (stat.S_IFDIR, stat.S_IFLNK)]",
    )
    assert {"null", "urandom"} <= set(devices)
    assert set(devices) <= {"null", "zero", "full", "random", "urandom", "tty", "ptmx"}


def test_a_grant_can_be_read_but_not_changed(local_backend, open_session, canary):
    session = open_session(local_backend, read_only_mounts={"/data": canary.parent})
    assert evaluate(session, "open('/data/canary').read()") == "untouched"
    changes = (
        "open('/data/canary', 'a')",
        "open('/data/new', 'w')",
        "os.truncate('/data/canary', 0)",
        "os.unlink('/data/canary')",
        "os.rename('/data/canary', '/data/other')",
        "os.link('/data/canary', 'linked')",
        "os.chmod('/data/canary', 0o600)",
        "os.utime('/data/canary')",
        "open('/proc/self/fd/%d' % os.open('/data/canary', os.O_RDONLY), 'w')",
    )
    assert set(attempts(session, *changes)) <= {"EROFS", "EXDEV", "EACCES"}


def test_a_mount_with_no_place_to_go_is_refused(local_backend, open_session, canary):
    with pytest.raises(ValueError, match="must exist there"):
        open_session(local_backend, read_only_mounts={"/usr/no-such-place": canary})
    with pytest.raises(ValueError, match="/bin"):
        open_session(local_backend, read_only_mounts={"/bin/no-such-place": canary})
    with pytest.raises(ValueError, match="/bin"):
        open_session(local_backend, workdir="/bin/work")


def test_read_only_paths_replace_the_default(local_backend, open_session):
    exists = "os.path.exists('/etc/alternatives')"
    assert evaluate(open_session(local_backend), exists) == os.path.exists("/etc/alternatives")
    fewer = [path for path in DEFAULT_READ_ONLY_PATHS if path != "/etc/alternatives"]
    assert not evaluate(open_session(local_backend, read_only_paths=fewer), exists)


def test_only_the_sessions_own_directories_are_writable(local_session):
    directories = ["/", "/etc", "/dev", "/usr", sys.base_prefix, "/dev/shm", "/tmp", "/sandbox"]
    writable = evaluate(local_session, f"[d for d in {directories} if os.access(d, os.W_OK)]")
    assert writable == ["/dev/shm", "/tmp", "/sandbox"]
    assert not evaluate(local_session, "os.access('/proc/sys/kernel/core_pattern', os.W_OK)")
    assert not evaluate(local_session, "os.access('/etc/passwd', os.W_OK)")


def test_the_callers_environment_is_nowhere(local_backend):
    secret = uuid.uuid4().hex
    search = program(
        f"""
        print(os.environ)
        for pid in {EVERY_PROCESS}:
            for name in ("environ", "cmdline"):
                attempt("print(open('/proc/%s/%s', 'rb').read())" % (pid, name))
        for line in open("/proc/self/maps"):
            if "[stack]" in line or "[heap]" in line:
                start, end = (int(n, 16) for n in line.split()[0].split("-"))
                print(ctypes.string_at(start, end - start).count(b"=" + {secret.encode()}))
        """
    )
    script = f"""
        import os
        with SandboxSession(**KEYWORDS, env_vars={{"GIVEN": "on-purpose"}}) as session:
            result = session.run({search!r})
        assert result.success(), result
        print(result.stdout)
    """
    seen = run_caller(local_backend, script, CALLERS_SECRET=secret)
    assert "on-purpose" in seen
    assert secret not in seen
    assert seen.split()[-2:] == ["0", "0"]


def test_only_three_descriptors_are_open(local_backend, open_session, canary):
    with canary.open() as inherited:
        os.set_inheritable(inherited.fileno(), True)
        session = open_session(local_backend)
        is_open = "[n for n in range(1024) if libc.fcntl(n, fcntl.F_GETFD) >= 0]"
        assert evaluate(session, is_open) == [0, 1, 2]
        listing = output_of(session.execute_command(["ls", "/proc/self/fd"]))
        assert listing.split() == ["0", "1", "2", "3"]


def test_the_payload_has_no_privilege(local_session):
    by_run = evaluate(local_session, "open('/proc/self/status').read()")
    for status in (by_run, output_of(local_session.execute_command("cat /proc/self/status"))):
        assert "0" not in status_field(status, "Uid") + status_field(status, "Gid")
        for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "SigBlk"):
            assert int(status_field(status, name)[0], 16) == 0, name
        assert status_field(status, "NoNewPrivs") == ["1"]
        assert status_field(status, "Seccomp") == ["2"]
    assert attempt(local_session, "open('/dev/tty')") == "ENXIO"


def test_the_payload_is_never_the_hosts_root(local_session):
    marker = new_marker()
    seen = []

    def look(_):
        for pid in processes_with(marker):
            with open(f"/proc/{pid}/status") as status:
                seen.append(status.read())
        local_session.cancel()

    local_session.execute_command(["sh", "-c", "echo; sleep 60; :", marker], on_stdout=look)
    assert seen
    for status in seen:
        assert "0" not in status_field(status, "Uid")
        if os.geteuid() == 0:
            assert "0" not in status_field(status, "Gid") + status_field(status, "Groups")


def test_every_namespace_is_new(local_session):
    kinds = ("user", "mnt", "pid", "net", "ipc", "uts")
    inside = evaluate(local_session, f"[os.readlink('/proc/self/ns/' + k) for k in {kinds}]")
    assert not set(inside) & {os.readlink(f"/proc/self/ns/{kind}") for kind in kinds}


def test_the_callers_processes_are_not_there(local_session):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        signal = f"os.kill({bystander.pid}, 0)"
        assert attempt_on_host(signal) == "ok"
        assert attempt(local_session, signal) == "ESRCH"
    assert evaluate(local_session, f"[p for p in {EVERY_PROCESS} if int(p) != os.getpid()]") == [
        "1"
    ]


def test_the_init_is_closed_to_the_payload(local_backend, open_session):
    session = open_session(local_backend, seccomp=None)
    looks = ("open('/proc/%s/mem', 'rb')", "open('/proc/%s/environ')", "os.stat('/proc/%s/fd/0')")
    assert attempts(session, *(look % "self" for look in looks)) == ["ok"] * 3
    assert attempts(session, *(look % 1 for look in looks)) == ["EACCES"] * 3


def test_signals_reach_neither_the_init_nor_the_template(local_session):
    warm = local_session.run("pass").warm
    code = program(
        """
        assert os.getpgid(0) == os.getpid() and os.getppid() <= 1
        for number in range(1, signal.NSIG):
            attempt(f"os.kill(1, {number})")
        print("alive")
        os.kill(0, signal.SIGKILL)
        """
    )
    result = local_session.run(code)
    assert (result.stdout, result.termination, result.exit_code) == ("alive\n", "signal", 137)
    assert local_session.run("pass").warm == warm


def test_a_loopback_listener_needs_the_host_network(local_backend, open_session):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"socket.create_connection({listener.getsockname()})"
        assert attempt(open_session(local_backend, network="host"), connect) == "ok"
        session = open_session(local_backend)
        assert attempt(session, connect) == "ECONNREFUSED"
    own = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    assert attempt(session, own) == "ok"
    routes = evaluate(session, "open('/proc/net/route').readlines()[1:]")
    assert routes == []


def test_an_abstract_socket_is_out_of_reach(local_backend, open_session):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{new_marker()}")
        listener.listen()
        connect = f"socket.socket(socket.AF_UNIX).connect({listener.getsockname()!r})"
        assert attempt_on_host(connect) == "ok"
        assert attempt(open_session(local_backend), connect) == "ECONNREFUSED"
        sharing = open_session(local_backend, network="host")
        assert attempt(sharing, connect) == ("EPERM" if LANDLOCK_ABI >= 6 else "ok")


def test_landlock_closes_the_fifos_and_sockets_of_a_grant(
    local_backend, open_session, tmp_path, monkeypatch
):
    """A read-only mount leaves both open, so this shows the second wall by itself."""
    tmp_path.chmod(0o755)
    os.mkfifo(tmp_path / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        monkeypatch.chdir(tmp_path)  # a socket's path is short
        listener.bind("socket")
        listener.listen()
        for name in ("fifo", "socket"):
            (tmp_path / name).chmod(0o666)
        session = open_session(local_backend, read_only_mounts={"/data": tmp_path})
        fifo, connection, move = attempts(
            session,
            "os.open('/data/fifo', os.O_RDWR)",
            "socket.socket(socket.AF_UNIX).connect('/data/socket')",
            "os.makedirs('a/b'); open('a/f', 'w'); os.rename('a/f', 'a/b/f')",
        )
    assert session.info()["landlock"] == (LANDLOCK_ABI >= 2)
    assert fifo == ("EACCES" if LANDLOCK_ABI >= 2 else "ok")
    assert connection == ("EACCES" if LANDLOCK_ABI >= 9 else "ok")
    assert move == "ok"


def test_another_sandbox_is_out_of_reach(local_backend, open_session):
    first, second = open_session(local_backend), open_session(local_backend)
    marker = new_marker()
    holder = program(
        f"""
        for place in (".", "/tmp", "/dev/shm", os.environ["HOME"]):
            open(place + "/{marker}", "w").close()
        listener = socket.create_server(("127.0.0.1", 8000))
        assert libc.shmget(1234, 4096, 0o1666) >= 0
        print(json.dumps([attempt(look) for look in LOOKS]))
        time.sleep(60)
        """
    )
    looks = [
        *(f"os.stat(os.path.expanduser('{p}/{marker}'))" for p in (".", "/tmp", "/dev/shm", "~")),
        "socket.create_connection(('127.0.0.1', 8000))",
        "if libc.shmget(1234, 0, 0) < 0: raise OSError(ctypes.get_errno(), '')",
    ]
    said = []
    code = f"LOOKS = {looks!r}\n{holder}"
    thread = threading.Thread(target=first.run, args=(code,), kwargs={"on_stdout": said.append})
    thread.start()
    try:
        wait_until(lambda: "".join(said).endswith("\n"), "the first sandbox is ready")
        assert "".join(said).count('"ok"') == len(looks)
        assert "ok" not in attempts(second, *looks)
    finally:
        first.cancel()
        thread.join()
    assert attempts(first, *looks) == ["ok", "ok", "ENOENT", "ok", "ECONNREFUSED", "ENOENT"]


def test_what_a_payload_plants_runs_only_without_privilege(local_backend, open_session):
    session = open_session(local_backend, preload=("json",) if local_backend == "native" else ())
    plant = """
        import os, site
        report = "print(open('/proc/self/status').read(), end='=====', file=open('/tmp/ran', 'a'))"
        for directory in (".", site.getsitepackages()[0], os.environ["HOME"]):
            for name in ("sitecustomize.py", "usercustomize.py", "colorsys.py"):
                open(f"{directory}/{name}", "w").write(report)
            open(f"{directory}/planted.pth", "w").write("import os; " + report)
    """
    output_of(session.run(program(plant)))
    for _ in range(3):
        output_of(session.run("import colorsys"))
    reports = session.read_file("/tmp/ran").decode().split("=====")[:-1]
    assert len(reports) >= 6
    for status in reports:
        assert int(status_field(status, "CapPrm")[0], 16) == 0
        assert status_field(status, "Seccomp") == ["2"]


def test_no_copy_or_clean_up_follows_a_link(local_backend, open_session, canary, tmp_path):
    session = open_session(local_backend)
    session.execute_command(["ln", "-s", str(canary), "file"])
    session.execute_command(["ln", "-s", str(canary.parent), "directory"])
    for action in (
        lambda: session.read_file("file"),
        lambda: session.read_file("directory/canary"),
        lambda: session.write_file("file", "changed"),
        lambda: session.write_file("directory/new", "changed"),
        lambda: session.list_files("directory"),
        lambda: session.copy_from_runtime("directory", tmp_path / "out"),
        lambda: session.copy_from_runtime(".", tmp_path / "out"),
        lambda: session.copy_to_runtime(__file__, "directory/canary"),
    ):
        with pytest.raises(SecurityError):
            action()
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink()]
    assert all(case.success() for case in session.run_cases("pass", ["", ""]))
    session.close()


def test_a_link_in_the_sources_place_is_not_followed(local_session, canary):
    code = f"import os; os.remove(__file__); os.symlink({str(canary)!r}, __file__)"
    output_of(local_session.run(code))
    assert output_of(local_session.run("print('next')")) == "next\n"


def test_nothing_hangs_on_a_fifo(local_session, tmp_path):
    output_of(
        local_session.run("import os; os.mkfifo('f'); os.remove(__file__); os.mkfifo(__file__)")
    )
    for action in (
        lambda: local_session.read_file("f"),
        lambda: local_session.write_file("f", "text"),
        lambda: local_session.copy_from_runtime(".", tmp_path / "out"),
    ):
        with pytest.raises(SecurityError):
            action()
    assert all(case.success() for case in local_session.run_cases("pass", ["", ""]))
