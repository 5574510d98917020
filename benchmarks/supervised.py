"""OrderedAssignmentModel beside PyStruct's ChainCRF: python benchmarks/supervised.py FOLDER

Even streams train and odd ones test. Each side gets the best of three values of C.
"""

import argparse
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from pystruct.learners import FrankWolfeSSVM
from sets import load_sets
from threadpoolctl import threadpool_limits

from pystruct_align import OrderedAssignmentModel
from pystruct_align.baselines import ChainCRFBaseline
from pystruct_align.metrics import jaccard_score
from pystruct_align.streams import UnseenLabelWarning

PASSES = 30
MODEL_CS = (0.01, 0.1, 1.0)
CHAIN_CS = (0.001, 0.01, 0.1)


def ordered_model(C, max_iter=PASSES):
    return FrankWolfeSSVM(OrderedAssignmentModel(), C=C, max_iter=max_iter, random_state=0)


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def trained(estimators, X, Y):
    """Each estimator fitted on the even streams, with the seconds that it took."""
    return [timed(estimator.fit, X[::2], Y[::2]) for estimator in estimators]


def best(fits, X, Y):
    """(true assignments, predicted ones, training seconds) of the fit that does best on the odd streams."""
    results = [(Y[1::2], estimator.predict(X[1::2]), seconds) for estimator, seconds in fits]
    return max(results, key=lambda result: jaccard_score(*result[:2]))


def supervised_rows(X, Y):
    """The accuracy benchmark's rows for one set: ``{name: (Y_true, Y_pred, training seconds)}``."""
    chains = trained([ChainCRFBaseline(C=C, max_iter=PASSES) for C in CHAIN_CS], X, Y)
    forced = best(chains, X, Y)
    free = best([(chain.set_params(forced=False), seconds) for chain, seconds in chains], X, Y)
    ours = best(trained(map(ordered_model, MODEL_CS), X, Y), X, Y)
    return {"ChainCRF, free": free, "ChainCRF, forced": forced, "OrderedAssignmentModel": ours}


def time_to_accuracy(sets):
    """Whole fits at C = 0.1, with ever more passes, until one is as good as the best forced ChainCRF."""
    print(f"{'':12} {'ChainCRF':>8} {'seconds':>8} {'ours':>8} {'passes':>8} {'seconds':>8} {'ratio':>8}")
    ratios = []
    for name, (X, Y) in sets.items():
        *result, allowed = best(
            trained([ChainCRFBaseline(C=C, max_iter=PASSES) for C in CHAIN_CS], X, Y), X, Y
        )
        goal = jaccard_score(*result)
        for passes in (1, 2, 3, 4, 6, 8, 10, 15, 20, PASSES):
            *result, seconds = best(trained([ordered_model(0.1, passes)], X, Y), X, Y)
            if (score := jaccard_score(*result)) >= goal:
                break
        ratios.append(seconds / allowed if score >= goal else np.inf)
        print(
            f"{name:12} {goal:8.1%} {allowed:8.2f} {score:8.1%} {passes:8} {seconds:8.2f} {ratios[-1]:8.2f}"
        )
    print(f"Geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.2f}\n")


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds the sets' .npz files")
    sets = load_sets(parser.parse_args().folder)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UnseenLabelWarning):
        warm_up()
        time_to_accuracy(sets)
        inference_cost()
        pass_cost()
