import numpy as np
import pytest

from experiments import size_engine as experiment


@pytest.mark.slow
def test_the_climb_ends_on_top_of_the_swept_hill(tmp_path):
    outcome = experiment.run(start=400.0, steps=20, sweep=9)
    assert outcome.cargo[-1] > outcome.cargo[0] + 100
    assert outcome.cargo[-1] > outcome.swept_cargo.max() - 1
    top = np.argmax(outcome.swept_cargo)
    assert 0 < top < 8
    assert outcome.thrust[-1] == pytest.approx(outcome.swept_thrust[top], rel=0.1)
    experiment.draw(outcome, tmp_path / "engine.png")
    assert (tmp_path / "engine.png").exists()
