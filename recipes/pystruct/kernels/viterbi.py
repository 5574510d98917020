"""Stands in for PyStruct's compiled ``pystruct.inference._viterbi``."""

import numpy as np
from numba import njit


def compiled(function):
    try:
        kernel = njit(cache=True, nogil=True)(function)
    except RuntimeError:  # no folder that numba may write to
        return njit(nogil=True)(function)

    def run(*arguments):
        try:
            return kernel(*arguments)
        except OSError:  # It was compiled, but could not be written to the cache, and has not run yet.
            return kernel(*arguments)

    return run


@compiled
def _viterbi(unary, pairwise):
    n_nodes, n_states = unary.shape
    path = np.zeros(n_nodes, np.intp)
    if n_nodes == 0:
        return path
    score = unary.copy()
    for node in range(1, n_nodes):
        for state in range(n_states):
            best = -np.inf
            for source in range(n_states):
                candidate = score[node - 1, source] + pairwise[node - 1, source, state]
                best = candidate if candidate > best else best
            score[node, state] += best
    # Finding the one predecessor again is cheaper than keeping every state's.
    path[-1] = np.argmax(score[-1])
    for node in range(n_nodes - 1, 0, -1):
        best = -np.inf
        for source in range(n_states):
            candidate = score[node - 1, source] + pairwise[node - 1, source, path[node]]
            if candidate > best:
                best, path[node - 1] = candidate, source
    return path


def viterbi(unary, pairwise):
    """Best labels for ``unary`` (n, k) and ``pairwise`` (n - 1, k, k) scores; ties go to the lowest label."""
    unary, pairwise = np.ascontiguousarray(unary, float), np.ascontiguousarray(pairwise, float)
    n_nodes, n_states = unary.shape
    if n_nodes > 1 and pairwise.shape != (n_nodes - 1, n_states, n_states):
        raise ValueError(f"Pairwise scores of shape {pairwise.shape} don't fit unary ones of {unary.shape}")
    return _viterbi(unary, pairwise)
