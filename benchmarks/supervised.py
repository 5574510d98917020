"""The PyStruct model under its learners: python benchmarks/supervised.py FOLDER [SECTION ...]

Even streams train and odd ones test. Each side's C is chosen by cross-validation on the training streams.
"""

import argparse
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from pystruct.learners import FrankWolfeSSVM, LatentSSVM, OneSlackSSVM, SubgradientLatentSSVM
from scoring import header, row, true_spans
from sets import FIRST_NINE, load_sets
from sklearn.base import clone
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from pystruct_align import OrderedAssignmentModel
from pystruct_align.baselines import ChainCRFBaseline
from pystruct_align.metrics import jaccard_score

PASSES = 30
FOLDS = 3
MODEL_CS = (0.01, 0.1, 1.0)
CHAIN_CS = (0.001, 0.01, 0.1)


def ordered_model(C, max_iter=PASSES):
    return FrankWolfeSSVM(OrderedAssignmentModel(), C=C, max_iter=max_iter, random_state=0)


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def tested(estimator, X, Y, known=None):
    """(true assignments, predicted ones, training seconds), after training on the even streams."""
    fitted, seconds = timed(estimator.fit, X[::2], (known or Y)[::2])
    return Y[1::2], fitted.predict(X[1::2]), seconds


def chosen(candidates, X, Y, decodings=({},)):
    """For each way to decode, the candidate that cross-validation on the even streams prefers.

    A decoding is parameters that act only on ``predict``, so that one fit serves them all.
    """
    X, Y = X[::2], Y[::2]
    scores = np.zeros((len(decodings), len(candidates)))
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(X):
        for column, candidate in enumerate(candidates):
            fitted = clone(candidate).fit([X[i] for i in train], [Y[i] for i in train])
            for scores_of, decoding in zip(scores, decodings, strict=True):
                scores_of[column] += fitted.set_params(**decoding).score(
                    [X[i] for i in test], [Y[i] for i in test]
                )
    winners = scores.argmax(axis=1)
    return [
        clone(candidates[n]).set_params(**decoding) for n, decoding in zip(winners, decodings, strict=True)
    ]


def supervised_rows(X, Y):
    """The accuracy benchmark's rows for one set: ``{name: (Y_true, Y_pred, training seconds)}``."""
    chains = [ChainCRFBaseline(C=C, max_iter=PASSES) for C in CHAIN_CS]
    free, forced = chosen(chains, X, Y, [{"forced": False}, {"forced": True}])
    (ours,) = chosen([ordered_model(C) for C in MODEL_CS], X, Y)
    estimators = {"ChainCRF, free": free, "ChainCRF, forced": forced, "OrderedAssignmentModel": ours}
    return {name: tested(estimator, X, Y) for name, estimator in estimators.items()}


def accuracy(sets):
    """The supervised rows, and how soon the model at C = 0.1 is as good as the forced ChainCRF."""
    results = [supervised_rows(X, Y) for X, Y in sets.values()]
    header("Jaccard", sets)
    for name in results[0]:
        row(name, [jaccard_score(*rows[name][:2]) for rows in results])
    ratios = [
        time_to_reach(rows["ChainCRF, forced"], *data)
        for rows, data in zip(results, sets.values(), strict=True)
    ]
    row("% of ChainCRF's time to reach it", ratios)
    print(f"Geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.2f}\n")


def time_to_reach(rival, X, Y):
    """The share of the rival's training time that the first fit as good takes, of ever longer ones."""
    *result, allowed = rival
    goal = jaccard_score(*result)
    for passes in (1, 2, 3, 4, 6, 8, 10, 15, 20, PASSES):
        *result, seconds = tested(ordered_model(0.1, passes), X, Y)
        if jaccard_score(*result) >= goal:
            return seconds / allowed
    return np.inf


def a_third(X, Y):
    """The times of a random third of each stream's lines."""
    rng, known = np.random.default_rng(0), true_spans(X, Y)
    for spans in known:
        spans[rng.permutation(len(spans))[round(len(spans) / 3) :]] = np.nan
    return known


def starts_alone(X, Y):
    return [spans * [1, np.nan] for spans in true_spans(X, Y)]


def latent(sets):
    """The latent learners, with their defaults or for one round, beside full supervision."""
    one_slack = LatentSSVM(OneSlackSSVM(OrderedAssignmentModel()))
    one_round = clone(one_slack).set_params(latent_iter=1)
    runs = {
        "All times, FrankWolfeSSVM": (ordered_model(0.1), lambda X, Y: Y),
        "A third, LatentSSVM": (one_slack, a_third),
        "A third, one round": (one_round, a_third),
        "A third, SubgradientLatentSSVM": (SubgradientLatentSSVM(OrderedAssignmentModel()), a_third),
        "Starts alone, one round": (one_round, starts_alone),
    }
    header("Jaccard", sets)
    for name, (learner, reveal) in runs.items():
        results = [tested(clone(learner), X, Y, reveal(X, Y)) for X, Y in sets.values()]
        row(name, [jaccard_score(*result[:2]) for result in results])
        row("  seconds", [seconds for *_, seconds in results], scale=1)


def simulate(n_streams, n_frames, n_items, n_features=32, n_labels=16):
    """Noisy frames around a mean per label. An item holds the same evidence at any length."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(n_labels + 1, n_features)) * np.sqrt(n_items / n_frames)
    X, Y = [], []
    for _ in range(n_streams):
        labels = rng.integers(n_labels, size=n_items)
        states = np.full(2 * n_items + 1, -1)
        states[1::2] = np.arange(n_items)
        shares = rng.dirichlet(np.where(states < 0, 1, 4))
        y = np.repeat(states, (states >= 0) + rng.multinomial(n_frames - n_items, shares))
        X.append((means[np.append(labels, n_labels)[y]] + rng.normal(size=(n_frames, n_features)), labels))
        Y.append(y)
    return X, Y


def inference_cost():
    print(f"{'':10} {'frames x items':>15} {'plain ms':>10} {'augmented':>10} {'ratio':>6}")
    for measure in ("jaccard", "precision", "hamming"):
        for n_frames in (2_000, 20_000):
            X, Y = simulate(9, n_frames, 50)
            model = OrderedAssignmentModel(measure)
            w = FrankWolfeSSVM(model, C=0.1, max_iter=8, random_state=0).fit(X[1:], Y[1:]).w
            calls = partial(model.inference, X[0], w), partial(model.loss_augmented_inference, X[0], Y[0], w)
            plain, augmented = (1e3 * min(timed(call)[1] for _ in range(7)) for call in calls)
            print(f"{measure:10} {n_frames:10} x 50 {plain:10.1f} {augmented:10.1f} {augmented / plain:6.2f}")
    print()


def pass_cost():
    """The time of the second to fourth passes, and the peak of what a fit allocates."""
    print(f"{'streams x frames x items':>25} {'s a pass':>10} {'peak MB':>10}")
    for shape in [(20, 1000, 10), (20, 10_000, 10), (200, 1000, 10), (20, 1000, 100)]:
        X, Y = simulate(*shape)
        clock = []
        learner = ordered_model(0.1, 4)
        learner.set_params(logger=lambda *_, clock=clock: clock.append(time.process_time())).fit(X, Y)
        tracemalloc.start()
        ordered_model(0.1, 1).fit(X, Y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{' x '.join(map(str, shape)):>25} {(clock[3] - clock[0]) / 3:10.3f} {peak / 1e6:10.1f}")


def warm_up():
    """Compile, so that no timing includes it."""
    X, Y = simulate(2, 50, 3)
    for estimator in ordered_model(0.1, 1), ChainCRFBaseline(max_iter=1):
        estimator.fit(X, Y).predict(X)


def costs(_):
    inference_cost()
    pass_cost()


def main():
    sections = {section.__name__: section for section in (accuracy, latent, costs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the sets' .npz files")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--sets", nargs="*", help="by default the first nine")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    sets = load_sets(arguments.folder)
    sets = {name: sets[name] for name in arguments.sets or [n for n in FIRST_NINE if n in sets] or sets}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        warm_up()
        for section in arguments.sections or sections:
            sections[section](sets)


if __name__ == "__main__":
    main()
