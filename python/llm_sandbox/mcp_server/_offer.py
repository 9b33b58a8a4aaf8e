"""What a client is offered: the list of tools, and what the model should know before it calls."""

import inspect
from collections.abc import Callable

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from .. import __version__
from ._code_tools import CodeTools
from ._command_tools import CommandTools
from ._file_tools import FileTools
from ._sandboxes import Sandboxes
from ._settings import Settings
from ._state_tools import StateTools


def server_for(settings: Settings, sandboxes: Sandboxes) -> MCPServer:
    code, commands = CodeTools(settings, sandboxes), CommandTools(settings, sandboxes)
    files, state = FileTools(settings, sandboxes), StateTools(settings, sandboxes)
    server = MCPServer(
        "llm-sandbox",
        version=__version__,
        instructions=_instructions(settings),
        log_level="WARNING",
    )

    def offer(*tools: Callable[..., object], read_only: bool = False) -> None:
        for tool in tools:
            server.add_tool(
                tool,
                description=inspect.getdoc(tool),
                annotations=ToolAnnotations(read_only_hint=read_only),
                structured_output=False,
            )

    offer(code.execute_code, commands.run_command, commands.start_process, commands.check_process)
    offer(files.view, read_only=True)
    offer(files.edit_file, files.put_file, state.save_snapshot, state.restore_snapshot)
    if settings.has_project:
        offer(state.list_changes, read_only=True)
    if settings.may_apply:
        offer(state.apply_changes)
    offer(state.close_sandbox)
    offer(files.get_file, code.get_supported_languages, code.get_language_details, read_only=True)
    server.resource("sandbox://languages", mime_type="application/json")(code.languages)
    return server


def _instructions(settings: Settings) -> str:
    return "\n".join(
        [
            "These tools work in isolated Linux sandboxes. A handle is a name that you pick for "
            "one: use the same handle for all the calls of a task. Its first use makes the "
            f"sandbox, which is removed after {settings.handle_timeout:g} seconds without a call.",
            _about_the_project(settings),
            _about_the_network(settings),
            f"A call can take at most {settings.max_timeout:g} seconds. A line in square brackets "
            "at the end of an answer is the server's.",
        ]
    )


def _about_the_project(settings: Settings) -> str:
    if not settings.has_project:
        return "Each workspace starts empty, and the user's files are out of reach."
    start = "Each workspace starts as a copy of the user's project."
    if settings.may_apply:
        return f"{start} Your changes reach the project only through apply_changes."
    return f"{start} Your changes never reach the project, so show them to the user."


def _about_the_network(settings: Settings) -> str:
    keywords = settings.keywords
    if policy := keywords.get("network"):
        hosts = "only " + ", ".join(policy.allow) if policy.allow else "no host"
        facts = [f"Code can reach {hosts}."]
        if policy.install:
            facts.append("Install packages with execute_code's libraries, not with a command.")
        facts += [
            f"Send ${secret.env} in the header {secret.header} to {', '.join(secret.hosts)}: it is "
            "a placeholder, which becomes the real secret on the way."
            for secret in policy.secrets
        ]
        return " ".join(facts)
    config = keywords.get("sandbox_config")
    mode = config.network if config else keywords["runtime_configs"].get("network_mode")
    if mode == "none":
        return "There is no network, so use the packages that are installed."
    return "The network is open." if mode == "host" else "The network is the container engine's."
