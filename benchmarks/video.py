"""Accuracy, speed and memory of the video features, on videos spliced from the KTH actions.

python benchmarks/video.py DATA/kth decoding    # the default features beside PyAV alone
python benchmarks/video.py DATA/kth speed       # Linux only, for the peak memory
python benchmarks/video.py DATA/kth accuracy [--features motion trajectories model:NAME]
"""

import argparse
import csv
import tempfile
import time
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from measure import apart, peak_memory

from pystruct_align import Aligner, DiscriminativeClustering
from pystruct_align.baselines import Diagonal
from pystruct_align.features import text_transformer, video_transformer
from pystruct_align.metrics import span_scores
from pystruct_align.shards import executor
from pystruct_align.streams import to_spans

RATE = 25
FEATURES = ["motion", "trajectories", "model:facebook/dinov2-small", "model:microsoft/resnet-50"]
# Model-written paraphrases.
SENTENCES = {
    "boxing": [
        "A man is boxing.",
        "He boxes with the air.",
        "The person throws punches.",
        "Someone punches fast.",
    ],
    "handclapping": [
        "A man is clapping.",
        "He claps his hands.",
        "The person applauds.",
        "Someone gives a clap.",
    ],
    "handwaving": [
        "A man is waving.",
        "He waves his arms.",
        "The person waves both hands.",
        "Someone swings his arms.",
    ],
    "jogging": [
        "A man is jogging.",
        "He jogs across the field.",
        "The person trots past.",
        "Someone goes for a jog.",
    ],
    "running": [
        "A man is running.",
        "He runs across the field.",
        "The person sprints past.",
        "Someone runs fast.",
    ],
    "walking": [
        "A man is walking.",
        "He walks across the field.",
        "The person strolls past.",
        "Someone takes a walk.",
    ],
}


def load_clips(folder):
    """Return the clips of each action, and under None those of the empty scene."""
    with open(folder / "actions.csv") as file:
        rows = list(csv.DictReader(file))
    clips = {None: []}
    for name in sorted({row["file"] for row in rows}):
        with av.open(folder / name) as container:
            frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
        previous = 0
        for row in (row for row in rows if row["file"] == name):
            start, stop = int(row["start_frame"]), int(row["stop_frame"])
            clips.setdefault(row["action"], []).append(frames[start:stop])
            if start - previous > RATE:
                clips[None].append(frames[previous + 5 : start - 5])
            previous = stop
    return clips


def splice(clips, rng, gaps):
    """Return frames, sentences and true spans: 4 to 6 actions of 1.5 to 8 s, in a random order."""
    frames, script, spans = [], [], []

    def play(action, seconds):
        stop = len(frames) + round(seconds * RATE)
        while len(frames) < stop:
            frames.extend(clips[action][rng.integers(len(clips[action]))][: stop - len(frames)])

    for action in rng.permutation(list(SENTENCES))[: rng.integers(4, 7)]:
        if gaps and rng.random() < 0.5:
            play(None, rng.uniform(0.5, 3))
        start = len(frames) / RATE
        play(action, rng.uniform(1.5, 8))
        script.append(str(rng.choice(SENTENCES[action])))
        spans.append((start, len(frames) / RATE))
    return frames, script, np.array(spans)


def write_video(path, frames, size=(160, 120), **options):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=RATE, options={"preset": "veryfast", **options})
        stream.codec_context.width, stream.codec_context.height = size
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(image, size), format="rgb24")))
        container.mux(stream.encode())


def make_set(clips, folder, seed, n_videos=12):
    """Write a set of videos. Those of odd seeds have stretches of empty scene between the actions."""
    rng = np.random.default_rng(seed)
    paths, scripts, truth = [], [], []
    for index in range(n_videos):
        frames, script, spans = splice(clips, rng, gaps=seed % 2)
        paths.append(folder / f"{seed}-{index}.mp4")
        if not paths[-1].exists():
            write_video(folder / "partial.mp4", frames)
            (folder / "partial.mp4").rename(paths[-1])
        scripts.append(script)
        truth.append(spans)
    return paths, scripts, truth


def jaccard(estimator, videos, scripts, truth):
    """Fit without time stamps, and return the mean Jaccard in percent, measured in seconds."""
    items = text_transformer().fit_transform(scripts)
    X = [(video.frames, lines) for video, lines in zip(videos, items, strict=True)]
    scores = [
        span_scores(spans, video.edges[to_spans(y, len(spans)).astype(int)], "jaccard")
        for y, video, spans in zip(estimator.fit(X).predict(X), videos, truth, strict=True)
    ]
    return 100 * np.concatenate(scores).mean()


def accuracy(clips, folder, names, n_sets):
    folder.mkdir(exist_ok=True)
    sets = [make_set(clips, folder, seed) for seed in range(n_sets)]
    print("Mean Jaccard on each set of 12 videos; every second set has gaps")
    for name in names:
        with executor() as pool:
            transformers = [
                video_transformer(name, cache=folder).fit(paths, executor=pool) for paths, _, _ in sets
            ]
            videos = [
                fitted.transform(paths, pool)
                for fitted, (paths, _, _) in zip(transformers, sets, strict=True)
            ]
        for estimator in Aligner(), DiscriminativeClustering(), Diagonal():
            scores = [
                jaccard(estimator, found, *rest) for found, (_, *rest) in zip(videos, sets, strict=True)
            ]
            print(
                f"{name:28} {type(estimator).__name__:25} {np.mean(scores):5.1f}  {np.round(scores, 1)}",
                flush=True,
            )


def repeat(source, target, times):
    """Write a video that plays another several times, without encoding it again."""
    with av.open(target, "w") as output:
        for turn in range(times):
            with av.open(source) as container:
                track = container.streams.video[0]
                stream = output.streams[0] if turn else output.add_stream_from_template(track)
                for packet in container.demux(track):
                    if packet.size:
                        packet.pts += turn * track.duration
                        packet.dts += turn * track.duration
                        packet.stream = stream
                        output.mux(packet)
    return target


def extract(name, paths, cache):
    """Return the seconds of fitting and extracting, and this process's peak memory in MB."""
    transformer = video_transformer(name, cache=cache)
    transformer.check_installed()
    video_transformer().transform([cache.parent / "120p.mp4"])  # Loading compiled code is not timed.
    start = time.perf_counter()
    with executor() as pool:
        transformer.fit(paths, executor=pool).transform(paths, pool)
    seconds = time.perf_counter() - start
    return seconds, peak_memory()


def write_720p(path, frames, megabits):
    """Enlarged pictures decode unrealistically fast, so add grain, up to the bit rate."""
    grain = np.random.default_rng(0).integers(0, 14, (8, 720, 1280, 1), dtype=np.uint8).repeat(3, axis=3)
    large = (cv2.add(cv2.resize(image, (1280, 720)), grain[index % 8]) for index, image in enumerate(frames))
    write_video(path, large, (1280, 720), crf="21", maxrate=f"{megabits}M", bufsize="1M")
    return path


def decode(path, threads):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_type = threads
        for _ in container.decode(video=0):
            pass


def decoding(clips, folder):
    """One file of 40 s, with a cut every few seconds. Each side's best of three turns counts."""
    frames = splice(clips, np.random.default_rng(0), gaps=False)[0][: 10 * RATE]
    for megabits in 5, 1.5:
        path = repeat(write_720p(folder / "part.mp4", frames, megabits), folder / "720p.mp4", 4)
        sides = {
            "the default features": partial(video_transformer().fit_transform, [path]),
            "PyAV on all cores": partial(decode, path, "AUTO"),
            "PyAV by default": partial(decode, path, "SLICE"),
        }
        turns = [[wall_and_cpu(call) for call in sides.values()] for _ in range(3)]
        times = np.min(turns, axis=0)
        for name, (wall, cpu) in zip(sides, times, strict=True):
            print(
                f"720p, {megabits:3} Mbit/s  {name:21} {wall:5.2f} s on {cpu / wall:.1f} cores; "
                f"features / this: {times[0, 0] / wall:.2f}, in CPU time {times[0, 1] / cpu:.2f}",
                flush=True,
            )


def wall_and_cpu(call):
    wall, cpu = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - wall, time.process_time() - cpu


def speed(clips, folder, names):
    frames = splice(clips, np.random.default_rng(0), gaps=False)[0][: 5 * RATE]
    write_video(folder / "120p.mp4", frames)
    write_720p(folder / "720p.mp4", frames, 5)

    print("H.264 at 25 frames a second; 720p at 5 Mbit/s. Times include decoding and fitting.")
    for name in names:
        for size, n_files, times in ("120p", 1, 1), ("720p", 1, 1), ("720p", 1, 10), ("720p", 2, 2):
            paths = [repeat(folder / f"{size}.mp4", folder / f"{n}.mp4", times) for n in range(n_files)]
            seconds, memory = apart(extract, name, paths, folder / "cache")
            print(
                f"{name:28} {size} {n_files} x {5 * times:2} s: {seconds:5.1f} s, "
                f"{5 * times * n_files / seconds:5.1f} x real time, {memory:4.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measure", choices=["accuracy", "speed", "decoding"])
    parser.add_argument("--features", nargs="+", default=FEATURES)
    parser.add_argument("--sets", type=int, default=2, help="how many sets of videos accuracy is measured on")
    parser.add_argument("--keep", help="a folder that keeps accuracy's videos and features for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.measure == "accuracy":
            accuracy(
                load_clips(arguments.folder),
                Path(arguments.keep or scratch),
                arguments.features,
                arguments.sets,
            )
        elif arguments.measure == "decoding":
            decoding(load_clips(arguments.folder), Path(scratch))
        else:
            speed(load_clips(arguments.folder), Path(scratch), arguments.features)
