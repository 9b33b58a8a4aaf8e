"""Runs and gradings on a real Ray cluster of two nodes, one of which dies."""

import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from llm_sandbox import Case, Program, SandboxTimeoutError
from llm_sandbox.local.config import LocalSandboxConfig
from llm_sandbox.pool import PoolConfig
from support import ROOT, caller_environment

sys.path.append(str(ROOT))

from bench.ray_cluster import enclosed


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_on_a_cluster():
    program = Path(__file__).with_name("on_a_cluster.py").read_text()
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        argv = enclosed(scratch, sys.executable, "-c", program, scratch)
        subprocess.run(argv, cwd=ROOT, env=caller_environment(), check=True)
        seen = json.loads(Path(scratch, "seen.json").read_text())

    assert seen["order"] == [str(n) for n in range(300)]
    assert seen["empty"] == []
    assert seen["threads"] == [[str(n)] * 3 for n in range(8)]
    assert seen["ends"] == [["timeout", "1\n"], ["exited", ""]]
    assert len(set(seen["files"])) == 1 and "left" not in seen["files"][0]
    assert seen["verdicts"] == [
        ["accepted", "wrong_answer"],
        ["accepted"],
        ["runtime_error"],
        ["wrong_answer"],
    ]
    assert set(seen["pair"]) == {seen["head"], seen["other"]}
    assert seen["retried"] == [f"{n} {seen['head']}" for n in range(6)]
    assert seen["after a death"] == [seen["head"]] * 2
    assert seen["mended"] == ["whole"]
    # A node's death shows as a broken sandbox or as a lost worker, whichever comes first.
    kinds, message = seen["given up"]
    assert "ContainerError" in kinds and ("the sandbox" in message or "was lost" in message)
    for (kinds, message), kind, words in [
        (seen["broken"], "ContainerError", "the sandbox"),
        (seen["worker died"], "ContainerError", "was lost"),
        (seen["before init"], "ValueError", "ray.init()"),
        (seen["bad option"], "LanguageNotSupportedError", "klingon"),
        (seen["unknown argument"], "TypeError", "colour"),
        (seen["closed"], "PoolClosedError", "closed"),
        *((error, "ValueError", "") for error in seen["bad jobs"]),
    ]:
        assert kind in kinds and words in message


def test_configs_cases_and_reports_pickle(open_session):
    session = open_session("native")
    report = session.grade("print(1)", [Case("", "1"), Case(b"\xff", "2")])
    config = LocalSandboxConfig(env={"A": "b"})
    for value in (report, Case("1", b"2"), Program("", files={"a": b""}), config, PoolConfig(3)):
        assert pickle.loads(pickle.dumps(value)) == value
    with pytest.raises(SandboxTimeoutError) as late:
        session.run("while True: pass", timeout=0.05)
    assert pickle.loads(pickle.dumps(late.value)).result == late.value.result
