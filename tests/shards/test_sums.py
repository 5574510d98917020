import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pystruct_align.shards.sums import Part, merge, total


@given(st.integers(1, 200), st.integers(1, 9))
def test_the_total_is_the_same_however_the_shards_are_dealt(n_shards, n_lanes):
    values = np.random.default_rng(n_shards).normal(size=(n_shards, 20))
    parts = [Part(n, 1, (value, [n])) for n, value in enumerate(values)]
    replies = [merge(parts[n] for n in lane) for lane in np.array_split(np.arange(n_shards), n_lanes)]
    summed, order = total(part for reply in replies for part in reply)
    np.testing.assert_array_equal(summed, total(parts)[0])
    np.testing.assert_allclose(summed, [math.fsum(column) for column in values.T], atol=1e-12)
    assert order == list(range(n_shards))
    assert max(map(len, replies)) <= 1 + 2 * math.log2(math.ceil(n_shards / n_lanes))
