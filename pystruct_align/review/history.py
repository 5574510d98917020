"""The recent versions of each result file, which tell the user's edits from the aligner's guesses."""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ..io import Cue

# An editor may have held a file open while later runs replaced it.
_KEPT_VERSIONS = 50
_SCHEMA = """
CREATE TABLE IF NOT EXISTS versions (
    file BLOB, checksum TEXT, written INTEGER, cues BLOB, PRIMARY KEY (file, checksum)
)
"""
_FORGET_OLD = f"""
DELETE FROM versions WHERE file = :file AND checksum NOT IN (
    SELECT checksum FROM versions WHERE file = :file ORDER BY written DESC LIMIT {_KEPT_VERSIONS}
)
"""

Content = Mapping[str, Sequence[Cue]]  # by the recording's name; only the table has several


class Version(NamedTuple):
    path: Path
    checksum: str
    content: Content


class History:
    """A database of versions. Deleting it loses no correction, but edited results are then refused."""

    def __init__(self, database: Path, output: Path) -> None:
        self._database = database
        self._output = output

    def checksums(self) -> dict[Path, str]:
        """Each result file, with the checksum that it had when it was last written."""
        rows = self._select("SELECT file, checksum FROM versions WHERE written ORDER BY written")
        return {self._output / os.fsdecode(file): checksum for file, checksum in rows}

    def contents(self, path: Path) -> list[Content]:
        """What a file has held, the latest first."""
        query = "SELECT cues FROM versions WHERE file = ? ORDER BY written DESC"
        return [_unpack(cues) for (cues,) in self._select(query, self._key(path))]

    def latest(self) -> Content:
        """The cues that were last written for each recording."""
        rows = self._select("SELECT cues, max(written) AS last FROM versions GROUP BY file ORDER BY last")
        return {name: cues for packed, _ in rows for name, cues in _unpack(packed).items()}

    def announce(self, versions: Sequence[Version]) -> None:
        """Record versions before their files are written, in case the program dies in between."""
        rows = [(self._key(path), checksum, _pack(content)) for path, checksum, content in versions]
        with self._connect() as connection:
            connection.executemany(
                "INSERT INTO versions VALUES (?, ?, 0, ?) "
                "ON CONFLICT (file, checksum) DO UPDATE SET cues = excluded.cues",
                rows,
            )

    def confirm(self, versions: Sequence[Version]) -> None:
        """Make announced versions the latest, now that their files hold them."""
        now = time.time_ns()
        rows = [{"file": self._key(path), "checksum": checksum, "now": now} for path, checksum, _ in versions]
        with self._connect() as connection:
            update = "UPDATE versions SET written = :now WHERE file = :file AND checksum = :checksum"
            connection.executemany(update, rows)
            connection.executemany(_FORGET_OLD, rows)

    def _key(self, path: Path) -> bytes:
        return os.fsencode(path.relative_to(self._output).as_posix())

    def _select(self, query: str, *parameters: object) -> list[tuple]:
        if not self._database.exists():
            return []
        with self._connect() as connection:
            return connection.execute(query, parameters).fetchall()

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        self._database.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._database, timeout=60)) as connection, connection:
                connection.execute(_SCHEMA)
                yield connection
        except sqlite3.OperationalError as error:
            raise OSError(f"{self._database}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise ValueError(f"{self._database}: {error}. Delete it; it holds no corrections.") from error


def _pack(content: Content) -> bytes:
    return zlib.compress(json.dumps(content).encode())


def _unpack(packed: bytes) -> Content:
    content = json.loads(zlib.decompress(packed))
    return {name: [Cue(*fields) for fields in cues] for name, cues in content.items()}
