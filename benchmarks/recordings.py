"""Accuracy, speed and memory of `pystruct-align align` on files as users bring them, with no other options.

python benchmarks/recordings.py DATA [PART...] [--keep FOLDER] [--festvox FOLDER]

The parts are videos, birdsong, sensors, speech, reading (with the image-text model), similarities (its rival,
which takes minutes) and hours (Linux only).
speech needs --festvox, the folder of Debian's festvox-ru that holds wav/ and lab/.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
import time
from pathlib import Path

import av
import numpy as np
from edits import edit_recipe
from measure import apart, peak_memory
from sets import load_sets, read_phones
from similarities import best_path_jaccard

from pystruct_align import Aligner
from pystruct_align.cli import main
from pystruct_align.features import ImageTextModel, SoundSpectra, probe
from pystruct_align.io import format_cues, read_cues
from pystruct_align.metrics import span_scores

MODEL = "google/siglip-base-patch16-224"
N_RECIPES = 20
N_UTTERANCES = 60  # as in the prepared set
HOUR = 3600


def align(path, output, *options):
    """Run the command, and return the seconds that it took."""
    command = ["align", path, "-o", output, "--format", "csv", *options]
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        main(list(map(str, command)), standalone_mode=False)
    return time.perf_counter() - start


def spans(path):
    return np.array([(cue.start, cue.end) for cue in read_cues(path)])


def truths(folder):
    return sorted((folder / "truth").glob("*.csv"))


def jaccard(truth_files, output):
    scores = [span_scores(spans(path), spans(output / path.name), "jaccard") for path in truth_files]
    return 100 * np.concatenate(scores).mean()


def report(what, figure, unit=""):
    print(f"{what:68} {figure:7.2f} {unit}", flush=True)


def write_truth(folder, name, cues):
    (folder / "truth").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.txt").write_text("\n".join(cue.text for cue in cues), "utf-8")
    (folder / "truth" / f"{name}.csv").write_text(format_cues(cues, "csv"), "utf-8")


def untimed(folder, scratch):
    align(folder, scratch / folder.name)
    report(f"{folder.name}, as a folder", jaccard(truths(folder), scratch / folder.name))


def one_timed(folder, scratch):
    first, *others = truths(folder)
    align(folder, scratch / folder.name, "--times", first)
    report(f"{folder.name}, the first timed, on the others", jaccard(others, scratch / folder.name))


def one_at_a_time(folder, output, *options):
    """Return the multiple of real time."""
    videos = sorted(folder.glob("*.mp4"))
    seconds = sum(align(video, output, *options) for video in videos)
    return sum(probe(video).duration for video in videos) / seconds


def lectures(folder, output, how):
    for path in truths(folder):
        report(f"slides/{path.stem}, {how}", jaccard([path], output))
        report("  worst boundary", np.abs(spans(path) - spans(output / path.name)).max(), "s")


def recipes(data, scratch):
    folder = scratch / "edited"
    folder.mkdir(exist_ok=True)
    for seed in range(N_RECIPES):
        if not (folder / f"{seed:02}.txt").exists():
            write_truth(
                folder, f"{seed:02}", edit_recipe(data / "recipe_stills", folder / f"{seed:02}.mp4", seed)
            )
    return folder


def videos(data, scratch, _):
    folders = data / "recordings"
    one_at_a_time(folders / "slides", scratch / "slides")
    lectures(folders / "slides", scratch / "slides", "without a model")
    untimed(folders / "falls", scratch)
    one_timed(folders / "golf", scratch)


def birdsong(data, scratch, _):
    untimed(data / "recordings/birdsong", scratch)
    one_timed(data / "recordings/birdsong", scratch)


def sensors(data, scratch, _):
    untimed(data / "recordings/sensors", scratch)
    one_timed(data / "recordings/sensors", scratch)


def speech(data, scratch, festvox):
    if festvox is None:
        print("speech needs --festvox")
        return
    folder = scratch / "festvox"
    for sound in sorted(festvox.glob("wav/*.wav"))[:N_UTTERANCES]:
        write_truth(folder, sound.stem, read_phones(festvox, sound.stem))
        if not (folder / sound.name).exists():
            shutil.copy(sound, folder)
    untimed(folder, scratch / "results")
    X, Y = load_sets(data / "streams")["speech"]
    report("  the prepared set of the same utterances, in its frames", 100 * Aligner().fit(X).score(X, Y))


def reading(data, scratch, _):
    ImageTextModel(MODEL).check_installed()  # Loading is not timed.
    edited = recipes(data, scratch)
    for folder in (data / "recordings/slides", data / "recordings/falls", edited):
        output = scratch / "read" / folder.name
        is_cached = output.exists()
        speed = one_at_a_time(folder, output, "--video", f"model:{MODEL}")
        if folder.name == "slides":
            lectures(folder, output, "with the model")
        else:
            report(f"{folder.name}, one at a time, with the model", jaccard(truths(folder), output))
        if not is_cached:
            report("  speed", speed, "x real time")


def similarities(data, scratch, _):
    edited = recipes(data, scratch)
    cues = {edited / f"{path.stem}.mp4": read_cues(path) for path in truths(edited)}
    report(
        "edited, best path through the similarities of a picture a second",
        best_path_jaccard(MODEL, cues, scratch),
    )


def write_hour_of_sound(path):
    """Noise in stereo at 44.1 kHz, which grows louder each minute."""
    rate = 44_100
    rng = np.random.default_rng(0)
    # The encoder is not flushed: its last second does not matter, and PyAV 19.2's MP3 encoder may fail there.
    with av.open(path, "w") as container:
        stream = container.add_stream("pcm_s16le" if path.suffix == ".wav" else "mp3", rate=rate)
        for second in range(HOUR):
            noise = rng.normal(0, 100 * (1 + second // 60), (1, 2 * rate)).astype(np.int16)
            frame = av.AudioFrame.from_ndarray(noise, "s16", "stereo")
            frame.sample_rate = rate
            container.mux(stream.encode(frame))


def write_hour_of_log(path):
    times = np.arange(100 * HOUR) / 100
    values = np.random.default_rng(0).normal(size=(len(times), 9)) + times[:, None] // 60 % 4
    header = "time," + ",".join(f"sensor {n}" for n in range(9))
    np.savetxt(path, np.column_stack([times, values]), "%.3f", ",", header=header, comments="")


def memory_to_align(path, output):
    align(path, output)
    return peak_memory()


def hours(_, scratch, __):
    (scratch / "hour.txt").write_text("\n".join(["chop", "stir", "pour", "wash"] * 15))
    for name, write in (
        ("hour.wav", write_hour_of_sound),
        ("hour.mp3", write_hour_of_sound),
        ("hour.csv", write_hour_of_log),
    ):
        path = scratch / name
        if not path.exists():
            write(path)
        with tempfile.TemporaryDirectory() as output:
            report(
                f"{name}, 60 lines: peak memory of the command", apart(memory_to_align, path, output), "MB"
            )
            if write is write_hour_of_sound:
                start = time.perf_counter()
                SoundSpectra(step=0.005, cache=output).fit_transform([path])
                report("  features at the finest step", HOUR / (time.perf_counter() - start), "x real time")


PARTS = {part.__name__: part for part in (videos, birdsong, sensors, speech, reading, similarities, hours)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--festvox", type=Path)
    parser.add_argument("--keep", help="a folder that keeps the made files and the features for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        workspace = Path(arguments.keep or temporary)
        workspace.mkdir(exist_ok=True)
        for name in arguments.parts:
            PARTS[name](arguments.data, workspace, arguments.festvox)
