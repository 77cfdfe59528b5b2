"""The bar of text below an electron microscope's scan, which is not specimen."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from segstudio.core.io.read.sources.tiff_metadata import TESCAN_TAG, UNSTATED, Header

_TALLEST = 1 / 4
_LINE = 1 / 200  # The thickest frame or rule, as a share of the height.


def scan_rows(header: Header, bottom: Callable[[int], np.ndarray]) -> int:
    """How many rows lie above the bar. `bottom` reads so many of the last rows, shaped (rows, W)."""
    height = rows = header.page.imagelength
    with suppress(*UNSTATED):
        if fei := header.tag(34682) or header.tag(34680):
            rows = int(fei["Image"]["ResolutionY"])
        elif tescan := header.tag(TESCAN_TAG):
            rows -= int(re.findall(rb"ImageStripSize=(\d+)", tescan)[0])
        elif header.tag(34118):  # Zeiss draws the bar over the scan, and does not say where.
            rows -= _drawn_rows(bottom(max(int(height * _TALLEST), 1)), int(height * _LINE) + 1)
    return rows if height / 2 <= rows <= height else height


def _drawn_rows(pixels: np.ndarray, line: int) -> int:
    """The height of a box at the bottom, of one value, that starts with an even row and holds text."""
    values, counts = np.unique(pixels[-len(pixels) // 5 :], return_counts=True)
    share = (pixels == values[counts.argmax()]).mean(axis=1)[::-1]
    filled = np.flatnonzero(share >= 0.5)
    gaps = np.flatnonzero(np.diff(filled, prepend=0, append=len(share) - 1) > 2 * line)
    if not gaps.size or not gaps[0]:
        return 0
    top = int(filled[gaps[0] - 1])
    if top < 4 * line or share[top - line : top + 1].max() < 0.95 or share[filled[: gaps[0]]].min() > 0.98:
        return 0
    frame = pixels[::-1][top + 1 : top + 1 + line]
    is_even = (frame == np.median(frame, axis=1, keepdims=True)).mean(axis=1) >= 0.95
    return top + 1 + int(np.logical_and.accumulate(is_even).sum())
