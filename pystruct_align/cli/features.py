"""Choosing the transformer that describes a run's recordings, and its step."""

from ..features import LogStatistics, RecordingTransformer, SoundSpectra, probe_log, video_transformer
from ..io import SavedModel
from .inputs import Inputs
from .kinds import ARRAY, KINDS, LOG, SOUND, VIDEO, Kind
from .recording import Recording
from .terminal import note


def choose_features(
    inputs: Inputs, recordings: list[Recording], model: SavedModel | None
) -> RecordingTransformer | None:
    """The model's transformer, or a new one that suits the recordings. Arrays need none."""
    kind = recordings[0].kind
    _check_options(inputs, kind, model)
    if kind is ARRAY:
        return None
    transformer = model.video if model else _new_transformer(inputs, kind)
    transformer.set_params(cache=inputs.cache)
    if kind is VIDEO:
        transformer.set_params(device=inputs.device)
    if kind is LOG:  # The rate is these files', whatever a model was trained on.
        transformer.set_params(fps=float(inputs.fps) if inputs.fps else None)
    readable = [recording for recording in recordings if recording.duration and recording.steps]
    if readable and not model:
        paths = [recording.source for recording in readable]
        transformer.adapt(paths, [recording.steps for recording in readable])
        transformer.set_params(step=inputs.step or transformer.step)
        if isinstance(transformer, LogStatistics):
            _note_unshared_columns(transformer.fit(paths), readable)
    return transformer


def _check_options(inputs: Inputs, kind: Kind, model: SavedModel | None) -> None:
    if model:
        trained = next(
            (own for own in KINDS if own.features and isinstance(model.video, own.features)), ARRAY
        )
        if trained is not kind:
            rate = ", with --fps" if trained is ARRAY else ""
            raise ValueError(
                f"{inputs.path}: the model was trained on {trained.noun}s{rate}. Give it the same."
            )
    if kind is ARRAY and (inputs.video or inputs.sound or inputs.window or inputs.step):
        raise ValueError(
            f"{inputs.path}: .npy files take no --video, --sound, --window or --step. Drop them."
        )
    if (kind is not VIDEO and inputs.video) or (kind is LOG and inputs.sound):
        raise ValueError(f"{inputs.path}: --video and --sound are for videos, not {kind.noun}s. Drop them.")


def _new_transformer(inputs: Inputs, kind: Kind) -> RecordingTransformer:
    transformer: RecordingTransformer
    if kind is VIDEO:
        transformer = video_transformer(inputs.video).set_params(sound=inputs.sound)
    else:
        transformer = SoundSpectra() if kind is SOUND else LogStatistics()
    transformer.set_params(window=inputs.window, step=inputs.step or transformer.step)
    transformer.check_windows()
    return transformer


def _note_unshared_columns(fitted: LogStatistics, recordings: list[Recording]) -> None:
    logs = [{name.casefold() for name in probe_log(r.source, fitted.fps).moments} for r in recordings]
    for name in sorted(set().union(*logs) - set(fitted.columns_)):
        path = next(r.source for r, log in zip(recordings, logs, strict=True) if name not in log)
        note(f"left the column {name!r} out of all logs, since {path} has no numbers under that name.")
