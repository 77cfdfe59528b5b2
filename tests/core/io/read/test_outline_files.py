import json
import shutil
from zipfile import ZipFile

import numpy as np
import pytest
import shapely
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from pycocotools import mask as coco_masks
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from segstudio.core import SegstudioError, export, read_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.zero import Zero
from segstudio.core.io.read.images import probe_image
from segstudio.core.io.read.label_maps import read_regions
from segstudio.core.io.read.masks import mask_bounds, mask_window
from segstudio.core.io.read.truths import mask_source, read_truths, truth_source
from segstudio.core.io.read.vectors import read_polygons
from segstudio.core.io.write.formats import FORMATS, OUTLINE_FORMATS

LABELS = np.zeros((60, 80), np.int32)
LABELS[10:30, 5:45], LABELS[10:50, 45:60] = 1, 2
RINGS = [[5, 10, 45, 10, 45, 30, 5, 30], [45, 10, 60, 10, 60, 50, 45, 50]]
REAL_FILES = [
    ("roi_nuclei_RoiSet.zip", "roi_nuclei_labels.tif", 3),
    ("qupath_cells.geojson", None, 127),
    ("labelme/primitives.json", "labelme/primitives.jpg", 5),
    ("coco/annotations.json", "coco/JPEGImages/2011_000025.jpg", 3),
    ("buildings/geotiff_labels.geojson", "buildings/sample_geotiff.tif", 43),
    ("buildings/coco_flat.json", "buildings/sample_geotiff.tif", 43),
    ("shp_landcover.shp", "shp_landcover.tif", 33),
]


def truth(path, image, frame=None, **options):
    return read_truths(path, image, probe_image(image).shape, frame, **options)[0]


def picture(path, shape=LABELS.shape):
    path.parent.mkdir(parents=True, exist_ok=True)
    Pillow.fromarray(np.zeros(shape, np.uint8)).save(path)
    return path


def coco(path, listed):
    images = [{"id": n, "file_name": name, "height": 60, "width": 80} for n, name in enumerate(listed)]
    annotations = [{"image_id": n} | each for n, own in enumerate(listed.values()) for each in own]
    path.write_text(json.dumps({"images": images, "annotations": annotations}))
    return path


@pytest.mark.parametrize(("name", "image", "count"), REAL_FILES)
def test_real_files_whole_and_cut_short(data, tmp_path, name, image, count):
    path = data / "native" / name
    image = data / "native" / image if image else picture(tmp_path / "slide.png", (1000, 1000))
    assert truth(path, image).max() == count
    for side in path.parent.glob(f"{path.stem}.*"):
        shutil.copyfile(side, tmp_path / side.name)
    for size in (path.stat().st_size // 2, path.stat().st_size - 30):
        (cut := tmp_path / path.name).write_bytes(path.read_bytes()[:size])
        with pytest.raises(SegstudioError, match=f"{path.name} cannot be read: it is damaged or cut short.$"):
            truth(cut, image)


def test_real_outlines_lie_on_their_objects(data):
    native = data / "native"
    nuclei = tifffile.imread(native / "roi_nuclei_labels.tif")
    drawn = truth(native / "roi_nuclei_RoiSet.zip", native / "roi_nuclei_labels.tif")
    for label in (1, 2, 3):
        own = nuclei == np.median(nuclei[drawn == label])
        assert np.sum(own & (drawn == label)) / np.sum(own | (drawn == label)) > 0.8
    scene = native / "buildings" / "sample_geotiff.tif"
    assert_array_equal(
        *(truth(scene.with_name(x), scene) for x in ("coco_flat.json", "geotiff_labels.geojson"))
    )
    cells = read_polygons(native / "qupath_cells.geojson")
    assert (len(cells.shapes), cells.is_container.sum()) == (128, 1)
    assert len(read_polygons(native / "shp_landcover.shp").shapes) == 34


@pytest.mark.parametrize("format", OUTLINE_FORMATS)
def test_an_export_is_found_in_a_folder_and_refused_when_cut(tmp_path, format):
    image, path = picture(tmp_path / "images" / "a.png"), tmp_path / "out" / f"a{FORMATS[format].suffix}"
    export(format, path, LABELS, None, LABELS)
    assert_array_equal(truth(truth_source(path.parent, [image]), image), LABELS)
    assert_array_equal(read_image(image, mask=path).valid, LABELS > 0)
    assert_array_equal(read_regions(path, LABELS.shape)[path.name].filled(-1), np.where(LABELS, LABELS, -1))
    Pillow.fromarray(np.uint8(LABELS == 1)).save(path.with_name("a_cp_masks.png"))
    assert_array_equal(truth(truth_source(path.parent, [image]), image), LABELS == 1)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(SegstudioError, match="cut short"):
        truth(path, image)


def test_every_form_of_coco_segmentation(tmp_path, rng):
    image, speckles = picture(tmp_path / "a.png"), (rng.random(LABELS.shape) < 0.6) | (LABELS > 0)
    for ring in ([RINGS[0]], RINGS[0], np.reshape(RINGS[0], (-1, 2)).tolist(), [RINGS[0], [1, 1, 2, 2]]):
        path = coco(tmp_path / f"{len(str(ring))}.json", {"a.png": [{"segmentation": ring}]})
        assert_array_equal(truth(path, image), LABELS == 1)
    for inside in (speckles, LABELS == 2, LABELS == 0):
        runs = coco_masks.encode(np.asfortranarray(inside, np.uint8))
        flat = inside.T.ravel()
        plain = np.diff(np.flatnonzero(np.diff(flat, prepend=False, append=~flat[-1])), prepend=0)
        for counts in (runs["counts"].decode(), plain.tolist()):
            annotation = {"segmentation": runs | {"counts": counts}, "iscrowd": 1}
            path = coco(tmp_path / f"{len(counts)}-runs.json", {"a.png": [annotation]})
            assert_array_equal(truth(path, image), inside)


def test_one_coco_file_serves_images_by_name(tmp_path):
    names = ("day/a.png", "night/a.png", "B.PNG", "empty.png", "unlisted.png")
    day, night, other, empty, unlisted = images = [picture(tmp_path / "images" / name) for name in names]
    first, second = ({"segmentation": [ring]} for ring in RINGS)
    listed = {"day/a.png": [first], "C:\\x\\night\\a.png": [second], "empty.png": []}
    path = coco(tmp_path / "instances.json", listed | {"b.jpg": [first, second | {"iscrowd": 1}]})
    for source in (truth_source(path, images), truth_source(tmp_path, images), path):
        assert_array_equal(truth(source, day), LABELS == 1)
        assert_array_equal(truth(source, night), LABELS == 2)
        assert_array_equal(truth(source, other).filled(2), LABELS)
        assert_array_equal(truth(source, other).mask, LABELS == 2)
        assert not truth(source, empty).filled(1).any()
        with pytest.raises(SegstudioError, match=r"no (outlines|ground truth)"):
            truth(source, unlisted)
    assert_array_equal(read_image(night, mask=path).valid, LABELS == 2)
    with pytest.raises(SegstudioError, match="either could be"):
        truth(path, picture(tmp_path / "dusk" / "a.png"))
    with pytest.raises(SegstudioError, match="drawn on 80×60 pixels"):
        truth(path, picture(tmp_path / "small" / "b.png", (30, 40)))
    with pytest.raises(SegstudioError, match="no outlines"):
        truth(coco(tmp_path / "boxes.json", {"b.png": [{"bbox": [1, 1, 5, 5]}]}), other)


def test_imagej_rectangles_ovals_and_curves(tmp_path):
    box = {"left": 10, "top": 20, "right": 50, "bottom": 40}
    arch = np.float32([0, 10, 20, 2, 30, 50, 50, 20, 4])
    rois = {
        800: ImagejRoi(roitype=ROI_TYPE.RECT, **box),
        200 * np.pi: ImagejRoi(roitype=ROI_TYPE.OVAL, **box),
        700 + 25 * np.pi: ImagejRoi(roitype=ROI_TYPE.RECT, rounded_rect_arc_size=10, **box),
        400: ImagejRoi(roitype=ROI_TYPE.RECT, multi_coordinates=arch, shape_roi_size=len(arch), **box),
        75.25: ImagejRoi.frompoints([[10, 20], [20.75, 20], [10, 34]]),
    }
    for area, roi in rois.items():
        roi.tofile(path := tmp_path / f"{area}.roi")
        (shape,) = read_polygons(path).shapes
        assert shape.area == pytest.approx(area, rel=0.005) and shape.bounds[:2] == pytest.approx((10, 20))
    roiwrite(
        path := tmp_path / "set.zip",
        [*rois.values(), ImagejRoi(roitype=ROI_TYPE.LINE, x2=9)],
        name=list("abcdef"),
    )
    with ZipFile(path, "a") as archive:
        archive.writestr("__MACOSX/._a.roi", "resource fork")
    assert len(read_polygons(path).shapes) == 5


@pytest.mark.parametrize("axes", ["ZYX", "TZYX"])
def test_rois_stay_on_their_frames(tmp_path, axes):
    shape, image = (2, 2, 60, 80) if "T" in axes else (4, 60, 80), tmp_path / "a.tif"
    tifffile.imwrite(image, np.zeros(shape, np.uint8), imagej=True, metadata={"axes": axes})
    places = [{"t": 0, "z": 1}, {"t": 1, "z": 0}] if "T" in axes else [{"position": 1}, {"position": 2}]
    rois = [
        ImagejRoi.frompoints(np.reshape(ring, (-1, 2)), **at) for ring, at in zip(RINGS, places, strict=True)
    ]
    roiwrite(path := tmp_path / "a.zip", rois)
    assert truth(path, image, 0).mask.all()
    for frame in (1, 2):
        assert_array_equal(truth(path, image, frame).filled(-1), frame == LABELS)


def test_a_truth_may_cover_part_of_a_scene(tmp_path):
    image, path = picture(tmp_path / "a.png"), tmp_path / "t.geojson"
    export("geojson", path, LABELS, None, LABELS)
    (tmp_path / "m.geojson").write_text(shapely.to_geojson(shapely.box(45, 0, 80, 60)))
    expected = np.where(np.arange(80) >= 45, LABELS == 2, -1)
    assert_array_equal(truth(path, image, mask=tmp_path / "m.geojson").filled(-1), expected)
    (tmp_path / "masks").mkdir()
    shutil.copyfile(tmp_path / "m.geojson", tmp_path / "masks" / "a.geojson")
    assert_array_equal(truth(path, image, mask=mask_source(tmp_path / "masks", [image])).filled(-1), expected)
    assert_array_equal(truth(path, image, area=Rect(45, 0, 99, 99)).filled(-1), expected)
    assert_array_equal(truth(path, image, zero=Zero.UNKNOWN).mask, LABELS == 0)


@pytest.mark.parametrize("format", ["gpkg", "tif", "png", "npy"])
def test_masks_by_window(tmp_path, write_raster, photo, format):
    image, mask = write_raster("a.tif", photo), tmp_path / f"m.{format}"
    export(format, mask, read_image(image), None, LABELS)
    info, window = probe_image(image), Rect(40, 25, 30, 30)
    assert mask_bounds(mask, info, image) == Rect(5, 10, 55, 40)
    assert_array_equal(mask_window(mask, info, window, image), LABELS[window.slices] > 0)
    assert not mask_window(mask, info, Rect(70, 0, 5, 5), image).any()
    export(format, mask := tmp_path / f"none.{format}", read_image(image), None, 0 * LABELS)
    with pytest.raises(SegstudioError, match="leaves nothing"):
        mask_bounds(mask, info, image)
