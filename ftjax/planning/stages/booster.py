"""What the search knows of a booster: that its burn costs the ship nothing, up to its tank."""

import numpy as np

from ftjax.core.vectors import cross, dot, norm, unit
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes

_FULL = 0.995  # of the booster's Δv, which leaves a little for its burn's loss
_SEPARATION = 5.0  # seconds from its cut-off to the ship's own ignition


def boosted(routes: Routes) -> Routes:
    """`routes`, whose costs and promises leave out what a booster gives."""
    free = np.minimum(routes.sizes[:, 0], routes.cases.boost)
    return routes.replace(cost=routes.cost - free, promise=routes.promise - free)


def staged(request: Request, routes: Routes) -> Routes:
    """`routes`, in which the ship itself makes what a booster cannot of the first impulse."""
    share = _FULL * routes.cases.boost / routes.sizes[:, 0]
    short = routes.boosted[:, 0] & (share < 1) & (routes.count < request.max_impulses)
    if not short.any():
        return routes
    own, share = routes[short], share[short]
    own = own.impulses([0, *range(own.t.shape[1])]).replace(count=own.count + 1)
    own.after[:, 0] = own.before[:, 1] = (
        own.before[:, 0] + share[:, None] * (own.after - own.before)[:, 0]
    )
    gap = 0.5 * own.durations[:, :2].sum(axis=1) + _SEPARATION
    later = np.zeros(own.t.shape)
    later[:, :2] = np.column_stack([share - 1, share]) * gap[:, None]
    spin = cross(own.r[:, 0], own.after[:, 0]) / dot(own.r, own.r)[:, :1]
    own = own.turned(later, unit(spin), norm(spin)).replace(t=own.t + later)
    return routes.with_rows(np.flatnonzero(short), own)
