import json

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

from benchmarks.driver import open_tune, settle, shown_labels, wait_until
from segstudio.core import read_image
from segstudio.core.batch import Recipe, run_batch
from segstudio.core.io.write.formats import FORMATS
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.metrics.score_info import SCORE_INFO, format_score
from segstudio.core.metrics.scores import score_all
from segstudio.ui.widgets.sentences import typeset


def cells(table):
    return [
        [table.item(row, column).text() for column in range(table.columnCount())]
        for row in range(table.rowCount())
    ]


def load(driver, choose, action, path):
    choose(path)
    driver.context.actions[action].trigger()
    settle(driver)


def test_other_maps_are_ranked_beside_ours_against_a_truth(opened, choose, tmp_path):
    tune = open_tune(opened)
    truth = np.indices((240, 320))[1] // 80
    for name, labels in (("truth", truth), ("perfect", 7 - truth), ("one", truth * 0)):
        np.save(tmp_path / f"{name}.npy", labels)
        load(opened, choose, "load_truth" if name == "truth" else "load_labels", tmp_path / f"{name}.npy")
    page = tune.scores
    ranking = cells(page.ranking)
    assert ranking[0] == ["1", "perfect.npy", "4", "1.000"] and ranking[-1] == [
        "–",
        "truth.npy",
        "4",
        "truth",
    ]
    assert {"Adaptive", "Constant k", "SLIC"} < {row[1] for row in ranking}

    image = read_image(opened.state.image.path)
    expected = score_all(image, shown_labels(tune), tune.controller.target.scale, [truth])
    assert dict(cells(page.scores)) == {
        typeset(SCORE_INFO[key].title): format_score(expected[key]) for key in SCORE_INFO
    }
    page.scores.setCurrentCell(0, 0)
    assert page.explanation.text().startswith(page.scores.item(0, 0).text())
    assert SCORE_INFO["f1"].explanation in page.explanation.text()

    page.rank_by.setCurrentIndex(page.rank_by.findText("Q₀"))
    page.rank_by.activated.emit(page.rank_by.currentIndex())
    assert cells(page.ranking)[-1] == ["–", "one.npy", "1", "undefined"]
    page.ranking.setCurrentCell(page.ranking.rowCount() - 1, 1)
    settle(opened)
    assert shown_labels(tune).max() == 1

    opened.press("PgDown")
    settle(opened)
    assert len(cells(page.ranking)) == 3 and shown_labels(tune).max() > 1


def test_a_map_of_the_wrong_size_is_refused(opened, choose, tmp_path):
    tune = open_tune(opened)
    np.save(tmp_path / "small.npy", np.ones((10, 20), int))
    load(opened, choose, "load_labels", tmp_path / "small.npy")
    assert "small.npy is 20×10 pixels, but the image is 320×240" in opened.problem
    assert len(cells(tune.scores.ranking)) == 3


@pytest.mark.parametrize("alpha", [255, 0])
def test_a_constant_or_empty_image_has_undefined_scores(driver, tmp_path, alpha):
    Image.new("RGBA", (160, 120), (9, 9, 9, alpha)).save(tmp_path / "flat.png")
    tune = open_tune(driver, tmp_path / "flat.png")
    assert "Qᵣ undefined" in tune.scale.adaptive.text()
    for key in "JTS":
        driver.press(key)
        settle(driver)
    assert {(row[0], row[3]) for row in cells(tune.scores.ranking)} == {("–", "undefined")}


def test_every_format_is_written_as_a_batch_writes_it(opened, export, tmp_path):
    open_tune(opened)
    image = opened.state.image.path
    run_batch([image], tmp_path / "batch", Recipe(model=opened.context.model.current, formats=tuple(FORMATS)))
    for name, (suffix, _) in FORMATS.items():
        ours, theirs = tmp_path / f"{image.stem}{suffix}", tmp_path / "batch" / f"{image.stem}{suffix}"
        export(name, ours)
        if name == "gpkg":  # It holds the time of writing.
            assert ours.stat().st_size == theirs.stat().st_size
        elif name == "zarr":
            assert np.array_equal(read_image(ours).pixels, read_image(theirs).pixels)
        else:
            assert ours.read_bytes() == theirs.read_bytes(), name


def test_the_result_that_is_showing_is_exported_with_its_filter(opened, export, tmp_path):
    tune = open_tune(opened)
    tune.controller.arrangement.show_first("slic")
    settle(opened)
    areas = np.bincount(shown_labels(tune).ravel())[1:]
    least = int(np.median(areas))
    opened.context.model.set_limits(RegionFilter(min_area=least))
    settle(opened)
    export("geojson", tmp_path / "a.geojson")
    assert len(json.loads((tmp_path / "a.geojson").read_text())["features"]) == np.sum(areas >= least)
    export("view", tmp_path / "view.png")
    assert Image.open(tmp_path / "view.png").size == tune.stage.panes.size().toTuple()

    source = opened.state.image.path
    before = source.read_bytes()
    export("png", source)
    assert opened.problem and source.read_bytes() == before
    dialog = export("kmap", tmp_path / "k.tif")
    assert "no k map" in dialog.problem.text() and not (tmp_path / "k.tif").exists()
    dialog.reject()


def frames(count):
    return [
        np.ascontiguousarray(skimage.data.astronaut()[::2, ::2][:120, 2 * at :][:, :192])
        for at in range(count)
    ]


def test_a_stack_is_scrubbed_with_the_labels_of_a_batch(driver, tmp_path):
    stack = np.array(frames(4))[..., 0].astype(np.uint16) * 9
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TYX"})
    tune = open_tune(driver, tmp_path / "stack.tif")
    run_batch([tmp_path / "stack.tif"], tmp_path / "out", Recipe(model=driver.context.model.current))
    tune.stage.frames.slider.setFocus()
    driver.press("Home", "Right", "Right", "Right")
    settle(driver)
    assert np.array_equal(shown_labels(tune), tifffile.imread(tmp_path / "out" / "stack.labels.tif")[3])
    assert driver.state.image.ref.frame == 3 and not tune.stage.frames.note.isVisible()


def test_a_video_played_from_its_start_has_the_labels_of_a_batch(driver, tmp_path, monkeypatch):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "clip.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", rate=10, width=192, height=120)
        for pixels in frames(30):
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        clip.mux(stream.encode())
    tune = open_tune(driver, tmp_path / "clip.mp4")
    run_batch([tmp_path / "clip.mp4"], tmp_path / "out", Recipe(model=driver.context.model.current))
    tune.stage.frames.slider.setValue(0)
    settle(driver)
    cold = tune.controller.adapted.result.tile_segmentations
    with monkeypatch.context() as patch:
        patch.setattr("segstudio.core.session.frames.open_source", None)  # The file is open already.
        driver.press("P")
        wait_until(lambda: not tune.controller.frames.playing)
        settle(driver)
    assert np.array_equal(shown_labels(tune), tifffile.imread(tmp_path / "out" / "clip.labels.tif")[29])
    assert tune.controller.adapted.result.tile_segmentations <= cold / 2
    assert not tune.stage.frames.note.isVisible()

    unsampled = min(set(range(30)) - {image.ref.frame for image in driver.state.images})
    tune.stage.frames.slider.setValue(unsampled)
    driver.press("T")
    settle(driver)
    assert tune.stage.frames.note.isVisible()
    driver.press("2")
    settle(driver)
    assert [record.tile.image.frame for record in driver.state.verdicts.records] == [unsampled]
    assert tune.controller.picture.subject.image.ref.name == f"clip.mp4, frame {unsampled}"
    assert tune.stage.frames.number.text() == f"Frame {unsampled} (0 to 29)"
