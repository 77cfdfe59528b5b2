import json

import numpy as np
import pytest
from PIL import Image

from segstudio.core.learning.training import train
from segstudio.core.metrics.supervised import compare_with_truth
from segstudio.core.model.verdicts import Origin
from segstudio.core.pipeline.adaptive import adaptive_segment
from segstudio.core.pipeline.segmentation import sweep
from segstudio.core.project import Project


def patchwork(seed):
    rng = np.random.default_rng(seed)
    truth = np.arange(48, dtype=np.uint8).reshape(4, 12).repeat(30, axis=0).repeat(27, axis=1)
    pixels = rng.uniform(100, 140, (48, 3))[truth] + rng.normal(0, 4, (*truth.shape, 3))
    return pixels.astype(np.uint8), truth


@pytest.fixture
def folders(tmp_path):
    for folder in ("images", "truth"):
        (tmp_path / folder).mkdir()
    for seed in range(3):
        for folder, array in zip(("images", "truth"), patchwork(seed), strict=True):
            Image.fromarray(array).save(tmp_path / folder / f"{seed}.png")
    return tmp_path


def test_teaching_gives_a_model_that_finds_the_true_regions(run, folders):
    (folders / "truth" / "2.png").unlink()
    for _ in range(2):
        done = run("teach", "images", "--truth", "truth", "-o", "p.segstudio", "--segmenter", "graph")
    assert "132 verdicts" in done.stdout
    assert "2.png has no ground truth" in done.stderr
    with Project(folders / "p.segstudio") as project:
        assert len(project.records) == 132
        assert {(r.origin, r.observer) for r in project.records} == {
            (Origin.DERIVED, "derived from ground truth")
        }
        model = train(project.records, project.settings.setup)
    pixels, truth = patchwork(9)
    best = max(compare_with_truth(step.labels, [truth]).covering for step in sweep(pixels, min_size=50))
    assert compare_with_truth(adaptive_segment(pixels, model).labels, [truth]).covering > 0.9 * best


def test_a_cellpose_folder_of_clean_cells_teaches_merge_to_find_them(run, tmp_path):
    y, x = np.mgrid[:120, :160]
    cells = ((y // 40 * 4 + x // 40 + 1) * (np.hypot(y % 40 - 19, x % 40 - 19) < 10)).astype(np.uint8)
    pixels = (50 + 120 * (cells > 0) + np.random.default_rng(0).normal(0, 5, cells.shape)).astype(np.uint8)
    (tmp_path / "plate").mkdir()
    Image.fromarray(pixels).save(tmp_path / "plate/a_img.tif")
    Image.fromarray(cells).save(tmp_path / "plate/a_masks.tif")
    (tmp_path / "plate/b.czi").write_text("?")
    done = run("teach", "plate", "--truth", "plate", "-o", "p.segstudio", "--segmenter", "merge")
    assert "b.czi" in done.stderr
    with Project(tmp_path / "p.segstudio") as project:
        model = train(project.records, project.settings.setup)
    assert model.setup.segmenter.name == "merge"
    assert compare_with_truth(adaptive_segment(pixels, model).labels, [cells]).object_covering > 0.85


def test_a_user_says_what_0_is(run, folders):
    command = "score", "images/0.png", "truth/0.png", "--truth", "truth", "--json"
    assert json.loads(run(*command).stdout)[0]["object_covering"] == 1
    assert json.loads(run(*command, "--zero", "region").stdout)[0]["object_covering"] is None


@pytest.mark.parametrize(
    ("truth_shape", "options", "cause"),
    [
        ((10, 10), [], "10×10 pixels"),
        ((120, 324), ["--segmenter", "merge"], "one true region"),
        ((120, 324), ["--segmenter", "learned", "--detail", "2"], "leave out --detail"),
        ((120, 324), ["--zero", "unknown"], "every pixel unknown"),
        ((120, 324), ["--segmenter", "other"], "no segmenter"),
        ((120, 324), ["--truth", "nowhere"], "not a folder"),
    ],
)
def test_a_failure_leaves_no_project(run, folders, truth_shape, options, cause):
    for path in (folders / "truth").iterdir():
        Image.fromarray(np.zeros(truth_shape, np.uint8)).save(path)
    done = run("teach", "images", "--truth", "truth", "-o", "p.segstudio", *options, fails=True)
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert not (folders / "p.segstudio").exists()


def test_a_project_keeps_its_kind_of_teaching(run, folders):
    def teach(name, *options):
        run("teach", "images/0.png", "--truth", "truth", "-o", name, *options)
        with Project(folders / name) as project:
            return bool(project.records), [tuple(example.rect) for example in project.examples]

    assert teach("new.segstudio") == (False, [(0, 0, 324, 120)])
    assert teach("new.segstudio", "--area", "5,6,70,80") == (False, [(5, 6, 70, 80)])
    Project.create(folders / "old.segstudio").close()
    assert teach("old.segstudio") == (True, [])
