"""Why a pool gives no sandbox."""

from ..exceptions import SandboxError

__all__ = ["PoolClosedError", "PoolExhaustedError"]


class PoolExhaustedError(SandboxError):
    """Every sandbox is leased, and the strategy is FAIL_FAST or `acquisition_timeout` passed."""


class PoolClosedError(SandboxError):
    """The pool is closed."""
