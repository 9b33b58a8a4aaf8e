"""One contender's process. It reads profile names, and answers each with a line of JSON."""

import json
import os
import sys
import traceback
from typing import Any, TextIO

from . import drivers
from .contenders import CONTENDERS
from .drivers.base import Driver
from .profiles import PROFILES
from .profiles.timing import check_print
from .settings import Settings


def send(channel: TextIO, **answer: Any) -> None:
    print(json.dumps(answer), file=channel, flush=True)


def describe(error: Exception) -> str:
    return " ".join("".join(traceback.format_exception_only(error)).split())[:500]


def serve(driver: Driver, channel: TextIO) -> None:
    for line in sys.stdin:
        try:
            measured = PROFILES[line.strip()].measure(driver)
        except Exception as error:
            send(channel, error=describe(error))
        else:
            send(channel, samples=measured if isinstance(measured, list) else [measured])


def main(name: str, settings: str) -> None:
    # What a contender prints must not pass for an answer.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        driver = drivers.load(CONTENDERS[name], Settings(**json.loads(settings)))
        # This proves that the contender works here, and warms the page cache.
        with driver.opened() as sandbox:
            check_print(sandbox)
    except Exception as error:
        send(channel, error=describe(error))
        return
    send(channel, samples=[])
    try:
        serve(driver, channel)
    finally:
        driver.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
