"""Writing results without destroying anything that the user made."""

import os
from collections import Counter
from collections.abc import Iterable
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

    def check(self, targets: list[Path], inputs: Iterable[Path], overwrite: bool, problems: Problems) -> None:
        """Add a problem for each target that cannot, or must not, be written."""
        protected = {_identity(path) for path in inputs if path.exists()}
        ours = set(self._checksums.read_text("latin-1").split()) if self._checksums.is_file() else set()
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
                if target.exists() and not overwrite and checksum(target) not in ours:
                    raise ValueError(
                        f"{target}: would be replaced, but is not an unedited result of an earlier run. "
                        "Choose another place, or pass --overwrite."
                    )

    def write(self, target: Path, text: str) -> None:
        data = text.encode("utf-8", "replace")  # only a file's name can be invalid Unicode
        self._note(sha256(data).hexdigest())  # first, in case the run is interrupted
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target) as file:
            file.write(data)

    def adopt(self, target: Path) -> None:
        """Count a file that was written by other means as a result."""
        self._note(checksum(target))

    def _note(self, digest: str) -> None:
        self.workspace.mkdir(parents=True, exist_ok=True)
        with open(self._checksums, "a") as file:
            print(digest, file=file)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
