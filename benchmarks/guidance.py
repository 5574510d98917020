"""What a few times, suggestions and verdicts are worth. Each function gives some figures for one set."""

import copy
import time
import warnings

import numpy as np
from scoring import aligner, fitted, line_scores, true_spans

from pystruct_align.streams import MismatchWarning

MISMATCH_SETS = ("chords", "gestures", "gtea_1", "gtea_2", "salads_1", "salads_2", "speech")
N_TRIALS = 5  # Of each kind.


def timed_streams(X, Y):
    """The other streams' scores with one, three and half of the streams timed, then the same with none."""
    spans = true_spans(X, Y)

    def others(timed):
        rest = [index for index in range(len(X)) if index not in timed]
        with_times = aligner().fit(X, [y if index in timed else None for index, y in enumerate(Y)])
        return [
            line_scores([spans[n] for n in rest], [model.alignments_[n] for n in rest]).mean()
            for model in (with_times, fitted(X))
        ]

    one = np.mean([others([index]) for index in range(3)], axis=0)
    return np.transpose([one, others([0, 1, 2]), others(range(0, len(X), 2))]).ravel()


def _with_lines(spans, lines):
    Y = [np.full_like(own, np.nan) for own in spans]
    for stream, item in lines:
        Y[stream][item] = spans[stream][item]
    return Y


def _untimed(model, timed):
    lines = [(n, item) for n, found in enumerate(model.alignments_) for item in range(len(found.start))]
    return [line for line in lines if line not in timed]


def suggested(model, timed):
    return model.suggest(10)


def least_confident(model, timed):
    return sorted(_untimed(model, timed), key=lambda line: model.alignments_[line[0]].confidence[line[1]])[
        :10
    ]


def random_lines(model, timed):
    lines = _untimed(model, timed)
    return [lines[n] for n in np.random.default_rng(len(timed)).permutation(len(lines))[:10]]


def two_rounds(X, Y, choose):
    """The score over all lines after timing ten lines, fitting anew, and doing so again."""
    spans = true_spans(X, Y)
    model, timed = fitted(X), []
    for _ in range(2):
        timed += choose(model, timed)
        model = aligner().fit(X, _with_lines(spans, timed))
    return line_scores(spans, model.alignments_).mean()


def warm_refit(X, Y):
    """After ten suggested lines: the scores of a clean fit and of a refit, and the ratio of their times."""
    spans = true_spans(X, Y)
    known = _with_lines(spans, fitted(X).suggest(10))
    scores, times = [], []
    for method in (aligner().fit, copy.copy(fitted(X)).refit):
        start = time.perf_counter()
        scores.append(line_scores(spans, method(X, known).alignments_).mean())
        times.append(time.perf_counter() - start)
    return *scores, times[1] / times[0]


def spoilt(X, seed):
    """Two scripts swapped for an odd seed, or one reversed for an even one, and the streams concerned."""
    rng = np.random.default_rng(seed)
    while True:
        first, second = rng.choice(len(X), 2, replace=False)
        scripts = {first: X[second][1], second: X[first][1]} if seed % 2 else {first: X[first][1][::-1]}
        if all(len(s) <= len(X[n][0]) and not np.array_equal(s, X[n][1]) for n, s in scripts.items()):
            return [(frames, scripts.get(n, items)) for n, (frames, items) in enumerate(X)], set(scripts)


def mismatches(X, _):
    """The share of trials that name all spoilt streams, for swaps and reversals, and of clean ones named."""
    caught_all, false_alarms = [], []
    for seed in range(2 * N_TRIALS):
        changed, wrong = spoilt(X, seed)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            aligner().fit(changed)
        named = {index for w in caught if w.category is MismatchWarning for index in w.message.indices}
        caught_all.append(wrong <= named)
        false_alarms.append(len(named - wrong) / (len(X) - len(wrong)))
    return np.mean(caught_all[1::2]), np.mean(caught_all[::2]), np.mean(false_alarms)
