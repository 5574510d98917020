"""Dividing a recording into a few pieces, within each of which its rows are alike."""

import numpy as np
from scipy import sparse

from .windows import Grid

# Joining two pieces loses nothing if its cost is below that of a difference of this much for a second.
_SAME_LOOK = 0.01
_CUT = 1.0  # The difference that a cut adds: about that between unrelated pictures, several times over.


def ward_borders(points: np.ndarray, most: int, negligible: float = 0.0) -> np.ndarray:
    """The first row of each of at most so many pieces, and the number of rows.

    Neighbours are joined by Ward's rule, the most alike first, and in any case if the cost is ``negligible``.
    """
    from sklearn.cluster import ward_tree  # Slow to import, and most runs never come here.

    n_rows = len(points)
    if n_rows == 1:
        return np.arange(2)
    chain = sparse.eye(n_rows, k=1, format="lil")
    pairs, *_, costs = ward_tree(points, connectivity=chain, return_distance=True)
    n_free = np.append(costs > negligible, True).argmax()
    starts = list(range(n_rows))  # of the rows, and then of each union
    is_border = np.ones(n_rows + 1, bool)
    for pair in pairs[: max(n_free, n_rows - most)]:
        earlier, later = sorted(starts[node] for node in pair)
        starts.append(earlier)
        is_border[later] = False
    return np.flatnonzero(is_border)


def split_into_pieces(looks: np.ndarray, grid: Grid, most: int) -> np.ndarray:
    """The :func:`ward_borders` of how a video looks. Pieces are joined across a cut last."""
    points = np.column_stack([looks, _CUT * grid.shots]) * np.sqrt(grid.step)
    return ward_borders(points, most, _SAME_LOOK)


def most_typical(looks: np.ndarray) -> int:
    """The row that is nearest to the mean, away from the ends, where one scene may fade into another."""
    margin = len(looks) // 4
    distances = np.linalg.norm(looks[margin : len(looks) - margin] - looks.mean(axis=0), axis=1)
    return margin + int(distances.argmin())


def blend(looks: np.ndarray, grid: Grid, borders: np.ndarray, chosen: np.ndarray) -> sparse.csr_array:
    """(n_rows, n_pieces): each row as a mix of the two ``chosen`` rows around it, one for each piece.

    The one that it looks more like has the larger share, and one beyond a cut has none.
    """
    rows = np.arange(len(looks))
    own = np.repeat(np.arange(len(chosen)), np.diff(borders))
    other = np.clip(own + np.sign(rows - chosen[own]), 0, len(chosen) - 1)
    other = np.where(grid.shots[chosen[other]] == grid.shots, other, own)
    to_own, to_other = (np.linalg.norm(looks - looks[chosen[piece]], axis=1) for piece in (own, other))
    share = to_own / (to_own + to_other + 1e-12)
    return sparse.csr_array((np.append(1 - share, share), (np.tile(rows, 2), np.append(own, other))))
