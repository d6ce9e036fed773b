"""A system as a JSON file. Every number comes back to the last bit."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from ftjax.core.files import PathLike, write_text
from ftjax.core.inputs import as_choice
from ftjax.nbody.checks import one_number, one_vector
from ftjax.nbody.forces import Drag, Kick, Oblateness, Radiation, Relativity, arguments_of
from ftjax.nbody.system import System

FORMAT, VERSION = "ftjax-nbody", 1

_FORCES = {"radiation": Radiation, "drag": Drag, "oblateness": Oblateness, "relativity": Relativity}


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
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise ValueError(
            f"{path} is not valid JSON ({error}). Repair it, or save it again."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{path} has no "format": "{FORMAT}". Give a file from nbody.save.')
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} is version {version} of {FORMAT}, and this ftjax reads up to version "
            f"{VERSION}. Upgrade ftjax."
        )
    try:
        if version != VERSION:
            raise ValueError(f"version is {version!r}. Give {VERSION}.")
        return _system(document)
    except KeyError as error:
        raise ValueError(
            f"{path} is damaged: {error} is missing. Add it, or save it again."
        ) from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def _system(document: dict[str, Any]) -> System:
    bodies, forces, kicks = (_records(document, key) for key in ("bodies", "forces", "kicks"))
    names = [body["name"] for body in bodies]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"the names are {names}. Give each as a string.")

    def column(key: str, read: Any, **limits: str) -> list[Any]:
        return [read(f"the {key} of {body['name']!r}", body[key], **limits) for body in bodies]

    return System(
        column("mass", one_number, least="zero"),
        column("r", one_vector),
        column("v", one_vector),
        radii=column("radius", one_number, least="zero"),
        names=names,
        t=document["t"],
        G=document["G"],
        forces=[_build(_FORCES[as_choice("kind", f["kind"], _FORCES)], f) for f in forces],
        kicks=[_build(Kick, kick) for kick in kicks],
    )


def _records(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    records = document[key]
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValueError(f"{key} is not a list of objects. Save it again.")
    return records


def _build(kind: Any, record: dict[str, Any]) -> Any:
    """Every field is required: a default in place of a lost one would change the physics."""
    return kind(**{field.name: record[field.name] for field in dataclasses.fields(kind)})
