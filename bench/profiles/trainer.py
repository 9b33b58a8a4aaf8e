"""What a trainer such as verl sends: a request for each test case, and wrapped functions."""

import contextlib
import http.client
import itertools
import json
from collections.abc import Sequence

from ..drivers.base import Driver, expect
from .serving import server
from .timing import Sample, program, timed

STARRED = (
    "string re datetime collections heapq bisect copy math random statistics itertools functools "
    "operator io sys json builtins typing"
)
# The imports are those of verl's wrapper. The rest does the same work, and is about as long.
WRAPPED = (
    "\nimport traceback\n"
    + "".join(f"from {name} import *\n" for name in STARRED.split())
    + "".join(f"import {name}\n" for name in STARRED.split()[:-2])
    + """
class Solution:
    def add(self, a: int, b: int) -> int:
        return a + b

WANTED = "add"

def find_function():
    if WANTED in globals():
        return globals()[WANTED]
    if "Solution" in globals():
        return getattr(globals()["Solution"](), WANTED)
    return None

def call_function():
    text = sys.stdin.read()
    try:
        arguments = [json.loads(line) for line in text.split("\\n")] if text.strip() else []
    except json.JSONDecodeError as error:
        sys.stderr.write(f"the input of {WANTED} is not JSON: {error}\\n{text[:200]}\\n")
        return False, None
    try:
        function = find_function()
        if not function:
            sys.stderr.write(f"there is no {WANTED}\\n")
            return False, None
        return True, function(*arguments)
    except Exception:
        sys.stderr.write(f"{WANTED} failed:\\n{traceback.format_exc()}\\n")
        return False, None

if __name__ == "__main__":
    returned, value = call_function()
    if returned:
        if value is None or isinstance(value, (dict, list, tuple, bool)):
            print(json.dumps(value))
        elif isinstance(value, (int, float, str)):
            print(str(value))
        else:
            print(repr(value))
"""
)
PLAIN = "print(int(input()) + int(input()))\n"
VERLS_LIMIT_MB = 1024

_sources = itertools.count()


def connect(port: int) -> contextlib.closing[http.client.HTTPConnection]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.connect()
    return contextlib.closing(connection)


def run_together(
    connections: Sequence[http.client.HTTPConnection],
    language: str,
    code: str,
    stdins: Sequence[str],
) -> list[str]:
    """Send a request on each connection, and then return what each program printed."""
    for connection, stdin in zip(connections, stdins, strict=True):
        fields = {"language": language, "code": code, "stdin": stdin}
        body = json.dumps(fields | {"memory_limit_MB": VERLS_LIMIT_MB}).encode()
        connection.request("POST", "/run_code", body, {"Content-Type": "application/json"})
    answers = [json.load(connection.getresponse()) for connection in connections]
    expect([answer for answer in answers if answer.get("status") != "Success"], [])
    return [answer["run_result"]["stdout"] for answer in answers]


def new_source() -> str:
    return f"{program('sum.cpp')}// {next(_sources)}\n"


def one_source(driver: Driver) -> Sample:
    """The two take turns, each time with a source that neither has seen."""
    count = driver.size(50, quick=3)
    stdins = [f"{n} {n} 1\n" for n in range(count)]
    outputs = [f"{2 * n + 1}\n" for n in range(count)]
    sample: Sample = {}
    with server(driver) as port, driver.session(lang="cpp") as session:
        for turn in range(driver.size(3, quick=1)):
            # The first turn of several makes the server's pool.
            kept = sample if turn or driver.settings.quick else {}
            with contextlib.ExitStack() as stack, timed(kept, "requests_ms"):
                connections = [stack.enter_context(connect(port)) for _ in stdins]
                served = run_together(connections, "cpp", new_source(), stdins)
            with timed(kept, "run_cases_ms"):
                direct = [result.stdout for result in session.run_cases(new_source(), stdins)]
            expect((served, direct), (outputs, outputs))
    return sample


def wrapper(driver: Driver) -> Sample:
    sample: Sample = {}
    with server(driver) as port, connect(port) as connection:
        # The first turn makes the wrapper's pool.
        for turn in range(driver.size(5, quick=2)):
            for metric, code in (("wrapped_ms", WRAPPED), ("plain_ms", PLAIN)):
                for n in range(driver.size(20, quick=2)):
                    with timed(sample if turn else {}, metric):
                        printed = run_together([connection], "python", code, [f"{n}\n1"])
                    expect(printed, [f"{n + 1}\n"])
    return sample
