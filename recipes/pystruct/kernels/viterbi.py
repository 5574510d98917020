"""Stands in for PyStruct's compiled ``pystruct.inference._viterbi``."""

import numpy as np
from numba import njit


def compiled(function):
    try:
        return njit(cache=True, nogil=True)(function)
    except RuntimeError:  # no folder that numba may write to
        return njit(nogil=True)(function)


@compiled
def _viterbi(unary, pairwise):
    n_nodes, n_states = unary.shape
    path = np.zeros(n_nodes, np.intp)
    if n_nodes == 0:
        return path
    previous = np.zeros((n_nodes, n_states), np.intp)
    score, best = unary[0].copy(), np.empty(n_states)
    for node in range(1, n_nodes):
        best[:] = -np.inf
        for source in range(n_states):
            for state in range(n_states):
                candidate = score[source] + pairwise[node - 1, source, state]
                better = candidate > best[state]
                best[state] = candidate if better else best[state]
                previous[node, state] = source if better else previous[node, state]
        for state in range(n_states):
            score[state] = best[state] + unary[node, state]
    path[-1] = np.argmax(score)
    for node in range(n_nodes - 1, 0, -1):
        path[node - 1] = previous[node, path[node]]
    return path


def viterbi(unary, pairwise):
    """Best labels for ``unary`` (n, k) and ``pairwise`` (n - 1, k, k) scores; ties go to the lowest label."""
    unary, pairwise = np.ascontiguousarray(unary, float), np.ascontiguousarray(pairwise, float)
    n_nodes, n_states = unary.shape
    if n_nodes > 1 and pairwise.shape != (n_nodes - 1, n_states, n_states):
        raise ValueError(f"Pairwise scores of shape {pairwise.shape} don't fit unary ones of {unary.shape}")
    return _viterbi(unary, pairwise)
