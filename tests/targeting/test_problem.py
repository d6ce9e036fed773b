"""The open problem: the plain case, more nodes, and a place and terms of a user's own."""

import logging

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ftjax as ft
from ftjax.flight.arc import Steering
from ftjax.forces.world import World
from ftjax.numerics.optimise.program import Effort
from ftjax.numerics.optimise.unknown import Unknown
from ftjax.numerics.packing import stacked
from ftjax.places.boundary import Boundary, on_path
from ftjax.sensitivity.derivative_rules import optimum
from ftjax.targeting.layout import trajectory_in
from ftjax.targeting.linearise import Linearising
from ftjax.targeting.nodes import Nodes
from ftjax.targeting.solve import solve
from ftjax.targeting.terms import Constraint, Objective
from ftjax.targeting.transcription import Propagator, Transcription, free_in
from ftjax.targeting.two_burn.problem import solve_plainly, two_burn_problem

T0 = float(ft.to_seconds("2026-10-07"))
MODEL, SHIP = ft.Model(), ft.Ship(thrust=2e6)
SETTING, EFFORT = Propagator(World.of(MODEL), "dopri8"), Effort(1e-10, 1e-11, 40)
LOW, HIGH = 7000.0, 12000.0
HOHMANN = ft.hohmann(MODEL.gm_earth, LOW, HIGH)
FLIGHT = float(HOHMANN.tof)
LEAD = np.pi - FLIGHT * np.sqrt(MODEL.gm_earth / HIGH**3)
ORIGIN, TARGET = ft.Orbit(LOW, i=0.5, epoch=T0), ft.Orbit(HIGH, i=0.5, nu=LEAD, epoch=T0)
TILTED = ft.Orbit(HIGH, 0.02, 0.55, 0.1, 0.3, LEAD - 0.1, epoch=T0)


def problem_to(target):
    end = target if isinstance(target, Boundary) else on_path(target.path(MODEL))
    guess = [[0.9, 0.0, 0.0], [0.8, 0.0, 0.0]]
    return two_burn_problem(on_path(ORIGIN.path(MODEL)), end, T0, guess, 0.95 * FLIGHT, SHIP)


def solved(problem):
    ((_, solutions),) = solve(SETTING, stacked([problem]), EFFORT)
    assert (solutions.found.status[0], solutions.found.optimal[0]) == (ft.Status.OK, True)
    return solutions[0]


def changed(problem, **fields):
    """With other fields in its one leg."""
    return problem.with_leg(0, problem.legs[0]._replace(**fields))


def constrained(problem, **constraints):
    return problem.with_leg(0, problem.legs[0].constrained(**constraints))


def flown(trajectory, until):
    burns = ft.Burn(
        trajectory.epoch + trajectory.ignition, trajectory.duration, trajectory.direction
    )
    return ft.propagate(ORIGIN.state(T0, MODEL), until, burns=burns, ship=SHIP, model=MODEL).final


def arrival(trajectory):
    return trajectory.ignition[-1] + trajectory.duration[-1]


@pytest.mark.slow
def test_the_plain_case_has_seven_unknowns_and_finds_hohmanns_transfer():
    found = solve_plainly(problem_to(TARGET), MODEL)
    assert (found.found.optimal, found.found.x.size) == (True, 7)
    assert found.trajectory.dv.sum() == pytest.approx(float(HOHMANN.total), rel=1e-3)
    end = flown(found.trajectory, arrival(found.trajectory))
    assert np.linalg.norm(end.r - TARGET.state(end.t, MODEL).r) < 1e-3


def nodes_at(times, r, v):
    no = np.zeros(len(times), bool)
    return Nodes.at(Unknown(times, 0 * times), np.array(r), np.array(v), no, no)


@pytest.mark.slow
def test_more_nodes_give_the_same_optimum_and_lie_on_it():
    problem, times = problem_to(TILTED), FLIGHT * np.array([0.2, 0.5, 0.7])
    plain = solved(problem).trajectory
    off_path = 1.01 * np.array([flown(plain, t).y for t in times])
    nodes = nodes_at(times, off_path[:, :3], off_path[:, 3:])
    cuts = problem.legs[0].cuts._replace(coast=np.zeros(7, int), share=np.full(4, 0.5), nodes=nodes)
    found = solved(changed(problem, cuts=cuts))
    assert found.found.x.size == 7 + 3 * 6
    assert found.trajectory.dv == pytest.approx(plain.dv, abs=1e-6)
    for k, t in enumerate(times):
        node = np.concatenate(found.problem.legs[0].cuts.nodes.local_state(np, k))
        np.testing.assert_allclose(node, flown(found.trajectory, t).y, atol=1e-5)


@pytest.mark.parametrize("coasts", [[0, 0, 0], [0, 1, 2], [0, 0, 2], [1, 2, 2], [2, 2, 2]])
def test_the_jacobian_is_that_of_differences_however_the_flight_is_cut(coasts):
    rng, problem = np.random.default_rng(0), problem_to(TILTED)
    burns = problem.legs[0].burns._replace(
        dv=Unknown(rng.uniform(0.1, 0.3, (4, 3)), np.full((4, 3), 0.3)),
        times=Unknown(np.linspace(0, FLIGHT, 4), np.array([0.0, 500, 500, 500])),
        steering=np.array([Steering.AIMED, Steering.ORBIT, Steering.INERTIAL, Steering.AIMED]),
        lunar=np.zeros(4, bool),
        next_pass=np.zeros(4, bool),
    )
    there = TARGET.state(T0)
    node = nodes_at(FLIGHT * np.array([coasts[1] + 0.5]) / 3, [there.r], [there.v])
    node = node._replace(tied=np.array([coasts[1] == 1]))
    cuts = problem.legs[0].cuts._replace(
        coast=np.array(coasts), share=np.array([0.6, 0.4]), nodes=node
    )
    layout, numbers = SETTING.numbers(stacked([changed(problem, burns=burns, cuts=cuts)]))
    work = Linearising(layout, SETTING.solver, free_in(layout, numbers[0]))
    program = Transcription(work, SETTING.world.common(), numbers)
    steps = 1e-4 * np.vstack([np.zeros(program.size), np.eye(program.size), -np.eye(program.size)])
    jets = program(np.zeros(len(steps), int), steps)[:, : program.terms.equal.stop]
    ahead, behind = np.split(jets[1:, :, 0], 2)
    assert jets.shape[1:] == (1 + 12, 1 + 15 + 6)
    np.testing.assert_allclose(jets[0, :, 1:], (ahead - behind).T / 2e-4, rtol=1e-5, atol=1e-5)


@pytest.mark.slow
def test_second_derivatives_are_those_of_differences_at_a_lowest_point_too():
    # The first burn dives, so the coast after it has its periapsis on the way.
    problem = problem_to(TILTED)
    dv = problem.legs[0].burns.dv._replace(value=np.array([[0.7, -0.5, 0.1], [0.8, 0.1, 0.0]]))
    problem = changed(problem, burns=problem.legs[0].burns._replace(dv=dv))
    layout, (numbers,) = SETTING.numbers(stacked([problem]))
    work = Linearising(layout, SETTING.solver, free_in(layout, numbers))
    move = np.zeros(numbers.size)
    move[layout.unknowns] = numbers[layout.scales] * np.random.default_rng(0).normal(size=10)

    def jets(work, *rows):
        found = work(SETTING.world.common(), np.array(rows))
        return found.reshape(-1, layout.rows, 1 + len(work.free))[:, : layout.terms.slack.stop]

    value, exact = jets(work.differentiated(), np.append(numbers, move))
    ahead, behind = jets(work, numbers + 1e-5 * move, numbers - 1e-5 * move)
    burn, coast = value[layout.terms.slack][:2, 0]
    assert coast < burn - 1e-3
    np.testing.assert_allclose(exact, (ahead - behind) / 2e-5, rtol=1e-3, atol=1e-5)


def test_cuts_out_of_order_are_refused():
    problem = problem_to(TARGET)
    with pytest.raises(ValueError, match=r"cuts.coast is \[1\]"):
        solved(changed(problem, cuts=problem.legs[0].cuts._replace(coast=np.array([1]))))


class AnyPhase(Boundary):
    """Anywhere on a circle of this `radius`, in the origin's plane."""

    radius: float
    angle: Unknown

    def state(self, moon, epoch, at, centroid):
        cos, sin = jnp.cos(self.angle.value), jnp.sin(self.angle.value)
        axes = jnp.array([[1.0, 0.0], [0.0, np.cos(0.5)], [0.0, np.sin(0.5)]])
        speed = jnp.sqrt(MODEL.gm_earth / self.radius)
        return at, self.radius * axes @ jnp.array([cos, sin]), speed * axes @ jnp.array([-sin, cos])


class Within(Constraint):
    seconds: float

    def slack(self, trajectory):
        return 1 - arrival(trajectory) / self.seconds


class EqualBurns(Constraint):
    equality = True

    def slack(self, trajectory):
        return trajectory.dv[0] - trajectory.dv[1]


class Soonest(Objective):
    def cost(self, trajectory):
        return arrival(trajectory) / FLIGHT


class Budget(Constraint):
    dv: float

    def slack(self, trajectory):
        return self.dv - trajectory.dv.sum()


FREE = problem_to(AnyPhase(HIGH, Unknown(2.8, 1.0)))


def test_a_place_with_its_own_unknown_compiles_alone(caplog):
    solved(problem_to(TARGET))
    caplog.set_level(logging.INFO, "ftjax")
    caplog.clear()
    found = solved(FREE)
    assert found.problem.legs[0].target.angle.value == pytest.approx(np.pi, abs=0.03)
    assert found.trajectory.dv.sum() == pytest.approx(float(HOHMANN.total), rel=1e-4)
    assert caplog.text.count("Compiling") == 1
    assert "fly_passes" not in caplog.text


def test_an_objective_and_a_constraint_can_change_places():
    hurried = solved(constrained(FREE, time=Within(0.7 * FLIGHT))).trajectory
    assert arrival(hurried) == pytest.approx(0.7 * FLIGHT)
    assert hurried.dv.sum() > HOHMANN.total + 0.1
    dual = constrained(FREE._replace(objective=Soonest()), budget=Budget(hurried.dv.sum()))
    dual = changed(dual, target=AnyPhase(HIGH, Unknown(2.4, 1.0)))
    assert arrival(solved(dual).trajectory) == pytest.approx(0.7 * FLIGHT, rel=1e-6)


def test_a_burn_that_a_last_step_carries_past_zero_is_turned_round():
    found = solved(FREE)
    terms, at = (
        found.found.jets[:, 0].copy(),
        trajectory_in(found.layout.trajectory, np.arange(len(found.found.jets))),
    )
    terms[[int(at.dv[1]), int(at.duration[1])]] = -1e-9, -1e-8
    trajectory = trajectory_in(found.layout.trajectory, terms)
    assert (trajectory.dv[1], trajectory.duration[1]) == (1e-9, 1e-8)
    np.testing.assert_array_equal(trajectory.direction, found.trajectory.direction * [[1], [-1]])


def test_an_equality_of_the_users_own():
    problem = problem_to(AnyPhase(HIGH, Unknown(2.4, 1.0)))
    dv = solved(constrained(problem, time=Within(0.8 * FLIGHT), equal=EqualBurns())).trajectory.dv
    assert dv[0] == pytest.approx(dv[1], abs=1e-9)


@pytest.mark.slow
def test_the_optimum_has_its_derivative_in_every_number_of_the_problem():
    problem = solved(constrained(FREE, time=Within(0.7 * FLIGHT))).problem
    # The epoch is only where times are counted from, and the unknowns' values only a guess.
    given = (
        problem.legs[0].origin.path,
        problem.legs[0].target.radius,
        problem.departure._replace(pinned=None),
        problem.legs[0].constraints,
    )
    flat, unravel = jax.flatten_util.ravel_pytree(given)

    def cost(numbers):
        path, radius, departure, constraints = unravel(numbers)
        other = changed(
            problem._replace(departure=departure._replace(pinned=np.True_)),
            origin=on_path(path),
            target=AnyPhase(radius, problem.legs[0].target.angle),
            constraints=constraints,
        )
        return optimum("dopri8", SETTING.world, other, EFFORT)[0]

    steps = np.where(flat > 1e8, 0.125, np.where(flat == 0, 1e-7, 1e-5 * np.abs(flat)))
    ahead, behind = (jax.vmap(cost)(flat[None] + sign * np.diag(steps)) for sign in (1, -1))
    exact = jax.grad(cost)(flat)
    assert np.count_nonzero(exact) >= 15
    np.testing.assert_allclose(exact * steps, (ahead - behind) / 2, rtol=2e-3, atol=2e-9)
