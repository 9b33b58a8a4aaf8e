"""What POST /run_code answers."""

import base64
import json
import random

import pytest

from support import PACKAGE, backend_keywords, require_program
from support.command_line import backend_flags, call, environment_with_module
from support.serving import JSON, body_of, serving

ALLOCATE = "print(len(b'x' * (128 << 20)))"


@pytest.fixture(scope="module")
def server():
    # The tighter kind of memory limit for a runtime to start under.
    with serving("--max-body-bytes", "4M", "--data-limit-bytes", "none") as running:
        yield running


def encoded(data):
    return base64.b64encode(data).decode()


def test_ping(server):
    assert server.request("GET", "/v1/ping") == (200, "pong")


def test_the_request_that_verl_sends(local_backend):
    fields = {"compile_timeout": 10, "run_timeout": 10, "memory_limit_MB": 1024, "stdin": "6 7"}
    code = "a, b = map(int, input().split()); print(a * b)"
    with serving(*backend_flags(local_backend), MY_POD_NAME="pod-1") as server:
        answer = server.run(code, **fields, files={}, fetch_files=[])
    assert 0 < answer["run_result"].pop("execution_time") < 10
    for added in ("cpu_time", "peak_memory_bytes", "termination"):
        assert answer["run_result"].pop(added)
    assert answer == {
        "status": "Success",
        "message": "",
        "compile_result": None,
        "run_result": {"status": "Finished", "return_code": 0, "stdout": "42\n", "stderr": ""},
        "executor_pod_name": "pod-1",
        "files": {},
    }


def test_nulls_and_unknown_fields_are_let_pass(server):
    fields = {"stdin": None, "files": {"a": None}, "memory_limit_MB": -1, "args": []}
    code = "import os, sys; print(repr(sys.stdin.read()), os.path.exists('a'))"
    assert server.output_of(code, **fields) == "'' False\n"


@pytest.mark.parametrize(("code", "status"), [("exit(3)", 3), ("def", 1), ("1 / 0", 1)])
def test_a_program_that_fails(server, code, status):
    answer = server.run(code)
    assert (answer["status"], answer["compile_result"]) == ("Failed", None)
    assert answer["run_result"]["status"] == "Finished"
    assert answer["run_result"]["return_code"] == status


def test_empty_code_runs(server):
    assert server.output_of("") == ""


def test_a_timeout_keeps_the_output_so_far(server):
    answer = server.run("print('so far')\nwhile True: pass", run_timeout=0.75)
    run = answer["run_result"]
    assert (answer["status"], run["status"]) == ("Failed", "TimeLimitExceeded")
    assert (run["return_code"], run["stdout"]) == (None, "so far\n")
    assert "run_timeout" in answer["message"]


def test_any_text_goes_in_and_any_bytes_come_out(server):
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read() + b'\\xff')"
    assert server.output_of(code, stdin='\0"\\🙂\r\n[[[') == '\0"\\🙂\r\n[[[\ufffd'


def test_too_much_output_is_a_failure_that_says_so(server):
    answer = server.run("print('x' * (9 << 20))")
    assert answer["status"] == "Failed"
    assert "output limit of 8 MiB; only the server's operator" in answer["message"]
    assert answer["message"].endswith("with --max-output-bytes.")


def test_no_message_names_an_option_that_a_client_lacks():
    flags = ["--max-artifact-bytes=1K", "--file-size-limit=1M", "--data-limit-bytes=64M"]
    with serving(*flags) as server:
        messages = [
            server.run("open('a', 'w').write('x' * 2000)", fetch_files=["a"])["message"],
            server.run("open('a', 'w').write('x' * (2 << 20))")["message"],
            server.run(ALLOCATE)["message"],
        ]
        tracing = server.run("raise SystemExit('ptrace: Operation not permitted')")["message"]
    assert tracing.endswith("need; only the server's operator can change that.")
    for message, limit in zip(messages, ("1 KiB", "1 MiB", "64 MiB"), strict=True):
        assert limit in message
        assert "_" not in message.removeprefix("fetch_files")


@pytest.mark.parametrize("five", ["5", " +05.0\n", "0_5", "5e0"])
def test_a_string_may_stand_for_a_number(server, five):
    assert server.output_of("print(1)", run_timeout=five, compile_timeout=five) == "1\n"


def test_a_number_in_a_string_takes_effect(server):
    answer = server.run("import time; time.sleep(5)", run_timeout="0.25", compile_timeout=True)
    assert answer["run_result"]["status"] == "TimeLimitExceeded"
    assert "MemoryError" in server.run(ALLOCATE, memory_limit_MB="64")["run_result"]["stderr"]
    assert server.run(ALLOCATE, memory_limit_MB="-1")["status"] == "Success"


@pytest.mark.parametrize(
    ("language", "tool", "compiled", "code"),
    [
        ("nodejs", "node", False, "console.log(42)"),
        ("javascript", "node", False, "console.log(42)"),
        ("bash", "bash", False, "echo 42"),
        ("ruby", "ruby", False, "puts 42"),
        ("R", "Rscript", False, "cat('42\\n')"),
        ("c", "gcc", True, '#include <stdio.h>\nint main(void) { puts("42"); }'),
        ("cpp", "g++", True, '#include <cstdio>\nint main() { std::puts("42"); }'),
        (
            "go",
            "go",
            True,
            'package main\nimport "os"\nfunc main() { os.Stdout.WriteString("42\\n") }',
        ),
        (
            "java",
            "javac",
            True,
            "public class Main { public static void main(String[] a) { System.out.println(42); } }",
        ),
    ],
    ids=lambda value: str(value)[:10],
)
def test_each_language_starts_under_the_limit_that_verl_sends(
    server, language, tool, compiled, code
):
    require_program(tool)
    answer = server.run(code, language=language, memory_limit_MB=1024, compile_timeout=110)
    assert answer["status"] == "Success", answer
    assert answer["run_result"]["stdout"] == "42\n"
    assert (answer["compile_result"] is not None) is compiled


def test_a_failed_compilation_has_no_run(server):
    require_program("g++")
    answer = server.run("int main() { return needle; }", language="cpp")
    stage = answer["compile_result"]
    assert (answer["status"], answer["run_result"]) == ("Failed", None)
    assert (stage["status"], stage["return_code"]) == ("Finished", 1)
    assert "needle" in stage["stderr"]


def test_a_compilation_has_its_own_deadline(server):
    require_program("g++")
    answer = server.run("#include <regex>\nint main() {}", language="cpp", compile_timeout=0.01)
    assert (answer["status"], answer["run_result"]) == ("Failed", None)
    assert answer["compile_result"]["status"] == "TimeLimitExceeded"


def test_files_go_in_and_come_back(server):
    generator = random.Random(3)
    contents = {f"in/é {size}": generator.randbytes(size) for size in (0, 1, 2, 3, 100_000)}
    files = {path: encoded(data) for path, data in contents.items()}
    wrapped = {path: base64.encodebytes(data).decode() for path, data in contents.items()}
    code = "import os; open('size', 'w').write(str(os.path.getsize('in/é 100000'))); exit(1)"
    answer = server.run(code, files=wrapped, fetch_files=[*files, "size", "absent"])
    assert answer["files"] == files | {"size": encoded(b"100000")}
    assert answer["message"] == ""


def test_only_regular_files_are_fetched(server):
    code = "import os; os.symlink('/etc/passwd', 'link'); os.mkfifo('fifo'); os.mkdir('folder')"
    answer = server.run(code, fetch_files=["link", "fifo", "folder", "/etc/passwd"])
    assert (answer["status"], answer["files"]) == ("Success", {})
    assert all(name in answer["message"] for name in ("link", "fifo", "folder", "passwd"))


def test_a_request_finds_nothing_of_the_one_before():
    paths = "['left', '/tmp/left', os.path.expanduser('~/left')]"
    look = f"import os; print([os.path.exists(path) for path in {paths}])"
    with serving("--workers", "1") as server:
        made = server.output_of(f"import os\nfor path in {paths}: open(path, 'w')\n{look}")
        assert made == "[True, True, True]\n"
        assert server.output_of(look) == "[False, False, False]\n"


def assert_memory_is_limited(server):
    answer = server.run(ALLOCATE, memory_limit_MB=64)
    assert answer["status"] == "Failed"
    assert "memory_limit_MB raises it" in answer["message"]
    assert server.output_of(ALLOCATE, memory_limit_MB=1024) == f"{128 << 20}\n"


@pytest.mark.parametrize("per_process", [False, True], ids=["as-found", "per-process"])
def test_the_memory_limit_holds(per_process):
    with serving(*(["--data-limit-bytes", "none"] if per_process else [])) as server:
        assert "memory_limit_MB holds for " + "each process" * per_process in server.log()
        assert_memory_is_limited(server)


@pytest.mark.backends("docker")
def test_the_memory_limit_holds_in_a_container(container_backend):
    image = backend_keywords(container_backend)["image"]
    with serving("--backend", container_backend, "--image", image, "--workers", "1") as server:
        assert "memory_limit_MB holds for each process" in server.log()
        assert_memory_is_limited(server)


def test_a_client_cannot_lift_the_operators_memory_limit():
    with serving("--data-limit-bytes", "64M") as server:
        for megabytes in (-1, 1024):
            assert "MemoryError" in str(server.run(ALLOCATE, memory_limit_MB=megabytes))


def test_a_cgroup_that_was_named_must_work(tmp_path):
    done = call("serve", "--port", "0", "--cgroup-parent", tmp_path)
    assert done.returncode == 125
    assert str(tmp_path) in done.stderr.decode()


def test_flags_for_one_language_leave_the_others_alone():
    with serving("--preload", "decimal", "--env", "A=1") as server:
        assert server.output_of("echo $A", language="bash") == "1\n"


def test_the_main_language_may_be_named_by_an_alias():
    with serving("--lang", "py", "--preload", "decimal") as server:
        assert server.output_of("import sys; print('decimal' in sys.modules)") == "True\n"


def test_the_interpreter_serves_python_whatever_the_main_language(tmp_path):
    with serving("--lang", "bash", "--python-executable", tmp_path / "absent") as server:
        assert f"{tmp_path}/absent" in server.run("pass")["message"]


def test_python_is_that_of_an_environment_that_is_not_activated(tmp_path):
    python = environment_with_module(tmp_path)
    with serving(command=[python, "-m", "llm_sandbox"], PYTHONPATH=str(PACKAGE.parent)) as server:
        assert f"Python is '{python}'" in server.log()
        assert server.output_of("import homemade") == "here\n"


@pytest.mark.backends("kubernetes")
def test_no_language_gets_around_the_pod_manifest(container_backend):
    image = backend_keywords(container_backend)["image"]
    container = {"name": "main", "image": image, "env": [{"name": "POD", "value": "mine"}]}
    flags = ["--pod-manifest", json.dumps({"spec": {"containers": [container]}}), "--workers", "1"]
    with serving("--backend", container_backend, *flags) as server:
        assert server.output_of("echo $POD", language="bash", memory_limit_MB=1024) == "mine\n"


def test_a_missing_toolchain_is_a_sandbox_error(tmp_path):
    with serving("--python-executable", require_program("python3"), PATH=str(tmp_path)) as server:
        answer = server.run("puts 1", language="ruby")
        assert (answer["status"], answer["run_result"]) == ("SandboxError", None)
        assert "ruby" in answer["message"]
        assert server.output_of("print(1)") == "1\n"


@pytest.mark.parametrize(
    ("status", "field", "value"),
    [
        (422, "code", None),
        (422, "code", 1),
        (422, "language", "cobol"),
        (422, "language", "python\0"),
        (422, "language", None),
        (422, "stdin", ["1"]),
        (422, "run_timeout", 0),
        (422, "run_timeout", "soon"),
        (422, "run_timeout", 1e9),
        *[(422, "run_timeout", text) for text in ("", "5s", "0x5", "nan", "_5", "5 5", "5\0")],
        (422, "run_timeout", [5]),
        (422, "memory_limit_MB", "1.5"),
        (422, "memory_limit_MB", "much"),
        (422, "compile_timeout", -1),
        (422, "memory_limit_MB", 0),
        (422, "memory_limit_MB", 1.5),
        (422, "memory_limit_MB", 1e300),
        (422, "files", ["a"]),
        (422, "files", {"a": "not base64!"}),
        (422, "files", {"a": "QQ==QQ=="}),
        (422, "files", {"a": "QUJDR"}),
        (422, "files", {"a": 1}),
        (422, "files", {"": ""}),
        (422, "files", {"a/../../b": ""}),
        (422, "files", {"/usr/a": ""}),
        (422, "files", {"a": "", "a/b": ""}),
        (422, "files", {"a" * 5000: ""}),
        (413, "files", {str(number): "" for number in range(1025)}),
        (422, "fetch_files", "a"),
        (422, "fetch_files", [1]),
        (422, "fetch_files", ["a\0b"]),
        (422, "fetch_files", ["../a"]),
        (413, "fetch_files", ["a"] * 1025),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_field_is_named(server, status, field, value):
    body = json.dumps({"code": "1", "language": "python", field: value})
    found, answer = server.request("POST", "/run_code", body)
    assert (found, answer["detail"].partition(":")[0]) == (status, field)


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, b""),
        (400, b"[]"),
        (400, b'{"code": "1"'),
        (400, b'{"code": "\xff"}'),
        (400, b'{"code": "1", "code": "2"}'),
        (413, b"[" * 100_000),
        (413, b"[" + b"0," * 100_000 + b"0]"),
        (413, b"[" + b"[[[[]]]]," * 4000 + b"0]"),
        (413, b" " * (5 << 20)),
        (413, [b" " * (1 << 20)] * 5),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_bad_body_is_refused(server, status, body):
    found, answer = server.request("POST", "/run_code", body)
    assert (found, answer["detail"].partition(":")[0]) == (status, "body")


def test_a_body_from_a_windows_editor_sent_in_chunks(server):
    pieces = [b"\xef\xbb\xbf\r\n", body_of("print(1)\r\n").encode(), b"\r\n"]
    headers = {"content-type": "Application/JSON; charset=utf-8"}
    assert server.request("POST", "/run_code", pieces, headers)[1]["status"] == "Success"


def test_a_huge_body_is_refused_before_it_is_sent(server):
    headers = JSON | {"Content-Length": str(1 << 40)}
    assert server.request("POST", "/run_code", None, headers)[0] == 413


def test_other_routes_and_methods(server):
    assert server.request("GET", "/")[0] == 404
    assert server.request("GET", "/run_code")[0] == 405
