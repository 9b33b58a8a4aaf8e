"""Session keywords as the library's options.

The library refuses an option that the backend cannot honour, so a keyword that asks for nothing,
such as `image=None`, is not passed on.
"""

from __future__ import annotations

import codecs
import os
import sys

from . import _native
from ._values import (
    json_object,
    language,
    make_config,
    mapping,
    network_options,
    scalar,
    string,
    string_map,
    strings,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from ._language import Language
    from ._values import Options
    from .security import SecurityPolicy

# The library's table says which options are keywords, and of what type.
_TYPES = _native.config_keywords()
_CONVERTERS: dict[str, Callable[[str, object], bytes | list[bytes] | dict[bytes, bytes]]] = {
    "text": string,
    "size": scalar,
    "number": scalar,
    "list": strings,
    "map": string_map,
    "json": json_object,
}
_SWITCHES = [name for name, kind in _TYPES.items() if kind == "switch"]
# Short for the fields of `sandbox_config` that hold in containers too.
_SHORTHANDS = ("network", "max_output_bytes", "max_artifact_bytes", "data_limit_bytes", "warm")


class Settings:
    """What keywords ask for: the library's options, and the few that only Python acts on."""

    def __init__(
        self,
        keywords: Mapping[str, Any],
        own_options: Options | None = None,
        pool: Settings | None = None,
    ) -> None:
        rest = dict(keywords)
        self.verbose: bool = bool(rest.pop("verbose", pool and pool.verbose))
        self.encoding_errors: str = _error_handler(
            rest.pop("encoding_errors", pool.encoding_errors if pool else "replace")
        )
        self.security_policy: SecurityPolicy | None = _security_policy(
            rest.pop("security_policy", None) or (pool and pool.security_policy)
        )
        tools = rest.pop("tools", None)
        self.tools: dict[str, Callable[..., object]] = (
            _tools(tools) if tools is not None else pool.tools if pool else {}
        )
        self._snapshot: object = rest.pop("snapshot", None)
        rest.pop("stream", None)  # output is always streamed
        self.session_timeout: float | None = rest.get(
            "session_timeout", pool and pool.session_timeout
        )
        self.options = _options(rest) | (own_options or {})
        if tools is not None:
            self.options["tools"] = strings("tools", self.tools)
        lang = rest.get("lang") or (pool.lang if pool else "python")
        self.lang: str | Language = (
            lang if hasattr(lang, "_definition") else os.fsdecode(lang).lower()
        )
        if pool:
            # Repeating what the pool was told overrides nothing.
            told = dict.fromkeys(_SWITCHES, b"false") | {"warm": b"true"} | pool.options
            self.options = {k: v for k, v in self.options.items() if told.get(k) != v}
        else:
            self._add_defaults()

    def config(self, more: Options | None = None) -> _native.Config:
        config = make_config(self.options | (more or {}))
        if self._snapshot is not None:
            from .snapshot import handle_of

            _native.config_set_snapshot(config, handle_of(self._snapshot))
        return config

    def _add_defaults(self) -> None:
        backend = self.options.setdefault("backend", b"docker")
        self.options.setdefault("lang", b"python")
        far = "ssh_host" in self.options or "distribution" in self.options
        elsewhere = far or "image" in self.options
        if sys.executable and not elsewhere and not has_containers(backend):
            self.options.setdefault("python_executable", os.fsencode(sys.executable))


def has_containers(backend: object) -> bool:
    """Ask the library, which refuses an option that a backend cannot honour. Nothing is started."""
    try:
        _native.session_new(
            make_config({"backend": string("backend", backend), "container_id": b"any"})
        )
    except ValueError:
        return False
    return True


def _options(keywords: dict[str, Any]) -> Options:
    options: Options = {}
    sandbox_config = keywords.pop("sandbox_config", None)
    for name, value in keywords.items():
        if _TYPES.get(name) == "time":  # here None is a value: no limit
            options[name] = scalar(name, value)
        elif name in _SWITCHES:
            if value is not None:
                options[name] = scalar(name, value or False)
        elif name == "warm":
            options.update({} if value is None else {name: scalar(name, value)})
        elif name == "lang":
            if value is not None:
                options[name] = language(value)
        elif name == "client":
            if value is not None:
                options["engine_address"] = string(name, _engine_address(value))
        elif name == "network":
            options.update({} if value is None else network_options(value))
        elif name not in _TYPES:
            raise TypeError(f"unknown keyword {name!r}")
        elif value is not None and not (name == "runtime_configs" and value == {}):
            options[name] = _CONVERTERS[_TYPES[name]](name, value)
    if isinstance(value := options.get("backend"), bytes):
        options["backend"] = value.lower()
    if sandbox_config is not None:
        options = _local_options(sandbox_config, keywords) | options
    return options


def _local_options(config: object, keywords: Mapping[str, Any]) -> Options:
    from .local.config import LocalSandboxConfig
    from .windows.config import WindowsMxcConfig

    if not isinstance(config, (LocalSandboxConfig, WindowsMxcConfig)):
        raise ValueError(
            f"sandbox_config must be a LocalSandboxConfig or a WindowsMxcConfig, not {config!r}"
        )
    for name in _SHORTHANDS:
        value, field = keywords.get(name), getattr(config, name, None)
        if value is not None and name in vars(config) and field != value:
            raise ValueError(f"{name}={value!r} conflicts with sandbox_config.{name}={field!r}")
    preload, field = keywords.get("preload"), getattr(config, "preload", None)
    if preload is not None and field:
        raise ValueError(f"preload={preload!r} conflicts with sandbox_config.preload={field!r}")
    return config._options()


def _tools(tools: object) -> dict[str, Callable[..., object]]:
    functions = dict(mapping("tools", tools))
    for name, function in functions.items():
        if not isinstance(name, str) or not callable(function):
            raise ValueError(f"tools maps names to functions, not {name!r} to {function!r}")
    return functions


def _error_handler(name: str) -> str:
    try:
        codecs.lookup_error(name)
    except (LookupError, TypeError):
        raise ValueError(f"encoding_errors: bytes.decode has no error handler {name!r}") from None
    return name


def _security_policy(policy: object) -> SecurityPolicy | None:
    if policy is None:
        return None
    from .security import SecurityPolicy

    if not isinstance(policy, SecurityPolicy):
        raise ValueError(f"security_policy must be a SecurityPolicy, not {policy!r}")
    return policy


def _engine_address(client: Any) -> str:
    """Find where a Docker or Podman SDK client connects, for the engine's own command to follow."""
    if isinstance(client, str):
        return client
    from urllib.parse import unquote, urlparse

    api = getattr(client, "api", client)
    url = getattr(api, "base_url", "")
    parts = urlparse(url) if isinstance(url, str) else url  # Podman's is already parsed
    socket_path = getattr(getattr(api, "_custom_adapter", None), "socket_path", None)
    if parts.scheme == "http+docker" and socket_path:
        return f"unix://{socket_path}"
    if parts.scheme == "http+unix":
        return f"unix://{unquote(parts.netloc + parts.path)}"
    if parts.scheme == "http":
        return f"tcp://{parts.netloc}"
    raise ValueError(
        "client: only the address of a Docker or Podman client on a Unix socket or plain TCP can "
        "be carried over; leave it out and set DOCKER_HOST, CONTAINER_HOST or KUBECONFIG instead"
    )
