"""The two ways to start a run: from a system, or from bare arrays."""

from typing import Any

from ftjax.core.inputs import as_choice, is_traced
from ftjax.core.types import Scalar
from ftjax.nbody.checks import one_number
from ftjax.nbody.run import Run, launch, scheme_for
from ftjax.nbody.state import Accuracy
from ftjax.nbody.symplectic import WEIGHTS
from ftjax.nbody.system import G, System

METHODS = (*WEIGHTS, "adaptive_leapfrog", "dopri8")

_MOST_ETA = 0.5  # beyond it the rule for the symmetric step does not converge
_LEAST_RTOL = 1e-17


def simulate(
    masses: Any,
    r: Any,
    v: Any,
    duration: Scalar,
    step: Scalar,
    *,
    method: str = "verlet",
    G: Scalar = G,
    **options: Any,
) -> Run:
    """Fly point `masses` (kg) from `r` (km) and `v` (km/s), each (N, 3), starting at t = 0.

    Any other consistent units work with their own `G`. The rest is as for `evolve`.
    """
    return evolve(System(masses, r, v, G=G), duration, step, method=method, **options)


def evolve(
    system: System,
    duration: Scalar,
    step: Scalar,
    *,
    method: str = "verlet",
    samples: int | None = None,
    collisions: bool = True,
    between_steps: bool = False,
    particle_pairs: bool = True,
    eta: Scalar = 0.02,
    rtol: Scalar = 1e-13,
    max_steps: int = 10**8,
    progress: bool = True,
) -> Run:
    """Fly `system` for `duration` seconds, of either sign, in steps no longer than `step`.

    Args:
        method: "verlet", "yoshida4", "yoshida6" or "yoshida8", which take equal steps;
            "adaptive_leapfrog"; or "dopri8", the only one for `Drag` and `Relativity`.
        samples: how many evenly spaced states to keep, counting both ends. The default is one
            for each `step`, or the two ends alone if `duration` or `step` is traced.
        collisions: merge bodies whose radii touch.
        between_steps: with equal steps, look for closest approaches inside the steps too.
        particle_pairs: False skips the pairs of two massless particles, so that a step costs
            massive bodies × all bodies. Their closest approaches are then NaN.
        eta: the adaptive leapfrog's step, as a share of the quickest pair's timescale.
        rtol: Dopri8's error in a step, as a share of each pair's separation and speed.
        max_steps: an adaptive run fails with `Status.STEP_LIMIT` after this many.
        progress: show a bar on a terminal if the run is long and not traced.
    """
    if not isinstance(system, System):
        raise ValueError(f"system is a {type(system).__name__}. Give a System, or use simulate.")
    if not len(system):
        raise ValueError("The system has no bodies. Add one.")
    method = as_choice("method", method, METHODS)
    for force in system.forces:
        if force.needs_velocity and method != "dopri8":
            raise ValueError(
                f"method is {method!r}, which cannot take {type(force).__name__}, a force that "
                "depends on velocity. Use method='dopri8'."
            )
    duration = one_number("duration", duration, "s")
    step = one_number("step", step, "s", least="positive")
    collides = bool(collisions) and system.solid
    scheme = scheme_for(system, method, collides, bool(between_steps), bool(particle_pairs))
    return launch(
        scheme, system, duration, step, _accuracy(eta, rtol, max_steps), samples, progress
    )


def _accuracy(eta: Scalar, rtol: Scalar, max_steps: int) -> Accuracy:
    eta = one_number("eta", eta, least="positive")
    rtol = one_number("rtol", rtol, least="positive")
    if not is_traced(eta) and eta > _MOST_ETA:
        raise ValueError(f"eta is {eta:g}. Give at most {_MOST_ETA}.")
    if not is_traced(rtol) and not _LEAST_RTOL <= rtol < 1:
        raise ValueError(f"rtol is {rtol:g}. Give at least {_LEAST_RTOL}, and less than 1.")
    return Accuracy(eta, rtol, one_number("max_steps", max_steps, least="positive"))
