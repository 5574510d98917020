"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
import numpy as np

from .kernel_cache import KernelCache


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk where possible."""
    options["no_cfunc_wrapper"] = True  # No kernel is called from C, and the wrapper takes time to compile.
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    # Raised if neither the package folder nor the user's cache is writable: compile in every process.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(compiled)
    return compiled


# For a kernel that mostly calls others. Those are optimised again in each kernel above them, so it is pasted
# into its caller, which saves a level. Pasting is slow itself, and does not pay for a kernel with long loops.
inner_kernel = partial(kernel, inline="always")

# For loops whose sums may be reordered, so that they vectorise.
vector_kernel = partial(kernel, fastmath={"reassoc", "contract", "nsz", "nnan"})


def as_floats(frames: np.ndarray) -> np.ndarray:
    """Frames in one of the two forms that kernels are compiled for, copied only if they must be."""
    view = np.ascontiguousarray(
        frames, np.float32 if np.can_cast(frames.dtype, np.float32) else np.float64
    ).view()
    view.flags.writeable = False
    return view
