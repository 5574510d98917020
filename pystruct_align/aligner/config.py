"""Every constant that a benchmark varies. docs/aligner.rst explains the model that they belong to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    # The front end.
    linear_share: float = 0.4  # Of a feature's map. The rest sends it to normal quantiles.
    compression: float = 0.4  # A frame at distance r from the centre moves to about r ** (1 - compression).
    min_features: int = 24
    max_features: int = 128

    # Units.
    units_per_item: float = 10.0
    full_speed: float = 0.5  # Of the usual speed. The clock runs slower where the frames change less.
    stillness: float = 2.0  # The weight of the feature that says how slowly the clock runs.
    pieces_per_item: float = 4.0
    longest_piece: float = 3.5  # In median pieces. A steady stretch counts for no more.
    novelty: float = 0.8  # How much likelier an edge is where the units change.

    # Emissions and durations.
    shrinkage: float = 0.45  # Of the covariance, toward a multiple of the identity.
    detail_ridge: float = 10.0  # Thirds and lengths are shrunk this many times harder than an item's mean.
    least_item_spread: float = 0.35  # Of log lengths.
    least_gap_spread: float = 0.6
    tempo_items: float = 5.0  # How many items it takes to half believe a stream's tempo.
    open_price: float = -0.15  # In nats a unit, for unscripted action at an end that runs on.
    closed_price: float = 0.1  # The same at an end that does not.
    inner_price: float = 2.0  # The same between two lines.

    # Expectation-maximisation.
    rounds: int = 9
    plain_rounds: int = 3  # The first ones learn neither thirds nor durations.
    first_temper: float = 0.5  # Multiplies the evidence. It rises to the last.
    last_temper: float = 0.8
    margin: int = 9  # Units by which an edge may move in a round.
    timed_odds: float = 1.2  # The weight of a label's timed lines, however few, over that of its others.
    landmark_items: int = 2500  # The streams that teach where edges lie have about this many lines.

    # The search.
    sample_items: int = 700
    longest_script: int = 2500  # Of a longer one, only the ends are searched.
    skipped: tuple[str, ...] = ()  # Names of starts and moves to leave out.
    generations: int = 5  # Of moves.
    patience: int = 2  # Generations without progress.
    move_rounds: int = 6
    corpus_rounds: int = 3  # Over all streams, if the sample is not all of them.
    context_below: float = 0.82  # Slopes and spreads are added if a unit is worth less, in independent ones.
    voters: int = 3

    # Transcription.
    insertion_bonus: float = 1.7  # In nats a span. Tempered evidence alone would find too few.
    prior_weight: float = 0.15  # What a nat of the priors is worth, in units that are right.

    # The judge's weights, one for each of its merits.
    recognition: float = 7.5
    contrast: float = 7.0
    regularity: float = 3.5
    certainty: float = 4.3
    reproduction: float = 10.0
    coverage: float = 2.0
    evenness: float = 0.5
    guess: float = 4.0
    run_on: float = -1.6
    absence: float = -13.0
    assumptions: float = -0.6
