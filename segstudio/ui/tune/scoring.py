"""Other tools' label maps, ground truths, and the scores of every result."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from segstudio.core.metrics.scores import Scorer, Scores
from segstudio.core.model.verdicts import ImageRef
from segstudio.ui.tune.layers import Picture, RegionLayer, file_layers
from segstudio.ui.tune.work_queue import WorkQueue


class LabelFiles:
    """The files loaded for each image, for as long as the project is open."""

    def __init__(self, queue: WorkQueue, warn: Callable[[str], None]) -> None:
        self._queue, self._warn = queue, warn
        self._files: dict[ImageRef, dict[Path, tuple[bool, object]]] = {}
        self.layers: dict[str, RegionLayer] = {}
        self.truths: set[str] = set()

    @property
    def paths(self) -> list[Path]:
        return [path for files in self._files.values() for path in files]

    def add(self, image: ImageRef, paths: list[Path], are_truths: bool) -> None:
        # The token makes a file that is added again be read again.
        self._files.setdefault(image, {}).update(dict.fromkeys(paths, (are_truths, object())))
        self._queue.touch()

    def clear(self, image: ImageRef) -> None:
        self._files.pop(image, None)
        self._queue.touch()

    def plan(self, picture: Picture | None) -> None:
        self.layers, self.truths = {}, set()
        if picture is None or picture.is_part:
            return
        files = self._files.get(picture.subject.image.ref, {})
        for path, (is_truth, token) in list(files.items()):
            outcome = self._queue.need(
                f"file {path}",
                (picture, token),
                partial(file_layers, picture, path, is_truth),
                f"Reading {path.name}",
            )
            if outcome.problem:
                del files[path]
                self._warn(outcome.problem)
            layers = {f"{path} {number}": layer for number, layer in enumerate(outcome.value or ())}
            self.layers |= layers
            self.truths |= set(layers) if is_truth else set()


def plan_scores(
    queue: WorkQueue,
    picture: Picture,
    results: Mapping[str, RegionLayer],
    truths: list[RegionLayer],
    start: bool,
) -> dict[str, Scores]:
    """The scores that are ready, by key. Results take turns, so that the first is there soonest."""
    scorer = queue.need(
        "scorer",
        (picture, truths),
        lambda _: Scorer(picture.prepared.source, [truth.scored for truth in truths]),
        "Scoring",
        start and bool(results),
    ).value
    scores: dict[str, Scores] = {}
    if scorer is None:
        return scores
    for key, layer in results.items():
        outcome = queue.need(
            f"scores {key}", (scorer, layer.found), _scoring(scorer, layer), "Scoring", start
        )
        start &= outcome.is_over
        if outcome.value is not None:
            scores[key] = outcome.value
    return scores


def _scoring(scorer: Scorer, layer: RegionLayer) -> Callable[[object], Scores]:
    return lambda _: scorer(layer.scored)
