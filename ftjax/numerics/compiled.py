import functools

import jax


@functools.cache
def compiled(function):
    return jax.jit(function)
