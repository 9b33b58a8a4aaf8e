"""What test_ray.py runs in a network namespace of its own. It saves what it saw as JSON."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ray
from bench import ray_cluster

from llm_sandbox import Case, Program
from llm_sandbox.integrations.ray import _SURVEY_SECONDS, RayPool

SCRATCH = Path(sys.argv[1])
WHERE = "from sandbox_tools import where; print(where())"
# It stays on the node that is about to die, and ends at once elsewhere.
STAYS = "from sandbox_tools import where, stay; stay({!r}); print({}, where())"
BREAKS = "import sandbox_tools as t, time; time.sleep(100 * t.break_once({!r})); print('whole')"


def where():
    return ray.get_runtime_context().get_node_id()


def stay(doomed):
    if where() == doomed:
        (SCRATCH / "staying").touch()
        time.sleep(120)
    while not (SCRATCH / "staying").exists():
        time.sleep(0.01)


def break_once(name):
    """End the sandboxes of this worker, as Ray does just before it ends the worker."""
    if (SCRATCH / name).exists():
        return False
    (SCRATCH / name).touch()
    subprocess.run(["pkill", "-KILL", "--parent", str(os.getpid())], check=True)
    return True


def die():
    os._exit(1)


def error_of(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return [[kind.__name__ for kind in type(error).__mro__], str(error)]


def printed(results):
    return [result.stdout.strip() for result in results]


def ordinary_work(pool):
    late = pool.run([{"code": "print(1, flush=True)\nwhile True: pass", "timeout": 0.5}, "exit(3)"])
    reports = pool.grade(
        [
            {"code": "print(int(input()) + 1)", "cases": [Case("1", "2"), Case("2", "4")]},
            {"code": "def f(): return 1", "tests": "assert f() == 1"},
            {"code": "exit(0)", "tests": "assert f() == 1"},
            {"code": "print(1)", "cases": [Case()], "checker": Program("exit(1)")},
        ]
    )
    leaves = "import os; print(os.listdir()); open('left', 'w')"
    with ThreadPoolExecutor(4) as threads:
        apart = list(threads.map(lambda n: printed(pool.run([f"print({n})"] * 3)), range(8)))
    return {
        "order": printed(pool.run(f"print({n})" for n in range(300))),
        "empty": pool.run([]),
        "ends": [[result.termination, result.stdout] for result in late],
        "verdicts": [[case.verdict for case in report.cases] for report in reports],
        "files": printed(pool.run([leaves] * 6)),
        "threads": apart,
        "bad jobs": [
            error_of(pool.run, bad)
            for bad in ("1", {"code": "1"}, [1], [{"code": "1", "on_stdout": print}])
        ],
        "unknown argument": error_of(pool.run, [{"code": "1", "colour": 1}]),
        "pair": printed(pool.run([WHERE] * 2)),
    }


def observe(cluster, head, other):
    seen = {"head": head.node_id, "other": other.node_id}
    seen["bad option"] = error_of(RayPool, backend="native", lang="klingon")
    tools = {tool.__name__: tool for tool in (where, stay, break_once, die)}
    keywords = {"backend": "native", "tools": tools}
    with (
        RayPool(retries=0, **keywords) as idle,
        RayPool(retries=0, **keywords) as brittle,
        RayPool(**keywords) as pool,
    ):
        survey_is_due = time.monotonic() + _SURVEY_SECONDS
        seen |= ordinary_work(pool)
        jobs = [{"code": STAYS.format(other.node_id, n), "timeout": 150} for n in range(6)]
        with ThreadPoolExecutor(2) as threads:
            retried = threads.submit(pool.run, jobs)
            given_up = threads.submit(error_of, brittle.run, jobs)
            stay(None)
            cluster.remove_node(other, allow_graceful=False)
        seen |= {"retried": printed(retried.result()), "given up": given_up.result()}
        while all(node["Alive"] for node in ray.nodes()) or time.monotonic() < survey_is_due:
            time.sleep(0.1)
        seen["after a death"] = printed(idle.run([WHERE] * 2))
        seen["mended"] = printed(pool.run([BREAKS.format("first")]))
        seen["broken"] = error_of(idle.run, [BREAKS.format("second")])
        seen["worker died"] = error_of(idle.run, ["from sandbox_tools import die; die()"])
    seen["closed"] = error_of(pool.run, ["1"])
    return seen


before = {"before init": error_of(RayPool, backend="native")}
with ray_cluster.started() as nodes:
    (SCRATCH / "seen.json").write_text(json.dumps(before | observe(*nodes)))
