"""What Tune can show, and the work that makes each. It runs on workers, so nothing here touches Qt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from segstudio.core._support.cache import lazy
from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress
from segstudio.core._support.warning import gathered_warnings
from segstudio.core._support.words import counted, figure, format_k
from segstudio.core.imaging.columns import Table, column
from segstudio.core.imaging.contrast import Contrast
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.lengths import physical_area
from segstudio.core.imaging.reduction import covering
from segstudio.core.imaging.regions import known_pixels
from segstudio.core.imaging.segmentation import Segmentation, masked_background
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import ImageInfo
from segstudio.core.io.read.label_maps import read_regions
from segstudio.core.io.read.sources.limits import check_fits
from segstudio.core.io.read.truths import read_truth_file
from segstudio.core.io.write.region_table import RegionFilter, region_table, with_intensity
from segstudio.core.model.examples import Example
from segstudio.core.model.file import Model
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.adaptive import AdaptiveSegmentation, adapt
from segstudio.core.pipeline.corrections import lay_corrections
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.scene import RasterScene
from segstudio.core.project import ProjectImage
from segstudio.core.rendering.pictures import Scene, display_rgb, heat_map, heat_range
from segstudio.core.report.comparison import METHODS, constant_like, slic_like
from segstudio.core.session.image_cache import ImageCache

TITLES = {**METHODS, "target": "Target scale", "kmap": "k map", "original": "Original"}
"""The layers that every image has, by key."""
_MOST_BANDS_TOLD = 8
_OVERVIEW_SIDE = 1024


class Subject(NamedTuple):
    """All that decides a Picture. Of a large raster, that is a `window` in pixels of the working size."""

    image: ProjectImage
    setup: Setup
    size: WorkingSize
    contrast: Contrast
    window: Rect | None = None


class Place(NamedTuple):
    """The `extent` of the file that a scene covers. A large raster has an `overview` to show round it."""

    info: ImageInfo
    extent: Rect
    overview: Scene | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """Ready to be segmented and drawn: an image in its own pixels, or a part at the working size."""

    subject: Subject
    place: Place
    prepared: PreparedImage
    scene: Scene
    pixel_count: int

    @property
    def info(self) -> ImageInfo:
        return self.place.info

    @property
    def is_part(self) -> bool:
        return self.subject.window is not None

    @property
    def step(self) -> float:
        """The file's pixels across one of the scene's."""
        return self.place.extent.width / self.scene.shape[1]


@dataclass(frozen=True, eq=False)
class PaneLayer:
    """Something for a pane to show. `k_range` is that of a heat map."""

    title: str
    caption: str
    scene: Scene
    place: Place
    k_range: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionLayer(PaneLayer):
    """The scene has all `regions`, and dims those that are not kept.

    Attributes
    ----------
    found, regions : before and after the `corrections`
    fixed, kept : by label, whether the observer made a region, and whether it is an object
    table : of `regions`, once they are measured; `keep` is the limits that were applied to it
    scored : the labels found, or another tool's map, with background and no data masked
    """

    picture: Picture
    found: Segmentation
    regions: Segmentation
    fixed: np.ndarray
    kept: np.ndarray
    scored: np.ndarray
    corrections: Sequence[Example] = ()
    table: Table | None = None
    keep: RegionFilter = RegionFilter()  # noqa: RUF009  It is frozen.

    @lazy
    def count(self) -> int:
        return int(np.count_nonzero(self.kept))

    @lazy
    def kept_rows(self) -> np.ndarray:
        return self.kept[self.table["label"]] if self.table else self.kept[1:]

    @lazy
    def shown(self) -> Segmentation:
        """The objects alone, numbered from 1. It passes over every pixel, so it is for workers."""
        if self.count == self.regions.count:
            return self.regions
        numbers = (np.cumsum(self.kept) * self.kept).astype(np.int32)
        return replace(self.regions, labels=numbers[self.regions.labels])

    def limited(self, table: Table, keep: RegionFilter) -> Self:
        kept = self.fixed.copy()
        kept[table["label"]] |= keep.mask(table, self.picture.subject.setup.bands.use)
        return replace(self, table=table, keep=keep, kept=kept)._dressed()

    def label_of(self, pixel: tuple[int, int] | None) -> int:
        """The region at a pixel of the file, or 0."""
        if pixel is None:
            return 0
        extent, step = self.place.extent, self.picture.step
        return self.scene.label_at(
            *(math.floor((pixel[axis] - extent[axis] + 0.5) / step) for axis in (0, 1))
        )

    def pixel_at(self, x: int, y: int) -> tuple[int, int]:
        """The file's pixel in the middle of one of the scene's."""
        extent, step = self.place.extent, self.picture.step
        return extent.x + int((x + 0.5) * step), extent.y + int((y + 0.5) * step)

    def pixel_of(self, label: int) -> tuple[int, int]:
        """A pixel of the file in a region: the middle one of its middle row, if it has any there."""
        box = self.scene.box_of(label)
        for y in (box.y + box.height // 2, box.y):
            if (xs := np.flatnonzero(self.regions.labels[y, box.slices[1]] == label)).size:
                break
        return self.pixel_at(box.x + int(xs[len(xs) // 2]), y)

    def describe(self, label: int) -> str:
        measures, side = self.regions.measures, self.picture.info.pixel_size
        area = round(measures.areas[label] * self.picture.step**2)
        means = [figure(mean) for mean in measures.means[label]]
        extent = f" ({physical_area(area, side)})" if side else ""
        colour = ", ".join(means[:_MOST_BANDS_TOLD]) + ", …" * (len(means) > _MOST_BANDS_TOLD)
        k = "" if measures.ks is None else f" · k {format_k(measures.ks[label])}"
        name = f"{self.noun.title()} {np.count_nonzero(self.kept[: label + 1]):,}"
        name = (
            name + ", fixed by hand" * bool(self.fixed[label]) if self.kept[label] else "Outside the limits"
        )
        return f"{name} · {counted(area, 'pixel')}{extent} · mean {colour}{k}"

    @property
    def noun(self) -> str:
        has_background = self.regions.measures.areas.sum() < self.picture.pixel_count
        return "object" if has_background or self.keep != RegionFilter() else "region"

    def _dressed(self) -> Self:
        """With the caption and the dimming that suit its objects."""
        k, total = self.found.k_map, self.regions.count
        count = counted(self.count, self.noun) + f", {total - self.count:,} dropped" * (self.count < total)
        setting = f" at k {format_k(k)}" if isinstance(k, float | int) else ""
        picture = self.picture
        notes = " here" * picture.is_part + f" · at size {picture.subject.size}" * (picture.step > 1)
        notes += " · corrected" * bool(self.corrections)
        caption = f"{self.title} · {count}{setting}{notes}"
        return replace(self, caption=caption, scene=replace(self.scene, dimmed=~self.kept))


@dataclass(frozen=True, eq=False)
class Adapted:
    """A model's result. `as_in_batch` is false for a frame that a run over the clip would start otherwise."""

    picture: Picture
    model: Model
    result: AdaptiveSegmentation
    layer: PaneLayer
    heat: PaneLayer
    warnings: Sequence[str]
    as_in_batch: bool


def load_picture(cache: ImageCache, subject: Subject) -> Picture:
    image, setup, size, contrast, _ = subject
    info, way_out = cache.frames.info(image), "choose a smaller working size in Settings"
    check_fits(image.path, info, info.shape, size.shape_for(info.shape, info.pixel_size), way_out)
    prepared = cache.prepared_image(image, setup, size)
    valid = prepared.source.valid
    scene = Scene.of(display_rgb(prepared.source, contrast, prepared.image), valid)
    return Picture(
        subject, Place(info, Rect.whole(valid.shape)), prepared, scene, int(np.count_nonzero(valid))
    )


def survey(cache: ImageCache, subject: Subject, _: Progress) -> RasterScene:
    raster_scene = RasterScene(cache.raster(subject.image), subject.setup, subject.size)
    raster_scene.look  # noqa: B018  Sampled now, before the user has zoomed in.
    return raster_scene


def load_part(cache: ImageCache, subject: Subject, whole: Place, raster_scene: RasterScene) -> Picture:
    """Exposure and colours are taken from all of the raster, as a batch takes them."""
    image, setup, size, contrast, window = subject
    assert window
    raster, shape = cache.raster(image), image.shape_at(size)
    extent = covering(window, shape, image.shape)
    pixels = raster.read(window) if shape == image.shape else raster.reduced(shape, window)
    pixels = replace(pixels, stack_range=raster.ranged(setup.bands).range)
    prepared = PreparedImage(pixels, setup, size, raster_scene.look)
    grid = image.grid(size, setup.tile_size)  # k is searched on the whole image's tiles.
    xs = tuple(x - window.x for x in grid.xs if 0 <= x - window.x <= window.width - grid.width)
    ys = tuple(y - window.y for y in grid.ys if 0 <= y - window.y <= window.height - grid.height)
    prepared.grid = prepared.tiling.grid = grid._replace(xs=xs, ys=ys)
    scene = Scene.of(cache.picture(image, setup.bands, contrast, shape, window)[0], pixels.valid)
    return Picture(
        subject, whole._replace(extent=extent), prepared, scene, int(np.count_nonzero(pixels.valid))
    )


def load_overview(cache: ImageCache, subject: Subject, _: Progress) -> PaneLayer:
    image, info = subject.image, cache.raster(subject.image).info
    rgba = cache.overview(image, subject.setup.bands, subject.contrast, _OVERVIEW_SIDE)
    scene = Scene.of(rgba[..., :3], rgba[..., 3] > 0)
    return PaneLayer(
        TITLES["original"], TITLES["original"], scene, Place(info, Rect.whole(info.shape), scene)
    )


def load_detail(
    cache: ImageCache, subject: Subject, whole: PaneLayer, shape: tuple[int, int], window: Rect, _: Progress
) -> PaneLayer:
    """`window` of the image as reduced to `shape`."""
    scene = Scene.of(*cache.picture(subject.image, subject.setup.bands, subject.contrast, shape, window))
    extent = covering(window, shape, subject.image.shape)
    return replace(whole, scene=scene, place=whole.place._replace(extent=extent))


def region_layer(
    picture: Picture, title: str, found: Segmentation, given: np.ndarray | None = None
) -> RegionLayer:
    """Before corrections and limits. `given` is a file's map."""
    _ = found.measures  # Here on the worker, so that the window never waits for them.
    labels = np.arange(found.count + 1)
    return RegionLayer(
        title,
        "",
        picture.scene.with_regions(found.labels),
        picture.place,
        picture=picture,
        found=found,
        regions=found,
        fixed=labels < 0,
        kept=labels > 0,
        scored=masked_background(found.labels) if given is None else given,
    )._dressed()


def corrected_layer(layer: RegionLayer, corrections: Sequence[Example], _: Progress) -> PaneLayer:
    picture, found = layer.picture, layer.found
    labels, fixed = lay_corrections(found.labels, corrections, picture.scene.valid, picture.place.extent)
    plain_layer = region_layer(picture, layer.title, replace(found, labels=labels), layer.scored)
    return replace(plain_layer, found=found, fixed=fixed, corrections=corrections)._dressed()


def measure(layer: RegionLayer, _: Progress) -> Table:
    """In the file's pixels, also for a part of it."""
    picture, regions = layer.picture, layer.regions
    table = with_intensity(region_table(regions.image, regions.labels), picture.subject.setup.bands.use)
    if picture.is_part:
        for name in [name for name in table if column(name).unit == "px"]:
            start = {"x_px": picture.place.extent.x, "y_px": picture.place.extent.y}.get(name, 0)
            table[name] = table[name] * picture.step ** (1 + (name == "area_px")) + start
    return table


def apply_model(picture: Picture, model: Model, last: Adapted | None, progress: Progress) -> Adapted:
    """Segment as a batch does, where only a video's frames start from the `last` one's result."""
    ref, previous, as_in_batch = picture.subject.image.ref, None, True
    if picture.info.is_video and ref.frame:
        as_in_batch = False
        if last and last.model == model and last.picture.subject.image.ref.digest == ref.digest:
            previous = last.result
            as_in_batch = last.as_in_batch and last.picture.subject.image.ref.frame == ref.frame - 1
    with gathered_warnings() as warnings:
        result = adapt(picture.prepared, model, previous, progress)
    k_range = heat_range(result.k_map)
    layer = region_layer(picture, TITLES["adaptive"], result)
    progress(1, 1)
    low, high = (format_k(float(k)) for k in (result.k_map.min(), result.k_map.max()))
    heat = replace(
        layer,
        title=TITLES["kmap"],
        caption=f"k map · {low} everywhere" if low == high else f"k map · {low} to {high}",
        scene=replace(
            layer.scene, pyramid=Scene.of(heat_map(result.k_map, k_range)).pyramid, means=None, dimmed=None
        ),
        k_range=k_range,
    )
    return Adapted(picture, model, result, layer, heat, warnings, as_in_batch)


def constant_layer(adapted: Adapted, progress: Progress) -> PaneLayer:
    k, labels = constant_like(adapted.picture.prepared, adapted.result, progress)
    return region_layer(adapted.picture, TITLES["constant"], adapted.picture.prepared.segmentation(labels, k))


def slic_layer(adapted: Adapted, progress: Progress) -> PaneLayer:
    if not adapted.picture.pixel_count:
        raise SegstudioError("The image has no valid pixel, so there is nothing to compare.")
    labels = slic_like(adapted.picture.prepared, adapted.result, progress)
    return region_layer(adapted.picture, TITLES["slic"], adapted.picture.prepared.segmentation(labels))


def file_layers(picture: Picture, path: Path, is_truth: bool, progress: Progress) -> list[RegionLayer]:
    frame = picture.subject.image.ref.frame if picture.info.frame_count > 1 else None
    info, layers = picture.info, []
    maps = (
        read_truth_file(path, info, frame, image_path=picture.subject.image.path)
        if is_truth
        else read_regions(path, info.shape, frame, info.georeference)
    )
    for done, (name, given) in enumerate(maps.items()):
        progress(done, len(maps))
        labels = renumber(np.asarray(given), known_pixels(given, picture.scene.valid))
        layers.append(region_layer(picture, name, picture.prepared.segmentation(labels), given))
    return layers
