"""What one `run` may choose for itself: another language, arguments and variables."""

import asyncio
import shutil
import subprocess
import sys

import pytest
from test_languages import DOUBLERS
from test_packages import USERS

from llm_sandbox import (
    ArtifactSandboxSession,
    AsyncSandboxSession,
    LibraryInstallationNotSupportedError,
    MissingDependencyError,
    SandboxSession,
)
from llm_sandbox.local.config import DEFAULT_READ_ONLY_PATHS
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import output_of, package_index, require_program, session_keywords
from support.command_line import argv_of, call, stdout_of

C_ECHO = """#include <stdio.h>
#include <stdlib.h>
int main(int n, char **a) { while (*++a) printf("[%s]", *a); fputs(getenv("WORD"), stdout); }"""
# Each prints its arguments in brackets, and then the variable WORD.
ECHOES = {
    "python": "import os, sys\nprint(*(f'[{a}]' for a in sys.argv[1:]), os.environ['WORD'],"
    " sep='', end='')",
    "javascript": "process.stdout.write("
    "process.argv.slice(2).map((a) => `[${a}]`).join('') + process.env.WORD)",
    "java": "class A { public static void main(String[] all) { for (String a : all)"
    ' System.out.print("[" + a + "]"); System.out.print(System.getenv("WORD")); } }',
    "cpp": C_ECHO,
    "c": C_ECHO,
    "go": 'package main\nimport "os"\nfunc main() { for _, a := range os.Args[1:] {'
    ' os.Stdout.WriteString("[" + a + "]") }; os.Stdout.WriteString(os.Getenv("WORD")) }',
    "ruby": "ARGV.each { |a| print '[', a, ']' }; print ENV['WORD']",
    "r": "cat(sprintf('[%s]', commandArgs(trailingOnly = TRUE)), Sys.getenv('WORD'), sep = '')",
    "bash": 'for a; do printf "[%s]" "$a"; done; printf %s "$WORD"',
}
AWKWARD = ["--version", "-e", "1", "", "a b", "--", "--help", "@x", "*", "$HOME", "é", "-g", "\n"]
LANGUAGE_OF_C = "#include <stdio.h>\nint main(void) { printf(\"%d\", (int)sizeof('a')); }"


def require_language(lang):
    require_program(DOUBLERS[lang][0] if lang in DOUBLERS else "python3")


def check_echo(session, lang):
    require_language(lang)
    result = session.run(ECHOES[lang], lang=lang, args=AWKWARD, env={"WORD": "a=b c"})
    assert (result.stdout, result.stderr) == ("".join(f"[{a}]" for a in AWKWARD) + "a=b c", "")


@pytest.mark.parametrize("lang", ECHOES)
def test_python_runs_each_language_under_tight_limits(open_session, lang):
    session = open_session("native", data_limit_bytes=192 << 20, process_limit=48)
    check_echo(session, lang)
    assert session.list_files() == (["go.mod"] if lang == "go" else [])
    assert session.run("").warm


@pytest.mark.parametrize("own", DOUBLERS)
def test_each_language_runs_others(open_session, own):
    require_language(own)
    session = open_session("native", lang=own)
    for lang in ("python", "bash", "javascript"):
        check_echo(session, lang)


@pytest.mark.slow
@pytest.mark.parametrize("own", DOUBLERS)
def test_each_language_runs_itself_and_the_rest(open_session, own):
    require_language(own)
    session = open_session("native", lang=own)
    for lang in {own, "java", "cpp", "c", "ruby", "r"} | ({"go"} if own == "bash" else set()):
        check_echo(session, lang)


@pytest.mark.every_backend
def test_languages_share_the_files(session):
    output_of(session.run("echo 21 > n", lang="SH"))
    assert output_of(session.run("print(2 * int(open('n').read()))")) == "42\n"
    check_echo(session, "bash")
    check_echo(session, "python")


def test_a_bash_session_has_python(backend, open_session):
    session = open_session(backend, lang="bash")
    check_echo(session, "python")
    session.write_file("answer.py", "value = 42")
    assert output_of(session.run(USERS["python"][2], lang="python")) == "42\n"


def test_python_is_the_callers_where_the_sandbox_shows_it(open_session):
    code = "import pytest"
    paths = (*DEFAULT_READ_ONLY_PATHS, sys.prefix, sys.base_prefix)
    if sys.prefix.startswith("/tmp/"):
        pytest.skip("the sandbox has a /tmp of its own")
    output_of(open_session("native", lang="bash", read_only_paths=paths).run(code, lang="python"))


def test_a_script_has_the_sessions_python(open_session):
    session = open_session("native")
    code = "import sys; print(sys.prefix)"
    script = session.run('python -c "$1"', lang="bash", args=[code])
    assert output_of(script) == output_of(session.run(code))


def test_a_missing_language_leaves_the_session_usable(open_session):
    session = open_session("native", read_only_paths=())
    for lang, package in [("ruby", "ruby"), ("c", "gcc")]:
        with pytest.raises(MissingDependencyError, match=f"cannot run {lang}.*install .*{package}"):
            session.run("", lang=lang)
    assert output_of(session.run("print(1)")) == "1\n"


@pytest.mark.backends("docker")
def test_a_language_that_the_image_lacks(session):
    with pytest.raises(MissingDependencyError, match=r"Rscript.*in the image"):
        session.run("", lang="r")


def test_the_toolchain_is_the_one_on_the_callers_path(open_session, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "include/node").mkdir(parents=True)
    shutil.copy(require_program("node"), tmp_path / "bin/node")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    result = open_session("native").run("console.log(process.execPath)", lang="js")
    (tmp_path / "bin/node").unlink()
    assert output_of(result).endswith(f"{tmp_path}/bin/node\n")


def test_the_same_text_is_compiled_for_each_language(open_session):
    require_program("g++")
    session = open_session("native", lang="c")
    sizes = [output_of(session.run(LANGUAGE_OF_C, lang=lang)) for lang in ("c", "cpp", None)]
    assert sizes == ["4", "1", "4"]


def test_compile_flags_are_for_the_sessions_language(open_session):
    require_program("g++")
    session = open_session("native", lang="cpp", compile_flags=["-DN=3", "-g"])
    code = "#ifndef N\n#define N (4 * __OPTIMIZE__)\n#endif\nint main(void) { return N; }"
    assert [session.run(code, lang=lang).exit_code for lang in ("c++", "c")] == [3, 4]


def test_a_program_cannot_choose_the_compiler(open_session):
    require_program("gcc")
    session = open_session("native")
    session.execute_command('cd "$VIRTUAL_ENV/bin"; ln -s /bin/false gcc; ln -s /bin/false as')
    assert not session.execute_command("gcc --version").success()
    assert output_of(session.run(LANGUAGE_OF_C, lang="c", env={"PATH": "/sandbox"})) == "4"


def test_each_lease_is_readied_afresh():
    keywords = session_keywords("native", lang="bash")
    with create_pool_manager(config=PoolConfig(max_pool_size=1), **keywords) as pool:
        for _ in range(2):
            with SandboxSession(pool=pool) as session:
                check_echo(session, "python")
                check_echo(session, "javascript")


def test_beside_cells_another_language_is_a_program(plain):
    plain.run("x = 1")
    check_echo(plain, "bash")
    with pytest.raises(ValueError, match="a cell takes no args"):
        plain.run("x = 2", args=["a"])
    assert output_of(plain.run("x", lang="python", args=[], env={})) == "1\n"


def test_a_cells_variables_hold_for_that_cell_alone(plain):
    plain.run("import os; os.environ['KEPT'] = 'old'")
    look = "[os.environ.get(name) for name in ('KEPT', 'NEW', 'EMPTY')]"
    given = {"KEPT": "a=b\n", "NEW": "é", "EMPTY": ""}
    assert plain.run("\ufeff" + look, env=given).value == repr(list(given.values()))
    assert plain.run("1 / 0", env=given).exception.name == "ZeroDivisionError"
    assert plain.run(look).value == "['old', None, None]"


def test_another_languages_files_and_plots_are_reported(open_session):
    require_program("Rscript")
    session = open_session("native", ArtifactSandboxSession)
    result = session.run("plot(1); cat(1, file = commandArgs(TRUE))", lang="r", args=["made"])
    assert (result.files, len(result.plots)) == (["made"], 1)


@pytest.mark.parametrize(
    "lang",
    [
        "python",
        "ruby",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("javascript", "go", "r")),
    ],
)
def test_libraries_of_another_language(open_session, tmp_path, lang):
    installer, package, code = USERS[lang]
    require_program(installer)
    with package_index.serving(lang, tmp_path / "index") as keywords:
        session = open_session("native", network="host", **keywords | {"lang": "bash"})
        result = session.run(code, [package], lang=lang)
    assert output_of(result) + result.stderr == "42\n"


def test_another_languages_installer_has_the_callers_index(open_session, monkeypatch, tmp_path):
    require_program("npm")
    with package_index.serving("javascript", tmp_path / "index") as keywords:
        monkeypatch.setenv("npm_config_registry", keywords["env"].pop("npm_config_registry"))
        session = open_session("native", network="host", env=keywords["env"])
        assert output_of(session.run(USERS["javascript"][2], ["answer"], lang="js")) == "42\n"


def test_variables_hold_for_one_call_and_go_over_the_sessions(open_session):
    session = open_session("native", ArtifactSandboxSession, env_vars={"WORD": "old", "TZ": "CET"})
    session.write_file("lib/near.py", "")
    result = session.run(
        "import near\n" + ECHOES["python"], env={"WORD": "new", "PYTHONPATH": "lib"}
    )
    assert (output_of(result), result.warm) == ("new", False)
    result = session.run(ECHOES["python"])
    assert (output_of(result), result.warm) == ("old", True)
    assert output_of(session.run(ECHOES["python"], args=["a"])) == "[a]old"
    require_program("Rscript")
    assert output_of(session.run("cat(Sys.getenv('TZ'))", lang="r")) == "CET"


def test_an_argument_may_name_the_file_that_displaced_the_source(open_session):
    session = open_session("native", env_vars={"WORD": ""})
    session.write_file(path := "/sandbox/sandbox-main.py", "")
    assert output_of(session.run(ECHOES["python"], args=[path])) == f"[{path}]"


def test_bad_choices_are_named(open_session):
    session = open_session("native")
    for keywords, named in [
        ({"lang": "cobol"}, "cobol"),
        ({"args": "abc"}, "args must be a list"),
        ({"args": [1]}, "an item of args"),
        ({"args": ["a\0"]}, "NUL"),
        ({"args": ["a" * (128 << 10)]}, "128 KiB"),
        ({"env": {"": "b"}}, "env needs a name"),
    ]:
        with pytest.raises(Exception, match=named):
            session.run("", **keywords)
    with pytest.raises(LibraryInstallationNotSupportedError, match="bash"):
        session.run("", ["x"], lang="bash")


def test_async():
    async def main():
        async with AsyncSandboxSession(SandboxSession(backend="native")) as session:
            calls = (
                session.run(ECHOES["bash"], lang="bash", args=[word], env={"WORD": word})
                for word in "ab"
            )
            return [output_of(result) for result in await asyncio.gather(*calls)]

    assert asyncio.run(main()) == ["[a]a", "[b]b"]


def test_the_command_line_passes_arguments(tmp_path):
    (main := tmp_path / "main.py").write_text(ECHOES["python"])
    word = ("--env", "WORD=w")
    assert stdout_of("run", main, *word, "--", "--json", "--", "") == b"[--json][--][]w"
    assert stdout_of("run", *word, "-c", ECHOES["python"], "--", "a", "b") == b"[a][b]w"
    assert stdout_of("run", *word, "--", main) == b"w"
    done = call("run", "--env", "=b", main)
    assert done.returncode == 2
    assert b"--env takes " in done.stderr


def test_a_hint_starts_a_line():
    code = "printf abc; kill -SEGV $$"
    done = subprocess.run(
        argv_of("run", "--lang", "bash", "-c", code),
        input=b"",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=60,
    )
    assert done.stdout.startswith(b"abc\nllm-sandbox: ")
