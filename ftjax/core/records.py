"""The ship, its state and its burns. Each is a pytree whose numbers may be traced or batched."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from ftjax.core.constants import BODIES, G0
from ftjax.core.inputs import (
    arrays_for,
    as_choice,
    as_direction,
    as_flag,
    as_float,
    as_number,
    as_record,
    as_vector,
    is_traced,
)
from ftjax.core.process import require_working_jax
from ftjax.core.pytree import Fields
from ftjax.core.time import Date, as_time
from ftjax.core.types import Phase, Rows, Scalar, Vector

FRAMES = ("inertial", "orbit", "rtn")

_ROUNDING = 1e-6  # seconds


class Ship(Fields):
    """A ship with one engine of constant thrust. Masses in kg, thrust in N, Isp in s.

    `max_burn_time` is the longest that the engine may run at a time, in s. An engine that
    `needs_sunlight` may not run while the Earth hides the Sun's centre.

    A `booster` is a stage that fires the first burn, pushing itself and the ship, and is then
    dropped. Every other mass, here and in a `State` or a plan, is the ship's own.
    """

    dry_mass: Scalar
    propellant: Scalar
    cargo: Scalar
    thrust: Scalar
    isp: Scalar
    max_burn_time: Scalar | None
    needs_sunlight: bool = eqx.field(static=True)
    booster: "Ship | None"

    def __init__(
        self,
        dry_mass: Scalar = 12000.0,
        propellant: Scalar = 40000.0,
        cargo: Scalar = 0.0,
        thrust: Scalar = 220e3,
        isp: Scalar = 450.0,
        max_burn_time: Scalar | None = None,
        needs_sunlight: bool = False,
        booster: "Ship | None" = None,
    ) -> None:
        self.dry_mass = as_number("dry_mass", dry_mass, "kg", least="positive")
        self.propellant = as_number("propellant", propellant, "kg", least="zero")
        self.cargo = as_number("cargo", cargo, "kg", least="zero")
        self.thrust = as_number("thrust", thrust, "N", least="positive")
        self.isp = as_number("isp", isp, "s", least="positive")
        if max_burn_time is not None:
            max_burn_time = as_number("max_burn_time", max_burn_time, "s", least="positive")
        self.max_burn_time = max_burn_time
        self.needs_sunlight = as_flag("needs_sunlight", needs_sunlight)
        self.booster = None if booster is None else as_record("booster", booster, Ship)
        if booster is not None and (booster.booster is not None or booster.needs_sunlight):
            raise ValueError("booster has a booster, or needs sunlight. Give one plain stage.")

    def stack(self, mass: Scalar) -> "Ship":
        """What makes its first burn: itself, or its booster with the ship's `mass` (kg) as
        cargo."""
        if self.booster is None:
            return self
        return dataclasses.replace(self.booster, cargo=self.booster.cargo + mass)

    def without(self, booster: bool, cargo: Scalar = 0.0) -> "Ship":
        """This ship once it has dropped any `booster`, and unloaded so many kg of `cargo`."""
        if not (booster and self.booster) and not is_traced(cargo) and not cargo:
            return self
        left = arrays_for((self.cargo, cargo)).maximum(self.cargo - cargo, 0.0)
        return dataclasses.replace(self, cargo=left, booster=None if booster else self.booster)

    @property
    def longest_burn(self) -> Scalar:
        """Seconds for which it can fire at one time, on a full tank."""
        seconds = self.propellant / self.mass_flow
        if self.max_burn_time is None:
            return seconds
        return arrays_for(self).minimum(seconds, self.max_burn_time)

    @property
    def empty_mass(self) -> Scalar:
        """kg with the cargo aboard and the tank dry."""
        return self.dry_mass + self.cargo

    @property
    def full_mass(self) -> Scalar:
        """kg with the cargo aboard and the tank full."""
        return self.empty_mass + self.propellant

    @property
    def rest(self) -> Scalar:
        """Seconds between two burns, unless a plan's `min_coast` says otherwise."""
        return 0.0 if self.max_burn_time is None else self.max_burn_time

    @property
    def exhaust_speed(self) -> Scalar:
        """km/s."""
        return self.isp * G0

    @property
    def mass_flow(self) -> Scalar:
        """kg/s while the engine runs."""
        return 1e-3 * self.thrust / self.exhaust_speed


class State(Fields):
    """A time, an Earth-centred J2000 position (km) and velocity (km/s), and a mass (kg).

    A mass of None stands for the ship's full mass. With a leading axis on the fields it is many
    states, and can be indexed.
    """

    t: Scalar
    r: Vector
    v: Vector
    mass: Scalar | None

    def __init__(self, t: Date, r: Vector, v: Vector, mass: Scalar | None = None) -> None:
        self.t = as_time(t)
        self.r = as_vector("r", r, "km")
        self.v = as_vector("v", v, "km/s")
        self.mass = None if mass is None else as_float("mass", mass, "kg")

    @property
    def y(self) -> Phase:
        """Position and velocity as one six-vector."""
        require_working_jax()
        return jnp.concatenate([self.r, self.v], axis=-1)

    def __getitem__(self, index: Any) -> "State":
        len(self)
        t, mass = jax.tree.map(lambda leaf: leaf[index] if leaf.ndim else leaf, (self.t, self.mass))
        return State(t, self.r[index], self.v[index], mass)

    def __iter__(self) -> Any:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        if self.r.ndim < 2:
            raise TypeError("This State is a single state, with no leading axis.")
        return self.r.shape[0]

    def __bool__(self) -> bool:
        return True


class Burn(Fields):
    """Full thrust from `t0` for `dt` seconds, along `direction`, whose length does not matter.

    With frame="orbit" the direction is [prograde, radial, normal] about `body`, and turns with
    the ship. With frame="rtn" it is [outward, transverse, normal].

    A steered burn has a table: a row of `direction` at each of `times`, in seconds from `t0`.
    Between two rows their unit vectors are blended linearly, and made a unit vector again.
    """

    t0: Scalar
    dt: Scalar
    direction: Vector
    frame: str = eqx.field(static=True)
    body: str = eqx.field(static=True)
    times: Rows | None

    def __init__(
        self,
        t0: Date,
        dt: Scalar,
        direction: Vector,
        frame: str = "inertial",
        body: str = "earth",
        times: Rows | None = None,
    ) -> None:
        self.t0 = as_time(t0)
        self.dt = as_float("dt", dt, "s")
        self.direction = as_direction("direction", direction)
        self.frame = as_choice("frame", frame, FRAMES)
        self.body = as_choice("body", body, BODIES)
        self.times = None if times is None else as_number("times", times, "s")
        if self.times is not None:
            _require_a_table(self)


def _require_a_table(burn: Burn) -> None:
    times: Any = burn.times
    shapes = [np.shape(field) for field in (burn.t0, burn.dt, burn.direction)]
    if np.ndim(times) != 1 or len(times) < 2 or shapes != [(), (), (len(times), 3)]:
        raise ValueError(
            f"times has shape {np.shape(times)}, and t0, dt and direction have {shapes}. Give one "
            "burn, with two times or more and a direction for each."
        )
    if is_traced((times, burn.dt, burn.direction)):
        return
    if not ((np.diff(times) > 0).all() and times[0] <= 0 and times[-1] >= burn.dt - _ROUNDING):
        raise ValueError(
            f"times runs from {times[0]} to {times[-1]} s. Give rising seconds from the ignition, "
            f"from 0 to the burn's dt of {burn.dt} s."
        )
    if not np.any(burn.direction, axis=1).all():
        raise ValueError("direction has a row of zeros. Give a direction at each of the times.")


class Limits(NamedTuple):
    """The span of `t` for the first ignition, the longest flight (s) and the last arrival."""

    earliest: Scalar
    latest: Scalar
    max_flight: Scalar
    arrive_by: Scalar


DEFAULT_SHIP = Ship()
