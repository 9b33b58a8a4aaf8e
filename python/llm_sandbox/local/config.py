"""What a local sandbox may see and use."""

from __future__ import annotations

from .._native import config_default_items
from .._record import Record
from .._values import make_config, mapping, network_options, scalar, sequence, string_map, strings
from ..network import NetworkPolicy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Literal

    from .._keywords import Path
    from .._values import Options
    from ..security.seccomp import SeccompPolicy

__all__ = ["DEFAULT_READ_ONLY_PATHS", "LocalSandboxConfig"]

DEFAULT_READ_ONLY_PATHS = config_default_items("read_only_paths")

_LISTS = ("read_only_paths", "preload")
_MAPS = ("read_only_mounts", "writable_mounts", "env")


class LocalSandboxConfig(Record):
    """Paths and limits, as in docs/options.md. A size may also be text, like "512M"."""

    network: str | NetworkPolicy = "none"
    read_only_paths: Sequence[Path] = DEFAULT_READ_ONLY_PATHS
    read_only_mounts: Mapping[Any, Path] = {}
    seccomp: SeccompPolicy | Literal["allowlist"] | None = "allowlist"
    python_executable: Path | None = None
    env: Mapping[str, str] = {}
    max_output_bytes: int | str = 8 << 20
    max_artifact_bytes: int | str = 8 << 20
    memory_limit_bytes: int | str | None = None
    cpu_time_limit: float | None = None
    file_size_limit: int | str | None = None
    open_files_limit: int | None = None
    stack_limit_bytes: int | str | None = None
    data_limit_bytes: int | str | None = None
    process_limit: int | None = 512
    total_memory_bytes: int | str | None = None
    cpus: float | None = None
    cgroup_parent: Path | None = None
    disk_limit_bytes: int | str | None = None
    storage_dir: Path | None = None
    warm: bool | Literal["always"] = True
    preload: Sequence[str] = ()
    writable_mounts: Mapping[Any, Path] = {}

    def __post_init__(self) -> None:
        vars(self).update({name: sequence(name, getattr(self, name)) for name in _LISTS})
        vars(self).update({name: mapping(name, getattr(self, name)) for name in _MAPS})
        make_config(self._options())

    def _options(self) -> Options:
        # The network is always stated, because a container's default is to have one.
        options = network_options("none" if self.network is None else self.network)
        for name, value in vars(self).items():
            if name == "network" or value == getattr(LocalSandboxConfig, name):
                continue
            if name in _LISTS:
                options[name] = strings(name, value)
            elif name in _MAPS:
                options[name] = string_map(name, value)
            elif name == "seccomp":
                options.update(_seccomp_options(value))
            else:
                options[name] = scalar(name, value)
        return options


def _seccomp_options(policy: object) -> Options:
    if policy is None:
        return {"seccomp": b"off"}
    from ..security.seccomp import SeccompPolicy

    if not isinstance(policy, SeccompPolicy):
        raise ValueError(f'seccomp must be "allowlist", a SeccompPolicy or None, not {policy!r}')
    return policy._options()
