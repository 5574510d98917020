import json
import tracemalloc
import wave
from fractions import Fraction

import av
import numpy as np
import pytest

from pystruct_align.features import MotionHistograms, SoundSpectra, open_container, probe_sound
from pystruct_align.features.samples import read_samples


def tones(pitches, rate, seconds=0.5):
    """Each pitch in turn, over a little noise."""
    hertz = np.repeat(pitches, round(seconds * rate))
    noise = np.random.default_rng(0).normal(0, 0.003 * np.sqrt(rate / 16_000), len(hertz))
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(len(hertz)) / rate) + noise


def write_wav(path, samples, rate, n_channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((n_channels, 2, rate, 0, "NONE", ""))
        file.writeframes((np.repeat(samples, n_channels) * 32767).astype("<i2").tobytes())
    return path


def encode(path, samples, rate, codec, start=0, n_pictures=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        if n_pictures:
            video = container.add_stream("mpeg4", rate=10, width=64, height=48)
            for _ in range(n_pictures):
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), "u1"))))
            container.mux(video.encode())
        frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "flt", "mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, round(start * rate), Fraction(1, rate)
        container.mux(stream.encode(frame) + stream.encode())
    return path


def time_of_change(features, columns=slice(1, 13)):
    """When the rows become more like the last than like the first."""
    frames = np.asarray(features.frames)[:, columns]
    early, late = (
        np.linalg.norm(frames - frames[at], axis=1) for at in (len(frames) // 10, -len(frames) // 10)
    )
    return features.edges[np.count_nonzero(early < late)]


def test_rates_and_channel_counts_give_the_same_rows(tmp_path):
    kinds = [(8000, 1), (44_100, 2), (48_000, 6), (22_050, 3)]
    paths = [write_wav(tmp_path / f"{rate}.wav", tones([400, 2000], rate), rate, n) for rate, n in kinds]
    fitted = SoundSpectra().fit(paths)
    assert fitted.rate_ == 8000
    first, *others = (features.frames[:, :13] for features in fitted.transform(paths))
    contrast = np.linalg.norm(first[:45].mean(axis=0) - first[55:].mean(axis=0))
    for frames in others:
        assert frames.shape == (100, 13)
        assert np.linalg.norm(frames[:45].mean(axis=0) - first[:45].mean(axis=0)) < contrast / 8


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.flac", "flac"), ("a.mp3", "mp3"), ("a.m4a", "aac"), ("a.opus", "libopus"), ("a.mka", "flac")],
)
def test_a_change_is_where_it_was_put_across_pieces_and_codecs(tmp_path, name, codec):
    path = encode(tmp_path / name, tones([400, 2000], 48_000, seconds=3), 48_000, codec)
    (features,) = SoundSpectra(step=0.005).fit_transform([path])
    assert features.edges[-1] == pytest.approx(6, abs=0.05)
    assert time_of_change(features) == pytest.approx(3, abs=0.011)


@pytest.mark.parametrize("step", [0.005, 0.01, 0.02])
@pytest.mark.parametrize(("rate", "converted"), [(16_000, None), (44_100, None), (48_000, 16_000)])
def test_rows_are_centred_on_their_times(tmp_path, rate, converted, step):
    """The sound is its own mirror image about the fifth second, so its levels and slopes must be too."""
    loudness = np.repeat([0.002, 0.2], [48 * rate // 10, 2 * rate // 10])
    half = np.random.default_rng(0).normal(0, loudness)
    path = write_wav(tmp_path / "a.wav", np.append(half, half[::-1]), rate)
    ((frames, edges),) = SoundSpectra(step=step, rate=converted, gliding=True).fit_transform([path])
    centres = (edges[:-1] + edges[1:]) / 2
    near = abs(centres - 5) < 0.4
    levels, slopes = frames[near, 0], frames[near, 20]
    for weights in (levels - levels.min(), slopes**2):
        assert np.average(centres[near], weights=weights) == pytest.approx(5, abs=0.0005)


@pytest.mark.parametrize("padding", [0, 40_000])
def test_compressed_sound_that_a_wav_file_passes_off_as_samples_is_recognised(tmp_path, padding):
    content = encode(tmp_path / "a.mp2", tones([400], 48_000, seconds=5), 48_000, "mp2").read_bytes()
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, 2, 48_000, 0, "NONE", ""))
        file.writeframes(bytes(padding) + content)
    with open_container(tmp_path / "a.wav", "sound") as container:
        assert container.streams.audio[0].codec.canonical_name == "mp2"


def test_samples_are_the_mean_of_the_channels(tmp_path):
    samples = tones([300], 8000, seconds=20)
    path = write_wav(tmp_path / "a.wav", samples, 8000, n_channels=4)
    assert np.concatenate(list(read_samples(path, 8000))) == pytest.approx(samples, abs=1e-4)


def test_a_long_step_adds_the_pitch_classes(tmp_path):
    path = write_wav(tmp_path / "a.wav", tones([261.63, 880], 16_000, seconds=1), 16_000)
    ((frames, _),) = SoundSpectra(step=0.04).fit_transform([path])
    assert frames[[10, 40], -12:].argmax(axis=1).tolist() == [0, 9]  # C and A


def test_slopes_are_kept_for_lines_that_glide_and_not_for_separate_calls(tmp_path):
    pitches = np.random.default_rng(0).choice([400, 900, 2000], 40)
    script = list(map(str, pitches))
    joined = write_wav(tmp_path / "a.wav", tones([0] * 5 + [*pitches], 8000, seconds=0.1), 8000)
    apart = write_wav(tmp_path / "b.wav", tones(np.kron(pitches, [1, 0]), 8000, seconds=0.1), 8000)
    widths = [
        SoundSpectra().adapt([p], [script]).fit_transform([p])[0].frames.shape[1] for p in (joined, apart)
    ]
    assert widths == [40, 13]


def test_a_videos_sound_is_added_on_the_videos_clock(tmp_path):
    path = encode(tmp_path / "a.mkv", tones([400, 2000], 16_000, seconds=2), 16_000, "flac", 1, n_pictures=50)
    (silent,) = MotionHistograms().transform([path])
    (heard,) = MotionHistograms(sound=True).transform([path])
    width = silent.frames.shape[1]
    assert np.array_equal(heard.frames[:, :width], silent.frames)
    after_the_pause = heard._replace(frames=heard.frames[6:], edges=heard.edges[6:])
    assert time_of_change(after_the_pause, slice(width + 1, width + 13)) == pytest.approx(3)


def test_a_saved_state_keeps_to_its_rate(tmp_path):
    low, high = (write_wav(tmp_path / f"{rate}.wav", tones([400], rate), rate) for rate in (8000, 16_000))
    fitted = SoundSpectra().fit([low])
    restored = SoundSpectra.from_state(json.loads(json.dumps(fitted.get_state())))
    assert np.array_equal(restored.transform([high])[0].frames, fitted.transform([high])[0].frames)


def test_a_file_without_the_fitted_frequencies_is_named(tmp_path):
    low, high = (write_wav(tmp_path / f"{rate}.wav", tones([400], rate), rate) for rate in (8000, 16_000))
    with pytest.warns(UserWarning, match=r"8000\.wav: at 8000 Hz, it lacks"):
        SoundSpectra().fit([high]).transform([low])


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(seconds):
        path = write_wav(tmp_path / f"{seconds}.wav", tones([400], 8000, seconds), 8000)
        tracemalloc.start()
        SoundSpectra(cache=tmp_path / "cache").fit_transform([path])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(300) < 1.5 * peak(30)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.mp3", "mp3"),
        ("a.aiff", "pcm_s16be"),
        ("a.ogg", "libopus"),
        ("a.mka", "flac"),
    ],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, codec):
    path = encode(tmp_path / name, tones([400], 16_000, seconds=3), 16_000, codec)
    assert probe_sound(path).duration == pytest.approx(3, abs=0.1)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ValueError, match=f"{name}: the sound is cut short"):
        probe_sound(path)


def test_a_wav_file_that_does_not_know_its_length_is_read(tmp_path):
    path = write_wav(tmp_path / "a.wav", tones([400], 8000), 8000)
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert probe_sound(path).duration == pytest.approx(0.5)


def test_files_without_sound_are_named(tmp_path, write_video, pan):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("chop the onions\n" * 100)
    write_wav(tmp_path / "silent.wav", np.zeros(8000), 8000)
    write_wav(tmp_path / "header.wav", np.zeros(0), 8000)
    write_video("mute.mp4", pan(3))
    causes = {
        "empty.wav": "it is empty",
        "text.wav": "not a readable sound file",
        "silent.wav": "silent throughout",
        "header.wav": "no samples",
        "mute.mp4": "no sound track",
    }
    for name, cause in causes.items():
        with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
            probe_sound(tmp_path / name)
