"""Start a worker for each contender, and take turns among them round by round."""

import contextlib
import dataclasses
import json
import os
import random
import select
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from .contenders import CONTENDERS, Contender
from .environments import UnavailableError, peer_python, without_our_package
from .profiles import PROFILES, Profile
from .profiles.timing import Sample
from .results import Run
from .settings import Settings

ROOT = Path(__file__).resolve().parent.parent
ANSWER_SECONDS = 300
LONG_ANSWER_SECONDS = 4 * 3600
EXIT_SECONDS = 60
# A contender that fails this often in one profile sits out the rest of it.
MAX_FAILURES = 3
# The kernel tears namespaces down after a close returns. That is not the next contender's cost.
PAUSE_SHARE = 0.05
MAX_PAUSE_SECONDS = 0.2


class SampleError(Exception):
    """A round that gave no figures."""


class Worker:
    def __init__(self, contender: Contender, settings: Settings, cache: Path | None) -> None:
        if contender.engine and contender.engine not in settings.images:
            raise UnavailableError(f"no image was named with --{contender.engine}-image")
        python, environment = sys.executable, without_our_package()
        if contender.requirement:
            python = peer_python(contender.requirement, cache)
        elif search := os.environ.get("PYTHONPATH"):
            environment["PYTHONPATH"] = ":".join(map(os.path.abspath, search.split(":")))
        told = json.dumps(dataclasses.asdict(settings))
        self.argv = [python, "-m", "bench.worker", contender.name, told]
        self.environment = environment
        try:
            self._start()
        except SampleError as error:
            raise UnavailableError(str(error)) from None

    def _start(self) -> None:
        self.process = subprocess.Popen(
            self.argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT,
            env=self.environment,
            bufsize=0,
        )
        try:
            self._receive(ANSWER_SECONDS)
        except SampleError:
            self.close()
            raise

    def measure(self, profile: str) -> list[Sample]:
        # A crash or a hang costs its own round, and not the rest of the run.
        if self.process.poll() is not None:
            self.close()
            self._start()
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{profile}\n".encode())
        except BrokenPipeError:
            raise SampleError("the worker has ended") from None
        is_long = PROFILES[profile].only_if_named
        return self._receive(LONG_ANSWER_SECONDS if is_long else ANSWER_SECONDS)

    def _receive(self, seconds: float) -> list[Sample]:
        assert self.process.stdout
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([self.process.stdout], [], [], seconds)[0]:
                self.process.kill()
                self.process.wait()
                raise SampleError(f"no answer in {seconds} s")
            if not (part := self.process.stdout.read(1 << 20)):
                raise SampleError(f"the worker ended with status {self.process.wait()}")
            line += part
        answer = json.loads(line)
        if "error" in answer:
            raise SampleError(answer["error"])
        return list(answer["samples"])

    def close(self) -> None:
        assert self.process.stdin
        with self.process:
            self.process.stdin.close()
            try:
                self.process.wait(EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                self.process.kill()


def schedule(profile: Profile, names: Iterable[str], rounds: int, seed: int) -> list[str]:
    """Every turn of a profile. A contender with fewer rounds has them spread over the whole."""
    rng = random.Random(f"{seed} {profile.name}")
    turns: list[list[str]] = [[] for _ in range(rounds)]
    for name in names:
        for index in rng.sample(range(rounds), min(rounds, profile.fewer_rounds.get(name, rounds))):
            turns[index].append(name)
    return [name for names in turns for name in rng.sample(names, len(names))]


def run_profile(run: Run, profile: Profile, workers: dict[str, Worker], rounds: int) -> None:
    names = [name for name in profile.contenders if name in workers]
    if not names:
        return
    started = time.monotonic()
    print(f"{profile.name}:", end=" ", file=sys.stderr, flush=True)
    for name in schedule(profile, names, rounds, run.seed):
        outcome = run.outcome(profile.name, name)
        if len(outcome.failures) < MAX_FAILURES:
            turn_started = time.monotonic()
            try:
                outcome.samples.extend(workers[name].measure(profile.name))
            except SampleError as error:
                outcome.failures.append(str(error))
            time.sleep(min(PAUSE_SHARE * (time.monotonic() - turn_started), MAX_PAUSE_SECONDS))
    run.seconds[profile.name] = round(time.monotonic() - started, 1)
    print(f"{run.seconds[profile.name]} s", file=sys.stderr)


def run_all(
    run: Run,
    profiles: Sequence[Profile],
    names: Sequence[str],
    settings: Settings,
    cache: Path | None,
    rounds: int | None,
) -> None:
    """Fill `run`, which keeps what was measured if this is interrupted."""
    with contextlib.ExitStack() as stack:
        workers = {}
        for name in names:
            if not any(name in profile.contenders for profile in profiles):
                continue
            try:
                workers[name] = Worker(CONTENDERS[name], settings, cache)
            except UnavailableError as error:
                run.unavailable[name] = str(error)
            else:
                stack.callback(workers[name].close)
        for profile in profiles:
            run_profile(run, profile, workers, min(rounds or profile.rounds, profile.rounds))
