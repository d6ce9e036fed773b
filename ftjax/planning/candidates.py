"""`Candidates`: a table of legs of finite burns, before and after they are solved."""

import functools
from typing import Any

import numpy as np

from ftjax.core.constants import BODIES
from ftjax.core.records import FRAMES
from ftjax.core.table import Table
from ftjax.core.vectors import angle_between, dot, norm, orbit_axes, unit
from ftjax.planning.powered import powered_burns
from ftjax.planning.request import CASE, Case, Request
from ftjax.planning.routes import Routes
from ftjax.targeting.trial import TABLE, Frames
from ftjax.twobody.conics import period

RADIAL = 0.05  # radians between r and v, under which the orbit frame is too sensitive to aim by
SUNS_REACH = 700_000.0  # km from the Earth that a ballistic route goes beyond

_PER_BURN = "t dv swing r v aimed turning lunar laps late ignition duration direction mass".split()  # noqa: SIM905


class Candidates(Table):
    """Each competes with the others of its `row`, and is flown for its `case`."""

    row: np.ndarray
    case: np.ndarray
    cost: np.ndarray  # km/s, penalised: an estimate until it is solved, and infinite if that fails
    promise: np.ndarray  # the least that its cost might come down to
    expected: np.ndarray  # km/s of its impulsive route, with the burns' losses
    ok: np.ndarray  # whether it was solved: it meets its target, and keeps its limits
    optimal: np.ndarray
    objective: np.ndarray  # the objective's value, in its own units
    binds: (
        np.ndarray
    )  # whether it is at its floors, its keep-out and each of the user's constraints

    count: np.ndarray  # of burns, and one more if it `coasts_in`: that is only the time of arrival
    coasts_in: np.ndarray
    t: np.ndarray  # each burn's impulse centroid
    dv: np.ndarray  # km/s: in the orbit frame if `aimed` by that, and else inertial
    swing: np.ndarray  # of the direction, over a burn that lands or lifts off, and else zero
    r: np.ndarray  # where the solver enters the burn, from the Moon if `lunar`
    v: np.ndarray
    aimed: np.ndarray
    turning: np.ndarray  # whether the burn turns with the orbit frame
    lunar: np.ndarray
    laps: np.ndarray  # revolutions since the burn that it repeats
    late: np.ndarray  # seconds by which it is late for that, or NaN if it repeats none
    ignition: np.ndarray  # this and the next three are as the solver last flew them
    duration: np.ndarray
    direction: np.ndarray
    mass: np.ndarray

    phase_offsets: np.ndarray  # as `Routes` has them, as is the `flyby`
    flyby: np.ndarray
    ballistic: np.ndarray
    complete: np.ndarray
    origin_choice: np.ndarray
    target_choice: np.ndarray
    floors: np.ndarray  # km over the Earth and the Moon that hold for the whole leg
    watched: np.ndarray  # seconds before the arrival at which its path is constrained, and then NaN
    spiral: Any = None  # a spiral's docked legs, or the reason why there are none
    next: Any = None  # the table of the next leg, if that is solved with this one

    @classmethod
    def guessed(
        cls, request: Request, row: Any, case: Any, t: Any, dv: Any, r: Any, v: Any, **columns: Any
    ) -> "Candidates":
        """Unsolved candidates with these burns, and with a default for any column not given."""
        count = len(t)
        flags = np.zeros(count, bool)
        numbers = np.full(count, np.nan)
        burn_flags = np.zeros(t.shape, bool)
        burn_numbers = np.full(t.shape, np.nan)
        defaults = {
            **dict.fromkeys(("ok", "optimal", "coasts_in", "ballistic", "complete"), flags),
            **dict.fromkeys(("cost", "promise", "expected", "objective"), numbers),
            **dict.fromkeys(("aimed", "turning", "lunar"), burn_flags),
            **dict.fromkeys(("late", "ignition", "duration", "mass"), burn_numbers),
            **dict.fromkeys(("phase_offsets", "floors", "watched"), np.full((count, 2), np.nan)),
            "binds": np.zeros((count, 2 + len(request.goal.constraints)), bool),
            "count": np.full(count, t.shape[1]),
            "laps": np.ones(t.shape, int),
            "direction": dv,
            "swing": np.zeros_like(dv),
            "flyby": np.full((count, 7), np.nan),
        }
        return cls(row=row, case=case, t=t, dv=dv, r=r, v=v, **defaults | columns)

    @classmethod
    def none(cls, request: Request) -> "Candidates":
        """The empty table."""
        choices = dict.fromkeys(("origin_choice", "target_choice"), np.zeros((0, 0)))
        burns = np.zeros((0, 2)), *np.zeros((3, 0, 2, 3))
        return cls.guessed(request, request.rows[:0], request.cases[:0], *burns, **choices)

    @classmethod
    def of(cls, request: Request, routes: Routes) -> "Candidates":
        """The finite burns that stand for impulsive `routes`."""
        t, r, flyby = routes.t, routes.r, routes.flyby[:, :1]
        places, coasts = np.arange(t.shape[1]), np.diff(t)
        # A burn that is flown backward is entered from its end.
        backward = np.where(np.isnan(flyby), places > coasts.argmax(axis=1)[:, None], t > flyby)
        v = np.where(backward[..., None], routes.after, routes.before)
        laps = coasts / period(request.gm(routes.lunar), r, routes.before)[:, 1:]
        repeats = (r[:, 1:] == r[:, :-1]).all(axis=2) & routes.live[:, 1:]

        # A burn in the orbit frame keeps its effect as its place on the orbit moves.
        ends = (places == 0) | (places >= routes.count[:, None] - 1) | (t == flyby)
        none = np.zeros((len(t), 1), bool)
        lapped = np.hstack([none, repeats | (laps > 1), none])
        framed = np.sin(angle_between(r, v)) > RADIAL
        aimed = framed & (ends | lapped[:, 1:] | lapped[:, :-1])
        change = routes.after - routes.before
        dv = np.where(aimed[..., None], dot(orbit_axes(r, v), change[:, :, None]), change)
        turning = np.zeros(t.shape, bool)
        sweeps = routes.sweeps
        losses = routes.sizes * sweeps**2 / 24
        if request.options.steering == "orbit":
            steered = _steered(routes)
            # Following the orbit saves half of a long burn's loss, but turns the velocity along
            # an arc where a fixed direction takes the chord.
            turning = framed & (ends | (norm(steered) - norm(change) < 0.5 * losses - 1e-5))
            dv = np.where(turning[..., None], steered, dv)

        offsets = routes.phase_offsets
        first, ahead = request.origin.choices(t[:, 0], r[:, 0], routes.before[:, 0], offsets[:, 0])
        last, behind = request.target.choices(
            t[:, -1], r[:, -1], routes.after[:, -1], offsets[:, 1]
        )
        candidates = cls.guessed(
            request,
            routes.row,
            routes.case,
            t,
            dv,
            r,
            v,
            cost=routes.cost,
            promise=routes.promise,
            expected=routes.sizes.sum(axis=1) + losses.sum(axis=1),
            count=routes.count,
            aimed=aimed | turning,
            turning=turning,
            lunar=routes.lunar,
            laps=np.hstack([none, np.where(repeats, np.rint(laps), 1).clip(1)]).astype(int),
            late=np.where(np.hstack([none, repeats]), 0.0, np.nan),
            phase_offsets=np.column_stack([ahead, behind]),
            flyby=routes.flyby,
            ballistic=routes.ballistic,
            complete=routes.complete,
            origin_choice=first,
            target_choice=last,
        )
        candidates = candidates.lengthened(0.0, sweeps).burns_at(places[None], routes.count)
        if request.grounded:
            candidates = candidates._powered(request, routes)
        # An escape by one impulse has a second of nothing.
        coasting = request.coasts_in | (request.target.escapes & ~change[:, -1].any(axis=1))
        return candidates.coasting_in(coasting) if coasting.any() else candidates

    def _powered(self, request: Request, routes: Routes) -> "Candidates":
        """With the impulse at a site as a steered burn."""
        rows, lands = np.arange(len(self)), request.target.grounded
        k = (self.count - 1) * lands
        steering = powered_burns(request, routes)
        at = np.arange(self.t.shape[1]) == k[:, None]
        vectors = {
            name: np.where(at[..., None], getattr(steering, name)[:, None], getattr(self, name))
            for name in ("dv", "swing")
        }
        # The burn at the other end of the low orbit is timed from this one, so that they slide
        # together. That is a pass which is far from on time.
        later = np.maximum(k, 1)
        lap = period(request.gm(True), routes.r[rows, later - 1], routes.after[rows, later - 1])
        coast = self.t[rows, later] - self.t[rows, later - 1]
        laps, late = self.laps.copy(), self.late.copy()
        laps[rows, later] = np.maximum(np.rint(coast / lap), 1)
        late[rows, later] = np.where(self.count > 2, coast - laps[rows, later] * lap, np.nan)
        frames = {"aimed": self.aimed & ~at, "turning": self.turning & ~at}
        powered = self.replace(**vectors, **frames, laps=laps, late=late)
        return powered.repadded()

    @property
    def legs(self) -> list["Candidates"]:
        """This table, and those of the legs that are solved with it."""
        return [self, *([] if self.next is None else self.next.legs)]

    @staticmethod
    def chained(legs: list["Candidates"]) -> "Candidates":
        """The inverse of `legs`."""
        return legs[0].replace(next=Candidates.chained(legs[1:]) if legs[1:] else None)

    @functools.cached_property
    def cases(self) -> Case:
        return CASE.of_rows(self.case)

    @functools.cached_property
    def burns(self) -> np.ndarray:
        """How many each has."""
        return self.count - self.coasts_in

    @functools.cached_property
    def firing(self) -> np.ndarray:
        """Which entries are burns."""
        return np.arange(self.t.shape[1]) < self.burns[:, None]

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """km/s of each burn."""
        return norm(self.dv) * self.firing

    @functools.cached_property
    def total(self) -> np.ndarray:
        """km/s of the ship's own engine, and infinite unless `ok`."""
        return np.where(self.ok, (self.sizes * self.own).sum(axis=1), np.inf)

    @functools.cached_property
    def own(self) -> np.ndarray:
        """Which entries are burns of the ship's own engine."""
        return self.firing & ~self.cases.boosted(self.t.shape[1])

    @functools.cached_property
    def steered(self) -> np.ndarray:
        """Which land or lift off."""
        return np.asarray(self.swing.any(axis=2))

    @functools.cached_property
    def assisted(self) -> np.ndarray:
        """Whether the Moon or the Sun does some of its work."""
        return self.ballistic | np.isfinite(self.flyby[:, 0])

    @functools.cached_property
    def forward(self) -> np.ndarray:
        """How many burns come before its flyby, or else before its longest coast."""
        before_flyby = (self.t < self.flyby[:, :1]).sum(axis=1)
        return np.where(before_flyby, before_flyby, np.diff(self.t).argmax(axis=1) + 1)

    @property
    def frames(self) -> Frames:
        """Each burn's frame and body, of the first candidate."""
        names = np.where(self.steered[0], TABLE, np.take(FRAMES, self.turning[0])).tolist()
        return tuple((names[k], BODIES[int(self.lunar[0, k])]) for k in range(self.burns[0]))

    def failed(self) -> "Candidates":
        """These candidates, as failures."""
        never = np.full(len(self), np.inf)
        return self.replace(ok=np.zeros(len(self), bool), cost=never, promise=never)

    def trimmed(self) -> "Candidates":
        """Without the entries that only pad it to the width of other candidates."""
        width = self.count.max()
        later = None if self.next is None else self.next.trimmed()
        return self.replace(
            **{name: getattr(self, name)[:, :width] for name in _PER_BURN}, next=later
        )

    def burns_at(self, indices: np.ndarray, count: np.ndarray) -> "Candidates":
        """With the burns at the first `count` of each row of `indices`, which may repeat."""
        rows = np.arange(len(self))[:, None]
        places = np.minimum(np.arange(count.max(initial=2)), count[:, None] - 1)
        indices = np.broadcast_to(indices, (len(self), indices.shape[1]))[rows, places]
        fields = {name: getattr(self, name)[rows, indices] for name in _PER_BURN}
        fields["late"][np.diff(indices, prepend=-2) != 1] = np.nan
        passed = (self.flyby[:, :1] > fields["t"][:, :1]) & (
            self.flyby[:, :1] < fields["t"][:, -1:]
        )
        return self.replace(**fields, count=count, flyby=np.where(passed, self.flyby, np.nan))

    def repadded(self) -> "Candidates":
        """With the entries past each one's count repeating its last, after that has changed."""
        return self.burns_at(np.arange(self.t.shape[1])[None], self.count)

    def without_burn(self, k: np.ndarray) -> "Candidates":
        """Each without its burn `k`."""
        places = np.arange(self.t.shape[1] - 1)
        return self.burns_at(places + (places >= k[:, None]), self.count - 1)

    def doubled(self, k: np.ndarray) -> "Candidates":
        """Each with its burn `k` twice. The arrays are new, so the caller may change them."""
        places = np.arange(self.t.shape[1] + 1)
        return self.burns_at(places - (places > k[:, None]), self.count + 1)

    def halved(self, k: np.ndarray) -> "Candidates":
        """Each with its burn `k` in two halves, one after the other."""
        both = self.doubled(k)
        side = np.minimum(np.arange(both.t.shape[1]), both.count[:, None] - 1) - k[:, None] - 0.5
        side *= np.abs(side) < 1
        dv = both.dv * (1 - np.abs(side))[..., None]
        return both.replace(t=both.t + 0.5 * side * both.duration, dv=dv, late=side + np.nan)

    def with_burn(self, t: Any, dv: Any, r: Any, v: Any, lunar: Any) -> "Candidates":
        """Each with one more burn, in inertial axes."""
        k = np.minimum((self.t < t[:, None]).sum(axis=1), self.count)
        # A burn that is no longer at an end may be flown the other way, and lose its frame.
        places = np.arange(self.t.shape[1])
        ousted = places == np.select([k == 0, k == self.count], [0, k - 1], -1)[:, None]
        ousted &= self.aimed & ~self.turning
        inertial = np.where(ousted[..., None], self.sizes[..., None] * self.direction, self.dv)
        more = self.replace(dv=inertial, aimed=self.aimed & ~ousted)
        more, at = more.doubled(np.minimum(k, self.count - 1)), (np.arange(len(self)), k)
        more.t[at], more.dv[at], more.r[at], more.v[at], more.lunar[at] = t, dv, r, v, lunar
        more.aimed[at], more.turning[at], more.late[at] = False, False, np.nan
        more.swing[at] = 0.0
        return more.repadded()

    def with_correction(self) -> "Candidates":
        """Each with an empty burn a quarter turn before its last.

        Burns on one line through the centre cannot move the arrival off their plane, and this can.
        """
        r, v, last = self.r[:, -1], self.v[:, -1], self.t[:, -1]
        coast = last - self.t[np.arange(len(self)), self.count - 2]
        lead = np.minimum(0.5 * np.pi * norm(r) / norm(v), 0.5 * coast)
        return self.with_burn(last - lead, 0.0, r, v, self.lunar[:, -1])

    def coasting_in(self, which: Any = True) -> "Candidates":
        """With no burn at the target, for those in the mask `which`."""
        coasting = self.replace(coasts_in=self.coasts_in | which)
        firing = coasting.firing
        frames = {"aimed": self.aimed & firing, "turning": self.turning & firing}
        vectors = {name: getattr(self, name) * firing[..., None] for name in ("dv", "swing")}
        return coasting.replace(**vectors, **frames)

    def lengthened(self, before: Any, after: np.ndarray) -> "Candidates":
        """With burns that make up for their loss, as their sweeps (radians) change."""
        loss = np.where(self.turning, 1 / 48, 1 / 24)
        old, new = (1 + loss * np.minimum(sweep, 3.0) ** 2 for sweep in (before, after))
        return self.replace(dv=self.dv * (new / old)[..., None])


def _steered(routes: Routes) -> np.ndarray:
    """The [prograde, radial, normal] Δv that, held in the turning frame, makes each impulse."""
    slow, fast = norm(routes.before), norm(routes.after)
    sideways = dot(orbit_axes(routes.r, routes.before), routes.after[:, :, None]) * [0.0, 1.0, 1.0]
    growth = np.log(fast / slow) + 1e-300
    mean_speed = slow * np.expm1(growth) / growth
    steered = unit(sideways) * (angle_between(routes.before, routes.after) * mean_speed)[..., None]
    steered[..., 0] = fast - slow
    return steered
