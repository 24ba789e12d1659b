"""Dataclasses as JSON. A record's annotations are all that is said about its file.

Slicer bundles no library for this, and the panel opens results before it may install one.
"""

from collections.abc import Mapping
from dataclasses import MISSING, field, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin, get_type_hints

type Json = Any

_OMITTED = "omitted when None"
_IN_WORDS = {str: "a text", int: "a whole number", float: "a number", bool: "true or false", type(None): "null"}


class MalformedError(Exception):
    """JSON that does not have the form of its record."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(f"{repr(place) if place else 'it'} {problem}")


def optional() -> Any:
    """A field that is None by default, and is then left out of the JSON."""
    return field(default=None, metadata={_OMITTED: True})


def to_json(value: Any) -> Json:
    """A record, or a container of records, as plain dictionaries and lists."""
    if is_dataclass(value):
        kept = [
            entry for entry in fields(value) if getattr(value, entry.name) is not None or _OMITTED not in entry.metadata
        ]
        return {entry.name: to_json(getattr(value, entry.name)) for entry in kept}
    if isinstance(value, Mapping):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    return value


def from_json[Record](kind: type[Record], data: Json, *, strict: bool = False) -> Record:
    """Raises `MalformedError`. With `strict`, a key that the record lacks is refused, for it is probably mistyped."""
    record: Record = _converted(kind, data, "", strict)
    return record


def _converted(kind: Any, data: Json, place: str, strict: bool) -> Any:
    """`place` is the path of keys to `data`, for messages."""
    if kind in _IN_WORDS:
        is_whole_number = kind is float and type(data) is int
        if type(data) is not kind and not is_whole_number:
            raise MalformedError(place, f"must be {_IN_WORDS[kind]}")
        return data
    if kind is Any:
        return data
    if isinstance(kind, TypeAliasType):
        return _converted(kind.__value__, data, place, strict)
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        if data not in arguments:
            raise MalformedError(place, f"must be one of {', '.join(arguments)}")
        return data
    if origin in (Union, UnionType):
        return _first_that_fits(arguments, data, place, strict)
    if origin in (list, tuple):
        return _sequence(origin, arguments, data, place, strict)
    if not isinstance(data, dict):
        raise MalformedError(place, "must be an object in braces")
    if origin is dict:
        return {key: _converted(arguments[1], item, _inside(place, key), strict) for key, item in data.items()}
    return _record(kind, data, place, strict)


def _first_that_fits(kinds: tuple[Any, ...], data: Json, place: str, strict: bool) -> Any:
    errors = []
    for kind in kinds:
        try:
            return _converted(kind, data, place, strict)
        except MalformedError as error:
            errors.append(error)
    raise errors[0]


def _sequence(origin: Any, arguments: tuple[Any, ...], data: Json, place: str, strict: bool) -> Any:
    if not isinstance(data, list | tuple):
        raise MalformedError(place, "must be a list")
    is_fixed = origin is tuple and arguments[-1] is not ...
    kinds = arguments if is_fixed else arguments[:1] * len(data)
    if len(kinds) != len(data):
        raise MalformedError(place, f"must have {len(kinds)} entries")
    return origin(_converted(kind, item, place, strict) for kind, item in zip(kinds, data, strict=True))


def _record(kind: Any, data: dict[str, Json], place: str, strict: bool) -> Any:
    annotations = _annotations_of(kind)
    unknown = [key for key in data if key not in annotations]
    if strict and unknown:
        raise MalformedError(_inside(place, unknown[0]), f"is not one of the keys {', '.join(annotations)}")
    values = {}
    for entry in fields(kind):
        if entry.name in data:
            values[entry.name] = _converted(
                annotations[entry.name], data[entry.name], _inside(place, entry.name), strict
            )
        elif entry.default is MISSING and entry.default_factory is MISSING:
            raise MalformedError(_inside(place, entry.name), "is missing")
    return kind(**values)


_annotations_of = cache(get_type_hints)


def _inside(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key
