"""A recording with its script and its known times, and the way between seconds and frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..features import Outline, outline
from ..io import Cue
from .kinds import Kind


@dataclass(eq=False)
class Recording:
    name: str  # such as "soup", or "anna/soup" in a subfolder; its results are named so
    source: Path  # the file that gives the frames
    kind: Kind
    video: Path | None  # the video or the sound that the page plays
    script: Path | None = None
    times: Path | None = None
    steps: list[Cue] = field(default_factory=list)  # the script's lines, with what is known of them
    start: float = 0.0  # on its own clock, on which all its times are; only a log's may be late
    duration: float = 0.0  # stays 0 if the source is unreadable
    frames: Any = None  # only an array has frames and edges before the features are extracted
    edges: Any = None  # (n_frames + 1,) seconds
    outline: Outline | None = None

    @property
    def end(self) -> float:
        return self.start + self.duration

    @property
    def lines(self) -> list[str]:
        return [step.text for step in self.steps]

    @property
    def known(self) -> np.ndarray:
        """(n_lines, 2) seconds, or NaN."""
        return np.array([(step.start, step.end) for step in self.steps]).reshape(-1, 2)

    def learn(self, indices: Sequence[int], cues: Sequence[Cue]) -> None:
        """Take what cues say about these lines, in place of what was known."""
        for index, cue in zip(indices, cues, strict=True):
            # Our own results give no confidence to a line that is only reported as missing.
            if cue.times or (cue.missing and cue.confidence != 0):
                self.steps[index] = Cue(self.steps[index].text, cue.start, cue.end, missing=cue.missing)

    def known_frames(self) -> np.ndarray | None:
        """The known times in frames, as an entry of ``Y``: (-1, -1) for a line that does not happen."""
        if not any(step.times or step.missing for step in self.steps):
            return None
        frames = np.interp(self.known, self.edges, np.arange(len(self.edges)))
        frames[[step.missing for step in self.steps]] = -1
        return frames

    def outlined(self, scores: np.ndarray | None, gaps: bool) -> np.ndarray | None:
        """Outline the lines from this recording and any ``scores``, and return evidence for the aligner."""
        self.outline = None
        if all(step.timed or step.missing for step in self.steps):
            return scores
        happens = np.array([not step.missing for step in self.steps])
        known = self.known_frames()
        own_times = None if known is None else known[happens]
        own_scores = None if scores is None else scores[:, happens]
        found = outline(self.frames, happens.sum(), own_scores, own_times, gaps)
        if found is None:
            return scores
        chances = np.zeros((len(found.chances), len(happens)))
        chances[:, happens] = found.chances
        self.outline = found._replace(chances=chances)
        evidence = np.zeros((len(self.frames), len(happens)), np.float32)
        evidence[:, happens] = found.evidence()
        return evidence

    def cues(self, alignment: Any) -> list[Cue]:
        """An alignment in seconds. Known times are passed on as given, not rounded to frames."""
        known = self.known
        frames = np.column_stack([alignment.start, alignment.stop])
        found = np.interp(frames, np.arange(len(self.edges)), self.edges)
        found[[step.missing for step in self.steps]] = np.nan
        # That rounding must not make a line reach into a known neighbour, either.
        after = np.fmax.accumulate(known.ravel()).reshape(-1, 2)
        before = np.fmin.accumulate(known.ravel()[::-1])[::-1].reshape(-1, 2)
        between = np.fmin(np.fmax(found, after), before)
        fits = (between[:, 0] < between[:, 1]) & ~np.isnan(found[:, 0])
        start, end = np.where(np.isnan(known), np.where(fits[:, None], between, found), known).T
        step = self.edges[1] - self.edges[0]
        end = np.where(end <= start, start + step, end)  # a lone start just past the end
        confidence = alignment.confidence
        if self.outline:  # The aligner takes an outline for sure, so the doubts are the outline's.
            doubted = np.fmin(confidence, self.outline.confidence(alignment.start, alignment.stop))
            confidence = np.where(np.isnan(known).any(axis=1), doubted, confidence)
        columns = start, end, confidence, np.isnan(start)
        return list(map(Cue, self.lines, *(column.tolist() for column in columns)))
