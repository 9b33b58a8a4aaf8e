"""The machine and the software that a run's figures belong to."""

import os
import platform
import subprocess
from pathlib import Path

from .contenders import LLM_SANDBOX, SANDLOCK


def _output(*argv: str) -> str:
    try:
        done = subprocess.run(
            argv, cwd=Path(__file__).parent, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        return ""
    return done.stdout.strip()


def describe() -> dict[str, str]:
    """What must be equal for two runs to be merged."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "cpu": f"{len(os.sched_getaffinity(0))} CPUs of {(models or [platform.machine()])[0]}",
        "memory": f"{memory_bytes / 2**30:.0f} GiB",
        "kernel": f"Linux {platform.release()}",
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "python": f"{platform.python_implementation()} {platform.python_version()}",
        "user": "run as root" if os.geteuid() == 0 else "run as an ordinary user",
    }


def versions(images: dict[str, str]) -> dict[str, str]:
    found = {
        "commit": _output("git", "describe", "--always", "--dirty"),
        "bwrap": _output("bwrap", "--version").removeprefix("bubblewrap "),
        "llm-sandbox": LLM_SANDBOX.partition("==")[2],
        "sandlock": SANDLOCK.partition("==")[2],
    }
    for engine in images:
        found[engine] = _output(engine, "version", "--format", "{{.Server.Version}}")
    return {name: version for name, version in found.items() if version}
