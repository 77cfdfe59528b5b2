"""Verdicts as arrays."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Self

import numpy as np

from segstudio.core.imaging.tiles import K_MAX, K_MIN
from segstudio.core.model.setups import FitKind
from segstudio.core.model.terms import source_of, term_values
from segstudio.core.model.verdicts import FEATURES_VERSION, ORDERED, Origin, Verdict, VerdictRecord

OVER, WELL, UNDER = range(3)
LADDER_WEIGHT = 4.0
"""A ladder judged in one go places two boundaries, which takes about this many single verdicts."""

FOLDS = 5
_SPLITS = (("images", 10**9), ("blocks of tiles", 2), ("tiles", 1))  # With a group's side in tiles.
_CLASSES = {verdict: index for index, verdict in enumerate(ORDERED)}
_IN_ONE_GO = frozenset({Origin.RANGE, Origin.DERIVED})


@dataclass(frozen=True, eq=False)
class VerdictTable:
    """A row for each verdict: its terms, its class (OVER, WELL or UNDER) and its weight.

    `untaught_share` of the weight is that of verdicts carried from an untaught segmenter.
    """

    columns: dict[str, np.ndarray]
    classes: np.ndarray
    weights: np.ndarray
    untaught_share: float = 0.0

    @classmethod
    def of(cls, records: Sequence[VerdictRecord], terms: Iterable[str]) -> Self:
        """The table of `fittable` records, with those of `terms` that all of them have, as measured today."""
        parameters = [record.parameters for record in records]
        features = [
            record.features if record.features_version == FEATURES_VERSION else {"uw": record.uw}
            for record in records
        ]
        columns = {}
        for term in terms:
            source = source_of(term)
            rows = parameters if records and source in parameters[0] else features
            try:
                columns[term] = term_values(
                    term, np.fromiter(map(itemgetter(source), rows), float, len(rows))
                )
            except KeyError:
                continue
        classes = np.array([_CLASSES[record.verdict] for record in records], np.int64)
        weights, untaught = _weights(records), np.array([record.was_on_untaught for record in records], bool)
        if not untaught.any():
            return cls(columns, classes, weights)
        # They were given on other regions, so all together say no more than one ladder.
        weights[untaught] *= min(LADDER_WEIGHT / weights[untaught].sum(), 1)
        return cls(columns, classes, weights, float(weights[untaught].sum() / weights.sum()))

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: np.ndarray) -> Self:
        columns = {term: column[rows] for term, column in self.columns.items()}
        return type(self)(columns, self.classes[rows], self.weights[rows])

    def matrix(self, terms: Iterable[str]) -> np.ndarray:
        return np.column_stack([self.columns[term] for term in terms])

    def mean(self, values: np.ndarray) -> float:
        return float((values * self.weights).sum() / self.weights.sum())

    def combined(self, coefficients: Mapping[str, float]) -> np.ndarray:
        return sum(
            (weight * self.columns[term] for term, weight in coefficients.items()), np.zeros(len(self))
        )


def fittable(records: Iterable[VerdictRecord]) -> list[VerdictRecord]:
    """The records that say over, well or under."""
    return [record for record in records if record.verdict in _CLASSES]


def missing_verdicts(records: Sequence[VerdictRecord], kind: FitKind = "ordinal") -> tuple[Verdict, ...]:
    """Which of over, well and under a fit still needs.

    Where an end of the ladder is well, the verdict beyond it cannot be had, and the ordinal fit does without.
    """
    given = {record.verdict for record in records}
    if kind == "ordinal" and not given.issuperset(ORDERED):
        wells = {record.k for record in records if record.verdict is Verdict.WELL}
        given |= {beyond for end, beyond in ((K_MIN, Verdict.OVER), (K_MAX, Verdict.UNDER)) if end in wells}
    return tuple(verdict for verdict in ORDERED if verdict not in given)


def in_fixed_order(records: Sequence[VerdictRecord]) -> list[VerdictRecord]:
    """An order that depends on what the records say and not on when, so that sums round alike."""
    # One sort of all the keys would hold the GIL for a second with 100,000 records.
    points = [(record.k, record.uw) for record in records]
    order = np.lexsort(([uw for _, uw in points], [k for k, _ in points])).tolist()
    runs = ([records[row] for row in rows] for _, rows in groupby(order, points.__getitem__))
    return [record for run in runs for record in (sorted(run, key=_tie_break) if run[1:] else run)]


def _tie_break(record: VerdictRecord) -> tuple:
    parameters, features = sorted(record.parameters.items()), sorted(record.features.items())
    return record.verdict, _place(record), record.origin, parameters, features


def independent_groups(records: Sequence[VerdictRecord]) -> tuple[np.ndarray, str]:
    """A number for each record's group, and what the groups are. A group is held out as a whole."""
    tiles = [record.tile for record in records]
    for split, span in _SPLITS:
        groups = _numbered(
            (tile.image.digest, tile.row // span, tile.col // span) if tile else ("", index, 0)
            for index, tile in enumerate(tiles)
        )
        if groups.max(initial=0) + 1 >= FOLDS:
            return groups, split if all(tiles) else "verdicts"
    return groups, "tiles" if all(tiles) else "verdicts"


def image_numbers(records: Sequence[VerdictRecord]) -> np.ndarray:
    """A number for each record's image. A record without a tile has an image of its own."""
    return _numbered(
        (record.tile.image.digest, record.tile.image.frame) if record.tile else ("", index)
        for index, record in enumerate(records)
    )


def _numbered(keys: Iterable[tuple]) -> np.ndarray:
    keys = list(keys)
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    return np.array([numbers[key] for key in keys], np.int64)


def _place(record: VerdictRecord) -> tuple[str, str, int, tuple[int, ...]]:
    tile = record.tile
    if tile is None:
        return record.observer, "", 0, ()
    return record.observer, tile.image.digest, tile.image.frame, tile.rect


def _weights(records: Sequence[VerdictRecord]) -> np.ndarray:
    numbers: dict[Hashable, int] = {None: 0}
    ladders = np.array(
        [
            numbers.setdefault(_place(record), len(numbers))
            if record.origin in _IN_ONE_GO and record.tile
            else 0
            for record in records
        ],
        np.int64,
    )
    return np.where(ladders > 0, np.minimum(LADDER_WEIGHT / np.bincount(ladders)[ladders], 1.0), 1.0)
