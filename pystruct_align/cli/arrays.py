"""Checks of the arrays of a corpus against each other."""

from statistics import multimode

import numpy as np

from ..streams import StreamError, check_streams
from .recording import Recording
from .terminal import Problems, warn

_SAMPLE = 200  # rows and columns


def check_arrays(recordings: list[Recording], width: int | None, problems: Problems) -> list[Recording]:
    """Add a problem for each array that is unfit or not ``width`` wide, and return those recordings."""
    recordings = [recording for recording in recordings if recording.frames is not None]
    shapes = [recording.frames.shape for recording in recordings]
    heights = {rows for rows, _ in shapes}
    widths = [columns for _, columns in shapes]
    if width is None and len(heights) == 1 and max(heights) < max(widths):
        # Only side by side do they show that all are the wrong way round.
        try:
            check_streams([(recording.frames, [0]) for recording in recordings], scan=False)
        except StreamError as error:
            problems.add(f"{recordings[error.index].source}: {error.cause}")
            return recordings
    # On a tie, the width that is another array's height is the true one.
    width = width or max(multimode(widths), key=lambda width: (width in heights, width), default=None)
    unfit = []
    for recording in recordings:
        try:
            check_streams([(recording.frames, [0])], n_features=width)
        except StreamError as error:
            problems.add(f"{recording.source}: {error.cause}")
            unfit.append(recording)
    if recordings and not unfit and len(heights) == 1 and _runs_along_its_rows(recordings[0].frames):
        warn(
            f"{recordings[0].source} has shape {shapes[0]} and changes more slowly along its rows than from "
            "row to row. If it is (n_features, n_frames), transpose the arrays: save array.T."
        )
    return unfit


def _runs_along_its_rows(frames: np.ndarray) -> bool:
    """Neighbouring frames are alike, which neighbouring features seldom are."""
    if not 1 < frames.shape[0] < frames.shape[1]:
        return False
    sample = np.asarray(frames)[:_SAMPLE, :_SAMPLE].astype(float)
    down, along = (np.square(np.diff(sample, axis=axis)).mean() for axis in (0, 1))
    return bool(along < down / 2)
