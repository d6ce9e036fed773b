"""Adding a burn where the primer vector says that one is missing."""

import numpy as np

from ftjax.core.vectors import unit
from ftjax.planning.guess import Guess
from ftjax.planning.primer import Primer, primer_of
from ftjax.planning.refine import fit
from ftjax.planning.settle import without_needless_burns
from ftjax.planning.tasks import Task, call
from ftjax.planning.verify import Docked, finish
from ftjax.planning.worth import TIE
from ftjax.replay.burn_frame import nearer_the_moon
from ftjax.targeting.solve import Rivals
from ftjax.targeting.transcription import Propagator

_PROMISING = 1.1  # a lower peak seldom saves what a burn must
_FIRST_SIZE = 0.01  # of the Δv
_MOST_ADDED = 2


def with_missing_burns(docked: Docked) -> Task[Docked]:
    """`docked`, or a leg with more burns that are worth having."""
    request = docked.request
    for _ in range(min(_MOST_ADDED, request.max_burns - docked.found.guess.burns)):
        primer = yield from call(_primers, docked)
        if not primer.peak > _PROMISING:
            break
        # A burn that fades again leaves a flat valley, so the leg as it is races against it.
        as_it_is = Rivals(margin=0.0, best=docked.dv)
        found = yield from fit(request, _with_burn_at_peak(docked, primer), rivals=as_it_is)
        if not found.worth < docked.found.worth - TIE:
            break
        found = yield from without_needless_burns(request, found)
        if not (better := (yield from finish(request, found))):
            break
        docked = better
    return docked


def _primers(setting: Propagator, legs: list[Docked]) -> list[Primer]:
    return [primer_of(setting, leg.propagation, leg.found.solution) for leg in legs]


def _with_burn_at_peak(docked: Docked, primer: Primer) -> Guess:
    peak = np.where(primer.coasting, primer.magnitude, 0.0).argmax()
    t, guess, origin = primer.t[peak], docked.found.guess, docked.request.origin
    lunar = nearer_the_moon(origin, t, primer.r[peak])
    r, v = np.array([primer.r[peak], primer.v[peak]]) - lunar * np.array(origin.moon(t))
    return guess.with_burn(t, _FIRST_SIZE * guess.total * unit(primer.vector[peak]), r, v, lunar)
