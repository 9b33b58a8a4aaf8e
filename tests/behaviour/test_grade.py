"""`grade` on inputs: comparing, checkers, interactors, limits, early stop and parallel cases."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import support
from llm_sandbox import AsyncSandboxSession, Case, Program, SandboxError, SandboxSession
from llm_sandbox.pool import PoolConfig, create_pool_manager

ECHO = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
EVAL = "exec(input())"
DIVISOR = Program("""
import sys
n, got = (int(open(path).read()) for path in sys.argv[1:3])
if not (1 < got < n and n % got == 0):
    sys.exit(f"{got} does not divide {n}")
""")
GUESSING = Program("""
import sys
secret = int(open(sys.argv[1]).read())
for tries in range(1, 8):
    guess = int(input())
    print("=" if guess == secret else "<" if secret < guess else ">")
    if guess == secret:
        open(sys.argv[2], "w").write(str(tries))
        sys.exit(0)
sys.exit("too many guesses")
""")
BISECT = """
low, high = 1, 100
while True:
    print(middle := (low + high) // 2)
    if (answer := input()) == "=": break
    low, high = (low, middle - 1) if answer == "<" else (middle + 1, high)
"""
SNOOP = """
import glob
for pattern in ("*", "/tmp/*", "/tmp/*/*", "/proc/*/cmdline", "/proc/*/root/tmp/*/*"):
    for path in glob.glob(pattern):
        try: text = open(path).read()
        except (OSError, ValueError): continue
        if text.startswith("secret"): print(text); exit()
"""
UNREAPED = """
import contextlib, os, signal, time
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
for _ in range(int(input())):
    if os.fork() == 0:
        while time.process_time() < 0.1: pass
        os._exit(0)
    with contextlib.suppress(ChildProcessError): os.wait()
"""


@pytest.fixture(scope="module")
def native():
    with SandboxSession("native") as session:
        yield session


def verdicts(report):
    return [case.verdict for case in report.cases]


def test_each_case_gets_its_verdict(session):
    cases = {
        "print(3)": "accepted",
        "print(4)": "wrong_answer",
        "print(3); exit(1)": "runtime_error",
        "print(3); import os; os.abort()": "runtime_error",
        "print(3); exec('while True: pass')": "time_limit",
        "print(3, ' ' * (9 << 20))": "output_limit",
    }
    report = session.grade(EVAL, [Case(line, "3") for line in cases], cpu_time_limit=0.5)
    assert verdicts(report) == list(cases.values())
    assert (report.passed, report.score) == (False, 1 / 6)
    assert report.cases[1].message == "Token 1: expected '3', got '4'"
    assert report.cases[1].result.stdout == "4\n"
    assert report.cases[4].result.termination == "cpu_limit"
    assert "0.5 s; cpu_time_limit" in report.cases[4].message


@pytest.mark.parametrize(
    ("compare", "expected", "right", "wrong"),
    [
        (
            "tokens",
            "1 2\n3",
            ["1\n2 \t3\n\n", "1 2\r\n3"],
            ["1 2", "1 2 3 4", "12 3", "1 2 3\0", ""],
        ),
        ("tokens", "\ufeffYES\r\n\r\n", ["YES"], ["yes"]),
        ("tokens", "", ["", "\n"], ["0"]),
        (
            "lines",
            "\ufeffa b\r\n\r\nc\r\n\r\n",
            ["a b  \n\nc"],
            ["a  b\n\nc", "a b\nc", " a b\n\nc"],
        ),
        ("exact", "a\r\n", ["a\r\n"], ["a\n", "a\r\n\n", "a"]),
        (1e-3, "x 0.5 2000", ["x .501 2.001e3"], ["x 0.502 2000", "x nan 2000", "x 0x.8 2000"]),
        (1e-12, "1", ["1.0000000000001"], ["1.00000000001", "inf", "1e999", "1x"]),
    ],
)
def test_comparing(native, compare, expected, right, wrong):
    cases = [Case(output.encode().hex(), expected) for output in right + wrong]
    code = "import sys; sys.stdout.buffer.write(bytes.fromhex(sys.stdin.read()))"
    report = native.grade(code, cases, compare=compare)
    assert verdicts(report) == ["accepted"] * len(right) + ["wrong_answer"] * len(wrong)


def test_input_that_is_text_is_cleaned_unless_the_comparison_is_exact(native):
    def seen(stdin, compare="tokens"):
        return native.grade(ECHO, [Case(stdin, "")], compare=compare).cases[0].result.stdout_bytes

    assert seen("\ufeff1\r\n2\r3\r\n") == b"1\n2\r3\n"
    assert seen("\ufeff1\r\n", "exact") == "\ufeff1\r\n".encode()
    assert seen(b"\xff\r\n") == b"\xff\r\n"


def test_a_compile_error_is_that_of_every_case(native):
    report = native.grade("print(", [Case("", "")] * 3, stop_on_failure=True)
    assert verdicts(report) == ["compile_error"] * 3
    assert "SyntaxError" in report.cases[2].message


def test_limits(open_session):
    session = open_session("native", data_limit_bytes=64 << 20)
    child = "import os; os.wait() if os.fork() else exec('while os.times().user < 0.3: pass')"
    cases = [
        Case(line, "") for line in ("import time; time.sleep(0.3)", child, "bytearray(1 << 30)")
    ]
    report = session.grade(EVAL, cases, cpu_time_limit=0.2)
    assert verdicts(report) == ["accepted", "time_limit", "memory_limit"]
    assert verdicts(session.grade(EVAL, cases[:1], timeout=0.1)) == ["time_limit"]


@pytest.mark.every_backend
def test_the_time_of_children_counts_though_nobody_waits_for_them(session):
    cases = [Case("1", ""), Case("20", "")]
    report = session.grade(UNREAPED, cases, cpu_time_limit=0.6, timeout=60)
    assert [case.result.termination for case in report.cases] == ["exited", "cpu_limit"]
    assert verdicts(report) == ["accepted", "time_limit"]


def test_the_time_of_children_that_are_waited_for_counts_once(native):
    code = UNREAPED.replace("SIG_IGN", "SIG_DFL")
    assert verdicts(native.grade(code, [Case("6", "")], cpu_time_limit=1.1)) == ["accepted"]


def test_a_checker_judges_in_a_sandbox_of_its_own(session):
    cases = [Case("15"), Case("49"), Case("14")]
    report = session.grade("n = int(input()); print(7 if n == 49 else 3)", cases, checker=DIVISOR)
    assert verdicts(report) == ["accepted", "accepted", "wrong_answer"]
    assert report.cases[2].message == "3 does not divide 14"


def test_the_solution_cannot_read_an_answer(open_session):
    session, cases = open_session("native"), [Case("", "secret")] * 2
    same = Program("import sys; exit(open(sys.argv[3]).read() not in open(sys.argv[2]).read())")
    assert verdicts(session.grade(SNOOP, cases, checker=same)) == ["wrong_answer"] * 2
    assert verdicts(session.grade(SNOOP, cases)) == ["wrong_answer"] * 2
    session.write_file("/tmp/answer", "secret")
    assert session.grade(SNOOP, cases, checker=same).passed


def test_a_judges_exit_codes_are_testlibs_and_its_failure_is_its_own(native):
    endings = {
        **{f"exit({code})": "wrong_answer" for code in (1, 2, 4, 8)},
        **{f"exit({code})": "judge_error" for code in (3, 7, 9)},
        "exit(0)": "accepted",
        "sys.stderr.write('partially correct (0)')": "wrong_answer",
        "1 / 0": "judge_error",
        "import os; os.abort()": "judge_error",
    }
    checker = Program("import sys; exec(open(sys.argv[1]).read())")
    report = native.grade("", map(Case, endings), checker=checker)
    assert verdicts(report) == list(endings.values())
    for role in ("checker", "interactor"):
        (case,) = native.grade("", [Case()], **{role: Program("(")}).cases
        assert case.verdict == "judge_error" and "does not compile" in case.message


@pytest.mark.parametrize("role", ["checker", "interactor"])
def test_a_judge_that_quotes_the_solution_has_not_crashed(native, role):
    heard = "open(sys.argv[2])" if role == "checker" else "sys.stdin"
    quoting = Program(f"import sys; sys.exit(' '.join({heard}.read().split()))")
    for text in ("Traceback  (most recent call last):", "goroutine 1", "/sandbox-main.rb:1"):
        report = native.grade(f"print({text!r})", [Case()], **{role: quoting})
        assert verdicts(report) == ["wrong_answer"]


def test_a_compiled_checker_has_its_files_and_is_not_taken_for_another(native):
    support.require_program("gcc")
    source = '#include "lib/verdict.h"\nint main(int argc, char **argv) { return VERDICT; }'
    for verdict, passed in (("argc != 4", True), ("1", False), ("argc != 4", True)):
        checker = Program(source, "c", {"lib/verdict.h": f"#define VERDICT {verdict}"})
        assert native.grade("", [Case()] * 2, checker=checker).passed is passed


def test_an_interactor_talks_to_the_solution(session):
    assert session.grade(BISECT, [Case("1"), Case("77")], interactor=GUESSING).passed


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("while True: print(1); input()", "wrong_answer"),
        ("import time; print('1\\n' * 7); time.sleep(60)", "wrong_answer"),
        ("pass", "wrong_answer"),
        ("exit(3)", "runtime_error"),
        (BISECT + "exit(3)", "runtime_error"),
        ("input()", "time_limit"),
        ("print(", "compile_error"),
    ],
)
def test_whoever_fails_first_in_a_conversation_is_at_fault(native, code, verdict):
    timeout = 0.3 if verdict == "time_limit" else 30
    assert verdicts(native.grade(code, [Case("77")], interactor=GUESSING, timeout=timeout)) == [
        verdict
    ]


def test_a_checker_reads_what_the_interactor_wrote(native):
    few = Program("import sys; exit(int(open(sys.argv[2]).read()) > int(open(sys.argv[3]).read()))")
    cases = [Case("50", "1"), Case("25", "1")]
    report = native.grade(BISECT, cases, interactor=GUESSING, checker=few)
    assert verdicts(report) == ["accepted", "wrong_answer"]
    assert verdicts(native.grade(BISECT, cases, interactor=Program("1 / 0"))) == ["judge_error"] * 2


@pytest.mark.slow
def test_a_judge_that_hangs_is_at_fault():
    sleep = "import time; time.sleep(600)"

    def grade(keywords):
        with SandboxSession("native") as session:
            code = "input()" if "interactor" in keywords else ""
            return verdicts(session.grade(code, timeout=1, **keywords))

    judges = [{"cases": [Case()], role: Program(sleep)} for role in ("checker", "interactor")]
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(grade, [*judges, {"tests": sleep}])) == [["judge_error"]] * 3


@pytest.mark.parametrize("parallel", [1, 3])
def test_cases_after_a_failure_are_skipped(native, parallel):
    lines = ["print(1)", "import time; time.sleep(0.3)", "import time; time.sleep(600)", "print(1)"]
    cases = [Case(line, "1") for line in lines]
    report = native.grade(EVAL, cases, stop_on_failure=True, parallel=parallel, timeout=600)
    assert verdicts(report) == ["accepted", "wrong_answer", "skipped", "skipped"]
    assert report.cases[3].result is None


def test_parallel_cases_overlap_and_do_not_reach_each_other(backend, open_session):
    session = open_session(backend, network="none")
    session.write_file("given", "yes")
    code = """
import os, socket, time
listener = socket.create_server(("127.0.0.1", 4000))
open("/tmp/mine", "x"), open("mine", "x")
start = time.time(); time.sleep(float(input()))
print(open("given").read()); print(start, time.time(), file=__import__("sys").stderr)
"""
    for seconds in ("0.5", "2", "10"):  # a busy machine may be slow to start the copy
        report = session.grade(code, [Case(seconds, "yes")] * 2, parallel=2)
        assert report.passed, report
        starts, ends = zip(
            *(map(float, c.result.stderr.split()) for c in report.cases), strict=True
        )
        if max(starts) < min(ends):
            return
    pytest.fail("the cases ran one after the other")


def test_parallel_tests(native):
    tests = [f"assert double({n}) == {2 * n + (n == 4)}" for n in range(6)]
    report = native.grade("def double(n): return 2 * n", tests=tests, parallel=2)
    assert verdicts(report) == ["accepted"] * 4 + ["wrong_answer", "accepted"]


def test_a_report_keeps_only_so_much_output(native):
    report = native.grade("print(' ' * (8_000_000))", [Case("", "")] * 10)
    assert report.passed
    assert [case.result.dropped_bytes > 0 for case in report.cases] == [False] * 8 + [True] * 2


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, "nothing to grade"),
        ({"cases": []}, "nothing to grade"),
        ({"tests": " \n"}, "cannot be empty"),
        ({"tests": "f()", "cases": [Case("", "")]}, "not both"),
        ({"tests": "f()", "checker": DIVISOR}, "no checker"),
        ({"cases": [Case("", ""), Case("1")]}, "case 2 has no expected output"),
        ({"cases": [("1", "1")]}, "must be a Case"),
        ({"cases": [Case(1, 1)]}, "text or bytes"),
        ({"cases": [Case()], "checker": "exit(0)"}, "must be a Program"),
        ({"cases": [Case()], "checker": Program("0", files={"../a": ""})}, "relative"),
        ({"cases": [Case("", "")], "compare": "words"}, "compare must be"),
        ({"cases": [Case("", "")], "compare": -1.0}, "compare must be"),
        ({"cases": [Case("", "")], "parallel": 0}, "parallel"),
    ],
)
def test_bad_arguments_are_refused(native, keywords, words):
    with pytest.raises(ValueError, match=words):
        native.grade("", **keywords)


def test_what_a_session_cannot_do_is_refused(open_session):
    with pytest.raises(ValueError, match="for python, not bash"):
        open_session("native", lang="bash").grade("", tests="f()")
    with pytest.raises(ValueError, match="could reach each other"):
        open_session("native", network="host").grade("", [Case("", "")] * 2, parallel=2)
    session = open_session("native")
    with pytest.raises(RuntimeError, match="inside another call"):
        session.run(
            "print(1); import time; time.sleep(60)",
            on_stdout=lambda _: session.grade("", [Case("", "")]),
        )


@pytest.mark.parametrize("stop", ["cancel", "close"])
def test_a_grading_can_be_stopped_and_leaves_nothing(stop):
    with support.nothing_leaks(), SandboxSession("native") as session:
        marker = support.new_marker()
        checker = Program(f"import os; os.execlp('sh', 'sh', '-c', 'sleep 60; : {marker}')")

        def stop_once_it_checks():
            support.wait_until(lambda: support.processes_with(marker), "the checker runs")
            getattr(session, stop)()

        thread = threading.Thread(target=stop_once_it_checks)
        thread.start()
        with pytest.raises(SandboxError, match="cancelled"):
            session.grade("", [Case()], checker=checker)
        thread.join()
        session.open()
        assert session.grade("x = 1", tests="assert x == 1").passed


def test_async_gradings_in_a_pool():
    async def grade(pool, n):
        async with AsyncSandboxSession(SandboxSession(pool=pool)) as session:
            both = (session.grade(f"x = {n}", tests=f"assert x % 2 == {rest}") for rest in (0, 1))
            return [report.passed for report in await asyncio.gather(*both)]

    async def grade_all(pool):
        return await asyncio.gather(*(grade(pool, n) for n in range(4)))

    with support.nothing_leaks():
        with create_pool_manager("native", PoolConfig(max_pool_size=2)) as pool:
            assert asyncio.run(grade_all(pool)) == [[True, False], [False, True]] * 2
        del pool


def test_cases_programs_and_reports_pickle(native):
    report = native.grade(ECHO, [Case("1", "1"), Case(b"1", "2")])
    for value in (report, Case(b"\xff", "1"), Program("0", "c", {"a.h": b""})):
        assert pickle.loads(pickle.dumps(value)) == value
