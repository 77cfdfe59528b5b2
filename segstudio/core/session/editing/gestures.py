"""What each gesture means. `slack` is how far, in pixels, the hand may have strayed from what it meant.

Each returns a patch for the sheet, or None if the stroke means nothing there.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import groupby

import numpy as np
from scipy import ndimage

from segstudio.core.imaging.image import Mask
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.model.examples import BACKGROUND, UNKNOWN
from segstudio.core.session.editing import strokes
from segstudio.core.session.editing.sheet import Patch, Sheet, extent, placed, tally, union

Levels = Callable[[int, Rect], np.ndarray]
"""The segmenter's labels at a step of the ladder, in a window of the picture."""

_RIM = 0.35
"""Of a redrawn object's radius: what is left of the old one is no object if it is about as thin."""
_NOTICEABLE = 1.1
"""Growing and shrinking go on until the area has changed by this factor."""
_BULK = 0.9
_SURROUNDINGS = 96


def keep(sheet: Sheet, point: np.ndarray) -> Patch | None:
    """The object under a click is right as it is."""
    if (label := label_at(sheet, point)) <= BACKGROUND:
        return None
    patch = sheet.copy(sheet.box([label]))
    return patch.state(patch.labels == label, label)


def draw(sheet: Sheet, stroke: np.ndarray, slack: float, label: int | None = None) -> Patch | None:
    """What a loop encloses becomes one object, or `label`, whatever was there."""
    margin = math.ceil(2 * max(slack, _RIM * float(np.ptp(stroke, axis=0).min()) / 2)) + 2
    patch = sheet.copy(strokes.bounds(stroke, margin, sheet.shape))
    inside = strokes.enclosed(stroke, patch.rect) & sheet.valid[patch.rect.slices]
    if (area := int(inside.sum())) < max(slack * strokes.length(stroke) / 4, 3):
        return None
    covered, taken = np.unique(patch.labels[inside], return_counts=True)
    patch.state(inside, sheet.new_label() if label is None else label)
    rim = max(slack, _RIM * math.sqrt(area / math.pi))
    widths = {
        old: rim if 2 * lost > sheet.areas[old] else slack
        for old, lost in zip(covered.tolist(), taken.tolist(), strict=True)
        if old > BACKGROUND
    }
    parted = _tidy(sheet, patch, inside, widths, sheet.areas)
    return _separate(sheet, patch, parted) if parted else patch


def join(sheet: Sheet, stroke: np.ndarray, slack: float) -> Patch | None:
    """The objects crossed become one, together with any narrow gap between them."""
    if not (objects := crossed(sheet, stroke, slack)):
        return None
    reach = math.ceil(2 * slack)
    patch = sheet.copy(sheet.box(objects))
    joined = np.isin(patch.labels, objects)
    gaps = patch.labels == BACKGROUND
    if len(objects) > 1 and gaps.any():
        near = strokes.bounds(stroke, _SURROUNDINGS, sheet.shape)
        at = near.relative_to(patch.rect).grown(0, joined.shape).slices
        apart = np.sort([_distance_to(patch.labels[at] == each) for each in objects], axis=0)
        joined[at] |= gaps[at] & (apart[0] + apart[1] <= reach + 1) & _closed(joined[at], reach)
    return patch.state(joined, objects[0])


def cut(sheet: Sheet, stroke: np.ndarray, slack: float) -> Patch | None:
    """Divide the objects that a line runs through, or nearly through."""
    if strokes.is_loop(stroke, slack):
        stroke = np.vstack([stroke, stroke[:1]])
    else:
        stroke = _carried_on(sheet, _carried_on(sheet, stroke, slack)[::-1], slack)
    pixels = strokes.pixels_along(stroke)
    near = strokes.bounds(stroke, math.ceil(4 * slack) + 8, sheet.shape)
    nearby, line = sheet.labels[near.slices], strokes.line(pixels, near)
    # One that holds together nearby needs no more work, however large it is.
    objects = [
        label
        for label in np.unique(nearby[line & (nearby > BACKGROUND)]).tolist()
        if _divisions(nearby == label, line, slack)
    ]
    if not objects:
        return None
    patch, divided = sheet.copy(sheet.box(objects)), False
    for label in objects:
        box = sheet.box([label])
        at, line = box.relative_to(patch.rect).slices, strokes.line(pixels, box)
        for pieces in _divisions(patch.labels[at] == label, line, slack):
            sizes = np.bincount(pieces.ravel())[1:]
            # Cutting a corner off a region says nothing of the rest, which may well be background.
            for piece in np.flatnonzero(sizes < _BULK * sizes.sum()) + 1:
                Patch(box, patch.labels[at], patch.touched[at]).state(pieces == piece, sheet.new_label())
                divided = True
    return patch if divided else None


def clear(sheet: Sheet, stroke: np.ndarray, slack: float, label: int) -> Patch | None:
    """Make BACKGROUND or UNKNOWN of what a loop encloses, or else of the objects clicked or crossed."""
    if strokes.is_loop(stroke, slack):
        return draw(sheet, stroke, slack, label)
    if not (objects := crossed(sheet, stroke, slack)):
        return None
    patch = sheet.copy(sheet.box(objects))
    return patch.state(np.isin(patch.labels, objects), label)


def grow(sheet: Sheet, point: np.ndarray, levels: Levels) -> Patch | None:
    """Take in the next larger region of the hierarchy, but for what the user has already fixed."""
    label = label_at(sheet, point)
    if label == UNKNOWN:
        return None
    around = sheet.box([label]) if label else strokes.bounds(point[None], 0, sheet.shape)
    patch = sheet.copy(around.grown(max(*around[2:], _SURROUNDINGS), sheet.shape))
    own = (patch.labels == label) & (label > BACKGROUND)
    free = (patch.labels != UNKNOWN) & (~patch.touched | (patch.labels == BACKGROUND) & (not label))

    @cache
    def grown(step: int) -> Mask:
        return own | _region_at(levels(step, patch.rect), point, patch.rect) & free

    wanted = _NOTICEABLE * own.sum()
    step = bisect_left(range(len(LADDER) - 1), True, key=lambda step: grown(step).sum() > wanted)
    larger = own | _region_at(grown(step), point, patch.rect)
    return patch.state(larger, label or sheet.new_label()) if larger.sum() > own.sum() else None


def shrink(sheet: Sheet, point: np.ndarray, levels: Levels) -> Patch | None:
    """Keep the next smaller region of the hierarchy. The rest falls into that level's regions."""
    if (label := label_at(sheet, point)) <= BACKGROUND:
        return None
    patch = sheet.copy(sheet.box([label]))
    own, level = patch.labels == label, cache(lambda step: levels(step, patch.rect))

    def kept(step: int) -> Mask:
        return own & _region_at(level(step), point, patch.rect)

    wanted = own.sum() / _NOTICEABLE
    step = bisect_left(range(len(LADDER)), True, key=lambda step: kept(step).sum() > wanted) - 1
    if step < 0 or not kept(step).any():
        return None
    patch.labels[own], patch.touched[own] = _as_new(sheet, level(step)[own]), False
    return patch.state(kept(step), label)


def start_from(sheet: Sheet, rect: Rect, regions: np.ndarray, slack: float) -> Patch:
    """Put other regions wherever the user has said nothing."""
    patch = sheet.copy(rect)
    free = ~patch.touched & (patch.labels != UNKNOWN)
    regions = _as_new(sheet, regions)
    patch.labels[free] = regions[free]
    fixed = patch.touched & (patch.labels > BACKGROUND)
    covered = np.unique(regions[fixed & (regions > BACKGROUND)]).tolist()
    _tidy(sheet, patch, fixed, dict.fromkeys(covered, slack), tally(regions.ravel()))
    return patch


def label_at(sheet: Sheet, point: np.ndarray) -> int:
    found = sheet.labels[strokes.within(np.floor(point[None]).astype(int), Rect.whole(sheet.shape))]
    return int(found[0]) if found.size else UNKNOWN


def crossed(sheet: Sheet, stroke: np.ndarray, slack: float) -> list[int]:
    """The objects that a stroke means: not those that it only grazes, or overshoots into."""
    if strokes.is_click(stroke, slack):
        return [label] if (label := label_at(sheet, stroke[0])) > BACKGROUND else []
    rows, cols = strokes.within(strokes.pixels_along(stroke), Rect.whole(sheet.shape))
    under, deep = sheet.labels[rows, cols], np.ones(len(rows), bool)
    reach = max(round(0.75 * slack), 1)
    for down, across in (reach, 0), (-reach, 0), (0, reach), (0, -reach):
        beside = sheet.labels[
            np.clip(rows + down, 0, sheet.shape[0] - 1), np.clip(cols + across, 0, sheet.shape[1] - 1)
        ]
        deep &= (beside == under) | (beside == UNKNOWN)
    runs = [label for label, _ in groupby(under.tolist())]
    meant = set(under[deep].tolist())
    meant |= {run for before, run, after in zip(runs, runs[1:], runs[2:], strict=False) if before != after}
    meant |= {run for run in runs if sheet.areas[run] < (5 * slack) ** 2}
    objects = [label for label in dict.fromkeys(runs) if label > BACKGROUND]
    return [label for label in objects if label in meant] or objects


def _tidy(
    sheet: Sheet, patch: Patch, drawn: Mask, widths: dict[int, float], areas: Counter[int]
) -> list[int]:
    """Clear away what is left beside `drawn` of each object, where it is no thicker than twice its width.

    `areas` are those that the objects had. Returns the objects that may have fallen into parts.
    """
    if not widths:
        return []
    away, slivers, parted = _distance_to(drawn), np.zeros(drawn.shape, bool), []
    for old, width in widths.items():
        left = patch.labels == old
        if (box := extent(left)) is None:
            continue
        at = box.grown(1, left.shape).slices
        own = left[at]
        body = _distance_to(_distance_to(~own) > width) <= width + 1
        # Of a small or thin neighbour that is only nicked, the loop takes just what it covers.
        if body.any() or 4 * own.sum() <= 3 * areas[old]:
            thin = own & ~body & (away[at] <= 2 * width)
            parts, count = ndimage.label(own & ~thin)
            is_crumb = np.bincount(parts.ravel()) < (2 * width) ** 2
            is_crumb[parts[body | (away[at] > 2 * width + 2)]] = False
            slivers[at] |= thin | own & is_crumb[parts]
            parted += [old] * (count > 1)
    if slivers.any():
        _hand_over(sheet, patch, slivers, drawn)
    return parted


def _separate(sheet: Sheet, patch: Patch, objects: list[int]) -> Patch:
    """Each part that the patch cuts off becomes an object. Parts that lead far away may yet meet there."""
    whole = union([sheet.box(objects), patch.rect])
    near = patch.rect.grown(2 * _SURROUNDINGS, sheet.shape).relative_to(whole)
    inner = near.grown(0, (whole.height, whole.width))
    wide = sheet.copy(placed(inner, whole))
    at = patch.rect.relative_to(wide.rect).slices
    wide.labels[at], wide.touched[at] = patch.labels, patch.touched
    far = np.zeros(wide.labels.shape, bool)
    far[0] |= inner.y > 0
    far[:, 0] |= inner.x > 0
    far[-1] |= inner.y + inner.height < whole.height
    far[:, -1] |= inner.x + inner.width < whole.width
    for label in objects:
        parts, _ = ndimage.label(wide.labels == label)
        here = [part for part in np.unique(parts[at]).tolist() if part]
        staying = set(parts[far].tolist()).intersection(here) or here[:1]
        for part in set(here).difference(staying):
            wide.labels[parts == part] = sheet.new_label()
    return wide


def _hand_over(sheet: Sheet, patch: Patch, slivers: Mask, drawn: Mask) -> None:
    """Slivers go to what lies beyond them, so that the drawn outline stays where it was drawn."""
    heirs = ~slivers & ~drawn & (patch.labels != UNKNOWN)
    parts, _ = ndimage.label(slivers)
    enclosed = slivers & ~np.isin(parts, parts[slivers & ndimage.binary_dilation(heirs)])
    for these, takers in (slivers & ~enclosed, heirs), (enclosed, drawn):
        if these.any():
            nearest = _nearest(takers, these)
            patch.labels[these], patch.touched[these] = patch.labels[nearest], patch.touched[nearest]
    if sheet.areas[BACKGROUND]:  # Where there is background, no fixed object need grow.
        patch.labels[slivers & patch.touched & (patch.labels > BACKGROUND)] = BACKGROUND


def _carried_on(sheet: Sheet, stroke: np.ndarray, slack: float) -> np.ndarray:
    """A cut that stops shortly before the border of its object goes on to it."""
    end, label = stroke[-1], label_at(sheet, stroke[-1])
    if label <= BACKGROUND:
        return stroke
    pixels = strokes.pixels_along(stroke)
    inside = int((sheet.labels[strokes.within(pixels, Rect.whole(sheet.shape))] == label).sum())
    reach = min(max(3 * slack, inside / 4), 0.75 * inside)
    heading = end - 0.5 - pixels[max(len(pixels) - 1 - math.ceil(4 * slack), 0)]
    near = strokes.bounds(end[None], math.ceil(reach), sheet.shape)
    rows, cols = np.nonzero(np.pad(sheet.labels[near.slices] != label, 1, constant_values=True))
    ways = np.stack([cols + near.x - 0.5, rows + near.y - 0.5], axis=1) - end
    far = np.hypot(*ways.T)
    far[ways @ heading < 0.5 * far * np.hypot(*heading)] = np.inf
    return np.vstack([stroke, end + ways[far.argmin()]]) if far.min() <= reach else stroke


def _divisions(region: Mask, line: Mask, slack: float) -> list[np.ndarray]:
    """The pieces of each connected part of a region that the line divides."""
    parts, _ = ndimage.label(region)
    found = (_pieces(parts == part, line, slack) for part in np.unique(parts[line & region]))
    return [pieces for pieces in found if pieces.any()]


def _pieces(region: Mask, line: Mask, slack: float) -> np.ndarray:
    """A region's pieces from 1, if the line leaves two or more that are no slivers; or else zeros."""
    parts, _ = ndimage.label(region & ~line)
    solid = np.unique(parts[ndimage.binary_erosion(parts > 0, iterations=max(round(slack / 2), 1))])
    numbers = np.zeros(parts.max() + 1, np.int32)
    if len(solid) < 2:
        return numbers[parts]
    numbers[solid] = np.arange(1, len(solid) + 1)
    pieces = numbers[parts]
    box = extent(rest := region & (pieces == 0))
    assert box
    at = box.grown(2, region.shape).slices
    pieces[at][rest[at]] = pieces[at][_nearest(pieces[at] > 0, rest[at])]
    return pieces


def _region_at(regions: np.ndarray, point: np.ndarray, rect: Rect) -> Mask:
    """The connected part under a point of a region. Background has none."""
    at = int(point[1]) - rect.y, int(point[0]) - rect.x
    parts, _ = ndimage.label((regions == regions[at]) & (regions > 0))
    return (parts == parts[at]) & (parts > 0)


def _as_new(sheet: Sheet, regions: np.ndarray) -> np.ndarray:
    found, index = np.unique(regions, return_inverse=True)
    return np.array([sheet.new_label() if each > 0 else BACKGROUND for each in found], np.int32)[index]


def _distance_to(mask: Mask) -> np.ndarray:
    return ndimage.distance_transform_edt(~mask) if mask.any() else np.full(mask.shape, np.inf)


def _nearest(takers: Mask, these: Mask) -> tuple[np.ndarray, ...]:
    """For each of `these` pixels, the index of the nearest taker."""
    indices = ndimage.distance_transform_edt(~takers, return_distances=False, return_indices=True)
    return tuple(indices[:, these])


def _closed(mask: Mask, reach: int) -> Mask:
    return ndimage.minimum_filter(ndimage.maximum_filter(mask, reach + 1 | 1), reach + 1 | 1)
