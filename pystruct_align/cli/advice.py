"""Telling the user when a run had little to learn from, and what would help."""

import numpy as np

from ..features import ImageTextModel, text_transformer
from .corpus import Corpus
from .kinds import VIDEO

_FEW_LINES = 500  # up to here all pairs of lines are compared; beyond, any shared word counts
_ALIKE = 0.2  # the tf-idf cosine of lines that share a telling word; "the" alone gives about 0.1
_READER = "--video model:google/siglip-base-patch16-224"


def how_to_do_better(corpus: Corpus) -> str | None:
    """A caution if the lines to be placed have few like them to learn from."""
    untimed = np.array([not (step.timed or step.missing) for r in corpus.recordings for step in r.steps])
    if not untimed.any() or isinstance(corpus.features, ImageTextModel):
        return None
    if len(corpus.recordings) == 1:
        cause = "one recording is little data to learn from"
    elif _have_their_like(corpus)[untimed].mean() < 0.5:
        cause = "most lines are like no other"
    else:
        return None
    cures = "time a few lines with --times, add recordings whose scripts share words, or apply a --model"
    if corpus.recordings[0].kind is VIDEO:
        cures = f"let a model read the script ({_READER}), {cures}"
    return f"{cause}, so these times follow where things change, and may be a guess. To do better, {cures}."


def _have_their_like(corpus: Corpus) -> np.ndarray:
    """For each line of all scripts, whether another is the same or shares a telling word."""
    lines = [line for script in corpus.scripts for line in script]
    if corpus.text is None:
        _, which, repeats = np.unique(lines, return_inverse=True, return_counts=True)
        return repeats[which] > 1
    (vectors,) = text_transformer("words").fit_transform([lines])
    if len(lines) <= _FEW_LINES:
        return ((vectors @ vectors.T).toarray() >= _ALIKE).sum(axis=1) > 1
    return vectors @ (np.bincount(vectors.indices, minlength=vectors.shape[1]) > 1) > 0
