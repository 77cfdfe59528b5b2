"""Pixel sides, axes and places come from the image that was read, and reach every output."""

import csv
import math
import signal
from contextlib import contextmanager

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Pillow
from rasterio import Affine, warp
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import xy

from segstudio.core import SegstudioError, WorkingSize, export, read_frames, read_image
from segstudio.core._support.errors import SegstudioWarning
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.folders import file_digest
from segstudio.core.io.read.images import probe_image
from segstudio.core.io.read.windows import placed
from segstudio.core.io.write.exports import FORMATS, stack_writer
from segstudio.core.io.write.pyramids import CogWriter
from segstudio.core.io.write.region_table import region_table

GRAY = np.random.default_rng(0).integers(1, 250, (40, 60), np.uint8)
BANDS = np.repeat(np.arange(1, 5, dtype=np.int32), 10)[:, None].repeat(60, axis=1)
ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=39.25 +lon_0=18 +datum=WGS84"


def imagej(unit, **more):
    return {"imagej": True, "resolution": (4, 0.5), "metadata": {"unit": unit, **more}}


def ome(**sizes):
    return {"ome": True, "metadata": {f"PhysicalSize{name}": value for name, value in sizes.items()}}


def tagged(code, text):
    return {"metadata": None, "extratags": [(code, "B", len(text), text.encode("cp1252"), True)]}


def described(text):
    return {"metadata": None, "description": text}


@pytest.mark.parametrize(
    ("options", "microns"),
    [
        *((imagej(unit), (0.25, 2)) for unit in ("um", "micron", "Microns", "\\u00B5m", "micrometres")),
        *((imagej(unit), (0.25e-4, 2e-4)) for unit in ("\\u212B", "\\u00C5", "Angstrom")),
        (imagej("nanometer"), (0.25e-3, 2e-3)),
        (imagej("um", yunit="nm"), (0.25, 2e-3)),
        (imagej("inch") | {"resolution": (50_800, 25_400)}, (0.5, 1)),
        (imagej("inch") | {"resolution": (72, 72)}, None),
        (imagej("pixel"), None),
        (imagej("1/nm"), None),
        (ome(X=0.25, Y=2), (0.25, 2)),
        (ome(X=250, XUnit="nm", Y=2), (0.25, 2)),
        (ome(X=5, XUnit="pm", Y=2, YUnit="Å"), (5e-6, 2e-4)),
        (ome(X=1, XUnit="pixel", Y=1, YUnit="pixel"), None),
        (ome(X=0.25, Y=2) | {"extratags": [(274, "H", 1, 6, True)]}, (2, 0.25)),
        (tagged(34682, "[Scan]\r\nPixelWidth=4e-009\r\nPixelHeight=8e-009\r\n"), (0.004, 0.008)),
        (tagged(34118, "0\r\nAP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.5 µm\r\n"), (2.5, 2.5)),
        (tagged(34118, "0\r\nAP_PIXEL_SIZE\r\nPixel Size = 60 nm\r\n"), (1.024, 1.024)),
        (tagged(50431, "Date=today\nPixelSizeX=3.0e-08\nPixelSizeY=4.0e-08\n"), (0.03, 0.04)),
        (described("Aperio Image Library v12\r\n60x40|AppMag = 20|MPP = 0,4990|Left = 2"), (0.499, 0.499)),
        ({"resolution": (20_000, 10_000), "resolutionunit": "centimeter"}, (0.5, 1)),
        ({"resolution": (300, 300)}, None),
    ],
)
def test_both_sides_of_a_pixel_reach_the_table_and_the_tiffs(tmp_path, options, microns):
    tifffile.imwrite(tmp_path / "a.tif", GRAY, **options)
    image = read_image(tmp_path / "a.tif")
    labels = np.ones(image.shape, np.int32)
    table = region_table(image, labels)
    if microns is None:
        assert image.pixel_size is None and "area_um2" not in table
        return
    assert_allclose([table[f"{axis}_um"][0] / table[f"{axis}_px"][0] for axis in "xy"], microns)
    assert_allclose(table["area_um2"], GRAY.size * math.prod(microns))
    for format in ("tif", "kmap"):
        export(format, tmp_path / f"{format}.tif", image, None, labels, 100.0)
        with tifffile.TiffFile(tmp_path / f"{format}.tif") as tiff:
            page = tiff.pages.first
            assert_allclose({3: 1e4, 5: 1}[page.resolutionunit] / np.array(page.resolution), microns, 1e-6)
        assert probe_image(tmp_path / f"{format}.tif").pixel_size == pytest.approx(image.pixel_size)


def test_each_ome_image_has_its_own_pixel_size_and_channels(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=True) as writer:
        for pixels, side, name in ((GRAY[:9, :9], 8, "map"), (GRAY, 0.5, "DAPI"), (GRAY, 0.1, "DAPI")):
            writer.write(pixels, metadata=ome(X=side, Y=side)["metadata"] | {"Channel": {"Name": [name]}})
    with pytest.warns(SegstudioWarning, match="several sizes"):
        found = [(frame.pixel_size, frame.band_names) for frame in read_frames(tmp_path / "a.tif")]
    assert found == [(0.5e-6, ("DAPI",)), (0.1e-6, ("DAPI",))]


@pytest.mark.parametrize(
    ("kind", "axes", "columns"),
    [
        ("imagej", "TZYX", ("time_index", "depth_index")),
        ("ome", "TZYX", ("time_index", "depth_index")),
        ("ome", "ZTYX", ("depth_index", "time_index")),
        ("imagej", "TYX", ()),
        ("ome", "ZYX", ()),
    ],
)
def test_a_stack_keeps_its_axes(tmp_path, kind, axes, columns):
    shape = (2, 5, *GRAY.shape)[-len(axes) :]
    steps = {"unit": "um", "spacing": 3, "finterval": 20}
    if kind == "ome":
        steps = ome(X=1, Y=1, Z=3)["metadata"] | {"TimeIncrement": 20}
    tifffile.imwrite(
        tmp_path / "a.tif", np.broadcast_to(GRAY, shape), metadata={"axes": axes} | steps, **{kind: True}
    )
    info = probe_image(tmp_path / "a.tif")
    for format in ("tif", "kmap", "npy", "csv"):
        with stack_writer(format, tmp_path / format, info.frame_count, info.shape, info.axes) as add:
            for frame, image in enumerate(read_frames(tmp_path / "a.tif"), 1):
                add(Segmentation(image, None, np.full(image.shape, frame, np.int32), float(frame)))
    expected = np.arange(1, info.frame_count + 1).reshape(shape[:-2])
    for format in ("tif", "kmap"):
        with tifffile.TiffFile(tmp_path / format) as tiff:
            assert tiff.series[0].axes == axes
            assert_array_equal(tiff.asarray()[..., 0, 0], expected)
        if axes != "ZTYX":
            found = {axis.name: axis.step for axis in probe_image(tmp_path / format).axes}
            assert found == pytest.approx({name: {"T": 20, "Z": 3e-6}[name] for name in axes[:-2]})
    assert_array_equal(np.load(tmp_path / "npy")[..., 0, 0], expected)
    last = list(csv.DictReader((tmp_path / "csv").read_text().splitlines()))[-1]
    assert [last[name] for name in columns] == ["1", "4"][: len(columns)]


def true_areas(crs, transform, labels):
    """Each region's outline, measured in an equal-area projection about the image."""
    (east,), (north,) = warp.transform(crs, "EPSG:4326", *xy(transform, [20], [30], offset="ul"))
    equal = f"+proj=laea +lon_0={east} +lat_0={north} +datum=WGS84"
    for label in np.unique(labels):
        rows = np.flatnonzero(labels[:, 0] == label)
        x, y = shapely.box(0, rows[0], 60, rows[-1] + 1).segmentize(0.25).exterior.coords.xy
        yield shapely.Polygon(
            np.transpose(warp.transform(crs, equal, *xy(transform, np.array(y), np.array(x), offset="ul")))
        ).area


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:3395", Affine(10, 0, 1e6, 0, -10, 8.4e6)),
        ("EPSG:3857", Affine(5e4, 0, 0, 0, -5e4, 1.1e7)),
        ("EPSG:2263", Affine(3, 0, 1e6, 0, -5, 2e5)),
        ("EPSG:4326", Affine(0.5, 0, 170, 0, -1, 80)),
        ("EPSG:4326", Affine(1e-4, 0, 179.997, 0, -1e-4, -17)),
        ("EPSG:4087", Affine(30, 0, 0, 0, -30, 6e6)),
        ("EPSG:3413", Affine(1000, 0, -30_000, 0, -1000, 20_000)),
        ("EPSG:32633", Affine(8, 12, 5e5, 6, -16, 5e6)),
        ("ESRI:54008", Affine(500, 0, 7e6, 0, -500, 6e6)),
        (ROTATED_POLE, Affine(0.11, 0, -5, 0, -0.11, 20)),
    ],
)
def test_areas_are_those_on_the_ground(write_raster, crs, transform):
    image = read_image(write_raster("a.tif", GRAY, crs=crs, transform=transform))
    areas = list(true_areas(crs, transform, BANDS))
    assert_allclose(region_table(image, BANDS)["area_m2"], areas, rtol=0.003)
    assert image.pixel_size == pytest.approx(math.sqrt(sum(areas[1:3]) / 1200), rel=0.005)


def test_a_world_map_has_the_area_of_the_earth(write_raster):
    path = write_raster(
        "a.tif", np.ones((180, 360), np.uint8), crs="EPSG:4326", transform=Affine(1, 0, 0, 0, -1, 90)
    )
    area = region_table(read_image(path), np.ones((180, 360), np.int32))["area_m2"]
    assert_allclose(area, 510.07e12, rtol=0.001)


def test_corners_off_the_globe_leave_the_other_areas_right(write_raster):
    crs, transform = "+proj=ortho +datum=WGS84", Affine(2e5, 0, -6e6, 0, -2e5, 4e6)
    labels = np.zeros(GRAY.shape, np.int32)
    labels[19:21, 53:55] = 1
    area = region_table(read_image(write_raster("a.tif", GRAY, crs=crs, transform=transform)), labels)[
        "area_m2"
    ]
    assert_allclose(area, 4e5**2 / math.sqrt(1 - (4.8 / 6.378) ** 2), rtol=0.01)


@pytest.mark.parametrize(
    ("crs", "side"), [("IAU_2015:49910", 10), ('LOCAL_CS["site",UNIT["foot",0.3048]]', 3.048)]
)
def test_off_the_earth_the_maps_own_unit_stands(tmp_path, write_raster, crs, side):
    image = read_image(write_raster("a.tif", GRAY, crs=crs))
    assert_allclose(region_table(image, BANDS)["area_m2"], 600 * side**2)
    with pytest.raises(SegstudioError, match="use GeoPackage"):
        export("geojson", tmp_path / "a.geojson", image, None, BANDS)


def test_a_working_size_is_metres_on_the_ground(write_raster):
    info = probe_image(
        write_raster("a.tif", GRAY, crs="EPSG:3395", transform=Affine(10, 0, 0, 0, -10, 8.36e6))
    )
    assert WorkingSize.parse("10m").shape_for(info.shape, info.pixel_size) == (20, 30)


@pytest.mark.parametrize("crs", ["+proj=eqearth +lon_0=-90 +datum=WGS84", ROTATED_POLE, "EPSG:2263"])
def test_any_crs_is_kept_inside_the_file(tmp_path, write_raster, crs):
    source = write_raster("a.tif", GRAY, crs=crs, transform=Affine(0.1, 0, 5, 0, -0.1, 10))
    export("tif", tmp_path / "out" / "a.tif", read_image(source), None, BANDS)
    assert len(list((tmp_path / "out").iterdir())) == 1
    export("gpkg", tmp_path / "a.gpkg", read_image(source), None, BANDS)
    with rasterio.open(source) as given, rasterio.open(tmp_path / "out" / "a.tif") as written:
        assert (written.crs, written.transform) == (given.crs, given.transform)
        assert rasterio.CRS.from_user_input(pyogrio.read_info(tmp_path / "a.gpkg")["crs"]) == given.crs


@pytest.mark.parametrize(
    "names",
    ["a.tif a.tfw a.prj", "a.png a.pgw a.prj", "a.JPG a.JGW a.PRJ", "a.bmp a.bpw a.prj", "a.gif a.wld a.prj"],
)
def test_a_prj_gives_a_world_file_its_crs(tmp_path, names):
    image, world, prj = (tmp_path / name for name in names.split())
    Pillow.fromarray(GRAY).save(image)
    prj.write_text(rasterio.CRS.from_epsg(25832).to_wkt(version="WKT1_ESRI"), "utf-8-sig")
    assert probe_image(image).georeference is None
    world.write_text("0.2\n0\n0\n-0.2\n500000.1\n5599999.9\n")
    info = probe_image(image)
    assert rasterio.CRS.from_wkt(info.georeference.crs) == "EPSG:25832"
    assert info.pixel_size == pytest.approx(0.2)
    prj.write_text("Projection UTM")
    with pytest.warns(SegstudioWarning, match="holds no CRS"):
        assert probe_image(image).georeference.crs is None


def bent(x, y):
    return 9 + 1e-4 * x + 2e-7 * x * y, 50 - 1e-4 * y


def bent_points():
    return [GroundControlPoint(y, x, *bent(x, y), 7) for y in (0, 10, 30, 40) for x in (0, 20, 40, 60)]


def straight_rpcs():
    """0.0001 degrees a pixel from 9 E, 50 N, at the scene's height of 300 m."""
    one, zeros = [1] + [0] * 19, [0] * 16
    return RPC(
        **{"height_off": 300, "height_scale": 100, "line_den_coeff": one, "samp_den_coeff": one},
        **{"long_off": 9.003, "long_scale": 0.003, "samp_off": 29.5, "samp_scale": 30},
        **{"lat_off": 49.998, "lat_scale": 0.002, "line_off": 19.5, "line_scale": 20},
        samp_num_coeff=[0, 1, 0, 0.1, *zeros],
        line_num_coeff=[0, 0, -1, 0, *zeros],
    )


@pytest.mark.parametrize("kind", ["gcps", "rpcs"])
def test_control_points_and_rpcs_place_every_output(tmp_path, write_raster, kind):
    profile = (
        {"gcps": bent_points(), "crs": "EPSG:4326"}
        if kind == "gcps"
        else {"rpcs": straight_rpcs(), "crs": None}
    )
    true = bent if kind == "gcps" else lambda x, y: (9 + 1e-4 * x, 50 - 1e-4 * y)
    image = read_image(source := write_raster("a.tif", GRAY, transform=None, **profile))
    for format in ("tif", "kmap", "gpkg", "geojson"):
        export(format, tmp_path / f"b{FORMATS[format].suffix}", image, None, BANDS, 100.0)
    for name in ("b.labels.tif", "b.kmap.tif"):
        with rasterio.open(source) as given, rasterio.open(tmp_path / name) as written:
            before, after = (
                [(p.row, p.col, p.x, p.y, p.z) for p in each.gcps[0]] for each in (given, written)
            )
            assert (after, written.gcps[1], written.rpcs) == (before, given.gcps[1], given.rpcs)
            assert written.transform.is_identity
    for name in ("b.regions.gpkg", "b.regions.geojson"):
        last = shapely.from_wkb(pyogrio.raw.read(tmp_path / name)[2][-1])
        assert_allclose(last.bounds, (*true(0, 40), true(60, 40)[0], true(60, 30)[1]), rtol=0, atol=1e-6)
    table = region_table(image, BANDS)
    assert_allclose([table["x_map"], table["y_map"]], true(table["x_px"], table["y_px"]), rtol=0, atol=1e-6)
    assert_allclose(table["area_m2"][0], 600 * 7.17 * 11.12, rtol=0.015)
    assert_allclose(image.georeference.to_pixels(table["x_map"], table["y_map"])[1], table["y_px"], atol=0.05)
    part = placed(GRAY[:5, :10, None], np.ones((5, 10), bool), probe_image(source), Rect(20, 10, 30, 20))
    assert_allclose(
        np.ravel(part.georeference.to_map(*np.array([[10.0], [5]]))), true(50, 30), rtol=0, atol=1e-6
    )


def test_too_few_control_points_are_mentioned(write_raster):
    path = write_raster("a.tif", GRAY, transform=None, crs="EPSG:4326", gcps=bent_points()[:1])
    with pytest.warns(SegstudioWarning, match="do not place it"):
        assert read_image(path).georeference is None


def write_strips(path, strips, dtype, info):
    with CogWriter(path, info, dtype) as writer:
        for strip, top in zip(strips, np.cumsum([0, *map(len, strips)]), strict=False):
            writer.add(strip, 0, top)
        writer.finish()


def test_part_of_a_large_slide_is_measured_from_the_slides_corner(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GRAY, **imagej("um"))
    info = probe_image(tmp_path / "a.tif")
    part = placed(GRAY[:5, :10, None], np.ones((5, 10), bool), info, Rect(20, 10, 30, 20))
    table = region_table(part, np.ones((5, 10), np.int32))
    assert_allclose([table[name][0] for name in ("x_um", "y_um", "area_um2")], [35 / 4, 40, 300])
    write_strips(tmp_path / "b.tif", [BANDS], BANDS.dtype, info)
    assert tifffile.TiffFile(tmp_path / "b.tif").pages.first.resolution == (40_000, 5_000)


@pytest.mark.parametrize("rows", [100, 256, 700])
def test_strips_of_any_height_make_one_image(tmp_path, write_raster, rows):
    values = np.arange(600 * 300, dtype=np.uint32).reshape(600, 300)
    info = probe_image(write_raster("a.tif", values))
    write_strips(tmp_path / "b.tif", np.split(values, range(rows, 600, rows)), values.dtype, info)
    with rasterio.open(tmp_path / "b.tif") as written:
        assert_array_equal(written.read(1), values)


@contextmanager
def files_up_to(size):
    resource = pytest.importorskip("resource")
    handler, limits = signal.signal(signal.SIGXFSZ, signal.SIG_IGN), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("on_a_map", [False, True])
def test_a_full_disk_never_passes_as_success(tmp_path, write_raster, format, on_a_map):
    image = read_image(write_raster("a.tif", GRAY)) if on_a_map else GRAY
    path = tmp_path / f"b{FORMATS[format].suffix}"
    export(format, path, image, None, BANDS, 100.0)
    good, largest = (
        file_digest(path),
        max(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file()),
    )
    for size in (largest // 2, largest - 1):
        with pytest.raises(SegstudioError, match="cannot be written"), files_up_to(size):
            export(format, path, image, None, BANDS, 100.0)
        assert file_digest(path) == good
