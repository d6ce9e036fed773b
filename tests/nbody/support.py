import numpy as np
import pytest

from ftjax import nbody
from ftjax.twobody.kepler import kepler

YEAR = 365.25 * 86400
TURN = 2 * np.pi

# orbitr's chaotic triple, in metres.
TRIPLE = {
    "masses": [1e30, 1e30, 1e30],
    "r": np.array([[1e11, 0, 0], [-5e10, 8.66e10, 0], [-5e10, -8.66e10, 0]]),
    "v": np.array([[0, 15000, 0], [-12990, -7500, 0], [14000, -8000, 0]]),
}


def approx(wanted, **tolerance):
    """`pytest.approx`, which cannot take a JAX array."""
    return pytest.approx(float(wanted), **tolerance)


def binary(e, **options):
    """Two bodies at apoapsis, with G × their mass = a = 1, so that an orbit takes 2π."""
    r, v = np.array([1 + e, 0, 0]), np.sqrt((1 - e) / (1 + e)) * np.array([0, 0.8, 0.6])
    return nbody.System([0.75, 0.25], [-0.25 * r, 0.75 * r], [-0.25 * v, 0.75 * v], G=1, **options)


def planets(count):
    """A star and `count` - 1 planets on inclined, nearly circular orbits, with G = 1."""
    k = np.arange(count)
    a, phase = 0.5 + 0.5 * k, 2.0 * k
    r = a[:, None] * np.stack([np.cos(phase), np.sin(phase), 0.05 * np.cos(k)], axis=1)
    v = np.stack([-np.sin(phase), np.cos(phase), 0.05 * np.sin(k)], axis=1) / np.sqrt(a)[:, None]
    r[0] = v[0] = 0
    return np.where(k == 0, 1.0, 1e-3), r, v


def kepler_miss(run):
    """How far a `binary` run ends from Kepler's solution."""
    r, v = (np.diff(x, axis=1)[:, 0] for x in (run.r, run.v))
    return np.linalg.norm(r[-1] - kepler(1.0, r[0], v[0], run.t[-1] - run.t[0])[0])


def energy_error(run):
    energy = np.asarray(run.energy)
    return energy / energy[0] - 1
