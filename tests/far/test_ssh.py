"""`ssh_host`, against a real sshd on loopback: logins, bad hosts, and what is left behind."""

import contextlib
import json
import os
import platform
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading

import pytest

from llm_sandbox import (
    ContainerError,
    InteractiveSandboxSession,
    LocalSandboxConfig,
    MissingDependencyError,
    SandboxSession,
)
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import (
    PACKAGE,
    ROOT,
    caller_environment,
    descendants,
    is_running,
    launcher_path,
    nothing_leaks,
    outermost_first,
    output_of,
    processes_named,
    require_program,
    wait_until,
)
from support.command_line import call, stdout_of
from support.package_index import wheel
from support.rigs.sshd import free_port, write_script

OTHER_CPU = {"x86_64": "aarch64", "aarch64": "x86_64"}[platform.machine()]


def over_ssh(host, backend="native", **fields):
    config = LocalSandboxConfig(**fields)
    return SandboxSession(backend, ssh_host=host, sandbox_config=config, **launcher_path(backend))


def answer_of(host):
    with over_ssh(host) as session:
        return output_of(session.run("print(6 * 7)"))


def expect_nothing_left(home, processes=()):
    wait_until(lambda: not any(map(is_running, processes)), "the far processes are gone")
    wait_until(lambda: not os.listdir(home), "the far files are gone")


def test_the_readmes_example(new_user, tmp_path):
    host, home = new_user(ordinary=True)
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    example = example.replace('backend="native"', f'backend="native", ssh_host="{host}"')
    assert host in example
    argv = [sys.executable, "-c", example]
    assert subprocess.check_output(argv, cwd=tmp_path, env=caller_environment()) == b"42\n"
    assert (tmp_path / "answer.txt").read_text() == "42"
    assert os.listdir(home) == []


@pytest.mark.parametrize("ordinary", [False, True])
@pytest.mark.backends("native", "bubblewrap", "nsjail")
def test_code_is_confined_there_and_closing_leaves_nothing(
    server, new_user, local_backend, ordinary
):
    host, home = new_user('echo secret >"$HOME/canary"; export SECRET=1', ordinary=ordinary)
    look = f"id -u; echo $SECRET $SSH_CONNECTION; cat {home}/canary"
    others = descendants(server.pid)
    with nothing_leaks(), over_ssh(host, local_backend, storage_dir=".") as session:
        result = session.execute_command(look)
        assert (result.stdout, result.exit_code) == ("1000\n\n", 1)
        processes = descendants(server.pid) - others
        (home / "canary").unlink()
        assert [name[:12] for name in os.listdir(home)] == ["llm-sandbox-"]
    assert os.listdir(home) == []
    expect_nothing_left(home, processes)


@pytest.mark.parametrize("shell", ["dash", "bash", "zsh", "fish", "tcsh"])
def test_any_login_shell_will_do(new_user, shell):
    host, _ = new_user(shell=require_program(shell))
    text = "'\"$(exit) `exit` \\ ! ;\n"
    with over_ssh(host, env={"TEXT": text}) as session:
        assert output_of(session.execute_command(["printenv", "TEXT"])) == f"{text}\n"


def test_paths_are_the_far_machines(new_user, monkeypatch):
    host, home = new_user()
    (home / "data $(x) é").mkdir()
    (home / "data $(x) é/file").write_text("far")
    monkeypatch.setenv("TMPDIR", "/absent")
    with over_ssh(host, "bubblewrap", read_only_mounts={"/data": "data $(x) é"}) as session:
        assert output_of(session.execute_command("cat /data/file")) == "far"
        assert output_of(session.run("import sys; print(sys.base_prefix)")) == "/usr\n"
        assert not any(sys.prefix in path for path in session.info()["grants"])
    with pytest.raises(ValueError, match="storage_dir 'absent'"):
        over_ssh(host, storage_dir="absent").open()


def test_a_pools_libraries_are_kept_there(new_user, monkeypatch):
    host, home = new_user(ordinary=True)
    (home / "wheels").mkdir()
    name, content = wheel()
    (home / "wheels" / name).write_bytes(content)
    monkeypatch.setenv("TMPDIR", "/absent")
    config = LocalSandboxConfig(read_only_mounts={"/wheels": "wheels"})
    keywords = {"ssh_host": host, "sandbox_config": config, "libraries": ["answer"]}
    keywords["env_vars"] = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels"}
    with create_pool_manager("native", PoolConfig(max_pool_size=1), **keywords) as pool:
        for _ in range(2):
            with SandboxSession(pool=pool) as session:
                assert session.list_files() == []
                assert session.run("import answer; open('file', 'w')").success()
    assert os.listdir(home) == ["wheels"]


def test_variables_last_in_an_interactive_session(new_user):
    host, _ = new_user()
    with InteractiveSandboxSession("native", ssh_host=host, kernel_type="python") as session:
        session.run("answer = 6 * 7")
        assert output_of(session.run("print(answer)")) == "42\n"


def test_the_users_config_applies_but_cannot_disturb_the_stream(server, new_user):
    _, home = new_user('env >"$HOME/env"')
    port = free_port()
    server.configure_client(f"""
        Host box
            HostName 127.0.0.1
            Port {server.port}
            User {home.name}
            RequestTTY force
            RemoteCommand tmux
            PermitLocalCommand yes
            LocalCommand echo noise
            RemoteForward 127.0.0.1:{port} 127.0.0.1:{port}
    """)
    with over_ssh("box") as session:
        assert output_of(session.run("print(6 * 7)")) == "42\n"
        socket.create_server(("127.0.0.1", port)).close()
    assert "SSH_CONNECTION" in (home / "env").read_text()


def test_closing_one_session_spares_another_where_ssh_shares_connections(server, new_user):
    host, _ = new_user()
    server.configure_client(f"ControlMaster auto\nControlPath {server.root}/master")
    with over_ssh(host) as first, over_ssh(host) as second:
        first.close()
        assert second.run("pass").success()


@pytest.mark.parametrize(
    "host", ["-oProxyCommand=false", "me@-box", "ssh://-box", "box -p 1", "box;x", "`x`", "a\nb"]
)
def test_a_host_that_is_no_name_is_refused(host):
    with pytest.raises(ValueError, match="is not a host"):
        over_ssh(host)


def test_a_missing_ssh_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingDependencyError, match="OpenSSH"):
        over_ssh("box").open()


def test_a_host_that_cannot_be_reached_is_named(server):
    # No query can be made of a name with an empty label, so no name server is asked.
    with nothing_leaks(), pytest.raises(ContainerError, match=r"(?s)'no\.\.box'.*no such host"):
        over_ssh("no..box").open()
    with pytest.raises(ContainerError, match=r"(?s)Connection refused.*sshd listens"):
        over_ssh(f"ssh://127.0.0.1:{free_port()}").open()


@pytest.mark.parametrize(("key", "cause"), [(None, "not known"), ("other-key", "not the one")])
def test_a_host_key_that_is_not_trusted_is_refused(server, new_user, tmp_path, key, cause):
    host, home = new_user('touch "$HOME/entered"')
    known = key and f"[127.0.0.1]:{server.port} {(server.root / f'{key}.pub').read_text()}"
    (tmp_path / "known_hosts").write_text(known or "")
    server.configure_client(f"UserKnownHostsFile {tmp_path}/known_hosts")
    with pytest.raises(ContainerError, match=f"The host's key is {cause}"):
        over_ssh(host).open()
    assert (tmp_path / "known_hosts").read_text() == (known or "")
    assert os.listdir(home) == []


@pytest.mark.parametrize("jump", [False, True])
def test_nobody_is_asked_for_a_password(server, new_user, tmp_path, monkeypatch, jump):
    host, _ = new_user()
    route = f"Host box\nHostName 127.0.0.1\nPort {server.port}\nProxyJump {host}"
    write_script(tmp_path / "ask", f"touch {tmp_path}/asked")
    monkeypatch.setenv("SSH_ASKPASS", str(tmp_path / "ask"))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    server.configure_client(f"PubkeyAuthentication no\n{route if jump else 'LogLevel QUIET'}")
    with pytest.raises(ContainerError, match=r"(?s)Permission denied.*log in with a key"):
        over_ssh("box" if jump else host).open()
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize(
    "login",
    [
        "echo Welcome",
        "printf Welcome",
        "yes Welcome | head -n 9999",
        "printf 'Welcome? '; cat >/dev/null",
    ],
)
def test_a_login_script_that_prints_is_named(new_user, login):
    host, home = new_user(login)
    with pytest.raises(ContainerError, match=r"login script .* 'Welcome"):
        over_ssh(host).open()
    expect_nothing_left(home)


def test_a_login_script_may_print_on_standard_error(new_user):
    assert answer_of(new_user("yes Welcome | head -n 100 >&2")[0]) == "42\n"


def test_an_account_without_a_shell_is_refused_in_its_words(new_user):
    with pytest.raises(ContainerError, match="account is currently not available"):
        over_ssh(new_user(shell="/usr/sbin/nologin")[0]).open()


def host_that_says(new_user, uname):
    host, home = new_user('PATH="$HOME:$PATH"')
    write_script(home / "uname", f"echo {uname}")
    return host


@pytest.mark.parametrize(
    ("uname", "cause"),
    [("Darwin arm64", "runs Darwin arm64, and a sandbox needs Linux"), ("Linux s390x", "s390x")],
)
def test_another_kind_of_machine_is_refused(new_user, uname, cause):
    with pytest.raises(ContainerError, match=cause):
        over_ssh(host_that_says(new_user, uname)).open()


def test_the_agent_is_chosen_by_the_far_machines_cpu(new_user, tmp_path):
    """The real agent, under the other CPU's name, shows which file was sent."""
    for name in ("llm-sandbox", "llm-sandbox-agent", "llm-sandbox-cleaner"):
        shutil.copy(PACKAGE / name, tmp_path)
    host = host_that_says(new_user, f"Linux {OTHER_CPU}")
    argv = [tmp_path / "llm-sandbox", "exec", "--ssh-host", host, "echo", "42"]
    refused = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    wanted = tmp_path / f"llm-sandbox-agent-{OTHER_CPU}"
    assert f"there is no '{wanted}'; install a wheel" in refused.stderr
    shutil.copy(PACKAGE / "llm-sandbox-agent", wanted)
    assert subprocess.check_output(argv, stdin=subprocess.DEVNULL) == b"42\n"


@contextlib.contextmanager
def relay(server, most_bytes=1 << 40):
    """Has ssh connect through us, for so many bytes. Yields a function that cuts the connection."""
    cut = threading.Event()

    def carry():
        near, left = listener.accept()[0], most_bytes
        with near, socket.create_connection(("127.0.0.1", server.port)) as far:
            while left > 0 and not cut.is_set():
                for source in select.select([near, far], [], [], 0.01)[0]:
                    data = source.recv(1 << 16)
                    (far if source is near else near).sendall(data)
                    left = left - len(data) if data else 0

    with socket.create_server(("127.0.0.1", 0)) as listener:
        alias = f"HostKeyAlias [127.0.0.1]:{server.port}"
        server.configure_client(f"Port {listener.getsockname()[1]}\n{alias}")
        threading.Thread(target=carry, daemon=True).start()
        yield cut.set


def test_a_connection_that_drops_during_a_call(server, new_user):
    _, home = new_user(ordinary=True)
    others = descendants(server.pid)
    with relay(server) as cut, over_ssh(f"{home.name}@127.0.0.1", storage_dir=".") as session:
        processes = descendants(server.pid) - others
        with pytest.raises(ContainerError, match=r"connection to '\S+' is gone"):
            session.execute_command("echo; sleep 100", on_stdout=lambda _: cut())
        expect_nothing_left(home, processes)


def test_a_connection_that_drops_while_the_agent_is_sent(server, new_user):
    _, home = new_user()
    before = home.stat().st_mtime_ns
    with relay(server, 200_000), pytest.raises(ContainerError, match=r"connection to .* is gone"):
        over_ssh(f"{home.name}@127.0.0.1").open()
    wait_until(lambda: home.stat().st_mtime_ns != before, "the agent has begun to arrive")
    expect_nothing_left(home)


def with_name(pids, name):
    """Those of a name, with each parent before its children."""
    return outermost_first(pids & processes_named(name))


CALLER = """
import os, sys
from llm_sandbox import LocalSandboxConfig, SandboxSession
config = LocalSandboxConfig(storage_dir=".")
with SandboxSession("native", ssh_host=sys.argv[1], sandbox_config=config) as session:
    if os.fork() == 0:  # it keeps a copy of the stream
        os.close(2)
        sys.stdin.read()
        os._exit(0)
    session.execute_command("echo; sleep 100", on_stdout=lambda _: print(flush=True))
"""


@pytest.mark.parametrize("victim", ["caller", "ssh", "sshd", "first process", "monitor"])
def test_nothing_is_left_after_the_killing_of_the(server, new_user, victim):
    host, home = new_user(ordinary=True)
    others = descendants(server.pid)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = [sys.executable, "-c", CALLER, host]
    with subprocess.Popen(argv, env=caller_environment(), **pipes) as caller:
        assert caller.stdout.readline() == b"\n"
        far = {pid for pid in descendants(server.pid) - others if is_running(pid)}
        (ssh,) = with_name(descendants(caller.pid), "ssh")
        first, monitor, *_ = with_name(far, "llm-sandbox")
        pids = {"caller": caller.pid, "ssh": ssh, "first process": first, "monitor": monitor}
        assert os.listdir(home)
        os.kill(pids.get(victim) or with_name(far, "sshd")[-1], signal.SIGKILL)
        expect_nothing_left(home, {ssh, *far})
        assert victim == "caller" or b"ContainerError" in caller.stderr.read()


def test_the_command_runs_there(new_user):
    host, _ = new_user()
    code = "import sys; print(sys.base_prefix, input())"
    variables = {**os.environ, "_LLM_SANDBOX_PYTHON": "/absent/python"}
    printed = stdout_of("run", "--ssh-host", host, "-c", code, input=b"hi\n", env=variables)
    assert printed == b"/usr hi\n"


def test_doctor_examines_a_host_and_does_not_pester_one_that_refuses(server, new_user):
    host, home = new_user('echo >>"$HOME/logins"; echo Welcome')
    done = call("doctor", "--backend", "native", "--ssh-host", host)
    assert (done.returncode, (home / "logins").read_text()) == (1, "\n")
    assert b"FAILED: a login script" in done.stdout
    flags = ["--json", "--backend", "native", "--lang", "bash", "--ssh-host", new_user()[0]]
    assert json.loads(stdout_of("doctor", *flags))["backends"]["native"]["status"] == "ok"


def test_the_script_that_checks_a_host(new_user):
    def check(host):
        argv = [sys.executable, ROOT / "scripts/check-host.py", "--ssh-host", host]
        done = subprocess.run(argv, env=caller_environment(), capture_output=True, text=True)
        return done.returncode, re.findall(r" (ok|FAILED)\b", done.stdout), done.stdout

    status, verdicts, table = check(new_user(ordinary=True)[0])
    assert (status, set(verdicts)) == (0, {"ok"}), table
    assert len(verdicts) > 8
    assert check(new_user("echo Welcome")[0])[:2] == (1, ["FAILED"])
