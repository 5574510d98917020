"""The chance that an item's span is right: a logistic function of what the models believe.

Their own probabilities are too bold, since they take the model for the truth. ``COEFFICIENTS`` are
fitted on real and generated recordings by ``benchmarks/calibrate.py``.
"""

import numpy as np
from scipy.special import expit

from .grid import Grid
from .inference import N_SAMPLES

COEFFICIENTS = np.array([-3.95, 4.34, 0.32, 0.16, 0.18, -29.21])


def cues(
    grid: Grid,
    path: np.ndarray,
    samples: np.ndarray,
    chances: np.ndarray,
    presence: np.ndarray,
    overfit: float,
) -> np.ndarray:
    """What the confidence in each item of ``path`` depends on, shape (n_items, len(COEFFICIENTS)).

    ``samples`` holds each model's samples of the edges side by side, and ``chances`` their weights.
    ``presence`` is the chance that each item happens at all.
    """
    states, column = grid.item_states, np.arange(samples.shape[1])
    start, stop = path[states, None], path[states + 1, None]
    # A model's samples are sorted. The stride pairs early starts with early and late stops alike.
    partner = column - column % N_SAMPLES + (4 * column + 2) % N_SAMPLES
    starts, stops = samples[states], samples[states + 1][:, partner]
    shared = np.maximum(np.minimum(stop, stops) - np.maximum(start, starts), 0)
    expected_jaccard = shared / np.maximum(np.maximum(stop, stops) - np.minimum(start, starts), 1) @ chances

    # A line that the recording has no place for casts doubt on its neighbours: they may be swapped.
    before, after = np.roll(presence, 1), np.roll(presence, -1)
    before[grid.first_item[:-1]] = after[grid.first_item[1:] - 1] = 1
    beside = np.minimum(before, after)
    ones = np.ones(len(states))
    odds = (np.log((chance + 0.01) / (1.01 - chance)) for chance in (presence, beside))
    conflict = np.log(np.minimum(presence, beside) + 1e-4)
    return np.column_stack([ones, expected_jaccard, *odds, conflict, ones * min(overfit, 0.3) ** 2])


def confidence(item_cues: np.ndarray) -> np.ndarray:
    return expit(item_cues @ COEFFICIENTS)
