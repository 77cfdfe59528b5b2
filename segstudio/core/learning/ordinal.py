"""Solving the cumulative-logit model (McCullagh, 1980) under a prior, by Newton's method."""

from collections.abc import Collection, Sequence
from typing import TypeGuard

import numpy as np

from segstudio.core._support.jit import kernel
from segstudio.core._support.progress import checkpoint
from segstudio.core.learning.table import OVER, UNDER, VerdictTable
from segstudio.core.model.fits import OrdinalFit
from segstudio.core.model.terms import REFERENCE

# The prior's mean and deviation. It leans to "only k matters", and to a well zone a factor 5 wide.
_LOG_K = (1.5, 0.35)
_WIDTH = (2.5, 0.5)
_MIDDLE_LOG_K, _CENTRE_DEVIATION = 5.5, 3.0
_DEVIATIONS = {"uw": 2.0, "q0": 2.0}
_WITH_REFERENCE = {"log_k": 0.5, "reference_splitting": -1.2, "reference_merging": 2.8}
_REFERENCE_MIDDLE, _REFERENCE_WIDTH, _REFERENCE_DEVIATION = 3.4, 3.5, 0.7
_UNKNOWN_DEVIATION, _STARTER_DEVIATION = 0.6, 0.3
_TAIL = 12.0
"""The prior is Student's, not Gaussian: verdicts that clearly contradict it are all but freed from it."""


def solve_ordinal(
    table: VerdictTable,
    terms: Sequence[str],
    starter: OrdinalFit | None = None,
    near: OrdinalFit | None = None,
) -> OrdinalFit:
    """The most probable coefficients and thresholds, with their covariance. Needs no verdict at all.

    The prior expects the `starter`'s optimal line, where that `leads`. The search begins at `near`.
    """
    checkpoint()
    centres = {term: table.mean(table.columns[term]) if len(table) else _MIDDLE_LOG_K for term in terms}
    centre = np.array(list(centres.values()))
    matrix = table.matrix(terms) - centre
    mean, precision = _prior(centres, starter)

    def posterior(at: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, gradient, hessian = _likelihood(matrix, table.classes, table.weights, at)
        pull = precision @ (at - mean)
        slack = 1 + pull @ (at - mean) / _TAIL
        return loss + _TAIL / 2 * np.log(slack), gradient + pull / slack, hessian + precision / slack

    best = _centred(near.coefficients, near.thresholds, centres) if near else mean
    loss, gradient, hessian = posterior(best)
    step = np.linalg.solve(hessian, gradient)
    for _ in range(100):
        if step @ gradient < 1e-6:
            break
        trial = best - step
        if trial[-1] > trial[-2] and (found := posterior(trial))[0] < loss:
            best, (loss, gradient, hessian) = trial, found
            step = np.linalg.solve(hessian, gradient)
        else:
            step /= 2

    uncentre = np.eye(len(best))
    uncentre[-2:, :-2] = centre
    *coefficients, low, high = (uncentre @ best).tolist()
    return OrdinalFit.model_construct(
        coefficients=dict(zip(terms, coefficients, strict=True)),
        thresholds=(low, high),
        covariance=tuple(map(tuple, (uncentre @ np.linalg.inv(hessian) @ uncentre.T).tolist())),
        means=centres,
    )


def leads(starter: OrdinalFit | None, terms: Collection[str]) -> TypeGuard[OrdinalFit]:
    """Whether a starter is the prior of a fit: that has the starter's terms, and not the reference's."""
    return bool(starter and set(starter.coefficients) <= set(terms) and REFERENCE[0] not in terms)


def well_reach(fit: OrdinalFit, loss: float) -> float:
    """How far the score can go from midway before the chance of well has fallen by the share `loss`."""
    # That chance is sinh(h) / (cosh(h) + cosh(score)), where h is half the well zone's width.
    edge = np.cosh(min((fit.thresholds[1] - fit.thresholds[0]) / 2, 100))
    return float(np.arccosh(1 + (edge + 1) * loss / (1 - loss)))


def losses(scores: np.ndarray, thresholds: tuple[float, float], classes: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the chance of each verdict."""
    edges = np.array([-np.inf, *thresholds, np.inf])
    chances = (np.tanh((edges[classes + 1] - scores) / 2) - np.tanh((edges[classes] - scores) / 2)) / 2
    return -np.log(np.maximum(chances, 1e-9))


def _centred(
    coefficients: dict[str, float], thresholds: tuple[float, float], centres: dict[str, float]
) -> np.ndarray:
    """The coefficients of the centred terms, followed by the two thresholds."""
    slopes = np.array([coefficients.get(term, 0.0) for term in centres])
    return np.append(slopes, np.subtract(thresholds, slopes @ list(centres.values())))


def _prior(centres: dict[str, float], starter: OrdinalFit | None) -> tuple[np.ndarray, np.ndarray]:
    """Its mean and precision, in the order of `_centred`."""
    expected, middle = {"log_k": _LOG_K[0]}, _LOG_K[0] * _MIDDLE_LOG_K
    width, deviation = _WIDTH[0], _STARTER_DEVIATION
    if leads(starter, centres):
        expected, middle = starter.coefficients, sum(starter.thresholds) / 2
    elif REFERENCE[0] in centres:
        expected, middle = _WITH_REFERENCE, _REFERENCE_MIDDLE
        width, deviation = _REFERENCE_WIDTH, _REFERENCE_DEVIATION
    mean = _centred(expected, (middle - width / 2, middle + width / 2), centres)
    known = dict.fromkeys(expected, deviation) | _DEVIATIONS | {"log_k": _LOG_K[1]}
    deviations = [known.get(term, _UNKNOWN_DEVIATION) for term in centres]
    whiten = np.diag([*(1 / deviation for deviation in deviations), 0.0, 0.0])
    whiten[-2, -2:] = 0.5 / _CENTRE_DEVIATION
    whiten[-1, -2:] = -1 / _WIDTH[1], 1 / _WIDTH[1]
    return mean, whiten.T @ whiten


@kernel
def _likelihood(
    matrix: np.ndarray, classes: np.ndarray, weights: np.ndarray, at: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Minus the log likelihood, with its gradient and Hessian.

    The chance of well is P(not over) P(not under) (1 − exp(−width)), so the sum splits into a logistic
    loss for each boundary that a verdict touches and a term in the well zone's width.
    """
    count = matrix.shape[1]
    loss, gradient, hessian = 0.0, np.zeros(count + 2), np.zeros((count + 2, count + 2))
    wells = 0.0
    for row in range(len(classes)):
        score = 0.0
        for i in range(count):
            score += at[i] * matrix[row, i]
        if OVER < classes[row] < UNDER:
            wells += weights[row]
        for boundary in range(max(classes[row] - 1, 0), min(classes[row] + 1, 2)):
            side = 1.0 if classes[row] > boundary else -1.0
            margin = side * (score - at[count + boundary])
            small = np.exp(-min(abs(margin), 30.0))
            loss += weights[row] * (np.log1p(small) + max(-margin, 0.0))
            pull = weights[row] * side * (small if margin > 0 else 1.0) / (1 + small)
            bend = weights[row] * small / (1 + small) ** 2
            gradient[count + boundary] += pull
            hessian[count + boundary, count + boundary] += bend
            for i in range(count):
                gradient[i] -= pull * matrix[row, i]
                hessian[count + boundary, i] -= bend * matrix[row, i]
                for j in range(i + 1):
                    hessian[i, j] += bend * matrix[row, i] * matrix[row, j]
    odds = 1 / np.expm1(min(at[count + 1] - at[count], 30.0))
    loss += wells * np.log1p(odds)
    for i in range(2):
        gradient[count + i] += wells * odds * (1 - 2 * i)
        hessian[count + i, count + i] += wells * odds * (1 + odds)
    hessian[count + 1, count] -= wells * odds * (1 + odds)
    for i in range(count + 2):
        for j in range(i):
            hessian[j, i] = hessian[i, j]
    return loss, gradient, hessian
