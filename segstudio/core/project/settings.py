"""What a project remembers besides its images and verdicts."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.imaging.contrast import Contrast
from segstudio.core.imaging.reading import Reading
from segstudio.core.imaging.tiles import MOST_SHIFT
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.learning import ExampleEvidence
from segstudio.core.model.setups import FitOptions, Setup, project_segmenter
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.segmenters.registry import AnySegmenter, make_segmenter


class Choices(BaseModel):
    """The settings that moving to `learned` replaces."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    setup: Setup
    working_sizes: Annotated[tuple[WorkingSize, ...], Field(min_length=1)]
    shift: float
    starter_shift: float | None


class Learning(BaseModel):
    """The last training on examples."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    examples: str
    """A digest of the examples, and of the bands that they were read through."""
    evidence: ExampleEvidence
    segmenter: AnySegmenter | None
    """The result, unless it was worse than the untaught one."""
    untaught: Choices

    @property
    def network(self) -> Network | None:
        return getattr(self.segmenter, "network", None)


class ProjectSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    setup: Setup = Setup(segmenter=project_segmenter("merge"))
    working_sizes: Annotated[tuple[WorkingSize, ...], Field(min_length=1)] = (NATIVE,)
    """The first is the model's default."""
    training: FitOptions = FitOptions()
    blind: bool = False
    exhaustive: bool = False
    """Ask about every step of every tile in shuffled order, in place of guided questions."""
    contrast: Contrast = (0, 255)
    """The levels shown as black and white. No result depends on it."""
    reading: Reading = Reading()
    keep: RegionFilter = RegionFilter()
    """The limits on objects, which the project's model carries."""
    starter_shift: float | None = Field(None, ge=-MOST_SHIFT, le=MOST_SHIFT)
    """How far the starter was moved, which must not move a model that is learned later."""
    learning: Learning | None = None

    @property
    def choices(self) -> Choices:
        shifts = {"shift": self.training.shift, "starter_shift": self.starter_shift}
        return Choices.model_validate({"setup": self.setup, "working_sizes": self.working_sizes, **shifts})

    def untaught(self) -> Self:
        """These settings, back on the segmenter from before any example."""
        if not self.setup.network:
            return self
        if not (self.learning and self.learning.untaught.setup.is_known):
            return self.changed(segmenter=type(self)().setup.segmenter)
        fields = dict(self.learning.untaught)
        return self.changed(segmenter=fields.pop("setup").segmenter, **fields)

    def taught(self) -> Self:
        """These settings on the trained segmenter, if there is one. It works at native size."""
        learning = self.learning
        if not (learning and learning.segmenter) or learning.segmenter == self.setup.segmenter:
            return self
        return self.changed(
            learning=learning.model_copy(update={"untaught": self.untaught().choices}),
            segmenter=learning.segmenter,
            working_sizes=(NATIVE,),
            shift=0,
            starter_shift=None,
        )

    @property
    def questions(self) -> tuple[Setup, tuple[WorkingSize, ...], bool]:
        """All that decides what is asked, and so which verdicts are in sight."""
        return self.setup, self.working_sizes, self.exhaustive

    def changed(self, **fields: Any) -> Self:
        """A validated copy with other values. Fields of `setup` and `training` are named directly."""
        setup = {name: fields.pop(name) for name in Setup.model_fields if name in fields}
        training = {name: fields.pop(name) for name in FitOptions.model_fields if name in fields}
        try:
            fields["setup"] = Setup(**dict(fields.get("setup", self.setup)) | setup)
            fields["training"] = FitOptions(**dict(fields.get("training", self.training)) | training)
            return type(self)(**dict(self) | fields)
        except ValidationError as error:
            raise SegstudioError(f"That setting cannot be used: {first_problem(error)}.") from error

    def with_setup(self, setup: Setup) -> Self:
        """A setup from before there were images that need an intensity range takes the present one."""
        limits = setup.bands.range or self.setup.bands.range
        return self.changed(setup=setup, bands=setup.bands.model_copy(update={"range": limits}))

    def with_paper_preset(self) -> Self:
        """Frosio and Ratner's protocol, as written."""
        return self.changed(
            setup=Setup(segmenter=make_segmenter("graph", min_size=5, margin=0), bands=self.setup.bands),
            working_sizes=(WorkingSize.parse(320), WorkingSize.parse(640)),
            training=FitOptions(fit="paper", starter=False, further_features=False, clamp=False),
            blind=True,
            exhaustive=True,
        )

    def with_defaults(self, size: WorkingSize) -> Self:
        """The settings of a new project at that working size, for the same files and examples."""
        return type(self)().changed(
            bands=self.setup.bands,
            working_sizes=(size,),
            contrast=self.contrast,
            keep=self.keep,
            learning=self.learning,
            reading=self.reading,
        )
