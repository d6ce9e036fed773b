"""A whole journey, and the limits that it sets for each of its legs."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ftjax.core.constants import MAX_WAIT
from ftjax.core.inputs import as_scalar, one_record
from ftjax.core.records import Ship
from ftjax.core.time import one_time
from ftjax.flight.chain import chain_flyer
from ftjax.flight.linear import LinearArcs
from ftjax.forces.model import Model
from ftjax.forces.world import World
from ftjax.numerics.optimise import minimise
from ftjax.places.flyby import Flyby, stops_and_flybys
from ftjax.places.locate import endpoint_of
from ftjax.places.offset import OffsetSite
from ftjax.places.place import as_place, name_of, ship_at
from ftjax.places.sites import Endpoint
from ftjax.places.station import require_covered
from ftjax.planning.cislunar.routes import can_fly_by
from ftjax.planning.request import Options, Request, resolve_limits
from ftjax.planning.strategies.conic_pool import optimiser
from ftjax.planning.strategies.injection import is_injection
from ftjax.plans.records import Leg
from ftjax.runtime.devices import on_host
from ftjax.targeting.transcription import Propagator

_prepared: set[Any] = set()


class Journey(NamedTuple):
    """The places to dock at in turn, from the origin to the target, and the `stays` (s) there.

    Each leg may have one of the `flybys` to make.
    """

    stops: tuple[Endpoint, ...]
    stays: tuple[float, ...]
    date: float
    ship: Ship
    options: Options
    flybys: tuple[Flyby | None, ...]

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
        places = {
            "origin": origin,
            **{f"via[{k}]": each.place for k, each in enumerate(via)},
            "target": target,
        }
        stops = {
            name: endpoint_of(as_place(name, each), model, world, t)
            for name, each in places.items()
        }
        _require_possible(stops, options)
        _require_room_for(flybys, list(stops.values()), options)
        if options.arrive_by is not None and options.arrive_by < t:
            raise ValueError(
                f"arrive_by is {t - options.arrive_by:g} s before the date. Move it later."
            )
        stays = 0.0, *(as_scalar("stay", each.stay, "s") for each in via), 0.0
        ship = one_record("ship", ship, Ship)
        return cls(tuple(stops.values()), stays, t, ship, options, tuple(flybys)).flown_by(ship)

    def flown_by(self, ship: Ship) -> "Journey":
        """This journey for `ship`, with what the origin leaves in its tank and its own defaults."""
        ship = ship_at(self.stops[0].place, ship)
        return self._replace(ship=ship, options=self.options.resolved(ship, len(self.stops) - 1))

    @property
    def dwells(self) -> tuple[float, ...]:
        """The least seconds at each stop: its stay, or the engine's rest if that is longer."""
        return 0.0, *(max(stay, self.options.goal.min_coast) for stay in self.stays[1:-1]), 0.0

    def request(self, stretch: float = 1.0) -> Request:
        """The first leg's, as if it were the only one."""
        origin, target, ship = *self.stops[:2], self.ship
        masses, flyby = (ship.full_mass, ship.empty_mass), self.flybys[0]
        limits = resolve_limits(origin, target, self.date, self.options, stretch, bool(flyby))
        return Request(origin, target, ship, *masses, limits, self.options, flyby=flyby)

    def setting(self) -> Propagator:
        """What its legs are solved in. The kernels that every plan needs start to compile."""
        world, solver = self.stops[0].world, self.options.solver
        setting = Propagator(world, solver)
        if self.options.steering == "free":
            return setting
        if (kind := (solver, world.structure, *map(bool, world.fields))) not in _prepared:
            _prepared.add(kind)
            with on_host():
                if not (is_injection(self.request()) or self.stops[1].passive):
                    optimiser()  # first, since it need not wait for Diffrax to be imported
                minimise.prepare()
                LinearArcs(solver, world.without_fields())
                LinearArcs(solver, world)
                chain_flyer(solver, world)
        return setting

    def with_options(self, **changes: Any) -> "Journey":
        """This journey under other options."""
        return self._replace(options=dataclasses.replace(self.options, **changes))

    def with_goal(self, **changes: Any) -> "Journey":
        """This journey with some of its goal changed."""
        return self._replace(options=self.options.with_goal(**changes))

    def rationed(self, share: float = 1.0) -> "Journey":
        """This journey with limits for its first leg: `share` of the time, and its own burns."""
        options, legs = self.options, len(self.stops) - 1
        if legs == 1:
            return self
        changes, stays = dict[str, float](), sum(self.dwells)
        if options.max_flight is not None:
            changes["max_flight"] = share * (options.max_flight - stays)
        if options.arrive_by is not None:
            changes["arrive_by"] = self.date + share * (options.arrive_by - stays - self.date)
        if options.max_burns is not None:
            own, *later = map(_fewest_burns, self.stops[1:])
            spare = options.max_burns - own - sum(later)
            changes["max_burns"] = min(max(own + spare // legs, 2), own + spare)
        return self.with_options(**changes)

    @property
    def hurried(self) -> bool:
        """Whether its legs share a limit on their time."""
        return self.options.arrive_by is not None or self.options.max_flight is not None

    def beyond(self) -> "Journey":
        """This journey from its second stop, as if the ship could be there at any time."""
        _, latest, max_flight, _ = self.request().limits
        wait = min(latest + max_flight - self.date, MAX_WAIT)
        burns = self.options.max_burns and self.options.max_burns - _fewest_burns(self.stops[1])
        rest = self._replace(stops=self.stops[1:], stays=self.stays[1:], flybys=self.flybys[1:])
        return rest.with_options(max_wait=wait, max_burns=burns)

    def just_before(self, depart: float, arrive: float) -> "Journey | None":
        """Limits for a first leg that leaves the others free to `depart` and `arrive` then."""
        depart -= self.dwells[1]
        date = max(self.date, arrive - (self.options.max_flight or np.inf))
        wait = min(self.request().limits.latest, depart) - date
        first = self.rationed()._replace(date=date)
        return first.with_options(max_wait=wait, arrive_by=depart) if wait > 0 else None

    def after(self, leg: Leg, reached: Endpoint) -> "Journey":
        """The rest of this journey once its first `leg` has `reached` a site, in what is left."""
        options, deadlines = self.options, []
        if options.arrive_by is not None:
            deadlines.append(options.arrive_by)
        if options.max_flight is not None:
            deadlines.append(float(leg.start.t) + options.max_flight)
        stops, date = (reached, *self.stops[2:]), leg.end + self.dwells[1]
        rest = self._replace(stops=stops, stays=self.stays[1:], flybys=self.flybys[1:], date=date)
        return rest.with_options(
            max_wait=None,
            arrive_by=min(deadlines, default=None),
            max_burns=None if options.max_burns is None else options.max_burns - len(leg.burns),
        )


def _fewest_burns(target: Endpoint) -> int:
    """A rendezvous takes two. A target that leaves enough to choose can be met with one."""
    return 1 if target.passive or target.free_phase else 2


def _require_possible(stops: dict[str, Endpoint], options: Options) -> None:
    _, *targets = stops.values()
    for name, stop in stops.items():
        if stop.body != "earth" and not (stop.model.moon and stop.model.gm_moon > 0):
            raise ValueError(f"{name} is at the Moon, which this model lacks. Set moon=True.")
        if stop.passive and name != "target":
            raise ValueError(f"{name} is an Entry, which no ship leaves. Give it as the target.")
    if (options.max_burns or np.inf) < (fewest := sum(map(_fewest_burns, targets))):
        raise ValueError(
            f"max_burns is {options.max_burns}, and a rendezvous takes two burns a leg. "
            f"Allow {fewest} or more."
        )
    ranges = [np.linalg.norm(each.place.rtn) for each in targets if isinstance(each, OffsetSite)]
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
