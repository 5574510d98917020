"""Running a network on a GPU or another of PyTorch's devices, with the results that the CPU would give."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any

from ..extras import require

_switching_cudnn = Lock()  # The switch is one for the whole process.
# Only PyTorch's allocator has a class for this. The driver and cuBLAS raise RuntimeError.
_SIGNS_OF_NO_MEMORY = ("out of memory", "ALLOC_FAILED")


def check_device(device: str, extra: str) -> None:
    """Raise ValueError, with the cause or the devices that there are, unless PyTorch can use this one."""
    torch = require("torch", extra)
    try:
        with memory_of(device, extra):
            torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        advice = _advice(torch, device, error)
        raise ValueError(f"PyTorch cannot use the device {device!r} here. {advice}") from error


@contextmanager
def memory_of(device: str, extra: str) -> Iterator[None]:
    """Say which device has run out of memory, and what to do."""
    torch = require("torch", extra)
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or any(s in str(error) for s in _SIGNS_OF_NO_MEMORY):
            raise MemoryError(
                f"The device {device!r} has too little free memory for this model. "
                "Free some, or choose a smaller model or the device cpu."
            ) from error
        raise


@contextmanager
def inference_on(device: str, extra: str) -> Iterator[None]:
    """Run a network without gradients, and in its own precision."""
    torch = require("torch", extra)
    precision = _without_cudnn(torch) if torch.device(device).type == "cuda" else nullcontext()
    with memory_of(device, extra), precision, torch.inference_mode():
        yield


@contextmanager
def _without_cudnn(torch: Any) -> Iterator[None]:
    """cuDNN convolves with three digits (TF32). The switches for that alone differ among releases."""
    with _switching_cudnn:
        was_enabled = torch.backends.cudnn.enabled
        torch.backends.cudnn.enabled = False
        try:
            yield
        finally:
            torch.backends.cudnn.enabled = was_enabled


def _advice(torch: Any, device: str, error: Exception) -> str:
    devices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        devices.append("mps")
    # A GPU is counted even if its driver is too old.
    if device in devices or f"{device}:0" in devices:
        return str(error).strip().partition("\n")[0]
    if len(devices) > 1:
        return f"Choose among {', '.join(devices)}."
    if torch.backends.cuda.is_built():
        return "It finds no GPU. Choose cpu, or check the GPU's driver and CUDA_VISIBLE_DEVICES."
    return f"This build, {torch.__version__}, has no CUDA. Choose cpu, or install a build for your GPU."
