import io
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.crs import CRS
from scipy.ndimage import binary_dilation
from skimage.draw import ellipse
from skimage.measure import find_contours, regionprops

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging import measuring
from segstudio.core.imaging.columns import column, shown_columns
from segstudio.core.imaging.geometry import Georeference
from segstudio.core.imaging.image import Image, as_image
from segstudio.core.imaging.measuring import Measurer
from segstudio.core.io.tables import write_columns
from segstudio.core.io.write.region_table import RegionFilter, region_table, with_intensity

QUICK = settings(max_examples=40, deadline=None, derandomize=True)
SIDES = st.integers(1, 11)
MAPS = arrays(np.int32, st.tuples(SIDES, SIDES), elements=st.sampled_from([0, 1, 2, 3, 70_000]))
THEIRS = {
    "area_px": "area",
    "perimeter_px": "perimeter_crofton",
    "equivalent_diameter_px": "equivalent_diameter_area",
    "feret_max_px": "feret_diameter_max",
    "major_axis_px": "axis_major_length",
    "minor_axis_px": "axis_minor_length",
    "eccentricity": "eccentricity",
    "solidity": "solidity",
}


def noise(shape):
    return as_image(np.random.default_rng(0).normal(1e6, 1, (*shape, 2)))


def oval(rows, cols, turn=0.0):
    labels = np.zeros((2 * max(rows, cols) + 9,) * 2, np.int32)
    labels[ellipse(len(labels) / 2, len(labels) / 2, rows, cols, rotation=turn)] = 1
    return labels


@QUICK
@given(MAPS, st.integers(1, 3))
def test_the_table_agrees_with_regionprops(labels, zoom):
    labels = labels.repeat(zoom, axis=1)
    image = noise(labels.shape)
    table, regions = region_table(image, labels), regionprops(labels, image.pixels)
    assert table["label"].tolist() == [each.label for each in regions]
    for ours, theirs in THEIRS.items():
        assert_allclose(table[ours], [each[theirs] for each in regions], atol=1e-6, err_msg=ours)
    for kind in ("mean", "std", "min", "max"):
        assert_allclose(table[f"{kind}_2"], [each[f"intensity_{kind}"][1] for each in regions], 0, 1e-7)
    for row, region in enumerate(regions):
        assert_allclose((table["y_px"][row], table["x_px"][row]), np.add(region.centroid, 0.5))
        top, left, bottom, right = region.bbox
        at_edge = not (top and left and bottom < labels.shape[0] and right < labels.shape[1])
        assert table["touches_border"][row] == at_edge
        points = np.vstack(find_contours(np.pad(region.image_convex, 1), 0.5))
        corners = shapely.get_coordinates(shapely.multipoints(points).convex_hull)
        normals = np.diff(corners, axis=0)[:, ::-1] * (1, -1)
        widths = np.ptp(corners @ normals.T, axis=0) / np.hypot(*normals.T)
        assert table["feret_min_px"][row] == pytest.approx(widths.min())


@QUICK
@given(MAPS, SIDES, SIDES, st.integers(0, 99))
def test_blocks_give_the_whole_images_table(labels, height, width, seed):
    random, image = np.random.default_rng(seed), noise(labels.shape)
    valid, labels = random.random(labels.shape) > 0.05, labels.copy()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(measuring, "_HELD_BYTES", 300)
        patch.setattr(measuring, "_PIECE_VALUES", 12)
        with Measurer(image) as measurer:
            for y in range(0, labels.shape[0], height):
                for x in range(0, labels.shape[1], width):
                    block = np.s_[y : y + height, x : x + width]
                    valid[block] &= random.random() > 0.15
                    labels[block] *= valid[block]
                    if valid[block].any():
                        measurer.add(labels[block], image.pixels[block], valid[block], x, y)
            found = measurer.table()
    for name, values in region_table(replace(image, valid=valid), labels).items():
        assert_allclose(found[name], values, 0, 1e-6, err_msg=name)
    beside_unknown = binary_dilation(~valid, border_value=1)
    assert_array_equal(found["touches_border"], np.isin(found["label"], labels[beside_unknown]))


def test_a_circle_in_oblong_pixels_is_measured_as_a_circle():
    labels = oval(80, 40)
    image = replace(noise(labels.shape), pixel_size=2**0.5 * 1e-6, pixel_aspect=2)
    table = region_table(image, labels)
    for name in ("equivalent_diameter", "feret_max", "feret_min", "major_axis", "minor_axis"):
        assert table[f"{name}_um"] == pytest.approx(160, abs=4 if "feret" in name else 0.5), name
    assert table["perimeter_um"] == pytest.approx(160 * np.pi, rel=0.005)
    assert table["eccentricity"] < 0.1


def test_oblong_pixels_agree_with_regionprops_spacing():
    labels = oval(20, 9, 0.5)
    table = region_table(replace(noise(labels.shape), pixel_size=6, pixel_aspect=9 / 4), labels)
    (region,) = regionprops(labels, spacing=(4, 9))
    for ours, theirs in THEIRS.items():
        if ours not in ("area_px", "perimeter_px"):
            assert table[ours.replace("_px", "_m")] == pytest.approx(region[theirs]), ours


def test_lengths_on_a_map_are_those_on_the_ground_where_the_object_lies():
    labels = np.zeros((700, 30), np.int32)
    labels[100, 5:26], labels[699, 5:26] = 1, 2
    place = Georeference(CRS.from_epsg(4326).to_wkt(), (0.1, 0, 0, 0, -0.1, 70))
    image = Image(np.zeros((700, 30, 1), np.uint8), np.ones((700, 30), bool), 10_000, place)
    # A degree of longitude is 55.88 km at 59.95 degrees north, and 111.32 km at the equator.
    assert_allclose(region_table(image, labels)["feret_max_m"], [2.1 * 55_884, 2.1 * 111_319], rtol=1e-3)


def test_every_column_has_a_title_and_is_written_with_all_its_digits():
    labels = np.arange(12).reshape(3, 4) // 2
    table = region_table(replace(noise((3, 4)), pixel_size=1e-7, band_names=("DAPI", "=a,b")), labels)
    assert all(each.tip for each in shown_columns(with_intensity(table)))
    assert column("perimeter_um").heading == "Perimeter (µm)"
    write_columns(text := io.StringIO(), table)
    assert text.getvalue().startswith("label,area_px,area_um2,x_px,y_px,x_um,y_um,mean_DAPI,std_DAPI,")
    written = np.loadtxt(text.getvalue().splitlines()[1:], delimiter=",")
    assert_array_equal(written.T, list(table.values()))


@pytest.fixture
def scene():
    labels = np.zeros((12, 12), np.int32)
    labels[:2, :2], labels[4:7, 4:7], labels[9, 2:10] = 1, 2, 3
    pixels = np.dstack([labels * 10, 100 - labels]).astype(np.uint8)
    return replace(as_image(pixels), pixel_size=2e-6, band_names=("DAPI", "GFP")), labels


@pytest.mark.parametrize(
    ("least", "most", "kept"),
    [
        ([], ["eccentricity=0,5"], [1, 2]),
        (["Feret_Max_um = 10"], [], [3]),
        (["area_m2=2e-11"], ["area_px=8.5"], [3]),
        (["mean_dapi=20.000"], [], [2, 3]),
        (["area_px=8.2"], ["area_px=8.5"], []),
        (["mean_DAPI=30", "Mean_dapi=20"], [], [2, 3]),
        (["max_2=98"], [], [1, 2]),
        (["intensity=55"], ["intensity=60"], [2]),
    ],
)
def test_limits_on_any_column(scene, least, most, kept):
    keep = RegionFilter().with_typed(least, most)
    assert RegionFilter.model_validate_json(keep.model_dump_json()) == keep
    found = keep.apply(*scene)
    assert [scene[1][found == number][0] for number in range(1, found.max() + 1)] == kept


def test_options_replace_a_models_limits_one_end_at_a_time(scene):
    own = RegionFilter(min_area=2, drop_border=True).with_limit("eccentricity", 0, 1)
    keep = own.overridden_by(RegionFilter(max_area=50).with_limit("eccentricity", None, 0.5))
    assert keep.describe() == ["area 2 to 50 px", "eccentricity 0 to 0.5", "not at the border"]
    assert_array_equal(keep.apply(*scene), scene[1] == 2)
    assert RegionFilter().with_limit("solidity", 0, 1).with_limit("solidity", None, None) == RegionFilter()


def test_limits_that_cannot_be_met_say_why(scene):
    image, labels = scene
    with pytest.raises(SegstudioError, match="did you mean solidity"):
        RegionFilter().with_typed(["solidty=1"], [])
    with pytest.raises(SegstudioError, match="COLUMN=VALUE"):
        RegionFilter().with_typed(["solidity"], [])
    with pytest.raises(SegstudioError, match="it has DAPI, GFP"):
        RegionFilter().with_limit("mean_3", 1, None).apply(image, labels)
    with pytest.raises(SegstudioError, match="pixel size"):
        RegionFilter().with_limit("area_um2", 1, None).apply(replace(image, pixel_size=None), labels)
