"""OME images that are stored in several files."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.sources.tiff_metadata import ome_root


def open_tiff(path: Path) -> tuple[tifffile.TiffFile, list[Path]]:
    """A TIFF with its OME metadata, and the other file that holds this, if one does."""
    tiff = tifffile.TiffFile(path)
    root = ome_root(tiff)
    pointer = None if root is None else root.find("{*}BinaryOnly")
    if root is None or pointer is None:
        return tiff, []
    master = path.parent / Path(pointer.get("MetadataFile", "")).name
    with suppress(OSError, ValueError, ElementTree.ParseError):  # Without it the file is a plain TIFF.
        if master.suffix.lower() in (".ome", ".xml"):
            whole = ElementTree.parse(master).getroot()
        else:
            with tifffile.TiffFile(master) as other:
                whole = ElementTree.fromstring(other.ome_metadata or "")
        # tifffile takes the root's UUID for that of the file that it opens.
        whole.set("UUID", root.get("UUID", ""))
        ElementTree.register_namespace("", whole.tag[1:].partition("}")[0])
        joined = tifffile.TiffFile(path, omexml=ElementTree.tostring(whole, "unicode"))
        tiff.close()
        return joined, [master]
    return tiff, []


def files_of(series: tifffile.TiffPageSeries, path: Path) -> list[Path]:
    """The files that hold a series' planes."""
    if not series.is_multifile and series.keyframe.parent is series.parent:
        return [path]
    tiffs = dict.fromkeys(page.parent for page in series if page is not None)
    return [path if tiff is series.parent else Path(tiff.filehandle.path) for tiff in tiffs]


def check_present(path: Path, pixels: ElementTree.Element | None, series: tifffile.TiffPageSeries) -> None:
    """tifffile would put zeros for the planes of a missing file."""
    if pixels is None or series.kind != "ome" or all(page is not None for page in series):
        return
    for link in pixels.iterfind("{*}TiffData/{*}UUID[@FileName]"):
        if not (part := path.parent / link.attrib["FileName"]).is_file():
            raise SegstudioError(f"{path} is one file of an image whose other file {part} does not exist.")
