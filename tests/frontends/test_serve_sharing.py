"""Requests that are there together compile their source once."""

import base64
import contextlib
import json

import pytest

from support import backend_keywords, new_marker, processes_with, require_program, wait_until
from support.command_line import backend_flags
from support.serving import answer_of, serving

# In the language `script`, the source is the compiler. Each run of this one makes another program.
STAMP = 'echo "echo $(od -An -N8 -tx8 /dev/urandom)" > "$1/main"\n'
WAIT = "until [ -e /signals/go ]; do sleep 0.01; done\n"
TIMES = ("execution_time", "cpu_time", "peak_memory_bytes")


@pytest.fixture
def signals(tmp_path):
    """The flag with which WAIT ends once `tmp_path` has a file `go`."""
    tmp_path.chmod(0o755)
    return f"--read-only-mounts=/signals={tmp_path}"


@pytest.fixture(scope="module")
def language(tmp_path_factory):
    definition = {
        "name": "script",
        "extension": "script",
        "compile": ["/bin/sh", "{source}", "{build}"],
        "run": ["/bin/sh", "{build}/main"],
    }
    path = tmp_path_factory.mktemp("language") / "script.json"
    path.write_text(json.dumps(definition))
    return f"--language-file={path}"


@pytest.fixture(scope="module")
def server(language):
    with serving("--workers=1", language) as running:
        yield running


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def together(server, *requests):
    """Return the answers to requests that have all been in the queue of a single worker."""
    with contextlib.ExitStack() as stack:
        with server.pending("sleep 600", language="script", compile_timeout=600):
            server.wait_for(running=1)
            connections = []
            for request in requests:
                fields = {"language": "script", **request}
                connections.append(stack.enter_context(server.pending(**fields)))
                server.wait_for(queued=len(connections))
        return [answer_of(connection)[1] for connection in connections]


def printed(answers):
    assert all(answer["status"] == "Success" for answer in answers), answers
    return [answer["run_result"]["stdout"] for answer in answers]


def without_times(answer):
    stages = {
        name: {key: value for key, value in answer[name].items() if key not in TIMES}
        for name in ("compile_result", "run_result")
        if answer[name]
    }
    return answer | stages


@pytest.mark.backends("native", "bubblewrap")
def test_requests_share_a_compilation_only_while_they_are_together(backend, language):
    others = [{"stdin": "1"}, {"run_timeout": 5}, {"fetch_files": ["a"]}]
    with serving("--workers=1", language, *backend_flags(backend)) as server:
        first = printed(together(server, *({"code": STAMP, **fields} for fields in others)))
        assert len(set(first)) == 1
        assert server.output_of(STAMP, language="script") not in first


@pytest.mark.backends("docker")
def test_containers_share_a_compilation_too(container_backend, language):
    flags = ["--backend", container_backend, "--image", backend_keywords("docker")["image"]]
    with serving("--workers=1", language, "--lang=script", *flags) as server:
        assert len(set(printed(together(server, {"code": STAMP}, {"code": STAMP})))) == 1


def test_any_difference_that_a_compiler_could_see_keeps_them_apart(server):
    differences = [
        {},
        {"code": STAMP + "\n"},
        {"files": {"a": encoded("1")}},
        {"files": {"a": encoded("2")}},
        {"files": {"b": encoded("2")}},
        {"compile_timeout": 9},
        {"memory_limit_MB": 512},
    ]
    stamps = printed(together(server, *({"code": STAMP, **fields} for fields in differences * 2)))
    assert len(set(stamps)) == len(differences)
    assert stamps[: len(differences)] == stamps[len(differences) :]


def test_no_program_changes_what_another_finds(server):
    program = (
        "cat given made/deep/file link /tmp/made ~/made; ls -A . /tmp; read -r line; "
        'for f in given made/deep/file new /tmp/new ~/made; do echo "$line" > $f; done; '
        '{ echo exit > "$0"; } 2> /dev/null; true'
    )
    code = STAMP + (
        "mkdir -p made/deep; echo 1 > made/deep/file; ln -s deep/file made/link; echo 2 > link\n"
        f"echo 3 > /tmp/made; echo 4 > ~/made; echo '{program}' >> \"$1/main\"\n"
    )
    request = {"code": code, "files": {"given": encoded("0\n")}, "fetch_files": ["new"]}
    answers = together(server, *({**request, "stdin": f"{n}\n"} for n in "abc"))
    (output,) = set(printed(answers))
    assert output.split()[1:] == [*"01234", ".:", "given", "link", "made", "/tmp:", "made"]
    assert [answer["files"] for answer in answers] == [{"new": encoded(f"{n}\n")} for n in "abc"]


@pytest.mark.parametrize(
    "act",
    ["echo 2 >> given", "rm given", "mkfifo pipe", 'head -c 65M /dev/zero > "$1/large"'],
)
def test_a_build_that_cannot_be_copied_is_made_by_each_and_only_once(server, act):
    code = f'{STAMP}{act}\necho "cat given; ls" >> "$1/main"'
    request = {"code": code, "files": {"given": encoded("1\n")}}
    first, second = (out.split("\n", 1) for out in printed(together(server, request, request)))
    assert (first[0] != second[0], first[1] == second[1]) == (True, True)
    assert first[1].count("2") == ("2" in act)


@pytest.mark.parametrize(("end", "status"), [("exit 3", "Finished"), ("sleep 600", "TimeLimit")])
def test_a_compilation_that_fails_does_so_for_all(server, end, status):
    code = f"od -An -N8 -tx8 /dev/urandom >&2; echo log > log; {end}"
    request = {"code": code, "compile_timeout": 0.5}
    first, second, fetching = together(server, request, request, request | {"fetch_files": ["log"]})
    assert first == second
    assert (first["status"], first["run_result"]) == ("Failed", None)
    assert first["compile_result"]["status"].startswith(status)
    assert (fetching["message"], fetching["files"]) == (first["message"], {"log": encoded("log\n")})


@pytest.mark.parametrize(
    ("name", "tool", "code"),
    [
        ("cpp", "g++", "#warning w\n#include <cstdio>\nint main() { return std::getchar(); }"),
        ("cpp", "g++", "int main() { std::puts(); }"),
        ("java", "javac", "class A { static class B {} public static void main(String[] a) "
         "throws Exception { new B(); System.exit(System.in.read()); } }"),
        ("typescript", "esbuild", "process.exit(require('fs').readFileSync(0)[0] as number)"),
    ],
    ids=["cpp", "broken", "java", "typescript"],
)  # fmt: skip
def test_each_answer_is_that_of_the_request_alone(server, name, tool, code):
    require_program(tool)
    requests = [{"code": code, "language": name, "stdin": s, "compile_timeout": 60} for s in "\1\2"]
    first, second = together(server, *requests)
    assert first["compile_result"] == second["compile_result"]
    assert without_times(second) == without_times(server.run(**requests[1]))
    assert second["run_result"] is None or second["run_result"]["return_code"] == 2


def test_those_who_wait_hold_no_worker_and_outlast_the_first(language, signals, tmp_path):
    request = {"code": WAIT + STAMP, "language": "script", "compile_timeout": 600}
    with serving("--workers=2", language, signals) as server, contextlib.ExitStack() as stack:
        with server.pending(**request):
            server.wait_for(running=1)
            waiting = [stack.enter_context(server.pending(**request)) for _ in range(2)]
            with server.pending(**request):
                server.wait_for(running=1, queued=3)
                assert server.output_of("print(1)") == "1\n"
        server.wait_for(abandoned_total=2, running=1, queued=1)
        (tmp_path / "go").touch()
        assert len(set(printed([answer_of(connection)[1] for connection in waiting]))) == 1


def test_a_full_queue_refuses_nobody_while_a_worker_is_free(language, signals, tmp_path):
    marker = new_marker()
    sign = f"bash -c 'exec -a {marker} sleep 600' &\n"
    request = {"code": sign + WAIT + STAMP, "language": "script"}
    with (
        serving("--workers=2", "--max-queue=0", language, signals) as server,
        server.pending(**request) as first,
        server.pending(**request) as second,
    ):
        server.wait_for(running=2)
        # One that got its sandbox only after the other had compiled would take that build.
        wait_until(lambda: len(processes_with(marker)) == 2, "both compile")
        (tmp_path / "go").touch()
        assert len(set(printed([answer_of(first)[1], answer_of(second)[1]]))) == 2


def test_waiting_for_a_compiler_does_not_use_up_the_clients_margin(language):
    request = {"code": "sleep 3.5\n" + STAMP, "language": "script"}
    with serving("--workers=2", "--client-margin=3s", language) as server:
        server.post(STAMP, language="script")  # The first sandbox of a pool is slow to start.
        with server.pending(**request) as first, server.pending(**request) as second:
            assert len(set(printed([answer_of(first)[1], answer_of(second)[1]]))) == 1
