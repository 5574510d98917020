"""The part of a corpus that is searched, so that the search takes the same time however large it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..streams import Stream
from .paths import Paths, Rules


def choose_sample(streams: Sequence[Stream], n_items: int) -> list[Stream]:
    """Streams with about ``n_items`` items in all, whatever the order of ``streams``.

    Timed and untimed ones alternate, and no recording comes twice before all have come once.
    """
    ordered = sorted(streams, key=lambda stream: (stream.n_frames, stream.n_items))
    # Multiples of the golden ratio, modulo 1, spread any number of first picks over the whole list.
    spread = np.argsort(np.arange(len(ordered)) * 0.6180339887 % 1)
    uses: dict[int, int] = {}
    n_taken = {False: 0, True: 0}
    priority = {}
    for stream in (ordered[place] for place in spread):
        is_untimed = stream.times is None
        uses[stream.recording] = uses.get(stream.recording, 0) + 1
        n_taken[is_untimed] += 1
        priority[stream] = (uses[stream.recording] if is_untimed else 1, n_taken[is_untimed], is_untimed)
    ranked = sorted(ordered, key=priority.__getitem__)
    count = int(np.searchsorted(np.cumsum([stream.n_items for stream in ranked]), n_items)) + 1
    if ranked[0].times is not None:
        count = max(count, 2)
    chosen = set(ranked[:count])
    return [stream for stream in ordered if stream in chosen]


def shortened(sample: Sequence[Stream], rules: Rules, n_items: int) -> list[Stream]:
    """A stream with more than ``n_items`` gives way to its two ends, which have that many together.

    A first guess follows the diagonal, and a long script stays near that only at its ends.
    """
    streams = []
    for stream in sample:
        streams += _ends(stream, rules, n_items // 2) if stream.n_items > n_items else [stream]
    return streams


def _ends(stream: Stream, rules: Rules, n_items: int) -> list[Stream]:
    paths = Paths.in_frames(stream, rules)
    pinned = np.flatnonzero(paths.earliest == paths.latest)
    even = np.interp(np.arange(len(paths.latest)), pinned, paths.latest[pinned])
    spans = stream.chain.spans(paths.at_most(even.astype(np.int64)))
    head = slice(0, n_items), slice(0, spans[n_items, 0])
    tail = slice(-n_items, None), slice(spans[-n_items - 1, 1], None)
    return [_excerpt(stream, *part, ~(2 * stream.index + end)) for end, part in enumerate([head, tail])]


def _excerpt(stream: Stream, items: slice, frames: slice, recording: int) -> Stream:
    times = None if stream.times is None else stream.times[items] - frames.start
    return Stream(
        index=stream.index,
        recording=recording,
        source=stream.frames[frames],
        items=stream.items[items],
        chain=replace(stream.chain, n_items=len(range(stream.n_items)[items])),
        times=None if times is None or np.isnan(times).all() else times,
        evidence=None if stream.evidence is None else stream.evidence[frames, items],
    )
