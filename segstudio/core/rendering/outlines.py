"""Regions that are being fixed: outlines to follow on any picture, with background and unknown as such."""

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import Rect

PROPOSED, FIXED, BACKDROP = (255, 214, 40), (40, 235, 255), (96, 70, 235)
"""The outline of an untouched object and of a fixed one, and the tint of background."""
_REACH = 2


def outline_view(
    view: np.ndarray,
    origin: tuple[float, float],
    zoom: float,
    labels: np.ndarray,
    touched: Mask,
    focus: Rect,
    lit: int = 0,
) -> None:
    """Draw on a `view` from `Scene.render`. Negative labels are unknown; the object `lit` is highlighted."""
    xs, ys = (
        np.floor(start + (np.arange(-_REACH, count + _REACH) + 0.5) / zoom).astype(np.int64)
        for start, count in zip(origin, view.shape[1::-1], strict=True)
    )
    phase = round(origin[0] * zoom) + round(origin[1] * zoom)
    xs, ys = np.clip(xs, 0, labels.shape[1] - 1), np.clip(ys, 0, labels.shape[0] - 1)
    _outline(
        view.view("<u4")[..., 0], xs, ys, labels, touched, tuple(map(int, focus)), lit, phase, zoom >= 2.5
    )


def warm_up_outlines() -> None:
    labels = np.zeros((2, 2), np.int32)
    outline_view(np.zeros((2, 2, 4), np.uint8), (0, 0), 1.0, labels, labels > 0, Rect(0, 0, 2, 2))


@kernel
def _outline(
    view: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    labels: np.ndarray,
    touched: Mask,
    focus: tuple[int, ...],
    lit: int,
    phase: int,
    bold: bool,
) -> None:
    """A line has a dark edge on either side, which shows on white. That of a fixed object prevails."""
    left, top, width, height = focus
    for row in range(view.shape[0]):
        y, above, below = ys[row + 2], ys[row + 1], ys[row + 3]
        here, up, down = labels[y], labels[above], labels[below]
        higher, lower = labels[ys[row]], labels[ys[row + 4]]
        for col in range(view.shape[1]):
            pixel, x = np.int64(view[row, col]), xs[col + 2]
            if pixel == 0:
                continue
            before, after = xs[col + 1], xs[col + 3]
            label, tint, amount = here[x], (0, 0, 0), 0
            on_line = not label == here[after] == down[x] or (bold and not label == here[before] == up[x])
            if on_line and max(label, here[before], here[after], up[x], down[x]) > 0:
                tint, amount = PROPOSED, 256
                for at in (y, x), (y, before), (y, after), (above, x), (below, x):
                    if labels[at] == lit > 0:
                        tint = 255, 255, 255
                        break
                    if labels[at] > 0 and touched[at]:
                        tint = FIXED
            elif bold and not label == here[xs[col]] == here[xs[col + 4]] == higher[x] == lower[x]:
                amount = 120
            elif label == lit > 0:
                tint, amount = (255, 255, 255), 40
            elif label > 0:
                tint, amount = FIXED, 18 * touched[y, x]
            elif label == 0:
                tint, amount = BACKDROP, 52
            elif not (left <= x < left + width and top <= y < top + height):
                amount = 70
            elif (row + col + phase) % 8 < 3:
                tint, amount = ((255, 255, 255) if (row + col + phase) % 8 == 1 else (0, 0, 0)), 110
            if amount:
                red, green, blue = pixel & 255, pixel >> 8 & 255, pixel >> 16 & 255
                red += (tint[0] - red) * amount >> 8
                green += (tint[1] - green) * amount >> 8
                blue += (tint[2] - blue) * amount >> 8
                view[row, col] = red | green << 8 | blue << 16 | 255 << 24
