"""Where a script's lines lie, judging by one recording alone.

Lines that happen only once teach the aligner nothing about how they look. What is left is that a line is
a stretch within which the frames are alike, that it ends where they change, that it is not far from the
average length, and that any outside scores favour it. A stretch from piece a to piece b, of length L in
average lines, has the log-weight

    -(log L - μ)² / 2σ² - β (its frames' sum of squares) + log(chance of an edge at b) + w L^α (mean score).

A gap is any number of such stretches, each at a price. The weights of all divisions are summed exactly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from ..oracle import best_path
from .pieces import ward_borders

_MOST_LINES, _MOST_FRAMES = 100, 100_000  # Beyond these, the sums would take longer than the alignment.
_PIECES_PER_LINE, _LEAST_PIECES, _MOST_PIECES = 10, 50, 500
_N_DIMS = 12
_SAMPLE = 2000  # frames
_OUTLIER = 5.0
_NEVER = -1e9

_SPREAD = 0.7  # σ
_LOG_LENGTH = {False: -0.15, True: -0.3}  # μ, without gaps and with them
_COHERENCE = 0.5  # β, over the share of the variance that two stretches a line leave unexplained.
_LEAST_UNEXPLAINED = 0.02
_JUMP = 0.06  # An edge's chance grows by this times its squared jump, over that same share.
_ANYWHERE = 0.2  # And it is this for each average line's worth of time.
_SCORE_WEIGHT = 3.0  # w
_SCORE_POWER = 0.25  # α. It is small because a stretch's scores err together.
_BACKGROUND = 0.5  # What a line has to score, in standard deviations, to beat a gap.
_COMMON = 0.75  # This share of what all lines score on a frame says more about the frame than about them.
# Among many lines, useless scores fit some by chance. A few lines cannot show whether scores are useless.
_SCORES_PRICE, _FREE_LINES = 1.5, 3
_KNOWN_WEIGHT = 50.0
_GAP_DISCOUNT = 0.8  # In doubt a frame goes to a line, which gains more Jaccard index than it risks.
_GAP_PRICE = 2.0
_ANY_GAPS_PRICE = 3.0  # Many scripts leave nothing out, and then a gap must not win by one stray change.


class _Pieces(NamedTuple):
    """Tables have a row for the border at which a stretch starts, and a column for that at which it stops."""

    borders: np.ndarray  # (n_borders,) frames
    lengths: np.ndarray  # table, in average lines; 1 where there is no stretch
    merits: np.ndarray  # table: the terms for coherence and for the edge


class Outline(NamedTuple):
    """What :func:`outline` finds.

    Attributes
    ----------
    borders : ndarray of shape (n_pieces + 1,)
        The frames at which the recording was cut into pieces.
    chances : ndarray of shape (n_pieces, n_lines)
        That each piece belongs to each line.
    """

    borders: np.ndarray
    chances: np.ndarray

    def evidence(self) -> np.ndarray:
        """For :meth:`pystruct_align.Aligner.fit`: 1 in each line's likeliest span, and 0 elsewhere."""
        sizes = np.diff(self.borders)
        in_gap = _GAP_DISCOUNT * (1 - self.chances.sum(axis=1))
        path = best_path(-self.chances * sizes[:, None], -in_gap * sizes)
        return (np.repeat(path, sizes)[:, None] == np.arange(self.chances.shape[1])).astype(np.float32)

    def confidence(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        """About the Jaccard index to expect of each line's span, from ``start`` to ``stop`` in frames."""
        shared = np.minimum(self.borders[1:, None], stop) - np.maximum(self.borders[:-1, None], start)
        inside = (shared.clip(min=0) * self.chances).sum(axis=0)
        return inside / (stop - start + np.diff(self.borders) @ self.chances - inside)


def outline(
    frames: Any, n_lines: int, scores: Any = None, times: Any = None, gaps: bool = True
) -> Outline | None:
    """Find where lines that happen only once may lie, from the changes within one recording.

    Parameters
    ----------
    frames : array-like of shape (n_frames, n_features)
    n_lines : int
    scores : array of shape (n_frames, n_lines), optional
        From elsewhere, at any scale, such as those of :meth:`ImageTextModel.evidence`.
    times : array of shape (n_lines, 2), optional
        Known starts and stops in frames, with NaN for the others.
    gaps : bool
        Whether there may be frames before, between and after the lines.

    Returns
    -------
    Outline, or None for over 100 lines or 100,000 frames
    """
    frames = np.asarray(frames)
    if not 0 < n_lines <= len(frames):
        raise ValueError(f"n_lines must be from 1 to the number of frames, {len(frames)}, not {n_lines}.")
    if scores is not None and np.shape(scores) != (len(frames), n_lines):
        raise ValueError(f"scores must have the shape {len(frames), n_lines}, not {np.shape(scores)}.")
    if n_lines > _MOST_LINES or len(frames) > _MOST_FRAMES:
        return None
    known = np.full((n_lines, 2), np.nan) if times is None else np.clip(np.round(times), 0, len(frames))
    pieces = _divide(_standardised(frames), n_lines, known)
    # The scores may be useless, and the script may leave nothing out. Each case counts as far as it fits.
    readings = [(_line_terms(pieces, None, known), 0.0)]
    if scores is not None:
        readings.append((_line_terms(pieces, scores, known), _SCORES_PRICE * (n_lines - _FREE_LINES)))
    totals = []
    chances = []
    for has_gaps in (False, True) if gaps else (False,):
        stretches = pieces.merits - (np.log(pieces.lengths) - _LOG_LENGTH[has_gaps]) ** 2 / (2 * _SPREAD**2)
        between = _runs(stretches - _GAP_PRICE) if has_gaps else _nothing(len(stretches))
        for own, price in readings:
            total, chance = _sum_divisions(stretches, own, between, n_lines)
            totals.append(total - price - _ANY_GAPS_PRICE * has_gaps)
            chances.append(chance)
    return Outline(pieces.borders, np.tensordot(softmax(totals), chances, axes=1))


def _standardised(frames: np.ndarray) -> np.ndarray:
    """Few dimensions, with a mean of 0 and a total variance of 1."""
    sample = frames[:: -(-len(frames) // _SAMPLE)].astype(float)
    centre = sample.mean(axis=0)
    deviation = sample.std(axis=0)
    varies = deviation > 1e-9 * np.abs(centre)
    if not varies.any():
        return np.zeros((len(frames), 1))

    def scaled(rows: np.ndarray) -> np.ndarray:
        return np.clip((rows - centre)[:, varies] / deviation[varies], -_OUTLIER, _OUTLIER)

    from sklearn.decomposition import PCA  # Slow to import, and most runs never come here.

    axes = PCA(min(_N_DIMS, len(sample), varies.sum()), random_state=0).fit(scaled(sample))
    blocks = np.array_split(frames, -(-len(frames) // _SAMPLE))
    points = np.concatenate([axes.transform(scaled(block)) for block in blocks])
    return (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())


def _divide(points: np.ndarray, n_lines: int, known: np.ndarray) -> _Pieces:
    n_frames = len(points)
    per_line = n_frames / n_lines
    n_pieces = int(np.clip(_PIECES_PER_LINE * n_lines, _LEAST_PIECES, _MOST_PIECES))
    # With time as a dimension, a long steady stretch is cut too.
    borders = ward_borders(np.column_stack([points, np.linspace(0, 3, n_frames)]), n_pieces)
    borders = np.union1d(borders, known[np.isfinite(known)].astype(int))

    sums = np.vstack([np.zeros(points.shape[1]), np.cumsum(points, axis=0)])[borders]
    squares = np.append(0, np.cumsum((points**2).sum(axis=1)))[borders]
    counts = borders - borders[:, None]
    is_stretch = counts > 0
    counts = np.where(is_stretch, counts, per_line)
    scatter = (squares - squares[:, None] - cdist(sums, sums, "sqeuclidean") / counts) / per_line
    scatter = np.where(is_stretch, scatter, -_NEVER)
    unexplained = _least_scatter(scatter, 2 * n_lines) / n_lines + _LEAST_UNEXPLAINED

    sizes = np.diff(borders)
    jumps = (np.diff(np.diff(sums, axis=0) / sizes[:, None], axis=0) ** 2).sum(axis=1)
    chances = _ANYWHERE * (sizes[:-1] + sizes[1:]) / 2 / per_line + _JUMP * jumps / unexplained
    edges = np.log([1, *chances, 1])
    return _Pieces(borders, counts / per_line, edges - _COHERENCE * scatter / unexplained)


def _least_scatter(scatter: np.ndarray, n_stretches: int) -> float:
    """Of the best division into at most so many stretches."""
    least = scatter[0]
    for _ in range(n_stretches - 1):
        least = np.minimum(least, (least[:, None] + scatter).min(axis=0))
    return max(float(least[-1]), 0.0)


def _line_terms(pieces: _Pieces, scores: Any, known: np.ndarray) -> Callable[[int], np.ndarray]:
    """A function from a line to the table of what the scores and the known times say of its stretches."""
    borders, lengths, _ = pieces
    n_lines = len(known)
    gains = np.zeros((borders[-1], n_lines)) if scores is None else _gains(np.asarray(scores, float))
    sums = np.vstack([np.zeros(n_lines), np.cumsum(gains, axis=0)])[borders] * n_lines / borders[-1]
    factors = _SCORE_WEIGHT * lengths ** (_SCORE_POWER - 1)
    # Soft, since times that people give may overlap.
    misses = np.nan_to_num(np.abs(borders - known[:, :, None]))
    starts, stops = (-_KNOWN_WEIGHT * np.log1p(misses)).transpose(1, 0, 2)

    def terms(line: int) -> np.ndarray:
        return factors * (sums[:, line] - sums[:, line, None]) + starts[line, :, None] + stops[line]

    return terms


def _gains(scores: np.ndarray) -> np.ndarray:
    """Each line's scores in standard deviations, less the background's."""
    centred = scores - scores.mean(axis=0)
    varies = centred.std(axis=0) > 1e-9 * np.abs(scores).max(axis=0)
    if scores.shape[1] > 1:
        centred -= _COMMON * centred.mean(axis=1, keepdims=True)
    return centred / np.where(varies, centred.std(axis=0), np.inf) - _BACKGROUND * varies


def _nothing(n_borders: int) -> np.ndarray:
    """The table of a gap that has to be empty."""
    return np.where(np.eye(n_borders), 0, _NEVER)


def _runs(stretches: np.ndarray) -> np.ndarray:
    """The table of the summed weights of any number of stretches in a row."""
    runs = _nothing(len(stretches))
    for stop in range(1, len(runs)):
        runs[:stop, stop] = _log_sum(runs[:stop, :stop] + stretches[:stop, stop], axis=1)
    return runs


def _sum_divisions(
    stretches: np.ndarray, own: Callable[[int], np.ndarray], gaps: np.ndarray, n_lines: int
) -> tuple[float, np.ndarray]:
    """The log of the summed weight, and the chance of each piece in each line, (n_pieces, n_lines)."""
    before = [gaps[0]]  # For each line, the weight of all that comes before it if it starts at a border.
    for line in range(n_lines):
        stopped = _log_sum(before[line][:, None] + stretches + own(line), axis=0)
        before.append(_log_sum(stopped[:, None] + gaps, axis=0))
    total = before[-1][-1]
    after = gaps[:, -1]
    chances = np.empty((len(gaps) - 1, n_lines))
    for line in reversed(range(n_lines)):
        onward = stretches + own(line) + after
        spans = np.exp(before[line][:, None] + onward - total)
        chances[:, line] = np.cumsum(spans.sum(axis=1) - spans.sum(axis=0))[:-1]
        after = _log_sum(gaps + _log_sum(onward, axis=1), axis=1)
    return float(total), chances.clip(0, 1)


def _log_sum(logs: np.ndarray, axis: int) -> np.ndarray:
    """SciPy's logsumexp is several times slower, with its care for signs and infinities."""
    peak = logs.max(axis, keepdims=True)
    return np.log(np.exp(np.maximum(logs - peak, -60)).sum(axis)) + peak.squeeze(axis)
