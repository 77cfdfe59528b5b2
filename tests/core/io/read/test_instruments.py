"""Instruments' files. Those in `files` hold `ramp`, and were written by Zeiss's libCZI and by libheif."""

import json
import shutil
import struct
from pathlib import Path

import mrcfile
import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Pillow
from rasterio.transform import Affine
from scipy.io import netcdf_file

from segstudio.core import SegstudioError, read_frames, read_image
from segstudio.core.imaging.geometry import Axis
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.folders import file_digest, find_images, image_digest, scan_images
from segstudio.core.io.read.images import probe_image, read_overview
from segstudio.core.io.read.raster import Raster

FILES = Path(__file__).parent / "files"
# Shape, bands, stored type, frames of all scenes, and pixel size.
NATIVE = {
    "czi_two_scenes.czi": ((251, 251), 1, "uint16", 2 * 2, 1.95644e-07),
    "nd2_time_z_2ch.nd2": ((31, 38), 2, "uint16", 30, 1.67809e-07),
    "lif_lambda_scan.lif": ((64, 64), 1, "uint8", 20 + 15 + 220, 1.04814e-07),
    "zarr_nuclei.ome.zarr": ((682, 682), 1, "uint8", 1, 1.66053e-07),
    "svs_cmu1_small.svs": ((2967, 2220), 3, "uint8", 1, 4.99e-07),
    "heic_iphone_rotated.heic": ((4032, 3024), 3, "uint8", 1, None),
    "mrc_fei_haadf.mrc": ((16, 16), 1, "uint16", 1, 5.67913e-09),
    "envi_corn_580band.raw": ((31, 43), 580, "uint16", 1, None),
    "erdas_world.img": ((200, 400), 3, "uint8", 1, 99850.6),
    "netcdf_temperature.nc": ((585, 1386), 1, "uint16", 1, 4134.97),
    "sem_fei_helios16.tif": ((471, 512), 1, "uint16", 1, 3.3724e-06),
    "sem_zeiss.tif": ((768, 1024), 1, "uint8", 1, 2.61451e-06),
    "shp_landcover.tif": ((443, 489), 1, "int16", 1, 28.5),
    "buildings/sample_geotiff.tif": ((900, 900), 1, "uint16", 1, 0.5),
}


def ramp(*shape, dtype=np.uint16):
    return (np.arange(np.prod(shape)) * 7 % (251 if dtype == np.uint8 else 4001)).astype(dtype).reshape(shape)


def frames(path, **options):
    return np.array([image.pixels for image in read_frames(path, **options)])


def as_frames(planes):
    """From (..., bands, H, W)."""
    return np.moveaxis(planes.reshape(-1, *planes.shape[-3:]), 1, -1)


@pytest.mark.parametrize("name", NATIVE)
def test_real_files(data, name):
    shape, bands, dtype, count, pixel_size = NATIVE[name]
    image = read_image(data / "native" / name, count - 1)
    assert image.pixels.shape == (*shape, bands) and probe_image(data / "native" / name).frame_count == count
    assert (image.calibration.stored_type if image.calibration else image.pixels.dtype) == dtype
    assert image.pixel_size == (pixel_size and pytest.approx(pixel_size, rel=1e-5, abs=0))


@pytest.mark.parametrize("name", NATIVE)
@pytest.mark.parametrize("share", [0.05, 0.9])
def test_a_real_file_cut_short_gets_one_sentence(data, tmp_path, name, share):
    whole, path = data / "native" / name, tmp_path / Path(name).name
    for file in [whole, *whole.parent.glob("*.hdr")] if whole.is_file() else whole.rglob("*"):
        if file.is_file():
            copy, content = tmp_path / file.relative_to(whole.parent), file.read_bytes()
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content[: int(len(content) * share)] if len(content) > 10_000 else content)
    with pytest.raises(SegstudioError, match=r"cannot be read: it is damaged or cut short\.$"):
        read_image(path, 0)


def test_real_files_are_all_found_and_agree_with_their_libraries(data):
    import czifile
    import liffile
    import nd2

    folder = data / "native"
    scan = scan_images([folder])
    assert {folder / name for name in NATIVE} <= set(scan.images) and not scan.notes
    assert_array_equal(
        frames(folder / "nd2_time_z_2ch.nd2"), as_frames(nd2.imread(folder / "nd2_time_z_2ch.nd2"))
    )
    assert read_image(folder / "nd2_time_z_2ch.nd2", 0).band_names == ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS")
    czi, lif = folder / "czi_two_scenes.czi", folder / "lif_lambda_scan.lif"
    assert_array_equal(frames(czi).ravel(), czifile.imread(str(czi)).ravel())
    assert_array_equal(
        frames(lif).ravel(), np.concatenate([liffile.imread(lif, n).ravel() for n in range(3)])
    )
    kelvin = read_image(folder / "netcdf_temperature.nc")
    assert 240 < kelvin.pixels[kelvin.valid].min() < kelvin.pixels[kelvin.valid].max() < 310
    assert kelvin.georeference.transform[0] == pytest.approx(1 / 24) and not kelvin.valid.all()


@pytest.mark.parametrize(("name", "rows"), [("sem_fei_helios16.tif", 442), ("sem_zeiss.tif", 691)])
def test_a_data_bar_is_not_specimen(data, name, rows):
    valid = read_image(data / "native" / name).valid
    assert valid[:rows].all() and not valid[rows:].any()
    with Raster(data / "native" / name) as raster:
        assert raster.read(Rect(5, rows - 3, 9, 8)).valid.sum() == 3 * 9


@pytest.mark.parametrize("ground", ["grainy", "black below", "black below with specks"])
def test_a_zeiss_scan_without_a_bar_is_whole(data, tmp_path, ground):
    path = Path(shutil.copyfile(data / "native" / "sem_zeiss.tif", tmp_path / "scan.tif"))
    pixels = tifffile.memmap(path)
    pixels[680:] = pixels[300:388] if ground == "grainy" else 0
    if "specks" in ground:
        pixels[400:] = np.random.default_rng(0).random((368, 1024)) < 0.1
    pixels.flush()
    assert read_image(path).valid.all()


def test_czi_axes_and_channels():
    path = FILES / "time_z_channels.czi"
    info = probe_image(path)
    assert info.axes == (Axis("T", 2), Axis("Z", 3, 1e-6))
    assert (info.band_names, info.pixel_size) == (("DAPI", "GFP"), 2e-7)
    assert_array_equal(frames(path), as_frames(ramp(2, 3, 2, 12, 20)))


def test_czi_mosaics_and_scenes_of_two_sizes():
    tiles = ramp(3, 12, 20, 3, dtype=np.uint8)
    mosaic, single = read_frames(FILES / "colour_mosaic.czi")
    assert mosaic.shape == single.shape == (18, 40)
    assert_array_equal([mosaic.pixels[:12, :20], mosaic.pixels[6:, 20:], single.pixels[:12, :20]], tiles)
    assert (mosaic.valid.sum(), single.valid.sum()) == (480, 240)
    with Raster(FILES / "colour_mosaic.czi", 1) as raster:
        assert raster.is_empty(Rect(20, 0, 9, 9)) and not raster.is_empty(Rect(19, 0, 9, 9))


def test_heic_of_ten_bits():
    pixels = read_image(FILES / "ten_bits.heic").pixels
    assert pixels.dtype == np.uint16 and pixels.shape == (48, 64, 3)
    assert_allclose(pixels[20, 4:-4, 0], np.linspace(0, 65535, 64)[4:-4], atol=2000)


def write_lif(path, images):
    """Each image is its samples, their axes, and the side of a pixel."""
    elements, blocks = "", b""
    for number, (samples, axes, side) in enumerate(images):
        strides, sizes = (dict(zip(axes, each, strict=True)) for each in (samples.strides, samples.shape))
        band = "S" if "S" in axes else "C"
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{3 - place if band == "S" else 0}" '
            f'Resolution="{8 * samples.itemsize}" NameOfMeasuredQuantity="" Max="255" IsLUTInverted="0" '
            f'LUTName="{("Blue", "Green", "Red")[place]}" BytesInc="{place * strides.get(band, 0)}" '
            'Unit="" Min="0" BitInc="0"/>'
            for place in range(sizes.get(band, 1))
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{"XYZT".index(axis) + 1}" NumberOfElements="{size}" Origin="0" '
            f'Length="{side * (size - 1)}" Unit="m" BytesInc="{strides[axis]}" BitInc="0"/>'
            for axis, size in sizes.items()
            if axis != band
        )
        name = f"MemBlock_{number}"
        elements += (
            f'<Element Name="Series{number}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{samples.nbytes}" MemoryBlockID="{name}"/><Children/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 14 + 2 * len(name), 0x2A, samples.nbytes, 0x2A, len(name))
        blocks += name.encode("utf-16-le") + samples.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="all"><Data><Experiment/></Data>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    path.write_bytes(
        struct.pack("<IIBI", 0x70, 5 + 2 * len(xml), 0x2A, len(xml)) + xml.encode("utf-16-le") + blocks
    )


def test_lif_channels_and_scenes(tmp_path):
    stack, small, path = ramp(3, 2, 12, 20), ramp(2, 8, 10), tmp_path / "a.lif"
    write_lif(path, [(stack, "ZCYX", 1e-7), (small, "CYX", 4e-7), (ramp(5, 5), "YX", 1e-7)])
    with pytest.warns(UserWarning, match="Left out 1 scene"):
        *slices, other = read_frames(path)
    assert_array_equal([image.pixels for image in slices], as_frames(stack))
    assert_array_equal(other.pixels[:8, :10], as_frames(small)[0])
    assert (other.pixel_size, other.band_names, other.valid.sum()) == (4e-7, ("Blue", "Green"), 80)
    colours = ramp(12, 20, 3, dtype=np.uint8)
    write_lif(path, [(colours, "YXS", 1e-7)])
    assert_array_equal(read_image(path).pixels, colours[..., ::-1])


def write_zarr(group, samples, axes, version="0.4", name="cells"):
    stated = [{"name": axis, "unit": {"t": "minute", "c": ""}.get(axis, "nanometer")} for axis in axes]
    datasets = []
    for level in range(2):
        reduced = samples[tuple(slice(None, None, 2**level if axis in "yx" else 1) for axis in axes)]
        group.create_array(str(level), data=reduced, chunks=(8,) * len(axes))
        scale = [{"type": "scale", "scale": [250 * 2**level if axis in "yx" else 2 for axis in axes]}]
        datasets.append(
            {"path": str(level)} | ({"coordinateTransformations": scale} if version >= "0.4" else {})
        )
    described = {"0.2": {}, "0.3": {"axes": list(axes)}}.get(version, {"axes": stated})
    attributes = {"multiscales": [{"datasets": datasets, "name": name, **described}]}
    attributes["omero"] = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    group.attrs.update({"ome": attributes} if version == "0.5" else attributes)


@pytest.mark.parametrize("version", ["0.2", "0.3", "0.4", "0.5"])
def test_ome_zarr_of_each_version(tmp_path, version):
    samples, path = ramp(2, 2, 3, 12, 20), tmp_path / "a.ome.zarr"
    write_zarr(zarr.create_group(path, zarr_format=2 + (version == "0.5")), samples, "tczyx", version)
    assert_array_equal(frames(path), as_frames(samples.swapaxes(1, 2)))
    assert_array_equal(read_overview(path, 0, 10).pixels, as_frames(samples[0, :, 0, ::2, ::2])[0])
    info = probe_image(path)
    assert info.band_names == ("DAPI", "GFP")
    if version >= "0.4":
        assert (info.pixel_size, info.axes) == (2.5e-7, (Axis("T", 2, 120), Axis("Z", 3, 2e-9)))


@pytest.mark.parametrize("layout", ["series", "plate"])
def test_ome_zarr_of_several_images_is_one_file(tmp_path, layout):
    samples, path = ramp(2, 12, 20, 2), tmp_path / "data" / "slide.zarr"
    root = zarr.create_group(path, zarr_format=2, attributes={"bioformats2raw.layout": 3})
    holder = root
    if layout == "plate":
        root.attrs["plate"] = {"wells": [{"path": "A/1"}]}
        holder = root.create_group("A/1", attributes={"well": {"images": [{"path": "0"}, {"path": "1"}]}})
    for number, each in enumerate(samples):
        write_zarr(holder.create_group(str(number)), each, "yxc")
    write_zarr(root.create_group("2"), ramp(9, 9, 2), "yxc", name="label image")
    assert_array_equal(frames(path), samples)
    assert find_images([tmp_path]) == find_images([path]) == find_images([path / ".zattrs"]) == [path]
    copy = shutil.copytree(path, tmp_path / "copy.zarr")
    assert (file_digest(copy), image_digest(copy)) == (file_digest(path), image_digest(path))
    holder["1/0"][0, 0, 0] = 999
    assert file_digest(copy) != file_digest(path)
    (copy / ".zattrs").write_text(json.dumps({}))
    with pytest.raises(SegstudioError, match="holds no OME image"):
        read_image(copy)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint16, np.float16, np.float32, ">f4"])
def test_mrc_volumes(tmp_path, dtype):
    samples, path = ramp(3, 12, 20, dtype=np.uint8).astype(dtype) // 4, tmp_path / "tomogram.rec"
    with mrcfile.new(path, samples) as file:
        file.voxel_size = 2.5, 2.5, 10
    assert_array_equal(frames(path)[..., 0], samples)
    assert (probe_image(path).pixel_size, probe_image(path).axes) == (2.5e-10, (Axis("Z", 3, 1e-9),))
    assert find_images([tmp_path]) == [path]


@pytest.mark.parametrize(
    ("shape", "read"),
    [
        ((20, 30), (1, 20, 30, 1)),
        ((20, 30, 5), (1, 20, 30, 5)),
        ((20, 20, 40), (1, 20, 20, 40)),
        ((5, 20, 30), (5, 20, 30, 1)),
        ((2, 20, 30, 3), (2, 20, 30, 3)),
        ((2, 6, 20, 30), (12, 20, 30, 1)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, shape, read, order):
    np.save(tmp_path / "a.npy", np.asarray(ramp(*shape), ">u2", order))
    assert_array_equal(frames(tmp_path / "a.npy"), ramp(*read))


def test_npy_files_that_are_no_images_are_passed_over(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (32, 32), np.uint8)
    Pillow.fromarray(noise).save(tmp_path / "a.png")
    others = {"a_seg": {"masks": 1}, "a": noise // 100, "points": noise[:, :2], "b.labels": noise, "c": noise}
    for name, content in others.items():
        np.save(tmp_path / f"{name}.npy", content)
    assert [path.name for path in find_images([tmp_path])] == ["a.png", "c.npy"]
    with pytest.raises(SegstudioError, match="holds no image"):
        read_image(tmp_path / "a_seg.npy")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.bsq", {"driver": "ENVI", "interleave": "bsq"}),
        ("a.dat", {"driver": "ENVI", "interleave": "bip", "suffix": "ADD"}),
        ("a", {"driver": "ENVI", "interleave": "bil"}),
        ("a.img", {"driver": "HFA", "compressed": True}),
        ("a.img", {"driver": "HFA", "use_spill": True}),
    ],
)
def test_envi_and_erdas(tmp_path, name, options):
    samples, path = ramp(2, 70, 80) + 1, tmp_path / name
    place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open(path, "w", width=80, height=70, count=2, dtype="uint16", **place, **options) as file:
        file.write(samples)
        file.descriptions = "red", "nir"
    image = read_image(path)
    assert_array_equal(image.pixels, as_frames(samples)[0])
    assert (image.pixel_size, image.band_names) == (10, ("red", "nir"))
    assert scan_images([tmp_path]) == ({path: Path(name)}, [], [])
    assert find_images([path, *tmp_path.glob("*.hdr")]) == [path]


@pytest.mark.parametrize("is_placed", [True, False])
def test_netcdf_variables_are_bands_and_times_are_frames(tmp_path, is_placed):
    samples, path = ramp(3, 2, 12, 20).astype(np.int16), tmp_path / "a.nc"
    with netcdf_file(path, "w") as file:
        for name, size, unit in (
            ("time", 3, "days since 2020-01-01"),
            ("lat", 12, "degrees_north"),
            ("lon", 20, "degrees_east"),
        ):
            file.createDimension(name, size)
            if is_placed:
                axis = file.createVariable(name, "f8", (name,))
                axis[:], axis.units = np.arange(size), unit
        for band, name in enumerate(("rain", "snow")):
            variable = file.createVariable(name, "i2", ("time", "lat", "lon"))
            variable[:], variable.scale_factor = samples[:, band], np.float32(0.5 + band)
    info = probe_image(path)
    assert (info.band_names, info.axes) == (("rain", "snow"), (Axis("T", 3),))
    assert bool(info.georeference and info.georeference.crs) == is_placed
    north_up = samples[..., ::-1, :] if is_placed else samples
    assert_array_equal(frames(path), as_frames(north_up) * [0.5, 1.5])
    with Raster(path, 1) as raster:
        assert_array_equal(raster.read(Rect(2, 1, 5, 4)).pixels, frames(path)[1, 1:5, 2:7])
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(SegstudioError, match="cut short"):
        read_image(path, 0)


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.bmp", "a.tif", "placed.png"])
def test_a_gray_palette_is_one_band(tmp_path, name):
    indexes = ramp(12, 20, dtype=np.uint8)
    picture = Pillow.fromarray(indexes)
    picture.putpalette(np.repeat(255 - np.arange(256), 3).tolist())
    picture.save(tmp_path / name)
    (tmp_path / "placed.pgw").write_text("1\n0\n0\n-1\n5\n5\n")
    assert_array_equal(read_image(tmp_path / name).pixels, 255 - indexes[..., None])
