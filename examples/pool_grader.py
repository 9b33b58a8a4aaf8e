"""Grades Python submissions from several threads, each in a clean sandbox leased from one pool."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from llm_sandbox import ConsoleOutput, SandboxSession
from llm_sandbox.pool import ContainerPoolManager, PoolConfig, create_pool_manager

WORKERS = 4

# The task: print the words of a line in reverse order. The answers never enter a sandbox.
CASES = {"a b c": "c b a", "one": "one", "to be or not": "not or be to"}

SUBMISSIONS = {
    "right": "print(*reversed(input().split()))",
    "reverses letters": "print(input()[::-1])",
    "crashes": "words = input().split(); print(words[2], words[1], words[0])",
    "never ends": "while True: pass",
    "leaves a file": "open('/tmp/answer', 'w').write('c b a'); print('c b a')",
    "looks for it": "print(open('/tmp/answer').read())",
}


def verdict(result: ConsoleOutput, expected: str) -> str:
    if not result.success():
        return "TLE" if result.termination == "timeout" else "RE"
    return "AC" if result.stdout.strip() == expected else "WA"


def grade(pool: ContainerPoolManager, source: str) -> list[str]:
    with SandboxSession(pool=pool) as session:
        results = session.run_cases(source, CASES.keys(), timeout=2)
        return list(map(verdict, results, CASES.values()))


def main(backend: str = "native") -> None:
    config = PoolConfig(min_pool_size=WORKERS, max_pool_size=WORKERS)
    with create_pool_manager(backend, config) as pool, ThreadPoolExecutor(WORKERS) as threads:
        grades = threads.map(partial(grade, pool), SUBMISSIONS.values())
        for name, verdicts in zip(SUBMISSIONS, grades, strict=True):
            print(f"{name}:", *verdicts)


if __name__ == "__main__":
    main(*sys.argv[1:])
