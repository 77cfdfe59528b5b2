import json

import numpy as np
import pyogrio
import pytest
import rasterio
import roifile
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pycocotools.coco import COCO
from rasterio.features import rasterize
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from segstudio.core import SegstudioError, export, read_image
from segstudio.core.imaging.image import as_image
from segstudio.core.imaging.labels import renumber
from segstudio.core.io.read.truths import read_truths
from segstudio.core.io.write import outline_files
from segstudio.core.io.write.formats import FORMATS, OUTLINE_FORMATS, OutlineOptions
from segstudio.core.io.write.region_table import region_table
from segstudio.core.model.file import starter_model


def patches(seed, shape=(30, 40)):
    """Regions in several parts, with holes, islands and corners that touch; odd seeds leave background."""
    rng = np.random.default_rng(seed)
    blur = rng.choice([0, 0.6, 1, 2, 3])
    classes = gaussian_filter(rng.random((rng.integers(2, 7), *shape)), (0, blur, blur)).argmax(axis=0)
    return renumber(classes, classes >= seed % 2)


def nested():
    labels = patches(1, (60, 80))
    for inset, label in enumerate([7, 8, 7, 0, 7, 0, 7, 9]):
        labels[10 + 2 * inset : 50 - 2 * inset, 10 + 2 * inset : 50 - 2 * inset] = label
    labels[50:, 60:], labels[0, 0] = 10, 11
    return renumber(labels, labels > 0)


def shapes_in(path):
    return shapely.from_wkb(pyogrio.raw.read(path)[2])


def polygons(folder, labels, simplify=0, format="geojson", image=None):
    export(format, folder / f"a.{format}", image or labels, None, labels, simplify=simplify)
    return shapes_in(folder / f"a.{format}")


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 2.5, 50]))
def test_valid_polygons_share_their_borders(tmp_path_factory, seed, simplify):
    labels, folder = patches(seed), tmp_path_factory.mktemp("polygons")
    exact, shapes = polygons(folder, labels), polygons(folder, labels, simplify)
    assert_array_equal(rasterize(zip(exact, range(1, 9), strict=False), labels.shape), labels)
    assert shapely.is_valid(shapes).all() and shapely.coverage_is_valid(shapes)
    assert (shapely.hausdorff_distance(shapes, exact) <= simplify + 1e-9).all()
    assert not labels.all() or shapely.area(shapes).sum() == labels.size


def test_simplified_borders_have_their_true_length(tmp_path, rng):
    seeds, frame = rng.random((30, 2)) * 200, shapely.box(0, 0, 200, 200)
    centres = np.indices((200, 200))[::-1].transpose(1, 2, 0) + 0.5
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=frame))
    cases = [
        (KDTree(seeds).query(centres)[1] + 1, shapely.length(shapely.intersection(cells, frame)).sum(), 800),
        ((np.linalg.norm(centres - 100.2, axis=2) < 60).astype(int), 120 * np.pi, 0),
    ]
    for labels, true, rim in cases:
        stairs, straight = (shapely.length(polygons(tmp_path, labels, by)).sum() - rim for by in (0, 1))
        assert stairs / (true - rim) > 1.2 and straight / (true - rim) == pytest.approx(1, abs=0.025)


@pytest.mark.parametrize("format", ["gpkg", "geojson"])
@pytest.mark.parametrize("simplify", [0, 1.5])
def test_borders_stay_shared_on_the_map(tmp_path, write_raster, photo, monkeypatch, format, simplify):
    monkeypatch.setattr(outline_files, "_REGIONS_AT_ONCE", 2)
    image = read_image(write_raster("a.tif", photo, transform=rasterio.Affine(9.1, 2, 5e5, 2, -9.1, 4e6)))
    y, x = np.indices(image.shape)
    labels = 1 + (y > 9) + (y > 20 + x / 5) * (1 + (x > 45))
    shapes = polygons(tmp_path, labels, simplify, format, image)
    assert len(shapes) == 4 and shapely.coverage_is_valid(shapes)
    assert not shapely.union_all(shapes).interiors


@pytest.mark.parametrize("simplify", [0, 1])
def test_strips_and_batches_leave_no_trace(tmp_path, monkeypatch, simplify):
    labels = nested()
    export("geojson", tmp_path / "whole", labels, None, labels, simplify=simplify)
    monkeypatch.setattr(outline_files, "_REGIONS_AT_ONCE", 3)
    table = region_table(as_image(labels), labels)
    tables = [{name: column[at : at + 2] for name, column in table.items()} for at in range(0, 12, 2)]
    with outline_files.OutlineWriter(labels.shape, None, tmp_path, OutlineOptions(simplify)) as outlines:
        for strip in np.split(labels, [1, 2, 17, 40]):
            outlines.add(strip)
        outlines.write("geojson", tmp_path / "strips", tables)
    assert (tmp_path / "strips").read_bytes() == (tmp_path / "whole").read_bytes()


def test_strips_of_an_area_lie_in_their_place(tmp_path):
    labels = np.pad(patches(2), ((7, 3), (5, 9)))
    with outline_files.OutlineWriter(labels.shape, None, tmp_path, OutlineOptions()) as outlines:
        outlines.add(labels[7:20, 5:45], 5, 7)
        outlines.add(labels[20:37, 5:45], 5, 20)
        outlines.write("gpkg", tmp_path / "a.gpkg", [region_table(as_image(labels), labels)])
    assert shapely.equals(shapes_in(tmp_path / "a.gpkg"), polygons(tmp_path, labels)).all()


@pytest.mark.parametrize("format", OUTLINE_FORMATS)
@pytest.mark.parametrize("crs", [None, "EPSG:32633"])
def test_exports_are_read_back_as_the_same_labels(tmp_path, write_raster, photo, format, crs):
    source = write_raster("a.tif", photo, crs=crs)
    (tmp_path / "out").mkdir()
    for labels in (nested(), patches(11, photo.shape[:2]), np.zeros(photo.shape[:2], int)):
        path = tmp_path / "out" / f"{labels.sum()}{FORMATS[format].suffix}"
        export(format, path, read_image(source), None, labels)
        (truth,) = read_truths(path, source, labels.shape, None)
        assert_array_equal(truth.filled(-1), labels)


def test_a_geopackage_has_an_index_and_records_its_model(tmp_path, monkeypatch):
    monkeypatch.setattr(outline_files, "_REGIONS_AT_ONCE", 3)
    labels, model, path = nested(), starter_model("merge"), tmp_path / "a.gpkg"
    export("gpkg", path, labels, None, labels, simplify=1, made_with=model)
    about = pyogrio.read_info(path)
    assert about["capabilities"]["fast_spatial_filter"] and about["total_bounds"] == (0, 0, 80, 60)
    assert pyogrio.raw.read(path, bbox=(70, 55, 71, 56))[3][0].tolist() == [labels[55, 70]]
    assert about["layer_metadata"]["SEGSTUDIO_SIMPLIFY"] == "1"
    assert (
        type(model).model_validate(json.loads(about["layer_metadata"]["SEGSTUDIO_MODEL"])).setup
        == model.setup
    )
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_the_same_objects(tmp_path):
    labels = nested()
    export("coco", tmp_path / "a.json", labels, None, labels, image_name="a.png")
    coco = COCO(tmp_path / "a.json")
    assert coco.imgs[1]["file_name"] == "a.png" and len(coco.anns) == labels.max()
    assert {type(each["segmentation"]) for each in coco.anns.values()} == {list, dict}
    for label, annotation in coco.anns.items():
        assert_array_equal(coco.annToMask(annotation), labels == label)
        assert annotation["area"] == np.sum(labels == label)


def test_rois_are_named_by_label(tmp_path):
    labels = np.zeros((9, 9), int)
    labels[1:3, 2:6], labels[4:, 4:], labels[6, 6] = 3, 5, 0
    export("roi", tmp_path / "a.zip", labels, None, labels)
    plain, holed = roifile.roiread(tmp_path / "a.zip")
    assert (plain.name, plain.coordinates().tolist()) == ("3", [[2, 1], [6, 1], [6, 3], [2, 3]])
    assert holed.name == "5" and [shapely.Polygon(x).area for x in holed.coordinates(multi=True)] == [25, 1]


@pytest.mark.parametrize("simplify", [-1, np.nan, np.inf])
def test_a_senseless_tolerance_is_refused(tmp_path, simplify):
    with pytest.raises(SegstudioError, match="0 pixels or more"):
        polygons(tmp_path, nested(), simplify)


@pytest.mark.parametrize("name", ["Look!", "a;b #1%20"])
def test_names_that_look_like_addresses(tmp_path, write_raster, photo, name):
    source, path = write_raster("a.tif", photo), tmp_path / name / f"{name}.gpkg"
    export("gpkg", path, read_image(source), None, nested())
    assert_array_equal(read_truths(path, source, (60, 80), None)[0], nested())
