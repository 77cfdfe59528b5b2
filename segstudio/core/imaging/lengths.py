"""Lengths as people type and read them: `40`, `40 px`, `30m`, `0.5 µm`."""

import math
import re
import unicodedata
from typing import NamedTuple

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import figure

_PREFIXES = {"kilo": 1e3, "hecto": 1e2, "deca": 10, "deci": 0.1, "centi": 1e-2, "milli": 1e-3, "micro": 1e-6}
_PREFIXES |= {"nano": 1e-9, "pico": 1e-12, "femto": 1e-15, "": 1}
_METRES = {
    **{"km": 1e3, "hm": 1e2, "dam": 10.0, "m": 1.0, "dm": 0.1, "cm": 1e-2, "mm": 1e-3},
    **{"nm": 1e-9, "pm": 1e-12, "fm": 1e-15, "thou": 2.54e-5, "li": 0.0254 / 12, "pt": 0.0254 / 72},
    **{prefix + word: size for prefix, size in _PREFIXES.items() for word in ("meter", "metre")},
    **dict.fromkeys(("um", "μm", "micron"), 1e-6),
    **dict.fromkeys(("å", "a", "angstrom", "ångström"), 1e-10),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    **{"yd": 0.9144, "yard": 0.9144, "mi": 1609.344, "mile": 1609.344},
}


def metres_in(unit: str) -> float:
    """The length of a unit, as a person or an instrument writes it; 0 for anything else, such as `pixel`."""
    name = unicodedata.normalize("NFKC", unit).strip().lower()  # Unicode has two of µ, and two of Å.
    return _METRES.get(name) or (_METRES.get(name.removesuffix("s"), 0) if len(name) > 4 else 0)


class Length(NamedTuple):
    value: float
    in_metres: bool


def read_length(text: object) -> Length | None:
    """In metres or in pixels. None for anything but a length above 0."""
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*(\w*)", str(text).strip().lower())
    if not match or not ((unit := metres_in(match[3])) or match[3] in ("", "px")):
        return None
    value = float(match[1] + (match[2] or "")) * (unit or 1)
    return Length(value, bool(unit)) if 0 < value < math.inf else None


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
