"""Image-text models, held against what Transformers itself computes."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from pystruct_align.cli import main
from pystruct_align.features import (
    DownloadNote,
    ImageModel,
    ImageTextModel,
    MotionHistograms,
    video_transformer,
)
from pystruct_align.features.pretrained import announce_download
from pystruct_align.io import read_cues

pytestmark = pytest.mark.heavy

SIGLIP = "google/siglip-base-patch16-224"
TITLES = ["Bananas", "The moon", "Railways"]


def slide(title):
    image = np.full((180, 320, 3), 255, np.uint8)
    return cv2.putText(image, title, (20, 100), cv2.FONT_HERSHEY_SIMPLEX, 1.6, (0, 0, 0), 4)


@pytest.fixture
def lecture(write_video):
    lengths = [53, 121, 77]
    return write_video("a.mp4", [slide(t) for t, n in zip(TITLES, lengths, strict=True) for _ in range(n)])


def test_scores_are_the_models_cosines_of_one_picture_a_slide(lecture, tmp_path):
    import torch
    import transformers

    fitted = video_transformer(f"model:{SIGLIP}", cache=tmp_path / "cache").fit([lecture])
    restored = ImageTextModel.from_state(json.loads(json.dumps(fitted.get_state())))
    (features,) = fitted.transform([lecture])
    (scores,) = restored.evidence([features], [TITLES])
    changes = np.flatnonzero(np.abs(np.diff(scores, axis=0)).max(axis=1) > 1e-4) + 1
    assert features.edges[changes] == pytest.approx([53 / 25, 174 / 25])
    (motion,) = MotionHistograms().transform([lecture])
    assert np.array_equal(np.asarray(features.frames)[:, :-768], motion.frames)

    processor = transformers.AutoProcessor.from_pretrained(SIGLIP)
    inputs = processor(
        text=TITLES, images=list(map(slide, TITLES)), padding="max_length", return_tensors="pt"
    )
    with torch.inference_mode():
        output = fitted._network().model(**inputs)
    expected = (output.image_embeds @ output.text_embeds.T).numpy()
    assert scores[[0, *changes]] == pytest.approx(expected, abs=0.01)


def test_the_command_aligns_one_video_by_reading_and_saves_the_model(lecture, monkeypatch):
    monkeypatch.chdir(lecture.parent)
    Path("a.txt").write_text("\n".join(TITLES[1:]))  # The first slide is left out, which only reading tells.
    for options in (f"-o out --video model:{SIGLIP} --save-model a.model", "-o again --model a.model"):
        result = CliRunner().invoke(main, f"align a.mp4 {options}", catch_exceptions=False)
        assert result.exit_code == 0, result.output
        times = [time for cue in read_cues(f"{options.split()[1]}/a.srt") for time in cue.times]
        assert times == pytest.approx(np.array([53, 174, 174, 251]) / 25)


def test_a_model_that_cannot_read_gives_no_scores():
    features = video_transformer("model:facebook/dinov2-small")
    assert type(features) is ImageModel
    assert features.evidence([], []) is None


def test_the_network_and_both_its_inputs_go_to_the_device(lecture, monkeypatch):
    """PyTorch's "meta" device stands in for a GPU. It holds no numbers, so the results are made up."""
    import torch

    features = ImageTextModel(SIGLIP, device="meta")
    model = features._network().model
    devices = {parameter.device.type for parameter in model.parameters()}
    given = []

    def tower(**inputs):
        given.extend((name, tensor.device.type) for name, tensor in inputs.items())
        return SimpleNamespace(pooler_output=torch.ones(len(next(iter(inputs.values()))), 8))

    monkeypatch.setattr(model, "get_image_features", tower)
    monkeypatch.setattr(model, "get_text_features", tower)
    features.evidence(features.transform([lecture]), [TITLES])
    assert devices == {"meta"}
    assert set(given) == {("pixel_values", "meta"), ("input_ids", "meta")}


def test_only_a_first_run_says_what_it_downloads(monkeypatch, tmp_path, recwarn):
    from huggingface_hub import constants

    features = ImageTextModel(SIGLIP)
    features.check_installed()
    recwarn.clear()
    announce_download(features._weights(), "images")
    assert not recwarn.list
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.warns(DownloadNote, match=rf"{SIGLIP} \(813 MB\) .* to {re.escape(str(tmp_path))}"):
        announce_download(features._weights(), "images")
