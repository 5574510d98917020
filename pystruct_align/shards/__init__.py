"""Who runs a fit: threads here, or Dask workers elsewhere.

A fit alternates a step over each shard of the streams, which returns small sums, with a step that
turns the sums into a model. Shards depend on the data alone and are summed in a fixed order, so the
result does not depend on who runs them.
"""

from .files import NpyFile
from .runners import Shards, executor, open_shards
from .scratch import scratch_array
from .threads import one_blas_thread

__all__ = ["NpyFile", "Shards", "executor", "one_blas_thread", "open_shards", "scratch_array"]
