"""From a table of verdicts to a complete fit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from segstudio.core.imaging.tiles import K_MAX, K_MIN
from segstudio.core.learning.ordinal import leads, solve_ordinal, well_reach
from segstudio.core.learning.paper import solve_paper
from segstudio.core.learning.selection import choose_shrinkage, choose_terms
from segstudio.core.learning.table import (
    OVER,
    UNDER,
    WELL,
    VerdictTable,
    image_numbers,
    in_fixed_order,
    independent_groups,
)
from segstudio.core.model.file import starter_of
from segstudio.core.model.fits import Fit, OrdinalFit, PaperFit
from segstudio.core.model.setups import FitOptions, Setup
from segstudio.core.model.terms import FURTHER, PLANE, REFERENCE
from segstudio.core.model.verdicts import VerdictRecord

_FIRST_GUESS_BELOW = 10
_DIGITS = 7
_WELL_GIVEN_UP = 0.05


class Fitter:
    """Fits verdicts that were given under one setup."""

    def __init__(self, setup: Setup, training: FitOptions) -> None:
        self.training = training
        self.parameters = setup.segmenter.parameters
        self.base_terms = (*PLANE, *(f"log_{parameter.name}" for parameter in self.parameters))
        self.calibrated = setup.segmenter.calibrated
        # With a calibrated k, further features predict verdicts better but segment no better.
        self.further = training.fit == "ordinal" and training.further_features and not self.calibrated
        self.starter: OrdinalFit | None = None
        if training.starter and training.fit == "ordinal" and (model := starter_of(setup.segmenter)):
            starter = model.fit_at()
            self.starter = starter if isinstance(starter, OrdinalFit) else None

    @property
    def terms(self) -> tuple[str, ...]:
        """Every term that a fit may come to use."""
        return (*self.base_terms, *(FURTHER + REFERENCE if self.further else ()))

    def solve(self, table: VerdictTable, groups: np.ndarray) -> Fit:
        """The boundaries alone."""
        terms = [term for term in self.base_terms if term in table.columns]
        if self.training.fit == "paper":
            return solve_paper(table, terms)
        return solve_ordinal(table, choose_terms(table, groups, terms, self.starter), self.starter)

    def fit(self, records: Sequence[VerdictRecord]) -> Fit:
        """A fit of `fittable` records, with every choice made afresh."""
        records = in_fixed_order(records)
        table, groups = VerdictTable.of(records, self.terms), independent_groups(records)[0]
        solved, shrinkage = self.solve(table, groups), 0.0
        if self.further:
            shrinkage = choose_shrinkage(table, groups, image_numbers(records), solved.terms, self.starter)
        return self._completed(solved, table, shrinkage)

    def refit(self, table: VerdictTable, like: Fit) -> Fit:
        """A fit that keeps the choices of `like`, whose terms the table holds."""
        terms = list(table.columns)
        if isinstance(like, PaperFit):
            return self._completed(solve_paper(table, terms, like), table, 0.0)
        return self._completed(solve_ordinal(table, terms, self.starter, like), table, like.shrinkage)

    def _completed(self, fit: Fit, table: VerdictTable, shrinkage: float) -> Fit:
        well = table.take(np.flatnonzero(table.classes == WELL))
        well_ks = np.clip(np.exp(well.columns["log_k"]), K_MIN, K_MAX)
        k_range, typical_k = (well_ks.min(), well_ks.max()), math.exp(well.mean(np.log(well_ks)))
        if table.untaught_share and self.starter:
            start = self.starter.typical_k
            k_range = min(k_range[0], start), max(k_range[1], start)
            typical_k *= (start / typical_k) ** table.untaught_share
        slope = max(_slope(fit, table), 1e-3)
        fields = fit.model_dump() | {
            "means": {term: table.mean(table.columns[term]) for term in fit.terms if term not in PLANE},
            "slope": slope,
            "k_range": k_range if self.training.clamp else (K_MIN, K_MAX),
            "typical_k": typical_k,
            "parameters": {
                each.name: min(max(math.exp(well.mean(well.columns[term])), each.low), each.high)
                if (term := f"log_{each.name}") in well.columns
                else each.default
                for each in self.parameters
            },
            "shrinkage": shrinkage,
            "lean": self._lean(fit, well, slope, table.untaught_share),
            "shift": self.training.shift,
            "note": " ".join(filter(None, [_caveat(table), fit.note])),
        }
        unsaved = {"covariance": fit.covariance} if isinstance(fit, OrdinalFit) else {}
        return type(fit)(**_rounded(fields), **unsaved)

    def _lean(self, fit: Fit, well: VerdictTable, slope: float, untaught_share: float) -> float:
        """The way from midway towards the starter's line, as far as well stays about as likely.

        Verdicts hardly tell one k of a wide well zone from another, and give no reason to go to its middle.
        Those given on an untaught segmenter give none to leave the k that the examples chose.
        """
        if not (self.calibrated and isinstance(fit, OrdinalFit) and leads(self.starter, fit.terms)):
            return 0.0
        own, starters = (
            well.mean(well.combined(each.coefficients)) - sum(each.thresholds) / 2
            for each in (fit, self.starter)
        )
        reach = well_reach(fit, _WELL_GIVEN_UP) / slope
        way = own / slope - starters / self.starter.slope
        return float(np.clip(way, -(limit := reach + untaught_share * abs(way)), limit))


def _slope(fit: Fit, table: VerdictTable) -> float:
    """The score's rise with log k, counting the features that change with it."""
    coefficients = fit.optimal.coefficients
    log_ks = table.columns["log_k"] - table.mean(table.columns["log_k"])
    trend = table.mean(log_ks * table.combined(coefficients)) / max(table.mean(log_ks**2), 1e-9)
    return max(trend, coefficients["log_k"])


def _caveat(table: VerdictTable) -> str:
    if table.untaught_share > 0.5:
        return ""  # The examples decide.
    if table.weights.sum() < _FIRST_GUESS_BELOW:
        return "So few verdicts give only a first guess."
    over, under = (table.columns["log_k"][table.classes == each] for each in (OVER, UNDER))
    if len(over) and len(under) and over.mean() >= under.mean():
        return "Over was said at larger k than under: check that the two are not swapped."
    return ""


def _rounded(value: Any) -> Any:
    """Numbers cut to the digits that a reader of the model file can use."""
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_rounded, value))
    return float(f"{value:.{_DIGITS}g}") if isinstance(value, float) else value
