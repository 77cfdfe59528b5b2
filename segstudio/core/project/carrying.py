"""Earlier verdicts, as they apply to the newest trained network.

A verdict stays stored as it was given. The project keeps the new ladder of each judged tile, and carries the
verdict to it whenever it is read. So retraining adds no error, and going back needs no second carrying.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import FEATURES_VERSION, Tile, VerdictRecord, matching, setups_of
from segstudio.core.project.merging import subject_of
from segstudio.core.project.settings import ProjectSettings

_MIDDLE = len(LADDER) // 2


class NewLadder(NamedTuple):
    """A judged tile at native size, with each step's number of regions and U_w."""

    rect: Rect
    row: int
    col: int
    regions: Sequence[int]
    uws: Sequence[float]


NewLadders = Mapping[str, NewLadder]
"""By `tile_key`."""


def tile_key(tile: Tile) -> str:
    return " ".join(map(str, (tile.image.digest, tile.image.frame, tile.working_size, *tile.rect)))


def read_ladders(text: str) -> NewLadders:
    return {key: NewLadder(Rect(*rect), *rest) for key, (rect, *rest) in json.loads(text).items()}


def earlier_verdicts(records: Sequence[VerdictRecord], untaught: Setup, setup: Setup) -> list[VerdictRecord]:
    """Those to carry to `setup`: on the untaught segmenter or an earlier network, and of known tiles."""
    learned = [each for each in setups_of(records) if each.network and each.network != setup.network]
    sources = {untaught, untaught.without_range(), *learned}
    chosen = {id(each) for each in {id(r.setup): r.setup for r in records}.values() if each in sources}
    return [r for r in records if id(r.setup) in chosen and r.is_placed and "regions" in r.features]


def carried(
    records: Sequence[VerdictRecord], settings: ProjectSettings, ladders: NewLadders
) -> list[VerdictRecord]:
    """`records`, with each earlier one at the step of its new ladder that has the nearest number of regions.

    One stays as it is if its observer has since judged that very step.
    """
    learning, setup = settings.learning, settings.setup
    if not (ladders and learning and learning.segmenter == setup.segmenter):
        return list(records)
    answered = set(map(subject_of, matching(records, setup)))
    setups, moved = (setup, setup.without_range()), {}
    for record in earlier_verdicts(records, learning.untaught.setup, setup):
        if record.tile and (ladder := ladders.get(tile_key(record.tile))):
            step = _nearest_step(ladder.regions, record)
            new = replace(
                record,
                parameters={"k": LADDER[step]},
                features={"uw": ladder.uws[step], "regions": ladder.regions[step]},
                features_version=FEATURES_VERSION,
                setup=setups[record.setup.bands.range is None],
                working_size=NATIVE,
                tile=Tile(record.tile.image, NATIVE, *ladder[:3]),
                carried_from=record,
            )
            if not answered or subject_of(new) not in answered:
                moved[id(record)] = new
    return [moved.get(id(record), record) for record in records]


def _nearest_step(regions: Sequence[int], record: VerdictRecord) -> int:
    """Among equals, the one that says least against the ladder's middle, which the examples chose."""
    count, aim = record.features["regions"], {"over": 0, "under": len(LADDER)}.get(record.verdict, _MIDDLE)
    return min(range(len(regions)), key=lambda step: (abs(regions[step] - count), abs(step - aim)))
