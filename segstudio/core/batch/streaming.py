"""A frame that is too large to hold: segmented block by block, and written strip by strip."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from segstudio.core._support.progress import Progress, at_checkpoints
from segstudio.core.batch.recipe import Recipe, RecipeRunner
from segstudio.core.batch.strip_outputs import write_strips
from segstudio.core.batch.workshop import DiskWorkshop, Spread
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.read.sources.limits import check_fits, memory_needed
from segstudio.core.io.write.formats import OutlineOptions
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.examples import Example
from segstudio.core.pipeline.adaptive import fit_for
from segstudio.core.pipeline.scene import RasterScene
from segstudio.core.pipeline.scene_labels import SceneLabels, choose_k, label_scene
from segstudio.core.pipeline.search import needs_of
from segstudio.core.pipeline.strips import FinalLabels
from segstudio.core.segmenters.merge.blocks.grid import block_edges
from segstudio.core.segmenters.merge.blocks.segmenter import BlockSegmenter

MOST_HELD = 1_200_000_000
"""Bytes. What would take more in memory goes block by block, which takes about as much."""


def works_in_blocks(recipe: Recipe) -> bool:
    return isinstance(recipe.setup.segmenter, BlockSegmenter) and not recipe.target_scale


def goes_by_window(info: ImageInfo, recipe: Recipe) -> bool:
    """Whether a file is not read whole, even where it would fit."""
    is_stack = info.frame_count > 1 and not info.georeference  # Its frames share one output.
    gains = works_in_blocks(recipe) or recipe.area or recipe.mask
    working = recipe.size.shape_for(info.shape, info.pixel_size)
    return bool(gains) and not is_stack and memory_needed(info, info.shape, working) > MOST_HELD


def is_worth_spreading(info: ImageInfo, recipe: Recipe) -> bool:
    """Whether a file that could be held has blocks for a cluster, and gets the same labels either way."""
    is_whole = (
        not (recipe.area or recipe.mask) and recipe.size.shape_for(info.shape, info.pixel_size) == info.shape
    )
    is_plain = works_in_blocks(recipe) and is_whole and not _searches(recipe) and info.frame_count == 1
    return is_plain and block_count(info.shape) > 2


def block_count(shape: tuple[int, int]) -> int:
    return math.prod(len(edges) - 1 for edges in block_edges(shape))


def _searches(recipe: Recipe) -> bool:
    return bool(recipe.model and any(map(needs_of, recipe.model.fits.values())))


def stream_frame(
    scene: RasterScene,
    recipe: Recipe,
    corrections: Sequence[Example],
    paths: dict[str, Path],
    options: OutlineOptions,
    scratch: Path,
    spread: Spread,
    progress: Callable[[float], None],
) -> tuple[int, bool]:
    """Write each format to its path. Returns the number of objects, and whether nothing was told apart.

    `progress` gets the share that is done.
    """
    segmenter = scene.setup.segmenter
    # Roughly the time that each kind of work takes, in the order in which they come.
    shares = {
        "search": 3 * _searches(recipe),
        "cells": getattr(segmenter, "zoom", 1) < 1,
        "leaves": 2,
        "measures": 0.2 * (recipe.limits != RegionFilter()),
        "strips": 0.3,
        "outlines": 0.3 * (len(paths) > 1),
    }
    ends = dict(zip(shares, np.cumsum(list(shares.values())), strict=True))
    reached = 0.0

    def report(name: str = "", done: float = 0) -> None:
        nonlocal reached
        if name in shares:
            reached = max(reached, (ends[name] - (1 - done) * shares[name]) / sum(shares.values()))
        progress(reached)

    with at_checkpoints(report):
        if works_in_blocks(recipe):
            found = _in_blocks(scene, recipe, DiskWorkshop(scratch, spread, report))
        else:
            found = _held(scene, recipe, lambda *_: report())
        count = write_strips(
            scene, FinalLabels(scene, found, corrections), recipe.limits, paths, options, report
        )
    return count, found.count <= 1 and not getattr(segmenter, "has_background", False)


def _in_blocks(scene: RasterScene, recipe: Recipe, workshop: DiskWorkshop) -> SceneLabels:
    _ = scene.range, scene.look  # Found once, before threads and workers ask for them.
    if recipe.model:
        fit = fit_for(recipe.model, scene.sample(), scene.working_size, scene.is_reduced)
        return label_scene(scene, choose_k(scene, fit, workshop), workshop)
    assert recipe.k
    return label_scene(scene, recipe.k, workshop)


def _held(scene: RasterScene, recipe: Recipe, progress: Progress) -> SceneLabels:
    """Only the outputs go strip by strip."""
    other = (
        "use a model or one k"
        if isinstance(scene.setup.segmenter, BlockSegmenter)
        else "use the merge segmenter"
    )
    way_out = f"{other}, which takes any size, or choose a smaller working size, such as 4000"
    check_fits(scene.raster.path, scene.raster.info, scene.shape, scene.shape, way_out)
    pixel_area = math.prod(scene.raster.info.shape) / math.prod(scene.working_shape)
    found = RecipeRunner(recipe, False, progress, pixel_area).regions(scene.image())
    labels, k = found.labels, found.k_map
    return SceneLabels(
        found.count,
        lambda window: labels[window.slices].copy(),
        (lambda window: k[window.slices]) if isinstance(k, np.ndarray) else float(k or 0),
    )
