"""Station-kept places: an orbit about the Earth or the Moon, and L1."""

import abc
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import BODIES, DAY, EARTH_OBLATENESS, EARTH_SPHERE, L1_GAMMA, RADIUS
from ftjax.core.inputs import (
    arrays_for,
    as_angle,
    as_choice,
    as_flag,
    as_items,
    as_number,
    as_record,
    is_traced,
)
from ftjax.core.records import State
from ftjax.core.time import Date, as_time, to_iso, to_seconds
from ftjax.core.types import Rows, Scalar
from ftjax.ephemeris.sources import load_table
from ftjax.ephemeris.table import Table
from ftjax.forces.model import DEFAULT_MODEL, Model
from ftjax.frames.axes import equator_axes
from ftjax.places.path import J2Terms, Path, elements_through, ellipse_path

EPOCH = to_seconds("2026-10-01")  # of the named stations
ELEMENTS = "a", "e", "i", "raan", "argp", "nu"
AXES = "j2000", "equator"

_SKY = "moon", "sun"


class Station(eqx.Module):
    """A place that is kept on a closed-form path, whatever the forces."""

    @abc.abstractmethod
    def path(self, model: Model) -> Path:
        """The path that it follows in `model`."""

    def state(self, t: Date, model: Model = DEFAULT_MODEL) -> State:
        """Where it is at `t`, which may be an array of times."""
        as_record("model", model, Model)
        t, path, moon = as_time(t), self.path(model), load_table(model.ephemeris, "moon")
        if not is_traced((t, path.moon_share)):
            as_number("t", t, "s")
            if path.moon_share:
                require_covered(moon, t)
        return _state(path, moon, t)


class Orbit(Station):
    """A station-kept ellipse, by its elements (km, radians) at `epoch`. `nu` is the true anomaly.

    In a model with J2 an Earth orbit's elements are Brouwer's mean ones: `state` adds the
    short-period terms, and `from_state` takes them off.

    Args:
        body: "earth" or "moon".
        axes: "j2000", or "equator" for the body's own equator at the epoch.
        free: The elements that the planner may choose. Their values here are only a hint.
        drifts: Whether, in a model with J2, an Earth orbit drifts at the first-order secular
            rates. One that does not is `held` on its Keplerian ellipse.
    """

    a: Scalar
    e: Scalar
    i: Scalar
    raan: Scalar
    argp: Scalar
    nu: Scalar
    epoch: Scalar
    body: str = eqx.field(static=True)
    axes: str = eqx.field(static=True)
    free: tuple[str, ...] = eqx.field(static=True)
    held: bool = eqx.field(static=True)

    def __init__(
        self,
        a: Scalar,
        e: Scalar = 0.0,
        i: Scalar = 0.0,
        raan: Scalar = 0.0,
        argp: Scalar = 0.0,
        nu: Scalar = 0.0,
        *,
        epoch: Date,
        body: str = "earth",
        axes: str = "j2000",
        free: Iterable[str] | str = (),
        drifts: bool = True,
        held: bool = False,
    ) -> None:
        self.a = as_number("a", a, "km", least="positive")
        self.e = as_number("e", e, least="zero")
        self.i = as_number("i", i, "rad")
        self.raan = as_angle("raan", raan)
        self.argp = as_angle("argp", argp)
        self.nu = as_angle("nu", nu)
        self.epoch = to_seconds(epoch)
        self.body = as_choice("body", body, BODIES)
        self.axes = as_choice("axes", axes, AXES)
        named = as_items("free", free, str, "names of elements")
        chosen = {as_choice("free element", name, ELEMENTS) for name in named}
        self.free = tuple(name for name in ELEMENTS if name in chosen)
        self.held = as_flag("held", held) or not as_flag("drifts", drifts)

    def __check_init__(self) -> None:
        if is_traced((self.a, self.e, self.i)):
            return
        if np.any(self.e >= 1):
            raise ValueError(f"e is {self.e}. An Orbit is an ellipse: give a State for a flyby.")
        if np.any(np.abs(self.i) > np.pi + 1e-9):
            raise ValueError(f"i is {self.i} rad. Give radians, from 0 to π.")
        if np.any(self.a > EARTH_SPHERE):
            raise ValueError(
                f"a is {np.max(self.a):,.0f} km, and nothing orbits the {self.body.title()} beyond "
                f"{EARTH_SPHERE:,.0f} km. Give km, not metres."
            )
        periapsis = np.min(self.a * (1 - self.e))
        if periapsis < RADIUS[self.body]:
            raise ValueError(
                f"a = {self.a} km and e = {self.e} put the periapsis {periapsis:.0f} km from the "
                f"centre, inside the {self.body.title()} (radius {RADIUS[self.body]} km). "
                "Give a as a distance from the centre, not as an altitude."
            )

    @classmethod
    def from_state(
        cls, state: State, model: Model = DEFAULT_MODEL, *, body: str = "earth"
    ) -> "Orbit":
        """The orbit about `body` that is at `state` in `model`, with that time for its epoch.

        The state may be traced, or have a leading axis. The angles are in [0, 2π).
        """
        as_record("state", state, State)
        as_record("model", model, Model)
        r, v, gm = state.r, state.v, model.gm_earth
        if (body := as_choice("body", body, BODIES)) == "moon":
            moon = body_state("moon", state.t, model)
            r, v, gm = r - moon.r, v - moon.v, model.gm_moon
        oblateness = EARTH_OBLATENESS * (model.j2 and body == "earth")
        xp = arrays_for((r, v, gm))
        with np.errstate(invalid="ignore"):
            a, e, i, *angles = elements_through(xp, gm, r, v, oblateness * model.mean_elements)
        if xp is np and not np.isfinite(a).all():
            raise ValueError(
                f"state is on no ellipse about the {body.title()}. Use it as it is, or give "
                "elements_from_state its r and v."
            )
        return cls(a, e, i, *(each % (2 * np.pi) for each in angles), epoch=state.t, body=body)

    def drifts(self, model: Model) -> bool:
        """Whether its plane and its periapsis turn in `model`."""
        return model.j2 and self.body == "earth" and not self.held

    def path(self, model: Model) -> Path:
        lunar = self.body == "moon"
        gm = model.gm_moon if lunar else model.gm_earth
        setting = self.epoch, own_axes(self), j2_terms(self, model), lunar
        return ellipse_path(arrays_for(self), gm, elements_of(self), *setting)


def j2_terms(orbit: Orbit, model: Model) -> J2Terms:
    """What J2 does to `orbit` in `model`."""
    oblateness = np.float64(EARTH_OBLATENESS * orbit.drifts(model))
    return J2Terms(oblateness, oblateness * model.mean_elements)


def elements_of(orbit: Orbit) -> tuple[Scalar, ...]:
    """In the order of `ELEMENTS`."""
    return orbit.a, orbit.e, orbit.i, orbit.raan, orbit.argp, orbit.nu


def free_elements(place: Any) -> tuple[str, ...]:
    """Those of an orbit. Any other place has none."""
    return place.free if isinstance(place, Orbit) else ()


def own_axes(orbit: Orbit) -> Rows | None:
    """The axes of its elements as rows, or None for J2000."""
    return equator_axes(orbit.body, orbit.epoch) if orbit.axes == "equator" else None


class L1(Station):
    """The Earth–Moon L1 point: a fixed share of the Moon's position and velocity."""

    def path(self, model: Model) -> Path:
        return Path._make(np.zeros(len(Path._fields)))._replace(moon_share=np.float64(1 - L1_GAMMA))


def require_covered(table: Table, t: Scalar) -> None:
    """Refuse a concrete time that the ephemeris does not reach."""
    first, last = np.asarray(table.span)
    outside = np.extract((t < first) | (t > last), t)
    if outside.size:
        # Whole days, so that any time on a date that is named will do.
        raise ValueError(
            f"The date {to_iso(outside[0])[:16]} is outside the ephemeris. "
            f"Give one from {to_iso(first + DAY)[:10]} to {to_iso(last - DAY)[:10]}."
        )


@jax.jit
def _state(path: Path, moon: Table, t: Scalar) -> State:
    def one(t: Scalar, *fields: Scalar) -> Any:
        return Path(*fields).state(moon, t)

    signature = ",".join(["()"] * (1 + len(path))) + "->(3),(3)"
    return State(t, *jnp.vectorize(one, signature=signature)(*jnp.broadcast_arrays(t, *path)))


def body_state(body: str, t: Date, model: Model = DEFAULT_MODEL) -> State:
    """Where "moon" or "sun" is from the Earth at `t`, which may be an array, in `model`."""
    table = load_table(as_record("model", model, Model).ephemeris, as_choice("body", body, _SKY))
    if not is_traced(t := as_time(t)):
        require_covered(table, as_number("t", t, "s"))
        return State(t, *table.states(t))
    with jax.numpy_rank_promotion("allow"):
        return State(t, *(jnp.moveaxis(each, 0, -1) for each in table.state(t)))
