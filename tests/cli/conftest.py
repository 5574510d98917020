import json
import wave
from pathlib import Path

import av
import numpy as np
import pytest
from click.testing import CliRunner

from pystruct_align.cli import main
from pystruct_align.io import format_cues, read_cues

STEPS = ["Chop onions", "Stir the pot", "Pour water", "Wash a plate"]
FPS = 10


def write_recordings(folder, truth, n_recordings=6, seed=0, video=False):
    """Recordings in which each step has a feature (or a moving square) of its own, and their true times."""
    rng = np.random.default_rng(seed)
    for place in (folder, truth):
        place.mkdir(exist_ok=True)
    for index in range(n_recordings):
        order, lengths = rng.permutation(4), rng.integers(3, 9, 9)
        lengths[1::2] = rng.integers(8, 30, 4)
        steps = np.repeat(np.insert(order, range(5), 4), lengths)
        if video:
            write_video(folder / f"take {index}.v2.MP4", steps)
        else:
            np.save(folder / f"take{index}.npy", np.eye(5)[steps] + rng.normal(0, 0.1, (len(steps), 5)))
        name = f"take {index}.v2" if video else f"take{index}"
        (folder / f"{name}.txt").write_text("\n".join(STEPS[step] for step in order))
        spans = np.cumsum(lengths)[:-1].reshape(-1, 2) / FPS
        items = [{"text": STEPS[s], "start": a, "end": b} for s, (a, b) in zip(order, spans, strict=True)]
        (truth / f"{name}.json").write_text(json.dumps({"items": items}))


def write_video(path, steps):
    texture = np.kron(np.random.default_rng(0).integers(0, 256, (8, 8)), np.ones((8, 8))).astype("u1")
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=FPS, width=64, height=64)
        for step in steps:
            texture = np.roll(texture, [(2, 0), (-2, 0), (0, 2), (0, -2), (0, 0)][step], (0, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(texture, format="gray")))
        container.mux(stream.encode())


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Work in an empty folder; the function fills FOLDER/ with recordings and FOLDER-truth/ with times."""
    monkeypatch.chdir(tmp_path)
    return lambda folder, **more: write_recordings(tmp_path / folder, tmp_path / f"{folder}-truth", **more)


@pytest.fixture
def run():
    """Run a command line, which must end with the given status and no traceback, and return what it said."""

    def run(command, status=0):
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def steps_of(path):
    """Which step, or the background, each tenth of a second of a made recording shows."""
    return np.load(path).argmax(axis=1)


@pytest.fixture
def sounds(make):
    make("in")
    for index, path in enumerate(sorted(Path("in").glob("*.npy"))):
        rate = (8000, 22_050)[index % 2]
        hertz = np.repeat(np.array([300, 700, 1300, 2500, 0])[steps_of(path)], rate // 10)
        noise = np.random.default_rng(index).normal(0, 100, len(hertz))
        samples = 9000 * np.sin(2 * np.pi * hertz * np.arange(len(hertz)) / rate) + noise
        with wave.open(str(path.with_suffix(".WAV")), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(samples.astype("<i2").tobytes())
        path.unlink()


@pytest.fixture
def logs(make):
    """Logs in milliseconds that start at 1,000 s."""
    make("in")
    for path in Path("in").glob("*.npy"):
        rows = np.repeat(np.load(path), 5, axis=0)
        lines = [f"{10**6 + 20 * n},ok,{','.join(map(str, row))}" for n, row in enumerate(rows)]
        path.with_suffix(".csv").write_text("\n".join(["time_ms,state,a,b,c,d,e", *lines]))
        path.unlink()
        truth = Path("in-truth", f"{path.stem}.json")
        cues = [cue._replace(start=cue.start + 1000, end=cue.end + 1000) for cue in read_cues(truth)]
        truth.write_text(format_cues(cues, "json"))
