import shutil

import numpy as np
import pytest

from pystruct_align.datasets import load_action_corpus

NAMES = ["SIL", "take cup", "pour", "background"]
TRUTH = {
    "P03.cam": np.repeat([0, 1, 2, 0], 10),
    "P04": np.repeat([0, 2, 3, 2], 6),
    "P05": np.repeat([1, 2], 15),
}
# As many features as P04 has frames, so that its shape does not say which way it lies.
FRAMES = {name: np.random.default_rng(0).random((len(y), 24), np.float32) for name, y in TRUTH.items()}


def lines(entries):
    return "".join(f"{entry}\n" for entry in entries)


@pytest.fixture
def folder(tmp_path):
    for part in ("features", "groundTruth", "splits"):
        (tmp_path / part).mkdir()
    (tmp_path / "mapping.txt").write_text(lines(f"{n} {name}" for n, name in enumerate(NAMES)))
    for name, truth in TRUTH.items():
        save(tmp_path, name, FRAMES[name].T)
        (tmp_path / f"groundTruth/{name}.txt").write_text(lines(NAMES[n] for n in truth))
    (tmp_path / "splits/train.split1.bundle").write_text("P05.txt\nP03.cam.txt\n")
    (tmp_path / "splits/test.split1.bundle").write_text("P04.txt\n")
    return tmp_path


def save(folder, name, array):
    np.save(folder / f"features/{name}.npy", np.ascontiguousarray(array))


def as_shared(folder):
    pass


def from_windows(folder):
    for path in [*folder.rglob("*.txt"), *folder.rglob("*.bundle")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n") + b"\r\n")


def typed(folder):
    (folder / "mapping.txt").write_text("3\tbackground\n\n0,SIL\n1   take cup\n2 pour")
    (folder / "groundTruth").rename(folder / "GroundTruth")


def with_paths_in_the_lists(folder):
    (folder / "splits/train.split1.bundle").write_text(
        "#bundle\n./data/groundTruth/P05.txt\ndata\\P03.cam.npy"
    )


def with_bare_lists(folder):
    shutil.rmtree(folder / "splits")
    (folder / "split1.train").write_text("P05\nP03.cam\n")
    (folder / "split1.test").write_text("P04\n")


def with_a_row_a_frame(folder):
    for name, frames in FRAMES.items():
        save(folder, name, frames)


def with_spare_frames(folder):
    for name, frames in FRAMES.items():
        save(folder, name, np.vstack([frames, frames[:2]]).T)


@pytest.mark.parametrize(
    "variant",
    [
        as_shared,
        from_windows,
        typed,
        with_paths_in_the_lists,
        with_bare_lists,
        with_a_row_a_frame,
        with_spare_frames,
    ],
)
def test_variants_of_the_layout_give_one_corpus(folder, variant):
    variant(folder)
    corpus = load_action_corpus(folder)
    assert corpus.classes == dict(enumerate(NAMES))
    assert sorted(corpus.background) == [0, 3]
    assert [[video.name for video in part] for part in corpus.splits[1]] == [["P05", "P03.cam"], ["P04"]]
    assert corpus.videos["P04"].transcript.tolist() == [0, 2, 3, 2]
    for name, video in corpus.videos.items():
        np.testing.assert_array_equal(video.frames, FRAMES[name])
        np.testing.assert_array_equal(video.truth, TRUTH[name])
        assert not np.asarray(video.frames).flags.writeable  # As a copy would be.


def test_a_truth_that_is_a_little_longer_is_cut(folder):
    save(folder, "P05", FRAMES["P05"][:-2].T)
    np.testing.assert_array_equal(load_action_corpus(folder).videos["P05"].truth, TRUTH["P05"][:-2])


def test_transcripts_are_taken_as_given(folder):
    (folder / "transcripts").mkdir()
    for name in TRUTH:
        (folder / f"transcripts/{name}.txt").write_text("pour\npour\nSIL\n")
    assert load_action_corpus(folder).videos["P04"].transcript.tolist() == [2, 2, 0]


def test_splits_are_in_the_order_of_their_numbers_or_absent(folder):
    for number in (10, 2):
        for part in ("train", "test"):
            (folder / f"splits/{part}.split{number}.bundle").write_text("P04.txt\n")
    assert list(load_action_corpus(folder).splits) == [1, 2, 10]
    shutil.rmtree(folder / "splits")
    (folder / "groundTruth/._P04.txt").write_bytes(b"\0\5")
    corpus = load_action_corpus(folder)
    assert (list(corpus.videos), corpus.splits) == (list(TRUTH), {})


def test_edit_and_f1_count_sil_but_not_background(folder):
    corpus = load_action_corpus(folder)
    # The truth is SIL, pour, background, pour, for six frames each.
    row = corpus.scores(corpus.splits[1].test, [np.repeat([2, 3, 2], [12, 10, 2])])
    expected = {
        "MoF": 14 / 24,
        "MoF-bg": 8 / 12,
        "Edit": 2 / 3,
        "F1@10": 4 / 5,
        "F1@25": 4 / 5,
        "F1@50": 2 / 5,
    }
    expected |= {"IoU": (1 / 2 + 6 / 10 + 1 / 3) / 4, "IoU-bg": (1 / 2 + 1 / 3) / 2}
    expected |= {"IoD": (1 / 2 + 6 / 10 + 1) / 4, "IoD-bg": (1 / 2 + 1) / 2}
    assert row == pytest.approx(expected)


def test_the_background_can_be_named(folder):
    assert load_action_corpus(folder, background="take cup").background == (1,)
    with pytest.raises(ValueError, match="'rest'"):
        load_action_corpus(folder, background=["rest"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("mapping.txt", None, r"has no mapping\.txt"),
        ("mapping.txt", "0 SIL\npour\n", r"mapping\.txt: line 2 is 'pour'"),
        ("mapping.txt", "0 SIL\n0 pour\n", "line 2.*repeats"),
        ("groundTruth/P04.txt", "SIL\n\nstir\n", r"P04\.txt: line 3 is 'stir'"),
        ("groundTruth/P04.txt", "\n", r"P04\.txt is empty"),
        ("groundTruth/P04.txt", "SIL\n" * 48, r"P04\.npy has 24 frames.* 48"),
        ("features/P04.npy", None, r"P04\.npy"),
        ("features/P04.npy", "", r"P04\.npy is cut short"),
        ("features/P04.npy", np.zeros(24), r"P04\.npy has shape \(24,\)"),
        ("features/P04.npy", np.zeros((7, 24)), r"P04\.npy has 7 features"),
        ("splits/test.split1.bundle", None, "no list of test videos"),
        ("splits/test.split1.bundle", "P09.txt", r"P09\.txt"),
    ],
)
def test_a_fault_names_its_file(folder, name, content, cause):
    (folder / name).unlink()
    if isinstance(content, str):
        (folder / name).write_text(content)
    elif content is not None:
        np.save(folder / name, content)
    with pytest.raises((ValueError, FileNotFoundError), match=cause):
        load_action_corpus(folder)
