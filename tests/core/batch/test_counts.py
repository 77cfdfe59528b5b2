import csv

import numpy as np
import pytest
import tifffile

from segstudio.core import Recipe, run_batch
from segstudio.core.io.write.region_table import RegionFilter

COUNTING = Recipe(k=300, segmenter={"name": "graph", "sigma": 0}, keep=RegionFilter(min_intensity=1000))


def squares(count):
    frame = np.full((40, 160), 100, np.uint16)
    for number in range(count):
        frame[10:30, 10 + 40 * number : 30 + 40 * number] = 3000
    return frame


@pytest.fixture
def cells(tmp_path):
    folder = tmp_path / "cells"
    folder.mkdir()
    tifffile.imwrite(folder / "=well.tif", squares(3))
    tifffile.imwrite(
        folder / "time.tif", np.stack([squares(2), squares(0)]), imagej=True, metadata={"axes": "TYX"}
    )
    return folder


def table(folder):
    return list(csv.reader((folder / "object-counts.csv").read_text("utf-8-sig").splitlines()))[1:]


def test_objects_are_counted_by_frame_also_on_resuming(cells, tmp_path):
    (cells / "broken.png").write_bytes(b"no picture")
    for _ in range(2):
        summary = run_batch([cells], tmp_path / "out", COUNTING)
        assert table(tmp_path / "out") == [["'=well", "0", "3"], ["time", "0", "2"], ["time", "1", "0"]]
        assert "5 objects" in str(summary)
    assert len(summary.skipped) == 2


def test_the_table_goes_when_every_image_is_segmented_without_limits(cells, tmp_path):
    for recipe in (COUNTING, COUNTING.model_copy(update={"keep": RegionFilter()})):
        run_batch([cells], tmp_path / "out", recipe)
        assert (tmp_path / "out" / "object-counts.csv").exists() == (recipe is COUNTING)


def test_a_users_own_table_is_kept(cells):
    (cells / "object-counts.csv").write_text("by eye\n")
    (failure,) = run_batch([cells], cells, COUNTING).failures
    assert "not on record" in failure and (cells / "object-counts.csv").read_text() == "by eye\n"


def test_no_temporary_file_ever_lies_among_the_outputs(cells, tmp_path, monkeypatch):
    out, seen = tmp_path / "out", []
    monkeypatch.setattr("os.fsync", lambda _: seen.append(list(out.glob(".segstudio-*.*[fv]"))))
    run_batch([cells], out, COUNTING)
    assert len(seen) >= 3 and not any(seen)
