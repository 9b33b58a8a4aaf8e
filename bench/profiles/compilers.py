"""New programs, compiled and run: in a sandbox, and in turn by the plain toolchain on the host."""

import contextlib
import functools
import http.client
import json
import random
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from ..drivers.base import Driver, checked_output, expect
from .serving import server
from .timing import Sample, await_cache, program

# The source's name, and the commands that compile and run it.
PLAIN = {
    "cpp": ("main.cpp", "g++ -O2 -std=c++17 -o main main.cpp", "./main"),
    "java": ("Main.java", "javac Main.java", "java Main"),
    "go": ("main.go", "go build -o main main.go", "./main"),
}


def new_programs(name: str) -> list[tuple[str, str]]:
    """Sources that no cache has seen, and their outputs."""
    number = str(random.randrange(1, 10**9))
    sources = program(name).replace("NUMBER", number).split("// The next program\n")
    return [(source, f"{number}\n") for source in sources]


def run_plain(directory: Path, lang: str, source: str) -> str:
    name, *commands = PLAIN[lang]
    (directory / name).write_text(source)
    for command in commands:
        done = subprocess.run(
            command.split(), cwd=directory, capture_output=True, text=True, check=False
        )
        output = checked_output(done.returncode, done.stdout, done.stderr)
    return output


def take_turns(
    driver: Driver, lang: str, name: str, ours: Callable[[str], str], passes: int, untimed: int = 1
) -> Sample:
    """A value is the mean of one pass over the file's programs. Untimed ones fill the caches."""
    sample: Sample = {"sandbox_ms": [], "plain_ms": []}
    with driver.scratch() as scratch:
        plain: Callable[[str], str] = functools.partial(run_plain, scratch, lang)
        for number in range(driver.size(-untimed, quick=0), driver.size(passes, quick=1)):
            programs = new_programs(name)[: driver.size(None, quick=1)]
            for metric, run in (("sandbox_ms", ours), ("plain_ms", plain)):
                if metric == "plain_ms" and number < -1:
                    continue
                start = time.perf_counter()
                for source, output in programs:
                    expect(run(source), output)
                if number < 0:
                    await_cache()
                else:
                    sample[metric].append((time.perf_counter() - start) * 1e3 / len(programs))
    return sample


def in_session(lang: str, name: str, passes: int, untimed: int, driver: Driver) -> Sample:
    with driver.session(lang=lang) as session:

        def run(source: str) -> str:
            result = session.run(source)
            return checked_output(result.exit_code, result.stdout, result.stderr)

        return take_turns(driver, lang, name, run, passes, untimed)


cpp_contest = functools.partial(in_session, "cpp", "contest.cpp", 2, 1)
cpp_problems = functools.partial(in_session, "cpp", "problems.cpp", 2, 1)
java_problems = functools.partial(in_session, "java", "problems.java", 2, 3)
go_program = functools.partial(in_session, "go", "words.go", 4, 2)


def java_over_http(driver: Driver) -> Sample:
    with (
        server(driver) as port,
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection,
    ):

        def run(source: str) -> str:
            body = json.dumps({"code": source, "language": "java", "compile_timeout": 60})
            connection.request("POST", "/run_code", body, {"Content-Type": "application/json"})
            answer = json.load(connection.getresponse())
            expect(answer["status"], "Success")
            return str(answer["run_result"]["stdout"])

        return take_turns(driver, "java", "problems.java", run, 1)
