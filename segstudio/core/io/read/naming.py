"""How tools name the masks and ground truths of an image, and the folders that hold them."""

import re
from functools import lru_cache
from pathlib import Path

POLYGON_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".roi")

_GAP = r"[ ._-]"
_INSTANCES = r"instances?|object identities|segmentationobject"
_GUESSES = r"cp_masks|simple segmentation|object predictions|segmentationclass"
_MASK = (
    rf"{_INSTANCES}|{_GUESSES}|man_seg|masks?|labels?|labell?ed|lbl|gt|seg|segmentations?|truths?"
    rf"|ground{_GAP}?truths?|annotations?"
)
# Programs, segstudio among them, name outlines so. A picture that is called a_roi.tif is no mask.
_OUTLINES = rf"roi{_GAP}?sets?|rois?|regions|coco"
_IMAGE = r"imgs?|images?|raw|photos?|pictures?|jpegimages"
_BY_PRODUCT = r"flows|dp|cp_outlines|cp_output|probabilities|uncertainty|label_viz|man_track"
# The Cell Tracking Challenge keeps the truths of 01/ in 01_GT/SEG and 01_ST/SEG.
_MASK_FOLDER = re.compile(rf"(.*?){_GAP}?(?<![^\W_])(?:{_MASK}|(?<=\d_)(?:st|res)|tra)")
_ROLE_WORDS = re.compile(rf"(?<![^\W_])(?:{_MASK}|{_IMAGE}|(?<=\d_)(?:st|res)|json)(?![^\W_])")
_SURE = re.compile(rf"(?<![^\W_])(?:{_INSTANCES})(?![^\W_])", re.IGNORECASE)
_UNSURE = re.compile(rf"(?<![^\W_])(?:{_GUESSES}|\d+_(?:st|res))(?![^\W_])", re.IGNORECASE)


def image_names(path: Path) -> list[str]:
    """The names by which a mask may refer to this image, the most exact first."""
    stem = _stem(path)
    bare = _without(path, _IMAGE) or _first_group(r"t(\d+)", stem)
    return [path.name, stem, bare] if bare else [path.name, stem]


def mask_names(path: Path) -> list[str]:
    """The names of the image that this file would be the mask of."""
    bare = masked_name(path) or _outlined_name(path)
    return [_stem(path), bare] if bare else [_stem(path)]


def masked_name(path: Path) -> str | None:
    """For a name with a word such as _mask, the name of its image."""
    return _without(path, _MASK)


def by_product_name(path: Path) -> str | None:
    """For a tool's working file, such as Cellpose's _flows, the name of its image."""
    return _without(path, _BY_PRODUCT)


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.fullmatch(name.casefold()))


@lru_cache(maxsize=2**16)
def groups(folders: tuple[str, ...]) -> tuple[str, ...]:
    """What tells folders' images apart, such as a plate or a split: their names less "images" or "masks"."""
    names = (re.sub(f"{_GAP}+", "_", _ROLE_WORDS.sub("", name.casefold())).strip("_") for name in folders)
    return tuple(filter(None, names))


def trust(path: Path) -> int:
    """Higher for a map of objects, and lower for one of classes or a program's prediction."""
    if _outlined_name(path):
        return -2
    return bool(_SURE.search(str(path))) - bool(_UNSURE.search(str(path)))


def _outlined_name(path: Path) -> str | None:
    return _without(path, _OUTLINES) if path.suffix.lower() in POLYGON_SUFFIXES else None


def _stem(path: Path) -> str:
    return re.sub(r"\.ome$", "", path.stem, flags=re.IGNORECASE)


def _without(path: Path, words: str) -> str | None:
    """The stem less one of `words` at either end. A file that has no other name takes its folder's."""
    stem = _stem(path)
    if re.fullmatch(words, stem, re.IGNORECASE):
        return path.absolute().parent.name.removesuffix("_json")
    name = _first_group(rf"(.+?){_GAP}(?:{words})|(?:{words})(?:{_GAP}|(?=\d))(.+)", stem)
    return name and re.sub(r"\.ome$", "", name, flags=re.IGNORECASE)


def _first_group(pattern: str, text: str) -> str | None:
    match = re.fullmatch(pattern, text, re.IGNORECASE)
    return match and next(filter(None, match.groups()))
