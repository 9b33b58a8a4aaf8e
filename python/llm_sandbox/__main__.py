"""`python -m llm_sandbox` and the `llm-sandbox` script: both become the bundled command."""

import os
import signal
import sys

from . import _native


def main() -> None:
    """Replace this process with the command."""
    # Python ignores these two at start, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    command = os.path.join(os.path.dirname(_native.__file__), "llm-sandbox")
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
