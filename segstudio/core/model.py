"""The model: all that is needed to repeat a result, as one small JSON file."""

import json
import math
import textwrap
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError, model_validator

from segstudio.core.errors import SegstudioError, first_problem
from segstudio.core.io.atomic import atomic_path
from segstudio.core.learning.fits import Fit, HeldOut, Stored
from segstudio.core.learning.terms import FURTHER, PLANE, REFERENCE
from segstudio.core.setups import Setup
from segstudio.core.working_size import NATIVE, WorkingSize

BEST_STARTER = "merge"
_FORMAT, _VERSION = "segstudio-model", 1
_LARGEST_FILE = 2**20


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


class Model(Stored):
    """A segmenter with its settings, and a fit for each working size that was judged."""

    format: Literal["segstudio-model"] = "segstudio-model"
    version: Literal[1] = 1
    setup: Setup
    band_counts: tuple[PositiveInt, ...] = Field((), description="Of the judged images; empty takes any.")
    pixel_size: PositiveFloat | None = Field(None, description="Of the judged images, in metres.")
    default_size: WorkingSize = NATIVE
    fits: dict[WorkingSize, Annotated[Fit, Field(discriminator="kind")]]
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

    def fit_at(self, size: WorkingSize | None = None) -> Fit:
        """The fit for a working size: interpolated in log size among those of its kind, else the default."""
        size = size or self.default_size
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
        if not -3 <= shift <= 3:
            raise SegstudioError(f"The shift runs from -3 to 3, and cannot be {shift:g}.")
        fits = {size: fit.model_copy(update={"shift": float(shift)}) for size, fit in self.fits.items()}
        return self.model_copy(update={"fits": fits})


def save_model(model: Model, path: str | Path, inputs: tuple[str | Path, ...] = ()) -> None:
    """Write a model file, whole or not at all, and never over one of `inputs`."""
    with atomic_path(path, inputs) as temporary:
        temporary.write_text(model.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_model(path: str | Path) -> Model:
    """Read and validate a model file.

    Raises
    ------
    SegstudioError
        If the file is missing, is no model, is damaged, or comes from a newer segstudio.
    """
    try:
        with Path(path).open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SegstudioError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > _LARGEST_FILE:
        raise SegstudioError(f"{path} is not a segstudio model: it is larger than 1 MB.")
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SegstudioError(
            f"{path} is damaged or is not a segstudio model: it is not valid JSON."
        ) from error
    if not isinstance(fields, dict) or fields.get("format") != _FORMAT:
        raise SegstudioError(f"{path} is not a segstudio model.")
    if isinstance(fields.get("version"), int) and fields["version"] > _VERSION:
        raise SegstudioError(f"{path} was made by a newer segstudio: upgrade to use it.")
    try:
        return Model.model_validate(fields)
    except ValidationError as error:
        problem = textwrap.shorten(first_problem(error), 200)
        raise SegstudioError(f"{path} is not a valid model: {problem}.") from error


@cache
def starter_names() -> tuple[str, ...]:
    """The segmenters that have a starter model."""
    names = (file.name for file in resources.files("segstudio.resources").iterdir())
    return tuple(sorted(Path(name).stem.removeprefix("starter-") for name in names if "starter-" in name))


@cache
def starter_model(name: str = BEST_STARTER) -> Model:
    """A model that ships with segstudio, for use before any verdict.

    Parameters
    ----------
    name : "merge" or "graph"
        The segmenter. Both models were fitted to verdicts derived from BSDS500's training images.
    """
    if name not in starter_names():
        raise SegstudioError(
            f"There is no starter model for '{name}': choose {' or '.join(starter_names())}."
        )
    with resources.as_file(resources.files("segstudio.resources") / f"starter-{name}.json") as path:
        return load_model(path)


def _between(first: Any, second: Any, share: float) -> Any:
    """Interpolate every number of two fits' fields. A coefficient that one lacks is 0."""
    if isinstance(first, dict):
        return {name: _between(first.get(name, 0), second.get(name, 0), share) for name in first | second}
    if isinstance(first, tuple):
        return tuple(_between(*pair, share) for pair in zip(first, second, strict=True))
    return first or second if isinstance(first, str) else first + share * (second - first)
