"""Faster compilation gives what the plain way gives, from a cache that no payload can touch."""

import fcntl
import os
import re
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import pytest

from llm_sandbox import SandboxSession
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import (
    compilers,
    descendants,
    new_marker,
    output_of,
    processes_named,
    processes_with,
    require_program,
    run_caller,
    wait_until,
)
from support.compilers import await_makers, cache_path

# It stands in for g++, to make entries in no time. A precompiled header is then its own text,
# which the real g++ reads instead, and by which a program can tell that it was given one.
STAND_IN = """#!/bin/sh
case "$*" in
*c++-header*) while [ "$1" != -o ]; do shift; done
    echo "#define CACHED {version}" >> "${{2%.gch}}"; echo "{prefix}/include/a.h" ;;
*-fuse-ld=gold*) exit 1 ;;
*) exec {real} "$@" ;;
esac
"""
TELLS_CACHED = """
#ifndef CACHED
#define CACHED 0
#endif
int main() { return CACHED; }
"""
USES_VECTOR = "#include <vector>" + TELLS_CACHED


def seen(result):
    stderr = re.sub(r"/tmp/cc\w+\.o", "a random name", result.stderr)
    return result.termination, result.exit_code, result.stdout, stderr


class StandIn:
    """A toolchain with a cache of its own."""

    def __init__(self, prefix):
        self.prefix, self.real, self.runs = prefix, os.path.realpath("/usr/bin/g++"), 0
        (prefix / "bin").mkdir()
        (prefix / "include").mkdir()
        (prefix / "include/a.h").write_text("")
        self.install(1)

    def install(self, version):
        program = self.prefix / "bin/g++"
        program.write_text(STAND_IN.format(version=version, prefix=self.prefix, real=self.real))
        program.chmod(0o755)

    def cached(self, session, code=USES_VECTOR):
        """Compile anew. Return the version of the header that the program got, or 0."""
        self.runs += 1
        result = session.run(f"{code}// {self.runs}")
        assert (result.termination, result.stderr) == ("exited", ""), result
        return result.exit_code

    def fill(self, session):
        assert self.cached(session) == 0
        await_makers()
        return self.cached(session)


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    require_program("g++")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as prefix:
        os.chmod(prefix, 0o755)
        monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield StandIn(Path(prefix))
        await_makers()


@pytest.mark.backends("native", "bubblewrap", "nsjail")
def test_the_cache_is_read_only_and_can_be_deleted_below_a_session(
    open_session, local_backend, stand_in
):
    if local_backend == "ssh":
        pytest.skip("a far machine compiles the plain way")
    session = open_session(local_backend, lang="cpp")
    assert stand_in.fill(session) == 1
    assert cache_path().stat().st_mode & 0o077 == 0
    assert "CACHED" in output_of(session.execute_command("cat /.sandbox/cache/*/vector.h"))
    for change in ("echo >> */vector.h", "mkdir new", "chmod 777 *", "rm */vector.h"):
        assert not session.execute_command(f"cd /.sandbox/cache && {change}").success()
    shutil.rmtree(cache_path().parent)
    assert [stand_in.cached(session) for _ in range(2)] == [0, 0]
    assert stand_in.fill(open_session(local_backend, lang="cpp")) == 1


def test_an_entry_that_goes_while_it_is_in_use_costs_only_time(open_session, stand_in):
    session = open_session("native", lang="cpp")
    assert stand_in.fill(session) == 1
    (header,) = cache_path().glob("ready/*/vector.h")
    # As the compiler finds it, if it goes after the library has looked.
    header.write_text('#include "gone.h"\n')
    assert stand_in.cached(session) == 0


def test_an_upgrade_is_never_served_from_the_old_entry(open_session, stand_in):
    session = open_session("native", lang="cpp")
    assert stand_in.fill(session) == 1
    stand_in.install(2)
    assert stand_in.fill(session) == 2
    (stand_in.prefix / "include/a.h").write_text("// Only a header is new.")
    assert stand_in.cached(session) == 0
    assert not compilers.makers()  # it was made a moment ago
    for asked in cache_path().glob("asked/*"):
        os.utime(asked, (0, 0))
    assert stand_in.fill(session) == 2


def test_a_source_gets_only_headers_that_it_begins_with(open_session, stand_in):
    session = open_session("native", lang="cpp")
    assert stand_in.fill(session) == 1
    for start, expected in {
        "\ufeff/* a\r\n*/ // b\r\n #  include<stdio.h>\r\n#include <vector> // c\r": 1,
        "#include <stdio.h>": 0,
        "/*\n#include <vector>\n*/": 0,
        "// a *\\ \n#include <vector>": 0,
        '/* *\\\n/ const char *s = R"( */\n#include <vector>\n)";': 0,
        "#if 0\n#include <vector>\n#endif": 0,
        "#define _GLIBCXX_ASSERTIONS\n#include <vector>": 0,
        "#include <unistd.h>\n#include <vector>": 0,
    }.items():
        assert stand_in.cached(session, start + TELLS_CACHED) == expected, start


def test_options_that_could_change_a_header_turn_the_cache_off(open_session, stand_in, tmp_path):
    assert stand_in.fill(open_session("native", lang="cpp")) == 1
    usual = ["-O2", "-std=c++17"]
    assert stand_in.cached(open_session("native", lang="cpp", compile_flags=[*usual, "-Wall"])) == 1
    tmp_path.chmod(0o755)
    for keywords in (
        {"warm": False},
        {"compile_flags": [*usual, "-I."]},
        {"compile_flags": [*usual, "-fno-rtti"]},
        {"env_vars": {"CPLUS_INCLUDE_PATH": "/sandbox"}},
        {"read_only_mounts": {"/usr/include/rpc": str(tmp_path)}},
    ):
        assert stand_in.cached(open_session("native", lang="cpp", **keywords)) == 0, keywords
    assert len(list(cache_path().glob("asked/*"))) == 1


def test_a_cache_that_others_can_write_is_not_used(open_session, stand_in):
    assert stand_in.fill(open_session("native", lang="cpp")) == 1
    cache_path().chmod(0o777)
    assert stand_in.cached(open_session("native", lang="cpp")) == 0


def test_a_writable_mount_over_the_cache_turns_it_off(
    open_session, stand_in, tmp_path, monkeypatch
):
    def mounting(directory):
        return open_session("native", lang="cpp", writable_mounts={"/out": str(directory)})

    earlier = open_session("native", lang="cpp")
    assert stand_in.fill(earlier) == 1
    (tmp_path / "cache/pip").mkdir()
    (tmp_path / "link").symlink_to("cache")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    with pytest.raises(ValueError, match="cache of compilers"):
        mounting(tmp_path / "link")
    (tmp_path / "home").mkdir()
    with pytest.raises(ValueError, match="not a home directory"):
        mounting(tmp_path)
    assert stand_in.cached(mounting(tmp_path / "cache/pip")) == 1

    shutil.copytree(cache_path(), tmp_path / "cache/planted")
    plant = "mv -T /out/planted /out/llm-sandbox/compilers"
    assert mounting(tmp_path / "link").execute_command(plant).success()
    assert stand_in.cached(earlier) == stand_in.cached(open_session("native", lang="cpp")) == 0
    (tmp_path / "home/.llm-sandbox-no-cache").unlink()
    assert stand_in.cached(open_session("native", lang="cpp")) == 1


def test_a_caller_without_a_home_compiles_the_plain_way(open_session, stand_in, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", "/dev/null/home")
    assert stand_in.cached(open_session("native", lang="cpp")) == 0
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    assert stand_in.cached(open_session("native", lang="cpp")) == 0


def test_a_sandbox_opens_while_the_cache_is_being_deleted(open_session, stand_in):
    done = threading.Event()

    def delete():
        while not done.wait(0.002):
            shutil.rmtree(cache_path(), ignore_errors=True)

    deleter = threading.Thread(target=delete)
    deleter.start()
    try:
        for _ in range(40):
            open_session("native", lang="cpp").close()
    finally:
        done.set()
        deleter.join()


def test_two_attempts_share_one_time_limit(open_session, stand_in):
    """The quick attempt computes for a second. The plain one would fit only a new limit."""
    program = stand_in.prefix / "bin/g++"
    attempts = """*-include*) perl -e '1 while (times)[0] + (times)[1] < 1'; echo "$SAYS" >&2
    [ "$SAYS" = warning ] && exec {real} "$@"; exit 1 ;;
*main.cpp*) [ -n "$SAYS" ] && sleep 2.4; exec {real} "$@" ;;
*) exec"""
    program.write_text(program.read_text().replace("*) exec", attempts.format(real=stand_in.real)))
    stand_in.cached(open_session("native", lang="cpp"))
    await_makers()
    results = {}
    for says in ("warning", "error"):
        session = open_session("native", lang="cpp", env_vars={"SAYS": says})
        (results[says],) = session.run_cases(USES_VECTOR, [""], compile_timeout=3)
    assert results["warning"].exit_code == 1
    assert results["error"].termination == "compile_error"
    assert "time limit of 3 s" in results["error"].hint


def test_the_least_recently_used_entries_make_room(open_session, stand_in):
    session = open_session("native", lang="cpp")
    for age, name in enumerate(("newer", "older", "oldest"), 1):
        (cache_path() / "ready" / name).mkdir()
        with open(cache_path() / "ready" / name / "sparse", "w") as file:
            file.truncate(512 << 20 if age > 1 else 600 << 20)
        os.utime(cache_path() / "ready" / name, (1000 - age, 1000 - age))
    assert stand_in.fill(session) == 1
    assert {"newer", "older", "oldest"} & set(os.listdir(cache_path() / "ready")) == {"newer"}


def test_callers_do_not_wait_for_the_one_maker(open_session, stand_in):
    open_session("native", lang="cpp")
    script = (
        "with SandboxSession(lang='cpp', **KEYWORDS) as s: assert s.run('int main() {}').success()"
    )
    lock = os.open(cache_path(), os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(2):
            run_caller("native", script)
        assert len(compilers.makers()) == 1
    finally:
        os.close(lock)
    await_makers()
    assert stand_in.cached(open_session("native", lang="cpp")) == 1


CPP = {
    "all": '#include <bits/stdc++.h>\nint main() { std::cout << std::string("a") << __LINE__; }',
    "reordered": "#include <stdio.h>\n#include <vector>\n#include <math.h>\nusing namespace std;\n"
    'int main() { printf("%g", abs(vector<float>{-1.5}.at(0))); vector<int>().at(1); }',
    "overruns an array": "#include <iostream>\nint a[8];\nint main() { volatile int n = 100;\n"
    "for (int i = 0; i < n; i++) a[i] = -1; std::cout << 1; }",
    "gets a warning": "#include <vector>\nint f(int n) { if (n) return 1; }\nint main() {}",
    "includes twice on a line": "#include <stdio.h> #include <vector>\n"
    "int main() { std::vector<int> v; }",
    "forgets an include": "#include <vector>\nint main() { std::map<int, int> m; }",
    "fails in a header": "#include <vector>\nint main() { std::vector<int &> v; }",
    "fails to link": "#include <vector>\nint f();\nint main() { return f(); }",
}


def test_cpp_ends_as_it_does_the_plain_way(open_session):
    entry = compilers.filled("cpp")
    quick, plain = (open_session("native", lang="cpp", warm=warm) for warm in (True, False))
    results = {name: seen(quick.run(code)) for name, code in CPP.items()}
    assert results == {name: seen(plain.run(code)) for name, code in CPP.items()}
    assert [result[0] for result in results.values()] == [
        "exited",
        "signal",
        *["exited"] * 2,
        *["compile_error"] * 4,
    ]
    # GCC would pass over a precompiled header that does not fit, in silence.
    header = f"/.sandbox/cache/{entry.name}/vector.h"
    flags = f"-O2 -std=c++17 -pthread -Winvalid-pch -fpch-preprocess -E -include {header}"
    assert "pch_preprocess" in output_of(quick.execute_command(f"g++ {flags} -x c++ /dev/null"))


def java(body, members=""):
    main = f"public static void main(String[] a) {{ {body} }}"
    return f"import java.util.*;\npublic class Main {{ {members} {main} }}"


def warm_compilers():
    return processes_named("java") & processes_with("\0WarmCompiler\0") & descendants()


def new_warm_compiler(session, before=frozenset()):
    """Compile until there is one, and return its id. One that is slow to start is given up."""

    def attempt():
        word = new_marker()
        assert output_of(session.run(java(f'System.out.print("{word}");'))) == word
        return warm_compilers() - before

    (pid,) = wait_until(attempt, "a warm compiler answers", timeout=60)
    return pid


def warm_up(session):
    """Return the id of the session's warm compiler."""
    before = warm_compilers()
    assert output_of(session.run(java("System.out.print(1);"))) == "1"
    assert warm_compilers() == before
    return new_warm_compiler(session, before)


@pytest.fixture
def javac():
    compilers.filled("java")


def test_java_ends_as_it_does_the_plain_way(open_session, javac):
    quick, plain = (open_session("native", lang="java", warm=warm) for warm in (True, False))
    pid = warm_up(quick)
    for number in "12":
        plain.run(number)  # so that both compile in the same directories
    sources = [
        java('System.out.print(new Other().s); throw new Error("é");') + "class Other { int s; }",
        java("new Other(); int é = 1L; List l = new ArrayList(); l.add(1);"),
        "class A { List<String> forgetsAnImport; public static void main(String[] a) {} }",
    ]
    results = [seen(quick.run(code)) for code in sources]
    assert warm_compilers() == {pid}
    sources.append(java(f"int n = {'(' * 20000}1{')' * 20000};"))
    results.append(seen(quick.run(sources[-1])))
    assert not warm_compilers()
    expected = [seen(plain.run(code)) for code in sources]
    assert results[:-1] == expected[:-1]
    assert results[-1][:2] == expected[-1][:2] == ("compile_error", 3)


@pytest.mark.backends("native", "bubblewrap")
def test_the_warm_compiler_is_out_of_the_sessions_reach(open_session, local_backend, javac):
    if local_backend == "ssh":
        pytest.skip("a far machine compiles the plain way")
    session = open_session(local_backend, lang="java", keep_processes=True)
    pid = warm_up(session)
    assert session.processes() == []
    session.execute_command("kill -9 -1")
    echo = java("System.out.print(new Scanner(System.in).next());")
    assert [result.stdout for result in session.run_cases(echo, ["a", "b"])] == ["a", "b"]
    assert output_of(session.run(java("System.out.print(3);"))) == "3"
    assert warm_compilers() == {pid}
    # The session's files are for the plain compiler alone.
    session.write_file("Other.java", "class Other { static int n = 4; }")
    assert output_of(session.run(java("System.out.print(Other.n);"))) == "4"
    session.execute_command("rm Other.java")
    assert session.run(java("int n = Other.n;")).termination == "compile_error"


def test_a_warm_compiler_that_dies_hangs_or_is_cancelled_is_replaced(open_session, javac):
    session = open_session("native", lang="java")
    os.kill(warm_up(session), signal.SIGKILL)
    assert output_of(session.run(java("System.out.print(3);"))) == "3"
    os.kill(new_warm_compiler(session), signal.SIGSTOP)
    canceller = threading.Timer(1, session.cancel)
    canceller.start()
    assert session.run(java("System.out.print(5);")).termination == "cancelled"
    canceller.join()
    wait_until(lambda: not warm_compilers(), "it has been ended")
    os.kill(new_warm_compiler(session), signal.SIGSTOP)
    assert output_of(session.run(java("System.out.print(6);"))) == "6"
    assert not warm_compilers()


def test_a_warm_compiler_takes_no_process_from_the_program(open_session, javac):
    count = java(
        "int n = 0; try { for (; n < 200; n++) new Thread(() -> {"
        " for (;;) java.util.concurrent.locks.LockSupport.park(); }).start(); } catch (Error e) {}"
        " System.err.print(n); Runtime.getRuntime().halt(0);"
    )
    session = open_session("native", lang="java", process_limit=64)
    alone = int(session.run(count).stderr)
    new_warm_compiler(session)
    beside = int(session.run(count + " ").stderr)
    assert warm_compilers()
    assert alone - 4 < beside < 64  # the JVM starts a few of its own when it likes


def test_a_warm_compiler_ends_with_its_lease(javac):
    config = PoolConfig(max_pool_size=1)
    with create_pool_manager(backend="native", lang="java", config=config) as pool:
        with SandboxSession(pool=pool) as session:
            warm_up(session)
        with SandboxSession(pool=pool) as session:
            assert not warm_compilers()
            warm_up(session)


def test_go_starts_from_the_cache_and_does_without_it(open_session, monkeypatch, tmp_path):
    entry = compilers.filled("go")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    copy = shutil.copytree(entry, cache_path() / "ready" / entry.name)
    session = open_session("native", lang="go", compile_flags=["-v"])
    code = 'package main\nimport _ "unicode/utf8"\nfunc main() { x }'
    assert "unicode/utf8" not in session.run(code).stderr.split()
    # As if they went after Go had found them.
    for package in copy.glob("go-cache/*/*-d"):
        if package.read_bytes().startswith(b"!<arch>"):
            package.chmod(0)
    code = 'package main\nimport "unicode/utf8"\nfunc main() { print(utf8.UTFMax) }'
    assert seen(session.run(code)) == ("exited", 0, "", "4")
