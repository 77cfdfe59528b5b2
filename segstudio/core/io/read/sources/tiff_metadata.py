"""The pixel sides, axes, calibration and channel names that microscopes leave in a TIFF."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree

import tifffile

from segstudio.core.imaging.geometry import Sides
from segstudio.core.imaging.lengths import metres_in

_RESOLUTION_UNITS = {2: 0.0254, 3: 1e-2, 4: 1e-3, 5: 1e-6}
# Finer than a scanner or a printer: a resolution like this was measured.
_FINEST_PRINT = 0.0254 / 12800
_DEFAULT_DPI = (72, 96, 150, 180, 300)
_SECONDS = {"s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "min": 60, "h": 3600, "hr": 3600, "hour": 3600}
_INSTRUMENTS = {"imagej", "ome", "stk", "lsm", "metaseries", "fluoview", "micromanager", "fei", "sem", "sis"}
_ZEISS_REFERENCE_WIDTH = 1024
TESCAN_TAG = 50431
UNSTATED = (LookupError, ValueError, TypeError, AttributeError, ZeroDivisionError)


class Header(NamedTuple):
    """What a file says about one of its series. `ome` is that series' own Pixels element."""

    tiff: tifffile.TiffFile
    page: tifffile.TiffPage
    ome: ElementTree.Element | None

    @property
    def imagej(self) -> dict[str, Any]:
        return self.tiff.imagej_metadata or {}

    @property
    def is_measured(self) -> bool:
        """Whether an instrument or its software wrote the file."""
        return any(getattr(self.tiff, f"is_{name}") for name in _INSTRUMENTS)

    def tag(self, code: int) -> Any:
        """An instrument's tag, which may sit on a preview before the data."""
        return self.page.tags.valueof(code) or self.tiff.pages.first.tags.valueof(code)

    def sides(self) -> Sides | None:
        """A stored pixel's width and height, from the first kind of metadata that states them."""
        for stated in _SIDES:
            with suppress(*UNSTATED):
                width, height = stated(self)
                if 0 < width < math.inf and 0 < height < math.inf:
                    return width, height
        return None

    def step(self, axis: str) -> float | None:
        """Metres between slices for Z, and seconds between times for T."""
        with suppress(*UNSTATED):
            if axis == "Z" and self.ome is not None:
                return _ome_length(self.ome, "Z")
            if axis == "Z":
                return float(self.imagej["spacing"]) * _imagej_unit(self.imagej, "zunit")
            if axis == "T" and self.ome is not None:
                return (
                    float(self.ome.attrib["TimeIncrement"]) * _SECONDS[self.ome.get("TimeIncrementUnit", "s")]
                )
            if axis == "T":
                return float(self.imagej["finterval"]) * _SECONDS[self.imagej.get("tunit", "s")]
        return None

    def calibration(self) -> tuple[float, float]:
        """The scale and offset of ImageJ's straight line, by which it also stores signed values."""
        with suppress(*UNSTATED):
            if self.imagej["cf"] == 0:
                return float(self.imagej["c1"]), float(self.imagej["c0"])
        return 1, 0

    def channel_names(self) -> tuple[str, ...]:
        """The channels' names, if each has one."""
        if self.ome is not None:
            names = tuple(channel.get("Name", "") for channel in self.ome.iterfind("{*}Channel"))
            return names if all(names) else ()
        labels = self.imagej.get("Labels")
        return tuple(labels[: self.imagej.get("channels", 0)]) if isinstance(labels, list) else ()


def ome_root(tiff: tifffile.TiffFile) -> ElementTree.Element | None:
    with suppress(ElementTree.ParseError):
        return ElementTree.fromstring(tiff.ome_metadata) if tiff.ome_metadata else None
    return None


def headers(tiff: tifffile.TiffFile) -> list[Header]:
    """One for each of `tiff.series`, which leaves out the OME images that have no pixels."""
    root = ome_root(tiff)
    images = [] if root is None else root.findall("{*}Image")
    found = []
    for series in tiff.series:
        page, pixels = series.keyframe, None
        size = str(page.imagewidth), str(page.imagelength)
        for number, image in enumerate(images):
            own = image.find("{*}Pixels")
            is_named = series.kind != "ome" or image.get("Name", "") == series.name
            if own is not None and is_named and (own.get("SizeX"), own.get("SizeY")) == size:
                pixels = own
                if series.kind == "ome":
                    del images[: number + 1]
                break
        found.append(Header(tiff, page, pixels))
    return found


def _ome_length(pixels: Any, axis: str) -> float:
    unit = pixels.get(f"PhysicalSize{axis}Unit", "µm")
    return float(pixels.attrib[f"PhysicalSize{axis}"]) * metres_in(unit)


def _ome(header: Header) -> Sequence[float]:
    has_height = header.ome is not None and "PhysicalSizeY" in header.ome.attrib
    return [_ome_length(header.ome, axis) for axis in ("XY" if has_height else "XX")]


def _imagej_unit(imagej: dict[str, Any], key: str) -> float:
    escaped = imagej.get(key, imagej["unit"])
    return metres_in(re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), escaped))


def _imagej(header: Header) -> Sequence[float]:
    across, down = header.page.resolution
    if header.imagej["unit"] == "inch" and round(across, 2) in _DEFAULT_DPI:
        return ()  # ImageJ passes on the dpi of any picture that it opens.
    return _imagej_unit(header.imagej, "unit") / across, _imagej_unit(header.imagej, "yunit") / down


def _metamorph(header: Header) -> Sequence[float]:
    if stk := header.tiff.stk_metadata:
        unit = metres_in(stk["CalibrationUnits"]) * bool(stk["SpatialCalibration"])
        return [stk[f"{axis}Calibration"] * unit for axis in "XY"]
    plane = (header.tiff.metaseries_metadata or {})["PlaneInfo"]
    unit = metres_in(plane["spatial-calibration-units"]) * bool(plane["spatial-calibration-state"])
    return [plane[f"spatial-calibration-{axis}"] * unit for axis in "xy"]


def _zeiss_lsm(header: Header) -> Sequence[float]:
    return [(header.tiff.lsm_metadata or {})[f"VoxelSize{axis}"] for axis in "XY"]


def _zeiss_sem(header: Header) -> Sequence[float]:
    sem, per_reference = header.tag(34118), _ZEISS_REFERENCE_WIDTH / header.page.imagewidth
    # Only "Image Pixel Size" allows for the width at which the scan was stored.
    key, factor = (
        ("ap_image_pixel_size", 1) if "ap_image_pixel_size" in sem else ("ap_pixel_size", per_reference)
    )
    side = sem[key][1] * metres_in(sem[key][2]) * factor
    with suppress(*UNSTATED):  # The named values are rounded to four digits; the fourth unnamed one is not.
        if math.isclose(exact := sem[""][3] * per_reference, side, rel_tol=1e-3):
            side = exact
    return side, side


def _fei(header: Header) -> Sequence[float]:
    sections = header.tag(34682) or header.tag(34680)
    scan: dict[str, Any] = next(
        (sections[name] for name in ("Scan", "EScan", "IScan") if "PixelWidth" in sections.get(name, ())), {}
    )
    return float(scan["PixelWidth"]), float(scan.get("PixelHeight", scan["PixelWidth"]))


def _tescan(header: Header) -> Sequence[float]:
    return [float(side) for side in re.findall(rb"PixelSize[XY]=([-+.\deE]+)", header.tag(TESCAN_TAG))]


def _olympus(header: Header) -> Sequence[float]:
    sides = [(header.tiff.sis_metadata or {})[f"pixelsize{axis}"] for axis in "xy"]
    return () if sides == [1, 1] else sides


def _aperio(header: Header) -> Sequence[float]:
    microns = re.findall(r"\|\s*MPP\s*=\s*([\d.,]+)", header.page.description)[0]
    return [float(microns.replace(",", ".")) * 1e-6] * 2


def _resolution(header: Header) -> Sequence[float]:
    page = header.page
    sides = [_RESOLUTION_UNITS[page.resolutionunit] / density for density in page.resolution]
    is_print = page.resolutionunit in (2, 3) and max(sides) >= _FINEST_PRINT
    return () if is_print and not page.software.startswith("segstudio") else sides


_SIDES: tuple[Callable[[Header], Sequence[float]], ...] = (
    *(_ome, _imagej, _metamorph, _zeiss_lsm, _zeiss_sem, _fei, _tescan, _olympus, _aperio, _resolution),
)
