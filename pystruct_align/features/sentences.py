"""Pretrained sentence embeddings."""

from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from .devices import check_device, inference_on, memory_of
from .pretrained import Pretrained, announce_download, loading_model, require_safe
from .weights import Weights
from .words import Scripts, all_lines, split_by_script


class SentenceModel(Pretrained):
    """Unit-length embeddings of whole lines, from sentence-transformers.

    Parameters
    ----------
    name : str
        A model on the Hugging Face hub, or a folder.
    device : str
        Where PyTorch runs it, such as "cuda" or "mps".
    """

    _extra = "sentences"
    _publisher = "sentence-transformers"

    def __init__(self, name: str = "sentence-transformers/all-MiniLM-L6-v2", *, device: str = "cpu") -> None:
        self.name = name
        self.device = device

    def check_installed(self) -> None:
        self._model()

    def fit(self, scripts: Scripts, y: None = None) -> Self:
        """Note which weights the name stands for. The model is already trained."""
        return self._pin_weights()

    def transform(self, scripts: Scripts) -> list[np.ndarray]:
        """Return one ``(n_lines, n_dims)`` array for each script."""
        model = self._model()
        with inference_on(self.device, "sentences"):
            vectors = model.encode(all_lines(scripts), normalize_embeddings=True, show_progress_bar=False)
        return split_by_script(vectors, scripts)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def _model(self) -> Any:
        for module in ("sentence_transformers", "transformers", "torch"):
            require_safe(module, "sentences")
        return _load(self._weights(), self.device)


@lru_cache(maxsize=1)
def _load(weights: Weights, device: str) -> Any:
    library = require_safe("sentence_transformers", "sentences")
    # Spelled out, since the model's own settings could otherwise ask for pickles, or for code from the hub.
    no_code = {"weights_only": True, "allow_all_kernels": False}
    check_device(device, "sentences")
    announce_download(weights, "sentences")
    with loading_model(weights.name):
        model = weights.load(
            partial(library.SentenceTransformer, device="cpu", trust_remote_code=False, model_kwargs=no_code)
        )
    with memory_of(device, "sentences"):
        return model.to(device)
