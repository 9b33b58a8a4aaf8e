"""Variables in and out, restarts, and packages that are installed as editable."""

import asyncio

import pytest

from llm_sandbox import AsyncSandboxSession, ResourceError, _native
from support import output_of
from support.cells import CRASH, value

VALUE = {
    "text": "é\0\n'\"\\\U0001f600",
    "numbers": [0, -1.5, 2**100, True, None],
    "bytes": [b"", bytes(range(256))],
    "$bytes": {"$$bytes": "AA==", "bytes": {"$bytes": "AA=="}},
}
# A build backend with no needs, whose editable wheel has a path or a finder in its .pth file.
BACKEND = """
import os, zipfile
def build_editable(directory, *_, **__):
    name, source = os.path.basename(os.getcwd()), os.path.abspath('src')
    info, wheel = f'{name}-1.dist-info', f'{name}-1-py3-none-any.whl'
    files = {
        f'{name}.pth': source if name == 'by_path' else 'import the_finder',
        f'{info}/METADATA': f'Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n',
        f'{info}/WHEEL': 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n',
        f'{info}/RECORD': '',
    }
    if name == 'by_finder':
        files['the_finder.py'] = f'''
import importlib.machinery, sys
class Finder:
    def find_spec(name, *_): return importlib.machinery.PathFinder.find_spec(name, [{source!r}])
sys.meta_path.append(Finder)'''
    with zipfile.ZipFile(f'{directory}/{wheel}', 'w') as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return wheel
"""
PROJECT = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"


def test_variables_and_restart_on_each_backend(backend, open_kernel):
    session = open_kernel(backend)
    session.set_variable("données", VALUE)
    assert session.run("données = 0" + CRASH).rolled_back
    assert value(session, f"données == {VALUE!r}") == "True"
    assert session.get_variable("données") == VALUE
    session.run("import sys; sys.mark = open('kept', 'w').write('file')")
    process = session.start("cat")
    session.restart()
    result = session.run("import sys; open('kept').read(), hasattr(sys, 'mark'), len(In)")
    assert (result.value, result.hint, process.poll()) == ("('file', False, 2)", None, None)
    with pytest.raises(ValueError, match="no variable 'données'"):
        session.get_variable("données")


def test_they_are_no_cells(kernel):
    kernel.run("7")
    kernel.set_variable("pair", (1, bytearray(b"a")))
    assert kernel.get_variable("pair") == [1, b"a"]
    assert value(kernel, "_, len(In), list(Out), pair") == "(7, 3, [1], [1, b'a'])"
    kernel.restart()
    assert value(kernel, "'pair' in globals()") == "False"


def test_bad_names_and_values(plain):
    for name in ("", "a b", "a.b", "1a", "class", "a\n1", "x" * 2000):
        with pytest.raises(ValueError, match="name for a Python variable"):
            plain.get_variable(name)
        with pytest.raises(ValueError, match="name for a Python variable"):
            plain.set_variable(name, 1)
    plain.run("x = 1; loop = []; loop.append(loop)")
    for code, reason in [
        ("[{1}]", "value of type set"),
        ("{1: 2}", "key of type int"),
        ("float('nan')", "float"),
        ("'\\ud800'", "surrogates"),
    ]:
        with pytest.raises(ValueError, match=f"not JSON.*{reason}"):
            plain.set_variable("x", eval(code))
        plain.run(f"bad = {code}")
        with pytest.raises(ValueError, match=f"'bad' is not JSON.*{reason}"):
            plain.get_variable("bad")
    with pytest.raises(ValueError, match="holds itself"):
        plain.get_variable("loop")
    for text in (b"", b"{", b"1 2", b'{"$bytes": "A"}', b'[{"$bytes": "", "a": 1}]'):
        with pytest.raises(ValueError, match=r"not JSON|base64"):
            plain._call(_native.request_new_set_variable(b"x", text), "set_variable")
    assert plain.get_variable("x") == 1


def test_the_limits_of_a_value(plain):
    plain.set_variable("x", "a" * (15 << 20))
    assert len(plain.get_variable("x")) == 15 << 20
    for code in ("'a' * (16 << 20)", "[" * 101 + "]" * 101):
        with pytest.raises(ResourceError, match="16 MiB"):
            plain.set_variable("x", eval(code))
        output_of(plain.run(f"x = {code}"))
        with pytest.raises(ResourceError, match="16 MiB"):
            plain.get_variable("x")


def test_a_death_before_a_get_is_told_by_the_next_cell(plain):
    pid = value(plain, "import os; x = 1; os.getpid()")
    # The interpreter forks its copy after it has answered, and only then sleeps.
    may_die = f"[ -e go ] && grep -q State:.S /proc/{pid}/status"
    plain.run(
        f"os.system('(until {may_die}; do sleep 0.01; done; kill -9 {pid}) &');"
        "import subprocess; subprocess.Popen("
        f"'while kill -0 {pid}; do sleep 0.01; done; : > dead', shell=True, start_new_session=True)"
    )
    assert plain.get_variable("x") == 1
    output_of(plain.execute_command(": > go; until [ -e dead ]; do sleep 0.01; done", timeout=30))
    assert plain.get_variable("x") == 1
    assert "the interpreter died" in plain.run("x").hint


def test_with_asyncio_and_in_a_session_without_an_interpreter(plain, open_session):
    async def use(session):
        await session.set_variable("x", [b"a"])
        got = await session.get_variable("x")
        await session.restart()
        return got, (await session.run("x")).exception.name

    assert asyncio.run(use(AsyncSandboxSession(plain))) == ([b"a"], "NameError")
    with pytest.raises(ValueError, match="interactive"):
        asyncio.run(use(AsyncSandboxSession(open_session("native"))))


@pytest.mark.parametrize(("kernel_type", "name"), [("python", "by_finder"), ("ipython", "by_path")])
def test_an_editable_install_imports_in_the_next_cell(open_kernel, kernel_type, name):
    session = open_kernel(kernel_type=kernel_type)
    for path, text in {
        "pyproject.toml": PROJECT,
        "backend.py": BACKEND,
        "src/mine.py": "x = 5",
    }.items():
        session.write_file(f"{name}/{path}", text)
    assert session.run("import mine").exception.name == "ModuleNotFoundError"
    install = f"cd {name} && pip install -q --no-index --no-build-isolation -e ."
    output_of(
        session.run(f"!{install}") if kernel_type == "ipython" else session.execute_command(install)
    )
    assert value(session, "import mine; mine.x") == "5"
