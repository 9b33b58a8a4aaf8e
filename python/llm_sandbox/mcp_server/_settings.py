"""The server's policy. It comes from the environment alone, so that no tool call can loosen it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._options import has_containers
from ..const import SandboxBackend
from ..local.config import LocalSandboxConfig
from ..network import NetworkPolicy, Secret

_SWITCH_WORDS = {
    **dict.fromkeys(("true", "1", "yes", "on"), True),
    **dict.fromkeys(("false", "0", "no", "off"), False),
}
_VARIABLE_OF = {
    "total_memory_bytes": "SANDBOX_MEMORY",
    "runtime_configs['mem_limit']": "SANDBOX_MEMORY",
    "runtime_configs": "the SANDBOX_* variables for network, limits and privileges",
    "project_dir": "SANDBOX_PROJECT_DIR",
    "kube_namespace": "NAMESPACE",
    'backend="native"': "BACKEND=native",
    'network="install"': "the server's SANDBOX_NETWORK_MODE=install",
    " in allow ": " in the server's SANDBOX_ALLOW ",
}


@dataclass(frozen=True)
class Settings:
    """The keywords of every session, and the server's own limits."""

    keywords: Mapping[str, Any]
    max_timeout: float
    max_output: int
    max_handles: int
    handle_timeout: float
    may_apply: bool

    @property
    def has_project(self) -> bool:
        return "project_dir" in self.keywords


class _Variables:
    """Typed access to the environment, where an empty variable is an unset one."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def text(self, *names: str) -> str | None:
        """Return the value of a variable that has one or more names."""
        values = {self._environment.get(name, "").strip() for name in names} - {""}
        if len(values) > 1:
            raise ValueError(f"{' and '.join(names)} differ; set only one")
        return values.pop() if values else None

    def items(self, name: str) -> list[str]:
        return [item.strip() for item in (self.text(name) or "").split(",") if item.strip()]

    def switch(self, name: str, default: bool = False) -> bool:
        text = self.text(name)
        if text and text.lower() not in _SWITCH_WORDS:
            raise ValueError(f"{name} must be true or false, not {text!r}")
        return _SWITCH_WORDS[text.lower()] if text else default

    def number(self, *names: str) -> float | None:
        text = self.text(*names)
        if text and not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
            raise ValueError(f"{' or '.join(names)} must be a positive number, not {text!r}")
        return float(text) if text else None

    def count(self, name: str, default: int) -> int:
        number = self.number(name) or default
        if number != int(number):
            raise ValueError(f"{name} must be a whole number, not {number}")
        return int(number)


def read_settings(environment: Mapping[str, str]) -> Settings:
    """Raise `ValueError` for a variable that is malformed or that the backend cannot honour."""
    variables = _Variables(environment)
    backend = _backend(variables.text("BACKEND") or "native")
    limits = _runtime_configs(variables)
    keywords: dict[str, Any] = {"backend": backend}
    if project := variables.text("SANDBOX_PROJECT_DIR"):
        keywords["project_dir"] = _project(project)
    may_apply = variables.switch("SANDBOX_PROJECT_APPLY")
    if may_apply and not project:
        raise ValueError("SANDBOX_PROJECT_APPLY needs SANDBOX_PROJECT_DIR")
    if policy := _network_policy(variables, limits.get("network_mode")):
        keywords["network"] = policy
        limits.pop("network_mode", None)
    if not has_containers(backend):
        keywords["sandbox_config"] = _local_config(limits, policy)
    elif backend is SandboxBackend.KUBERNETES:
        keywords.update(runtime_configs=limits, kube_namespace=variables.text("NAMESPACE"))
    else:
        keywords.update(
            runtime_configs=limits,
            commit_container=variables.switch("COMMIT_CONTAINER"),
            keep_template=variables.switch("KEEP_TEMPLATE", default=True),
        )
    return Settings(
        keywords,
        max_timeout=variables.number("SANDBOX_MAX_TIMEOUT") or 300,
        max_output=variables.count("SANDBOX_MAX_OUTPUT", 32_000),
        max_handles=variables.count("SANDBOX_MAX_HANDLES", 8),
        handle_timeout=variables.number("SANDBOX_HANDLE_TIMEOUT") or 1800,
        may_apply=may_apply,
    )


def in_variables(message: str) -> str:
    """Reword an error of the library for someone who sets its options through variables."""
    for option, variable in _VARIABLE_OF.items():
        message = message.replace(option, variable)
    return message


def _backend(name: str) -> SandboxBackend:
    try:
        return SandboxBackend(name)
    except ValueError:
        known = ", ".join(SandboxBackend)
        raise ValueError(f"BACKEND must be one of {known}, not {name!r}") from None


def _project(text: str) -> str:
    """A container backend opens nothing at the start, so it would find a wrong path late."""
    path = os.path.abspath(os.path.expanduser(text))
    if not os.path.isdir(path):
        raise ValueError(f"SANDBOX_PROJECT_DIR must be a directory, and {path!r} is none")
    return path


def _runtime_configs(variables: _Variables) -> dict[str, Any]:
    cpus = variables.number("SANDBOX_CPUS", "SANDBOX_CPU_COUNT")
    configs = {
        "network_mode": variables.text("SANDBOX_NETWORK_MODE"),
        "read_only": variables.switch("SANDBOX_READ_ONLY"),
        "mem_limit": variables.text("SANDBOX_MEMORY", "SANDBOX_MEM_LIMIT"),
        "nano_cpus": cpus and round(cpus * 1e9),
        "cap_drop": variables.items("SANDBOX_CAP_DROP"),
        "security_opt": variables.items("SANDBOX_SECURITY_OPT"),
        "privileged": variables.switch("SANDBOX_PRIVILEGED"),
    }
    return {name: value for name, value in configs.items() if value}


def _secret(variables: _Variables, item: str) -> Secret:
    name, _, destination = item.partition("=")
    header, _, hosts = destination.rpartition("@")
    value = variables.text(name)
    if not value or not hosts:
        raise ValueError(
            "each item of SANDBOX_SECRETS is NAME=[HEADER@]HOST,... where NAME is a variable that "
            "has a value"
        )
    return Secret(name, value, hosts.split(","), header or "Authorization")


def _network_policy(variables: _Variables, mode: str | None) -> NetworkPolicy | None:
    allow = variables.items("SANDBOX_ALLOW")
    items = (variables.text("SANDBOX_SECRETS") or "").split()
    if mode != "install" and not allow and not items:
        return None
    if mode not in (None, "none", "install"):
        raise ValueError(
            f"SANDBOX_ALLOW and SANDBOX_SECRETS cannot go with SANDBOX_NETWORK_MODE={mode}"
        )
    return NetworkPolicy(allow, mode == "install", [_secret(variables, item) for item in items])


def _local_config(limits: Mapping[str, Any], policy: NetworkPolicy | None) -> LocalSandboxConfig:
    """A local sandbox always has a read-only root, no capabilities and no new privileges."""
    if "privileged" in limits:
        raise ValueError("SANDBOX_PRIVILEGED needs a container BACKEND")
    for option in limits.get("security_opt", ()):
        if option not in ("no-new-privileges", "no-new-privileges:true", "no-new-privileges=true"):
            raise ValueError(f"SANDBOX_SECURITY_OPT={option} needs a container BACKEND")
    network = limits.get("network_mode", "none")
    if network not in ("none", "host"):
        raise ValueError(
            f"SANDBOX_NETWORK_MODE is none, install or host on this BACKEND, not {network!r}"
        )
    return LocalSandboxConfig(
        network=policy or network,
        total_memory_bytes=limits.get("mem_limit"),
        cpus=limits["nano_cpus"] / 1e9 if "nano_cpus" in limits else None,
    )
