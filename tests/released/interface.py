"""The interface as data.

For a release, `python -m tests.released.interface` prints the part of it that the manual shows.
"""

import dataclasses
import enum
import inspect
import json
import re
import sys
from pathlib import Path

import typer

import ftjax as ft
from ftjax.cli.app import _command

ROOT = Path(__file__).parents[2]

# Records that public functions return, and that users read but never import.
RETURNED = [
    "Approach", "BPlane", "Estimate", "Event", "LambertSolution", "LeastSquares", "Leg", "Optimum",
    "PlannedBurn", "PlannedFlight", "Sensitivities", "Shooting", "Sweep", "Transfer", "Trial",
]  # fmt: skip
RENAMED = {"Transfer": "ImpulsiveTransfer"}  # from its name in a release


def parameters(function):
    """Each parameter's name, its kind, and whether it must be given."""
    return [
        f"{each.name} {each.kind.name} {'required' if each.default is each.empty else 'optional'}"
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]


def members(kind):
    """Each public field, property and method of a class."""
    fields = (
        [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ftjax")]
    names = {*fields, *(name for base in ours for name in vars(base))}
    for name in sorted(name for name in names if name == "__call__" or not name.startswith("_")):
        member = getattr(kind, name, None)
        if isinstance(member, enum.Enum):
            yield name, [f"value {member.value}"]
        else:
            yield name, parameters(member) if inspect.isroutine(member) and callable(member) else []


def _returned():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("ftjax.")]
    for module in (each for each in modules if "nbody" not in each.__name__):
        for name in RETURNED:
            kind = vars(module).get(RENAMED.get(name, name))
            if inspect.isclass(kind) and kind.__module__ == module.__name__:
                yield name, kind


def describe():
    """Every public name and command, with its parameters."""
    found = {}
    for module in (ft, ft.plot, ft.nbody):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            built = callable(thing) and not isinstance(thing, enum.EnumType)
            found[path] = parameters(thing) if built else []
            if inspect.isclass(thing):
                found |= {f"{path}.{member}": each for member, each in members(thing)}
    for name, kind in _returned():
        found |= {f"{name}.{member}": each for member, each in members(kind)}
    group = _command()
    for name in group.list_commands(typer.Context(group)):
        for flag in group.commands[name].params:
            found |= {
                f"ftjax {name} {spelling}": [] for spelling in flag.opts + flag.secondary_opts
            }
    return dict(sorted(found.items()))


def shown(interface, manual):
    """The part of an `interface` whose names are in the code of a `manual`, and not its prose."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    words = {*re.findall(r"\w+", code), *re.findall(r"(?<![\w-])-[\w-]+", code), "__call__"}
    return {
        name: each
        for name, each in interface.items()
        if re.split("[. ]", name.replace(" --no-", " --"))[-1] in words
    }


def as_json(interface):
    lines = (f" {json.dumps(name)}: {json.dumps(each)}" for name, each in interface.items())
    return "{\n" + ",\n".join(lines) + "\n}"


if __name__ == "__main__":
    internal = {ROOT / "docs" / "architecture.md", ROOT / "docs" / "extending.md"}
    pages = {ROOT / "README.md", *ROOT.glob("docs/*.md")} - internal
    print(as_json(shown(describe(), "\n".join(page.read_text("utf-8") for page in pages))))
