"""Features from a pretrained image model."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from copy import copy
from functools import lru_cache, partial
from itertools import islice
from threading import Lock
from typing import Any, Self

import numpy as np

from ..extras import require
from .container import PathLike
from .decoding import Picture
from .pretrained import Pretrained, loading_model, require_safe
from .recordings import Features
from .tasks import Progress
from .video import Span, VideoTransformer
from .weights import Weights

#: From RGB images to a network's input, a tensor of shape (n_images, n_channels, height, width).
Preparation = Callable[[list[np.ndarray]], Any]

_BATCH = 4
_SIDE = 256
_loading = Lock()


class ImageModel(Pretrained, VideoTransformer):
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

    _extra = "images"
    _interval = 0.3
    _area = _SIDE * _SIDE

    def __init__(
        self,
        name: str = "facebook/dinov2-small",
        *,
        crop: bool = False,
        window: float | None = None,
        step: float = 0.2,
        sound: bool = False,
        device: str = "cpu",
        cache: PathLike | None = None,
    ) -> None:
        super().__init__(window=window, step=step, sound=sound, device=device, cache=cache)
        self.name = name
        self.crop = crop

    def check_installed(self) -> None:
        for module in ("av", "cv2", "PIL"):
            require(module, "images")
        self._model()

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

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        # Version 1 of the format does not say, and its features were always cropped.
        return super().from_state({"crop": True} | state)

    def _model(self) -> tuple[Any, Any]:
        for module in ("torch", "transformers"):
            require_safe(module, "images")
        with _loading:
            return _load(self._weights(), self.device)

    def _describe(self, pictures: Iterator[Picture]) -> Iterator[Span]:
        torch = require("torch", "images")
        processor, model = self._model()
        prepare = partial(_processed, processor) if self.crop else _uncropped(processor)
        while batch := list(islice(pictures, _BATCH)):
            pixels = prepare([picture.image for picture in batch])
            with torch.inference_mode():
                hidden = model(pixel_values=pixels.to(self.device, model.dtype)).last_hidden_state
                # Convolutional networks give (batch, channels, y, x), transformers (batch, tokens, channels).
                vectors = hidden.mean(dim=(2, 3) if hidden.ndim == 4 else 1).float().cpu().numpy()
            for picture, vector in zip(batch, vectors, strict=True):
                yield picture.start, picture.stop, vector

    def _finish(self, means: np.ndarray) -> np.ndarray:
        # Tames the heavy tails of rectified activations.
        return np.sign(means) * np.sqrt(np.abs(means))


def _processed(processor: Any, images: list[np.ndarray]) -> Any:
    """Images squeezed square, so that the processor's crop takes no more from the sides than from the top."""
    squares = [require("cv2", "images").resize(image, (_SIDE, _SIDE)) for image in images]
    return processor(images=squares, return_tensors="pt")["pixel_values"]


def _uncropped(processor: Any) -> Preparation:
    """Give whole images the size and the colour values that the processor would.

    Each kind of processor crops under another setting, so the two are read off plain images instead.
    """
    cv2, torch = require("cv2", "images"), require("torch", "images")
    colours = np.array([[[[0, 0, 0]]], [[[255, 0, 0]]], [[[0, 255, 0]]], [[[0, 0, 255]]]], np.uint8)
    plain = _processed(processor, list(colours))
    height, width = plain.shape[2:]
    centres = plain[:, :, height // 2, width // 2]
    black = centres[0]
    per_level = (centres[1:] - black) / 255

    def prepare(images: list[np.ndarray]) -> Any:
        resized = np.array([cv2.resize(image, (width, height)) for image in images], np.float32)
        return (torch.from_numpy(resized) @ per_level + black).permute(0, 3, 1, 2).contiguous()

    return prepare


@lru_cache(maxsize=1)
def _load(weights: Weights, device: str) -> tuple[Any, Any]:
    torch, transformers = require("torch", "images"), require("transformers", "images")
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f'PyTorch cannot use the device {device!r} here. Name another, such as "cpu".'
        ) from error
    name, revision = weights.source
    options = {"revision": revision, "trust_remote_code": False}
    with loading_model(weights.name):
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        model = transformers.AutoModel.from_pretrained(name, **options)
    # Of a model of both images and text, such as CLIP, take the half that sees.
    return processor, getattr(model, "vision_model", model).to(device).eval()
