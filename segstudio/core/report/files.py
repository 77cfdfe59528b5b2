"""A report as files: its table, and a page that stands alone."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import TextIO

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.io.tables import write_csv
from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.metrics.score_info import SCORE_INFO
from segstudio.core.rendering.pictures import HEAT_COLOURS
from segstudio.core.report.comparison import METHODS, SLIC_COMPACTNESS, Pictures
from segstudio.core.report.results import Report, ReportRow, ReportTable, best_methods
from segstudio.core.report.text import (
    SHORT_TITLES,
    TABLE_NOTE,
    cell_text,
    findings,
    model_facts,
    score_heading,
    size_title,
)

_MODEL_COLUMNS = ("agreement", "agreement_low", "agreement_high", "k_alone_agreement", "held_out_verdicts")
Values = Callable[[str], dict[str, float | None]]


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


class _Markup(str):
    """Text that is HTML already. `_tag` escapes everything else."""


def _tag(name: str, /, *children: str | Iterable[str], **attributes: object) -> _Markup:
    pairs = "".join(
        f' {key.rstrip("_")}="{escape(str(value))}"' for key, value in attributes.items() if value
    )
    return _Markup(f"<{name}{pairs}>" + ("" if name == "img" else f"{_joined(*children)}</{name}>"))


def _joined(*children: str | Iterable[str]) -> str:
    parts = (part for child in children for part in ([child] if isinstance(child, str) else child))
    return "".join(part if isinstance(part, _Markup) else escape(part) for part in parts)


def report_page(report: Report) -> str:
    """The whole page."""
    count = len({row.image for table in report.tables for row in table.rows})
    left_out = len({problem.name for problem in report.problems if problem.left_out})
    keys = dict.fromkeys(key for table in report.tables for key in table.keys)
    meanings = [(SCORE_INFO[key].title, SCORE_INFO[key].explanation) for key in keys]
    problems = (_tag("li", "Left out: " * each.left_out, each.message) for each in report.problems)
    body = _joined(
        _tag(
            "header",
            _tag("h1", "Segmentation report"),
            _tag(
                "p",
                f"{counted(count, 'image')}, segmented three ways into about the same number of regions: "
                f"with the model's adaptive k, with one constant k, and by SLIC (compactness "
                f"{SLIC_COMPACTNESS:g}). ",
                [_tag("a", f"{left_out} left out.", href="#problems")] if left_out else [],
            ),
        ),
        (_table_section(table) for table in report.tables if table.rows),
        _section("The model", _definitions(model_facts(report))),
        [_section("Problems", _tag("ul", problems), id="problems")] if report.problems else [],
        (_gallery(table) for table in report.tables if any(row.pictures for row in table.rows)),
        _section("What the scores mean", _definitions(meanings)),
    )
    template = (resources.files("segstudio.resources") / "report.html").read_text(encoding="utf-8")
    heat = ", ".join(f"rgb{colour}" for colour in HEAT_COLOURS)
    return Template(template).substitute(body=body, heat=heat)


def _section(title: str, *children: str | Iterable[str], **attributes: object) -> _Markup:
    return _tag("section", _tag("h2", title), *children, **attributes)


def _definitions(pairs: Iterable[tuple[str, str]]) -> _Markup:
    return _tag("dl", (tag for title, text in pairs for tag in (_tag("dt", title), _tag("dd", text))))


def _table_section(table: ReportTable) -> _Markup:
    def line(name: str, values: Values) -> _Markup:
        cells = (cell for key in table.keys for cell in _cells(key, values(key)))
        return _tag("tr", _tag("th", name, scope="row"), cells)

    groups = (
        _tag("th", score_heading(key), colspan=3, title=SCORE_INFO[key].explanation, class_="first")
        for key in table.keys
    )
    methods = (
        _tag("th", SHORT_TITLES[method], class_="first" * (method == "adaptive"))
        for _ in table.keys
        for method in METHODS
    )
    grid = _tag(
        "table",
        _tag("thead", _tag("tr", _tag("th", "Image", rowspan=2, class_="name"), groups), _tag("tr", methods)),
        _tag("tbody", (line(row.image.name, row.values) for row in table.rows)),
        _tag("tfoot", line("Mean", table.mean), line("Median", table.median)),
    )
    return _section(
        size_title(table.working_size),
        _tag("ul", (_tag("li", sentence) for sentence in findings(table))),
        _tag("div", grid, class_="scroll", tabindex="0"),
        _tag("p", TABLE_NOTE, class_="note"),
    )


def _cells(key: str, values: dict[str, float | None]) -> Iterable[_Markup]:
    best = best_methods(key, values)
    for method, value in values.items():
        text = cell_text(key, value)
        yield _tag("td", _tag("b", text) if method in best else text, class_="first" * (method == "adaptive"))


def _gallery(table: ReportTable) -> _Markup:
    strips = [_strip(row, row.pictures) for row in table.rows if row.pictures]
    share = f" {len(strips)} of the {len(table.rows):,} images are shown." * (len(strips) < len(table.rows))
    note = _tag("p", f"Each region is painted in its mean colour.{share}", class_="note")
    return _section(f"Pictures: {size_title(table.working_size).lower()}", note, strips)


def _strip(row: ReportRow, pictures: Pictures) -> _Markup:
    def figure(name: str, title: str, *caption: str) -> _Markup:
        source = "data:image/jpeg;base64," + base64.b64encode(pictures.jpegs[name]).decode()
        image = _tag("img", src=source, alt=f"{title} of {row.image.name}")
        return _tag("figure", image, _tag("figcaption", _tag("b", title), *caption))

    titles = METHODS | {"constant": f"Constant k = {row.constant_k:,.0f}"}
    low, high = (f"{k:,.0f}" for k in pictures.heat_range)
    figures = [
        figure("original", "Original"),
        *(figure(key, titles[key], counted(row.scores[key].quality.n_regions, "region")) for key in METHODS),
        figure("k_map", "k map", low, _tag("span", class_="heat"), high),
    ]
    return _tag("article", _tag("h3", row.image.name), _tag("div", figures, class_="strip"))
