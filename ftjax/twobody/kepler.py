"""Kepler's problem for every conic, in the universal anomaly χ (Battin's U functions)."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from ftjax.core.inputs import as_float, as_vector
from ftjax.core.process import require_working_jax
from ftjax.core.types import Scalar, Vector
from ftjax.core.vectors import cross, dot
from ftjax.twobody.scalars import broadcasting, implicit_root, polynomial

_C2 = [(-1) ** k / math.factorial(2 * k + 2) for k in range(10)]
_C3 = [(-1) ** k / math.factorial(2 * k + 3) for k in range(10)]
_SERIES_LIMIT = 36.0  # of |z|; an ellipse stays under (π + 2)² once whole turns are taken out
_HALLEY_STEPS = 3  # the starter is within 16%, and each step cubes the error


def kepler(mu: Scalar, r: Vector, v: Vector, dt: Scalar) -> tuple[Vector, Vector]:
    """The position (km) and velocity (km/s) `dt` seconds later, about a point mass `mu` (km³/s²).

    Any conic, either sign of `dt` and any number of revolutions. A radial orbit rebounds from
    the centre, as the limit of thin ellipses does. Only an input that is no orbit (not finite,
    `r` zero, `mu` not positive) gives NaN.
    """
    require_working_jax()
    state = as_vector("r", r, "km"), as_vector("v", v, "km/s")
    return _kepler(as_float("mu", mu, "km³/s²"), *state, as_float("dt", dt, "s"))


@jax.jit
@broadcasting("(),(3),(3),()->(3),(3)")
def _kepler(mu: Scalar, r: Vector, v: Vector, dt: Scalar) -> tuple[Vector, Vector]:
    # Time is scaled by √μ, which takes μ out of every formula.
    root_mu = jnp.sqrt(mu)
    w = v / root_mu
    radius = jnp.sqrt(dot(r, r))
    sigma = dot(r, w)
    h = cross(r, w)
    alpha = 2 / radius - dot(w, w)  # 1/a
    tau = root_mu * dt
    turns = _whole_turns(alpha, tau)
    bound_alpha = jnp.where(turns == 0, 1.0, alpha)
    tau -= turns * 2 * jnp.pi / (bound_alpha * jnp.sqrt(bound_alpha))

    def residual(chi: Scalar) -> Scalar:
        u1, u2, u3 = _universal(alpha, chi)
        return radius * u1 + sigma * u2 + u3 - tau

    swept = _swept_anomaly(*lax.stop_gradient((radius, sigma, alpha, dot(h, h), tau)))
    u1, u2, u3 = _universal(alpha, implicit_root(residual, swept))
    r_new = (1 - u2 / radius) * r + (tau - u3) * w
    radius_new = jnp.sqrt(dot(r_new, r_new))
    return r_new, v - root_mu / radius_new * (u1 / radius * r + u2 * w)


def _whole_turns(alpha: Scalar, tau: Scalar) -> Scalar:
    """The nearest whole number of revolutions in the scaled time `tau`: none on an open orbit."""
    alpha = jnp.maximum(lax.stop_gradient(alpha), 0.0)
    return jnp.round(lax.stop_gradient(tau) * alpha * jnp.sqrt(alpha) / (2 * jnp.pi))


def _swept_anomaly(radius: Scalar, sigma: Scalar, alpha: Scalar, p: Scalar, tau: Scalar) -> Scalar:
    """The change of χ over the scaled time `tau`.

    Both ends are measured from periapsis, where Kepler's equation is qχ + eU₃ = τ. Its terms
    share a sign, so nothing cancels on the way in from far out on a hyperbola.
    """
    bound = alpha > 0
    k = jnp.sqrt(jnp.maximum(jnp.abs(alpha), 1e-60))
    e_cos, e_sin = 1 - alpha * radius, sigma * k
    e = jnp.sqrt(jnp.where(bound, e_cos**2 + e_sin**2, 1 - alpha * p))
    q = p / (1 + e)
    start = jnp.where(bound, jnp.arctan2(e_sin, e_cos), jnp.arcsinh(e_sin / e)) / k
    since_periapsis = q * start + e * _universal(alpha, start)[2] + tau
    turns = _whole_turns(alpha, since_periapsis)
    since_periapsis -= turns * 2 * jnp.pi / k**3
    span = jnp.abs(since_periapsis)

    # Start from Barker's cubic. On a hyperbola it overshoots, and one fixed-point pass corrects it.
    cube = 3 * span * jnp.sqrt(e) + jnp.sqrt(9 * span**2 * e + 8 * q**3)
    w = jnp.exp(jnp.log(cube) * (2 / 3))
    guess = 6 * span / (w + 2 * q + 4 * q**2 / w)
    guess = jnp.where(bound, guess, jnp.arcsinh(k * (k**2 * span + guess) / e) / k)

    def halley(_: int, chi: Scalar) -> Scalar:
        u1, u2, u3 = _universal(alpha, chi)
        error = q * chi + e * u3 - span
        slope = q + e * u2
        return chi - error * slope / (slope**2 - 0.5 * error * e * u1)

    end = lax.fori_loop(0, _HALLEY_STEPS, halley, guess)
    return jnp.sign(since_periapsis) * end + turns * 2 * jnp.pi / k - start


def _universal(alpha: Scalar, chi: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """U₁, U₂ and U₃: χⁿ times the Stumpff function cₙ of z = αχ²."""
    z = alpha * chi**2
    far = z < -_SERIES_LIMIT

    c2, c3 = stumpff(jnp.where(far, 0.0, z))
    angle = jnp.sqrt(jnp.where(far, -z, 1.0))
    grow = 0.5 * jnp.exp(angle)
    c2 = jnp.where(far, (grow + 0.25 / grow - 1) / angle**2, c2)
    c3 = jnp.where(far, (grow - 0.25 / grow - angle) / angle**3, c3)
    return chi * (1 - z * c3), chi**2 * c2, chi**3 * c3


def stumpff(z: Scalar) -> tuple[Scalar, Scalar]:
    """c₂ and c₃, exact to rounding where |z| is under 36."""
    # A series at a quarter of the angle, doubled twice, is smooth through the parabola, and
    # vectorises on a CPU where sine and cosine do not.
    small = z / 16
    c2, c3 = polynomial(_C2, small), polynomial(_C3, small)
    for part in (small, 4 * small):
        c2, c3 = 0.5 * (1 - part * c3) ** 2, 0.25 * (c2 + (1 - part * c2) * c3)
    return c2, c3
