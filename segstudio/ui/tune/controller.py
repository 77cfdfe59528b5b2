"""What Tune shows, and the order in which it is worked out: the adaptive result first."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject

from segstudio.core._support.errors import SegstudioError
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.io.read.images import ImageInfo
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.metrics.scores import Scores
from segstudio.core.model.checks import with_bands_of
from segstudio.core.model.file import Model
from segstudio.core.project import ProjectImage
from segstudio.core.report.comparison import METHODS
from segstudio.ui.state.context import Context
from segstudio.ui.tune.arrangement import Arrangement
from segstudio.ui.tune.box import Box
from segstudio.ui.tune.correcting import Correcting
from segstudio.ui.tune.frames import FrameCursor
from segstudio.ui.tune.inspection import Inspection
from segstudio.ui.tune.large import LargeView, is_large
from segstudio.ui.tune.layers import (
    TITLES,
    Adapted,
    PaneLayer,
    Picture,
    RegionLayer,
    Subject,
    apply_model,
    constant_layer,
    load_part,
    load_picture,
    slic_layer,
    survey,
)
from segstudio.ui.tune.objects import Objects
from segstudio.ui.tune.scoring import LabelFiles, plan_scores
from segstudio.ui.tune.target import Target
from segstudio.ui.tune.work_queue import WorkQueue, WorkState
from segstudio.ui.widgets.parts import deferred

_RIVALS = {"constant": constant_layer, "slic": slic_layer}
_OF_THE_MODEL = (*METHODS, "kmap")
_CALM_AFTER = 200
"""Milliseconds on one image before the work that nobody has asked for yet begins."""


class TuneController(QObject):
    """Views read it on `changed`.

    Attributes
    ----------
    layers : those at hand, by key; one that is being renewed stays until its successor comes
    scores : of the layers that are up to date, for the present target scale
    is_renewing : whether a layer on the screen is still to come, or to be replaced
    problems : why the image, or a result, cannot be had
    """

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._state, self._live = context.state, context.model
        self._remembered = context.remembered
        self.queue = WorkQueue(context.jobs, self._plan, self)
        self.changed = self.queue.changed
        self.arrangement = Arrangement(self.queue)
        self.frames = FrameCursor(context.state, self.queue)
        self.target = Target(context, self.queue, self.arrangement)
        self.box = Box(context, self.queue, self.arrangement)
        self.inspection = Inspection(context, self.queue, self.arrangement)
        self.files = LabelFiles(self.queue, context.warn)
        self.large = LargeView(context.state.cache, self.queue)
        self.objects = Objects(context, self.queue, self.arrangement)
        self.correcting = Correcting(context, self.queue, self.arrangement)
        self.model: Model | None = None
        self._applied: Model | None = None
        self.picture: Picture | None = None
        self.adapted: Adapted | None = None
        self.layers: dict[str, PaneLayer] = {}
        self.scores: dict[str, Scores] = {}
        self.problems: list[str] = []
        self.is_renewing = False
        self._subject: Subject | None = None
        self._restless = deferred(self, self.queue.touch, _CALM_AFTER)
        state = context.state
        for signal in (
            *(state.current_changed, state.images_changed, state.settings_changed),
            *(state.verdicts_changed, state.observer_changed, state.examples_changed),
            *(context.model.model_changed, context.model.planes_changed),
        ):
            signal.connect(self.queue.touch)

    @property
    def titles(self) -> dict[str, str]:
        """Of every layer that can be chosen, by key."""
        return TITLES | {key: layer.title for key, layer in self.files.layers.items()}

    @property
    def results(self) -> dict[str, RegionLayer]:
        """The present image's segmentations, by key."""
        return {
            key: layer
            for key, layer in self.layers.items()
            if isinstance(layer, RegionLayer) and layer.picture is self.picture and not layer.k_range
        }

    @property
    def results_in_order(self) -> dict[str, RegionLayer]:
        """Those on the screen first."""
        results = self.results
        return {key: results[key] for key in (*self.arrangement.keys, *results) if key in results}

    @property
    def listed(self) -> RegionLayer | None:
        """The result whose objects the Objects page lists: the first of our own on the screen."""
        layers = (self.layers.get(key) for key in self.arrangement.keys if key in TITLES)
        return next((each for each in layers if isinstance(each, RegionLayer) and not each.k_range), None)

    def layer_to_show(self, key: str) -> PaneLayer | None:
        """Until a layer is there, the original stands in, and says so."""
        original = self.layers.get("original") or self.large.overview
        if key in self.layers or original is None:
            return self.layers.get(key)
        if self.large.is_too_far:
            return replace(original, caption="Overview · zoom in to see regions")
        if self.model is None and key != "target":
            state = "no model yet"
        else:
            state = "no result" if self.problems or self.queue.stopped else "working…"
        return replace(original, caption=f"{self.titles[key]} · {state}")

    @property
    def sizes(self) -> list[WorkingSize]:
        """The working sizes that can be previewed: the model's default first."""
        own = (self.model.default_size, *sorted(self.model.fits)) if self.model else ()
        return list(dict.fromkeys(own or self._state.settings.working_sizes))

    @property
    def size(self) -> WorkingSize:
        sizes = self.sizes
        return next((size for size in sizes if str(size) == self._remembered.preview_size), sizes[0])

    def choose_size(self, size: WorkingSize) -> None:
        self._remembered.preview_size = "" if size == self.sizes[0] else str(size)
        self.queue.touch()

    def _plan(self) -> None:
        self.model, self.problems = self._live.current, []
        self.frames.follow_project()
        self._applied = self.model and _applied(self.model, self.frames.image)
        loading = self._plan_picture()
        picture = self.picture = loading.value
        self.is_renewing = self.box.plan(picture, self._applied)
        outcomes = self._plan_methods(picture) if picture else {}
        outcomes = {key: self._finish(key, each) for key, each in outcomes.items()}
        awaited = [each for key, each in outcomes.items() if key in ("adaptive", *self.arrangement.keys)]
        settled = loading.is_over and all(each.is_over for each in awaited)
        if settled:
            self.frames.advance()
        self._keep(
            outcomes, _OF_THE_MODEL, renewing=self.model is not None and bool(picture or not loading.is_over)
        )

        calm = settled and not (self._restless.isActive() or self.frames.playing or self.queue.stopped)
        calm &= not self.correcting.is_on
        at_target = self.target.plan(picture, self.layers.get("adaptive"), calm)
        at_target = self._finish("target", at_target)
        self._keep({"target": at_target}, ["target"], renewing=picture is not None)
        fresh = outcomes["kmap"].value if outcomes else None
        self.inspection.plan(self.adapted if fresh else None, updating=self.adapted is not None)
        self.files.plan(picture)
        self.layers = {key: self.layers[key] for key in TITLES if key in self.layers} | self.files.layers
        self.layers.pop("original", None)
        if picture:
            self.layers["original"] = PaneLayer(
                TITLES["original"], TITLES["original"], picture.scene, picture.place
            )
            self.arrangement.keep_to(set(self.titles))
        self.scores = self._plan_scores(picture) if picture else {}
        latest = (outcomes | {"target": at_target}).get(self.arrangement.first)
        self.correcting.plan(self.listed, is_current=bool(latest and latest.value))

    def _finish(self, key: str, outcome: WorkState[PaneLayer]) -> WorkState[PaneLayer]:
        return self.objects.finish(key, outcome, self._report)

    def _report(self, problem: str) -> None:
        if problem and problem not in self.problems:
            self.problems.append(problem)

    def _plan_picture(self) -> WorkState[Picture]:
        image, settings, model, before = self.frames.image, self._state.settings, self._applied, self._subject
        if image is None:
            self._subject = self.adapted = None
            self.large.forget()
            return WorkState(None, stopped=True)
        setup = model.setup if model else settings.setup
        subject = self._subject = Subject(image, setup, self.size, settings.contrast)
        if subject != before:
            self._restless.start()
            if not (before and _follows_on(before, subject)):
                self.layers, self.adapted = {}, None
                self.objects.forget()
        if is_large(subject):
            return self._plan_part(subject)
        self.large.forget()
        cache = self._state.cache
        outcome = self.queue.need(
            "picture", subject, lambda _: load_picture(cache, subject), f"Preparing {image.ref.name}"
        )
        if outcome.value:
            self.frames.count = outcome.value.info.frame_count
            if upcoming := self.frames.upcoming:  # The cache keeps it until its turn.
                ahead = upcoming, setup, subject.size
                self.queue.need("next frame", ahead, lambda _: cache.prepared_image(*ahead))
        elif outcome.is_over:
            self.adapted = None
        self.problems += filter(None, [outcome.problem])
        return outcome

    def _plan_part(self, subject: Subject) -> WorkState[Picture]:
        whole = self.large.plan(subject)
        outcome: WorkState[Picture] = WorkState(None, None, whole.problem, whole.stopped)
        if whole.value:
            self.frames.count, place = whole.value.place.info.frame_count, whole.value.place
            cache, part = self._state.cache, subject._replace(window=self.large.window)
            surveyed = self.queue.need(
                "survey", subject, partial(survey, cache, subject), "Sampling the image"
            )
            outcome = WorkState(None, None, surveyed.problem, surveyed.stopped or not part.window)
            if part.window and (sampled := surveyed.value):
                outcome = self.queue.need(
                    "picture",
                    part,
                    lambda _: load_part(cache, part, place, sampled),
                    "Preparing what is in view",
                )
        if outcome.is_over and not outcome.value:
            self.adapted = None
        self._report(outcome.problem)
        return outcome

    def _plan_methods(self, picture: Picture) -> dict[str, WorkState[PaneLayer]]:
        if (model := self._applied) is None:
            self.adapted = None
            return {}
        found = self.queue.need(
            "adaptive",
            (picture, model),
            partial(apply_model, picture, model, self.adapted),
            "Segmenting",
            start=bool(self._live.loaded) or not self._live.is_stale,
        )
        adapted = found.value
        if found.is_over:
            self.adapted = adapted
        if adapted is None:
            return dict.fromkeys(_OF_THE_MODEL, WorkState(None, None, found.problem, found.stopped))
        outcomes = {"adaptive": WorkState(None, adapted.layer), "kmap": WorkState(None, adapted.heat)}
        for key, make in _RIVALS.items():
            ranked = self.arrangement.page == "scores" and not self.frames.playing
            wanted = ranked or key in self.arrangement.keys
            title = f"Comparing with {TITLES[key]}"
            outcomes[key] = self.queue.need(key, adapted, partial(make, adapted), title, wanted)
        return outcomes

    def _keep(self, outcomes: dict[str, WorkState[PaneLayer]], keys: Iterable[str], renewing: bool) -> None:
        """Take in finished layers. One that is on the screen stays there while it is being renewed."""
        for key in keys:
            outcome = outcomes.get(key, WorkState(None))
            on_screen = key in ("adaptive", "kmap", *self.arrangement.keys)
            if outcome.value:
                self.layers[key] = outcome.value
            elif outcome.is_over or not (renewing and on_screen):
                self.layers.pop(key, None)
            self.is_renewing |= renewing and key in self.arrangement.keys and not outcome.is_over
            self._report(outcome.problem)

    @property
    def _wants_scores(self) -> bool:
        return not (self.frames.playing or self.correcting.is_on or self.arrangement.page == "objects")

    def _plan_scores(self, picture: Picture) -> dict[str, Scores]:
        results = self.results
        truths = [layer for key, layer in results.items() if key in self.files.truths]
        scores = plan_scores(self.queue, picture, results, truths, start=self._wants_scores)
        return {key: each.at(self.target.scale) for key, each in scores.items()}


def _follows_on(before: Subject, now: Subject) -> bool:
    """Whether the old result may stay until the new one comes: for another frame, or newer weights."""
    if now.setup.segmenter.name == "learned":
        before = before._replace(setup=before.setup.model_copy(update={"segmenter": now.setup.segmenter}))
    return before.image.ref.digest == now.image.ref.digest and before[1:] == now[1:]


def _applied(model: Model, image: ProjectImage | None) -> Model:
    """With that image's bands, and without the limits, which come later and need no segmenting."""
    model = model.keeping(RegionFilter())
    if image and image.ref.band_count:
        info = ImageInfo(image.shape, image.ref.band_count, image.dtype, band_names=image.ref.band_names)
        with suppress(SegstudioError):  # Segmenting refuses it too, once the picture is there.
            return with_bands_of(model, info)
    return model
