"""A review in progress: the latest fit, corrections as they come, and refitting in the background."""

import traceback
from collections.abc import Mapping, Sequence
from math import isnan
from threading import Event, Lock, Thread
from typing import Any, NamedTuple, Protocol

from ..io import Cue, page_entry, page_recording
from .backdrops import Backdrop
from .media import Playable


class Track(NamedTuple):
    """What the page needs to know of a recording. Times are in seconds."""

    start: float
    duration: float
    step: float  # the shortest span that the aligner can give
    frame: float  # the finest step that shows anything new
    media: Playable | None
    is_video: bool  # and so shows its own pictures, and needs no backdrop


class Verdict(NamedTuple):
    text: str
    recordings: Sequence[int] = ()  # none if it is about all


class Fit(NamedTuple):
    cues: Sequence[Sequence[Cue]]  # for each recording
    verdicts: Sequence[Verdict] = ()
    suggestions: Sequence[tuple[int, int]] = ()  # (recording, line)


class Change(NamedTuple):
    """A line's correction as a page last saw it, and as it is to be."""

    before: Cue
    after: Cue


class Work(Protocol):
    """The recordings under review. Methods raise ValueError or OSError with a message for the user."""

    names: list[str]

    def track(self, index: int) -> Track: ...

    def backdrop(self, index: int) -> Backdrop: ...

    def known(self, index: int) -> tuple[list[Cue], list[Cue]]:
        """A recording's corrections as they are on disk, and all that is known with them."""

    def correct(self, index: int, corrections: list[Cue]) -> None:
        """Check a recording's corrections, and put them on disk."""

    def gather(self) -> list[str]:
        """Take in all corrections for the next fit, and return what is wrong with any."""

    def align(self) -> Fit: ...

    def write(self, fit: Fit) -> list[str]:
        """Write the results, and return what is wrong with any."""


class Session:
    """Serves any number of pages, from any thread."""

    def __init__(self, work: Work, fit: Fit) -> None:
        self.work = work
        self._fit = fit
        self._files = Lock()  # held from reading corrections to writing them
        self._wanted = Event()
        self._is_closed = False
        self._worker = Thread(target=self._keep_fitting, daemon=True)
        self._n_requests = 0
        self._n_served = 0  # the requests that the results on disk reflect
        self._n_fits = 0
        self._n_saves = 0
        self._n_moved = 0
        self._problems: list[str] = []

    def __enter__(self) -> "Session":
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._wanted.set()

    @property
    def is_busy(self) -> bool:
        return self._n_served < self._n_requests

    def refit(self) -> None:
        """Ask for a fit. Requests that come during one are served together by the next."""
        self._n_requests += 1
        self._wanted.set()

    def status(self) -> dict[str, Any]:
        """What pages poll. The counts tell them when to fetch more."""
        return {
            "busy": self.is_busy,
            "fits": self._n_fits,
            "saves": self._n_saves,
            "moved": self._n_moved,
            "problems": self._problems,
        }

    def overview(self) -> dict[str, Any]:
        fit = self._fit
        names = self.work.names
        warnings: list[list[str]] = [[] for _ in names]
        for text, recordings in fit.verdicts:
            for index in recordings:
                warnings[index].append(text)
        return {
            "entries": list(map(page_entry, names, fit.cues, warnings)),
            "warnings": [text for text, recordings in fit.verdicts if not recordings],
            "suggestions": fit.suggestions,
        }

    def recording(self, index: int) -> dict[str, Any]:
        """The last fit's lines, each with what is known of it by now."""
        track = self.work.track(index)
        url = f"recordings/{index}/media" if track.media else None
        recording = page_recording(url, track.start, track.duration, self._fit.cues[index])
        for line, correction, known in zip(recording["lines"], *self.work.known(index), strict=True):
            line["correction"] = _knowledge(correction)
            line["known"] = _knowledge(known)
        return recording | {
            "step": track.step,
            "frame": track.frame,
            "backdrop": None if track.is_video else f"recordings/{index}/backdrop",
        }

    def correct(self, index: int, changes: Mapping[int, Change]) -> None:
        """Put changes on disk, or raise. A page that is behind cannot undo what another has saved."""
        with self._files:
            corrections, _ = self.work.known(index)
            for line, (before, after) in changes.items():
                if not 0 <= line < len(corrections):
                    raise ValueError(f"There is no line {line + 1}.")
                # It is as wanted already if the answer to an earlier attempt was lost.
                if _knowledge(corrections[line]) not in (_knowledge(before), _knowledge(after)):
                    raise ValueError(f"Line {line + 1} was changed elsewhere meanwhile.")
                corrections[line] = after._replace(text=corrections[line].text)
            self.work.correct(index, corrections)
            self._n_saves += 1
            self.refit()

    def _keep_fitting(self) -> None:
        while self._wanted.wait() and not self._is_closed:
            self._wanted.clear()
            n_requests = self._n_requests
            try:
                self._problems = self._fit_once()
            except (ValueError, OSError, MemoryError) as error:
                self._problems = [f"The results are not up to date. {error}"]
            except Exception as error:  # a bug must not end the loop unseen
                traceback.print_exc()
                self._problems = [f"The results are not up to date. The aligner failed: {error!r}"]
            self._n_served = n_requests

    def _fit_once(self) -> list[str]:
        with self._files:
            problems = self.work.gather()
        fit = self.work.align()
        self._n_moved = sum(map(_count_moved, self._fit.cues, fit.cues))
        self._fit = fit
        self._n_fits += 1
        return problems + self.work.write(fit)


def _knowledge(cue: Cue) -> dict[str, float | bool]:
    """Only the fields that say something."""
    if cue.missing:
        return {"missing": True}
    times = {"start": cue.start, "end": cue.end}
    return {side: time for side, time in times.items() if not isnan(time)}


def _count_moved(old: Sequence[Cue], new: Sequence[Cue]) -> int:
    """Lines that the user has settled do not count."""
    return sum(
        after.confidence != 1 and after.times != before.times for before, after in zip(old, new, strict=True)
    )
