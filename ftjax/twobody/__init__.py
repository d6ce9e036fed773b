"""The two-body problem and the rocket equation, in closed form or by a scalar root.

Everything here is traced, takes lists as well as arrays, and broadcasts over leading axes.
"""
