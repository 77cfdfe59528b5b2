"""Finding the images in folders as they really are."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core.errors import SegstudioError
from segstudio.core.io.sources import open_source
from segstudio.core.io.sources.base import reading
from segstudio.core.io.sources.kinds import VIDEO_SUFFIXES
from segstudio.core.io.sources.offline import local_files
from segstudio.core.io.windows import sampled

IMAGE_SUFFIXES = VIDEO_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg", ".png", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
    *(".btf", ".lsm", ".qptiff", ".stk", ".svs", ".tif", ".tiff"),
    *(".j2k", ".jp2", ".vrt"),
}
OUTPUT_MARK = "segstudio output"
"""Written into the header of every TIFF and PNG that is exported, so that none is taken for an input."""

_MASK_WORD = r"(?:cp_)?masks?|labels?|gt|seg|segmentations?|truths?|ground[ _-]?truths?|annotations?"
_MASK_NAME = re.compile(rf"(.+?)[ ._-](?:{_MASK_WORD})|(?:{_MASK_WORD})[ ._-](.+)")
_MASK_FOLDER = re.compile(rf"(?:.*[ ._-])?(?:{_MASK_WORD})")
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_MASKS_INSPECTED = 12


class Scan(NamedTuple):
    """Images, each with its path below the folder that was named, and the masks and outputs left out."""

    images: dict[Path, Path]
    left_out: list[Path]


def find_images(paths: Iterable[str | Path]) -> list[Path]:
    """The files named, and the images in and below the folders named, in natural order."""
    return list(scan_images(paths).images)


def scan_images(paths: Iterable[str | Path]) -> Scan:
    """As `find_images`, with what was left out. A file that is named is always taken."""
    named = [Path(path) for path in paths]
    found: dict[Path, tuple[Path, Path]] = {}
    left_out: list[Path] = []
    for path in named:
        with reading(path):
            path.stat()
            if not path.is_dir():
                found.setdefault(path.parent.resolve() / path.name, (path, Path(path.name)))
                continue
            files = [file for file in walk_files(path) if file.suffix.lower() in IMAGE_SUFFIXES]
        unwanted = set(filter(is_output, files))
        unwanted |= _masks([file for file in files if file not in unwanted], path)
        left_out += [file for file in files if file in unwanted]
        for file in files:
            if file not in unwanted:
                found.setdefault(file.parent.resolve() / file.name, (file, file.relative_to(path)))
    if not found:
        besides = " besides masks and earlier outputs" if left_out else ""
        raise SegstudioError(f"There are no images in {', '.join(map(str, named))}{besides}.")
    return Scan(dict(found.values()), left_out)


def walk_files(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden. A folder that links lead to more than once is entered once."""
    entered = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted((n for n in folders if n[0] != "." and n not in _SYSTEM_FOLDERS), key=_natural)
        yield from (Path(parent, name) for name in sorted(names, key=_natural) if name[0] != ".")


def file_digest(path: str | Path) -> str:
    """The SHA-256 of a file's content, in hexadecimal.

    Scenes of one place can have VRTs of the same text, so a piece of each source counts too.
    """
    path = Path(path)
    with reading(path):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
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


def masked_stem(path: Path) -> str | None:
    """For a name such as cells_mask.png, the stem of the image that it would belong to."""
    match = _MASK_NAME.fullmatch(plain_stem(path))
    return match and (match[1] or match[2])


def plain_stem(path: Path) -> str:
    return path.stem.casefold().removesuffix(".ome")


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _masks(files: list[Path], root: Path) -> set[Path]:
    """Files that are named like another's mask, or lie in a folder of masks, and also look like one."""
    stems = {plain_stem(file) for file in files} | {file.name.casefold() for file in files}
    suspects: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        folders = file.relative_to(root).parts[:-1]
        if masked_stem(file) in stems or any(_MASK_FOLDER.fullmatch(name.casefold()) for name in folders):
            suspects[file.parent, file.suffix].append(file)
    masks: set[Path] = set()
    for group in suspects.values():
        sample = group[:: max(len(group) // _MASKS_INSPECTED, 1)]
        masks.update(group if all(map(_looks_like_mask, sample)) else filter(_looks_like_mask, group))
    return masks


def _looks_like_mask(path: Path) -> bool:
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
