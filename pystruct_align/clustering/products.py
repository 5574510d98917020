"""Products of a recording's frames with a few rows.

A pass is bound by reading the frames. BLAS would first repack them, which takes as long again.
"""

from functools import partial

import numpy as np

from ..oracle import kernel

_CACHED_ROWS = 18  # So many rows stay in the cache while the frames pass.

_summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})


@_summing_kernel
def score_frames(frames: np.ndarray, templates: np.ndarray, table: np.ndarray) -> None:
    """``table[:, :n_frames] = templates @ [frames 1]ᵀ``, in tiles of three by three to fit registers.

    ``sum12`` is the product of the tile's row ``j1`` and frame ``t2``. A tile at the border repeats the last.
    """
    n_frames, width = frames.shape
    n_rows = len(templates)
    for first in range(0, n_rows, _CACHED_ROWS):
        for t0 in range(0, n_frames, 3):
            t1 = min(t0 + 1, n_frames - 1)
            t2 = min(t0 + 2, n_frames - 1)
            for j0 in range(first, min(first + _CACHED_ROWS, n_rows), 3):
                j1 = min(j0 + 1, n_rows - 1)
                j2 = min(j0 + 2, n_rows - 1)
                sum00 = sum01 = sum02 = templates[j0, width]
                sum10 = sum11 = sum12 = templates[j1, width]
                sum20 = sum21 = sum22 = templates[j2, width]
                for k in range(np.uint64(width)):
                    sum00 += templates[j0, k] * frames[t0, k]
                    sum01 += templates[j0, k] * frames[t1, k]
                    sum02 += templates[j0, k] * frames[t2, k]
                    sum10 += templates[j1, k] * frames[t0, k]
                    sum11 += templates[j1, k] * frames[t1, k]
                    sum12 += templates[j1, k] * frames[t2, k]
                    sum20 += templates[j2, k] * frames[t0, k]
                    sum21 += templates[j2, k] * frames[t1, k]
                    sum22 += templates[j2, k] * frames[t2, k]
                table[j0, t0], table[j0, t1], table[j0, t2] = sum00, sum01, sum02
                table[j1, t0], table[j1, t1], table[j1, t2] = sum10, sum11, sum12
                table[j2, t0], table[j2, t1], table[j2, t2] = sum20, sum21, sum22


@_summing_kernel
def sum_frames(frames: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """``sums += table[:, :n_frames] @ [frames 1]``, four frames at a time, passing over zeros."""
    n_frames, width = frames.shape
    for first in range(0, len(sums), _CACHED_ROWS):
        for t0 in range(0, n_frames, 4):
            t1 = min(t0 + 1, n_frames - 1)
            t2 = min(t0 + 2, n_frames - 1)
            t3 = min(t0 + 3, n_frames - 1)
            for j in range(first, min(first + _CACHED_ROWS, len(sums))):
                # Past the end, the last frame repeats with a share of zero.
                share0 = table[j, t0]
                share1 = table[j, t1] * (t1 > t0)
                share2 = table[j, t2] * (t2 > t1)
                share3 = table[j, t3] * (t3 > t2)
                if share0 or share1 or share2 or share3:
                    sums[j, width] += share0 + share1 + share2 + share3
                    for k in range(np.uint64(width)):
                        sums[j, k] += (
                            share0 * frames[t0, k]
                            + share1 * frames[t1, k]
                            + share2 * frames[t2, k]
                            + share3 * frames[t3, k]
                        )
