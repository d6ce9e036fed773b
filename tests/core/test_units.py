import datetime as dt

import jax
import numpy as np
import pint
import pytest
from astropy import units as u
from astropy.table import Column, MaskedColumn
from astropy.time import TimeDelta

import ftjax as ft
from tests.core.calls import CALLS, STATE, has_unit, name_of, numbers_in, plainly

PINT = pint.UnitRegistry()
WITH_UNITS = [each for each in CALLS if any(map(has_unit, CALLS[each].values()))]


def in_other_units(number, unit):
    quantity = u.Quantity(number, unit)
    return quantity.decompose([u.imperial.ft, u.imperial.lb, u.hour, u.deg])


@pytest.mark.parametrize(
    "function", [each for each in WITH_UNITS if each != ft.to_iso], ids=name_of
)
def test_a_quantity_is_converted_or_refused_by_name(function):
    wanted = numbers_in(plainly(function))
    for name, given in CALLS[function].items():
        if has_unit(given):
            found = plainly(function, **{name: in_other_units(*given)})
            np.testing.assert_allclose(numbers_in(found), wanted, rtol=1e-11, err_msg=name)
        if has_unit(given) or isinstance(given, float):
            with pytest.raises(ValueError, match=r"(?s) is .*Give it (in|with no unit)"):
                plainly(function, **{name: (given[0] if has_unit(given) else given) * u.K})


@pytest.mark.parametrize(
    "r",
    [
        [7e6 * u.m, 0 * u.km, 1e5 * u.cm],
        Column([7e6, 0, 1e3], unit="m"),
        PINT.Quantity([7e6, 0, 1e3], "m"),
        np.array([PINT.Quantity(x, "m") for x in (7e6, 0, 1e3)], object),
    ],
    ids=["list", "column", "pint", "objects"],
)
def test_other_carriers_of_units(r):
    np.testing.assert_allclose(ft.State(0, r, [0, 7, 0]).r, [7000, 0, 1])


@pytest.mark.parametrize(
    "hour",
    [np.timedelta64(1, "h"), dt.timedelta(hours=1), TimeDelta(1 * u.h), PINT.Quantity(60, "min")],
    ids=lambda each: type(each).__name__,
)
def test_a_duration_is_its_seconds(hour):
    assert ft.Burn(0, hour, [1, 0, 0]).dt == pytest.approx(3600)
    with pytest.raises(ValueError, match="Give it in km"):
        ft.Floors(hour)


def test_what_would_lose_its_meaning_is_refused():
    foreign = type("Foreign", (np.ndarray,), {"units": "m"})
    for value in np.ones(()).view(foreign), 1j, np.timedelta64(1, "M"), np.timedelta64(1):
        with pytest.raises(ValueError, match="duration is"):
            ft.propagate(STATE, value)
    with pytest.raises(ValueError, match="area is nan"):
        ft.Drag(MaskedColumn([5.0], unit="m2", mask=[True]))


def test_a_quantity_may_stand_beside_a_traced_number():
    assert jax.grad(lambda x: ft.State(0, [x, 1 * u.m, 0], [0, 7, 0]).r.prod() + x)(1.0) == 1


def test_a_force_of_ones_own_takes_bare_numbers():
    class Push(ft.Force):
        size: float

        def acceleration(self, state, sky):
            return self.size * state.v

    with pytest.raises(ValueError, match=r"Push\.size is .* Give a bare number"):
        ft.Model(forces=Push(1 / u.hour))
