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


class _Programme(NamedTuple):
    """The priors on the cells y of some streams, and the convex hull of their paths. Matrices are sparse.

    The priors cost ``|lengths @ y - targets|² / 2 + band @ y``. The hull is ``y = basis @ x + offset``, for
    every x with ``rules @ x <= limits``.
    """

    lengths: Any
    targets: np.ndarray
    band: np.ndarray
    basis: Any
    offset: np.ndarray
    rules: Any
    limits: np.ndarray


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

    error = _error_matrix(streams, problem, ridge)
    programme = _join([_describe(stream, problem) for stream in streams])
    cells = _minimise(error, programme, problem.energy)
    excess = programme.lengths @ cells - programme.targets
    cost = (cells @ error @ cells + excess @ excess) / 2 + programme.band @ cells

    tables = iter(np.split(np.clip(cells, 0, 1), np.cumsum(sizes)[:-1]))
    relaxed = [next(tables).reshape(s.n_frames, -1) if s.n_items else np.ones((s.n_frames, 1)) for s in given]
    return ExactSolution(float(cost / problem.n_frames), relaxed)


def _error_matrix(streams: list[Stream], problem: Problem, ridge: Ridge) -> np.ndarray:
    """Equation 4 over the cells of all streams: the paper's Q, times the products of the items."""
    roots = np.sqrt(np.concatenate([problem.frame_weights(stream) for stream in streams]))
    frames = np.concatenate([stream.frames for stream in streams])
    design = roots[:, None] * (frames - ridge.centre) * ridge.scale
    left, singular, _ = linalg.svd(design, full_matrices=False)
    kept = singular > 1e-7 * singular[0]
    squares = singular[kept] ** 2
    shrinkage = squares / (squares + problem.n_frames * ridge.ridge)
    hat = (left[:, kept] * shrinkage) @ left[:, kept].T + ridge.inverse_mass * np.outer(roots, roots)
    residual = (np.eye(len(roots)) - hat) * np.outer(roots, roots)

    frame_vectors = []  # For each frame, the vectors of its stream's states.
    for stream in streams:
        placing = sparse.csr_array(np.eye(stream.chain.n_states)[:, stream.chain.items])
        state_vectors = placing @ sparse.csr_array(problem.encoder.transform(stream))
        frame_vectors += [state_vectors] * stream.n_frames
    cell_vectors = sparse.vstack(frame_vectors)
    cell_frames = np.arange(len(frames)).repeat([vectors.shape[0] for vectors in frame_vectors])
    return residual[np.ix_(cell_frames, cell_frames)] * (cell_vectors @ cell_vectors.T).toarray()


def _describe(stream: Stream, problem: Problem) -> _Programme:
    """For each frame and edge, the unknown is the share of paths whose edge lies at or before that frame."""
    n_frames = stream.n_frames
    states = problem.states(stream)
    frame = np.arange(-1, n_frames + 1)[:, None]
    passed = frame >= np.append(0, states["stop"])  # The share is 1.
    reached = frame >= np.append(states["start"], n_frames)  # Elsewhere it is 0.
    unknown = np.flatnonzero(reached & ~passed)
    index = np.arange(passed.size).reshape(passed.shape)

    def difference(left: np.ndarray, right: np.ndarray) -> tuple[Any, np.ndarray]:
        """The shares at ``left`` less those at ``right``, as a matrix on the unknowns and a constant."""
        identity = sparse.eye_array(passed.size, format="csr")
        matrix = identity[left.ravel()] - identity[right.ravel()]
        return matrix[:, unknown], matrix @ passed.ravel().astype(float)

    # Shares grow with time, and an edge follows the one before it by at least the state's shortest length.
    next_edge = index[:-1, 1:] + (len(states) + 1) * stream.chain.shortest()
    smaller = np.append(index[:-1], next_edge)
    larger = np.append(index[1:], index[:-1, :-1])
    rules, constants = difference(smaller, larger)
    has_unknowns = np.flatnonzero(np.diff(rules.indptr))

    # A frame is in a state if it is past the state's first edge, and not past the next.
    basis, offset = difference(index[1:-1, :-1], index[1:-1, 1:])
    roots = np.sqrt(states["stiffness"])
    outside = (frame[1:-1] < states["band_start"]) | (frame[1:-1] >= states["band_stop"])
    return _Programme(
        lengths=sparse.csr_array(np.tile(np.diag(roots), n_frames)),
        targets=roots * states["target"],
        band=problem.band_cost * outside.ravel(),
        basis=basis,
        offset=offset,
        rules=rules[has_unknowns],
        limits=-constants[has_unknowns],
    )


def _join(programmes: list[_Programme]) -> _Programme:
    def joined(parts: tuple) -> Any:
        return sparse.block_diag(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)

    return _Programme(*map(joined, zip(*programmes, strict=True)))


def _minimise(error: np.ndarray, programme: _Programme, unit: float) -> np.ndarray:
    """The cells y in the hull for which ``y @ error @ y / 2`` plus the priors is least."""
    basis = programme.basis
    if not basis.shape[1]:  # Only one path is allowed.
        return programme.offset
    hessian = error + (programme.lengths.T @ programme.lengths).toarray()
    gradient = hessian @ programme.offset - programme.lengths.T @ programme.targets + programme.band
    rules = programme.rules.tocoo()
    cvxopt = require("cvxopt", "reference")
    result = cvxopt.solvers.qp(
        cvxopt.matrix(basis.T @ hessian @ basis / unit),
        cvxopt.matrix(basis.T @ gradient / unit),
        cvxopt.spmatrix(rules.data.tolist(), rules.row.tolist(), rules.col.tolist(), rules.shape),
        cvxopt.matrix(programme.limits),
        options={"show_progress": False, "abstol": 1e-9, "reltol": 1e-14, "feastol": 1e-8},
    )
    if result["status"] != "optimal" and not result["gap"] < 1e-6:
        raise RuntimeError(f"cvxopt stopped with a gap of {result['gap']:.3g}. Try milder priors.")
    return basis @ np.ravel(result["x"]) + programme.offset
