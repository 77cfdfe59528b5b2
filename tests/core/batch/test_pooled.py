import csv

import numpy as np
import pytest
import tifffile

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Cancelled
from segstudio.core.batch import Recipe, run_batch
from segstudio.core.io.write.region_table import RegionFilter

TABLES = Recipe(k=30, segmenter={"name": "graph", "sigma": 0}, formats=("csv",))
STRIPES = np.uint8([[10, 120, 240]]).repeat(8, axis=1).repeat(20, axis=0)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def images(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    tifffile.imwrite(folder / "=a,é.tif", np.dstack([STRIPES] * 3))
    stack = np.stack([STRIPES, STRIPES // 2])
    tifffile.imwrite(
        folder / "b.tif", stack, imagej=True, resolution=(2, 2), metadata={"axes": "TYX", "unit": "um"}
    )
    return folder


@pytest.fixture
def pooled(tmp_path):
    return tmp_path / "out" / "all-objects.csv"


def test_images_with_other_bands_and_units_share_one_table(images, pooled):
    assert pooled in run_batch([images], pooled.parent, TABLES).written
    found = rows(pooled)
    assert list(found[0])[:3] == ["image", "frame", "label"]
    frames = [("'=a,é", "0"), ("b", "0"), ("b", "1")]
    assert [(row["image"], row["frame"]) for row in found] == [each for each in frames for _ in range(3)]
    assert [row["area_um2"] for row in found] == [""] * 3 + ["40.0"] * 6
    own = rows(pooled.parent / "=a,é.regions.csv") + rows(pooled.parent / "b.regions.csv")
    for row, expected in zip(found, own, strict=True):
        assert {name: cell for name, cell in row.items() if cell} == {
            "image": row["image"],
            "frame": "0",
        } | expected


def test_the_table_follows_the_folder_over_several_runs(images, pooled):
    out, first = pooled.parent, images / "=a,é.tif"
    run_batch([images / "b.tif"], out, TABLES)
    run_batch([first], out, TABLES)
    assert len(rows(pooled)) == 9
    assert run_batch([images], out, TABLES).written == []
    run_batch(
        [first], out, TABLES.model_copy(update={"formats": ("tif",), "keep": RegionFilter(drop_border=True)})
    )
    assert [row["image"] for row in rows(pooled)] == ["b"] * 6
    (out / "b.regions.csv").write_text("mine")
    assert "leaves it out" in run_batch([first], out, TABLES).warnings[0]
    assert len(rows(pooled)) == 3
    (out / "=a,é.regions.csv").unlink()
    run_batch([first], out, TABLES.model_copy(update={"formats": ("tif",)}))
    assert not pooled.exists()


def test_an_edited_table_is_kept(images, pooled):
    run_batch([images], pooled.parent, TABLES)
    pooled.write_text("mine")
    with pytest.raises(SegstudioError, match="was changed after segstudio wrote it"):
        run_batch([images], pooled.parent, TABLES)
    assert pooled.read_text() == "mine"
    run_batch([images], pooled.parent, TABLES, overwrite=True)
    assert len(rows(pooled)) == 9


def test_the_table_never_outlives_the_outputs_that_it_pools(images, pooled):
    out, bright = pooled.parent, TABLES.model_copy(update={"keep": RegionFilter(min_intensity=100)})
    run_batch([images], out, TABLES)

    def count():
        return sum(len(rows(path)) for path in out.glob("*.regions.csv"))

    def stop_at_first_output(*_):
        if count() != 9:
            assert not pooled.exists()
            raise Cancelled

    with pytest.raises(Cancelled):
        run_batch([images], out, bright, stop_at_first_output)
    assert len(rows(pooled)) == count() < 9
