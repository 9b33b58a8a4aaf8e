"""Node, Ruby and R are started ahead of a call, and a program cannot tell from its results."""

import asyncio
import os
import time

import pytest

from llm_sandbox import AsyncSandboxSession, SandboxSession, SandboxTimeoutError
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import conda_program, output_of, wait_until

PRINT = {"javascript": "console.log(42)", "ruby": "puts 42", "r": "cat(42, fill = TRUE)"}
LOOP = {"javascript": "for (;;);", "ruby": "loop {}", "r": "repeat {}"}
PROGRAMS = {
    "javascript": [
        "console.log(process.argv, __filename, require.main === module, Object.keys(process.env))",
        "console.log(require('fs').readFileSync(0, 'utf8')); throw new Error('x')",
        "require('fs').writeSync(1, 'x'.repeat(200000)); process.exitCode = 3",
        "net.isIP('')",
        "let a = ;",
        "import fs from 'fs'; console.log(import.meta.url, fs.readdirSync('.'))",
        "",
    ],
    "ruby": [
        "p $0, __FILE__, __dir__, ARGV, ENV.keys, caller, local_variables, Dir['*']",
        "p gets; def f = raise('x')\nf",
        "# encoding: iso-8859-1\n# frozen_string_literal: true\np __ENCODING__, 'a'.frozen?",
        "p DATA.read, __LINE__\n__END__\nrest",
        "\ufeffp 'é'.size; exit 3",
        "def f(\n1 +",
        "#" + "x" * 20000 + "\n1.tims",
        "",
    ],
    "r": [
        "print(commandArgs()); print(search()); ls(all.names = TRUE); names(Sys.getenv()); dir()",
        "readLines('stdin'); f <- function() stop('x'); f()",
        "writeLines('a', name <- tempfile()); readLines(name); nrow(showConnections()); q('no', 3)",
        "Sys.getenv('TMPDIR'); dirname(tempdir()); Sys.getenv('R_SESSION_TMPDIR') == tempdir()",
        "1 +\n)",
        "",
    ],
}


def outcome(result):
    return result.exit_code, result.stdout, result.stderr


def warm_result(call):
    """A runtime is started only once the session has been idle for a moment."""

    def attempt():
        time.sleep(0.05)
        result = call()
        return result.warm and [result]

    return wait_until(attempt, "a call starts warm")[0]


def compare(open_session, backend, lang, programs):
    early, cold = (open_session(backend, lang=lang, warm=warm) for warm in (True, False))
    for code in programs:
        expected = cold.run(code, stdin="line\n")
        assert not expected.warm
        found = warm_result(lambda code=code: early.run(code, stdin="line\n"))
        assert outcome(found) == outcome(expected), code


@pytest.mark.parametrize("lang", PROGRAMS)
def test_results_are_those_of_a_cold_start(open_session, lang):
    compare(open_session, "native", lang, PROGRAMS[lang])


@pytest.mark.backends("bubblewrap", "nsjail")
def test_with_the_other_launchers(open_session, local_backend):
    compare(open_session, local_backend, "ruby", PROGRAMS["ruby"][:2])


@pytest.mark.parametrize("lang", PRINT)
def test_a_runtime_that_waits_shows_in_no_file_and_costs_no_time_limit(open_session, lang):
    session = open_session("native", lang=lang)
    warm_result(lambda: session.run(PRINT[lang]))
    for delay in (0.006, 0.02):
        session.run(PRINT[lang])
        time.sleep(delay)
        assert session.list_files() == []
    warm_result(lambda: session.run(PRINT[lang]))
    time.sleep(0.05)
    with pytest.raises(SandboxTimeoutError) as raised:
        session.run(PRINT[lang] + "\n" + LOOP[lang], timeout=0.3)
    assert raised.value.result.termination == "timeout"
    assert output_of(session.run(PRINT[lang])) == "42\n"


def test_a_call_that_is_cancelled_while_its_runtime_starts_leaves_no_file():
    async def main():
        async with AsyncSandboxSession(SandboxSession("native", lang="r")) as session:
            await session.run("1")
            await asyncio.sleep(0.03)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(session.run(LOOP["r"]), 0.02)
            await asyncio.sleep(0.05)
            assert output_of(await session.run("cat(dir())")) == "sandbox-main.R"

    asyncio.run(main())


def test_an_r_that_is_ended_as_it_starts_leaves_no_temporary_directory(open_session):
    session = open_session("native", lang="r")
    for delay in (0.05, 0.1, 0.2):
        session.run("1")
        session.run("1")
        time.sleep(delay)
        assert output_of(session.execute_command("ls /tmp")) == ""


@pytest.mark.parametrize(
    ("lang", "name", "text", "code"),
    [
        ("r", ".Rprofile", "cat('.', file = 'log', append = TRUE)", "cat(file.size('log'))"),
        ("r", ".Renviron", "MARK=3", "cat(Sys.getenv('MARK'))"),
    ],
)
def test_a_start_up_file_runs_once_for_each_call(open_session, lang, name, text, code):
    session = open_session("native", lang=lang)
    warm_result(lambda: session.run(PRINT[lang]))
    session.write_file(name, text.encode() + b"\n")
    for _ in range(3):
        result = session.run(code)
        assert not result.warm
        time.sleep(0.05)
    assert result.stdout == "3"


def test_a_package_that_the_last_call_made_is_found(open_session):
    session = open_session("native", lang="javascript")
    make = (
        "const fs = require('fs'), dir = '/.sandbox/env/node_modules';"
        "fs.mkdirSync(dir); fs.writeFileSync(dir + '/made.js', 'exports.n = 7')"
    )
    output_of(session.run(make))
    assert output_of(warm_result(lambda: session.run("console.log(require('made').n)"))) == "7\n"


def test_options_on_rubys_first_line_count(open_session):
    session = open_session("native", lang="ruby")
    warm_result(lambda: session.run("p $VERBOSE"))
    time.sleep(0.05)
    assert output_of(session.run("#!/usr/bin/ruby -w\np $VERBOSE")) == "true\n"


def test_a_users_file_with_the_programs_name_is_kept(open_session):
    session = open_session("native", lang="ruby")
    session.write_file("sandbox-main.rb", b"mine")
    for _ in range(3):
        assert output_of(session.run("puts 42")) == "42\n"
        time.sleep(0.05)
    assert session.read_file("sandbox-main.rb") == b"mine"


def test_cases_start_from_identical_files(open_session):
    session = open_session("native", lang="ruby")
    code = "print gets, File.exist?('left'); File.write('left', '')"
    results = []
    for result in session.run_cases(code, map(str, range(100))):
        results.append(result)
        time.sleep(0.05)
        if result.warm and len(results) > 2:
            break
    assert [each.stdout for each in results] == [f"{n}false" for n in range(len(results))]
    assert results[-1].warm


def test_a_lease_can_start_warm_and_finds_nothing_of_the_last():
    config = PoolConfig(max_pool_size=1)
    with create_pool_manager("native", config, lang="ruby") as pool:

        def lease():
            with SandboxSession(pool=pool) as session:
                return session.run("p File.exist?('left'); File.write('left', '')")

        assert output_of(warm_result(lease)) == "false\n"


@pytest.mark.slow
@pytest.mark.parametrize("version", ["18", "newest"])
def test_on_the_oldest_and_the_newest_node(open_session, monkeypatch, version):
    folder = os.path.dirname(conda_program("nodejs", version))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    compare(open_session, "native", "javascript", PROGRAMS["javascript"])
