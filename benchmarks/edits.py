"""Edited videos with known times, made from stills of recipes, for recordings.py."""

import csv

import av
import cv2
import numpy as np

from pystruct_align.io import Cue

RATE = 25
N_SHOTS = 9
FADE = 0.4  # seconds


def edit_recipe(stills, path, seed):
    """Write a video of nine successive stills, and return the cues of the six that its script keeps.

    Each lasts 2 to 8 s under a slow zoom. A third have a jump cut to a closer crop, and a third fade in.
    """
    rng = np.random.default_rng(seed)
    with open(stills / "sentences.csv", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    first = N_SHOTS * seed % len(rows)
    rows = rows[first : first + N_SHOTS]
    lengths = rng.integers(2 * RATE, 8 * RATE + 1, N_SHOTS)
    jumping = rng.choice(N_SHOTS, N_SHOTS // 3, replace=False)
    fading = 1 + rng.choice(N_SHOTS - 1, N_SHOTS // 3, replace=False)
    kept = np.sort(rng.choice(N_SHOTS, 2 * N_SHOTS // 3, replace=False))
    frames = []
    for index, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        image = cv2.cvtColor(cv2.imread(str(stills / row["file"])), cv2.COLOR_BGR2RGB)
        shot = film(image, length, index in jumping, rng)
        if index in fading:
            n_blended = round(FADE * RATE)
            for step, share in enumerate((np.arange(n_blended) + 0.5) / n_blended):
                shot[step] = cv2.addWeighted(shot[step], share, frames[-1], 1 - share, 0)
        frames += shot
    write(path, frames)
    edges = np.append(0, np.cumsum(lengths)) / RATE
    return [Cue(rows[index]["text"], edges[index], edges[index + 1]) for index in kept]


def film(image, length, jumps, rng):
    height, width, _ = image.shape
    zooms = 1 + 0.02 * np.arange(length) / RATE
    if jumps:
        zooms[round(length * rng.uniform(0.3, 0.7)) :] *= 1.4
    centre = tuple(rng.uniform(0.3, 0.7, 2) * [width, height])
    return [
        cv2.warpAffine(image, cv2.getRotationMatrix2D(centre, 0, zoom), (width, height)) for zoom in zooms
    ]


def write(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "veryfast"})
        stream.width, stream.height = 320, 180
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
