import re
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import stats

import ftjax as ft

MESSAGE = Path(__file__).parents[2] / "docs" / "data" / "message.cdm"
TEXT = MESSAGE.read_text()
T0 = ft.to_seconds("2026-10-07")


def crossing(miss, covariance, radius, speed=7.5):
    """The encounter plane is the craft's outward and normal axes, which are x and z."""
    craft = ft.State(T0, [7000.0, 0, 0], [0, 7.5, 0])
    other = ft.State(T0, craft.r + jax.numpy.array([miss[0], 0, miss[1]]), [0, 7.5 - 2 * speed, 0])
    return ft.Conjunction(craft, other, covariance, np.zeros((3, 3)), radius=radius)


def test_alfanos_third_case():
    # S. Alfano, Satellite Conjunction Monte Carlo Analysis (2009), as in Orekit's tests.
    craft = ft.State(T0, [153.951475, 41874.153995, 0], [3.066874624, -0.011411025, 0])
    other = ft.State(
        T0, [153.951973, 41874.156745, 0.002752], [3.066864623, -4.4999e-5, -0.011356027]
    )
    own = [[1.988980e-5, -3.524149e-4, 0], [-3.524149e-4, 6.496748e-3, 0], [0, 0, 1.205041e-6]]
    theirs = [[1.746931e-5, -3.305057e-4, 0], [-3.305057e-4, 6.542324e-3, 0], [0, 0, 1.177811e-6]]
    found = ft.Conjunction(craft, other, own, theirs, radius=0.015)
    assert found.probability == pytest.approx(0.100351176, rel=2e-5)
    assert found.brief


def test_a_round_error_gives_the_noncentral_chi_squared():
    random = np.random.default_rng(0)
    for _ in range(60):
        sigma, radius, angle = 10 ** random.uniform(-3.5, 0), 0.02, random.uniform(0, 7)
        miss = abs(radius + sigma * random.uniform(-4, 12))
        found = crossing(
            miss * np.array([np.cos(angle), np.sin(angle)]), sigma**2 * np.eye(3), radius
        )
        true = stats.ncx2.cdf((radius / sigma) ** 2, 2, (miss / sigma) ** 2)
        assert found.probability == pytest.approx(true, rel=1e-6, abs=0)


@pytest.mark.parametrize("variances", [(1e-2, 1e-2, 1e-2), (1e-3, 1.0, 4e-2)])
def test_the_derivatives_are_those_of_the_values(variances):
    def probability(x):
        covariance = np.diag(variances) + x[2] * np.eye(3)[::-1]
        return crossing(x[:2], covariance, x[3]).probability

    x = np.array([0.05, -0.1, 0.0, 0.02])
    differences = [(probability(x + h) - probability(x - h)) / 2e-7 for h in 1e-7 * np.eye(4)]
    np.testing.assert_allclose(jax.jit(jax.grad(probability))(x), differences, rtol=1e-5)


def test_a_slow_encounter_is_not_given_a_probability():
    slow = crossing([0.01, 0.0], 0.01 * np.eye(3), 0.02, speed=1e-4)
    assert not slow.brief
    assert "too slow" in str(slow)
    assert f"{slow.probability:.3g}" not in str(slow)


@pytest.mark.parametrize(
    ("covariance", "radius", "message"),
    [
        (np.diag([1.0, -1.0, 1.0]), 0.01, "not symmetric and positive"),
        (np.triu(np.ones((3, 3))), 0.01, "not symmetric and positive"),
        (np.diag([1.0, 1.0, 0.0]), 0.01, "not positive across"),
        (np.eye(6), 0.01, "3 × 3"),
        (np.eye(3), 0.0, "radius is 0"),
    ],
)
def test_a_bad_conjunction_is_refused(covariance, radius, message):
    with pytest.raises(ValueError, match=message):
        crossing([0.1, 0.1], covariance, radius)


def read(text, folder, **options):
    (path := folder / "message").write_bytes(text.encode())
    return ft.read_conjunction(path, **options)


def as_xml(text):
    text = re.sub(r"(?m)^COMMENT (.*)$", r"<COMMENT>\1</COMMENT>", text)
    text = re.sub(r"(?m)^(\w+) = (.*) \[(.*)\]$", r'<\1 units="\3">\2</\1>', text)
    return "<cdm>" + re.sub(r"(?m)^(\w+) = (.*)$", r"<\1>\2</\1>", text) + "</cdm>"


def test_a_message_is_read_in_its_units():
    found = ft.read_conjunction(MESSAGE)
    assert (ft.to_iso(found.t), found.radius) == ("2026-10-07T12:00:00.000", 0.015)
    np.testing.assert_allclose(found.other.r - found.craft.r, [0.03, 0.05, 0.044], atol=1e-9)
    np.testing.assert_allclose(found.other_covariance[1], [-3e-3, 0.25, 4e-4])
    assert ft.read_conjunction(MESSAGE, radius=0.02).radius == 0.02


@pytest.mark.parametrize(
    "change",
    [
        as_xml,
        str.lower,
        lambda text: "\ufeffFrom the operations desk\n\n" + text.replace("\n", " \r\n\r\n"),
        lambda text: re.sub(r" \[.*\]", "", text).replace(" = ", "\t="),
        lambda text: text.replace("2026-10-07T12:00:00.000", "2026-280T12:00:00Z"),
        lambda text: text.replace("COMMENT HBR", "COMMENT =HBR").rstrip(),
        lambda text: text.replace("COMMENT HBR = 15", "COMMENT").replace(
            "REF_FRAME", "COMMENT Exclusion Volume Radius = 7.5 [m]\nMASS = \nREF_FRAME"
        ),
    ],
)
def test_messages_as_they_arrive(change, tmp_path):
    assert read(change(TEXT), tmp_path).probability == ft.read_conjunction(MESSAGE).probability


def test_states_in_the_earths_own_frame(tmp_path):
    inertial, parts = ft.read_conjunction(MESSAGE), TEXT.replace("EME2000", "ITRF").split("OBJECT2")
    for k, state in enumerate((inertial.craft, inertial.other)):
        fixed = ft.BodyFixed.from_state(state, "itrf")
        for key, value in zip(
            ["X", "Y", "Z", "X_DOT", "Y_DOT", "Z_DOT"], [*fixed.r, *fixed.v], strict=True
        ):
            parts[k] = re.sub(rf"(?m)^{key} = \S+", f"{key} = {value:.12f}", parts[k])
    assert read("OBJECT2".join(parts), tmp_path).probability == pytest.approx(inertial.probability)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("HBR", "Size"), "no hard-body radius"),
        (lambda text: text[: text.index("OBJECT = OBJECT2")], "lacks OBJECT1 or OBJECT2"),
        (lambda text: text[: text.rindex("E+03")], "middle of a number"),
        (lambda text: text + text, "several messages"),
        (lambda text: text.replace("[m**2]", "[km**2]"), r"CR_R in km\*\*2"),
        (lambda text: text.replace("CR_R = 9", "CR_R = -9"), "other_covariance is not"),
        (lambda text: text.replace("EME2000", "MOON_ME"), "REF_FRAME is MOON_ME"),
        (lambda text: text.replace("CDM_VERS", "OPM_VERS"), "Give a conjunction data message"),
    ],
)
def test_a_bad_message_is_refused_by_its_cause(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(change(TEXT), tmp_path)
