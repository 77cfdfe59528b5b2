"""The verdicts of one setup, arranged so that a tile's are found without searching them all."""

from collections import defaultdict
from operator import attrgetter

from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Tile, VerdictRecord, matching


class VerdictIndex:
    """It is keyed by plain tuples: hashing a reference or a tile for each verdict would stall the window."""

    def __init__(self) -> None:
        self._start(None)

    def _start(self, setup: Setup | None) -> None:
        self.records: tuple[VerdictRecord, ...] = ()
        self.observers: set[str] = set()
        self._known: tuple[VerdictRecord, ...] = ()
        self._setup = setup
        self._by_image: dict[tuple[str, int], list[VerdictRecord]] = defaultdict(list)

    def follow(self, records: tuple[VerdictRecord, ...], setup: Setup) -> bool:
        """Take in all of a project's `records`, and say whether anything has changed."""
        if records is self._known and setup == self._setup:
            return False
        if setup != self._setup or records[: len(self._known)] != self._known:
            self._start(setup)
        added = matching(records[len(self._known) :], setup)
        self._known, self.records = records, (*self.records, *added)
        self.observers.update(map(attrgetter("observer"), added))
        for record in added:
            if tile := record.tile:
                self._by_image[tile.image.digest, tile.image.frame].append(record)
        return True

    def of_image(self, image: ImageRef) -> list[VerdictRecord]:
        return self._by_image.get((image.digest, image.frame), [])

    def given_by(self, observer: str, tile: Tile) -> list[VerdictRecord]:
        nearby = (each for each in self.of_image(tile.image) if each.observer == observer)
        return [each for each in nearby if each.tile and each.tile.rect == tile.rect and each.tile == tile]
