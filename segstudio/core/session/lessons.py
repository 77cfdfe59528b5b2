"""Whether fixing helps, told by how well each tile was segmented before anyone fixed it."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from segstudio.core.model.examples import Example
from segstudio.core.model.verdicts import Verdict
from segstudio.core.session.assessment import Assessment, Plane

LATEST = 4
_NEARLY_RIGHT, _LEAST_GAIN = 0.95, 0.02
_OFTEN_BOTH, _ENOUGH_VERDICTS, _SELDOM_WELL, _POOR_AGREEMENT = 0.2, 20, 0.05, 0.5


class Lesson(NamedTuple):
    """A fixed tile: the F1 of what was shown and of the untaught segmenter, and what fixing took."""

    f1_before: float
    f1_untaught: float
    objects: float
    gestures: float
    first_confirmed: float


class Outlook(Enum):
    LEARNING = auto()
    RIGHT = auto()
    """The latest tiles needed next to no fixing."""
    LEVEL = auto()
    """The latest tiles were no better than those before them."""


def lesson_of(example: Example) -> Lesson | None:
    figures = example.figures
    return Lesson(*map(figures.__getitem__, Lesson._fields)) if figures.keys() >= {*Lesson._fields} else None


def lessons_of(examples: Iterable[Example]) -> list[Lesson]:
    """In the order in which the tiles were first fixed."""
    return sorted(filter(None, map(lesson_of, examples)), key=lambda each: each.first_confirmed)


def mean_f1(lessons: Sequence[Lesson]) -> tuple[float, float]:
    """Before fixing, and untaught. A tile counts as much as it has objects."""
    figures = [(each.f1_before, each.f1_untaught) for each in lessons]
    before, untaught = np.average(figures, axis=0, weights=[max(each.objects, 1) for each in lessons])
    return float(before), float(untaught)


def outlook(lessons: Sequence[Lesson]) -> Outlook:
    latest, earlier = lessons[-LATEST:], lessons[-2 * LATEST : -LATEST]
    if len(latest) == LATEST and mean_f1(latest)[0] >= _NEARLY_RIGHT:
        return Outlook.RIGHT
    if len(earlier) == LATEST and mean_f1(latest)[0] < mean_f1(earlier)[0] + _LEAST_GAIN:
        return Outlook.LEVEL
    return Outlook.LEARNING


def no_k_suits(plane: Plane, assessment: Assessment) -> bool:
    """Whether tiles are often both wrong, hardly ever well, or judged in a way that no line follows."""
    count = len(plane.records)
    if plane.count(Verdict.BOTH) >= max(_OFTEN_BOTH * count, 2):
        return True
    if count >= _ENOUGH_VERDICTS and plane.count(Verdict.WELL) <= _SELDOM_WELL * count:
        return True
    return bool(assessment.curve) and assessment.curve[-1][1].interval[1] < _POOR_AGREEMENT
