import jax
from hypothesis import settings

import ftjax.core  # noqa: F401  (float64 must be on before any test module builds an array)

jax.config.update("jax_numpy_rank_promotion", "raise")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """One worker compiles the planner while the others need none, and they then load it."""
    first = "test_routes", "twobody", "nbody", "flight", "forces"
    items.sort(key=lambda item: [name in item.location[0] for name in first], reverse=True)
