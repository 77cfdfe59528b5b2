"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import math
import re
import unicodedata
from collections.abc import Iterable

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN = re.compile(r"[0-9]{1,15}|-?(0\.[0-9]+|[0-9]{1,15}\.([0-9]{1,2}|[0-9]{4,}))")
"""What programs write, and what can mean only one thing."""
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}([{other}'’ ])\d{{3}}(\2\d{{3}})*)(\{mark}\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in ((".", ","), (",", "."))
}


class NumberReader:
    """Reads a table's numbers. Whether 1,000 is one or a thousand follows from its other numbers."""

    def __init__(self, cells: Iterable[str]) -> None:
        self._marks: set[str] = set()
        for cell in set(cells):
            if "." in self._marks and _PLAIN.fullmatch(cell):
                continue
            if len(marks := _possible_marks(_bare(cell))) == 1:
                self._marks.update(marks)

    def __call__(self, cell: str) -> float:
        """The cell's finite value. Raises ValueError with a clause that says what is wrong."""
        if _PLAIN.fullmatch(cell):
            return float(cell)
        text = _bare(cell)
        marks = _possible_marks(text)
        if _EITHER.fullmatch(text):
            if len(self._marks) != 1:
                raise ValueError("could have a decimal mark or a thousands mark: write it without the latter")
            marks = list(self._marks)
        if not marks or not re.match(r"[^eE]*\d", text):
            raise ValueError("is not a number")
        value = float(re.sub(rf"[^\deE+\-{marks[0]}]", "", text).replace(",", "."))
        if not math.isfinite(value):
            raise ValueError("is too large")
        return value / 100 if cell.endswith(("%", "\N{FULLWIDTH PERCENT SIGN}")) else value


def _bare(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).removesuffix("%").removeprefix("'").strip().replace("−", "-")


def _possible_marks(text: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]
