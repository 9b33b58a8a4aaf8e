"""The samples of docs/frameworks.md, Inspect's entry point, and a framework that is missing."""

import dataclasses
import doctest
import subprocess
import sys

import pytest
import tomllib

from support import ROOT, caller_environment

sys.path.append(str(ROOT / "tests/packaging"))

import samples

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PAGE = (ROOT / "docs/frameworks.md").read_text()
BLOCKS = [b for b in samples.blocks_of(PAGE) if b.excuse == "the stage frameworks runs it"]
FRAMEWORKS = ("inspect_ai", "pydantic_ai", "deepagents")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_sample(framework, tmp_path):
    (block,) = (block for block in BLOCKS if f"from {framework} import" in block.code)
    # What an install would write. Inspect's sample has no other way to the adapter.
    about = tmp_path / "llm_sandbox_c-0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(f"Name: {PROJECT['name']}\nVersion: 0\n")
    ((name, module),) = PROJECT["entry-points"]["inspect_ai"].items()
    (about / "entry_points.txt").write_text(f"[inspect_ai]\n{name} = {module}\n")
    first = 'export PYTHONPATH="$PYTHONPATH:$HOME/.."'
    done = samples.run(dataclasses.replace(block, excuse=None, first=first), tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    expected, actual = block.printed.strip(), done.stdout.strip()
    assert doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS), actual


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_framework_is_imported_only_by_its_adapter_which_names_the_extra(framework):
    script = (
        "import sys, llm_sandbox.integrations._shared\n"
        f"assert not sys.modules.keys() & {{*{FRAMEWORKS}}}\n"
        f"sys.modules[{framework!r}] = None\n"
        f"import llm_sandbox.integrations.{framework}\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=caller_environment(), capture_output=True, text=True
    )
    extra = framework.replace("_", "-")
    assert "MissingDependencyError" in done.stderr and f"[{extra}]" in done.stderr
    assert extra in PROJECT["optional-dependencies"]
