"""`Plan`: finite burns from an origin to a dock, or the reason why there are none."""

import dataclasses
import math
from typing import Any

from ftjax.core.files import PathLike, write_text
from ftjax.core.records import Ship
from ftjax.forces.model import Floors, Model
from ftjax.planning.plan_file import plan_to_json
from ftjax.planning.records import Leg, PlannedBurn
from ftjax.planning.tracks import Place


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """A plan, in km, km/s, kg and `t`. Without a route `ok` is false, and the numbers are NaN.

    `miss` and `closing` are the worst of any dock when the burns are flown open loop. `settings`
    are the integrator's, and `stats` holds the solver's counts and the seconds that it took.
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
        return bool(self.propellant <= self.ship.propellant + 1e-6)

    def to_json(self) -> str:
        """The text of the plan file. The same inputs give the same bytes."""
        return plan_to_json(self)

    def save(self, path: PathLike) -> None:
        """Write the plan file, atomically."""
        write_text(path, self.to_json())
