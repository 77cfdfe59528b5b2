import numpy as np
import pytest
from scipy import ndimage

from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.rendering.pictures import AUTOMATIC, Scene, display_rgb, heat_map, region_picture

RGB = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
LABELS = np.repeat([[1] * 6 + [2] * 10], 12, axis=0).astype(np.int32)


def test_regions_are_painted_in_their_mean_colour():
    means = np.stack([ndimage.mean(RGB[..., band], LABELS, [1, 2]) for band in range(3)], axis=1)
    assert np.array_equal(region_picture(RGB, LABELS, outlines=False), np.floor(means + 0.5)[LABELS - 1])


@pytest.mark.parametrize("zoom", [0.5, 1, 2.25, 9])
def test_outlines_are_one_pixel_wide_at_any_zoom(zoom):
    scene, size = Scene.of(RGB).with_regions(LABELS), (int(16 * zoom), int(12 * zoom))
    outlined = (scene.render(size, zoom=zoom) != scene.render(size, zoom=zoom, outlines=False)).any(axis=2)
    assert outlined.sum(axis=1).tolist() == [1] * size[1]


def test_magnifying_does_not_blur():
    view = Scene.of(RGB).render((48, 36), zoom=3, style="original")
    assert np.array_equal(view[..., :3], RGB.repeat(3, axis=0).repeat(3, axis=1))


def test_surroundings_are_dimmed_and_invalid_pixels_are_clear():
    valid = np.ones((12, 16), bool)
    valid[0] = False
    view = Scene.of(np.full_like(RGB, 200), valid, Rect(4, 4, 4, 4)).render((20, 12))
    assert view[5, 5].tolist() == [200, 200, 200, 255]
    assert 0 < view[2, 2, 0] < 100
    assert not view[0].any()
    assert not view[:, 16:].any()


def test_display_contrast_stretches_the_picture_alone():
    normalised = normalise(np.array([[10, 20, 30]], np.uint8))
    assert display_rgb(normalised, (10, 30))[0, :, 1].tolist() == [0, 128, 255]
    assert normalised.values.ravel().tolist() == [10, 20, 30]


def test_a_nearly_constant_k_map_looks_constant():
    assert np.ptp(heat_map(np.array([[100.0, 100.5]])).astype(int), axis=1).max() <= 3


def test_a_regions_box_is_the_smallest_that_holds_it():
    labels = ndimage.label(RGB[2:10, 3:15, 0] > 140)[0]
    scene = Scene.of(RGB, focus=Rect(3, 2, 12, 8)).with_regions(labels)
    for label, slices in enumerate(ndimage.find_objects(labels), 1):
        assert scene.box_of(label).relative_to(scene.focus).slices == slices


def test_only_a_dark_scene_is_brightened():
    noise = np.random.default_rng(0).integers(0, 2, (60, 80), np.uint8)
    dark = noise + np.uint8(5)
    dark[20:40, 20:50] += 25
    dark[3, 3] = 255
    shown = display_rgb(normalise(dark), AUTOMATIC)
    assert shown[30, 30, 0] > 200 > 40 > shown[50, 70, 0]
    for other in (dark // 2 * 2 + 120 * (dark > 20).astype("u1"), noise * 3):
        assert np.array_equal(display_rgb(normalise(other), AUTOMATIC)[..., 0], other)
