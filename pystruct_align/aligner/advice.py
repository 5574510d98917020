"""Which lines to time next, and plain verdicts on a result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..streams import MismatchWarning, OddRecordingWarning, SameOrderWarning, Stream, StreamWarning
from .decoding import Decoded
from .grid import known_shares
from .items import Classes

_SAME_ORDER = 0.8  # The share of neighbouring pairs that the scripts have in common.
_TEACHABLE = 0.15  # The share of a label's doubt that a first example removes.
_MAX_NAMED = 10
_MISMATCH = "{}: this script does not seem to match this recording."


@dataclass(frozen=True)
class Lines:
    """All lines of a fit. Each array is (n_lines,)."""

    stream: np.ndarray
    item: np.ndarray  # Its place in the script as given.
    label: np.ndarray  # Its class.
    known: np.ndarray
    confidence: np.ndarray

    @classmethod
    def of(cls, streams: Sequence[Stream], classes: Classes, confidence: np.ndarray) -> "Lines":
        return cls(
            stream=np.repeat([s.index for s in streams], [s.n_items for s in streams]),
            item=np.concatenate([stream.places for stream in streams]),
            label=classes.of_item,
            known=known_shares(streams),
            confidence=confidence,
        )

    def suggest(self, count: int) -> list[tuple[int, int]]:
        """Greedily, by how many lines each may put right: itself, and others with its label.

        A line teaches its label as far as it is typical, which its confidence tells, and the less the
        more examples there are. It also steadies the rest of its stream.
        """
        untimed = self.known < 1
        doubt = 1 - self.confidence
        teachable = _TEACHABLE * np.bincount(self.label, doubt * untimed)
        by_label = np.bincount(self.label, self.known)
        by_stream = np.bincount(self.stream, self.known)
        chosen: list[int] = []
        for _ in range(min(count, int(untimed.sum()))):
            for_others = (teachable / (1 + by_label) ** 2)[self.label] * (1 + self.confidence) / 2
            for_itself = doubt / (1 + by_stream[self.stream] / 4)
            line = int(np.argmax(np.where(untimed, for_others + for_itself, -1)))
            chosen.append(line)
            untimed[line] = False
            by_label[self.label[line]] += 1
            by_stream[self.stream[line]] += 1
        return [(int(self.stream[line]), int(self.item[line])) for line in chosen]


def same_order(streams: Sequence[Stream], lines: Lines) -> StreamWarning | None:
    """The order alone cannot say where a step ends if the same one always follows it."""
    has_example = np.bincount(lines.label, lines.known)[lines.label] > 0
    if len({stream.recording for stream in streams}) < 2 or has_example.mean() >= 0.5:
        return None
    scripts = np.split(lines.label, np.cumsum([stream.n_items for stream in streams])[:-1])
    pairs = [Counter(pairwise(script.tolist())) for script in scripts]
    shared = [(one & other).total() / max((one | other).total(), 1) for one, other in pairwise(pairs)]
    if np.mean(shared) < _SAME_ORDER:
        return None
    # The best example has all labels, and is like the other recordings, which its confidence tells.
    n_labels = np.array([len(set(script)) for script in scripts])
    confidence = np.array([lines.confidence[lines.stream == stream.index].mean() for stream in streams])
    example = streams[int(np.argmax(n_labels + confidence))].index
    text = "These scripts share one order, so the times are a guess: time one recording; {} would help most."
    return SameOrderWarning(text, [example])


def mismatch(index: int) -> StreamWarning:
    return MismatchWarning(f"{_MISMATCH} Check their pairing, and the lines' order.", [index])


def backward(index: int) -> StreamWarning:
    return MismatchWarning(f"{_MISMATCH} It fits better backward: check the lines' order.", [index])


def swapped(index: int, other: int) -> StreamWarning:
    return MismatchWarning(f"{_MISMATCH} Nor does that of {{}}: the two fit better swapped.", [index, other])


def odd_recordings(streams: Sequence[Stream], decoded: Sequence[Decoded]) -> StreamWarning | None:
    """One warning for all recordings whose values suggest a fault in how they were made."""
    findings = {}
    for stream, found in zip(streams, decoded, strict=True):
        if found.gain != 1:
            findings[stream.index] = (
                f"its values are about {found.gain:.3g} times the usual size, which was undone"
            )
        elif len(found.wild_frames):
            findings[stream.index] = (
                f"{len(found.wild_frames)} frame(s), from frame {found.wild_frames[0]} on, lie far outside "
                "the usual range, and were clipped"
            )
    if not findings:
        return None
    named = list(findings)[:_MAX_NAMED]
    text = " ".join(f"{{}}: {findings[index]}." for index in named)
    if len(findings) > len(named):
        text += f" So do {len(findings) - len(named)} more."
    return OddRecordingWarning(f"{text} Check how the features were made.", list(findings))
