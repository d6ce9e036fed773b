import os

import jax
from hypothesis import settings

from ftjax.numerics.compiled import CPU_OPTIONS  # this also turns on float64, before any test

jax.config.update("jax_numpy_rank_promotion", "raise")

# Most functions here run a few times, and optimising their machine code would take far longer.
# The planner's are used throughout, so they are optimised as they are for users.
if not os.environ.get("FTJAX_LONG_TESTS") and jax.default_backend() == "cpu":
    jax.config.update("jax_disable_most_optimizations", True)
    CPU_OPTIONS.update(xla_backend_optimization_level=3, xla_llvm_disable_expensive_passes=False)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """One worker compiles the planner while the others need none, and they then load it."""
    first = "test_routes", "twobody", "nbody", "flight", "forces"
    items.sort(key=lambda item: [name in item.location[0] for name in first], reverse=True)
