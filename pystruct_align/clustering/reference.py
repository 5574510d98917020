"""The relaxation as an explicit quadratic programme: slow, exact, and independent of Frank-Wolfe."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..extras import require
from ..shards import open_shards
from ..streams import ItemEncoder, Stream
from .estimator import DiscriminativeClustering
from .problem import Problem, Settings
from .ridge import Ridge
from .solver import pose

_MAX_CELLS = 5000


class ExactSolution(NamedTuple):
    objective: float
    relaxed: list[np.ndarray]


def solve_exactly(
    estimator: DiscriminativeClustering, X: Sequence[Any], Y: Sequence[Any] | None = None
) -> ExactSolution:
    """Solve with cvxopt the problem that ``estimator.fit(X, Y)`` solves with Frank-Wolfe.

    It needs the ``reference`` extra, and takes at most 5,000 cells (frames times states) in all.

    Parameters
    ----------
    estimator : DiscriminativeClustering
        Only its parameters are read.
    X, Y
        As for :meth:`DiscriminativeClustering.fit`.

    Returns
    -------
    objective : float
        The minimum.
    relaxed : list of arrays of shape (n_frames, n_states)
        A relaxed assignment that attains it.
    """
    given, streams = estimator._check(X, Y)
    sizes = [stream.n_frames * stream.chain.n_states for stream in streams]
    if sum(sizes) > _MAX_CELLS:
        raise ValueError(
            f"These streams have {sum(sizes)} cells (frames times states), and solve_exactly takes "
            f"{_MAX_CELLS}. Use DiscriminativeClustering with a small tol."
        )
    with open_shards(streams, n_jobs=1) as shards:
        problem, ridge = pose(shards, ItemEncoder.fit(streams), Settings.of(estimator))

    # 2I times the objective is yᵀ error y + |lengths y - targets|² + 2 band·y, for y = basis x + offset.
    error = _error_matrix(streams, problem, ridge)
    parts = zip(*(_describe(stream, problem) for stream in streams), strict=True)
    lengths, targets, band, basis, offset, rules, limits = (
        sparse.block_diag(part, format="csr") if part[0].ndim == 2 else np.concatenate(part) for part in parts
    )
    y = offset
    if basis.shape[1]:
        hessian = error + (lengths.T @ lengths).toarray()
        linear = hessian @ offset - lengths.T @ targets + band
        y = (
            basis @ _minimise(basis.T @ hessian @ basis, basis.T @ linear, rules, limits, problem.energy)
            + offset
        )
    objective = ((y @ error @ y + np.sum((lengths @ y - targets) ** 2)) / 2 + band @ y) / problem.n_frames
    tables = iter(np.split(np.clip(y, 0, 1), np.cumsum(sizes)[:-1]))
    relaxed = [next(tables).reshape(s.n_frames, -1) if s.n_items else np.ones((s.n_frames, 1)) for s in given]
    return ExactSolution(float(objective), relaxed)


def _error_matrix(streams: list[Stream], problem: Problem, ridge: Ridge) -> np.ndarray:
    """Equation 4 over the cells of all streams: the paper's Q, times the products of the items."""
    roots = np.sqrt(np.concatenate([problem.frame_weights(stream) for stream in streams]))
    design = (
        roots[:, None] * (np.concatenate([stream.frames for stream in streams]) - ridge.centre) * ridge.scale
    )
    left, values, _ = linalg.svd(design, full_matrices=False)
    kept = values > 1e-7 * values[0]
    shrunk = left[:, kept] * values[kept] ** 2 / (values[kept] ** 2 + problem.n_frames * ridge.ridge)
    residual = np.eye(len(roots)) - shrunk @ left[:, kept].T - ridge.inverse_mass * np.outer(roots, roots)

    cells, n_states = [], []
    for stream in streams:
        placing = sparse.csr_array(np.eye(stream.chain.n_states)[:, stream.chain.items])
        cells += [placing @ sparse.csr_array(problem.encoder.transform(stream))] * stream.n_frames
        n_states += [stream.chain.n_states] * stream.n_frames
    vectors, frame = sparse.vstack(cells), np.arange(len(roots)).repeat(n_states)
    return (residual * np.outer(roots, roots))[np.ix_(frame, frame)] * (vectors @ vectors.T).toarray()


def _describe(stream: Stream, problem: Problem) -> tuple:
    """A stream's priors, and the convex hull of its paths as ``rules @ x <= limits``.

    For each edge and frame, the unknown is the share of paths whose edge lies at or before that frame.
    """
    n_frames, n_states = stream.n_frames, stream.chain.n_states
    states = problem.states(stream)
    frame = np.arange(-1, n_frames + 1)[:, None]
    passed = frame >= np.append(0, states["stop"])
    free = np.flatnonzero((frame >= np.append(states["start"], n_frames)) & ~passed)
    index = np.arange(passed.size).reshape(passed.shape)

    def difference(left: np.ndarray, right: np.ndarray) -> tuple[Any, np.ndarray]:
        identity = sparse.eye_array(passed.size, format="csr")
        matrix = identity[left.ravel()] - identity[right.ravel()]
        return matrix[:, free], matrix @ passed.ravel().astype(float)

    # Shares grow with time, and an edge follows the one before it by at least the state's shortest length.
    later = index[:-1, 1:] + (n_states + 1) * stream.chain.shortest()
    rules, constants = difference(np.append(index[:-1], later), np.append(index[1:], index[:-1, :-1]))
    binding = np.flatnonzero(np.diff(rules.indptr))
    roots = np.sqrt(states["stiffness"])
    lengths = sparse.csr_array(np.tile(np.diag(roots), n_frames))
    outside = (frame[1:-1] < states["band_start"]) | (frame[1:-1] >= states["band_stop"])
    band = problem.band_cost * outside.ravel()
    cells = difference(index[1:-1, :-1], index[1:-1, 1:])
    return lengths, roots * states["target"], band, *cells, rules[binding], -constants[binding]


def _minimise(
    hessian: np.ndarray, linear: np.ndarray, rules: Any, limits: np.ndarray, unit: float
) -> np.ndarray:
    cvxopt, rules = require("cvxopt", "reference"), rules.tocoo()
    result = cvxopt.solvers.qp(
        cvxopt.matrix(hessian / unit),
        cvxopt.matrix(linear / unit),
        cvxopt.spmatrix(rules.data.tolist(), rules.row.tolist(), rules.col.tolist(), rules.shape),
        cvxopt.matrix(limits),
        options={"show_progress": False, "abstol": 1e-9, "reltol": 1e-14, "feastol": 1e-8},
    )
    if result["status"] != "optimal" and not result["gap"] < 1e-6:
        raise RuntimeError(f"cvxopt stopped with a gap of {result['gap']:.3g}. Try milder priors.")
    return np.ravel(result["x"])
