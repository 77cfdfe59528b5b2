"""Rasters read by window, and what a user says about files."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.transform import Affine

from segstudio.core import SegstudioError, read_frames, read_image
from segstudio.core.imaging.normalised import BandMapping, estimate_range, normalise
from segstudio.core.imaging.reading import Reading
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read import folders, ranges, windows
from segstudio.core.io.read.raster import Raster
from segstudio.core.io.read.sources.base import Source

PLACE = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 4_000_000)}
KINDS = ["tiles", "strips", "plain", "map tiles", "map strips", "jp2", "vrt", "zarr", "png"]


def scene():
    y, x = np.mgrid[:300, :420]
    noise = np.random.default_rng(0).integers(0, 30, (300, 420, 3))
    return (np.dstack([4 * x, 5 * y, 800 * ((x // 20 + y // 20) % 2)]) + noise + 100).astype(np.uint16)


def write_map(path, pixels, **options):
    height, width, count = pixels.shape
    with rasterio.open(
        path, "w", width=width, height=height, count=count, dtype="uint16", **PLACE, **options
    ) as file:
        file.write(np.moveaxis(pixels, 2, 0))
    return path


def write_vrt(path, source, shape, left=0):
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16" band="{band}"><NoDataValue>0</NoDataValue><SimpleSource>'
        f"<SourceFilename>{source}</SourceFilename><SourceBand>{band}</SourceBand>"
        f'<SrcRect xOff="0" yOff="0" xSize="420" ySize="300"/>'
        f'<DstRect xOff="{left}" yOff="0" xSize="420" ySize="300"/>'
        "</SimpleSource></VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(f'<VRTDataset rasterXSize="{shape[1]}" rasterYSize="{shape[0]}">{bands}</VRTDataset>')
    return path


def write(folder, kind, pixels):
    path = folder / "scene.tif"
    if kind in ("tiles", "strips", "plain"):
        layout = {"tiles": {"tile": (32, 32)}, "strips": {"rowsperstrip": 7}}.get(kind, {})
        tifffile.imwrite(path, pixels, compression="zlib" if layout else None, bigtiff=True, **layout)
    elif kind == "zarr":
        zarr.create_array(path := folder / "scene.zarr", data=pixels, chunks=(32, 32, 3))
    elif kind == "png":
        import imagecodecs

        (path := folder / "scene.png").write_bytes(imagecodecs.png_encode(pixels))
    elif kind == "jp2":
        path = write_map(
            folder / "scene.jp2", pixels, quality=100, reversible=True, blockxsize=128, blockysize=128
        )
    else:
        write_map(
            path,
            pixels,
            compress="deflate",
            **({} if "strips" in kind else {"tiled": True, "blockxsize": 32, "blockysize": 32}),
        )
    return write_vrt(folder / "scene.vrt", path, pixels.shape) if kind == "vrt" else path


@pytest.fixture
def decoded(monkeypatch):
    """The windows that files are asked for."""
    asked, read = [], Source.read
    monkeypatch.setattr(Source, "read", lambda self, *where: asked.extend(where[2:]) or read(self, *where))
    return asked


@pytest.mark.parametrize("kind", KINDS)
def test_windows_from_many_threads_are_crops_of_the_whole(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(windows, "_READ_BYTES", 2**14)
    pixels, random = scene(), np.random.default_rng(1)
    rects = [
        Rect(*random.integers(0, 200, 2).tolist(), *random.integers(1, 100, 2).tolist()) for _ in range(12)
    ]
    with Raster(write(tmp_path, kind, pixels)) as raster, ThreadPoolExecutor(4) as pool:
        for rect, image in zip(rects, pool.map(raster.read, rects), strict=True):
            assert_array_equal(image.pixels, pixels[rect.slices])
        whole, window = reduce_image(normalise(pixels), (131, 183)), Rect(17, 9, 150, 100)
        assert_array_equal(
            raster.normalised(BandMapping(), (131, 183), window).values, whole.crop(window).values
        )
        with pickle.loads(pickle.dumps(raster)) as copy:
            assert_array_equal(copy.read(rects[0]).pixels, pixels[rects[0].slices])


def test_a_window_knows_its_place(tmp_path):
    with Raster(write(tmp_path, "map tiles", scene())) as raster:
        assert raster.read(Rect(3, 5, 9, 9)).georeference.transform == (10, 0, 500_030, 0, -10, 3_999_950)
        half = raster.reduced((150, 210), Rect(3, 5, 1, 1))
    assert (half.georeference.transform, half.pixel_size) == ((20, 0, 500_060, 0, -20, 3_999_900), 20)
    assert_allclose(half.pixels[0, 0], scene()[10:12, 6:8].mean(axis=(0, 1)), atol=0.5)


def test_strips_are_decoded_once_for_a_row_of_windows(tmp_path, decoded):
    with Raster(write(tmp_path, "strips", scene())) as raster:
        for left in range(0, 400, 50):
            raster.read(Rect(left, 0, 50, 140))
    assert sum(window.height for window in decoded) == 140


@pytest.mark.parametrize("kind", ["tiles", "strips", "plain", "zarr"])
def test_a_huge_raster_is_known_from_a_bounded_sample(tmp_path, monkeypatch, decoded, kind):
    pixels = scene()
    monkeypatch.setattr(windows, "SAMPLE_BYTES", pixels.nbytes // 4)
    monkeypatch.setattr(ranges, "SAMPLE_BYTES", 1)
    with Raster(write(tmp_path, kind, pixels)) as raster:
        overview = raster.overview(100)
    assert overview.shape == (75, 105) and overview.valid.all()
    assert sum(window.width * window.height for window in decoded) <= 300 * 420 / 4
    assert np.corrcoef(overview.pixels[..., :2].ravel(), pixels[::4, ::4, :2].ravel())[0, 1] > 0.95


def test_the_range_of_a_huge_raster_comes_from_tiles_with_data(tmp_path, monkeypatch, decoded):
    monkeypatch.setattr(ranges, "SAMPLE_BYTES", 1)
    monkeypatch.setattr(ranges, "_LONGEST_SIDE", 400)
    monkeypatch.setattr(ranges, "_PATCH", (32, 32))
    pixels = np.tile(scene(), (2, 2, 1))
    pixels[:, :400] = 0
    path = write_map(tmp_path / "a.tif", pixels, nodata=0, tiled=True, blockxsize=32, blockysize=32)
    found = ranges.file_range(path)
    assert sum(window.width * window.height for window in decoded) < pixels[..., 0].size / 10
    assert_allclose(found, estimate_range([read_image(path)]), atol=150)


@pytest.mark.parametrize("kind", ["map", "plain", "vrt", "no nodata"])
def test_what_is_not_stored_is_known_to_be_empty(tmp_path, kind):
    pixels = np.hstack([np.zeros_like(scene()), scene()])
    tiles = {"tiled": True, "blockxsize": 32, "blockysize": 32, "sparse_ok": True}
    path = write_map(tmp_path / "a.tif", pixels, nodata=None if kind == "no nodata" else 0, **tiles)
    if kind == "vrt":
        path = write_vrt(tmp_path / "a.vrt", write(tmp_path, "tiles", scene()), pixels.shape, 420)
    elif kind == "plain":
        blocks = (
            None if 0 < col < 13 else np.ones((32, 32), np.uint16) for _ in range(4) for col in range(20)
        )
        nodata = (42113, "s", 0, "0")
        tifffile.imwrite(path, blocks, shape=(128, 640), dtype="uint16", tile=(32, 32), extratags=[nodata])
    with Raster(path) as raster:
        assert raster.is_empty(Rect(40, 10, 370, 100)) == (kind != "no nodata")
        assert not raster.is_empty(Rect(40, 10, 381, 100))


def test_a_large_file_is_known_by_pieces_and_still_by_its_whole_digest(tmp_path, monkeypatch):
    path = write(tmp_path, "plain", scene())
    whole = folders.file_digest(path)
    assert folders.image_digest(path) == whole
    monkeypatch.setattr(folders, "_HASHED_WHOLE", 2**16)
    quick = folders.image_digest(path)
    assert quick != whole
    assert [folders.digest_among(path, [each]) for each in (quick, whole, "0")] == [quick, whole, None]
    assert folders.image_digest(write(tmp_path, "plain", scene()[::-1])) != quick


def test_a_plain_stack_is_bands_or_frames_as_the_user_says(tmp_path):
    planes = np.moveaxis(scene(), 2, 0)
    tifffile.imwrite(tmp_path / "pages.tif", planes, photometric="minisblack")
    assert_array_equal(read_image(tmp_path / "pages.tif", stack="bands").pixels, scene())
    bands = write(tmp_path, "map tiles", scene())
    assert_array_equal([image.pixels[..., 0] for image in read_frames(bands, stack="frames")], planes)
    assert read_image(write(tmp_path, "png", scene()), stack="frames").band_count == 3


def test_a_typed_pixel_size_is_for_files_that_state_none(tmp_path):
    assert read_image(write(tmp_path, "png", scene()), pixel_size="0.5 µm").pixel_size == 5e-7
    assert read_image(tmp_path / "scene.png", pixel_size=2).pixel_size == 2
    with pytest.warns(UserWarning, match="states its own pixel size, 10m"):
        assert read_image(write(tmp_path, "map tiles", scene()), pixel_size="1m").pixel_size == 10
    for wrong in ("0.5", "3px", "-1m", 0):
        with pytest.raises(SegstudioError, match="a length with its unit"):
            Reading.parse(wrong)
