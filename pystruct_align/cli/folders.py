"""Listing a folder's files under the names by which they pair."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from pathlib import Path, PurePosixPath

from .terminal import Problems, warn


class Folder:
    """The visible files of a folder and, if ``recursive``, of its subfolders."""

    def __init__(self, path: Path, recursive: bool = False) -> None:
        self.path = path
        self.files: list[Path] = []
        seen = set()
        for parent, subfolders, names in os.walk(path, onerror=_raise, followlinks=True):
            if (real := os.path.realpath(parent)) in seen:  # a link may lead back up
                subfolders.clear()
                continue
            seen.add(real)
            subfolders[:] = sorted(filter(_is_visible, subfolders)) if recursive else []
            self.files += [Path(parent, name) for name in sorted(filter(_is_visible, names))]

    def with_suffix(self, suffixes: Container[str]) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def name(self, path: Path, stem: Callable[[Path], str] = lambda path: path.stem) -> str:
        """Such as "anna/soup" for the file anna/soup.mp4 in this folder."""
        return (path.parent.relative_to(self.path) / stem(path)).as_posix()

    def by_key(
        self,
        paths: Iterable[Path],
        problems: Problems,
        stem: Callable[[Path], str] = lambda path: path.stem,
        wanted: Container[str] | None = None,
    ) -> dict[str, Path]:
        """Some of the files, by the :func:`key` of their names; only the ``wanted`` keys, if given."""
        found = defaultdict(list)
        for path in paths:
            name = key(self.name(path, stem))
            if wanted is None or name in wanted:
                found[name].append(path)
        for rivals in found.values():
            if len(rivals) > 1:
                problems.add(
                    f"{' and '.join(map(str, rivals))} have the same name. Move or rename all but one."
                )
        return {name: found[name][0] for name in sorted(found, key=natural_order)}


def key(name: str) -> str:
    """Names pair whatever their letter case, and however a system stores their accents."""
    return unicodedata.normalize("NFC", name).casefold()


def natural_order(name: str) -> str:
    """Sorts "take 2" before "take 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def pair_names(wanted: Collection[str], offered: Container[str]) -> dict[str, str]:
    """For each wanted name the same one or, if it has that to itself, the one without its subfolders."""
    last_parts = {name: PurePosixPath(name).name for name in wanted}
    uses = Counter(last_parts.values())
    pairs = {}
    for name, last in last_parts.items():
        if name in offered:
            pairs[name] = name
        elif last in offered and uses[last] == 1:
            pairs[name] = last
    return pairs


def warn_left_out(things: Iterable[object], reason: str) -> None:
    if names := [str(thing) for thing in things]:
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        warn(f"left out {', '.join(names[:3])}{more}: {reason}.")


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and name != "__MACOSX"


def _raise(error: OSError) -> None:
    raise error
