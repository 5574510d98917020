"""Running a network on a GPU or another of PyTorch's devices, with the results that the CPU would give."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any

from ..extras import require

_switching_cudnn = Lock()  # The switch is one for the whole process.


def check_device(device: str, extra: str) -> None:
    """Raise ValueError, with the devices that there are, unless PyTorch can use this one."""
    torch = require("torch", extra)
    try:
        torch.zeros(1, device=device)
    except torch.OutOfMemoryError as error:
        raise _too_full(device) from error
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"PyTorch cannot use the device {device!r} here. {_advice(torch)}") from error


@contextmanager
def memory_of(device: str, extra: str) -> Iterator[None]:
    """Say which device has run out of memory, and what to do."""
    try:
        yield
    except require("torch", extra).OutOfMemoryError as error:
        raise _too_full(device) from error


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


def _advice(torch: Any) -> str:
    devices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        devices.append("mps")
    if len(devices) > 1:
        return f"Choose among {', '.join(devices)}."
    if torch.backends.cuda.is_built():
        return "It finds no GPU. Choose cpu, or check the GPU's driver and CUDA_VISIBLE_DEVICES."
    return f"This build, {torch.__version__}, has no CUDA. Choose cpu, or install a build for your GPU."


def _too_full(device: str) -> MemoryError:
    return MemoryError(
        f"The device {device!r} has too little free memory for this model. "
        "Free some, or choose a smaller model or the device cpu."
    )
