import numpy as np
import pytest
from numpy.testing import assert_allclose

from ftjax import nbody
from ftjax.plot.nbody import plot_orbits
from tests.nbody.support import binary

Figure = pytest.importorskip("matplotlib.figure").Figure


def test_the_plot_holds_each_path_about_the_chosen_body():
    run, ax = nbody.evolve(binary(0.5, names=["star", "planet"]), 8, 1 / 64), Figure().subplots()
    assert plot_orbits(run, ax, about="star", plane="xz") is ax
    star, planet = ax.lines
    assert not star.get_xydata().any()
    assert_allclose(planet.get_xydata(), np.diff(run.r, axis=1)[:, 0, ::2])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x from star (km)", "z from star (km)")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["star", "planet"]


def test_a_merged_body_ends_in_a_cross():
    run = nbody.evolve(binary(1.0, radii=0.25), 5, 0.01, method="yoshida6", samples=2)
    ax = plot_orbits(run, Figure().subplots())
    assert [(line.get_marker(), len(line.get_xdata())) for line in ax.lines] == [("o", 2), ("x", 1)]
