"""Which verdicts and examples remain when two collections meet. The result is the same in any order."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import zip_longest

from segstudio.core.model.examples import Example
from segstudio.core.model.verdicts import Origin, VerdictRecord


def subject_of(record: VerdictRecord) -> Hashable:
    """What verdicts under one setup share when they answer the same question.

    Where the tile is unknown, only a row that is alike in everything is the same verdict.
    """
    question = _rounded(record.parameters), record.observer
    tile = record.tile
    if tile and not tile.image.is_name_only:
        return question, tile
    if tile and record.is_placed:
        # Two files can have one name, but a tile has only one U_w at each k.
        return question, tile.image, tile.working_size, tile.row, tile.col, _rounded({"uw": record.uw})
    content = record.working_size, _rounded(record.features), record.verdict, round(record.time)
    return question, tile and tile.image, content


def remaining(held: list[VerdictRecord], offered: list[VerdictRecord]) -> list[VerdictRecord]:
    """Of verdicts with one subject, the latest. Those that tie but disagree all stay.

    Equal rows of unknown tiles may be many tiles, so as many stay as either side has.
    """
    if len(held) + len(offered) == 1:
        return held + offered
    if not offered[0].is_placed:
        ranks = zip_longest(*(sorted(side, key=_fullness, reverse=True) for side in (held, offered)))
        return [_fullest(filter(None, pair)) for pair in ranks]
    last = max(record.time for record in held + offered)
    tied = [record for record in held + offered if record.time == last]
    verdicts = dict.fromkeys(record.verdict for record in tied)
    return [_fullest(each for each in tied if each.verdict == verdict) for verdict in verdicts]


def latest(revisions: Iterable[Example]) -> Example:
    """Of the revisions of an example, the latest. Their content settles a tie."""
    return max(
        revisions,
        key=lambda each: (each.time, each.digest, each.rect, each.observer, each.kind, str(each.figures)),
    )


def _rounded(values: Mapping[str, float]) -> Hashable:
    """Spreadsheets round, hence six digits."""
    return tuple(sorted((name, f"{value:.6g}") for name, value in values.items()))


def _fullest(copies: Iterable[VerdictRecord]) -> VerdictRecord:
    return max(copies, key=_fullness)


def _fullness(record: VerdictRecord) -> tuple[int, bool, str]:
    """Orders the copies of a verdict, with one that lost columns or digits first."""
    numbers = sorted(record.parameters.items()), sorted(record.features.items()), [("time", record.time)]
    text = repr([(name, float(value)) for part in numbers for name, value in part])
    return len(text), record.origin is not Origin.IMPORTED, f"{text}{record.origin}{record.features_version}"
