"""Readers for the benchmark data. docs/benchmarks.rst describes the folders and credits the sets."""

import json
from pathlib import Path

import numpy as np

from pystruct_align.io import Cue
from pystruct_align.streams import to_assignment

TACOS_FRAME_RATE = 29.4 / 50
# The sets that ChainCRF is trained on by default. With the 495 labels of handwriting, it takes far too long.
FIRST_NINE = [
    "chords",
    "chords_long",
    "finch",
    "gestures",
    "gtea_1",
    "gtea_2",
    "salads_1",
    "salads_2",
    "speech",
]


def load_sets(folder):
    """``{name: (X, Y)}`` for every .npz file in a folder of streams."""
    sets = {}
    for path in sorted(Path(folder).glob("*.npz")):
        with np.load(path) as data:
            features, offsets, segments = data["features"], data["stream_offsets"], data["segments"]
        X, Y = [], []
        for stream, frames in enumerate(np.split(features, offsets[1:-1])):
            own = segments[segments[:, 0] == stream]
            X.append((frames, own[:, 3]))
            Y.append(to_assignment(own[:, 1:3], len(frames)))
        sets[path.stem] = X, Y
    if not sets:
        raise SystemExit(f"{folder} holds no .npz files.")
    return sets


def load_tacos(folder):
    """Three lists with an entry per description: frames, sentences, and true (start, stop) in frames.

    Descriptions of one video share one array. The times are as published: fractional and overlapping.
    """
    descriptions = json.loads((Path(folder) / "descriptions.json").read_text(encoding="utf-8"))
    recordings, scripts, times = [], [], []
    with np.load(Path(folder) / "simulated_frames.npz") as data:
        for video, texts in descriptions.items():
            frames = data[video]
            for sentences in texts:
                recordings.append(frames)
                scripts.append([sentence["text"] for sentence in sentences])
                times.append(np.array([[s["start"], s["end"]] for s in sentences]) * TACOS_FRAME_RATE)
    return recordings, scripts, times


def read_phones(festvox, name):
    """The true cues of an utterance of festvox-ru, without its pauses."""
    rows = [line.split() for line in (festvox / "lab" / f"{name}.lab").read_text().splitlines()[1:]]
    ends = [float(row[0]) for row in rows]
    cues = map(Cue, [row[2] for row in rows], [0.0, *ends], ends)
    return [cue for cue in cues if cue.text != "pau"]
