"""Machine code on disk that is never stale, and whose loss costs only time.

numba's own cache looks only at a kernel's file, although the machine code also holds the kernels that it
calls and the constants that it reads. It also writes its index before the code, so that after a failed write
the index can name old code.
"""

import hashlib
import pickle
import secrets
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

_SEAL_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    """numba's cache, with :class:`_SealedFiles` as its storage."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)
        self._cache_file = _SealedFiles(kernel, Path(self.cache_path))

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _SealedFiles:
    """A file for each signature, which starts with a hash of its content and of what that was made from."""

    def __init__(self, kernel: Any, folder: Path) -> None:
        self._kernel = kernel
        self._folder = folder

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        payload = content[_SEAL_BYTES:]
        return pickle.loads(payload) if content.startswith(self._seal(payload)) else None

    def save(self, key: Any, data: Any) -> None:
        payload = dumps(data)
        partial = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            partial.write_bytes(self._seal(payload) + payload)
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)

    def flush(self) -> None:
        """Nothing has to go, since stale files are never loaded."""

    def _path(self, key: Any) -> Path:
        """numba's key holds the signature and the kind of processor."""
        identity = self._kernel.__qualname__, sys.implementation.cache_tag, key
        variant = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
        return self._folder / f"{self._kernel.__module__}.{self._kernel.__name__}.{variant}.nbc"

    def _seal(self, payload: bytes) -> bytes:
        # Not at import, when the names that a kernel uses may not be defined yet.
        sources = [numba.__version__, np.__version__, *_describe(self._kernel, set())]
        return hashlib.sha256(repr(sources).encode() + payload).digest()


def _describe(value: Any, seen: set[FunctionType]) -> Iterator[Any]:
    """Everything about a value that can reach machine code, as values with the same repr in each process."""
    if is_jitted(value):
        yield from _describe(value.targetoptions, seen)
        yield from _describe_function(value.py_func, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, dict):
        yield from _describe(tuple(value.items()), seen)
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for entry in value:
            yield from _describe(entry, seen)
    elif isinstance(value, ModuleType) or callable(value):
        yield getattr(value, "__name__", None), getattr(value, "_fields", None)
    else:
        yield value


def _describe_function(function: Any, seen: set[FunctionType]) -> Iterator[Any]:
    yield function.__module__, function.__qualname__
    if function in seen:
        return
    seen.add(function)
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield from _describe((function.__code__, function.__defaults__, enclosed), seen)
    names = _names(function.__code__)
    package = function.__module__.partition(".")[0]
    namespaces = [function.__globals__]
    for namespace in namespaces:
        used = {name: namespace[name] for name in names if name in namespace}
        yield from _describe(used, seen)
        # A name may also be reached through a module, as in ``config.LIMIT``.
        for value in used.values():
            is_ours = isinstance(value, ModuleType) and value.__name__.partition(".")[0] == package
            if is_ours and not any(vars(value) is known for known in namespaces):
                namespaces.append(vars(value))


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that the code names, also in its comprehensions and inner functions."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for part in inner for name in _names(part))]
