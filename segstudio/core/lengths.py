"""Lengths as people type and read them: `40`, `40 px`, `30m`, `0.5 µm`."""

import math
import re
from typing import NamedTuple

from segstudio.core.errors import SegstudioError
from segstudio.core.words import figure

_METRES = {"km": 1e3, "m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "µm": 1e-6, "μm": 1e-6, "nm": 1e-9}


class Length(NamedTuple):
    value: float
    in_metres: bool


def read_length(text: object) -> Length | None:
    """In metres or in pixels. None for anything but a length above 0."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*(\w*)", str(text).strip().lower())
    if not match or match[3] not in ("", "px", *_METRES):
        return None
    value = float(match[1] + (match[2] or "")) * _METRES.get(match[3], 1)
    return Length(value, match[3] in _METRES) if 0 < value < math.inf else None


def read_scale(scale: float | str) -> Length:
    if length := read_length(scale):
        return length
    raise SegstudioError(
        f"The target scale is a number of pixels above 0, or a length such as 2.5km or 12um, not '{scale}'."
    )


def scale_in_pixels(scale: float | str, pixel_size: float | None) -> float:
    length = read_scale(scale)
    if not length.in_metres:
        return length.value
    if pixel_size is None:
        raise SegstudioError(f"The target scale {scale} needs an image that states its pixel size.")
    return length.value / pixel_size


def physical_length(pixels: float, side: float) -> str:
    length = pixels * side
    unit, size = ("µm", 1e-6) if side < 1e-3 else ("km", 1e3) if length >= 1e3 else ("m", 1)
    return f"{figure(length / size)} {unit}"


def physical_area(pixels: int, side: float) -> str:
    area = pixels * side**2
    unit, size = ("µm²", 1e-12) if side < 1e-3 else ("km²", 1e6) if area >= 1e6 else ("m²", 1)
    return f"{figure(area / size)} {unit}"
