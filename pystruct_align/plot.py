"""Pictures of alignments and of the paper's solver. Each draws on ``ax``, or on a new figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .clustering import DiscriminativeClustering
from .extras import require
from .streams import check_assignment, to_spans

__all__ = ["plot_convergence", "plot_relaxed", "plot_timeline"]


def plot_timeline(
    assignments: Mapping[str, ArrayLike],
    items: Sequence[Any] | None = None,
    *,
    fps: float | None = None,
    image: ArrayLike | None = None,
    ax: Any = None,
) -> Any:
    """Draw assignments of one stream as rows of coloured spans.

    Parameters
    ----------
    assignments : dict of arrays of shape (n_frames,)
        A row each, from the top, such as ``{"Truth": y, "Aligner": predicted}``.
    items : sequence of length n_items, optional
        Written on the spans, as far as they fit. By default, the items' indices.
    fps : float, optional
        Counts time in seconds, not frames.
    image : array of shape (height, n_frames), optional
        A picture of the recording, such as a spectrogram, drawn above the rows.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    rows = [check_assignment(y, complete=False) for y in assignments.values()]
    items = range(max(y.max() for y in rows) + 1) if items is None else items
    ax = ax or _new_axes(10, 0.8 + 0.45 * (len(rows) + 2 * (image is not None)))
    colours = require("matplotlib", "plot").colormaps["Set3"].colors
    rate = fps or 1
    end = max(map(len, rows)) / rate
    if image is not None:
        ax.imshow(image, cmap="gray_r", aspect="auto", extent=(0, end, -0.6, -2.4))
    for row, y in enumerate(rows):
        for index, (start, stop) in enumerate(to_spans(y, len(items)) / rate):
            if not np.isnan(start):
                style = {"color": colours[index % len(colours)], "edgecolor": "0.3", "linewidth": 0.5}
                (bar,) = ax.barh(row, stop - start, left=start, **style)
                # Lines are users' text: a "$" in one is no formula.
                name = ax.text(start, row, f" {items[index]}", va="center", size=9, parse_math=False)
                name.set(clip_on=True, clip_path=bar, in_layout=False)
    ax.set_yticks(range(len(rows)), list(assignments), parse_math=False)
    top = -0.6 if image is None else -2.5
    ax.set(xlim=(0, end), ylim=(len(rows) - 0.4, top), xlabel="Seconds" if fps else "Frame")
    return ax


def plot_relaxed(clustering: DiscriminativeClustering, index: int = 0, *, ax: Any = None) -> Any:
    """Draw a stream's relaxed assignment, with the band and the path that rounding chose.

    Parameters
    ----------
    clustering : fitted DiscriminativeClustering
    index : int
        The stream's position in the ``X`` that was fitted.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes
    """
    relaxed = clustering.relaxed_[index]
    y = clustering.labels_[index]
    # A frame of background is in the gap after the last item so far.
    states = y if clustering.background == "none" else 2 * np.maximum.accumulate(y) + 1 + (y < 0)
    ax = ax or _new_axes(8, 4)
    shades = ax.imshow(relaxed.T, cmap="Blues", vmin=0, vmax=1, origin="lower", aspect="auto")
    ax.figure.colorbar(shades, ax=ax, label="Share of the frame")
    frames = np.arange(len(y))
    outside = ~clustering.in_band(len(y), y.max() + 1).T
    ax.imshow(outside, cmap="gray_r", vmin=0, vmax=1, alpha=0.15 * outside, origin="lower", aspect="auto")
    ax.step(frames, states, where="mid", color="tab:red", label="Rounded path")
    ax.fill([], [], color="black", alpha=0.15, linewidth=0, label="Outside the band")
    ax.set(xlabel="Frame", ylabel="State" if clustering.background == "none" else "State (gaps are even)")
    ax.yaxis.get_major_locator().set_params(integer=True)
    ax.legend(loc="upper left")
    return ax


def plot_convergence(clustering: DiscriminativeClustering, *, ax: Any = None) -> Any:
    """Draw a fitted solver's objective and duality gap after each pass, and return the Axes."""
    objective, gap = (np.asarray(clustering.history_[name]) for name in ("objective", "gap"))
    passes = np.arange(1, len(gap) + 1)
    ax = ax or _new_axes(6, 4)
    ax.semilogy(passes, objective, ".-", label="Objective")
    ax.semilogy(passes, gap, ".-", label="Duality gap")
    ax.semilogy(passes, clustering.tol * objective, ":", color="gray", label="Tolerance")
    ax.set_xlabel("Pass over the data")
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.legend()
    return ax


def _new_axes(width: float, height: float) -> Any:
    return require("matplotlib.pyplot", "plot").subplots(figsize=(width, height), layout="constrained")[1]
