"""The forces of a model, written out from their formulae for SciPy to fly."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline

import ftjax as ft

EARTH_RADIUS, J2 = 6378.137, 1.08262668e-3


class Gravity:
    """A model's point masses and J2, from `t0` for so many `seconds`. Times count from `t0`."""

    def __init__(self, model, t0, seconds):
        self.model = model
        grid = np.arange(min(seconds, 0.0) - 600.0, max(seconds, 0.0) + 1200.0, 600.0)
        self.moon, self.sun = (
            CubicHermiteSpline(grid, body.r, body.v)
            for body in (ft.body_state(name, t0 + grid, model) for name in ("moon", "sun"))
        )

    def __call__(self, s, r):
        model, square = self.model, r @ r
        pull = -model.gm_earth * r / square**1.5
        if model.j2:
            size = 1.5 * J2 * model.gm_earth * EARTH_RADIUS**2 / square**2.5
            pull += size * r * (5 * r[2] ** 2 / square - np.array([1, 1, 3]))
        if model.moon:
            pull += _tide(model.gm_moon, self.moon(s), r)
        if model.sun:
            pull += _tide(model.gm_sun, self.sun(s), r)
        return pull

    def centre(self, body, s):
        """That body's position and velocity, as six numbers."""
        return np.r_[self.moon(s), self.moon(s, 1)] * (body == "moon")


def _tide(gm, body, r):
    apart = body - r
    return gm * (apart / (apart @ apart) ** 1.5 - body / (body @ body) ** 1.5)


def axes(r, v):
    """Prograde, radial and normal."""
    prograde, normal = v / np.linalg.norm(v), np.cross(r, v) / np.linalg.norm(np.cross(r, v))
    return np.array([prograde, np.cross(prograde, normal), normal])
