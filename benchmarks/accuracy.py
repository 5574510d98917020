"""Every method on every set: python benchmarks/accuracy.py FOLDER [SECTION ...]

FOLDER holds the .npz sets that docs/benchmarks.rst describes. The sentences section reads the folder
"tacos" beside it. Scores are in percent.
"""

import argparse
import time
import warnings
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cases
import numpy as np
from peers import flat_start_hmm, supervised_lda
from sets import load_sets, load_tacos
from sklearn.metrics import roc_auc_score

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.aligner import grid, inference, learning, training
from pystruct_align.baselines import Diagonal, RandomAssignment
from pystruct_align.datasets import make_digit_strips
from pystruct_align.features import text_transformer
from pystruct_align.metrics import frame_accuracy, jaccard_score, precision_score, span_scores
from pystruct_align.streams import UnseenLabelWarning, to_spans

METRICS = {"Jaccard": jaccard_score, "Precision": precision_score, "Frame accuracy": frame_accuracy}


def header(title, names):
    print(f"\n{title:34}", *(f"{name[:11]:>11}" for name in [*names, "mean"]))


def row(name, values, scale=100):
    print(f"{name:34}", *(f"{scale * value:11.1f}" for value in [*values, np.mean(values)]), flush=True)


def item_scores(spans, alignments):
    pairs = zip(spans, alignments, strict=True)
    return np.concatenate([span_scores(true, np.column_stack([a.start, a.stop])) for true, a in pairs])


def true_spans(X, Y):
    return [to_spans(y, len(items)) for (_, items), y in zip(X, Y, strict=True)]


def untimed_score(X, Y):
    return jaccard_score(Y, Aligner().fit(X).labels_)


def ablations():
    """``{name: context}`` in which the Aligner lacks one of its stages."""
    refit = learning.Learner.refit

    def changing(**fields):
        def changed(self, model, sums, **options):
            new = refit(self, model, sums, **options)
            return training.replace(new, **{name: make(model, new) for name, make in fields.items()})

        return patch.object(learning.Learner, "refit", changed)

    return {
        "All stages": nullcontext(),
        "The relaxation as the only start": patch.object(training, "STARTS", training.STARTS[:1]),
        "No start from the relaxation": patch.object(training, "STARTS", training.STARTS[1:]),
        "No annealing": patch.object(
            training, "STARTS", [s._replace(temper=training.LAST_TEMPER) for s in training.STARTS]
        ),
        "No thirds": changing(means=lambda _, new: np.repeat(new.means.mean(1, keepdims=True), 3, 1)),
        "No learned durations": changing(
            lengths=lambda old, _: old.lengths, priors=lambda old, _: old.priors
        ),
        "No change points": patch.object(grid, "_novelty", lambda units, _: np.zeros(len(units) - 1)),
        "No background mixture": patch.object(training, "_split_background", lambda model: model),
        "No offset per stream": changing(offset_items=lambda old, _: old.offset_items * 0 + 1e9),
        "No tempo per stream": patch.object(inference, "_TEMPO_ITEMS", 1e9),
    }


class Benchmark:
    def __init__(self, folder):
        self.folder, self.sets = Path(folder), load_sets(folder)
        self.fitted = cache(lambda name: Aligner().fit(self.sets[name][0]))

    def each(self, change=lambda X, Y: (X, Y)):
        return [change(X, Y) for X, Y in self.sets.values()]

    def _tables(self, results):
        """``results[method]`` has a (Y_true, Y_pred, seconds) for each set."""
        for title, metric in METRICS.items():
            header(title, self.sets)
            for method, runs in results.items():
                row(method, [metric(true, predicted) for true, predicted, _ in runs])
        header("Seconds", self.sets)
        for method, runs in results.items():
            row(method, [seconds for *_, seconds in runs], scale=1)

    def methods(self):
        published = {"background": "required", "rounding": "model"}
        methods = {
            "Random": lambda X, Y: RandomAssignment().fit(X).predict(X),
            "Diagonal": lambda X, Y: Diagonal().fit(X).predict(X),
            "Relaxation, W rounding": lambda X, Y: DiscriminativeClustering(**published).fit(X).labels_,
            "Flat-start HMM": lambda X, Y: flat_start_hmm(X),
            "DiscriminativeClustering": lambda X, Y: DiscriminativeClustering().fit(X).labels_,
            "Aligner": lambda X, Y: Aligner().fit(X).labels_,
            "Supervised LDA, 5 folds": supervised_lda,
        }

        def run(method, X, Y):
            start = time.perf_counter()
            return Y, method(X, Y), time.perf_counter() - start

        for estimator in (Aligner(), DiscriminativeClustering(), DiscriminativeClustering(**published)):
            estimator.fit(make_digit_strips()[0])  # Compiling is not timed.
        self._tables({name: [run(method, *data) for data in self.each()] for name, method in methods.items()})

    def timed(self):
        """Even streams are timed, and odd ones scored."""
        from supervised import supervised_rows, warm_up  # Needs PyStruct.

        warm_up()
        results = {}
        for name, (X, Y) in self.sets.items():
            rows = supervised_rows(X, Y)
            start = time.perf_counter()
            aligner = Aligner().fit(X, [None if index % 2 else y for index, y in enumerate(Y)])
            rows["Aligner, even streams timed"] = Y[1::2], aligner.labels_[1::2], time.perf_counter() - start
            rows["Aligner, none timed"] = Y[1::2], self.fitted(name).labels_[1::2], np.nan
            for method, result in rows.items():
                results.setdefault(method, []).append(result)
        self._tables(results)

    def sentences(self):
        recordings, scripts, times = load_tacos(self.folder.parent / "tacos")
        X = list(zip(recordings, text_transformer("words").fit_transform(scripts), strict=True))
        print()
        for estimator in (Diagonal(), DiscriminativeClustering(), Aligner()):
            start = time.perf_counter()
            estimator.fit(X)
            labels = estimator.labels_ if hasattr(estimator, "labels_") else estimator.predict(X)
            seconds = time.perf_counter() - start
            scores = [span_scores(t, to_spans(y, len(t))) for t, y in zip(times, labels, strict=True)]
            score = 100 * np.concatenate(scores).mean()
            print(f"TACoS, {type(estimator).__name__}: {score:.1f} in {seconds:.1f} s")

    def confidence(self):
        header("Confidence", self.sets)
        right, trust, swapped, others = [], [], [], []
        for name, (X, Y) in self.sets.items():
            alignments = self.fitted(name).alignments_
            right.append(item_scores(true_spans(X, Y), alignments) >= 0.5)
            trust.append(np.concatenate([alignment.confidence for alignment in alignments]))
            changed, mask = cases.with_swaps(X)
            after = np.concatenate([alignment.confidence for alignment in self.fitted(name).align(changed)])
            swapped.append(after[mask].mean())
            others.append(after[~mask].mean())
        row("AUC", [roc_auc_score(*pair) for pair in zip(right, trust, strict=True)])
        row("Items that are right", [own.mean() for own in right])
        row("Mean confidence", [own.mean() for own in trust])
        row("Swapped lines' confidence", swapped)
        row("Their scripts' other lines", others)
        right, trust = np.concatenate(right), np.concatenate(trust)
        for level in (0.2, 0.4, 0.6, 0.8, 0.9):
            near = abs(trust - level) < 0.05
            print(f"Given {level} ± 0.05: {100 * right[near].mean():.0f}% of {near.sum()} items are right")

    def robustness(self):
        header("Robustness", self.sets)
        row(
            "As they are", [jaccard_score(Y, self.fitted(name).labels_) for name, (_, Y) in self.sets.items()]
        )
        for change in (cases.frames_doubled, cases.frames_halved, cases.with_offsets, cases.with_silence):
            row(
                change.__name__.replace("_", " ").capitalize(), [untimed_score(*d) for d in self.each(change)]
            )
        results = []
        for X, spans in self.each(cases.with_false_lines):
            alignments = Aligner(allow_missing=True).fit(X).alignments_
            false, missing = (
                np.isnan(np.vstack(spans)[:, 0]),
                np.isnan(np.hstack([a.start for a in alignments])),
            )
            results.append(
                [item_scores(spans, alignments)[~false].mean(), missing[false].mean(), missing[~false].mean()]
            )
        names = "10% false lines: true lines", "  false lines reported", "  true lines reported"
        for name, values in zip(names, np.transpose(results), strict=True):
            row(name, values)

    def hard(self):
        generated = cases.generated_sets()
        for title, names, sets in (
            ("No background", self.sets, self.each(cases.without_gaps)),
            ("A third of the labels struck", self.sets, self.each(cases.labels_struck)),
            ("Generated", generated, generated.values()),
        ):
            header(title, names)
            row("Supervised LDA, 5 folds", [jaccard_score(Y, supervised_lda(X, Y)) for X, Y in sets])
            row("Aligner", [untimed_score(X, Y) for X, Y in sets])

    def stages(self):
        groups = {"nine sets": self.each(), "struck": self.each(cases.labels_struck)}
        groups["generated"] = cases.generated_sets().values()
        header("Stages", groups)
        scores = [[DiscriminativeClustering().fit(X).score(X, Y) for X, Y in g] for g in groups.values()]
        row("The relaxation alone", np.array([np.mean(own) for own in scores]))
        for name, variant in ablations().items():
            with variant:
                row(name, [np.mean([untimed_score(X, Y) for X, Y in group]) for group in groups.values()])

    def safeguards(self):
        """The stages that add little on average, each on the case that it is there for."""
        header("Safeguards", self.sets)
        for name, change in (
            ("No annealing", cases.frames_halved),
            ("No offset per stream", cases.with_offsets),
            ("No tempo per stream", cases.with_silence),
        ):
            with ablations()[name]:
                row(f"{name}, {change.__name__}", [untimed_score(*data) for data in self.each(change)])


def main():
    sections = ["methods", "timed", "sentences", "confidence", "robustness", "hard", "stages", "safeguards"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    warnings.simplefilter("ignore", UnseenLabelWarning)
    benchmark = Benchmark(arguments.folder)
    for section in arguments.sections or sections:
        if section == "sentences" and not (benchmark.folder.parent / "tacos").is_dir():
            print("\nNo folder named tacos lies beside the sets, so sentences are left out.")
        else:
            getattr(benchmark, section)()


if __name__ == "__main__":
    main()
