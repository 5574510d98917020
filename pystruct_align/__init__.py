"""Find when each line of an ordered script happens in a recording."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that the command line answers --help without importing numba.
_HOMES = {
    "Aligner": "aligner",
    "DiscriminativeClustering": "clustering",
    "OrderedAssignmentModel": "model",
    "best_path": "oracle",
}
__all__ = ["Aligner", "DiscriminativeClustering", "OrderedAssignmentModel", "best_path"]

if TYPE_CHECKING:
    from .aligner import Aligner
    from .clustering import DiscriminativeClustering
    from .model import OrderedAssignmentModel
    from .oracle import best_path


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in {"baselines", "datasets", "metrics"}:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
