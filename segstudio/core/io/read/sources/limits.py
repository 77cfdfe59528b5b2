"""How large an image may be, judged from its header."""

import math
from contextlib import suppress
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import dimensions
from segstudio.core.io.read.sources.base import ImageInfo

MAX_PIXELS = 500_000_000
"""The most that are held, or segmented, at once."""
MAX_RASTER_PIXELS = 100_000_000_000
"""The most in a raster that is read by window."""
TILE_IT = "save it as a tiled TIFF, which can be read at a working size"
_SEGMENTING_BYTES = 64
_HOLDING_BYTES = 10


def available_memory() -> int:
    """Bytes that this process can still take, also inside a container."""
    import psutil

    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, limit - psutil.Process().memory_info().rss)
    return available


def memory_needed(info: ImageInfo, held: tuple[int, int], working: tuple[int, int] = (0, 0)) -> int:
    """Peak bytes for holding an image at one shape, with its labels, and segmenting it at another."""
    normalised = 0 if info.dtype == "uint8" else 4 * info.band_count
    holding = _HOLDING_BYTES + 2 * info.pixel_bytes + normalised
    return math.prod(held) * holding + math.prod(working) * (_SEGMENTING_BYTES + 2 * normalised // 3)


def fits(info: ImageInfo, held: tuple[int, int], working: tuple[int, int] = (0, 0)) -> bool:
    needed = memory_needed(info, held, working)
    return math.prod(held) <= MAX_PIXELS and (needed < 2**27 or needed <= available_memory())


def check_fits(
    path: Path,
    info: ImageInfo,
    held: tuple[int, int],
    working: tuple[int, int] = (0, 0),
    way_out: str = "choose a smaller working size, such as 4000",
) -> None:
    """Refuse what `fits` does not allow."""
    if fits(info, held, working):
        return
    if math.prod(held) > MAX_PIXELS:
        cause = f"more than the {MAX_PIXELS // 10**6} megapixels that are handled at once"
    else:
        needed, free = memory_needed(info, held, working) / 1e9, available_memory() / 1e9
        cause = f"which needs {needed:.1f} GB of memory where {free:.1f} GB are free"
    raise SegstudioError(f"{path} is {dimensions(info.shape)} pixels, {cause}: {way_out}.")
