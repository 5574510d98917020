"""The paper's table 2: text representations on TACoS, with real sentences and simulated frames.

    python benchmarks/text.py DATA/tacos [--features words root word2vec:FILE model:NAME]

Half of the videos, drawn at random, may have their times given. All scores are on the other half.
"""

import argparse
import time

import numpy as np
from sets import load_tacos

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.baselines import Diagonal
from pystruct_align.features import text_transformer
from pystruct_align.metrics import span_scores
from pystruct_align.streams import to_spans

FEATURES = ["words", "root", "root+dobj", "vna", "word2vec", "model:sentence-transformers/all-MiniLM-L6-v2"]


def timed_half(recordings, seed):
    """Mark the descriptions of half of the videos."""
    videos = list(dict.fromkeys(map(id, recordings)))
    chosen = {videos[index] for index in np.random.default_rng(seed).permutation(len(videos))[::2]}
    return [id(frames) in chosen for frames in recordings]


def scores(Y, times, timed):
    """Jaccard and precision (the paper's measure) in percent, on the descriptions that are never timed."""
    held_out = [(spans, y) for spans, y, known in zip(times, Y, timed, strict=True) if not known]
    true = np.vstack([spans for spans, _ in held_out])
    found = np.vstack([to_spans(y, len(spans)) for spans, y in held_out])
    return " / ".join(
        f"{100 * span_scores(true, found, measure).mean():4.1f}" for measure in ("jaccard", "precision")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--features", nargs="+", default=FEATURES)
    parser.add_argument("--seed", type=int, default=0, help="draws the timed half")
    arguments = parser.parse_args()
    recordings, scripts, times = load_tacos(arguments.folder)
    timed = timed_half(recordings, arguments.seed)
    given = [spans if known else None for spans, known in zip(times, timed, strict=True)]

    print("Jaccard / precision: without time stamps | with half of the videos timed")
    X = list(zip(recordings, scripts, strict=True))
    print(f"{'Diagonal':25}", scores(Diagonal().fit(X).predict(X), times, timed))
    for name in arguments.features:
        transformer = text_transformer(name)
        transformer.check_installed()
        start = time.perf_counter()
        items = transformer.fit_transform(scripts)
        print(f"{name}: {items[0].shape[1]} dimensions, {time.perf_counter() - start:.1f} s")
        X = list(zip(recordings, items, strict=True))
        for estimator in Aligner(), DiscriminativeClustering():
            start = time.perf_counter()
            cells = [scores(estimator.fit(X, Y).labels_, times, timed) for Y in (None, given)]
            seconds = time.perf_counter() - start
            print(f"{type(estimator).__name__:25}", " | ".join(cells), f" ({seconds:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
