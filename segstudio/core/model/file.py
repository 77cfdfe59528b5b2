"""The model: all that is needed to repeat a result, as one JSON file."""

import json
import math
import os
import textwrap
from functools import cache
from importlib import resources
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, model_validator

from segstudio.core._support.errors import SegstudioError, first_problem
from segstudio.core.imaging.tiles import K_MAX, K_MIN, MOST_SHIFT
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.io.write.region_table import RegionFilter
from segstudio.core.model.fits import Fit, HeldOut, Stored
from segstudio.core.model.learning import ExampleEvidence
from segstudio.core.model.migrations import FORMAT_VERSION, migrated
from segstudio.core.model.setups import Setup
from segstudio.core.model.terms import FURTHER, PLANE, REFERENCE
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.learned.packing import EMBED
from segstudio.core.segmenters.registry import make_segmenter

BEST_STARTER = "merge"
_FORMAT = "segstudio-model"
_LARGEST_FILE = 2**23


class Evidence(Stored):
    """The verdicts behind one fit."""

    over: NonNegativeInt
    well: NonNegativeInt
    under: NonNegativeInt
    derived: NonNegativeInt = Field(0, description="How many of them were derived from ground truth.")
    images: NonNegativeInt = 0
    held_out: HeldOut | None = None


class Provenance(Stored):
    """Where a model comes from."""

    starter: str | None = Field(None, description="For a starter model: the data that it was made from.")
    leans_on: str | None = Field(None, description="The starter model that served as the prior.")
    evidence: dict[WorkingSize, Evidence] = Field({}, description="For each working size.")
    examples: ExampleEvidence | None = None


class Model(Stored):
    """A segmenter with its settings, and a fit for each working size that was judged."""

    format: Literal["segstudio-model"] = "segstudio-model"
    version: Literal[2] = 2
    setup: Setup
    band_counts: tuple[PositiveInt, ...] = Field((), description="Of the judged images; empty takes any.")
    band_names: tuple[str, ...] = Field(
        (), description="Of the judged images, if all name their bands alike."
    )
    pixel_size: PositiveFloat | None = Field(None, description="Of the judged images, in metres.")
    default_size: WorkingSize = NATIVE
    fits: dict[WorkingSize, Annotated[Fit, Field(discriminator="kind")]]
    keep: RegionFilter = Field(RegionFilter(), description="Regions outside these limits are background.")
    provenance: Provenance = Provenance()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.default_size not in self.fits:
            raise ValueError(f"the default size {self.default_size} has no fit")
        if len({fit.kind for fit in self.fits.values()}) > 1:
            raise ValueError("the fits are of different kinds")
        limits = {each.name: (each.low, each.high) for each in self.setup.segmenter.parameters}
        known = {*PLANE, *FURTHER, *REFERENCE, *(f"log_{name}" for name in limits)}
        for fit in self.fits.values():
            if unknown := set(fit.terms) - known:
                raise ValueError(f"the term {min(unknown)!r} is unknown")
            for name, value in fit.parameters.items():
                if name not in limits or not limits[name][0] <= value <= limits[name][1]:
                    raise ValueError(f"the segmenter cannot take {name!r} = {value:g}")
        return self

    @property
    def is_starter(self) -> bool:
        return self.provenance.starter is not None

    def fit_at(self, size: WorkingSize | str | int | None = None) -> Fit:
        """The fit for a working size: interpolated in log size among those of its kind, else the default."""
        size = WorkingSize.parse(size) if isinstance(size, str | int) else size or self.default_size
        alike = sorted(judged for judged in self.fits if judged.kind == size.kind)
        if not alike:
            return self.fits[self.default_size]
        below = max((judged for judged in alike if judged <= size), default=alike[0])
        above = min((judged for judged in alike if judged >= size), default=alike[-1])
        if below == above:
            return self.fits[below]
        share = math.log(size.value / below.value) / math.log(above.value / below.value)
        first, second = self.fits[below], self.fits[above]
        # A term that only one fit has keeps its mean, while its coefficient fades.
        means = first.means | second.means
        start, end = (fit.model_dump() | {"means": means | fit.means} for fit in (first, second))
        return type(first)(**_between(start, end, share))

    def shifted(self, shift: float) -> Self:
        """This model with its optimal lines `shift` along log k from the fitted ones; above 0 is coarser."""
        if not (isinstance(shift, Real) and abs(shift) <= MOST_SHIFT):
            raise SegstudioError(f"The shift is a number from -{MOST_SHIFT} to {MOST_SHIFT}, not {shift!r}.")
        fits = {size: fit.model_copy(update={"shift": float(shift)}) for size, fit in self.fits.items()}
        return self.model_copy(update={"fits": fits})

    @property
    def shift_range(self) -> tuple[float, float]:
        """The shifts worth offering. A model of one k ends where that k meets the ends of the ladder."""
        fit = self.fit_at()
        weights = {term: weight for term, weight in fit.optimal.coefficients.items() if weight}
        if len(self.fits) > 1 or weights != {"log_k": fit.slope}:
            return -MOST_SHIFT, MOST_SHIFT
        low, high = map(math.log, fit.k_range)
        log_k = min(max(fit.optimal.threshold / fit.slope - fit.shift, low), high)
        return min(math.log(K_MIN) - log_k, fit.shift), max(math.log(K_MAX) - log_k, fit.shift)

    def keeping(self, keep: RegionFilter) -> Self:
        """This model with other limits on its objects."""
        return self if keep == self.keep else self.model_copy(update={"keep": keep})

    def trained_on(self, examples: ExampleEvidence | None) -> Self:
        """This model as that of a trained network, which is no starter."""
        bands = {"band_counts", "band_names"}
        provenance = self.provenance.model_copy(update={"starter": None, "examples": examples})
        return self.model_copy(
            update={"provenance": provenance, **(examples.model_dump(include=bands) if examples else {})}
        )

    def size_for(self, asked: WorkingSize | str | int | None, pixel_size: float | None) -> WorkingSize:
        """The working size for an image: the default, or one that is asked for and can be had."""
        size = self.default_size if asked is None else WorkingSize.parse(asked)
        if size not in self.fits:
            size.refuse_if_finer(pixel_size)
        return size


def as_model(model: Model | str | Path) -> Model:
    """A model as it is, or from its file."""
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if not isinstance(model, Model):
        raise SegstudioError(f"A model is a Model or the path of a model file, not {type(model).__name__}.")
    return model


def save_model(model: Model, path: str | Path, inputs: tuple[str | Path, ...] = ()) -> None:
    """Write a model file, whole or not at all, and never over one of `inputs`."""
    model = as_model(model)
    if (network := model.setup.network) and network.data is None:
        raise SegstudioError("The weights of this learned model are missing: train from its project.")
    with atomic_path(_as_path(path), inputs) as temporary:
        temporary.write_text(model.model_dump_json(indent=2, context=EMBED) + "\n", encoding="utf-8")


def load_model(path: str | Path) -> Model:
    """Read and validate a model file.

    Raises
    ------
    SegstudioError
        If the file is missing, is no model, is damaged, or comes from a newer segstudio.
    """
    path = _as_path(path)
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SegstudioError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > _LARGEST_FILE:
        raise SegstudioError(f"{path} is not a segstudio model: it is larger than 8 MB.")
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SegstudioError(
            f"{path} is damaged or is not a segstudio model: it is not valid JSON."
        ) from error
    if not isinstance(fields, dict) or fields.get("format") != _FORMAT:
        raise SegstudioError(f"{path} is not a segstudio model.")
    if isinstance(fields.get("version"), int) and fields["version"] > FORMAT_VERSION:
        raise SegstudioError(f"{path} was made by a newer segstudio: upgrade to use it.")
    try:
        model = Model.model_validate(migrated(fields))
    except ValidationError as error:
        problem = textwrap.shorten(first_problem(error), 200)
        raise SegstudioError(f"{path} is not a valid model: {problem}.") from error
    network = model.setup.network
    if (network or model.provenance.examples) and not (network and network.data):
        raise SegstudioError(f"{path} is not a valid model: the network's weights are missing.")
    return model


def starter_names() -> tuple[str, ...]:
    """The segmenters that have a starter model."""
    return tuple(dict.fromkeys(name for name, _ in _starters()))


def starter_of(segmenter: Segmenter) -> Model | None:
    """The starter model of this very version of a segmenter, whose k may mean what no other's does."""
    return _starters().get((segmenter.name, segmenter.version))


def starter_model(name: str = BEST_STARTER) -> Model:
    """A model that ships with segstudio, for use before any verdict.

    Parameters
    ----------
    name : "merge", "graph" or "learned"
        The segmenter. The first two were fitted to verdicts derived from BSDS500's training images. The
        last finds objects on a background with the shipped weights, before any example.
    """
    if name not in starter_names():
        raise SegstudioError(f"There is no starter model for '{name}': choose {', '.join(starter_names())}.")
    return _starters()[name, make_segmenter(name).version]


@cache
def _starters() -> dict[tuple[str, int], Model]:
    with resources.as_file(resources.files("segstudio.resources") / "starter-graph.json") as path:
        models = [load_model(each) for each in sorted(path.parent.glob("starter-*.json"))]
    return {(model.setup.segmenter.name, model.setup.segmenter.version): model for model in models}


def _as_path(path: str | Path) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SegstudioError(f"A model file is named by its path, not by {type(path).__name__}.")
    return Path(path)


def _between(first: Any, second: Any, share: float) -> Any:
    """Interpolate every number of two fits' fields. A coefficient that one lacks is 0."""
    if isinstance(first, dict):
        return {name: _between(first.get(name, 0), second.get(name, 0), share) for name in first | second}
    if isinstance(first, tuple):
        return tuple(_between(*pair, share) for pair in zip(first, second, strict=True))
    return first or second if isinstance(first, str) else first + share * (second - first)
