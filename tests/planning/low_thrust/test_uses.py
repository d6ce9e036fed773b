"""A spiral is an ordinary plan: saved, exported, drawn, differentiated and planned again."""

import dataclasses

import jax
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import optax
import pytest

import ftjax as ft
from tests.support.spirals import DATE, DAY, GEO, GTO, HOUR, TWO_BODY, cheapest, ship, to_geo

pytestmark = pytest.mark.slow

matplotlib.use("agg")


@pytest.fixture(scope="module")
def long():
    return to_geo(ship(2.0), max_flight=30 * DAY)


def test_its_summary_and_its_file_stay_short(long, tmp_path):
    assert len(long.burns) > 40
    assert len(str(long).splitlines()) < 25
    long.save(tmp_path / "plan.json")
    assert (tmp_path / "plan.json").stat().st_size < 100_000
    loaded = ft.load_plan(tmp_path / "plan.json")
    assert loaded.to_json() == long.to_json()
    assert ft.fly(loaded).docked


def test_its_oem_interpolates_to_its_flight(tmp_path):
    from oem import OrbitEphemerisMessage

    ft.write_oem(cheapest(), tmp_path / "plan.oem")
    for segment in OrbitEphemerisMessage.open(tmp_path / "plan.oem").segments[:4]:
        first, second = list(segment.states)[3:5]
        between = segment(first.epoch + (second.epoch - first.epoch) / 2)
        truth = ft.fly(cheapest()).state_at(between.epoch)
        np.testing.assert_allclose(between.position, truth.r, atol=0.01)


def test_its_elements_and_its_steering_are_drawn():
    def drawn(ax, gid):
        lines = (line for each in ax.figure.axes for line in each.lines)
        return next(line for line in lines if line.get_gid() == gid).get_ydata()

    ax = ft.plot.elements(plan := cheapest())
    np.testing.assert_allclose(drawn(ax, "a")[[0, -1]], [GTO.a, GEO.a], rtol=1e-6)
    np.testing.assert_allclose(drawn(ax, "e")[[0, -1]], [75, 0], atol=1e-4)
    np.testing.assert_allclose(drawn(ax, "i")[[0, -1]], [np.degrees(GTO.i), 0], atol=1e-4)
    ax, (outward, transverse, normal) = ft.plot.steering(plan), plan.burns[0].direction[0]
    assert drawn(ax, "in the plane")[0] == pytest.approx(
        np.degrees(np.arctan2(outward, transverse))
    )
    assert drawn(ax, "out of the plane")[0] == pytest.approx(np.degrees(np.arcsin(normal)))
    assert len(ft.plot.overview(plan).axes) == 7
    plt.close("all")


@pytest.mark.parametrize(("field", "step"), [("thrust", 0.1), ("isp", 100.0), ("cargo", 75.0)])
def test_its_derivatives_are_those_of_planning_again(long, field, step):
    def changed(by):
        return dataclasses.replace(long.ship, **{field: getattr(long.ship, field) + by})

    again, half = ft.differentiable(long), step / 2
    assert again().propellant == pytest.approx(long.propellant, rel=1e-9)
    other = to_geo(changed(step), max_flight=30 * DAY)
    slope = jax.grad(lambda by: again(changed(by)).propellant)(half)
    assert float(slope) == pytest.approx((other.propellant - long.propellant) / step, rel=0.1)
    assert float(again(changed(step)).propellant) == pytest.approx(other.propellant, rel=2e-3)


def test_its_slope_in_the_time_is_that_of_planning_again(long):
    again, later = ft.differentiable(long), to_geo(long.ship, max_flight=32 * DAY)
    slope = jax.grad(lambda days: again(max_flight=days * DAY).propellant)(31.0)
    assert float(slope) == pytest.approx((later.propellant - long.propellant) / 2, rel=0.1)
    assert float(again(arrive_by=later.arrive).arrive) == pytest.approx(later.arrive, abs=1, rel=0)
    assert not again(max_flight=5 * DAY).ok


def test_with_no_time_limit_more_thrust_arrives_sooner_and_saves_little():
    weak, strong = to_geo(ship(2.0)), to_geo(ship(2.4))
    again = ft.differentiable(weak)
    found = again(ship(2.4))
    assert float(found.propellant) == pytest.approx(strong.propellant, rel=0.005)
    days = (strong.arrive - strong.depart) / DAY
    assert float(found.arrive - found.depart) / DAY == pytest.approx(days, rel=0.02)
    slopes = jax.jvp(lambda newtons: again(ship(newtons)), (2.0,), (1.0,))[1]
    assert abs(slopes.propellant) < 0.01 * weak.propellant
    assert float(slopes.arrive) == pytest.approx((weak.depart - weak.arrive) / 2.0, rel=0.03)


def test_the_least_time_falls_as_the_thrust_rises():
    plan = to_geo(ship(6.0), objective="time")
    again = ft.differentiable(plan)

    def hours(thrust):
        return (again(ship(thrust)).arrive - plan.depart) / HOUR

    thrusts = np.array([6.0, 3.0])
    traced = jax.jit(jax.vmap(jax.value_and_grad(hours))).trace(thrusts)
    assert "callback" not in traced.lower(lowering_platforms=("cuda",)).as_text()
    values, slopes = traced.lower().compile()(thrusts)
    np.testing.assert_allclose(values, [141.2, 282.4], rtol=0.005)  # thrust × time is constant
    np.testing.assert_allclose(slopes, -values / thrusts, rtol=1e-3)


@pytest.mark.slowest
def test_it_has_second_derivatives(long):
    again = ft.differentiable(long)
    slope = jax.grad(lambda thrust: again(ship(thrust)).propellant)
    np.testing.assert_allclose(jax.grad(slope)(2.0), (slope(2.01) - slope(1.99)) / 0.02, rtol=1e-3)


def test_a_larger_tank_buys_time():
    plans = [to_geo(ship(4.0, each), objective="time") for each in (130.0, 134.0)]
    again = ft.differentiable(plans[0])
    slope = jax.grad(lambda tank: again(ship(4.0, tank)).arrive)(132.0)
    assert float(slope) == pytest.approx((plans[1].arrive - plans[0].arrive) / 4, rel=0.25)


def test_a_ship_that_cannot_make_it_has_no_optimum(long):
    again = ft.differentiable(long)
    assert not again(ship(0.5)).ok
    assert np.isnan(jax.grad(lambda thrust: again(ship(thrust)).dv)(0.5))
    with pytest.raises(ValueError, match="only its ship"):
        again(model=ft.Model())


def test_a_flight_is_planned_again_as_a_spiral():
    plan = cheapest()
    rest = ft.fly(plan).replan(plan.depart + 40 * HOUR, arrive_by=plan.arrive)
    assert rest.steered
    assert ft.fly(rest).docked
    assert rest.ship.propellant - rest.propellant == pytest.approx(500 - plan.propellant, abs=0.5)


def test_what_is_left_of_a_flight_has_sensitivities():
    rest = ft.fly(cheapest()).replan(cheapest().depart + 20 * HOUR, arrive_by=cheapest().arrive)
    share = rest.propellant / rest.ship.full_mass  # and more, since a heavier ship coasts less
    assert share < ft.sensitivities(rest).cargo < 2 * share


def test_a_design_descends_through_spirals():
    def cost(thrust, solve):
        options = {"model": TWO_BODY, "max_flight": 127 * HOUR, "steering": "free", "via": []}
        return solve(GTO, GEO, DATE, ship=ship(thrust), **options).propellant

    descent = ft.optimise_design(cost, 10.0, optax.adam(0.3), 3)
    assert descent.planned == (0,)
    assert (np.diff(descent.costs) < 0).all()


def test_windows_sweeps_and_fronts_take_spirals():
    options = {"model": TWO_BODY, "max_flight": 127 * HOUR, "steering": "free"}
    windows = ft.search_windows(GTO, GEO, DATE, "2026-10-09", ship=ship(), **options)
    assert list(windows.dv) == [cheapest().dv]
    sweep = ft.sweep_ships(GTO, GEO, DATE, ship(np.array([1.0, 10.0])), **options)
    assert list(sweep.ok) == [False, True]
    front = ft.pareto_front(GTO, GEO, DATE, 3, ship=ship(), **options)
    assert len(front) == 3
    assert front.flight[0] < 90 * HOUR
    assert front.dv[-1] == cheapest().dv
