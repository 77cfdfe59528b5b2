"""Other tools' label maps, ground truths, and the scores of every result."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from segstudio.core.metrics.scores import Scorer, Scores
from segstudio.core.verdicts import ImageRef
from segstudio.ui.tune.agenda import Agenda
from segstudio.ui.tune.layers import Layer, Picture, Regions, file_layers


class LabelFiles:
    """The files loaded for each image, for as long as the project is open."""

    def __init__(self, agenda: Agenda, warn: Callable[[str], None]) -> None:
        self._agenda, self._warn = agenda, warn
        self._files: dict[ImageRef, dict[Path, tuple[bool, object]]] = {}
        self.layers: dict[str, Layer] = {}
        self.truths: set[str] = set()

    @property
    def paths(self) -> list[Path]:
        return [path for files in self._files.values() for path in files]

    def add(self, image: ImageRef, paths: list[Path], are_truths: bool) -> None:
        # The token makes a file that is added again be read again.
        self._files.setdefault(image, {}).update(dict.fromkeys(paths, (are_truths, object())))
        self._agenda.touch()

    def clear(self, image: ImageRef) -> None:
        self._files.pop(image, None)
        self._agenda.touch()

    def plan(self, picture: Picture | None) -> None:
        self.layers, self.truths = {}, set()
        if picture is None:
            return
        files = self._files.get(picture.subject.image.ref, {})
        for path, (is_truth, token) in list(files.items()):
            outcome = self._agenda.need(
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
    agenda: Agenda, picture: Picture, results: Mapping[str, Regions], truths: list[Regions], start: bool
) -> dict[str, Scores]:
    """The scores that are ready, by key. Results take turns, so that the first is there soonest."""
    scorer = agenda.need(
        "scorer",
        (picture, truths),
        lambda _: Scorer(picture.prepared.source, [truth.given for truth in truths]),
        "Scoring",
        start and bool(results),
    ).value
    scores: dict[str, Scores] = {}
    if scorer is None:
        return scores
    for key, regions in results.items():
        outcome = agenda.need(f"scores {key}", (scorer, regions), _scoring(scorer, regions), "Scoring", start)
        start &= outcome.is_over
        if outcome.value is not None:
            scores[key] = outcome.value
    return scores


def _scoring(scorer: Scorer, regions: Regions) -> Callable[[object], Scores]:
    return lambda _: scorer(regions.given)
