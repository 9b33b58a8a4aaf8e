"""The warm start's own mechanisms: the short way out of the interpreter, and what forks share."""

import pytest

from support import output_of

pytestmark = pytest.mark.backends("native", "native-cold")

LAST_WORDS = {
    "weak-callback": "import functools, os, weakref\nclass A: pass\na = A()\n"
    "os.r = weakref.ref(a, functools.partial(print, 'bye'))",
    "slots": "class A:\n    __slots__ = ()\n    def __del__(self): print('bye')\na = A()",
    "buffered-stdout": "import sys; sys.stdout.reconfigure(write_through=False); print('bye')",
}


@pytest.mark.parametrize("name", LAST_WORDS)
def test_what_teardown_would_print_is_printed(local_session, name):
    assert output_of(local_session.run(LAST_WORDS[name])).split()[0] == "bye"


@pytest.mark.parametrize("tidying", ["del __file__", "globals().clear()"])
def test_the_exit_status_survives_a_script_that_looks_finished(local_session, tidying):
    assert local_session.run(f"{tidying}\nraise SystemExit(3)").exit_code == 3


def test_only_pythons_own_signals_are_ignored(local_session):
    code = "print([l.split()[1] for l in open('/proc/self/status') if l.startswith('SigIgn')][0])"
    pipe_and_file_size = 1 << 12 | 1 << 24
    assert int(output_of(local_session.run(code)), 16) == pipe_and_file_size


def test_calls_share_no_key_of_a_preloaded_module(open_session, local_backend):
    session = open_session(local_backend, preload=["multiprocessing"])
    code = "import multiprocessing as m; print(m.current_process().authkey.hex())"
    assert output_of(session.run(code)) != output_of(session.run(code))
