"""Each limit holds, says so truthfully, and leaves the session usable. All loads are bounded."""

import os

import pytest
from probes import child_cgroup, evaluate, own_cgroup, require_cgroup

from llm_sandbox import ContainerError, SandboxTimeoutError
from support import output_of, require, require_program

MIB = 1 << 20
SPIN = "import time\nwhile time.process_time() < {}: pass"
FORK_40 = """
import os, time
for _ in range(40):
    if os.fork() == 0:
        time.sleep(30)
        os._exit(0)
"""
DEEP_SHELL = ["bash", "-c", "down() { (($1)) && down $(($1 - 1)); :; }; down 1000"]

PER_PROCESS = [
    ("memory_limit_bytes", 200 * MIB, "bytearray(256 << 20)", "exited"),
    ("cpu_time_limit", 0.3, SPIN.format(0.9), "cpu_limit"),
    ("file_size_limit", MIB, "open('/tmp/big', 'wb').write(bytes(2 << 20))", "exited"),
    ("open_files_limit", 32, "[open('/dev/null') for _ in range(64)]", "exited"),
    ("process_limit", 20, FORK_40, "exited"),
]


def assert_still_works(session):
    result = session.run("print(open('kept').read())")
    assert (output_of(result), result.hint) == ("safe\n", None)


@pytest.mark.parametrize(
    ("option", "value", "code", "termination"), PER_PROCESS, ids=[row[0] for row in PER_PROCESS]
)
def test_a_limit_that_is_hit_is_named(
    local_backend, open_session, option, value, code, termination
):
    output_of(open_session(local_backend).run(code))
    session = open_session(local_backend, **{option: value})
    session.write_file("kept", "safe")
    result = session.run(code)
    assert not result.success()
    assert result.termination == termination
    assert option in result.hint
    assert_still_works(session)


def test_a_limit_that_is_not_hit_is_not_blamed(local_backend, open_session):
    session = open_session(local_backend, **{row[0]: row[1] for row in PER_PROCESS})
    for code, termination in (
        ("1 / 0", "exited"),
        ("raise SystemExit(137)", "exited"),
        ("import os; os.kill(os.getpid(), 9)", "signal"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGXCPU)", "signal"),
    ):
        result = session.run(code)
        assert (result.termination, result.hint) == (termination, None), code


def test_the_kernels_cpu_signal_counts_when_it_comes_early(open_session):
    """It does on a busy machine. Here the program sends it."""
    code = "import signal, time\nwhile time.process_time() < 0.3: pass\n"
    session = open_session("native", cpu_time_limit=0.5)
    assert session.run(code + "signal.raise_signal(signal.SIGXCPU)").termination == "cpu_limit"


def test_the_payload_cannot_lift_its_limits(local_backend, open_session):
    session = open_session(
        local_backend,
        memory_limit_bytes=500 * MIB,
        file_size_limit=MIB,
        open_files_limit=32,
        stack_limit_bytes=2 * MIB,
    )
    names = ("AS", "FSIZE", "NOFILE", "STACK", "CORE")
    hard = evaluate(
        session, f"[resource.getrlimit(getattr(resource, 'RLIMIT_' + n))[1] for n in {names}]"
    )
    assert hard[:4] == [500 * MIB, MIB, 32, 2 * MIB]
    assert hard[4] <= 1  # no core file, and with 1 no core handler on the host either


def test_the_cpu_limit_cannot_be_ignored(local_backend, open_session):
    session = open_session(local_backend, cpu_time_limit=0.3)
    deaf = (
        "import signal\nfor n in signal.SIGXCPU, signal.SIGPROF: signal.signal(n, signal.SIG_IGN)\n"
    )
    result = session.run(deaf + SPIN.format(5))
    assert result.termination == "cpu_limit"
    assert 0.29 <= result.cpu_time < 1


def test_a_child_at_the_cpu_limit_is_named(local_backend, open_session):
    session = open_session(local_backend, cpu_time_limit=0.5)
    result = session.execute_command(["sh", "-c", 'python -c "$0"; exit $?', SPIN.format(5)])
    assert "cpu_time_limit" in result.hint


def test_the_sessions_time_limit_is_named(local_backend, open_session):
    with pytest.raises(SandboxTimeoutError, match="session_timeout"):
        open_session(local_backend, session_timeout=1).execute_command("sleep 30")


def test_the_stack_limit(local_backend, open_session):
    output_of(open_session(local_backend, stack_limit_bytes=64 * MIB).execute_command(DEEP_SHELL))
    result = open_session(local_backend, stack_limit_bytes=MIB // 4).execute_command(DEEP_SHELL)
    assert (result.termination, result.exit_code) == ("signal", 139)
    assert "stack_limit_bytes" in result.hint


def test_the_process_limit_is_each_sessions_own(local_backend, open_session):
    first, second = (open_session(local_backend, process_limit=60) for _ in range(2))
    results = []

    def meanwhile(_):
        results.append(second.run(FORK_40))
        first.cancel()

    first.run(FORK_40 + "os.write(1, b'.'); time.sleep(30)", on_stdout=meanwhile)
    output_of(results[0])


def test_payloads_are_the_first_to_go_when_memory_runs_out(local_session):
    assert evaluate(local_session, "open('/proc/self/oom_score_adj').read()") == "1000\n"


@pytest.mark.parametrize(
    "fill",
    ["open('/tmp/big', 'wb').write(bytes(16 << 20))", "open('big', 'wb').write(bytes(16 << 20))"],
    ids=["tmp", "workspace"],
)
def test_a_full_disk(local_backend, open_session, fill):
    output_of(open_session(local_backend).run(fill))
    session = open_session(local_backend, disk_limit_bytes=8 * MIB)
    session.write_file("kept", "safe")
    result = session.run(fill)
    assert "No space left" in result.stderr
    assert "disk_limit_bytes" in result.hint
    output_of(session.run("import os; os.system('rm -f big /tmp/big')"))
    assert_still_works(session)


def test_a_full_disk_is_blamed_only_where_it_may_be_the_cause(local_backend, open_session):
    session = open_session(local_backend, disk_limit_bytes=8 * MIB, memory_limit_bytes=256 * MIB)
    quietly = "import os; os.system('head -c 16M /dev/zero >big 2>/dev/null')"
    for result in (*session.run_cases(quietly, ["", ""]), session.run(quietly)):
        assert result.success()
        assert "disk_limit_bytes" in result.hint
    assert session.run("print(1)").hint is None
    assert "memory_limit_bytes" in session.run("bytearray(1 << 30)").hint
    assert "disk_limit_bytes" in session.execute_command("head -c 1M /dev/zero >more; true").hint
    assert "disk_limit_bytes" in session.execute_command("head -c 1M /dev/zero >more 2>&-").hint


def test_every_memory_backed_directory_is_capped(local_backend, open_session):
    session = open_session(local_backend, disk_limit_bytes=8 * MIB)
    for place in ("/dev/shm", "/tmp", "."):
        size, inodes = evaluate(
            session, f"[(s := os.statvfs({place!r})).f_blocks * s.f_frsize, s.f_files]"
        )
        assert 0 < size <= 9 * MIB
        assert inodes > 0


TWO_HOGS = """
import os, time
reader, writer = os.pipe()
if os.fork() == 0:
    held = b"x" * (60 << 20)
    os.write(writer, b".")
    time.sleep(30)
os.close(writer)
os.read(reader, 1)
held = b"y" * (120 << 20)
"""


def number_in(cgroup, v2_name, v1_name):
    return int((cgroup / (v2_name if (cgroup / v2_name).exists() else v1_name)).read_text())


def test_total_memory_covers_the_tree(local_backend, open_session):
    parent = require_cgroup("memory")
    before = set(parent.glob("llm-sandbox.*"))
    output_of(open_session(local_backend, total_memory_bytes=300 * MIB).run(TWO_HOGS))
    session = open_session(local_backend, total_memory_bytes=160 * MIB)
    made = set(parent.glob("llm-sandbox.*")) - before
    session.write_file("kept", "safe")
    result = session.run(TWO_HOGS)
    assert result.termination == "memory_limit"
    assert "total_memory_bytes" in result.hint
    assert_still_works(session)
    assert session.run("import os; os.kill(os.getpid(), 9)").termination == "signal"
    session.close()
    assert [path for path in made if not path.exists()]


def test_a_kill_at_the_memory_limit_is_blamed_on_one_command(local_backend, open_session):
    require_cgroup("memory")
    session = open_session(local_backend, total_memory_bytes=100 * MIB)
    bystander = session.start("read go; exit 137")
    hog = ["python3", "-c", "b'x' * (200 << 20)"]
    assert session.execute_command(hog).termination == "memory_limit"
    assert session.start(hog).wait().termination == "memory_limit"
    bystander.close_stdin()
    assert (bystander.wait().termination, bystander.wait().hint) == ("exited", None)


def test_files_cannot_use_up_total_memory_for_good(local_backend, open_session):
    require_cgroup("memory")
    session = open_session(local_backend, total_memory_bytes=64 * MIB)
    session.write_file("kept", "safe")
    result = session.execute_command("head -c 100000000 /dev/zero > big")
    assert result.success() or "total_memory_bytes" in result.hint  # on disk, or in memory
    assert output_of(session.run("bytearray(8 << 20); print(open('kept').read())")) == "safe\n"


def test_a_compiler_is_bounded_apart_from_the_run(local_backend, open_session):
    parent = require_cgroup("memory")
    require_program("gcc")
    name = f"test-{os.getpid()}"
    with child_cgroup(parent / name, open_session, local_backend) as own:
        limits = {"total_memory_bytes": 16 * MIB, "cgroup_parent": name}
        with open_session(local_backend, lang="c", **limits) as session:
            sixteenfold = "".join(f"#define M{n + 1} {f'M{n} ' * 16}\n" for n in range(4))
            code = f"#define M0 1,1,1,1,\n{sixteenfold} int a[] = {{M4}}; int main(void) {{}}"
            output_of(session.run(code))
            (tools,) = own.glob("*-tools")
            assert number_in(tools, "memory.max", "memory.limit_in_bytes") == 2048 * MIB
            assert number_in(tools, "memory.current", "memory.usage_in_bytes") > 0


def test_cpus_slows_the_tree(local_backend, open_session):
    require_cgroup("cpu")
    result = open_session(local_backend, cpus=0.2).run(SPIN.format(0.3))
    output_of(result)
    assert result.cpu_time / result.wall_time < 0.3  # a busier machine only lowers this


def test_cgroup_parent(local_backend, open_session):
    path = require_cgroup("memory") / f"test-{os.getpid()}"
    with (
        child_cgroup(path, open_session, local_backend),
        open_session(local_backend, total_memory_bytes=99 * MIB, cgroup_parent=str(path)),
    ):
        runs = min(path.glob("llm-sandbox.*"))
        assert number_in(runs, "memory.max", "memory.limit_in_bytes") == 99 * MIB


def test_a_missing_cgroup_parent_is_an_error_with_the_remedy(local_backend, open_session):
    with pytest.raises(ContainerError, match=r"no-such-cgroup.*systemd-run .*Delegate=yes"):
        open_session(local_backend, total_memory_bytes=99 * MIB, cgroup_parent="no-such-cgroup")


def test_without_a_cgroup_of_ones_own_the_error_has_the_remedy(local_backend, open_session):
    require(not os.access(own_cgroup("memory"), os.W_OK), "a user without a cgroup", optional=True)
    with pytest.raises(ContainerError, match="systemd-run --user --scope -p Delegate=yes"):
        open_session(local_backend, total_memory_bytes=99 * MIB)
