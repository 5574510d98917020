"""What the accuracy benchmarks share: fits side by side, scores of lines, and tables."""

import warnings
from functools import partial

import joblib
import numpy as np

from pystruct_align import Aligner
from pystruct_align.metrics import span_scores
from pystruct_align.streams import to_spans

aligner = partial(Aligner, n_jobs=1)  # The cores go to the sets.
_fits = {}


def fitted(X):
    """The untimed fit, made once in each process."""
    key = joblib.hash(X)
    if key not in _fits:
        _fits[key] = aligner().fit(X)
    return _fits[key]


def true_spans(X, Y):
    return [to_spans(y, len(items)) for (_, items), y in zip(X, Y, strict=True)]


def line_scores(spans, alignments):
    """The Jaccard index of every line, or NaN where it has no true span."""
    found = np.vstack([np.column_stack([a.start, a.stop]) for a in alignments])
    true = np.vstack(spans)
    return np.where(np.isnan(true[:, 0]), np.nan, span_scores(true, found))


def for_each(function, arguments):
    """``function(*each)``, in as many processes as there are cores, and without the verdicts."""
    return joblib.Parallel(-1)(joblib.delayed(_quietly)(function, *each) for each in arguments)


def _quietly(function, *arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return function(*arguments)


def header(title, names):
    print(f"\n{title:34}", *(f"{name[:11]:>11}" for name in [*names, "mean"]))


def row(name, values, scale=100):
    print(f"{name:34}", *(f"{scale * value:11.1f}" for value in [*values, np.mean(values)]), flush=True)
