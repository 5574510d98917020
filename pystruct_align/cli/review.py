"""The ``review`` command."""

import webbrowser
from math import isnan
from threading import Thread
from typing import Any

from ..extras import require
from ..features import probe_log
from ..io import Cue
from ..review import Backdrop, Fit, Session, Track, make_server, shades, spectrogram, traces
from .kinds import LOG, SOUND, VIDEO
from .methods import AlignerMethod
from .project import Project
from .terminal import Problems, say, warn

_SOUND_FRAME = 0.01  # seconds, at most; sound has no frames of its own


def run_review(port: int, no_browser: bool, **options: Any) -> None:
    require("flask", "review")  # before the long work
    project = _Reviewed(**options)
    earlier = None if options["overwrite"] else project.earlier_fit()
    fit = earlier or project.align(verbose=True)
    if not earlier:
        project.write(fit)
    with Session(project, fit) as session:
        server, address = make_server(session, port)
        if earlier:
            session.refit()
        Thread(target=project.files.make_playable, args=[project.recordings], daemon=True).start()
        say(f"Review at {address}\nCorrections are saved in {project.corrections.files.folder}. Ctrl-C ends.")
        if not no_browser:
            # Some browsers return only when they are closed.
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
        if session.is_busy:
            warn("the corrections are saved, but the results lag behind them. Run align or review again.")


class _Reviewed(Project):
    """A project as the session's ``Work``."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.names = [recording.name for recording in self.recordings]
        self._fps = float(self.corpus.inputs.fps or 0) or None

    def _check_method(self, problems: Problems) -> None:
        if not isinstance(self.method, AlignerMethod):
            problems.add(
                f"review needs the aligner's confidence and suggestions, which the method {self.method.name} "
                "lacks. Review without it. align then uses the corrections with any method."
            )

    def earlier_fit(self) -> Fit | None:
        """The last results, if they are for these scripts. The page shows them while the aligner starts."""
        written = self.files.history.latest()
        cues = [written.get(name, []) for name in self.names]
        if any(isnan(cue.confidence) for own in cues for cue in own):  # another method's
            return None
        scripts = [[cue.text for cue in own] for own in cues]
        return Fit(cues) if scripts == [recording.lines for recording in self.recordings] else None

    def track(self, index: int) -> Track:
        recording = self.recordings[index]
        media = self.files.playable(recording)
        step = frame = 1 / self.corpus.frame_rate
        if recording.kind is VIDEO and media:
            frame = media.tracks.frame_period or step
        elif recording.kind is SOUND:
            frame = min(step, _SOUND_FRAME)
        elif recording.kind is LOG:
            frame = probe_log(recording.source, self._fps).period
        return Track(recording.start, recording.duration, step, frame, media, recording.kind is VIDEO)

    def backdrop(self, index: int) -> Backdrop:
        recording = self.recordings[index]
        if recording.kind is SOUND:
            return spectrogram(recording.source)
        if recording.kind is LOG:
            return traces(recording.source, self._fps)
        return shades(recording.frames, recording.edges)

    def known(self, index: int) -> tuple[list[Cue], list[Cue]]:
        corrections = self.corrections.saved(self.recordings[index])
        return corrections, self.corrections.known(self.recordings[index], corrections)

    def correct(self, index: int, corrections: list[Cue]) -> None:
        self.corrections.check(self.recordings[index], corrections)
        self.corrections.files.write(self.names[index], corrections)

    def gather(self) -> list[str]:
        problems = Problems()
        self.corrections.read(problems, cautions=problems)
        self.corrections.keep()
        return list(problems.messages)
