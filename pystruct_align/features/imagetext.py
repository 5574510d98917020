"""Features from a model that knows which sentence goes with which picture, such as SigLIP or CLIP."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from numbers import Real
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils._param_validation import Interval

from .decoding import read_pictures
from .devices import inference_on
from .images import ImageModel, PretrainedVideo
from .motion import N_LOOKS, MotionHistograms
from .networks import BATCH, SIDE, load_tokenizer, reads_text, uncropped
from .pieces import blend, most_typical, split_into_pieces
from .recordings import Features
from .tasks import Monitor
from .windows import Grid, batches
from .words import Scripts, all_lines, split_by_script

_LEAST_PICTURES = 3
_LINES_AT_A_TIME = 32
_ROWS_AT_A_TIME = 4096
_running = Lock()  # The network uses all cores by itself.


@dataclass(eq=False, repr=False)
class ImageTextModel(PretrainedVideo):
    """:class:`MotionHistograms`, followed by an image-text model's embedding of pictures like the row's.

    The histograms divide the video into pieces that look alike, and the model sees one picture of each.
    The rows between two of these pictures mix their embeddings. The model reads the script too: see
    :meth:`evidence`.

    Parameters
    ----------
    name : str
        A model on the Hugging Face hub, or a folder.
    picture_rate : float
        The most pictures that the model sees for each second of video, though always up to three.
    window, step, sound, device, cache
        As in :class:`MotionHistograms`.
    """

    name: str = "google/siglip-base-patch16-224"
    _: KW_ONLY
    picture_rate: float = 0.4

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = PretrainedVideo._parameter_constraints | {
        "picture_rate": [Interval(Real, 0, None, closed="left")],
    }

    def check_installed(self) -> None:
        load_tokenizer(self._weights())
        super().check_installed()

    def evidence(self, features: Sequence[Features], scripts: Scripts) -> list[np.ndarray]:
        """Score each frame against each line, for the ``evidence`` of :meth:`pystruct_align.Aligner.fit`.

        Parameters
        ----------
        features : list of Features
            From :meth:`transform`.
        scripts : list of lists of str
            The lines of each video.

        Returns
        -------
        list of ndarray of shape (n_frames, n_lines)
            The cosines between the embeddings of pictures and lines, mixed as the rows are.
        """
        lines, which = np.unique(all_lines(scripts), return_inverse=True)
        meanings = split_by_script(self._read(lines.tolist())[which], scripts)
        return [
            np.asarray(frames)[:, -own.shape[1] :] @ own.T
            for (frames, _), own in zip(features, meanings, strict=True)
        ]

    def _rows(self, path: Path, grid: Grid, monitor: Monitor) -> Iterator[np.ndarray]:
        motion = MotionHistograms(window=self.window, step=self.step)
        monitor.n_passes = 2
        cheap = np.concatenate(list(motion._rows(path, grid, monitor)))
        monitor.start_again()
        looks = cheap[:, -N_LOOKS:]
        most = max(math.ceil(self.picture_rate * grid.edges[-1]), _LEAST_PICTURES)
        borders = split_into_pieces(looks, grid, most)
        chosen = np.array([first + most_typical(looks[first:stop]) for first, stop in pairwise(borders)])
        times = (grid.edges[chosen] + grid.edges[chosen + 1]) / 2
        embeddings = self._see(_images_at(path, times, self.step / 2, monitor))
        shares = blend(looks, grid, borders, chosen)
        blocks = [slice(first, first + _ROWS_AT_A_TIME) for first in range(0, len(cheap), _ROWS_AT_A_TIME)]
        cheap_blocks = self._with_sound((cheap[rows] for rows in blocks), path, grid)
        for rows, block in zip(blocks, cheap_blocks, strict=True):
            yield np.hstack([block, shares[rows] @ embeddings])

    def _see(self, images: Iterator[np.ndarray]) -> np.ndarray:
        processor, model = self._network()
        prepare = uncropped(processor)
        inputs = (prepare(batch).to(model.dtype) for batch in batches(images, BATCH))
        return np.concatenate([self._embed(model.get_image_features, pixel_values=batch) for batch in inputs])

    def _read(self, lines: list[str]) -> np.ndarray:
        model = self._network().model
        tokenizer = load_tokenizer(self._weights())
        # SigLIP reads its last position, so it needs every line padded as in its training.
        length = min(tokenizer.model_max_length, model.config.text_config.max_position_embeddings)
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        inputs = (tokenizer(batch, **options) for batch in batches(lines, _LINES_AT_A_TIME))
        return np.concatenate([self._embed(model.get_text_features, **batch) for batch in inputs])

    def _embed(self, tower: Any, **inputs: Any) -> np.ndarray:
        with _running, inference_on(self.device, "images"):
            output = tower(**{name: tensor.to(self.device) for name, tensor in inputs.items()})
            return normalize(output.pooler_output.float().cpu().numpy())


def pretrained_video(name: str) -> PretrainedVideo:
    """The features that make the most of this model."""
    features = ImageModel(name)
    return ImageTextModel(name) if reads_text(features._weights()) else features


def _images_at(path: Path, times: np.ndarray, precision: float, monitor: Monitor) -> Iterator[np.ndarray]:
    """Yield what the video shows at each of some rising times."""
    pictures = read_pictures(path, interval=precision, area=SIDE * SIDE)
    picture = next(pictures)
    for time in times:
        while picture.stop <= time and (following := next(pictures, None)):
            picture = following
        monitor.reach(time)
        yield picture.image
