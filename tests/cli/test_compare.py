import csv

import PIL.Image
import pytest
from skimage import data as samples


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    PIL.Image.fromarray(samples.coffee()[::3, ::3]).save(tmp_path / "photos" / "coffee.png")
    return tmp_path / "photos"


def test_a_name_without_suffix_gives_page_and_table(run, photos, tmp_path):
    done = run("compare", "photos", "-o", "out/report", "--working-size", 100, "--working-size", "native")
    assert "adaptive is better than SLIC" in done.stdout
    assert "coffee.png" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    rows = csv.DictReader((tmp_path / "out" / "report.csv").read_text(encoding="utf-8").splitlines())
    assert [row["working_size"] for row in rows if row["row"] == "image"] == ["100", "native"]


def test_a_bad_file_is_reported_and_the_rest_go_on(run, photos, tmp_path):
    (photos / "bad.jpg").write_text("no picture")
    done = run("compare", "photos", "-o", "report.html", fails=True)
    assert "bad.jpg" in done.stderr and len(done.stderr.splitlines()) == 1
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "coffee.png" in page and "bad.jpg" in page


@pytest.mark.parametrize(
    ("image", "output"), [("bad.jpg", "report.html"), ("coffee.png", "photos/coffee.png")]
)
def test_a_run_that_cannot_succeed_writes_nothing(run, photos, tmp_path, image, output):
    (photos / "bad.jpg").write_text("no picture")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert len(run("compare", photos / image, "-o", output, fails=True).stderr.splitlines()) == 1
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
