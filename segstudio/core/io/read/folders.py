"""Finding the images in folders as they really are."""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.io.read import naming
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.sources.choice import further_parts, open_source
from segstudio.core.io.read.sources.kinds import VIDEO_SUFFIXES
from segstudio.core.io.read.sources.offline import local_files
from segstudio.core.io.read.windows import sampled

IMAGE_SUFFIXES = VIDEO_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg", ".png", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
    *(".btf", ".lsm", ".qptiff", ".stk", ".svs", ".tif", ".tiff"),
    *(".j2k", ".jp2", ".vrt"),
}
OUTPUT_MARK = "segstudio output"
"""Written into the header of every TIFF and PNG that is exported, so that none is taken for an input."""

# What lies beside images without being one, so that nobody misses it.
_NO_IMAGES = re.compile(
    r"\.(segstudio.*|txt|md|log|csv|tsv|xlsx?|ods|docx?|html?|(geo)?json|jsonl|xml|ya?ml|toml|ini|db|py|ipynb"
    r"|npy|mat|gpkg|shp|shx|dbf|prj|cpg|qix|qml|qgz|hdr|ovr|msk|rrd|aux|rpb|wld|(tf|tif|tiff|pg|png|jg|jpg|j2)w|xmp|)"
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_MASKS_INSPECTED = 12


class Scan(NamedTuple):
    """What lies in the files and folders that a user named.

    Attributes
    ----------
    images : each with its path below the folder that was named
    left_out : masks, other tools' working files and earlier outputs
    notes : a sentence for each folder or link that cannot be read, and one for files of other formats
    """

    images: dict[Path, Path]
    left_out: list[Path]
    notes: list[str]


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and the images in and below the folders named, in natural order."""
    return list(scan_images(paths).images)


def scan_images(paths: Iterable[str | Path]) -> Scan:
    """As `find_images`, with what was left out. A file that is named is always taken."""
    named = [Path(path) for path in paths]
    found: dict[Path, tuple[Path, Path]] = {}
    left_out: list[Path] = []
    others: list[Path] = []
    notes: list[str] = []
    for path in named:
        with reading(path):
            path.stat()
            if not path.is_dir():
                found.setdefault(path.parent.resolve() / path.name, (path, Path(path.name)))
                continue
            everything = list(walk_files(path, notes))
        files = [file for file in everything if file.suffix.lower() in IMAGE_SUFFIXES]
        others += [file for file in everything if file.suffix.lower() not in IMAGE_SUFFIXES]
        unwanted = set(filter(is_output, files))
        unwanted |= _masks([file for file in files if file not in unwanted], path)
        left_out += [file for file in files if file in unwanted]
        for file in files:
            if file not in unwanted:
                found.setdefault(file.parent.resolve() / file.name, (file, file.relative_to(path)))
    images = dict(found.values())
    if unread := [file for file in dict.fromkeys(others) if file not in images and _may_be_image(file)]:
        examples = ", ".join(file.name for file in unread[:3]) + ", ..." * (len(unread) > 3)
        notes.append(f"Left out {counted(len(unread), 'file')} in a format that is not read ({examples}).")
    if not found:
        besides = " besides masks and earlier outputs" if left_out else ""
        sentence = f"There are no images in {', '.join(map(str, named))}{besides}."
        raise SegstudioError(" ".join([sentence, *notes[-1:]]))
    for part in further_parts(list(images)):
        del images[part]
    return Scan(images, left_out, list(dict.fromkeys(notes)))


def walk_files(folder: Path, problems: list[str]) -> Iterator[Path]:
    """Every file that is not hidden; `problems` gets a sentence for what cannot be reached.

    A folder that links lead to more than once is entered once.
    """

    def note(error: OSError) -> None:
        cause = (
            "it is a link to nothing" if isinstance(error, FileNotFoundError) else str(error.strerror).lower()
        )
        problems.append(f"Left out {error.filename}, which cannot be read: {cause}.")

    entered = set()
    for parent, folders, names in os.walk(folder, onerror=note, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted((n for n in folders if n[0] != "." and n not in _SYSTEM_FOLDERS), key=_natural)
        for file in (Path(parent, name) for name in sorted(names, key=_natural) if name[0] != "."):
            try:
                is_file = stat.S_ISREG(file.stat().st_mode)
            except OSError as error:
                note(error)
            else:
                if is_file:
                    yield file


def file_digest(path: str | Path) -> str:
    """The SHA-256 of a file's content, in hexadecimal.

    Scenes of one place can have VRTs of the same text, so a piece of each source counts too.
    """
    path = Path(path)
    with reading(path):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        if path.suffix.lower() == ".shp" and path.with_suffix(".prj").exists():
            digest.update(path.with_suffix(".prj").read_bytes())
        sources = local_files(path)[1:] if path.suffix.lower() == ".vrt" else []
        for source in sources:
            if source.suffix.lower() in IMAGE_SUFFIXES:
                with source.open("rb") as file:
                    file.seek(source.stat().st_size // 2)
                    digest.update(b"%d" % file.tell() + file.read(2**16))
    return digest.hexdigest()


def is_output(path: Path) -> bool:
    """Whether segstudio wrote this image."""
    if path.suffix.lower() not in (".tif", ".tiff", ".png") or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return OUTPUT_MARK.encode() in file.read(4096)
    except OSError:
        return False


def _may_be_image(file: Path) -> bool:
    return not _NO_IMAGES.fullmatch(file.suffix.lower() or ".")


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _masks(files: list[Path], root: Path) -> set[Path]:
    """Files that are named like another's mask, or lie in a folder of masks, and also look like one.

    Other tools' working files go by their names alone.
    """
    names = {name.casefold() for file in files for name in naming.image_names(file)}

    def belongs(name: str | None) -> bool:
        return bool(name and name.casefold() in names)

    suspects: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        folders = file.relative_to(root).parts[:-1]
        if belongs(naming.masked_name(file)) or any(map(naming.is_mask_folder, folders)):
            suspects[file.parent, file.suffix].append(file)
    masks = {file for file in files if belongs(naming.by_product_name(file))}
    for group in suspects.values():
        sample = group[:: max(len(group) // _MASKS_INSPECTED, 1)]
        masks.update(group if all(map(looks_like_mask, sample)) else filter(looks_like_mask, group))
    return masks


def looks_like_mask(path: Path) -> bool:
    """Masks have few values or flat patches, which a camera's noise rules out."""
    try:
        with open_source(path, indexed=True) as source:
            pixels = sampled(source, 0, 512).pixels
    except SegstudioError:
        return False
    flat = np.mean((pixels[:, 1:] == pixels[:, :-1]).all(axis=2)) if pixels.shape[1] > 1 else 1
    values = len(np.unique(pixels @ 257.0 ** np.arange(pixels.shape[2]))) if pixels.shape[2] <= 4 else np.inf
    coloured = bool((pixels != pixels[..., :1]).any())
    return bool(values <= 16 or (flat > 0.75 and not (coloured and values > 1000)))
