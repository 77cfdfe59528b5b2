import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image as Pillow
from skimage import data as samples

from segstudio.core import BandMapping, adaptive_segment, read_image, save_model, segment, starter_model
from segstudio.core.imaging.normalised import normalise
from segstudio.core.model.file import BEST_STARTER
from segstudio.core.pipeline.target_scale import segment_at_scale


@pytest.fixture
def photo(tmp_path):
    pixels = samples.astronaut()[:240, :320]
    Pillow.fromarray(pixels).save(tmp_path / "photo.png")
    return pixels


@pytest.fixture
def pile(tmp_path):
    """Enough images for a run to be caught midway, with the labels that each must get."""
    (tmp_path / "pile").mkdir()
    images = {f"{shift}": np.roll(samples.astronaut(), 9 * shift, axis=1)[:300] for shift in range(40)}
    for name, pixels in images.items():
        tifffile.imwrite(tmp_path / "pile" / f"{name}.tif", pixels)
    return {f"{name}.labels.tif": segment(pixels, 200) for name, pixels in images.items()}


@contextmanager
def started(folder, module, *arguments):
    with subprocess.Popen([sys.executable, "-m", module, *arguments], cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def check_outputs(folder, expected):
    assert {path.name for path in folder.iterdir()} == {*expected, ".segstudio-batch.jsonl"}
    for name, labels in expected.items():
        assert_array_equal(tifffile.imread(folder / name), labels)


def test_a_model_gives_the_labels_of_adaptive_segment(run, tmp_path, photo):
    model = starter_model("graph").shifted(-0.5)
    save_model(model, tmp_path / "model.json")
    done = run(
        "segment",
        "photo.png",
        "-o",
        "out",
        "--model",
        "model.json",
        "--working-size",
        200,
        "--format",
        "tif,kmap",
    )
    expected = adaptive_segment(photo, model, 200)
    assert sorted(done.stdout.split()) == ["out/photo.kmap.tif", "out/photo.labels.tif"]
    assert_array_equal(tifffile.imread(tmp_path / "out/photo.labels.tif"), expected.labels)
    assert_array_equal(tifffile.imread(tmp_path / "out/photo.kmap.tif"), expected.k_map)


def test_with_no_options_the_best_starter_is_used_and_named(run, tmp_path, photo):
    assert f"{BEST_STARTER} starter model" in run("segment", "photo.png", "-o", "out").stderr
    check_outputs(tmp_path / "out", {"photo.labels.tif": adaptive_segment(photo, starter_model()).labels})


def test_target_scale(run, tmp_path, photo):
    run("segment", "photo.png", "-o", "out", "--target-scale", 30)
    check_outputs(tmp_path / "out", {"photo.labels.tif": segment_at_scale(photo, 30).labels})


def test_a_target_scale_in_real_units_follows_each_image_s_pixel_size(run, tmp_path, photo):
    (tmp_path / "in").mkdir()
    for name, density in (("fine", 2), ("coarse", 1)):
        options = {"imagej": True, "resolution": (density, density), "metadata": {"unit": "um"}}
        tifffile.imwrite(tmp_path / "in" / f"{name}.tif", photo, **options)
    run("segment", "in", "-o", "out", "--target-scale", "16 µm")
    scales = {"fine.labels.tif": 32, "coarse.labels.tif": 16}
    check_outputs(tmp_path / "out", {name: segment_at_scale(photo, s).labels for name, s in scales.items()})
    done = run("score", "in/fine.tif", "out/fine.labels.tif", "--target-scale", "16um", "--json")
    assert json.loads(done.stdout)[0]["target_scale"] == pytest.approx(32)


def test_settings_bands_area_and_filter(run, tmp_path, photo):
    tifffile.imwrite(tmp_path / "deep.tif", photo * np.uint16(10))
    options = (
        "--k 80 --min-size 30 --bands 3,1 --weights 1,0.5 --range 0,2000 --area 10,20,200,150 --min-area 100"
    )
    run("segment", "deep.tif", "-o", "out", *options.split(), "--format", "NPY", "--format", "csv")
    image = read_image(tmp_path / "deep.tif", area=(10, 20, 200, 150))
    labels = segment(
        normalise(image, BandMapping(use=(2, 0), weights=(1, 0.5), range=(0, 2000))), 80, min_size=30
    )
    labels[np.bincount(labels.ravel())[labels] < 100] = 0
    assert_array_equal(np.load(tmp_path / "out/deep.labels.npy"), np.searchsorted(np.unique(labels), labels))


def test_a_bad_file_is_reported_and_the_rest_go_on(run, tmp_path, photo):
    (tmp_path / "cut.png").write_bytes((tmp_path / "photo.png").read_bytes()[:9000])
    done = run("segment", ".", "-o", "out", "--k", 100, fails=True)
    assert done.stderr.splitlines() == [
        "cut.png cannot be read: it is damaged or cut short.",
        "Segmented 1 file; 1 failed.",
    ]
    check_outputs(tmp_path / "out", {"photo.labels.tif": segment(photo, 100)})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--k 5 --target-scale 5", "Choose one"),
        ("--target-scale 5apples", "or a length such as 2.5km"),
        ("--target-scale 5km", "photo.png: The target scale 5km needs an image that states its pixel size"),
        ("--k -5", "greater than 0"),
        ("--k 5 --format jpeg", "no format 'jpeg'"),
        ("--k 5 --bands 4", "photo.png: Band 4"),
        ("--k 5 --area 1,2,3", "4 whole numbers"),
        ("--model photo.png", "photo.png"),
    ],
)
def test_bad_options_get_one_sentence_and_change_nothing(run, tmp_path, photo, options, cause):
    (sentence,) = run("segment", "photo.png", "-o", "out", *options.split(), fails=True).stderr.splitlines()
    assert cause in sentence
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_an_interrupted_run_resumes(run, tmp_path, pile, name):
    command, out = ["segment", "pile", "-o", "out", "--k", "200"], tmp_path / "out"
    with started(tmp_path, "segstudio", *command) as process:
        wait_for(lambda: any(out.glob("*.labels.tif")))
        process.send_signal(getattr(signal, name))
        assert process.wait() != 0
    assert "already done" in run(*command).stderr
    check_outputs(out, pile)


def test_a_cluster_writes_the_same_labels_though_a_worker_is_killed(tmp_path, pile):
    pytest.importorskip("distributed")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact, out = tmp_path / "scheduler.json", tmp_path / "out"
    with ExitStack() as processes:

        def start(*arguments):
            return processes.enter_context(started(tmp_path, *arguments))

        start("dask", "scheduler", *local, "--port", "0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        workers = [
            start("dask", "worker", address, *local, "--nthreads", "1", "--no-nanny") for _ in range(2)
        ]
        from distributed import Client

        with Client(address) as client:
            client.wait_for_workers(2)
            batch = start("segstudio", "segment", "pile", "-o", "out", "--k", "200", "--scheduler", address)
            wait_for(lambda: any(out.glob("*.labels.tif")))
            workers[0].kill()
            assert len(list(out.glob("*.labels.tif"))) < len(pile)
            assert batch.wait(120) == 0
            assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    check_outputs(out, pile)


def test_help_loads_nothing_heavy():
    probe = "import sys, segstudio.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "numpy", "scipy", "PySide6"} & set(loaded.split())


def test_merge_takes_a_small_minimum_size(run, tmp_path):
    specks = np.zeros((120, 160), np.uint8)
    specks[np.ix_(np.arange(120) % 30 // 3 == 5, np.arange(160) % 40 // 3 == 5)] = 255
    Pillow.fromarray(specks).save(tmp_path / "specks.png")
    run("segment", "specks.png", "-o", "out", "--segmenter", "merge", "--k", 1, "--min-size", 4)
    assert np.bincount(tifffile.imread(tmp_path / "out/specks.labels.tif").ravel())[1:].min() < 16
