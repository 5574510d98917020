"""Damage to one cue of a file is refused, or stays within that cue."""

import random
import re

import pytest

from pystruct_align.io import Cue, format_cues, read_cues

WORDS = ["chop", "stir", "taste", "serve", "rinse"]
CUES = [Cue(f"{word} it, well", 11.25 + 20 * n, 17.5 + 20 * n) for n, word in enumerate(WORDS)]
STRAYS = [*'"",;\t -:.<>{}[]#0719x\n', "-->", "\n\n", "\n \n"]
N_TRIALS = 200


def table(header, row):
    return header + "".join(row.format(*cue[:3], n=n) + "\n" for n, cue in enumerate(CUES, 1))


def ours(format):
    return format_cues(CUES, format)


# A file, and how many lines of a cue stand before and after the line with its text.
FILES = {
    "x.srt": (ours("srt"), 2, 1),
    "packed.srt": (ours("srt").replace("\n\n", "\n"), 2, 0),
    "x.vtt": (ours("vtt"), 1, 1),
    "named.vtt": (re.sub(r"\n(?=\d\d:)", r"\ncue\n", ours("vtt")), 2, 1),
    "x.csv": (ours("csv"), 0, 0),
    "x.json": (ours("json"), 1, 4),
    "x.TextGrid": (ours("textgrid"), 3, 0),
    "x.eaf": (ours("eaf"), 2, 2),
    "x.labels.txt": (ours("audacity"), 0, 0),
    "x.chapters.txt": (ours("chapters"), 0, 0),
    "text_last.csv": (table("start,end,text\n", '{1},{2},"{0}"'), 0, 0),
    "semicolons.csv": (table("text;start;end\n", "{0};{1};{2}").replace(".", ","), 0, 0),
    "x.tsv": (table("start\tend\ttext\n", "{1}\t{2}\t{0}"), 0, 0),
    "elan.txt": (table("", "steps\t\t{1}\t{2}\t6.25\t{0}"), 0, 0),
    "raven.txt": (
        table("Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n", "{n}\tW\t{1}\t{2}\t{0}"),
        0,
        0,
    ),
}


def damage(lines, rng):
    """Make one slip of the hand in these lines."""
    index = rng.randrange(len(lines))
    line = lines[index]
    place = rng.randrange(len(line) + 1)
    slips = [
        [],
        [line, line],
        [line[:place]],
        [line[place:]],
        [line[:place] + line[place + 1 :]],
        [line[:place] + rng.choice(STRAYS) + line[place:]],
        [line[:place] + rng.choice(STRAYS) + line[place + 1 :]],
    ]
    return [*lines[:index], *rng.choice(slips), *lines[index + 1 :]]


def summary(cue):
    return cue.text, *cue.times


@pytest.mark.filterwarnings("ignore::pystruct_align.io.ReadingNote")
@pytest.mark.parametrize("name", FILES)
def test_damage_to_one_cue_is_refused_or_leaves_the_others(tmp_path, name):
    text, n_before, n_after = FILES[name]
    path = tmp_path / name
    path.write_text(text)
    intact = [summary(cue) for cue in read_cues(path)]
    assert [text for text, *_ in intact] == [cue.text for cue in CUES]
    lines = text.split("\n")
    rng = random.Random(0)
    n_refused = 0
    for _ in range(N_TRIALS):
        victim = rng.randrange(len(CUES))
        middle = next(index for index, line in enumerate(lines) if WORDS[victim] in line)
        first, stop = middle - n_before, middle + n_after + 1
        own = damage(lines[first:stop], rng)
        # Without empty lines, a cue that loses both its number and its times is just more text.
        if own and rng.random() < 0.3 and name != "packed.srt":
            own = damage(own, rng)
        damaged = "\n".join([*lines[:first], *own, *lines[stop:]])
        path.write_text(damaged)
        try:
            found = [summary(cue) for cue in read_cues(path)]
        except ValueError as error:
            assert str(error).startswith(f"{path}: ")
            n_refused += 1
            continue
        others = intact[:victim] + intact[victim + 1 :]
        assert [cue for cue in found if cue in others] == others, damaged
    assert 0 < n_refused < N_TRIALS
