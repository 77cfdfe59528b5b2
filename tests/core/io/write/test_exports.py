import csv
import json

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from skimage.io import imread
from skimage.measure import regionprops

from segstudio.core import Image, SegstudioError, export, read_image, segment
from segstudio.core.io.read.folders import is_output
from segstudio.core.io.write.exports import FORMATS
from segstudio.core.io.write.region_table import RegionFilter


def read_polygons(path):
    layer, _, shapes, columns = pyogrio.raw.read(path)
    return layer["crs"], shapely.from_wkb(shapes), dict(zip(layer["fields"], columns, strict=True))


def test_many_regions_are_intact_or_refused(tmp_path):
    labels = np.arange(1, 90_001, dtype=np.int32).reshape(300, 300)
    for format, read in (("tif", tifffile.imread), ("npy", np.load)):
        export(format, tmp_path / f"a.{format}", labels, None, labels)
        assert_array_equal(read(tmp_path / f"a.{format}"), labels)
    with pytest.raises(SegstudioError, match=r"a\.png.*65,535 regions at most.*TIFF"):
        export("png", tmp_path / "a.png", labels, None, labels)
    assert len(list(tmp_path.iterdir())) == 2
    export("png", tmp_path / "a.png", labels, None, labels % 65536)
    assert_array_equal(imread(tmp_path / "a.png"), labels % 65536)


@pytest.mark.parametrize("format", FORMATS)
def test_no_regions_and_no_overwritten_input(tmp_path, photo, format):
    path, nothing = tmp_path / f"a{FORMATS[format].suffix}", np.zeros(photo.shape[:2], np.int32)
    export(format, path, photo, None, nothing, 100.0)
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    before = [file.read_bytes() for file in files]
    with pytest.raises(SegstudioError, match="is an input"):
        export(format, path, photo, None, nothing + 1, 100.0, inputs=[path])
    assert before and [file.read_bytes() for file in files] == before


def test_geotiffs_lie_over_their_source(tmp_path, write_raster, photo):
    pixels = np.maximum(photo, 1)
    pixels[:7] = 0
    source = write_raster("a.tif", pixels, nodata=0, transform=rasterio.Affine(9, 2, 5e5, 2, -9, 4e6))
    image = read_image(source)
    labels = segment(image, 200)
    for format, expected in (("tif", labels), ("kmap", 200 * image.valid)):
        export(format, tmp_path / "out.tif", image, None, labels, 200.0)
        assert is_output(tmp_path / "out.tif")
        with rasterio.open(source) as given, rasterio.open(tmp_path / "out.tif") as written:
            assert (written.crs, written.transform, written.nodata) == (given.crs, given.transform, 0)
            assert_array_equal(written.read(1), expected)
            assert_array_equal(written.dataset_mask(), given.dataset_mask())


def test_pictures(tmp_path, photo):
    labels = np.ones(photo.shape[:2], np.int32)
    labels[:, 40:] = 2
    for format in ("mean", "outlines"):
        export(format, tmp_path / f"{format}.png", photo, None, labels)
    assert_allclose(imread(tmp_path / "mean.png")[5, 60], photo[:, 40:].mean(axis=(0, 1)), atol=1)
    changed = (imread(tmp_path / "outlines.png") != photo).any(axis=(0, 2))
    assert {39} <= set(np.flatnonzero(changed)) <= {38, 39, 40, 41}


@pytest.mark.parametrize("gain", [np.uint16(200), np.float32(1e-7)])
def test_region_table_is_in_the_files_own_units(tmp_path, photo, gain):
    image = Image(photo * gain, np.ones(photo.shape[:2], bool), 0.5e-6, band_names=("=A", "B", "C"))
    labels = segment(image, 300, min_size=20)
    export("csv", tmp_path / "a.csv", image, None, labels)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    for row, region in zip(rows, regionprops(labels, image.pixels.astype(float)), strict=True):
        found = [float(row[name]) for name in ("label", "area_um2", "y_px", "x_um", "mean_=A", "std_C")]
        y, x = np.add(region.centroid, 0.5)
        assert_allclose(
            found,
            [region.label, region.area / 4, y, x / 2, region.intensity_mean[0], region.intensity_std[2]],
        )


def test_filter_leaves_objects_to_count():
    pixels = np.array([[10, 10, 900, 10, 800, 800, 10, 700, 700]], np.uint16)[..., None]
    image, labels = Image(pixels, np.ones((1, 9), bool)), np.int32([[1, 1, 2, 3, 4, 4, 5, 6, 6]])
    assert RegionFilter(min_intensity=500, min_area=2).apply(image, labels).tolist() == [
        [0, 0, 0, 0, 1, 1, 0, 2, 2]
    ]
    assert RegionFilter(max_intensity=10, max_area=1).apply(image, labels).tolist() == [
        [0, 0, 0, 1, 0, 0, 2, 0, 0]
    ]


@pytest.mark.parametrize("format", ["gpkg", "geojson"])
@pytest.mark.parametrize("count", [2, 3, 6])
def test_polygons_are_valid_where_regions_meet_at_corners(tmp_path, rng, format, count):
    labels = (
        rng.integers(0, count, (40, 50), np.int32)
        if count > 2
        else (rng.random((40, 50)) < 0.75) * np.int32(1)
    )
    export(format, tmp_path / f"a.{format}", labels, None, labels)
    _, shapes, columns = read_polygons(tmp_path / f"a.{format}")
    assert shapely.is_valid(shapes).all()
    assert_array_equal(shapely.area(shapes), columns["area_px"])
    assert_array_equal(rasterize(zip(shapes, columns["label"], strict=True), labels.shape), labels)
    assert shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts(shapes))).all()


@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=laea +lat_0=10 +lon_0=20 +ellps=GRS80"])
def test_polygons_on_the_map(tmp_path, write_raster, photo, crs):
    source = write_raster("a.tif", photo, crs=crs)
    with rasterio.open(source, "r+") as dataset:
        dataset.descriptions = ('red"); DROP TABLE regions; --', "green", "blue")
        transform, crs = dataset.transform, dataset.crs
    image = read_image(source)
    labels = segment(image, 300)
    for format, expected_crs in (("gpkg", crs), ("geojson", "EPSG:4326")):
        export(format, tmp_path / f"a.{format}", image, None, labels)
        found_crs, shapes, columns = read_polygons(tmp_path / f"a.{format}")
        assert rasterio.CRS.from_user_input(found_crs) == expected_crs
        assert shapely.is_valid(shapes).all()
        assert_array_equal(columns["area_m2"], 100 * np.bincount(labels.ravel())[1:])
        placed = zip(transform_geom(found_crs, crs, list(shapes)), columns["label"], strict=True)
        assert_array_equal(rasterize(placed, labels.shape, transform=transform), labels)


def test_geojson_is_whole_across_the_antimeridian(tmp_path, write_raster, photo):
    path = write_raster(
        "a.tif", photo, crs="EPSG:32660", transform=rasterio.Affine(1000, 0, 8e5, 0, -1000, 1e6)
    )
    export("geojson", tmp_path / "a.json", read_image(path), None, np.ones(photo.shape[:2], np.int32))
    shape = shapely.geometry.shape(json.loads((tmp_path / "a.json").read_text())["features"][0]["geometry"])
    assert shape.is_valid and 179 < shape.bounds[0] < 180 < shape.bounds[2] < 181
