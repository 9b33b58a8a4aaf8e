"""Checks the rules of docs/architecture.md on which folder may include which."""

import graphlib
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
BOUNDARY_LINES = 2500
# What each part may include besides itself. Front ends reach the library by its public header.
MAY_INCLUDE = {
    "base": set(),
    "os": {"base"},
    "protocol": {"base", "os"},
    "layer": {"base", "os", "protocol"},
    "cache": {"base", "os"},
    "lib": {"base", "os", "protocol", "layer", "cache", "guest/embedded.h"},
    "agent": {"base", "os", "protocol", "layer", "guest/embedded.h"},
    "archive": {"base", "os", "layer"},
    "windows_agent": {"base", "os", "protocol"},
    "cleaner": {"base", "os"},
    "guest": {"agent/boundary", "agent/system"},
    "proxy": {"base", "os", "protocol", "agent/boundary", "agent/host", "agent/system"},
    "frontend": {"base", "os"},
    "images": {"base", "os", "protocol/image.h"},
}
# The parts that ask the system for things only through src/os, and the headers that they have.
PORTABLE = ("base", "lib")
PORTABLE_HEADERS = {
    *("ctype.h", "errno.h", "inttypes.h", "limits.h", "stdarg.h", "stdatomic.h", "stdbool.h"),
    *("stddef.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "strings.h"),
    *("locale.h", "jansson.h", "pcre2.h"),
}


def faults_of(name: Path, text: str, folders: dict[str, set[str]]) -> list[str]:
    part, folder = name.parts[0], str(name.parent)
    faults = []
    for header in re.findall(r'^#include "(.+/.+)"', text, re.MULTILINE):
        allowed = {part, *MAY_INCLUDE[part]}
        if not any(Path(header).is_relative_to(other) for other in allowed):
            faults.append(f"{name} may not include {header}")
        folders.setdefault(folder, set()).update({str(Path(header).parent)} - {folder})
    for header in re.findall(r"^#include <(.+)>", text, re.MULTILINE):
        if part in PORTABLE and header not in PORTABLE_HEADERS:
            faults.append(f"{name} includes <{header}>; ask src/os instead")
    return faults


def main() -> int:
    texts = {path.relative_to(SOURCE): path.read_text() for path in SOURCE.rglob("*.[ch]")}
    folders: dict[str, set[str]] = {}
    faults = [fault for name in sorted(texts) for fault in faults_of(name, texts[name], folders)]
    try:
        graphlib.TopologicalSorter(folders).prepare()
    except graphlib.CycleError as error:
        faults.append("folders include each other: " + " <- ".join(error.args[1]))
    lines = sum(texts[name].count("\n") for name in texts if name.is_relative_to("agent/boundary"))
    if lines > BOUNDARY_LINES:
        faults.append(f"agent/boundary has {lines} lines, and may have {BOUNDARY_LINES}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
