"""The tools for a sandbox as a whole: snapshots, the project's changes, and closing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from .._results import Change
from ..exceptions import ContainerError
from ._answers import explained, for_model, with_notes
from ._toolset import Name, Toolset
from ._workspace import Workspace

_MAX_SNAPSHOTS = 8


@contextmanager
def _keeping_the_handle() -> Iterator[None]:
    """A snapshot or a restore that fails leaves the sandbox whole, so it must not be dropped."""
    try:
        yield
    except ContainerError as error:
        raise ToolError(for_model(str(error))) from error


class StateTools(Toolset):
    async def save_snapshot(self, handle: Name, name: Name, variables: bool = True) -> str:
        """Save a handle's files, packages and Python variables under a name, such as before a
        risky step. It replaces an older snapshot of that name, and lasts as long as the handle.

        variables: false saves only the files and packages.
        """
        async with self._workspace(handle, create=self._settings.has_project) as workspace:
            if name not in workspace.snapshots and len(workspace.snapshots) >= _MAX_SNAPSHOTS:
                raise ToolError(
                    f"a handle can have {_MAX_SNAPSHOTS} snapshots; save over one of "
                    f"{list(workspace.snapshots)}"
                )
            with _keeping_the_handle():
                workspace.snapshots[name] = await workspace.session.snapshot(variables)
            return with_notes(f"saved {name!r}", workspace.news)

    async def restore_snapshot(self, handle: Name, name: Name) -> str:
        """Take a handle back to one of its snapshots. Later changes are lost, background processes
        end, and the shell starts afresh. Every snapshot stays, and can be restored again.
        """
        async with self._workspace(handle, create=False) as workspace:
            if name not in workspace.snapshots:
                raise ToolError(
                    f"there is no snapshot {name!r}; this handle has {list(workspace.snapshots)}"
                )
            with _keeping_the_handle():
                await workspace.session.restore(workspace.snapshots[name])
            workspace.jobs.clear()
            return f"restored {name!r}; the shell is new, and no background process runs"

    async def list_changes(self, handle: Name) -> str:
        """List the files added, modified or deleted in a handle's copy of the project."""
        async with self._workspace(handle, create=False) as workspace:
            changes = await workspace.session.changes()
            return await self._listing(workspace, changes) or "no changes"

    async def apply_changes(
        self, handle: Name, paths: Annotated[list[str], Field(min_length=1)]
    ) -> str:
        """Write a handle's changes to the user's real project. No snapshot undoes this.

        paths: the files or directories to write, from list_changes. Leave out caches and build
        products. If the user has changed one of the files meanwhile, nothing is written.
        """
        async with self._workspace(handle, create=False) as workspace:
            # The library writes there if its caller names it, but this caller is the model.
            if any(".git" in path.lower().split("/") for path in paths):
                raise ToolError("nothing in .git can be applied; name only the project's own files")
            written = await workspace.session.apply_changes(paths)
            listing = await self._listing(workspace, written)
            return with_notes(listing, f"changes written to the project: {len(written)}")

    async def close_sandbox(self, handle: Name) -> str:
        """Remove a handle's sandbox with all its files, variables, processes and snapshots."""
        with explained():
            self._sandboxes.require(handle)
        self._sandboxes.drop(handle)
        return f"closed {handle}"

    async def _listing(self, workspace: Workspace, changes: list[Change]) -> str:
        text = with_notes("\n".join(f"{change.kind} {change.path}" for change in changes))
        return await self._bounded(workspace, text)
