"""Pretrained sentence embeddings."""

from functools import lru_cache
from typing import Any, Self

import numpy as np

from ..extras import require
from .base import Transformer, loading_model
from .words import Scripts, all_lines, split_by_script


class SentenceModel(Transformer):
    """Unit-length embeddings of whole lines, from sentence-transformers.

    Parameters
    ----------
    name : str
        A model on the Hugging Face hub, or a folder.
    """

    def __init__(self, name: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
        self.name = name

    def check_installed(self) -> None:
        _load(self.name)

    def fit(self, scripts: Scripts, y: None = None) -> Self:
        """Do nothing: the model is already trained."""
        return self

    def transform(self, scripts: Scripts) -> list[np.ndarray]:
        """Return one ``(n_lines, n_dims)`` array for each script."""
        vectors = _load(self.name).encode(
            all_lines(scripts), normalize_embeddings=True, show_progress_bar=False
        )
        return split_by_script(vectors, scripts)

    def __sklearn_is_fitted__(self) -> bool:
        return True


@lru_cache(maxsize=1)
def _load(name: str) -> Any:
    library = require("sentence_transformers", "sentences")
    with loading_model(name):
        return library.SentenceTransformer(name, trust_remote_code=False)
