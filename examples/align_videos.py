"""
Aligning videos with sentences
==============================

Render a few short videos of moving shapes, describe each in sentences, and find when every sentence
happens, without a single time stamp. This needs the ``video`` extra.

Given a folder as its argument, the script leaves the videos and their scripts there, ready for
``pystruct-align align FOLDER -o out``.
"""

import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np

from pystruct_align import Aligner
from pystruct_align.features import text_transformer, video_transformer
from pystruct_align.metrics import span_scores

RATE, WIDTH, HEIGHT = 25, 160, 120
SENTENCES = {
    "bounce": ["A ball bounces.", "The ball is bouncing up and down.", "We see a bouncing ball."],
    "slide": ["A box slides.", "The box is sliding from side to side.", "We see a sliding box."],
    "spin": ["A stick spins.", "The stick is spinning around.", "We see a spinning stick."],
    "pulse": ["A ring pulses.", "The ring is pulsing in and out.", "We see a pulsing ring."],
    "fall": ["Snow falls.", "The snow is falling.", "We see falling snow."],
}


def draw(image, action, seconds, colour):
    swing = np.sin(5 * seconds)
    if action == "bounce":
        cv2.circle(image, (80, int(100 - 70 * abs(swing))), 14, colour, -1)
    elif action == "slide":
        cv2.rectangle(image, (int(65 + 50 * swing), 75), (int(95 + 50 * swing), 105), colour, -1)
    elif action == "spin":
        x, y = int(40 * np.cos(5 * seconds)), int(40 * swing)
        cv2.line(image, (80 - x, 60 - y), (80 + x, 60 + y), colour, 6)
    elif action == "pulse":
        cv2.circle(image, (80, 60), int(32 + 15 * swing), colour, 5)
    elif action == "fall":
        for flake in range(15):
            cv2.circle(image, (10 * flake + 10, int(50 * seconds + 47 * flake) % HEIGHT), 3, colour, -1)


def render(path, rng):
    """Write a video of four actions in a random order, with pauses. Return its script and true times."""
    scene = cv2.resize(rng.integers(40, 90, (12, 16, 3), dtype=np.uint8), (WIDTH, HEIGHT))
    script, times, shots = [], [], []
    for action in rng.permutation(list(SENTENCES))[:4]:
        # The colour is random, so that it gives nothing away.
        colour = rng.integers(150, 256, 3).tolist()
        shots += [(None, colour)] * rng.integers(0, RATE)
        start = len(shots)
        shots += [(action, colour)] * rng.integers(RATE, 4 * RATE)
        script.append(str(rng.choice(SENTENCES[action])))
        times.append((start / RATE, len(shots) / RATE))

    with av.open(path, "w") as container:
        stream = container.add_stream("h264", rate=RATE, width=WIDTH, height=HEIGHT)
        for index, (action, colour) in enumerate(shots):
            image = scene.copy()
            draw(image, action, index / RATE, colour)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
    path.with_suffix(".txt").write_text("\n".join(script) + "\n")
    return script, times


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    paths = [folder / f"shapes-{index}.mp4" for index in range(8)]
    scripts, truth = zip(*(render(path, rng) for path in paths), strict=True)

    videos = video_transformer().fit_transform(paths)
    items = text_transformer().fit_transform(scripts)
    X = [(video.frames, lines) for video, lines in zip(videos, items, strict=True)]
    alignments = Aligner().fit(X).align(X)

    # Alignments count rows of features; the edges turn rows into seconds.
    found = [
        np.interp(np.c_[alignment.start, alignment.stop], np.arange(len(video.edges)), video.edges)
        for alignment, video in zip(alignments, videos, strict=True)
    ]
    for line, (start, stop), (true_start, true_stop) in zip(scripts[0], found[0], truth[0], strict=True):
        print(f"{start:4.1f} to {stop:4.1f} s (truly {true_start:4.1f} to {true_stop:4.1f})  {line}")
    print(f"Mean Jaccard of all videos: {100 * span_scores(np.vstack(truth), np.vstack(found)).mean():.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
