"""Filter and group 10,000 rows with pandas."""

import json

import numpy
import pandas  # type: ignore[import-untyped]

n = numpy.arange(10_000)
frame = pandas.DataFrame({"group": n % 10, "value": n * 7 % 1000, "active": n % 3 > 0})
totals = frame[frame["active"]].groupby("group")["value"].sum()
print(json.dumps({"answer": {f"g{group}": int(total) for group, total in totals.items()}}))
