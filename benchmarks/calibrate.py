"""Fit the coefficients of the Aligner's confidence: python benchmarks/calibrate.py FOLDER

The data are the sets, the same with labels struck or lines swapped (which count as wrong), generated
streams, and small samples of the sentences in the folder "tacos" beside FOLDER.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import cases
import numpy as np
from accuracy import item_scores, true_spans
from sets import load_sets, load_tacos
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pystruct_align import Aligner
from pystruct_align.aligner import confidence, decoding
from pystruct_align.features import text_transformer


def observe(aligner, X, spans):
    """The cues of all items, and whether each is right."""
    by_stream = {}

    def recording(grid, *arguments):
        cues = confidence.cues(grid, *arguments)
        by_stream.update({stream.index: cues[grid.items_of(n)] for n, stream in enumerate(grid.streams)})
        return cues

    with patch.object(decoding, "cues", recording):
        right = item_scores(spans, aligner.align(X)) >= 0.5
    return np.vstack([by_stream[index] for index in range(len(X))]), right


def samples(folder):
    """(set, weight, cues, right) for each kind of data."""
    sets = load_sets(folder)
    weak = {f"noise {noise}": cases.generated(noise=noise, n_streams=20) for noise in (7, 14)}
    for name, (X, Y) in (sets | cases.generated_sets() | weak).items():
        aligner, spans = Aligner().fit(X), true_spans(X, Y)
        yield name, 3 if name in sets else 1, *observe(aligner, X, spans)
        changed, swapped = cases.with_swaps(X)
        cues, right = observe(aligner, changed, spans)
        yield name, 1, cues, right & ~swapped
        if name in sets:
            X, Y = cases.labels_struck(X, Y)
            yield name, 1, *observe(Aligner().fit(X), X, true_spans(X, Y))
    recordings, scripts, times = load_tacos(Path(folder).parent / "tacos")
    one_each = list({id(frames): index for index, frames in enumerate(recordings)}.values())
    for chosen in (one_each[:25], one_each, range(600)):
        vectors = text_transformer("words").fit_transform([scripts[index] for index in chosen])
        X = [(recordings[index], items) for index, items in zip(chosen, vectors, strict=True)]
        yield "tacos", 2, *observe(Aligner().fit(X), X, [times[index] for index in chosen])


def fit(data):
    weights = np.concatenate([np.full(len(right), 100 * weight / len(right)) for _, weight, _, right in data])
    model = LogisticRegression(C=1e4, fit_intercept=False, max_iter=2000)
    return model.fit(np.vstack([d[2] for d in data]), np.concatenate([d[3] for d in data]), weights)


if __name__ == "__main__":
    data = list(samples(sys.argv[1]))
    print("COEFFICIENTS =", fit(data).coef_[0].round(2).tolist())
    print("Each set under coefficients fitted without it: AUC, mean confidence, share that is right")
    for name, weight, cues, right in data:
        if weight > 1:
            chance = fit([d for d in data if d[0] != name]).predict_proba(cues)[:, 1]
            print(f"{name:12} {roc_auc_score(right, chance):.3f} {chance.mean():.2f} {right.mean():.2f}")
