"""Pools: clean leases, limits, exhaustion, dead members and threads."""

import asyncio
import contextlib
import dataclasses
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from llm_sandbox import (
    AsyncSandboxSession,
    CommandFailedError,
    InteractiveSandboxSession,
    MissingDependencyError,
    RestrictedModule,
    SandboxSession,
    SandboxTimeoutError,
    SecurityPolicy,
    SecurityViolationError,
)
from llm_sandbox.pool import (
    ContainerState,
    PoolClosedError,
    PoolConfig,
    PoolExhaustedError,
    create_pool_manager,
)
from support import (
    CONTAINER_BACKENDS,
    ROOT,
    caller_argv,
    caller_environment,
    descendants,
    is_running,
    new_marker,
    nothing_leaks,
    output_of,
    package_index,
    parents,
    processes_with,
    run_caller,
    session_keywords,
    wait_until,
)

pytestmark = pytest.mark.every_backend


@pytest.fixture
def open_pool():
    """`open_pool(backend, **keywords)`: those of a session and the fields of PoolConfig."""
    with contextlib.ExitStack() as pools:

        def opened(backend="native", **keywords):
            names = {field.name for field in dataclasses.fields(PoolConfig)}
            fields = {name: keywords.pop(name) for name in names & keywords.keys()}
            config = PoolConfig(**{"max_pool_size": 1, **fields})
            keywords = session_keywords(backend, **keywords)
            return pools.enter_context(create_pool_manager(config=config, **keywords))

        yield opened


@pytest.fixture
def index(tmp_path):
    """The keywords of a pool that can install the package `answer`."""
    with package_index.serving("python", tmp_path / "index") as keywords:
        yield {"env_vars": keywords["env"], "network": "host"}


def counts(pool):
    states = pool.get_stats()["state_counts"]
    return states["idle"], states["busy"]


def children():
    """The agents of local sandboxes are this process's own children."""
    return {pid for pid, parent in parents().items() if parent == os.getpid()}


@pytest.fixture
def agents():
    """Returns the agents that have been started since the test began and are still there."""
    before = children()
    return lambda: children() - before


def use(pool):
    with SandboxSession(pool=pool) as session:
        assert output_of(session.run("print(1)")) == "1\n"


LEAVE_TRACES = """
import os, socket, subprocess, sys
for place in (".", "/tmp", os.environ["HOME"], "/dev/shm"):
    open(os.path.join(place, "trace"), "w").close()
os.mkdir("locked", 0)
os.chmod(".", 0o701)
server = socket.create_server(("127.0.0.1", 8123))
named = socket.socket(socket.AF_UNIX)
named.bind("\\0trace")
sleeper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", MARKER],
                           start_new_session=True, pass_fds=[server.fileno(), named.fileno()])
os.environ["TRACE"] = variable = "1"
"""
FIND_TRACES = """
import glob, os, socket
def is_taken(family, address):
    with socket.socket(family) as probe:
        try:
            probe.bind(address)
        except OSError:
            return True
found = {
    "workspace": os.path.exists("trace"),
    "mode": os.stat(".").st_mode & 0o777 == 0o701,
    "tmp": os.path.exists("/tmp/trace"),
    "home": os.path.exists(os.environ["HOME"] + "/trace"),
    "shm": os.path.exists("/dev/shm/trace"),
    "port": is_taken(socket.AF_INET, ("127.0.0.1", 8123)),
    "socket": is_taken(socket.AF_UNIX, "\\0trace"),
    "process": any(MARKER in open(p).read() for p in glob.glob("/proc/[0-9]*/cmdline")),
    "environment": "TRACE" in os.environ,
    "variable": "variable" in globals(),
}
print(*(name for name in found if found[name]))
"""


def test_a_lease_finds_no_trace_of_the_last(backend, open_pool):
    marker = f"MARKER = {new_marker()!r}\n"
    pool = open_pool(backend, **({} if backend == "kubernetes" else {"network": "none"}))
    with InteractiveSandboxSession(pool=pool, kernel_type="python") as first:
        output_of(first.run(marker + LEAVE_TRACES))
        assert len(output_of(first.run(marker + FIND_TRACES)).split()) == 10
    with InteractiveSandboxSession(pool=pool, kernel_type="python") as second:
        assert second.list_files() == []
        assert output_of(second.run(marker + FIND_TRACES)) == "\n"
    with SandboxSession(pool=pool) as third:
        assert output_of(third.run(marker + FIND_TRACES)) == "\n"


def test_a_local_member_is_used_again(local_backend, open_pool, agents):
    pool = open_pool(local_backend)
    use(pool)
    first = agents()
    use(pool)
    assert len(first) == (2 if local_backend == "ssh" else 1)  # ssh, and its cleaner
    assert agents() == first


def test_a_container_is_replaced_in_the_background(container_backend, open_pool):
    pool = open_pool(container_backend)
    with SandboxSession(pool=pool) as session:
        first = session.container.id
    wait_until(lambda: counts(pool) == (1, 0), "the replacement is ready", timeout=120)
    with SandboxSession(pool=pool) as session:
        assert session.container.id != first


def test_a_command_that_is_running_ends_with_its_lease(local_backend, open_pool):
    pool, marker = open_pool(local_backend), new_marker()
    with ThreadPoolExecutor() as threads:
        with SandboxSession(pool=pool) as session:
            script = "while :; do echo x; : > file; done"
            running = threads.submit(session.execute_command, ["sh", "-c", script, marker])
            wait_until(lambda: processes_with(marker), "the command runs")
        assert not processes_with(marker)
        assert running.result().termination == "cancelled"
    with SandboxSession(pool=pool) as session:
        assert output_of(session.execute_command("ls -A")) == ""


def test_a_compiled_program_is_not_kept(open_pool):
    pool = open_pool(lang="c")
    for _ in range(2):
        with SandboxSession(pool=pool) as session:
            assert session.run("int main(void) { return 3; }").exit_code == 3


ANSWER = "import answer; print(answer.value)"
VANDALISE = """
import answer, os
try:
    os.chmod(answer.__file__, 0o666)
    open(answer.__file__, "w").write("value = 0")
except OSError:
    pass
"""


def test_a_leases_packages_go_with_it(local_backend, open_pool, index):
    pool = open_pool(local_backend, **index)
    with SandboxSession(pool=pool, libraries=["answer"]) as session:
        assert output_of(session.run(ANSWER)) == "42\n"
    with pytest.raises(CommandFailedError, match="absent"):
        SandboxSession(pool=pool, libraries=["absent"]).open()
    with SandboxSession(pool=pool) as session:
        assert "ModuleNotFoundError" in session.run(ANSWER).stderr


def test_a_pools_packages_are_installed_once_and_stay_as_they_are(
    local_backend, open_pool, index, tmp_path
):
    pool = open_pool(local_backend, libraries=["answer"], **index)
    (tmp_path / "index/answer" / package_index.wheel()[0]).unlink()
    with SandboxSession(pool=pool) as session:
        output_of(session.run(VANDALISE))
        assert output_of(session.run(ANSWER)) == "42\n"
        session.install(["answer==0.9"])
        assert output_of(session.run(ANSWER)) == "41\n"
    with SandboxSession(pool=pool) as session:
        assert output_of(session.run(ANSWER)) == "42\n"
        assert output_of(session.execute_command("answer")) == "42\n"


def test_a_pools_policy_holds_for_its_libraries_and_its_leases(open_pool, index):
    policy = SecurityPolicy(restricted_modules=[RestrictedModule("answer", "too good", 3)])
    with pytest.raises(SecurityViolationError, match="answer"):
        open_pool(libraries=iter(["Answer==0.9"]), security_policy=policy, **index)
    pool = open_pool(security_policy=policy, **index)
    with pytest.raises(SecurityViolationError, match="answer"):
        SandboxSession(pool=pool, libraries=["answer"]).open()


def test_a_pools_packages_can_be_preloaded(open_pool, index):
    pool = open_pool(libraries=["answer"], preload=("answer",), **index)
    with SandboxSession(pool=pool) as session:
        result = session.run(ANSWER)
    assert (result.stdout, result.warm) == ("42\n", True)


@pytest.mark.backends("docker", "podman")
def test_a_pools_packages_reach_each_container(container_backend, open_pool, tmp_path):
    name, content = package_index.wheel()
    (tmp_path / name).write_bytes(content)
    tmp_path.chmod(0o755)
    pool = open_pool(
        container_backend,
        libraries=["answer"],
        env_vars={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels"},
        runtime_configs={"volumes": {str(tmp_path): {"bind": "/wheels", "mode": "ro"}}},
    )
    (tmp_path / name).unlink()
    for _ in range(2):
        with SandboxSession(pool=pool) as session:
            assert output_of(session.run(ANSWER)) == "42\n"
            output_of(session.run(VANDALISE))


def test_packages_outlast_the_pool_for_a_lease_that_is_open(open_pool, index, tmp_path):
    storage = tmp_path / "storage"
    storage.mkdir()
    pool = open_pool(libraries=["answer"], storage_dir=str(storage), **index)
    with SandboxSession(pool=pool) as session:
        pool.close()
        assert output_of(session.run(ANSWER)) == "42\n"
    assert not list(storage.iterdir())


def test_a_pool_that_cannot_start_says_why_and_leaves_nothing(open_pool, index):
    with nothing_leaks(), pytest.raises(MissingDependencyError):
        open_pool("native", min_pool_size=2, max_pool_size=2, python_executable="/absent/python")
    with pytest.raises(CommandFailedError, match="absent"):
        open_pool(libraries=["absent"], **index)


def test_a_failed_start_frees_its_seat(open_pool):
    pool = open_pool(python_executable="/absent/python", exhaustion_strategy="fail_fast")
    for _ in range(2):
        with pytest.raises(MissingDependencyError):
            use(pool)


@pytest.mark.parametrize("keywords", [{"container_id": "abc"}, {"commit_container": True}])
def test_a_container_that_lasts_cannot_be_pooled(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        create_pool_manager("docker", **keywords)


def test_a_lease_cannot_reshape_the_sandbox(open_pool):
    with pytest.raises(ValueError, match="give it to the pool"):
        SandboxSession(pool=open_pool(), workdir="/elsewhere")


def test_a_lease_can_repeat_what_the_pool_was_told(open_pool):
    pool = open_pool(max_memory="1GB", workdir="/work")
    same = {"max_memory": "1GB", "workdir": "/work", "commit_container": False}
    with InteractiveSandboxSession(pool=pool, kernel_type="python", **same) as session:
        assert session.info()["limits"]["data_limit_bytes"] == 1 << 30


def test_a_pools_timeout_holds_for_cells_unless_the_lease_has_its_own(open_pool):
    pool = open_pool(default_timeout=0.1)
    for own, seconds in (({}, 0.1), ({"timeout": 0.2}, 0.2)):
        with InteractiveSandboxSession(pool=pool, kernel_type="python", **own) as session:
            with pytest.raises(SandboxTimeoutError) as caught:
                session.run("import time; time.sleep(20)")
            assert caught.value.timeout_duration == pytest.approx(seconds)


def test_prewarming(backend, open_pool):
    pool = open_pool(backend, min_pool_size=2, max_pool_size=3)
    assert pool.get_stats() == {
        "total_size": 2,
        "max_size": 3,
        "min_size": 2,
        "closed": False,
        "state_counts": {"idle": 2, "busy": 0},
    }
    with SandboxSession(pool=pool):
        assert counts(pool) == (1, 1)


def test_without_prewarming_nothing_starts(open_pool, agents):
    assert counts(open_pool(min_pool_size=1, enable_prewarming=False)) == (0, 0)
    assert not agents()


def test_fail_fast(backend, open_pool):
    pool = open_pool(backend, exhaustion_strategy="fail_fast", acquisition_timeout=0.001)
    with SandboxSession(pool=pool), pytest.raises(PoolExhaustedError, match="max_pool_size"):
        use(pool)
    use(pool)  # a container is still being replaced, which is not exhaustion


def test_temporary(open_pool, agents):
    pool = open_pool(exhaustion_strategy="temporary")
    with SandboxSession(pool=pool):
        with SandboxSession(pool=pool) as extra:
            assert output_of(extra.run("print(1)")) == "1\n"
            assert len(agents()) == 2
        assert len(agents()) == 1
    assert counts(pool) == (1, 0)


def test_waiting_has_a_limit(open_pool):
    pool = open_pool(acquisition_timeout=0.05)
    with SandboxSession(pool=pool), pytest.raises(PoolExhaustedError, match="acquisition_timeout"):
        use(pool)
    use(pool)


def test_waiters_are_served_in_order_and_can_leave(open_pool):
    pool, served = open_pool(), []

    async def wait(number):
        async with AsyncSandboxSession(SandboxSession(pool=pool)):
            served.append(number)

    async def main():
        tasks = []
        with SandboxSession(pool=pool):
            for number in range(4):
                tasks.append(asyncio.create_task(wait(number)))
                await asyncio.sleep(0.2)
            tasks[1].cancel()
            await asyncio.wait([tasks.pop(1)])
        await asyncio.gather(*tasks, wait("newcomer"))

    asyncio.run(main())
    assert served == [0, 2, 3, "newcomer"]


def test_closing_wakes_waiters_and_spares_leases():
    with nothing_leaks():
        pool = create_pool_manager("native", PoolConfig(max_pool_size=1, acquisition_timeout=None))
        with SandboxSession(pool=pool) as session, ThreadPoolExecutor() as threads:
            waiter = threads.submit(use, pool)
            time.sleep(0.1)
            pool.close()
            assert isinstance(waiter.exception(), PoolClosedError)
            assert output_of(session.run("print(1)")) == "1\n"
        with pytest.raises(PoolClosedError):
            use(pool)
        assert pool.get_stats()["closed"]
        assert counts(pool) == (0, 0)
        del pool, session, waiter, threads
        gc.collect()


def test_closing_a_session_ends_every_open_that_is_waiting(open_pool):
    pool = open_pool(acquisition_timeout=None)
    session = SandboxSession(pool=pool)
    with ThreadPoolExecutor() as threads, SandboxSession(pool=pool):
        before = len(os.listdir("/proc/self/task"))
        opens = [threads.submit(session.open) for _ in range(2)]
        # Each has a thread here and one in the library.
        wait_until(lambda: len(os.listdir("/proc/self/task")) >= before + 4, "both have begun")
        time.sleep(0.1)
        threads.submit(session.close).result(timeout=20)
    assert any("cancelled" in str(opening.exception()) for opening in opens)


def test_idle_members_end_down_to_the_minimum(open_pool, agents):
    pool = open_pool(min_pool_size=1, max_pool_size=3, idle_timeout=0.1)
    with SandboxSession(pool=pool), SandboxSession(pool=pool), SandboxSession(pool=pool):
        three = agents()
    wait_until(lambda: len(agents()) == 1, "the spare members have ended")
    time.sleep(0.3)
    assert counts(pool) == (1, 0)
    assert agents() < three


def test_old_members_are_replaced_but_not_during_a_lease(open_pool, agents):
    pool = open_pool(min_pool_size=1, max_container_lifetime=0.3)
    first = agents()
    wait_until(lambda: agents() - first, "the idle member is replaced")
    with SandboxSession(pool=pool) as session:
        leased = agents()
        assert output_of(session.run("import time; time.sleep(0.5); print(1)")) == "1\n"
    wait_until(lambda: not agents() & leased, "the leased member has ended")


def test_members_are_replaced_after_their_uses(open_pool, agents):
    pool, seen = open_pool(max_container_uses=2), []
    for _ in range(4):
        with SandboxSession(pool=pool):
            seen.append(agents())
    assert seen[0] == seen[1] != seen[2] == seen[3]


def test_a_member_that_died_while_idle_is_never_leased(local_backend, open_pool, agents):
    pool = open_pool(local_backend, min_pool_size=2, max_pool_size=2)
    killed = agents()
    assert len(killed) == 2
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, killed)), "they are dead")
    use(pool)


def test_a_member_whose_helpers_died_while_idle_still_serves(open_pool, agents):
    pool = open_pool()
    use(pool)
    (agent,) = agents()
    for pid in descendants(agent):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    use(pool)


def test_the_health_check_replaces_a_dead_member(open_pool, agents):
    pool = open_pool(min_pool_size=1, health_check_interval=0.05)
    (dead,) = agents()
    os.kill(dead, signal.SIGKILL)
    wait_until(lambda: agents() - {dead} and counts(pool) == (1, 0), "it is replaced")


def test_a_member_that_died_in_a_lease_is_replaced(open_pool, agents):
    pool = open_pool()
    with SandboxSession(pool=pool):
        os.kill(agents().pop(), signal.SIGKILL)
    use(pool)


def test_many_threads(backend, open_pool):
    size, leases = (2, 6) if backend in CONTAINER_BACKENDS else (3, 60)
    pool = open_pool(backend, max_pool_size=size, max_container_uses=7, acquisition_timeout=None)
    seats = threading.BoundedSemaphore(size)

    def work(number):
        with SandboxSession(pool=pool) as session:
            assert seats.acquire(blocking=False)
            listing = output_of(session.execute_command(f": > {number}; ls"))
            seats.release()
        return listing

    with ThreadPoolExecutor(12) as threads:
        assert list(threads.map(work, range(leases))) == [f"{n}\n" for n in range(leases)]
    assert counts(pool)[1] == 0


def test_a_forked_child_can_neither_use_nor_close_the_pool():
    script = """
        import os, sys
        from llm_sandbox import SandboxError
        from llm_sandbox.pool import PoolConfig, create_pool_manager
        with create_pool_manager(config=PoolConfig(min_pool_size=1), **KEYWORDS) as pool:
            if not os.fork():
                try:
                    SandboxSession(pool=pool).open()
                except SandboxError as error:
                    print("fork" in str(error))
                sys.exit()
            print(os.wait()[1], pool.get_stats()["total_size"])
            with SandboxSession(pool=pool) as session:
                print(session.run("print(1)").stdout, end="")
    """
    assert run_caller("native", script) == "True\n0 1\n1\n"


def test_a_killed_caller_leaves_nothing(index, tmp_path):
    script = f"""
        from llm_sandbox.pool import PoolConfig, create_pool_manager
        pool = create_pool_manager(
            config=PoolConfig(min_pool_size=2), libraries=["answer"], **KEYWORDS, **{index!r})
        print(flush=True)
        input()
    """
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    with subprocess.Popen(
        caller_argv("native", script),
        env=caller_environment(TMPDIR=str(temporary)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as caller:
        assert caller.stdout.readline() == b"\n"
        processes = descendants(caller.pid)
        assert list(temporary.iterdir())
        caller.kill()
    wait_until(lambda: not any(map(is_running, processes)), "the sandboxes have ended")
    assert not list(temporary.iterdir())


def test_the_grader_example():
    printed = subprocess.check_output(
        [sys.executable, ROOT / "examples/pool_grader.py"], env=caller_environment(), text=True
    )
    assert printed.splitlines() == [
        "right: AC AC AC",
        "reverses letters: AC WA WA",
        "crashes: AC RE WA",
        "never ends: TLE TLE TLE",
        "leaves a file: AC WA WA",
        "looks for it: RE RE RE",
    ]


def test_an_acquired_member_keeps_up_with_the_pool(open_pool):
    pool = open_pool(exhaustion_strategy="fail_fast", max_container_uses=3)
    before = time.time()
    member = pool.acquire()
    assert (member.state, member.use_count, member.container) == (ContainerState.BUSY, 1, None)
    assert before <= member.created_at <= member.last_used_at <= time.time()
    assert (member.is_available(), member.get_idle_time()) == (False, 0)
    with pytest.raises(PoolExhaustedError):
        SandboxSession(pool=pool).open()

    before = time.time()
    pool.release(member)
    assert member.is_available() and member.created_at < before <= member.last_used_at
    assert 0 < member.get_idle_time() <= time.time() - before
    with SandboxSession(pool=pool) as session:
        pool.release(member)
        assert (member.state, member.use_count) == (ContainerState.BUSY, 2)
        assert session.info()["pool_member"] == member.container_id

    last = pool.acquire()
    assert (last.container_id, last.created_at) == (member.container_id, member.created_at)
    pool.release(last)
    assert (last.state, last.use_count) == (ContainerState.REMOVING, 3)
    assert pool.acquire().container_id != member.container_id


def test_an_acquired_member_is_leased_until_its_own_pool_releases_it(open_pool):
    pool = open_pool(max_pool_size=2, acquisition_timeout=0.05)
    pool.acquire()
    member = pool.acquire()
    for stranger in (member, None):
        with pytest.raises(ValueError, match="this pool"):
            open_pool().release(stranger)
    with pytest.raises(PoolExhaustedError):
        pool.acquire()
    pool.close()
    with pytest.raises(PoolClosedError):
        pool.acquire()
    pool.release(member)
    assert pool.get_stats()["state_counts"] == {"idle": 0, "busy": 1}


def test_a_dropped_pool_ends_what_was_acquired():
    with nothing_leaks():
        pool = create_pool_manager("native")
        pool.acquire()
        del pool


@pytest.mark.backends("docker")
def test_an_acquired_container_can_be_entered(container_backend, open_pool):
    pool = open_pool(container_backend)
    member = pool.acquire()
    assert member.container.id == member.container_id
    with SandboxSession(container_backend, container_id=member.container_id) as session:
        assert output_of(session.run("print(42)")) == "42\n"
    pool.release(member)
    assert member.state is ContainerState.REMOVING
