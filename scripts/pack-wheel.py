"""Packs the Python package with binaries. Usage: pack-wheel.py VERSION PLATFORM BINARIES OUTPUT"""

import importlib
import sys
from pathlib import Path

from packaging.version import Version
from pyproject_metadata import StandardMetadata
from wheel.wheelfile import WheelFile  # type: ignore[import-untyped, unused-ignore]

ROOT = Path(__file__).resolve().parent.parent


def main(version: str, platform: str, binaries: str, output: str) -> None:
    tomllib = importlib.import_module("tomllib")  # The package's own floor, 3.10, has none.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    metadata = StandardMetadata.from_pyproject(project, ROOT)
    metadata.version = Version(version)
    metadata.dynamic.remove("version")
    name, tag = f"{metadata.name.replace('-', '_')}-{version}", f"cp310-abi3-{platform}"
    entry_points = "".join(
        f"[{group}]\n" + "".join(f"{key} = {entry}\n" for key, entry in entries.items())
        for group, entries in {"console_scripts": metadata.scripts, **metadata.entrypoints}.items()
    )
    about = {
        "METADATA": str(metadata.as_rfc822()),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: pack-wheel\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "entry_points.txt": entry_points,
        "LICENSE": (ROOT / "LICENSE").read_text(),
    }
    path = Path(output, f"{name}-{tag}.whl")
    with WheelFile(path, "w") as wheel:
        for file in sorted((ROOT / "python/llm_sandbox").rglob("*")):
            if file.suffix in (".py", ".pyi", ".typed"):
                wheel.write(str(file), str(file.relative_to(ROOT / "python")))
        for file in sorted(Path(binaries).iterdir()):
            wheel.write(str(file), f"llm_sandbox/{file.name}")
        for entry, text in about.items():
            wheel.writestr(f"{name}.dist-info/{entry}", text)
    print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
