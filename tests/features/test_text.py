import json
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from pystruct_align.features import TRANSFORMERS, text_transformer

RECIPES = [
    ["The man slices the ripe cucumber.", "She washes and peels a carrot.", "He waits."],
    ["He sliced two cucumbers.", "A sharp knife", "Oh!", "42", "..."],
]
NAMES = [
    "words",
    *(
        pytest.param(name, marks=pytest.mark.heavy)
        for name in ("root", "root+dobj", "vna", "word2vec", "model:sentence-transformers/all-MiniLM-L6-v2")
    ),
]


def dense(vectors):
    return vectors.toarray() if sparse.issparse(vectors) else vectors


def vectors_of(lines, name="words"):
    return dense(text_transformer(name).fit_transform([lines])[0])


@pytest.mark.parametrize(
    "lines",
    [
        ("walks", "Walking", "runs"),
        ("jogs", "jogging", "jumps"),
        ("режет лук", "режем луковицу", "моет посуду"),
        ("把洋葱切碎", "切洋葱", "洗手"),
        ("玉ねぎを切る", "玉ねぎをきざむ", "お皿洗い"),
        ("หั่นหัวหอม", "ซอยหัวหอมใหญ่", "ล้างมือ"),
        ("양파를 썬다", "양파는 다진", "손 씻기"),
        ("प्याज़ काटो", "प्याज़ भूनो", "पानी कूटो"),
        ("A", "a.", "B"),
        ("12", "take 12", "21"),
        ("🔪", "🔪🧅", "🔥"),
    ],
)
def test_related_lines_share_features_and_others_none(lines):
    first, related, other = vectors_of(lines)
    assert first @ related > 0
    assert first @ other == 0


def test_case_punctuation_and_unicode_form_do_not_matter():
    vectors = vectors_of(
        ["Café STRASSE 2", " cafe\u0301, straße ２! ", "\ufeffcafé\tstrasse\u00a02\r", "other"]
    )
    assert vectors[0] == pytest.approx(vectors[1]) and vectors[0] == pytest.approx(vectors[2])


def test_rare_words_weigh_more():
    vectors = vectors_of(["the", "cat", "the cat", "the dog", "the hen"])
    assert vectors[2] @ vectors[1] > vectors[2] @ vectors[0]


@pytest.mark.parametrize("name", NAMES)
def test_no_line_is_the_zero_vector(name):
    fitted = text_transformer(name).fit(RECIPES)
    scripts = [*RECIPES, ["Zyxxy qwrtp", "未知", "?!", ""]]
    for script, vectors in zip(scripts, fitted.transform(scripts), strict=True):
        assert vectors.shape[0] == len(script)
        assert np.linalg.norm(dense(vectors), axis=1).min() > 0.1


@pytest.mark.parametrize("name", NAMES)
def test_paraphrase_is_the_nearest_line(name):
    first, second = map(dense, text_transformer(name).fit_transform(RECIPES))
    assert (first @ second[0]).argmax() == 0


@pytest.mark.parametrize("name", NAMES)
def test_saving_and_refitting_give_the_same_vectors(name):
    fitted = text_transformer(name).fit(RECIPES)
    state = {
        key: value.astype(value.dtype.str) if isinstance(value, np.ndarray) else json.loads(json.dumps(value))
        for key, value in fitted.get_state().items()
    }
    new = [["He peels the cucumber.", "Zyxxy"]]
    for other in TRANSFORMERS[type(fitted).__name__].from_state(state), clone(fitted).fit(RECIPES):
        assert np.array_equal(dense(other.transform(new)[0]), dense(fitted.transform(new)[0]))


@pytest.mark.parametrize("scripts", [["one script", "not in a list"], [[1, 2]], [], [[]]])
def test_other_input_is_refused(scripts):
    with pytest.raises(ValueError, match=r"list of lines|no lines"):
        text_transformer().fit(scripts)


@pytest.mark.parametrize("name", ["glove", "model:", "word2vec:", "words:x"])
def test_unknown_names_are_refused(name):
    with pytest.raises(ValueError, match="Choose words"):
        text_transformer(name)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [
        ("vna", "spacy", "spacy"),
        ("word2vec", "spacy", "word2vec"),
        ("model:x", "sentence_transformers", "sentences"),
    ],
)
def test_missing_extra_is_named(monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\[{extra}\]"):
        text_transformer(name).check_installed()


def test_words_need_no_extra():
    code = (
        "from pystruct_align.features import text_transformer; text_transformer().fit_transform([['a']]);"
        "import sys; sys.exit(bool({'av', 'cv2', 'torch', 'spacy', 'gensim'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "line", "terms"),
    [
        ("root", "The man slices the ripe cucumber.", {"slice"}),
        ("root+dobj", "The man slices the ripe cucumber.", {"slice", "cucumber"}),
        ("root+dobj", "She washes and peels a carrot.", {"wash", "carrot"}),
        ("root+dobj", "Chop the onions.", {"chop", "onion"}),
        ("root+dobj", "Dice tomatoes.", {"dice", "tomato"}),
        ("root+dobj", "He waits.", {"wait"}),
        ("root", "A sharp knife", {"knife"}),
        ("vna", "The man slices the ripe cucumber.", {"man", "slice", "ripe", "cucumber"}),
    ],
)
def test_words_picked_by_the_parser(name, line, terms):
    assert set(text_transformer(name).fit([[line]]).vocabulary_) == terms


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["text", "windows", "binary"])
def test_vectors_from_a_file_outlive_it(tmp_path, form):
    from gensim.models import KeyedVectors

    known = KeyedVectors(2)
    known.add_vectors(["slice", "cucumber", "wash", "plate"], np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]))
    path = tmp_path / ("my vectors.BIN" if form == "binary" else "my vectors.txt")
    known.save_word2vec_format(str(path), binary=form == "binary")
    if form == "windows":
        path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    fitted = text_transformer(f"word2vec:{path}").fit(RECIPES)
    path.unlink()
    restored = type(fitted).from_state(fitted.get_state())
    (vectors,) = restored.transform([["He slices the cucumber.", "She washes the plate.", "She washes."]])
    assert vectors.tolist() == [[1, 0, 0, 1], [-1, 0, 0, -1], [-1, 0, 0, 0]]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "content",
    [
        None,
        "",
        "not vectors\n",
        "3 2\ncut 1 2\n",
        "1 2\nschneiden 1 2\n",
        "0 2\n",
        "2 2\nslice 1 2\nwash nan 1\n",
    ],
)
def test_bad_vector_file_is_named(tmp_path, content):
    path = tmp_path / "vectors.txt"
    if content is not None:
        path.write_text(content)
    with pytest.raises(ValueError, match=r"vectors\.txt: "):
        text_transformer(f"word2vec:{path}").fit(RECIPES)


@pytest.mark.heavy
def test_a_repeated_word_keeps_its_first_vector(tmp_path):
    (tmp_path / "vectors.txt").write_text("3 2\nslice 1 0\nslice 0 1\nwash -1 0\n")
    fitted = text_transformer(f"word2vec:{tmp_path / 'vectors.txt'}").fit(RECIPES)
    assert (fitted.vocabulary_, fitted.vectors_.tolist()) == (["slice", "wash"], [[1, 0], [-1, 0]])
