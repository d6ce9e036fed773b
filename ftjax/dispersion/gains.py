"""The cheapest feedback from any stage, near a reference: a Riccati sweep in square-root form.

Costs are km/s, and each is half the square of some rows times the control and the deviation from
the reference. Plain Riccati matrices would lose every digit on a ballistic route.
"""

from typing import NamedTuple

import numpy as np

from ftjax.core.constants import GM_EARTH, MOON_DISTANCE
from ftjax.core.types import Scalar
from ftjax.core.vectors import norm, unit
from ftjax.dispersion.reference import ReferenceTrajectory
from ftjax.dispersion.stages import CLOCK, CONTROL, DV, STATE, WAIT, R

# The rows of a stage's cost, after those of its Δv.
_AWAY = slice(3, 6)  # for the deviation from the reference
_LATE = 6  # for being late
_LENGTH = 7  # for the stage's length
_NO_WAIT = 8  # for a wait on a stage that cannot have one
FLOOR = 9  # for its clearance
COSTS = 10  # how many rows there are
CURVATURE = slice(3, 8)

_CURVED = 0.1  # the share of gravity's greatest second-order cost that a deviation is charged
_TURNS = 10.0  # radians over which that cost adds up, before later revolutions cancel it
_STRETCH = 0.01  # km/s for doubling a stage's length, which keeps every length positive


class Gains(NamedTuple):
    """For each stage: the `feedback` from a deviation to the control, and what a sweep needs.

    The cost from a stage on is half the square of its `roots` times the deviation, plus an offset.
    `passes` takes the next stage's offset to the control's and to its own. `inverses` are those of
    the roots of the controls' Hessians. `biases` add to what is passed, for a cost that is least
    off the reference. Any may have an axis of designs after the stages.
    """

    feedback: np.ndarray
    roots: np.ndarray
    passes: np.ndarray
    inverses: np.ndarray
    biases: np.ndarray


def sweep(
    transitions: np.ndarray, costs: np.ndarray, last: np.ndarray, aims: Scalar = 0.0
) -> Gains:
    """The gains for each stage's rows of `costs`, and for the `last` rows at the end.

    Each `FLOOR` row is measured from its number in `aims`.
    """
    root = np.concatenate([last, np.zeros((*last.shape[:-2], STATE - last.shape[-2], STATE))], -2)
    roots = [root]
    tops = []
    passes = []
    for transition, rows in zip(transitions[::-1], costs[::-1], strict=True):
        q, r = np.linalg.qr(np.concatenate([roots[-1] @ transition, rows], axis=-2))
        roots.append(r[..., CONTROL:, CONTROL:])
        tops.append(r[..., :CONTROL, :])
        passes.append(q)
    top, q = np.array(tops[::-1]), np.array(passes[::-1])
    inverses = np.linalg.inv(top[..., :CONTROL])
    biases = -np.asarray(aims)[..., None] * q[..., STATE + FLOOR, :]
    return Gains(
        -inverses @ top[..., CONTROL:],
        np.array(roots[::-1]),
        q[..., :STATE, :].copy(),
        inverses,
        biases,
    )


def controlled(reference: ReferenceTrajectory, corrects: np.ndarray) -> np.ndarray:
    """The transitions, with zero columns for the controls that a stage lacks.

    `corrects` says which coasts begin with a correction, and may have an axis of designs after.
    """
    stages = reference.stages
    shape = len(reference), *[1] * (corrects.ndim - 1)
    columns = np.ones((*corrects.shape, 1, CONTROL + STATE))
    columns[..., 0, DV] = (corrects | (stages.burn >= 0).reshape(shape))[..., None]
    columns[..., 0, WAIT] = reference.stretches.reshape(shape)
    return reference.transitions.reshape(*shape, STATE, -1) * columns


def fixed_costs(reference: ReferenceTrajectory) -> np.ndarray:
    """The rows of each stage's cost, with those of its Δv left at zero.

    On an optimal reference the first-order costs cancel. The second-order ones come from gravity's
    curvature, by a primer vector that is no longer than one.
    """
    radius, tau, centre = reference.scales
    angles = reference.angles
    seconds = np.diff(reference.times)
    speed = radius / tau
    share = _CURVED * min(1.0, _TURNS / (np.minimum(angles, 1.0).sum() + 1e-9))
    weight = share * np.minimum(angles, 1.0)
    costs = np.zeros((len(reference), COSTS, CONTROL + STATE))

    costs[:, _AWAY] = np.sqrt(3 * weight * speed)[:, None, None] * strains(reference)
    # The Moon's own path curves, by this much of the ship's radius in a second squared.
    curve = centre.any(axis=1) * GM_EARTH / MOON_DISTANCE**2 / radius
    costs[:, _LATE, CONTROL + CLOCK] = np.sqrt(weight * speed * curve)

    longer = reference.transitions[:, CLOCK] - np.eye(CONTROL + STATE)[CONTROL + CLOCK]
    stretches = (reference.stages.burn < 0) | reference.stages.swing.any(axis=1)
    stiffness = share * speed / tau**2 + stretches * _STRETCH / np.maximum(seconds, 1.0) ** 2
    costs[:, _LENGTH] = np.sqrt(stiffness)[:, None] * longer
    costs[:, _NO_WAIT, WAIT] = ~reference.stretches
    return costs


def strains(reference: ReferenceTrajectory) -> np.ndarray:
    """Each stage's rows for the deviation from the reference, as a share of the ship's radius."""
    radius, _, centre = reference.scales
    rows = np.zeros((len(reference), 3, CONTROL + STATE))
    rows[..., CONTROL:][..., R] = np.eye(3)
    rows[..., CONTROL + CLOCK] = -centre
    return rows / radius[:, None, None]


def with_dv_costs(costs: np.ndarray, dv: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """`costs` for each design, whose burns change from `dv` by about their `spreads` (km/s).

    A burn costs √(Δv² + spread²). So a correction's weight is one over its own size, as in
    reweighted least squares, and a large burn pays only for being turned.
    """
    size = np.hypot(norm(dv)[:, None], spreads)[..., None, None]
    along = (unit(dv)[:, :, None] * unit(dv)[:, None, :])[:, None]
    every = np.repeat(costs[:, None], spreads.shape[1], axis=1)
    every[..., DV, DV] = (np.eye(3) - (1 - spreads[..., None, None] / size) * along) / np.sqrt(size)
    return every
