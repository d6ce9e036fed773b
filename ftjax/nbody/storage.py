"""A system as a JSON file. Every number comes back to the last bit."""

import dataclasses
import json
from typing import Any

import numpy as np
from msgspec import defstruct
from msgspec.structs import asdict, astuple

from ftjax.core.files import PathLike, reading, write_text
from ftjax.core.inputs import as_choice
from ftjax.core.schema import (
    Number,
    Open,
    Positive,
    Size,
    Triple,
    checked,
    parse_json,
    require_format,
    require_version,
    within,
)
from ftjax.nbody.forces import Drag, Kick, Oblateness, Radiation, Relativity, arguments_of
from ftjax.nbody.system import System

FORMAT = "ftjax-nbody"
VERSION = 1

_FORCES = {"radiation": Radiation, "drag": Drag, "oblateness": Oblateness, "relativity": Relativity}


class _BodyEntry(Open):
    name: str
    mass: Size
    radius: Size
    r: Triple
    v: Triple


class _SystemEntry(Open):
    t: Number | str
    G: Positive
    bodies: list[_BodyEntry]
    forces: list[dict[str, Any]]
    kicks: list[dict[str, Any]]


def save(system: System, path: PathLike) -> None:
    """Write `system`, with its forces and kicks. A failure leaves an older file whole."""
    if not isinstance(system, System):
        raise ValueError(
            f"system is a {type(system).__name__}. Give a System, such as a run's .final."
        )
    system = system.replace()  # refuses an ensemble
    kinds = {kind: name for name, kind in _FORCES.items()}
    rows = zip(system.names, system.masses, system.radii, system.r, system.v, strict=True)
    document = {
        "format": FORMAT,
        "version": VERSION,
        "t": system.t,
        "G": system.G,
        "bodies": [
            dict(zip(("name", "mass", "radius", "r", "v"), row, strict=True)) for row in rows
        ],
        "forces": [{"kind": kinds[type(force)], **arguments_of(force)} for force in system.forces],
        "kicks": [arguments_of(kick) for kick in system.kicks],
    }
    text = json.dumps(
        document, indent=1, ensure_ascii=False, default=lambda x: np.asarray(x).tolist()
    )
    write_text(path, text + "\n")


def load(path: PathLike) -> System:
    """Read a system that `save` wrote."""
    with reading(path) as content:
        document = parse_json(content)
        require_format(document, FORMAT, "Give a file from nbody.save.")
        require_version(document, FORMAT, VERSION)
        entry = checked(document, _SystemEntry)
        names, masses, radii, r, v = ([*zip(*map(astuple, entry.bodies), strict=True)]) or [()] * 5
        forces = [_force(f"forces[{k}]", force) for k, force in enumerate(entry.forces)]
        kicks = [_built(f"kicks[{k}]", Kick, kick) for k, kick in enumerate(entry.kicks)]
        return System(
            masses, r, v, radii=radii, names=names, t=entry.t, G=entry.G, forces=forces, kicks=kicks
        )


def _force(key: str, document: dict[str, Any]) -> Any:
    kind = as_choice(f"{key}.kind", document.get("kind"), _FORCES)
    return _built(key, _FORCES[kind], document)


def _built(key: str, kind: Any, document: dict[str, Any]) -> Any:
    """Every field is required: a default in place of a lost one would change the physics."""
    fields = [(field.name, Any) for field in dataclasses.fields(kind)]
    arguments = asdict(checked(document, defstruct(kind.__name__, fields), key))
    with within(key):
        return kind(**arguments)
