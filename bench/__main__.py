"""Measure LLM Sandbox in C beside its baselines and peers. See docs/benchmarking.md."""

import argparse
import importlib.util
import os
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from . import docs, host, report, results, summary
from .contenders import CONTENDERS, ENGINES
from .profiles import PROFILES
from .results import Run
from .runner import run_all
from .settings import Settings


def names_from(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = {name.strip().lower() for name in text.split(",")}
        if unknown := chosen.difference(known):
            raise argparse.ArgumentTypeError(
                f"unknown name {min(unknown)!r}; choose from {', '.join(known)}"
            )
        return [name for name in known if name in chosen]

    return parse


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    for flag, known in (("--profiles", PROFILES), ("--contenders", CONTENDERS)):
        about = f"only these, of: {', '.join(known)}"
        add(flag, type=names_from(known), metavar="A,B", help=about)
    add("--quick", action="store_true", help="one small round of each profile, for correctness")
    add("--rounds", type=positive, metavar="N", help="at most this many rounds of each profile")
    add("--seed", type=int, default=1, help="of the order within rounds (default: 1)")
    for engine in ENGINES:
        about = f"an image with `python` that your {engine} engine already has"
        add(f"--{engine}-image", metavar="IMAGE", help=about)
    about = "for results.json, report.md and chart.svg (default: %(default)s)"
    add("--output", type=Path, default=Path("build/bench"), metavar="DIR", help=about)
    about = "for the peers' environments (default: llm-sandbox-bench in your cache directory)"
    add("--cache", type=Path, metavar="DIR", help=about)
    about = "measure nothing; report on these saved results, of which later ones win"
    add("--merge", type=Path, nargs="+", metavar="JSON", help=about)
    about = "rewrite the main figures in this page, and the chart beside it"
    add("--docs", type=Path, metavar="PAGE", help=about)
    add("--readme", type=Path, metavar="PAGE", help="rewrite the headline figures in this page")
    return parser


def measure(options: argparse.Namespace) -> Run:
    images = {engine: image for engine in ENGINES if (image := vars(options)[f"{engine}_image"])}
    run = Run(
        started=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()),
        seed=options.seed,
        quick=options.quick,
        host=host.describe(),
        versions=host.versions(images),
        load_average=os.getloadavg()[0],
    )
    usual = [name for name, each in PROFILES.items() if options.quick or not each.only_if_named]
    profiles = [PROFILES[name] for name in options.profiles or usual]
    contenders = options.contenders or list(CONTENDERS)
    prefixes = sorted({sys.prefix, sys.base_prefix})
    rounds = options.rounds or (1 if options.quick else None)
    with tempfile.TemporaryDirectory(prefix="llm-sandbox-bench-") as scratch:
        settings = Settings(sys.executable, prefixes, images, options.quick, scratch)
        try:
            run_all(run, profiles, contenders, settings, options.cache, rounds)
        finally:
            results.save([run], options.output / "results.json")
    return run


def succeeded(runs: Sequence[Run]) -> bool:
    """Something was measured, and nothing but a peer failed."""
    outcomes = [pair for name in PROFILES for pair in results.outcomes_of(runs, name).items()]
    return any(outcome.samples for _, outcome in outcomes) and not any(
        outcome.failures for name, outcome in outcomes if CONTENDERS[name].side != "peer"
    )


def check_pages(options: argparse.Namespace, quick: bool) -> None:
    for page in filter(None, (options.docs, options.readme)):
        docs.around_figures(page)
        if quick:
            raise ValueError(f"{page} does not take the figures of a --quick run")
    if options.docs and not importlib.util.find_spec("matplotlib"):
        raise ValueError("--docs needs matplotlib for the chart")


def draw_chart(runs: Sequence[Run], path: Path) -> Path | None:
    path.unlink(missing_ok=True)
    if not importlib.util.find_spec("matplotlib"):
        print("no chart: matplotlib is not installed", file=sys.stderr)
        return None
    from . import chart

    return path if chart.draw(runs, path) else None


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    try:
        runs = results.merge(options.merge) if options.merge else []
        check_pages(options, runs[0].quick if runs else options.quick)
        options.output.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if runs:
        results.save(runs, options.output / "results.json")
    else:
        runs = [measure(options)]
    text = report.markdown(runs)
    print(text, end="")
    (options.output / "report.md").write_text(text, encoding="utf-8")
    picture = draw_chart(runs, options.output / "chart.svg")
    if options.docs:
        name = docs.place_chart(options.docs, picture) if picture else None
        docs.rewrite(options.docs, summary.markdown(runs, name))
    if options.readme:
        docs.rewrite(options.readme, summary.headlines(runs))
    return 0 if succeeded(runs) else 1


if __name__ == "__main__":
    sys.exit(main())
