"""Import of optional dependencies, with the install command when one is missing."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import ``module``, which the named extra (or ``"pystruct"``, the recipe) installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        target = ". ./recipes/pystruct" if extra == "pystruct" else f'".[{extra}]"'
        raise ImportError(
            f"This needs {error.name or module}, which is not installed. "
            f"In your clone of pystruct_align, run: pip install {target}"
        ) from error
