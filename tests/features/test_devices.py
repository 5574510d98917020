"""The option ``device``, as far as it can be checked without a GPU. See also ``test_pretrained.py``."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner

from pystruct_align.cli import main
from pystruct_align.features.devices import check_device, inference_on


@pytest.mark.parametrize(("device", "is_noted"), [("cuda", True), ("cpu", False)])
def test_the_command_says_if_nothing_runs_on_the_device(tmp_path, monkeypatch, device, is_noted):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.repeat(np.eye(2), 20, axis=0))
    Path("a.txt").write_text("chop the onion\nstir the pot")
    result = CliRunner().invoke(main, f"align a.npy -o out --fps 5 --device {device}")
    assert result.exit_code == 0, result.output
    assert ("has no effect" in result.stderr) == is_noted


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("n_gpus", "has_cuda", "advice"),
    [(2, True, "among cpu, cuda:0, cuda:1"), (0, True, "finds no GPU"), (0, False, "has no CUDA")],
)
def test_an_unusable_device_is_refused_with_what_to_do(monkeypatch, n_gpus, has_cuda, advice):
    monkeypatch.setattr("torch.cuda.device_count", lambda: n_gpus)
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: has_cuda)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    with pytest.raises(ValueError, match=f"'cdua'.*{advice}"):
        check_device("cdua", "images")


@pytest.mark.heavy
def test_a_full_device_is_named_and_cudnn_is_left_as_it_was():
    import torch

    with pytest.raises(MemoryError, match="'cuda:0' has too little"), inference_on("cuda:0", "images"):
        assert not torch.backends.cudnn.enabled
        raise torch.OutOfMemoryError
    assert torch.backends.cudnn.enabled


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("cause", "error", "message"),
    [
        ("CUDA error: out of memory", MemoryError, "too little free memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED", MemoryError, "too little free memory"),
        ("The NVIDIA driver is too old.\nHints for debugging", ValueError, "driver is too old.$"),
    ],
)
def test_a_gpu_that_is_there_but_fails_is_refused_with_the_cause(monkeypatch, cause, error, message):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("torch.zeros", Mock(side_effect=RuntimeError(cause)))
    with pytest.raises(error, match=message):
        check_device("cuda", "images")
