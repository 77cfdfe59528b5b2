"""What a batch may replace, and that its folder stays consistent from run to run."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow

from segstudio.core import Recipe, SegstudioError, run_batch, save_model, starter_model
from segstudio.core._support.progress import Cancelled
from segstudio.core.io.write.region_table import RegionFilter

SHARP = {"segmenter": {"name": "graph", "sigma": 0}}
PLAIN = Recipe(k=50, **SHARP)
BOTH = Recipe(k=50, formats=("tif", "csv"), **SHARP)
BRIGHT = Recipe(k=50, keep={"min_intensity": 100}, **SHARP)
OUT, COUNTS, JOURNAL = Path("out"), Path("out/object-counts.csv"), Path("out/.segstudio-batch.jsonl")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def squares(name, count):
    """Bright squares on a dark ground: one region more than `count`."""
    pixels = np.full((60, 200), 20, np.uint8)
    for index in range(count):
        pixels[20:40, 10 + 30 * index : 30 + 30 * index] = 200
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Pillow.fromarray(pixels).save(name)
    return name


def contents():
    return {path.name: path.read_bytes() for path in OUT.glob("[!.]*")}


def regions():
    return {
        path.name.removesuffix(".labels.tif"): tifffile.imread(path).max()
        for path in OUT.glob("*.labels.tif")
    }


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def counts():
    return {row["image"]: int(row["objects"]) for row in rows(COUNTS)}


def as_released():
    """Leave only what 0.2.0 recorded, whose fingerprints match none of today's."""
    lines = [line for line in map(json.loads, JOURNAL.read_text().strip().splitlines()) if "stem" in line]
    old = [{key: line[key] for key in ("source", "stem", "outputs", "counts")} for line in lines]
    JOURNAL.write_text("".join("\n" + json.dumps(line | {"fingerprint": "0"}) for line in old))
    (OUT / "all-objects.csv").unlink(missing_ok=True)


def test_a_moved_image_keeps_its_outputs_and_a_namesake_gets_others():
    run_batch(squares("monday/a.png", 2), OUT, PLAIN)
    Path("monday").rename("archive")
    run_batch(squares("tuesday/a.png", 3), OUT, PLAIN)
    assert run_batch("archive", OUT, PLAIN).skipped == [Path("archive/a.png")]
    run_batch(squares("monday/a.png", 4), OUT, PLAIN)
    assert regions()["a"] == 3
    assert sorted(tifffile.imread(path).max() for path in OUT.glob("*.tif")) == [3, 4, 5]


@pytest.mark.parametrize("name", ["a.labels.tif", "a.regions.csv"])
@pytest.mark.parametrize("was_output", [False, True])
def test_a_changed_or_foreign_file_is_replaced_only_on_request(name, was_output):
    OUT.mkdir()
    if was_output:
        run_batch(squares("a.png", 1), OUT, BOTH)
    (OUT / name).write_text("my own work")
    before, images = contents(), [squares("a.png", 2), squares("b.png", 3)]
    (failure,) = run_batch(images, OUT, BOTH).failures
    assert name in failure
    before.pop("all-objects.csv", None)
    assert {key: value for key, value in contents().items() if key.startswith("a.")} == before
    assert not run_batch(images, OUT, BOTH, overwrite=True).failures
    assert regions() == {"a": 3, "b": 4}
    assert len(rows(OUT / "a.regions.csv")) == 3


def test_without_its_record_a_file_is_replaced_only_by_its_equal():
    run_batch(squares("a.png", 2), OUT, BRIGHT)
    JOURNAL.unlink()
    assert run_batch("a.png", OUT, PLAIN).failures
    assert not run_batch("a.png", OUT, BRIGHT).failures


def test_an_image_s_outputs_are_renewed_together():
    run_batch(squares("a.png", 2), OUT, BOTH)
    assert run_batch("a.png", OUT, PLAIN).skipped
    run_batch("a.png", OUT, BRIGHT)
    assert regions()["a"] == len(rows(OUT / "a.regions.csv")) == 2
    (OUT / "a.regions.csv").unlink()
    assert run_batch("a.png", OUT, BRIGHT).skipped


def test_frames_that_a_stack_has_lost_leave_no_outputs():
    for count in (3, 2):
        tifffile.imwrite("z.tif", np.zeros((count, 30, 30), np.uint8), imagej=True, metadata={"axes": "ZYX"})
        run_batch("z.tif", OUT, Recipe(k=50, formats=("png",)))
        assert len(list(OUT.glob("z.frames/*"))) == count


@pytest.mark.parametrize("call", ["rename", "replace"])
def test_when_one_output_cannot_be_replaced_all_stay(monkeypatch, call):
    run_batch(squares("a.png", 2), OUT, BRIGHT.model_copy(update={"formats": ("csv", "tif")}))
    before, move, replace = contents(), shutil.move, Path.replace

    def locked(act, side):
        def refuse(*paths):
            if Path(paths[side]).name == "a.labels.tif":
                raise PermissionError(13, "In use")
            return act(*paths)

        return refuse

    with monkeypatch.context() as patch:
        if call == "rename":
            patch.setattr(shutil, "move", locked(move, 0))
        else:
            patch.setattr(Path, "replace", locked(replace, 1))
        assert "In use" in run_batch(squares("a.png", 3), OUT, BRIGHT).failures[0]
    assert contents() == before
    assert not run_batch("a.png", OUT, BRIGHT).failures
    assert counts() == {"a": 3}


def test_the_counts_follow_the_whole_folder():
    run_batch(squares("a.png", 2), OUT, BRIGHT)
    assert run_batch(squares("b.png", 3), OUT, BRIGHT).objects == 3
    assert run_batch(squares("c.png", 4), OUT, PLAIN).objects is None
    assert counts() == {"a": 2, "b": 3}
    run_batch("a.png", OUT, PLAIN)
    assert counts() == {"b": 3}
    run_batch("b.png", OUT, PLAIN)
    assert not COUNTS.exists()


def test_the_counts_follow_an_interrupted_run():
    def cancel(done, total):
        if done and regions()["a"] == 4:
            raise Cancelled

    run_batch(squares("a.png", 2), OUT, BRIGHT)
    with pytest.raises(Cancelled):
        run_batch(squares("a.png", 4), OUT, BRIGHT, cancel)
    assert counts() == {"a": 4}


def test_edited_counts_stop_only_a_run_that_would_change_them():
    run_batch([squares("a.png", 2), squares("b.png", 3)], OUT, BRIGHT)
    COUNTS.write_bytes(COUNTS.read_bytes().replace(b"b,0,3\n", b""))
    before = contents()
    for recipe in (BRIGHT, PLAIN):
        with pytest.raises(SegstudioError, match=r"object-counts\.csv was changed"):
            run_batch(squares("a.png", 1), OUT, recipe)
    assert contents() == before
    assert not run_batch(squares("c.png", 1), OUT, PLAIN).failures
    run_batch("a.png", OUT, BRIGHT, overwrite=True)
    assert counts() == {"a": 1, "b": 3}


def test_a_folder_of_the_released_version_is_continued():
    run_batch([squares("a.png", 2), squares("b.png", 3)], OUT, BRIGHT)
    run_batch([squares("c.png", 4), squares("d.png", 1)], OUT, BOTH)
    as_released()
    (OUT / "d.labels.tif").write_text("corrected")
    summary = run_batch([squares("b.png", 5), "c.png", "d.png"], OUT, BRIGHT)
    assert [("d.labels.tif was changed" in failure) for failure in summary.failures] == [True]
    assert counts() == {"a": 2, "b": 5, "c": 4}
    assert len(rows(OUT / "c.regions.csv")) == 4


def test_one_region_is_told_but_one_object_is_not():
    images = [squares("blank.png", 0), squares("single.png", 1)]
    for _ in range(2):
        assert "1 came out as only one region (blank.png)" in str(run_batch(images, OUT, BRIGHT))


def test_a_model_s_limits_apply_and_each_can_be_replaced():
    keep = RegionFilter(min_intensity=100, min_area=1000)
    save_model(starter_model("graph").keeping(keep), "model.json")
    assert run_batch(squares("a.png", 3), OUT, Recipe(model="model.json")).objects == 0
    assert run_batch("a.png", OUT, Recipe(model="model.json", keep={"min_area": 200})).objects == 3
    with pytest.raises(SegstudioError, match="must not exceed"):
        Recipe(model="model.json", keep={"max_area": 200})


def test_a_later_run_shares_the_intensity_range_of_the_first(rng):
    scene = np.asarray(Pillow.open(squares("a.png", 3))) * 8.0
    for name, pixels in (("a", scene), ("b", scene[::-1]), ("dim", scene / 2 + 80)):
        tifffile.imwrite(f"{name}.tif", rng.normal(pixels, 3).astype(np.uint16))
    recipe = Recipe(k=300, formats=("mean",))
    run_batch(["a.tif", "b.tif"], OUT, recipe)
    for folder in (OUT, "alone"):
        run_batch("dim.tif", folder, recipe)
    shared, alone = (np.asarray(Pillow.open(f"{place}/dim.mean.png")).max() for place in (OUT, "alone"))
    assert shared / alone == pytest.approx(0.5, abs=0.1)


def test_no_folder_is_made_for_its_owner_alone(monkeypatch):
    """On Windows, mode 0o700 gives an access list that files keep when they are moved out."""
    modes, mkdir = [], os.mkdir
    squares("a.png", 1)
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: (modes.append(mode), mkdir(path, mode)))
    run_batch("a.png", OUT, PLAIN)
    assert set(modes) == {0o777}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "choose one"),
        ({"k": -1}, "k: input should be greater than 0"),
        ({"k": float("nan")}, "k: "),
        ({"target_scale": -3}, "target_scale"),
        ({"model": 3}, "model"),
        ({"model": "absent.json"}, "absent.json"),
        ({"k": 5, "segmenter": "best"}, "segmenter"),
        ({"k": 5, "parameters": {"speed": 1}}, "speed"),
        ({"k": 5, "bands": {"use": [-1]}}, "bands"),
        ({"k": 5, "working_size": "big"}, "working size"),
        ({"k": 5, "formats": ()}, "formats"),
        ({"k": 5, "mask": 3}, "mask"),
        ({"k": 5, "area": (1, 2)}, "area"),
        ({"k": 5, "keep": {"min_area": -1}}, "min_area"),
        ({"k": 5, "colour": "red"}, "colour"),
    ],
)
def test_a_bad_recipe_gets_one_sentence(fields, cause):
    with pytest.raises(SegstudioError, match=cause) as caught:
        Recipe(**fields)
    assert "\n" not in str(caught.value)
