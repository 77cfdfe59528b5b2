import base64
import csv
import io
import statistics
from html.parser import HTMLParser

import numpy as np
import PIL.Image
import pytest
import tifffile
from skimage import data as samples

from segstudio.core import SegstudioError, WorkingSize, adaptive_segment, score_all, segment, starter_model
from segstudio.core._support.progress import Cancelled
from segstudio.core.report.files import write_report
from segstudio.core.report.results import best_methods, make_report, report_images
from segstudio.core.report.text import findings

MODEL = starter_model("graph")
SIZES = [WorkingSize.parse(100), WorkingSize.parse("native")]
ODD_NAME, OBSERVER = "=1+1 & $body 'a'.png", '=cmd <img src=x onerror="alert(1)">'
PHOTOS = {ODD_NAME: samples.coffee()[::3, ::3], "b.png": samples.chelsea()[::2, ::2]}
PHOTOS |= {"c.png": samples.astronaut()[::3, ::3], "flat.png": np.zeros((40, 40, 3), np.uint8)}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    for name in ("images", "truths"):
        (folder / name).mkdir()
    for name, pixels in PHOTOS.items():
        PIL.Image.fromarray(pixels).save(folder / "images" / name)
    whole = (folder / "images" / "b.png").read_bytes()
    (folder / "images" / "cut.png").write_bytes(whole[: len(whole) // 2])
    (folder / "images" / "text.png").write_text("no picture")
    np.save(folder / "truths" / "b.npy", segment(PHOTOS["b.png"], 900))
    np.save(folder / "truths" / "c.npy", np.ones((5, 5), int))
    return folder


@pytest.fixture(scope="module")
def report(folder):
    images, problems = report_images([folder / "images"], folder / "truths")
    return make_report(images, MODEL, SIZES, observers=[OBSERVER], problems=problems)


def test_each_size_has_a_row_an_image_with_the_models_own_result(report):
    for size, table in zip(SIZES, report.tables, strict=True):
        assert sorted(row.image.name for row in table.rows) == sorted(PHOTOS)
        for row in table.rows:
            pixels = PHOTOS[row.image.name]
            expected = score_all(pixels, adaptive_segment(pixels, MODEL, size).labels)
            assert row.scores["adaptive"].quality == expected.quality


def test_bad_files_are_named_once_and_a_bad_truth_costs_only_the_covering(report):
    assert sorted(each.name for each in report.problems if each.left_out) == ["cut.png", "text.png"]
    assert any("c.npy is 5×5 pixels" in each.message for each in report.problems)
    assert [row.image.name for row in report.tables[0].rows if "covering" in row.scores["slic"]] == ["b.png"]


def test_summaries_leave_out_what_is_undefined(report):
    table = report.tables[1]
    ratios = [row.values("ratio") for row in table.rows if row.image.name != "flat.png"]
    assert table.mean("ratio")["slic"] == pytest.approx(statistics.mean(each["slic"] for each in ratios))
    assert table.median("ratio")["constant"] == statistics.median(each["constant"] for each in ratios)
    wins = sum(each["adaptive"] > each["slic"] for each in ratios)
    assert table.outcome("ratio", "slic") == (wins, 0, 3 - wins)


def test_the_csv_has_every_row_and_no_formula(report, tmp_path):
    write_report(report, tmp_path / "report.csv")
    with (tmp_path / "report.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    native = {row["image"]: row for row in rows if row["working_size"] == "native"}
    assert {"mean", "median", "'" + ODD_NAME} < set(native)
    assert float(native["mean"]["ratio_slic"]) == report.tables[1].mean("ratio")["slic"]
    assert native["flat.png"]["ratio_slic"] == ""
    model = next(row for row in rows if row["row"] == "model")
    assert model["observers"] == "'" + OBSERVER
    assert float(model["agreement"]) == MODEL.provenance.evidence[min(MODEL.fits)].held_out.agreement
    assert not any(cell.startswith("=") or cell == "nan" for row in rows for cell in row.values())


def test_the_page_is_self_contained_and_names_stay_text(report, folder, tmp_path):
    write_report(report, tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert ODD_NAME in page.texts and OBSERVER in page.texts and "undefined" in page.texts
    assert any("k alone agrees with" in text for text in page.texts)
    assert not any(str(folder) in text for text in page.texts)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert len(sources) == 5 * len(PHOTOS) * len(SIZES)
    for source in sources:
        PIL.Image.open(io.BytesIO(base64.b64decode(source.removeprefix("data:image/jpeg;base64,")))).load()


def test_a_report_overwrites_no_input(report, tmp_path):
    (tmp_path / "verdicts.csv").write_text("k,uw,verdict")
    with pytest.raises(SegstudioError, match="is an input"):
        write_report(report, tmp_path / "verdicts.csv", [tmp_path / "verdicts.csv"])
    assert (tmp_path / "verdicts.csv").read_text() == "k,uw,verdict"


def test_each_frame_of_a_stack_meets_its_own_truth(tmp_path):
    frames = np.stack([samples.camera()[::4, ::4], samples.moon()[::4, ::4]])
    (tmp_path / "truths").mkdir()
    tifffile.imwrite(tmp_path / "stack.tif", frames)
    np.save(tmp_path / "truths" / "stack.npy", [adaptive_segment(frame, MODEL).labels for frame in frames])
    report = make_report(report_images([tmp_path / "stack.tif"], tmp_path / "truths")[0], MODEL, pictured=1)
    rows = report.tables[0].rows
    assert [row.image.name for row in rows] == ["stack.tif, frame 0", "stack.tif, frame 1"]
    assert [row.scores["adaptive"]["covering"] for row in rows] == pytest.approx([1, 1])
    assert [bool(row.pictures) for row in rows] == [True, False]


def test_a_report_can_be_cancelled(folder):
    def progress(done, total):
        if done:
            raise Cancelled

    with pytest.raises(Cancelled):
        make_report(report_images([folder / "images"])[0], MODEL, progress=progress)


def test_a_difference_under_one_percent_is_a_tie():
    scores = {"adaptive": 6.0, "constant": 6.05, "slic": 6.1}
    assert best_methods("intra_class", scores) == {"adaptive", "constant"}
    assert best_methods("covering", {"adaptive": 0.504, "constant": 0.5, "slic": None}) == set()
    assert best_methods("covering", {"adaptive": 0.506, "constant": 0.5, "slic": None}) == {"adaptive"}


def test_a_constant_map_is_not_compared_with_constant_k(folder):
    images = report_images([folder / "images" / name for name in ("b.png", "c.png")])[0]
    table = make_report(images, starter_model("merge"), pictured=0).tables[0]
    assert table.outcome("ratio", "constant") == (0, 0, 0) and sum(table.outcome("ratio", "slic")) == 2
    assert "one k throughout every image" in findings(table)[0]
    assert not any("than one constant k" in sentence for sentence in findings(table))


def test_an_image_of_one_region_is_listed_as_a_problem(report):
    assert [each.name for each in report.problems if "one region" in each.message] == ["flat.png"]


def test_an_image_in_which_nothing_is_found_counts_in_the_object_scores(tmp_path):
    y, x = np.mgrid[:80, :120]
    truth = ((y // 40 * 3 + x // 40 + 1) * (np.hypot(y % 40 - 19, x % 40 - 19) < 12)).astype(np.uint8)
    for name in ("images", "truths"):
        (tmp_path / name).mkdir()
    for name, gain in (("cells", 150), ("blank", 0)):
        pixels = 40 + gain * (truth > 0) + np.random.default_rng(0).normal(0, 5, truth.shape)
        PIL.Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"images/{name}.png")
        np.save(tmp_path / f"truths/{name}.npy", truth)
    images, _ = report_images([tmp_path / "images"], tmp_path / "truths")
    (table,) = make_report(images, starter_model("learned"), pictured=0).tables
    assert [row.scores["adaptive"]["recall"] for row in table.rows] == [0, 1]
    assert [table.mean(key)["adaptive"] for key in ("f1", "precision", "recall")] == [2 / 3, 1, 0.5]
    assert "F1 0.67, precision 1.00, recall 0.50, count error -0.50" in " ".join(findings(table))
