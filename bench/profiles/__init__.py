"""What is measured, for whom, and how often."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..contenders import CONTENDERS
from ..drivers.base import Driver
from . import calls
from .timing import Sample


@dataclass(frozen=True)
class Profile:
    name: str
    about: str
    # Runs in the contender's worker, once in each round.
    measure: Callable[[Driver], Sample]
    contenders: tuple[str, ...]
    rounds: int
    # For contenders that take seconds over one round.
    fewer_rounds: Mapping[str, int] = field(default_factory=dict)


ALL = tuple(CONTENDERS)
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
            ALL,
            30,
            {"docker": 10, "podman": 10, "llm-sandbox-docker": 5},
        ),
        Profile("paced", "Ten one-line prints, 20 ms apart", calls.paced, LOCAL, 10),
        Profile(
            "setup",
            "Open with full set-up, one print, close",
            calls.full_setup,
            LOCAL,
            30,
            dict.fromkeys(LOCAL_PEERS, 5),
        ),
        Profile(
            "json",
            "Generate, serialise, parse, filter and group 10,000 JSON records",
            calls.json_task,
            ALL,
            10,
            dict.fromkeys(CONTAINERS, 5),
        ),
        Profile(
            "pandas",
            "Import pandas, filter and group 10,000 rows; `native` preloads it",
            calls.pandas_task,
            ("native", "bubblewrap", "bare", "plain-bwrap", "llm-sandbox-bubblewrap", "sandlock"),
            5,
        ),
        Profile(
            "cpu", "A CPU-bound loop that times itself", calls.cpu_task, ("native", "bare"), 20
        ),
    )
}
