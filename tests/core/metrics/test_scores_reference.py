"""The published figures of Lu, Wan and Li and of Berkeley's benchmark."""

import math

import numpy as np
import PIL.Image
import pytest
from scipy.io import loadmat

from segstudio.core import compare_with_truth, scale_quality, score_all
from segstudio.core.metrics.supervised import pool


def truths_in(path):
    return [truth["Segmentation"][0, 0] for truth in loadmat(path)["groundTruth"][0]]


@pytest.fixture(scope="module")
def example(data):
    folder = data / "reference" / "example"
    truths = truths_in(folder / "81090.mat")
    return np.array(PIL.Image.open(folder / "81090.jpg")), [truths[index] for index in (0, 1, 4)]


@pytest.mark.parametrize("columns", [2, 4, 8, 16, 32, 64, 128])
def test_table_1_a_ramp_has_quality_1_however_it_is_cut(columns):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    quality = scale_quality(ramp, ramp // (256 // columns))
    assert 1.00 <= round(quality.q0, 2) <= 1.04
    assert quality.d_inter == pytest.approx(256 / columns)


@pytest.mark.parametrize(
    ("key", "printed"),
    {
        "n_regions": "16 58 130",
        "scale": "98.235 51.595 34.463",
        "f": "0.1148 0.2815 0.7812",
        "q": "0.4273 0.7049 1.0514",
        "f_rc": "35.557 49.215 21.632",
        "e": "2.622 2.869 3.091",
        "covering": "1.000 0.558 0.418",
        "n_pairs": "20 73 189",
        "d_intra": "68.42 57.74 52.49",
        "d_inter": "37.72 41.00 34.12",
        "q0": "0.2756 0.3550 0.3250",
        "uw": "0.1131 0.1646 0.1733",
        "inter_class": "0.3052 0.2974 0.3158",
        "intra_class": "1.472 5.005 12.36",
    }.items(),
)
def test_the_example_scores_as_printed_to_the_last_digit(example, key, printed):
    image, truths = example
    for truth, figure in zip(truths, printed.split(), strict=True):
        last_digit = 10 ** -len(figure.partition(".")[2])
        assert score_all(image, truth, truths=truths[:1])[key] == pytest.approx(
            float(figure), abs=0.51 * last_digit
        )


def test_tables_2_and_3_follow_with_the_two_departures_of_the_authors_program(example):
    image, truths = example
    qualities = [scale_quality(image[..., ::-1], truth) for truth in truths]
    gains = np.array([math.sqrt((each.n_pairs + 1) / each.n_regions) for each in qualities])
    assert [each.d_intra for each in qualities] == pytest.approx([65.763, 56.789, 51.76], rel=0.002)
    assert gains * [each.d_inter for each in qualities] == pytest.approx([43.213, 46.307, 41.246], rel=0.002)
    relative = gains * [[each.at(target.scale).qr for each in qualities] for target in qualities]
    table_3 = [[0.329, 0.214, 0.140], [0.173, 0.408, 0.266], [0.115, 0.272, 0.398]]
    np.testing.assert_allclose(relative, table_3, atol=0.0011)


def test_the_examples_covering_matrix(example):
    _, truths = example
    matrix = [[compare_with_truth(scored, truth).covering for scored in truths] for truth in truths]
    np.testing.assert_allclose(matrix, [[1, 0.558, 0.418], [0.516, 1, 0.738], [0.327, 0.648, 1]], atol=0.0005)


def test_berkeleys_expected_figures(data):
    folder = data / "reference" / "benchmark"
    by_image = [
        [
            compare_with_truth(labels, truths_in(folder / "groundTruth" / path.name))
            for labels in loadmat(path)["segs"][0]
        ]
        for path in sorted((folder / "segs").glob("*.mat"))
    ]
    pooled = [pool(scores) for scores in zip(*by_image, strict=True)]
    covering = np.loadtxt(folder / "expected" / "eval_cover_th.txt")[:, 1]
    rand_and_variation = np.loadtxt(folder / "expected" / "eval_RI_VOI_thr.txt")[:, 1:]
    np.testing.assert_allclose([each.covering for each in pooled], covering, atol=1e-6)
    np.testing.assert_allclose(
        [(each.rand_index, each.variation) for each in pooled], rand_and_variation, atol=1e-5
    )
