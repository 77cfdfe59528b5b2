"""Telling what a file is, and which files belong to it."""

import re
from pathlib import Path

from segstudio.core._support.errors import SegstudioError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"})

# Where GDAL reads a kind, the name is that of its driver, in any case.
_SIGNATURES = {
    "GTiff": rb"II[*+]\0|MM\0[*+]",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n",
    "JP2OpenJPEG": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "WebP": rb"RIFF....WEBP",
    "Avif": rb"....ftypavi[fs]",
    "HEIC": rb"....ftyp(hei[cx]|mif1)",
    "Gif": rb"GIF8[79]a",
    "Bmp": rb"BM.{13}\0\0\0",
    "Ppm": rb"P[1-6]\s",
    "VRT": rb"[^\0]*<VRTDataset",
}
_DECLARED = rb'<GeoTransform|<GCPList|domain="RPC"|<NoDataValue|<Scale>|<Offset>'


def file_kind(path: Path) -> str | None:
    """The format that a file's first bytes announce."""
    if path.exists() and not path.is_file():
        raise SegstudioError(f"{path} is {'a folder, ' if path.is_dir() else ''}not a file.")
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise SegstudioError(f"{path} is empty.")
    return next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)


def sidecars(path: Path) -> list[Path]:
    """The files beside an image that give its place on the map, its mask or its overviews."""
    suffix = path.suffix.lower()
    worlds = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld") if suffix else ()
    names = [(path.stem, ending) for ending in (*worlds, ".prj", ".rpb", "_rpc.txt")]
    names += [(path.name, ending) for ending in (".aux.xml", ".msk", ".ovr")]
    found = (path.with_name(start + case(ending)) for start, ending in names for case in (str, str.upper))
    return [file for file in found if _is_file(file)]


def is_on_a_map(path: Path) -> bool:
    """Whether side files place, calibrate or mask an image. A GIS also leaves mere statistics beside it."""
    return any(
        file.suffix.lower() != ".xml" or re.search(_DECLARED, file.read_bytes())
        for file in sidecars(path)
        if file.suffix.lower() != ".prj"
    )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # The name may be too long to exist.
        return False


def file_state(path: Path) -> tuple[Path, int, int]:
    """A key for what is cached about a file, which changes when the file does."""
    status = path.stat()
    return path.absolute(), status.st_size, status.st_mtime_ns
