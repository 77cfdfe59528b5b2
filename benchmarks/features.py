"""Every feature from Python and as a command, at a usual size and at ten times it.

`python -m benchmarks.features WORD...` runs the rows whose titles hold one of the words.
"""

import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from skimage.segmentation import felzenszwalb

from benchmarks.common import bsds_images, bsds_truth, large_photograph, print_table, race
from benchmarks.lessons import lesson, project_setup
from segstudio import core
from segstudio.core.learning.teaching import MeasuredImage
from segstudio.core.model.verdicts import ImageRef
from segstudio.core.project.adding import add_images
from segstudio.core.project.exchange import import_verdicts
from segstudio.core.project.verdict_csv import write_verdicts
from segstudio.core.report.results import make_report, report_images
from segstudio.core.session.teaching import teach_project


@cache
def _lesson(number: int) -> MeasuredImage:
    return lesson(bsds_images("val")[number], "graph")


class Inputs:
    """`times` the usual: 1.2 megapixels, 50,000 regions, 10 images or 2,500 verdicts."""

    def __init__(self, scratch: Path, times: float) -> None:
        self.scratch, self.times = Path(tempfile.mkdtemp(dir=scratch)), times

    def new(self, name: str = "out") -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch)) / name

    @cached_property
    def photo(self) -> Path:
        path, side = self.new("photo.jpg"), (self.times / 10) ** 0.5
        Image.fromarray(large_photograph(round(3000 * side), round(4000 * side))).save(path, quality=95)
        return path

    @cached_property
    def image(self) -> core.Image:
        return core.read_image(self.photo)

    @cached_property
    def labels(self) -> np.ndarray:
        """Real outlines, of about 24 pixels a region."""
        return core.segment(self.image, 10, min_size=8)

    @cached_property
    def label_file(self) -> Path:
        core.export("tif", path := self.new("labels.tif"), self.image, None, self.labels)
        return path

    @cached_property
    def folder(self) -> Path:
        (folder := self.new("photos")).mkdir()
        for path in bsds_images("val")[: round(10 * self.times)]:
            shutil.copy(path, folder)
        return folder

    @cached_property
    def truths(self) -> Path:
        return bsds_truth(bsds_images("val")[0]).parent

    @cached_property
    def table(self) -> Path:
        setup, records = project_setup("graph"), []
        for number in range(round(10 * self.times)):
            image = ImageRef(f"{number:064x}", name=f"{number}.jpg")
            for record in _lesson(number % 10).records(setup):
                records.append(replace(record, tile=replace(record.tile, image=image)))
        with (table := self.new("verdicts.csv")).open("w", newline="") as file:
            write_verdicts(records, file)
        return table

    @cached_property
    def project(self) -> Path:
        with core.Project.create(path := self.new("taught.segstudio")) as project:
            import_verdicts(project, self.table)
        return path

    def empty_project(self) -> Path:
        core.Project.create(path := self.new("new.segstudio")).close()
        return path


class Feature(NamedTuple):
    """`command` gives the arguments of the command that does the same, reading and writing included."""

    python: Callable[[Inputs], object]
    command: Callable[[Inputs], list] | None = None
    needs: str = "image"


def segmenting(python: Callable[[core.Image], object], options: str) -> Feature:
    return Feature(lambda i: python(i.image), lambda i: ["segment", i.photo, "-o", i.new(), *options.split()])


def exporting(name: str) -> Feature:
    return Feature(lambda i: core.export(name, i.new(), i.image, None, i.labels, 10), needs="labels")


def teach(inputs: Inputs) -> None:
    with core.Project(inputs.empty_project()) as project:
        images = add_images(project, [inputs.folder]).images
        project.record(teach_project(images, project.settings, inputs.truths).records)


def import_table(inputs: Inputs) -> None:
    with core.Project(inputs.empty_project()) as project:
        import_verdicts(project, inputs.table)


def export_table(inputs: Inputs) -> None:
    with core.Project(inputs.project) as project, inputs.new().open("w") as file:
        write_verdicts(project.records, file)


MERGE, GRAPH = core.starter_model("merge"), core.starter_model("graph")
FEATURES = {
    "pixels: read a JPEG": Feature(lambda i: core.read_image(i.photo)),
    **{
        f"pixels: `{name}` at one k": segmenting(
            lambda image, name=name: core.segment(image, 300, name), f"--k 300 --segmenter {name}"
        )
        for name in ("graph", "edges", "slic")
    },
    "pixels: `merge` starter": segmenting(lambda image: core.adaptive_segment(image, MERGE), ""),
    "pixels: `graph` starter": segmenting(
        lambda image: core.adaptive_segment(image, GRAPH), "--segmenter graph"
    ),
    "pixels: the same at working size 640": segmenting(
        lambda image: core.adaptive_segment(image, GRAPH, 640), "--segmenter graph --working-size 640"
    ),
    "pixels: target scale": segmenting(lambda image: core.segment_at_scale(image, 40), "--target-scale 40"),
    "regions: all scores": Feature(
        lambda i: core.score_all(i.image, i.labels, 40, [i.labels[::-1]]),
        lambda i: ["score", i.photo, i.label_file, "--truth", i.label_file, "--target-scale", "40"],
        "label_file",
    ),
    **{f"regions: export {name}": exporting(name) for name in ("tif", "outlines", "csv", "gpkg", "geojson")},
    "images: batch": Feature(
        lambda i: core.run_batch([i.folder], i.new(), core.Recipe(model=MERGE)),
        lambda i: ["segment", i.folder, "-o", i.new()],
        "folder",
    ),
    "images: teach": Feature(
        teach,
        lambda i: [
            "teach",
            i.folder,
            "--truth",
            i.truths,
            "-o",
            i.new("p.segstudio"),
            "--segmenter",
            "merge",
        ],
        "folder",
    ),
    "images: compare": Feature(
        lambda i: make_report(report_images([i.folder], i.truths)[0], MERGE),
        lambda i: ["compare", i.folder, "--truth", i.truths, "-o", i.new()],
        "folder",
    ),
    "verdicts: import": Feature(
        import_table, lambda i: ["verdicts", i.empty_project(), "--import", i.table], "table"
    ),
    "verdicts: export": Feature(export_table, lambda i: ["verdicts", i.project], "project"),
    "verdicts: train": Feature(
        lambda i: core.train_from_file(i.project), lambda i: ["train", i.project, "-o", i.new()], "project"
    ),
}


def seconds(feature: Feature, inputs: Inputs) -> tuple[float, float | None]:
    """From Python, and as a whole process."""
    getattr(inputs, feature.needs)
    start = time.perf_counter()
    feature.python(inputs)
    from_python = time.perf_counter() - start
    if not feature.command:
        return from_python, None
    command = [sys.executable, "-m", "segstudio", *feature.command(inputs)]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return from_python, time.perf_counter() - start


def main() -> None:
    warnings.simplefilter("ignore", core.SegstudioWarning)
    chosen = [title for title in FEATURES if any(word in title for word in sys.argv[1:] or [""])]

    def row(title: str) -> list[str]:
        seconds(FEATURES[title], small)  # Loads or compiles the kernels.
        python, command = zip(*(seconds(FEATURES[title], each) for each in (usual, large)), strict=True)
        times = [f"{each:.2f}" if each else "" for each in (*python, *command)]
        return [title, *times[:2], f"{python[1] / python[0]:.0f}x", *times[2:], f"{python[0] / peer:.2f}"]

    with tempfile.TemporaryDirectory() as scratch:
        small, usual, large = (Inputs(Path(scratch), times) for times in (0.3, 1, 10))
        peer = race({"": lambda: felzenszwalb(usual.image.pixels, 300, 0.5, 5)}, 1)[""]
        print(f"The peer, scikit-image's felzenszwalb on the usual photograph, takes {peer:.1f} s.\n")
        header = ["seconds", "Python", "ten times", "growth", "command", "ten times", "of the peer"]
        print_table(header, map(row, chosen))


if __name__ == "__main__":
    main()
