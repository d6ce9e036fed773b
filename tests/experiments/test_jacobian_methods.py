import pytest

from experiments import jacobian_methods as experiment


@pytest.mark.slow
@pytest.mark.slowest
def test_differences_match_autodiff_only_with_a_good_step(tmp_path):
    rows = experiment.run(steps=(1e-2, 1e-5, 1e-11), methods=["forward"], starts=3)
    exact, coarse, good, fine = rows
    assert exact.solved == good.solved == 1
    assert good.error < 1e-4
    assert min(coarse.error, fine.error) > 100 * good.error
    assert exact.iterations <= good.iterations < coarse.iterations
    experiment.draw(rows, tmp_path / "methods.png")
    assert (tmp_path / "methods.png").exists()
