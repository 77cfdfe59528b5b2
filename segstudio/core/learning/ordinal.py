"""Solving the cumulative-logit model (McCullagh, 1980) under a Gaussian prior, by Newton's method."""

from collections.abc import Sequence

import numpy as np

from segstudio.core.jit import kernel
from segstudio.core.learning.fits import OrdinalFit
from segstudio.core.learning.table import OVER, UNDER, VerdictTable

# The prior's mean and deviation. It leans to "only k matters", and to a well zone a factor 7 wide.
_LOG_K = (1.25, 0.5)
_WIDTH = (2.5, 1.0)
_CENTRE_DEVIATION = 3.0
_DEVIATIONS = {"uw": 3.0, "q0": 2.0}
_LOG_DEVIATION = 0.6
_MIDDLE_LOG_K = 5.5


def solve_ordinal(table: VerdictTable, terms: Sequence[str], starter: OrdinalFit | None = None) -> OrdinalFit:
    """The most probable coefficients and thresholds, with their covariance. Needs no verdict at all."""
    centres = {term: table.mean(table.columns[term]) if len(table) else _MIDDLE_LOG_K for term in terms}
    centre = np.array(list(centres.values()))
    matrix = table.matrix(terms) - centre
    mean, precision = _prior(centres, starter)

    def posterior(at: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, gradient, hessian = _likelihood(matrix, table.classes, table.weights, at)
        pull = precision @ (at - mean)
        return loss + pull @ (at - mean) / 2, gradient + pull, hessian + precision

    best = mean
    loss, gradient, hessian = posterior(best)
    step = np.linalg.solve(hessian, gradient)
    for _ in range(100):
        if step @ gradient < 1e-9 * (1 + loss):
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


def losses(scores: np.ndarray, thresholds: tuple[float, float], classes: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the chance of each verdict."""
    edges = np.array([-np.inf, *thresholds, np.inf])
    chances = (np.tanh((edges[classes + 1] - scores) / 2) - np.tanh((edges[classes] - scores) / 2)) / 2
    return -np.log(np.maximum(chances, 1e-9))


def _prior(centres: dict[str, float], starter: OrdinalFit | None) -> tuple[np.ndarray, np.ndarray]:
    """Mean and precision of the coefficients of centred terms, followed by the two thresholds."""
    if starter and set(starter.coefficients) <= set(centres):
        expected, (low, high) = starter.coefficients, starter.thresholds
    else:
        middle = _LOG_K[0] * _MIDDLE_LOG_K
        expected, low, high = {"log_k": _LOG_K[0]}, middle - _WIDTH[0] / 2, middle + _WIDTH[0] / 2
    offset = sum(coefficient * centres[term] for term, coefficient in expected.items())
    mean = np.array([*(expected.get(term, 0.0) for term in centres), low - offset, high - offset])
    deviations = [_LOG_K[1] if term == "log_k" else _DEVIATIONS.get(term, _LOG_DEVIATION) for term in centres]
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
            small = np.exp(-abs(margin))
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
    odds = 1 / np.expm1(at[count + 1] - at[count])
    loss += wells * np.log1p(odds)
    for i in range(2):
        gradient[count + i] += wells * odds * (1 - 2 * i)
        hessian[count + i, count + i] += wells * odds * (1 + odds)
    hessian[count + 1, count] -= wells * odds * (1 + odds)
    for i in range(count + 2):
        for j in range(i):
            hessian[j, i] = hessian[i, j]
    return loss, gradient, hessian
