"""What Tune can show, and the work that makes each. It runs on workers, so nothing here touches Qt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress
from segstudio.core._support.warning import gathered_warnings
from segstudio.core._support.words import counted, figure, format_k
from segstudio.core.imaging.image import plain
from segstudio.core.imaging.labels import Labels, renumber
from segstudio.core.imaging.lengths import physical_area
from segstudio.core.imaging.regions import known_pixels, region_statistics
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import ImageInfo
from segstudio.core.io.read.label_maps import read_regions
from segstudio.core.io.read.limits import check_fits, fits
from segstudio.core.io.read.truths import read_truth_file
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.file import Model
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.adaptive import AdaptiveResult, PreparedImage, adapt
from segstudio.core.project import ProjectImage
from segstudio.core.rendering.pictures import Scene, display_rgb, heat_map, heat_range
from segstudio.core.report.comparison import METHODS, constant_like, slic_like
from segstudio.core.session.image_cache import ImageCache

TITLES = {**METHODS, "target": "Target scale", "kmap": "k map", "original": "Original"}
"""The layers that every image has, by key."""
_MOST_BANDS_TOLD = 8


class Subject(NamedTuple):
    """All that decides a Picture."""

    image: ProjectImage
    setup: Setup
    size: WorkingSize
    contrast: tuple[float, float]
    keep: RegionFilter


@dataclass(frozen=True, eq=False)
class Picture:
    """An image, ready to be segmented and drawn."""

    subject: Subject
    info: ImageInfo
    prepared: PreparedImage
    scene: Scene
    pixel_count: int


@dataclass(frozen=True, eq=False)
class Regions:
    """A segmentation. `areas`, `means` (in the file's intensities) and `ks` are indexed by label.

    `given` is what gets scored: the labels, or another tool's map with its nodata masked.
    """

    picture: Picture
    labels: Labels
    given: np.ndarray
    k_map: np.ndarray | float | None
    areas: np.ndarray
    means: np.ndarray
    ks: np.ndarray | None

    @property
    def count(self) -> int:
        return len(self.areas) - 1

    def kept_by(self, keep: RegionFilter) -> np.ndarray:
        """For each region from 1 on, whether it is an object."""
        bands = self.picture.prepared.setup.bands.use
        intensities = self.means[:, list(bands) if bands else slice(None)].mean(axis=1)
        return keep.keeps(intensities, self.areas)[1:]

    def describe(self, label: int) -> str:
        area, side = int(self.areas[label]), self.picture.info.pixel_size
        extent = f" ({physical_area(area, side)})" if side else ""
        means = [figure(mean) for mean in self.means[label]]
        colour = ", ".join(means[:_MOST_BANDS_TOLD]) + ", …" * (len(means) > _MOST_BANDS_TOLD)
        k = "" if self.ks is None else f" · k {format_k(self.ks[label])}"
        return f"Region {label:,} · {counted(area, 'pixel')}{extent} · mean {colour}{k}"


@dataclass(frozen=True, eq=False)
class Layer:
    """Something for a pane to show. `k_range` is that of a heat map.

    `regions` are all that were found, and `shown` those in the scene, which the limits keep.
    """

    title: str
    caption: str
    scene: Scene
    regions: Regions | None = None
    shown: Regions | None = None
    k_range: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Adapted:
    """A model's result. `as_in_batch` is false for a frame that a run over the clip would start otherwise."""

    picture: Picture
    model: Model
    result: AdaptiveResult
    layer: Layer
    heat: Layer
    doubts: Sequence[str]
    as_in_batch: bool


def load_picture(cache: ImageCache, subject: Subject) -> Picture:
    image, setup, size, contrast, _ = subject
    info = cache.frames.info(image)
    way_out = (
        "choose a smaller working size in Settings"
        if fits(info, info.shape)
        else "it cannot be previewed whole, but a batch can segment it at a working size"
    )
    check_fits(image.path, info, info.shape, size.shape_for(info.shape, info.pixel_size), way_out)
    prepared = cache.prepared_image(image, setup, size)
    valid = prepared.source.valid
    scene = Scene.of(display_rgb(prepared.source, contrast), valid)
    return Picture(subject, info, prepared, scene, int(np.count_nonzero(valid)))


def region_layer(
    picture: Picture,
    title: str,
    labels: Labels,
    k_map: np.ndarray | float | None = None,
    given: np.ndarray | None = None,
) -> Layer:
    """The limits apply to every result but one that is `given` by a file."""
    regions = shown = _measured(picture, labels, k_map, given)
    count, keep, prepared = counted(regions.count, "region"), picture.subject.keep, picture.prepared
    if given is None and keep != RegionFilter():
        shown = _measured(picture, keep.apply(prepared.image, labels, prepared.setup.bands.use), k_map, None)
        count = f"{counted(shown.count, 'object')} of {count}"
    setting = f" at k {format_k(k_map)}" if isinstance(k_map, float | int) else ""
    caption = f"{title} · {count}{setting}"
    return Layer(title, caption, picture.scene.with_regions(shown.labels), regions, shown)


def _measured(
    picture: Picture, labels: Labels, k_map: np.ndarray | float | None, given: np.ndarray | None
) -> Regions:
    statistics, pixels = region_statistics(picture.prepared.source, labels), picture.prepared.image.pixels
    means = statistics.means_of(
        plain(pixels, np.uint8 if pixels.dtype == np.uint8 else np.promote_types(pixels.dtype, np.float32))
    )
    ks = None
    if isinstance(k_map, np.ndarray):
        ks = statistics.means_of(plain(k_map)[..., None])[:, 0]
    elif k_map:
        ks = np.full(len(means), k_map)
    return Regions(picture, labels, labels if given is None else given, k_map, statistics.areas, means, ks)


def apply_model(picture: Picture, model: Model, last: Adapted | None, progress: Progress) -> Adapted:
    """Segment as a batch does, where only a video's frames start from the `last` one's result."""
    ref, previous, as_in_batch = picture.subject.image.ref, None, True
    if picture.info.is_video and ref.frame:
        as_in_batch = False
        if last and last.model == model and last.picture.subject.image.ref.digest == ref.digest:
            previous = last.result
            as_in_batch = last.as_in_batch and last.picture.subject.image.ref.frame == ref.frame - 1
    with gathered_warnings() as doubts:
        result = adapt(picture.prepared, model, previous, progress)
    k_range = heat_range(result.k_map)
    layer = region_layer(picture, TITLES["adaptive"], result.labels, result.k_map)
    progress(1, 1)
    low, high = (format_k(float(k)) for k in (result.k_map.min(), result.k_map.max()))
    heat = Layer(
        TITLES["kmap"],
        f"k map · {low} everywhere" if low == high else f"k map · {low} to {high}",
        replace(layer.scene, pyramid=Scene.of(heat_map(result.k_map, k_range)).pyramid, means=None),
        layer.regions,
        layer.shown,
        k_range,
    )
    return Adapted(picture, model, result, layer, heat, doubts, as_in_batch)


def constant_layer(adapted: Adapted, progress: Progress) -> Layer:
    k, labels = constant_like(adapted.picture.prepared, adapted.result, progress)
    return region_layer(adapted.picture, TITLES["constant"], labels, k)


def slic_layer(adapted: Adapted, progress: Progress) -> Layer:
    if not adapted.picture.pixel_count:
        raise SegstudioError("The image has no valid pixel, so there is nothing to compare.")
    labels = slic_like(adapted.picture.prepared, adapted.result, progress)
    return region_layer(adapted.picture, TITLES["slic"], labels)


def file_layers(picture: Picture, path: Path, is_truth: bool, progress: Progress) -> list[Layer]:
    frame = picture.subject.image.ref.frame if picture.info.frame_count > 1 else None
    info, layers = picture.info, []
    maps = (
        read_truth_file(path, info, frame)
        if is_truth
        else read_regions(path, info.shape, frame, info.georeference)
    )
    for done, (name, given) in enumerate(maps.items()):
        progress(done, len(maps))
        labels = renumber(np.asarray(given), known_pixels(given, picture.scene.valid))
        layers.append(region_layer(picture, name, labels, given=given))
    return layers
