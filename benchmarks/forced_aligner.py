"""The whole job against the Montreal Forced Aligner: from sound files and their phones to TextGrids.

python benchmarks/forced_aligner.py FESTVOX MFA [--files 160] [--beam N] [--keep FOLDER]

FESTVOX is the folder of Debian's festvox-ru that holds wav/ and lab/. MFA is a conda environment:

    micromamba create -p MFA -c conda-forge montreal-forced-aligner

Both programs learn from these files alone, with each phone as a word, and may use every core. Neither is
told where the pauses are. `mfa train` takes many minutes, and leaves out the files that its beam loses.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
import numpy as np
from sets import read_phones

from pystruct_align.io import read_cues
from pystruct_align.metrics import span_scores

N_WARM_UP = 20
TOLERANCE = 0.02  # Seconds.


def write_corpus(folder, sounds, truth):
    """Both programs read the same files: NAME.wav, and NAME.txt with a phone on each line."""
    folder.mkdir()
    for sound in sounds:
        shutil.copy(sound, folder)
        (folder / f"{sound.stem}.txt").write_text("".join(f"{cue.text}\n" for cue in truth[sound.stem]))
    return folder


def run(command, environment=None):
    """The wall time and the CPU time of a command, in seconds."""
    before = os.times()
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    wall = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    after = os.times()
    return wall, after.children_user + after.children_system - before.children_user - before.children_system


def run_ours(corpus, output):
    """The cache of features is new, so that they are computed."""
    options = ["-o", output, "--format", "textgrid", "--cache", output / "cache"]
    return run([sys.executable, "-m", "pystruct_align", "align", corpus, *options])


def run_mfa(prefix, corpus, phones, output, beam):
    output.mkdir()
    dictionary = output / "phones.dict"
    dictionary.write_text("".join(f"{phone}\t{phone}\n" for phone in sorted(phones)))
    environment = {
        **os.environ,
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "MFA_ROOT_DIR": str(output / "work"),
    }
    # It shares out work by speaker, and so would use one core, unless it is told that there is only one.
    options = ["--output_directory", output, "--single_speaker", "--num_jobs", joblib.cpu_count()]
    if beam:
        options += ["--beam", beam, "--retry_beam", 4 * beam]
    return run([prefix / "bin/mfa", "train", corpus, dictionary, output / "model.zip", *options], environment)


def found_spans(output, truth, tier):
    """By the name of each file that was aligned, its phones' starts and ends."""
    found = {}
    for path in output.glob("*.TextGrid"):
        cues = read_cues(path, tier=tier)
        if [cue.text for cue in cues] != [cue.text for cue in truth[path.stem]]:
            raise SystemExit(f"{path} does not hold the phones of its script.")
        found[path.stem] = spans(cues)
    return found


def spans(cues):
    return np.array([(cue.start, cue.end) for cue in cues])


def compare(festvox, prefix, n_files, beam, scratch):
    sounds = sorted(festvox.glob("wav/*.wav"))[:n_files]
    if not sounds:
        raise SystemExit(f"{festvox} has no wav/ folder with sound files.")
    if not (prefix / "bin/mfa").exists():
        raise SystemExit(f"{prefix} is not an environment with the Montreal Forced Aligner.")
    truth = {sound.stem: read_phones(festvox, sound.stem) for sound in sounds}
    phones = {cue.text for cues in truth.values() for cue in cues}
    corpus = write_corpus(scratch / "corpus", sounds, truth)

    run_ours(write_corpus(scratch / "few", sounds[:N_WARM_UP], truth), scratch / "warm")  # Compiles.
    ours = run_ours(corpus, scratch / "ours")
    theirs = run_mfa(prefix, corpus, phones, scratch / "mfa", beam)
    rows = {
        "pystruct-align align": (ours, found_spans(scratch / "ours", truth, None)),
        "mfa train": (theirs, found_spans(scratch / "mfa", truth, "words")),
    }

    names = sorted(set(truth).intersection(*(found for _, found in rows.values())))
    if not names:
        raise SystemExit(f"mfa train aligned no file in {theirs[0]:.0f} s. Try --beam 100.")
    true = np.vstack([spans(truth[name]) for name in names])
    print(
        f"{len(sounds)} files. Errors are of the {len(true):,} phones of the {len(names)} that both aligned."
    )
    columns = [
        "Wall s",
        "CPU s",
        "Files",
        "Mean ms",
        "Median ms",
        f"≤ {1000 * TOLERANCE:.0f} ms, %",
        "Jaccard",
    ]
    print(f"{'':21}", *(f"{column:>11}" for column in columns))
    for program, (times, found) in rows.items():
        predicted = np.vstack([found[name] for name in names])
        errors = abs(predicted - true).round(6)
        figures = [
            *times,
            len(found),
            1000 * errors.mean(),
            1000 * np.median(errors),
            100 * np.mean(errors <= TOLERANCE),
            100 * span_scores(true, predicted).mean(),
        ]
        print(f"{program:21}", *(f"{figure:11.4g}" for figure in figures))
    print(f"pystruct-align is {theirs[0] / ours[0]:.1f} times as fast.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("festvox", type=Path)
    parser.add_argument("mfa", type=Path)
    parser.add_argument("--files", type=int, default=160)
    parser.add_argument("--beam", type=int, help="for mfa, whose own is 10")
    parser.add_argument("--keep", type=Path, help="a new folder that keeps the corpus and both results")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if arguments.keep:
            arguments.keep.mkdir()
        workspace = (arguments.keep or Path(temporary)).absolute()
        compare(arguments.festvox, arguments.mfa.absolute(), arguments.files, arguments.beam, workspace)
