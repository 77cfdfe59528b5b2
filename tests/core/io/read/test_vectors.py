import json

import numpy as np
import pyogrio
import pytest
import shapely
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from rasterio import Affine
from rasterio.warp import transform_geom
from shapely.geometry import box, mapping, shape

from segstudio.core import SegstudioError, read_image
from segstudio.core.io.read.truths import read_truths, truth_source

LABELS = np.zeros((60, 80), np.int32)
LABELS[10:30, 5:45], LABELS[10:50, 45:60] = 1, 2
IN_PIXELS = [box(5, 10, 45, 30), box(45, 10, 60, 50)]
IN_UTM = [shapely.transform(each, lambda xy: xy * (10, -10) + np.array([5e5, 46e5])) for each in IN_PIXELS]


def write(path, shapes, crs=None, **options):
    if path.suffix == ".geojson" and not crs:
        features = [{"type": "Feature", "geometry": mapping(each), **options} for each in shapes]
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    else:
        wkb = shapely.to_wkb(shapes)
        pyogrio.raw.write(path, wkb, [], [], crs=crs, geometry_type="Polygon", **options)
    return path


def truth(path, image):
    return read_truths(path, image, LABELS.shape, None)[0]


@pytest.fixture
def picture(tmp_path, photo):
    Pillow.fromarray(photo).save(tmp_path / "a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize("suffix", [".geojson", ".gpkg", ".shp"])
@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:4326", "EPSG:3857"])
def test_polygons_are_reprojected_as_truths_and_masks(tmp_path, write_raster, photo, suffix, crs):
    shapes = [shape(transform_geom("EPSG:32633", crs, each)) for each in IN_UTM]
    far_off = box(-170, -80, -160, -70)
    path, image = write(tmp_path / f"Größe #1{suffix}", [far_off, *shapes], crs), write_raster("a.tif", photo)
    assert_array_equal(truth(path, image), LABELS)
    assert_array_equal(read_image(image, mask=path).valid, LABELS > 0)


def test_coordinates_without_a_crs(tmp_path, write_raster, photo, picture):
    scene, path = write_raster("a.tif", photo), tmp_path / "t.geojson"
    assert_array_equal(truth(write(path, IN_UTM), scene), LABELS)
    assert_array_equal(truth(write(path, IN_PIXELS), picture), LABELS)
    with pytest.raises(SegstudioError, match="elsewhere"):  # These are degrees, in Africa.
        truth(path, scene)
    with pytest.raises(SegstudioError, match="no pixel"):
        truth(write(path, [box(15.01, 41.01, 15.02, 41.02)]), picture)
    assert_array_equal(truth(write(path, [*IN_PIXELS, box(0, 100, 5, 105)]), scene), LABELS)


@pytest.mark.parametrize(("west", "columns"), [(0, [0, 1, 78, 79]), (-180, [38, 39, 40, 41])])
def test_a_mask_in_wgs_84_finds_any_longitudes(tmp_path, write_raster, photo, west, columns):
    globe = write_raster("a.tif", photo, crs="EPSG:4326", transform=Affine(4.5, 0, west, 0, -3, 90))
    valid = read_image(globe, mask=write(tmp_path / "m.geojson", [box(-9, 0, 9, 30)])).valid
    assert valid[20:30, columns].all() and valid.sum() == 40


def test_one_file_on_the_map_serves_each_scene_its_own_ground(tmp_path, write_raster, photo, picture):
    far = write_raster("far.tif", photo, transform=Affine(10, 0, 0, 0, -10, 0))
    images = [write_raster("a.tif", photo), far, picture]
    source = truth_source(write(tmp_path / "t.gpkg", IN_UTM, "EPSG:32633"), images)
    assert_array_equal(truth(source, images[0]), LABELS)
    with pytest.raises(SegstudioError, match="elsewhere"):
        truth(source, far)
    with pytest.raises(SegstudioError, match="no coordinate system"):
        truth(source, picture)
    with pytest.raises(SegstudioError, match="one image only"):
        truth(truth_source(write(tmp_path / "t.geojson", IN_PIXELS), images), picture)


def test_a_qupath_annotation_round_cells_is_where_they_are_known(tmp_path, picture):
    kinds = zip([*IN_PIXELS, box(0, 0, 70, 60)], ["cell", "cell", "annotation"], strict=True)
    features = [{"geometry": mapping(each), "properties": {"objectType": kind}} for each, kind in kinds]
    (tmp_path / "t.geojson").write_text(json.dumps(features), "utf-8-sig")
    found = truth(tmp_path / "t.geojson", picture)
    assert_array_equal(found.data, LABELS)
    assert found.mask[:, 70:].all() and not found.mask[:, :70].any()


def test_labelme_shapes(tmp_path, picture):
    shapes = [
        {"label": "a", "shape_type": "rectangle", "points": [[45, 50], [60, 10]]},
        {"label": "a", "shape_type": "point", "points": [[1, 1]]},
        {"label": "a", "group_id": 1, "points": [[5, 10], [20, 10], [20, 30], [5, 30]]},
        {"label": "a", "group_id": 1, "points": [[20, 10], [45, 10], [45, 30], [20, 30]]},
    ]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes}))
    assert_array_equal(truth(tmp_path / "a.json", picture), LABELS)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.geojson", "<OGRVRTDataSource/>", "no polygons"),
        ("t.shp", "<OGRVRTDataSource/>", "not the GeoPackage or shapefile"),
        ("t.json", '{"type": "gdal_streamed_alg"}', "no polygons"),
        ("t.json", '{"type": "Point", "coordinates": [1, 1]}', "no polygons"),
        ("t.json", '{"features": [], "crs": {"type": "link", "properties": {"href": "a.prj"}}}', "EPSG"),
    ],
)
def test_files_that_could_name_other_sources_never_reach_gdal(tmp_path, picture, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(SegstudioError, match=cause):
        truth(tmp_path / name, picture)


def test_a_geopackage_of_several_layers_is_refused(tmp_path, write_raster, photo):
    for layer in ("roads", "roofs"):
        path = write(tmp_path / "t.gpkg", IN_UTM, "EPSG:32633", layer=layer)
    with pytest.raises(SegstudioError, match="roads, roofs"):
        truth(path, write_raster("a.tif", photo))
