"""Whether blocks show in the labels: `python -m benchmarks.seams [SIDE]`, at every k of the ladder.

The same image is segmented in one block, in the usual blocks, and with the graph merged in sections as
a far larger raster's is. Near the top of the ladder few borders are left, and chance decides how many lie on
a block's edge: that is why the single block's own share on the same lines stands beside it.
"""

import sys
from unittest.mock import patch

import numpy as np

from benchmarks.common import large_photograph, print_table
from benchmarks.large_image import field_tiles
from segstudio.core.imaging.normalised import normalise
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.metrics.objects import count_objects
from segstudio.core.segmenters.merge.blocks import grid, sections
from segstudio.core.segmenters.registry import make_segmenter

SEGMENTERS = {
    "merge": make_segmenter("merge"),
    "learned": make_segmenter("learned"),
    "learned, zoom 1/2, background": make_segmenter("learned", zoom=0.5, has_background=True, confidence=0.5),
}


def fields_mosaic(side):
    """The aerial scenes side by side, shifted so that their own edges miss the blocks'."""
    tiles = field_tiles()
    count = (side + 100) // len(tiles[0]) + 1
    rows = [
        np.hstack([tiles[(row * count + col) % len(tiles)] for col in range(count)]) for row in range(count)
    ]
    return np.vstack(rows)[100 : side + 100, 100 : side + 100]


def edge_ratio(labels, edges):
    """How frequent borders are on the lines between blocks, over how frequent they are elsewhere."""
    on, off = [], []
    for turned, lines in zip((labels, labels.T), edges, strict=True):
        shares, between = (turned[1:] != turned[:-1]).mean(axis=1), np.array(lines[1:-1], int) - 1
        on.append(shares[between])
        off.append(np.delete(shares, between))
    return np.concatenate(on).mean() / max(np.concatenate(off).mean(), 1e-12)


def compare(segmenter, image):
    edges = grid.block_edges(image.shape)
    with patch.object(grid, "BLOCK", 10**6), patch.object(sections, "MOST_REGIONS", 10**9):
        single = segmenter.prepare(image)
    ways = {"blocks": segmenter.prepare(image)}
    with patch.object(sections, "MOST_REGIONS", len(single.areas) // 12):  # As for a gigapixel.
        ways["sections"] = segmenter.prepare(image)
    figures = {way: [] for way in ways}
    for k in LADDER:
        wanted = single.labels(k)
        for way, prepared in ways.items():
            labels = prepared.labels(k)
            figures[way].append(
                (
                    count_objects(labels, wanted).f1 or 0,
                    *(edge_ratio(each, edges) for each in (labels, wanted)),
                )
            )
    for way, rows in figures.items():
        f1, ratio, own = np.transpose(rows)
        yield way, f"{f1.min():.4f}", f"{ratio.max():.2f}", f"{own[ratio.argmax()]:.2f}"


def main(side=3400):
    images = {"fields": fields_mosaic(side), "photograph": large_photograph(side * 2 // 3, side)}
    rows = (
        (scene, name, *row)
        for scene, pixels in images.items()
        for name, segmenter in SEGMENTERS.items()
        for row in compare(segmenter, normalise(pixels))
    )
    header = "lowest F1 (aim: 0.99)", "most borders on edges (aim: 1.2)", "in one block, at that k"
    print_table(["image", "segmenter", "merged in", *header], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
