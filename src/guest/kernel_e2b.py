"""What a cell gives on E2B and not in a notebook: a table's data, and the images that it saves."""

from __future__ import annotations

import functools
from json import dumps, loads

from kernel_mime import attempt, is_instance, object_bundle
from plots import saved_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from kernel_cells import Shell
    from kernel_figures import Figures
    from kernel_mime import Bundle

# A larger table would be slow to show, and could take all the room for displays.
MAX_VALUES, MAX_JSON_BYTES = 100_000, 4 << 20


def columns_of(table: Any) -> Any:
    if table.size > MAX_VALUES:
        return None
    text = dumps({str(name): column.tolist() for name, column in table.items()}, default=str)
    return loads(text, parse_constant=lambda _: None) if len(text) <= MAX_JSON_BYTES else None


def bundle_with_data(value: object, include: Any, exclude: Any) -> Bundle:
    bundle = object_bundle(value, include, exclude)
    if is_instance(value, "pandas", "DataFrame"):
        bundle["e2b/data+json"] = attempt(columns_of, value)
    return bundle


def patch_pillow(shell: Shell, figures: Figures, module: Any) -> None:
    save_quietly = module.Image.save

    @functools.wraps(module.Image.show)
    def show(image: Any, *_args: Any, **_options: Any) -> None:
        shell.report.show(shell.bundle_of(image))

    @functools.wraps(save_quietly)
    def save(image: Any, fp: Any, format: str | None = None, **options: Any) -> None:
        save_quietly(image, fp, format, **options)
        saved = None if figures.muted else attempt(saved_file, fp, format)
        if saved and saved[1] in ("png", "jpeg"):
            shell.report.show({f"image/{saved[1]}": saved[0], "text/plain": repr(image)})

    module.Image.show, module.Image.save = show, save


def install(shell: Shell, figures: Figures) -> None:
    shell.object_bundle = bundle_with_data
    figures.patches["PIL.Image"] = functools.partial(patch_pillow, shell, figures)
