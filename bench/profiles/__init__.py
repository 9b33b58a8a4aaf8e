"""What is measured, for whom, and how often."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..contenders import CONTENDERS
from ..drivers.base import Driver
from . import (
    agent_work,
    calls,
    cluster,
    compilers,
    copies,
    e2b_sdk,
    grading,
    load,
    memory,
    modes,
    network,
    serving,
    snapshots,
    trainer,
    variables,
    warm,
)
from .timing import Sample


@dataclass(frozen=True)
class Profile:
    name: str
    about: str
    # Runs in the contender's worker, once in each round.
    measure: Callable[[Driver], Sample | list[Sample]]
    contenders: tuple[str, ...]
    rounds: int
    # For contenders that take seconds over one round.
    fewer_rounds: Mapping[str, int] = field(default_factory=dict)
    # It takes so long that only a quick run has it unasked.
    only_if_named: bool = False


ALL = tuple(name for name in CONTENDERS if name not in ("bare-tmpfs", "native-image"))
LOCAL = tuple(name for name in ALL if not CONTENDERS[name].in_container)
OURS = ("native", "bubblewrap", "nsjail")
LOCAL_PEERS = ("llm-sandbox-bubblewrap", "llm-sandbox-nsjail")
CONTAINERS = ("docker", "podman", "llm-sandbox-docker")

PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "calls",
            "A fresh sandbox, a first one-line print, then ten more back to back",
            calls.back_to_back,
            (*ALL, "native-image"),
            30,
            {"docker": 10, "podman": 10, "llm-sandbox-docker": 3},
        ),
        Profile(
            "paced",
            "Ten one-line prints, 20 ms apart",
            calls.paced,
            LOCAL,
            10,
            dict.fromkeys(("native-cold", "nsjail", *LOCAL_PEERS, "sandlock"), 5),
        ),
        Profile(
            "setup",
            "Open with full set-up, one print, close",
            calls.full_setup,
            LOCAL,
            30,
            dict.fromkeys(LOCAL_PEERS, 3),
        ),
        Profile(
            "json",
            "Generate, serialise, parse, filter and group 10,000 JSON records",
            calls.json_task,
            ALL,
            10,
            dict.fromkeys(CONTAINERS, 3),
        ),
        Profile(
            "pandas",
            "Import pandas, filter and group 10,000 rows; `native` preloads it",
            calls.pandas_task,
            ("native", "bubblewrap", "bare", "plain-bwrap", "llm-sandbox-bubblewrap", "sandlock"),
            5,
        ),
        Profile(
            "always",
            'As `calls`, with `warm="always"`',
            warm.prints,
            ("bubblewrap", "nsjail", "plain-bwrap"),
            15,
        ),
        Profile(
            "always-pandas",
            'The pandas task, preloaded with `warm="always"`',
            warm.pandas_task,
            ("bubblewrap", "nsjail", "docker", "plain-bwrap"),
            5,
        ),
        Profile(
            "first-cell",
            "The same as the first cell of an interactive session",
            warm.first_cell,
            ("native", "plain-bwrap"),
            5,
        ),
        Profile(
            "opening",
            "Open without set-up, one print, close",
            warm.opening,
            ("bubblewrap", "nsjail", *LOCAL_PEERS),
            30,
        ),
        Profile(
            "runtimes",
            "Prints in JavaScript, Ruby and R, 250 ms apart; `bare` starts the runtime",
            warm.other_runtimes,
            ("native", "bare"),
            5,
        ),
        Profile(
            "cpu", "A CPU-bound loop that times itself", calls.cpu_task, ("native", "bare"), 20
        ),
        Profile(
            "copy",
            "A file into the sandbox and out again; `bare` and `bare-tmpfs` are `cp`",
            copies.usual,
            (*OURS, *LOCAL_PEERS, *CONTAINERS, "bare", "bare-tmpfs"),
            10,
            dict.fromkeys(CONTAINERS, 3),
        ),
        Profile(
            "workers",
            "One-line prints from 1, 4 and 16 closed-loop workers",
            load.workers,
            LOCAL,
            5,
        ),
        Profile(
            "pool",
            "Lease, one print, release, back to back on a pool of four",
            modes.leases,
            (*OURS, "plain-bwrap"),
            10,
            {"bubblewrap": 5, "nsjail": 5},
        ),
        Profile(
            "interactive",
            "The cell `x += 1` on the plain kernel, then again with 1 GB of arrays alive",
            modes.cells,
            ("native", "plain-bwrap"),
            5,
        ),
        Profile(
            "snapshots",
            "Taking a snapshot of files; a child, a lease or a project: open, one print, close",
            snapshots.children,
            ("native", "plain-bwrap"),
            3,
        ),
        Profile(
            "variables",
            "Children of a snapshot with a DataFrame of 500 MB: open, one cell, and read it all",
            variables.children,
            ("native", "plain-bwrap"),
            3,
        ),
        Profile(
            "cases",
            "A small C++ program on 301 inputs; `bare` runs the binary on the host",
            modes.cases,
            ("native", "bare"),
            7,
        ),
        Profile(
            "cpp-contest",
            "A new C++ program with `<bits/stdc++.h>`, compiled and run",
            compilers.cpp_contest,
            ("native",),
            3,
        ),
        Profile(
            "cpp-problems",
            "Four short C++ problems with their tests, compiled and run",
            compilers.cpp_problems,
            ("native",),
            3,
        ),
        Profile(
            "java-problems",
            "Three short Java problems with their tests, in one session",
            compilers.java_problems,
            ("native",),
            3,
        ),
        Profile(
            "java-serve",
            "The same Java problems through `/run_code`",
            compilers.java_over_http,
            ("native",),
            3,
        ),
        Profile(
            "go",
            "A new Go program, compiled and run; the host's Go has a warm cache",
            compilers.go_program,
            ("native",),
            3,
        ),
        Profile(
            "grade",
            "A case of a compiled C++ program, through `grade` and through `run_cases`",
            grading.further_cases,
            ("native",),
            5,
        ),
        Profile(
            "tests",
            "A small Python problem under `tests=`; plain bwrap runs solution and tests joined",
            grading.problem,
            ("native", "plain-bwrap"),
            10,
        ),
        Profile(
            "shell",
            "`true` in a shell, and a host tool's round trip",
            agent_work.shell_and_tools,
            ("native", "plain-bwrap"),
            10,
        ),
        Profile(
            "idle",
            "One-line prints, alone and beside 100 started processes that sleep",
            agent_work.idle_processes,
            ("native",),
            7,
        ),
        Profile(
            "port",
            "512 MiB through a forwarded port; `bare` is socat on the host's loopback",
            agent_work.forwarded_port,
            ("native", "bare"),
            5,
        ),
        Profile(
            "tunnel",
            '512 MiB from loopback: through an allowed tunnel, and with `network="host"`',
            network.tunnel,
            ("native",),
            7,
        ),
        Profile(
            "install",
            'Open, install 100 modules, close: with `network="install"`, and with `"host"`',
            network.installs,
            ("native",),
            7,
        ),
        Profile(
            "memory",
            "Memory for each of eight idle sandboxes that have run one print",
            memory.idle,
            (*OURS, *LOCAL_PEERS, "sandlock"),
            3,
        ),
        Profile(
            "import",
            "Importing the package's sandbox class; `bare` starts an interpreter for one print",
            modes.imports,
            ("native", "bare", "llm-sandbox-bubblewrap", "sandlock"),
            10,
        ),
        Profile(
            "serve",
            "One-line prints through `llm-sandbox serve`, and through a pool of its size",
            serving.server_and_pool,
            ("native",),
            5,
        ),
        Profile(
            "sharing",
            "A new C++ program on 50 inputs: as 50 requests sent together, and by `run_cases`",
            trainer.one_source,
            ("native",),
            3,
        ),
        Profile(
            "wrapper",
            "Requests, back to back: a function as verl wraps it, and a plain program",
            trainer.wrapper,
            ("native",),
            5,
        ),
        Profile(
            "e2b",
            "Through E2B's Python SDK: create, one print and kill; and further prints",
            e2b_sdk.sandboxes_and_cells,
            ("native", "plain-bwrap"),
            5,
        ),
        Profile(
            "ray",
            "One-line prints through a Ray cluster of two nodes, and through a pool of its size",
            cluster.ray_and_pool,
            ("native",),
            1,
        ),
        Profile(
            "flood",
            "20,000 requests to the server from 128 connections",
            serving.flood,
            ("native",),
            1,
        ),
        Profile(
            "more-bytes",
            "Ten times the usual file; `bare` is `cp`",
            copies.more_bytes,
            ("native", "bare"),
            5,
        ),
        Profile(
            "more-files",
            "Directories of 1 KiB files; `bare` is `cp -r`",
            copies.more_files,
            ("native", "bare"),
            5,
            {"bare": 3},
        ),
        Profile("more-workers", "Ten times the usual workers", load.more_workers, ("native",), 5),
        Profile(
            "sustained",
            "16 workers for an unbroken minute; a round here is a window of 3 s",
            load.sustained,
            ("native",),
            1,
        ),
        Profile(
            "million",
            "16 workers for a million calls; a round here is 50,000 of them",
            load.million,
            ("native",),
            1,
            only_if_named=True,
        ),
    )
}
