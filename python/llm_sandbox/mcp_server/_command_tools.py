"""The tools for a shell and for background processes."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from ..data import ConsoleOutput
from ..exceptions import NotOpenSessionError
from ..process import AsyncProcess, ProcessOutput
from ._answers import for_model, with_notes
from ._toolset import Name, Seconds, Toolset
from ._workspace import Job, Workspace

Wait = Annotated[float, Field(ge=0)]

_MAX_JOBS = 32
_MAX_UNSEEN = 8 << 20
_PATIENCE = 3  # seconds for a process to take its input, or to heed SIGTERM
_SIGTERM = 15  # the sandbox's, whatever the server runs on
_TERMINAL = (50, 200)
_BASH_WITH_ONE_STREAM = ("sh", "-c", 'exec bash -c -- "$1" 2>&1', "sh")
# Colours, cursor movements, and the carriage returns that a terminal adds.
_TERMINAL_NOISE = re.compile(r"\x1b\[[0-?]{0,64}[@-~]|\r(?=\n)")


def _ending(result: ConsoleOutput) -> str:
    how = "" if result.termination == "exited" else f" ({result.termination})"
    hint = f". {for_model(result.hint)}" if result.hint else ""
    return f"exit code {result.exit_code}{how}{hint}"


async def _list_jobs(workspace: Workspace) -> str:
    running = await workspace.session.processes()
    rows = [
        f"{number} ({'running' if job.process in running else 'ended'}): {job.command[:80]!r}"
        for number, job in workspace.jobs.items()
    ]
    return "\n".join(rows) or "there are no processes"


async def _run_in_shell(workspace: Workspace, command: str, timeout: float) -> ConsoleOutput:
    if workspace.shell:
        with suppress(NotOpenSessionError):  # a restore has closed it
            return await workspace.shell.run(command, timeout)
    workspace.shell = await workspace.session.shell()
    return await workspace.shell.run(command, timeout)


async def _send(process: AsyncProcess, text: str) -> str | None:
    """Return a note if the input did not all arrive."""
    try:
        await asyncio.wait_for(process.write(text), _PATIENCE)
    except BrokenPipeError:
        return "the input was not sent: the process has ended, or its input is closed"
    except asyncio.TimeoutError:
        return "the process is not reading, and may have got only a part of the input"
    return None


async def _stop(process: AsyncProcess) -> None:
    await process.send_signal(_SIGTERM)
    try:
        await process.wait(_PATIENCE)
    except TimeoutError:
        await process.kill()


async def _watch(job: Job, wait: float, until: str | None) -> ConsoleOutput | None:
    """Gather output in the job, where a cancelled call leaves it. Return the result, if any."""
    deadline = time.monotonic() + wait
    while True:
        result = await job.process.poll()
        left = max(deadline - time.monotonic(), 0)
        output: ConsoleOutput | ProcessOutput = result or await job.process.read(left)
        job.unseen += _TERMINAL_NOISE.sub("", output.stdout + output.stderr)
        job.dropped_bytes += output.dropped_bytes
        if result or not left or len(job.unseen) > _MAX_UNSEEN or (until and until in job.unseen):
            return result


class CommandTools(Toolset):
    async def run_command(self, handle: Name, command: str, timeout: Seconds | None = None) -> str:
        """Run a bash command in a handle's sandbox. Returns stdout and stderr together, then the
        exit code.

        The shell lasts: cd, variables and functions carry over to the next command. It has no
        input and no terminal. For a server, a long job or a program that asks questions, use
        start_process.
        timeout: seconds, 30 by default. The command is then killed, and the shell lives on.
        Long output is cut in the middle, and a note names a file that has the whole.
        """
        timeout = self._timeout(timeout)
        async with self._workspace(handle) as workspace:
            result = await _run_in_shell(workspace, command, timeout)
            output = _TERMINAL_NOISE.sub("", result.stdout)
            return await self._answer(workspace, output, result.dropped_bytes, _ending(result))

    async def start_process(
        self,
        handle: Name,
        command: str,
        wait: Wait = 1,
        until: str | None = None,
        terminal: bool = False,
    ) -> str:
        """Start a bash command in the background, with no time limit. Returns its first output and
        an id for check_process.

        It starts in the workspace, without the directory and variables of run_command. Do not add
        `&`. Other calls with this handle can reach its ports on 127.0.0.1.
        wait, until: as for check_process.
        terminal: for a program that prompts, or prints promptly, only on a terminal.
        """
        self._check_wait(wait)
        async with self._workspace(handle) as workspace:
            if len(workspace.jobs) >= _MAX_JOBS:
                raise ToolError(
                    f"a handle can have {_MAX_JOBS} processes; free one of these with "
                    f"check_process and stop=true:\n{await _list_jobs(workspace)}"
                )
            process = await workspace.session.start(
                [*_BASH_WITH_ONE_STREAM, command], terminal=_TERMINAL if terminal else None
            )
            job = workspace.jobs[process.id] = Job(process, command)
            return await self._report(workspace, job, wait, until)

    async def check_process(
        self,
        handle: Name,
        id: int | None = None,
        wait: Wait = 1,
        until: str | None = None,
        input: str | None = None,
        close_input: bool = False,
        stop: bool = False,
    ) -> str:
        """Get a background process's new output and whether it still runs; send it input; or stop
        it. Without an id, list the processes.

        wait: seconds to gather output. The call returns early if the process ends, or once the
        new output has the plain text `until`. So give a long wait rather than polling.
        input: sent as it is, so end a line with a newline. close_input: then send end-of-file.
        stop: end the process and all that it started.
        """
        self._check_wait(wait)
        async with self._workspace(handle, create=False) as workspace:
            if id is None and not (input or close_input or stop):
                return with_notes(await _list_jobs(workspace))
            if id is None or not (job := workspace.jobs.get(id)):
                raise ToolError(
                    "give the id of a process whose end has not been reported yet:\n"
                    + await _list_jobs(workspace)
                )
            note = await _send(job.process, input) if input else None
            if close_input:
                await job.process.close_stdin()
            if stop:
                await _stop(job.process)
            return with_notes(await self._report(workspace, job, wait, until), note)

    def _check_wait(self, wait: float) -> None:
        if wait > (most := max(self._settings.max_timeout, 1)):
            raise ToolError(f"wait may be at most {most:g} seconds; call again to wait longer")

    async def _report(self, workspace: Workspace, job: Job, wait: float, until: str | None) -> str:
        number = job.process.id
        if result := await _watch(job, wait, until):
            del workspace.jobs[number]
            state = f"process {number} has ended: {_ending(result)}"
        else:
            state = f"process {number} is running"
            if until and until not in job.unseen:
                state += ", and has not printed the text of until"
        answer = await self._answer(workspace, job.unseen, job.dropped_bytes, state)
        job.unseen, job.dropped_bytes = "", 0
        return answer

    async def _answer(self, workspace: Workspace, output: str, dropped: int, state: str) -> str:
        lost = f"{dropped} more bytes were lost; send so much output to a file instead"
        text = await self._bounded(workspace, output)
        return with_notes(text, lost if dropped else None, workspace.news, state)
