"""The types of arguments. Only type checkers read this: `typing` is slow to import."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from .local.config import LocalSandboxConfig
from .network import NetworkPolicy
from .pool import ContainerPoolManager
from .security import SecurityPolicy
from .snapshot import Snapshot
from .windows.config import WindowsMxcConfig

Path: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
Data: TypeAlias = str | bytes | bytearray | memoryview
Command: TypeAlias = str | Sequence[Path]
Step: TypeAlias = str | list[str] | tuple[Command, Path | None]

class SandboxKeywords(TypedDict, total=False):
    workdir: Path
    default_timeout: float | None
    execution_timeout: float | None
    session_timeout: float | None
    skip_environment_setup: bool
    libraries: Iterable[str] | None
    env_vars: Mapping[str, str] | None
    security_policy: SecurityPolicy | None
    warm: bool | Literal["always"] | None
    preload: Iterable[str] | None
    keep_processes: bool
    snapshot: Snapshot | None
    project_dir: Path | None
    tools: Mapping[str, Callable[..., object]] | None
    verbose: bool
    stream: bool
    encoding_errors: str
    compile_flags: Iterable[str] | None
    sandbox_config: LocalSandboxConfig | WindowsMxcConfig | None
    network: str | NetworkPolicy | None
    conventions: str | None
    max_output_bytes: int | str | None
    max_artifact_bytes: int | str | None
    data_limit_bytes: int | str | None
    bwrap_path: Path | None
    nsjail_path: Path | None
    mxc_path: Path | None
    ssh_host: str | None
    distribution: str | None
    guest_python: Path | None
    image: str | None
    dockerfile: Path | None
    keep_template: bool
    commit_container: bool
    container_id: str | None
    runtime_configs: Mapping[str, Any] | None
    client: object
    kube_namespace: str | None
    pod_manifest: Mapping[str, Any] | None
    environment: str | None

class SessionKeywords(SandboxKeywords, total=False):
    pool: ContainerPoolManager | None

class InteractiveKeywords(SessionKeywords, total=False):
    timeout: float | None
    kernel_type: str | None
    max_memory: str | int | None
    history_size: int
    poll_interval: float
