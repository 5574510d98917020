"""Breakfast, 50Salads, GTEA, Hollywood Extended and any other corpus that is shared in their layout."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..metrics import (
    edit_score,
    intersection_over_detection,
    intersection_over_union,
    mean_over_frames,
    segment_f1,
)
from ..shards import NpyFile
from .layout import entry, find_splits, read_classes, read_mapping, read_names, visible

# The background of Breakfast and 50Salads, which published edit and F1 scores count as actions.
_MARGINS = ("sil", "action_start", "action_end")
_BACKGROUND = ("background", *_MARGINS)
_MAX_MISMATCH = 10  # Frames by which features and ground truth may differ in length.


@dataclass(frozen=True, eq=False)
class Video:
    """One video of an :class:`ActionCorpus`. Classes are given by their numbers in mapping.txt.

    Attributes
    ----------
    name : str
    frames : NpyFile of shape (n_frames, n_features)
    transcript : integer array of shape (n_segments,)
        The classes in the order in which they happen, the background included.
    truth : integer array of shape (n_frames,)
        Each frame's class.
    """

    name: str
    frames: NpyFile
    transcript: np.ndarray
    truth: np.ndarray


class Split(NamedTuple):
    """The lists of videos to ``train`` on and to ``test`` on."""

    train: list[Video]
    test: list[Video]


@dataclass(frozen=True, eq=False, repr=False)
class ActionCorpus:
    """What :func:`load_action_corpus` returns.

    Attributes
    ----------
    videos : dict of str to Video
    splits : dict of int to Split
    classes : dict of int to str
        Each class's name, by its number.
    background : tuple of int
        The classes that are no action.
    """

    videos: dict[str, Video]
    splits: dict[int, Split]
    classes: dict[int, str]
    background: tuple[int, ...]

    def scores(self, videos: Sequence[Video], predicted: Sequence[ArrayLike]) -> dict[str, float]:
        """A row of the field's table, as fractions, from the number of a class for each frame of each video.

        The scores that end in "-bg" leave out the background. So do the edit and F1 scores, except for
        ``SIL``, ``action_start`` and ``action_end``, which published figures count as actions.
        """
        true = [video.truth for video in videos]
        unscored = [number for number in self.background if self.classes[number].lower() not in _MARGINS]
        row = {}
        for name, score in (
            ("MoF", mean_over_frames),
            ("IoU", intersection_over_union),
            ("IoD", intersection_over_detection),
        ):
            row[name] = score(true, predicted)
            row[f"{name}-bg"] = score(true, predicted, ignore=self.background)
        row["Edit"] = edit_score(true, predicted, ignore=unscored)
        for percent in (10, 25, 50):
            row[f"F1@{percent}"] = segment_f1(true, predicted, percent / 100, ignore=unscored)
        return row

    def __repr__(self) -> str:
        return f"<{len(self.videos)} videos, {len(self.classes)} classes, splits {list(self.splits)}>"


def load_action_corpus(
    folder: str | os.PathLike[str], *, background: Collection[str] | str | None = None
) -> ActionCorpus:
    """Read a corpus in the layout of Breakfast, 50Salads and GTEA. The features stay on disk.

    :doc:`actions` describes the layout, and the variants of it that are read.

    Parameters
    ----------
    folder : str or path
        It holds ``features/``, ``groundTruth/`` and ``mapping.txt``, and may hold ``splits/`` and
        ``transcripts/``.
    background : collection of str, optional
        The names of the classes that are no action. By default they are ``background``, ``SIL``,
        ``action_start`` and ``action_end``, in any letter case.

    Returns
    -------
    ActionCorpus
        It has the videos that the splits list or, without splits, all that have a ground truth.
    """
    folder = Path(folder)
    for needed in ("mapping.txt", "features", "groundTruth"):
        if not entry(folder, needed).exists():
            raise FileNotFoundError(
                f"{folder} has no {needed}. Give the folder of one corpus, which holds mapping.txt, "
                "features/ and groundTruth/."
            )
    numbers = read_mapping(entry(folder, "mapping.txt"))
    background_numbers = _background(numbers, background)
    lists = {number: _read_split(files) for number, files in find_splits(folder).items()}
    names = {name for train, test in lists.values() for name in [*train, *test]}
    if not names:
        names = {path.stem for path in visible(entry(folder, "groundTruth")) if path.suffix.lower() == ".txt"}
    videos = _read_videos(folder, sorted(names), numbers)
    splits = {
        number: Split([videos[name] for name in train], [videos[name] for name in test])
        for number, (train, test) in lists.items()
    }
    return ActionCorpus(
        videos, splits, {number: name for name, number in numbers.items()}, background_numbers
    )


def _background(numbers: Mapping[str, int], names: Collection[str] | str | None) -> tuple[int, ...]:
    if names is None:
        return tuple(number for name, number in numbers.items() if name.lower() in _BACKGROUND)
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in numbers:
            raise ValueError(f"background names {name!r}, which mapping.txt does not list.")
    return tuple(numbers[name] for name in names)


def _read_split(files: Mapping[str, Path]) -> tuple[list[str], list[str]]:
    for part, other in (("train", "test"), ("test", "train")):
        if part not in files:
            raise FileNotFoundError(f"{files[other]} has no list of {part} videos beside it.")
    return read_names(files["train"]), read_names(files["test"])


def _read_videos(folder: Path, names: Sequence[str], numbers: Mapping[str, int]) -> dict[str, Video]:
    features = entry(folder, "features")
    ground_truth = entry(folder, "groundTruth")
    transcripts = entry(folder, "transcripts")
    if not names:
        raise FileNotFoundError(f"{ground_truth} holds no .txt files.")
    truths = {name: read_classes(entry(ground_truth, f"{name}.txt"), numbers) for name in names}
    paths = {name: entry(features, f"{name}.npy") for name in names}
    shapes = {name: _shape(path) for name, path in paths.items()}

    # The corpus decides as a whole, since a video may have about as many frames as features.
    n_fitting = [sum(_is_near(shapes[n][axis], len(truths[n])) for n in names) for axis in (0, 1)]
    time_axis = int(n_fitting[1] >= n_fitting[0])
    n_features = shapes[names[0]][1 - time_axis]

    videos = {}
    for name in names:
        shape = shapes[name]
        truth = truths[name]
        if not _is_near(shape[time_axis], len(truth)):
            raise ValueError(
                f"{paths[name]} has {shape[time_axis]} frames, in shape {shape}, but its ground truth has "
                f"{len(truth)}. They must be at one frame rate, and differ by a few frames at most."
            )
        if shape[1 - time_axis] != n_features:
            raise ValueError(
                f"{paths[name]} has {shape[1 - time_axis]} features, but {paths[names[0]]} has {n_features}."
            )
        frames = NpyFile(paths[name], transposed=time_axis == 1, n_frames=len(truth))
        truth = truth[: len(frames)]
        if transcripts.is_dir():
            transcript = read_classes(entry(transcripts, f"{name}.txt"), numbers)
        else:
            transcript = truth[np.append(True, truth[1:] != truth[:-1])]
        videos[name] = Video(name, frames, transcript, truth)
    return videos


def _shape(path: Path) -> tuple[int, ...]:
    try:
        shape = NpyFile(path).shape
    except ValueError as error:
        raise ValueError(f"{path} is cut short, or is not an array of numbers ({error}).") from None
    if len(shape) != 2:
        raise ValueError(f"{path} has shape {shape}, where (n_features, n_frames) is expected.")
    return shape


def _is_near(n_frames: int, n_labelled: int) -> bool:
    """Features come from windows of frames, and so some corpora lack a few."""
    return abs(n_frames - n_labelled) <= np.clip(n_labelled // 10, 2, _MAX_MISMATCH)
