"""CSV tables: written so that text stays text, and read as spreadsheets save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
from pydantic_core import to_json

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.sources.base import reading

MAX_TABLE_BYTES = 500_000_000
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_TITLE_LINES = 50
_ROWS_AT_ONCE = 2048


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    plain = csv.writer(stream, lineterminator="\n")
    quoting = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    for row in chain([header], rows):
        # Left unquoted, these would start a new cell or row in some spreadsheets.
        splits = re.search(r"[;\t\r]", "".join([cell for cell in row if isinstance(cell, str)]))
        (quoting if splits else plain).writerow(map(_as_text, row))


def write_columns(stream: TextIO, columns: Mapping[str, np.ndarray], header: bool = True) -> None:
    """Write columns of numbers, each with all its digits."""
    if header:
        write_csv(stream, list(columns), [])
    for start in range(0, max(map(len, columns.values())), _ROWS_AT_ONCE):
        rows = zip(*(each[start : start + _ROWS_AT_ONCE].tolist() for each in columns.values()), strict=True)
        # A JSON writer spells floats several times as fast as Python does.
        text = to_json(list(rows)).decode()[2:-2].replace("],[", "\n")
        stream.write(text.replace("NaN", "nan").replace("Infinity", "inf") + "\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _from_text(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ").strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


@lru_cache(maxsize=256)
def column_key(title: str) -> str:
    """A column's title without what people vary: U_w, "uw " and UW are one."""
    return re.sub(r"[\s_\-\ufeff]", "", unicodedata.normalize("NFKC", title)).casefold().rstrip(".")


def read_table(path: Path, required: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The titles of the first row that names the `required` columns, and each later row with its line."""
    lines = io.StringIO(_read_text(path), newline="").readlines()
    if not any(map(str.strip, lines)):
        raise SegstudioError(f"{path} is empty.")
    start, delimiter, titles = _find_header(path, lines, required)
    keys = [column_key(title) for title in titles]
    if repeated := next((key for key in keys if key and keys.count(key) > 1), None):
        raise SegstudioError(f"{path}, line {start + 1}: there are two columns called {repeated}.")
    rows, first = [], keys.index(required[0])
    for line, cells in _rows(path, lines, start + 1, delimiter):
        if any(cells[len(titles) :]):
            raise SegstudioError(
                f"{path}, line {line}: there are {len(cells)} values for {len(titles)} columns; "
                f"put quotes round any that contain '{delimiter}'."
            )
        is_header = column_key(cells[first] if first < len(cells) else "") == required[0]
        if any(cells) and not is_header:
            rows.append((line, (cells + [""] * len(titles))[: len(titles)]))
    return titles, rows


def _read_text(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise SegstudioError(
                f"{path} is larger than the {MAX_TABLE_BYTES // 10**6} MB that a table may be."
            )
        content = path.read_bytes()
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SegstudioError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'.") from error


def _find_header(path: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    missing = list(required)
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
            absent = [name for name in required if name not in map(column_key, cells)]
            if not absent:
                return index, delimiter, [cell.strip() for cell in cells]
            missing = min(missing, absent, key=len)
    raise SegstudioError(
        f"{path} has no column called {' or '.join(missing)}: "
        f"it must be a UTF-8 CSV file with the columns {', '.join(required)}."
    )


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Strictly, or an unclosed quote would swallow the rows after it.
    stripped = (re.sub(r'" +(?=[\r\n]*$)', '"', line) for line in lines[start:])
    reader = csv.reader(stripped, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [_from_text(cell) for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise SegstudioError(
            f"{path}, line {line}: a quotation mark is out of place or not closed."
        ) from error
