"""What a batch does to each image."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationError,
    field_validator,
    model_validator,
)

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core._support.progress import Progress
from segstudio.core.imaging.image import Image
from segstudio.core.imaging.labels import enlarge_labels
from segstudio.core.imaging.lengths import read_scale
from segstudio.core.imaging.normalised import BandMapping, normalise
from segstudio.core.imaging.reduction import reduce_image
from segstudio.core.imaging.tiles import Rect
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.exports import Segmented
from segstudio.core.io.write.formats import format_name
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.file import Model, load_model
from segstudio.core.model.setups import Setup
from segstudio.core.segmenters.registry import AnySegmenter, make_segmenter

if TYPE_CHECKING:
    from segstudio.core.pipeline.adaptive import AdaptiveResult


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
        own = self.model.keep.model_dump() if self.model else {}
        return RegionFilter(**own | self.keep.model_dump(exclude_none=True))

    @property
    def size(self) -> WorkingSize:
        return self.working_size or (self.model.default_size if self.model else NATIVE)


class Applier:
    """Applies a recipe to one file's frames in turn.

    With `warm_start`, each frame's search starts from the last one's result. `pixel_area` is the number
    of the file's pixels in one of those given, since the recipe counts in the file's.
    `most_regions` is the largest number of regions in a frame so far, before the limits drop any.
    """

    def __init__(self, recipe: Recipe, warm_start: bool, progress: Progress, pixel_area: float = 1) -> None:
        self._recipe, self._setup = recipe, recipe.setup
        self._warm_start, self._progress, self._pixel_area = warm_start, progress, pixel_area
        self._previous: AdaptiveResult | None = None
        self.most_regions = 0

    def __call__(self, image: Image) -> Segmented:
        result = self._at_k(image, self._recipe.k) if self._recipe.k else self._searched(image)
        self.most_regions = max(self.most_regions, int(result.labels.max()))
        labels = self._recipe.limits.apply(image, result.labels, self._setup.bands.use, self._pixel_area)
        return result._replace(labels=labels)

    def _at_k(self, image: Image, k: float) -> Segmented:
        source = normalise(image, self._setup.bands)
        normalised = reduce_image(source, self._recipe.size.shape_for(image.shape, image.pixel_size))
        labels = self._setup.segmenter.prepare(normalised).labels(k, None, **self._recipe.parameters)
        return Segmented(image, source, enlarge_labels(labels, source.valid), k)

    def _searched(self, image: Image) -> Segmented:
        from segstudio.core.model.checks import refuse_other_bands
        from segstudio.core.pipeline.adaptive import PreparedImage, adapt

        recipe = self._recipe
        if recipe.model:
            refuse_other_bands(recipe.model, image)
        prepared = PreparedImage(image, self._setup, recipe.size)
        if recipe.model:
            result = adapt(prepared, recipe.model, self._previous, self._progress)
            self._previous = result if self._warm_start else None
            return Segmented(image, prepared.source, result.labels, result.k_map)
        from segstudio.core.pipeline.target_scale import segment_at_scale

        scale = recipe.target_scale
        assert scale
        given = scale if isinstance(scale, str) else scale / math.sqrt(self._pixel_area)
        chosen = segment_at_scale(prepared, given, progress=self._progress)
        return Segmented(image, prepared.source, chosen.labels, chosen.suggestion.candidate.k)
