"""`Conjunction`: two craft at their closest approach, and how well each one's position is known."""

from typing import Any

import numpy as np

from ftjax.core.constants import GM_EARTH
from ftjax.core.inputs import arrays_for, as_number, as_record, is_traced
from ftjax.core.pytree import Printable
from ftjax.core.records import State
from ftjax.core.time import to_iso
from ftjax.core.types import Flag, Rows, Scalar
from ftjax.core.vectors import dot, norm, rtn_axes, unit
from ftjax.operations.encounter import Encounter

_SIGMAS = 5.0  # to either side, of the errors along the relative velocity
_BRIEF = 0.02  # of a revolution, over which paths are straight and errors steady
_TOGETHER = 1e-3  # seconds


class Conjunction(Printable):
    """Your `craft` and an `other`, as `State`s at one time near their closest approach.

    With a leading axis on the states or the covariances, it is many.

    Args:
        covariance, other_covariance: km² of each position, 3 × 3 in that craft's own outward,
            transverse and normal axes. The two errors are independent.
        radius: km between their centres at which they collide.
    """

    craft: State
    other: State
    covariance: Rows
    other_covariance: Rows
    radius: Scalar

    def __init__(
        self, craft: State, other: State, covariance: Any, other_covariance: Any, *, radius: Scalar
    ) -> None:
        self.craft, self.other = as_record("craft", craft, State), as_record("other", other, State)
        self.covariance = _as_covariance("covariance", covariance)
        self.other_covariance = _as_covariance("other_covariance", other_covariance)
        self.radius = as_number("radius", radius, "km", least="positive")
        if is_traced(self):
            return
        as_number(
            "a position or a velocity", np.r_[*map(np.ravel, (craft.r, craft.v, other.r, other.v))]
        )
        if not np.all(np.abs(craft.t - other.t) < _TOGETHER):
            raise ValueError("craft and other are at different times. Give both at the encounter.")
        if not np.all(self.speed > 0):
            raise ValueError("craft and other have one velocity, so they never pass each other.")
        variances = np.linalg.eigvalsh(np.nan_to_num(self.encounter().covariance))
        if not np.all(variances[..., 0] > 1e-14 * variances[..., 1]):
            raise ValueError(
                "The two covariances add up to one that is not positive across the relative "
                "velocity. Give each craft's real uncertainty, and a state that is in orbit."
            )

    @property
    def t(self) -> Scalar:
        """The time of its states."""
        return self.craft.t

    @property
    def speed(self) -> Scalar:
        """km/s of one craft past the other."""
        return norm(self.other.v - self.craft.v)

    @property
    def miss(self) -> Scalar:
        """km between them when they are closest."""
        return norm(self.encounter().miss)

    @property
    def probability(self) -> Scalar:
        """The two-dimensional integral, which is traced. It is the true one only if `brief`."""
        return arrays_for(self).exp(self.encounter().log_probability())

    @property
    def duration(self) -> Scalar:
        """The seconds in which they might touch."""
        along = unit(self.other.v - self.craft.v)
        variance = dot(along, dot(self.combined, along[..., None, :]))
        return 2 * (_SIGMAS * variance**0.5 + self.radius) / self.speed

    @property
    def brief(self) -> Flag:
        """Whether that is under 2% of a revolution, so that both paths are straight."""
        return self.duration < _BRIEF * 2 * np.pi * (norm(self.craft.r) ** 3 / GM_EARTH) ** 0.5

    @property
    def combined(self) -> Rows:
        """km² of the covariance of the relative position, in J2000."""
        one, other = (rtn_axes(state.r, state.v) for state in (self.craft, self.other))
        return one.mT @ self.covariance @ one + other.mT @ self.other_covariance @ other

    def encounter(self) -> Encounter:
        """As it looks along the relative velocity."""
        relative = self.other.r - self.craft.r, self.other.v - self.craft.v
        return Encounter.of(*relative, self.combined, self.radius)

    def __str__(self) -> str:
        if is_traced(self) or np.ndim(self.duration):
            return repr(self)
        passing = f"{1e3 * self.miss:,.1f} m apart at {self.speed:.4g} km/s"
        risk = f"The probability of collision is {self.probability:.3g}"
        risk = (
            f"{risk}, for a radius of {1e3 * self.radius:g} m."
            if self.brief
            else too_slow(self.duration)
        )
        return f"Conjunction at {to_iso(self.t)} UTC, {passing}. {risk}"


def too_slow(duration: float) -> str:
    """Why an encounter of so many seconds has no probability."""
    return (
        f"The encounter lasts {duration:,.0f} s, over {_BRIEF:.0%} of a revolution, which is too "
        "slow for the two-dimensional probability to be true. Assess it by Monte Carlo."
    )


def _as_covariance(name: str, value: Any) -> Rows:
    matrix = as_number(name, value, "km²")
    if matrix.shape[-2:] != (3, 3):
        raise ValueError(f"{name} has the shape {matrix.shape}. Give 3 × 3, of the position alone.")
    if not is_traced(matrix):
        rounding = 1e-6 * np.abs(matrix).max(axis=(-2, -1))  # a message has few figures
        skew = np.abs(matrix - matrix.mT).max(axis=(-2, -1))
        if np.any((skew > rounding) | (np.linalg.eigvalsh(matrix)[..., 0] < -1e-3 * rounding)):
            raise ValueError(
                f"{name} is not symmetric and positive. Check its signs and its order."
            )
    return matrix
