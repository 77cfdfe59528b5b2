"""Peak memory of `segstudio segment` on 100 megapixels, and what happens above the limit."""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.common import data_folder, print_table
from segstudio.core import read_image

TILE = 512


def write_mosaic(path, side, tiles):
    """A tiled TIFF that repeats `tiles`, written without ever being held."""
    count = math.ceil(side / TILE) ** 2
    repeated = (tiles[number % len(tiles)] for number in range(count))
    tifffile.imwrite(path, repeated, shape=(side, side, 3), dtype="uint8", tile=(TILE, TILE))
    return path


def measure(path, pixels, *options):
    command = [sys.executable, "-m", "segstudio", "segment", path, "-o", path.parent / "out", *options]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss * 1024
    result = ("refused" if "working size" in message else message) if status else "segmented"
    return (
        f"{pixels / 1e6:.0f}",
        " ".join(options) or "none (starter model)",
        result,
        f"{seconds:.1f}",
        f"{peak / 1e9:.2f}",
        f"{peak / pixels:.1f}",
    )


def main():
    photo = read_image(data_folder() / "photos" / "flower.jpg").pixels
    rows, cols = (range(0, extent - TILE, TILE) for extent in photo.shape[:2])
    tiles = [np.ascontiguousarray(photo[y : y + TILE, x : x + TILE]) for y in rows for x in cols]
    with tempfile.TemporaryDirectory() as folder:
        small = write_mosaic(Path(folder, "small.tif"), TILE, tiles)
        measure(small, TILE**2, "--k", "300")  # Compiles the kernels.
        large = write_mosaic(Path(folder, "large.tif"), 10_000, tiles)
        table = [measure(large, 10_000**2, *options) for options in (("--k", "300"), ())]
        large.unlink()
        huge = write_mosaic(Path(folder, "huge.tif"), 24_000, tiles)
        table += [measure(huge, 24_000**2, "--k", "300", *more) for more in ((), ("--working-size", "4000"))]
    print_table(["megapixels", "options", "result", "seconds", "peak (GB)", "bytes a pixel"], table)


if __name__ == "__main__":
    main()
