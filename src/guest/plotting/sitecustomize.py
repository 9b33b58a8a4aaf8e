"""Starts plot capture in a run, cold as `sitecustomize` or warm as the template's prelude.

This is compiled for every run, so the capture itself is loaded only when a library that draws is.
"""

import os
import sys

HERE = os.path.dirname(__file__)
LIBRARIES = ("matplotlib", "plotly")


class Trigger:
    """An import hook that finds nothing."""

    pulled = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in LIBRARIES and not self.pulled:
            self.pulled = True
            source = os.path.dirname(HERE) + "/plots.py"
            with open(source, "rb") as file:
                code = compile(file.read(), source, "exec")
            exec(code, namespace := {"__name__": "_sandbox_plots"})
            namespace["install"](os.readlink(HERE + "/output"))  # type: ignore[operator]


def start() -> None:
    trigger = Trigger()
    sys.meta_path.insert(0, trigger)
    for name in sys.modules.keys() & LIBRARIES:
        trigger.find_spec(name)
    if __name__ == "sitecustomize":
        # The runtime's own takes this one's place. Python expects the error if there is none.
        sys.path.remove(HERE)
        del sys.modules[__name__]
        __import__(__name__)
    else:
        # As a cold start has it, which captures the figures of child interpreters too.
        os.environ["PYTHONPATH"] = ":".join(filter(None, (HERE, os.environ.get("PYTHONPATH"))))


start()
