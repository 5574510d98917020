"""Harder versions of a set of streams, and generated ones. Each gives a new ``(X, Y)``."""

import numpy as np

from pystruct_align.oracle import Chain
from pystruct_align.streams import to_assignment, to_spans


def without_gaps(X, Y):
    return [(frames[y >= 0], items) for (frames, items), y in zip(X, Y, strict=True)], [y[y >= 0] for y in Y]


def _keeping(X, Y, kept):
    """The streams with only the marked items in their scripts."""
    triples = [(x, y, keep) for x, y, keep in zip(X, Y, kept, strict=True) if keep.any()]
    return (
        [(frames, items[keep]) for (frames, items), _, keep in triples],
        [to_assignment(to_spans(y, len(keep))[keep], len(y)) for _, y, keep in triples],
    )


def labels_struck(X, Y, seed=0):
    """A third of the labels leave the scripts, and their frames become background."""
    labels = np.unique(np.concatenate([items for _, items in X]))
    struck = np.random.default_rng(seed).permutation(labels)[: len(labels) // 3]
    return _keeping(X, Y, [~np.isin(items, struck) for _, items in X])


def with_offsets(X, Y):
    """Each recording is shifted by a standard deviation in every feature, as by another camera or room."""
    rng = np.random.default_rng(0)
    deviation = np.vstack([frames for frames, _ in X]).astype(float).std(axis=0)
    return [(frames + deviation * rng.normal(size=len(deviation)), items) for frames, items in X], Y


def scrambled(frames):
    """Each feature keeps its level and spread, but takes the course of another."""
    frames = frames.astype(float)
    standard = (frames - frames.mean(axis=0)) / (frames.std(axis=0) + 1e-9)
    return np.random.default_rng(0).permutation(standard, axis=1) * frames.std(axis=0) + frames.mean(axis=0)


def with_false_lines(X, Y):
    """Scripts with 10% more lines, which never happen, and the spans with NaN for these."""
    rng = np.random.default_rng(0)
    labels = np.concatenate([items for _, items in X])
    new_X, spans = [], []
    for (frames, items), y in zip(X, Y, strict=True):
        places = rng.integers(0, len(items) + 1, rng.binomial(len(items), 0.1))
        new_X.append((frames, np.insert(items, places, rng.choice(labels, len(places)))))
        spans.append(np.insert(to_spans(y, len(items)), places, np.nan, axis=0))
    return new_X, spans


def with_swaps(X):
    """Scripts in which two neighbours of different labels changed places, and a mask of these."""
    rng = np.random.default_rng(0)
    new_X, masks = [], []
    for frames, items in X:
        order = np.arange(len(items))
        for first in rng.permutation(np.flatnonzero(items[1:] != items[:-1]))[:1]:
            order[first : first + 2] = first + 1, first
        new_X.append((frames, items[order]))
        masks.append(order != np.arange(len(items)))
    return new_X, np.concatenate(masks)


def generated(background=0.2, length=20, same_order=False, noise=3.0, n_streams=40, n_items=8, n_features=20):
    """Gaussian frames around one of ten labels' means, with log-normal items and exponential gaps."""
    rng = np.random.default_rng(0)
    means, chain = rng.normal(size=(11, n_features)), Chain(n_items)
    X, Y = [], []
    for _ in range(n_streams):
        items = np.arange(n_items) % 10 if same_order else rng.integers(0, 10, n_items)
        if same_order and rng.random() < 0.3:
            first = rng.integers(n_items - 1)
            items[first : first + 2] = items[first + 1], items[first]
        lengths = np.maximum(1, np.round(length * rng.lognormal(-0.125, 0.5, n_items)))
        gaps = np.round(
            rng.exponential(length * background / (1 - background) * n_items / (n_items + 1), n_items + 1)
        )
        y = np.repeat(chain.per_state(np.arange(n_items), -1), chain.per_state(lengths, gaps).astype(int))
        frames = means[np.where(y < 0, 10, items[y])] + noise * rng.normal(size=(len(y), n_features))
        X.append((frames.astype(np.float32), items))
        Y.append(y)
    return X, Y


def generated_sets():
    return {
        "60% background": generated(background=0.6),
        "3-frame items": generated(length=3, noise=1.5),
        "same order": generated(same_order=True),
        "all three": generated(background=0.6, length=3, same_order=True, noise=1.5),
    }
