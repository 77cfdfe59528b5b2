"""A result depends on the scene, not on how it was stored."""

import numpy as np
import pytest
import rasterio
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from segstudio.core import BandMapping, Recipe, SegstudioError, read_image, run_batch, segment
from segstudio.core.imaging.image import as_image
from segstudio.core.imaging.normalised import estimate_range, normalise
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.read.ranges import file_range, shared_ranges
from segstudio.core.model.setups import Setup
from segstudio.core.project.adding import describe_file
from segstudio.core.rendering.pictures import AUTOMATIC
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.ladders import LadderRequest

ROWS, COLS = np.mgrid[:128, :192]
SPOTS = np.hypot(ROWS % 64 - 32, COLS % 64 - 32) < 14


def noisy(values, noise=8, seed=0):
    return (values + np.random.default_rng(seed).normal(0, noise, np.shape(values))).round().astype("u2")


def patches():
    """Squares from 1000 to 2000, whose edges lie on the survey's own grid."""
    shades = np.random.default_rng(1).permutation(np.linspace(1000, 2000, 96)).reshape(8, 12)
    return noisy(shades.repeat(16, 0).repeat(16, 1))


def range_of(*arrays):
    return estimate_range(map(as_image, arrays))


def write_map(path, pixels, scale, offset):
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(2, 0, 4e5, 0, -2, 5e6)}
    with rasterio.open(path, "w", "GTiff", *pixels.shape[::-1], 1, dtype=pixels.dtype, **place) as file:
        file.write(pixels, 1)
        file.scales, file.offsets = [scale], [offset]
    return read_image(path)


def test_the_range_is_that_of_the_scene():
    assert range_of(patches()) == pytest.approx((1000, 2000), abs=25)


@given(gain=st.sampled_from([1 / 65535, 1e-9, 0.01, 1, 16, 1e6]), offset=st.integers(-3000, 70_000))
def test_a_scaled_or_offset_copy_has_the_same_levels(gain, offset):
    copy = (patches().astype(float) + offset) * gain
    assert_allclose(normalise(copy).values, normalise(patches()).values, atol=0.01)


@pytest.mark.parametrize("offset", [30_700, 30_800, 63_000])
def test_16_bit_data_has_no_cliff(offset):
    assert_allclose(normalise(patches() + offset).values, normalise(patches()).values, atol=0.01)


@pytest.mark.parametrize(("side", "blur"), [(12, 0.01), (40, 0.01), (24, 3)])
def test_a_cloud_leaves_the_range(side, blur):
    from scipy.ndimage import gaussian_filter

    cloud = gaussian_filter(15_000.0 * ((side > ROWS) & (side > COLS)), blur)
    assert range_of(patches() + cloud) == pytest.approx(range_of(patches()), abs=100)


@pytest.mark.parametrize("fill", [0, 65535])
@pytest.mark.parametrize(
    "where", [ROWS < 3, COLS > 110, ROWS + COLS < 120, np.hypot(ROWS - 64, COLS - 96) > 60]
)
def test_a_filled_border_leaves_the_range(fill, where):
    declared = np.ma.masked_array(patches(), where)
    assert range_of(np.where(where, fill, patches()).astype("u2")) == pytest.approx(range_of(declared))


@pytest.mark.parametrize(
    ("fill", "dtype"), [(-9999, "f4"), (-32768, "i2"), (np.finfo("f4").max, "f4"), (np.finfo("f8").min, "f8")]
)
def test_customary_fill_in_one_band_is_as_if_masked(fill, dtype):
    scene = np.dstack([patches()] * 2).astype(dtype)
    scene[40:50, 30:90, 1] = fill
    labels = segment(scene, 200)
    assert_array_equal(labels == 0, scene[..., 1] == fill)
    assert_array_equal(labels, segment(np.ma.masked_equal(np.where(scene == fill, 7, scene), 7), 200))


def test_a_depth_of_9999_metres_is_no_fill():
    assert as_image(np.arange(-9999, -9799).reshape(10, 20)).valid.all()


def test_hot_and_dead_pixels_leave_the_range():
    scene = patches()
    scene[5::11, 3::13], scene[2::22, 9::13] = 65535, 0
    assert range_of(scene) == pytest.approx(range_of(patches()), abs=25)


def test_a_few_tiny_objects_keep_their_brightness():
    scene = np.full((700, 700), 300)
    scene[100:103, 200:203], scene[500:503, 77:80] = 4300, 2300
    normalised = normalise(noisy(scene)).values[..., 0]
    assert (normalised[101, 201], normalised[501, 78], np.median(normalised)) == pytest.approx(
        (255, 128, 0), abs=4
    )


def test_objects_on_an_even_ground_stand_out_from_it():
    scene = noisy(np.where(ROWS < 64, 900, 3000)) * (SPOTS & (COLS < 64))
    assert normalise(scene).values[32, 32] > 60


@pytest.mark.parametrize("ground", [np.full(ROWS.shape, 500), 500 + COLS / 20])
def test_a_blank_frame_is_not_stretched_into_objects(ground):
    frame = noisy(ground)
    frame[7, 9] = 9000
    assert segment(frame, 300, min_size=50).max() <= 2
    assert segment(frame, 300, "merge").max() == 1


def test_blank_frames_leave_a_shared_range():
    blanks = [noisy(np.full(ROWS.shape, 1000), seed=seed) for seed in range(20)]
    assert range_of(patches(), *blanks) == pytest.approx(range_of(patches()), abs=10)


@pytest.mark.parametrize("shape", [(3, 40, 50), (8, 40, 50), (60, 64, 64)])
def test_volumes_and_bands_first_are_refused(shape):
    with pytest.raises(SegstudioError, match="volume or has its bands first"):
        segment(np.zeros(shape), 100)


@pytest.mark.parametrize("shape", [(1, 9, 3), (40, 50, 13), (30, 30, 200)])
def test_many_bands_and_thin_images_are_not(shape):
    assert as_image(np.zeros(shape)).shape == shape[:2]


def test_a_large_file_has_one_range_however_it_is_read(tmp_path):
    scene = np.tile(patches(), (12, 8))
    tifffile.imwrite(tmp_path / "a.tif", scene, tile=(256, 256))
    assert file_range(tmp_path / "a.tif") == range_of(scene)


def test_a_range_in_stored_or_in_real_values_suits_a_calibrated_file(tmp_path):
    image = write_map(tmp_path / "a.tif", patches(), 1e-4, -0.1)
    expected = normalise(patches(), BandMapping(range=(900, 2100))).values
    for limits in ((900, 2100), (-0.01, 0.11)):
        assert_allclose(normalise(image, BandMapping(range=limits)).values, expected, atol=0.01)


def test_calibrated_8_bit_data_keeps_its_levels(tmp_path):
    stored = (patches() // 20).astype("u1")
    assert_allclose(
        normalise(write_map(tmp_path / "a.tif", stored, 0.004, -0.08)).values[..., 0], stored, atol=1e-3
    )


def test_a_batch_shares_a_range_among_files_that_it_suits(tmp_path):
    bright = patches()
    dim = noisy(1000 + (bright - 1000.0) / 5)
    scenes = {"bright": bright, "dim": dim, "floats": bright / np.float32(7), "apart": bright + 40_000}
    scenes |= {f"more{number}": bright for number in range(7)}
    (folder := tmp_path / "in").mkdir()
    for name, scene in scenes.items():
        tifffile.imwrite(folder / f"{name}.tif", scene)
    (shared,) = shared_ranges(folder.iterdir(), None).values()
    assert shared == pytest.approx((1000, 2000), abs=40)

    assert not run_batch([folder], tmp_path / "out", Recipe(k=300)).failures
    labels = {name: tifffile.imread(tmp_path / "out" / f"{name}.labels.tif") for name in scenes}
    assert_array_equal(labels["dim"], segment(normalise(dim, BandMapping(range=shared)), 300))
    assert labels["dim"].max() < segment(dim, 300).max()
    for name in ("floats", "apart"):
        assert_array_equal(labels[name], segment(scenes[name], 300))

    tifffile.imwrite(folder / "late.tif", dim)
    assert len(run_batch([folder], tmp_path / "out", Recipe(k=300)).segmented) == 1
    assert_array_equal(tifffile.imread(tmp_path / "out" / "late.labels.tif"), labels["dim"])


def test_objects_on_a_grainy_ground_are_no_clouds():
    from scipy.ndimage import gaussian_filter

    scene = gaussian_filter(np.random.default_rng(0).normal(100, 20, (384, 384)), 1)
    scene[:128, :192] += 1000 * SPOTS
    assert range_of(scene) == pytest.approx((100, 1100), abs=30)


def test_a_dark_images_tiles_are_shown_in_the_contrast_of_the_whole(tmp_path):
    scene = np.full((120, 800), 6)
    scene[30:90, 30:130] = 30
    tifffile.imwrite(tmp_path / "a.tif", noisy(scene, 1).astype("u1"))
    (image,), setup, cache = describe_file(tmp_path / "a.tif"), Setup(), ImageCache()
    full, empty = (
        cache.ladder(LadderRequest(image, image.tile(NATIVE, setup.tile_size, n), setup, AUTOMATIC)).original
        for n in (0, 4)
    )
    assert full.pyramid[0][60, 80, 0] > 200
    assert empty.pyramid[0].mean() == pytest.approx(full.pyramid[0][:20].mean(), abs=2)
