"""Stands in for PyStruct's compiled ``pystruct.models.utils``."""

import numpy as np

from ..inference._viterbi import compiled


def _check_target(array):
    # A converted copy would take the update, and the caller's array would silently stay as it was.
    if not isinstance(array, np.ndarray) or array.dtype != np.float64 or array.ndim != 2:
        raise ValueError("The array that is updated in place must be a 2-d float64 array")


def _check_labels(labels, n_rows, n_classes):
    if len(labels) != n_rows or (n_rows and not 0 <= labels.min() <= labels.max() < n_classes):
        raise ValueError(f"Expected {n_rows} labels from 0 to {n_classes - 1}")


@compiled
def _augment(unary, y, class_weight):
    for row in range(len(y)):
        for state in range(unary.shape[1]):
            if state != y[row]:
                unary[row, state] += class_weight[y[row]]


@compiled
def _add_rows(X, Y, out):
    for row in range(len(Y)):
        for column in range(X.shape[1]):
            out[Y[row], column] += X[row, column]


def loss_augment_unaries(unary, y, class_weight):
    """Add ``class_weight[y[i]]`` to each entry of row i but ``y[i]``, in place."""
    _check_target(unary)
    _check_labels(y, len(unary), len(class_weight))
    _augment(unary, y, np.asarray(class_weight, float))


def crammer_singer_joint_feature(X, Y, out):
    """Add row i of ``X`` to ``out[Y[i]]``, in place."""
    _check_target(out)
    _check_labels(Y, len(X), len(out))
    if X.shape[1] != out.shape[1]:
        raise ValueError(f"Expected {out.shape[1]} features, got {X.shape[1]}")
    _add_rows(X, Y, out)
