"""Loading a Hugging Face model that sees, and preparing pictures for it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ..extras import require
from .devices import check_device, memory_of
from .pretrained import announce_download, loading_model, require_safe
from .weights import Weights

#: From RGB images to a network's input, a tensor of shape (n_images, n_channels, height, width).
Preparation = Callable[[list[np.ndarray]], Any]

#: Pictures are read at about the square of this, and given to a network so many at a time.
SIDE = 256
BATCH = 4
_loading = Lock()


class Network(NamedTuple):
    processor: Any
    model: Any


def load_network(weights: Weights, device: str) -> Network:
    """The model on that device. It is loaded once, however many threads ask for it."""
    for module in ("torch", "transformers"):
        require_safe(module, "images")
    with _loading:
        return _load(weights, device)


@lru_cache(maxsize=1)
def load_tokenizer(weights: Weights) -> Any:
    # SigLIP's needs these two, and the library's own message would not name the extra.
    for module in ("sentencepiece", "google.protobuf"):
        require(module, "images")
    return _from_pretrained("AutoTokenizer", weights)


@lru_cache(maxsize=1)
def reads_text(weights: Weights) -> bool:
    """Whether the model puts pictures and sentences into one space. Needs only its settings."""
    models = require_safe("transformers", "images").MODEL_MAPPING
    model = models.get(type(_from_pretrained("AutoConfig", weights)), None)
    return hasattr(model, "get_image_features") and hasattr(model, "get_text_features")


def processed(processor: Any, images: list[np.ndarray]) -> Any:
    """Images squeezed square, so that the processor's crop takes no more from the sides than from the top."""
    squares = [require("cv2", "images").resize(image, (SIDE, SIDE)) for image in images]
    return processor(images=squares, return_tensors="pt")["pixel_values"]


def uncropped(processor: Any) -> Preparation:
    """Give whole images the size and the colour values that the processor would.

    Each kind of processor crops under another setting, so the two are read off plain images instead.
    """
    cv2, torch = require("cv2", "images"), require("torch", "images")
    colours = np.array([[[[0, 0, 0]]], [[[255, 0, 0]]], [[[0, 255, 0]]], [[[0, 0, 255]]]], np.uint8)
    plain = processed(processor, list(colours))
    height, width = plain.shape[2:]
    centres = plain[:, :, height // 2, width // 2]
    black = centres[0]
    per_level = (centres[1:] - black) / 255

    def prepare(images: list[np.ndarray]) -> Any:
        resized = np.array([cv2.resize(image, (width, height)) for image in images], np.float32)
        return (torch.from_numpy(resized) @ per_level + black).permute(0, 3, 1, 2).contiguous()

    return prepare


@lru_cache(maxsize=1)
def _load(weights: Weights, device: str) -> Network:
    check_device(device, "images")
    processor = _from_pretrained("AutoImageProcessor", weights)
    announce_download(weights, "images")
    model = _from_pretrained("AutoModel", weights)
    with memory_of(device, "images"):
        return Network(processor, model.to(device).eval())


def _from_pretrained(loader: str, weights: Weights) -> Any:
    library = require_safe("transformers", "images")
    with loading_model(weights.name), _without_remarks_on_settings():
        return weights.load(partial(getattr(library, loader).from_pretrained, trust_remote_code=False))


@contextmanager
def _without_remarks_on_settings() -> Iterator[None]:
    """Transformers finds fault with its own defaults for SigLIP, about which a user can do nothing."""
    logger = logging.getLogger("transformers.configuration_utils")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
