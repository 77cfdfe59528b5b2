"""Running the kernels once on a small picture, so that they are compiled before anyone waits for them.

The launcher runs `python -m segstudio.core.rehearsal` after installing.
"""

import numpy as np

from segstudio.core.learning.questions import next_questions
from segstudio.core.learning.study import study_tile
from segstudio.core.levels import Levels, to_levels
from segstudio.core.pictures import region_picture
from segstudio.core.progress import Progress, no_progress
from segstudio.core.reduction import reduce_levels
from segstudio.core.segmentation import prepare_tile
from segstudio.core.setups import Setup
from segstudio.core.tiles import Rect
from segstudio.core.verdicts import ImageRef, Tile
from segstudio.core.working_size import NATIVE


def rehearse_drawing() -> None:
    region_picture(np.zeros((2, 2, 3), np.uint8), np.ones((2, 2), np.int32))


def rehearse_question(progress: Progress = no_progress) -> None:
    """All that the first question about an 8-bit image needs."""
    _ask(_picture(), progress)


def rehearse_everything() -> None:
    from segstudio.core.adaptive import adaptive_segment
    from segstudio.core.metrics.scores import score_all
    from segstudio.core.model import starter_model, starter_names

    rehearse_drawing()
    whole = _picture()
    for levels in (whole, reduce_levels(whole, (40, 40))):  # Kernels are compiled for bytes and for floats.
        _ask(levels, no_progress)
        reduce_levels(levels, (8, 8))
        for name in starter_names():
            score_all(levels, adaptive_segment(levels.values, starter_model(name)).labels)


def _picture() -> Levels:
    blocks = np.random.default_rng(0).integers(0, 256, (4, 4, 3), np.uint8)
    return to_levels(blocks.repeat(12, axis=0).repeat(12, axis=1))


def _ask(levels: Levels, progress: Progress) -> None:
    rect = Rect(0, 0, 32, 32)
    progress(0, 4)
    prepared = prepare_tile(Setup().segmenter, levels, rect)
    progress(1, 4)
    steps = prepared.sweep((10, 100))
    progress(2, 4)
    study = study_tile(Tile(ImageRef(""), NATIVE, rect), levels.crop(rect), steps)
    progress(3, 4)
    next_questions([study], [], None)


if __name__ == "__main__":
    rehearse_everything()
