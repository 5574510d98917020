"""From sentences and recordings to the vectors that the estimators take."""

from .base import Transformer
from .container import PathLike, open_container
from .decoding import read_pictures
from .grammar import SCHEMES, ParsedWords, WordVectors
from .images import ImageModel
from .imagetext import ImageTextModel, pretrained_video
from .logs import LogStatistics
from .motion import MotionHistograms
from .outlines import Outline, outline
from .pretrained import DownloadNote, Pretrained
from .probing import VideoInfo, probe
from .recordings import Features, RecordingTransformer
from .samples import SoundInfo, probe_sound, read_samples
from .sentences import SentenceModel
from .sound import SoundSpectra
from .tables import LogInfo, probe_log, read_log
from .trajectories import DenseTrajectories
from .video import VideoTransformer
from .words import BagOfWords

__all__ = [
    "TRANSFORMERS",
    "BagOfWords",
    "DenseTrajectories",
    "DownloadNote",
    "Features",
    "ImageModel",
    "ImageTextModel",
    "LogInfo",
    "LogStatistics",
    "MotionHistograms",
    "Outline",
    "ParsedWords",
    "Pretrained",
    "RecordingTransformer",
    "SentenceModel",
    "SoundInfo",
    "SoundSpectra",
    "VideoFeatures",
    "VideoInfo",
    "VideoTransformer",
    "WordVectors",
    "open_container",
    "outline",
    "probe",
    "probe_log",
    "probe_sound",
    "read_log",
    "read_pictures",
    "read_samples",
    "text_transformer",
    "video_transformer",
]

#: Another name for :class:`Features`.
VideoFeatures = Features

#: The classes that a saved model may name.
TRANSFORMERS: dict[str, type[Transformer]] = {
    cls.__name__: cls
    for cls in (
        BagOfWords,
        ParsedWords,
        WordVectors,
        SentenceModel,
        MotionHistograms,
        DenseTrajectories,
        ImageModel,
        ImageTextModel,
        SoundSpectra,
        LogStatistics,
    )
}


def text_transformer(name: str = "words") -> Transformer:
    """Return the unfitted text features of that name.

    Parameters
    ----------
    name : str
        "words", "root", "root+dobj", "vna", "word2vec", "word2vec:FILE" or "model:NAME".
    """
    kind, argument = _split(name)
    if kind == "words" and argument is None:
        return BagOfWords()
    if kind in SCHEMES and argument is None:
        return ParsedWords(kind)
    if kind == "word2vec" and argument != "":
        return WordVectors(argument)
    if kind == "model" and argument:
        return SentenceModel(argument)
    raise ValueError(
        f"Unknown text features {name!r}. "
        "Choose words, root, root+dobj, vna, word2vec, word2vec:FILE or model:NAME."
    )


def video_transformer(
    name: str | None = None,
    window: float | None = None,
    step: float | None = None,
    device: str = "cpu",
    cache: PathLike | None = None,
) -> VideoTransformer:
    """Return the unfitted video features of that name.

    Parameters
    ----------
    name : str, optional
        "motion" (the default), "trajectories" or "model:NAME". The last gives an :class:`ImageTextModel` if
        the model reads text too, and otherwise an :class:`ImageModel`.
    window, step, device, cache
        As in :class:`MotionHistograms`. None takes the default.
    """
    kind, argument = _split("motion" if name is None else name)
    transformer: VideoTransformer
    if kind == "motion" and argument is None:
        transformer = MotionHistograms()
    elif kind == "trajectories" and argument is None:
        transformer = DenseTrajectories()
    elif kind == "model" and argument:
        transformer = pretrained_video(argument)
    else:
        raise ValueError(f"Unknown video features {name!r}. Choose motion, trajectories or model:NAME.")
    transformer.set_params(
        window=window, step=transformer.step if step is None else step, device=device, cache=cache
    )
    transformer.check_windows()
    return transformer


def _split(name: str) -> tuple[str, str | None]:
    kind, colon, argument = name.partition(":")
    return kind.lower(), argument if colon else None
