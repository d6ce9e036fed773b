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
EARTH_SPIN = 7.292115e-5
OBLIQUITY = math.radians(23.439291)
AU = 149597870.7
LIGHT_SPEED = 299792.458
G0 = 9.80665e-3

MOON_DISTANCE = 384400.0
MOON_SPHERE = 66183.0  # Laplace's sphere of influence
L1_GAMMA = 0.1509342834  # L1's distance from the Moon, as a share of the Earth-Moon distance

BODIES = ("earth", "moon")
RADIUS = {"earth": EARTH_RADIUS, "moon": MOON_RADIUS}

DOCK_DISTANCE = 2.0
DOCK_SPEED = 0.005
EARTH_FLOOR = 100.0
MOON_FLOOR = 10.0
