"""Sharing flags between commands, which Typer does not support."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_flag_groups(command: Callable[..., int]) -> Callable[..., int]:
    """`command` for Typer: each dataclass parameter is replaced by its fields, as flags."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in signature.parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def flattened(**given: Any) -> int:
        gathered = {
            name: group(*(given.pop(field.name) for field in dataclasses.fields(group)))
            for name, group in groups.items()
        }
        return command(**gathered, **given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    flattened.__signature__ = signature.replace(parameters=flat)  # type: ignore[attr-defined]
    flattened.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return flattened
