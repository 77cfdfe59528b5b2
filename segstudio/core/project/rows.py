"""Images, verdicts and examples as table rows, and back."""

import json
import os
from collections.abc import Mapping
from functools import lru_cache, partial
from pathlib import Path

from pydantic import FiniteFloat, TypeAdapter

from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.examples import Example, ExampleKind
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Origin, Tile, Verdict, VerdictRecord
from segstudio.core.project.database import read_map
from segstudio.core.project.entries import ImageState, ProjectImage, file_stamp, last_seen

_NUMBERS = TypeAdapter(dict[str, FiniteFloat])
_NAMES = TypeAdapter(tuple[str, ...])
_working_size = lru_cache(WorkingSize.parse)


def image_row(image: ProjectImage, folder: Path) -> tuple:
    ref = image.ref
    same_drive = image.path.anchor == folder.anchor
    relative = Path(os.path.relpath(image.path, folder)) if same_drive else image.path
    return (
        *(ref.digest, int(ref.frame), ref.name),
        *(ref.band_count and int(ref.band_count), ref.pixel_size and float(ref.pixel_size)),
        *(os.fsencode(relative.as_posix()), os.fsencode(image.path)),
        *map(int, image.shape),
        *(image.dtype, bool(image.is_photo), *image.stamp, json.dumps(ref.band_names)),
    )


def image_from_row(row: tuple, folder: Path) -> ProjectImage:
    digest, frame, name, band_count, pixel_size, relative, last, height, width, dtype, is_photo, *rest = row
    *stamp, band_names = rest
    ref = ImageRef(
        str(digest), int(frame), str(name), band_count, pixel_size, _NAMES.validate_json(band_names)
    )
    path = last_seen(relative, last, folder)
    state = ImageState.PRESENT if height and file_stamp(path) else ImageState.MISSING
    shape = int(height), int(width)
    return ProjectImage(ref, path, shape, dtype, bool(is_photo), (stamp[0], stamp[1]), state)


def verdict_row(record: VerdictRecord, setup_id: int) -> tuple:
    """Numbers are cast because SQLite would store NumPy's as blobs."""
    tile = record.tile
    place = (tile.image.digest, *map(int, (tile.image.frame, *tile.rect, tile.row, tile.col))) if tile else ()
    return (
        *(str(record.verdict), _numbers(record.parameters), _numbers(record.features), setup_id),
        *(str(record.working_size), record.observer, str(record.origin), float(record.time)),
        *(place or [None] * 8),
        int(record.features_version),
    )


def verdict_from_row(
    row: tuple, setups: Mapping[int, Setup], refs: Mapping[tuple[str, int], ImageRef]
) -> VerdictRecord:
    verdict, parameters, features, setup_id, size, observer, origin, time, digest, frame, *place, version = (
        row
    )
    size = _working_size(size)
    tile = None
    if digest is not None:
        x, y, width, height, grid_row, grid_col = map(int, place)
        tile = Tile(refs[digest, frame], size, Rect(x, y, width, height), grid_row, grid_col)
    parameters, features = _NUMBERS.validate_json(parameters), _NUMBERS.validate_json(features)
    if parameters["k"] <= 0 or features["uw"] < 0:
        raise ValueError("k or U_w is out of range")
    return VerdictRecord(
        Verdict(verdict),
        parameters,
        features,
        setups[setup_id],
        size,
        tile,
        str(observer),
        Origin(origin),
        float(time),
        int(version),
    )


def example_row(example: Example) -> tuple:
    return (
        *(example.id, example.image.digest, *map(int, (example.image.frame, *example.rect))),
        *(
            str(example.kind),
            example.observer,
            float(example.time),
            _numbers(example.figures),
            example.digest,
        ),
    )


def example_from_row(row: tuple, refs: Mapping[tuple[str, int], ImageRef], project: Path) -> Example:
    id_, digest, frame, *rect, kind, observer, time, figures, map_digest = row
    return Example(
        str(id_),
        refs[digest, frame],
        Rect(*map(int, rect)),
        ExampleKind(kind),
        str(observer),
        float(time),
        _NUMBERS.validate_json(figures),
        str(map_digest),
        partial(read_map, project, map_digest),
    )


def _numbers(values: Mapping[str, float]) -> str:
    return json.dumps({name: float(value) for name, value in values.items()}, allow_nan=False)
