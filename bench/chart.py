"""The main figures as one picture."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from . import stats
from .contenders import CONTENDERS
from .report import number
from .results import Run, outcomes_of

# Okabe and Ito's colours, which colour-blind readers can tell apart.
SIDES = {
    "ours": ("LLM Sandbox in C", "#0072b2"),
    "baseline": ("baselines", "#999999"),
    "peer": ("peers", "#e69f00"),
}
PANELS = (
    ("One-line print, ms", "calls", "warm_call_ms"),
    ("Open with full set-up + run + close, ms", "setup", "total_ms"),
    ("JSON task, ms", "json", "call_ms"),
    ("Calls a second, 16 workers (more is better)", "workers", "16_at_once_per_s"),
    ("pandas task, ms (native preloads it)", "pandas", "call_ms"),
    ("Copy 16 MiB in, ms (baselines are cp)", "copy", "16_mib_in_ms"),
)


def estimates(runs: Sequence[Run], profile: str, metric: str) -> dict[str, stats.Estimate]:
    """Best first."""
    groups = {name: outcome.groups(metric) for name, outcome in outcomes_of(runs, profile).items()}
    found = [(name, stats.estimate(values)) for name, values in groups.items() if values]
    return dict(sorted(found, key=lambda pair: pair[1].value, reverse=stats.is_rate(metric)))


def draw_panel(axes: Axes, title: str, bars: dict[str, stats.Estimate]) -> None:
    right = 0.0
    for row, (name, estimate) in enumerate(bars.items()):
        low, high = estimate.interval or (estimate.value, estimate.value)
        axes.barh(row, estimate.value, height=0.7, color=SIDES[CONTENDERS[name].side][1])
        axes.hlines(row, low, high, color="black", linewidth=1)
        label = number(estimate.value)
        axes.annotate(label, (high, row), (4, 0), textcoords="offset points", va="center")
        right = max(right, high)
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    axes.set_yticks(range(len(bars)), list(bars))
    axes.set(xlim=(0, right * 1.18), ylim=(len(bars) - 0.4, -0.6))
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)


def draw(runs: Sequence[Run], path: Path) -> bool:
    """False if the runs have none of the charted profiles."""
    panels = [(title, bars) for title, *series in PANELS if (bars := estimates(runs, *series))]
    if not panels:
        return False
    rows = [panels[start : start + 2] for start in range(0, len(panels), 2)]
    heights = [0.22 * max(len(bars) for _, bars in row) + 0.6 for row in rows]
    with matplotlib.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "bench"}):
        figure = Figure(figsize=(11, sum(heights) + 0.7), layout="constrained")
        grid = figure.add_gridspec(len(rows), 2, height_ratios=heights)
        for index, (title, bars) in enumerate(panels):
            draw_panel(figure.add_subplot(grid[divmod(index, 2)]), title, bars)
        keys = [Patch(color=colour, label=label) for label, colour in SIDES.values()]
        figure.legend(handles=keys, loc="outside upper center", ncols=3, frameon=False)
        note = "Medians; lines are 95% intervals. The boundaries differ."
        if runs[0].quick:
            note = "A quick run: these figures mean nothing."
        figure.supxlabel(f"{note} {runs[0].host['cpu']}.", fontsize=8)
        figure.savefig(path, metadata={"Date": None})
    return True
