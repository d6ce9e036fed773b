"""`jax.jit` for a large function that a test runs only a few times."""

import functools

import jax

from ftjax.runtime.compiled import CPU_OPTIONS

# Optimising the machine code takes two thirds of the compile time, and changes only the speed.
_OPTIONS = CPU_OPTIONS | {"xla_backend_optimization_level": 0}

quick_jit = functools.partial(jax.jit, compiler_options=_OPTIONS)
