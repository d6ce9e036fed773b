"""Routes between two ends near the Moon, flown again on SciPy."""

import pytest

import ftjax as ft
from ftjax.core.constants import DAY
from tests.support.judge import assert_docks


@pytest.mark.slow
def test_the_tide_turns_the_nrho_into_the_plane_of_the_dro():
    hurried, patient = (
        ft.plan("nrho", "dro", "2029-04-18", max_flight=days * DAY) for days in (4, 30)
    )
    assert_docks(patient)
    assert patient.dv < 0.7 * hurried.dv
