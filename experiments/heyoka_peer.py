"""The benchmark's peer: `ft.Model()` on heyoka, and one LEO to GEO solve on it with SLSQP."""

from typing import Any

import heyoka as hy
import numpy as np
from scipy.optimize import minimize

import ftjax as ft
from ftjax.core import constants as c
from ftjax.ephemeris import almanac

TOLERANCE = 1e-10

R = hy.make_vars("x", "y", "z")
V = hy.make_vars("vx", "vy", "vz")
MASS = hy.make_vars("m")


def moon(epoch: float) -> list[Any]:
    """The Almanac's series, `hy.time` seconds after `epoch`."""

    def angle(phase: float, rate: float) -> Any:
        return (
            np.radians((phase + rate * epoch / c.CENTURY) % 360)
            + np.radians(rate) / c.CENTURY * hy.time
        )

    def waves(terms: list[list[float]], wave: Any) -> Any:
        return hy.sum([np.radians(a) * wave(angle(*rest)) for a, *rest in zip(*terms, strict=True)])

    longitude = angle(218.32, 481267.881 - almanac.PRECESSION) + waves(almanac.LONGITUDE, hy.sin)
    latitude = waves(almanac.LATITUDE, hy.sin)
    distance = c.EARTH_RADIUS / hy.sin(np.radians(0.9508) + waves(almanac.PARALLAX, hy.cos))
    flat = distance * hy.cos(latitude)
    z = distance * hy.sin(latitude)
    y = flat * hy.sin(longitude)
    cos = np.cos(c.OBLIQUITY)
    sin = np.sin(c.OBLIQUITY)
    return [flat * hy.cos(longitude), cos * y - sin * z, sin * y + cos * z]


def equations(epoch: float, ship: ft.Ship | None = None) -> list[Any]:
    """A coast, or with a `ship` a burn along the first three parameters."""

    def pull(gm: float, vector: list[Any]) -> list[Any]:
        strength = -gm * hy.sum([x * x for x in vector]) ** -1.5
        return [strength * x for x in vector]

    body = moon(epoch)
    apart = [x - m for x, m in zip(R, body, strict=True)]
    terms = [pull(c.GM_EARTH, R), pull(c.GM_MOON, apart), pull(c.GM_MOON, body)]
    if ship is not None:
        terms.append([1e-3 * float(ship.thrust) * hy.par[k] / MASS for k in range(3)])
    rates = [*V, *(hy.sum(list(parts)) for parts in zip(*terms, strict=True))]
    burning = [] if ship is None else [(MASS, hy.expression(-float(ship.mass_flow)))]
    return [*zip([*R, *V], rates, strict=True), *burning]


def in_field(degree: int) -> list[Any]:
    """A coast in heyoka's own EGM2008, on an Earth that only spins, which is the least work."""
    cos, sin = (wave(c.EARTH_SPIN * hy.time) for wave in (hy.cos, hy.sin))
    fixed = [cos * R[0] + sin * R[1], cos * R[1] - sin * R[0], R[2]]
    x, y, z = hy.model.egm2008_acc(fixed, degree, degree, mu=398600.4415, a=6378.1363)
    return list(zip([*R, *V], [*V, cos * x - sin * y, sin * x + cos * y, z], strict=True))


class Flyer:
    """A heyoka integrator that starts afresh on each call. `wrt` makes it variational."""

    def __init__(
        self,
        system: list[Any],
        wrt: Any = None,
        tolerance: float = TOLERANCE,
        compact: bool = False,
    ) -> None:
        self.size = len(system)
        full = system if wrt is None else hy.var_ode_sys(system, wrt)
        self.integrator = hy.taylor_adaptive(
            full, [1.0] * self.size, tol=tolerance, compact_mode=compact
        )
        self.identity = self.integrator.state[self.size :].copy()

    def __call__(self, t: float, y: np.ndarray, duration: float) -> tuple[np.ndarray, np.ndarray]:
        """The state after `duration`, and its Jacobian."""
        integrator = self.integrator
        integrator.time = t
        integrator.state[: self.size] = y
        integrator.state[self.size :] = self.identity
        integrator.propagate_until(t + duration)
        state = integrator.state
        return state[: self.size].copy(), state[self.size :].reshape(self.size, -1).copy()


class Baseline:
    """One window from LEO to GEO, as a careful user would write it: a Hohmann guess at the best
    node, exact Jacobians from the variational equations, and SciPy's SLSQP on scaled unknowns."""

    SCALE = np.array([100.0, *[100.0] * 3, 1000.0, *[100.0] * 3])  # s: start, burn, coast, burn
    RESIDUAL = np.repeat([1e-3, 10.0], 3)

    def __init__(self, ship: ft.Ship, node_time: float) -> None:
        self.ship = ship
        self.epoch = node_time
        self.coast = Flyer(equations(node_time), hy.var_args.vars)
        self.burn = Flyer(equations(node_time, ship), hy.var_args.vars | hy.var_args.params)
        stations = ft.station("leo"), ft.station("geo")
        self.orbits = [np.asarray(station.state(node_time, ft.Model()).y) for station in stations]
        self.guess = self._hohmann() / self.SCALE
        self._last: Any = None, None

    def solve(self) -> float:
        """km/s."""
        found = minimize(
            lambda x: np.linalg.norm(x[1:4]) + np.linalg.norm(x[5:]),
            self.guess,
            jac=lambda x: np.r_[
                0, x[1:4] / np.linalg.norm(x[1:4]), 0, x[5:] / np.linalg.norm(x[5:])
            ],
            method="SLSQP",
            constraints={
                "type": "eq",
                "fun": lambda x: self._residuals(x)[0],
                "jac": lambda x: self._residuals(x)[1],
            },
            options={"ftol": 1e-7, "maxiter": 200},
        )
        assert found.success, found.message
        mass = float(self.ship.full_mass)
        return float(self.ship.exhaust_speed) * np.log(
            mass / (mass - 100 * found.fun * float(self.ship.mass_flow))
        )

    def _hohmann(self) -> np.ndarray:
        leo, geo = self.orbits
        radii = np.linalg.norm([leo[:3], geo[:3]], axis=1)
        turn = np.radians(51.6)
        transfer = ft.hohmann(c.GM_EARTH, *radii, turn)
        line = leo[:3] / radii[0]
        ahead = leo[3:] / np.linalg.norm(leo[3:])
        tilt = float(transfer.plane_change[0]) * -np.sign(leo[5])
        ahead = np.cos(tilt) * ahead + np.sin(tilt) * np.cross(line, ahead) * np.sign(
            np.cross(line, ahead)[2]
        )
        momentum = np.sqrt(2 * c.GM_EARTH * radii.prod() / radii.sum())
        circular = np.sqrt(c.GM_EARTH / radii[1]) * np.cross([0, 0, 1], -line)
        changes = momentum / radii[0] * ahead - leo[3:], circular + momentum / radii[1] * ahead
        mass = self.ship.full_mass
        burns = []
        delays = []
        for change in changes:
            dv = np.linalg.norm(change)
            burns.append(change / dv * float(ft.burn_duration(dv, mass, self.ship)))
            delays.append(float(ft.centroid_delay(dv, mass, self.ship)))
            mass = mass - ft.propellant_for(dv, mass, self.ship)
        coast = float(transfer.tof) + delays[0] - np.linalg.norm(burns[0]) - delays[1]
        return np.r_[-delays[0], burns[0], coast, burns[1]]

    def _station(self, k: int, t: float) -> tuple[np.ndarray, np.ndarray]:
        """A circular orbit's state and its rate."""
        r, v = self.orbits[k].reshape(2, 3)
        rate = np.sqrt(v @ v / (r @ r))
        cos, sin = np.cos(rate * t), np.sin(rate * t)
        r, v = cos * r + sin / rate * v, cos * v - sin * rate * r
        return np.concatenate([r, v]), np.concatenate([v, -(rate**2) * r])

    def _residuals(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scaled miss at the target and its Jacobian, cached for the last `scaled`."""
        if self._last[0] == scaled.tobytes():
            return self._last[1]
        x = scaled * self.SCALE
        thrust = 1e-3 * float(self.ship.thrust)
        flow = float(self.ship.mass_flow)
        t = x[0]
        slopes = np.zeros((7, 8))
        clock = np.eye(8)[0]
        y, slopes[:6, 0] = self._station(0, t)
        y = np.append(y, self.ship.full_mass)
        for columns in (slice(1, 4), slice(4, 5), slice(5, 8)):
            length = np.linalg.norm(x[columns])
            along = x[columns] / length
            longer = np.zeros(8)
            longer[columns] = along
            if along.size == 3:
                self.burn.integrator.pars[:] = along
                y, jacobian = self.burn(t, y, length)
                slopes = jacobian[:, :7] @ slopes
                slopes[:, columns] += (
                    jacobian[:, 7:] @ (np.eye(3) - np.outer(along, along)) / length
                )
                acceleration = thrust / y[6] * along
                mass_rate = -flow
            else:
                y[:6], jacobian = self.coast(t, y[:6], length)
                slopes[:6] = jacobian @ slopes[:6]
                acceleration = 0.0
                mass_rate = 0.0
            # The Moon's share of these rates, a part in 10⁵, is left out of the Jacobian.
            gravity = -c.GM_EARTH * y[:3] / np.linalg.norm(y[:3]) ** 3
            slopes += np.outer(
                np.concatenate([y[3:6], gravity + acceleration, [mass_rate]]), longer
            )
            t, clock = t + length, clock + longer
        aim, aim_rate = self._station(1, t)
        jacobian = (slopes[:6] - np.outer(aim_rate, clock)) * self.SCALE * self.RESIDUAL[:, None]
        self._last = scaled.tobytes(), ((y[:6] - aim) * self.RESIDUAL, jacobian)
        return self._last[1]
