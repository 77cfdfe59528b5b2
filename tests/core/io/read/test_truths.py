import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from rasterio import Affine

from segstudio.core import SegstudioError, read_image
from segstudio.core.imaging.truth import as_truth
from segstudio.core.imaging.zero import Zero
from segstudio.core.io.read.label_maps import read_regions
from segstudio.core.io.read.truths import TruthFolder, read_truths
from segstudio.core.metrics.scores import Scorer

BOXES = np.kron(np.arange(1, 13).reshape(3, 4), np.pad(np.ones((10, 10)), 5)).astype(np.uint8)


@pytest.fixture
def pair(tmp_path, photo):
    """Make the files, and return each image's truth by name."""

    def pair(images, truths, folder="."):
        for name in (*images.split(), *truths.split()):
            path = tmp_path / name.replace("+", " ")
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".npy":
                np.save(path, {"masks": BOXES})
            elif "json" in path.suffix:
                path.write_text('{"exposure": 2}' if "notes" in name else '{"shapes": []}')
            else:
                Pillow.fromarray(photo if name in images.split() else BOXES).save(path)
        paths = [tmp_path / name for name in images.split()]
        found = map(TruthFolder(tmp_path / folder, paths).find, paths)
        return " ".join(p.relative_to(tmp_path).as_posix().replace(" ", "+") if p else "-" for p in found)

    return pair


@pytest.mark.parametrize(
    ("image", "truth", "distractions"),
    [
        ("a_img.tif", "a_masks.tif", "a_img_seg.npy"),
        ("a.tif", "a_cp_masks.png", "a_seg.npy"),
        ("a.tif", "a_masks.tif", "a_cp_masks.png"),
        ("train/images/a.tif", "train/masks/a.tif", "test/masks/a.tif"),
        ("a.tif", "a_Simple+Segmentation.tiff", "a_Probabilities.tiff"),
        ("a.tif", "a_Object+Identities.tiff", "a_Simple+Segmentation.tiff"),
        ("a.ome.tif", "export/a-labels.ome.tif", ""),
        ("a.tif", "a.geojson", ""),
        ("a.jpg", "a.json", ""),
        ("notes.jpg", "notes_gt.png", "notes.json"),
        ("a.jpg", "a_json/label.png", "b_json/label.png"),
        ("JPEGImages/a.jpg", "SegmentationObject/a.png", "SegmentationClass/a.png"),
        ("02/t007.tif", "02_GT/SEG/man_seg007.tif", "01_GT/SEG/man_seg007.tif 02_ST/SEG/man_seg007.tif"),
        ("Well.TIF", "well_MASK.PNG", "well2_mask.png"),
        ("image_01.png", "mask_01.png", "mask_011.png"),
        ("img7.png", "label7.png", ""),
        ("p1/image.png", "p1/mask.png", "p2/mask.png"),
        ("a.jpg", "a.png", ""),
        ("images/val/1.jpg", "gt/val/1.png", "gt/train/1.png"),
        ("train_images/1.png", "train_masks/1.png", "val_masks/1.png"),
        ("images/A/1.png", "gt/A/anna/1.png", "gt/B/anna/1.png"),
    ],
)
def test_the_naming_of_the_usual_tools(pair, image, truth, distractions):
    assert pair(image, f"{truth} {distractions}") == truth


@pytest.mark.parametrize(
    ("images", "truths", "folder", "expected"),
    [
        ("i/A/1.png i/B/1.png", "t/A/1.png", "t", "t/A/1.png -"),
        ("i/B/1.png", "t/A/1.png", "t", "-"),
        ("i/A/1.png i/B/1.png", "t/A/1.png", "t/A", "t/A/1.png -"),
        ("images/1.png images/A/1.png", "gt/1.png", "gt", "gt/1.png -"),
        ("images/1.png images/A/1.png", "gt/A/1.png", "gt", "- gt/A/1.png"),
        ("i/d1/A/1.png i/d2/A/1.png", "t/d1/A/1.png", "t", "t/d1/A/1.png -"),
        ("i/1/2/a.png i/2/1/a.png", "t/1/2/a.png t/2/1/a.png", "t", "t/1/2/a.png t/2/1/a.png"),
        ("i/2/1/a.png", "t/1/2/a.png", "t", "-"),
        ("test/i/train/1.png", "test/t/test/1.png", "test/t", "-"),
        ("1.png A/1.png", "A/1_mask.png", ".", "- A/1_mask.png"),
        ("i/A/B/1.png", "i/A/1.png t/A/1.png", "t", "-"),
        ("i/x/A/1.png", "t/A/B/1.png", "t", "t/A/B/1.png"),
        ("A/images/1.png B/images/1.png", "A/masks/1.png", ".", "A/masks/1.png -"),
        ("02/t000.tif", "01_GT/SEG/man_seg000.tif", ".", "-"),
        ("a.png a_img.png", "a_mask.png", ".", "a_mask.png -"),
        ("i/a.png i/a_mask.png", "t/a_mask.png", "t", "- t/a_mask.png"),
        ("i/a.png i/a.tif", "t/a.tif.png", "t", "- t/a.tif.png"),
        ("a.png a.tif", "", ".", "- -"),
        ("1.png A/1.png", "", ".", "- -"),
    ],
)
def test_a_truth_never_goes_to_another_image(pair, images, truths, folder, expected):
    assert pair(images, truths, folder) == expected


@pytest.mark.parametrize(
    ("images", "truths"),
    [("i/A/1.png i/B/1.png", "t/1.png"), ("i/a.png i/a.tif", "t/a.png"), ("a.png", "t/x/a.png t/y/a.png")],
)
def test_what_names_leave_open_is_refused(pair, images, truths):
    with pytest.raises(SegstudioError, match="could be the ground truth of"):
        pair(images, truths, "t")


@pytest.mark.parametrize(
    "values", [BOXES * 9, BOXES > 0, (BOXES > 0) * 255, np.where(BOXES, BOXES % 3 + 1, 0)]
)
def test_objects_are_the_same_in_maps_of_instances_and_of_classes(values):
    assert_array_equal(as_truth(values), BOXES)


def test_a_class_that_is_the_background_does_not_hide_the_others():
    assert as_truth(np.where(BOXES, BOXES % 2 + 2, 1)).max() == 13


def test_an_object_in_pieces_stays_one():
    assert as_truth([[7, 7, 0, 7, 4, 4]]).tolist() == [[1, 1, 0, 1, 2, 2]]


@pytest.mark.parametrize(
    ("nodata", "zero", "background", "unknown", "count"),
    [
        (0, Zero.BACKGROUND, BOXES == 0, False, 12),
        (12, Zero.BACKGROUND, BOXES == 0, BOXES == 12, 11),
        (0, Zero.REGION, False, False, 13),
        (None, Zero.UNKNOWN, False, BOXES == 0, 12),
    ],
)
def test_what_0_and_nodata_mean(write_raster, photo, nodata, zero, background, unknown, count):
    image, path = write_raster("a.tif", photo), write_raster("t.tif", BOXES, nodata=nodata)
    (truth,) = read_truths(path, image, BOXES.shape, None, zero)
    assert_array_equal(truth.mask, unknown)
    assert_array_equal(truth.filled(-1) == 0, background)
    assert truth.max() == count and truth.dtype == np.int32


def test_labels_cannot_hide_the_objects_they_missed_as_nodata(write_raster, photo):
    (labels,) = read_regions(write_raster("l.tif", BOXES * (BOXES <= 6), nodata=0), BOXES.shape).values()
    scores = Scorer(photo, [BOXES])(labels)
    assert scores["n_regions"] == 6
    assert scores["object_covering"] == pytest.approx((1 + 100 / (4800 - 600)) / 2)


@pytest.mark.parametrize(
    "place",
    [
        {"transform": Affine(10, 0, 500_010, 0, -10, 4_600_000)},
        {"transform": Affine(10.05, 0, 500_000, 0, -10, 4_600_000)},
        {"crs": "EPSG:32634"},
    ],
)
def test_rasters_of_other_ground_are_refused(write_raster, photo, place):
    image, other = write_raster("a.tif", photo), write_raster("t.tif", BOXES, **place)
    with pytest.raises(SegstudioError, match="elsewhere"):
        read_truths(other, image, BOXES.shape, None)
    with pytest.raises(SegstudioError, match="elsewhere"):
        read_image(image, mask=other)


def test_longitudes_from_0_and_from_minus_180_are_one_grid(write_raster, photo):
    image, mask = (
        write_raster(name, pixels, crs="EPSG:4326", transform=Affine(0.1, 0, west, 0, -0.1, 40))
        for name, pixels, west in (("a.tif", photo, 260), ("m.tif", BOXES, -100))
    )
    assert_array_equal(read_image(image, mask=mask).valid, BOXES > 0)
