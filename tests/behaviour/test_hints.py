"""A program that fails for a reason of the sandbox's is told so, and others are not."""

import pytest

from llm_sandbox import DEFAULT_BLOCKED_SYSCALLS, SeccompPolicy
from support import output_of, require_program

pytestmark = pytest.mark.backends("native")

DEEP = {
    "cpp": "int down(int n) { volatile char room[64] = {}; return n ? down(n - 1) + room[0] : 0; }"
    "\nint main() { volatile int n = 200000; return down(n); }",
    "java": "class Main { static int down(int n) { return n == 0 ? 0 : down(n - 1); }"
    " public static void main(String[] a) { down(200000); } }",
}
LEAKS_NOTHING = "int main() { delete new int; }"


@pytest.mark.parametrize("lang", DEEP)
def test_a_stack_overflow_names_the_option_that_mends_it(open_session, local_backend, lang):
    require_program({"cpp": "g++", "java": "javac"}[lang])
    flags = {"compile_flags": ["-O0", "-g"]} if lang == "cpp" else {}
    result = open_session(local_backend, lang=lang, **flags).run(DEEP[lang])
    assert not result.success()
    assert "stack_limit_bytes" in result.hint
    output_of(
        open_session(local_backend, lang=lang, stack_limit_bytes="64M", **flags).run(DEEP[lang])
    )


def test_another_failure_is_not_blamed_on_the_stack(local_session):
    for code in ("import os; os.abort()", "def f(): f()\nf()"):
        assert local_session.run(code).hint is None


def test_a_refused_ptrace_is_named_with_both_remedies(open_session, local_backend):
    require_program("g++")

    def run(**keywords):
        flags = ["-fsanitize=address"]
        session = open_session(local_backend, lang="cpp", compile_flags=flags, **keywords)
        return session.run(LEAKS_NOTHING)

    assert "ptrace" in run().hint
    output_of(run(env_vars={"ASAN_OPTIONS": "detect_leaks=0"}))
    output_of(run(seccomp=SeccompPolicy(set(DEFAULT_BLOCKED_SYSCALLS) - {"ptrace"})))
