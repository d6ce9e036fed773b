"""A whole journey as it was asked for, and the limits that it sets for each of its legs."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np

from ftjax.core.constants import DAY, MAX_FLIGHT, MAX_WAIT
from ftjax.core.inputs import as_scalar, one_record
from ftjax.core.records import Limits, Ship
from ftjax.core.time import one_time
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.places.endpoint import Endpoint
from ftjax.places.given import as_place, endpoint_of, name_of, ship_at
from ftjax.places.site import ON_THE_EARTH
from ftjax.places.station import require_covered
from ftjax.places.via import Flyby, stops_and_flybys
from ftjax.planning.options import Options
from ftjax.plans.records import OBJECTIVES, Leg
from ftjax.twobody.conics import half_period
from ftjax.twobody.rocket import holds

MOST_PASSES = 40  # burns in a leg that is solved burn by burn

_DEFAULT_BURNS = 8
_NEAR_EARTH = 150_000.0  # km: a wider orbit gets the limits of a lunar route
_WIDE = 15_000.0  # km: a lunar orbit this wide has room for a flyby under it
_TIME_LIMITS = "max_wait", "max_flight", "arrive_by"


class Journey(NamedTuple):
    """The places to dock at in turn, from the origin to the target, and the `stays` (s) there.

    Each leg may have one of the `flybys` to make. The ship leaves with `mass` (kg), and `unloads`
    so many at each stop. The ship's fields and the limits may be arrays, with an entry for each row
    of a sweep or a front.
    """

    stops: tuple[Endpoint, ...]
    stays: tuple[float, ...]
    flybys: tuple[Flyby | None, ...]
    date: float
    ship: Ship
    mass: Any
    options: Options
    unloads: tuple[float, ...] = ()

    @classmethod
    def checked(
        cls,
        origin: Any,
        target: Any,
        via: Any,
        date: Any,
        ship: Ship,
        model: Model,
        options: Options,
    ) -> "Journey":
        """The journey that the arguments of `plan` ask for, or a ValueError that names one."""
        model = one_record("model", model, Model, arrays=True)
        if not model.gm_earth > 0:
            raise ValueError("gm_earth is 0, so nothing orbits. Give a model with gravity.")
        world, t = World.of(model), one_time("date", date)
        require_covered(world.moon, t)
        via, flybys = stops_and_flybys(via)
        on_the_way = {f"via[{k}]": stop.place for k, stop in enumerate(via)}
        places = {"origin": origin, **on_the_way, "target": target}
        stops = {
            name: endpoint_of(as_place(name, given), model, world, t)
            for name, given in places.items()
        }
        _require_possible(stops, options)
        _require_room_for(flybys, list(stops.values()), options)
        if options.arrive_by is not None and options.arrive_by < t:
            raise ValueError(
                f"arrive_by is {t - options.arrive_by:g} s before the date. Move it later."
            )
        stays = 0.0, *(as_scalar("stay", stop.stay, "s") for stop in via), 0.0
        ship = one_record("ship", ship, Ship)
        unloads = 0.0, *(as_scalar("unload", stop.unload, "kg") for stop in via), 0.0
        journey = cls(tuple(stops.values()), stays, tuple(flybys), t, ship, None, options, unloads)
        journey = journey.flown_by(ship)
        if options.steering == "free" and (fault := journey.rules_out_spirals):
            raise ValueError(f'steering is "free", and a spiral takes no {fault}. Leave one out.')
        return journey

    def flown_by(self, ship: Ship) -> "Journey":
        """This journey for `ship`, with what the origin leaves in its tank and its own defaults."""
        ship = ship_at(self.stops[0].place, ship)
        if not np.all(holds(ship.cargo, sum(self.unloads))):
            raise ValueError(
                f"via unloads {sum(self.unloads):g} kg, and the ship's cargo is "
                f"{np.min(ship.cargo):g} kg. Unload less, or give it more cargo."
            )
        journey = self._replace(ship=ship, mass=ship.full_mass)
        if self.options.default_rest:
            journey = journey.with_goal(
                min_coast=ship.rest if np.ndim(ship.rest) else float(ship.rest)
            )
        usual = None, (len(self.stops) - 1) * journey.default_burns
        return journey.with_options(tidy=self.options.max_burns in usual)

    @property
    def rows(self) -> int:
        """How many ships or sets of limits it has."""
        return max(map(np.size, jax.tree.leaves(self._by_row)))

    def only(self, rows: Any) -> "Journey":
        """This journey for some of its rows, or for one."""

        def taken(values: Any) -> Any:
            return values[rows] if np.ndim(values) else values

        ship, mass, rest, limits = jax.tree.map(taken, self._by_row)
        return self._replace(ship=ship, mass=mass).with_options(**limits).with_goal(min_coast=rest)

    @property
    def _by_row(self) -> tuple[Any, ...]:
        limits = {name: getattr(self.options, name) for name in _TIME_LIMITS}
        return self.ship, self.mass, self.options.goal.min_coast, limits

    def with_options(self, **changes: Any) -> "Journey":
        """This journey under other options."""
        return self._replace(options=dataclasses.replace(self.options, **changes))

    def with_goal(self, **changes: Any) -> "Journey":
        """This journey with some of its goal changed."""
        return self.with_options(goal=dataclasses.replace(self.options.goal, **changes))

    @property
    def default_burns(self) -> int:
        """Of a leg."""
        return _DEFAULT_BURNS if self.ship.max_burn_time is None else MOST_PASSES

    @property
    def max_burns(self) -> int:
        """The most separate burns that its first leg may have."""
        most = self.default_burns if self.options.tidy else MOST_PASSES
        return min(self.options.max_burns or self.default_burns, most)

    @property
    def dwells(self) -> tuple[float, ...]:
        """The least seconds at each stop: its stay, or the engine's rest if that is longer."""
        return 0.0, *(max(stay, self.options.goal.min_coast) for stay in self.stays[1:-1]), 0.0

    @property
    def unload(self) -> float:
        """kg that the ship leaves at the end of its first leg."""
        return sum(self.unloads[1:2])

    @property
    def timed(self) -> bool:
        """Whether the user limits its time, which its legs then share."""
        return self.options.arrive_by is not None or self.options.max_flight is not None

    @property
    def rules_out_spirals(self) -> str | None:
        """What it asks for that no spiral takes, if anything."""
        goal = self.options.goal
        given = {
            "function as its objective": goal.objective not in OBJECTIVES,
            "constraint that is an equality or follows a craft": any(
                getattr(own, kind, False)
                for own in goal.constraints
                for kind in ("equality", "reads_all", "follows_craft")
            ),
            "Flyby": any(self.flybys),
            "max_burn_time": self.ship.max_burn_time is not None,
            "keep_out": goal.keep_out,
            "Entry or Escape as its target": self.stops[-1].terminal,
            "Site or Launch": any(stop.grounded or stop.launches for stop in self.stops),
            "booster": self.ship.booster is not None,
        }
        return next((name for name, value in given.items() if value), None)

    def limits(self, stretch: float = 1.0) -> Limits:
        """Those of its first leg: the user's, and `stretch` times the default for any other.

        A deadline takes the place of both defaults.
        """
        origin, target, options = self.stops[0], self.stops[1], self.options
        wait, flight = 30 * DAY, 10 * DAY
        near = all(end.body == "earth" and end.radius < _NEAR_EARTH for end in (origin, target))
        if near and not self.flybys[0]:
            hohmann = half_period(origin.gm("earth"), origin.radius, target.radius)
            wait = 2 * DAY
            flight = max(2 * float(hohmann), 0.5 * DAY)
        wait, flight = stretch * wait, stretch * (flight + 3 * options.goal.min_coast)
        # Nothing can be planned past the end of the ephemeris.
        arrive_by = min(float(np.asarray(origin.world.moon.span)[1]) - DAY, target.span[1])
        if options.arrive_by is not None:
            wait, flight = MAX_WAIT, MAX_FLIGHT
            arrive_by = np.minimum(options.arrive_by, arrive_by)
        wait = wait if options.max_wait is None else options.max_wait
        flight = flight if options.max_flight is None else options.max_flight
        earliest = max(self.date, origin.span[0])
        latest = functools.reduce(np.minimum, (self.date + wait, arrive_by, origin.span[1]))
        return Limits(earliest, latest, np.minimum(flight, arrive_by - earliest), arrive_by)

    def first_leg(self, share: Any = 1.0) -> "Journey":
        """Its first leg alone, with a `share` of the time that is not spent at stops."""
        options = self.options
        legs = len(self.stops) - 1
        first = self._replace(stops=self.stops[:2], stays=self.stays[:2], flybys=self.flybys[:1])
        if legs == 1:
            return first
        changes, stays = dict[str, Any](), sum(self.dwells)
        if options.max_flight is not None:
            changes["max_flight"] = share * (options.max_flight - stays)
        if options.arrive_by is not None:
            changes["arrive_by"] = self.date + share * (options.arrive_by - stays - self.date)
        if options.max_burns is not None and options.steering != "free":
            own, *later = map(_fewest_burns, self.stops[1:])
            spare = options.max_burns - own - sum(later)
            changes["max_burns"] = min(max(own + spare // legs, 2), own + spare)
        return first.with_options(**changes)

    def beyond(self, fired: bool = True) -> "Journey":
        """This journey from its second stop, as if the ship could be there at any time.

        It has dropped any booster if it has `fired`.
        """
        limits = self.limits()
        wait = min(limits.latest + limits.max_flight - self.date, MAX_WAIT)
        burns = self.options.max_burns and self.options.max_burns - _fewest_burns(self.stops[1])
        rest = self._replace(stops=self.stops[1:], stays=self.stays[1:], flybys=self.flybys[1:])
        rest = rest._replace(
            ship=self.ship.without(fired, self.unload),
            mass=self.mass - self.unload,
            unloads=self.unloads[1:],
        )
        return rest.with_options(max_wait=wait, max_burns=burns)

    def after(self, leg: Leg, reached: Endpoint) -> "Journey":
        """The rest of this journey, once its first `leg` has `reached` an endpoint."""
        options = self.options
        deadlines = [] if options.arrive_by is None else [options.arrive_by]
        if options.max_flight is not None:
            deadlines.append(float(leg.start.t) + options.max_flight)
        rest = self.beyond(bool(leg.burns))._replace(
            stops=(reached, *self.stops[2:]),
            date=leg.end + self.dwells[1],
            mass=max(self.mass - leg.propellant, self.ship.empty_mass) - self.unload,
        )
        burns = None if options.max_burns is None else options.max_burns - len(leg.burns)
        deadline = min(deadlines, default=None)
        return rest.with_options(max_wait=None, arrive_by=deadline, max_burns=burns, windows=None)


def can_fly_by(*ends: Endpoint) -> bool:
    """Whether a leg between these has an Earth side, and room at the Moon for a flyby."""
    close = any(end.body == "moon" and end.radius < _WIDE for end in ends)
    return not close and any(end.body == "earth" for end in ends)


def _fewest_burns(target: Endpoint) -> int:
    """A rendezvous takes two. A target that leaves enough to choose can be met with one."""
    return 1 if target.terminal or target.free_phase or target.grounded else 2


def _require_possible(stops: dict[str, Endpoint], options: Options) -> None:
    _, *targets = stops.values()
    for name, stop in stops.items():
        if stop.body != "earth" and not (stop.model.moon and stop.model.gm_moon > 0):
            raise ValueError(f"{name} is at the Moon, which this model lacks. Set moon=True.")
        if stop.terminal and name != "target":
            kind = type(stop.place).__name__
            raise ValueError(f"{name} is an {kind}, which no ship leaves. Give it as the target.")
        if stop.launches and name != "origin":
            raise ValueError(f"{name} is a Launch, which no ship comes to. Give it as the origin.")
        if stop.grounded and stop.body == "earth":
            raise ValueError(f"{name} is a Site on the Earth. {ON_THE_EARTH}")
    for (name, before), after in zip(stops.items(), targets, strict=False):
        if after.escapes and before.body != "earth":
            raise ValueError(
                f"{name} is at the Moon, and an Escape is from an Earth orbit. Stop at one first."
            )
        if after.grounded and before.grounded:
            raise ValueError(
                f"{name} and the next place are both sites. Stop in an orbit between them."
            )
    if (options.max_burns or np.inf) < (fewest := sum(map(_fewest_burns, targets))):
        raise ValueError(
            f"max_burns is {options.max_burns}, and a rendezvous takes two burns a leg. "
            f"Allow {fewest} or more."
        )
    ranges = [target.hold_distance for target in targets if target.hold_distance]
    if options.goal.keep_out > min(ranges, default=0.0):
        raise ValueError(
            f"keep_out is {options.goal.keep_out:g} km. Give an Offset as the target, at least "
            "that far from its craft."
        )


def _require_room_for(flybys: list[Flyby | None], stops: list[Endpoint], options: Options) -> None:
    for flyby, *ends in zip(flybys, stops, stops[1:], strict=False):
        if flyby is None:
            continue
        if not (ends[0].model.moon and ends[0].model.gm_moon > 0):
            raise ValueError("via has a Flyby of the Moon, which this model lacks. Set moon=True.")
        if flyby.altitude[1] < options.floors.moon:
            raise ValueError(
                f"via has a Flyby at up to {flyby.altitude[1]:g} km, under the floor of "
                f"{options.floors.moon:g} km. Raise its altitude, or lower the floor."
            )
        if not can_fly_by(*ends):
            raise ValueError(
                f"via has a Flyby between {' and '.join(name_of(end.place) for end in ends)}. A "
                "flyby's leg needs an end about the Earth, and none in a close lunar orbit."
            )
