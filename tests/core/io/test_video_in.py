import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from segstudio.core import SegstudioError, read_frames, read_image
from segstudio.core.io.images import probe_image, sample_frames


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
