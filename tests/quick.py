"""`jax.jit` for a large function that a test runs only a few times."""

import functools

import jax

# Optimising the machine code takes two thirds of the compile time, and changes only the speed.
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})
