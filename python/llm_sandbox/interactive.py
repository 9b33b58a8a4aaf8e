"""Python whose variables last from one `run` to the next."""

from __future__ import annotations

from ._values import scalar
from .const import _StringEnum
from .session import ArtifactSandboxSession

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from typing_extensions import Unpack

    from ._keywords import InteractiveKeywords
    from ._values import Options

__all__ = ["InteractiveSandboxSession", "KernelType"]


class KernelType(_StringEnum):
    """What runs the cells. The default is IPython where the runtime has it."""

    IPYTHON = "ipython"
    PYTHON = "python"


class InteractiveSandboxSession(ArtifactSandboxSession):
    """A session in which each `run` is a cell, as in a notebook.

    A timeout or `cancel` interrupts the cell and keeps the variables. If the cell ignores that, or
    the interpreter dies, they return to their state before the cell and the result has
    `rolled_back` set. `timeout` is another name for `default_timeout`, which is 300 seconds here.
    """

    def __init__(
        self,
        backend: str | None = None,
        lang: str | None = None,
        *,
        enable_plotting: bool = False,
        **keywords: Unpack[InteractiveKeywords],
    ) -> None:
        rest: dict[str, Any] = {"backend": backend, "lang": lang, **keywords}
        if "timeout" in rest:
            timeout = rest.pop("timeout")
            if rest.setdefault("default_timeout", timeout) != timeout:
                raise ValueError("timeout conflicts with default_timeout; give one of them")
        options: Options = {
            "interactive": b"true",
            "enable_plotting": scalar("enable_plotting", enable_plotting),
        }
        if (kernel_type := rest.pop("kernel_type", None)) is not None:
            options["kernel_type"] = scalar("kernel_type", kernel_type).lower()
        for name in ("max_memory", "history_size"):
            if name in rest:
                options[name] = scalar(name, rest.pop(name))
        self._create(rest, options)
