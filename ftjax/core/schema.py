"""Checking a file's document against a msgspec schema, in messages that name the key."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, inspect

from ftjax.core.inputs import as_choice

T = TypeVar("T")

LARGEST = sys.float_info.max

# A `description` completes the words "must be".
Number: TypeAlias = Annotated[float, Meta(ge=-LARGEST, le=LARGEST, description="a finite number")]
Size: TypeAlias = Annotated[
    float, Meta(ge=0, le=LARGEST, description="a finite number, zero or more")
]
Positive: TypeAlias = Annotated[
    float, Meta(gt=0, le=LARGEST, description="a finite number above zero")
]
Longitude: TypeAlias = Annotated[float, Meta(ge=-360, le=360, description="from -360 to 360")]
Latitude: TypeAlias = Annotated[float, Meta(ge=-90, le=90, description="from -90 to 90")]
Triple: TypeAlias = Annotated[
    list[Number], Meta(min_length=3, max_length=3, description="three finite numbers")
]
Span: TypeAlias = Annotated[
    list[Size], Meta(min_length=2, max_length=2, description="two numbers, zero or more")
]

_REPAIR = "Correct it, or save the file again."
_PLAIN_TYPES: dict[type, str] = {
    inspect.BoolType: "true or false",
    inspect.IntType: "a whole number",
    inspect.ListType: "a list",
    inspect.StrType: "text",
}


class Strict(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A table in which a key that is not known is a mistake."""


class Open(msgspec.Struct, kw_only=True):
    """A table whose other keys are ignored."""


class _Versioned(Open):
    version: Annotated[float, Meta(ge=1, le=LARGEST, description="a number from 1 up")]


def parse_json(content: bytes | str) -> Any:
    """The document, if it is JSON in which no object repeats a key."""
    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"it is cut short or is not JSON ({error}). {_REPAIR}") from None


def checked(document: Any, schema: type[T], key: str = "", strict: bool = True) -> T:
    """`document`, at that `key`, as a `schema`. Unless `strict`, numbers may be text."""
    try:
        return msgspec.convert(document, schema, strict=strict)
    except msgspec.ValidationError as error:
        raise _explained(str(error), document, inspect.type_info(schema), key) from None


def require_version(document: Any, name: str, newest: int, key: str = "") -> int:
    """The version of a document in the format `name`. One later than `newest` is refused."""
    version = checked(document, _Versioned, key).version
    if version > newest:
        raise ValueError(
            f"it is version {version:g} of {name}, and this ftjax reads up to version {newest}. "
            "Upgrade ftjax."
        )
    return int(version)


def require_format(document: Any, name: str, readers: str) -> None:
    """Refuse a document of another format, with a sentence on which of the `readers` to use."""
    if (found := checked(document, dict[str, Any]).get("format")) != name:
        raise ValueError(f'its "format" is {_shown(found)}, not "{name}". {readers}')


def refusal(key: str, value: Any, wanted: str) -> ValueError:
    """The error for a `value` that must be as `wanted`."""
    return ValueError(f"{key or 'it'} is {_shown(value)}, and must be {wanted}. {_REPAIR}")


@contextlib.contextmanager
def within(key: str) -> Iterator[None]:
    """Report a record's own checks under the `key` that it is built from."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in {key}, {error}") from None


def _explained(message: str, value: Any, kind: inspect.Type, key: str) -> ValueError:
    fault, _, path = message.partition(" - at `$")
    for field, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
        container = _container(kind, value)
        if field:
            kind = next(member.type for member in container.fields if member.encode_name == field)
            key = f"{key}.{field}".lstrip(".")
            value = value[field]
        else:
            kind = container.item_type
            key = f"{key}[{index}]"
            value = value[int(index)]
    if missing := re.match(r"Object missing required field `(\w+)`", fault):
        name = f"{key}.{missing[1]}".lstrip(".")
        return ValueError(f"{name} is missing. Add it, or save the file again.")
    if fault.startswith("Object contains unknown field"):
        known = [member.encode_name for member in _container(kind, value).fields]
        stray = next(given for given in value if given not in known)
        table = key or "top-level"
        nearest = as_choice(f"{table} key", stray, known)
        return ValueError(f"{table} has the key {stray!r}. Spell it {nearest!r}.")
    return refusal(key, value, _wanted(kind))


def _container(kind: Any, value: Any) -> Any:
    """The struct or the list, of those that `kind` allows, that `value` was taken for."""
    if isinstance(kind, inspect.Metadata):
        return _container(kind.type, value)
    if isinstance(kind, inspect.UnionType):
        wanted = inspect.StructType if isinstance(value, dict) else inspect.ListType
        options = (_container(option, value) for option in kind.types)
        return next(option for option in options if isinstance(option, wanted))
    return kind


def _wanted(kind: Any) -> str:
    if isinstance(kind, inspect.Metadata):
        return (kind.extra_json_schema or {})["description"]
    if isinstance(kind, inspect.UnionType):
        options = (option for option in kind.types if not isinstance(option, inspect.NoneType))
        return " or ".join(dict.fromkeys(map(_wanted, options)))
    return _PLAIN_TYPES.get(type(kind), "an object")


def _shown(value: Any) -> str:
    try:
        text = json.dumps(value, default=str, ensure_ascii=False)
    except RecursionError:
        text = "nested too deeply"
    return text if len(text) <= 80 else f"{text[:77]}..."


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r:.80} appears twice in one object. Keep only one.")
        found[key] = value
    return found


def fields_of(record: Any, *names: str) -> dict[str, Any]:
    """Every number as a float, so that 0 and 0.0 are the same bytes, and NaN as null."""

    def plain(value: Any) -> Any:
        if isinstance(value, str | bool):
            return value
        numbers = np.asarray(value, float)
        return None if np.isnan(numbers).any() else numbers.tolist()

    return {name: plain(getattr(record, name)) for name in names}
