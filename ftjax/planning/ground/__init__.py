"""Ends on the ground: the orbits that stand for them, and routes from those to the real ends."""
