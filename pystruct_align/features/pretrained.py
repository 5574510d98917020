"""What features from Hugging Face models share: keeping to one set of weights, and loading them safely."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, ClassVar, Self

from ..extras import require
from .base import Transformer
from .weights import HubWeights, Weights, find_weights, weights_from_state

# Earlier releases can be made to run a model's own code, whatever ``trust_remote_code`` says.
_FIRST_SAFE = {"sentence_transformers": (6, 0), "transformers": (5, 5), "torch": (2, 6)}
_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


class DownloadNote(UserWarning):
    """Says which pretrained model is about to be downloaded, how large it is and where it goes."""


class Pretrained(Transformer):
    """Features from the model called ``name``. Once fitted or saved, they keep to the same weights."""

    name: str
    device: str
    #: The extra that installs what the model needs.
    _extra: ClassVar[str]
    #: Whose model a name without a slash is, if they have one of that name.
    _publisher: ClassVar[str | None] = None

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"weights": asdict(self._fitted_weights() or self._current_weights())}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        transformer = super().from_state({key: value for key, value in state.items() if key != "weights"})
        if "weights" in state:  # Version 1 of the format has only the name.
            transformer.weights_ = weights_from_state(state["weights"])
        return transformer

    def _pin_weights(self) -> Self:
        self.weights_: Weights = self._current_weights()
        return self

    def _weights(self) -> Weights:
        """The weights to load."""
        fitted = self._fitted_weights()
        return self._current_weights() if fitted is None else fitted.found_again()

    def _fitted_weights(self) -> Weights | None:
        is_fitted = hasattr(self, "weights_") and self.weights_.name == os.fspath(self.name)
        return self.weights_ if is_fitted else None

    def _current_weights(self) -> Weights:
        with loading_model(self.name):
            return find_weights(os.fspath(self.name), self._extra, self._publisher)


def announce_download(weights: Weights, extra: str) -> None:
    """Say what loading these weights is about to download, if anything."""
    if not isinstance(weights, HubWeights):
        return
    hub = require("huggingface_hub", extra)
    repository, revision = weights.repository, weights.revision
    if any(
        isinstance(hub.try_to_load_from_cache(repository, f, revision=revision), str) for f in _WEIGHT_FILES
    ):
        return
    size = ""
    with suppress(Exception):  # Weights in other files have no size here, and the download says what fails.
        n_bytes = hub.get_hf_file_metadata(
            hub.hf_hub_url(repository, _WEIGHT_FILES[0], revision=revision)
        ).size
        size = f" ({n_bytes / 1e6:,.0f} MB)"
    warnings.warn(
        f"downloading {repository}{size} from the Hugging Face hub to {hub.constants.HF_HUB_CACHE}, once.",
        DownloadNote,
        stacklevel=2,
    )


def require_safe(module: str, extra: str) -> Any:
    """Import a library that reads models, unless it is too old to be trusted with a stranger's."""
    library = require(module, extra)
    major, minor = _FIRST_SAFE[module]
    if tuple(map(int, library.__version__.split(".")[:2])) < (major, minor):
        raise ImportError(
            f"{module} {library.__version__} can run code that comes with a model, so this needs "
            f'{major}.{minor} or later. In your clone of pystruct_align, run: pip install ".[{extra}]"'
        )
    return library


@contextmanager
def loading_model(name: str) -> Iterator[None]:
    """Turn the many ways in which a Hugging Face model can fail to load into one short message."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Damaged weights raise the errors of safetensors, pickle or PyTorch.
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"Cannot load the model {name!r}: {cause} Check its name and your connection, or name a folder."
        ) from error
