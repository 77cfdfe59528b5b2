import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.data import astronaut, coffee

from segstudio.core import Model, adaptive_segment, segment, starter_model, sweep, weighted_uncertainty
from segstudio.core._support.progress import Cancelled
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import tile_grid
from segstudio.core.learning.features import StepMeter, nothing_to_judge, tile_features
from segstudio.core.learning.training import train
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.pipeline import search
from segstudio.core.pipeline.adaptive import adapt
from segstudio.core.pipeline.k_map import smooth_map, stepped_map
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.search import find_crossings
from segstudio.core.segmenters.registry import SEGMENTERS, make_segmenter

pytestmark = pytest.mark.filterwarnings("error")
PHOTO = astronaut()[:360, :480]
LADDER_STEP = np.log(10) / 8


def model_of(uw=-8.0, setup=None, **fields):
    """A model whose optimal line passes through k = 200, U_w = 0.2."""
    middle = np.log(200) + 0.2 * uw
    fit = OrdinalFit(coefficients={"log_k": 1, "uw": uw}, thresholds=(middle - 1, middle + 1), **fields)
    return Model(setup=setup or Setup(), fits={"native": fit})


def test_each_tile_meets_the_optimal_line():
    model = model_of()
    result = adaptive_segment(PHOTO, model)
    assert result.tile_ks.max() > 2 * result.tile_ks.min()
    for rect, k, steps in zip(result.grid.rects(), result.tile_ks.flat, result.searches, strict=True):
        uw = weighted_uncertainty(PHOTO[rect.slices], segment(PHOTO, k, min_size=50)[rect.slices])
        assert abs(model.fit_at().score({"k": k, "uw": uw})) < 0.25
        assert 0 < len(steps) <= 8
    assert np.array_equal(result.labels, segment(PHOTO, result.k_map, min_size=50))


def test_a_model_of_k_alone_needs_no_search():
    result = adaptive_segment(PHOTO, model_of(uw=0))
    assert result.tile_segmentations == 0
    assert result.k_map == pytest.approx(200)
    assert np.array_equal(result.labels, segment(PHOTO, result.k_map, min_size=50))


def test_clamp_shrinkage_and_shift_move_k():
    free = np.log(adaptive_segment(PHOTO, model_of()).tile_ks)
    quartiles = tuple(np.exp(np.percentile(free, [25, 75])))
    clamped = adaptive_segment(PHOTO, model_of(k_range=quartiles)).tile_ks
    assert (clamped.min(), clamped.max()) == pytest.approx(quartiles)
    halved = np.log(adaptive_segment(PHOTO, model_of(shrinkage=0.5)).tile_ks)
    assert halved == pytest.approx((free + free.mean()) / 2)
    coarser = model_of(uw=0, k_range=(150, 250)).shifted(np.log(3))
    assert adaptive_segment(PHOTO, coarser).k_map == pytest.approx(600)


@given(st.floats(-3, 12), st.floats(0.2, 5), st.none() | st.floats(0, 9))
def test_the_search_finds_a_crossing_or_the_nearer_end(crossing, slope, start):
    trials = []

    def scores(log_ks):
        trials.append(log_ks)
        return np.sinh(slope * (log_ks - crossing) / 5)

    found = find_crossings(scores, 1, (0, 9), slope / 5, None if start is None else np.array([start]))
    assert found[0] == pytest.approx(np.clip(crossing, 0, 9), abs=LADDER_STEP / 2)
    assert len(trials) <= 8


def test_the_k_map_is_the_nearest_tiles_log_k_under_a_gaussian():
    shape, grid = (370, 500), tile_grid((370, 500))
    tile_ks = 10 ** np.random.default_rng(0).uniform(0, 4, grid.shape)
    stepped = stepped_map(tile_ks, grid, shape)
    for y, x in np.random.default_rng(0).integers(shape, size=(200, 2)):
        assert stepped[y, x] == pytest.approx(tile_ks[grid.nearest(x + 0.5, y + 0.5)])
    expected = gaussian_filter(np.log(stepped), 40, mode="nearest")
    assert np.abs(np.log(smooth_map(tile_ks, grid, shape)) - expected).max() < 0.02


def test_blank_tiles_take_their_neighbours_k():
    pixels = np.ma.masked_array(PHOTO[:120].copy())
    pixels[:, :160] = np.random.default_rng(0).normal(60, 3, (120, 160, 3))
    pixels[:, 350:] = np.ma.masked
    result = adaptive_segment(pixels, model_of())
    assert np.isnan(result.crossings).tolist() == [[True, False, True]]
    assert result.tile_ks == pytest.approx(result.crossings[0, 1])
    assert not result.labels[:, 350:].any()


@pytest.mark.parametrize(
    "pixels", [np.full((130, 400), 7, np.uint8), np.ones((1, 1)), np.full((9, 9), np.nan)]
)
def test_an_image_with_nothing_to_judge_takes_the_typical_k(pixels):
    result = adaptive_segment(pixels, model_of(typical_k=300))
    assert result.k_map == pytest.approx(300)
    assert np.array_equal(result.labels, np.isfinite(pixels))


def test_features_measure_noise_and_contrast_apart():
    noise = np.random.default_rng(0).normal(0, 4, (120, 160, 3))
    blank, split = (
        normalise((100 + noise + step * (np.arange(160) < 80)[:, None]).astype(np.uint8)) for step in (0, 20)
    )
    assert tile_features(split)["noise"] == pytest.approx(4, rel=0.05)
    assert tile_features(split)["contrast"] == pytest.approx(10, rel=0.05)
    assert [nothing_to_judge(tile, tile_features(tile)) for tile in (blank, split)] == [True, False]
    step = sweep(split, [1000], min_size=500)[0]
    features = StepMeter(split)(step.labels, step.uw)
    assert (features["uw"], features["regions"], features["q0"] > 0) == (step.uw, 2, True)


def test_results_lie_on_the_source_grid_at_any_working_size():
    fit = model_of().fit_at()
    result = adaptive_segment(PHOTO, Model(setup=Setup(), default_size="320", fits={"320": fit}))
    assert result.labels.shape == result.k_map.shape == (360, 480)
    assert result.tile_ks.shape == (2, 2)


def test_a_working_size_that_reduces_nothing_takes_the_native_fit():
    fine = model_of(uw=0)
    model = Model(setup=Setup(), fits={"native": fine.fit_at(), "320": fine.shifted(np.log(3)).fit_at()})
    for size, k in (("native", 200), (480, 200), (4000, 200), (320, 600), (400, 600)):
        assert adaptive_segment(PHOTO, model, size).k_map == pytest.approx(k)


def test_a_warm_start_halves_the_work_and_recovers_at_a_cut():
    model = starter_model("graph")
    previous = adaptive_segment(PHOTO, model)
    for frame, share in ((astronaut()[:360, 1:481], 0.5), (coffee()[:360, :480], 1.5)):
        image = PreparedImage(frame, model.setup)
        cold, warm = adapt(image, model), adapt(image, model, previous)
        assert np.abs(np.log(warm.tile_ks / cold.tile_ks)).max() < LADDER_STEP
        assert warm.tile_segmentations <= share * cold.tile_segmentations


@pytest.mark.parametrize("name", SEGMENTERS)
def test_every_segmenter_adapts(simulate, name):
    setup, pixels = Setup(segmenter=make_segmenter(name)), PHOTO[:120, :320]
    result = adaptive_segment(pixels, train(simulate(200, setup=setup), setup, FitOptions(starter=False)))
    assert (np.ptp(result.k_map) > 0) == setup.segmenter.takes_k_map
    assert list(result.parameters) == [each.name for each in setup.segmenter.parameters]
    k = result.k_map if setup.segmenter.takes_k_map else result.tile_ks[0, 0]
    assert np.array_equal(result.labels, segment(pixels, k, setup.segmenter, **result.parameters))


def test_the_paper_preset_goes_from_verdicts_to_labels(simulate):
    setup = Setup(segmenter=make_segmenter("graph", min_size=5, margin=0))
    records = simulate(400, lambda k, uw, **_: 0.6 * np.log(k / 100) - 15 * (uw - 0.3), noise=0, setup=setup)
    model = train(records, setup, FitOptions(fit="paper", starter=False, further_features=False, clamp=False))
    result = adaptive_segment(PHOTO, model)
    for k, uw in (steps[-1] for steps in result.searches):
        assert uw == pytest.approx(0.3 + 0.04 * np.log(k / 100), abs=0.03)
    assert np.array_equal(result.tile_ks, result.crossings)


def test_the_search_can_be_cancelled():
    def cancel(done, total):
        if 0 < done < total / 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        adaptive_segment(PHOTO, model_of(), progress=cancel)


@pytest.mark.parametrize("tile_size", [(160, 120), (1024, 16)])
def test_a_large_image_is_searched_in_blocks_to_nearly_the_same_k(monkeypatch, tile_size):
    pixels = np.tile(astronaut(), (3, 4, 1)).astype(np.float32) / 255
    pixels[:900, :900] = np.nan
    model = model_of(setup=Setup(tile_size=tile_size))
    image = PreparedImage(pixels, model.setup)
    assert image.normalised.valid.size > search.LARGEST_SEARCHED_WHOLE
    blocks = adapt(image, model)
    assert adapt(image, model, blocks).tile_segmentations < blocks.tile_segmentations
    assert [bool(tried) for tried in blocks.searches] == list(np.isfinite(blocks.crossings).flat)
    monkeypatch.setattr(search, "LARGEST_SEARCHED_WHOLE", np.inf)
    whole = adapt(image, model)
    assert np.array_equal(np.isnan(whole.crossings), np.isnan(blocks.crossings))
    assert np.nanmean(np.abs(np.log(whole.crossings / blocks.crossings))) < LADDER_STEP / 2
