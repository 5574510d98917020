"""Tables with a cell for each unit in each state's window, as the oracle's programmes take them."""

from typing import NamedTuple

import numpy as np

from ..oracle import N_PARTS, cell_offsets, kernel, vector_kernel
from .grid import Grid, Windows

_NEGLIGIBLE = 1e-4


class Cells(NamedTuple):
    """Some states of a table: j has the units ``starts[j]:stops[j]``, in the cells from ``firsts[j]`` on."""

    starts: np.ndarray
    stops: np.ndarray
    firsts: np.ndarray

    @classmethod
    def of(cls, windows: Windows) -> tuple["Cells", int]:
        """Those of all states, and their number."""
        offsets = cell_offsets(*windows)
        return cls(windows.low[:-1], windows.high[1:], offsets[:-1]), offsets[-1]

    def select(self, states: np.ndarray) -> "Cells":
        return Cells(self.starts[states], self.stops[states], self.firsts[states])


def sum_cells(
    units: np.ndarray, occupancy: np.ndarray, cells: Cells
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The transpose of :func:`score_cells`: Σ γ x and Σ γ for each third, and what is left of each unit."""
    sums = np.zeros((len(cells.starts), N_PARTS, units.shape[1]), np.float32)
    sizes = np.zeros(sums.shape[:2], np.float32)
    left = np.ones(len(units), np.float32)
    _sum(units, occupancy, *cells, sums, sizes, left)
    return sums, sizes, left


def hint_cells(grid: Grid, windows: Windows) -> np.ndarray | None:
    """The outside scores, if there are any: (n_cells,)."""
    if not grid.hints:
        return None
    cells, n_cells = Cells.of(windows)
    table = np.zeros(n_cells, np.float32)
    for index, hints in grid.hints.items():
        starts, stops, firsts = cells.select(grid.item_states[grid.items_of(index)])
        origin = grid.first_unit[index]
        _copy(hints, starts - origin, stops - origin, firsts, table)
    return table


@vector_kernel
def score_cells(
    units: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    gap: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    firsts: np.ndarray,
    table: np.ndarray,
) -> None:
    """Write ``weights · x + bias - gap`` for each third of these states into ``table``, (3, n_cells)."""
    for j in range(len(firsts)):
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
            cell = firsts[j] + t - starts[j]
            table[0, cell] = first - gap[t]
            table[1, cell] = middle - gap[t]
            table[2, cell] = last - gap[t]


@vector_kernel
def _sum(
    units: np.ndarray,
    occupancy: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    firsts: np.ndarray,
    sums: np.ndarray,
    sizes: np.ndarray,
    left: np.ndarray,
) -> None:
    for j in range(len(firsts)):
        for part in range(N_PARTS):
            own = sums[j, part]
            for t in range(starts[j], stops[j]):
                share = occupancy[part, firsts[j] + t - starts[j]]
                if share > _NEGLIGIBLE:
                    sizes[j, part] += share
                    left[t] -= share
                    unit = units[t]
                    for f in range(len(unit)):
                        own[f] += share * unit[f]


@kernel
def _copy(
    hints: np.ndarray, starts: np.ndarray, stops: np.ndarray, firsts: np.ndarray, table: np.ndarray
) -> None:
    for j in range(len(firsts)):
        for t in range(starts[j], stops[j]):
            table[firsts[j] + t - starts[j]] = hints[t, j]


@kernel
def fill_cells(
    values: np.ndarray, starts: np.ndarray, stops: np.ndarray, firsts: np.ndarray, table: np.ndarray
) -> None:
    """Give all thirds of these states the same ``values``, which has their cells in a row."""
    place = 0
    for j in range(len(firsts)):
        for cell in range(firsts[j], firsts[j] + stops[j] - starts[j]):
            for part in range(N_PARTS):
                table[part, cell] = values[place]
            place += 1


@kernel
def collect_cells(
    values: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    firsts: np.ndarray,
    occupancy: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add Σ γ value to each unit's total, for ``values`` as in :func:`fill_cells`."""
    place = 0
    for j in range(len(firsts)):
        for t in range(starts[j], stops[j]):
            cell = firsts[j] + t - starts[j]
            totals[t] += (occupancy[0, cell] + occupancy[1, cell] + occupancy[2, cell]) * values[place]
            place += 1
