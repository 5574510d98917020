"""Labelling recordings that have no script: python benchmarks/transcribe.py FOLDER [SET ...]

The Aligner is trained on the even streams of each set with no times, and transcribes the odd ones. Beside it
stands PyStruct's ChainCRF, trained on the same streams with all their times, and decoded raw. The command
also fits the coefficients of the spans' confidence, and judges each set under those of the others.
"""

import sys
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from cases import scrambled
from scoring import aligner, for_each, header, row
from sets import load_sets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pystruct_align.aligner import transcription
from pystruct_align.baselines import ChainCRFBaseline
from pystruct_align.streams import to_spans

FOREIGN_WEIGHT = 0.2


class Result(NamedTuple):
    accuracies: tuple
    cues: np.ndarray  # A row for each span.
    right: np.ndarray
    foreign_cues: np.ndarray  # Of spans in recordings of something else, which are all wrong.


def classes(script, y):
    return np.where(y < 0, -1, np.asarray(script)[y])


def is_right(script, found, true_script, y):
    """For each span: whether a true span of its label has a Jaccard score of at least 0.5 with it."""
    start, stop = to_spans(y, len(true_script)).T[:, :, None]
    shared = np.minimum(stop, found.stop) - np.maximum(start, found.start)
    union = np.maximum(stop, found.stop) - np.minimum(start, found.start)
    return ((2 * shared >= union) & (true_script[:, None] == script)).any(axis=0)


def raw_chain(X, Y, test):
    chain = ChainCRFBaseline(max_iter=30).fit(X, Y)
    labels = np.append(-1, chain.encoder_.labels)
    scaled = [chain.scaler_.transform(frames.astype(float)) for frames, _ in test]
    return [labels[states] for states in chain.learner_.predict([np.c_[x, np.ones(len(x))] for x in scaled])]


def observed(model, frames):
    """The transcripts, and the cues of all their spans."""
    with patch.object(transcription, "confidence", wraps=transcription.confidence) as spy:
        found = model.transcribe(frames)
    cues = [transcription.confidence_cues(*call.args) for call in spy.call_args_list]
    return found, np.vstack([np.column_stack([own[n] for n in transcription.COEFFICIENTS]) for own in cues])


def measure(X, Y):
    test, truth = X[1::2], Y[1::2]
    model = aligner().fit(X[::2])
    found, cues = observed(model, [frames for frames, _ in test])
    answers = (
        [classes(script, own.labels) for script, own in found],
        raw_chain(X[::2], Y[::2], test),
        [classes(script, y) for (_, script), y in zip(test, model.predict(test), strict=True)],
    )
    true = np.hstack([classes(script, y) for (_, script), y in zip(test, truth, strict=True)])
    return Result(
        tuple(np.mean(np.hstack(answer) == true) for answer in answers),
        cues,
        np.hstack([is_right(*own, x[1], y) for own, x, y in zip(found, test, truth, strict=True)]),
        observed(model, [scrambled(frames) for frames, _ in test[:10]])[1],
    )


def weights(arrays):
    return np.hstack([np.full(len(array), 1 / len(array)) for array in arrays])


def calibrated(results):
    own = [result.cues for result in results]
    foreign = [result.foreign_cues for result in results]
    right = np.hstack([*(result.right for result in results), np.zeros(sum(map(len, foreign)), bool)])
    weight = np.append(weights(own), FOREIGN_WEIGHT * weights(foreign))
    return LogisticRegression(C=30, fit_intercept=False).fit(np.vstack(own + foreign), right, weight)


def few_labels(X):
    """ChainCRF takes hours with hundreds of them."""
    return len({label for _, script in X for label in script}) <= 100


def main(folder, *names):
    sets = {
        name: data
        for name, data in load_sets(folder).items()
        if name in names or (not names and few_labels(data[0]))
    }
    results = for_each(measure, sets.values())
    header("Frames labelled right", sets)
    methods = "Aligner.transcribe, no times", "ChainCRF, all times", "Aligner, given the script"
    for method, values in zip(methods, np.transpose([result.accuracies for result in results]), strict=True):
        row(method, values)

    others = [calibrated([other for other in results if other is not result]) for result in results]
    chances = [model.predict_proba(own.cues)[:, 1] for model, own in zip(others, results, strict=True)]
    row("Spans that are right", [result.right.mean() for result in results])
    row("Their mean confidence", [chance.mean() for chance in chances])
    right = np.hstack([result.right for result in results])
    print(
        f"AUC over all spans: {roc_auc_score(right, np.hstack(chances), sample_weight=weights(chances)):.2f}"
    )
    coefficients = calibrated(results).coef_[0].round(2).tolist()
    print("COEFFICIENTS =", dict(zip(transcription.COEFFICIENTS, coefficients, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
