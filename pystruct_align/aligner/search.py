"""The search for a good optimum, on a sample of the streams: many starts, then moves from the best."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from ..metrics import span_scores
from ..shards import one_blas_thread
from ..streams import Stream
from .grid import Grid, Reader
from .judge import Judge
from .learner import Learner
from .model import Belief, Model
from .moves import Candidate, Mover
from .starts import GUESSES, from_model, from_timed
from .training import Start, e_step, train

_SAME = 0.9  # Two answers whose mean Jaccard index is higher count as one.
_MOVED = 0.95  # One this close to an answer that was moved from is not moved from again.
_ALIKE = 0.7
_N_JOINED = 7
_HOPELESS = 3.0  # An answer this far behind the best is not worth keeping.
_MAX_CELLS = 4_000_000  # Units by items. Each search of whole recordings visits them all.
_N_AGREEING = 4
_EFFORT_FOR_ALL_MOVES = 0.7
_PROGRESS = 0.1  # The least gain in score for which moves go on.

_Trained = tuple[Start, Model, Belief]


class Search:
    """Trains from starts side by side, and keeps the answers in the judge's order."""

    def __init__(
        self,
        sample: Sequence[Stream],
        reader: Reader,
        learner: Learner,
        pool: Executor,
        progress: Callable[[], Any],
    ) -> None:
        tracks = reader.tracks(sample, pool=pool)
        self.grid = grid = Grid(tracks, reader)
        self.candidates: list[Candidate] = []
        untimed = [track._replace(stream=replace(track.stream, times=None)) for track in tracks]
        self.judge = Judge(grid, Grid(untimed, reader) if grid.known.any() else None, learner.strength)
        self.tracks = tracks
        self._reader = reader
        self._learner = learner
        self._pool = pool
        self._progress = progress
        n_cells = int(grid.n_units @ grid.n_items)
        # A long script costs more than many short ones, and gets fewer starts and moves.
        self._effort = min(1.0, 2 * grid.config.sample_items / len(grid.known), _MAX_CELLS / n_cells)

    def explore(self) -> None:
        grid = self.grid
        guesses = [guess for guess in GUESSES if guess.applies(grid)]
        starts = [partial(guess.start, self._reader, self.tracks, grid) for guess in guesses]
        if grid.known.all():
            self._try(starts[:1])
            return
        self._try(self._timed_starts() + starts[: max(2, round(self._effort * len(starts)))])
        if self._effort < _EFFORT_FOR_ALL_MOVES:
            self._give_gaps()
        # Where many starts end at the best answer, moves that fail once are not tried again.
        n_agreeing = sum(self._among(one, self.candidates[:1], _SAME) for one in self.candidates)
        patience = 1 if n_agreeing >= _N_AGREEING else grid.config.patience
        moved: list[Candidate] = []
        n_failures = 0
        while n_failures < patience and len(moved) < grid.config.generations and self._effort >= 0.25:
            best = self.candidates[0]
            base = next((one for one in self.candidates if not self._among(one, moved, _MOVED)), None)
            if base is None:
                break
            moved.append(base)
            others = self.distinct(_N_JOINED, base)
            moves = Mover(grid, self._learner, self.judge.classes, base, others).moves()
            self._try(moves[: round(self._effort * len(moves))])
            n_failures = n_failures + 1 if self.candidates[0].score < best.score + _PROGRESS else 0

    def resume(self, model: Model) -> None:
        """Go on from the model of an earlier fit, and let the timed lines challenge it."""
        earlier = partial(from_model, "earlier fit", self.grid, model, self.grid.config.move_rounds)
        self._try([earlier, *self._timed_starts()])

    def distinct(self, count: int, beside: Candidate | None = None) -> list[Candidate]:
        """The best answers that differ from each other, and from ``beside``."""
        chosen = [] if beside is None else [beside]
        n_given = len(chosen)
        for candidate in self.candidates:
            if len(chosen) < n_given + count and not self._among(candidate, chosen, _SAME):
                chosen.append(candidate)
        return chosen[n_given:]

    def voters(self) -> tuple[list[Candidate], np.ndarray]:
        """The best answers that differ, and their shares of the vote.

        Each has the votes of all answers that are the same. One unlike the best has none, since their
        median would be neither.
        """
        least = self.candidates[0].score - _HOPELESS
        voters = [one for one in self.distinct(self.grid.config.voters) if one.score >= least]
        chances = softmax([candidate.score for candidate in self.candidates])
        votes = np.zeros(len(voters))
        for candidate, chance in zip(self.candidates, chances, strict=True):
            same = [n for n, voter in enumerate(voters) if self._among(candidate, [voter], _SAME)]
            votes[same[:1]] += chance
        votes *= [self._among(voter, voters[:1], _ALIKE) for voter in voters]
        return voters, votes / votes.sum()

    def overlaps(self, first: Candidate, second: Candidate) -> np.ndarray:
        """The Jaccard index of each item's spans in two answers."""
        return np.where((first.spans == second.spans).all(axis=1), 1, span_scores(first.spans, second.spans))

    def _give_gaps(self) -> None:
        """In a long script, the start without gaps may be the only one that finds its way."""
        best = self.candidates[0]
        if self.grid.has_gaps and not best.model.durations.learns_gaps:
            mover = Mover(self.grid, self._learner, self.judge.classes, best, [])
            self._try([partial(mover.narrow, f"{best.name}, narrow")])

    def _among(self, candidate: Candidate, others: Sequence[Candidate], same: float) -> bool:
        untimed = self.grid.known < 1
        return any(
            not untimed.any() or self.overlaps(candidate, other)[untimed].mean() > same for other in others
        )

    def _timed_starts(self) -> list[Callable[[], Start | None]]:
        return [partial(from_timed, self._reader, self.grid, self._learner)] if self.grid.known.any() else []

    def _try(self, starts: Sequence[Callable[[], Start | None]]) -> None:
        # Judging is brief, and comes last so that no thread idles while another ends its training.
        trained = [self._pool.submit(self._train, start) for start in starts]
        judged = self._pool.map(self._judge, trained)
        for future in trained:
            future.result()
            self._progress()
        self.candidates += filter(None, judged)
        self.candidates.sort(key=lambda candidate: -candidate.score)

    @one_blas_thread()
    def _train(self, make_start: Callable[[], Start | None]) -> _Trained | None:
        start = make_start()
        return None if start is None else (start, *train(self.grid, self._learner, start))

    @one_blas_thread()
    def _judge(self, training: Future[_Trained | None]) -> Candidate | None:
        if (trained := training.result()) is None:
            return None
        start, model, belief = trained
        found = e_step(self.grid, model, belief, start.rounds[-1].relocates)
        merits, marks = self.judge.merits(model, found)
        spans = self.grid.spans(found.belief.path)
        score = merits.total(self.grid.config)
        return Candidate(start.name, model, found.belief, spans, merits, score, marks)
