"""What every worker of a run is told."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    # The interpreter that runs the payloads, and the directories that it needs.
    python: str
    prefixes: list[str]
    # Engine -> an image that it already has.
    images: dict[str, str]
    quick: bool
    scratch: str
