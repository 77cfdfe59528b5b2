"""Rasters that go block by block, with blocks made tiny. The oracle is the same file held in one block."""

import errno
import json

import numpy as np
import pyogrio.raw
import pytest
import rasterio
import skimage.data
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from segstudio.core import Recipe, adaptive_segment, read_image, run_batch, starter_model
from segstudio.core._support.progress import Cancelled, TimeLeft
from segstudio.core.batch import streaming, workshop
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.folders import image_digest
from segstudio.core.io.read.sources import limits
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.metrics.objects import count_objects
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.pipeline import strips
from segstudio.core.segmenters.merge.blocks import grid, sections
from segstudio.core.segmenters.registry import make_segmenter

PHOTO = skimage.data.astronaut()[:300, :420]
MERGE = make_segmenter("merge")
OBJECTS = make_segmenter("learned", has_background=True, confidence=0.5)


@pytest.fixture
def shrink(monkeypatch):
    def shrink():
        monkeypatch.setattr(grid, "BLOCK", 160)
        monkeypatch.setattr(streaming, "MOST_HELD", 1)
        monkeypatch.setattr(strips, "STRIP_PIXELS", 1)
        monkeypatch.setattr(strips, "_ROWS", 70)

    return shrink


def write_scene(path, pixels, **options):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    height, width, count = pixels.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=pixels.dtype, **place, **options
    ) as file:
        file.write(pixels.transpose(2, 0, 1))
    return path


@pytest.fixture
def scene(tmp_path):
    """Four 16-bit bands, darker towards the right, with a corner of no data."""
    pixels = (np.dstack([PHOTO, PHOTO[..., 0] // 2]) * np.linspace(30, 8, 420)[:, None] + 50).astype(
        np.uint16
    )
    pixels[:150, :130] = 0
    return write_scene(
        tmp_path / "scene.tif", pixels, nodata=0, tiled=True, blockxsize=64, blockysize=64, sparse_ok=True
    )


def run(path, name, recipe, **options):
    summary = run_batch([path], path.parent / name, recipe, **options)
    assert summary.failures == []
    return path.parent / name


def labels_in(folder):
    return tifffile.imread(folder / "scene.labels.tif").astype(np.int32)


@pytest.mark.parametrize(
    "segmenter",
    [
        MERGE,
        make_segmenter("merge", version=1, min_size=200),
        OBJECTS,
        *(make_segmenter("learned", zoom=zoom) for zoom in (0.5, 2)),
    ],
    ids=["merge", "version 1", "background", "reduced", "enlarged"],
)
def test_blocks_leave_no_trace_at_any_k(segmenter, monkeypatch):
    image = normalise(PHOTO)
    whole = segmenter.prepare(image)
    monkeypatch.setattr(grid, "BLOCK", 224)
    blocks = segmenter.prepare(image)
    for k in 1, 10, 100, 1000, 10_000:
        assert_array_equal(blocks.labels(k), whole.labels(k))


def test_a_graph_too_large_to_hold_is_merged_in_sections(monkeypatch):
    image = normalise(np.hstack([PHOTO, PHOTO[::-1]]))
    whole = MERGE.prepare(image)
    monkeypatch.setattr(grid, "BLOCK", 224)
    monkeypatch.setattr(sections, "MOST_REGIONS", len(whole.areas) // 5)
    parts = MERGE.prepare(image)
    for k in 1, 10, 100, 1000:
        assert count_objects(parts.labels(k), whole.labels(k)).f1 >= 0.99


def test_every_output_is_that_of_the_image_held_whole(scene, shrink):
    formats = ("tif", "npy", "zarr", "kmap", "csv", "gpkg", "geojson", "png", "mean")
    recipe = Recipe(k=20, segmenter=MERGE, formats=formats, keep=RegionFilter(min_area=60))
    held = run(scene, "held", recipe)
    shrink()
    streamed = run(scene, "streamed", recipe)
    labels = labels_in(held)
    assert labels.max() > 30
    assert sorted(each.name for each in streamed.iterdir()) == sorted(each.name for each in held.iterdir())
    for name in "labels.tif", "labels.npy", "kmap.tif", "labels.png", "mean.png":
        assert (streamed / f"scene.{name}").read_bytes() == (held / f"scene.{name}").read_bytes(), name
    assert_array_equal(zarr.open_group(streamed / "scene.labels.ome.zarr", mode="r")["0"], labels)
    tables = [np.loadtxt(each / "scene.regions.csv", delimiter=",", skiprows=1) for each in (held, streamed)]
    assert_allclose(*tables, rtol=1e-6, atol=1e-6)
    assert_array_equal(*(pyogrio.raw.read(each / "scene.regions.gpkg")[2] for each in (held, streamed)))
    assert run_batch([scene], streamed, recipe).skipped == [scene]
    again = run(scene, "streamed", recipe.model_copy(update={"k": 500}))
    assert_array_equal(zarr.open_group(again / "scene.labels.ome.zarr", mode="r")["0"], labels_in(again))


@pytest.mark.parametrize(
    "options",
    [
        {"k": 100, "segmenter": OBJECTS},
        {"k": 30, "segmenter": make_segmenter("learned", zoom=0.25)},
        {"k": 30, "segmenter": make_segmenter("merge", min_size=300)},
        {"k": 30, "segmenter": MERGE, "working_size": "210"},
        {"model": starter_model("merge")},
    ],
    ids=["background", "zoom", "smallest object", "working size", "starter"],
)
def test_streamed_labels_are_those_of_the_image_held_whole(scene, shrink, options):
    held = labels_in(run(scene, "held", Recipe(**options)))
    shrink()
    streamed = labels_in(run(scene, "streamed", Recipe(**options)))
    assert held.max() > 1
    assert count_objects(streamed, held).f1 >= 0.99 and (streamed == held).mean() > 0.99


def test_a_models_k_map_works_in_blocks(scene, shrink):
    model = starter_model("merge")
    fit = model.fit_at().model_copy(update={"coefficients": {"log_k": 1, "uw": 3}, "thresholds": (3, 7)})
    model = model.model_copy(update={"fits": {model.default_size: fit}})
    held = adaptive_segment(read_image(scene), model)
    assert held.k_map.max() > 1.3 * held.k_map.min()
    shrink()
    streamed = run(scene, "streamed", Recipe(model=model, formats=("tif", "kmap")))
    assert_allclose(tifffile.imread(streamed / "scene.kmap.tif"), held.k_values(), rtol=0.05)
    assert count_objects(labels_in(streamed), held.labels).f1 >= 0.99


@pytest.mark.parametrize("segmenter", ["merge", "graph"])
def test_an_area_gives_the_labels_of_the_cropped_file(scene, shrink, segmenter):
    area, recipe = Rect(151, 37, 230, 201), Recipe(k=50, segmenter=make_segmenter(segmenter))
    (scene.parent / "crop").mkdir()
    cropped = write_scene(scene.parent / "crop" / "scene.tif", read_image(scene).pixels[area.slices])
    wanted = np.zeros(PHOTO.shape[:2], np.int32)
    wanted[area.slices] = labels_in(run(cropped, "out", recipe))
    shrink()
    assert_array_equal(labels_in(run(scene, "out", recipe.model_copy(update={"area": area}))), wanted)


@pytest.mark.parametrize("size", ["native", "210"])
def test_blocks_outside_a_mask_are_not_worked_on(scene, shrink, monkeypatch, size):
    inside = np.zeros(PHOTO.shape[:2], bool)
    inside[3:40, 300:417] = inside[260:295, 5:60] = True
    tifffile.imwrite(mask := scene.with_name("mask.tif"), inside.astype(np.uint8))
    shrink()
    monkeypatch.setattr(grid, "BLOCK", 160 if size == "native" else 96)
    worked = counted_blocks(monkeypatch)
    labels = labels_in(run(scene, "out", Recipe(k=20, segmenter=MERGE, mask=mask, working_size=size)))
    assert_array_equal(labels > 0, inside)
    assert len(worked) == 2


def test_a_correction_across_blocks_and_strips_is_one_object_that_no_limit_drops(scene, shrink):
    drawn = Example.of(
        ImageRef(image_digest(scene)),
        Rect(200, 60, 90, 110),
        np.ones((110, 90), int),
        kind=ExampleKind.CORRECTION,
    )
    recipe = Recipe(k=20, segmenter=MERGE, keep=RegionFilter(max_area=2000))
    held = labels_in(run(scene, "held", recipe, corrections=[drawn]))
    shrink()
    streamed = labels_in(run(scene, "streamed", recipe, corrections=[drawn]))
    assert_array_equal(streamed, held)
    assert streamed[100, 250] and np.count_nonzero(streamed == streamed[100, 250]) == 90 * 110
    assert run_batch([scene], scene.parent / "streamed", recipe).segmented == [scene]


def test_one_object_in_a_block_that_the_sample_misses_keeps_an_image_from_being_blank(monkeypatch):
    pixels = np.full((300, 300), 100, np.uint8)
    for name, value in ("SAMPLED_WHOLE", 1), ("_PATCH", 32), ("_PATCHES", 2), ("BLOCK", 160):
        monkeypatch.setattr(grid, name, value)
    segmenter = make_segmenter("learned")
    assert not segmenter.prepare(normalise(pixels)).labels(100).any()
    pixels[270:295, 270:295] = 250
    assert segmenter.prepare(normalise(pixels)).labels(100).any()


def counted_blocks(monkeypatch, failing=0, error=None):
    worked, keep = [], workshop._keep

    def counting(work, start, rect):
        if len(worked) >= failing > 0:
            raise error
        worked.append(rect)
        keep(work, start, rect)

    monkeypatch.setattr(workshop, "_keep", counting)
    return worked


def test_an_interrupted_raster_resumes_with_the_blocks_that_are_left(scene, shrink, monkeypatch):
    shrink()
    recipe, folder = Recipe(k=20, segmenter=MERGE), scene.parent / "out"
    with monkeypatch.context() as patched, pytest.raises(Cancelled):
        first = counted_blocks(patched, 3, Cancelled())
        run_batch([scene], folder, recipe)
    assert all(each.name.startswith(".") for each in folder.iterdir())
    next(folder.rglob("*.npz")).write_bytes(b"cut short")
    second = counted_blocks(monkeypatch)
    resumed = labels_in(run(scene, "out", recipe))
    assert len(set(first) & set(second)) == 1
    assert not list(folder.glob(".segstudio-blocks*"))
    assert_array_equal(resumed, labels_in(run(scene, "fresh", recipe)))


def test_a_full_disk_half_way_gives_one_sentence_and_leaves_nothing(scene, shrink, monkeypatch):
    shrink()
    counted_blocks(monkeypatch, 3, OSError(errno.ENOSPC, "No space left on device"))
    summary = run_batch([scene], scene.parent / "out", Recipe(k=20, segmenter=MERGE))
    assert summary.failures == [f"The outputs of {scene} cannot be written: No space left on device."]
    assert not (scene.parent / "out").exists()


@pytest.mark.parametrize("name", ["graph", "edges", "slic"])
def test_the_ways_out_of_a_refusal_work(scene, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_PIXELS", 125_000)
    monkeypatch.setattr("segstudio.core.pipeline.scene._SURVEYED_WHOLE", 1)
    monkeypatch.setattr(strips, "_ENLARGED_AT_ONCE", 150)
    monkeypatch.setattr(streaming, "MOST_HELD", 1)
    recipe = Recipe(k=50, segmenter=make_segmenter(name), formats=("tif", "csv"))
    [failure] = run_batch([scene], scene.parent / "out", recipe).failures
    assert "merge segmenter" in failure and "working size" in failure
    monkeypatch.setattr(strips, "STRIP_PIXELS", 1)
    monkeypatch.setattr(strips, "_ROWS", 70)
    folder = run(scene, "out", Recipe(**dict(recipe) | {"working_size": "200"}))
    areas = np.loadtxt(folder / "scene.regions.csv", delimiter=",", skiprows=1, usecols=1)
    assert_array_equal(areas, np.bincount(labels_in(folder).ravel())[1:])
    assert areas.sum() == 300 * 420 - 150 * 130


def test_labels_of_a_map_are_a_cloud_optimised_geotiff(tmp_path, shrink):
    scene = write_scene(tmp_path / "scene.tif", np.tile(PHOTO, (2, 3, 1)))
    shrink()
    folder = run(
        scene, "out", Recipe(k=20, segmenter=MERGE, area=Rect(701, 251, 120, 100), formats=("tif", "zarr"))
    )
    labels, store = labels_in(folder), folder / "scene.labels.ome.zarr"
    with rasterio.open(folder / "scene.labels.tif") as written, rasterio.open(scene) as source:
        assert written.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (written.crs, written.transform, written.overviews(1)) == (
            source.crs,
            source.transform,
            [2, 4],
        )
        assert_array_equal(written.read(1), labels)
        assert_array_equal(written.read(1, out_shape=(150, 315)), labels[::4, ::4])
    with tifffile.TiffFile(folder / "scene.labels.tif") as tiff:
        starts = [page.dataoffsets[0] for page in tiff.pages]
        assert starts == sorted(starts, reverse=True) and starts[-1] > tiff.pages[-1].offset
    assert_array_equal(zarr.open_group(store, mode="r")["2"], labels[::4, ::4])
    [levels] = json.loads((store / ".zattrs").read_text())["multiscales"]
    assert levels["datasets"][2]["coordinateTransformations"][0]["scale"] == pytest.approx([40, 40], rel=0.01)
    assert_array_equal(read_image(store).pixels[..., 0], labels)


def test_a_cluster_shares_one_rasters_blocks_and_survives_losing_a_worker(scene, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(grid, "BLOCK", 160)  # Small enough to hold, and shared out all the same.
    recipe = Recipe(k=20, segmenter=MERGE)
    local = labels_in(run(scene, "local", recipe))
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        workers = list(cluster.workers.values())

        def lose_one(done, total):
            if 0 < done < total and len(workers) == 2:
                cluster.sync(workers.pop().close, executor_wait=False)

        spread = labels_in(
            run(scene, "spread", recipe, progress=lose_one, scheduler=cluster.scheduler_address)
        )
        assert len(workers) == 1 and workers[0].state.executed_count > 2
    assert_array_equal(spread, local)


def test_the_time_left_ignores_what_an_earlier_run_did():
    times = iter([0, 1, 11, 21])
    left = TimeLeft(lambda: next(times))
    assert [left(done, 1000) for done in (0, 400, 410, 420)] == [
        "",
        "",
        "about 10 min left",
        "about 10 min left",
    ]
