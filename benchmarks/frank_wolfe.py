"""Time a whole DiscriminativeClustering.fit beside the paper's algorithm, to the same objective.

Usage: python benchmarks/frank_wolfe.py [--compare SHAPE ...] [--time SHAPE ...] [--threads N] [--scale SHARE]

The peer is 200 plain Frank-Wolfe steps in NumPy: the Gram matrix inverted once, exact line search, and the
package's compiled oracle. Both sides standardise, minimise the same objective and round. Data are synthetic.
"""

import argparse
import time
import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from pystruct_align import DiscriminativeClustering
from pystruct_align.oracle import cheapest_states, new_rows

PLAIN_STEPS = 200


@dataclass(frozen=True)
class Shape:
    n_recordings: int
    n_frames: int
    n_features: int
    n_dims: int
    n_items: int
    n_scripts: int = 1
    n_words: int = 1  # In an item; with one, items are labels.


SHAPES = {
    "paper": Shape(843, 90, 2000, 16, 5),
    "few-features": Shape(250, 280, 64, 48, 8),
    "sentences": Shape(127, 170, 2000, 400, 8, n_scripts=17, n_words=3),
}


def make_streams(shape, scale=1.0, seed=0):
    """Frames are a weak linear image of their item's words, under noise that the features partly share."""
    random = np.random.default_rng(seed)
    images = random.normal(size=(shape.n_dims, shape.n_features)) * 2 / np.sqrt(shape.n_features)
    mixing = random.normal(size=(16, shape.n_features)) / 4
    X = []
    for _ in range(max(2, round(scale * shape.n_recordings))):
        words = random.integers(shape.n_dims, size=(shape.n_items, shape.n_words))
        shares = random.dirichlet(np.resize([1.0, 3.0], 2 * shape.n_items + 1))
        lengths = 1 + random.multinomial(shape.n_frames - len(shares), shares)
        means = np.zeros((len(shares), shape.n_features))
        means[1::2] = images[words].sum(axis=1)
        frames = means.repeat(lengths, axis=0) + random.normal(size=(shape.n_frames, 16)) @ mixing
        frames += random.standard_normal(frames.shape, np.float32)
        for _ in range(shape.n_scripts):
            if shape.n_words == 1:
                X.append((frames, words[:, 0]))
                continue
            said = np.where(
                random.random(words.shape) < 0.3, random.integers(shape.n_dims, size=words.shape), words
            )
            X.append((frames, bag_of_words(said, shape.n_dims)))
    return X


def bag_of_words(words, n_dims):
    rows = np.arange(len(words)).repeat(words.shape[1])
    return sparse.csr_array((np.ones(words.size), (rows, words.ravel())), shape=(len(words), n_dims))


def parameters(X, shape):
    """Numbers for every term, of about the strength that the defaults have."""
    total, pace = len(X) * shape.n_frames, shape.n_frames / shape.n_items
    return {
        "ridge": 1.0,
        "duration": shape.n_frames / (2 * shape.n_items + 1),
        "duration_std": np.sqrt(total * pace / shape.n_words),
        "band_penalty": 0.3 * shape.n_words / total,
        "band_width": 0.2,
    }


class PlainProblem:
    """Equation 9 in NumPy, for streams of one size. Y has shape (n_streams, n_frames, n_states)."""

    def __init__(self, X, shape, ridge, duration, duration_std, band_penalty, band_width):
        self.shape, self.total = shape, len(X) * shape.n_frames
        self.ridge, self.duration, self.stiffness = ridge, duration, duration_std**-2
        self.frames = np.concatenate([frames for frames, _ in X[:: shape.n_scripts]])
        self.frames -= self.frames.mean(axis=0)
        self.frames /= np.sqrt(np.einsum("ij,ij->j", self.frames, self.frames) / len(self.frames))
        gram = self.frames.T @ self.frames / len(self.frames)
        # NumPy alone from here on: SciPy's BLAS has threads of its own, which would fight for the cores.
        self.inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
        scripts = [bag_of_words(s[:, None], shape.n_dims) if s.ndim == 1 else s for _, s in X]
        self.items = (
            sparse.vstack(scripts).toarray().reshape(-1, shape.n_scripts * shape.n_items, shape.n_dims)
        )
        self.products = np.array([(script @ script.T).toarray() for script in scripts])
        n_states = 2 * shape.n_items + 1
        times, places = (
            (np.arange(shape.n_frames) + 0.5) / shape.n_frames,
            (np.arange(n_states) + 0.5) / n_states,
        )
        self.band = band_penalty * (abs(times[:, None] - places) > band_width)

    def error_gradient(self, Y):
        """Q Y Ψ Ψᵀ / I on the items' columns: one product with Φᵀ, a solve, and one with Φ."""
        shape, items, shares = self.shape, self.items, Y[:, :, 1::2]
        by_recording = (-1, shape.n_scripts, shape.n_frames, shape.n_items)
        joined = shares.reshape(by_recording).transpose(0, 2, 1, 3).reshape(len(items), shape.n_frames, -1)
        targets = (joined @ items).reshape(-1, shape.n_dims)
        coef = self.inverse @ (targets.T @ self.frames).T / self.total
        predicted = (coef.T @ self.frames.T).T + targets.sum(axis=0) / self.total
        scores = predicted.reshape(len(items), shape.n_frames, -1) @ items.transpose(0, 2, 1)
        scores = scores.reshape(len(items), shape.n_frames, shape.n_scripts, -1).transpose(0, 2, 1, 3)
        return (shares @ self.products - scores.reshape(shares.shape)) / self.total

    def objective(self, Y, error_gradient=None):
        error_gradient = self.error_gradient(Y) if error_gradient is None else error_gradient
        lengths = self.stiffness * np.sum((Y.sum(axis=1) - self.duration) ** 2)
        return (np.sum(Y[:, :, 1::2] * error_gradient) + lengths) / 2 + np.sum(Y.sum(axis=0) * self.band)


def plain_frank_wolfe(X, shape, n_steps=PLAIN_STEPS):
    """The problem, and the objective after the steps. Ends with the paper's rounding in Y."""
    problem = PlainProblem(X, shape, **parameters(X, shape))
    n_states = 2 * shape.n_items + 1
    rows, states = new_rows(shape.n_frames + 1, n_states), np.empty((len(X), shape.n_frames), np.int64)

    def oracle(costs):
        for cost, path in zip(costs, states, strict=True):
            cheapest_states(cost, True, rows, path)
        return np.eye(n_states)[states]

    Y = np.eye(n_states)[np.tile(np.arange(shape.n_frames) * n_states // shape.n_frames, (len(X), 1))]
    error = problem.error_gradient(Y)
    for _ in range(n_steps):
        gradient = problem.band + problem.stiffness * (Y.sum(axis=1, keepdims=True) - problem.duration)
        gradient[:, :, 1::2] += error
        direction = oracle(gradient) - Y
        change = problem.error_gradient(direction)
        curvature = np.sum(direction[:, :, 1::2] * change) + problem.stiffness * np.sum(
            direction.sum(axis=1) ** 2
        )
        step = min(1.0, -np.vdot(gradient, direction) / curvature)
        Y += step * direction
        error += step * change
    oracle(-Y)
    return problem, problem.objective(Y, error)


def timed_fit(X, shape, n_passes, n_threads):
    model = DiscriminativeClustering(**parameters(X, shape), tol=1e-3, max_iter=n_passes, n_jobs=n_threads)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        start = time.perf_counter()
        return model.fit(X), time.perf_counter() - start


def compare(name, n_threads=2, scale=1.0):
    """Seconds for the plain steps and for our fit, on ``n_threads`` and on one, with both objectives."""
    shape = SHAPES[name]
    X = make_streams(shape, scale)
    timed_fit(X[: 2 * shape.n_scripts], shape, 1, 1)  # Compiles.
    with threadpool_limits(n_threads, user_api="blas"):
        start = time.perf_counter()
        problem, target = plain_frank_wolfe(X, shape)
        plain = time.perf_counter() - start
    history = np.array(timed_fit(X, shape, 8, n_threads)[0].history_["objective"])
    if history[-1] > target:
        raise SystemExit(f"{name}: {len(history)} passes end at {history[-1]}, above the plain {target}.")
    n_passes = 1 + int(np.argmax(history <= target))
    model, ours = min((timed_fit(X, shape, n_passes, n_threads) for _ in range(2)), key=lambda run: run[1])
    recomputed = problem.objective(np.array(model.relaxed_))
    if not (abs(recomputed - model.objective_) <= 1e-5 * target and model.objective_ - model.gap_ <= target):
        raise SystemExit(
            f"{name}: objective_ is {model.objective_}, but the plain formula gives {recomputed}."
        )
    return {
        "shape": name,
        "plain_seconds": plain,
        "seconds": ours,
        "one_thread_seconds": timed_fit(X, shape, n_passes, 1)[1],
        "passes": n_passes,
        "plain_objective": target,
        "objective": recomputed,
    }


def time_defaults(name, n_threads=2, scale=1.0):
    """Seconds for a fit with the default parameters, on ``n_threads`` and on one."""
    X, seconds = make_streams(SHAPES[name], scale), []
    DiscriminativeClustering(max_iter=1, tol=np.inf).fit(X[:20])  # Compiles.
    for n_jobs in (n_threads, 1):
        start = time.perf_counter()
        model = DiscriminativeClustering(n_jobs=n_jobs).fit(X)
        seconds.append(time.perf_counter() - start)
    return {"shape": name, "seconds": seconds[0], "one_thread_seconds": seconds[1], "passes": model.n_iter_}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--compare", nargs="*", choices=SHAPES, default=["few-features", "paper"])
    parser.add_argument("--time", nargs="*", choices=SHAPES, default=["sentences"], help="our defaults alone")
    parser.add_argument("--threads", type=int, default=2, help="for both sides")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the recordings, for a quick run")
    options = parser.parse_args()
    for measure, names in ((compare, options.compare), (time_defaults, options.time)):
        for name in names:
            row = measure(name, options.threads, options.scale)
            gain = row["one_thread_seconds"] / row["seconds"]
            print(f"{name}: {row['seconds']:.2f} s for {row['passes']} passes, {gain:.2f} times one thread")
            if measure is compare:
                ratio = row["plain_seconds"] / row["seconds"]
                print(
                    f"  plain: {row['plain_seconds']:.1f} s, {ratio:.1f} times ours; "
                    f"objective {row['plain_objective']:.6f} against our {row['objective']:.6f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
