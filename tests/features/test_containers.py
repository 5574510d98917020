"""Files as cameras, broadcasts and editors leave them. The expected times are those that FFmpeg gives."""

from fractions import Fraction

import av
import numpy as np
import pytest

from pystruct_align.features import container, probe, video_transformer
from pystruct_align.features.decoding import read_pictures

RATE = 25


def read(path, **options):
    return list(read_pictures(path, interval=0.001, area=64 * 48, **options))


def starts(path, **options):
    return np.array([picture.start for picture in read(path, **options)])


def pictures(output, codec, images, **options):
    """Add a video track, and return its packets."""
    height, width, _ = images[0].shape
    track = output.add_stream(codec, rate=RATE, width=width, height=height, options=options)
    track.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    return encode(track, (av.VideoFrame.from_ndarray(image, format="rgb24") for image in images))


def encode(track, frames):
    for index, frame in enumerate(frames):
        frame.pts, frame.time_base = index, Fraction(1, RATE)
        yield from track.encode(frame)
    yield from track.encode()


def silence(output, start, stop, codec="mp2"):
    """Add a sound track, and return its packets."""
    track = output.add_stream(codec, rate=16000, layout="mono", bit_rate=16000)

    def packets():
        samples = np.zeros((1, 16000 * (stop - start)), np.int16)
        frame = av.AudioFrame.from_ndarray(samples, "s16", "mono")
        frame.sample_rate, frame.pts = 16000, 16000 * start
        yield from track.encode(frame) + track.encode()

    return packets()


def mux(output, *tracks):
    packets = [packet for track in tracks for packet in track]
    output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_a_timecode_track_does_not_hide_that_a_file_is_cut_short(tmp_path, pan, name):
    with av.open(tmp_path / name, "w", options={"movflags": "faststart"}) as output:
        output.metadata["timecode"] = "01:00:00:00"
        mux(output, pictures(output, "mpeg4", pan(200)))
    with av.open(tmp_path / name) as written:
        assert written.streams.data
    assert probe(tmp_path / name).duration == pytest.approx(8)
    halve(tmp_path / name)
    with pytest.raises(ValueError, match=rf"{name}: the video is cut short, at \d\.\d s of 8\.0 s"):
        probe(tmp_path / name)


@pytest.mark.parametrize("seconds", [8, 12])
def test_nor_does_a_long_subtitle_which_may_outlast_a_whole_video(tmp_path, pan, seconds):
    (tmp_path / "a.srt").write_text(f"1\n00:00:00,000 --> 00:00:{seconds:02},000\nA title\n")
    path = tmp_path / "a.mkv"
    with av.open(tmp_path / "a.srt") as subtitles, av.open(path, "w") as output:
        video, cue = pictures(output, "mpeg4", pan(200)), next(subtitles.demux())
        cue.stream = output.add_stream_from_template(cue.stream)
        mux(output, [cue], video)
    assert probe(path).duration == pytest.approx(8)
    halve(path)
    with pytest.raises(ValueError, match="cut short"):
        probe(path)


@pytest.mark.parametrize("offsets", [(0, 600), (600, 0), (0, 0)], ids=str)
@pytest.mark.parametrize(
    ("name", "codec"), [("a.ts", "libx264"), ("a.ts", "mpeg2video"), ("a.vob", "mpeg2video")]
)
def test_after_a_jump_of_the_clock_time_goes_on(tmp_path, plain, name, codec, offsets):
    path, parts = tmp_path / name, []
    for offset, level in zip(offsets, [0, 255], strict=True):
        with av.open(path, "w", container_options={"output_ts_offset": str(offset)}) as output:
            mux(output, pictures(output, codec, plain(50, level)), silence(output, 0, 2))
        parts.append(path.read_bytes())
    path.write_bytes(b"".join(parts))
    found = read(path)
    assert [picture.start for picture in found] == pytest.approx(np.arange(100) / RATE, abs=0.1)
    assert [picture.image.mean() > 128 for picture in found] == [False] * 50 + [True] * 50
    assert starts(path, start=3) == pytest.approx([picture.start for picture in found if picture.stop > 3])
    ((frames, edges),) = video_transformer().transform([path])
    assert (len(frames), edges[-1]) == (20, pytest.approx(4, abs=0.1))


@pytest.mark.parametrize(("pause", "kept"), [(600, 0), (5, 5)])
def test_a_short_pause_is_kept_and_a_long_one_is_a_jump(write_video, pan, pause, kept):
    late = np.arange(100) >= 50
    path = write_video("a.ts", pan(100), times=np.arange(100) / RATE + pause * late)
    assert starts(path) == pytest.approx(np.arange(100) / RATE + kept * late, abs=0.05)
    assert probe(path).duration == pytest.approx(4 + kept, abs=0.05)


def test_a_long_pause_is_kept_while_the_sound_goes_on(write_video, pan):
    times = np.arange(50) / RATE + 20 * (np.arange(50) >= 25)
    with av.open(write_video("a.mkv", pan(50), times=times)) as source:
        path = source.name.replace("a.mkv", "a.ts")
        with av.open(path, "w") as output:
            track = output.add_stream_from_template(source.streams.video[0])
            video = [packet for packet in source.demux() if packet.size]
            for packet, time in zip(video, [-0.08, -0.04, *times], strict=False):
                packet.stream, packet.dts = track, round(time / packet.time_base)
            mux(output, video, silence(output, 0, 22))
    assert starts(path) == pytest.approx(times, abs=0.1)


@pytest.mark.parametrize("name", ["a.mpg", "a.vob"])
def test_a_second_sound_track_may_start_late(tmp_path, pan, name):
    with av.open(tmp_path / name, "w") as output:
        video = pictures(output, "mpeg2video", pan(60 * RATE), g="1", qmax="2")
        mux(output, video, silence(output, 0, 60), silence(output, 30, 32))
    with av.open(tmp_path / name) as written:
        assert len(written.streams.audio) == 1  # PyAV has not seen the other yet.
    assert probe(tmp_path / name).duration == pytest.approx(60, abs=0.1)
    assert read(tmp_path / name)[-1].stop == pytest.approx(60, abs=0.1)


def test_an_empty_packet_repeats_the_picture(tmp_path, plain):
    """Theora stores repeats in this way. PyAV cannot write it, so VP8 in NUT stands in."""
    with av.open(tmp_path / "a.nut", "w") as output:
        packets = list(pictures(output, "libvpx", plain(1, 0) + plain(1, 255), g="1"))
        for index in range(100):
            packet = av.Packet(b"") if index % 50 else packets[index // 50]
            packet.stream, packet.time_base = output.streams[0], Fraction(1, RATE)
            packet.pts = packet.dts = index
            packet.duration = 1
            output.mux(packet)
    found = [(picture.start, picture.stop, picture.image.mean()) for picture in read(tmp_path / "a.nut")]
    assert np.array(found) == pytest.approx(np.array([(0, 2, 0), (2, 4, 255)]), rel=0.02, abs=0.01)
    assert probe(tmp_path / "a.nut").duration == pytest.approx(4)


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_broadcast_may_start_between_key_frames(tmp_path, pan, codec):
    path = tmp_path / "a.ts"
    with av.open(path, "w") as output:
        no_scene_cuts = "0" if codec == "libx264" else "1000000000"
        mux(output, pictures(output, codec, pan(350), g="300", bf="0", sc_threshold=no_scene_cuts))
    with av.open(path) as whole:
        packets = list(whole.demux())
    assert [index for index, packet in enumerate(packets) if packet.is_keyframe] == [0, 300]
    path.write_bytes(path.read_bytes()[packets[25].pos :])
    assert starts(path) == pytest.approx(11 + np.arange(50) / RATE)
    assert probe(path).duration == pytest.approx(13)


@pytest.mark.parametrize("rate", [25, Fraction(1, 2)])
def test_one_bad_packet_is_passed_over(write_video, pan, rate):
    path = write_video("a.avi", pan(40), codec="msmpeg4", rate=rate)
    with av.open(path) as whole:
        bad = bytes(list(whole.demux())[24])
    path.write_bytes(path.read_bytes().replace(bad, bytes(len(bad))))
    assert starts(path) == pytest.approx(np.delete(np.arange(40), 24) / float(rate))


@pytest.mark.parametrize("n_pictures", [1, 50], ids=["cover", "preview"])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_cover_or_a_preview_is_not_the_video(tmp_path, pan, name, n_pictures):
    size = (128, 96) if n_pictures == 1 else (32, 24)
    with av.open(tmp_path / name, "w") as output:
        tracks = pictures(output, "mjpeg", pan(n_pictures, size=size)), pictures(output, "mpeg4", pan(50))
        output.streams[1].disposition = av.stream.Disposition.default * (n_pictures > 1)
        mux(output, *tracks)
    assert probe(tmp_path / name) == pytest.approx((2, 64, 48))
    assert len(read(tmp_path / name)) == 50


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_sound_with_a_cover_is_refused(tmp_path, pan, name):
    with av.open(tmp_path / name, "w") as output:
        mux(output, pictures(output, "mjpeg", pan(1)), silence(output, 0, 3, "flac"))
    with pytest.raises(ValueError, match=f"{name}: it has no video track"):
        probe(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_reads_no_other_file(write_video, pan, tmp_path, monkeypatch, name, text):
    write_video("other.ts", pan(25))
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as followed:
        assert len(list(followed.decode())) == 25
    with pytest.raises(ValueError, match=f"{name}: a playlist"):
        probe(tmp_path / name)
    # The same goes for a kind that is not known by its first bytes.
    monkeypatch.setattr(container, "_PLAYLISTS", ())
    with pytest.raises(ValueError, match=f"{name}: not a readable video"):
        probe(tmp_path / name)
