"""Tables with a cell for each unit in each state's window, as the oracle's programmes take them.

In the kernels, state j has the units ``starts[j]:stops[j]``, in the cells from ``cells[j]`` on.
"""

import numpy as np

from ..oracle import N_PARTS, cell_offsets, kernel, vector_kernel
from .grid import Grid, Windows

_NEGLIGIBLE = 1e-4


def score_cells(
    units: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    gap: np.ndarray,
    states: np.ndarray,
    windows: Windows,
) -> np.ndarray:
    """``weights · x + bias - gap`` for each third of these ``states``, and 0 for the others: (3, n_cells)."""
    cells = cell_offsets(*windows)
    table = np.zeros((N_PARTS, cells[-1]), np.float32)
    _score(units, weights, bias, gap, windows.low[states], windows.high[states + 1], cells[states], table)
    return table


def sum_cells(
    units: np.ndarray, occupancy: np.ndarray, states: np.ndarray, windows: Windows
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The transpose of :func:`score_cells`: Σ γ x and Σ γ for each third, and what is left of each unit."""
    sums = np.zeros((len(states), N_PARTS, units.shape[1]), np.float32)
    sizes = np.zeros((len(states), N_PARTS), np.float32)
    left = np.ones(len(units), np.float32)
    cells = cell_offsets(*windows)[states]
    _sum(units, occupancy, windows.low[states], windows.high[states + 1], cells, sums, sizes, left)
    return sums, sizes, left


def hint_cells(grid: Grid, windows: Windows) -> np.ndarray | None:
    """The outside scores, if there are any: (n_cells,)."""
    if not grid.hints:
        return None
    cells = cell_offsets(*windows)
    table = np.zeros(cells[-1], np.float32)
    for index, hints in grid.hints.items():
        states = grid.item_states[grid.items_of(index)]
        first = grid.first_unit[index]
        _copy(hints, windows.low[states] - first, windows.high[states + 1] - first, cells[states], table)
    return table


@vector_kernel
def _score(
    units: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    gap: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    cells: np.ndarray,
    table: np.ndarray,
) -> None:
    for j in range(len(cells)):
        own = weights[j]
        for t in range(starts[j], stops[j]):
            unit = units[t]
            first = bias[j, 0]
            middle = bias[j, 1]
            last = bias[j, 2]
            for f in range(len(unit)):
                first += unit[f] * own[0, f]
                middle += unit[f] * own[1, f]
                last += unit[f] * own[2, f]
            cell = cells[j] + t - starts[j]
            table[0, cell] = first - gap[t]
            table[1, cell] = middle - gap[t]
            table[2, cell] = last - gap[t]


@vector_kernel
def _sum(
    units: np.ndarray,
    occupancy: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    cells: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    left: np.ndarray,
) -> None:
    for j in range(len(cells)):
        for part in range(N_PARTS):
            own = sums[j, part]
            for t in range(starts[j], stops[j]):
                share = occupancy[part, cells[j] + t - starts[j]]
                if share > _NEGLIGIBLE:
                    sizes[j, part] += share
                    left[t] -= share
                    unit = units[t]
                    for f in range(len(unit)):
                        own[f] += share * unit[f]


@kernel
def _copy(
    hints: np.ndarray, starts: np.ndarray, stops: np.ndarray, cells: np.ndarray, table: np.ndarray
) -> None:
    for j in range(len(cells)):
        for t in range(starts[j], stops[j]):
            table[cells[j] + t - starts[j]] = hints[t, j]
