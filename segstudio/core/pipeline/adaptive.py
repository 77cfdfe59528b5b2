"""Adaptive segmentation: a k for each tile, smoothed into a map, and one segmentation with that map."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from segstudio.core._support.progress import Progress, no_progress
from segstudio.core.imaging.image import Image, ImageLike, as_image
from segstudio.core.imaging.labels import enlarge
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.tiles import TileGrid
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.model.checks import refuse_other_bands, warn_if_unlike, with_bands_of
from segstudio.core.model.file import Model, as_model
from segstudio.core.model.fits import Fit
from segstudio.core.pipeline.k_map import fill_from_neighbours, smooth_map, to_ks
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.search import search_tiles


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveSegmentation(Segmentation):
    """A segmentation by a model, and how its k map came about.

    Attributes
    ----------
    grid : the tiles, in pixels of the working size
    tile_ks : (rows, cols) array, the k that each tile gave to the map
    crossings : (rows, cols) array, the k at which each tile met the optimal line; NaN if it is blank
    searches : for each tile, row by row, the (k, U_w) that were tried; empty where no search was needed
    parameters : the segmenter's parameters besides k
    tile_segmentations : the search's work: its segmentations of the image, times the tiles
    """

    k_map: np.ndarray = field()  # Always a map, so without the default.
    grid: TileGrid
    tile_ks: np.ndarray
    crossings: np.ndarray
    searches: list[list[tuple[float, float]]]
    parameters: dict[str, float]
    working_size: WorkingSize
    tile_segmentations: int


def adaptive_segment(
    image: ImageLike,
    model: Model | str | Path,
    working_size: WorkingSize | str | int | None = None,
    progress: Progress = no_progress,
) -> AdaptiveSegmentation:
    """Segment an image with the k that a model chooses for each part of it (Frosio and Ratner, 2015).

    Parameters
    ----------
    image : Image or array shaped (H, W) or (H, W, bands)
    model : Model or path
        A model file, or from `load_model` or `starter_model`. It refuses an image with other bands, and
        warns of one far outside its intensity range or pixel size.
    working_size : optional
        Such as "native", 640 or "30m". By default the model's own.

    Returns
    -------
    result : AdaptiveSegmentation
        Its ``labels`` and ``k_map`` lie on the image's own pixel grid. Regions outside the model's
        limits are 0.
    """
    image, model = as_image(image), as_model(model)
    model = with_bands_of(model, image)
    size = model.size_for(working_size, image.pixel_size)
    prepared = PreparedImage(image, model.setup, size)
    return prepared.keep_objects(adapt(prepared, model, progress=progress), model.keep)


def adapt(
    image: PreparedImage,
    model: Model,
    previous: AdaptiveSegmentation | None = None,
    progress: Progress = no_progress,
) -> AdaptiveSegmentation:
    """All of a model's regions, before its limits, in an image prepared with its setup.

    The search starts from a `previous` video frame.
    """
    grid = image.grid
    fit = fit_for(model, image.image, image.working_size, image.normalised.shape != image.source.shape)
    expected_ks = previous.crossings if previous and previous.grid == grid else None
    crossings, trials, work = search_tiles(
        image.tiling, fit, expected_ks, lambda done, total: progress(80 * done // total, 100)
    )
    log_ks = shrunk(crossings, fit)
    tile_ks = to_ks(log_ks)
    progress(80, 100)
    if np.ptp(log_ks) < 1e-9:
        labels = image.prepared.labels(float(tile_ks[0, 0]), None, **fit.parameters)
        k_map = np.full(image.source.shape, tile_ks[0, 0], np.float32)
    else:
        k_map = smooth_map(tile_ks, grid, image.normalised.shape)
        labels = image.prepared.labels(k_map, None, **fit.parameters)
    return AdaptiveSegmentation(
        image=image.image,
        normalised=image.source,
        labels=image.enlarged(labels),
        k_map=k_map if k_map.shape == image.source.shape else enlarge(k_map, image.source.shape),
        grid=grid,
        tile_ks=tile_ks,
        crossings=np.exp(crossings),
        searches=trials,
        parameters=dict(fit.parameters),
        working_size=image.working_size,
        tile_segmentations=work,
    )


def fit_for(model: Model, image: Image, size: WorkingSize, is_reduced: bool) -> Fit:
    """Refuses an image that the model cannot take, and warns of one that it may not suit."""
    refuse_other_bands(model, image)
    if size not in model.fits and NATIVE in model.fits and not is_reduced:
        size = NATIVE
    warn_if_unlike(model, image, size)
    return model.fit_at(size)


def shrunk(crossings: np.ndarray, fit: Fit) -> np.ndarray:
    """Each tile's log k: its crossing or, if it is blank, its neighbours', drawn towards the mean."""
    if np.isnan(crossings).all():
        return np.full(crossings.shape, math.log(fit.typical_k) + fit.shift)
    log_ks = fill_from_neighbours(crossings)
    return log_ks + fit.shrinkage * (np.nanmean(crossings) - log_ks)
