"""`llm-sandbox-mcp`: serves MCP on standard input and output. docs/mcp.md has its settings."""

import argparse
import asyncio
import importlib.util
import os
import sys

from ..exceptions import SandboxError
from ..session import SandboxSession
from ._sandboxes import Sandboxes
from ._settings import Settings, in_variables, read_settings


async def _serve(settings: Settings) -> None:
    from ._offer import server_for  # needs the SDK

    sandboxes = Sandboxes(settings)
    try:
        await server_for(settings, sandboxes).run_stdio_async()
    finally:
        await sandboxes.close()


def main() -> None:
    """Serve until the client leaves."""
    argparse.ArgumentParser(
        prog="llm-sandbox-mcp",
        description="Offer sandboxes to an MCP client on standard input and output. The variable "
        "BACKEND (default: native) and those named SANDBOX_* set the policy.",
    ).parse_args()
    if importlib.util.find_spec("mcp") is None:
        sys.exit("llm-sandbox-mcp: the MCP SDK is missing: pip install 'llm-sandbox-c[mcp]'")
    try:
        settings = read_settings(os.environ)
        trial = SandboxSession(**settings.keywords)  # refuses what the backend cannot honour
        # Opening shows whether this host can enforce it. A container may need a long pull first.
        if "sandbox_config" in settings.keywords:
            trial.open()
            trial.close()
    except (SandboxError, ValueError) as error:
        sys.exit(f"llm-sandbox-mcp: {in_variables(str(error))}")
    asyncio.run(_serve(settings))


if __name__ == "__main__":
    main()
