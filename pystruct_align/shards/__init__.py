"""Who runs a fit: threads here, or Dask workers elsewhere.

A fit alternates a step over each shard of the streams, which returns small sums, with a step that
turns the sums into a model. Shards depend on the data alone and are summed in order, so the result
does not depend on who runs them.
"""

from .files import NpyFile
from .runners import Shards, executor, open_shards

__all__ = ["NpyFile", "Shards", "executor", "open_shards"]
