"""What verdicts are worth: the exported model against people's truths, on images that it has not seen.

A simulated observer answers the window's questions about the train split, and the val split is scored:
photographs by covering, the other sets by object F1. Name a segmenter, or sets, to run others than all of
`merge`'s. `settling` measures instead when the model is said to have settled.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, print_table
from benchmarks.lessons import project_setup
from benchmarks.observer import Observer, object_counts
from segstudio.core._support.parallel import parallel_map
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.read.images import read_image
from segstudio.core.io.read.label_maps import read_label_maps
from segstudio.core.learning.questions import Question, shuffled_questions
from segstudio.core.learning.training import TooFewVerdicts, train
from segstudio.core.learning.validation import has_settled
from segstudio.core.metrics.supervised import Truths
from segstudio.core.model.file import Model, starter_model, starter_names
from segstudio.core.model.verdicts import VerdictRecord
from segstudio.core.pipeline.adaptive import adapt, adaptive_segment
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.project.adding import describe_file, spread
from segstudio.core.project.settings import ProjectSettings
from segstudio.core.session.assessment import fit_planes
from segstudio.core.session.guide import Planner
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.ladders import LadderRequest
from segstudio.core.session.sampling import sample_tiles
from segstudio.core.session.teaching import teach_project

SETS = ("photographs", "nuclei", "particles", "fields", "neurites")
SEEDS = 5
MOST_IMAGES, MOST_TILES = 30, 90
FIRST_POOL, POOL_GROWTH = 6, 4
CONSTANTS = LADDER[8:29:2]
JUDGED = {
    "10 verdicts": (10, 0.0, True),
    "30 verdicts": (30, 0.0, True),
    "60 verdicts": (60, 0.0, True),
    "30, one in ten wrong": (30, 0.1, True),
    "60, one in ten wrong": (60, 0.1, True),
    "30 in random order": (30, 0.0, False),
}
"""For each row: the number of verdicts, the share of slips, and whether the questions are guided."""


def folders(name: str, split: str) -> tuple[Path, Path]:
    """Of the images and of their truths."""
    if name == "photographs":
        return data_folder() / "bsds500/images" / split, data_folder() / "bsds500/groundTruth" / split
    return (
        data_folder() / "objects" / name / split / "images",
        data_folder() / "objects" / name / split / "truth",
    )


def files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix in (".jpg", ".png"))


@cache
def truths_of(image: Path, folder: Path) -> list[np.ndarray]:
    return [np.asarray(truth.regions) for truth in read_label_maps(next(folder.glob(f"{image.stem}.*")))]


class Collection:
    """A project's images, with the tiles that the window would study first."""

    def __init__(self, paths: Sequence[Path], truth: Path, settings: ProjectSettings) -> None:
        self.settings, self.truth = settings, truth
        self.images = {image.ref: image for path in paths for image in describe_file(path)}
        cache, setup = ImageCache(), settings.setup
        self.ladders = {
            tile: cache.ladder(LadderRequest(self.images[tile.image], tile, setup, settings.contrast))
            for tile, _ in islice(sample_tiles(self.images.values(), [NATIVE], setup), MOST_TILES)
        }

    def verdicts(self, errs: float, guided: bool, seed: int) -> Iterator[VerdictRecord]:
        observer = Observer(errs, seed)
        studies = [ladder.study for ladder in self.ladders.values() if not ladder.study.blank]
        studies = [studies[index] for index in observer.random.permutation(len(studies))]
        if not guided:
            questions = shuffled_questions([study.tile for study in studies], [], seed)
            yield from (self._answer(question, observer) for question in questions)
            return
        records: list[VerdictRecord] = []
        on_screen, fits = Planner(records, "", {}).guided(studies[:FIRST_POOL], 1), {}
        while on_screen:  # As in the window, the next question is chosen before this one is answered.
            pool = studies[: FIRST_POOL + POOL_GROWTH * len(records)]
            following = Planner(records, "", fits).guided(pool, 1, on_screen)
            records = [*records, self._answer(on_screen[0], observer)]
            yield records[-1]
            on_screen = following
            like = fits if len(records) % 10 else {}  # Features are chosen anew in the observer's pauses.
            planes = fit_planes(records, self.settings, like)
            fits = {size: plane.fit for size, plane in planes.items() if plane.fit}

    def exported(self, records: Sequence[VerdictRecord]) -> Model:
        """Until a model can be fitted, the user has the starter."""
        with suppress(TooFewVerdicts):
            return train(records, self.settings.setup, self.settings.training)
        return starter_model(self.settings.setup.segmenter.name)

    def taught(self) -> Model:
        return self.exported(teach_project(list(self.images.values()), self.settings, self.truth).records)

    def _answer(self, question: Question, observer: Observer) -> VerdictRecord:
        tile, ladder, step = question.tile, self.ladders[question.tile], LADDER.index(question.k)
        truths = [each[tile.rect.slices] for each in truths_of(self.images[tile.image].path, self.truth)]
        return ladder.record(step, observer.answer(ladder.scenes[step].labels, truths), "", question.origin)


def collection(name: str, segmenter: str) -> Collection:
    images, truth = folders(name, "train")
    return Collection(
        spread(files(images), MOST_IMAGES), truth, ProjectSettings(setup=project_setup(segmenter))
    )


def scores(paths: Sequence[Path], truth: Path, models: Sequence[Model], objects: bool) -> np.ndarray:
    """The score of each model, then of each constant k. The models share a setup."""

    def of_image(path: Path) -> list[tuple[float, float]]:
        image, maps = PreparedImage(read_image(path), models[0].setup), truths_of(path, truth)
        # These are the two halves of `adaptive_segment`: preparing once serves all the models.
        results = [adapt(image, model).labels for model in models]
        if path == paths[0] and not np.array_equal(
            results[-1], adaptive_segment(image.image, models[-1]).labels
        ):
            raise RuntimeError("The benchmark no longer segments as `adaptive_segment` does.")
        results += [image.prepared.labels(k) for k in CONSTANTS]
        if objects:
            return [object_counts(labels, maps[0]) for labels in results]
        compared = map(Truths(maps, image.normalised.valid).compare, results)
        return [(each.covering * each.weight, each.weight) for each in compared]

    return np.divide(*np.sum(parallel_map(of_image, paths), axis=0).T)


def column(name: str, segmenter: str) -> dict[str, str]:
    judged = collection(name, segmenter)

    @cache
    def session(errs: float, guided: bool, seed: int) -> list[VerdictRecord]:
        return list(islice(judged.verdicts(errs, guided, seed), max(count for count, *_ in JUDGED.values())))

    models = {"no verdicts": [starter_model(segmenter)]}
    for row, (count, *manner) in JUDGED.items():
        models[row] = [judged.exported(session(*manner, seed)[:count]) for seed in range(SEEDS)]
    models["taught from the truths"] = [judged.taught()]
    images, truth = folders(name, "val")
    every = [model for each in models.values() for model in each]
    found = iter(scores(files(images), truth, every, objects=name != "photographs"))
    cells = {}
    for row, each in models.items():
        own = list(islice(found, len(each)))
        cells[row] = f"{np.mean(own):.3f}" + (f" ({min(own):.3f})" if len(own) > 1 else "")
    return cells | {"best constant k on val": f"{max(found):.3f}"}


def settling(segmenter: str) -> None:
    """Sessions of 100 guided verdicts on the photographs, asking after each fifth whether it has settled."""
    judged, rows = collection("photographs", segmenter), []
    setup, training = judged.settings.setup, judged.settings.training
    for title, errs, runs in (
        ("never errs", 0.0, 20),
        ("one in ten wrong", 0.1, 20),
        ("at random", 2 / 3, 200),
    ):
        sessions = (list(islice(judged.verdicts(errs, True, seed), 100)) for seed in range(runs))
        counts = np.arange(30, 101, 5)
        said = np.array(
            [[has_settled(each[:count], setup, training) for count in counts] for each in sessions]
        )
        firsts = counts[said.argmax(axis=1)][said.any(axis=1)]
        revoked = np.count_nonzero((said[:, :-1] & ~said[:, 1:]).any(axis=1))
        rows.append([title, runs, len(firsts), f"{np.median(firsts):.0f}" if len(firsts) else "", revoked])
    print_table(["observer", "runs", "settled", "median verdicts until then", "taken back"], rows)


def main(words: Sequence[str]) -> None:
    segmenter = next((word for word in words if word in starter_names()), "merge")
    if "settling" in words:
        settling(segmenter)
        return
    columns = {name: column(name, segmenter) for name in [word for word in words if word in SETS] or SETS}
    rows = ([row, *(each[row] for each in columns.values())] for row in next(iter(columns.values())))
    print_table([f"`{segmenter}`", *columns], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
