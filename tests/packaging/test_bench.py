"""The benchmark's correctness: its checks, its arithmetic and its reports. Nothing is timed."""

import contextlib
import http.server
import json
import random
import shutil
import signal
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from support import ROOT, backend_keywords, caller_environment, require, require_program
from support.rigs import images

sys.path.append(str(ROOT))

from bench import docs, report, results, runner, stats, summary
from bench.contenders import CONTENDERS
from bench.drivers.base import WrongResultError
from bench.drivers.host import Directory, HostDriver
from bench.profiles import PROFILES, calls, copies, http_load, load, serving
from bench.results import Outcome, Run
from bench.settings import Settings
from bench.targets import TARGETS, judge

PRINT_TARGET = TARGETS[0]


def bench(output, *arguments, status=0, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "bench", "--output", output, *arguments],
        cwd=ROOT,
        env=caller_environment(**variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def quick_run(output, *arguments, **options):
    bench(output, "--quick", *arguments, **options)
    (run,) = results.load(output / "results.json")
    return run


def made_up_run(times, *, quick=False, cpu="some CPU"):
    """A run of `calls`, from contender -> one warm call's time in each sandbox."""
    run = Run("today", 1, quick, {"cpu": cpu}, {}, 0)
    for name, values in times.items():
        run.outcome("calls", name).samples = [{"warm_call_ms": [value]} for value in values]
    return run


def saved(directory, *runs):
    paths = [directory / f"{number}.json" for number in range(len(runs))]
    for run, path in zip(runs, paths, strict=True):
        results.save([run], path)
    return paths


def host_driver(scratch, name="bare", python=sys.executable):
    settings = Settings(python, [sys.prefix, sys.base_prefix], {}, True, str(scratch))
    return HostDriver(CONTENDERS[name], settings)


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_quick_run_measures_every_profile_and_feeds_every_target(tmp_path):
    for program in ("bwrap", "g++", "javac", "go"):
        require_program(program)
    names = ["native", "native-cold", "bubblewrap", "bare", "bare-tmpfs", "plain-bwrap"]
    names += ["nsjail"] if shutil.which("nsjail") else []
    run = quick_run(tmp_path, "--contenders", ",".join(names))

    assert run.unavailable == {}
    for profile in PROFILES.values():
        assert set(run.outcomes[profile.name]) == set(profile.contenders) & set(names)
        assert all(outcome.samples for outcome in run.outcomes[profile.name].values())
    for target in TARGETS:
        sides = [side for side in (target.measured, target.against) if side]
        assert all(side.contender in PROFILES[side.profile].contenders for side in sides)
        ran = all(side.contender in names for side in sides)
        assert judge(target, [run]).word == ("not judged" if ran else "not measured"), target
    assert (tmp_path / "report.md").read_text() == report.markdown([run])
    for figures in (summary.OVERHEAD, summary.TASKS, summary.NATIVE_USES, summary.HEADLINES):
        assert all(summary.shown([run], "native", figure) for figure in figures.values()), figures
    assert all(map(all, summary.language_rows([run], summary.in_ms)))
    assert "plain-bwrap" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


@pytest.mark.backends("docker", "podman")
def test_quick_run_in_containers(container_backend, tmp_path):
    image = [f"--{container_backend}-image", backend_keywords(container_backend)["image"]]
    run = quick_run(tmp_path, "--contenders", container_backend, *image)
    assert set(run.outcomes) == {"calls", "json", "copy"} | (
        {"always-pandas"} if container_backend == "docker" else set()
    )

    image[1] = "localhost/absent:test"
    run = quick_run(tmp_path, "--contenders", container_backend, *image, status=1)
    assert "does not have localhost/absent:test" in run.unavailable[container_backend]


@pytest.mark.backends("docker")
def test_quick_run_on_dockers_image_without_docker(container_backend, tmp_path):
    names = "--contenders=native-image,docker"
    run = quick_run(tmp_path, "--profiles=calls", names, "--docker-image", images.PYTHON)
    (target,) = (target for target in TARGETS if target.measured.contender == "native-image")
    assert judge(target, [run]).word == "not judged"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("peer", ["llm-sandbox-bubblewrap", "sandlock"])
@pytest.mark.slow
def test_quick_run_of_a_peer(peer, tmp_path):
    argv = [sys.executable, "-m", "bench", "--quick", "--output", tmp_path]
    argv += ["--contenders", peer, "--profiles", "calls,json,copy,import"]
    subprocess.run(argv, cwd=ROOT, env=caller_environment(), capture_output=True)
    (run,) = results.load(tmp_path / "results.json")
    require(not run.unavailable, run.unavailable, optional=True)
    assert len(run.outcomes) >= 3
    assert [by_name[peer].failures for by_name in run.outcomes.values()] == [[]] * len(run.outcomes)


def test_contender_that_cannot_run_is_reported_without_figures(tmp_path):
    (tmp_path / "file").touch()
    names = "bare,plain-bwrap,docker,sandlock"
    arguments = ["--profiles=calls", "--contenders", names, "--cache", tmp_path / "file"]
    run = quick_run(tmp_path, *arguments, PATH=str(tmp_path))
    assert set(run.outcomes["calls"]) == {"bare"}
    text = (tmp_path / "report.md").read_text()
    for reason in ("bwrap is not on PATH", "--docker-image", "installing sandlock"):
        assert reason in text


def test_plain_launch_is_in_namespaces_of_its_own(tmp_path):
    require_program("bwrap")
    code = "import os\nfor n in 'user pid net ipc uts mnt'.split():\n"
    code += "    print(os.readlink(f'/proc/self/ns/{n}'))"
    with (
        host_driver(tmp_path).opened() as bare,
        host_driver(tmp_path, "plain-bwrap").opened() as box,
    ):
        outside, inside = bare.run(code).split(), box.run(code).split()
    assert len(inside) == 6
    assert not set(inside) & set(outside)


@pytest.mark.parametrize("program", ["true", "false"])
def test_wrong_output_or_status_is_never_a_time(program, tmp_path):
    assert len(calls.back_to_back(host_driver(tmp_path))["warm_call_ms"]) == 2
    with pytest.raises(WrongResultError):
        calls.back_to_back(host_driver(tmp_path, python=shutil.which(program)))


def test_changed_copy_is_never_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(Directory, "copy_out", lambda _, name, path: path.write_bytes(b"other"))
    with pytest.raises(WrongResultError, match="came back changed"):
        copies.usual(host_driver(tmp_path))


def test_failing_contender_is_recorded_and_then_left_out():
    class Failing:
        def measure(self, profile):
            raise runner.SampleError("no luck")

    run = made_up_run({})
    runner.run_profile(run, PROFILES["calls"], {"native": Failing()}, 10)
    assert run.outcome("calls", "native") == Outcome([], ["no luck"] * 3)
    assert "| calls | `native` | 3 | no luck |" in report.markdown([run])


def test_hang_costs_one_round_and_the_worker_is_replaced(tmp_path, monkeypatch):
    worker = runner.Worker(CONTENDERS["bare"], host_driver(tmp_path).settings, None)
    with contextlib.closing(worker):
        worker.process.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patch, pytest.raises(runner.SampleError, match="no answer"):
            patch.setattr(runner, "ANSWER_SECONDS", 0.1)
            worker.measure("calls")
        (sample,) = worker.measure("calls")
    assert len(sample["warm_call_ms"]) == 2


def test_the_million_calls_get_longer_than_a_round(tmp_path, monkeypatch):
    worker = runner.Worker(CONTENDERS["native"], host_driver(tmp_path).settings, None)
    with contextlib.closing(worker):
        monkeypatch.setattr(runner, "ANSWER_SECONDS", 0)
        assert "memory_growth_mib" in worker.measure("million")[-1]


def test_each_worker_of_a_batch_makes_its_least_number_of_calls(tmp_path):
    with load.warmed(host_driver(tmp_path), 2) as sandboxes:
        assert len(load.closed_loop(sandboxes, 0, min_calls=3).latencies_ms) == 6


@contextlib.contextmanager
def faulty_server(faults):
    """Answers the benchmark's prints. `faults` maps a request's number to what goes wrong."""
    numbers = iter(range(1000))

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            code = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["code"]
            fault = faults.get(next(numbers))
            if fault == "drop":
                self.close_connection = True
                return
            value = int(code.removeprefix("print(").split()[0]) * 7 + (fault == "swap")
            body = json.dumps({"status": "Success", "run_result": {"stdout": f"{value}\n"}})
            self.send_response(504 if fault == "busy" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def test_load_generator_counts_lost_and_mixed_up_answers():
    with faulty_server({}) as port:
        assert (
            len(serving.all_answered(http_load.generate(port, 3, requests=12)).latencies_ms) == 12
        )
    with faulty_server({2: "drop", 5: "swap", 7: "busy"}) as port:
        tally = http_load.generate(port, 3, requests=12)
    assert len(tally.latencies_ms) == 9
    with pytest.raises(WrongResultError, match="of 12 requests, 2 were lost and 1 mixed up"):
        serving.all_answered(tally)


def test_order_is_seeded_and_gives_each_a_turn_in_each_round():
    names = ["native", "bare", "sandlock"]
    turns = runner.schedule(PROFILES["calls"], names, 30, seed=1)
    rounds = [tuple(turns[start : start + 3]) for start in range(0, 90, 3)]
    assert all(sorted(one) == sorted(names) for one in rounds)
    assert len(set(rounds)) > 3
    assert turns == runner.schedule(PROFILES["calls"], names, 30, seed=1)
    assert turns != runner.schedule(PROFILES["calls"], names, 30, seed=2)
    assert len(runner.schedule(PROFILES["calls"], ["llm-sandbox-docker"], 30, seed=1)) == 3


def test_estimate_counts_each_sandbox_once():
    assert stats.estimate([[1] * 100, [2, 3, 40], [5]]).value == 3
    # Resampling single calls would give 2 to 2.
    assert stats.estimate([[1] * 100, [2] * 100, [3] * 100]).interval == (1, 3)
    assert stats.estimate([[1], [2]]).interval is None
    assert stats.p99([range(1, 101), range(101, 201)]) == 198


def test_interval_of_a_ratio_covers_the_truth_about_as_often_as_it_claims(monkeypatch):
    monkeypatch.setattr(stats, "RESAMPLES", 200)
    rng = random.Random(1)

    def sandboxes(centre):
        levels = [centre * rng.lognormvariate(0, 0.2) for _ in range(30)]
        return [[level * rng.lognormvariate(0, 0.05) for _ in range(5)] for level in levels]

    intervals = [stats.ratio(sandboxes(1), sandboxes(4)).interval for _ in range(100)]
    assert sum(low < 0.25 < high for low, high in intervals) >= 88
    assert all(high - low < 0.12 for low, high in intervals)


@pytest.mark.parametrize(
    ("native", "word", "remarks"),
    [
        ([0.5, 0.5, 0.5], "met", ()),
        ([2, 2, 2], "missed", ()),
        ([0.5, 0.7, 2], "met", ("the interval spans the limit",)),
    ],
)
def test_verdicts(native, word, remarks):
    verdict = judge(PRINT_TARGET, [made_up_run({"native": native, "plain-bwrap": [10] * 3})])
    assert (verdict.word, verdict.remarks) == (word, remarks)
    assert verdict.estimate.value == pytest.approx(native[1] / 10)


def test_target_is_not_met_with_a_failure_or_without_its_baseline():
    run = made_up_run({"native": [1], "plain-bwrap": [10]})
    run.outcome("calls", "native").failures.append("wrong output")
    assert judge(PRINT_TARGET, [run]).word == "failed"
    assert judge(PRINT_TARGET, [made_up_run({"native": [1]})]).word == "not measured"


def test_ratio_stays_within_one_run_where_it_can():
    both = made_up_run({"native": [1], "plain-bwrap": [10]})
    baseline = made_up_run({"plain-bwrap": [20]})
    assert judge(PRINT_TARGET, [both, baseline]).estimate.value == 0.1
    verdict = judge(PRINT_TARGET, [made_up_run({"native": [1]}), baseline])
    assert (verdict.estimate.value, verdict.remarks) == (0.05, ("from separate runs",))


def test_report_says_where_a_peer_wins():
    times = {"bubblewrap": [9, 10, 11], "native": [1, 2, 3], "sandlock": [0.5, 1.5, 3]}
    run = made_up_run({**times, "llm-sandbox-bubblewrap": [4, 5, 6]})
    assert len(list(report.peer_wins([run]))) == 1
    row = "| calls | later call (ms) | `llm-sandbox-bubblewrap` 5 | `bubblewrap` 10 |"
    assert row in report.markdown([run])
    row = "| `llm-sandbox-bubblewrap` | `bubblewrap` | later call |"
    assert row in summary.markdown([run], None)


@pytest.mark.parametrize(("native", "met"), [(0.5, 1), (2, 0)])
def test_summary_counts_the_targets_and_marks_the_missed(native, met):
    text = summary.markdown([made_up_run({"native": [native], "plain-bwrap": [10]})], None)
    assert f"this run met {met}." in text
    (row,) = (line for line in text.splitlines() if PRINT_TARGET.work in line)
    assert ("**missed**" in row) == (not met)


def test_readme_gets_the_headline_figures(tmp_path):
    page = tmp_path / "README.md"
    shutil.copyfile(ROOT / "README.md", page)
    text_around = docs.around_figures(page)
    run = made_up_run({"native": [1.23], "plain-bwrap": [45.6]})
    bench(tmp_path, "--merge", *saved(tmp_path, run), "--readme", page)
    assert docs.around_figures(page) == text_around
    assert "| 1.23 ms | 45.6 ms |  |" in page.read_text()


def test_merged_runs_rewrite_only_the_figures_of_the_page(tmp_path):
    page = tmp_path / "page.md"
    shutil.copyfile(ROOT / "docs/benchmarks.md", page)
    text_around = docs.around_figures(page)
    first = made_up_run({"native": [7.77], "bare": [8.88]})
    paths = saved(tmp_path, first, made_up_run({"native": [1.23]}))
    for inputs in (paths, [tmp_path / "results.json"]):
        bench(tmp_path, "--merge", *inputs, "--docs", page)
        assert docs.around_figures(page) == text_around
        text = page.read_text()
        assert [text.count(f"**{value}**") for value in (1.23, 8.88, 7.77)] == [1, 1, 0]
        assert "(page.svg)" in text
        assert "1.23" in ElementTree.parse(tmp_path / "page.svg").getroot().itertext()


def test_bad_input_is_refused_before_anything_is_written(tmp_path):
    runs = [made_up_run({}), made_up_run({}, quick=True), made_up_run({}, cpu="another")]
    full, quick, elsewhere = saved(tmp_path, *runs)
    page = tmp_path / "page.md"
    page.write_text(f"{docs.BEGIN}\n{docs.END}\n")
    for arguments, message in [
        (["--profiles", "calls,nap"], "unknown name 'nap'"),
        (["--rounds", "0"], "not a positive"),
        (["--merge", full, quick], "cannot be merged"),
        (["--merge", full, elsewhere], "different hosts"),
        (["--merge", page], "does not hold results"),
        (["--merge", tmp_path / "absent"], "No such file"),
        (["--merge", quick, "--docs", page], "--quick run"),
        (["--merge", quick, "--readme", page], "--quick run"),
        (["--merge", full, "--docs", full], "needs the lines"),
    ]:
        assert message in bench(tmp_path / "out", *arguments, status=2).stderr
    assert not (tmp_path / "out").exists()
