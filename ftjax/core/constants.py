"""Physical constants and fixed limits, in km, s, kg and radians."""

import math

HOUR = 3600.0
DAY = 86400.0
CENTURY = 36525 * DAY

GM_EARTH = 398600.435436
GM_MOON = 4902.800066
GM_SUN = 132712440041.93938
EARTH_RADIUS = 6378.137
MOON_RADIUS = 1737.4
SUN_RADIUS = 695700.0
EARTH_J2 = 1.08262668e-3
EARTH_OBLATENESS = EARTH_J2 * EARTH_RADIUS**2
EARTH_SPIN = 7.292115e-5
OBLIQUITY = math.radians(23.439291)
AU = 149597870.7
LIGHT_SPEED = 299792.458
G0 = 9.80665e-3

MOON_DISTANCE = 384400.0
SIDEREAL_MONTH = 27.321661 * DAY
SYNODIC_MONTH = 29.530589 * DAY
SIDEREAL_YEAR = 365.256363 * DAY
EARTH_SPHERE = 1.5e6  # the Hill sphere, beyond which nothing orbits the Earth
MOON_SPHERE = 66183.0  # Laplace's sphere of influence
L1_GAMMA = 0.1509342834  # L1's distance from the Moon, as a share of the Earth-Moon distance

BODIES = ("earth", "moon")
RADIUS = {"earth": EARTH_RADIUS, "moon": MOON_RADIUS}

DOCK_DISTANCE = 2.0
DOCK_SPEED = 0.005
JUMP_DISTANCE = 1.0  # summed over all of a plan's nodes
JUMP_SPEED = 1e-5
EARTH_FLOOR = 150.0  # above the air that is dense enough to end a flight
MOON_FLOOR = 20.0  # over the highest ground, which is 11 km up
MAX_WAIT = 400 * DAY
MAX_FLIGHT = 400 * DAY
