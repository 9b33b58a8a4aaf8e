"""Pauses a starting interpreter as the template. Each call returns from here, into Python's main.

This file is compiled at every open, so all that can be is in the extension.
"""

import os
import sys

import _sandbox_template as template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load(path: str) -> "dict[str, Any]":
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec")
    namespace = {"__name__": "_sandbox", "__file__": path}
    exec(code, namespace)
    return namespace


def pause(path: str) -> "Any":
    """Python's last step before it opens a script is to ask the path hooks if it is an archive."""
    if path != sys.argv[0]:
        raise ImportError
    try:
        sys.path_hooks.remove(pause)
        names = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
        names |= {"sitecustomize", "usercustomize"}
        if as_image:
            template.leave_first_process()
            image = load(here + "/_sandbox_image.py")["Image"](environment, bool(modules))
        if modules:
            had_gc = "gc" in sys.modules
            generators = load(here + "/_sandbox_generators.py")["Generators"](template)
            preloader = load(here + "/_sandbox_preload.py")["Preloader"](template, generators)
            if not had_gc:
                del sys.modules["gc"]
            names |= preloader.load(modules)
        # Every installer changes one of the directories that the host's modules are found in.
        names.update(p for p in sys.path if p.startswith("/") and not p.startswith(environment))
        # A call's environment is another directory than the one that these have listed.
        for known in [p for p in sys.path_importer_cache if p.startswith(environment)]:
            del sys.path_importer_cache[known]
        if as_image:
            image.note(names)
            template.write_image(os.fsencode(os.path.dirname(here)))
        else:
            template.serve(os.fsencode("\0".join(names) + "\0"))
        if modules:
            preloader.after_fork()
    except BaseException:
        # Python would go on to run the script, though no call has come.
        try:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)
    prelude = image.await_call() if as_image else template.await_call()
    if modules:
        preloader.before_script()
    if prelude:
        load(os.fsdecode(prelude))
    template.watch_script()


here = sys.path.pop(0)
modules = os.environ.pop("SANDBOX_PRELOAD", "").split()
as_image = os.environ.pop("SANDBOX_IMAGE", "")
environment = os.path.dirname(os.path.dirname(here)) + "/env/"
del sys.path_importer_cache[here]
if own_path := os.environ.pop("PYTHONPATH").partition(":")[2]:
    os.environ["PYTHONPATH"] = own_path
del sys.modules[__name__], sys.modules[template.__name__]
try:
    # The runtime's own. If there is none, `site` takes the error for that of this module.
    __import__(__name__)
finally:
    sys.path_hooks.insert(0, pause)
