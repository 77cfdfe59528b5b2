"""Telling what a file is, and which files belong to it."""

import re
from pathlib import Path

from segstudio.core._support.errors import SegstudioError

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"})

ZARR_HEADERS = (".zattrs", "zarr.json", ".zarray", ".zgroup")

SIDE_PICTURES = ("thumbnail", "label", "macro", "map", "overview", "label image", "macro image")
"""What slide scanners store beside the specimen."""
MRC_SUFFIXES = frozenset({".mrc", ".mrcs"})
NETCDF_SUFFIXES = frozenset({".nc", ".nc4"})

# Where GDAL reads a kind, the name is that of its driver, in any case.
_SIGNATURES = {
    "GTiff": rb"II[*+]\0|MM\0[*+]",
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n",
    "JP2OpenJPEG": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "WebP": rb"RIFF....WEBP",
    "Avif": rb"....ftypavi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|mif1)",
    "Gif": rb"GIF8[79]a",
    "Bmp": rb"BM.{13}\0\0\0",
    "Ppm": rb"P[1-6]\s",
    "CZI": rb"ZISRAWFILE",
    "ND2": rb"\xda\xce\xbe\x0a",
    "LIF": rb"\x70\0\0\0....\x2a",
    "NPY": rb"\x93NUMPY",
    "HFA": rb"EHFA_HEADER_TAG",
    "netCDF": rb"CDF[\x01\x02\x05]",
    "MRC": rb".{208}MAP[ \0]",
    "VRT": rb"[^\0]*<VRTDataset",
}
_PICTURE_SUFFIXES = (".bmp", ".jpg", ".jpeg", ".pbm", ".pgm", ".pnm", ".ppm")
_DECLARED = rb'<GeoTransform|<GCPList|domain="RPC"|<NoDataValue|<Scale>|<Offset>'


def file_kind(path: Path) -> str | None:
    """The format that a file's first bytes announce."""
    if is_zarr(path):
        return "Zarr"
    if path.exists() and not path.is_file():
        raise SegstudioError(f"{path} is {'a folder, ' if path.is_dir() else ''}not a file.")
    with path.open("rb") as file:
        start = file.read(1024)
    if not start:
        raise SegstudioError(f"{path} is empty.")
    suffix = path.suffix.lower()
    kind = next((kind for kind, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)
    # These have no mark of their own, or that of a container. Raw samples may look like a short mark.
    if kind in (None, "Bmp", "Ppm", "JPEG") and suffix not in _PICTURE_SUFFIXES and envi_header(path):
        return "ENVI"
    if suffix == ".nd2" and kind == "JP2OpenJPEG":
        return "ND2"
    if suffix in NETCDF_SUFFIXES and start.startswith(b"\x89HDF"):
        return "netCDF"
    return "MRC" if kind is None and suffix in MRC_SUFFIXES else kind


def envi_header(path: Path) -> Path | None:
    """The header that describes a file of raw samples."""
    for header in (
        path.with_name(start + end) for start in (path.name, path.stem) for end in (".hdr", ".HDR")
    ):
        if header != path and _is_file(header):
            with header.open("rb") as file:
                if file.read(16).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"ENVI"):
                    return header
    return None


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


def is_zarr(path: Path) -> bool:
    """Whether a folder is a Zarr store, and so one image."""
    return any(_is_file(path / name) for name in ZARR_HEADERS)


def is_folder_of_images(path: Path) -> bool:
    return path.is_dir() and not is_zarr(path)


def file_state(path: Path) -> tuple[Path, int, int]:
    """A key for what is cached about a file, which changes when the file does."""
    # A store is rewritten together with its header, and may have a million other files.
    headers = [path / name for name in ZARR_HEADERS if _is_file(path / name)] if path.is_dir() else []
    status = (headers or [path])[0].stat()
    return path.absolute(), status.st_size, status.st_mtime_ns
