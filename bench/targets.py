"""The figures that the project holds itself to, and whether a run meets them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from . import stats
from .results import Run, latest

Relation = Literal["≤", "<", "≥"]
RELATIONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}
INTERVAL_SPANS_LIMIT = "the interval spans the limit"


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
    relation: Relation
    limit: float


@dataclass(frozen=True)
class Verdict:
    word: Literal["met", "missed", "failed", "not measured", "not judged"]
    estimate: stats.Estimate | None = None
    remarks: tuple[str, ...] = ()


def versus(
    work: str,
    measured: Series,
    contender: str,
    relation: Relation,
    limit: float,
    metric: str = "",
) -> Target:
    """A target against another contender of the same profile, by default on the same metric."""
    against = Series(measured.profile, contender, metric or measured.metric)
    return Target(work, measured, against, relation, limit)


def launches(work: str, measured: Series, limit: float, metric: str = "") -> Target:
    return versus(f"{work} / plain bwrap", measured, "plain-bwrap", "≤", limit, metric)


def within(
    work: str, profile: str, metrics: tuple[str, str], relation: Relation, limit: float
) -> Target:
    """A target on two metrics of `native`."""
    measured, against = (Series(profile, "native", metric) for metric in metrics)
    return Target(work, measured, against, relation, limit)


def warm_call(contender: str) -> Series:
    return Series("calls", contender, "warm_call_ms")


PEER_RATE = Series("workers", "llm-sandbox-bubblewrap", "16_at_once_per_s")

TARGETS = (
    launches("`native` print, back to back", warm_call("native"), 0.08),
    launches("`native` print, 20 ms apart", Series("paced", "native", "warm_call_ms"), 0.06),
    launches("`native` JSON task", Series("json", "native", "call_ms"), 0.6),
    launches("`native` pandas task, preloaded", Series("pandas", "native", "call_ms"), 0.067),
    launches(
        "`native` open with full set-up + run + close",
        Series("setup", "native", "total_ms"),
        0.95,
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
    *(
        launches(f'`{name}` print, `warm="always"`', Series("always", name, "warm_call_ms"), 0.6)
        for name in ("bubblewrap", "nsjail")
    ),
    *(
        launches(
            f'`{name}` pandas task, preloaded, `warm="always"`',
            Series("always-pandas", name, "call_ms"),
            0.15,
        )
        for name in ("bubblewrap", "nsjail", "docker")
    ),
    launches(
        "the same as a first interactive cell", Series("first-cell", "native", "call_ms"), 0.15
    ),
    *(
        versus(
            f"`{name}` {step} without set-up / llm-sandbox's",
            Series("opening", name, f"{step}_ms"),
            f"llm-sandbox-{name}",
            "≤",
            1,
        )
        for name in ("bubblewrap", "nsjail")
        for step in ("open", "close")
    ),
    *(
        versus(
            f"`native` print in {shown}, 250 ms apart / the plain runtime",
            Series("runtimes", "native", f"{shown.lower()}_ms"),
            "bare",
            "≤",
            0.3,
        )
        for shown in ("JavaScript", "Ruby", "R")
    ),
    versus("`docker` print / bare interpreter", warm_call("docker"), "bare", "≤", 1.5),
    versus(
        "`native` open on a cached image / `docker` on the same",
        Series("calls", "native-image", "open_ms"),
        "docker",
        "≤",
        0.2,
    ),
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
    *(
        versus(
            f"`native` 16 MiB copy {way} / `cp`, both with a workspace in memory",
            Series("copy", "native", f"16_mib_{way}_ms"),
            "bare-tmpfs",
            "≤",
            1.5,
        )
        for way in ("in", "out")
    ),
    *(
        versus(
            f"`native` calls a second at 16 workers / `{peer}`",
            Series("workers", "native", "16_at_once_per_s"),
            peer,
            "≥",
            10,
        )
        for peer in ("llm-sandbox-bubblewrap", "llm-sandbox-nsjail")
    ),
    Target(
        "the same in the last quarter of a minute / `llm-sandbox-bubblewrap`",
        Series("sustained", "native", "last_quarter_per_s"),
        PEER_RATE,
        "≥",
        10,
    ),
    Target(
        "the same over a million calls / `llm-sandbox-bubblewrap`",
        Series("million", "native", "16_at_once_per_s"),
        PEER_RATE,
        "≥",
        10,
    ),
    *(
        Target(
            f"growth over those calls, {what}", Series("million", "native", metric), None, "≤", n
        )
        for what, metric, n in (
            ("MiB of memory", "memory_growth_mib", 1),
            ("descriptors", "descriptor_growth_count", 0),
            ("mounts", "mount_growth_count", 0),
        )
    ),
    launches(
        "`native` lease + run + release",
        Series("pool", "native", "lease_run_release_ms"),
        0.1,
        "launch_ms",
    ),
    launches(
        "`native` interactive cell", Series("interactive", "native", "cell_ms"), 0.15, "launch_ms"
    ),
    versus(
        "the same with 1 GB of arrays / plain bwrap",
        Series("interactive", "native", "cell_with_1_gb_ms"),
        "plain-bwrap",
        "<",
        1,
        "launch_ms",
    ),
    launches(
        "`native` shell command", Series("shell", "native", "shell_true_ms"), 0.05, "launch_ms"
    ),
    launches(
        "`native` host tool's round trip",
        Series("shell", "native", "tool_call_ms"),
        0.02,
        "launch_ms",
    ),
    versus(
        "`native` forwarded port / socat", Series("port", "native", "mib_per_s"), "bare", "≥", 0.5
    ),
    within(
        "`native` print beside 100 idle processes / alone",
        "idle",
        ("beside_100_processes_ms", "alone_ms"),
        "≤",
        1.05,
    ),
    *(
        launches(
            f"`native` {work}, from a snapshot of {count:,} files",
            Series("snapshots", "native", f"{count}_files_{metric}"),
            limit,
            "launch_ms",
        )
        for work, metric, limit in (
            ("open + run + close", "child_ms", 2),
            ("lease + run + release", "lease_ms", 0.3),
        )
        for count in (10, 50_000)
    ),
    *(
        within(
            f"taking a snapshot of {written} / `cp`",
            "snapshots",
            (f"{label}_snapshot_ms", f"{label}_cp_ms"),
            "≤",
            2,
        )
        for written, label in (("50,000 files", "50000_files"), ("160 MiB", "160_mib"))
    ),
    launches(
        "`native` child with pandas and 500 MB of variables, to its first result",
        Series("variables", "native", "child_ready_ms"),
        3,
        "launch_ms",
    ),
    Target(
        "each of 16 further such children, MiB of PSS",
        Series("variables", "native", "further_child_pss_mib"),
        None,
        "<",
        30,
    ),
    within(
        "download through an allowed tunnel / directly",
        "tunnel",
        ("tunnel_mib_per_s", "direct_mib_per_s"),
        "≥",
        0.5,
    ),
    within(
        'install with `network="install"` / with `"host"`',
        "install",
        ("by_permission_ms", "on_host_network_ms"),
        "≤",
        1.15,
    ),
    versus(
        "`native` further graded case / the binary on the host",
        Series("cases", "native", "further_case_ms"),
        "bare",
        "≤",
        3,
    ),
    within(
        "the last 100 of 300 cases / the first 100",
        "cases",
        ("last_third_ms", "first_third_ms"),
        "≤",
        1,
    ),
    within(
        "a further case of `grade` / of `run_cases`",
        "grade",
        ("grade_ms", "run_cases_ms"),
        "≤",
        1.2,
    ),
    *(
        within(f"{work} / the plain toolchain", profile, ("sandbox_ms", "plain_ms"), "≤", limit)
        for work, profile, limit in (
            ("a new C++ program with `<bits/stdc++.h>`", "cpp-contest", 0.35),
            ("short C++ problems", "cpp-problems", 0.6),
            ("short Java problems, in one session", "java-problems", 0.2),
            ("short Java problems, through `/run_code`", "java-serve", 0.5),
            ("a new Go program", "go", 0.9),
        )
    ),
    launches("`native` problem under `tests=`", Series("tests", "native", "problem_ms"), 0.5),
    Target(
        "idle pooled `native` sandbox, MiB of PSS",
        Series("memory", "native", "pooled_pss_mib"),
        None,
        "≤",
        8,
    ),
    versus(
        "`import llm_sandbox` / an interpreter's start",
        Series("import", "native", "import_ms"),
        "bare",
        "<",
        1,
        "launch_ms",
    ),
    within(
        "server's calls a second / in-process pool's",
        "serve",
        ("server_per_s", "in-process_pool_per_s"),
        "≥",
        0.8,
    ),
    *(
        launches(f"{work}, through E2B's SDK", Series("e2b", "native", metric), limit, "launch_ms")
        for work, metric, limit in (
            ("create + `run_code` + kill", "create_run_code_kill_ms", 4),
            ("a further `run_code`", "further_run_code_ms", 0.5),
        )
    ),
    within(
        "50 requests with one C++ source / one `run_cases`",
        "sharing",
        ("requests_ms", "run_cases_ms"),
        "≤",
        2,
    ),
    within(
        "request with verl's wrapper / a plain one", "wrapper", ("wrapped_ms", "plain_ms"), "≤", 1.5
    ),
    within(
        "Ray's calls a second / local pool's", "ray", ("ray_per_s", "local_pool_per_s"), "≥", 0.8
    ),
    Target(
        "correct answers to 20,000 requests from 128 connections",
        Series("flood", "native", "correct_answers_count"),
        None,
        "≥",
        20_000,
    ),
    *(
        within(
            f"copy {way}, 160 MiB / 16 MiB",
            "more-bytes",
            (f"160_mib_{way}_ms", f"16_mib_{way}_ms"),
            "≤",
            10,
        )
        for way in ("in", "out")
    ),
    *(
        within(
            f"copy {way}, 10,000 files / 1,000",
            "more-files",
            (f"10000_files_{way}_ms", f"1000_files_{way}_ms"),
            "≤",
            10,
        )
        for way in ("in", "out")
    ),
    within(
        "calls a second, 160 workers / 16",
        "more-workers",
        ("160_at_once_per_s", "16_at_once_per_s"),
        "≥",
        1,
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
    if runs[0].quick:
        return Verdict("not judged", estimate)
    holds = RELATIONS[target.relation]
    remarks: tuple[str, ...] = () if together else ("from separate runs",)
    if len({holds(end, target.limit) for end in estimate.interval or ()}) > 1:
        remarks = (INTERVAL_SPANS_LIMIT, *remarks)
    return Verdict("met" if holds(estimate.value, target.limit) else "missed", estimate, remarks)
