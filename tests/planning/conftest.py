import numpy as np
import pytest


@pytest.fixture
def quiet():
    """As inside the pipeline, where NaN marks a route that does not exist."""
    with np.errstate(all="ignore"):
        yield
