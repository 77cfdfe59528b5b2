import numpy as np
import pytest
import skimage.data
from scipy.signal import correlate2d

from scripts.fit_merge import generated
from scripts.merge_fitting import cost as cost_fitting
from segstudio.core.imaging.normalised import normalise
from segstudio.core.segmenters.merge import leaves as leaves_module
from segstudio.core.segmenters.merge.cost import learned_costs
from segstudio.core.segmenters.merge.forest import link
from segstudio.core.segmenters.merge.measures import AREA, LENGTH, PLACE
from segstudio.core.segmenters.merge.network import _convolve
from segstudio.core.segmenters.merge.segmenter import shipped_weights


def test_filters_match_scipy():
    random = np.random.default_rng(0)
    maps, filters, bias = (random.standard_normal(s, np.float32) for s in ((3, 41, 34), (6, 3, 9), 6))
    result = _convolve({"up0.filters": filters, "up0.bias": bias}, maps, "up0")
    for output in range(6):
        parts = [correlate2d(maps[i], filters[output, i].reshape(3, 3), "same") for i in range(3)]
        assert result[output] == pytest.approx(np.maximum(sum(parts) + bias[output], 0), abs=1e-4)


def test_the_graph_matches_a_count_of_pixels_across_blocks(monkeypatch):
    monkeypatch.setattr("segstudio.core.segmenters.merge.blocks.grid.BLOCK", 160)
    image = np.ma.array(skimage.data.camera()[:250, :290])
    image[:110, :100] = np.ma.masked
    leaves, graph = leaves_module.leaf_graph(normalise(image), shipped_weights())
    assert np.array_equal(graph.regions[1:, AREA], np.bincount(leaves.ravel())[1:])
    rows = np.indices(leaves.shape)[0]
    assert np.array_equal(graph.regions[1:, PLACE], np.bincount(leaves.ravel(), rows.ravel())[1:])
    cracks = np.vstack([np.c_[each[:-1].ravel(), each[1:].ravel()] for each in (leaves, leaves.T)])
    cracks = np.sort(cracks[(cracks[:, 0] != cracks[:, 1]) & cracks.all(axis=1)])
    expected = np.column_stack(np.unique(cracks, axis=0, return_counts=True))
    assert sorted(np.c_[np.sort(graph.pairs), graph.borders[:, LENGTH]].tolist()) == expected.tolist()


@pytest.mark.parametrize(("limit", "groups"), [(0.5, 2), (0.8, 1)])
def test_a_gap_joins_groups_only_if_their_whole_border_is_cheap(limit, groups):
    pairs, costs, lengths = (
        np.int32([[0, 1], [1, 2], [0, 2]]),
        np.float32([0.1, 0.2, 0.9]),
        np.float32([5, 1, 4]),
    )
    found, joined = link(pairs, costs, lengths, np.arange(2), 3, limit)
    assert len(set(found)) == groups
    assert joined == pytest.approx([0.1, -1 if groups == 2 else (0.2 + 4 * 0.9) / 5, -1])


def test_a_fitted_cost_parts_the_objects_of_a_new_scene(monkeypatch):
    monkeypatch.setattr(cost_fitting, "STEPS", 300)
    *seen, new = (
        cost_fitting.make_case(*picture, shipped_weights()) for picture in generated(range(5001, 5005))
    )
    costs = learned_costs(new.graph, cost_fitting.fit_cost(seen))
    apart = np.not_equal(*new.overlaps.argmax(axis=1)[new.graph.pairs.T])
    assert np.mean((costs > 0.5) == apart) > 0.9
