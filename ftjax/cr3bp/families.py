"""The Lyapunov, halo and distant retrograde families: where each starts, and its members."""

import functools
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ftjax.core.inputs import as_choice, as_scalar
from ftjax.cr3bp.continuation import (
    IN_STATE,
    PERIOD,
    VY,
    Member,
    X,
    Z,
    continued,
    corrected,
    crossings,
    zero_between,
)
from ftjax.cr3bp.flow import rates
from ftjax.cr3bp.orbit import PeriodicOrbit
from ftjax.cr3bp.potential import (
    EARTH_MOON,
    as_mu,
    distances,
    hill_radius,
    libration_points,
    local_jacobi,
)

HALOS = tuple(f"{point} halo {side}" for point in ("L1", "L2") for side in ("north", "south"))
FAMILIES = "L1 Lyapunov", "L2 Lyapunov", "L3 Lyapunov", *HALOS, "DRO"

_SMALLEST_LYAPUNOV = 1e-5  # of the point's distance from the nearer body
_SMALLEST_DRO = 0.02  # Hill radii
_SAME = 1e-10  # a value this near a fold's or an end's is that member's
_OUT_OF_PLANE = np.ix_([2, 5], Z)


class Family(Sequence[PeriodicOrbit]):
    """The orbits of one family, in order from the smallest. `where` finds any between them."""

    def __init__(self, name: str, mu: float, members: Sequence[Member]) -> None:
        self.name = name
        self.mu = mu
        self._members = members
        self._with_folds = functools.cache(self._add_folds)

    def __repr__(self) -> str:
        periods = [member.unknowns[PERIOD] for member in self._members]
        return (
            f"<{self.name} family for mu = {self.mu:.6g}: {len(self)} orbits, "
            f"periods {min(periods):.4g} to {max(periods):.4g}>"
        )

    def __len__(self) -> int:
        return len(self._members)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._members[index]
        return list(map(self._orbit, chosen)) if isinstance(index, slice) else self._orbit(chosen)

    def where(
        self,
        *,
        period: float | None = None,
        jacobi: float | None = None,
        amplitude: float | None = None,
    ) -> list[PeriodicOrbit]:
        """Every orbit with this `period`, `jacobi` constant or `amplitude`. Give one of them.

        A family folds, so there may be several, in its own order. There may also be none.
        """
        named = {"period": period, "jacobi": jacobi, "amplitude": amplitude}
        given = {name: value for name, value in named.items() if value is not None}
        if len(given) != 1:
            raise ValueError(f"where has {given or 'nothing'}. Give period, jacobi or amplitude.")
        ((quantity, value),) = given.items()
        value = as_scalar(quantity, value, least="any" if quantity == "jacobi" else "positive")

        def excess(member: Member) -> float:
            over = self._measure(quantity, member)[0] - value
            return over * (abs(over) > 1e-3 * _SAME)

        members = self._with_folds(quantity)
        found = []
        signs = [np.sign(over) * (abs(over) > _SAME) for over in map(excess, members)]
        for k, member in enumerate(members):
            if k and signs[k - 1] * signs[k] < 0:
                found.append(zero_between(self.mu, members[k - 1], member, excess))
            elif not signs[k]:
                found.append(member)
        return list(map(self._orbit, found))

    def _orbit(self, member: Member) -> PeriodicOrbit:
        states = crossings(member.unknowns)
        if self.name.endswith("south"):
            states[:, 2] *= -1
        return PeriodicOrbit(self.name, self.mu, float(member.unknowns[PERIOD]), states)

    def _measure(self, quantity: str, member: Member) -> tuple[float, float]:
        """A quantity, and its rate along the family."""
        if quantity != "jacobi":
            k = PERIOD if quantity == "period" else Z[0] if self.name in HALOS else None
            if k is not None:
                return member.unknowns[k], member.tangent[k]
            return 0.5 * np.diff(member.unknowns[X])[0], 0.5 * np.diff(member.tangent[X])[0]
        slower = np.abs(member.unknowns[VY]).argmin()
        state, change = (crossings(vector)[slower] for vector in (member.unknowns, member.tangent))
        at_rest = rates(self.mu, state * [1, 1, 1, 0, 0, 0])
        gradient = 2 * np.append(at_rest[3:], -state[3:])
        return local_jacobi(self.mu, state), gradient[IN_STATE] @ change[IN_STATE]

    def _add_folds(self, quantity: str) -> list[Member]:
        """The members, and those at which a quantity turns back. Between two it is monotonic."""

        def rate(member: Member) -> float:
            return self._measure(quantity, member)[1]

        members = list(self._members[:2])
        # The rate is zero at a family's start, so its sign there is only rounding error.
        for one, other in pairwise(self._members[1:]):
            if rate(one) * rate(other) < 0:
                members.append(zero_between(self.mu, one, other, rate))
            members.append(other)
        return members


def family(name: str, mu: float = EARTH_MOON) -> Family:
    """A family of periodic orbits, by continuation from its smallest member.

    Args:
        name: "L1 Lyapunov", "L2 Lyapunov", "L3 Lyapunov", "L1 halo north", "L1 halo south",
            "L2 halo north", "L2 halo south" or "DRO".
        mu: The smaller body's share of the two masses.
    """
    name = as_choice("family", name, FAMILIES)
    mu = as_mu(mu)
    return _family(name, mu)


@functools.lru_cache(maxsize=32)
def _family(name: str, mu: float) -> Family:
    point = name[:2]
    if name.endswith("south"):
        return Family(name, mu, _family(f"{point} halo north", mu)._members)
    first = (
        _dro(mu) if name == "DRO" else _halo(mu, point) if name in HALOS else _lyapunov(mu, point)
    )
    return Family(name, mu, list(continued(mu, first)))


def _lyapunov(mu: float, point: str) -> Member:
    """A tiny orbit, from linear motion about the point (Szebehely, Theory of Orbits, ch. 5)."""
    x = libration_points(mu)[point][0] - (1 - mu)
    far, near = distances((x, 0.0, 0.0))
    c2 = (1 - mu) / far**3 + mu / near**3
    square = 0.5 * (2 - c2 + np.sqrt(9 * c2**2 - 8 * c2))
    speed = 0.5 * (square + 1 + 2 * c2)
    wider = min(far, near) * np.array([-1, 0, speed, 1, 0, -speed, 0])
    at_rest = np.array([x, 0, 0, x, 0, 0, 2 * np.pi / np.sqrt(square)])
    return _first(mu, at_rest + _SMALLEST_LYAPUNOV * wider, wider)


def _dro(mu: float) -> Member:
    """A small circular orbit, retrograde in the rotating frame."""
    radius = _SMALLEST_DRO * hill_radius(mu)
    rate = np.sqrt(mu / radius**3) + 1
    wider = np.array([-radius, 0, 0, radius, 0, 0, 0])
    return _first(
        mu, wider + np.array([0, 0, radius * rate, 0, 0, -radius * rate, 2 * np.pi / rate]), wider
    )


def _first(mu: float, guess: np.ndarray, wider: np.ndarray) -> Member:
    if (member := corrected(mu, guess, wider)) is None:
        raise ValueError(f"mu is {mu:g}, and the family's first orbit was not found. Give another.")
    return member


def _halo(mu: float, point: str) -> Member:
    """The Lyapunov orbit from which the northern halos branch, with its tangent out of plane."""

    def determinant(member: Member) -> float:
        return float(np.linalg.det(member.jacobian[_OUT_OF_PLANE]))

    planar: Iterator[Member] = continued(mu, _lyapunov(mu, point))
    pair = next(
        (two for two in pairwise(planar) if determinant(two[0]) * determinant(two[1]) < 0), None
    )
    if pair is None:
        raise ValueError(f"mu is {mu:g}, and no halo branches off about {point}. Give another.")
    branch = zero_between(mu, *pair, determinant)
    unknowns, jacobian = branch.unknowns, branch.jacobian
    lift = np.zeros(7)
    lift[Z] = np.linalg.svd(jacobian[_OUT_OF_PLANE])[2][-1]
    # A halo is named by the crossing that is farther from the smaller body, so that comes first.
    order = [3, 4, 5, 0, 1, 2, 6] if point == "L2" else list(range(7))
    lift = lift[order]
    return Member(unknowns[order], lift * np.sign(lift[Z[0]]), jacobian[:, order])
