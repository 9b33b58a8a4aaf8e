"""Estimates over groups of values, where a group is one sandbox or one batch.

Values of one group are not independent, so the bootstrap draws whole groups.
"""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

Groups = Sequence[Sequence[float]]

RESAMPLES = 2000
# Fewer groups than this say nothing of the spread.
MIN_GROUPS = 3


@dataclass(frozen=True)
class Estimate:
    value: float
    # 95%
    interval: tuple[float, float] | None


def is_rate(metric: str) -> bool:
    """Of a rate, more is better. Of every other metric, less."""
    return metric.endswith("_per_s")


def percentile(values: Sequence[float], percent: float) -> float:
    """By nearest rank: always a value that occurred."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def p99(groups: Groups) -> float:
    return percentile([value for group in groups for value in group], 99)


def _medians(groups: Groups) -> list[float]:
    return [statistics.median(group) for group in groups]


def _resampled(medians: Sequence[float], rng: random.Random) -> list[float]:
    return [statistics.median(rng.choices(medians, k=len(medians))) for _ in range(RESAMPLES)]


def _interval(draws: Sequence[float]) -> tuple[float, float]:
    return percentile(draws, 2.5), percentile(draws, 97.5)


def estimate(groups: Groups) -> Estimate:
    """The median of the groups' medians."""
    medians = _medians(groups)
    enough = len(groups) >= MIN_GROUPS
    interval = _interval(_resampled(medians, random.Random(0))) if enough else None
    return Estimate(statistics.median(medians), interval)


def ratio(above: Groups, below: Groups) -> Estimate:
    """The ratio of two estimates, with each side resampled on its own."""
    top, bottom = _medians(above), _medians(below)
    value = statistics.median(top) / statistics.median(bottom)
    if min(len(above), len(below)) < MIN_GROUPS:
        return Estimate(value, None)
    rng = random.Random(0)
    pairs = zip(_resampled(top, rng), _resampled(bottom, rng), strict=True)
    return Estimate(value, _interval([a / b for a, b in pairs]))
