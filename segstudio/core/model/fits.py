"""Fits: the boundaries between over, well and under, as they are drawn, applied and stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from segstudio.core.imaging.tiles import K_MAX, K_MIN, MOST_SHIFT
from segstudio.core.model.terms import PLANE, Values, source_of, term_values

Number = Annotated[float, Field(ge=-1e9, le=1e9)]
K = Annotated[float, Field(ge=K_MIN, le=K_MAX)]
Share = Annotated[float, Field(ge=0, le=1)]
_CHORD_MARGIN = 0.5  # In log k. Features change in jumps, so a rise is taken over more than the well zone.


class Stored(BaseModel):
    """A part of a model file."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Line(NamedTuple):
    """a log k + b U_w − c, which is 0 on the line and positive towards under-segmented."""

    a: float
    b: float
    c: float


class Lines(NamedTuple):
    """The boundary between over and well, the optimal line, and the boundary between well and under."""

    over: Line
    optimal: Line
    under: Line


class Boundary(Stored):
    """The sum of coefficient times term, less the threshold: positive towards under-segmented."""

    coefficients: dict[str, Number]
    threshold: Number


class HeldOut(Stored):
    """How often a fit gives the observer's verdict on data that it was not fitted on."""

    agreement: Share
    count: NonNegativeInt
    interval: tuple[Share, Share] = Field(description="The agreement's 95 % interval.")
    baseline: Share = Field(description="The agreement of a fit that uses k alone.")
    split: Literal["images", "blocks of tiles", "tiles", "verdicts"] = Field(description="What was held out.")
    counted: Literal["all", "unguided"] = Field(description="Guided questions are the hardest ones.")


class BaseFit(Stored, ABC):
    """What both kinds of fit offer."""

    kind: str
    means: dict[str, Number] = Field({}, description="Each term's mean over the verdicts.")
    slope: float = Field(1, ge=1e-9, le=1e9, description="The score's usual rise with log k along a ladder.")
    k_range: tuple[K, K] = Field((K_MIN, K_MAX), description="The search stays within this range.")
    typical_k: K = Field(100, description="The k of an image with nothing to judge.")
    parameters: dict[str, Annotated[float, Field(gt=0)]] = Field({}, description="The values besides k.")
    shrinkage: Share = Field(0, description="How far each tile's log k is drawn to the image's mean.")
    lean: Number = Field(0, description="How far along log k the optimal line lies from midway.")
    shift: float = Field(0, ge=-MOST_SHIFT, le=MOST_SHIFT, description="Moves the optimal line along log k.")
    note: str = Field("", description="A reason to doubt the fit.")

    @model_validator(mode="after")
    def _range_rises(self) -> Self:
        if self.k_range[0] > self.k_range[1]:
            raise ValueError("k_range must run from low to high")
        return self

    @abstractmethod
    def boundaries(self) -> tuple[Boundary, Boundary]:
        """Between over and well, and between well and under."""

    @property
    def optimal(self) -> Boundary:
        """Midway between the boundaries, moved by the lean and the shift."""
        over, under = self.boundaries()
        coefficients = {
            term: (over.coefficients.get(term, 0) + under.coefficients.get(term, 0)) / 2
            for term in over.coefficients | under.coefficients
        }
        threshold = (over.threshold + under.threshold) / 2 + self.slope * (self.lean + self.shift)
        return Boundary.model_construct(coefficients=coefficients, threshold=threshold)

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(self.optimal.coefficients)

    @property
    def log_k_limits(self) -> tuple[float, float]:
        """The range of log k that may be chosen. A clamp moves with the shift."""
        low, high = np.log(self.k_range) + (self.shift if self.k_range != (K_MIN, K_MAX) else 0)
        low, high = np.clip([low, high], math.log(K_MIN), math.log(K_MAX))
        return float(low), float(high)

    def score(self, values: Values, boundary: Boundary | None = None) -> np.ndarray:
        """How far steps lie on the under side of the optimal line, or of another boundary.

        `values` holds k, the other parameters and the features by name. Absent ones take their mean.
        """
        boundary = boundary or self.optimal
        total = np.zeros(np.shape(values["k"])) - boundary.threshold
        for term, coefficient in boundary.coefficients.items():
            total = total + coefficient * self.term(term, values)
        return total

    def term(self, term: str, values: Values) -> np.ndarray:
        """A term of `values`, or its mean where they lack it."""
        source = source_of(term)
        return term_values(term, values[source]) if source in values else np.array(self.means.get(term, 0.0))

    def classes(self, values: Values) -> np.ndarray:
        """The index in ORDERED of the zone that each step lies in."""
        over, under = (self.score(values, boundary) for boundary in self.boundaries())
        # Where the lines have crossed, no step is well, and the line between them decides.
        return np.where((over > 0) & (under <= 0), 1, np.where(over + under > 0, 2, 0))

    def lines(self, tile: Values | None = None) -> Lines:
        """The lines in the (log k, U_w) plane for a tile's parameters and features: numbers, or its ladder's.

        A ladder's curve meets each line at the k where the fit changes its mind.
        """
        over, under = self.boundaries()
        boundaries, (rises, origins) = (over, self.optimal, under), self._linearised(tile or {})
        return Lines(
            *(
                Line(*map(float, _in_plane(each.coefficients, each.threshold, rises, origin)))
                for each, origin in zip(boundaries, origins, strict=True)
            )
        )

    def sample_lines(self, count: int, tile: Values | None = None) -> list[Lines]:
        """Lines that fit the verdicts about as well, the same on every call. Empty where that is unknown."""
        return []

    def chosen_steps(self, values: Values) -> np.ndarray:
        """For ladders along the last axis of `values`, each one's step nearest to the optimal line."""
        scores, log_ks = self.score(values), np.log(values["k"])
        crossing = np.count_nonzero(scores <= 0, axis=-1, keepdims=True)
        distances = np.where(np.isin(np.arange(scores.shape[-1]) - crossing, (-1, 0)), np.abs(scores), np.inf)
        nearest = np.take_along_axis(log_ks, distances.argmin(axis=-1, keepdims=True), axis=-1)
        return np.abs(log_ks - np.clip(nearest, *self.log_k_limits)).argmin(axis=-1)

    def _linearised(self, tile: Values) -> tuple[dict[str, float], list[dict[str, float]]]:
        """The terms outside the plane as origin + rise × log k, with origins exact on each of three lines."""
        terms = {term: self.term(term, tile) for term in self.terms if term not in PLANE}
        if not any(np.ptp(values) for values in terms.values()):
            return {}, [{term: float(values.flat[0]) for term, values in terms.items()}] * 3
        (over, under), log_ks = self.boundaries(), np.log(tile["k"])
        meetings = [
            float(np.interp(0, np.maximum.accumulate(self.score(tile, boundary)), log_ks))
            for boundary in (over, self.optimal, under)
        ]

        def at(term: str, log_k: float) -> float:
            return float(np.interp(log_k, log_ks, np.broadcast_to(terms[term], log_ks.shape)))

        low, high = meetings[0] - _CHORD_MARGIN, meetings[2] + _CHORD_MARGIN
        rises = {term: (at(term, high) - at(term, low)) / (high - low) for term in terms}
        return rises, [{term: at(term, each) - rises[term] * each for term in terms} for each in meetings]


def _in_plane(
    coefficients: Mapping[str, Any], threshold: Any, rises: dict[str, float], origin: dict[str, float]
) -> tuple[Any, Any, Any]:
    """A boundary's a, b and c; or many boundaries', from arrays."""
    a, b = (coefficients.get(term, 0 * threshold) for term in PLANE)
    a = a + sum(coefficients.get(term, 0) * rise for term, rise in rises.items())
    return a, b, threshold - sum(coefficients.get(term, 0) * value for term, value in origin.items())


class OrdinalFit(BaseFit):
    """A cumulative-logit model: parallel boundaries, and a probability for each verdict."""

    kind: Literal["ordinal"] = "ordinal"
    coefficients: dict[str, Number]
    thresholds: tuple[Number, Number]
    covariance: tuple[tuple[float, ...], ...] | None = Field(
        None, exclude=True, repr=False, description="Of the coefficients and thresholds; not saved."
    )

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        if self.thresholds[0] >= self.thresholds[1]:
            raise ValueError("the thresholds must run from low to high")
        return self

    def boundaries(self) -> tuple[Boundary, Boundary]:
        over, under = (
            Boundary.model_construct(coefficients=self.coefficients, threshold=threshold)
            for threshold in self.thresholds
        )
        return over, under

    def probabilities(self, values: Values) -> np.ndarray:
        """The chances of over, well and under, along a last axis."""
        not_over, under = (0.5 + 0.5 * np.tanh(self.score(values, each) / 2) for each in self.boundaries())
        return np.stack([1 - not_over, not_over - under, under], axis=-1)

    def sample_lines(self, count: int, tile: Values | None = None) -> list[Lines]:
        if self.covariance is None:
            return []
        centre = [*self.coefficients.values(), *self.thresholds]
        draws = np.random.default_rng(0).multivariate_normal(
            centre, self.covariance, count, method="cholesky"
        )
        # The window draws these for every tile, so they are made together and not as fits.
        slopes = dict(zip(self.coefficients, draws.T, strict=False))
        (over, under), (rises, origins) = np.sort(draws[:, -2:]).T, self._linearised(tile or {})
        thresholds = over, (over + under) / 2 + self.slope * (self.lean + self.shift), under
        lines = (
            map(Line, *(part.tolist() for part in _in_plane(slopes, threshold, rises, origin)))
            for threshold, origin in zip(thresholds, origins, strict=True)
        )
        return list(map(Lines, *lines))


class PaperFit(BaseFit):
    """Frosio and Ratner's two independent lines U_w = m log k + b, whose coefficient of uw is −1."""

    kind: Literal["paper"] = "paper"
    over: Boundary
    under: Boundary

    def boundaries(self) -> tuple[Boundary, Boundary]:
        return self.over, self.under


Fit = OrdinalFit | PaperFit
