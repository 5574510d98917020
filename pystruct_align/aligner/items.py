"""Items as vectors of a known scale, and the ridge regression from them to anything."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ..streams import ItemEncoder, Stream

MAX_ITEM_DIMS = 4096
_MAX_PROTOTYPES = 64

Design = Any  # Item vectors ψ with a constant last, (n_items, n_dims). Dense or CSR, float32.


@dataclass(frozen=True)
class ItemSpace:
    """Item vectors of about unit spread, followed by a constant. Labels are indicator vectors."""

    encoder: ItemEncoder
    kept: np.ndarray  # The dimensions in use: at most MAX_ITEM_DIMS, the most frequent.
    scale: float

    @classmethod
    def fit(cls, streams: Sequence[Stream]) -> "ItemSpace":
        encoder = ItemEncoder.fit(streams)
        vectors = encoder.stack(streams)
        energy = (vectors**2).sum() / vectors.shape[0]
        spread = max(energy - (vectors.mean(axis=0) ** 2).sum(), 1e-6 * energy)
        return cls(encoder, _most_used(vectors, MAX_ITEM_DIMS), float(np.sqrt(spread)) or 1.0)

    @property
    def n_dims(self) -> int:
        return len(self.kept) + 1

    def narrowed(self, streams: Sequence[Stream], limit: int) -> "ItemSpace":
        """The same space with only the dimensions that these streams use most."""
        vectors = self.encoder.stack(streams)[:, self.kept]
        return replace(self, kept=self.kept[_most_used(vectors, limit)])

    def widen(self, coefficients: np.ndarray, narrow: "ItemSpace") -> np.ndarray:
        """The coefficients of a map from a narrowed space, for this one."""
        wide = np.zeros((self.n_dims, *coefficients.shape[1:]), coefficients.dtype)
        wide[np.searchsorted(self.kept, narrow.kept)] = coefficients[:-1]
        wide[-1] = coefficients[-1]
        return wide

    def narrow(self, coefficients: np.ndarray, narrow: "ItemSpace") -> np.ndarray:
        """The reverse of :meth:`widen`."""
        return coefficients[np.append(np.searchsorted(self.kept, narrow.kept), -1)]

    def design(self, streams: Sequence[Stream]) -> Design:
        """The items of all streams, sparse if most entries are zero."""
        vectors = self.encoder.stack(streams)[:, self.kept] / self.scale
        constant = sparse.csr_array(np.ones((vectors.shape[0], 1)))
        design = sparse.hstack([vectors, constant], format="csr", dtype=np.float32)
        is_large = design.shape[1] > 32
        return design if is_large and 8 * design.nnz < np.prod(design.shape) else design.toarray()

    def script(self, design: np.ndarray) -> Any:
        """The reverse of :meth:`design`, for one script: a tuple of labels, or dense vectors."""
        if self.encoder.labels is not None:
            return tuple(
                self.encoder.labels[dimension] for dimension in self.kept[design[:, :-1].argmax(axis=1)]
            )
        vectors = np.zeros((len(design), self.encoder.n_dims))
        vectors[:, self.kept] = self.scale * design[:, :-1]
        return vectors


def _most_used(vectors: sparse.csr_array, limit: int) -> np.ndarray:
    uses = (vectors != 0).sum(axis=0)
    return np.sort(np.argsort(-uses, kind="stable")[: min(limit, np.count_nonzero(uses))])


class Classes(NamedTuple):
    """Items with equal vectors form a class. For labels, a class is a label."""

    of_item: np.ndarray  # (n_items,), numbered in the order of first use.
    first_item: np.ndarray  # (n_classes,)
    sizes: np.ndarray  # (n_classes,)

    @classmethod
    def of(cls, design: Design) -> "Classes":
        fingerprints = (design @ np.random.default_rng(0).normal(size=design.shape[1])).round(8)
        _, first, inverse, count = np.unique(
            fingerprints, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(first)
        return cls(np.argsort(order)[inverse], first[order], count[order])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Each class's mean of a value for each item."""
        return np.bincount(self.of_item, values) / self.sizes

    def variety(self, streams: Sequence[Stream]) -> np.ndarray:
        """For each item, the share of the others of its class that have another neighbour."""
        nothing = len(self.sizes)  # The neighbour of a first or last line.
        first = np.cumsum([0] + [stream.n_items for stream in streams[:-1]])
        before = np.roll(self.of_item, 1)
        before[first] = nothing
        after = np.roll(self.of_item, -1)
        after[first - 1] = nothing
        n_others = self.sizes[self.of_item] - 1
        variety = np.zeros(len(n_others))
        for neighbour in (before, after):
            pairs = self.of_item * (nothing + 1) + neighbour
            _, pair, count = np.unique(pairs, return_inverse=True, return_counts=True)
            variety += (1 - (count[pair] - 1) / np.maximum(n_others, 1)) / 2
        return variety


class Ridge:
    """Weighted ridge regression on a fixed design Ψ: B = (ΨᵀWΨ + λI)⁻¹ ΨᵀWT. The constant is not shrunk.

    Targets T enter as their moments ΨᵀWT, which shards can add up.
    """

    def __init__(self, design: Design, weight: np.ndarray, strength: float, detail: float = 1.0) -> None:
        """``strength`` is λ. Details are fitted with ``detail`` times as much."""
        self.design = design
        self.weight = weight
        exact = design.astype(float)
        gram = exact.T @ (sparse.diags_array(weight.astype(float)) @ exact)
        self._gram = gram.astype(np.float32)
        dense = gram.toarray() if sparse.issparse(gram) else gram
        self.total_weight = float(dense[-1, -1]) or 1.0  # A fold of a tiny corpus may be empty.
        self._mean_item = (dense[-1] / self.total_weight).astype(np.float32)
        penalty = np.diag(np.append(np.full(len(dense) - 1, strength), 1e-9))
        self._inverse = _inverse(dense + penalty)
        self.leverage = min(
            float(np.sum(self._inverse * dense)) / len(weight), 0.9
        )  # The mean over the items.
        self._detail_inverse = self._inverse if detail == 1 else _inverse(dense + detail * penalty)

    def solve(self, moments: np.ndarray, *, detail: bool = False) -> np.ndarray:
        """B from ΨᵀWT, both of shape (n_dims, ...)."""
        inverse = self._detail_inverse if detail else self._inverse
        return (inverse @ moments.reshape(len(moments), -1).astype(np.float32)).reshape(moments.shape)

    def fit(self, targets: np.ndarray) -> np.ndarray:
        """B from T, of shape (n_items, ...)."""
        return self.solve(moments(self.design, self.weight, targets))

    def hat(self, design: Design) -> np.ndarray:
        """Ψ(ΨᵀWΨ + λI)⁻¹Ψᵀ for some of the items: how far the target of each moves the others' fits."""
        return design @ (design @ self._inverse).T

    def covariance(self, coefficients: np.ndarray) -> np.ndarray:
        """Of the predictions ΨB over the items, for B of shape (n_dims, width)."""
        mean = self._mean_item @ coefficients
        return coefficients.T @ (self._gram @ coefficients) / self.total_weight - np.outer(mean, mean)


def moments(design: Design, weight: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """ΨᵀWT for targets of shape (n_items, ...)."""
    weighted = targets.reshape(len(targets), -1) * weight[:, None]
    return (design.T @ weighted).reshape(-1, *targets.shape[1:])


def predict(design: Design, coefficients: np.ndarray) -> np.ndarray:
    """ΨB for coefficients of shape (n_dims, ...)."""
    return (design @ coefficients.reshape(len(coefficients), -1)).reshape(-1, *coefficients.shape[1:])


def over_dimensions(
    design: Design, values: np.ndarray, weight: np.ndarray | None = None, prior: float = 0.5
) -> np.ndarray:
    """The mean of ``values`` over the items that use each dimension. The last is the mean over all.

    ``prior`` items with that overall mean are added to each.
    """
    weight = np.ones(len(values)) if weight is None else weight
    uses = sparse.csr_array((design != 0).T, dtype=float)
    prior = max(prior, 1e-9)
    return (uses @ (values * weight) + prior * np.average(values, weights=weight)) / (uses @ weight + prior)


def over_items(design: Design, values: np.ndarray) -> np.ndarray:
    """For each item, the mean of ``values`` over the dimensions that it uses, or the last if it uses none."""
    weights = abs(design)
    is_constant = np.arange(len(values)) == len(values) - 1
    share = np.where(is_constant, 1e-6, 1)
    return (weights @ (share * values)) / (weights @ share)


def one_order(variety: float) -> float:
    """1 where labels always have the same neighbours, falling to 0 once the order says where they begin."""
    return float(np.exp(-((variety / 0.2) ** 4)))


def prototypes(design: Design) -> tuple[Design, np.ndarray]:
    """The vectors of the most frequent classes, and their shares among these."""
    classes = Classes.of(design)
    chosen = np.argsort(-classes.sizes, kind="stable")[:_MAX_PROTOTYPES]
    shares = classes.sizes[chosen] / classes.sizes[chosen].sum()
    return design[classes.first_item[chosen]], shares.astype(np.float32)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """By Cholesky, which takes a third of the time, unless a tiny ridge leaves it all but singular."""
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return np.linalg.pinv(matrix, hermitian=True).astype(np.float32)
    upper = lapack.dpotri(factor, overwrite_c=True)[0].astype(np.float32)
    return upper + np.triu(upper, 1).T
