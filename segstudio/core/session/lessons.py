"""Whether fixing helps, told by how well each tile was segmented before anyone fixed it."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import pairwise
from statistics import median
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
    NO_GAIN = auto()
    """The untaught segmenter did as well on the latest tiles."""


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


def gains_nothing(lessons: Sequence[Lesson]) -> bool:
    """To the two decimals that are shown."""
    before, untaught = mean_f1(lessons)
    return round(before, 2) <= round(untaught, 2)


def outlook(lessons: Sequence[Lesson]) -> Outlook:
    """It changes only when two tiles in a row point the same new way. The first tile was untaught."""
    readings = (_reading(lessons[1:end][-2 * LATEST :]) for end in range(1, len(lessons) + 1))
    agreed = [now for before, now in pairwise(readings) if before is now]
    return agreed[-1] if agreed else Outlook.LEARNING


def _reading(lessons: Sequence[Lesson]) -> Outlook:
    latest, f1s = lessons[-LATEST:], [each.f1_before for each in lessons]
    if len(latest) < LATEST:
        return Outlook.LEARNING
    if gains_nothing(latest):
        return Outlook.NO_GAIN
    if mean_f1(latest)[0] >= _NEARLY_RIGHT:
        return Outlook.RIGHT
    # One hard tile has something new to teach, and is no sign of levelling off.
    if len(f1s) < 2 * LATEST or f1s[-1] < min(f1s[:-1]):
        return Outlook.LEARNING
    return Outlook.LEVEL if median(f1s[LATEST:]) < median(f1s[:LATEST]) + _LEAST_GAIN else Outlook.LEARNING


def no_k_suits(plane: Plane, assessment: Assessment) -> bool:
    """Whether tiles are often both wrong, hardly ever well, or judged in a way that no line follows."""
    count = len(plane.records)
    if plane.count(Verdict.BOTH) >= max(_OFTEN_BOTH * count, 2):
        return True
    if count >= _ENOUGH_VERDICTS and plane.count(Verdict.WELL) <= _SELDOM_WELL * count:
        return True
    return bool(assessment.curve) and assessment.curve[-1][1].interval[1] < _POOR_AGREEMENT
