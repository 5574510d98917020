"""Data with known times: made here, or read from the folders that the field shares."""

from .actions import ActionCorpus, Split, Video, load_action_corpus
from .digits import DIGIT_NAMES, make_digit_strips

__all__ = ["DIGIT_NAMES", "ActionCorpus", "Split", "Video", "load_action_corpus", "make_digit_strips"]
