"""Reading a file of times: which recording, which tier and which unit are meant."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low

from .cues import Cue, ReadingNote
from .files import read_head, read_text
from .formats import PARSERS, export_parser, recording_name
from .labels import is_chapters
from .matching import in_order, loose
from .tables import lists_events
from .tiers import Entry, Tier, Unit, in_time_order

OVERRUN = 1.1  # a tenth past a recording's end is a sloppy time stamp; more is another recording or unit
_FASTEST_VIDEO = 60.0  # frames a second
# Milliseconds that Whisper's cues typically last. As seconds, these would be very long steps.
_SHORTEST_WORD = 200
_SHORTEST_SEGMENT = 1000
_LONGEST_SEGMENT = 30_000
_WHISPER_TICK = 10  # its times are multiples of so many milliseconds


class TimesFile:
    """A parsed file of times, which may hold several recordings and several tiers."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() not in PARSERS:
            raise ValueError(f"{path}: a file of times ends in one of {', '.join(PARSERS)}.")
        text = read_text(self.path)
        self._tiers: dict[str, list[Tier]] = defaultdict(list)
        with self._naming():
            for tier in PARSERS[self.path.suffix.lower()](text):
                self._tiers[tier.recording].append(tier)

    @property
    def recordings(self) -> list[str]:
        """The names in a table's column of recordings."""
        return [name for name in self._tiers if name]

    @property
    def n_tiers(self) -> int:
        """The most tiers or columns with text that a recording has."""
        return max((sum(bool(_worded(tier)) for tier in tiers) for tiers in self._tiers.values()), default=0)

    @property
    def spare_columns(self) -> list[str]:
        """The columns or keys that a result would not have."""
        tiers = (tier for tiers in self._tiers.values() for tier in tiers)
        return list(dict.fromkeys(name for tier in tiers for name in tier.spare))

    def cues(
        self,
        *,
        tier: str | None = None,
        recording: str | None = None,
        script: Sequence[str] = (),
        duration: float = 0.0,
        frame_rate: float = 0.0,
    ) -> list[Cue]:
        """See :func:`read_cues`. Whole numbers that fit as frames at ``frame_rate`` are no milliseconds."""
        with self._naming():
            chosen = _choose_tier(self._tiers_of(recording), tier, script)
            in_milliseconds = _is_in_milliseconds(chosen, duration, frame_rate)
            entries = map(_from_milliseconds, _worded(chosen)) if in_milliseconds else _worded(chosen)
            cues = [entry.checked() for entry in entries]
        if blank := [where for where, cue in chosen.entries if cue.times and not cue.text]:
            more = f" and {len(blank) - 1:,} more" if len(blank) > 1 else ""
            self._note(f"left out {blank[0]}{more}, with times but no text")
        if in_milliseconds:
            self._note("read its times as milliseconds, since they make no sense as seconds")
        elif not duration and _typical_length(_bare_whole_numbers(chosen)) >= _SHORTEST_SEGMENT:
            self._note("read its times as seconds; for milliseconds, name the columns start_ms and end_ms")
        # Programs list events in the order in which they were marked, or by kind.
        by_time = in_time_order(cues)
        return by_time if script and in_order([cue.text for cue in by_time], script) else cues

    def _tiers_of(self, recording: str | None) -> list[Tier]:
        if not any(self._tiers) or (len(self._tiers) == 1 and recording is None):
            return next(iter(self._tiers.values()), [])
        name = recording or recording_name(self.path)
        if name not in self._tiers:
            raise ValueError(
                f"has no rows for the recording {name!r}, only for {_listed(self.recordings)}; "
                "keep the rows of one, or name the recordings as the table does"
            )
        return self._tiers[name]

    def _note(self, message: str) -> None:
        warnings.warn(f"{self.path}: {message}.", ReadingNote, stacklevel=4)

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.path}: {error}.") from None


def read_cues(
    path: str | Path,
    *,
    tier: str | None = None,
    recording: str | None = None,
    script: Sequence[str] = (),
    duration: float = 0.0,
) -> list[Cue]:
    """Read the lines and times of a file of subtitles, a table, JSON, a TextGrid or an ELAN file.

    The extension gives the format, or for ``.txt`` the content. Raises ValueError with the file's name,
    the line and the cause.

    Parameters
    ----------
    path : str or Path
    tier : str, optional
        The tier to read, or the column of a table that holds the text.
    recording : str, optional
        Whose rows to read from a table of several recordings. By default, the file's own name.
    script : sequence of str, optional
        The lines to expect. Of several tiers or columns, the one that matches them best is read.
    duration : float, optional
        Length of the recording in seconds. Whole numbers that fit it only as milliseconds are read so,
        with a warning.
    """
    return TimesFile(path).cues(tier=tier, recording=recording, script=script, duration=duration)


def holds_times(path: Path) -> bool:
    """Whether a ``.txt`` file is meant as a file of times."""
    text = read_text(path)
    return bool(export_parser(text)) or is_chapters(text)


def is_table_of_times(path: Path) -> bool:
    """Whether a CSV or TSV file, of any size, says when lines happen. If not, it may be a sensor log."""
    return lists_events(read_head(path))


def _choose_tier(tiers: list[Tier], name: str | None, script: Sequence[str]) -> Tier:
    # A name that is meant for the other files of a folder does not concern a plain table or subtitles.
    has_choice = len(tiers) > 1 or any(tier.name and not tier.preferred for tier in tiers)
    if name is not None and has_choice:
        named = [tier for tier in tiers if tier.name == name]
        named = named or [tier for tier in tiers if tier.name.casefold() == name.casefold()]
        if not named:
            raise ValueError(f"has no tier or column {name!r}, only {_listed([t.name for t in tiers])}")
        tiers = named
    tiers = [tier for tier in tiers if _worded(tier)]
    if script and len(tiers) > 1:
        tiers = _best_matches(tiers, script)
    tiers = [tier for tier in tiers if tier.preferred] or tiers
    if len(tiers) > 1 and len({_content(tier) for tier in tiers}) > 1:
        raise ValueError(
            f"several tiers or columns have text ({_listed([tier.name for tier in tiers])}), "
            "and no script tells which is meant; choose one with --tier"
        )
    return tiers[0] if tiers else Tier([])


def _best_matches(tiers: list[Tier], script: Sequence[str]) -> list[Tier]:
    """The tiers that have the most in common with the script, for their size."""
    lines = Counter(map(loose, script))
    shares = []
    for tier in tiers:
        texts = Counter(loose(entry.cue.text) for entry in _worded(tier))
        shares.append((texts & lines).total() / (texts.total() + len(script)))
    best = max(shares)
    return [tier for tier, share in zip(tiers, shares, strict=True) if share == best]


def _worded(tier: Tier) -> list[Entry]:
    return [entry for entry in tier.entries if entry.cue.text]


def _content(tier: Tier) -> tuple[object, ...]:
    return tuple((loose(cue.text), *cue.times) for _, cue in _worded(tier))


def _bare_whole_numbers(tier: Tier) -> list[Cue]:
    """The cues that have times, if those are all whole and nothing states their unit; else none."""
    cues = [entry.cue for entry in tier.entries if entry.cue.times]
    are_whole = all(time.is_integer() for cue in cues for time in cue.times)
    return cues if are_whole and tier.unit is not Unit.SECONDS else []


def _typical_length(cues: Sequence[Cue]) -> float:
    return median_low([cue.end - cue.start for cue in cues if cue.timed] or [0])


def _is_in_milliseconds(tier: Tier, duration: float, frame_rate: float) -> bool:
    cues = _bare_whole_numbers(tier)
    if not cues:
        return False
    typical_length = _typical_length(cues)
    has_whispers_header = tier.unit in (Unit.WHISPER, Unit.WHISPER_TSV)
    is_whispers = has_whispers_header and _SHORTEST_WORD <= typical_length <= _LONGEST_SEGMENT
    if not duration:
        return is_whispers and typical_length >= _SHORTEST_SEGMENT
    limit = OVERRUN * duration
    latest = max(cue.times[-1] for cue in cues)
    latest_start = max(cue.times[0] for cue in cues)
    if latest <= limit or latest_start > 1000 * limit:
        return False
    fits_as_frames = latest <= limit * max(frame_rate, _FASTEST_VIDEO)
    if is_whispers and fits_as_frames and not _is_as_whisper_writes(tier, cues):
        raise ValueError(
            "its times are too large for seconds, and may count frames or milliseconds; "
            "name the columns start_ms and end_ms, or give the times in seconds"
        )
    if is_whispers:
        return True
    # An end may lie anywhere past the recording's, so it tells only where no start can.
    fits_as_seconds = 0 < latest_start <= limit
    return not (fits_as_seconds or fits_as_frames)


def _is_as_whisper_writes(tier: Tier, cues: Sequence[Cue]) -> bool:
    """A transcript of only the opening would fit as frames too, but those are hardly ever all so round."""
    are_round = all(time % _WHISPER_TICK == 0 for cue in cues for time in cue.times)
    return tier.unit is Unit.WHISPER_TSV and are_round and _typical_length(cues) >= _SHORTEST_SEGMENT


def _from_milliseconds(entry: Entry) -> Entry:
    return entry._replace(cue=entry.cue._replace(start=entry.cue.start / 1000, end=entry.cue.end / 1000))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:8]) + ", ..." * (len(names) > 8)
