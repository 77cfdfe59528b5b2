import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import points_in_poly

from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.segmenters.registry import SEGMENTERS
from segstudio.core.session.editing.editor import Editor, Tool
from segstudio.core.session.editing.strokes import enclosed

ROWS, COLS = np.indices((60, 90)) + 0.5
STRIPES = (COLS // 30 + 1).astype(np.int32)


def editor_of(labels, **options):
    return Editor(labels, np.ones(labels.shape, bool), **options)


def disc(x, y, radius):
    return np.hypot(COLS - x, ROWS - y) < radius


def circle(x, y, radius, turns=1.0):
    angles = np.linspace(0, 2 * np.pi * turns, 200)
    return np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles)], axis=1)


def region(editor, x, y):
    return editor.labels == editor.labels[y, x]


def test_a_loop_encloses_the_pixels_whose_centres_it_goes_round():
    loop = circle(40, 30, np.random.default_rng(0).uniform(24, 25, 200) + 9 * np.sin(np.arange(200) / 10.6))
    inside = points_in_poly(np.stack([COLS.ravel(), ROWS.ravel()], axis=1), loop).reshape(COLS.shape)
    assert (enclosed(loop, Rect(0, 0, 90, 60)) != inside).sum() <= 2


@pytest.mark.parametrize("turns", [0.85, 1, 1.3, 2, -1])
def test_a_loop_need_not_close_and_ignores_borders(turns):
    editor = editor_of(STRIPES)
    assert editor.apply("draw", circle(30, 30, 15, turns))
    assert (region(editor, 30, 30) != disc(30, 30, 15)).sum() < 25
    assert editor.count == 4


def test_a_loop_inside_background_or_a_large_region_changes_nothing_else():
    for label in 0, 7:
        editor = editor_of(np.full((60, 90), label))
        editor.apply("draw", circle(40, 30, 10))
        assert np.array_equal(editor.labels != label, disc(40, 30, 10))


def test_redrawing_an_object_smaller_leaves_no_rim():
    editor = editor_of(disc(40, 30, 19).astype(int))
    editor.apply("draw", circle(41, 30, 15.2))
    assert editor.count == 1
    assert np.array_equal(editor.labels > 0, disc(41, 30, 15.2))


def test_drawing_one_of_two_merged_objects_leaves_the_other():
    editor = editor_of((disc(30, 30, 14) | disc(55, 30, 14)).astype(int))
    editor.apply("draw", circle(30, 30, 12.8))
    assert editor.count == 2
    assert (region(editor, 55, 30) != disc(55, 30, 14)).sum() < 40


def test_without_background_slivers_go_to_neighbours_and_parts_cut_off_are_objects():
    editor = editor_of(STRIPES)
    editor.apply("draw", [(31.9, 20), (58.1, 20), (58.1, 40), (31.9, 40)])
    assert editor.labels.min() > 0
    assert editor.labels[30, 30] == 1 and editor.labels[30, 59] == 3
    assert editor.count == 5 and editor.labels[5, 45] != editor.labels[55, 45]


def test_a_loop_does_not_wipe_out_a_thin_neighbour_that_it_only_nicks():
    labels = np.zeros((60, 90), int)
    labels[20:40, 50:53] = 1
    editor = editor_of(labels)
    editor.apply("draw", circle(40, 30, 10.8))
    assert np.array_equal(editor.labels == 1, (labels == 1) & ~disc(40, 30, 10.8))


@pytest.mark.parametrize("start, end", [(27, 63), (30, 60), (31, 59), (34, 56), (22, 57)])
def test_a_cut_may_stop_short_or_overshoot(start, end):
    editor = editor_of(STRIPES)
    assert editor.apply("cut", [(start, 20), (45, 22), (end, 21)])
    assert editor.count == 4 and editor.labels.min() > 0
    assert np.array_equal(region(editor, 45, 5) | region(editor, 45, 50), STRIPES == 2)
    assert region(editor, 45, 5)[:19, 30:60].all() and region(editor, 45, 50)[24:, 30:60].all()


def test_cutting_off_a_corner_leaves_the_bulk_untouched():
    editor = editor_of(np.ones((60, 90), int))
    editor.apply("cut", [(20, -1), (-1, 20)])
    assert editor.count == 2 and np.array_equal(editor.sheet.touched, region(editor, 2, 2))


def test_a_cut_that_goes_half_way_or_shaves_a_border_does_nothing():
    editor = editor_of(STRIPES)
    assert not editor.apply("cut", [(28, 20), (44, 20)])
    assert not editor.apply("cut", [(29, 10), (31.5, 20), (31.5, 30), (29, 40)])
    assert not editor.can_undo


def test_a_join_takes_what_it_crosses_but_not_what_it_overshoots_into():
    editor = editor_of(STRIPES)
    editor.apply("join", [(10, 30), (61, 30)])
    assert np.array_equal(region(editor, 10, 30), STRIPES < 3)


def test_a_join_fills_a_narrow_gap_and_no_other_background():
    labels = np.zeros((60, 90), int)
    labels[20:40, 20:40], labels[20:40, 42:60] = 1, 2
    editor = editor_of(labels)
    editor.apply("join", [(10, 30), (70, 30)])
    assert editor.count == 1 and ndimage.label(editor.labels)[1] == 1
    assert editor.labels[22:38, 20:60].all() and (editor.labels > 0).sum() <= 800


@pytest.mark.parametrize("tool, label", [("background", 0), ("unknown", -1)])
def test_clearing_by_click_stroke_and_loop(tool, label):
    for stroke, cleared in (
        ([(45, 30), (45.5, 30)], STRIPES == 2),
        ([(10, 30), (45, 32), (10, 33)], STRIPES < 3),
        (circle(30, 30, 12), disc(30, 30, 12)),
    ):
        editor = editor_of(STRIPES)
        editor.apply(tool, stroke)
        assert np.array_equal(editor.labels == label, cleared)


def test_the_rest_is_all_that_was_not_drawn_or_clicked_within_the_focus():
    editor = editor_of(np.where(ROWS < 40, STRIPES, -1), focus=Rect(0, 0, 90, 40))
    editor.apply("draw", [(10, 10)])
    editor.apply("draw", circle(60, 40, 9))
    editor.rest_is_background()
    assert np.array_equal(editor.labels > 0, (STRIPES == 1) & (ROWS < 40) | disc(60, 40, 9))
    assert np.array_equal(editor.labels < 0, (ROWS > 40) & ~disc(60, 40, 9))


def nested(step, window):
    return (COLS // (10 if step < 8 else 30 if step < 20 else 90) + 1).astype(np.int32)[window.slices]


def test_growing_and_shrinking_walk_the_hierarchy_and_spare_what_is_fixed():
    editor = editor_of(STRIPES, levels=nested)
    editor.apply("draw", [(75, 30)])
    widths = []
    for tool in "grow", "grow", "shrink", "shrink", "shrink":
        editor.apply(tool, [(45, 30)])
        widths.append(int(region(editor, 45, 30)[0].sum()))
    assert widths == [60, 60, 30, 10, 10]
    assert editor.gestures == 4 and editor.count == 5


@pytest.mark.parametrize("name", ["graph", "merge", "slic", "edges"])
def test_any_segmenter_can_grow_a_region(name):
    picture = (STRIPES * 60 + np.random.default_rng(0).integers(0, 30, STRIPES.shape)).astype(np.uint8)
    prepared = SEGMENTERS[name]().prepare(normalise(picture))
    editor = editor_of(prepared.labels(1), levels=lambda step, window: prepared.labels(LADDER[step], window))
    before = region(editor, 45, 30)
    assert editor.apply("grow", [(45, 30)])
    assert region(editor, 45, 30)[before].all() and region(editor, 45, 30).sum() > before.sum()


def test_other_regions_go_under_what_is_fixed():
    editor = editor_of(STRIPES)
    editor.apply("draw", circle(45, 30, 10))
    editor.start_from(np.ones((60, 90), np.int32))
    assert editor.count == 2 and editor.gestures == 1
    assert np.array_equal(region(editor, 45, 30), disc(45, 30, 10))


def test_other_regions_leave_no_sliver_beside_what_is_fixed():
    editor = editor_of(STRIPES)
    editor.apply("draw", circle(45, 30, 10))
    editor.start_from(np.where(disc(45, 30, 11.5), 2, ROWS // 30 * 2 + 1).astype(np.int32))
    assert editor.count == 3


def test_a_large_region_round_others_is_suspected_of_being_background():
    editor = editor_of(disc(40, 30, 10) + 1)
    assert editor.may_lack_background and not editor_of(STRIPES).may_lack_background
    editor.apply("background", [(5, 5)])
    assert not editor.may_lack_background


points = st.lists(st.tuples(st.floats(-40, 130), st.floats(-40, 100)), min_size=1, max_size=6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(Tool), points, st.floats(0.5, 9)), min_size=1, max_size=8))
def test_any_strokes_undo_and_redo_exactly_and_spare_missing_pixels(gestures):
    valid = ~disc(20, 20, 8)
    editor = Editor(np.where(ROWS < 50, STRIPES * (ROWS > 10), -1), valid, levels=nested)
    states = [editor.labels.copy()]
    for gesture in gestures:
        if editor.apply(*gesture):
            states.append(editor.labels.copy())
        assert (editor.labels[~valid] == -1).all()
        assert editor.count == len(np.unique(editor.labels[editor.labels > 0]))
    for state in states[-2::-1]:
        editor.undo()
        assert np.array_equal(editor.labels, state)
    assert not editor.can_undo and not editor.sheet.touched.any()
    for state in states[1:]:
        editor.redo()
        assert np.array_equal(editor.labels, state)
