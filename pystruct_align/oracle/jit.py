"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the machine code on disk where possible."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", **options)
    try:
        compiled.enable_caching()
    except RuntimeError:
        # Neither the package folder nor the user's cache is writable: compile in every process.
        return compiled
    return compiled
