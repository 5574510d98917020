"""The chance that an item's span is right."""

import numpy as np
from scipy.special import expit, logit

from .grid import Grid

COEFFICIENTS = np.array([0.0, 1.0, 0.0, 0.0])


def confidence(
    grid: Grid,
    samples: np.ndarray,
    chances: np.ndarray,
    path: np.ndarray,
    presence: np.ndarray,
    design,
    model,
    pinned,
) -> np.ndarray:
    states = grid.item_states
    start, stop = path[states, None], path[states + 1, None]
    starts, stops = samples[states], samples[states + 1]

    def jac(starts, stops):
        shared = np.maximum(np.minimum(stop, stops) - np.maximum(start, starts), 0)
        return shared / np.maximum(np.maximum(stop, stops) - np.minimum(start, starts), 1)

    n = samples.shape[1]
    perm = np.arange(n) // 15 * 15 + (np.arange(n) * 4 + 2) % 15
    J = jac(starts, stops[:, perm])
    right, mean = (J >= 0.5) @ chances, J @ chances
    pad = np.r_[1, presence, 1]
    near = np.minimum(pad[:-2], pad[2:])
    mu = pinned.evidence.means.mean(1)
    c = mu - mu.mean(0)
    Pc = c @ model.precision
    sep = (Pc * c).sum(1) + 1e-3
    fit = (Pc * pinned.residual).sum(1)
    res = ((pinned.residual @ model.precision) * pinned.residual).sum(1) / mu.shape[1]
    pm = np.r_[mean[0], mean, mean[-1]]
    sm = np.repeat(np.add.reduceat(mean, grid.first_item[:-1]) / grid.n_items, grid.n_items)
    sp = np.repeat(np.add.reduceat(presence, grid.first_item[:-1]) / grid.n_items, grid.n_items)
    L = lambda p: np.log((p.clip(0, 1) + 1e-2) / (1.01 - p.clip(0, 1)))
    F = np.column_stack(
        [
            L(right),
            mean,
            L(presence),
            L(near),
            np.log(sep),
            np.clip(fit / sep, -2, 1),
            np.log(res + 1e-2),
            np.log(pinned.size),
            (pm[2:] + pm[:-2]) / 2,
            sm,
            np.full(len(sm), np.log(model.sharpness)),
            np.abs(pinned.lengths[states, 1]),
            presence,
            near,
            sp,
            np.full(len(sm), min(model.overfit, 0.35)),
        ]
    )
    for s, a, b in zip(grid.streams, grid.first_item, grid.first_item[1:]):
        DUMP[s.index] = F[a:b]
    return mean * presence


DUMP = {}
