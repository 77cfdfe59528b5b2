"""Polygons: their borders' length against true shapes, their speed against GDAL's, and the longest stall.

python -m benchmarks.polygons [SIDE]
"""

import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from rasterio import features

from segstudio.core import export
from segstudio.core.io.write.formats import FORMATS, OUTLINE_FORMATS


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Its processor time, and the longest that it keeps another thread waiting."""
    worker, start, stall = threading.Thread(target=work), time.process_time(), 0.0
    worker.start()
    while worker.is_alive():
        before = time.perf_counter()
        time.sleep(0.005)
        stall = max(stall, time.perf_counter() - before - 0.005)
    return time.process_time() - start, stall


def main(side: int = 3500) -> None:
    frame = shapely.box(0, 0, side, side)
    seeds = shapely.multipoints(np.random.default_rng(0).random((side**2 // 600, 2)) * side)
    cells = shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=frame)), frame)
    labels = features.rasterize([(cell, n) for n, cell in enumerate(cells, 1)], (side, side), dtype="int32")
    pixels, true = labels.astype(np.uint8), shapely.length(cells).sum() - frame.length
    print(f"{len(cells):,} Voronoi cells on {side**2 / 1e6:.1f} megapixels")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.gpkg")
        export("gpkg", path, pixels[:99, :99], None, labels[:99, :99], simplify=1)
        peer, stall = timed(lambda: list(features.shapes(labels)))
        print(f"GDAL's polygons alone, with no table or file: {peer:.2f} s, stall {stall * 1000:.0f} ms")
        for format in OUTLINE_FORMATS:
            target = Path(folder, f"a{FORMATS[format].suffix}")
            seconds, stall = timed(partial(export, format, target, pixels, None, labels))
            print(f"{format}: {seconds:.2f} s ({seconds / peer:.1f} times that), stall {stall * 1000:.0f} ms")
        for simplify in (0, 1, 2):
            export("gpkg", path, pixels, None, labels, simplify=simplify)
            shapes = shapely.from_wkb(pyogrio.raw.read(path)[2])
            length = (shapely.length(shapes).sum() - frame.length) / true
            is_valid = shapely.is_valid(shapes).all() and shapely.coverage_is_valid(shapes)
            print(f"--simplify {simplify}: borders {length:.3f} times the true length; valid: {is_valid}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
