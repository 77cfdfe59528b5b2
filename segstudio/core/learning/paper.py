"""Frosio and Ratner's fit (2015, equation 5)."""

from collections.abc import Sequence

import numpy as np

from segstudio.core._support.progress import checkpoint
from segstudio.core.learning.table import OVER, WELL, VerdictTable
from segstudio.core.model.fits import Boundary, PaperFit

_START_SLOPES = (-0.05, 0.0, 0.05, 0.3, 2.0)
_STEEPEST = 1e4  # As good as vertical, which U_w = m log k + b cannot be.


def solve_paper(table: VerdictTable, terms: Sequence[str], like: PaperFit | None = None) -> PaperFit:
    """Fit each line to the two classes that it separates. With `like`, only refine that fit's lines."""
    others = [term for term in terms if term != "uw"]
    over, under = (
        _boundary(table, others, finer, start)
        for finer, start in zip((OVER, WELL), like.boundaries() if like else (None, None), strict=True)
    )
    crossed = table.combined(under.coefficients) - under.threshold > (
        table.combined(over.coefficients) - over.threshold
    )
    note = "The lines cross inside the data; the ordinal fit's cannot." if crossed.any() else ""
    return PaperFit(over=over, under=under, note=note)


def _boundary(table: VerdictTable, terms: list[str], finer: int, like: Boundary | None) -> Boundary:
    from scipy.optimize import minimize

    pair = table.take(np.flatnonzero((table.classes == finer) | (table.classes == finer + 1)))
    centre = np.array([pair.mean(pair.columns[term]) for term in terms])
    sides = np.where(pair.classes == finer, 1.0, -1.0)
    signed = np.vstack([(pair.matrix(terms) - centre).T, np.ones(len(pair))]) * sides
    signed_uw = pair.columns["uw"] * sides

    def cost(line: np.ndarray) -> float:
        """The summed distance of the points on the wrong side or, with none, minus the margin."""
        checkpoint()
        if np.abs(line[:-1]).max() > _STEEPEST:
            return np.inf
        wrong = line @ signed - signed_uw
        total = np.maximum(wrong, 0) @ pair.weights
        return (total or wrong.max()) / np.sqrt(1 + line[:-1] @ line[:-1])

    def descend(start: np.ndarray, evaluations: int) -> np.ndarray:
        simplex = np.vstack([start, start + np.diag(0.02 + 0.1 * np.abs(start))])
        options = {"initial_simplex": simplex, "maxfev": evaluations, "xatol": 1e-7, "fatol": 1e-10}
        return minimize(cost, start, method="Nelder-Mead", options=options).x

    if like:
        slopes = np.array([like.coefficients.get(term, 0.0) for term in terms])
        line = descend(np.append(slopes, slopes @ centre - like.threshold), 60)
    else:
        height = pair.mean(pair.columns["uw"])
        starts = [np.array([slope, *[0.0] * (len(terms) - 1), height]) for slope in _START_SLOPES]
        line = descend(min((descend(start, 120 * len(terms)) for start in starts), key=cost), 400)
    coefficients = dict(zip(terms, line[:-1].tolist(), strict=True))
    return Boundary(coefficients={**coefficients, "uw": -1.0}, threshold=float(line[:-1] @ centre - line[-1]))
