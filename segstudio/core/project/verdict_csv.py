"""Verdicts as a CSV table."""

import math
import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import TextIO, TypeVar

from pydantic import ValidationError

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.imaging.tiles import LADDER, Rect, ladder_step
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.numbers import NumberReader
from segstudio.core.io.tables import column_key, read_table, write_csv
from segstudio.core.model.setups import Setup, project_segmenter
from segstudio.core.model.verdicts import NAME_ONLY, ImageRef, Origin, Tile, Verdict, VerdictRecord
from segstudio.core.project.migrations import name_from_format_1, named_place_from_format_1

Choice = TypeVar("Choice", Verdict, Origin)

_PARAMETER, _FEATURE = "parameter:", "feature:"
_FIRST = ("image", "frame", "row", "col", "k", "uw", "verdict", "observer", "origin", "unix_time")
_PLACE = ("working_size", "x", "y", "width", "height", "digest", "band_count", "pixel_size")
_DEFAULT_SETUP = Setup()
_LATEST_TIME = 1e10


def write_verdicts(records: Iterable[VerdictRecord], stream: TextIO) -> None:
    """Write all that `read_verdicts` needs to restore the records."""
    setup_text = cache(Setup.model_dump_json)
    rows = [_cells(record) | {"setup": setup_text(record.setup)} for record in records]
    further = sorted({name for row in rows for name in row if ":" in name})
    header = [*_FIRST, *_PLACE, *further, "features_version", "setup"]
    write_csv(stream, header, ([row.get(name) for name in header] for row in rows))


def _cells(record: VerdictRecord) -> dict[str, object]:
    cells: dict[str, object] = {
        "verdict": record.verdict.value,
        "observer": record.observer,
        "origin": record.origin.value,
        "unix_time": record.time,
        "features_version": record.features_version,
        "working_size": str(record.working_size),
    }
    for prefix, values in ((_PARAMETER, record.parameters), (_FEATURE, record.features)):
        cells |= {
            name if name in ("k", "uw") else prefix + name: float(value) for name, value in values.items()
        }
    if tile := record.tile:
        image = tile.image
        cells |= {"image": image.name, "frame": image.frame}
        cells |= {"band_count": image.band_count, "pixel_size": image.pixel_size}
        if tile.rect.width:
            cells |= {"row": tile.row, "col": tile.col}
        if not image.is_name_only:
            cells |= {"digest": image.digest, **tile.rect._asdict()}
    return cells


def read_verdicts(
    path: str | Path, setup: Setup = _DEFAULT_SETUP, working_size: WorkingSize = NATIVE
) -> list[VerdictRecord]:
    """Read a table with at least the columns k, uw and verdict: every row, or none.

    `setup` and `working_size` apply to rows that do not state their own. Their segmenter is graph,
    unless a `segmenter` column names another, and has the settings in `setup` only if it is the one there.
    """
    titles, rows = read_table(Path(path), ("k", "uw", "verdict"))
    keys = [title.casefold() if ":" in title else column_key(title) for title in titles]
    measured = [
        i for i, key in enumerate(keys) if key in ("k", "uw") or key.startswith((_PARAMETER, _FEATURE))
    ]
    numbers = NumberReader(cells[i] for _, cells in rows for i in measured)
    reader = _RecordReader(numbers, setup, working_size)
    records = []
    for line, cells in rows:
        try:
            records.append(reader.record(dict(zip(keys, cells, strict=True))))
        except ValueError as error:
            raise SegstudioError(f"{path}, line {line}: {str(error).rstrip('.')}.") from error
    return records


class _RecordReader:
    """Turns rows into records. A ValueError's text is a clause about the row."""

    def __init__(self, numbers: NumberReader, setup: Setup, working_size: WorkingSize) -> None:
        self._numbers = numbers
        self._default = setup
        self._setups: dict[tuple[str, str], Setup] = {}
        self._sizes = {"": working_size}
        self._row: dict[str, str] = {}

    def record(self, row: dict[str, str]) -> VerdictRecord:
        self._row = row
        word = column_key(row["verdict"]).removesuffix("segmented").removesuffix("segmentation")
        verdict = _choice(Verdict, "verdict", word, row["verdict"])
        k, uw = self._number("k"), self._number("uw")
        if k <= 0:
            raise ValueError(f"k is {k:g}, but must be above 0")
        # A spreadsheet keeps some ten digits, which would make a second verdict out of the same step.
        if math.isclose(k, step := LADDER[ladder_step(k)], rel_tol=1e-9):
            k = step
        if not -1e-9 <= uw <= 1 + 1e-9:
            raise ValueError(f"uw is {uw:g}, but must be from 0 to 1")
        parameters = {"k": k, **self._named(_PARAMETER)}
        if min(parameters.values()) <= 0:
            raise ValueError("a segmenter's parameters must be above 0")
        time = self._number("unixtime") if row.get("unixtime") else 0.0
        if not 0 <= time < _LATEST_TIME:
            raise ValueError(f"unix_time is {time:g}, but must be in seconds since 1970")
        setup, size = self._setup(), self._working_size()
        return VerdictRecord(
            verdict,
            parameters,
            {"uw": uw, **self._named(_FEATURE)},
            setup,
            size,
            self._tile(size, k, uw),
            row.get("observer", ""),
            _choice(Origin, "origin", column_key(row.get("origin") or "imported"), row.get("origin", "")),
            time,
            self._count("featuresversion", 1, default=1),
        )

    def _number(self, key: str) -> float:
        if not (cell := self._row.get(key)):
            raise ValueError(f"{key} is missing")
        try:
            return self._numbers(cell)
        except ValueError as error:
            raise ValueError(f"{key} {cell[:40]!r} {error}") from error

    def _count(self, key: str, least: int = 0, default: int | None = None) -> int:
        if default is not None and not self._row.get(key):
            return default
        value = self._number(key)
        if not value.is_integer() or not least <= value < 2**31:
            raise ValueError(f"{key} is {value:g}, but must be a whole number from {least}")
        return int(value)

    def _named(self, prefix: str) -> dict[str, float]:
        keys = [key for key, cell in self._row.items() if cell and key.startswith(prefix)]
        return {key.removeprefix(prefix).strip(): self._number(key) for key in keys}

    def _setup(self) -> Setup:
        text = self._row.get("setup", "")
        if not text and "setup" in self._row and self._row.get("digest"):
            raise ValueError("the setup is missing, so the row may be cut short")
        key = text, column_key(self._row.get("segmenter", "")) or "graph"
        if key not in self._setups:
            try:
                self._setups[key] = Setup.from_stored(text) if text else self._default_for(key[1])
            except ValidationError as error:
                raise ValueError(f"the setup is not valid ({first_problem(error)})") from error
        return self._setups[key]

    def _default_for(self, segmenter: str) -> Setup:
        if segmenter == self._default.segmenter.name:
            return self._default
        return self._default.model_copy(update={"segmenter": project_segmenter(segmenter)})

    def _working_size(self) -> WorkingSize:
        text = self._row.get("workingsize", "")
        if text not in self._sizes:
            self._sizes[text] = WorkingSize.parse(text.replace(",", "."))
        return self._sizes[text]

    def _tile(self, size: WorkingSize, k: float, uw: float) -> Tile | None:
        name, digest = self._row.get("image", ""), self._row.get("digest", "").lower()
        if not (name or digest):
            return None
        by_name, frame = not digest or digest.startswith(NAME_ONLY), self._count("frame", default=0)
        image = ImageRef(
            NAME_ONLY + name if by_name else digest,
            frame,
            name if by_name else name_from_format_1(name, frame),
            self._count("bandcount", 1, default=0) or None,
            self._number("pixelsize") if self._row.get("pixelsize") else None,
        )
        row, col = self._count("row", default=0), self._count("col", default=0)
        if digest:
            rect = Rect(self._count("x"), self._count("y"), self._count("width", 1), self._count("height", 1))
            return Tile(image, size, named_place_from_format_1(rect, row, col) if by_name else rect, row, col)
        if not (self._row.get("row") and self._row.get("col")):
            # The name still keeps an image's verdicts together in validation; x only tells its tiles apart.
            return Tile(image, size, Rect(zlib.crc32(f"{k:.6g} {uw:.6g}".encode()), 0, 0, 0))
        return Tile(image, size, Rect(col, row, 1, 1), row, col)


def _choice(kind: type[Choice], column: str, value: str, cell: str) -> Choice:
    try:
        return kind(value)
    except ValueError as error:
        problem = f"{cell[:40]!r} is none of {', '.join(kind)}" if cell else "is missing"
        raise ValueError(f"the {column} {problem}") from error
