"""Writes the C table of src/guest/embedded.h. Usage: embed.py OUTPUT BASE FILE..."""

import sys
from pathlib import Path


def main(output: str, base: str, *files: str) -> None:
    arrays, rows = [], []
    for index, file in enumerate(files):
        path, root = Path(file).resolve(), Path(base).resolve()
        name = path.relative_to(root) if path.is_relative_to(root) else path.name
        data = path.read_bytes()
        numbers = ",".join(map(str, data + b"\0"))
        arrays.append(f"static const unsigned char file_{index}[] = {{{numbers}}};")
        rows.append(f'\t{{"{name}", file_{index}, {len(data)}}},')
    table = ["const struct embedded_file embedded_files[] = {", *rows, "\t{0},", "};", ""]
    Path(output).write_text("\n".join(['#include "guest/embedded.h"', *arrays, *table]))


if __name__ == "__main__":
    main(*sys.argv[1:])
