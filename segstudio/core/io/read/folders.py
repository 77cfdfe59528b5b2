"""Finding the images in folders as they really are."""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.io.read import naming
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.sources.choice import further_parts, open_source
from segstudio.core.io.read.sources.kinds import (
    MRC_SUFFIXES,
    NETCDF_SUFFIXES,
    VIDEO_SUFFIXES,
    ZARR_HEADERS,
    envi_header,
    file_kind,
    is_folder_of_images,
    is_zarr,
)
from segstudio.core.io.read.sources.npy import image_shape
from segstudio.core.io.read.sources.offline import local_files
from segstudio.core.io.read.windows import sampled

_ENVI_SUFFIXES = (".bil", ".bin", ".bip", ".bsq", ".dat", ".envi", ".img", ".raw", "")
_TOMOGRAM_SUFFIXES = (".ali", ".map", ".rec", ".st")
IMAGE_SUFFIXES = VIDEO_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
    *(".btf", ".lsm", ".qptiff", ".stk", ".svs", ".tif", ".tiff"),
    *(".j2k", ".jp2", ".vrt"),
    *(".czi", ".lif", ".nd2", ".npy", ".zarr", *MRC_SUFFIXES),
    *(".bil", ".bip", ".bsq", ".img", *NETCDF_SUFFIXES),
}
OUTPUT_MARK = "segstudio output"
"""Written into the header of every TIFF and PNG that is exported, so that none is taken for an input."""

# What lies beside images without being one, so that nobody misses it.
_NO_IMAGES = re.compile(
    r"\.(segstudio.*|txt|md|log|csv|tsv|xlsx?|ods|docx?|html?|(geo)?json|jsonl|xml|ya?ml|toml|ini|db|py|ipynb"
    r"|npy|mat|zip|roi|gpkg|shp|shx|dbf|prj|cpg|qix|qml|qgz|hdr|ige|sta|mdoc|ovr|msk|rrd|aux|rpb|wld|(tf|tif|tiff|pg|png|jg|jpg|j2)w|xmp|)"
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
_MASKS_INSPECTED = 12
_SHORTEST_SIDE = 16
_HASHED_WHOLE, _HASHED_PIECES, _PIECE_BYTES = 2**27, 256, 2**14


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
    named = [_image_of(Path(path)) for path in paths]
    found: dict[Path, tuple[Path, Path]] = {}
    left_out: list[Path] = []
    others: list[Path] = []
    notes: list[str] = []
    for path in named:
        with reading(path):
            path.stat()
            if not is_folder_of_images(path):
                found.setdefault(path.parent.resolve() / path.name, (path, Path(path.name)))
                continue
            everything = list(walk_files(path, notes))
        files = list(filter(_is_image, everything))
        others += sorted(set(everything) - set(files), key=lambda file: _natural(str(file)))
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


def _image_of(path: Path) -> Path:
    """The image that a header stands for, since a file dialog may offer only that."""
    if path.name in ZARR_HEADERS:
        return path.parent
    if path.suffix.lower() == ".hdr":
        stems = (path.with_name(path.stem + case(end)) for end in _ENVI_SUFFIXES for case in (str, str.upper))
        return next((file for file in stems if file.is_file()), path)
    return path


def _is_image(file: Path) -> bool:
    """By its name; or by its header, where the name is also that of other things."""
    suffix = file.suffix.lower()
    with suppress(SegstudioError), reading(file):
        if suffix in _ENVI_SUFFIXES and envi_header(file):
            return True
        if suffix == ".npy":
            return min(image_shape(file) or (0,)) >= _SHORTEST_SIDE
        if suffix in _TOMOGRAM_SUFFIXES:
            return file_kind(file) == "MRC"
        return suffix in IMAGE_SUFFIXES or file.is_dir()
    return True  # Its damage is reported when it is read.


def walk_files(folder: Path, problems: list[str]) -> Iterator[Path]:
    """Every file and Zarr store that is not hidden; `problems` gets a sentence for what cannot be reached.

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
        stores = {name for name in folders if is_zarr(Path(parent, name))}
        folders[:] = [name for name in folders if name not in stores]
        for file in (
            Path(parent, name) for name in sorted([*names, *stores], key=_natural) if name[0] != "."
        ):
            try:
                is_file = file.name in stores or stat.S_ISREG(file.stat().st_mode)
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
        if is_zarr(path):
            return _store_digest(path, _store_files(path))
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


def image_digest(path: str | Path) -> str:
    """What a project knows an image by: `file_digest`, or for a large file a digest of pieces of it."""
    path = Path(path)
    with reading(path):
        if is_zarr(path):
            files = _store_files(path)
            count = _HASHED_PIECES // 8
            return _store_digest(path, files, set(files[:: len(files) // count + 1]))
        if (size := path.stat().st_size) <= _HASHED_WHOLE:
            return file_digest(path)
        digest = hashlib.sha256(b"%d" % size)
        with path.open("rb") as file:
            for start in np.linspace(0, size - _PIECE_BYTES, _HASHED_PIECES).astype(int).tolist():
                file.seek(start)
                digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()


def digest_among(path: Path, digests: Container[str]) -> str | None:
    """The one of `digests` that is this file's. Format 1 holds the whole digest of large files too."""
    for digest_of in (image_digest, file_digest) if path.is_file() and _is_large(path) else (image_digest,):
        if (digest := digest_of(path)) in digests:
            return digest
    return None


def _is_large(path: Path) -> bool:
    return path.stat().st_size > _HASHED_WHOLE


def _store_files(folder: Path) -> list[str]:
    return sorted(
        Path(parent, name).relative_to(folder).as_posix()
        for parent, _, names in os.walk(folder)
        for name in names
        if name[0] != "." or name.startswith(".z")
    )


def _store_digest(folder: Path, files: list[str], read: Container[str] | None = None) -> str:
    """Of the names and sizes of a Zarr store's files, and of the content of those to be `read`, or all."""
    digest = hashlib.sha256()
    for name in files:
        path = folder / name
        digest.update(os.fsencode(f"{name} {path.stat().st_size}"))
        if read is None or name in read or name.endswith(ZARR_HEADERS):
            digest.update((file_digest if read is None else image_digest)(path).encode())
    return digest.hexdigest()


def is_output(path: Path) -> bool:
    """Whether segstudio wrote this image."""
    if path.name.endswith(".labels.npy"):  # It has no room for a mark.
        return True
    if is_zarr(path):
        headers = (path / name for name in ZARR_HEADERS)
        return any(header.is_file() and OUTPUT_MARK.encode() in header.read_bytes() for header in headers)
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

    pictures = {file.stem.casefold() for file in files if file.suffix.lower() != ".npy"}

    def belongs(name: str | None) -> bool:
        return bool(name and name.casefold() in names)

    suspects: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        folders = file.relative_to(root).parts[:-1]
        is_twin = file.suffix.lower() == ".npy" and file.stem.casefold() in pictures
        if is_twin or belongs(naming.masked_name(file)) or any(map(naming.is_mask_folder, folders)):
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
