"""Constrained minimisation by Newton steps along the constraints (feasible-path SQP).

Levenberg–Marquardt restores the equalities after each step, and the inequalities enter each step's
quadratic program. `step` is a pure function of one `Search`: it takes the jets at the points that
it asked for, and asks for the next. So it does not depend on how or where they are evaluated.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ftjax.core.types import Count, Flag, Scalar
from ftjax.numerics.optimise.dense import blend, least_norm, length, product, times
from ftjax.numerics.optimise.descent import DampedDescent
from ftjax.numerics.optimise.norms import step_with_norms
from ftjax.numerics.optimise.search import FIRST_RADIUS, PACE_SPAN, Fallback, Iterate, Phase, Search
from ftjax.numerics.optimise.trust_region import Quadratic
from ftjax.runtime.idioms import once

BROKEN = 1e-8  # an inequality that is violated by more than this is broken
_AT_A_LIMIT = 5e-6  # and one with less slack than this binds
_LATER_RESTORATION = 7  # evaluations allowed to meet them again after a trial step

_MAX_RADIUS = 3.0  # of the trust region, in the scaled unknowns
_MIN_RADIUS = 1e-7  # the search stops when the trust region shrinks to this
_RESUMED, _LEAST_RESUMED = 0.1, 1e-3  # the radius to repair a last step in: a share of it, at least
_LEEWAY = 3e-3  # the residual that a step may leave while there is much to gain
_NOISE = 300.0  # tolerances within which a residual that stops shrinking is taken as met
_WELL_PREDICTED = 0.15  # a short step whose gain was predicted to this share needs no new Hessian
_MODEL_ERROR = 0.1  # of a step's length cubed. If that is negligible, a last step is not evaluated.
_CURVATURE = 3.0  # a curvature that the scaled equalities seldom exceed
_TRUSTED = 1e-3  # of the merit's error: about the cost that it adds by misplacing the optimum
_STUCK = 1e-6  # a residual that a singular Jacobian may leave to the last restoration
_HORIZON = 15.0  # iterations for which the cost is taken to go on falling at its present pace

# Newton's step would jump over a kink, so each length is a limit that stops it this far past.
_PAST_A_KINK = 0.01


class _Next(NamedTuple):
    """A restoration to begin at `x`, which holds the limits that bind at their `aims`."""

    x: Array
    aims: Array
    leeway: Scalar


def step(search: Search, evaluated: Array) -> Search:
    """The search after the point that it asked for has been `evaluated` to these jets.

    After probes, `evaluated` has a row for each probe, with the jet of the Lagrangian there.
    """
    probing = search.is_in(Phase.PROBING)
    search, ended = _restored(search, evaluated, ~probing)
    nothing = _Next(search.at.x, 0 * search.trust.multipliers, np.float64(0.0))
    search, proposed = lax.cond(
        probing | search.is_in(Phase.MODELLING),
        lambda: _modelled(search, evaluated[: search.at.x.size, 1:], probing),
        lambda: (search, nothing),
    )
    return _with_next_points(search, proposed, ended | probing)


def _restored(search: Search, jets: Array, restoring: Flag) -> tuple[Search, Flag]:
    """The search after one more evaluation of its restoration, and whether that has ended."""
    old, left, leeway = search.restoration
    tolerance = search.effort.residual
    # An optimum that is only to be closed keeps the limits that it is at.
    closes = (search.effort.iterations == 0) & (search.record.evaluations == 0)
    held = closes & search.slack & (jnp.abs(jets[:, 0]) < _AT_A_LIMIT)
    held &= held.sum() <= search.freedom
    aims = jnp.where(held, jets[:, 0].clip(min=0.0), old.linear.aims)
    # Probe results make no step, and the restoration before them is over.
    chosen = (old.linear.chosen | held) & restoring
    descent, better = old.tell(old.linear._replace(jets=jets, chosen=chosen, aims=aims))
    found = Iterate(descent.x, descent.linear.jets, descent.size, descent.trial - descent.x, False)
    size = found.size
    linear = descent.linear
    remaining = length(jnp.where(linear.chosen, found.values - linear.aims, 0.0))
    met = (size < tolerance) | ((size < _NOISE * tolerance) & (size > 0.5 * old.size))
    met |= (size < leeway) & (remaining + (found.step**2).sum() < 0.1 * size)
    ended = restoring & (met | (size == np.inf) | (left <= 1))
    search = search._replace(
        restoration=search.restoration._replace(descent=descent, left=left - 1),
        record=search.record._replace(evaluations=search.record.evaluations + search.ask.count),
        ask=search.ask._replace(better=restoring & better),
    )
    return _after_restoration(search, found._replace(met=met), ended), ended


def _after_restoration(search: Search, found: Iterate, ended: Flag) -> Search:
    """Accept or reject the point `found` by a restoration that has `ended`, and pick the phase."""
    at, trust, record = search.at, search.trust, search.record
    starting, trying = (ended & search.is_in(phase) for phase in (Phase.STARTING, Phase.TRYING))
    finishing = ended & ~starting & ~trying

    usable = found.met | (found.size < jnp.where(at.size < _STUCK, 2.0, 0.5) * at.size)
    gained = jnp.where(usable, trust.merit - _merit(search, found), -np.inf)
    # A loosely restored point may look cheaper than it is, and then no step would seem to gain.
    credited = jnp.minimum(gained + _merit_error(search), 0.5 * trust.expected)
    ratio = jnp.maximum(gained, credited) / trust.expected
    taken = length(trust.step)
    # After a poor step on an old Hessian, renew the Hessian before shrinking the radius.
    shrunk = jnp.where((ratio > 0.25) | ~trust.probed, trust.radius, 0.35 * taken)
    radius = jnp.where(ratio > 0.7, jnp.clip(2.5 * taken, trust.radius, _MAX_RADIUS), shrunk)
    predicted = (jnp.abs(ratio - 1) < _WELL_PREDICTED) & trust.probed & (taken < FIRST_RADIUS)

    moved = starting | (trying & (ratio > 0.01)) | (finishing & found.met)
    optimises = found.met & (search.effort.iterations > 0) & (search.freedom > 0)
    # Limits that conflict cannot all be held, and the equalities can still be met without them.
    retries = ~search.is_in(Phase.CLOSING) & ~found.met & trust.multipliers.any()
    retreats = retries & search.is_in(Phase.HOLDING) & search.fallback.exists
    # If its looseness hides all that there is to gain, a point must be restored in full.
    restarts = trying & ~moved & trust.probed & (_merit_error(search) > trust.expected)
    restarts &= at.size > search.effort.residual
    # The last step, which is taken on trust, may break a limit that curves.
    breaks = (search.slack & (found.values < -BROKEN)).any()
    resumes = finishing & found.met & breaks & record.optimal
    resumes &= record.iterations < search.effort.iterations
    radius = jnp.where(
        resumes,
        jnp.maximum(_RESUMED * taken, _LEAST_RESUMED),
        jnp.where(trying & ~restarts, radius, trust.radius),
    )
    phase = _first_of(
        (restarts, Phase.STARTING),
        (trying | (starting & optimises) | resumes, Phase.MODELLING),
        (starting, Phase.STOPPING),
        (finishing & retreats, Phase.RETREATING),
        (finishing & retries, Phase.CLOSING),
        (finishing, Phase.DONE),
        otherwise=search.phase,
    )
    met = jnp.where(starting | finishing, found.met, at.met)
    return search._replace(
        phase=phase,
        at=_select(moved, found, at)._replace(met=met),
        trust=trust._replace(
            radius=radius,
            predicted=jnp.where(trying, predicted, trust.predicted) | restarts | resumes,
            probed=trust.probed & ~moved,
        ),
        record=record._replace(
            iterations=record.iterations + (trying | resumes),
            optimal=record.optimal & ~search.is_in(Phase.RETREATING),
        ),
        ask=search.ask._replace(moved=moved),
    )


def _modelled(search: Search, gradients: Array, probing: Flag) -> tuple[Search, _Next]:
    """The search with a step proposed from its point, or with probes to measure the Hessian."""
    at = search.at
    trust = search.trust
    size = search.unknowns
    freedom = search.freedom
    jacobian = at.jets[:, 1:]
    rows = np.arange(len(at.jets))
    inverse, root = least_norm(jacobian, np.eye(rows.size), search.equal, 0.0, size)
    along = (np.arange(len(root)) < freedom)[:, None]
    basis = once(jnp.where(along, root, 0.0))
    # The norms' own curvature is known, so the probes leave it out.
    norms = search.norms
    weights = -jnp.where(search.slack, trust.multipliers, 0.0)
    weights = once(jnp.where(rows == 0, norms.count == 0, weights))
    duals = jnp.where(search.record.iterations > 0, trust.duals, jnp.divide(*norms.at(at.x)))
    of_equalities = times(inverse, blend(weights, jacobian) + blend(duals, norms.slopes))
    weights = once(weights - of_equalities)

    # Other terms share the norms' kinks, so the probes must see those kinks as rounded too.
    probe = search.effort.probe
    measured = (gradients - blend(weights, jacobian)[None]) * (norms.sharpness(at.x) / probe)[None]
    measured = jnp.where(along & jnp.isfinite(measured), measured, 0.0)
    curvature = jnp.where(probing, product(basis.T, measured, probing * freedom), trust.curvature)
    trust = trust._replace(
        curvature=curvature,
        probed=trust.probed | probing,
        sensitivity=jnp.abs(of_equalities).sum(),
    )
    ask = search.ask._replace(points=at.x[None] + probe * basis, weights=weights)
    search = search._replace(trust=trust, ask=ask)
    unmeasured = search._replace(phase=np.int32(Phase.PROBING))
    return lax.cond(
        trust.probed | trust.predicted,
        lambda: _proposed(search, basis),
        lambda: (unmeasured, _Next(at.x, 0 * weights, np.float64(0.0))),
    )


def _quadratic(search: Search, basis: Array) -> Quadratic:
    """The model along the equalities, in the `basis` of those directions."""
    at = search.at
    size = search.unknowns
    curvature = product(basis, search.trust.curvature, size)
    hessian = product(curvature, basis.T, size)
    slopes = product(at.jets[:, 1:], basis.T, size)
    return Quadratic(
        gradient=once((search.norms.count == 0) * slopes[0] + times(curvature, at.step)),
        hessian=once(0.5 * (hessian + hessian.T)),
        slack=at.values + jnp.where(search.lengths, _PAST_A_KINK * length(at.jets[:, 1:]), 0.0),
        normals=slopes,
        limits=search.slack | search.lengths,
        size=search.freedom,
    )


def _proposed(search: Search, basis: Array) -> tuple[Search, _Next]:
    """The search with a step to try, or else stopping."""
    at = search.at
    trust = search.trust
    record = search.record
    effort = search.effort
    model = _quadratic(search, basis)
    slopes = product(search.norms.slopes, basis.T, search.unknowns)
    norms = search.norms._replace(values=search.norms.at(at.x + at.step)[0], slopes=slopes)
    p, change, multipliers, duals = step_with_norms(
        model, norms, trust.radius, trust.multipliers > 0
    )
    aims = model.at(p)[1]
    # Powell's rule: each penalty stays above its multiplier, and forgets slowly.
    penalties = jnp.maximum(2 * multipliers, 0.5 * trust.penalties + multipliers)
    trust = trust._replace(
        multipliers=multipliers, duals=duals, penalties=penalties, step=blend(p, basis)
    )
    search = search._replace(trust=trust)
    merit = _merit(search, at)
    expected = _penalty(search, at.values) - _penalty(search, aims) - change

    kept = _keeps_the_limits(search)
    optimal = kept & (jnp.maximum(expected, _TRUSTED * _merit_error(search)) < effort.gain)
    # Repairing a broken limit seldom lowers the cost, so an infeasible point may give up too.
    cost = merit - _penalty(search, at.values)
    pace = jnp.maximum((record.costs[0] - cost) / PACE_SPAN, -change)
    promise = cost - _HORIZON * pace.clip(min=0.0)
    behind = promise > search.cost_bound
    goes_on = ~optimal & ~behind & (expected > 0) & (trust.radius > _MIN_RADIUS)
    goes_on &= record.iterations < effort.iterations
    # A step that is not evaluated may be wrong about a limit that has a kink.
    seen = kept & (~search.slack | (at.jets[:, 0] > -_STUCK)).all()
    fallback = _select(seen, Fallback(True, at.x + at.step, multipliers > 0), search.fallback)
    search = search._replace(
        phase=_first_of((goes_on, Phase.TRYING), otherwise=np.int32(Phase.STOPPING)),
        trust=trust._replace(merit=merit, expected=expected),
        fallback=fallback,
        record=record._replace(
            optimal=optimal,
            promise=jnp.where(behind, promise, np.inf),
            lowest=jnp.where(kept & (cost < record.lowest), cost, record.lowest),
            costs=jnp.append(record.costs[1:], cost),
        ),
    )
    leeway = jnp.minimum(0.05 * jnp.sqrt(expected / trust.sensitivity), _LEEWAY)
    return search, _Next(at.x + at.step + trust.step, aims, leeway)


def _with_next_points(search: Search, proposed: _Next, renewed: Flag) -> Search:
    """The search with its next points. If its phase was `renewed`, a restoration may begin."""
    at = search.at
    trust = search.trust
    stopping = search.is_in(Phase.STOPPING)
    square = (trust.step**2).sum()
    short = stopping & search.record.optimal & (_MODEL_ERROR * square**1.5 < search.effort.gain)
    last = once(at.step + jnp.where(short, trust.step, 0.0))
    # What is left of the residual after a step is of the order of its square.
    left = jnp.minimum(at.size, 100 * (last**2).sum()) + jnp.where(short, square, 0.0)
    loose = at.met & (left > search.effort.residual)
    outside = ~_keeps_the_limits(search) & search.fallback.exists
    phase = _first_of(
        (stopping & outside, Phase.RETREATING),
        (stopping & loose, Phase.HOLDING),
        (stopping, Phase.DONE),
        otherwise=search.phase,
    )
    search = search._replace(phase=once(phase), at=at._replace(step=last))

    trying = search.is_in(Phase.TRYING)
    probing = search.is_in(Phase.PROBING)
    retreating = search.is_in(Phase.RETREATING)
    fallback = search.fallback
    binding = jnp.where(retreating, fallback.bind, trust.multipliers > 0)
    binding &= search.slack & ~search.is_in(Phase.CLOSING) & ~search.is_in(Phase.STARTING)
    x = once(jnp.where(trying, proposed.x, jnp.where(retreating, fallback.x, at.x + last)))
    aims = jnp.where(trying, proposed.aims, ~retreating * at.values.clip(max=0))
    linear = search.restoration.descent.linear._replace(
        mobility=search.norms.mobility(x),
        chosen=search.equal | (binding & (binding.sum() <= search.freedom)),
        aims=jnp.where(search.slack, aims, 0.0),
    )
    fresh = search.restoration._replace(
        descent=DampedDescent.begin(x, linear),
        left=jnp.where(trying, _LATER_RESTORATION, search.effort.patience).astype(np.int32),
        leeway=jnp.where(trying, proposed.leeway, 0.0),
    )
    restoration = _select(renewed, fresh, search.restoration)
    count = jnp.where(probing, search.freedom, 1 - search.is_in(Phase.DONE)).astype(np.int32)
    points = jnp.where(probing, search.ask.points, restoration.descent.trial[None])
    return search._replace(
        restoration=restoration, ask=search.ask._replace(count=count, points=points)
    )


def _keeps_the_limits(search: Search) -> Flag:
    return (~search.slack | (search.at.values > -BROKEN)).all()


def _merit_error(search: Search) -> Scalar:
    """The merit's possible error, from extrapolating it linearly along the restoring step."""
    carried = length(search.at.step)
    return _CURVATURE * carried * (carried + search.trust.sensitivity * search.at.size)


def _merit(search: Search, point: Iterate) -> Scalar:
    """The cost, with a penalty on broken limits."""
    norms = search.norms
    values = point.values
    cost = jnp.where(norms.count > 0, norms.cost(point.x + point.step), values[0])
    return cost + _penalty(search, values)


def _penalty(search: Search, values: Array) -> Scalar:
    return jnp.where(search.slack, search.trust.penalties * jnp.maximum(-values, 0.0), 0.0).sum()


def _first_of(*cases: tuple[Flag, Phase], otherwise: Count) -> Count:
    for condition, phase in reversed(cases):
        otherwise = jnp.where(condition, np.int32(phase), otherwise)
    return otherwise


def _select(chosen: Flag, new: Any, old: Any) -> Any:
    chosen = once(chosen)
    return jax.tree.map(
        lambda one, other: one if one is other else jnp.where(chosen, one, other), new, old
    )
