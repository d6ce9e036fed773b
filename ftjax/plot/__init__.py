"""Pictures, drawn with matplotlib, which the `plot` extra brings.

Each function draws on the axes that it is given, or on new ones, and returns them. Matplotlib is
imported only when one is called.
"""

from ftjax.plot.animation import animate
from ftjax.plot.cloud import dispersion
from ftjax.plot.ground import ground_track
from ftjax.plot.histories import altitude, mass, primer
from ftjax.plot.nbody import plot_orbits
from ftjax.plot.operations import box, encounter, lead_time
from ftjax.plot.paths import trajectory, trajectory_3d
from ftjax.plot.searches import pareto_front, porkchop, windows
from ftjax.plot.spirals import elements, steering
from ftjax.plot.summary import overview
from ftjax.plot.surface import descent, launch_period
from ftjax.plot.three_body import periodic_orbits
from ftjax.plot.timeline import timeline

__all__ = [
    "altitude",
    "animate",
    "box",
    "descent",
    "dispersion",
    "elements",
    "encounter",
    "ground_track",
    "launch_period",
    "lead_time",
    "mass",
    "overview",
    "pareto_front",
    "periodic_orbits",
    "plot_orbits",
    "porkchop",
    "primer",
    "steering",
    "timeline",
    "trajectory",
    "trajectory_3d",
    "windows",
]
