"""Every family of routes. The quick ones come first, since their costs may rule a slow one out."""

from ftjax.planning.guesses.ballistic import Ballistic
from ftjax.planning.guesses.conic import Conics
from ftjax.planning.guesses.convex import Convex
from ftjax.planning.guesses.earth_flyby import EarthFlyby
from ftjax.planning.guesses.entry import ToEntry
from ftjax.planning.guesses.escape import Escaping
from ftjax.planning.guesses.family import RouteFamily
from ftjax.planning.guesses.injection import Injection
from ftjax.planning.guesses.landing import Landing
from ftjax.planning.guesses.lapping import Lapping
from ftjax.planning.guesses.lunar_flyby import DistantPass, LunarFlyby
from ftjax.planning.guesses.meeting import Meeting
from ftjax.planning.guesses.translunar.search import Translunar
from ftjax.planning.low_thrust.family import LowThrust

FAMILIES: list[RouteFamily] = [
    Conics(),
    Convex(),
    Injection(),
    Translunar(),
    ToEntry(),
    Landing(),
    Escaping(),
    EarthFlyby(),
    Ballistic(),
    Lapping(),
    LunarFlyby(),
    DistantPass(),
    Meeting(),
    LowThrust(),
]
