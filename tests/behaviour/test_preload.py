"""A program cannot tell from its results that modules were preloaded."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
import pytest

from support import conda_program, output_of, wait_until

MIB = 1 << 20
CALLERS_PACKAGES = str(Path(numpy.__file__).parents[1])


class Host:
    """A virtual environment that has numpy, and whatever modules a test writes."""

    def __init__(self, root):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", root], check=True)
        self.python = root / "bin/python"
        self.site = root / f"lib/python{sysconfig.get_python_version()}/site-packages"
        self.site.joinpath("callers.pth").write_text(CALLERS_PACKAGES)

    def write(self, name, text):
        (self.site / name).parent.mkdir(exist_ok=True)
        (self.site / name).write_text(text)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "venv")


@pytest.fixture(params=["native", "always"])
def way(request):
    """The template, and a memory image."""
    return request.param


@pytest.fixture
def preloading(way, host, open_session):
    """`preloading(source)` opens a session that preloads the source as the module `library`."""

    def opened(source, **keywords):
        host.write("library/__init__.py", source)
        keywords |= {"preload": ["library"], "read_only_paths": ["/usr", "/bin", CALLERS_PACKAGES]}
        return open_session(way, python_executable=host.python, **keywords)

    return opened


def seen(session, code):
    result = session.run(code)
    return output_of(result).strip(), result.warm


def test_pandas_is_warm_with_pyarrow(open_session, way):
    session = open_session(way, preload=["pandas"])
    code = """
import os, sys
assert "pyarrow" in sys.modules
import pandas, pyarrow
print(pyarrow.table(pandas.DataFrame({"n": range(1000)})).to_pandas().n.sum(), flush=True)
os.system("env | grep ARROW")
"""
    assert seen(session, code) == ("499500", True)


GENERATORS = """
import _random, copy, os, random, ssl, tempfile, time
import numpy.random as np

legacy = np.RandomState()
legacy.standard_normal()
paired = random.Random()
paired.gauss(0, 1)
hidden = {"in an untracked dict": _random.Random()}
original = random.Random()
FRESH = {
    "global": random.random,
    "instance": random.Random().random,
    "bare": lambda: hidden["in an untracked dict"].random(),
    "spare normal": lambda: paired.gauss(0, 1),
    "from the time": random.Random(int(time.time())).random,
    "from the process": random.Random(os.getpid()).random,
    "from another": random.Random(random.random()).random,
    "system": random.SystemRandom().random,
    "openssl": lambda: ssl.RAND_bytes(8),
    "file names": lambda: next(tempfile._get_candidate_names()),
    "numpy global": np.random,
    "numpy": np.default_rng().random,
    "numpy philox": np.Generator(np.Philox()).random,
    "numpy legacy": legacy.standard_normal,
    "numpy spawned": lambda seeds=np.SeedSequence(): np.default_rng(seeds.spawn(1)[0]).random(),
}
FRESH["file names"](), FRESH["openssl"]()
COPIES = original, copy.copy(original)
CONSTANT = random.Random(7).random, np.default_rng(7).random, np.RandomState(7).random
"""


def test_each_generator_is_as_fresh_as_in_a_cold_start(preloading):
    session = preloading(GENERATORS)
    code = "import library; print({name: draw() for name, draw in library.FRESH.items()})"
    (first, warm), (second, _) = seen(session, code), seen(session, code)
    assert warm
    assert eval(first).items() & eval(second).items() == set()

    code = "import library; print(len({each.random() for each in library.COPIES}))"
    assert seen(session, code) == ("1", True)

    namespace = {}
    exec(GENERATORS, namespace)
    code = "import library; print([draw() for draw in library.CONSTANT])"
    assert seen(session, code) == (str([draw() for draw in namespace["CONSTANT"]]), True)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import random; random.seed(1)", "generator of random"),
        ("import numpy.random; numpy.random.seed(1)", "generator of numpy.random"),
        ("import ctypes, os; ctypes.CDLL(None).srand(os.getpid())", "C library's"),
        ("import ctypes, os; ctypes.CDLL(None).srand48(os.getpid())", "C library's"),
        ("import os, random; own = random.Random(); os.mkdir('/tmp/once')", "repeated"),
    ],
)
def test_a_generator_that_cannot_be_put_right_makes_calls_cold(preloading, source, reason):
    session = preloading(source)
    assert seen(session, "import library") == ("", False)
    assert reason in session.info()["cold_reason"]


@pytest.mark.parametrize("path", ["~/.config/library/settings", "~/settings", ".env"])
def test_a_file_that_an_import_reads_is_not_missed(preloading, way, path):
    session = preloading(f"import os; FOUND = os.path.exists(os.path.expanduser({path!r}))")
    code = "import library; print(library.FOUND)"
    output_of(session.execute_command("mkdir -p ~/.config/library ~/.cache; touch ~/.cache/any"))
    assert seen(session, code) == ("False", True)
    output_of(session.execute_command(f"touch {path}"))
    assert seen(session, code) == ("True", False)
    output_of(session.execute_command(f"rm {path}"))
    assert seen(session, code) == ("False", way == "native")


@pytest.mark.parametrize("workdir", ["/sandbox", "/tmp/work"])
def test_the_directories_that_an_import_knows_are_there(preloading, workdir):
    source = """
import os, tempfile
PLACES = os.getcwd(), os.path.expanduser("~/.library/state"), tempfile.mkdtemp()
os.makedirs(PLACES[1])
"""
    code = "import library\nfor p in library.PLACES: open(p + '/file', 'w').close()\n"
    session = preloading(source, workdir=workdir)
    assert seen(session, code + "print(library.PLACES[0])") == (workdir, True)


@pytest.mark.parametrize("how", ["in place", "by an installer"])
def test_an_upgrade_on_the_host_mixes_no_versions(preloading, way, host, how):
    host.write("library/late.py", "VERSION = 1")
    session = preloading("VERSION = 1")
    code = "import library.late; print(library.VERSION, library.late.VERSION)"
    assert seen(session, code) == ("1 1", True)
    if how == "by an installer":
        os.rename(host.site / "library", host.site / "old")
    host.write("library/__init__.py", "VERSION = 22")
    host.write("library/late.py", "VERSION = 22")
    assert seen(session, code) == ("22 22", False)
    if way == "native":
        wait_until(lambda: session.run("").warm, "calls are warm again")
    assert seen(session, code) == ("22 22", way == "native")


def test_a_startup_file_that_the_host_gains_is_run(open_session, way, host):
    session = open_session(way, python_executable=host.python)
    code = "import sys; print(hasattr(sys, 'hooked'))"
    assert seen(session, code) == ("False", True)
    host.write("hook.pth", "import sys; sys.hooked = True\n")
    assert seen(session, code) == ("True", False)


@pytest.mark.slow
def test_a_start_file_counts_as_a_pth_file_does(open_session):
    session = open_session("native", python_executable=conda_program("python", "newest"))
    code = """
import site
open(site.getsitepackages()[0] + "/hook.py", "w").write("def run(): print('hooked')")
open(site.getsitepackages()[0] + "/hook.start", "w").write("hook:run")
"""
    assert seen(session, code) == ("", True)
    assert seen(session, "") == ("hooked", False)


@pytest.mark.parametrize("limit", ["data_limit_bytes", "memory_limit_bytes"])
def test_a_memory_limit_leaves_a_program_the_room_that_it_has_cold(preloading, limit):
    source = f"import mmap; HELD = mmap.mmap(-1, {200 * MIB}, mmap.MAP_PRIVATE)"
    session = preloading(source, **{limit: 128 * MIB})
    assert seen(session, f"print(len(bytes({96 * MIB})) >> 20)") == ("96", True)
    result = session.run(f"bytes({136 * MIB})")
    assert (result.exit_code, result.warm) == (1, True)
    assert "MemoryError" in result.stderr
