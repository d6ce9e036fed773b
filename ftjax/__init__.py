"""ftjax: a differentiable Earth–Moon trajectory optimiser.

Units are km, km/s, s, kg and radians, with thrust in N. Importing it turns on JAX's float64.
"""

from ftjax import cr3bp, nbody, plot
from ftjax.analysis.front import Front, pareto_front
from ftjax.analysis.porkchop import Porkchop, porkchop
from ftjax.analysis.sweep import sweep_ships
from ftjax.analysis.windows import Windows, search_windows
from ftjax.core.records import Burn, Ship, State
from ftjax.core.status import Status
from ftjax.core.time import to_iso, to_seconds
from ftjax.dispersion.disperse import disperse
from ftjax.dispersion.keeping import StationKeeping, station_keeping
from ftjax.dispersion.result import Dispersion
from ftjax.flight.propagate import Flight, propagate, propagate_many
from ftjax.forces.drag import Drag
from ftjax.forces.field import GravityField
from ftjax.forces.force import Force, Sky
from ftjax.forces.model import Floors, Model
from ftjax.forces.radiation import RadiationPressure
from ftjax.forces.relativity import Relativity
from ftjax.impulsive.estimate import estimate
from ftjax.io.export.ccsds import write_oem, write_opm
from ftjax.io.export.csv import write_csv
from ftjax.io.read import read_state, read_states
from ftjax.io.read_burns import read_burns
from ftjax.io.read_conjunction import read_conjunction
from ftjax.io.read_track import read_track
from ftjax.io.scenario.load import Scenario, load_scenario
from ftjax.mission.design import optimise_design
from ftjax.mission.flight import fly
from ftjax.mission.from_burns import plan_from_burns
from ftjax.mission.load import load_flight, load_plan
from ftjax.mission.plan import Plan
from ftjax.mission.planner import plan
from ftjax.mission.sight import contacts, eclipses, sunlight
from ftjax.numerics.optimise.least_squares import levenberg_marquardt
from ftjax.operations.avoid import Avoidances, avoid, sweep_avoidance
from ftjax.operations.conjunction import Conjunction
from ftjax.operations.maintain import maintain
from ftjax.places.body_fixed import BodyFixed
from ftjax.places.catalogue import station
from ftjax.places.entry import Entry
from ftjax.places.escape import Escape
from ftjax.places.launch import Launch
from ftjax.places.offset import Offset
from ftjax.places.orbits.orbit import Orbit
from ftjax.places.orbits.slot import geo_slot
from ftjax.places.orbits.sun_synchronous import sun_synchronous
from ftjax.places.periodic.tracks import dro, halo, nrho
from ftjax.places.site import Site
from ftjax.places.station import body_state
from ftjax.places.tracks.track import Track
from ftjax.places.via import Flyby, Stop
from ftjax.plans.sight import InView, MaxEclipse
from ftjax.plot.report.write import write_report
from ftjax.replay.burn_sheet import BurnSheet
from ftjax.replay.sight.tables import Contacts, Eclipses
from ftjax.runtime.cache import use_cache
from ftjax.sensitivity.gradients import differentiable, sensitivities
from ftjax.sensitivity.primer import primer
from ftjax.sensitivity.shooting import shooting
from ftjax.targeting.two_burn.transfer import transfer
from ftjax.twobody.bplane import b_plane
from ftjax.twobody.elements import Elements, elements_from_state, state_from_elements
from ftjax.twobody.equinoctial import Equinoctial, equinoctial_from_state, state_from_equinoctial
from ftjax.twobody.kepler import kepler
from ftjax.twobody.lambert import lambert
from ftjax.twobody.rocket import burn_duration, burn_dv, centroid_delay, propellant_for
from ftjax.twobody.transfers import bielliptic, hohmann

__version__ = "0.2.0"

__all__ = [
    "Avoidances",
    "BodyFixed",
    "Burn",
    "BurnSheet",
    "Conjunction",
    "Contacts",
    "Dispersion",
    "Drag",
    "Eclipses",
    "Elements",
    "Entry",
    "Equinoctial",
    "Escape",
    "Flight",
    "Floors",
    "Flyby",
    "Force",
    "Front",
    "GravityField",
    "InView",
    "Launch",
    "MaxEclipse",
    "Model",
    "Offset",
    "Orbit",
    "Plan",
    "Porkchop",
    "RadiationPressure",
    "Relativity",
    "Scenario",
    "Ship",
    "Site",
    "Sky",
    "State",
    "StationKeeping",
    "Status",
    "Stop",
    "Track",
    "Windows",
    "avoid",
    "b_plane",
    "bielliptic",
    "body_state",
    "burn_duration",
    "burn_dv",
    "centroid_delay",
    "contacts",
    "cr3bp",
    "differentiable",
    "disperse",
    "dro",
    "eclipses",
    "elements_from_state",
    "equinoctial_from_state",
    "estimate",
    "fly",
    "geo_slot",
    "halo",
    "hohmann",
    "kepler",
    "lambert",
    "levenberg_marquardt",
    "load_flight",
    "load_plan",
    "load_scenario",
    "maintain",
    "nbody",
    "nrho",
    "optimise_design",
    "pareto_front",
    "plan",
    "plan_from_burns",
    "plot",
    "porkchop",
    "primer",
    "propagate",
    "propagate_many",
    "propellant_for",
    "read_burns",
    "read_conjunction",
    "read_state",
    "read_states",
    "read_track",
    "search_windows",
    "sensitivities",
    "shooting",
    "state_from_elements",
    "state_from_equinoctial",
    "station",
    "station_keeping",
    "sun_synchronous",
    "sunlight",
    "sweep_avoidance",
    "sweep_ships",
    "to_iso",
    "to_seconds",
    "transfer",
    "use_cache",
    "write_csv",
    "write_oem",
    "write_opm",
    "write_report",
]
