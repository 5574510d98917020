"""The two textbook rivals: a flat-start HMM, and LDA trained on the true times."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from pystruct_align import best_path
from pystruct_align.oracle import Chain


def _fit_gaussians(X, Y):
    """One Gaussian per label and one for the background, with a shared covariance. Returns a decoder."""
    frames = np.vstack([frames for frames, _ in X]).astype(float)
    labels = np.concatenate([np.where(y < 0, -1, items[y]) for (_, items), y in zip(X, Y, strict=True)])
    scale = frames.std(axis=0) + 1e-9
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1).fit(frames / scale, labels)
    column = {label: index for index, label in enumerate(model.classes_)}

    def decode(frames, items):
        cost = np.log(model.priors_) - model.decision_function(frames / scale)
        cost = np.column_stack([cost, cost.mean(axis=1)])  # For labels that were not trained on.
        gap = cost[:, column[-1]] if -1 in column else None
        return best_path(cost[:, [column.get(label, -1) for label in items]], gap)

    return decode


def flat_start_hmm(X, rounds=15):
    """Viterbi training from equal lengths for all states."""
    chains = [Chain(len(items)) for _, items in X]
    Y = [c.assignment(np.arange(len(x[0])) * c.n_states // len(x[0])) for c, x in zip(chains, X, strict=True)]
    for _ in range(rounds):
        decode = _fit_gaussians(X, Y)
        Y = [decode(*x) for x in X]
    return Y


def supervised_lda(X, Y, n_folds=5):
    """Each stream is forced through its script by a model trained on the other folds' true times."""
    decoders = []
    for fold in range(n_folds):
        others = [index for index in range(len(X)) if index % n_folds != fold]
        decoders.append(_fit_gaussians([X[i] for i in others], [Y[i] for i in others]))
    return [decoders[index % n_folds](*x) for index, x in enumerate(X)]
