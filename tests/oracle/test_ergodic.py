"""Against every path, written out."""

import numpy as np
import pytest
from scipy.special import softmax

from pystruct_align.oracle import NEVER, Lattice, best_labelling, label_chances


def random_lattice(seed):
    rng = np.random.default_rng(seed)
    n_frames, n_labels, longest = rng.integers(1, 7), rng.integers(1, 4), rng.integers(1, 6)
    gaps = rng.normal(size=(3, 3))
    if seed % 3 == 1:
        gaps[:, 1] = NEVER  # No gaps.
    elif seed % 3 == 2 and n_frames > 2:
        gaps[:, 0] = NEVER  # Required ones.
    return Lattice(
        score=rng.normal(size=(3, n_frames, n_labels)),
        bonus=rng.normal(size=n_frames + 1),
        lengths=rng.normal(size=(longest, n_labels)),
        transitions=rng.normal(size=(n_labels + 1, n_labels + 1)),
        gaps=gaps,
    )


def all_paths(lattice, position=0, previous=-1):
    """Each is a list of (label, start, stop), with its log-weight."""
    _, n_frames, n_labels = lattice.score.shape

    def gap(kind, length):
        empty, opening, each_frame = lattice.gaps[kind]
        return opening + length * each_frame if length else empty

    if previous >= 0:
        yield [], gap(2, n_frames - position) + lattice.transitions[previous, -1]
    for start in range(position, n_frames):
        for stop in range(start + 1, min(start + len(lattice.lengths), n_frames) + 1):
            third = (stop - start + 1) // 3
            parts = [0] * third + [1] * (stop - start - 2 * third) + [2] * third
            for label in range(n_labels):
                weight = gap(int(previous >= 0), start - position) + lattice.transitions[previous, label]
                weight += lattice.score[parts, range(start, stop), label].sum()
                weight += lattice.lengths[stop - start - 1, label] + lattice.bonus[[start, stop]].sum()
                for rest, more in all_paths(lattice, stop, label):
                    yield [(label, start, stop), *rest], weight + more


@pytest.mark.parametrize("seed", range(30))
def test_the_best_path_and_the_chances(seed):
    lattice = random_lattice(seed)
    paths, weights = zip(*all_paths(lattice), strict=True)
    np.testing.assert_array_equal(np.column_stack(best_labelling(lattice)), paths[np.argmax(weights)])
    expected = np.zeros(lattice.score.shape[1:])
    for path, chance in zip(paths, softmax(weights), strict=True):
        for label, start, stop in path:
            expected[start:stop, label] += chance
    np.testing.assert_allclose(label_chances(lattice), expected, atol=1e-7)
