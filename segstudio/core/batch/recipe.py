"""What a batch does to each image."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core._support.progress import Progress
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.lengths import read_scale
from segstudio.core.imaging.normalised import BandMapping
from segstudio.core.imaging.reading import AS_STATED, Reading
from segstudio.core.imaging.segmentation import Segmentation
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.read.sources.base import ImageInfo
from segstudio.core.io.write.formats import format_name
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.checks import refuse_other_bands, with_bands_of
from segstudio.core.model.examples import Example
from segstudio.core.model.file import Model, load_model
from segstudio.core.model.setups import Setup
from segstudio.core.pipeline.adaptive import AdaptiveSegmentation, adapt
from segstudio.core.pipeline.prepared import PreparedImage
from segstudio.core.pipeline.target_scale import segment_at_scale
from segstudio.core.segmenters.registry import AnySegmenter, make_segmenter


class Recipe(BaseModel):
    """One of `model`, `k` and `target_scale`, and all else that decides a batch's outputs.

    Attributes
    ----------
    model : a model, or the path of its file
    target_scale : in pixels, or a length such as "2.5km", which suits scenes of any resolution
    segmenter, parameters, bands : for `k` and `target_scale`; a model brings its own
    working_size : by default the model's, or native
    formats : keys of `FORMATS`
    mask : a mask for every image, or a folder that holds each image's own
    keep : the regions that are not set to 0; each limit replaces the model's own
    simplify : how far the borders of polygons may leave the pixel edges, in pixels
    reading : the pixel size of files that state none, and whether a plain stack is bands or frames
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: Model | None = None
    k: PositiveFloat | None = None
    target_scale: float | str | None = None
    segmenter: AnySegmenter = make_segmenter("graph")
    parameters: dict[str, float] = {}
    bands: BandMapping = BandMapping()
    working_size: WorkingSize | None = None
    formats: Annotated[tuple[str, ...], Field(min_length=1)] = ("tif",)
    mask: Path | None = None
    area: Rect | None = None
    keep: RegionFilter = RegionFilter()
    simplify: NonNegativeFloat = 0
    reading: Reading = AS_STATED

    def __init__(self, **fields: Any) -> None:
        if isinstance(fields.get("model"), str | Path):
            fields["model"] = load_model(fields["model"])
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise SegstudioError(f"The options are not valid: {first_problem(error)}.") from None

    @field_validator("formats")
    @classmethod
    def _known_formats(cls, formats: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({format_name(name) for name in formats}))

    @field_validator("target_scale")
    @classmethod
    def _pixels_or_length(cls, scale: float | str | None) -> float | str | None:
        return scale if scale is None or read_scale(scale).in_metres else read_scale(scale).value

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.model, self.k, self.target_scale].count(None) != 2:
            raise ValueError("choose one of a model, a k and a target scale")
        if self.model and (self.model_fields_set & {"segmenter", "bands"} or self.parameters):
            raise ValueError("a model brings its own segmenter and bands")
        if self.parameters and self.k is None:
            raise ValueError(f"{min(self.parameters)} can only be set together with k")
        self.limits  # noqa: B018  Together with the model's, they may be out of order.
        known = {each.name: each for each in self.segmenter.parameters}
        for name, value in self.parameters.items():
            if name not in known:
                raise ValueError(f"the {self.segmenter.name} segmenter has no {name}")
            if not known[name].low <= value <= known[name].high:
                raise ValueError(f"{name} runs from {known[name].low:g} to {known[name].high:g}")
        return self

    @property
    def setup(self) -> Setup:
        return self.model.setup if self.model else Setup(segmenter=self.segmenter, bands=self.bands)

    @property
    def limits(self) -> RegionFilter:
        return self.model.keep.overridden_by(self.keep) if self.model else self.keep

    @property
    def size(self) -> WorkingSize:
        return self.working_size or (self.model.default_size if self.model else NATIVE)

    def for_file(self, info: ImageInfo) -> "Recipe":
        """With the model's bands found among the file's. A file that it cannot take is refused."""
        if not self.model:
            self.size.refuse_if_finer(info.pixel_size)
            return self
        self.model.size_for(self.working_size, info.pixel_size)
        return self.model_copy(update={"model": with_bands_of(self.model, info)})


class RecipeRunner:
    """Applies a recipe to one file's frames in turn.

    With `warm_start`, each frame's search starts from the last one's result. `pixel_area` is the number
    of the file's pixels in one of those given, since the recipe counts in the file's.
    `undivided` says that no frame so far was divided, before the limits dropped any region.
    """

    def __init__(self, recipe: Recipe, warm_start: bool, progress: Progress, pixel_area: float = 1) -> None:
        self._recipe, self._setup = recipe, recipe.setup
        self._warm_start, self._progress, self._pixel_area = warm_start, progress, pixel_area
        self._previous: AdaptiveSegmentation | None = None
        self.undivided = True

    def __call__(self, image: Image, corrections: Sequence[Example] = ()) -> Segmentation:
        prepared = self._prepare(image)
        found = self._segment(prepared)
        self.undivided &= found.is_undivided
        return prepared.keep_objects(found, self._recipe.limits, corrections)

    def regions(self, image: Image) -> Segmentation:
        """All of them, before corrections and limits."""
        return self._segment(self._prepare(image))

    def _prepare(self, image: Image) -> PreparedImage:
        if self._recipe.model:
            refuse_other_bands(self._recipe.model, image)
        return PreparedImage(image, self._setup, self._recipe.size)

    def _segment(self, prepared: PreparedImage) -> Segmentation:
        recipe, scale = self._recipe, self._recipe.target_scale
        if recipe.model:
            found = adapt(prepared, recipe.model, self._previous, self._progress)
            self._previous = found if self._warm_start else None
            return found
        if scale:
            given = scale if isinstance(scale, str) else scale / math.sqrt(self._pixel_area)
            return segment_at_scale(prepared, given, progress=self._progress)
        assert recipe.k
        return prepared.at_k(recipe.k, **recipe.parameters)
