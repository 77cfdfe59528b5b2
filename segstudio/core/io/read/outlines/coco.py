"""COCO's annotations, in which one file serves many images."""

from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import shapely

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read.outlines.shapes import areas, pixel_area, ring_area

Entry = dict[str, Any]


class Coco:
    """The parsed `content` of the file `path`."""

    def __init__(self, path: Path, content: dict[str, Any]) -> None:
        # Segment Anything writes a file for each image, and names that once.
        self.path, self.images = path, content["images"] if "images" in content else [content["image"]]
        self._named: dict[str, list[Entry]] = {}
        for entry in self.images:
            self._named.setdefault(_name(entry).stem.casefold(), []).append(entry)
        self._annotations: dict[str, list[Entry]] = {}
        annotations = content["annotations"]
        for each in annotations:
            self._annotations.setdefault(str(each.get("image_id")), []).append(each)
        if annotations and not any(each.get("segmentation") for each in annotations):
            raise SegstudioError(f"{path} holds boxes or points, but no outlines.")
        self._all_crowds = all(each.get("iscrowd") for each in annotations)

    @property
    def stems(self) -> list[str]:
        return list(self._named)

    def entry_of(self, image: Path) -> Entry | None:
        """The entry with the image's name, in any case and with any suffix. Folders break a tie."""

        def fit(entry: Entry) -> tuple[bool, int]:
            """Whether the suffix agrees, and how many of the last folders do."""
            pairs = zip(_name(entry).parts[::-1], image.absolute().parts[::-1], strict=False)
            same_name, *folders = (listed.casefold() == given.casefold() for listed, given in pairs)
            return same_name, [*folders, False].index(False)

        def is_another(entry: Entry) -> bool:
            """Whether the entry names some other file that is there."""
            listed = _name(entry)
            if all(fit(entry)):
                return False
            file = (
                Path(self.path.parent, *listed.parts) if listed.parent.name else image.with_name(listed.name)
            )
            return file.is_file() and not file.samefile(image)

        named = [entry for entry in self._named.get(image.stem.casefold(), []) if not is_another(entry)]
        best = [entry for entry in named if fit(entry) == max(map(fit, named))]
        if len(best) > 1:
            first, second = (entry["file_name"] for entry in best[:2])
            raise SegstudioError(f"{self.path} lists both {first} and {second}, and either could be {image}.")
        return best[0] if best else None

    def shapes(self, entry: Entry) -> tuple[list[Any], list[bool]]:
        """An image's geometries, and whether each only says that objects are there: a crowd or a box."""
        annotations = self._annotations.get(str(entry.get("id")), [])
        # CVAT, which adds attributes, and some other tools call whatever they store as run lengths a crowd.
        is_vague = [
            not each.get("segmentation")
            or bool(each.get("iscrowd") and "attributes" not in each and not self._all_crowds)
            for each in annotations
        ]
        return [_area(each) for each in annotations], is_vague


def _name(entry: Entry) -> PureWindowsPath:
    """With either kind of slash."""
    return PureWindowsPath(entry.get("file_name") or "")


def _area(annotation: Entry) -> Any:
    given = annotation.get("segmentation")
    if not given:
        x, y, width, height = annotation.get("bbox") or (0, 0, 0, 0)
        return shapely.box(x, y, x + width, y + height)
    if isinstance(given, dict):
        counts = given["counts"]
        return _from_runs(np.array(_decoded(counts) if isinstance(counts, str) else counts), *given["size"])
    # One ring may stand alone, as a flat list or as pairs.
    is_one_ring = not isinstance(given[0], list) or all(len(each) == 2 for each in given)
    rings = [given] if is_one_ring else given
    return areas(*(ring_area(np.array(ring, float).reshape(-1, 2)) for ring in rings))


def _decoded(text: str) -> list[int]:
    """Each character holds five bits of a signed number, and says whether more follow.

    From the fourth on, a number is the difference from the last but one.
    """
    counts: list[int] = []
    value = shift = 0
    for code in text.encode("ascii"):
        bits = code - ord("0")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            counts.append(value - (bool(bits & 16) << shift) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _from_runs(counts: np.ndarray, height: int, width: int) -> Any:
    """Runs go down each column in turn, and the first is outside. Only the object's box is unpacked."""
    if counts.sum() != height * width or (counts < 0).any():
        raise ValueError("the runs do not fill the image")
    ends = np.cumsum(counts)[1::2]
    starts, ends = (ends - counts[1::2])[counts[1::2] > 0], ends[counts[1::2] > 0]
    if not len(starts):
        return shapely.Polygon()
    (left, tops), (right, bottoms) = np.divmod(starts, height), np.divmod(ends - 1, height)
    top, bottom = (tops.min(), bottoms.max() + 1) if (left == right).all() else (0, height)
    rows, columns = bottom - top, right[-1] + 1 - left[0]
    changes = np.zeros(rows * columns + 1, np.int8)
    changes[(left - left[0]) * rows + tops - top] += 1
    changes[(right - left[0]) * rows + bottoms + 1 - top] -= 1
    return pixel_area(np.cumsum(changes[:-1], dtype=np.int8).reshape(columns, rows).T > 0, left[0], top)
