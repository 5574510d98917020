"""Every method on every set: python benchmarks/accuracy.py FOLDER [SECTION ...]

FOLDER holds the .npz sets that docs/benchmarks.rst describes. The sentences section reads the folder
"tacos" beside it. Scores are in percent.
"""

import argparse
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import cases
import guidance
import numpy as np
import untidy
from peers import flat_start_hmm, supervised_lda
from scoring import aligner, fitted, for_each, header, line_scores, row
from sets import FIRST_NINE, load_sets, load_tacos

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.aligner.config import Config
from pystruct_align.aligner.starts import GUESSES
from pystruct_align.baselines import Diagonal, RandomAssignment
from pystruct_align.datasets import make_digit_strips
from pystruct_align.features import text_transformer
from pystruct_align.metrics import frame_accuracy, jaccard_score, precision_score, span_scores
from pystruct_align.streams import to_spans

METRICS = {"Jaccard": jaccard_score, "Precision": precision_score, "Frame accuracy": frame_accuracy}
ABLATIONS = {
    "All stages": Config(),
    "One start, and no moves": Config(skipped=tuple(guess.name for guess in GUESSES[1:]), generations=0),
    "No moves": Config(generations=0),
    "No start from the relaxation": Config(skipped=("relaxation", "relaxation in units")),
    "No slopes or spreads": Config(context_below=0.0),
    "No vote": Config(voters=1),
    "Units of equal length": Config(full_speed=1e-9, longest_piece=1e9),
    "A linear front end": Config(linear_share=1.0, compression=0.0),
    "No change points": Config(novelty=0.0),
}


def untimed_score(X, Y, config=ABLATIONS["All stages"]):
    with patch.object(Aligner, "_config", config):
        return jaccard_score(Y, aligner().fit(X).labels_)


def false_lines(X, Y):
    """The true lines' score, and the shares of the false and of the true lines that are reported."""
    X, spans = cases.with_false_lines(X, Y)
    alignments = aligner(allow_missing=True).fit(X).alignments_
    scores = line_scores(spans, alignments)
    missing = np.isnan(np.hstack([a.start for a in alignments]))
    return np.nanmean(scores), missing[np.isnan(scores)].mean(), missing[~np.isnan(scores)].mean()


def swapped_lines(X, _):
    """The mean confidence of two neighbours that changed places, and of their scripts' other lines."""
    changed, is_swapped = cases.with_swaps(X)
    confidence = np.hstack([a.confidence for a in fitted(X).align(changed)])
    return confidence[is_swapped].mean(), confidence[~is_swapped].mean()


class Benchmark:
    def __init__(self, folder, names=None):
        self.folder = Path(folder)
        self.sets = {name: data for name, data in load_sets(folder).items() if not names or name in names}

    def each(self, change=lambda X, Y: (X, Y)):
        return [change(X, Y) for X, Y in self.sets.values()]

    def _some(self, names):
        """Those of the sets, or all if the folder has none of them."""
        return {name: self.sets[name] for name in names if name in self.sets} or self.sets

    def _rows(self, names, function, sets=None):
        """A row for each of the figures that ``function`` gives for a set."""
        results = for_each(function, (sets or self.sets).values())
        for name, values in zip(names, np.transpose(results), strict=True):
            row(name, values)

    def _tables(self, sets, results):
        """``results[method]`` has a (Y_true, Y_pred, seconds) for each set."""
        for title, metric in METRICS.items():
            header(title, sets)
            for method, runs in results.items():
                row(method, [metric(true, predicted) for true, predicted, _ in runs])
        header("Seconds", sets)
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
        results = {name: [run(method, *data) for data in self.each()] for name, method in methods.items()}
        self._tables(self.sets, results)

    def timed(self):
        """Even streams are timed, and odd ones scored."""
        from supervised import supervised_rows, warm_up  # Needs PyStruct.

        warm_up()
        sets = self._some(FIRST_NINE)
        results = {}
        for X, Y in sets.values():
            rows = supervised_rows(X, Y)
            start = time.perf_counter()
            timed = Aligner().fit(X, [None if index % 2 else y for index, y in enumerate(Y)])
            rows["Aligner, even streams timed"] = Y[1::2], timed.labels_[1::2], time.perf_counter() - start
            rows["Aligner, none timed"] = Y[1::2], fitted(X).labels_[1::2], np.nan
            for method, result in rows.items():
                results.setdefault(method, []).append(result)
        self._tables(sets, results)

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

    def untidy(self):
        sets = self._some(untidy.SETS)
        header("Points lost", sets)
        results = for_each(lambda X, Y: [case(X, Y) for case in untidy.CASES], sets.values())
        for case, (scores, references) in zip(untidy.CASES, np.transpose(results, (1, 2, 0)), strict=True):
            row(case.__name__.replace("_", " ").capitalize(), references - scores)

    def few(self):
        header("Streams timed", self.sets)
        names = ["One", "Three", "Half"]
        self._rows(names + [f"{name}, without their times" for name in names], guidance.timed_streams)

    def suggestions(self):
        header("Twenty lines timed", self.sets)
        ways = {
            "Suggested": guidance.suggested,
            "Least confident": guidance.least_confident,
            "Random": guidance.random_lines,
        }
        self._rows(ways, lambda X, Y: [guidance.two_rounds(X, Y, way) for way in ways.values()])

    def refit(self):
        header("Ten lines timed", self.sets)
        self._rows(["Clean fit", "Refit", "Its share of the time"], guidance.warm_refit)

    def mismatches(self):
        sets = self._some(guidance.MISMATCH_SETS)
        header("Named as a mismatch", sets)
        self._rows(
            ["Both swapped scripts", "The reversed script", "Clean recordings"], guidance.mismatches, sets
        )

    def wrong_lines(self):
        header("Wrong lines", self.sets)
        self._rows(
            ["10% false lines: true lines", "  false lines reported", "  true lines reported"], false_lines
        )
        self._rows(["Swapped lines' confidence", "Their scripts' other lines"], swapped_lines)

    def hard(self):
        generated = cases.generated_sets()
        for title, names, sets in (
            ("No background", self.sets, self.each(cases.without_gaps)),
            ("A third of the labels struck", self.sets, self.each(cases.labels_struck)),
            ("Each recording shifted", self.sets, self.each(cases.with_offsets)),
            ("Generated", generated, generated.values()),
        ):
            header(title, names)
            row("Supervised LDA, 5 folds", [jaccard_score(Y, supervised_lda(X, Y)) for X, Y in sets])
            row("Aligner", for_each(untimed_score, sets))

    def stages(self):
        header("Stages", self.sets)
        for name, config in ABLATIONS.items():
            row(name, for_each(untimed_score, [(X, Y, config) for X, Y in self.each()]))


def main():
    sections = [name for name in vars(Benchmark) if not name.startswith("_") and name != "each"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--sets", nargs="*", help="only these sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    warnings.simplefilter("ignore", UserWarning)
    benchmark = Benchmark(arguments.folder, arguments.sets)
    for section in arguments.sections or sections:
        if section == "sentences" and not (benchmark.folder.parent / "tacos").is_dir():
            print("\nNo folder named tacos lies beside the sets, so sentences are left out.")
        else:
            getattr(benchmark, section)()


if __name__ == "__main__":
    main()
