"""With warm="always", Python starts from a memory image where there is no template."""

import pytest
from test_cases import check, rows

import support
from llm_sandbox import ArtifactSandboxSession, LocalSandboxConfig, SandboxSession
from llm_sandbox.pool import PoolConfig, create_pool_manager
from support import conda_program, output_of

IMAGE_BACKENDS = pytest.mark.backends("bubblewrap", "nsjail", "docker", "podman", "kubernetes")
LOADED = "import sys; print('csv' in sys.modules)"


def seen(session, code, **keywords):
    result = session.run(code, **keywords)
    return output_of(result).strip(), result.warm


@pytest.fixture
def always(backend):
    with SandboxSession(
        **support.backend_keywords(backend), warm="always", preload=["csv"]
    ) as made:
        yield made


@IMAGE_BACKENDS
def test_each_call_is_a_new_process_with_the_modules_loaded(always):
    assert always.info()["warm"]
    assert seen(always, "import csv; csv.mark = 1\n" + LOADED) == ("True", True)
    assert seen(always, "import csv; print(hasattr(csv, 'mark'))") == ("False", True)
    assert seen(always, "print(input())", stdin="piped") == ("piped", True)
    cases = always.run_cases("import sys; print(sys.stdin.seekable(), input())", ["a", "b"])
    assert [(each.stdout, each.warm) for each in cases] == [("True a\n", True), ("True b\n", True)]
    assert seen(always, LOADED, args=["cold"]) == ("False", False)
    around = "import os; print(sorted(os.environ.items()), os.listdir('/proc/self/fd'))"
    assert seen(always, around)[0] == seen(always, around, args=["cold"])[0]


@pytest.mark.backends("bubblewrap", "docker")
@pytest.mark.parametrize(
    "change",
    [
        "open('csv.py', 'w').write('print(42)')",
        "open(site.getsitepackages()[0] + '/a.pth', 'w').write('import os; print(42)')",
    ],
    ids=["module", "start-up file"],
)
def test_a_change_that_a_new_interpreter_would_see_is_seen(always, change):
    assert seen(always, f"import site; {change}") == ("", True)
    printed, warm = seen(always, "import csv")
    assert (printed.split()[0], warm) == ("42", False)


@pytest.mark.backends("docker")
def test_a_preloaded_module_that_the_code_edits_is_read_again(always):
    edit = "import csv; open(csv.__file__, 'a').write('print(42)')"
    assert seen(always, edit) == ("", True)
    assert seen(always, "import csv") == ("42", False)


def test_programs_give_their_recorded_results(open_session):
    session = open_session("always")
    for (row,), _, _ in rows(python=True):
        assert check(session, row).warm, row["id"]
        output_of(session.execute_command("chmod -R u+rwx . ; find . -mindepth 1 -delete"))


def test_a_lease_gets_the_image_and_nothing_of_the_last_lease():
    keywords = support.session_keywords("always", preload=["csv"])
    with create_pool_manager(config=PoolConfig(max_pool_size=1), **keywords) as pool:
        for _ in range(2):
            with SandboxSession(pool=pool) as lease:
                assert seen(lease, "import csv; print(hasattr(csv, 'mine'))") == ("False", True)
                lease.write_file("csv.py", b"mine = 1")
                assert seen(lease, "import csv; print(csv.mine)") == ("1", False)


def test_a_snapshots_files_never_get_into_an_image(open_session):
    parent = open_session("always")
    hook = "import site; open(site.getsitepackages()[0] + '/a.pth', 'w').write('import csv')"
    output_of(parent.run(hook))
    with parent.fork() as child:
        assert "snapshot" in child.info()["cold_reason"]
        assert seen(child, LOADED) == ("True", False)


def test_a_case_that_comes_first_is_undone(open_session):
    session = open_session("always", preload=["csv"])
    results = session.run_cases("import os; print(os.path.exists('a')); open('a', 'w')", ["", ""])
    assert [each.stdout for each in results] == ["False\n"] * 2


def test_plots_are_captured():
    with ArtifactSandboxSession(**support.backend_keywords("always")) as session:
        result = session.run("import matplotlib.pyplot as p; p.plot([1]); p.show()")
        assert (len(result.plots), result.warm) == (1, True)


@pytest.mark.backends("native", "bubblewrap", "docker")
def test_an_interactive_session_has_the_modules_before_its_first_cell(backend, open_kernel):
    code = "import sys; print('wave' in sys.modules)"
    kernel = open_kernel(backend, warm="always", preload=["wave"])
    assert output_of(kernel.run(code)) == "True\n"
    kernel.restart()
    assert output_of(kernel.run(code)) == "True\n"
    assert output_of(open_kernel(backend).run(code)) == "False\n"


def test_a_module_that_is_missing_is_an_error_at_open(open_session, open_kernel):
    for opener in (open_session, open_kernel):
        with pytest.raises(ValueError, match=r"(?s)preload.*No module named 'absent'"):
            opener("always", preload=["absent"])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"warm": "often"}, "false true always"),
        ({"warm": "always", "keep_processes": True}, "leave out warm"),
        ({"backend": "docker", "preload": ["csv"]}, "unless warm is always"),
        ({"warm": "always", "sandbox_config": LocalSandboxConfig(warm=False)}, "conflicts"),
        ({"preload": ["a"], "sandbox_config": LocalSandboxConfig(preload=["b"])}, "conflicts"),
    ],
)
def test_what_cannot_be_honoured_is_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        SandboxSession(**{"backend": "native", **keywords})


def test_the_keywords_go_with_a_config_that_says_nothing_of_them():
    config = LocalSandboxConfig(env={"A": "1"})
    with SandboxSession(
        "bubblewrap", sandbox_config=config, warm="always", preload=["csv"]
    ) as made:
        assert seen(made, LOADED) == ("True", True)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.10", "newest"])
def test_on_the_oldest_and_the_newest_python(open_session, version):
    session = open_session("always", python_executable=conda_program("python", version))
    assert seen(session, "import sqlite3, ssl, threading as t; t.Thread().start()") == ("", True)
    assert session.run("1 / 0").exit_code == 1
