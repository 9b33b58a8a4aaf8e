"""Pools: sandboxes started ahead, each lease as clean as a new one."""

from __future__ import annotations

from .. import _native
from .._options import Settings
from .._record import Record
from .._values import make_config, scalar
from ..const import _StringEnum
from ..session import ArtifactSandboxSession, SandboxSession
from .exceptions import PoolClosedError, PoolExhaustedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from typing_extensions import Self, Unpack

    from .._keywords import SandboxKeywords
    from .._values import Options

__all__ = [
    "ArtifactPooledSandboxSession",
    "ContainerPoolManager",
    "ExhaustionStrategy",
    "PoolClosedError",
    "PoolConfig",
    "PoolExhaustedError",
    "PooledSandboxSession",
    "create_pool_manager",
]


class ExhaustionStrategy(_StringEnum):
    """What a lease does when all sandboxes are busy: wait, raise, or get one beyond the limit."""

    WAIT = "wait"
    FAIL_FAST = "fail_fast"
    TEMPORARY = "temporary"


class PoolConfig(Record):
    """The size of a pool and the life of its members. Times are seconds; None is no limit."""

    max_pool_size: int = 10
    min_pool_size: int = 0
    idle_timeout: float | None = 300
    acquisition_timeout: float | None = 30
    health_check_interval: float = 60
    max_container_lifetime: float | None = 3600
    max_container_uses: int | None = None
    enable_prewarming: bool = True
    exhaustion_strategy: ExhaustionStrategy = ExhaustionStrategy.WAIT

    def __post_init__(self) -> None:
        vars(self)["exhaustion_strategy"] = ExhaustionStrategy(self.exhaustion_strategy)
        make_config(self._options())

    def _options(self) -> Options:
        return {name: scalar(name, value) for name, value in vars(self).items()}


class ContainerPoolManager:
    """A pool on any backend. Lease from it with `SandboxSession(pool=pool)`, from any thread.

    The keywords are a session's, and hold for every lease; `libraries` are installed once.
    `max_memory` is for interactive leases.
    """

    def __init__(
        self,
        backend: str | None = None,
        config: PoolConfig | None = None,
        lang: str | None = None,
        *,
        max_memory: str | int | None = None,
        **keywords: Unpack[SandboxKeywords],
    ) -> None:
        if config is None:
            config = PoolConfig()
        if not isinstance(config, PoolConfig):
            raise ValueError(f"config must be a PoolConfig, not {config!r}")
        self._settings = Settings({"backend": backend, "lang": lang, **keywords})
        if max_memory is not None:
            self._settings.options["max_memory"] = scalar("max_memory", max_memory)
        policy, libraries = self._settings.security_policy, self._settings.options.get("libraries")
        if policy and isinstance(libraries, list):
            screen = policy._screen()
            for library in libraries:
                _native.screen_check_library(screen, library)
        waits = config.exhaustion_strategy is ExhaustionStrategy.WAIT
        self._patience = config.acquisition_timeout if waits else None
        self._handle = _native.pool_new(make_config(self._settings.options | config._options()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> str:
        raise TypeError("a pool cannot be pickled or copied; make one in each process")

    def close(self) -> None:
        """End the idle sandboxes now, and the leased ones when they come back."""
        _native.pool_close(self._handle)

    def get_stats(self) -> dict[str, Any]:
        """Return total_size, max_size, min_size, closed, and state_counts with idle and busy."""
        import json

        return dict(json.loads(_native.pool_stats(self._handle)))

    def _lease(self, overrides: _native.Config) -> _native.Session:
        return _native.session_new(overrides, self._handle)


create_pool_manager = ContainerPoolManager


def _required(pool: ContainerPoolManager | None) -> ContainerPoolManager:
    """Without a pool, the session would be a Docker one with none of the pool's limits."""
    if pool is None:
        raise ValueError("pool_manager must come from create_pool_manager(), not be None")
    return pool


class PooledSandboxSession(SandboxSession):
    """The same as `SandboxSession(pool=pool_manager)`."""

    def __init__(
        self, pool_manager: ContainerPoolManager, **keywords: Unpack[SandboxKeywords]
    ) -> None:
        super().__init__(pool=_required(pool_manager), **keywords)


class ArtifactPooledSandboxSession(ArtifactSandboxSession):
    """The same as `ArtifactSandboxSession(pool=pool_manager)`."""

    def __init__(
        self,
        pool_manager: ContainerPoolManager,
        *,
        enable_plotting: bool = True,
        **keywords: Unpack[SandboxKeywords],
    ) -> None:
        super().__init__(pool=_required(pool_manager), enable_plotting=enable_plotting, **keywords)
