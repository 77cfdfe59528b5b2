"""Pictures of images, regions and k maps, for the window and for export alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

import numpy as np
import PIL.Image

from segstudio.core._support.jit import kernel
from segstudio.core._support.parallel import parallel_map, split
from segstudio.core.imaging.contrast import Contrast, has_own_bands, stretched
from segstudio.core.imaging.image import Image, Mask, plain
from segstudio.core.imaging.intensity_range import Range, range_of, survey
from segstudio.core.imaging.labels import Labels
from segstudio.core.imaging.normalised import NormalisedImage, sample_pixels
from segstudio.core.imaging.regions import region_statistics
from segstudio.core.imaging.tiles import Rect

Style = Literal["mean", "outlines", "colours", "original"]

HEAT_COLOURS = ((68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37))
"""Evenly spaced stops of the viridis scale, from small k to large."""

AUTOMATIC = (0, 255)
"""The display contrast at which a dark scene is brightened, and any other is shown as it is."""

_MOST_CHANNELS = 16
_DARK, _NARROWEST_CONTRAST = 128, 16
_OUTLINE_OPACITY = {"mean": 90, "outlines": 210, "colours": 70, "original": 0}  # Of 256.
_NO_LABELS = np.zeros((0, 0), np.int32)
_NO_PALETTE = np.zeros((0, 3), np.uint8)
_NONE_DIMMED = np.zeros(0, bool)
_SMALLEST_OVERVIEW = 256
_PIXELS_WORTH_A_THREAD = 250_000


def usual_bands(count: int) -> slice:
    """The first three, or three from across a spectrum, whose ends hold little but noise."""
    step = count // 4
    return slice(3) if count <= _MOST_CHANNELS else slice(3 * step, 0, -step)


def automatic_contrast(normalised: NormalisedImage) -> Range | None:
    """The levels to show as black and white if a whole image lies in the darker half, and otherwise None."""
    shown = normalised.values[..., usual_bands(normalised.values.shape[2])]
    sample = sample_pixels(shown, normalised.valid)
    if 4 * np.count_nonzero(sample >= _DARK) > sample.size:
        return None
    found = survey(Image(shown, normalised.valid), range(shown.shape[2]))
    low, high = range_of([found]) if found else AUTOMATIC
    low = max(low, 0)
    return (low, max(high, low + _NARROWEST_CONTRAST)) if high < _DARK else None


def display_rgb(
    normalised: NormalisedImage, contrast: Contrast | None = None, image: Image | None = None
) -> np.ndarray:
    """(H, W, 3) uint8: one band as gray, two as green and magenta, otherwise three as colours.

    `contrast` gives the levels that are shown as black and as white, or is `AUTOMATIC`.
    If it chooses bands of its own, those of `image` are shown.
    """
    if has_own_bands(contrast):
        return display_rgb(stretched(image, contrast) if image else normalised)
    levels = automatic_contrast(normalised) if contrast == AUTOMATIC else cast(Range | None, contrast)
    bands = {1: [0, 0, 0], 2: [1, 0, 1]}.get(normalised.values.shape[2], [0, 1, 2])
    values = normalised.values[..., usual_bands(normalised.values.shape[2])]
    if levels:
        gain = 255 / max(levels[1] - levels[0], 1)
        values = np.clip((values - np.float32(levels[0])) * np.float32(gain), 0, 255)
    if values.dtype != np.uint8:
        values = (values + np.float32(0.5)).astype(np.uint8)
    return plain(values if values.shape[2] == 3 else values[..., bands])


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture with regions over all or part of it, ready to be drawn at any zoom.

    Attributes
    ----------
    pyramid : the (H, W, 3) picture, then its overviews, each half the size of the one before
    focus : the part that `labels` covers; the rest is drawn dimmed
    means : (n + 1, 3) mean colours, by label
    extents : (n + 1, 4) first and last column, then first and last row, of each region in the focus
    dimmed : (n + 1,) whether a label is drawn as background; by default none is, not even 0
    """

    pyramid: tuple[np.ndarray, ...]
    valid: Mask
    focus: Rect
    labels: Labels | None = None
    means: np.ndarray | None = None
    extents: np.ndarray | None = None
    dimmed: np.ndarray | None = None

    @classmethod
    def of(cls, rgb: np.ndarray, valid: Mask | None = None, focus: Rect | None = None) -> "Scene":
        pyramid = [plain(rgb)]
        while max(pyramid[-1].shape) > 2 * _SMALLEST_OVERVIEW:
            pyramid.append(np.array(PIL.Image.fromarray(pyramid[-1]).reduce(2)))
        valid = np.ones(rgb.shape[:2], bool) if valid is None else plain(valid)
        return cls(tuple(pyramid), valid, focus or Rect.whole(rgb.shape))

    def with_regions(self, labels: Labels) -> "Scene":
        labels = plain(labels, np.int32)
        under = NormalisedImage(self.pyramid[0], self.valid).crop(self.focus)
        means = (region_statistics(under, labels).means + 0.5).astype(np.uint8)
        extents = np.full((len(means), 4), (labels.shape[1], 0, labels.shape[0], 0), np.int32)
        _extend(extents, labels)
        return Scene(self.pyramid, self.valid, self.focus, labels, means, extents)

    @property
    def shape(self) -> tuple[int, int]:
        return self.valid.shape[0], self.valid.shape[1]

    @property
    def nbytes(self) -> int:
        """Of the picture, which scenes with other regions share."""
        return self.valid.nbytes + sum(level.nbytes for level in self.pyramid)

    def label_at(self, x: int, y: int) -> int:
        """The region under a pixel of the picture, or 0."""
        x, y = x - self.focus.x, y - self.focus.y
        if self.labels is None or not (0 <= x < self.focus.width and 0 <= y < self.focus.height):
            return 0
        return int(self.labels[y, x])

    def box_of(self, label: int) -> Rect:
        """The pixels of the picture that hold a region. Empty for 0."""
        if self.extents is None or not label:
            return Rect(0, 0, 0, 0)
        left, right, top, bottom = self.extents[label].tolist()
        return Rect(self.focus.x + left, self.focus.y + top, right - left + 1, bottom - top + 1)

    def render(
        self,
        size: tuple[int, int],
        origin: tuple[float, float] = (0, 0),
        zoom: float = 1,
        style: Style = "mean",
        highlight: int = 0,
        outlines: bool = True,
    ) -> np.ndarray:
        """A (height, width, 4) RGBA view, unblurred, whose outlines are one of its pixels wide.

        `origin` is the point of the picture at the top left; `zoom` is view pixels a picture pixel.
        Pixels that are invalid or outside the picture are all zeros.
        """
        xs, ys = (
            np.floor(origin[axis] + (np.arange(size[axis] + 1) + 0.5) / zoom).astype(np.int64)
            for axis in (0, 1)
        )
        level = min(max(int(-np.log2(zoom) + 0.5), 0), len(self.pyramid) - 1)
        labels = _NO_LABELS if self.labels is None else self.labels
        opacity = _OUTLINE_OPACITY[style] if outlines else 0
        view = np.zeros(size[::-1], "<u4")
        palette, focus = self._palette(style), tuple(map(int, self.focus))
        dimmed = _NONE_DIMMED if self.dimmed is None or style == "original" else self.dimmed
        rest = self.pyramid[level], level, self.valid, focus, labels, palette, dimmed, opacity, highlight
        parallel_map(
            lambda rows: _draw(view[rows.start : rows.stop], xs, ys[rows.start : rows.stop + 1], *rest),
            split(size[1], _PIXELS_WORTH_A_THREAD // max(size[0], 1) + 1),
        )
        return view.view(np.uint8).reshape(size[1], size[0], 4)

    def _palette(self, style: Style) -> np.ndarray:
        if self.means is None or style in ("outlines", "original"):
            return _NO_PALETTE
        return self.means if style == "mean" else self._random_colours

    @cached_property
    def _random_colours(self) -> np.ndarray:
        assert self.means is not None
        return np.random.default_rng(0).integers(48, 240, self.means.shape, np.uint8)


def region_picture(
    rgb: np.ndarray, labels: Labels, style: Style = "mean", outlines: bool = True
) -> np.ndarray:
    """(H, W, 3) uint8 picture of the regions, pixel for pixel. Where labels are 0, `rgb` shows."""
    scene = Scene.of(rgb).with_regions(labels)
    return plain(scene.render((rgb.shape[1], rgb.shape[0]), style=style, outlines=outlines)[..., :3])


def heat_map(k_map: np.ndarray, k_range: tuple[float, float] | None = None) -> np.ndarray:
    """(H, W, 3) uint8 picture of log k over `k_range`, by default `heat_range(k_map)`."""
    low, high = np.log(k_range or heat_range(k_map))
    stops = np.linspace(0, 255, len(HEAT_COLOURS))
    table = np.stack([np.interp(np.arange(256), stops, band) for band in zip(*HEAT_COLOURS, strict=True)], 1)
    position = np.log(k_map, dtype=np.float32)
    position -= np.float32(low)
    position *= np.float32(255 / (high - low))
    picture = PIL.Image.fromarray(np.clip(position, 0, 255, out=position).astype(np.uint8))
    picture.putpalette(table.astype(np.uint8).tobytes())
    return np.array(picture.convert("RGB"))


def heat_range(k_map: np.ndarray) -> tuple[float, float]:
    """The map's range of k, widened to a factor of two so that a nearly constant map looks constant."""
    low, high = float(k_map.min()), float(k_map.max())
    widening = max(2 * low / high, 1) ** 0.5
    return low / widening, high * widening


@kernel
def _extend(extents: np.ndarray, labels: Labels) -> None:
    for y in range(labels.shape[0]):
        start = 0
        for x in range(1, labels.shape[1] + 1):
            if x == labels.shape[1] or labels[y, x] != labels[y, start]:
                label = labels[y, start]
                extents[label, 0], extents[label, 1] = (
                    min(extents[label, 0], start),
                    max(extents[label, 1], x - 1),
                )
                extents[label, 2], extents[label, 3] = min(extents[label, 2], y), y
                start = x


@kernel
def _draw(
    view: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    rgb: np.ndarray,
    level: int,
    valid: Mask,
    focus: tuple[int, ...],
    labels: Labels,
    palette: np.ndarray,
    dimmed: np.ndarray,
    opacity: int,
    highlight: int,
) -> None:
    left, top, width, height = focus
    for row in range(view.shape[0]):
        y = ys[row]
        if y < 0 or y >= valid.shape[0]:
            continue
        if row > 0 and ys[row - 1] == y == ys[row + 1]:  # Magnified rows and columns repeat.
            for col in range(view.shape[1]):
                view[row, col] = view[row - 1, col]
            continue
        inside_y = top <= y < top + height
        label_y, below = y - top, min(ys[row + 1] - top, height - 1)
        for col in range(view.shape[1]):
            x = xs[col]
            if col > 0 and xs[col - 1] == x == xs[col + 1]:
                view[row, col] = view[row, col - 1]
                continue
            if x < 0 or x >= valid.shape[1] or not valid[y, x]:
                continue
            inside = inside_y and left <= x < left + width
            label = labels[label_y, x - left] if inside and labels.size else np.int32(0)
            is_dim = dimmed.size > 0 and dimmed[label]
            if label and palette.size and not is_dim:
                red, green, blue = (
                    np.int64(palette[label, 0]),
                    np.int64(palette[label, 1]),
                    np.int64(palette[label, 2]),
                )
            else:
                at_y, at_x = y >> level, x >> level
                red, green, blue = (
                    np.int64(rgb[at_y, at_x, 0]),
                    np.int64(rgb[at_y, at_x, 1]),
                    np.int64(rgb[at_y, at_x, 2]),
                )
            tint, amount = (0, 0, 0), 0
            if not inside:
                tint, amount = (24, 24, 24), 185
            elif labels.size:
                beside, under = labels[label_y, min(xs[col + 1] - left, width - 1)], labels[below, x - left]
                on_border = beside != label or under != label
                if highlight and on_border and highlight in (label, beside, under):
                    tint, amount = (255, 225, 60), 256
                elif highlight and label == highlight:
                    tint, amount = (255, 225, 60), 70
                elif is_dim and dimmed[beside] and dimmed[under]:
                    tint, amount = (34, 40, 58), 165
                elif on_border:  # Light on dark and dark on light, so that it shows everywhere.
                    tone = 255 if 2 * red + 5 * green + blue < 800 else 0
                    tint, amount = (tone, tone, tone), opacity
            if amount:
                red += (tint[0] - red) * amount >> 8
                green += (tint[1] - green) * amount >> 8
                blue += (tint[2] - blue) * amount >> 8
            view[row, col] = red | green << 8 | blue << 16 | 255 << 24
