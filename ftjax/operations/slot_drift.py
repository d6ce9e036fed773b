"""A craft's free drift from its geostationary slot, as two linear systems with their bounds."""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import DAY, HOUR
from ftjax.core.vectors import dot, norm
from ftjax.flight.schedule import NO_BURNS, Propagation, fly_all
from ftjax.forces.model import SURFACE
from ftjax.frames.fixed import to_fixed
from ftjax.frames.theories import SPIN
from ftjax.operations.cycles import Channel
from ftjax.operations.keeper import Keeper
from ftjax.places.orbits.slot import GeoSlot

RATE = SPIN["earth"]
SLOTS, _SAMPLES = 24, 8  # in a day
AHEAD = 8, 27  # cycles, east-west and north-south
INSIDE = 0.95  # of the box, which leaves the rest for what is not linear
_POLYGON = np.exp(2j * np.pi * np.arange(16) / 16)
_LOOKS = 12  # in each slot, for whether the engine may fire


class Elements(NamedTuple):
    """From a slot, in radians or radii: the semi-major axis, the mean longitude, and the complex
    amplitudes of the daily swings in radius and in latitude."""

    a: np.ndarray
    longitude: np.ndarray
    e: np.ndarray
    i: np.ndarray


def from_the_slot(slot: GeoSlot, t: np.ndarray, r: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Radians east and north of it."""
    x, y, z = np.moveaxis(to_fixed("itrf", t, r, r)[0], -1, 0)
    return np.angle((x + 1j * y) * np.exp(-1j * slot.longitude)), np.arctan2(z, np.hypot(x, y))


class SlotDrift:
    """How the elements change if the craft is left alone, from a day's flight on each day."""

    def __init__(self, slot: GeoSlot, box: float, keeper: Keeper) -> None:
        self.slot, self.unit, self.gm = slot, INSIDE * box, float(keeper.world.gm_earth)
        self.start, self.span = float(keeper.start.t), keeper.end - float(keeper.start.t)
        self.radius = (self.gm / RATE**2) ** (1 / 3)
        self.days = int(np.ceil(self.span / DAY))
        dawns = self.start + DAY * np.arange(self.days)
        at = slot.state(dawns, keeper.model)
        each = np.arange(self.days).repeat(_SAMPLES + 1)
        seconds = np.tile(np.linspace(0, DAY, _SAMPLES + 1), self.days)
        starts = (
            dawns[each],
            np.asarray(at.r)[each],
            np.asarray(at.v)[each],
            keeper.now.mass,
            seconds,
        )
        end = fly_all(
            "dopri8", keeper.world, Propagation(*starts, NO_BURNS, keeper.ship, SURFACE, 1e-11)
        )
        found = self.elements(dawns[each] + seconds, end.r, end.v)
        a, longitude, e, i = (np.diff(own.reshape(self.days, -1)) for own in found)
        # Each day's flight has drifted with its own semi-major axis, which the sum must not count.
        longitude += (
            1.5 * RATE * DAY / _SAMPLES * (found.a.reshape(self.days, -1)[:, :-1] + 0.5 * a)
        )
        self.steps = Elements(*(own.ravel() for own in (a, longitude, e, i)))

        t = dawns[:, None] + np.linspace(0, DAY, SLOTS * _LOOKS + 1)[:-1]
        self.allowed = np.ones(self.days * SLOTS, bool)
        if keeper.goal.views or keeper.ship.needs_sunlight:
            chances = keeper.chances(t.ravel(), np.asarray(slot.state(t.ravel(), keeper.model).r))
            fires = np.all([own.any(axis=0) for own in chances], axis=0)
            reach = 1 + int(
                max((view.margin for view in keeper.goal.views), default=0) / HOUR * _LOOKS
            )
            near = np.convolve(~fires, np.ones(2 * reach + 1))[reach:-reach]
            self.allowed &= ~near.reshape(-1, _LOOKS).any(axis=1)
        self.allowed &= HOUR * np.arange(1, self.allowed.size + 1) <= self.span

    def elements(self, t: np.ndarray, r: np.ndarray, v: np.ndarray) -> Elements:
        """Those of states, in units of the box."""
        east, north = from_the_slot(self.slot, t, r)
        radius, turned = norm(r), np.exp(-1j * RATE * (t - self.start))
        a = 1 / (2 / radius - dot(v, v) / self.gm) / self.radius - 1
        speed = RATE * self.radius
        out, up = dot(r, v) / radius / speed, to_fixed("itrf", t, r, v)[1][..., 2] / speed
        swings = (radius / self.radius - 1 - a - 1j * out) * turned, (north - 1j * up) * turned
        return Elements(*(own / self.unit for own in (a, east - 2 * out, *swings)))

    def channels(self, day: int, days: int, now: Elements) -> tuple[Channel, Channel]:
        """East-west and north-south, for cycles of so many `days` from that `day`."""
        firsts = np.arange(day, self.days, days)[: max(AHEAD)]
        samples = _SAMPLES * firsts[:, None] + np.arange(_SAMPLES * (days + 1))
        a, longitude, e, i = (
            np.pad(own.take(samples, mode="clip").cumsum(axis=1), ((0, 0), (1, 0)))
            for own in self.steps
        )
        seconds = DAY / _SAMPLES * np.arange(a.shape[1])
        longitude -= 1.5 * RATE * seconds[1] * (a.cumsum(axis=1) - 0.5 * a)
        turn = np.exp(1j * RATE * (DAY * firsts[:, None] + seconds))
        east, north = longitude - 2 * (e * turn).imag, (i * turn).real
        ends = [own[:, _SAMPLES * days] for own in (a, longitude, e, i)]

        # From the end of the day of the burns, the swings are bounded by their daily means.
        def daily(values: np.ndarray) -> np.ndarray:
            return values[:, _SAMPLES + 1 :].reshape(len(firsts), days, _SAMPLES)

        over = DAY * firsts[:, None, None] + daily(seconds + 0 * a) > self.span + seconds[1]
        swing = daily(e).mean(axis=2, keepdims=True)
        rest = daily(east) + 2 * (swing * daily(turn)).imag
        drifts = -1.5 * RATE * daily(seconds + 0 * a)[0, :, ::2].ravel()
        rest = np.where(over, np.nan, rest).reshape(len(firsts), -1, 2)
        sides = [1 - np.fmax.reduce(side * rest, axis=2) for side in (1, -1)]
        corner, ones, zeros = np.cos(np.pi / _POLYGON.size), np.ones_like(drifts), 0 * _POLYGON.real

        def polygon(amplitude: np.ndarray) -> np.ndarray:
            reach = (np.where(over[..., :1], np.nan, amplitude)[..., None] * _POLYGON.conj()).real
            return np.fmax.reduce(reach, axis=(1, 2))

        rows = [
            np.column_stack([side * drifts, side * ones, 0 * ones, 0 * ones, 2 * ones])
            for side in (1, -1)
        ]
        rows.append(np.column_stack([zeros, zeros, _POLYGON.real, _POLYGON.imag, zeros - corner]))
        transition = np.eye(4)
        transition[1, 0] = -1.5 * RATE * DAY * days
        hours = HOUR * np.arange(SLOTS + 1)
        looks = np.exp(1j * RATE * (DAY * day + hours))
        east_west = Channel(
            np.array([now.a, now.longitude, now.e.real, now.e.imag]),
            transition,
            np.column_stack([ends[0], ends[1], ends[2].real, ends[2].imag]),
            np.vstack(rows),
            np.nan_to_num(np.hstack([*sides, -polygon(swing)]), nan=np.inf),
            np.column_stack([-1.5 * RATE * hours, 1 + 0 * hours, -2 * looks.imag, -2 * looks.real]),
            np.interp(hours, seconds, east[0]),
        )
        north_south = Channel(
            np.array([now.i.real, now.i.imag]),
            np.eye(2),
            np.column_stack([ends[3].real, ends[3].imag]),
            np.column_stack([_POLYGON.real, _POLYGON.imag, zeros]) / corner,
            np.nan_to_num(1 - polygon(daily(i)) / corner, nan=np.inf),
            np.column_stack([looks.real, -looks.imag]),
            np.interp(hours, seconds, north[0]),
        )
        return east_west, north_south
