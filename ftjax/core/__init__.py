"""Constants, time, status codes and the records that every other layer passes around."""

import jax

jax.config.update("jax_enable_x64", True)
