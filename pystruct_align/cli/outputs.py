"""Writing results without destroying anything that the user made."""

import os
from collections import Counter
from collections.abc import Container, Iterable
from hashlib import sha256
from pathlib import Path

from ..io import atomic_write, checksum
from .terminal import Problems


class OutputFolder:
    """A folder of results. It keeps checksums of what was written, which a later run may replace."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.workspace = path / ".pystruct-align"
        self._checksums = self.workspace / "written"
        self._ours: set[str] = set()
        self._given_up: dict[Path, str] = {}  # what --overwrite was said of
        self.refresh()

    def refresh(self) -> None:
        """Learn what other runs have written."""
        if self._checksums.is_file():
            self._ours.update(self._checksums.read_text("latin-1").split())

    def check(
        self,
        targets: list[Path],
        inputs: Iterable[Path],
        overwrite: bool,
        problems: Problems,
        edited: Container[Path] = (),
    ) -> None:
        """Add a problem for each target that cannot, or must not, be written. The ``edited`` may be."""
        protected = {_identity(path) for path in inputs if path.exists()}
        places = Counter(os.path.realpath(path) for path in [*targets, self.path, self.workspace])
        for target in targets:
            with problems.catch():
                if places[os.path.realpath(target)] > 1:
                    raise ValueError(f"{target}: the results need that name too. Choose another place.")
                parent = next(folder for folder in target.absolute().parents if folder.exists())
                if not (parent.is_dir() and os.access(parent, os.W_OK)) or target.is_dir():
                    place = target if target.is_dir() else parent
                    raise ValueError(f"{place}: cannot write there. Choose another place for the results.")
                if target.exists() and _identity(target) in protected:
                    raise ValueError(f"{target}: is an input, and would be replaced. Choose another place.")
                if target.exists() and overwrite:
                    self._given_up[target] = checksum(target)
                elif target not in edited and not self.may_replace(target):
                    raise ValueError(
                        f"{target}: would be replaced, but is not an unedited result of an earlier run. "
                        "Choose another place, or pass --overwrite."
                    )

    def may_replace(self, target: Path) -> bool:
        if not target.exists():
            return True
        digest = checksum(target)
        return digest in self._ours or digest == self._given_up.get(target)

    def write(self, target: Path, data: bytes) -> bool:
        """Return False, and leave the file, if it was edited since it was checked."""
        if not self.may_replace(target):
            return False
        self.adopt(sha256(data).hexdigest())  # first, in case the run is interrupted
        if not target.exists() or target.read_bytes() != data:
            target.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(target) as file:
                file.write(data)
        return True

    def unedited_results(self, paths: Iterable[Path]) -> list[Path]:
        """Those of the files that a run wrote here, or into a folder in which they lie."""
        paths = list(dict.fromkeys(paths))
        above = {folder for path in paths for folder in path.absolute().parents}
        written = self._ours.union(*(OutputFolder(folder)._ours for folder in above))
        return [path for path in paths if checksum(path) in written]

    def adopt(self, digest: str) -> None:
        """Count a file with this checksum as a result."""
        if digest not in self._ours:
            self.workspace.mkdir(parents=True, exist_ok=True)
            with open(self._checksums, "a") as file:
                print(digest, file=file)
            self._ours.add(digest)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
