"""The few figures that a reader decides by, as Markdown. The report has them all."""

from collections.abc import Callable, Mapping, Sequence

from . import report, stats
from .contenders import CONTENDERS
from .results import Run, outcomes_of
from .targets import INTERVAL_SPANS_LIMIT, TARGETS, Series, judge

# A figure's label -> its profile and metric.
Figures = Mapping[str, tuple[str, str]]

OVERHEAD: Figures = {
    "open (ms)": ("calls", "open_ms"),
    "a one-line print (ms)": ("calls", "warm_call_ms"),
    "close (ms)": ("calls", "close_ms"),
    "prints a second, from 16 threads": ("workers", "16_at_once_per_s"),
    "idle memory (MiB)": ("memory", "session_pss_mib"),
}
TASKS: Figures = {
    "JSON task (ms)": ("json", "call_ms"),
    "pandas task (ms)": ("pandas", "call_ms"),
    "open with an environment, print, close (ms)": ("setup", "total_ms"),
    "copy 16 MiB in (ms)": ("copy", "16_mib_in_ms"),
}
NATIVE_USES: Figures = {
    "a print, 20 ms after the last one (ms)": ("paced", "warm_call_ms"),
    "borrow from a pool, print, give back (ms)": ("pool", "lease_run_release_ms"),
    "`x += 1` in an interactive session (ms)": ("interactive", "cell_ms"),
    "the same, with 1 GB of arrays alive (ms)": ("interactive", "cell_with_1_gb_ms"),
    "compile a small C++ program and run its first test case (ms)": (
        "cases",
        "compile_and_first_case_ms",
    ),
    "each further test case (ms)": ("cases", "further_case_ms"),
    "prints through the HTTP server (a second)": ("serve", "server_per_s"),
    "create, `run_code` and kill, through E2B's SDK (ms)": ("e2b", "create_run_code_kill_ms"),
    "each further `run_code` (ms)": ("e2b", "further_run_code_ms"),
}
# A label -> the figure of `native`, and that of the same work on the host.
LANGUAGES = {
    **{
        f"{label}, compiled and run": tuple(
            Series(profile, "native", metric) for metric in ("sandbox_ms", "plain_ms")
        )
        for label, profile in (
            ("a C++ program with `<bits/stdc++.h>`", "cpp-contest"),
            ("a short Java program", "java-problems"),
            ("a Go program", "go"),
        )
    },
    **{
        f"a print in {name}, 250 ms after the last one": tuple(
            Series("runtimes", contender, f"{name.lower()}_ms") for contender in ("native", "bare")
        )
        for name in ("JavaScript", "Ruby", "R")
    },
}
HEADLINES: Figures = {
    "a one-line Python print": ("calls", "warm_call_ms"),
    "a small pandas task (`native` preloads pandas)": ("pandas", "call_ms"),
    "open, run, close (plain `bwrap` makes no virtual environment)": ("setup", "total_ms"),
}
HEADLINE_CONTENDERS = {
    "native": "`native`",
    "plain-bwrap": "a plain `bwrap` launch",
    "llm-sandbox-bubblewrap": "vndee/llm-sandbox on bubblewrap",
}


def with_interval(estimate: stats.Estimate) -> str:
    value = f"**{report.number(estimate.value)}**"
    return f"{value} [{report.interval(estimate)}]" if estimate.interval else value


def in_ms(estimate: stats.Estimate) -> str:
    return f"{report.number(estimate.value)} ms"


def shown(
    runs: Sequence[Run],
    contender: str,
    figure: tuple[str, str],
    form: Callable[[stats.Estimate], str] = with_interval,
) -> str:
    """Empty if it was not measured."""
    profile, metric = figure
    outcome = outcomes_of(runs, profile).get(contender)
    groups = outcome.groups(metric) if outcome else []
    return form(stats.estimate(groups)) if groups else ""


def section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Without the rows that have nothing but their label. With none left, no section."""
    filled = [row for row in rows if any(row[1:])]
    return [f"### {title}\n\n{report.table(header, filled)}"] if filled else []


def comparison(runs: Sequence[Run], title: str, figures: Figures) -> list[str]:
    rows = [
        [f"`{name}`", *(shown(runs, name, figure) for figure in figures.values())]
        for name in CONTENDERS
    ]
    return section(title, ["contender", *figures], rows)


def native_uses(runs: Sequence[Run]) -> list[str]:
    rows = [[label, shown(runs, "native", figure)] for label, figure in NATIVE_USES.items()]
    return section("Other ways to use `native`", ["work", "measured"], rows)


def language_rows(runs: Sequence[Run], form: Callable[[stats.Estimate], str]) -> list[list[str]]:
    return [
        [label, *(shown(runs, name, (profile, metric), form) for profile, name, metric in sides)]
        for label, sides in LANGUAGES.items()
    ]


def languages(runs: Sequence[Run]) -> list[str]:
    rows = language_rows(runs, with_interval)
    return section("Other languages", ["work", "`native` (ms)", "no sandbox (ms)"], rows)


def peer_wins(runs: Sequence[Run]) -> list[str]:
    wins: dict[tuple[str, str], dict[str, None]] = {}
    for win in report.peer_wins(runs):
        wins.setdefault((win.peer, win.rival), {})[report.metric_name(win.metric)] = None
    rows = [[f"`{peer}`", f"`{rival}`", ", ".join(names)] for (peer, rival), names in wins.items()]
    return section("Where another sandbox wins", ["this one", "beats our", "at"], rows)


def targets(runs: Sequence[Run]) -> str:
    verdicts = [(target, judge(target, runs)) for target in TARGETS]
    met = [verdict for _, verdict in verdicts if verdict.word == "met"]
    close = sum(INTERVAL_SPANS_LIMIT in verdict.remarks for verdict in met)
    text = (
        f"### Targets\n\nThe project sets itself {len(TARGETS)} targets, and this run met "
        f'{len(met)}.\nFor {close} of those, the interval spans the limit. "A / B" is a ratio.'
    )
    rows = [report.target_row(*pair) for pair in verdicts]
    return f"{text}\n\n{report.table(report.TARGET_HEADER, rows)}"


def markdown(runs: Sequence[Run], picture: str | None) -> str:
    """For the manual's page. `picture` is the address of the chart."""
    sections = [
        *([f"![The main figures of the tables below]({picture})"] if picture else []),
        *comparison(runs, "What a sandbox costs", OVERHEAD),
        *comparison(runs, "Small tasks", TASKS),
        *native_uses(runs),
        *languages(runs),
        *peer_wins(runs),
        targets(runs),
        *report.problems_sections(runs),
        f"### Machine and versions\n\n{report.provenance(runs)}",
    ]
    return "\n\n".join(sections) + "\n"


def headlines(runs: Sequence[Run]) -> str:
    """For the README."""
    rows = [
        [label, *(shown(runs, name, figure, in_ms) for name in HEADLINE_CONTENDERS)]
        for label, figure in HEADLINES.items()
    ]
    python = report.table(["work", *HEADLINE_CONTENDERS.values()], rows)
    others = report.table(["work", "`native`", "no sandbox"], language_rows(runs, in_ms))
    return f"{python}\n\n{others}\n"
