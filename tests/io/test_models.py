import io
import json
import pickle
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pystruct.learners import FrankWolfeSSVM, LatentSSVM, OneSlackSSVM

from pystruct_align import Aligner, DiscriminativeClustering, OrderedAssignmentModel
from pystruct_align.baselines import Diagonal
from pystruct_align.datasets import make_digit_strips
from pystruct_align.features import text_transformer, video_transformer
from pystruct_align.io import load_model, save_model
from pystruct_align.streams import to_spans

DATA = Path(__file__).parent / "data"
X, Y = make_digit_strips(8)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "digits.model"
    save_model(path, aligner := Aligner(min_duration=np.int64(2)).fit(X))
    return path, aligner


def same(first, second):
    fields = ("labels", "start", "stop", "confidence")
    pairs = zip(first, second, strict=True)
    return all(np.array_equal(getattr(a, name), getattr(b, name)) for a, b in pairs for name in fields)


def rewrite(source, target, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_a_bare_aligner_comes_back_the_same(saved):
    path, aligner = saved
    model = load_model(str(path))
    assert model[1:] == (None, None, None)
    assert model.aligner.min_duration == 2
    assert same(model.aligner.align(X), aligner.align(X))


def test_the_vocabulary_travels_with_the_aligner(tmp_path):
    frames, scripts = zip(*X, strict=True)
    text = text_transformer().fit(scripts)
    aligner = Aligner().fit(list(zip(frames, text.transform(scripts), strict=True)))
    save_model(tmp_path / "m", aligner, text=text, frame_rate=25.0)
    model = load_model(tmp_path / "m")
    assert model.frame_rate == 25
    loaded = model.aligner.align(list(zip(frames, model.text.transform(scripts), strict=True)))
    assert same(loaded, aligner.align(list(zip(frames, text.transform(scripts), strict=True))))


def test_an_unfitted_aligner_does_not_replace_a_model(tmp_path):
    (tmp_path / "m").write_text("old")
    with pytest.raises(ValueError, match="not fitted"):
        save_model(tmp_path / "m", Aligner())
    assert (tmp_path / "m").read_text() == "old"


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(place=st.integers(0, 10**9), cut=st.booleans())
def test_damage_is_refused_or_harmless(saved, place, cut):
    path, aligner = saved
    data = bytearray(path.read_bytes())
    data[place % len(data)] ^= 1
    (damaged := path.with_name("damaged")).write_bytes(data[: place % len(data)] if cut else data)
    try:
        model = load_model(damaged)
    except ValueError as error:
        assert "damaged: not a pystruct_align model, or a truncated" in str(error)
    else:
        assert not cut
        assert same(model.aligner.align(X[:1]), aligner.align(X[:1]))


def test_a_newer_file_says_so(saved, tmp_path):
    newer = json.dumps({"format": "pystruct_align model", "version": 4})
    with pytest.raises(ValueError, match="newer pystruct_align, in version 4"):
        load_model(rewrite(saved[0], tmp_path / "m", lambda *_: newer))


def test_compressed_members_are_refused(saved, tmp_path):
    with pytest.raises(ValueError, match="compressed"):
        load_model(rewrite(saved[0], tmp_path / "m", lambda _, data: data, zipfile.ZIP_DEFLATED))


def test_pickles_are_never_run(saved, tmp_path):
    class Witness:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(array := io.BytesIO(), np.array([Witness()]))
    rewrite(saved[0], tmp_path / "inside", lambda name, data: array.getvalue() if ".npy" in name else data)
    (tmp_path / "whole").write_bytes(pickle.dumps(Witness()))
    for name in ("inside", "whole"):
        with pytest.raises(ValueError, match="not a pystruct_align model"):
            load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_the_frame_rate_may_be_a_fraction(saved, tmp_path):
    save_model(tmp_path / "model", saved[1], frame_rate=Fraction(30000, 1001))
    assert load_model(tmp_path / "model").frame_rate == 30000 / 1001


def test_another_estimator_is_refused(tmp_path):
    with pytest.raises(TypeError, match="Cannot save Diagonal"):
        save_model(tmp_path / "model", Diagonal())
    assert not list(tmp_path.iterdir())


def test_each_line_is_kept_once(saved, tmp_path):
    save_model(tmp_path / "model", saved[1], lines=["stir", "chop", "stir"])
    assert load_model(tmp_path / "model").lines == ("stir", "chop")
    with pytest.raises(TypeError, match="flat list"):
        save_model(tmp_path / "model", saved[1], lines=[["stir"], ["chop"]])


@pytest.mark.parametrize(
    ("role", "name", "value"),
    [
        ("aligner", "scheduler", "tcp://127.0.0.1:1"),
        ("aligner", "n_jobs", 10_000),
        ("aligner", "verbose", True),
        ("video", "cache", "elsewhere"),
        ("video", "device", "cuda"),
    ],
)
def test_a_file_sets_nothing_about_the_machine(saved, tmp_path, role, name, value):
    def edit(member, data):
        if member != "model.json":
            return data
        header = json.loads(data)
        values = header["parts"][role]["values"]
        values.get("parameters", values)[name] = value
        return json.dumps(header)

    save_model(tmp_path / "whole", saved[1], video=video_transformer())
    with pytest.raises(ValueError, match=f"edited: .* sets '{name}'"):
        load_model(rewrite(tmp_path / "whole", tmp_path / "edited", edit))


def test_an_array_of_the_wrong_shape_is_refused(saved, tmp_path):
    np.save(array := io.BytesIO(), np.eye(3, dtype=np.float32))
    rewrite(saved[0], tmp_path / "m", lambda name, data: array.getvalue() if "precision" in name else data)
    with pytest.raises(ValueError, match=r"model0\.emission\.precision must be finite, and of shape"):
        load_model(tmp_path / "m")


def fit_clustering(X, Y):
    return DiscriminativeClustering(rounding="text", duration_std=np.inf, n_jobs=1).fit(X)


def fit_learner(X, Y):
    model = OrderedAssignmentModel("hamming", background="optional")
    return FrankWolfeSSVM(model, C=0.1, max_iter=2, random_state=0).fit(X, Y)


def fit_latent_learner(X, Y):
    starts = [to_spans(y, y.max() + 1) * [1, np.nan] for y in Y]
    base = OneSlackSSVM(OrderedAssignmentModel(), C=0.1, max_iter=5)
    return LatentSSVM(base, latent_iter=2).fit(X, starts)


@pytest.mark.parametrize("fit", [fit_clustering, fit_learner, fit_latent_learner])
@pytest.mark.parametrize("vectors", [False, True])
def test_the_other_methods_predict_as_before(tmp_path, fit, vectors):
    streams = X
    if vectors:
        frames, scripts = zip(*X, strict=True)
        streams = list(zip(frames, text_transformer().fit_transform(scripts), strict=True))
    fitted = fit(streams[:5], Y[:5])
    save_model(tmp_path / "m", fitted)
    loaded = load_model(tmp_path / "m").aligner
    np.testing.assert_equal(loaded.predict(streams), fitted.predict(streams))
    save_model(tmp_path / "again", loaded)
    np.testing.assert_equal(load_model(tmp_path / "again").aligner.predict(streams), fitted.predict(streams))
    if fit is not fit_clustering:
        np.testing.assert_allclose(
            loaded.model.learned_map(loaded.w).coef, fitted.model.learned_map(fitted.w).coef, atol=1e-12
        )


def test_an_ordered_model_needs_its_weights(tmp_path):
    with pytest.raises(TypeError, match="Save the learner"):
        save_model(tmp_path / "m", OrderedAssignmentModel())
    for learner in (
        FrankWolfeSSVM(OrderedAssignmentModel()),
        LatentSSVM(OneSlackSSVM(OrderedAssignmentModel())),
    ):
        with pytest.raises(ValueError, match="not fitted"):
            save_model(tmp_path / "m", learner)


@pytest.mark.parametrize("kind", ["clustering", "ordered"])
@pytest.mark.parametrize("name", ["scheduler", "n_jobs", "cache", "device"])
@pytest.mark.parametrize("as_parameter", [True, False])
def test_no_kind_of_file_sets_more_than_is_saved(tmp_path, kind, name, as_parameter):
    def edit(member, data):
        if member != "model.json":
            return data
        header = json.loads(data)
        values = header["parts"]["aligner"]["values"]
        (values["parameters"] if as_parameter else values)[name] = 1
        return json.dumps(header)

    with pytest.raises(ValueError, match=f"sets '{name}'"):
        load_model(rewrite(DATA / f"version-2-{kind}.model", tmp_path / "edited", edit))


@pytest.mark.parametrize(
    ("kind", "entry", "change"),
    [
        ("clustering", "refitted", lambda array: array[:, 1:]),
        ("clustering", "affine", lambda array: array[1:]),
        ("clustering", "affine", lambda array: array * np.nan),
        ("ordered", "w", lambda array: array[1:]),
        ("ordered", "whitening.main", lambda array: array[1:]),
        ("ordered", "terms.reaches", np.negative),
        ("ordered", "terms.knots", np.flip),
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(tmp_path, kind, entry, change):
    def edit(member, data):
        if member != f"aligner/{entry}.npy":
            return data
        np.save(changed := io.BytesIO(), change(np.load(io.BytesIO(data))))
        return changed.getvalue()

    with pytest.raises(ValueError, match=rf"damaged one \({entry}|and {entry}"):
        load_model(rewrite(DATA / f"version-2-{kind}.model", tmp_path / "edited", edit))
