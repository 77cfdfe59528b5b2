"""The pixel size and channel names that microscopes leave in a TIFF."""

import math
import re
from contextlib import suppress
from xml.etree import ElementTree

import tifffile

_METRES = {"m": 1, "meter": 1, "cm": 1e-2, "mm": 1e-3, "nm": 1e-9, "Å": 1e-10} | dict.fromkeys(
    ("um", "µm", "μm", "\\u00B5m", "micron", "microns", "micrometer"), 1e-6
)
_RESOLUTION_UNITS = {2: 0.0254, 3: 1e-2, 4: 1e-3, 5: 1e-6}
# Finer than a scanner or a printer: a resolution like this was measured.
_FINEST_PRINT = 0.0254 / 12800


def stated_pixel_size(tiff: tifffile.TiffFile) -> float | None:
    """Metres a pixel: the side of a square of the same area."""
    with suppress(KeyError, ValueError, TypeError, ZeroDivisionError, ElementTree.ParseError):
        size = math.sqrt(math.prod(_pixel_sides(tiff)))
        if 0 < size < math.inf:
            return float(f"{size:.7g}")
    return None


def _pixel_sides(tiff: tifffile.TiffFile) -> list[float]:
    page = tiff.pages.first
    if (pixels := _ome_pixels(tiff)) is not None:
        size = float(pixels.attrib["PhysicalSizeX"])
        unit = pixels.get("PhysicalSizeXUnit", "µm")
        return [
            float(pixels.get(f"PhysicalSize{axis}", size))
            * _METRES[pixels.get(f"PhysicalSize{axis}Unit", unit)]
            for axis in "XY"
        ]
    if imagej := tiff.imagej_metadata:
        return [_METRES[imagej["unit"]] / density for density in page.resolution]
    if (stk := tiff.stk_metadata) and stk["SpatialCalibration"]:
        return [stk[f"{axis}Calibration"] * _METRES[stk["CalibrationUnits"]] for axis in "XY"]
    if lsm := tiff.lsm_metadata:
        return [lsm["VoxelSizeX"], lsm["VoxelSizeY"]]
    if tiff.is_svs and (microns := re.search(r"MPP = ([\d.]+)", page.description)):
        return [float(microns[1]) * 1e-6] * 2
    sides = [_RESOLUTION_UNITS[page.resolutionunit] / density for density in page.resolution]
    return sides if max(sides) < _FINEST_PRINT else [0]


def channel_names(tiff: tifffile.TiffFile) -> tuple[str, ...]:
    """The channels' names, if each has one."""
    with suppress(ElementTree.ParseError):
        if (pixels := _ome_pixels(tiff)) is not None:
            names = tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel"))
            return names if all(names) else ()
    imagej = tiff.imagej_metadata or {}
    labels = imagej.get("Labels")
    return tuple(labels[: imagej.get("channels", 0)]) if isinstance(labels, list) else ()


def _ome_pixels(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    return ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels") if tiff.ome_metadata else None
