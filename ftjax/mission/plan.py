"""`Plan`: finite burns from an origin to a dock, or the reason why there are none."""

import dataclasses

from ftjax.core.files import PathLike, write_text
from ftjax.core.time import Date
from ftjax.mission import display
from ftjax.plans.plan_file import plan_to_json
from ftjax.plans.records import Periapsis, PlanRecord
from ftjax.replay.approaches import closest_approaches
from ftjax.replay.burn_sheet import BurnSheet, burn_sheet_of
from ftjax.replay.edit import with_burn
from ftjax.replay.launch_window import launch_window
from ftjax.replay.legs import Replay
from ftjax.sensitivity.primer import primer_peak


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Plan(PlanRecord):
    """A plan, in km, km/s, kg and `t`. Without a route `ok` is false, and the numbers are NaN.

    `miss` and `closing` are the worst of any dock when the burns are flown open loop. `settings`
    are the integrator's, and `stats` holds the solver's counts and the seconds that it took.
    `binding` lists the limits that it is at, and is None for burns that were edited or given.
    An edited plan that fails keeps its legs and its numbers, with `ok` false and a `reason`.
    """

    @property
    def approaches(self) -> tuple[Periapsis, ...]:
        """Each closest approach on the way, to the body whose sphere of influence it is in."""
        return closest_approaches(self)

    @property
    def launch_window(self) -> tuple[float, float] | None:
        """The first and the last lift-off from which the same arrival can be made, as the azimuth
        runs through its range. It is one instant for a target near the Earth."""
        return launch_window(self)

    @property
    def burn_sheet(self) -> BurnSheet:
        """Each burn's attitude and components at its middle, and the orbit and the mass after
        it."""
        if not self.legs:
            raise ValueError(f"The plan has no route, so it has no burns. {self.reason}")
        return burn_sheet_of(Replay(self))

    @property
    def primer_peak(self) -> float:
        """The greatest length of the primer vector on a coast: over one, another burn would help.

        It is NaN for a plan that `ftjax.primer` refuses.
        """
        return primer_peak(self)

    def loaded(self) -> "Plan":
        """This plan for the same ship, with a tank that holds what it needs."""
        if self.enough or not self.legs:
            return self
        tank = float(self.legs[0].start.mass or 0.0) - self.ship.empty_mass
        return dataclasses.replace(self, ship=dataclasses.replace(self.ship, propellant=tank))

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
        The nodes after the burn are dropped.

        Args:
            i: An index into `burns`.
            prograde, radial, normal: The burn's new Δv (km/s) at ignition, about the nearer body.
                A burn that is steered in a body's orbit frame stays so, and about that body.
            t0: The new ignition. The burn must fit between its neighbours, and a leg's last may
                put off its dock by up to a day.
        """
        components = {"prograde": prograde, "radial": radial, "normal": normal}
        return with_burn(self, i, components, t0)

    def to_json(self) -> str:
        """The text of the plan file. The same inputs give the same bytes."""
        return plan_to_json(self)

    def save(self, path: PathLike) -> None:
        """Write the plan file, atomically."""
        write_text(path, self.to_json())

    def __str__(self) -> str:
        return display.as_text(self, self.burn_sheet if self.burns else None)

    def __repr__(self) -> str:
        return display.brief(self)

    def _repr_html_(self) -> str:
        return display.as_html(self, self.burn_sheet if self.burns else None)
