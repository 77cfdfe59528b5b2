"""Keeping GDAL on this machine: a VRT may name any address as its source, and GDAL would fetch it."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.sources.kinds import file_kind, sidecars

_SOURCE_KINDS = ("GTiff", "JP2OpenJPEG", "PNG", "JPEG", "VRT")
_SOURCE_TAGS = ("sourcefilename", "sourcedataset")
# These can name further files in ways that are not checked here.
_REFUSED_TAGS = (
    "openoptions",
    "geoloctransformer",
    "rpctransformer",
    "processingsteps",
    "verticalshiftgrids",
)


def local_files(path: Path) -> list[Path]:
    """Every file that GDAL reads for `path`, itself first. Anything but local images is refused."""
    found: dict[Path, None] = {}
    waiting = [path]
    while waiting:
        file = waiting.pop()
        if file.resolve() in found:
            continue
        found[file.resolve()] = None
        kind = file_kind(file)
        if file != path and kind not in _SOURCE_KINDS:
            raise SegstudioError(
                f"{path} draws on {file}, which is not a TIFF, JPEG 2000, PNG, JPEG or VRT file."
            )
        if kind == "VRT":
            waiting += _vrt_sources(file)
        for sidecar in sidecars(file):
            if sidecar.suffix.lower() in (".ovr", ".msk"):
                waiting.append(sidecar)
            else:
                found[sidecar.resolve()] = None
                if b"overview_file" in sidecar.read_bytes().lower():
                    raise SegstudioError(f"{sidecar} points to overviews elsewhere: remove that entry.")
    return list(found)


def vrt_extents(path: Path) -> np.ndarray | None:
    """The (x, y, width, height) that each source of a mosaic fills. None for any other kind of VRT."""
    root = ElementTree.parse(path).getroot()
    places = [each.find("DstRect") for each in root.iter() if each.find("SourceFilename") is not None]
    extents = [
        [float(place.attrib[name]) for name in ("xOff", "yOff", "xSize", "ySize")]
        for place in places
        if place is not None
    ]
    is_mosaic = (
        extents and len(extents) == len(places) and not any("subClass" in e.attrib for e in root.iter())
    )
    return np.array(extents) if is_mosaic else None


def _vrt_sources(path: Path) -> list[Path]:
    sources = []
    for element in ElementTree.parse(path).iter():
        # GDAL ignores case and namespaces, and takes an attribute for a child of the same name.
        tag = element.tag.rpartition("}")[2].lower()
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        if (
            tag in _REFUSED_TAGS
            or attributes.keys() & {*_SOURCE_TAGS, *_REFUSED_TAGS}
            or attributes.get("key", "").lower() == "overview_file"
        ):
            raise SegstudioError(
                f"{path} uses <{tag}> in a way that segstudio does not follow: save it as GeoTIFF."
            )
        if tag in _SOURCE_TAGS:
            name = element.text or ""
            source = Path(name)
            if attributes.get("relativetovrt", "0") != "0":
                source = path.resolve().parent / source
            remote = name.startswith(("/vsi", "//", "\\\\")) or ":" in name[2:] or "<" in name
            if remote:
                raise SegstudioError(f"{path} draws on {name}, but only files on this machine are read.")
            if not source.is_file():
                raise SegstudioError(f"{path} draws on {source}, which does not exist.")
            sources.append(source)
    return sources
