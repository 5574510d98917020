"""Data with known times that needs no download."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.datasets import load_digits

DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_REACH = 4  # columns that a frame sees on each side of its own


def make_digit_strips(
    n_streams: int = 60, *, random_state: int | np.random.Generator | None = 0
) -> tuple[list[tuple[np.ndarray, list[str]]], list[np.ndarray]]:
    """Lay real handwritten digits side by side, with their names as the script.

    A strip holds 4 to 9 of scikit-learn's digits (Alpaydin and Kaynak 1998), each stretched to a
    width of 6 to 16 columns, with gaps of 0 to 12 columns and a little noise. Time runs from left
    to right. One column says little about a digit, so a frame is the window of 9 columns around it.

    Parameters
    ----------
    n_streams : int
        Number of strips. No image is used twice until all 1,797 have been used.
    random_state : int, Generator or None
        Seed.

    Returns
    -------
    X : list of (frames, items)
        ``frames`` is ``(n_columns, 72)``, and ``frames[:, 32:40].T`` is the picture of the strip.
        ``items`` are the digits' names, such as ``["four", "one", "one"]``.
    Y : list of ndarray of shape (n_columns,)
        Each column's index into ``items``, or -1 in a gap.

    Examples
    --------
    >>> X, Y = make_digit_strips(3)
    >>> len(X), X[0][0].shape[1]
    (3, 72)
    """
    rng = np.random.default_rng(random_state)
    digits = load_digits()
    order = rng.permutation(len(digits.images))
    X = []
    Y = []
    used = 0
    for _ in range(n_streams):
        n_items = int(rng.integers(4, 10))
        chosen = order.take(np.arange(used, used + n_items), mode="wrap")
        used += n_items
        # Gaps and digits alternate, starting and ending with a gap.
        lengths = rng.integers(0, 13, 2 * n_items + 1)
        lengths[1::2] = rng.integers(6, 17, n_items)
        states = np.repeat(np.arange(len(lengths)), lengths)
        y = np.where(states % 2 == 1, states // 2, -1)
        columns = rng.normal(0, 0.05, (len(y), 8))
        for item, image in enumerate(digits.images[chosen]):
            columns[y == item] += _stretch(image / 16, lengths[2 * item + 1])
        windows = sliding_window_view(np.pad(columns, ((_REACH, _REACH), (0, 0))), (2 * _REACH + 1, 8))
        X.append((windows.reshape(len(y), -1).copy(), [DIGIT_NAMES[d] for d in digits.target[chosen]]))
        Y.append(y)
    return X, Y


def _stretch(image: np.ndarray, width: int) -> np.ndarray:
    """Resample the inked part of an 8 × 8 image to ``(width, 8)`` columns."""
    inked = np.flatnonzero(image.max(axis=0) > 0.2)
    positions = np.linspace(inked[0], inked[-1], width)
    return np.column_stack([np.interp(positions, np.arange(8), row) for row in image])
