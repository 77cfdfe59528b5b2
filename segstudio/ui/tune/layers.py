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
from segstudio.core.imaging.labels import renumber
from segstudio.core.imaging.lengths import physical_area
from segstudio.core.imaging.regions import known_pixels
from segstudio.core.imaging.segmentation import Segmentation, masked_background
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import ImageInfo
from segstudio.core.io.read.label_maps import read_regions
from segstudio.core.io.read.sources.limits import check_fits, fits
from segstudio.core.io.read.truths import read_truth_file
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.file import Model
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.adaptive import AdaptiveSegmentation, adapt
from segstudio.core.pipeline.prepared import PreparedImage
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
class PaneLayer:
    """Something for a pane to show. `k_range` is that of a heat map."""

    title: str
    caption: str
    scene: Scene
    k_range: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class RegionLayer(PaneLayer):
    """Of the regions `found`, the scene has those `shown`, which the limits keep.

    `scored` is the labels, or another tool's map, with background and no data masked.
    """

    picture: Picture
    found: Segmentation
    shown: Segmentation
    scored: np.ndarray

    def count_kept(self, keep: RegionFilter) -> int:
        bands, (areas, means, _) = self.picture.prepared.setup.bands.use, self.found.measures
        return int(keep.keeps(means[:, list(bands) if bands else slice(None)].mean(axis=1), areas).sum())

    def describe(self, label: int) -> str:
        measures, side = self.shown.measures, self.picture.info.pixel_size
        area, means = int(measures.areas[label]), [figure(mean) for mean in measures.means[label]]
        extent = f" ({physical_area(area, side)})" if side else ""
        colour = ", ".join(means[:_MOST_BANDS_TOLD]) + ", …" * (len(means) > _MOST_BANDS_TOLD)
        k = "" if measures.ks is None else f" · k {format_k(measures.ks[label])}"
        return f"Region {label:,} · {counted(area, 'pixel')}{extent} · mean {colour}{k}"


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
    picture: Picture, title: str, found: Segmentation, given: np.ndarray | None = None
) -> RegionLayer:
    """The limits apply to every result but one that is `given` by a file."""
    shown = picture.prepared.keep_objects(found, picture.subject.keep) if given is None else found
    _ = found.measures, shown.measures  # Here on the worker, so that the window never waits for them.
    objects = "" if shown is found else f"{counted(shown.count, 'object')} of "
    setting = f" at k {format_k(found.k_map)}" if isinstance(found.k_map, float | int) else ""
    return RegionLayer(
        title,
        f"{title} · {objects}{counted(found.count, 'region')}{setting}",
        picture.scene.with_regions(shown.labels),
        picture=picture,
        found=found,
        shown=shown,
        scored=masked_background(found.labels) if given is None else given,
    )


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
        scene=replace(layer.scene, pyramid=Scene.of(heat_map(result.k_map, k_range)).pyramid, means=None),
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
        read_truth_file(path, info, frame)
        if is_truth
        else read_regions(path, info.shape, frame, info.georeference)
    )
    for done, (name, given) in enumerate(maps.items()):
        progress(done, len(maps))
        labels = renumber(np.asarray(given), known_pixels(given, picture.scene.valid))
        layers.append(region_layer(picture, name, picture.prepared.segmentation(labels), given))
    return layers
