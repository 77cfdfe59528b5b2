"""One reader for each family of files, chosen by a file's first bytes rather than its name."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.io.read.sources.base import Source
from segstudio.core.io.read.sources.base import reading as reading_file
from segstudio.core.io.read.sources.kinds import VIDEO_SUFFIXES, file_kind, is_on_a_map
from segstudio.core.io.read.sources.told import ToldSource

# Each is imported, with its library, when the first such file is opened.
_READERS = {
    "CZI": ("zeiss", "CziSource"),
    "HEIC": ("heic", "HeicSource"),
    "LIF": ("leica", "LifSource"),
    "MRC": ("mrc", "MrcSource"),
    "ND2": ("nikon", "Nd2Source"),
    "NPY": ("npy", "NpySource"),
    "netCDF": ("netcdf", "NetcdfSource"),
    "Zarr": ("ome_zarr", "ZarrSource"),
}


def open_source(path: str | Path, *, indexed: bool = False, reading: Reading = AS_STATED) -> Source:
    """Open a file, to be closed by `with`. With `indexed`, a palette's indexes stand in for its colours."""
    source = _as_stated(Path(path), indexed)
    return source if reading == AS_STATED else ToldSource(source, reading)


def _as_stated(path: Path, indexed: bool) -> Source:
    with reading_file(path):
        kind = file_kind(path)
        if kind is None and path.suffix.lower() in VIDEO_SUFFIXES:
            from segstudio.core.io.read.sources.video import VideoSource

            return VideoSource(path)
        if kind is None:
            raise SegstudioError(f"{path} is not an image in a format that segstudio reads.")
        if kind in _READERS:
            module, name = _READERS[kind]
            return getattr(import_module(f"{__package__}.{module}"), name)(path, indexed)
        if kind == "GTiff":
            from segstudio.core.io.read.sources.tiff import TiffSource, needs_gdal

            if not needs_gdal(path):
                return TiffSource(path, indexed)
        elif kind not in ("VRT", "JP2OpenJPEG", "ENVI", "HFA") and (
            kind in ("Avif", "Ppm", "WebP") or not is_on_a_map(path)
        ):
            from segstudio.core.io.read.sources.picture import PictureSource

            return PictureSource(path, kind, indexed)
        from segstudio.core.io.read.sources.raster import RasterSource

        return RasterSource(path, kind, indexed)


def further_parts(files: Iterable[Path]) -> set[Path]:
    """Those files that an earlier one already reads, as channels or planes of one OME image."""
    from segstudio.core.io.read.sources.tiff import TiffSource, may_have_parts

    parts: set[Path] = set()
    read: set[Path] = set()
    for file in files:
        if read and file.resolve() in read:
            parts.add(file)
        elif file.suffix.lower() in (".tif", ".tiff", ".btf"):
            with suppress(SegstudioError), reading_file(file):  # A damaged file is reported when it is read.
                if may_have_parts(file):
                    with TiffSource(file, indexed=False) as source:
                        read |= {part.resolve() for part in source.files() if part != file}
    return parts
