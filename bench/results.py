"""The raw results of a run, as they are saved, and several runs read as one."""

import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .contenders import CONTENDERS
from .profiles.timing import Sample


@dataclass
class Outcome:
    """One contender's rounds of one profile. A round that failed leaves no sample."""

    samples: list[Sample] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def metrics(self) -> list[str]:
        return list(dict.fromkeys(metric for sample in self.samples for metric in sample))

    def groups(self, metric: str) -> list[list[float]]:
        return [sample[metric] for sample in self.samples if metric in sample]


@dataclass
class Run:
    started: str
    seed: int
    quick: bool
    host: dict[str, str]
    versions: dict[str, str]
    load_average: float
    # Contender -> why it could not run.
    unavailable: dict[str, str] = field(default_factory=dict)
    # Profile -> how long it took.
    seconds: dict[str, float] = field(default_factory=dict)
    # Profile -> contender -> outcome.
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)

    def outcome(self, profile: str, contender: str) -> Outcome:
        return self.outcomes.setdefault(profile, {}).setdefault(contender, Outcome())

    def has(self, profile: str, contender: str) -> bool:
        return contender in self.outcomes.get(profile, {})


def save(runs: Sequence[Run], path: Path) -> None:
    path.write_text(json.dumps({"runs": [dataclasses.asdict(run) for run in runs]}) + "\n")


def load(path: Path) -> list[Run]:
    try:
        runs = [Run(**fields) for fields in json.loads(path.read_bytes())["runs"]]
        for run in runs:
            for outcomes in run.outcomes.values():
                for name, fields in outcomes.items():
                    outcomes[name] = Outcome(**fields)  # type: ignore[arg-type]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"{path} does not hold results of this benchmark: {error}") from None
    if not runs:
        raise ValueError(f"{path} holds no run")
    return runs


def merge(paths: Sequence[Path]) -> list[Run]:
    """Read runs of one host and mode. Where they overlap, the one named later counts."""
    runs = [run for path in paths for run in load(path)]
    for run in runs:
        if run.host != runs[0].host:
            raise ValueError(f"the runs come from different hosts: {runs[0].host} and {run.host}")
        if run.quick != runs[0].quick:
            raise ValueError("a --quick run cannot be merged with a full one")
    return runs


def latest(runs: Sequence[Run], *needed: tuple[str, str]) -> Run | None:
    """The last run that has all of these (profile, contender) pairs."""
    return next((run for run in reversed(runs) if all(run.has(*pair) for pair in needed)), None)


def outcomes_of(runs: Sequence[Run], profile: str) -> dict[str, Outcome]:
    found = {name: latest(runs, (profile, name)) for name in CONTENDERS}
    return {name: run.outcome(profile, name) for name, run in found.items() if run}
