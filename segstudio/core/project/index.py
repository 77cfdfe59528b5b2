"""The verdicts of one setup, arranged so that the window finds a tile's without searching."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from segstudio.core.project.store import Change
from segstudio.core.setups import Setup
from segstudio.core.verdicts import ImageRef, Tile, VerdictRecord, matching


class VerdictIndex:
    def __init__(self, records: Iterable[VerdictRecord], setup: Setup) -> None:
        self.setup = setup
        self.records: tuple[VerdictRecord, ...] = ()
        self.per_image: Counter[ImageRef] = Counter()
        self.per_observer: Counter[str] = Counter()
        self._tiles: dict[ImageRef, dict[Tile, list[VerdictRecord]]] = defaultdict(dict)
        self.apply(Change(tuple(records)))

    def tiles_of(self, image: ImageRef) -> dict[Tile, list[VerdictRecord]]:
        return self._tiles.get(image, {})

    def of_tile(self, tile: Tile) -> list[VerdictRecord]:
        return self.tiles_of(tile.image).get(tile, [])

    def apply(self, change: Change) -> None:
        gone = set(map(id, change.removed))
        added = matching(change.added, self.setup)
        removed = [record for record in self.records if id(record) in gone] if gone else []
        kept = tuple(record for record in self.records if id(record) not in gone) if gone else self.records
        self.records = (*kept, *added)
        for records, step in ((removed, -1), (added, 1)):
            for record in records:
                self.per_observer[record.observer] += step
                if record.tile:
                    self.per_image[record.tile.image] += step
                    held = self._tiles[record.tile.image].setdefault(record.tile, [])
                    held.append(record) if step > 0 else held.remove(record)
