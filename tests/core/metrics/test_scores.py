import json
import tracemalloc
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats
from skimage.color import rgb2lab

from segstudio.core import Image, SegstudioError, scale_quality, score_all
from segstudio.core.imaging.lab import to_lab
from segstudio.core.imaging.normalised import normalise
from segstudio.core.metrics.score_info import SCORE_INFO, format_score
from segstudio.core.metrics.scores import rank, ranking_key


def scene(seed, shape=(24, 31), bands=3, regions=9):
    rng = np.random.default_rng(seed)
    blocks = rng.integers(-2, regions - 2, (shape[0] // 3 + 1, shape[1] // 4 + 1))
    labels = blocks.repeat(3, axis=0).repeat(4, axis=1)[: shape[0], : shape[1]]
    pixels = rng.integers(0, 200, (regions, bands))[labels] + rng.integers(0, 50, (*shape, bands))
    return pixels.astype(np.uint8), labels


def by_the_formulas(values, labels, valid):
    """Every formula spelled out region by region, with other libraries' Lab, blur and entropy."""
    values, bands, total = values.astype(float), values.shape[2], valid.sum()
    masks = {label: valid & (labels == label) for label in np.unique(labels[valid])}
    areas = {label: mask.sum() for label, mask in masks.items()}
    means = {label: values[mask].mean(axis=0) for label, mask in masks.items()}
    borders = Counter()
    for grid, known in ((labels, valid), (labels.T, valid.T)):
        touching = known[1:] & known[:-1] & (grid[1:] != grid[:-1])
        for i, j in zip(grid[1:][touching], grid[:-1][touching], strict=True):
            borders.update([(i, j), (j, i)])
    count, scale = len(masks), np.sqrt(total / len(masks))

    colours = values / np.sqrt(bands)
    if bands in (1, 3):
        colours = rgb2lab(np.broadcast_to(values / 255, (*valid.shape, 3))) * [2.55, 1, 1]
    taps = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1])[..., None]
    weights = valid[..., None].astype(float)
    blurred, cover = (ndimage.convolve(each, taps, mode="mirror") for each in (colours * weights, weights))
    saliency = sum(
        np.linalg.norm(blurred[mask] / cover[mask] - colours[mask].mean(axis=0), axis=1).sum()
        for mask in masks.values()
    )
    costs = [
        areas[i] * areas[j] / (areas[i] + areas[j]) * np.mean((means[i] - means[j]) ** 2) for i, j in borders
    ]

    sums = Counter()
    for i, mask in masks.items():
        offsets = (values[mask] - means[i]) * np.sqrt(3 / bands)
        error, alike = (offsets**2).sum(), list(areas.values()).count(areas[i])
        sums["f"] += error / np.sqrt(areas[i])
        sums["q"] += error / (1 + np.log10(areas[i])) + (alike / areas[i]) ** 2
        sums["within"] += np.linalg.norm(offsets, axis=1).sum()
        sums["deviation"] += values[mask].std(axis=0).mean()
        for band in np.floor(values[mask] + 0.5).T:
            sums["entropy"] += areas[i] * stats.entropy(list(Counter(band).values()), base=10) / bands
        if near := [j for j in masks if (i, j) in borders]:
            distances = [np.linalg.norm(means[i] - means[j]) * np.sqrt(3 / bands) for j in near]
            contrasts = [np.nan_to_num(abs(means[i] - means[j]) / (means[i] + means[j])).mean() for j in near]
            sums["between"] += np.average(distances, weights=[areas[j] for j in near])
            sums["contrast"] += areas[i] * np.average(contrasts, weights=[borders[i, j] for j in near])
    return {
        "n_regions": count,
        "n_pairs": len(borders) // 2,
        "scale": scale,
        "d_intra": 1.942 * saliency / total,
        "d_inter": np.mean(np.sqrt(2 * np.array(costs))) / scale if costs else None,
        "f": np.sqrt(count) / (1000 * total) * sums["f"],
        "q": np.sqrt(count) / (10000 * total) * sums["q"],
        "f_rc": (sums["between"] / count - sums["within"] / total) / 2,
        "e": stats.entropy(list(areas.values()), base=10) + sums["entropy"] / total,
        "inter_class": sums["contrast"] / total,
        "intra_class": sums["deviation"] / 255,
    }


@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(1, 40), st.integers(2, 40)),
    bands=st.sampled_from([1, 2, 3, 5]),
    holes=st.sampled_from([0, 0.3]),
    floats=st.booleans(),
)
def test_scores_follow_their_formulas(seed, shape, bands, holes, floats):
    pixels, labels = scene(seed, shape, bands)
    valid = np.random.default_rng(seed).random(shape) >= holes
    valid[0, 0] = True
    image = Image(pixels / 257 if floats else pixels, valid)
    expected = by_the_formulas(normalise(image).values, labels, valid)
    scores = score_all(image, labels)
    if expected["n_pairs"] == 0:
        assert scores["d_inter"] is expected.pop("d_inter") is None
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=2e-4, abs=1e-5)


def test_large_regions_of_a_large_image_follow_the_formulas_too():
    pixels, labels = scene(3, (260, 300), regions=4)
    expected = by_the_formulas(pixels, labels, np.ones(labels.shape, bool))
    scores = score_all(pixels, labels)
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_lab_agrees_with_scikit_image(dtype):
    colours = (np.random.default_rng(0).random((300, 300, 3)) ** 2 * 255).astype(dtype)
    colours[0, :2] = [[0, 0, 0], [255, 255, 255]]
    np.testing.assert_allclose(to_lab(colours), rgb2lab(colours / 255), atol=0.01)


def test_gray_scores_the_same_in_one_band_as_in_three():
    gray, labels = scene(1, bands=1)
    assert dict(score_all(gray, labels, 5)) == pytest.approx(
        dict(score_all(gray.repeat(3, axis=2), labels, 5)), rel=1e-5
    )


def test_the_numbering_of_regions_changes_nothing():
    pixels, labels = scene(2)
    assert score_all(pixels, labels) == score_all(pixels, (10**12 - labels * 1000).astype(np.uint64))


def test_a_label_maps_own_nodata_is_left_out_like_the_images():
    pixels, labels = scene(4)
    known = labels != 0
    masked = score_all(pixels, np.ma.masked_array(labels, ~known), 8, [labels // 2])
    assert replace(masked, truth=None) == score_all(Image(pixels, known), labels, 8)
    assert masked.truth == score_all(pixels, labels, 8, [labels // 2]).truth
    assert masked["n_regions"] == score_all(pixels, labels)["n_regions"] - 1
    assert scale_quality(pixels, np.ma.masked_array(labels, ~known), 8) == masked.quality


def test_retargeting_is_the_same_as_scoring_again():
    pixels, labels = scene(5)
    scores = score_all(pixels, labels)
    assert scores["qr"] is None
    assert scores.at(20) == score_all(pixels, labels, 20)
    for factor in (0.5, 2):
        assert scores.at(scores["scale"] * factor)["qr"] == pytest.approx(scores["q0"] / 2)


@pytest.mark.parametrize("target", [0, -4, float("nan"), float("inf")])
def test_a_target_that_is_no_length_is_refused(target):
    with pytest.raises(SegstudioError, match="target scale"):
        scale_quality(*scene(0), target)


def test_a_label_map_of_the_wrong_size_is_refused_with_both_sizes():
    pixels, labels = scene(0)
    with pytest.raises(SegstudioError, match=r"24×31 pixels, but the image is 31×24"):
        score_all(pixels, labels.T)


@pytest.mark.parametrize("case", ["one region", "constant", "constant floats", "black", "no data"])
def test_what_cannot_be_scored_is_none_and_has_no_rank(case):
    pixels, labels = scene(6)
    image, regions = {
        "one region": (pixels, labels * 0),
        "constant": (np.full_like(pixels, 77), labels),
        "constant floats": (Image(np.full(pixels.shape, 0.3), labels != 1), labels),
        "black": (pixels * 0, labels),
        "no data": (pixels * np.nan, labels),
    }[case]
    scores = score_all(image, regions, 10, [labels])
    assert scores["q0"] is None and scores["qr"] is None
    json.dumps(dict(scores), allow_nan=False)
    assert rank([scores, score_all(pixels, labels, 10)], "qr") == [None, 1]


def test_ranking_follows_each_scores_direction_and_shares_ties():
    pixels, labels = scene(7)
    scores = [
        score_all(pixels, each, truths=[labels + 99]) for each in (labels // 3, labels, labels, labels * 0)
    ]
    assert ranking_key(scores) == "covering"
    assert rank(scores, "covering") == rank(scores, "variation") == [3, 1, 1, 4]
    assert rank(scores, "intra_class")[3] is None
    with pytest.raises(SegstudioError, match="no ranking by 'scale'"):
        rank(scores, "scale")


def test_every_score_is_explained_and_printable():
    pixels, labels = scene(8)
    assert list(score_all(pixels, labels, truths=[labels])) == list(SCORE_INFO)
    assert SCORE_INFO["f"].explanation.endswith("Lower is better.")
    assert [format_score(value) for value in (None, 12345, 0.27563, 68.4, 1234.5678)] == [
        "undefined",
        "12,345",
        "0.2756",
        "68.40",
        "1,235",
    ]


def test_half_a_million_regions_need_memory_in_proportion():
    rows, cols = np.indices((1000, 1000))
    pixels = np.random.default_rng(0).integers(0, 256, (1000, 1000, 3), np.uint8)
    labels, truth = rows * 500 + cols // 2, rows // 2 * 1000 + cols
    score_all(pixels[:9, :9], labels[:9, :9], truths=[truth[:9, :9]])
    tracemalloc.start()
    scores = score_all(pixels, labels, truths=[truth])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (scores["n_regions"], scores["n_pairs"]) == (500_000, 999 * 500 + 499 * 1000)
    assert (scores["covering"], scores["variation"]) == pytest.approx((1 / 3, 2))
    assert peak < 400e6
