"""Compute without a system call, and time only that.

The state that start-up leaves Python's allocator in moves such a loop by up to 10%, either way. So
it runs in a hundred pieces, and a few objects that are kept change that state after each.
"""

import json
import time

PIECE = 20_000


def spin(first: int) -> int:
    total = 0
    for n in range(first, first + PIECE):
        total += n * n
    return total


answer = 0
kept: list[int] = []
started = time.perf_counter()
for first in range(0, 2_000_000, PIECE):
    answer += spin(first)
    kept += range(first, first + 37)
print(json.dumps({"answer": answer, "loop_ms": (time.perf_counter() - started) * 1e3}))
