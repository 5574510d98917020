"""The chance that a span is right: a logistic function of named cues.

The model's own probabilities are too bold, since they take the model for the truth.
``benchmarks/calibrate.py`` fits the coefficients. They are saved with each model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from .cues import LabelCues, LineCues
from .items import Design

COEFFICIENTS = {"constant": -3.0, "expected_jaccard": 4.0, "presence": 0.3, "neighbours": 0.15}


@dataclass(frozen=True)
class Trust:
    """What a fit has learned about how far to trust itself."""

    labels: LabelCues
    corpus: dict[str, float]  # Cues that all lines share.
    coefficients: dict[str, float] = field(default_factory=lambda: dict(COEFFICIENTS))

    def cues(self, lines: LineCues, labels: LabelCues) -> dict[str, np.ndarray]:
        """For the lines of one stream, each of shape (n_items,)."""
        presence = lines.presence
        # A line that the recording has no place for casts doubt on its neighbours: they may be swapped.
        neighbours = np.minimum(np.append(1, presence[:-1]), np.append(presence[1:], 1))
        cues = {
            "constant": 1.0,
            "expected_jaccard": lines.expected_jaccard,
            "presence": _log_odds(presence),
            "neighbours": _log_odds(neighbours),
            "conflict": np.log(np.minimum(presence, neighbours) + 1e-4),
            "regret": np.arcsinh(lines.regret),
            "contrast": np.arcsinh(lines.contrast),
            "log_frames": lines.log_frames,
            "stream_jaccard": lines.expected_jaccard.mean(),
            "stream_presence": presence.mean(),
            "stream_regret": np.arcsinh(lines.regret).mean(),
            **labels._asdict(),
            **self.corpus,
        }
        if self.corpus:
            cues["open_order"] = np.exp(-5 * cues["variety"]) * (1 - cues["anchored"])
            cues["corpus_open"] = np.exp(-5 * cues["corpus_variety"]) * (1 - cues["corpus_anchored"])
        return {name: np.broadcast_to(cue, presence.shape) for name, cue in cues.items()}

    def with_usual(self, streams: Sequence[LineCues]) -> "Trust":
        return self

    def is_mismatch(self, lines: LineCues) -> bool:
        return False

    def confidence(self, cues: dict[str, np.ndarray]) -> np.ndarray:
        return expit(sum(weight * cues[name] for name, weight in self.coefficients.items()))


def corpus_cues(labels: LabelCues, design: Design, n_recordings: int) -> dict[str, float]:
    means = {f"corpus_{name}": float(cue.mean()) for name, cue in labels.of(design)._asdict().items()}
    return means | {"few_recordings": 1 / n_recordings}


def _log_odds(chance: np.ndarray) -> np.ndarray:
    return np.log((chance + 0.01) / (1.01 - chance))
