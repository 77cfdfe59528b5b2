import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segstudio.core import SegstudioError, read_frames, read_image
from segstudio.core.io.read.images import probe_image, sample_frames


@pytest.fixture
def clip():
    return [np.full((48, 64, 3), 4 * index, np.uint8) for index in range(60)]


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "mpeg4"), ("a.mkv", "mpeg4"), ("a.avi", "mpeg4"), ("a.mpg", "mpeg2video")]
)
def test_a_frame_by_number_is_the_frame_in_order(write_video, clip, name, codec):
    path = write_video(name, clip, codec)
    frames = [frame.pixels for frame in read_frames(path)]
    assert np.abs(np.array(frames, int) - clip).max() <= 3
    for index in (59, 0, 23, 24, 35):
        assert_array_equal(read_image(path, index).pixels, frames[index])
    spread = sample_frames(probe_image(path))
    assert (len(set(spread)), spread[0], spread[-1]) == (24, 0, 59)


def test_a_phone_held_upright(write_video, photo):
    import cv2

    path = write_video("a.mp4", [photo] * 2, rotation=-90)
    expected = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    assert probe_image(path).shape == (80, 60)
    assert np.abs(read_image(path, 0).pixels.astype(int) - expected).mean() < 2


def test_truncated_video(write_video, rng):
    path = write_video("a.mp4", rng.integers(0, 256, (30, 48, 64, 3), np.uint8), movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SegstudioError, match="cut short"):
        probe_image(path)


def test_the_missing_extra_is_named(write_video, clip, monkeypatch):
    path = write_video("a.mp4", clip[:2])
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(SegstudioError, match=r'-m pip install "segstudio\[video\]"') as refusal:
        probe_image(path)
    assert sys.executable in str(refusal.value)


def encode(path, codec, stored, arrays, given, **options):
    av = pytest.importorskip("av")
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        (stream.height, stream.width), stream.pix_fmt = arrays[0].shape[:2], stored
        for array in arrays:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(array, given)))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_gray_video_has_its_stored_values(tmp_path, rng, bits):
    frames, name = rng.integers(0, 2**bits, (2, 30, 50), np.uint16), f"gray{bits}le"
    path = encode(tmp_path / "a.mkv", "ffv1", name, frames, name)
    assert_array_equal(read_image(path, 1).pixels, frames[1, ..., None])


@pytest.mark.parametrize("stored", ["yuv444p10le", "gbrp12le"])
def test_deep_colour_video_keeps_steps_that_8_bits_lack(tmp_path, stored):
    ramp = np.broadcast_to(np.linspace(20_000, 24_000, 64).astype("u2")[:, None], (32, 64, 3)).copy()
    pixels = read_image(encode(tmp_path / "a.mkv", "ffv1", stored, [ramp], "rgb48le")).pixels
    assert np.abs(pixels.astype(int) - ramp).max() < 256
    assert len(np.unique(pixels[..., 1])) > 40


@pytest.mark.parametrize("dropped", [5, 10])
@pytest.mark.parametrize("name", ["cut.mts", "cut.mkv", "cut.avi"])
def test_a_cut_clip_gives_every_frame_that_can_be_decoded(tmp_path, clip, name, dropped):
    av = pytest.importorskip("av")
    groups = {"x264-params": "keyint=12:open-gop=1:bframes=2:b-adapt=0:scenecut=0"}
    whole = encode(tmp_path / "whole.ts", "libx264", "yuv420p", clip, "rgb24", **groups)
    with av.open(whole) as source, av.open(tmp_path / name, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in [each for each in source.demux(video=0) if each.size][dropped:]:
            packet.stream = stream
            target.mux(packet)
    frames = [frame.pixels for frame in read_frames(tmp_path / name)]
    assert np.abs(np.array(frames, int) - clip[12:]).max() <= 3
    for index in (47, 0, 20):
        assert_array_equal(read_image(tmp_path / name, index).pixels, frames[index])


@pytest.mark.parametrize(
    ("space", "extent", "stored"),
    [("bt709", "tv", (83, 108, 201)), ("bt709", "pc", (78, 106, 211)), ("smpte170m", "tv", (95, 100, 201))],
)
def test_colour_follows_the_videos_tags(tmp_path, space, extent, stored):
    """Each triple is RGB (208, 43, 36) in Y'CbCr, by its standard's formula."""
    import av

    with av.open(tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("ffv1", rate=25, options={"colorspace": space, "color_range": extent})
        stream.width, stream.height, stream.pix_fmt = 64, 48, "yuv444p"
        planes = np.uint8(stored)[:, None, None] * np.ones((48, 64), np.uint8)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv444p")))
        file.mux(stream.encode())
    np.testing.assert_allclose(read_image(tmp_path / "a.mkv").pixels[5, 5], (208, 43, 36), atol=3)
