"""Recordings and scripts as untidy as real ones. Each case gives a set's score, and its reference."""

import warnings

import numpy as np
from scoring import aligner, fitted, line_scores, true_spans

from pystruct_align.streams import OddRecordingWarning

SETS = ("chords", "finch", "gestures", "gtea_2", "salads_1")


def _score(X, spans, **options):
    return np.nanmean(line_scores(spans, aligner(**options).fit(X).alignments_))


def _clean(X, Y):
    return line_scores(true_spans(X, Y), fitted(X).alignments_).mean()


def _unscripted_quarter(X, Y, at_start):
    scripts, whole, trimmed, spans, trimmed_spans = [], [], [], [], []
    for (frames, items), own in zip(X, true_spans(X, Y), strict=True):
        n_dropped = len(items) - max(1, 3 * len(items) // 4)
        kept = slice(n_dropped, None) if at_start else slice(len(items) - n_dropped)
        first = int(own[n_dropped - 1, 1]) if at_start and n_dropped else 0
        stop = int(own[-n_dropped, 0]) if n_dropped and not at_start else len(frames)
        scripts.append(items[kept])
        whole.append(frames)
        trimmed.append(frames[first:stop])
        spans.append(own[kept])
        trimmed_spans.append(own[kept] - first)
    return (
        _score(list(zip(whole, scripts, strict=True)), spans),
        _score(list(zip(trimmed, scripts, strict=True)), trimmed_spans),
    )


def runs_on(X, Y):
    """The last quarter of every script is dropped, against the same scripts with trimmed recordings."""
    return _unscripted_quarter(X, Y, at_start=False)


def starts_late(X, Y):
    return _unscripted_quarter(X, Y, at_start=True)


def _with_tail(X, Y, filling):
    longer = []
    for (frames, items), y in zip(X, Y, strict=True):
        tail = np.resize(filling(frames, y), (len(y) // 2, frames.shape[1])).astype(frames.dtype)
        longer.append((np.vstack([frames, tail]), items))
    return _score(longer, true_spans(X, Y)), _clean(X, Y)


def idle_tail(X, Y):
    """Half the length again, of the recording's own background, repeated."""
    return _with_tail(X, Y, lambda frames, y: frames[y < 0] if y.min() < 0 else frames[-1:])


def tail_of_zeros(X, Y):
    return _with_tail(X, Y, lambda frames, y: [0])


def constant_tail(X, Y):
    return _with_tail(X, Y, lambda frames, y: [-23])


def title(X, Y):
    """A false first line with a label of its own, scored on the real lines."""
    titled = [(frames, np.append(-1 - index, items)) for index, (frames, items) in enumerate(X)]
    spans = [np.vstack([[np.nan, np.nan], own]) for own in true_spans(X, Y)]
    return _score(titled, spans), _clean(X, Y)


def outliers(X, Y):
    """One recording has a frame of -9999 and another is scaled by 255. Scored on the others."""
    first, second = (frames.astype(np.float32) for frames, _ in X[:2])
    first[len(first) // 2] = -9999
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = aligner().fit([(first, X[0][1]), (255 * second, X[1][1]), *X[2:]]).alignments_
    named = [w.message.indices for w in caught if w.category is OddRecordingWarning]
    if named != [[0, 1]]:
        print(f"The warnings name {named}, and not [[0, 1]].")
    spans = true_spans(X, Y)[2:]
    return line_scores(spans, found[2:]).mean(), line_scores(spans, fitted(X).alignments_[2:]).mean()


def shifted(X, Y):
    """A model of the even streams aligns the odd ones, shifted by two deviations, with ``allow_missing``."""
    model = aligner().fit(X[::2]).set_params(allow_missing=True)
    rng = np.random.default_rng(0)
    deviation = np.vstack([frames for frames, _ in X]).astype(float).std(axis=0)
    moved = [(frames + 2 * deviation * rng.normal(size=len(deviation)), items) for frames, items in X[1::2]]
    return [line_scores(true_spans(X, Y)[1::2], model.align(new)).mean() for new in (moved, X[1::2])]


def long_pauses(X, Y):
    """Background frames are repeated until they fill nine tenths of the time. Half the streams are timed."""

    def half_timed(X, Y):
        found = aligner().fit(X, [None if index % 2 else y for index, y in enumerate(Y)]).alignments_
        return line_scores(true_spans(X, Y)[1::2], found[1::2]).mean()

    repeats = [np.where(y < 0, max(1, round(9 * np.sum(y >= 0) / max(np.sum(y < 0), 1))), 1) for y in Y]
    return half_timed(*_repeated(X, Y, repeats)), half_timed(X, Y)


def mixed_rates(X, Y):
    """Every other recording has five times the frame rate."""
    new_X, new_Y = _repeated(X, Y, [1 + 4 * (index % 2) for index in range(len(X))])
    return _score(new_X, true_spans(new_X, new_Y)), _clean(X, Y)


def _repeated(X, Y, repeats):
    return (
        [(np.repeat(frames, n, axis=0), items) for (frames, items), n in zip(X, repeats, strict=True)],
        [np.repeat(y, n) for y, n in zip(Y, repeats, strict=True)],
    )


CASES = (
    runs_on,
    starts_late,
    idle_tail,
    tail_of_zeros,
    constant_tail,
    title,
    outliers,
    shifted,
    long_pauses,
    mixed_rates,
)
