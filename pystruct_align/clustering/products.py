"""Products of a recording's frames with a few rows.

A pass is bound by reading the frames. BLAS would first repack them, which takes as long again.
"""

from functools import partial

import numpy as np

from ..oracle import kernel

_summing_kernel = partial(kernel, fastmath={"reassoc", "contract"})


@_summing_kernel
def score_frames(frames: np.ndarray, templates: np.ndarray, table: np.ndarray) -> None:
    """``table[:, :n_frames] = templates @ [frames 1]ᵀ``, in tiles of three by three to fit registers."""
    n_frames, width = frames.shape
    for first in range(0, len(templates), 18):  # So many rows stay in the cache.
        for t0 in range(0, n_frames, 3):
            t1, t2 = min(t0 + 1, n_frames - 1), min(t0 + 2, n_frames - 1)
            for j0 in range(first, min(first + 18, len(templates)), 3):
                j1, j2 = min(j0 + 1, len(templates) - 1), min(j0 + 2, len(templates) - 1)
                ux = uy = uz = vx = vy = vz = wx = wy = wz = 0.0
                for k in range(np.uint64(width)):
                    u, v, w = templates[j0, k], templates[j1, k], templates[j2, k]
                    x, y, z = frames[t0, k], frames[t1, k], frames[t2, k]
                    ux, uy, uz = ux + u * x, uy + u * y, uz + u * z
                    vx, vy, vz = vx + v * x, vy + v * y, vz + v * z
                    wx, wy, wz = wx + w * x, wy + w * y, wz + w * z
                for j, a, b, c in ((j0, ux, uy, uz), (j1, vx, vy, vz), (j2, wx, wy, wz)):
                    constant = templates[j, width]
                    table[j, t0], table[j, t1], table[j, t2] = a + constant, b + constant, c + constant


@_summing_kernel
def sum_frames(frames: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """``sums += table[:, :n_frames] @ [frames 1]``, four frames at a time, passing over zeros."""
    n_frames, width = frames.shape
    for first in range(0, len(sums), 18):
        for t in range(0, n_frames, 4):
            t1, t2, t3 = min(t + 1, n_frames - 1), min(t + 2, n_frames - 1), min(t + 3, n_frames - 1)
            for j in range(first, min(first + 18, len(sums))):
                a, b, c, d = (
                    table[j, t],
                    table[j, t1] * (t1 > t),
                    table[j, t2] * (t2 > t1),
                    table[j, t3] * (t3 > t2),
                )
                if a or b or c or d:
                    sums[j, width] += a + b + c + d
                    for k in range(np.uint64(width)):
                        sums[j, k] += (
                            a * frames[t, k] + b * frames[t1, k] + c * frames[t2, k] + d * frames[t3, k]
                        )
