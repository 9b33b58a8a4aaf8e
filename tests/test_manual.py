"""The manual's Python samples run, each as a whole program in an empty directory.

One that needs more than this machine has `<!-- not run: REASON -->` above its fence.
"""

import re
import subprocess
import sys
import textwrap

import pytest

from support import ROOT, caller_environment

SAMPLE = re.compile(r"(<!-- not run: .+? -->\s*)?^ *```python\n((?s:.*?))^ *```", re.MULTILINE)


def samples():
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]):
        for number, (excuse, code) in enumerate(SAMPLE.findall(page.read_text()), 1):
            yield pytest.param(textwrap.dedent(code), not excuse, id=f"{page.name}-{number}")


@pytest.mark.parametrize(("code", "runs"), list(samples()))
def test_sample(code, runs, tmp_path):
    (tmp_path / "sample.py").write_text(code)
    argv = [sys.executable, *([] if runs else ["-m", "py_compile"]), "sample.py"]
    done = subprocess.run(argv, cwd=tmp_path, env=caller_environment(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
