"""Telling the user when a run had little to learn from, and what would help."""

import numpy as np

from ..features import ImageTextModel
from .corpus import Corpus
from .kinds import VIDEO
from .scripts import have_their_like

_READER = "--video model:google/siglip-base-patch16-224"


def how_to_do_better(corpus: Corpus, is_aligner: bool) -> str | None:
    """A caution if the lines to be placed have few like them to learn from."""
    untimed = np.array([not (step.timed or step.missing) for r in corpus.recordings for step in r.steps])
    if not untimed.any() or (is_aligner and isinstance(corpus.features, ImageTextModel)):
        return None
    if len(corpus.recordings) == 1:
        cause = "one recording is little data to learn from"
    elif have_their_like(corpus.lines, by_words=corpus.text is not None)[untimed].mean() < 0.5:
        cause = "most lines are like no other"
    else:
        return None
    cures = "time a few lines with --times, add recordings whose scripts share words, or apply a --model"
    if not is_aligner:  # Only it outlines a recording, and reads with an image-text model.
        return f"{cause}, so these times may be a guess. To do better, use the aligner, {cures}."
    if corpus.recordings[0].kind is VIDEO:
        cures = f"let a model read the script ({_READER}), {cures}"
    return f"{cause}, so these times follow where things change, and may be a guess. To do better, {cures}."
