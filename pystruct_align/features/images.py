"""Features from a pretrained image model."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np

from ..extras import require
from .base import loading_model
from .container import PathLike
from .decoding import Picture
from .video import Span, VideoTransformer

_BATCH = 4
_SIDE = 256
_loading = Lock()


class ImageModel(VideoTransformer):
    """Signed square roots of the mean last-layer activations of a Hugging Face image model.

    Parameters
    ----------
    name : str
        A model on the hub, or a folder.
    window, step, device, cache
        As in :class:`MotionHistograms`.
    """

    _interval = 0.3
    _area = _SIDE * _SIDE

    def __init__(
        self,
        name: str = "facebook/dinov2-small",
        *,
        window: float | None = None,
        step: float = 0.2,
        device: str = "cpu",
        cache: PathLike | None = None,
    ) -> None:
        super().__init__(window=window, step=step, device=device, cache=cache)
        self.name = name

    def check_installed(self) -> None:
        for module in ("av", "cv2", "torch", "PIL", "transformers"):
            require(module, "images")
        self._model()

    def _model(self) -> tuple[Any, Any]:
        with _loading:
            return _load(self.name, self.device)

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        cv2, torch = require("cv2", "images"), require("torch", "images")
        processor, model = self._model()
        while batch := list(islice(pictures, _BATCH)):
            # Squeezed square, or the processor would crop away the sides of a wide picture.
            images = [cv2.resize(picture.image, (_SIDE, _SIDE)) for picture in batch]
            pixels = processor(images=images, return_tensors="pt")["pixel_values"]
            with torch.inference_mode():
                hidden = model(pixel_values=pixels.to(self.device, model.dtype)).last_hidden_state
                # Convolutional networks give (batch, channels, y, x), transformers (batch, tokens, channels).
                vectors = hidden.mean(dim=(2, 3) if hidden.ndim == 4 else 1).float().cpu().numpy()
            for picture, vector in zip(batch, vectors, strict=True):
                yield picture.start, picture.stop, vector

    def _finish(self, mean: np.ndarray) -> np.ndarray:
        # Tames the heavy tails of rectified activations.
        return np.sign(mean) * np.sqrt(np.abs(mean))


@lru_cache(maxsize=1)
def _load(name: str, device: str) -> tuple[Any, Any]:
    torch, transformers = require("torch", "images"), require("transformers", "images")
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f'PyTorch cannot use the device {device!r} here. Name another, such as "cpu".'
        ) from error
    with loading_model(name):
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
    # Of a model of both images and text, such as CLIP, take the half that sees.
    return processor, getattr(model, "vision_model", model).to(device).eval()
