"""Checks of an estimator's entries in a saved model. Kernels do not check their indices, so these must."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

Shapes = Mapping[str, tuple[int | str, ...]]


def check_names(given: Iterable[str], written: Collection[str]) -> None:
    """Refuse a name that saving never writes. A file must not choose where frames are sent, for one."""
    for name in given:
        if name not in written:
            raise ValueError(f"it sets {name!r}, which a saved model never does")


def check_shapes(state: Mapping[str, Any], shapes: Shapes, **sizes: int) -> None:
    """Refuse entries that are not finite numbers of these shapes. A name stands for a size they share."""
    for name, axes in shapes.items():
        shape = np.shape(state[name])
        pairs = zip(axes, shape, strict=False)
        expected = tuple(sizes.setdefault(axis, n) if isinstance(axis, str) else axis for axis, n in pairs)
        if len(shape) != len(axes) or shape != expected or not np.isfinite(state[name]).all():
            wanted = tuple(sizes.get(str(axis), axis) for axis in axes)
            raise ValueError(f"{name} must be finite, and of shape {wanted}")
