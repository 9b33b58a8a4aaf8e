"""Frozen records that work like dataclasses without the 10 ms that importing those takes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar

    from typing_extensions import dataclass_transform
else:

    def dataclass_transform(**_: object) -> object:
        return lambda cls: cls


class _DataclassAttribute:
    """Lets `dataclasses.asdict`, `replace` and `fields` take a record."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name
        self._twins: dict[type, type] = {}

    def __get__(self, instance: object, owner: type[Record]) -> object:
        import dataclasses

        if owner not in self._twins:
            twin = dataclasses.make_dataclass(owner.__name__, owner._fields, frozen=True)
            self._twins[owner] = twin
        return getattr(self._twins[owner], self._name)


@dataclass_transform(frozen_default=True)
class Record:
    """Annotated attributes are the fields. An instance stores only those that it was given."""

    _fields: ClassVar[tuple[str, ...]] = ()

    if not TYPE_CHECKING:
        __dataclass_fields__ = _DataclassAttribute()
        __dataclass_params__ = _DataclassAttribute()

    def __init_subclass__(cls) -> None:
        cls._fields += tuple(cls.__annotations__)

    def __init__(self, *values: Any, **named: Any) -> None:
        kind = type(self).__name__
        if len(values) > len(self._fields):
            raise TypeError(f"{kind} takes at most {len(self._fields)} arguments")
        given = vars(self)
        given.update(zip(self._fields, values, strict=False))
        for name, value in named.items():
            if name not in self._fields:
                raise TypeError(f"{kind} has no field {name!r}")
            if name in given:
                raise TypeError(f"{kind} got two values for {name!r}")
            given[name] = value
        for name in self._fields:
            if not hasattr(self, name):
                raise TypeError(f"{kind} needs {name!r}")
        self.__post_init__()

    def __post_init__(self) -> None:
        """Check the fields, and put them in their final form through `vars(self)`."""

    def _values(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self._fields)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record) or type(other) is not type(self):
            return NotImplemented
        return self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(v for v in self._values() if not isinstance(v, (dict, list))))

    def __repr__(self) -> str:
        values = ((name, getattr(self, name)) for name in self._fields)
        # Raw bytes would only repeat the text next to them.
        shown = (f"{name}={value!r}" for name, value in values if not isinstance(value, bytes))
        return f"{type(self).__name__}({', '.join(shown)})"

    def __setattr__(self, name: str, value: object) -> None:
        self.__delattr__(name)

    def __delattr__(self, name: str) -> None:
        import dataclasses

        raise dataclasses.FrozenInstanceError(f"cannot change {name!r} of a {type(self).__name__}")
