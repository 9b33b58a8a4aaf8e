"""E2B's own Python SDK, against `llm-sandbox serve --e2b` on loopback."""

import importlib
import secrets
from typing import Any

from ..drivers.base import Driver, expect
from .modes import launches
from .serving import server
from .timing import Sample, one_line, timed


def run_print(sandbox: Any) -> None:
    code, expected = one_line()
    expect("".join(sandbox.run_code(code).logs.stdout), expected)


def sandboxes_and_cells(driver: Driver) -> Sample:
    if driver.contender.side == "baseline":
        return launches(driver)
    create = importlib.import_module("e2b_code_interpreter").Sandbox.create
    sample: Sample = {}
    key = secrets.token_hex()
    with server(driver, e2b_key=key) as port:
        url = f"http://127.0.0.1:{port}"
        options = {"api_url": url, "sandbox_url": url, "api_key": key}
        with create(**options) as sandbox:
            run_print(sandbox)
            for _ in range(driver.size(20, quick=2)):
                with timed(sample, "further_run_code_ms"):
                    run_print(sandbox)
        for _ in range(driver.size(10, quick=2)):
            with timed(sample, "create_run_code_kill_ms"), create(**options) as sandbox:
                run_print(sandbox)
    return sample
