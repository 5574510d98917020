import numpy as np
import pytest
from matplotlib.figure import Figure

from pystruct_align import DiscriminativeClustering
from pystruct_align.datasets import make_digit_strips
from pystruct_align.plot import plot_convergence, plot_relaxed, plot_timeline


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


def test_the_timeline_has_a_bar_for_each_item_that_is_there(ax):
    rows = {"Truth": [-1, 0, 0, 1, 2, 2], "Found": [0, 0, -1, -1, 2, -1]}
    plot_timeline(rows, ["a", r"$\nonsense$", "c"], fps=2, ax=ax)
    bars = [(round(bar.get_center()[1]), bar.get_x(), bar.get_width()) for bar in ax.patches]
    assert bars == [(0, 0.5, 1), (0, 1.5, 0.5), (0, 2, 1), (1, 0, 1), (1, 2, 0.5)]
    assert [text.get_text().strip() for text in ax.texts] == ["a", r"$\nonsense$", "c", "a", "c"]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Truth", "Found"]


@pytest.mark.parametrize("background", ["optional", "none"])
def test_the_relaxed_assignment_comes_with_its_band_and_path(ax, background):
    clustering = DiscriminativeClustering(background=background, band_width=0.2).fit(make_digit_strips(5)[0])
    plot_relaxed(clustering, 2, ax=ax)
    relaxed, outside = (image.get_array() for image in ax.images)
    assert np.array_equal(relaxed.T, clustering.relaxed_[2])
    places, times = ((np.arange(n) + 0.5) / n for n in outside.shape)
    assert np.array_equal(outside, abs(places[:, None] - times) > 0.2)
    states = ax.lines[0].get_ydata()
    assert (np.diff(states) >= 0).all()
    y = states if background == "none" else np.where(states % 2, states // 2, -1)
    assert np.array_equal(y, clustering.labels_[2])


def test_the_convergence_curves_end_at_the_result(ax):
    clustering = DiscriminativeClustering().fit(make_digit_strips(5)[0])
    objective, gap, tolerance = (line.get_ydata()[-1] for line in plot_convergence(clustering, ax=ax).lines)
    assert (objective, gap) == (clustering.objective_, clustering.gap_)
    assert gap <= tolerance
