import csv
import json
import threading

import numpy as np
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from skimage import data as samples
from sklearn.metrics import adjusted_rand_score

from segstudio.core import Recipe, SegstudioError, read_frames, read_image, run_batch, segment, starter_model
from segstudio.core._support.progress import Cancelled
from segstudio.core.batch.job import MemoryBudget
from segstudio.core.io.read import windows
from segstudio.core.io.read.sources import limits
from segstudio.core.pipeline.adaptive import adapt
from segstudio.core.pipeline.prepared import PreparedImage


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def save(tmp_path, photo):
    """Save a different picture under each name."""

    def save_all(*names):
        for shift, name in enumerate(names):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Pillow.fromarray(np.roll(photo, 7 * shift + len(name), axis=1)).save(tmp_path / name)
        return [tmp_path / name for name in names]

    return save_all


def visible(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def test_inputs_with_one_stem_never_share_an_output(tmp_path, save, out):
    first = save("in/a.png", "in/a.jpg", "in/b.png", "in/B.bmp", "in/sub/a.png", "x/c.png", "y/c.png")
    summary = run_batch([tmp_path / "in", *first[-2:]], out, Recipe(k=100))
    later = run_batch([save("z/sub/a.png", "z/x/c.png")[1], tmp_path / "z"], out, Recipe(k=100))
    written = dict(zip(summary.segmented + later.segmented, summary.written + later.written, strict=True))
    assert len({str(path).lower() for path in written.values()}) == 9
    assert {"a.png.labels.tif", "sub/a.labels.tif", "x_c.labels.tif"} < set(visible(out))
    for source, output in written.items():
        assert_array_equal(tifffile.imread(output), segment(read_image(source), 100))
    assert run_batch(first[:1], out, Recipe(k=100)).skipped == first[:1]


def test_only_what_is_up_to_date_counts_as_done(tmp_path, save, out, photo):
    images, model = save("a.png", "b.png", "c.png", "d.png"), starter_model("graph")
    assert len(run_batch(images, out, Recipe(k=100)).segmented) == 4
    Pillow.fromarray(photo).save(images[0])
    (out / "b.labels.tif").write_bytes(b"II*\0")
    (out / "c.labels.tif").unlink()
    assert run_batch(images, out, Recipe(k=100), overwrite=True).skipped == images[3:]
    Pillow.fromarray(photo).save(mask := tmp_path / "mask.png")
    recipes = [
        Recipe(k=101),
        Recipe(k=101, segmenter={"name": "graph", "min_size": 9}),
        Recipe(model=model),
        Recipe(model=model.shifted(0.1)),
        Recipe(k=100, working_size=40),
        Recipe(k=100, mask=mask),
    ]
    for recipe in recipes:
        assert [len(run_batch(images, out, recipe).skipped) for _ in range(2)] == [0, 4]
    Pillow.fromarray(photo // 2).save(mask)
    assert not run_batch(images, out, recipes[-1]).skipped


def test_cancelling_leaves_only_whole_outputs(save, out):
    images = save(*(f"{number}.png" for number in range(12)))

    def cancel(done, total):
        if done >= 3:
            raise Cancelled

    recipe, steps = Recipe(k=100, formats=("tif", "npy")), []
    with pytest.raises(Cancelled):
        run_batch(images, out, recipe, cancel)
    assert len(list(out.iterdir())) == 2 * 3 + 1
    summary = run_batch(images, out, recipe, lambda *step: steps.append(step))
    assert (len(summary.skipped), len(summary.segmented), steps[-1]) == (3, 9, (12, 12))


def test_nothing_of_the_users_is_overwritten(tmp_path, save):
    image, truth = save("a.png", "a.labels.tif")
    before = truth.read_bytes()
    for paths, cause in (([image], "not on record"), ([image, truth], "is an input")):
        assert cause in run_batch(paths, tmp_path, Recipe(k=100)).failures[0]
    assert truth.read_bytes() == before
    with pytest.raises(SegstudioError, match="need a folder"):
        run_batch([image], truth, Recipe(k=100))


def test_each_image_takes_its_own_mask(tmp_path, save, out, photo):
    save("in/a.png", "in/b.png")
    (tmp_path / "in/roi").mkdir()
    Pillow.fromarray(photo[..., 0] > 100).save(tmp_path / "in/roi/a.png")
    summary = run_batch([tmp_path / "in"], out, Recipe(k=100, mask=tmp_path / "in/roi"))
    assert_array_equal(tifffile.imread(out / "a.labels.tif") > 0, photo[..., 0] > 100)
    assert len(summary.failures) == 1 and "no mask for" in summary.failures[0]


def test_a_stack_gives_stacks(tmp_path, out, photo):
    tifffile.imwrite(
        tmp_path / "z.tif", np.moveaxis(photo, 2, 0) * np.uint16(9), imagej=True, metadata={"axes": "ZYX"}
    )
    run_batch([tmp_path / "z.tif"], out, Recipe(k=100, formats=("tif", "npy", "csv", "png")))
    expected = np.array([segment(frame, 100) for frame in read_frames(tmp_path / "z.tif")])
    assert_array_equal(tifffile.imread(out / "z.labels.tif"), expected)
    assert_array_equal(np.load(out / "z.labels.npy"), expected)
    assert_array_equal(Pillow.open(out / "z.frames/2.labels.png"), expected[2])
    frames = [int(row["frame"]) for row in csv.DictReader((out / "z.regions.csv").read_text().splitlines())]
    assert_array_equal(np.bincount(frames), expected.max(axis=(1, 2)))


def test_each_video_frame_starts_from_the_last(write_video, out):
    scene = samples.astronaut()
    path, model = (
        write_video("a.mp4", [scene[:128, x : x + 320].copy() for x in range(4)]),
        starter_model("graph"),
    )
    run_batch([path], out, Recipe(model=model))
    previous = None
    for frame, labels in zip(read_frames(path), tifffile.imread(out / "a.labels.tif"), strict=True):
        previous = adapt(PreparedImage(frame, model.setup, model.default_size), model, previous)
        assert_array_equal(labels, previous.labels)


def test_a_raster_too_large_to_hold(write_raster, out, monkeypatch):
    regions = np.kron(np.arange(1, 13).reshape(3, 4), np.ones((100, 100), int))
    regions[:33, :57] = 0
    path = write_raster("a.tif", (regions * 300).astype(np.uint16), nodata=0, tiled=True)
    monkeypatch.setattr(limits, "MAX_PIXELS", 20_000)
    monkeypatch.setattr(windows, "STRIP_ROWS", 64)
    for name in "strips.STRIP_PIXELS", "scene._SURVEYED_WHOLE":
        monkeypatch.setattr(f"segstudio.core.pipeline.{name}", 1)
    monkeypatch.setattr("segstudio.core.pipeline.strips._ROWS", 10)
    settings = {"k": 50, "segmenter": {"name": "graph", "sigma": 0}}
    assert "working size" in run_batch([path], out, Recipe(**settings)).failures[0]

    summary = run_batch([path], out, Recipe(**settings, working_size="40m", formats=("tif", "geojson")))
    assert not summary.failures and not summary.warnings
    with rasterio.open(path) as source, rasterio.open(out / "a.labels.tif") as written:
        assert (written.transform, written.crs) == (source.transform, source.crs)
        assert_array_equal(written.read(1), regions)
    last = json.loads((out / "a.regions.geojson").read_text())["features"][-1]["properties"]
    assert (last["area_m2"], last["mean_1"], last["x_map"]) == (1e6, 3600, 503_500)

    run_batch([path], out, Recipe(**settings, area=(150, 170, 120, 90)))
    labels = tifffile.imread(out / "a.labels.tif")
    assert np.count_nonzero(labels) == 120 * 90
    assert adjusted_rand_score(labels[170:260, 150:270].ravel(), regions[170:260, 150:270].ravel()) == 1


def test_jobs_wait_for_room_in_the_memory_budget():
    budget, entered = MemoryBudget(100), threading.Event()

    def large_job():
        with budget.reserve(500):
            entered.set()

    thread = threading.Thread(target=large_job)
    with budget.reserve(60), budget.reserve(40):
        thread.start()
        assert not entered.wait(0.05)
    thread.join()
    assert entered.is_set()
