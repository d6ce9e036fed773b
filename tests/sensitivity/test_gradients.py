"""Derivatives of a solved plan. Only one test compiles the solver under `jit` and `vmap`."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from tests.flight.support import SIMPLE
from tests.support.quick import quick_jit
from tests.support.routes import DIRECT, planned, to_geo, to_moon

DAY = 86400.0
HURRIED = 20_200.0  # seconds: a minute under the best flight in the first hours' one window
TARGET = ft.Orbit(26560.0, 0.05, 0.96, 3.5, 0.4, 1.0, epoch="2026-10-07")


def nudged(record, names, z):
    moved = {name: getattr(record, name) + z[k] for k, name in enumerate(names)}
    return dataclasses.replace(record, **moved)


def ship_at(plan, z):
    return nudged(plan.ship, ("cargo", "thrust", "isp"), z)


def differences(function, steps):
    """Central differences about zero, a column for each step."""
    columns = [(function(h) - function(-h)) / (2 * h.sum()) for h in np.diag(steps)]
    return np.stack(columns, -1)


def assert_slopes(function, steps, mode=jax.jacfwd):
    slopes = mode(function)(np.zeros(len(steps)))
    assert np.isfinite(slopes).all()
    assert np.all(slopes != 0)
    np.testing.assert_allclose(slopes, differences(function, steps), rtol=0.005)


def costs(found):
    return jnp.stack([found.dv, found.propellant])


def sensitivities(plan):
    table = ft.sensitivities(plan)
    return table.cargo, table.thrust, table.isp


def test_the_sensitivities_have_the_slope_that_pykep_gives():
    table = ft.sensitivities(planned("leo", "geo", model=SIMPLE, max_burns=2))
    assert table.thrust == pytest.approx(-1.218, abs=0.002)
    assert "-1.218 kg for each kN of thrust" in str(table)


@pytest.mark.parametrize(
    ("route", "options"), [(to_geo, {"max_burns": 2}), (to_moon, DIRECT)], ids=["geo", "llo"]
)
def test_the_sensitivities_agree_with_planning_afresh(route, options):
    plan = route()

    def propellant(z):
        ship = ship_at(plan, z)
        return ft.plan(plan.origin, plan.target, plan.requested, ship=ship, **options).propellant

    expected = differences(propellant, (50.0, 2e3, 1.0)) * [1, 1e3, 1]
    np.testing.assert_allclose(sensitivities(plan), expected, rtol=0.005)


PLANS = {
    "earth": to_geo,
    "lunar": to_moon,
    "three burns": lambda: planned("leo", "geo", max_flight=2 * DAY),
    "at a limit": lambda: planned(
        "leo", "geo", model=SIMPLE, max_wait=3 * 3600, max_flight=HURRIED, max_burns=2
    ),
    "over the tank": lambda: to_geo(cargo=30_000.0),
    "via": lambda: planned("geo", "llo", via=("l1",)),
    "via, over the tank": lambda: planned("leo", "geo", via=("polar",)),
}
NAMES = [pytest.param(name, marks=[pytest.mark.slow] * ("via" in name)) for name in PLANS]


@pytest.mark.parametrize("name", NAMES)
def test_with_nothing_changed_it_is_the_plan(name):
    plan = PLANS[name]()
    found = ft.differentiable(plan)()
    assert found.ok
    assert found.enough == plan.enough == ("tank" not in name)
    assert found.dv == pytest.approx(plan.dv, abs=2e-6)
    assert found.propellant == pytest.approx(plan.propellant, rel=1e-6)
    assert (found.depart, found.arrive) == pytest.approx((plan.depart, plan.arrive), abs=10)
    np.testing.assert_allclose(found.burn_dv, [burn.dv for burn in plan.burns], atol=2e-3)


@pytest.mark.parametrize("name", NAMES)
def test_slopes_in_the_ship_agree_with_solving_again(name):
    plan = PLANS[name]()
    solve = ft.differentiable(plan)
    assert_slopes(lambda z: costs(solve(ship_at(plan, z))), (100.0, 1e3, 1.0), jax.jacrev)


@pytest.mark.slow
@pytest.mark.parametrize("route", [to_geo, to_moon])
def test_the_burns_and_the_times_have_slopes_too(route):
    plan = route()
    solve = ft.differentiable(plan)

    def details(z):
        found = solve(ship_at(plan, z))
        first, last = found.burns[0], found.burns[-1]
        return jnp.stack([found.burn_dv[0], found.depart, first.dt, last.dt])

    assert_slopes(details, (500.0, 3e3, 5.0))


def test_a_burns_direction_has_a_slope():
    plan, steps = to_geo(), (500.0, 3e3, 5.0)
    solve = ft.differentiable(plan)

    def direction(z):
        return solve(ship_at(plan, z)).burns[-1].direction

    turn = differences(direction, steps)
    error = jax.jacfwd(direction)(np.zeros(3)) - turn
    assert (np.linalg.norm(error, axis=0) < 0.005 * np.linalg.norm(turn, axis=0)).all()


@pytest.mark.slow
@pytest.mark.slowest
def test_slopes_in_the_model():
    solve = ft.differentiable(to_moon())
    gms = "gm_earth", "gm_moon"
    assert_slopes(lambda z: costs(solve(model=nudged(ft.Model.real(), gms, z))), (0.05, 0.05))


@pytest.mark.slow
@pytest.mark.slowest
def test_slopes_in_the_numbers_of_a_force():
    def model(z):
        return ft.Model(forces=[ft.RadiationPressure(area=1e5 * (1 + z[0]), cr=1.3 + z[1])])

    plan = ft.plan("leo", "geo", "2026-10-07", model=model([0, 0]), max_burns=2)
    solve = ft.differentiable(plan)
    assert_slopes(lambda z: costs(solve(model=model(z))), (0.3, 0.3))


@pytest.mark.parametrize("end", [pytest.param("origin", marks=pytest.mark.slow), "target"])
def test_slopes_in_every_element_of_an_orbit(end):
    ends = {"origin": "geo", "target": "geo", end: TARGET}
    solve = ft.differentiable(ft.plan(*ends.values(), "2026-10-07", max_burns=2))
    elements = "a", "e", "i", "raan", "argp", "nu"
    assert_slopes(lambda z: costs(solve(**{end: nudged(TARGET, elements, z)})), [0.5] + [1e-4] * 5)


@pytest.mark.slow
def test_a_pinned_departure_is_kept_and_has_a_slope():
    plan = to_geo()
    solve, late = ft.differentiable(plan), plan.depart + 60.0
    found = solve(depart=late)
    assert found.depart == late
    assert found.dv > plan.dv + 1e-3
    assert_slopes(lambda z: costs(solve(depart=late + z[0])), [0.5])
    assert jax.grad(lambda t: solve(depart=t).depart)(late) == pytest.approx(1.0)


@pytest.mark.slow
def test_an_active_limit_holds_in_the_slopes():
    plan = PLANS["at a limit"]()
    solve = ft.differentiable(plan)

    def times(thrust):
        found = solve(dataclasses.replace(plan.ship, thrust=1e3 * thrust))
        return jnp.stack([found.depart, found.arrive])

    (depart, arrive), (departs, arrives) = jax.jvp(times, (220.0,), (1.0,))
    assert arrive - depart == pytest.approx(HURRIED, abs=0.1)
    assert abs(departs) > 0.01
    assert arrives == pytest.approx(float(departs), rel=1e-6)


def test_a_loaded_plan_has_the_same_slopes(tmp_path):
    plan = PLANS["at a limit"]()
    plan.save(tmp_path / "plan.json")
    loaded = sensitivities(ft.load_plan(tmp_path / "plan.json"))
    expected = sensitivities(plan)
    np.testing.assert_allclose(loaded, expected, rtol=1e-6)


def test_the_burns_for_another_ship_dock():
    plan, ship = to_geo(), ft.Ship(cargo=6000.0, thrust=150e3)
    found = ft.differentiable(plan)(ship)
    start = ft.station("leo").state(found.depart)
    flight = ft.propagate(start, found.arrive - found.depart, burns=found.burns, ship=ship)
    assert np.linalg.norm(flight.final.r - ft.station("geo").state(found.arrive).r) < 0.01
    assert ship.full_mass - flight.final.mass == pytest.approx(found.propellant)


@pytest.mark.slow
def test_an_origin_state_coasts_and_its_mass_sets_what_is_left():
    state = TARGET.state("2026-10-07")
    state = ft.State(state.t, state.r, state.v, 30_000.0)
    plan = ft.plan(state, "geo", state.t, max_burns=2)
    solve = ft.differentiable(plan)
    assert solve().propellant == pytest.approx(plan.propellant, rel=1e-6)

    def moved(z):
        origin = ft.State(state.t, state.r, state.v * (1 + z[0]), state.mass + z[1])
        return solve(origin=origin).propellant

    assert_slopes(moved, (1e-5, 100.0))


@pytest.mark.slow
def test_it_works_under_jit_and_vmap_and_fails_lane_by_lane():
    plan = to_geo()
    solve, geo = ft.differentiable(plan), ft.station("geo")

    def outputs(z):
        model = nudged(ft.Model(), ["gm_moon"], z[3:])
        found = solve(ship_at(plan, z), model, target=nudged(geo, ["a", "nu"], z[4:]))
        return jnp.stack([found.dv, found.propellant, found.arrive]), found.status

    lanes = np.zeros((4, 6))
    lanes[1], lanes[2, 1], lanes[3, 1] = (500, -2e4, 5, 1, 10, 0.01), -219e3, -440e3
    jacobian = jax.jacrev(outputs, has_aux=True)
    slopes, status = quick_jit(jax.vmap(jacobian))(lanes)
    assert list(status) == [0, 0, ft.Status.NOT_CONVERGED, ft.Status.INVALID_INPUT]
    assert np.isnan(slopes[2:]).all()
    for lane, slope in zip(lanes[:2], slopes, strict=False):
        np.testing.assert_allclose(slope, jax.jacfwd(outputs, has_aux=True)(lane)[0], rtol=1e-3)

    # The other orders run the same traced code, so they are traced and not compiled.
    assert jax.eval_shape(jax.vmap(outputs), lanes)[0].shape == (4, 3)
    assert jax.eval_shape(jax.jacfwd(jax.jit(outputs), has_aux=True), lanes[0])[0].shape == (3, 6)


@pytest.mark.parametrize(
    "change",
    [
        {"ship": ft.Ship(cargo=5000.0, thrust=1e3)},
        {"target": "llo"},
        {"depart": "2026-10-09"},
        {"depart": "2300-01-01"},
    ],
    ids=["a weak engine", "another target", "another day", "outside the ephemeris"],
)
def test_away_from_the_basin_there_is_no_answer(change):
    solve, others = ft.differentiable(to_geo()), {"ship": to_geo().ship} | change

    def propellant(ship):
        found = solve(ship, **others)
        return found.propellant, found

    slopes, found = jax.grad(propellant, has_aux=True)(others.pop("ship"))
    assert not found.ok
    assert not found.enough
    assert np.isnan([found.dv, found.propellant, found.arrive, found.burns[0].dt]).all()
    assert np.isnan(jax.tree.leaves(slopes)).all()


@pytest.mark.slow
def test_a_via_plan_that_crosses_the_tanks_limit_is_loaded_as_a_plan_is():
    plan, ship = PLANS["via"](), ft.Ship(cargo=40_000.0, propellant=5000.0)
    found = ft.differentiable(plan)(ship)
    assert (found.ok, found.enough) == (True, False)
    ratio = np.exp(found.dv / ship.exhaust_speed)
    assert found.propellant == pytest.approx(ship.empty_mass * (ratio - 1))
    assert found.dv > plan.dv


def test_a_plan_with_no_burns_costs_nothing():
    plan = planned("leo", "leo")
    assert sensitivities(plan) == (0, 0, 0)
    with pytest.raises(ValueError, match="target is given, but leg 0 has no burns"):
        ft.differentiable(plan)(target="geo")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ship": 220e3}, "ship is 220000.0. Give an ftjax.Ship"),
        ({"ship": ft.Ship(cargo=[0.0, 1.0])}, r"ship holds arrays of shape \(2,\).*vmap"),
        ({"model": "de440"}, "model is 'de440'"),
        ({"target": "goe"}, "Did you mean 'geo'"),
        ({"origin": 7000.0}, "origin is 7000.0"),
        ({"depart": np.nan}, "nan"),
        ({"depart": np.zeros(2)}, r"depart has shape \(2,\)"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        ft.differentiable(to_geo())(**change)


@pytest.mark.parametrize("entry", [ft.differentiable, ft.sensitivities, ft.shooting])
def test_only_a_plan_with_a_route_will_do(entry):
    with pytest.raises(ValueError, match="plan is 'plan"):
        entry("plan.json")
    with pytest.raises(ValueError, match="plan is not ok"):
        entry(to_geo().with_burn(0, prograde=1.0))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "via"), [("max_flight", ()), ("arrive_by", ()), ("arrive_by", ("geo",))]
)
def test_the_slope_in_a_time_limit_is_that_of_planning_again(limit, via):
    day, target = ft.to_seconds("2026-10-07"), ft.geo_slot(1.4) if via else "geo"
    given = {"model": SIMPLE, "via": via, "max_wait": 3 * 3600, "max_burns": 2 + 2 * len(via)}
    given["ship"] = ft.Ship(propellant=250e3, thrust=1.5e6)
    hours = 16.0 if via else 4.5

    def limits(hours):
        return {limit: hours * 3600 + (day + 2.4 * 3600) * (limit == "arrive_by")}

    plans = [ft.plan("leo", target, day, **given, **limits(hours + h)) for h in (-0.05, 0, 0.05)]
    solve = ft.differentiable(plans[1])
    slope = jax.grad(lambda hours: solve(**limits(hours)).dv)(hours)
    assert slope == pytest.approx((plans[2].dv - plans[0].dv) / 0.1, rel=0.05 if via else 0.005)
    assert slope < -1e-3
    assert solve(**limits(hours + 0.05)).dv == pytest.approx(plans[2].dv, rel=1e-3 if via else 1e-5)
    seconds = plans[1].arrive - plans[1].depart - 60
    hurried = solve(max_flight=seconds)
    assert float(hurried.arrive - hurried.depart) == pytest.approx(seconds, abs=0.1)


def test_a_later_deadline_helps_a_plan_that_leaves_at_once():
    ends = ft.Orbit(7000, epoch="2026-10-07", free="nu"), ft.Orbit(12000, epoch="2026-10-07")
    day = ft.to_seconds("2026-10-07")
    sooner, later = (ft.plan(*ends, day, arrive_by=day + s, max_burns=2) for s in (3000, 3100))
    assert sooner.wait < 1
    assert ft.differentiable(sooner)(arrive_by=day + 3100).dv == pytest.approx(later.dv, rel=1e-5)


def test_a_deadline_replaces_a_default_time_as_it_does_for_a_plan():
    job = ft.geo_slot(0.0), ft.geo_slot(np.radians(-10)), "2026-10-07"
    plan = ft.plan(*job, model=SIMPLE)
    later = ft.plan(*job, model=SIMPLE, arrive_by=plan.arrive + 900)
    assert later.dv < plan.dv - 1e-4
    found = ft.differentiable(plan)(arrive_by=plan.arrive + 900)
    assert found.dv == pytest.approx(later.dv, abs=2e-5)
