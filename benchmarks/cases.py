"""Harder versions of a set of streams, and generated ones. Each gives a new ``(X, Y)``."""

from collections import Counter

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


def common_run(X, Y, length):
    """Recordings of one order: the commonest run of so many lines, with half of the gaps around it."""
    runs = [
        {tuple(items[first : first + length]): first for first in range(len(items) - length + 1)}
        for _, items in X
    ]
    [(run, _)] = Counter(run for own in runs for run in own if len(set(run)) > 2).most_common(1)
    new_X, new_Y = [], []
    for (frames, items), y, own in zip(X, Y, runs, strict=True):
        if run in own:
            spans = to_spans(y, len(items)).astype(int)
            middles = np.hstack([0, (spans[:-1, 1] + spans[1:, 0]) // 2, len(y)])
            kept = slice(middles[own[run]], middles[own[run] + length])
            new_X.append((frames[kept], np.array(run)))
            new_Y.append(np.where(y[kept] < 0, -1, y[kept] - own[run]))
    return new_X[:40], new_Y[:40]


def spliced(X, Y, n_labels, n_streams, seed=0):
    """Recordings of one order, joined from examples of the commonest labels and the gaps before them."""
    rng = np.random.default_rng(seed)
    examples = {}
    for (frames, items), y in zip(X, Y, strict=True):
        stops = to_spans(y, len(items))[:, 1].astype(int)
        for label, start, stop in zip(items, [0, *stops], stops, strict=False):
            examples.setdefault(label, []).append((frames[start:stop], y[start:stop] >= 0))
    script = rng.permutation(sorted(examples, key=lambda label: -len(examples[label]))[:n_labels])
    n_streams = min(n_streams, *(len(examples[label]) for label in script))
    picks = [rng.permutation(len(examples[label])) for label in script]
    new_X, new_Y = [], []
    for n in range(n_streams):
        parts = [examples[label][own[n]] for label, own in zip(script, picks, strict=True)]
        new_X.append((np.vstack([frames for frames, _ in parts]), script))
        new_Y.append(np.hstack([np.where(inside, item, -1) for item, (_, inside) in enumerate(parts)]))
    return new_X, new_Y


def rare_labels(X, Y):
    """Each label is split into many, a few common and most rare, as the words of a text are."""
    rng = np.random.default_rng(0)
    return [(frames, 1000 * items + rng.zipf(1.5, len(items)) % 1000) for frames, items in X], Y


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


def protocol(seed):
    """Steady looks in one order. A script may name only some of them, and the order cannot tell which."""
    rng = np.random.default_rng(seed)
    n_items = rng.integers(4, 9)
    before, after = rng.integers(3, size=2)
    item_of_look = np.concatenate([[-1] * before, range(n_items), [-1] * after]).astype(int)
    means = rng.normal(size=(len(item_of_look), 10))
    usual = rng.uniform(10, 25, len(means))
    noise = rng.uniform(0.5, 1.5)
    X, Y = [], []
    for _ in range(14):
        looks = np.repeat(np.arange(len(means)), (usual * rng.lognormal(0, 0.3, len(means))).astype(int))
        X.append((means[looks] + noise * rng.normal(size=(len(looks), 10)), np.arange(n_items)))
        Y.append(item_of_look[looks])
    return X, Y


def generated_sets():
    return {
        "60% background": generated(background=0.6),
        "3-frame items": generated(length=3, noise=1.5),
        "same order": generated(same_order=True),
        "all three": generated(background=0.6, length=3, same_order=True, noise=1.5),
    }
