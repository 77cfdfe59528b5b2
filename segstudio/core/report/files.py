"""Writing a report as CSV or as one HTML page."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.tables import write_csv
from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.metrics.score_info import SCORE_INFO
from segstudio.core.report.comparison import METHODS
from segstudio.core.report.page import report_page
from segstudio.core.report.results import Report

_MODEL_COLUMNS = ("agreement", "agreement_low", "agreement_high", "k_alone_agreement", "held_out_verdicts")


def report_paths(path: Path) -> list[Path]:
    """The files that a name stands for: itself if it says HTML or CSV, and both if it has no suffix."""
    if path.suffix.lower() in (".html", ".htm", ".csv") and not path.is_dir():
        return [path]
    if path.suffix or path.is_dir():
        raise SegstudioError(f"{path} cannot be a report: name a file that ends in .html or .csv.")
    return [path.with_suffix(".html"), path.with_suffix(".csv")]


def is_report(start: bytes) -> bool:
    """Whether a file begins as a report's table or page does."""
    table = re.match(rb"image,row,working_size,.*,observers,note\n", start)
    return bool(table) or (start.startswith(b"<!doctype") and b"<title>Segmentation report<" in start)


def write_report(report: Report, path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Write the files of `report_paths`, all whole or none, and never over an input."""
    inputs = [*report.inputs, *inputs]
    with ExitStack() as renames:
        for target in report_paths(Path(path)):
            temporary = renames.enter_context(atomic_path(target, inputs))
            with temporary.open("w", encoding="utf-8", errors="replace", newline="") as file:
                if target.suffix.lower() == ".csv":
                    write_report_csv(report, file)
                else:
                    file.write(report_page(report))


def write_report_csv(report: Report, stream: TextIO) -> None:
    """Every score by every method. The column `row` tells images from summaries, models and problems."""
    rows = [row for table in report.tables for row in table.rows]
    keys = [key for key in SCORE_INFO if key != "qr" and any(key in row.scores["adaptive"] for row in rows)]
    scores = [f"{key}_{method}" for key in keys for method in METHODS]
    header = ["image", "row", "working_size", *scores, "constant_k", "lowest_k", "highest_k"]
    header += [*_MODEL_COLUMNS, "observers", "note"]
    write_csv(stream, header, ([line.get(name) for name in header] for line in _lines(report, keys)))


def _lines(report: Report, keys: list[str]) -> Iterator[dict[str, object]]:
    for table in report.tables:
        sources = [(row.image.name, "image", row.values) for row in table.rows]
        sources += [("mean", "mean", table.mean), ("median", "median", table.median)]
        for index, (name, kind, values) in enumerate(sources):
            line: dict[str, object] = {"image": name, "row": kind, "working_size": str(table.working_size)}
            line |= {f"{key}_{method}": value for key in keys for method, value in values(key).items()}
            if kind == "image":
                row = table.rows[index]
                line |= {
                    "constant_k": row.constant_k,
                    "lowest_k": row.k_range[0],
                    "highest_k": row.k_range[1],
                }
            yield line
    for size in sorted(report.model.fits):
        line = {"row": "model", "working_size": str(size), "observers": ", ".join(report.observers)}
        line["note"] = report.model.provenance.starter
        if (evidence := report.model.provenance.evidence.get(size)) and (held := evidence.held_out):
            line |= zip(
                _MODEL_COLUMNS, (held.agreement, *held.interval, held.baseline, held.count), strict=True
            )
        yield line
    for name, message, left_out in report.problems:
        yield {"image": name, "row": "left out" if left_out else "warning", "note": message}
