import numpy as np
import pytest
import skimage.data
import skimage.io
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.segmentation import felzenszwalb
from sklearn.metrics import adjusted_rand_score

from segstudio.core import SegstudioError, segment
from segstudio.core._support import parallel
from segstudio.core._support.cache import MemoryCache
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.normalised import NormalisedImage, normalise
from segstudio.core.imaging.tiles import Rect, tile_grid
from segstudio.core.learning.ladder import prepare_tile
from segstudio.core.segmenters.graph import segmenter as graph
from segstudio.core.segmenters.registry import make_segmenter
from segstudio.core.segmenters.smoothing import smooth_planes

PHOTO = skimage.data.chelsea()


def agreement(labels, others):
    return adjusted_rand_score(labels.ravel(), others.ravel())


def masked_blur(normalised, sigma):
    values = np.where(normalised.valid[..., None], normalised.values, 0).astype(float)
    shares = np.where(normalised.valid, gaussian_filter(normalised.valid.astype(float), sigma), np.nan)
    return gaussian_filter(values, (sigma, sigma, 0)) / shares[..., None]


def as_in_the_papers(normalised, k_map, sigma, min_size):
    values = masked_blur(normalised, sigma)
    regions = {pixel: [pixel] for pixel in zip(*np.nonzero(normalised.valid), strict=True)}
    edges = sorted(
        (np.sqrt(3 * np.mean((values[y, x] - values[other]) ** 2)), (y, x), other)
        for y, x in regions
        for other in [(y, x + 1), (y + 1, x - 1), (y + 1, x), (y + 1, x + 1)]
        if other in regions
    )
    internal = dict.fromkeys(regions, 0.0)

    def limit(region):
        return internal[region[0]] + np.mean([k_map[pixel] for pixel in region]) / len(region)

    for first_pass in (True, False):
        for weight, one, other in edges:
            a, b = regions[one], regions[other]
            if a is not b and (
                weight <= min(limit(a), limit(b)) if first_pass else min(len(a), len(b)) < min_size
            ):
                a += b
                regions.update(dict.fromkeys(b, a))
                internal[a[0]] = weight
    numbers = np.zeros(normalised.shape, int)
    for pixel, region in regions.items():
        numbers[pixel] = np.ravel_multi_index(region[0], normalised.shape)
    return renumber(numbers, normalised.valid)


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 26), st.integers(1, 26), st.integers(1, 5)),
    k=st.sampled_from([0, 10, 100, 400, 3000]),
    has_map=st.booleans(),
    holes=st.sampled_from([0, 0.2]),
    sigma=st.sampled_from([0, 0.5, 0.8]),
    min_size=st.sampled_from([1, 5, 150]),
)
def test_gives_what_the_papers_describe(seed, shape, k, has_map, holes, sigma, min_size):
    rng = np.random.default_rng(seed)
    normalised = NormalisedImage(
        rng.uniform(0, 255, shape).astype(np.float32), rng.random(shape[:2]) >= holes
    )
    k_map = k * rng.lognormal(0, has_map, shape[:2])
    labels = segment(normalised, k_map if has_map else k, sigma=sigma, min_size=min_size)
    assert np.array_equal(labels, as_in_the_papers(normalised, k_map, sigma, min_size))


@pytest.mark.parametrize("k", [3, 100, 1000])
def test_matches_scikit_image(k):
    assert agreement(segment(PHOTO, k), felzenszwalb(PHOTO, k, sigma=0.5, min_size=5)) >= 0.999


@pytest.mark.parametrize("k", [3, 100, 1000])
def test_matches_scikit_image_on_bsds500(data, k):
    photos = map(skimage.io.imread, sorted((data / "bsds500/images/val").glob("*.jpg"))[::20])
    assert np.median([agreement(segment(each, k), felzenszwalb(each, k, 0.5, 5)) for each in photos]) >= 0.999


def test_a_region_takes_the_mean_of_the_map():
    image = np.array([[0, 0, 0, 0, 10, 10, 10, 10]], np.uint8)
    needed = 4 * 10 * 3**0.5

    def count(left_mean):
        k_map = np.array([[4 * left_mean, 0, 0, 0, *[1000] * 4]])
        return segment(image, k_map, sigma=0, min_size=1).max()

    assert (count(needed - 0.1), count(needed + 0.1)) == (2, 1)


def test_a_map_that_is_constant_on_the_valid_pixels_gives_the_scalar_result():
    image = np.ma.array(np.tile(PHOTO, (2, 1, 1)), mask=False)
    image[0, 0] = np.ma.masked
    k_map = np.full(image.shape[:2], 123.4)
    k_map[0, 0] = 9000
    assert np.array_equal(segment(image, k_map), segment(image, 123.4))


def test_black_beside_white_is_still_an_edge():
    image = np.array([[0, 255]], np.uint8)
    assert [segment(image, k, sigma=0, min_size=1).max() for k in (441, 442, 1e30)] == [2, 1, 1]


def test_a_flat_area_stays_whole_beside_invalid_pixels():
    image = np.ma.array(np.full((400, 400), 201, np.uint8), mask=False)
    image[::7, ::5] = np.ma.masked
    assert segment(image, 0, min_size=1).max() == 1


@pytest.mark.parametrize("cores", [2, 5])
def test_ties_fall_the_same_way_for_any_number_of_cores(monkeypatch, cores):
    normalised, segmenter = normalise(skimage.data.astronaut() // 32), make_segmenter("graph")
    with parallel.serial():
        alone = segmenter.prepare(normalised).graph.edges
    monkeypatch.setattr(parallel, "core_count", lambda: cores)
    assert segmenter.prepare(normalised).graph.edges.tobytes() == alone.tobytes()


def test_another_min_size_needs_no_new_graph():
    prepared = make_segmenter("graph").prepare(normalise(PHOTO))
    kept = MemoryCache(2**30)
    for min_size in (300, 1, 20):
        assert np.array_equal(
            prepared.labels_above(min_size, 50, kept), segment(PHOTO, 50, min_size=min_size)
        )


def test_too_many_pixels_are_refused(monkeypatch):
    monkeypatch.setattr(graph, "MAX_PIXELS", 1000)
    with pytest.raises(SegstudioError, match="choose a working size"):
        segment(PHOTO, 100)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 30, 3), (21, 17, 4)])
@pytest.mark.parametrize("sigma", [0, 0.5, 3])
@pytest.mark.parametrize("holes", [0, 0.3])
def test_smoothing_is_scipys_over_the_valid_pixels(shape, sigma, holes):
    rng = np.random.default_rng(0)
    normalised = NormalisedImage(rng.integers(0, 256, shape, np.uint8), rng.random(shape[:2]) >= holes)
    planes = smooth_planes(normalised, sigma)
    np.testing.assert_allclose(np.moveaxis(planes, 0, 2), masked_blur(normalised, sigma), atol=2e-5)
    np.testing.assert_array_equal(smooth_planes(normalised, sigma, range(1, shape[0])), planes[:, 1:])


@pytest.mark.parametrize("shape", [(321, 481), (480, 640), (640, 480)])
def test_a_small_image_is_its_own_context_so_its_tiles_are_exact(shape):
    assert {make_segmenter("graph").context(rect, shape) for rect in tile_grid(shape).rects()} == {
        Rect.whole(shape)
    }


def test_with_no_margin_a_tile_is_segmented_alone():
    rect = Rect(160, 90, 160, 120)
    tile = prepare_tile(make_segmenter("graph", margin=0), normalise(PHOTO), rect)
    assert np.array_equal(tile.step(300).labels, segment(PHOTO[rect.slices], 300))


@pytest.mark.parametrize("min_size", [5, 50])
def test_a_judged_tile_matches_the_whole_of_a_photograph(data, min_size):
    segmenter, ks = make_segmenter("graph", min_size=min_size), (100, 316, 1000)
    scores = []
    for path in sorted((data / "bsds500/images/val").glob("*.jpg"))[::30]:
        normalised = normalise(skimage.io.imread(path))
        for rect in tile_grid(normalised.shape).rects()[::4]:
            steps = prepare_tile(segmenter, normalised, rect).sweep(ks)
            scores.append(
                [
                    agreement(step.labels, segment(normalised, step.k, segmenter)[rect.slices])
                    for step in steps
                ]
            )
    assert np.median(scores, axis=0).min() >= 0.9
