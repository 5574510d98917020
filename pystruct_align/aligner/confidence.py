"""The chance that a span is right: a logistic function of named cues.

The model's own probabilities are too bold, since they take the model for the truth.
``benchmarks/calibrate.py`` fits the coefficients. They are saved with each model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit

from ..streams import Stream, one_per_recording
from .cues import LabelCues, LineCues
from .items import Classes, Design, one_order
from .mismatch import log_odds

COEFFICIENTS = {
    "constant": -5.45,
    "expected_jaccard": 3.04,
    "stream_jaccard": 2.16,
    "agreement": 1.05,
    "presence": 0.12,
    "neighbours": 0.09,
    "novelty": 0.17,
    "odd_length": -0.28,
    "mismatch": -1.02,
    "consensus": 1.42,
    "information": 0.38,
    "log_information": 1.35,
    "log_sharpness": 0.46,
    "overfit": -3.18,
    "leverage": 2.11,
    "paraphrase": -4.91,
    # These take the others' place where all scripts have one order.
    "one_order": -1.1,
    "one_order.expected_jaccard": 1.31,
    "one_order.agreement": 1.96,
    "one_order.mismatch": -0.95,
    "one_order.usual_novelty": 0.83,
    "one_order.usual_inner_novelty": -3.71,
    "one_order.usual_background": -2.2,
    "one_order.usual_odd_length": -2.68,
}
_POOLED = ("novelty", "inner_novelty", "background", "odd_length")  # Their means are cues of the corpus.
# The more a stream's log residuals exceed those of training, the lower the ceiling on its confidence.
_EXCESS = (1.0, 2.2)
_CEILING = (1.0, 0.2)
_SPARSE = 3.0  # Times the usual number of frames for a line.


@dataclass(frozen=True)
class Trust:
    """What a fit has learned about how far to trust itself."""

    labels: LabelCues
    corpus: dict[str, float]  # Cues that all lines share.
    n_recordings: int
    usual_misfit: float = 1.0  # The median over the training streams.
    usual_residual: float = 0.0  # The median over the training lines.
    coefficients: dict[str, float] = field(default_factory=lambda: dict(COEFFICIENTS))

    @classmethod
    def fit(
        cls, streams: Sequence[Stream], labels: LabelCues, design: Design, leverage: float, sharpness: float
    ) -> "Trust":
        """``design`` has all training items, and ``leverage`` is the share of its own fit that each makes."""
        items = labels.of(design)
        classes = Classes.of(design)
        # A sentence that occurs once may say anything with its words, where a rare label names one thing.
        is_paraphrase = (classes.sizes[classes.of_item] == 1) & ((design != 0).sum(axis=1) > 2)
        corpus = {
            "information": float(items.information.mean()),
            "log_information": float(np.log(max(items.information.mean(), 0) + 0.1)),
            "log_sharpness": float(np.log(sharpness + 0.02)),  # Independent units add up to more.
            "variety": float(items.variety.mean()),
            "overfit": leverage * float(items.information.mean()),
            "leverage": leverage,
            "paraphrase": leverage * float(is_paraphrase.mean()),
            "pace": float(np.median(_paces(streams))),
        }
        return cls(labels, corpus, len(one_per_recording(streams)))

    def with_usual_cues(self, streams: Sequence[LineCues]) -> "Trust":
        """``streams`` has the cues of the training streams."""
        lines = LineCues.joined(streams)
        usual = {f"usual_{name}": float(getattr(lines, name).mean()) for name in _POOLED}
        return replace(
            self,
            corpus=self.corpus | usual,
            usual_misfit=float(np.median([own.misfit[0] for own in streams])),
            usual_residual=float(np.median(lines.residual)),
        )

    def cues(
        self, lines: LineCues, labels: LabelCues, stream: np.ndarray, is_mismatch: np.ndarray
    ) -> dict[str, np.ndarray]:
        """For each line. ``stream`` gives a line's stream, as an index into ``is_mismatch``."""

        def stream_mean(values: np.ndarray) -> np.ndarray:
            return (np.bincount(stream, values) / np.bincount(stream))[stream]

        # A line that the recording has no place for casts doubt on its neighbours: they may be swapped.
        presence = lines.presence
        goes_on = stream[1:] == stream[:-1]
        before = np.append(1, np.where(goes_on, presence[:-1], 1))
        after = np.append(np.where(goes_on, presence[1:], 1), 1)
        cues = {
            "constant": 1.0,
            "expected_jaccard": lines.expected_jaccard,
            "stream_jaccard": stream_mean(lines.expected_jaccard),
            "agreement": lines.agreement,
            "presence": log_odds(presence),
            "neighbours": log_odds(np.minimum(before, after)),
            "novelty": lines.novelty,
            "mismatch": is_mismatch[stream],
            "odd_length": lines.odd_length,
            "consensus": labels.consensus,
            **self.corpus,
            # Where outside evidence counts, the words hardly matter.
            "paraphrase": self.corpus.get("paraphrase", 0.0) * ~lines.is_hinted,
        }
        # Where all scripts have one order, a model can be sure and wrong. Without an example of the
        # label, most cues then say nothing, and the rest have coefficients of their own.
        guess = one_order(self.corpus["variety"]) * (1 - labels.anchored)
        return {
            **{name: cue * (1 - guess) for name, cue in cues.items()},
            **{f"one_order.{name}": cue * guess for name, cue in cues.items()},
            "one_order": guess,
            "happens": presence,
            "excess": stream_mean(lines.residual) - self.usual_residual,
        }

    def confidence(self, cues: dict[str, np.ndarray]) -> np.ndarray:
        """It is also low for a line that may not happen, and for a recording unlike those of training."""
        chance = expit(sum(weight * cues[name] for name, weight in self.coefficients.items()))
        return np.minimum(
            chance, np.minimum(0.2 + 0.8 * cues["happens"], np.interp(cues["excess"], _EXCESS, _CEILING))
        )

    def are_sparse(self, streams: Sequence[Stream]) -> np.ndarray:
        """Whether each recording is far longer than its script suggests. Older models cannot tell."""
        return _paces(streams) > _SPARSE * self.corpus.get("pace", np.inf)

    def misfit_limit(self, is_new: bool) -> float:
        """The misfit above which a script fits far worse than is usual.

        A model of few recordings partly learns even a wrong script, so a smaller excess counts. It fits
        a new stream worse, whatever its script.
        """
        excess = 0.3 + 0.9 * self.n_recordings / (self.n_recordings + 80)
        return 1.5 * self.usual_misfit + (max(excess, 0.45) if is_new else excess)


def _paces(streams: Sequence[Stream]) -> np.ndarray:
    return np.array([stream.n_frames / stream.n_items for stream in streams])
