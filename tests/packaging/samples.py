"""Finding the manual's samples, and running one. docs/testing.md says how to mark them."""

import dataclasses
import functools
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

from support import PACKAGE, ROOT, caller_environment, require

sys.path.append(str(ROOT))

from bench.ray_cluster import enclosed

BLOCK = re.compile(
    r"(?:<!-- (?:not run: (?P<excuse>\S.*?)|first: (?P<first>.+?)) -->\s*)?"
    r"^ *(?P<fence>```+|~~~+)(?P<label>.*)\n(?P<code>(?s:.*?))^ *(?P=fence)"
    r"(?:\s*It prints:\s*```text\n(?P<printed>(?s:.*?))^```)?",
    re.MULTILINE,
)
PROGRAM_LABELS = ("python", "sh")
OTHER_LABELS = ("text", "c", "json", "js", "ts", "javascript", "typescript", "toml", "yaml")
LOOKS_LIKE_A_PROGRAM = re.compile(
    r"^(\$ |>>> |(llm-sandbox|pip|curl) [a-z-]|from \S+ import )", re.M
)

# The files that shell samples name, as a reader would have them.
FILES = {
    "main.py": "print('helo')\n",
    "test_main.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n",
    "sales.csv": "month,total\n1,10\n",
    "report.py": "open('chart.png', 'w').write(open('sales.csv').read())\n",
    "project/notes.txt": "",
    "input.txt": "1 2\n",
    "solution.cpp": (
        '#include <cstdio>\nint main() { int a, b; scanf("%d %d", &a, &b); printf("%d", a + b); }\n'
    ),
    "solution.py": "print(sum(map(int, input().split())))\n",
    "check.cpp": (
        "#include <cstdio>\n"
        'int main(int, char **v) { return fgetc(fopen(v[2], "r")) != fgetc(fopen(v[3], "r")); }\n'
    ),
    "cases/1.in": "1 2\n",
    "cases/1.out": "3\n",
    "cases.jsonl": '{"stdin": "1 2", "expected": "3"}\n',
    "add.py": "def add(a, b):\n    return a + b\n",
    "add_tests.py": "assert add(1, 2) == 3\n",
}

# A reader leaves a server running, and goes on once it listens.
SERVER = re.compile(r"^([^#\n]*\bllm-sandbox serve\b[^#&\n]*)&? *(?:#.*)?$", re.MULTILINE)
PRELUDE = """
set -e -o pipefail
exec 2>"$HOME/stderr"
trap 'status=$?; for job in $(jobs -pr); do kill $job; done; wait; exit $status' EXIT
curl() { command curl --silent --show-error --fail-with-body "$@"; }
servers=0
await_server() {
    servers=$((servers + 1))
    until [ "$(grep -c 'listening on' "$HOME/stderr")" -ge $servers ]; do
        kill -0 $!
        sleep 0.02
    done
}
"""


@dataclasses.dataclass
class Block:
    line: int
    label: str
    code: str
    excuse: str | None
    first: str | None
    printed: str | None


def blocks_of(text):
    for found in BLOCK.finditer(text):
        line = text.count("\n", 0, found.start("fence")) + 1
        marks = found.group("excuse", "first", "printed")
        yield Block(line, found["label"].strip(), textwrap.dedent(found["code"]), *marks)


def fault_of(block):
    """Tell why a block could be a program that no test runs."""
    if block.label not in PROGRAM_LABELS + OTHER_LABELS:
        return f"label it as one of {', '.join(PROGRAM_LABELS + OTHER_LABELS)}"
    if block.label == "text" and LOOKS_LIKE_A_PROGRAM.search(block.code):
        return "label it as python or sh"
    return None


@functools.cache
def can_enclose():
    return subprocess.run(enclosed("/", "true"), capture_output=True).returncode == 0


def _script_of(block, home):
    commands = block.code
    if block.label == "python":
        (home / "sample.py").write_text(block.code)
        commands = f'python {"-m py_compile" if block.excuse else ""} "$HOME/sample.py"'
    lines = f"{block.first or ''}\n{commands}".replace("\\\n", "")
    return PRELUDE + SERVER.sub(r"\1 &\nawait_server", lines)


def run(block, scratch):
    """Run a sample with no network but a loopback of its own. An excused one is only parsed."""
    # Only a plain Python sample is sure to use no fixed port, where this host may have a server.
    if not block.excuse and (block.label == "sh" or block.first):
        require(can_enclose(), "unshare, for a network namespace")
    home, work, build = scratch / "home", scratch / "work", PACKAGE.parents[1]
    home.mkdir()
    work.mkdir()
    # The sample's processes end with it, so a cache for compilers would be begun for nothing.
    (home / ".llm-sandbox-no-cache").touch()
    if block.label == "sh":
        for name, content in FILES.items():
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_text(content)
        (work / "examples").symlink_to(ROOT / "examples")
    (home / "script").write_text(_script_of(block, home))
    (home / "stderr").touch()
    argv = ["bash", *(["-n"] if block.label == "sh" and block.excuse else []), home / "script"]
    environment = caller_environment(
        HOME=str(home),
        PATH=os.pathsep.join([str(PACKAGE), str(Path(sys.executable).parent), os.environ["PATH"]]),
        PKG_CONFIG_PATH=str(build / "meson-uninstalled"),
        CPATH=str(ROOT / "include"),
        LIBRARY_PATH=str(build),
        XDG_CACHE_HOME=str(home / ".cache"),
    )
    environment.pop("LLM_SANDBOX_TOKEN", None)
    done = subprocess.run(
        enclosed(str(home), *argv) if can_enclose() else argv,
        cwd=work,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    done.stderr += (home / "stderr").read_text()
    return done
