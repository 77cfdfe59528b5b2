import random
import threading
import time

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QSlider

from benchmarks.driver import on_screen, open_tune, pause, settle, shown_labels, wait_until
from segstudio.core import adaptive_segment, load_model, read_image, scale_quality, starter_model
from segstudio.core.imaging.normalised import normalise
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.file import save_model
from segstudio.core.segmenters.graph.segmenter import GraphSegmenter
from segstudio.core.segmenters.registry import SEGMENTERS
from segstudio.ui.tune import controller, layers


@pytest.fixture
def calls(monkeypatch):
    """The thread of every preparation and segmentation of the graph segmenter."""
    calls = {"prepare": [], "labels": []}
    prepared = type(GraphSegmenter().prepare(normalise(np.zeros((4, 4), np.uint8))))
    for owner, name in ((GraphSegmenter, "prepare"), (prepared, "labels")):
        real = getattr(owner, name)

        def counted(*arguments, name=name, real=real, **options):
            calls[name].append(threading.current_thread())
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)
    return calls


def test_it_opens_on_the_starter_with_its_k_map_and_q_r(opened):
    tune = open_tune(opened)
    expected = adaptive_segment(read_image(opened.state.image.path), opened.context.model.current)
    assert np.array_equal(shown_labels(tune), expected.labels)
    assert tune.stage.model.origin.text() == "Starter model, not learned from your verdicts"
    low, high = tune.scale.colour_bar.k_range
    assert (
        tune.scale.k_map.isVisible() and low <= expected.k_map.min() <= expected.k_map.max() <= high * 1.001
    )
    tune.scale.scale.setValue(25)
    settle(opened)
    quality = scale_quality(read_image(opened.state.image.path), expected.labels, 25)
    assert f"Q₀ {quality.q0:.2f} · Qᵣ {quality.qr:.2f}" in tune.scale.adaptive.text()


def test_the_exported_model_writes_the_labels_of_the_preview(opened, choose, run, tmp_path):
    opened.judge_until_fitted()
    tune = open_tune(opened)
    before = shown_labels(tune).max()
    opened.press(*["Left"] * 10)
    settle(opened)
    assert shown_labels(tune).max() > before
    assert tune.stage.model.origin.text().startswith("Learned from")
    choose(tmp_path / "model.json")
    opened.press("Ctrl+E")
    settle(opened)
    assert load_model(tmp_path / "model.json").fit_at().shift == -1
    image = opened.state.image.path
    run("segment", image, "-o", "out", "--model", "model.json")
    assert np.array_equal(tifffile.imread(tmp_path / "out" / f"{image.stem}.labels.tif"), shown_labels(tune))


def test_a_loaded_model_keeps_its_own_setup_and_can_be_left(opened, choose, tmp_path):
    starter, size = starter_model("graph"), opened.state.size.parse(200)
    setup = starter.setup.model_copy(update={"segmenter": GraphSegmenter(min_size=7)})
    model = starter.model_copy(
        update={"setup": setup, "default_size": size, "fits": {size: starter.fit_at()}}
    )
    save_model(model, tmp_path / "other.json")
    choose(tmp_path / "other.json")
    opened.press("Ctrl+L")
    tune = open_tune(opened)
    image = read_image(opened.state.image.path)
    assert np.array_equal(shown_labels(tune), adaptive_segment(image, model).labels)
    assert tune.stage.model.origin.text() == "Loaded from other.json"
    opened.press("T")
    settle(opened)
    opened.press("2")
    assert not opened.state.project.records and "other settings" in tune.tile.story.text()
    tune.stage.model.unload.click()
    settle(opened)
    assert np.array_equal(shown_labels(tune), adaptive_segment(image, opened.context.model.current).labels)
    assert not tune.stage.model.unload.isVisible()


def test_a_verdict_on_a_tile_updates_the_preview_from_the_prepared_graph(on_graph, calls):
    opened = on_graph
    opened.judge_until_fitted()
    tune = open_tune(opened)
    pane, count = tune.stage.panes.panes[0], len(opened.state.project.records)
    opened.press("1")
    assert len(opened.state.project.records) == count  # No tile is showing, and Label is hidden.
    QTest.mouseClick(pane, Qt.MouseButton.LeftButton, pos=on_screen(pane, 300, 220))
    settle(opened)
    opened.press("Left")
    settle(opened)
    shown, before = tune.controller.inspection.shown, tune.controller.adapted
    k = shown.ladder.request.ks[tune.controller.inspection.step]
    assert k < before.result.tile_ks[1, 1]
    calls["prepare"].clear()
    opened.press("3")
    settle(opened)
    record = opened.state.project.records[-1]
    assert len(opened.state.project.records) == count + 1
    assert (record.verdict, record.k, record.tile.row, record.tile.col) == ("under", k, 1, 1)
    assert tune.controller.adapted.model == opened.context.model.current != before.model
    assert calls["prepare"] == []
    assert calls["labels"] and threading.main_thread() not in calls["labels"]


@pytest.mark.parametrize("searches", [True, False])
def test_a_tile_shows_its_search_or_says_that_there_was_none(opened, searches):
    model = opened.context.model.current
    coefficients = {"log_k": 1.0} | ({"uw": -2.0} if searches else {})
    fit = model.fit_at().model_copy(update={"coefficients": coefficients, "thresholds": (4.0, 6.0)})
    opened.context.model.load(model.model_copy(update={"fits": {model.default_size: fit}}), "a.json")
    tune = open_tune(opened)
    opened.press("Down")
    settle(opened)
    steps = tune.controller.adapted.result.searches[tune.controller.inspection.index]
    assert bool(steps) == searches != tune.tile.story.text().startswith("No search was needed")
    assert {k for k, _ in steps} <= set(tune.controller.inspection.shown.ladder.study.ks)
    assert sum(button.isVisible() for button in tune.tile.steps) >= 3


def test_moving_the_target_segments_nothing(opened, calls):
    tune = open_tune(opened)
    opened.press("J")
    settle(opened)
    calls["labels"].clear()
    counts = []
    for move in (
        lambda: tune.scale.regions.setValue(200),
        lambda: opened.press(*["Shift+Right"] * 6),
        lambda: tune.scale.scale.setValue(70),
    ):
        move()
        settle(opened)
        counts.append(shown_labels(tune).max())
        assert 0.8 <= (320 * 240 / counts[-1]) ** 0.5 / tune.controller.target.scale <= 1.25
    assert counts == sorted(set(counts), reverse=True)
    assert calls["labels"] == []
    assert len(tune.scale.plot.qr.data) > 20 and len(tune.scale.plot.suggested.data) == 1


@pytest.mark.parametrize("by_mouse", [True, False])
def test_a_box_moves_the_model_and_finds_its_object(driver, tmp_path, by_mouse):
    pixels = np.random.default_rng(0).integers(20, 60, (240, 320), np.uint8)
    pixels[90:150, 130:190] += 150
    Image.fromarray(pixels).save(tmp_path / "square.png")
    tune = open_tune(driver, tmp_path / "square.png")
    tune.stage.model.slider.setValue(tune.stage.model.slider.maximum())
    pane = tune.stage.panes.panes[0]
    driver.press("X")
    settle(driver)
    if by_mouse:
        QTest.mousePress(pane, Qt.MouseButton.LeftButton, pos=on_screen(pane, 130, 90))
        QTest.mouseMove(pane, on_screen(pane, 190, 150))
        QTest.mouseRelease(pane, Qt.MouseButton.LeftButton, pos=on_screen(pane, 190, 150))
    else:
        driver.press("Return")
    tune.controller.queue.set_active(True)  # Plans at once, before any answer can come.
    driver.press("Ctrl+Shift+E")
    assert not tune.export.isVisible()  # It would offer the result from before the box.
    settle(driver)
    labels = shown_labels(tune)
    assert driver.context.model.exportable.fit_at().shift and tune.controller.target.chosen is None
    assert 3000 < np.count_nonzero(labels == labels[120, 160]) < 4000


def test_the_methods_have_as_many_regions_and_share_zoom_and_hover(opened):
    tune = open_tune(opened)
    opened.press("M", "M", "M", "+", "+")
    settle(opened)
    panes = tune.stage.panes.panes
    assert [pane.caption.split(" · ")[0] for pane in panes] == ["Adaptive", "Constant k", "SLIC", "k map"]
    counts = [pane.scene.labels.max() for pane in panes]
    assert max(counts) - min(counts) <= 0.15 * counts[0] + 1
    assert len({pane.transform(pane.scene).m11() for pane in panes}) == 1
    QTest.mouseMove(panes[2], on_screen(panes[2], 160, 120))
    assert tune.stage.readout.text().startswith(f"Region {panes[2].scene.labels[120, 160]} ·")


def test_the_wipe_shows_each_result_on_its_side(opened):
    tune = open_tune(opened)
    tune.controller.arrangement.show_second("original")
    opened.press("M", "M")
    settle(opened)
    pane, pixels = tune.stage.panes.panes[0], read_image(opened.state.image.path).pixels

    def colour():
        return pane.grab().toImage().pixelColor(on_screen(pane, 200, 120)).getRgb()[:3]

    assert colour() == tuple(pixels[120, 200])
    opened.press(*["]"] * 8)
    assert colour() != tuple(pixels[120, 200])


def test_hovering_tells_area_original_intensity_and_k(driver, tmp_path):
    pixels = np.full((120, 160), 1000, np.uint16)
    pixels[:, 100:] = 3000
    tifffile.imwrite(tmp_path / "halves.tif", pixels)
    tune = open_tune(driver, tmp_path / "halves.tif")
    pane = tune.stage.panes.panes[0]
    QTest.mouseMove(pane, on_screen(pane, 140, 60))
    area = np.count_nonzero(shown_labels(tune) == shown_labels(tune)[60, 140])
    assert f"{area:,} pixels · mean 3000 · k " in tune.stage.readout.text()


@pytest.mark.parametrize("name", SEGMENTERS)
def test_every_segmenter_has_a_target_scale_with_or_without_a_model(opened, name):
    opened.state.change_settings(starter=False)
    opened.studio.header.segmenters.buttons[name].click()
    tune = open_tune(opened)
    assert "A model needs" in tune.stage.notice.message.text() and tune.stage.notice.judge.isVisible()
    opened.press("J")
    settle(opened)
    assert 64 <= shown_labels(tune).max() <= 157
    opened.press("Ctrl+1")
    opened.judge_until_fitted()
    opened.press("Ctrl+2", "T")
    settle(opened)
    expected = adaptive_segment(read_image(opened.state.image.path), opened.context.model.learned)
    assert np.array_equal(shown_labels(tune), expected.labels) and tune.tile.canvas.scene


def test_nothing_is_computed_while_hidden(opened, monkeypatch):
    tune = open_tune(opened)
    opened.press("Ctrl+1")
    channels, submit = [], opened.context.jobs.submit
    monkeypatch.setattr(
        opened.context.jobs, "submit", lambda name, *a, **k: (channels.append(name), submit(name, *a, **k))
    )
    opened.judge_until_fitted()
    pause(250)
    assert channels and not [name for name in channels if name.startswith("tune")]
    open_tune(opened)
    assert tune.controller.adapted.model == opened.context.model.learned


def test_work_can_be_cancelled_and_started_again(opened, monkeypatch):
    release = threading.Event()

    def held(*arguments):
        release.wait(60)
        return layers.apply_model(*arguments)

    monkeypatch.setattr(controller, "apply_model", held)
    opened.press("Ctrl+2")
    jobs, tune = opened.context.jobs, opened.studio.workspace
    wait_until(lambda: [job.title for job in jobs.titled()] == ["Segmenting"])
    jobs.cancel(jobs.titled()[0].channel)
    release.set()
    pause(250)
    opened.settle()
    assert tune.controller.adapted is None and tune.controller.target.candidates is None
    assert "cancelled" in tune.stage.notice.message.text()
    tune.stage.notice.again.click()
    settle(opened)
    assert shown_labels(tune).max() > 1 and not tune.stage.notice.isVisible()


def test_too_large_an_image_is_refused_from_its_header(opened, monkeypatch):
    monkeypatch.setattr("segstudio.core.io.read.sources.limits.MAX_PIXELS", 1000)
    monkeypatch.setattr(type(opened.state.cache), "prepared_image", None)
    tune = open_tune(opened)
    assert "is 320×240 pixels" in tune.stage.panes.panes[0].placeholder


def test_doubts_and_refusals_of_the_model_are_shown(driver, tmp_path):
    pixels = np.random.default_rng(0).integers(1000, 3000, (120, 160), np.uint16)
    tifffile.imwrite(tmp_path / "noise.tif", pixels)
    tune, live = open_tune(driver, tmp_path / "noise.tif"), driver.context.model
    model, setup = live.current, live.current.setup
    dim = setup.model_copy(update={"bands": setup.bands.model_copy(update={"range": (0.0, 100.0)})})
    for update, words in (({"setup": dim}, "far from the model's"), ({"band_counts": (7,)}, "7 bands")):
        live.load(model.model_copy(update=update), "other.json")
        settle(driver)
        assert words in tune.stage.notice.message.text()
    assert tune.stage.panes.panes[0].scene.labels is None


def test_every_control_has_a_name_and_the_window_fits_1280_by_720(opened):
    tune = open_tune(opened)
    opened.press("M")
    for page in "QATS":
        opened.press(page)
        settle(opened)
        assert opened.window.minimumSizeHint().width() <= 1280
        assert opened.window.minimumSizeHint().height() <= 720
        for kind in (QAbstractButton, QAbstractSpinBox, QComboBox, QSlider):
            for control in filter(kind.isVisible, tune.findChildren(kind)):
                assert control.accessibleName() and control.focusPolicy() & Qt.FocusPolicy.TabFocus


def test_after_any_run_of_keys_the_preview_is_the_current_models(opened):
    opened.judge_until_fitted()
    tune, jobs, chance = open_tune(opened), opened.context.jobs, random.Random(0)
    keys = "Q T S N M X J V F F5 1 2 3 Left Right Up Down PgDown Return Esc Shift+Left + ] Ctrl+Z Ctrl+1"
    for _ in range(120):
        opened.press(chance.choice(keys.split()), *["Ctrl+2"] * (chance.random() < 0.3))
        if chance.random() < 0.1 and jobs.titled():
            jobs.cancel(jobs.titled()[-1].channel)
        pause(chance.choice([0, 0, 5, 30]))
    opened.press("Ctrl+2", "F5")
    settle(opened)
    expected = adaptive_segment(read_image(opened.state.image.path), opened.context.model.current)
    assert np.array_equal(tune.controller.layers["adaptive"].scene.labels, expected.labels)
    assert not tune.controller.is_renewing and not opened.problem


def test_controls_take_the_wheel_and_the_arrows_only_with_the_focus(opened):
    tune = open_tune(opened)
    window = opened.window
    for control in (tune.scale.scale, tune.scale.slider, tune.stage.model.slider):
        before = control.value()
        QTest.wheelEvent(
            window.windowHandle(), control.mapTo(window, control.rect().center()), QPoint(0, 120)
        )
        assert control.value() == before
        control.setFocus()
        opened.press("Up")
        assert control.value() > before
        settle(opened)
        tune.setFocus()


def test_one_cancel_stops_all_of_tunes_jobs(opened, monkeypatch):
    def endless(_, progress):
        while True:
            progress(0, 0)
            time.sleep(0.01)

    tune = open_tune(opened)
    monkeypatch.setattr(controller, "_RIVALS", {"constant": endless, "slic": endless})
    tune.controller.arrangement.set_layout("methods")
    jobs = opened.context.jobs
    wait_until(lambda: len(jobs.titled()) == 2)
    jobs.cancel(jobs.titled()[-1].channel)
    assert not jobs.titled()


def test_a_moved_and_limited_starter_is_exported_as_it_is_previewed(opened, choose, run, tmp_path):
    tune = open_tune(opened)
    slider = tune.stage.model.slider
    slider.setValue(slider.minimum())
    settle(opened)
    assert tune.controller.adapted.result.k_map.max() == pytest.approx(1, rel=0.05)
    total = shown_labels(tune).max()
    opened.context.model.set_limits(RegionFilter(min_intensity=120))
    settle(opened)
    labels, image = shown_labels(tune), opened.state.image.path
    assert 0 < labels.max() < total and f"{labels.max()} objects" in tune.stage.panes.panes[0].caption
    choose(tmp_path / "model.json")
    opened.press("Ctrl+E")
    settle(opened)
    run("segment", image, "-o", "out", "--model", "model.json")
    assert np.array_equal(tifffile.imread(tmp_path / "out" / f"{image.stem}.labels.tif"), labels)
    assert np.array_equal(adaptive_segment(read_image(image), tmp_path / "model.json").labels, labels)

    opened.press("Ctrl+1")
    opened.judge_until_fitted()
    learned = opened.context.model.current
    assert learned.fit_at().shift == 0 and learned.keep.min_intensity == 120


def test_one_region_is_called_a_failure(opened):
    tune = open_tune(opened)
    assert not tune.stage.notice.isVisible()
    tune.stage.model.slider.setValue(tune.stage.model.slider.maximum())
    settle(opened)
    assert shown_labels(tune).max() == 1
    assert tune.stage.notice.isVisible() and "nothing was found" in tune.stage.notice.message.text()
