"""Frosio and Ratner's comparison at 320 and 640 pixels, with both fits.

Verdicts are derived from the ground truths of BSDS500's train split. The methods are compared on its val
split and on three larger photographs. Nothing is enlarged, so at 640 the BSDS500 images keep their 481.
"""

from pathlib import Path

import numpy as np

from benchmarks.common import bsds_images, bsds_truth, data_folder, print_table
from segstudio.core import WorkingSize, read_image
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.learning.teaching import measure_image
from segstudio.core.learning.training import train
from segstudio.core.metrics.score_info import SCORE_INFO, format_score
from segstudio.core.model.file import Model
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.verdicts import ImageRef, VerdictRecord
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.report.comparison import METHODS
from segstudio.core.report.results import ReportImage, ReportTable, make_report

SIZES = (WorkingSize.parse(320), WorkingSize.parse(640))
PAPER = ProjectSettings().with_paper_preset()
VARIANTS = {
    "paper fit": (PAPER.setup, PAPER.training),
    "ordinal fit": (PAPER.setup, PAPER.training.model_copy(update={"fit": "ordinal"})),
    "defaults": (Setup(), FitOptions(starter=False)),
}
KEYS = ("inter_class", "intra_class", "ratio", "covering")


def verdicts(setup: Setup) -> list[VerdictRecord]:
    def derive(path: Path) -> list[VerdictRecord]:
        normalised = normalise(read_image(path))
        truths = [each.regions for each in read_label_maps(bsds_truth(path))]
        reduced = {size: reduce_image(normalised, size.shape_for(normalised.shape)) for size in SIZES}
        reference = ImageRef(path.stem)
        lessons = (measure_image(reduced[size], reference, truths, setup, size) for size in SIZES)
        return [record for lesson in lessons for record in lesson.records(setup)]

    return [record for records in parallel_map(derive, bsds_images("train")[::4]) for record in records]


def tables(model: Model) -> dict[tuple[str, WorkingSize], ReportTable]:
    sets = {
        "BSDS500 val": [ReportImage(path.name, path, truth=bsds_truth(path)) for path in bsds_images("val")],
        "Photographs": [ReportImage(path.name, path) for path in sorted(data_folder().glob("photos/*.jpg"))],
    }
    found = {}
    for name, images in sets.items():
        report = make_report(images, model, SIZES, pictured=0)
        assert not any(problem.left_out for problem in report.problems), report.problems
        found |= {(name, table.working_size): table for table in report.tables}
    return found


def print_results(
    models: dict[str, Model], results: dict[str, dict[tuple[str, WorkingSize], ReportTable]]
) -> None:
    def three(values: dict[str, float | None], whole: bool = False) -> str:
        return " / ".join(format_score(round(each) if whole else each) for each in values.values())

    for images in ("BSDS500 val", "Photographs"):
        rows = []
        for size in SIZES:
            for variant, found in results.items():
                table = found[images, size]
                keys = [key for key in KEYS if key in table.keys]
                means = [three(table.mean(key)) for key in keys]
                rows.append([size, variant, three(table.mean("n_regions"), whole=True), *means])
                rows[-1].append(three(table.median("ratio")))
        print(f"{images}: means, as {' / '.join(METHODS.values())}\n")
        titles = [SCORE_INFO[key].title for key in keys]
        print_table(["Size", "Model", "Regions", *titles, "Median ratio"], rows)

    rows = []
    for size in SIZES:
        for variant, found in results.items():
            table, held = found["BSDS500 val", size], models[variant].provenance.evidence[size].held_out
            gains = [
                row.values("covering")["adaptive"] - row.values("covering")["constant"] for row in table.rows
            ]
            rows.append(
                [
                    size,
                    variant,
                    *(
                        "{} : {} : {}".format(*table.outcome("ratio", rival))
                        for rival in ("constant", "slic")
                    ),
                    f"{np.mean(gains):+.3f} ± {np.std(gains, ddof=1) / np.sqrt(len(gains)):.3f}",
                    f"{held.agreement:.1%} / {held.baseline:.1%}",
                    models[variant].fits[size].note,
                ]
            )
    print("BSDS500 val: images on which adaptive is better : the same : worse, and the fits\n")
    header = ["Size", "Model", "Ratio against constant k", "Ratio against SLIC", "Covering less constant k's"]
    print_table([*header, "Held-out agreement / k alone", "The fit's note"], rows)


def main() -> None:
    records = {setup: verdicts(setup) for setup in {setup for setup, _ in VARIANTS.values()}}
    models = {name: train(records[setup], setup, training) for name, (setup, training) in VARIANTS.items()}
    print_results(models, {name: tables(model) for name, model in models.items()})


if __name__ == "__main__":
    main()
