"""The next questions for one observer of a project, over all its working sizes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, zip_longest

from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.learning.ladder import TileStudy
from segstudio.core.learning.questions import Question, next_questions, shuffled_questions
from segstudio.core.model.fits import Fit
from segstudio.core.model.verdicts import Tile, VerdictRecord
from segstudio.core.project.entries import ProjectImage
from segstudio.core.project.settings import ProjectSettings


@dataclass(frozen=True)
class Planner:
    """`records` are everyone's under the present setup. Questions in `passed` are not to be asked."""

    records: Sequence[VerdictRecord]
    observer: str
    fits: Mapping[WorkingSize, Fit | None]

    def guided(
        self, studies: Sequence[TileStudy], count: int, passed: Iterable[Question] = ()
    ) -> list[Question]:
        """Up to `count` for each working size, in turn, starting with the size that has fewest verdicts."""
        own, skipped, plans = self._own(), {question.tile for question in passed}, []
        for size in sorted({study.tile.working_size for study in studies}):
            pool = [study for study in studies if study.tile.working_size == size]
            given = [record for record in own if record.working_size == size]
            plans.append(
                (len(given), next_questions(pool, given, self.fits.get(size), count, skipped=skipped))
            )
        in_turn = zip_longest(*(plan for _, plan in sorted(plans, key=lambda entry: entry[0])))
        return [question for question in chain.from_iterable(in_turn) if question]

    def exhaustive(
        self,
        images: Iterable[ProjectImage],
        settings: ProjectSettings,
        count: int,
        passed: Collection[Question],
    ) -> list[Question]:
        """The next of all steps of all tiles, in shuffled order."""
        tiles = _all_tiles(tuple(images), settings.working_sizes, settings.setup.tile_size)
        questions = shuffled_questions(tiles, self._own(), count=count + len(passed))
        return [question for question in questions if question not in passed]

    def _own(self) -> list[VerdictRecord]:
        return [record for record in self.records if record.observer == self.observer]


@lru_cache(1)
def _all_tiles(
    images: tuple[ProjectImage, ...], sizes: tuple[WorkingSize, ...], tile_size: tuple[int, int]
) -> list[Tile]:
    grids = (
        (image, size, image.grid(size, tile_size)) for image in images for size in sizes if image.suits(size)
    )
    return [
        Tile(image.ref, size, rect, *divmod(index, len(grid.xs)))
        for image, size, grid in grids
        for index, rect in enumerate(grid.rects())
    ]
