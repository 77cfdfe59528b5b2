import json
import random
from contextlib import suppress

import numpy as np
import pytest
from skimage.data import astronaut

from scripts.make_schema import SCHEMA_FILE, model_schema
from segstudio.core import Image, Model, adaptive_segment, load_model, save_model, starter_model
from segstudio.core._support.errors import SegstudioError, SegstudioWarning
from segstudio.core._support.warning import gathered_warnings
from segstudio.core.imaging.normalised import BandMapping
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.learning.training import train
from segstudio.core.model.file import starter_names
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.setups import FitOptions, Setup

pytestmark = pytest.mark.filterwarnings("error")
PHOTO = astronaut()[:240, 100:420]
GRAY = PHOTO[..., 1]


@pytest.fixture(scope="module")
def model(simulate):
    return train(simulate(80, band_count=3), Setup())


@pytest.fixture
def path(model, tmp_path):
    save_model(model, tmp_path / "model.json")
    return tmp_path / "model.json"


def refusal(path):
    with pytest.raises(SegstudioError) as caught:
        load_model(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("kind", ["ordinal", "paper"])
def test_a_saved_model_is_small_and_gives_the_very_same_labels(simulate, tmp_path, kind):
    model, path = train(simulate(80), Setup(), FitOptions(fit=kind)).shifted(0.3), tmp_path / "model.json"
    save_model(model, path)
    assert load_model(path) == model
    assert np.array_equal(
        adaptive_segment(PHOTO, load_model(path)).labels, adaptive_segment(PHOTO, model).labels
    )
    assert path.stat().st_size < 2500
    assert "/" not in path.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_saved_again_by_an_editor_loads(model, path, encoding):
    path.write_text(path.read_text().replace("\n", "\r\n"), encoding=encoding)
    assert load_model(path) == model


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 2,\n  "setup"', '"version": 3,\n  "setup"', "newer segstudio"),
        ('"version": 1,', '"version": 99,', "lacks graph version 99"),
        ("segstudio-model", "other", "not a segstudio model"),
        ('"graph"', '"magic"', "no segmenter 'magic'"),
        ('"min_size": 50', '"min_size": 0', "min_size"),
        ('"shift": 0.0', '"shift": NaN', "shift"),
        ('"uw"', '"beauty"', "'beauty' is unknown"),
        ('"default_size": "native"', '"default_size": "640"', "640 has no fit"),
        ('"parameters": {}', '"parameters": {"window": 3}', "cannot take 'window'"),
    ],
)
def test_an_altered_file_is_refused_with_its_cause(path, old, new, cause):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert cause in refusal(path)


@pytest.mark.parametrize("content", [b"", b"[]", b"\x89PNG\xff\x00", b"[" * 10**5, b" " * 2**21], ids=len)
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    assert "not a segstudio model" in refusal(path)


def test_missing_and_truncated_files_are_refused(path):
    assert "cannot be read" in refusal(path.with_name("none.json"))
    whole = path.read_bytes()
    for length in range(1, len(whole) - 2, 37):
        path.write_bytes(whole[:length])
        assert "damaged" in refusal(path)


def test_any_altered_value_is_refused_or_usable(path):
    rng, text = random.Random(0), path.read_text()
    oddities = [None, True, -1, 0, 1e-300, 1e308, 10**400, 3, "", "a\nb", [], [1], [2, 1], {}, {"a\nb": 1}]
    refused = 0
    for _ in range(600):
        node = fields = json.loads(text)
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9):
                break
            node = node[key]
        node[key] = rng.choice(oddities)
        path.write_text(json.dumps(fields))
        try:
            model = load_model(path)
        except SegstudioError:
            refused += bool(refusal(path))
            continue
        with suppress(SegstudioError), gathered_warnings():
            assert np.isfinite(adaptive_segment(PHOTO[:24, :24], model).k_map).all()
    assert refused > 400


def test_the_schema_is_current():
    assert json.loads(SCHEMA_FILE.read_text()) == model_schema(), "run python -m scripts.make_schema"


def test_fits_are_interpolated_in_log_size_and_clamped_at_the_ends():
    small = OrdinalFit(coefficients={"log_k": 1, "uw": -2}, thresholds=(3, 5), k_range=(10, 100))
    large = OrdinalFit(
        coefficients={"log_k": 2, "uw": 0, "log_noise": 1}, thresholds=(9, 13), means={"log_noise": 0.7}
    )
    model = Model(setup=Setup(), default_size="320", fits={"320": small, "1280": large})
    between = model.fit_at(WorkingSize.parse(640))
    assert between.coefficients == {"log_k": 1.5, "uw": -1, "log_noise": 0.5}
    assert (between.thresholds, between.means) == ((6, 9), {"log_noise": 0.7})
    assert [model.fit_at(WorkingSize.parse(size)) for size in (100, 1280, 5000)] == [small, large, large]
    with pytest.warns(SegstudioWarning, match="working size 320"):
        adaptive_segment(PHOTO, model, NATIVE)


def test_missing_bands_are_refused_further_ones_ignored_and_gray_suits_colour(model, simulate):
    with pytest.raises(SegstudioError, match="3 bands, but this one has 2"):
        adaptive_segment(PHOTO[..., :2], model)
    with_a_fourth = adaptive_segment(np.dstack([PHOTO, GRAY]), model)
    assert np.array_equal(with_a_fourth.labels, adaptive_segment(PHOTO, model).labels)
    gray_model = train(simulate(80, band_count=1), Setup())
    with pytest.raises(SegstudioError, match="1 band, but this one has 3"):
        adaptive_segment(PHOTO, gray_model)
    for each in (model, gray_model):
        assert np.array_equal(
            adaptive_segment(GRAY, each).labels, adaptive_segment(np.dstack([GRAY] * 3), each).labels
        )


def test_data_far_from_the_intensity_range_gets_a_warning(simulate):
    setup = Setup(bands=BandMapping(range=(0, 4095)))
    model = train(simulate(80, setup=setup), setup)
    adaptive_segment(GRAY * np.uint16(16), model)
    for far in (GRAY * np.uint16(257), GRAY / 255):
        with pytest.warns(SegstudioWarning, match="0 to 4095"):
            adaptive_segment(far, model)


def test_data_far_from_the_pixel_size_gets_a_warning(simulate):
    model, valid = train(simulate(80, pixel_size=10.0), Setup()), np.ones(GRAY.shape, bool)
    adaptive_segment(Image(PHOTO, valid, pixel_size=12.0), model)
    with pytest.warns(SegstudioWarning, match="0.5m a pixel, far from the 10m"):
        adaptive_segment(Image(PHOTO, valid, pixel_size=0.5), model)


@pytest.mark.parametrize("name", ["graph", "merge"])
def test_starters_say_where_they_come_from_and_take_any_bands(name):
    starter = starter_model(name)
    assert starter.is_starter and "BSDS500" in starter.provenance.starter
    assert starter.setup.segmenter.name == name in starter_names()
    for pixels in (GRAY, PHOTO, np.dstack([PHOTO, PHOTO[::-1]])):
        assert 1 < adaptive_segment(pixels, starter).labels.max() < 500


def test_an_unknown_starter_is_refused():
    with pytest.raises(SegstudioError, match="choose graph, learned, merge"):
        starter_model("slic")


def test_twenty_verdicts_outweigh_the_starter(simulate):
    finer = train(simulate(20, lambda k, **_: 1.5 * np.log(k / 40), noise=0.5), Setup())
    assert (finer.is_starter, starter_model("graph").fit_at().typical_k > 400) == (False, True)
    assert np.median(adaptive_segment(PHOTO, finer).tile_ks) == pytest.approx(40, rel=0.6)


def test_the_limits_are_part_of_the_model_and_of_its_file(tmp_path):
    whole = adaptive_segment(PHOTO, starter_model()).labels
    areas = np.bincount(whole.ravel())
    save_model(starter_model().keeping(RegionFilter(max_area=2000)), tmp_path / "small.json")
    labels = adaptive_segment(PHOTO, str(tmp_path / "small.json")).labels
    assert np.array_equal(labels > 0, areas[whole] <= 2000)
    assert 0 < labels.max() == np.count_nonzero(areas[1:] <= 2000) < whole.max()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: adaptive_segment(PHOTO, "missing.json"), "missing.json cannot be read"),
        (lambda: adaptive_segment(PHOTO, None), "not NoneType"),
        (lambda: adaptive_segment(starter_model(), PHOTO), "An image is"),
        (lambda: save_model({}, "model.json"), "not dict"),
        (lambda: save_model(starter_model(), None), "named by its path"),
        (lambda: load_model(starter_model()), "named by its path"),
        (lambda: starter_model(["merge"]), "no starter model"),
        (lambda: starter_model().shifted("finer"), "is a number"),
    ],
)
def test_arguments_of_the_wrong_kind_get_a_sentence(call, words):
    with pytest.raises(SegstudioError, match=words):
        call()


def test_a_working_size_finer_than_the_image_is_refused_unless_the_model_was_made_at_it():
    scene, starter, fine = (
        Image(PHOTO, np.ones(GRAY.shape, bool), 10),
        starter_model(),
        WorkingSize.parse("5m"),
    )
    with pytest.raises(SegstudioError, match="5m is finer than the image's own 10m"):
        adaptive_segment(scene, starter, "5m")
    stored = starter.model_copy(update={"default_size": fine, "fits": {fine: starter.fit_at()}})
    native = adaptive_segment(scene, starter).labels
    assert np.array_equal(adaptive_segment(scene, stored).labels, native)
    assert np.array_equal(adaptive_segment(scene, starter, "9.8m").labels, native)


@pytest.mark.parametrize("name", starter_names())
def test_a_starters_shifts_reach_both_ends_of_the_ladder(name):
    model = starter_model(name)
    ks = [np.median(adaptive_segment(PHOTO, model.shifted(end)).k_map) for end in model.shift_range]
    assert ks == pytest.approx([1, 10_000], rel=0.15)
