"""The limit on the tables of one stream."""

import os

from .checks import Stream, StreamError


def memory_limit() -> float:
    """Half of the machine's memory, and at most 8 GB."""
    if not hasattr(os, "sysconf"):  # Windows
        return 8e9
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2, 8e9)


def check_memory(stream: Stream, n_bytes: float, what: str, advice: str) -> None:
    """Refuse a stream for which ``what`` needs more than the limit."""
    if n_bytes > (limit := memory_limit()):
        raise StreamError(
            stream.index,
            f"{what} needs {n_bytes / 1e9:.1f} GB, and the limit is {limit / 1e9:.1f} GB. {advice}",
        )
