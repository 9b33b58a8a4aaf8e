"""Programs that begin with the imports of verl's wrapper find them done, and cannot tell."""

import base64

import pytest

from support.serving import serving

STARRED = (
    "string re datetime collections heapq bisect copy math random statistics itertools functools "
    "operator io sys json builtins typing"
)
IMPORTS = "\nimport traceback\n" + "".join(f"from {name} import *\n" for name in STARRED.split())
# The collector does not list what the paused interpreter made.
WAS_PRELOADED = """
import gc, string
print(not any(found is string.Template for found in gc.get_objects()))
"""
LIST_MODULES = "import sys; print(list(sys.modules))"


@pytest.fixture(scope="module")
def server():
    with serving("--workers=1") as running:
        yield running


@pytest.fixture(scope="module")
def cold_server():
    with serving("--workers=1", "--no-warm") as running:
        yield running


def outcome(server, code, **fields):
    run = server.run(code, **fields)["run_result"]
    return run["return_code"], run["stdout"], run["stderr"]


@pytest.mark.parametrize(
    ("start", "preloaded"),
    [
        (IMPORTS, True),
        ("\ufeff" + IMPORTS.replace("\n", "\r\n"), True),
        ("", False),
        ("import sys" + IMPORTS, False),
        (IMPORTS.replace("from typing import *\n", ""), False),
        (IMPORTS.replace("from typing import *", "import typing.x"), False),
        (f"'''{IMPORTS}'''", False),
    ],
    ids=["wrapper", "saved", "none", "later", "fewer", "longer", "quoted"],
)
def test_only_those_very_imports_are_done_ahead(server, start, preloaded):
    assert (outcome(server, start + WAS_PRELOADED)[1] == "True\n") == preloaded


@pytest.mark.parametrize(
    "code",
    [
        IMPORTS + LIST_MODULES,
        IMPORTS + "print(sorted(globals()))",
        IMPORTS + "import json; json.tool",
        IMPORTS + "gc.collect()",
        IMPORTS + "seed(1); print(random(), gauss(0, 1))",
        IMPORTS + "def f(: pass",
        IMPORTS + "class A:\n def __del__(self): print('gone')\nimport json; json.kept = A()",
        LIST_MODULES,
        "import collections; collections.abc",
    ],
)
def test_a_program_does_what_it_would_after_a_cold_start(server, cold_server, code):
    assert outcome(server, code) == outcome(cold_server, code)


@pytest.mark.parametrize("path", ["heapq.py", "fractions.py", "json/__init__.py"])
def test_a_file_of_the_request_shadows_a_module(server, cold_server, path):
    files = {path: base64.b64encode(b"print('mine')").decode()}
    seen = outcome(server, IMPORTS, files=files)
    assert seen == outcome(cold_server, IMPORTS, files=files)
    assert seen[1] == "mine\n"


def test_each_request_has_its_own_random_numbers_and_modules(server):
    code = IMPORTS + "import json; print(random(), hasattr(json, 'mark')); json.mark = 1"
    numbers, marks = zip(*(server.output_of(code).split() for _ in range(3)), strict=True)
    assert (len(set(numbers)), set(marks)) == (3, {"False"})
