"""Whether a site on the ground sees a craft. It is traced, and any common axes will do."""

from ftjax.core.inputs import arrays_for
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import angle_between, dot, norm
from ftjax.frames.shadow import sine_of_radius

OTHER_BODY = {"earth": "moon", "moon": "earth"}  # which may stand between the two


def over_mask(line: Vector, up: Vector, mask: Scalar) -> Scalar:
    """km, which are positive if the `line` from a site to a craft is `mask` radians up.

    Unlike the elevation, it is concave about the top of a pass, so samples bound it.
    """
    return dot(line, up) - norm(line) * arrays_for(mask).sin(mask)


def clear_of(radius: Scalar, to_centre: Vector, to_site: Vector) -> Scalar:
    """About the radians by which a craft's line to a site misses a sphere of this `radius` (km)."""
    xp = arrays_for((radius, to_centre, to_site))
    sine = sine_of_radius(radius, to_centre)
    beside = angle_between(to_centre, to_site) - xp.arcsin(sine)
    beyond = norm(to_centre) * xp.sqrt(1 - sine**2) / norm(to_site) - 1
    return xp.maximum(beside, beyond)


def sight_margin(
    line: Vector, up: Vector, mask: Scalar, radius: Scalar, to_centre: Vector
) -> Scalar:
    """About the radians by which a craft is both `over_mask` and `clear_of` the other body."""
    margins = over_mask(line, up, mask) / norm(line), clear_of(radius, to_centre, -line)
    return arrays_for(margins).minimum(*margins)
