"""The text files of an action corpus: mapping.txt, the classes of a video, and the lists of the splits."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..io import read_text

# train.split1.bundle, or split1.train
_SPLIT_FILE = re.compile(
    r"(?:(?P<before>train|test)[._-]?)?split[._-]?(?P<number>\d+)(?:[._-]?(?P<after>train|test))?"
    r"(?:\.bundle|\.txt)?",
    re.IGNORECASE,
)
_MAPPING_LINE = re.compile(r"(?P<number>\d{1,9})[\s,;]+(?P<name>.+)")


def entry(folder: Path, name: str) -> Path:
    """The file or folder of this name in any letter case or, failing that, the path that it would have."""
    if (folder / name).exists():
        return folder / name
    return next((path for path in visible(folder) if path.name.lower() == name.lower()), folder / name)


def visible(folder: Path) -> list[Path]:
    """What a folder holds, without the hidden files that archives from macOS bring."""
    return sorted(folder.glob("[!.]*"))


def read_mapping(path: Path) -> dict[str, int]:
    """Each class's number, by its name."""
    numbers: dict[str, int] = {}
    for line_number, line in enumerate(_lines(path), 1):
        if not line:
            continue
        match = _MAPPING_LINE.fullmatch(line)
        if not match:
            raise ValueError(f"{path}: line {line_number} is {line!r}, not a number and a name like '0 SIL'.")
        if match["name"] in numbers or int(match["number"]) in numbers.values():
            raise ValueError(f"{path}: line {line_number}, {line!r}, repeats an earlier number or name.")
        numbers[match["name"]] = int(match["number"])
    return numbers


def read_classes(path: Path, numbers: Mapping[str, int]) -> np.ndarray:
    """The numbers of the classes that a file names, one on each line."""
    lines = _lines(path)
    try:
        return np.array([numbers[line] for line in lines if line], np.int32)
    except KeyError as error:
        name = error.args[0]
        raise ValueError(
            f"{path}: line {lines.index(name) + 1} is {name[:80]!r}, which mapping.txt does not list."
        ) from None


def find_splits(folder: Path) -> dict[int, dict[str, Path]]:
    """For the number of each split, the files that list its "train" and "test" videos."""
    splits: dict[int, dict[str, Path]] = {}
    for path in [*visible(entry(folder, "splits")), *visible(folder)]:
        match = _SPLIT_FILE.fullmatch(path.name)
        if match and (part := match["before"] or match["after"]):
            splits.setdefault(int(match["number"]), {}).setdefault(part.lower(), path)
    return dict(sorted(splits.items()))


def read_names(path: Path) -> list[str]:
    """The videos that a split lists, without any folder or extension. A line after # is a comment."""
    lines = [line for line in _lines(path) if line and not line.startswith("#")]
    names = [re.sub(r"^.*[/\\]|\.(txt|npy)$", "", line, flags=re.IGNORECASE) for line in lines]
    if not names:
        raise ValueError(f"{path} lists no video.")
    return list(dict.fromkeys(names))


def _lines(path: Path) -> list[str]:
    lines = [line.strip() for line in read_text(path).split("\n")]
    if not any(lines):
        raise ValueError(f"{path} is empty.")
    return lines
