"""CSV in, chart out: python analyse_csv.py DATA.csv CHART.png

Sums the numeric columns by the first column. Needs pandas and matplotlib.
"""

import argparse
import base64
import sys
from pathlib import Path

from llm_sandbox import ArtifactSandboxSession

# In an agent, a model writes this.
ANALYSIS = """
import matplotlib.pyplot as plt
import pandas as pd

data = pd.read_csv("data.csv")
totals = data.groupby(data.columns[0]).sum(numeric_only=True)
print(totals.to_string())
totals.to_csv("totals.csv")
totals.plot.bar(title=f"Totals by {data.columns[0]}", rot=0)
plt.show()
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()

    with ArtifactSandboxSession(backend="native") as session:
        session.copy_to_runtime(arguments.data, "data.csv")
        result = session.run(ANALYSIS)
    if not result.success():
        sys.exit(result.hint or result.stderr)
    arguments.chart.write_bytes(base64.b64decode(result.plots[0].content_base64))
    print(result.stdout, end="")
    print("The analysis wrote", *result.files)


if __name__ == "__main__":
    main()
