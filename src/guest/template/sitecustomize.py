"""Pauses a starting interpreter as the template. Each call returns from here, into Python's main.

This file is compiled at every open, so all that can be is in the extension.
"""

import os
import sys


def _pause() -> None:
    import _sandbox_template as template

    here = sys.path.pop(0)
    sys.path_importer_cache.pop(here, None)
    del os.environ["PYTHONPATH"], sys.modules[__name__], sys.modules[template.__name__]
    modules = os.environ.pop("SANDBOX_PRELOAD", "").split()
    absent = None
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
        absent = error.with_traceback(None)
    names = {name.partition(".")[0] for name in sys.modules} - set(sys.stdlib_module_names)
    names |= {__name__, "usercustomize"}
    preloader = _load(here + "/_sandbox_preload.py") if modules else {}
    if modules:
        names |= preloader["preload"](modules, template)
    # The session's environment is another directory than the one that these have listed.
    for path in [path for path in sys.path_importer_cache if path.startswith("/.sandbox/env/")]:
        del sys.path_importer_cache[path]

    template.serve(os.fsencode("\0".join(names) + "\0"))
    if modules:
        preloader["after_fork"]()
    prelude = template.await_call()
    if prelude:
        _load(os.fsdecode(prelude))
    if absent:
        raise absent


def _load(path: str) -> "dict[str, Any]":
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    namespace = {"__name__": "_sandbox", "__file__": path}
    exec(code, namespace)
    return namespace


TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_pause()
