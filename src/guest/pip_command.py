"""The `pip` command of a session's environment."""

import runpy

runpy.run_module("pip", run_name="__main__")
