"""Pretrained models: which weights are used, what they see, and that none of their code runs."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from pystruct_align.cli import main
from pystruct_align.features import ImageModel, SentenceModel, weights
from pystruct_align.features.decoding import read_pictures

LINES = [["chop the onion", "stir the pot"]]
HUB_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def saved_and_loaded(transformer):
    return type(transformer).from_state(json.loads(json.dumps(transformer.get_state())))


def rows(transformer, path):
    return np.array(transformer.transform([path])[0].frames)


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def save_image_model(folder, seed=0, kind="Bit"):
    """A tiny network, with one of the two usual kinds of processor that crop."""
    import torch
    import transformers

    torch.manual_seed(seed)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    transformers.ResNetModel(config).save_pretrained(folder)
    sizes = {
        "Bit": {"size": {"shortest_edge": 80}, "crop_size": {"height": 64, "width": 64}},
        "ConvNext": {"size": {"shortest_edge": 64}, "crop_pct": 0.8},
    }
    settings = {"image_processor_type": f"{kind}ImageProcessor", **sizes[kind]}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)


def save_sentence_model(folder, seed=0):
    import torch
    import transformers
    from sentence_transformers import SentenceTransformer

    torch.manual_seed(seed)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "chop", "the", "onion", "stir", "pot"]
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)
    transformers.BertTokenizer({word: row for row, word in enumerate(words)}).save_pretrained(folder)
    SentenceTransformer(str(folder)).save(str(folder), create_model_card=False)
    return str(folder)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("model.safetensors", True),
        ("vocab.txt", True),
        ("1_Pooling/config.json", True),
        ("README.md", False),
        ("checkpoint-5/model.safetensors", False),
    ],
)
def test_only_the_files_of_the_model_tell_one_from_another(tmp_path, name, counts):
    (tmp_path / "modules.json").write_text('[{"path": ""}, {"path": "1_Pooling"}]')
    (tmp_path / name).parent.mkdir(exist_ok=True)
    states = []
    for content in ("one", "another"):
        (tmp_path / name).write_text(content)
        states.append(SentenceModel(str(tmp_path)).get_state())
    assert (states[0] != states[1]) == counts


@pytest.mark.parametrize(
    "record",
    [
        {"name": "a/b", "repository": "a/b", "revision": "../../elsewhere"},
        {"name": "a/b", "repository": "a/b", "revision": "0" * 40, "trust_remote_code": "yes"},
        {"name": "a", "folder": 3, "sha256": "0"},
    ],
)
def test_a_saved_state_holds_nothing_but_the_place_of_the_weights(record):
    with pytest.raises((ValueError, TypeError), match=r"not a commit|trust_remote_code|not text"):
        SentenceModel.from_state({"name": record["name"], "weights": record})


@pytest.mark.parametrize(
    ("module", "version"),
    [("sentence_transformers", "5.7.0"), ("transformers", "5.2.1"), ("torch", "2.5.1+cpu")],
)
def test_libraries_that_run_a_models_code_are_refused(monkeypatch, module, version):
    for name in ("sentence_transformers", "transformers", "torch"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__version__="10.0.0"))
    sys.modules[module].__version__ = version
    with pytest.raises(ImportError, match=rf"{module} {version[:3]}.* can run code .*\[sentences\]"):
        SentenceModel.from_state({"name": "folder"}).transform(LINES)


@pytest.mark.heavy
def test_a_folders_own_module_is_not_run(tmp_path):
    folder = Path(save_sentence_model(tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Module: ...")
    edit_json(folder / "modules.json", lambda modules: modules[1].update(type="own.Module"))
    with pytest.raises(ValueError, match="Cannot load the model"):
        SentenceModel.from_state({"name": str(folder)}).transform(LINES)
    assert not (tmp_path / "ran").exists()


@pytest.mark.heavy
@pytest.mark.parametrize("section", ["model_args", "model_kwargs"])
def test_a_folder_cannot_ask_for_its_pickle_to_be_run(tmp_path, section):
    import torch

    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    folder = Path(save_sentence_model(tmp_path / "model"))
    (folder / "model.safetensors").unlink()
    torch.save({"weight": Marker()}, folder / "pytorch_model.bin")
    edit_json(folder / "config.json", lambda config: config.pop("dtype"))  # It is then read off the pickle.
    wish = {section: {"weights_only": False}}
    edit_json(folder / "sentence_bert_config.json", lambda settings: settings.update(wish))
    with pytest.raises(ValueError, match="Cannot load the model"):
        SentenceModel(str(folder)).transform(LINES)
    assert not (tmp_path / "ran").exists()


@pytest.mark.heavy
def test_a_relative_folder_is_found_again_and_never_mistaken(tmp_path, monkeypatch):
    here, there = tmp_path / "here", tmp_path / "there"
    save_sentence_model(here / "model", seed=0)
    save_sentence_model(there / "model", seed=1)
    monkeypatch.chdir(here)
    fitted = SentenceModel("model").fit(LINES)
    expected = fitted.transform(LINES)

    monkeypatch.chdir(there)
    assert not np.allclose(SentenceModel("model").transform(LINES), expected)
    assert np.array_equal(saved_and_loaded(fitted).transform(LINES), expected)
    here.rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="there/model: the pretrained model here has changed"):
        saved_and_loaded(fitted).transform(LINES)
    shutil.rmtree(there / "model")
    with pytest.raises(ValueError, match="here/model: no such folder"):
        saved_and_loaded(fitted).transform(LINES)
    monkeypatch.chdir(tmp_path / "moved")
    assert np.array_equal(saved_and_loaded(fitted).transform(LINES), expected)


@pytest.mark.heavy
@pytest.mark.parametrize("name", [HUB_MODEL, HUB_MODEL.partition("/")[2]])
def test_a_saved_model_keeps_to_its_commit_on_the_hub(tmp_path, monkeypatch, name):
    import sentence_transformers
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    commit = get_hf_file_metadata(hf_hub_url(HUB_MODEL, "config.json")).commit_hash
    state = SentenceModel(name).fit(LINES).get_state()
    assert state["weights"] == {"name": name, "repository": HUB_MODEL, "revision": commit}
    library = sentence_transformers.SentenceTransformer(HUB_MODEL)
    expected = library.encode(LINES[0], normalize_embeddings=True)

    monkeypatch.setattr(weights, "_latest_commit", lambda *_: (HUB_MODEL, "1" * 40))  # The hub has moved on.
    assert SentenceModel.from_state(state).transform(LINES)[0] == pytest.approx(expected, abs=1e-6)
    with pytest.raises(ValueError, match="Cannot load the model"):
        SentenceModel(name).transform(LINES)

    monkeypatch.chdir(tmp_path)
    Path(HUB_MODEL).mkdir(parents=True)
    with pytest.raises(ValueError, match="in place of the hub's"):
        SentenceModel.from_state(state).transform(LINES)


@pytest.mark.heavy
def test_new_weights_give_new_features_and_are_refused_after_a_fit(write_video, pan, tmp_path):
    path = write_video("a.mp4", pan(10))
    folder = save_image_model(tmp_path / "model", seed=0)
    cached = ImageModel(folder, cache=tmp_path / "cache")
    before, saved = rows(cached, path), saved_and_loaded(cached)
    assert np.array_equal(rows(saved, path), before)
    save_image_model(folder, seed=1)
    assert not np.allclose(rows(cached, path), before)
    assert np.array_equal(rows(cached, path), rows(ImageModel(folder), path))
    with pytest.raises(ValueError, match="has changed since the features were fitted"):
        rows(saved, path)
    assert np.array_equal(rows(saved.fit([path]), path), rows(cached, path))


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["Bit", "ConvNext"])
def test_image_models_see_the_whole_picture_unless_they_were_saved_cropped(write_video, pan, tmp_path, kind):
    import torch
    import transformers

    folder = save_image_model(tmp_path / "model", kind=kind)
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    network = transformers.AutoModel.from_pretrained(folder).eval()

    def features(image, **options):
        with torch.inference_mode():
            hidden = network(**processor(images=[image], return_tensors="pt", **options)).last_hidden_state
        return hidden.mean(dim=(2, 3)).sqrt().numpy()

    (image,) = pan(1, size=(320, 180))
    bordered = image.copy()
    bordered[:, :16] = bordered[:, -16:] = 255
    plain, marked = (
        write_video(name, [picture], codec="rawvideo")
        for name, picture in [("a.avi", image), ("b.avi", bordered)]
    )
    (seen,) = (picture.image for picture in read_pictures(plain, interval=1, area=256 * 256))

    whole = saved_and_loaded(ImageModel(folder))
    expected = features(cv2.resize(seen, (64, 64)), do_resize=False, do_center_crop=False)
    assert rows(whole, plain) == pytest.approx(expected, abs=1e-4)
    assert rows(whole, marked) != pytest.approx(expected, abs=1e-2)

    version_1 = ImageModel.from_state({"name": folder, "window": None, "step": 0.2})
    for cropped in (version_1, saved_and_loaded(version_1)):
        assert rows(cropped, plain) == pytest.approx(features(cv2.resize(seen, (256, 256))), abs=1e-6)
        assert rows(cropped, marked) == pytest.approx(rows(cropped, plain), abs=1e-4)


@pytest.mark.heavy
def test_a_sentence_model_runs_where_it_is_told_and_does_not_save_that(tmp_path):
    folder = save_sentence_model(tmp_path)
    elsewhere = SentenceModel(folder, device="meta")
    assert elsewhere._model().device.type == "meta"
    assert saved_and_loaded(elsewhere)._model().device.type == "cpu"


@pytest.mark.heavy
def test_the_command_gives_its_device_to_a_sentence_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.repeat(np.eye(2), 20, axis=0))
    Path("a.txt").write_text("\n".join(LINES[0]))
    options = f"--fps 5 --text model:{save_sentence_model('model')} --device abacus"
    assert (
        "cannot use the device 'abacus'" in CliRunner().invoke(main, f"align a.npy -o out {options}").stderr
    )
