"""Training on a project's examples, and moving the project to the result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Progress, no_progress
from segstudio.core._support.words import counted
from segstudio.core.imaging.normalised import BandMapping, NormalisedImage
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.truth import Truth
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.read.images import read_normalised
from segstudio.core.learning.ladder import PreparedTile
from segstudio.core.learning.network.samples import Sample, samples_of
from segstudio.core.learning.network.training import Trained, train_network
from segstudio.core.learning.training import TooFewVerdicts, train
from segstudio.core.model.examples import UNKNOWN, Example, ExampleKind, content_digest
from segstudio.core.model.file import starter_of
from segstudio.core.model.learning import ExampleEvidence
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import ImageRef, Tile, VerdictRecord, shared_band_names
from segstudio.core.project import Project, ProjectImage, ProjectSettings
from segstudio.core.project.carrying import NewLadder, NewLadders, earlier_verdicts, tile_key
from segstudio.core.project.entries import ImageState, require_unchanged
from segstudio.core.project.settings import Learning
from segstudio.core.segmenters.learned.basins import MIDDLE_K
from segstudio.core.segmenters.learned.segmenter import LearnedSegmenter
from segstudio.core.segmenters.merge.exposure import Exposure, measure_exposure

_LARGEST_READ_WHOLE, _SURROUNDINGS, _MARGIN = 16_000_000, 1024, 64
_MOST_TRUTH_PIXELS = 32_000_000
"""Of more ground truth than this, an even share is trained on, which bounds the memory."""


@dataclass(frozen=True)
class TrainingPlan:
    """All that training needs of a project. It is quick to make, and can be sent to another process."""

    examples: tuple[Example, ...]
    missing: tuple[Example, ...]
    """Those whose image is missing or has changed."""
    images: Mapping[ImageRef, ProjectImage]
    settings: ProjectSettings
    records: Sequence[VerdictRecord]

    @classmethod
    def of(cls, project: Project, observer: str | None = None) -> Self:
        """For the examples of `observer`, who is by default the one that the project's fit is set to."""
        settings, images = project.settings, project.images
        settings = settings.changed(observer=observer) if observer else settings
        present = {ref for ref, image in images.items() if image.state is ImageState.PRESENT}
        chosen = sorted(
            (e for e in project.examples if settings.training.observer in (None, e.observer)), key=_key
        )
        usable = tuple(each for each in chosen if each.image in present)
        missing = tuple(each for each in chosen if each.image not in present)
        needed = {each.image: images[each.image] for each in usable}
        return cls(usable, missing, needed, settings, project.given_records)

    @property
    def digest(self) -> str:
        return _digest(self.examples, self.settings.setup.bands)

    @property
    def is_up_to_date(self) -> bool:
        """Whether training would add nothing. An image that has gone missing since is no reason for it."""
        learning, setup = self.settings.learning, self.settings.setup
        if learning is None:
            return not self.examples
        if setup.network and setup.network != learning.network:
            return False
        return learning.examples in (self.digest, _digest(self.examples + self.missing, setup.bands))

    @property
    def notes(self) -> list[str]:
        names = sorted({each.image.name for each in self.missing})
        where = names[0] if len(names) == 1 else counted(len(names), "image")
        return [f"Left out {counted(len(self.missing), 'example')} on {where}: missing or changed."] * bool(
            names
        )


def train_examples(plan: TrainingPlan, seed: int = 0, progress: Progress = no_progress) -> Iterator[Trained]:
    """Ever better results, the first within seconds. `progress` may raise to stop it."""
    if not plan.examples:
        raise SegstudioError(" ".join(["There is no example to learn from.", *plan.notes]))
    samples: list[Sample] = []
    reader = _Reader(plan.settings.setup.bands)
    truths = [each.rect for each in plan.examples if each.kind is ExampleKind.TRUTH]
    share, owed = _MOST_TRUTH_PIXELS / sum((rect.width * rect.height for rect in truths), 1), 1.0
    for example in plan.examples:
        progress(0, 0)
        normalised, window = reader.around(plan.images[example.image], example.rect)
        labels = example.labels()
        truth = Truth(labels.clip(0), labels == UNKNOWN)
        rect, is_whole = example.rect.relative_to(window), example.kind is ExampleKind.CORRECTION
        for sample in samples_of(normalised, rect, truth, example.image, is_whole):
            if example.kind is not ExampleKind.TRUTH:
                samples.append(sample)
            elif (owed := owed + share) >= 1:
                samples.append(sample)
                owed -= 1
    if not samples:
        raise SegstudioError("The examples leave every pixel unknown, so there is nothing to learn.")
    untaught = plan.settings.untaught()
    yield from train_network(
        samples, (untaught.setup.segmenter, _usual_k(untaught, plan.records)), seed, progress
    )


def settings_after(
    settings: ProjectSettings,
    plan: TrainingPlan,
    trained: Trained | None,
    seed: int = 0,
    is_final: bool = True,
) -> ProjectSettings:
    """On `learned` if there is a result that beats the untaught segmenter, and otherwise on that one.

    A result that is not final matches no plan, so training that was cut short is done again.
    """
    before = settings.untaught()
    if trained is None:
        return before.changed(learning=None)
    band_counts = {ref.band_count for ref in plan.images if ref.band_count}
    learning = Learning(
        examples=plan.digest if is_final else "",
        evidence=ExampleEvidence(
            examples=len(plan.examples),
            images=len(plan.images),
            steps=trained.steps,
            seed=seed,
            band_counts=tuple(sorted(band_counts)),
            band_names=shared_band_names(ref.band_names for ref in plan.images),
            held_out=trained.held_out,
            untaught=trained.untaught,
        ),
        segmenter=trained.segmenter if trained.is_better else None,
        untaught=before.choices,
    )
    if settings.setup.network and trained.is_better:  # A shift that was made on `learned` stays.
        return settings.changed(learning=learning, segmenter=trained.segmenter, working_sizes=(NATIVE,))
    return before.changed(learning=learning).taught()


def new_ladders(
    project: Project,
    trained: Trained | None,
    known: NewLadders | None = None,
    progress: Progress = no_progress,
) -> NewLadders:
    """The judged tiles under the new network, beyond those `known`. This only reads, on any thread."""
    ladders = dict(known or {})
    if not (trained and trained.is_better):
        return ladders
    settings, images = project.settings, project.images
    setup = settings.setup.model_copy(update={"segmenter": trained.segmenter})
    earlier = earlier_verdicts(project.given_records, settings.untaught().setup, setup)
    tiles = {
        tile_key(tile): tile for tile in {each.tile for each in earlier} if tile and tile.image in images
    }
    wanted, measurer = sorted(tiles.keys() - ladders.keys()), _LadderMeasurer(setup, trained.segmenter)
    for done, key in enumerate(wanted):
        progress(done, len(wanted))
        with suppress(SegstudioError):  # The verdicts of a missing image wait for the next training.
            ladders[key] = measurer.ladder(images[tiles[key].image], tiles[key])
    return ladders


def adopt(
    project: Project,
    plan: TrainingPlan,
    trained: Trained | None,
    ladders: NewLadders | None = None,
    seed: int = 0,
) -> str:
    """Store a result with the verdicts carried to it, and say what came of it. None forgets all training.

    This is quick if `new_ladders` has made the `ladders` ahead.
    """
    settings = settings_after(project.settings, plan, trained, seed)
    project.save_settings(settings, new_ladders(project, trained, ladders))
    return outcome(settings)


def outcome(settings: ProjectSettings, with_f1: bool = True) -> str:
    """What the last training came to, as a sentence."""
    learning, name = settings.learning, settings.setup.segmenter.name
    if learning is None:
        return f"There is no example to learn from, so the project uses {name}."
    evidence = learning.evidence if with_f1 else counted(learning.evidence.examples, "example")
    if learning.segmenter is None:
        return f"Training did not beat {name}, which stays in use ({evidence})."
    return f"Learned from {evidence}."


def _key(example: Example) -> tuple:
    """All of an example that training sees."""
    return example.image.digest, example.image.frame, tuple(example.rect), example.digest


def _digest(examples: Iterable[Example], bands: BandMapping) -> str:
    return content_digest(
        f"{sorted(map(_key, examples))} {bands.model_dump_json(exclude_none=True)}".encode()
    )


def _usual_k(settings: ProjectSettings, records: Sequence[VerdictRecord]) -> float:
    try:
        model = train(records, settings.setup, settings.training, settings.working_sizes[0])
    except TooFewVerdicts:
        starter = starter_of(settings.setup.segmenter)
        return starter.fit_at().typical_k if starter else MIDDLE_K
    return model.fit_at().typical_k


class _Reader:
    """Reads an image once for all that lies on it; of a very large one, only the surroundings."""

    def __init__(self, bands: BandMapping) -> None:
        self._bands = bands
        self._last: tuple[tuple[ImageRef, Rect], NormalisedImage] | None = None

    def around(self, image: ProjectImage, rect: Rect) -> tuple[NormalisedImage, Rect]:
        window = Rect.whole(image.shape)
        if window.width * window.height > _LARGEST_READ_WHOLE:
            window = rect.grown(_SURROUNDINGS, image.shape)
        if self._last is None or self._last[0] != (image.ref, window):
            require_unchanged(image)
            normalised = read_normalised(
                image.path, image.ref.frame, self._bands, NATIVE, window, **dict(image.reading)
            )
            self._last = (image.ref, window), normalised
        return self._last[1], window


class _LadderMeasurer:
    """Segments only a tile's near surroundings, so that the cost does not grow with its image."""

    def __init__(self, setup: Setup, segmenter: LearnedSegmenter) -> None:
        self._setup, self._segmenter, self._reader = setup, segmenter, _Reader(setup.bands)
        self._exposure: tuple[tuple[ImageRef, Rect], Exposure] | None = None

    def ladder(self, image: ProjectImage, tile: Tile) -> NewLadder:
        (height, width), (rows, cols) = image.shape, image.shape_at(tile.working_size)
        x, y, w, h = tile.rect
        rect = Rect(x * width // cols, y * height // rows, w * width // cols, h * height // rows)
        grid = image.grid(NATIVE, self._setup.tile_size)
        row, col = (
            min(range(len(starts)), key=lambda i: abs(starts[i] - start))
            for starts, start in ((grid.ys, rect.y), (grid.xs, rect.x))
        )
        context = rect.grown(round(_MARGIN / min(self._segmenter.zoom, 1)), image.shape)
        normalised, window = self._reader.around(image, rect)
        if self._exposure is None or self._exposure[0] != (image.ref, window):
            self._exposure = (image.ref, window), measure_exposure(normalised)
        surroundings = normalised.crop(context.relative_to(window))
        prepared = self._segmenter.objects(self._segmenter.basins(surroundings, self._exposure[1]))
        steps = PreparedTile(prepared, surroundings, rect.relative_to(context)).sweep()
        return NewLadder(
            rect, row, col, [int(each.labels.max()) for each in steps], [each.uw for each in steps]
        )
