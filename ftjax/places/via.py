"""What a journey may do on its way: dock at a stop, or pass the Moon."""

import dataclasses
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ftjax.core.constants import MAX_WAIT
from ftjax.core.inputs import as_choice, as_items, as_number, is_traced
from ftjax.core.pytree import Printable
from ftjax.core.types import Scalar
from ftjax.places.given import PLACES, AnyPlace

HIGHEST = 30_000.0  # km, above which the Earth's tide is a tenth of the Moon's pull


class Stop(Printable):
    """A `place` in `via` at which to dock, and to `stay` for at least so many seconds.

    The ship will `unload` so many kg of its cargo there.
    """

    place: Any
    stay: Scalar
    unload: Scalar

    def __init__(self, place: AnyPlace, stay: Scalar = 0.0, unload: Scalar = 0.0) -> None:
        if not isinstance(place, AnyPlace):
            raise ValueError(f"place is {place!r:.80}. Give {PLACES}.")
        self.place = place
        self.stay = as_number("stay", stay, "s", least="zero")
        if not is_traced(self.stay) and (self.stay.ndim or self.stay > MAX_WAIT):
            raise ValueError(f"stay is {self.stay} s. Give one duration of at most 400 days.")
        self.unload = as_number("unload", unload, "kg", least="zero")


@dataclasses.dataclass(frozen=True, init=False)
class Flyby:
    """In `via`: pass the Moon without ending the leg, with a burn there if that is cheaper.

    `altitude` is the km of the closest approach: the least and the greatest, or one number.
    """

    body: str
    altitude: tuple[float, float]

    def __init__(self, body: str = "moon", altitude: Any = (0.0, HIGHEST)) -> None:
        body = as_choice("body", body, ["moon"])
        given = as_number("altitude", altitude, "km")
        if is_traced(given) or given.shape not in ((), (2,)):
            raise ValueError(
                f"altitude is {altitude!r:.80}. Give (low, high) or one number, in km."
            )
        low, high = np.broadcast_to(given, 2).tolist()
        if not 0 <= low <= high <= HIGHEST:
            raise ValueError(
                f"altitude is from {low:g} to {high:g} km. Give the lower first, and both from 0 "
                f"to {HIGHEST:,.0f} km."
            )
        vars(self).update(body=body, altitude=(low, high))


Via: TypeAlias = Sequence[AnyPlace | Stop | Flyby]


def stops_and_flybys(via: Via) -> tuple[list[Stop], list[Flyby | None]]:
    """The stops in `via`, and for each leg the flyby that it makes, if any."""
    stops, flybys = list[Stop](), list[Flyby | None]([None])
    for item in as_items("via", via, Stop | Flyby | AnyPlace, f"{PLACES}, a Stop or a Flyby"):
        if not isinstance(item, Flyby):
            stops.append(item if isinstance(item, Stop) else Stop(item))
            flybys.append(None)
        elif flybys[-1] is None:
            flybys[-1] = item
        else:
            raise ValueError("via has two flybys in a row. Ask for at most one on each leg.")
    return stops, flybys
