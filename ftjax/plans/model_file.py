"""A `Model` in a plan file, with every force that it has."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Any

import equinox as eqx
import jax
import numpy as np
from msgspec import defstruct, field
from msgspec.structs import asdict

from ftjax.core.inputs import as_choice, as_count
from ftjax.core.schema import Number, Open, Strict, checked, within
from ftjax.forces.drag import Drag
from ftjax.forces.field import MAX_DEGREE, SHIPPED, GravityField, field_of, is_shipped
from ftjax.forces.force import Force
from ftjax.forces.icgem import Coefficients
from ftjax.forces.model import Model
from ftjax.plans.drag_file import air_document, read_drag
from ftjax.plans.schema import FieldEntry, ModelEntry

_OWN = "user"
_ALWAYS = "ephemeris", "j2", "sun"
_FLAGS = "moon", "switch_frames"
_GMS = "gm_earth", "gm_moon", "gm_sun"
_FIELDS = "earth_field", "moon_field"


class _Kind(Open):
    kind: str


class _OwnForce(Open):
    name: str = field(name="class")
    fields: dict[str, Any]


def model_document(model: Model, times: Any = ()) -> dict[str, Any]:
    """The ephemeris, J2 and the Sun, and whatever else is not as in `Model()`.

    The indices of its air are given for the span of `times`.
    """
    plain = Model()
    changed = [key for key in _FLAGS + _GMS if getattr(model, key) != getattr(plain, key)]
    changed += ["mean_elements"] * model.j2
    document = {key: _plain(getattr(model, key)) for key in (*_ALWAYS, *changed)}
    document |= {key: _field_document(field) for key in _FIELDS if (field := getattr(model, key))}
    forces = [
        _force_document(force)
        | (air_document(force, np.array(times)) if type(force) is Drag else {})
        for force in model.forces
    ]
    return document | ({"forces": forces} if forces else {})


def read_model(key: str, entry: ModelEntry, forces: Iterable[Force] | Force) -> Model:
    """The model that `entry` records. `forces` holds the user's own, which a file cannot."""
    own = (force for force in Model(forces=forces).forces if _kind(type(force)) == _OWN)
    read = [_read_force(f"{key}.forces[{k}]", force, own) for k, force in enumerate(entry.forces)]
    if (spare := next(own, None)) is not None:
        raise ValueError(
            f"forces holds a {type(spare).__name__}, which the plan was not made with. "
            "Leave it out, or plan again with it."
        )
    given = {name: value for name, value in asdict(entry).items() if value is not None}
    given["forces"] = read
    given["mean_elements"] = entry.mean_elements or not entry.j2
    for name in given.keys() & _FIELDS:
        with within(f"{key}.{name}"):
            given[name] = _read_field(given[name])
    with within(key):
        return Model(**given)


def _field_document(gravity: GravityField) -> dict[str, Any]:
    document = {"name": gravity.name, "degree": gravity.degree}
    if is_shipped(gravity):
        return document
    terms = {
        name: [row[: n + 1] for n, row in enumerate(getattr(gravity, name).tolist())]
        for name in ("cosines", "sines")
    }
    return document | {"gm": gravity.gm, "radius": gravity.radius} | terms


def _read_field(entry: FieldEntry) -> GravityField:
    if entry.gm is None or entry.radius is None:
        return GravityField(as_choice("gravity field", entry.name, SHIPPED), entry.degree)
    size = 1 + as_count("degree", entry.degree, 2, MAX_DEGREE)
    terms = np.zeros((2, size, size))
    for square, rows in zip(terms, (entry.cosines or [], entry.sines or []), strict=True):
        if list(map(len, rows)) != list(range(1, size + 1)):
            raise ValueError(
                f"its cosines and sines do not fill degree {entry.degree}. Give a row for each "
                "degree from 0, with a number for each order."
            )
        square[np.tril_indices(size)] = np.concatenate(rows)
    return field_of(Coefficients(entry.name, entry.gm, entry.radius, *terms))


def _kind(force: type[Force]) -> str:
    """One that ships with ftjax goes by its class's name, as in "radiation_pressure"."""
    shipped = force.__module__.startswith("ftjax.forces.")
    return re.sub("(?<=.)(?=[A-Z])", "_", force.__name__).lower() if shipped else _OWN


def _built_in() -> dict[str, Any]:
    return {
        kind: subclass for subclass in Force.__subclasses__() if (kind := _kind(subclass)) != _OWN
    }


def _force_document(force: Force) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(force)
    numbers = {
        jax.tree_util.keystr(path).lstrip("."): _plain(leaf)
        for path, leaf in leaves
        if eqx.is_array_like(leaf)
    }
    if (kind := _kind(type(force))) != _OWN:
        return {"kind": kind, **numbers}
    name = type(force).__name__
    note = f"This plan needs your own force to load: load_plan(path, forces=[{name}(...)])"
    return {"kind": _OWN, "class": name, "fields": numbers, "note": note}


def _read_force(key: str, document: dict[str, Any], own: Iterator[Force]) -> Force:
    kind = as_choice(f"{key}.kind", checked(document, _Kind, key).kind, [*_built_in(), _OWN])
    if kind == _kind(Drag):
        return read_drag(key, document)
    if kind != _OWN:
        fields = [(field.name, Number) for field in dataclasses.fields(_built_in()[kind])]
        schema = defstruct(kind, [("kind", str), *fields], bases=(Strict,))
        numbers = checked(document, schema, key)
        with within(key):
            return _built_in()[kind](**{name: getattr(numbers, name) for name, _ in fields})
    entry = checked(document, _OwnForce, key)
    wanted = _call(entry.name, entry.fields)
    force = next(own, None)
    if force is None:
        raise ValueError(
            f"it needs your own force {wanted}, whose code no file holds. "
            "Load it in Python, and pass that force in forces=[...]."
        )
    given = _force_document(force)
    if (given["class"], given["fields"]) != (entry.name, entry.fields):
        raise ValueError(
            f"it needs your own force {wanted}, and forces holds "
            f"{_call(given['class'], given['fields'])}. Pass the force that it was planned with."
        )
    return force


def _call(name: str, fields: dict[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={str(value)[:60]}' for key, value in fields.items())})"


def _plain(value: Any) -> Any:
    """JSON has no infinity, so that is kept as its name."""
    array = np.asarray(value)
    finite = array.dtype.kind != "f" or np.isfinite(array).all()
    return (array if finite else array.astype(str)).tolist()
