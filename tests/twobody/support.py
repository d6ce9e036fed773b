"""Published cases and finite differences for the two-body tests."""

import json
from pathlib import Path

import numpy as np
import pytest

MU = 398600.4418


def published(name):
    """Run a test once for each case of a data file. A tolerance reflects the source's rounding."""
    cases = json.loads((Path(__file__).parent / "data" / f"{name}.json").read_text())
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["id"])


def differences(function, x, step=1e-6):
    """The Jacobian of `function` at `x` by central differences, inputs on the last axis."""
    columns = [
        (np.asarray(function(x + nudge)) - np.asarray(function(x - nudge))) / (2 * step)
        for nudge in step * np.eye(len(x))
    ]
    return np.stack(columns, axis=-1)


def length(vectors):
    return np.linalg.norm(vectors, axis=-1)
