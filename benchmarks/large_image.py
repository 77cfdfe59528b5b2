"""Peak memory and time of `segstudio segment` on large rasters, child processes included.

`python -m benchmarks.large_image sentinel [SIDE]`: four 16-bit bands, whole and by `--area`.
`python -m benchmarks.large_image gigapixel [SIDE]`: a VRT mosaic in 8-bit colour.
Both are made of the aerial scenes of `fields`. The k is fine, since many regions are the harder load.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import rasterio
import tifffile
from rasterio.crs import CRS

from benchmarks.common import data_folder, print_table
from segstudio.core import read_image
from segstudio.core.imaging.geometry import Georeference
from segstudio.core.imaging.tiles import Rect
from segstudio.core.io.read.raster import Raster
from segstudio.core.io.write.geotiff_tags import geotiff_tags

TILE, FINE_K = 512, "10"
PLACE = Georeference(CRS.from_epsg(32615).to_wkt(), (10, 0, 500_000, 0, -10, 4_700_000))
OPTIONS = ("--segmenter", "merge", "--k", FINE_K, "--format", "tif,csv,gpkg")


def field_tiles(split="train", part="images"):
    return [
        read_image(path).pixels
        for path in sorted((data_folder() / "objects/fields" / split / part).iterdir())
    ]


def write_mosaic(path, side, tiles):
    """A tiled, compressed GeoTIFF that repeats `tiles`, written without ever being held."""
    packed = [zlib.compress(tile.tobytes(), 1) for tile in tiles]
    repeated = (packed[number % len(packed)] for number in range(math.ceil(side / TILE) ** 2))
    layout = {
        "photometric": "minisblack",
        "planarconfig": "contig",
        "tile": (TILE, TILE),
        "compression": "zlib",
    }
    shape, tags = (side, side, tiles[0].shape[2]), geotiff_tags(PLACE)
    tifffile.imwrite(path, repeated, shape=shape, dtype=tiles[0].dtype, extratags=tags, **layout)
    return path


def write_repeats(path, side, part, size):
    """A VRT that repeats the three bands of the file `part`, whose side is `size`."""
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{part.name}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="{size}" ySize="{size}"/>'
            f'<DstRect xOff="{x}" yOff="{y}" xSize="{size}" ySize="{size}"/></SimpleSource>'
            for y in range(0, side, size)
            for x in range(0, side, size)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = ",".join(map(str, rasterio.Affine(*PLACE.transform).to_gdal()))
    header = f"<SRS>EPSG:32615</SRS><GeoTransform>{place}</GeoTransform>"
    path.write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{header}{bands}</VRTDataset>')
    return path


def measure(command, folder=None):
    """The seconds, the seconds of processor time, and the peak bytes of a command with its children."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, cwd=folder)
    watched = psutil.Process(process.pid)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [watched, *watched.children(True)]))
        time.sleep(0.02)
    process.returncode, usage = ended[1:]
    if process.returncode:
        sys.exit(f"{command[0]} failed.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024)


def segment(path, out, *options):
    return measure([sys.executable, "-m", "segstudio", "segment", path, "-o", path.parent / out, *options])


def row(name, path, pixels, *options):
    seconds, busy, peak = segment(path, name, *OPTIONS, *options)
    with (path.parent / name / f"{path.stem}.regions.csv").open() as table:
        regions = sum(1 for _ in table) - 1
    figures = f"{seconds:.1f}", f"{busy:.1f}", f"{seconds / pixels * 1e6:.3f}", f"{peak / 1e9:.2f}"
    return name, f"{pixels / 1e6:.0f}", regions, *figures


def sentinel(folder, side=10_980):
    random = np.random.default_rng(0)
    tiles = [
        (np.dstack([rgb, 255 - rgb[..., 0]]) * 14.0 + random.normal(400, 12, (TILE, TILE, 4))).astype(
            np.uint16
        )
        for rgb in field_tiles()
    ]
    scene, area = write_mosaic(folder / "scene.tif", side, tiles), Rect(side // 2, side // 3, 1000, 1000)
    with Raster(scene) as raster:
        part = raster.read(area)
    crop = folder / "crop.tif"
    tifffile.imwrite(
        crop,
        part.pixels,
        photometric="minisblack",
        planarconfig="contig",
        extratags=geotiff_tags(part.georeference),
    )
    by_area = "--area", ",".join(map(str, area))
    segment(crop, "compiled", *OPTIONS)
    segment(scene, "compiled", *OPTIONS, *by_area)
    yield row("cropped file", crop, 1000**2)
    yield row("by --area", scene, 1000**2, *by_area)
    yield row("whole scene (aim: 1.5 GB)", scene, side**2)


def gigapixel(folder, side=32_000):
    scene = write_repeats(
        folder / "scene.vrt", side, write_mosaic(folder / "part.tif", 4096, field_tiles()), 4096
    )
    segment(scene, "compiled", *OPTIONS, "--area", "0,0,300,300")
    yield row("mosaic (aim: 2 GB)", scene, side**2)


def main(kind="sentinel", *side):
    with tempfile.TemporaryDirectory() as folder:
        rows = {"sentinel": sentinel, "gigapixel": gigapixel}[kind](Path(folder), *map(int, side))
        header = "megapixels", "regions", "seconds", "processor seconds", "seconds a megapixel", "peak (GB)"
        print_table(["raster", *header], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
