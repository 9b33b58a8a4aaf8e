"""The figures that the project holds itself to, and whether a run meets them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from . import stats
from .results import Run, latest

RELATIONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}


class Series(NamedTuple):
    profile: str
    contender: str
    metric: str


@dataclass(frozen=True)
class Target:
    work: str
    measured: Series
    # None where the limit is not a ratio.
    against: Series | None
    relation: Literal["≤", "<", "≥"]
    limit: float


@dataclass(frozen=True)
class Verdict:
    word: Literal["met", "missed", "failed", "not measured"]
    estimate: stats.Estimate | None = None
    remarks: tuple[str, ...] = ()


def versus(
    work: str,
    measured: Series,
    contender: str,
    relation: Literal["≤", "<", "≥"],
    limit: float,
    metric: str = "",
) -> Target:
    """A target against another contender of the same profile, by default on the same metric."""
    against = Series(measured.profile, contender, metric or measured.metric)
    return Target(work, measured, against, relation, limit)


def launches(work: str, measured: Series, limit: float, metric: str = "") -> Target:
    return versus(f"{work} / plain bwrap", measured, "plain-bwrap", "≤", limit, metric)


def warm_call(contender: str) -> Series:
    return Series("calls", contender, "warm_call_ms")


TARGETS = (
    launches("`native` print, back to back", warm_call("native"), 0.125),
    launches("`native` print, 20 ms apart", Series("paced", "native", "warm_call_ms"), 0.067),
    launches("`native` JSON task", Series("json", "native", "call_ms"), 0.6),
    launches("`native` pandas task, preloaded", Series("pandas", "native", "call_ms"), 0.067),
    launches(
        "`native` open with full set-up + run + close",
        Series("setup", "native", "total_ms"),
        1.3,
        "call_ms",
    ),
    launches("`bubblewrap` print", warm_call("bubblewrap"), 1.15),
    versus(
        "`bubblewrap` print / llm-sandbox's",
        warm_call("bubblewrap"),
        "llm-sandbox-bubblewrap",
        "<",
        1,
    ),
    versus("`nsjail` print / llm-sandbox's", warm_call("nsjail"), "llm-sandbox-nsjail", "<", 1),
    versus("`docker` print / bare interpreter", warm_call("docker"), "bare", "≤", 1.5),
    versus(
        "`docker` close / llm-sandbox's",
        Series("calls", "docker", "close_ms"),
        "llm-sandbox-docker",
        "<",
        0.1,
    ),
    versus(
        "`native` CPU-bound loop / host",
        Series("cpu", "native", "payload_loop_ms"),
        "bare",
        "≤",
        1.03,
    ),
)


def judge(target: Target, runs: Sequence[Run]) -> Verdict:
    """The estimate decides. Both sides of a ratio come from one run, if any has both."""
    sides = [target.measured, *([target.against] if target.against else [])]
    together = latest(runs, *(side[:2] for side in sides))
    groups = []
    for side in sides:
        run = together or latest(runs, side[:2])
        if run is None:
            return Verdict("not measured")
        outcome = run.outcome(side.profile, side.contender)
        if outcome.failures and (side is target.measured or not outcome.samples):
            return Verdict("failed", remarks=(f"see `{side.contender}` under failures",))
        groups.append(outcome.groups(side.metric))
    if not all(groups):
        return Verdict("not measured")
    estimate = stats.ratio(*groups) if target.against else stats.estimate(*groups)
    holds = RELATIONS[target.relation]
    remarks: tuple[str, ...] = () if together else ("from separate runs",)
    if len({holds(end, target.limit) for end in estimate.interval or ()}) > 1:
        remarks = ("the interval spans the limit", *remarks)
    return Verdict("met" if holds(estimate.value, target.limit) else "missed", estimate, remarks)
