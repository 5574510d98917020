"""Items as vectors, whether they were given as labels or as vectors."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from .checks import Stream, StreamError, describe_items
from .verdicts import UnseenLabelWarning


class NothingToLearnWarning(UserWarning):
    """No label or word occurs twice, or no feature varies, so nothing ties the frames to the scripts."""


@dataclass(frozen=True)
class ItemEncoder:
    """Turns labels into indicator vectors, and lets vectors of the right width through."""

    labels: tuple[int | str, ...] | None  # In the order of the dimensions; None for vectors.
    n_dims: int

    @classmethod
    def fit(cls, streams: Sequence[Stream]) -> "ItemEncoder":
        if not isinstance(streams[0].items, tuple):
            return cls(None, streams[0].items.shape[1])
        labels = {label for stream in streams for label in stream.items}
        return cls(tuple(sorted(labels, key=lambda label: (isinstance(label, str), label))), len(labels))

    @cached_property
    def _dimension(self) -> dict[int | str, int]:
        return {label: dimension for dimension, label in enumerate(self.labels or ())}

    def codes(self, stream: Stream) -> np.ndarray:
        """Each label's dimension, or -1 if it is unseen."""
        return np.array([self._dimension.get(label, -1) for label in stream.items])

    def transform(self, stream: Stream) -> Any:
        """The script as (n_items, n_dims) vectors, dense or CSR. An unseen label is the zero vector."""
        if self.labels is None:
            return stream.items
        codes = self.codes(stream)
        seen = codes >= 0
        parts = np.ones(seen.sum()), codes[seen], np.concatenate([[0], np.cumsum(seen)])
        return sparse.csr_array(parts, shape=(len(codes), self.n_dims))

    def stack(self, streams: Sequence[Stream]) -> sparse.csr_array:
        """The items of all streams, one below the other."""
        if self.labels is None:
            return sparse.vstack([sparse.csr_array(stream.items) for stream in streams], format="csr")
        labels = tuple(label for stream in streams for label in stream.items)
        return self.transform(replace(streams[0], items=labels))

    def get_state(self) -> dict[str, Any]:
        """The entries of a saved model that say what its items are."""
        return {"items.labels": self.labels and list(self.labels), "items.n_dims": self.n_dims}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "ItemEncoder":
        labels = state["items.labels"]
        n_dims = state["items.n_dims"]
        if type(n_dims) is not int or (labels is not None and len(set(labels)) != n_dims):
            raise ValueError("items.n_dims must count the dimensions, or the distinct labels")
        return cls(labels and tuple(labels), n_dims)

    def knows(self, streams: Sequence[Stream]) -> bool:
        """Whether the streams' items are of the fitted kind, and have no unseen label."""
        if self.labels is None:
            return describe_items(streams[0].items) == f"vectors of {self.n_dims} dimensions"
        return isinstance(streams[0].items, tuple) and all((self.codes(s) >= 0).all() for s in streams)

    def check(self, streams: Sequence[Stream]) -> None:
        """Refuse new streams whose items are of another kind, and warn of unseen labels."""
        expected = "labels" if self.labels is not None else f"vectors of {self.n_dims} dimensions"
        if (found := describe_items(streams[0].items)) != expected:
            raise StreamError(streams[0].index, f"items are {found}, but the model has {expected}.")
        if self.labels is None:
            return
        unseen = {label: s.index for s in streams for label in s.items if label not in self._dimension}
        if unseen:
            some = list(unseen)[:5]
            named = ", ".join(repr(label).replace("{", "{{").replace("}", "}}") + " ({})" for label in some)
            text = f"{len(unseen)} label(s) unseen in training are placed by order and priors alone: {named}."
            warnings.warn(UnseenLabelWarning(text, [unseen[label] for label in some]), stacklevel=3)

    def warn_if_nothing_repeats(self, streams: Sequence[Stream], stacklevel: int = 3) -> None:
        """Warn unless some label, or some dimension of the vectors, is used by two items."""
        if self.labels is not None:
            repeats = self.n_dims < sum(stream.n_items for stream in streams)
        else:
            repeats = any(
                np.max(uses) > 1 for uses in accumulate((s.items != 0).sum(axis=0) for s in streams)
            )
        if not repeats:
            warnings.warn(
                "No label or word repeats in the scripts, so there is nothing to learn from and the result "
                "is a guess. Add recordings that share labels, or pass sentences as vectors (a bag of "
                "words, from pystruct_align.features) and not as labels.",
                NothingToLearnWarning,
                stacklevel=stacklevel,
            )
