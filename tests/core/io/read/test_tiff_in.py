import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from segstudio.core import BandMapping, SegstudioError, WorkingSize, read_frames, read_image
from segstudio.core._support.errors import SegstudioWarning
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.read import windows
from segstudio.core.io.read.images import probe_image, read_normalised, read_overview
from segstudio.core.io.read.sources.choice import further_parts, open_source

LAYOUTS = [
    {},
    {"byteorder": ">"},
    {"compression": "lzw", "rowsperstrip": 7},
    {"compression": "zlib", "tile": (16, 32)},
    {"compression": "zlib", "tile": (16, 16), "planarconfig": "separate"},
    {"planarconfig": "separate", "bigtiff": True},
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
def test_layouts_whole_and_by_window(path, rng, layout, dtype):
    pixels = (rng.random((45, 70, 5)) * 250).astype(dtype)
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in layout else pixels
    tifffile.imwrite(path, stored, photometric="minisblack", **{"planarconfig": "contig", **layout})
    assert_array_equal(read_image(path).pixels, pixels, strict=True)
    window, mapping = Rect(13, 9, 50, 30), BandMapping(use=(4, 0), range=(0, 300))
    expected = normalise(pixels, mapping).crop(window)
    assert_array_equal(read_normalised(path, 0, mapping, NATIVE, window).values, expected.values)


def test_jpeg_tiles_by_window(path, photo):
    tifffile.imwrite(path, photo, compression="jpeg", tile=(32, 32))
    window = Rect(20, 10, 60, 50)
    assert_array_equal(
        read_normalised(path, 0, BandMapping(), NATIVE, window).values, read_image(path).pixels[window.slices]
    )


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_min_is_white(path, rng, dtype):
    stored = rng.integers(0, 2, (8, 9, 1)).astype(dtype)
    tifffile.imwrite(path, stored[..., 0], photometric="miniswhite")
    assert_array_equal(read_image(path).pixels, ~stored, strict=True)


def test_nan_or_nodata_in_any_band_is_invalid(path):
    pixels = np.ones((4, 5, 3), np.float32)
    pixels[0, 0, 1], pixels[1, 1], pixels[2, 2, 0] = np.nan, -9, -9
    tifffile.imwrite(path, pixels, photometric="rgb", extratags=[("GDAL_NODATA", "s", 0, "-9", True)])
    assert np.argwhere(~read_image(path).valid).tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize("options", [{"ome": True}, {"ome": True, "compression": "zlib"}, {"imagej": True}])
def test_channels_are_bands_and_z_and_time_are_frames(path, rng, options):
    stack = rng.integers(0, 4000, (2, 3, 4, 20, 30), np.uint16)
    names = ["DAPI", "GFP", "RFP", "Cy5"]
    ome = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25, "Channel": {"Name": names}}
    metadata = {"axes": "TZCYX"} | (ome if "ome" in options else {"unit": "micron", "Labels": names * 6})
    tifffile.imwrite(path, stack, metadata=metadata, resolution=(4, 4), photometric="minisblack", **options)
    info = probe_image(path)
    assert (info.frame_count, info.band_names, info.pixel_size) == (6, tuple(names), 0.25e-6)
    assert_array_equal(read_image(path, 4).pixels, np.moveaxis(stack[1, 1], 0, 2))
    with pytest.raises(SegstudioError, match="holds 6 frames"):
        read_image(path)
    with pytest.raises(SegstudioError, match="no frame 6"):
        read_image(path, 6)


def test_a_blank_frame_shares_the_range_of_its_stack(path, rng):
    stack = rng.integers(100, 110, (5, 20, 20), np.uint16)
    stack[0, :10] += 3000
    tifffile.imwrite(path, stack)
    assert np.ptp(normalise(read_image(path, 4)).values) < 1


def test_imagej_colour_table_leaves_measurements_alone(path, rng):
    gray = rng.integers(0, 256, (8, 9), np.uint8)
    tifffile.imwrite(path, gray, imagej=True, colormap=rng.integers(0, 65536, (3, 256), np.uint16))
    assert_array_equal(read_image(path).pixels[..., 0], gray)


@pytest.mark.parametrize("bands", [2, 4, 7])
def test_an_array_saved_without_axes_keeps_its_bands(path, rng, bands):
    pixels = rng.integers(0, 256, (40, 50, bands), np.uint8)
    tifffile.imwrite(path, pixels, compression="zlib")
    image = read_image(path)
    assert_array_equal(image.pixels, pixels)
    assert image.valid.all()


def test_a_dim_fourth_channel_is_no_alpha(path, rng):
    pixels = rng.integers(90, 110, (40, 50, 4), np.uint16)
    pixels[:, 7] = 30_000
    tifffile.imwrite(path, pixels, photometric="rgb")
    assert_array_equal(read_image(path).pixels, pixels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("lit", [0, 6])
def test_a_fourth_channel_that_is_mostly_dark_is_no_alpha(path, rng, dtype, lit):
    pixels = rng.integers(1, 256, (40, 50, 4)).astype(dtype)
    pixels[lit:, :, 3] = 0
    tifffile.imwrite(path, pixels, photometric="rgb")
    image = read_image(path)
    assert_array_equal(image.pixels, pixels)
    assert image.valid.all()


@pytest.mark.parametrize(
    ("dtype", "opaque"), [(np.uint8, 255), (np.uint16, 255), (np.uint16, 65535), ("f4", 1)]
)
def test_a_small_cut_out_is_alpha(path, rng, dtype, opaque):
    pixels = rng.integers(1, 256, (40, 50, 4)).astype(dtype)
    pixels[..., 3] = 0
    pixels[1:5, 1:5, 3] = opaque
    tifffile.imwrite(path, pixels, photometric="rgb")
    image = read_image(path)
    assert (image.band_count, image.valid.sum()) == (3, 16)


def test_the_data_is_read_and_not_its_preview(path, photo):
    data = photo[4:, :, 0] * np.uint16(50)
    for page in (photo, data):
        tifffile.imwrite(path, page, append=True, metadata=None)
    with pytest.warns(SegstudioWarning, match="several sizes"):
        assert_array_equal(read_image(path).pixels[..., 0], data)


def test_imagej_calibration_is_applied(path):
    line = {"cf": 0, "c0": -32768.0, "c1": 0.5, "vunit": "HU"}
    tifffile.imwrite(path, np.uint16([[0, 65535]]), imagej=True, metadata=line)
    assert read_image(path).pixels.ravel().tolist() == [-32768, -0.5]


def ome_xml(uuid, dtype, planes):
    channels = "".join(f'<Channel ID="Channel:{c}" SamplesPerPixel="1"/>' for c in range(2))
    sizes = 'SizeX="9" SizeY="8" SizeZ="1" SizeC="2" SizeT="1" PhysicalSizeX="0.5" PhysicalSizeY="0.5"'
    pixels = (
        f'<Pixels ID="Pixels:0" Type="{dtype}" DimensionOrder="XYZCT" {sizes}>{channels}{planes}</Pixels>'
    )
    return in_ome(uuid, f'<Image ID="Image:0">{pixels}</Image>')


def in_ome(uuid, content):
    schema = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<OME xmlns="{schema}" UUID="urn:uuid:{uuid}">{content}</OME>'


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_an_ome_colour_table_leaves_the_channels_alone(path, rng, dtype):
    planes = rng.integers(0, np.iinfo(dtype).max, (2, 8, 9), dtype)
    table = np.zeros((3, np.iinfo(dtype).max + 1), np.uint16)
    tifffile.imwrite(
        path, planes, colormap=table, description=ome_xml(0, dtype, "<TiffData/>"), metadata=None
    )
    assert_array_equal(read_image(path).pixels, np.dstack(planes), strict=True)


@pytest.mark.parametrize("master", [None, "0.tif", "set.companion.ome"])
def test_an_ome_image_in_several_files_is_one_image(tmp_path, rng, master):
    planes, files = rng.integers(0, 256, (2, 8, 9), np.uint8), [tmp_path / f"{c}.tif" for c in range(2)]
    links = "".join(
        f'<TiffData FirstC="{c}" PlaneCount="1"><UUID FileName="{c}.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
    )
    (tmp_path / "set.companion.ome").write_text(ome_xml(9, "uint8", links))
    for c, file in enumerate(files):
        pointer = in_ome(c, f'<BinaryOnly MetadataFile="{master}" UUID="urn:uuid:9"/>')
        text = ome_xml(c, "uint8", links) if master in (None, file.name) else pointer
        tifffile.imwrite(file, planes[c], description=text, metadata=None)
    assert further_parts(files) == {files[1]}
    for file in files:
        with open_source(file) as source:
            assert_array_equal(source.read(0).pixels, np.dstack(planes))
            assert source.info.pixel_size == 0.5e-6 and set(files) <= set(source.files())
    files[1].unlink()
    with pytest.raises(SegstudioError, match=r"other file .*1\.tif does not exist"):
        read_image(files[0])


def test_appended_pages_are_frames_and_odd_ones_are_mentioned(path, photo):
    for page in (photo, photo[:9], 255 - photo):
        tifffile.imwrite(path, page, append=True)
    with pytest.warns(SegstudioWarning, match="several sizes"):
        assert_array_equal([frame.pixels for frame in read_frames(path)], [photo, 255 - photo])


@pytest.mark.parametrize("options", [{"imagej": True}, {"metadata": None, "compression": "zlib"}, {}])
def test_a_stack_cut_short_is_not_a_shorter_stack(path, rng, options):
    tifffile.imwrite(path, rng.integers(0, 256, (9, 40, 40), np.uint8), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SegstudioError, match="cut short"):
        list(read_frames(path))


def test_overviews_are_no_stack_and_serve_small_versions(path, photo):
    with tifffile.TiffWriter(path) as writer:
        writer.write(photo, tile=(16, 16), subifds=1)
        writer.write(np.full((30, 40, 3), 7, np.uint8), tile=(16, 16), subfiletype=1)
    assert_array_equal(read_image(path).pixels, photo)
    assert_array_equal(read_overview(path, 0, 40).pixels, np.full((30, 40, 3), 7))


def test_large_rasters_are_averaged_by_blocks(path, photo, monkeypatch):
    pixels = np.kron(photo, np.full((5, 5, 1), 10, np.uint16))
    tifffile.imwrite(path, pixels, tile=(32, 32), compression="zlib")
    mapping, size, window = BandMapping(range=(0, 2550)), WorkingSize.parse(150), Rect(31, 17, 90, 70)
    exact = reduce_image(normalise(pixels, mapping), size.shape_for(pixels.shape))
    assert_array_equal(read_normalised(path, 0, mapping, size, window).values, exact.crop(window).values)
    monkeypatch.setattr(windows, "_READ_BYTES", 1)
    whole = read_normalised(path, 0, mapping, size)
    assert_array_equal(whole.values, exact.values)
    assert_array_equal(read_normalised(path, 0, mapping, size, window).values, whole.crop(window).values)


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (1, 1), (1, 9, 3), (9, 1, 3), (1, 1, 3)])
@pytest.mark.parametrize(
    "options",
    [{}, {"metadata": None}, {"ome": True}, {"imagej": True}, {"metadata": None, "compression": "zlib"}],
)
def test_a_side_of_one_pixel_is_kept(tmp_path, shape, options):
    pixels = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    tifffile.imwrite(
        tmp_path / "thin.tif", pixels, photometric="rgb" if shape[2:] else "minisblack", **options
    )
    assert np.array_equal(read_image(tmp_path / "thin.tif").pixels, np.atleast_3d(pixels))
