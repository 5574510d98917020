"""What transformers share: the installation check, and saving as plain values."""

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
