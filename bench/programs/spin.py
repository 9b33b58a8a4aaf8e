"""Compute without a system call, and time only that."""

import json
import time


def spin() -> int:
    total = 0
    for n in range(2_000_000):
        total += n * n
    return total


started = time.perf_counter()
answer = spin()
print(json.dumps({"answer": answer, "loop_ms": (time.perf_counter() - started) * 1e3}))
