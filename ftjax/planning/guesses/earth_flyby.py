"""Between two ends near the Earth, by a flyby of the Moon: a free return, or a plane change."""

from collections.abc import Iterator

import numpy as np

from ftjax.planning.guesses.fan import Assisted, earth_ends, passing
from ftjax.planning.guesses.flyby_legs import (
    SAVED,
    SHORTEST,
    STEP,
    earth_legs,
    flybys_between,
    with_useful_burns,
)
from ftjax.planning.request import Request
from ftjax.planning.routes import Routes


class EarthFlyby(Assisted):
    """The best pair of conic legs for each date of a flyby."""

    flyby = True

    def fits(self, request: Request) -> bool:
        shortest = 1.5 * SHORTEST - 2 * SAVED if request.flyby else 2.5 * SHORTEST
        return earth_ends(request) == 2 and request.limits.max_flight > shortest

    def propose(self, request: Request) -> Iterator[Routes]:
        earliest, latest, max_flight, arrive_by = request.limits
        longest = max_flight - SHORTEST + 2 * SAVED
        dates = np.arange(earliest + STEP, min(latest + longest, arrive_by - SHORTEST), STEP)
        if not dates.size:
            return
        out = earth_legs(request, dates, 1, longest)
        back = earth_legs(request, dates, -1, longest)
        flybys = flybys_between(request, out.excess[:, :, None], back.excess[:, None])
        cost = out.cost[:, :, None] + back.cost[:, None] + flybys.cost
        in_time = back.t[:, None] - out.t[:, :, None] < max_flight + 2 * SAVED
        cost = np.where(np.isfinite(cost) & in_time, cost, np.inf)

        days = np.arange(dates.size)
        first, last = np.divmod(cost.reshape(dates.size, -1).argmin(axis=1), cost.shape[2])
        best = (days, first, last)
        flyby = passing(dates, *(field[best] for field in flybys[:3]))
        routes = out.routes[out.at[days, first]].then(flyby).then(back.routes[back.at[days, last]])
        yield with_useful_burns(request, routes.replace(cost=cost[best])[np.isfinite(cost[best])])
