"""The chance that an item's span is right."""

import numpy as np
from scipy.special import expit, logit

from .grid import Grid

COEFFICIENTS = np.array([0.0, 1.0, 0.0, 0.0])


def confidence(
    grid: Grid, samples: np.ndarray, chances: np.ndarray, path: np.ndarray, presence: np.ndarray
) -> np.ndarray:
    states = grid.item_states
    start, stop = path[states, None], path[states + 1, None]
    starts, stops = samples[states], samples[states + 1]
    shared = np.minimum(stop, stops) - np.maximum(start, starts)
    right = (2 * shared >= np.maximum(stop, stops) - np.minimum(start, starts)) @ chances
    return expit(logit(right.clip(0.02, 0.98))) * presence
