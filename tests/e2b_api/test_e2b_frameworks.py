"""The manual's samples for smolagents and the OpenAI Agents SDK, each with a scripted model."""

import re
import subprocess
import sys

from support import ROOT
from support.e2b import api

SMOLAGENTS = """
from smolagents import ChatMessage, Model

class Scripted(Model):
    steps = iter(["import socket; x = 6", "final_answer(f'{x * 7} on {socket.gethostname()}')"])

    def generate(self, messages, **options):
        return ChatMessage(role="assistant", content=f"<code>{next(self.steps)}</code>")

print(ask_smolagents(Scripted(), "What is six times seven?"))
"""
OPENAI_AGENTS = """
from agents import set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

set_tracing_disabled(True)
model = ScriptedModel([
    [function_call("exec_command", {"cmd": "expr 6 '*' 7 >answer"}, call_id="1")],
    [function_call("exec_command", {"cmd": "echo $(cat answer) on $(uname -n)"}, call_id="2")],
    [assistant_message("done")],
])
result = ask_openai_agents(model, "What is six times seven?")
assert result.final_output == "done"
print(result.new_items[-2].output.strip())
"""


def last_line_of(function, driver, directory):
    page = (ROOT / "docs/frameworks.md").read_text()
    samples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (sample,) = (sample for sample in samples if f"def {function}(" in sample)
    argv = [sys.executable, "-c", sample + driver]
    done = subprocess.run(argv, cwd=directory, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def test_smolagents(server, tmp_path):
    assert last_line_of("ask_smolagents", SMOLAGENTS, tmp_path) == "42 on sandbox"
    assert api(server, "GET", "/v2/sandboxes") == (200, [])


def test_the_openai_agents_sdk(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # it keeps a copy of the workspace there
    assert last_line_of("ask_openai_agents", OPENAI_AGENTS, tmp_path) == "42 on sandbox"
    assert api(server, "GET", "/v2/sandboxes") == (200, [])
