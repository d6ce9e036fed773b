"""Massive bodies that pull on each other: traced, batched and differentiable.

What it offers follows the roadmap of orbitr (github.com/DRosenman/orbitr).
"""

from ftjax.nbody.forces import Drag, Kick, Oblateness, Radiation, Relativity
from ftjax.nbody.run import Run
from ftjax.nbody.simulation import evolve, simulate
from ftjax.nbody.solar import solar_system
from ftjax.nbody.storage import load, save
from ftjax.nbody.system import G, System

__all__ = [
    "Drag",
    "G",
    "Kick",
    "Oblateness",
    "Radiation",
    "Relativity",
    "Run",
    "System",
    "evolve",
    "load",
    "save",
    "simulate",
    "solar_system",
]
