"""Stands in for pip where the host's environment has none, and loads it from the link `real`."""

import importlib
import os
import runpy
import sys

# Only pip is taken from there: the directory may hold other packages of the base interpreter.
sys.path.insert(0, os.path.realpath(os.path.join(os.path.dirname(__file__), "real")))
sys.modules.pop("pip", None)
importlib.import_module("pip")
del sys.path[0]
if __name__ == "__main__":
    runpy.run_module("pip", run_name="__main__")
