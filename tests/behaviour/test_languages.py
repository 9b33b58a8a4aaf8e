"""The languages beside Python: finding their toolchains, compiling and running."""

import shutil
import subprocess
from pathlib import Path

import pytest

from llm_sandbox import DefaultImage, MissingDependencyError, SandboxSession, SandboxTimeoutError
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import COMMAND, output_of, require_program, session_keywords

LAUNCHERS = pytest.mark.backends("native", "bubblewrap", "nsjail")
# Go 1.19 comes with its standard library built, which -trimpath makes it build again.
GO_NAMES_WHAT_IT_BUILDS = ["-v", "-trimpath"]

# language: (program on PATH, extension, source that doubles the number on stdin)
DOUBLERS = {
    "javascript": ("node", "js", "// é\nconsole.log(2 * require('fs').readFileSync(0, 'utf8'))\n"),
    "java": (
        "javac",
        "java",
        "public class Twice { // é\npublic static void main(String[] a) {\n"
        "System.out.println(2 * new java.util.Scanner(System.in).nextInt()); } }\n",
    ),
    "cpp": (
        "g++",
        "cpp",
        '#include <cstdio>\nint main() { auto n = 0; std::scanf("%d", &n);\n'
        'std::printf("%d\\n", 2 * n); }\n',
    ),
    "c": (
        "gcc",
        "c",
        '#include <math.h>\n#include <stdio.h>\nint main(void) { double n; scanf("%lf", &n);\n'
        'printf("%g\\n", n + cbrt(n * n * n)); }\n',
    ),
    "go": (
        "go",
        "go",
        'package main\nimport "fmt"\nfunc main() { var n int; fmt.Scan(&n); fmt.Println(2 * n) }\n',
    ),
    "ruby": ("ruby", "rb", "# é\nputs 2 * gets.to_i\n"),
    "r": ("Rscript", "r", "n <- scan('stdin', quiet = TRUE)\ncat(2 * n, '\\n', sep = '')\n"),
    "bash": ("bash", "sh", "read -r n\necho $((2 * n))\n"),
}


@pytest.fixture
def speaking(open_session):
    def opened(lang, backend="native", **keywords):
        require_program(DOUBLERS[lang][0])
        return open_session(backend, lang=lang, **keywords)

    return opened


@LAUNCHERS
@pytest.mark.parametrize("lang", DOUBLERS)
def test_runs_under_tight_limits_and_leaves_no_file(local_backend, speaking, lang):
    session = speaking(lang, local_backend, data_limit_bytes=192 << 20, process_limit=48)
    before = session.list_files()
    result = session.run(DOUBLERS[lang][2], stdin="21\n")
    assert (result.stdout, result.stderr, result.exit_code) == ("42\n", "", 0)
    assert session.list_files() == before


@pytest.mark.parametrize("lang", ["javascript", "c", "ruby", "r", "bash"])
def test_a_toolchain_brings_its_own_files(speaking, lang):
    session = speaking(lang, read_only_paths=())
    assert output_of(session.run(DOUBLERS[lang][2], stdin="21\n")) == "42\n"


@pytest.mark.parametrize("lang", ["javascript", "java", "ruby", "r"])
def test_starts_in_a_gibibyte_of_address_space(speaking, lang):
    session = speaking(lang, memory_limit_bytes=1 << 30)
    assert output_of(session.run(DOUBLERS[lang][2], stdin="21\n")) == "42\n"


@pytest.mark.parametrize("lang", DOUBLERS)
def test_command_line_takes_a_file_as_windows_saves_it(tmp_path, lang):
    program, extension, code = DOUBLERS[lang]
    require_program(program)
    source = tmp_path / f"my program.{extension.upper()}"
    # To Bash itself a carriage return is part of a word.
    source.write_text(code, "utf-8-sig", newline="\n" if lang == "bash" else "\r\n")
    done = subprocess.run([COMMAND, "run", source], input=b"21\n", capture_output=True, timeout=200)
    assert (done.stdout, done.stderr, done.returncode) == (b"42\n", b"", 0)


@pytest.mark.parametrize(
    ("lang", "package"),
    [
        ("javascript", "nodejs"),
        ("java", "JDK"),
        ("cpp", r"g\+\+"),
        ("r", "r-base"),
        ("ruby", "ruby"),
    ],
)
def test_a_missing_toolchain_fails_at_open(monkeypatch, tmp_path, lang, package):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingDependencyError, match=f"install .*{package}"):
        SandboxSession(backend="native", lang=lang).open()


def install_node(prefix):
    node = prefix / "bin" / "node"
    node.parent.mkdir(parents=True)
    shutil.copy(require_program("node"), node)
    return node


@LAUNCHERS
@pytest.mark.parametrize("reached_by", ["path", "link", "shim"])
def test_node_under_a_version_manager(local_backend, speaking, monkeypatch, tmp_path, reached_by):
    node = install_node(tmp_path / ".nvm/versions/node/v1")
    (node.parent / "mine").write_text("found")
    (tmp_path / ".nvm/secret").write_text("no")
    entry = {"path": node.parent, "link": tmp_path / "bin", "shim": tmp_path / "shims"}[reached_by]
    entry.mkdir(exist_ok=True)
    if reached_by == "link":
        (entry / "node").symlink_to(node)
    elif reached_by == "shim":
        (entry / "node").write_text(
            '#!/bin/sh\nexec "${0%/*}/../.nvm/versions/node/v1/bin/node" "$@"'
        )
        (entry / "node").chmod(0o755)
    monkeypatch.setenv("PATH", str(entry), prepend=":")
    session = speaking("javascript", local_backend)
    code = """
        const fs = require("fs"), bin = require("path").dirname(process.execPath);
        console.log(fs.readFileSync(bin + "/mine", "utf8"),
                    fs.existsSync(bin + "/../../../../secret"));
    """
    assert output_of(session.run(code)) == "found false\n"
    assert output_of(session.execute_command(["node", "-e", code])) == "found false\n"
    node.unlink()


def test_a_jdk_inside_a_conda_environment(speaking, monkeypatch, tmp_path):
    home = Path(require_program("javac")).resolve().parent.parent
    shutil.copytree(
        home,
        tmp_path / "lib/jvm",
        ignore=shutil.ignore_patterns("jmods", "docs", "man", "legal", "*.zip", "*.jsa"),
        symlinks=True,
    )
    for name in ("bin", "conda-meta", "envs"):
        (tmp_path / name).mkdir()
    (tmp_path / "bin/javac").symlink_to("../lib/jvm/bin/javac")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    session = speaking("java")
    assert output_of(session.run(DOUBLERS["java"][2], stdin="21")) == "42\n"
    assert output_of(session.execute_command('ls "$JAVA_HOME/../.."')) == "bin\nlib\n"
    shutil.rmtree(tmp_path / "lib")


def test_java_classes_may_have_any_name(speaking):
    session = speaking("java")
    main = 'public static void main(String... a) { System.out.print("ok"); }'
    for code in [
        f'/* public class A {{ */ class B {{ String s = "public class C {{"; }}\n'
        f'@SuppressWarnings({{"x"}}) public final class Größe$1<T> {{ {main} }}',
        f"package a.b;\nimport java.util.*;\npublic enum Kind {{ X; {main} }}",
        f"public class Solution {{ Object o = Solution.class; char c = '}}'; }}"
        f" class Run {{ {main} }}",
        f"class Util {{ static void main(int a) {{}} void main() {{}} }}"
        f" class Outer {{ public static class Inner {{ {main} }} }}",
    ]:
        assert output_of(session.run(code)) == "ok"


def test_java_as_a_command_fits_the_memory_limit(speaking):
    session = speaking("java", data_limit_bytes=512 << 20)
    session.write_file(
        "Heap.java",
        "class Heap { public static void main(String[] a) {"
        " System.out.print(Runtime.getRuntime().maxMemory() >> 20); } }",
    )
    result = session.execute_command("javac Heap.java && java Heap")
    assert 256 < int(output_of(result)) < 512
    assert result.stderr == ""


def test_javascript_may_import_or_require(speaking):
    session = speaking("javascript")
    session.write_file("a.mjs", "export default 1")
    session.write_file("b.cjs", "module.exports = 1")
    for code in [
        "import a from './a.mjs'; console.log(await a)",
        "import {\n EOL } from 'os'\nconsole.log(require('./b.cjs'))",
        "import 'os'; if (require.main === module) console.log(+(__dirname === '/sandbox'))",
        "console.log(+import.meta.url.startsWith('file:'))",
        "// import a from 'b'\nx = `\nexport default`; console.log(+(require.main === module))",
        "(async () => console.log((await import('./a.mjs')).default))(); __dirname",
        "o = {\nimport: 1, export() {} }; console.log(o.import)",
    ]:
        assert output_of(session.run(code)) == "1\n"


@pytest.mark.parametrize(
    ("code", "is_module"),
    [
        ("const o = { export: [] }; o.\nexport.push(1)", False),
        ("const o = { export: 1, import: 2 }; o.\n  export\nlet a = o?.\n  import\n", False),
        ("class A {\n  export;\n  import;\n}\nclass B {\n  export\n  async run() {}\n}", False),
        ("let export$, import$, exported\nexport$++\nimport$++\nexported++", False),
        ("export default 1", True),
        ("export{}", True),
        ("export * from 'os'", True),
        ("export\nconst a = 1", True),
        ("{} export async function f() {}", True),
        ("import'os';", True),
        ("\xa0import\xa0os\xa0from\xa0'os'", True),
        ("export\xa0const\xa0a = 1", True),
        ("({ ...import.meta })", True),
    ],
)
def test_javascript_is_a_module_only_if_it_imports_or_exports(speaking, code, is_module):
    result = speaking("javascript").run(f"{code}\nconsole.log(this === undefined)")
    assert output_of(result) == f"{str(is_module).lower()}\n"


def test_the_default_images_are_those_that_existing_programs_expect():
    names = {"PYTHON": "python-311", "JAVA": "java-11", "JAVASCRIPT": "node-22", "CPP": "cpp-11"}
    for language, name in (names | {"GO": "go-123", "RUBY": "ruby-302", "R": "r-451"}).items():
        assert getattr(DefaultImage, language) == f"ghcr.io/vndee/sandbox-{name}-bullseye"


def test_ruby_output_survives_a_timeout(speaking):
    with pytest.raises(SandboxTimeoutError) as caught:
        speaking("ruby").run("puts 'so far'; sleep", timeout=3)
    assert caught.value.result.stdout == "so far\n"


@LAUNCHERS
def test_a_compile_error_does_not_run_the_old_binary(local_backend, speaking):
    session = speaking("cpp", local_backend)
    assert output_of(session.run(DOUBLERS["cpp"][2], stdin="1")) == "2\n"
    result = session.run("int main() {\n return nothing; }", stdin="1")
    assert (result.termination, result.exit_code, result.stdout) == ("compile_error", 1, "")
    assert "main.cpp:2:" in result.stderr


def test_compilation_is_outside_the_runs_limits(speaking):
    session = speaking("cpp", file_size_limit=100, data_limit_bytes=8 << 20, cpu_time_limit=0.2)
    result = session.run('#include <regex>\n#include <cstdio>\nint main() { std::puts("ok"); }')
    assert output_of(result) == "ok\n"
    assert result.cpu_time < 0.2


def test_compile_flags_replace_the_defaults(speaking):
    code = '#include <cstdio>\nint main() { std::printf("%ld", __cplusplus); }'
    assert output_of(speaking("cpp").run(code)) == "201703"
    assert output_of(speaking("cpp", compile_flags=["-std=c++11", "-g"]).run(code)) == "201103"


def test_a_source_is_compiled_once(speaking):
    session = speaking("c")
    code = """#include <stdio.h>
        #include <sys/stat.h>
        int main(int argc, char **argv) {
            struct stat st;
            stat(argv[0], &st);
            printf("%ld.%ld", st.st_mtim.tv_sec, st.st_mtim.tv_nsec);
        }"""
    built = output_of(session.run(code))
    assert output_of(session.run(code + "\n")) != built
    session.write_file("unrelated.h", "")
    assert output_of(session.run(code)) == built


@pytest.mark.parametrize(
    ("lang", "keywords", "name", "helper", "code"),
    [
        ("c", {}, "n.h", "#define N %d", '#include "n.h"\nint main(void) { return N; }'),
        (
            "c",
            {"compile_flags": ["n.c"]},
            "n.c",
            "int n = %d;",
            "extern int n; int main(void) { return n; }",
        ),
        (
            "java",
            {},
            "N.java",
            "class N { static final int N = %d; }",
            "class A { public static void main(String[] a) { System.exit(N.N); } }",
        ),
    ],
    ids=["header", "flag", "java"],
)
def test_a_changed_workspace_file_is_compiled_again(speaking, lang, keywords, name, helper, code):
    session = speaking(lang, **keywords)
    for number in (3, 4):
        session.write_file(name, helper % number)
        assert session.run(code).exit_code == number


def test_a_renamed_directory_is_compiled_again(speaking):
    session = speaking("c")
    session.execute_command("mkdir a b; echo 3 > a/n; echo 4 > b/n; touch a/n b/n")
    code = 'int main(void) { return\n#include "a/n"\n; }'
    assert session.run(code).exit_code == 3
    session.execute_command("mv a c; mv b a; mv c b")
    assert session.run(code).exit_code == 4


def test_go_keeps_its_cache_and_sees_the_workspace(speaking):
    session = speaking("go", compile_flags=GO_NAMES_WHAT_IT_BUILDS)
    code = 'package main\nimport "sandbox/n"\nfunc main() { print(n.N) }'
    for number in "34":
        session.write_file("n/n.go", f"package n\nconst N = {number}")
        assert session.run(code).stderr == number
    result = session.run('package main\nimport _ "unicode/utf16"\nfunc main() { x }')
    assert result.termination == "compile_error"
    assert "unicode/utf16" in result.stderr.split()
    assert "runtime" not in result.stderr.split()
    session.write_file("main.go", code)
    assert session.execute_command("go run .", timeout=200).stderr == "4"


def test_go_leases_start_from_a_cache_that_they_cannot_change():
    require_program("go")
    keywords = session_keywords("native", lang="go", compile_flags=GO_NAMES_WHAT_IT_BUILDS)
    code = 'package main\nimport ("fmt"; "os"; _ "container/ring")\n'
    code += "func main() { fmt.Print(os.Args[0]) }"
    with create_pool_manager(config=PoolConfig(max_pool_size=1), **keywords) as pool:
        for _ in range(2):
            with SandboxSession(pool=pool) as session:
                built = session.run(code + "\nvar _ = missing").stderr.split()
                assert "container/ring" in built  # not the pool's, nor left by the last lease
                assert not {"runtime", "fmt"} & set(built)
                binary = Path(output_of(session.run(code)))
                links = output_of(session.execute_command(f"find {binary.parents[1]} -type l"))
                entry = f'"$(readlink {links.split()[0]})"'
                before = output_of(session.execute_command(f"cksum {entry}"))
                session.execute_command(f"chmod u+w {entry}; rm -f {entry}; echo x >> {entry}")
                assert output_of(session.execute_command(f"cksum {entry}")) == before


@pytest.mark.parametrize("workdir", ["/sandbox", "/tmp/a/b"])
@pytest.mark.parametrize("mode", [0o555, 0])
def test_the_source_leaves_a_locked_workspace(local_backend, open_session, workdir, mode):
    session = open_session(local_backend, workdir=workdir)
    output_of(session.run(f"import os; os.chmod('.', {mode})"))
    assert session.list_files() == []
    assert output_of(session.run("print(__file__)")) == f"{workdir}/sandbox-main.py\n"


@pytest.mark.parametrize(
    ("keywords", "warm"),
    [
        ({"preload": ["json"]}, True),
        ({"data_limit_bytes": 1 << 30}, True),
        ({"preload": ["json"], "data_limit_bytes": 1 << 30}, True),
        ({"env_vars": {"XDG_CONFIG_HOME": "/sandbox"}}, False),
    ],
)
def test_python_starts_cold_where_warm_would_differ(open_session, keywords, warm):
    assert open_session("native", **keywords).run("").warm is warm
