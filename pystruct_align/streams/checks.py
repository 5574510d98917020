"""From the user's ``X`` and ``Y`` to checked streams."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..oracle import Background, Chain
from .times import check_times, edge_bounds, to_assignment

_BLOCK_VALUES = 1 << 21
_LARGEST_VALUE = 1e100  # Sums of squares must stay finite.
_TRANSPOSE = "(n_features, n_frames), transpose it with .T, so that each row is a frame."


class StreamError(ValueError):
    """Something is wrong with one stream.

    Attributes
    ----------
    index : int
        The stream's position in ``X``.
    cause : str
    """

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(index, cause)
        self.index = index
        self.cause = cause

    def __str__(self) -> str:
        return f"Stream {self.index}: {self.cause}"


@contextmanager
def naming(index: int) -> Iterator[None]:
    """Turn any ValueError into a :class:`StreamError` about the stream at this position in ``X``."""
    try:
        yield
    except StreamError as error:  # From a call that was given this stream alone.
        raise StreamError(index, error.cause) from None
    except ValueError as error:
        raise StreamError(index, str(error)) from None


@dataclass(frozen=True, eq=False)
class Stream:
    """A recording with one script."""

    index: int  # Position in X.
    recording: int  # Equal for streams that share their frames.
    source: Any  # The frames as given: an array, or something that becomes one when asked.
    items: Any  # A tuple of labels, or float64 vectors (n_items, n_dims), dense or CSR.
    chain: Chain
    times: np.ndarray | None  # (n_items, 2) whole frames in order, NaN if unknown; None if all are.
    # Which lines of the script as given are here, if some are known not to happen and have been left out.
    present: np.ndarray | None = None
    evidence: np.ndarray | None = None  # (n_frames, n_items) scores from elsewhere.

    @property
    def frames(self) -> np.ndarray:
        """The frames in their own dtype, not copied and not to be modified."""
        return np.asarray(self.source)

    @property
    def n_frames(self) -> int:
        return int(self.source.shape[0])

    @property
    def n_features(self) -> int:
        return int(self.source.shape[1])

    @property
    def n_items(self) -> int:
        return self.chain.n_items

    @property
    def fully_timed(self) -> bool:
        return self.times is not None and not np.isnan(self.times).any()

    @property
    def assignment(self) -> np.ndarray:
        """Each frame's item, for a stream that is fully timed."""
        return to_assignment(np.asarray(self.times), self.n_frames)

    @property
    def places(self) -> np.ndarray:
        """Where each item stands in the script as given."""
        return np.arange(self.n_items) if self.present is None else np.flatnonzero(self.present)

    def as_given(self, assignment: np.ndarray) -> np.ndarray:
        """An assignment to this stream's items, as one to the lines of the script as given."""
        return assignment if self.present is None else np.append(self.places, -1)[assignment]

    def with_script(self, items: Any) -> "Stream":
        """The recording with other items, a tuple of labels or dense vectors, and with nothing known."""
        chain = replace(self.chain, n_items=len(items))
        return Stream(self.index, self.recording, self.source, items, chain, None)

    def blocks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Runs of frames that are small enough to copy, each after its first frame's index."""
        frames = self.frames
        step = max(1, _BLOCK_VALUES // self.n_features)
        for start in range(0, len(frames), step):
            yield start, frames[start : start + step]

    def check_feasible(self) -> None:
        """Refuse times that no assignment with the chain's background has."""
        with naming(self.index):
            edge_bounds(self.chain, self.n_frames, self.times)

    def check_finite(self) -> None:
        if self.source.dtype.kind != "f":
            return
        for start, block in self.blocks():
            if block.dtype == np.float16:
                fine = np.isfinite(block).all()
            else:
                fine = float(block.min()) > -_LARGEST_VALUE and float(block.max()) < _LARGEST_VALUE
            if not fine:
                frame, feature = np.argwhere(~(abs(block.astype(float)) < _LARGEST_VALUE))[0]
                raise StreamError(
                    self.index,
                    f"feature {feature} of frame {start + frame} is "
                    f"{block[frame, feature]}. Features must be finite (no NaN or inf) and below 1e100.",
                )


def check_streams(
    X: Sequence[Any],
    Y: Sequence[Any] | None = None,
    *,
    background: Background = "optional",
    n_features: int | None = None,
    scan: bool = True,
    may_lack_lines: bool = False,
) -> list[Stream]:
    """Check streams and their time stamps, and raise a ValueError that names the first bad one.

    ``n_features`` is the width that a fitted model needs. With ``scan=False`` no frame is read, and
    whoever reads them calls :meth:`Stream.check_finite`. With ``may_lack_lines``, a line timed (-1, -1)
    is left out of its stream, which may leave none.
    """
    if not hasattr(X, "__len__") or len(X) == 0:
        raise ValueError("X is empty or not a list. It must be a list of (frames, items) pairs.")
    if Y is not None and len(Y) != len(X):
        raise ValueError(f"X has {len(X)} streams but Y has {len(Y)} entries.")
    Chain(1, background)
    streams: list[Stream] = []
    recordings: dict[int, Stream] = {}
    pairs = list(X)  # Held, so that no id is reused.
    for index, (x, y) in enumerate(zip(pairs, [None] * len(pairs) if Y is None else Y, strict=True)):
        with naming(index):
            if not isinstance(x, tuple | list | np.ndarray) or len(x) != 2:
                raise ValueError("expected a (frames, items) pair. X is a list of such pairs.")
            twin = recordings.get(id(x[0]))
            source = twin.source if twin else _check_frames(x[0])
            items = _check_items(x[1])
            n_frames, width = source.shape
            n_features = n_features or width
            if width != n_features:
                cause = _likely_cause(source, n_features, streams)
                raise ValueError(f"frames have {width} features, where {n_features} are expected.{cause}")
            if streams and describe_items(items) != describe_items(streams[0].items):
                raise ValueError(
                    f"items are {describe_items(items)}, but stream 0 has {describe_items(streams[0].items)}."
                )
            chain = Chain(len(items) if isinstance(items, tuple) else items.shape[0], background)
            if n_frames < chain.min_frames:
                raise ValueError(
                    f"{n_frames} frames are too few for {chain.n_items} items, "
                    f"which need {chain.min_frames} with background={background!r}."
                    + (f" If the array is {_TRANSPOSE}" if width > n_frames else "")
                )
            if y is not None and np.shape(y) == (n_frames, 1):
                raise ValueError(f"y {_as_column(n_frames)}")
            stream = Stream(index, twin.recording if twin else len(recordings), source, items, chain, None)
            if y is not None:
                stream = _with_times(stream, np.asarray(y), may_lack_lines)
        streams.append(stream)
        if not twin:
            recordings[id(x[0])] = streams[-1]
            if scan:
                streams[-1].check_finite()
    return streams


def _with_times(stream: Stream, y: np.ndarray, may_lack_lines: bool) -> Stream:
    present = (y != -1).any(axis=1) if y.shape == (stream.n_items, 2) else np.ones(1, bool)
    if present.all():
        return replace(stream, times=check_times(y, stream.n_frames, stream.n_items))
    if not may_lack_lines:
        raise ValueError(
            f"item {np.argmin(present)} is marked as not happening, which this method does not take. "
            "Remove it from the script."
        )
    if not present.any() and stream.chain.background == "none":
        raise ValueError("no line happens, but background='none' gives every frame to one.")
    places = np.flatnonzero(present)
    items = (
        tuple(stream.items[n] for n in places) if isinstance(stream.items, tuple) else stream.items[places]
    )
    times = check_times(y[places], stream.n_frames, len(places), places)
    return replace(
        stream, items=items, chain=replace(stream.chain, n_items=len(places)), times=times, present=present
    )


def with_evidence(streams: list[Stream], evidence: Sequence[Any] | None) -> list[Stream]:
    """The streams with their entries of ``evidence``, checked."""
    if evidence is None:
        return streams
    if len(evidence) != len(streams):
        raise ValueError(f"X has {len(streams)} streams but evidence has {len(evidence)} entries.")
    checked = []
    for stream, given in zip(streams, evidence, strict=True):
        if given is not None:
            scores = np.asarray(given)
            shape = (stream.n_frames, stream.n_items if stream.present is None else len(stream.present))
            if scores.shape != shape or scores.dtype.kind not in "fiub":
                cause = f"evidence must be numbers of shape {shape}, not {scores.dtype} {scores.shape}."
                raise StreamError(stream.index, cause)
            if not (abs(scores.astype(float)) < _LARGEST_VALUE).all():
                raise StreamError(stream.index, "evidence must be finite (no NaN or inf) and below 1e100.")
            stream = replace(stream, evidence=scores if stream.present is None else scores[:, stream.present])
        checked.append(stream)
    return checked


def one_per_recording(streams: Sequence[Stream]) -> list[Stream]:
    """Of the streams that share a recording, the one with the longest script."""
    longest: dict[int, Stream] = {}
    for stream in streams:
        longest[stream.recording] = max(
            longest.get(stream.recording, stream), stream, key=lambda s: s.n_items
        )
    return list(longest.values())


def describe_items(items: Any) -> str:
    return "labels" if isinstance(items, tuple) else f"vectors of {items.shape[1]} dimensions"


def _likely_cause(frames: Any, n_features: int, earlier: Sequence[Stream]) -> str:
    """A sentence on why frames have the wrong width, if their shape tells."""
    n_rows, n_columns = frames.shape
    if n_columns == 1 and frames.dtype.kind in "iu":
        return f" Whole numbers of shape {frames.shape} look like a label for each frame, not like features."
    if earlier and n_rows < max(n_columns, n_features) and all(s.n_frames == n_rows for s in earlier):
        return f" The arrays agree in having {n_rows} rows instead. If each is {_TRANSPOSE}"
    if n_rows == n_features:
        return f" The array has {n_rows} rows instead. If it is {_TRANSPOSE}"
    if earlier and earlier[0].n_frames == n_columns:
        return f" The first array has {n_columns} rows. If that one is {_TRANSPOSE}"
    return ""


def _as_column(length: int) -> str:
    return f"is a column of labels, of shape ({length}, 1). Flatten it to ({length},) with .ravel()."


def _is_column_of_labels(items: Any) -> bool:
    """As a table's column or a MATLAB file gives them. Taken for vectors, their codes would be sizes."""
    if sparse.issparse(items) or items.shape[1:] != (1,):
        return False
    if items.dtype.kind == "f":
        return bool(np.isfinite(items).all() and (items == items.round()).all() and np.ptp(items) > 0)
    return items.dtype.kind in "iuUS"


def _check_frames(frames: Any) -> Any:
    if sparse.issparse(frames):
        raise ValueError("frames must be dense. Call .toarray() on them.")
    if not (isinstance(getattr(frames, "dtype", None), np.dtype) and hasattr(frames, "__array__")):
        frames = np.asarray(frames)
        if frames.dtype == object:  # As from a table whose columns differ in type.
            with suppress(TypeError, ValueError):
                frames = frames.astype(float)
    if len(frames.shape) != 2 or frames.shape[1] == 0:
        raise ValueError(f"frames must have shape (n_frames, n_features), not {frames.shape}.")
    if frames.dtype.kind not in "fiub":
        raise ValueError(f"frames must be real numbers, not {frames.dtype}.")
    if np.ma.is_masked(frames):
        raise ValueError("frames have masked values. Fill them in first.")
    return frames


def _check_items(items: Any) -> Any:
    if isinstance(items, str | bytes | set | dict) or not hasattr(items, "__len__"):
        raise ValueError(
            f"items must be a sequence of labels or an array of vectors, not {type(items).__name__}."
        )
    if not sparse.issparse(items):
        items = np.asarray(items, dtype=None if hasattr(items, "dtype") else object)
    if 0 in items.shape:
        raise ValueError("the script is empty.")
    if items.ndim == 1 and not sparse.issparse(items):
        return tuple(label if type(label) in (int, str) else _check_label(label) for label in items.tolist())
    if items.dtype == object:
        items = np.array(items.tolist())
    if _is_column_of_labels(items):
        raise ValueError(f"the script {_as_column(len(items))}")
    if items.ndim != 2 or items.dtype.kind not in "fiub":
        raise ValueError(
            f"item vectors must be real, of shape (n_items, n_dims), not {items.dtype} {items.shape}."
        )
    vectors = (
        sparse.csr_array(items, dtype=float, copy=True) if sparse.issparse(items) else items.astype(float)
    )
    if not (abs(vectors.data if sparse.issparse(vectors) else vectors) < _LARGEST_VALUE).all():
        raise ValueError("item vectors must be finite (no NaN or inf) and below 1e100.")
    return vectors


def _check_label(label: Any) -> int | str:
    if isinstance(label, str):
        return str(label)
    if isinstance(label, Real) and float(label).is_integer():
        return int(label)  # type: ignore[call-overload]
    raise ValueError(f"labels must be integers or strings, not {label!r}. Vectors go in a 2-d array.")
