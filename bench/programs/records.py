"""Generate, serialise, parse, filter and group 10,000 JSON records."""

import time

started = time.process_time()

import json  # noqa: E402 - its import is part of the work

records = [
    {
        "id": n,
        "name": f"item-{n}",
        "group": f"g{n % 10}",
        "value": n * 7 % 1000,
        "active": n % 3 > 0,
    }
    for n in range(10_000)
]
totals: dict[str, int] = {}
for record in json.loads(json.dumps(records)):
    if record["active"]:
        totals[record["group"]] = totals.get(record["group"], 0) + record["value"]
cpu_seconds = time.process_time() - started

# getrusage would count the process that this one was forked from.
with open("/proc/self/status") as status:
    peak_kib = next(int(line.split()[1]) for line in status if line.startswith("VmHWM:"))
print(json.dumps({"answer": totals, "cpu_ms": cpu_seconds * 1e3, "peak_rss_mib": peak_kib / 1024}))
