"""A state in spherical coordinates, which turn an orbit about its body and keep its shape."""

from typing import Any

from ftjax.core.types import Rows, Scalar, Vector


def spherical_state(xp: Any, axes: Rows, coordinates: Any) -> tuple[Vector, Vector]:
    """km and km/s from a body, about some `axes` (outward, transverse and normal).

    `coordinates` are three rotations of the axes (along the orbit, out of its plane, and about the
    radius) and the flight-path angle, in radians; then the radius and the speed.
    """
    radial, transverse, normal = axes
    along_track, cross_track, heading, flight_path, radius, speed = coordinates

    def turned(one: Vector, other: Vector, angle: Scalar) -> tuple[Vector, Vector]:
        cos, sin = xp.cos(angle), xp.sin(angle)
        return cos * one + sin * other, cos * other - sin * one

    radial, transverse = turned(radial, transverse, along_track)
    radial, normal = turned(radial, normal, cross_track)
    return radius * radial, speed * turned(
        turned(transverse, normal, heading)[0], radial, flight_path
    )[0]
