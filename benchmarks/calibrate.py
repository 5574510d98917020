"""Fit the coefficients of the Aligner's confidence: python benchmarks/calibrate.py FOLDER

The data are the sets as they are, with a stream timed, held out, with foreign features, with lines swapped,
with some or all scripts mispaired or reversed, cut to a few streams, cut or spliced to one order, and with
rare labels; generated streams; pure noise; and small samples of the sentences in the folder "tacos" beside
FOLDER. Each set is then judged under coefficients fitted without it.
"""

import sys
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cases
import numpy as np
from guidance import spoilt
from scoring import aligner, for_each, header, line_scores, row, true_spans
from sets import load_sets, load_tacos
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from pystruct_align.aligner.confidence import COEFFICIENTS, Trust
from pystruct_align.features import text_transformer

SOME_ITEMS = 600  # In each variant of a set.
# Any other variant has 1.
WEIGHTS = {"as it is": 4.0, "one timed": 2.0, "sentences": 2.0, "generated": 1.5, "foreign": 0.5}
# In log odds. It is set, and not fitted: a guess from one order that is wrong is wrong throughout.
CAUTION = 0.7


class Sample(NamedTuple):
    family: str  # Sets of one family, such as gtea_1 and gtea_2, are left out together.
    name: str
    variant: str
    cues: dict
    right: np.ndarray
    counted: np.ndarray  # The lines that were not timed.
    wrong_streams: set


def observe(name, variant, method, X, spans, Y=None, wrong_streams=(), wrong_lines=False):
    """The cues that ``method``, which fits or aligns, gives the lines, and whether each is right."""
    cues = []
    original = Trust.confidence
    with patch.object(Trust, "confidence", lambda self, own: (cues.append(own), original(self, own))[1]):
        result = method(X, Y)
    alignments = getattr(result, "alignments_", result)
    counts = [len(found.start) for found in alignments]
    spans = [np.zeros((n, 2)) if i in wrong_streams else spans[i] for i, n in enumerate(counts)]
    right = (line_scores(spans, alignments) >= 0.5) & ~np.asarray(wrong_lines)
    counted = np.repeat([not Y or Y[index] is None for index in range(len(X))], counts)
    return Sample(name.split("_")[0], name, variant, cues[0], right, counted, set(wrong_streams))


def variants_of(name, X, Y):
    model = aligner()
    samples = [observe(name, "as it is", model.fit, X, true_spans(X, Y))]
    count = max(7, np.searchsorted(np.cumsum([len(items) for _, items in X]), SOME_ITEMS))
    X, Y = X[:count], Y[:count]
    spans = true_spans(X, Y)
    swapped, is_swapped = cases.with_swaps(X)
    samples.append(observe(name, "lines swapped", model.align, swapped, spans, wrong_lines=is_swapped))
    samples.append(observe(name, "one timed", aligner().fit, X, spans, [Y[0]] + [None] * (len(X) - 1)))
    half = aligner().fit(X[::2])
    samples.append(observe(name, "held out", half.align, X[1::2], spans[1::2]))
    foreign = [(cases.scrambled(frames), items) for frames, items in X[1::2]]
    samples.append(observe(name, "foreign", half.align, foreign, spans[1::2]))
    for n_streams in (1, 3):
        samples.append(
            observe(name, f"{n_streams} streams", aligner().fit, X[-n_streams:], spans[-n_streams:])
        )
    changed, wrong = spoilt(X, 0)
    if len({tuple(items) for _, items in X}) > len(X) // 2:
        changed, more = spoilt(changed, 1)
        wrong |= more
    samples.append(observe(name, "some spoilt", aligner().fit, changed, spans, wrong_streams=wrong))
    return samples


def rescripted(name, X, Y):
    """Corpora of one order, which few sets are, and of mostly rare labels."""
    count = max(7, np.searchsorted(np.cumsum([len(items) for _, items in X]), 1500))
    rare = cases.rare_labels(X[:count], Y[:count])
    variants = {
        "a run of four": cases.common_run(X, Y, 4),
        "a run of seven": cases.common_run(X, Y, 7),
        "spliced": cases.spliced(X, Y, 7, 20),
        "spliced, few": cases.spliced(X, Y, 10, 10, seed=1),
        "spliced, no gaps": cases.without_gaps(*cases.spliced(X, Y, 8, 12, seed=2)),
        "rare labels": rare,
        "rare labels, no gaps": cases.without_gaps(*rare),
    }
    return [
        observe(name, variant, aligner().fit, X, true_spans(X, Y))
        for variant, (X, Y) in variants.items()
        if len(X) >= 4
    ]


def hopeless(name, X, Y):
    """All scripts reversed, all mispaired, and frames of noise."""
    X, Y = X[:12], Y[:12]
    rng = np.random.default_rng(0)
    backward = [(frames, items[::-1]) for frames, items in X]
    rotated = [(frames, X[n - 1][1][: len(frames)]) for n, (frames, _) in enumerate(X)]
    noise = [(rng.normal(size=frames.shape), items) for frames, items in X]
    return [
        observe(name, "all reversed", aligner().fit, backward, None, wrong_streams=range(len(X))),
        observe(name, "all mispaired", aligner().fit, rotated, None, wrong_streams=range(len(X))),
        observe(name, "noise", aligner().fit, noise, true_spans(X, Y)),
    ]


def generated(name, X, Y, variant="generated"):
    return [observe(name, variant, aligner().fit, X, true_spans(X, Y))]


def sentences(folder, count):
    recordings, scripts, times = load_tacos(folder)
    chosen = list({id(frames): index for index, frames in enumerate(recordings)}.values())[:count]
    vectors = text_transformer("words").fit_transform([scripts[index] for index in chosen])
    X = [(recordings[index], items) for index, items in zip(chosen, vectors, strict=True)]
    return [observe(f"tacos_{count}", "sentences", aligner().fit, X, [times[index] for index in chosen])]


def collect(folder):
    sets = load_sets(folder)
    weak = {f"noise {noise}": cases.generated(noise=noise, n_streams=20) for noise in (1, 5, 7, 14)}
    jobs = [(job, name, *data) for job in (rescripted, variants_of) for name, data in sets.items()]
    jobs += [
        (hopeless, name, *sets[name]) for name in ("chords", "gtea_1", "salads_1", "speech") if name in sets
    ]
    jobs += [(generated, name, *data) for name, data in (cases.generated_sets() | weak).items()]
    jobs += [(generated, "protocol of looks", *cases.protocol(seed), "one order") for seed in range(24)]
    if (tacos := Path(folder).parent / "tacos").is_dir():
        jobs += [(sentences, tacos, count) for count in (25, 60, 127)]
    return [sample for samples in for_each(lambda job, *rest: job(*rest), jobs) for sample in samples]


def table(sample, names):
    return np.column_stack([sample.cues[name] for name in names])[sample.counted]


def fit(samples, names):
    weights = [np.full(s.counted.sum(), WEIGHTS.get(s.variant, 1.0) / s.counted.sum()) for s in samples]
    model = LogisticRegression(C=30, fit_intercept=False, solver="newton-cholesky").fit(
        np.vstack([table(sample, names) for sample in samples]),
        np.hstack([sample.right[sample.counted] for sample in samples]),
        np.hstack(weights),
    )
    model.coef_[0, list(names).index("one_order")] -= CAUTION
    return model


def confidence(model, names, sample):
    trust = Trust(None, {}, 0, coefficients=dict(zip(names, model.coef_[0], strict=True)))
    return trust.confidence(sample.cues)


def report(samples, names):
    """Each set weighs the same, and is judged by coefficients that its family had no part in."""
    plain = [sample for sample in samples if sample.variant == "as it is"]
    models = {f: fit([s for s in samples if s.family != f], names) for f in {s.family for s in plain}}
    chances = [confidence(models[sample.family], names, sample) for sample in plain]
    header("Left out", [sample.name for sample in plain])
    row("Lines that are right", [sample.right.mean() for sample in plain])
    row("Mean confidence", [chance.mean() for chance in chances])
    weight = np.hstack([np.full(len(chance), 1 / len(chance)) for chance in chances])
    right = np.hstack([sample.right for sample in plain])
    chance = np.hstack(chances)
    print(f"AUC over all lines: {roc_auc_score(right, chance, sample_weight=weight):.3f}")
    for kind, chosen in (("Wrong", ~right), ("Right", right)):
        print(f"{kind} lines under 0.5: {np.average(chance[chosen] < 0.5, weights=weight[chosen]):.1%}")
    for level in (0.1, 0.3, 0.5, 0.7, 0.9):
        near = abs(chance - level) < 0.1
        print(f"Given {level} ± 0.1: {np.average(right[near], weights=weight[near]):.0%} are right")
    for sample in samples:
        if sample.variant == "sentences":
            mean = confidence(fit(samples, names), names, sample).mean()
            print(f"{sample.name}, not left out: {mean:.2f}; right: {sample.right.mean():.0%}")


if __name__ == "__main__":
    data = collect(sys.argv[1])
    coefficients = fit(data, COEFFICIENTS).coef_[0].round(2).tolist()
    print("COEFFICIENTS =", dict(zip(COEFFICIENTS, coefficients, strict=True)))
    report(data, COEFFICIENTS)
