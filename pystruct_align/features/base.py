"""What transformers share: the installation check, saving as plain values, and loading a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, TransformerMixin

# These describe a machine, not the features.
_NOT_SAVED = ("cache", "device")


class Transformer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer whose state can be stored without pickle."""

    #: Attributes set by ``fit``: JSON values or numeric arrays.
    _learned: ClassVar[tuple[str, ...]] = ()

    def check_installed(self) -> None:
        """Raise ImportError or ValueError, with the cure, if something needed is missing."""

    def get_state(self) -> dict[str, Any]:
        """Return the parameters and what was learned, as JSON values and numeric arrays."""
        params = {name: value for name, value in self.get_params().items() if name not in _NOT_SAVED}
        return params | {name: getattr(self, name) for name in self._learned}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild a fitted transformer from the result of :meth:`get_state`."""
        for name in _NOT_SAVED:
            if name in state:
                raise ValueError(f"it sets {name!r}, which a saved model never does")
        transformer = cls(**{name: value for name, value in state.items() if name not in cls._learned})
        for name in cls._learned:
            setattr(transformer, name, state[name])
        return transformer


@contextmanager
def loading_model(name: str) -> Iterator[None]:
    """Turn the many ways in which a Hugging Face model can fail to load into one short message."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"Cannot load the model {name!r}: {cause} Check its name and your connection, or name a folder."
        ) from error
