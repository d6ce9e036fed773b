"""`Plan`: finite burns from an origin to a dock, or the reason why there are none."""

import dataclasses
import math
from typing import Any

from ftjax.core.files import PathLike, write_text
from ftjax.core.records import Ship
from ftjax.core.time import Date
from ftjax.forces.model import Floors, Model
from ftjax.planning import display
from ftjax.planning.edit import edit_burn
from ftjax.planning.plan_file import plan_to_json
from ftjax.planning.records import Leg, PlannedBurn
from ftjax.planning.tasks import on_host
from ftjax.planning.tracks import Place


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """A plan, in km, km/s, kg and `t`. Without a route `ok` is false, and the numbers are NaN.

    `miss` and `closing` are the worst of any dock when the burns are flown open loop. `settings`
    are the integrator's, and `stats` holds the solver's counts and the seconds that it took.
    An edited plan that fails keeps its legs and its numbers, with `ok` false and a `reason`.
    """

    ok: bool
    reason: str | None
    origin: Place
    target: Place
    model: Model
    ship: Ship
    floors: Floors
    requested: float
    legs: tuple[Leg, ...]
    miss: float
    closing: float
    settings: dict[str, Any]
    stats: dict[str, float] = dataclasses.field(default_factory=dict)

    @property
    def burns(self) -> tuple[PlannedBurn, ...]:
        """Every leg's burns, in order."""
        return tuple(burn for leg in self.legs for burn in leg.burns)

    @property
    def depart(self) -> float:
        """`t` of the first ignition."""
        return float(self.legs[0].start.t) if self.legs else math.nan

    @property
    def arrive(self) -> float:
        """`t` of the last dock."""
        return self.legs[-1].end if self.legs else math.nan

    @property
    def wait(self) -> float:
        """Seconds from the requested date to the departure."""
        return self.depart - self.requested

    @property
    def dv(self) -> float:
        """km/s of all the burns."""
        return sum(leg.dv for leg in self.legs) if self.legs else math.nan

    @property
    def propellant(self) -> float:
        """kg that all the burns use."""
        return sum(leg.propellant for leg in self.legs) if self.legs else math.nan

    @property
    def enough(self) -> bool:
        """Whether the tank holds that. If not, the plan is for the ship loaded with more."""
        aboard = self.legs[0].start.mass if self.legs else None
        overloaded = aboard is not None and aboard > self.ship.full_mass + 1e-6
        return bool(self.propellant <= self.ship.propellant + 1e-6 and not overloaded)

    @property
    def edited(self) -> bool:
        """Whether `with_burn` has changed it from the planner's."""
        return any(leg.planned_end is not None for leg in self.legs)

    def with_burn(
        self,
        i: int,
        *,
        prograde: float | None = None,
        radial: float | None = None,
        normal: float | None = None,
        t0: Date | None = None,
    ) -> "Plan":
        """This plan with burn `i` changed and flown again. What you leave out keeps its value.

        Other burns keep their times, durations and directions. If the ship then misses, hits a
        surface, sinks under a floor or runs dry, the new plan's `ok` is false and `reason` says so.

        Args:
            i: An index into `burns`.
            prograde, radial, normal: The burn's new Δv (km/s) at ignition, about the nearer body.
                A burn that is steered in a body's orbit frame stays so, and about that body.
            t0: The new ignition. The burn must fit between its neighbours, and a leg's last may
                put off its dock by up to a day.
        """
        with on_host():
            components = {"prograde": prograde, "radial": radial, "normal": normal}
            return edit_burn(self, i, components, t0)

    def to_json(self) -> str:
        """The text of the plan file. The same inputs give the same bytes."""
        return plan_to_json(self)

    def save(self, path: PathLike) -> None:
        """Write the plan file, atomically."""
        write_text(path, self.to_json())

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        return display.brief(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)
