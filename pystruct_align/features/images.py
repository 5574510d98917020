"""Features from a pretrained image model."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from ..extras import require
from .container import PathLike
from .decoding import Picture
from .devices import inference_on
from .networks import BATCH, SIDE, Network, load_network, processed, uncropped
from .pretrained import Pretrained
from .recordings import Features
from .tasks import Progress
from .video import Span, VideoTransformer
from .windows import batches


class PretrainedVideo(Pretrained, VideoTransformer):
    """Base of the video features that a Hugging Face model makes."""

    _extra = "images"

    def check_installed(self) -> None:
        for module in ("av", "cv2", "PIL"):
            require(module, "images")
        self._network()

    def fit(self, paths: Sequence[PathLike], y: None = None, *, executor: Executor | None = None) -> Self:
        """Note which weights the name stands for. The model is already trained."""
        return self._pin_weights()

    def transform(
        self, paths: Sequence[PathLike], executor: Executor | None = None, progress: Progress | None = None
    ) -> list[Features]:
        # So that the cache and every worker go by the same weights, wherever they run.
        pinned = copy(self)
        pinned.weights_ = self._weights()
        return VideoTransformer.transform(pinned, paths, executor, progress)

    def _network(self) -> Network:
        return load_network(self._weights(), self.device)


@dataclass(eq=False, repr=False)
class ImageModel(PretrainedVideo):
    """Signed square roots of the mean last-layer activations of a Hugging Face image model.

    Parameters
    ----------
    name : str
        A model on the hub, or a folder.
    crop : bool
        Let the model's own processor trim the picture's borders, as most do. By default it sees them.
    window, step, sound, device, cache
        As in :class:`MotionHistograms`.
    """

    _interval = 0.3
    _area = SIDE * SIDE

    name: str = "facebook/dinov2-small"
    _: KW_ONLY
    crop: bool = False

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = VideoTransformer._parameter_constraints | {
        "crop": ["boolean"],
    }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        # Version 1 of the format does not say, and its features were always cropped.
        return super().from_state({"crop": True} | state)

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        processor, model = self._network()
        # Of a model of both images and text, such as CLIP, take the half that sees.
        model = getattr(model, "vision_model", model)
        prepare = partial(processed, processor) if self.crop else uncropped(processor)
        for batch in batches(pictures, BATCH):
            pixels = prepare([picture.image for picture in batch])
            with inference_on(self.device, "images"):
                hidden = model(pixel_values=pixels.to(self.device, model.dtype)).last_hidden_state
                # Convolutional networks give (batch, channels, y, x), transformers (batch, tokens, channels).
                vectors = hidden.mean(dim=(2, 3) if hidden.ndim == 4 else 1).float().cpu().numpy()
            for picture, vector in zip(batch, vectors, strict=True):
                yield picture.start, picture.stop, vector

    def _finish(self, means: np.ndarray) -> np.ndarray:
        # Tames the heavy tails of rectified activations.
        return np.sign(means) * np.sqrt(np.abs(means))
