"""Both models and their fusion for one row, as one compiled function with the weights built in.

The product has no such thing, since it scores many rows at once. On one row, nearly all of numpy's time goes into
its calls, which would be held against any peer that takes a message at a time.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from models.detector.model import Detector, Expert, source_set
from models.learning.scorers import KernelScorer, NetworkScorer
from schemas.packing import Array

_fast: Any = njit(fastmath=True, error_model="numpy")
_MOST_LOG_ODDS, _STEPS = 20.0, 8000  # the calibration is looked up in a table


def compiled_belief(detector: Detector, sources: tuple[str, ...]) -> Callable[[Array], float]:
    """From one row of features to the fused belief in a fire of either kind."""
    first, second = (_compiled_masses(detector.experts[source]) for source in sources)
    raw = 1 / (1 + np.exp(-np.linspace(-_MOST_LOG_ODDS, _MOST_LOG_ODDS, _STEPS + 1)))
    masses = np.column_stack([raw, 0 * raw, 1 - raw, 0 * raw]).astype(np.float32)
    calibrated = detector.calibrations[source_set(*sources)].apply(masses)[:, 0].copy()

    def belief(row: Array) -> float:
        a, b = first(row), second(row)
        fire = a[0] * b[0] + a[1] * b[1] + (a[0] + a[1]) * b[3] + a[3] * (b[0] + b[1])
        no_fire = a[2] * b[2] + a[2] * b[3] + a[3] * b[2]
        log_odds = min(max(math.log((fire + 1e-9) / (no_fire + 1e-9)), -_MOST_LOG_ODDS), _MOST_LOG_ODDS)
        return float(calibrated[round((log_odds / _MOST_LOG_ODDS + 1) * _STEPS / 2)])

    compiled: Callable[[Array], float] = _fast(belief)
    return compiled


def _compiled_masses(expert: Expert) -> Any:
    scorer, inputs, error = expert.scorer, expert.inputs, expert.error
    columns, knees, lowest, highest = inputs.columns, inputs.knees, inputs.lowest, inputs.highest
    mean, scale = scorer.mean, scorer.scale
    outputs = _network(scorer) if isinstance(scorer, NetworkScorer) else _kernel_machine(scorer)

    def masses(row: Array) -> tuple[float, float, float, float]:
        standard = np.empty(len(columns), np.float32)
        for k in range(len(columns)):
            standard[k] = (
                math.asinh(min(max(row[0, columns[k]], lowest[k]), highest[k]) / knees[k]) - mean[k]
            ) / scale[k]
        flaming, smoldering, no_fire = outputs(standard)
        return max(flaming, 0), max(smoldering, 0), max(no_fire, 0), error  # their scale cancels in the odds

    return _fast(masses)


def _network(scorer: NetworkScorer) -> Any:
    hidden, hidden_bias, output, output_bias = map(np.ascontiguousarray, scorer.layers)

    def outputs(standard: Array) -> tuple[float, float, float]:
        a, b, c = output_bias[0, 0], output_bias[1, 0], output_bias[2, 0]
        for unit in range(len(hidden)):
            total = hidden_bias[unit, 0]
            for k in range(hidden.shape[1]):
                total += hidden[unit, k] * standard[k]
            active = np.float32(1) / (np.float32(1) + math.exp(min(-total, np.float32(50))))
            a, b, c = a + output[0, unit] * active, b + output[1, unit] * active, c + output[2, unit] * active
        most = max(a, b, c)
        a, b, c = math.exp(a - most), math.exp(b - most), math.exp(c - most)
        return a / (a + b + c), b / (a + b + c), c / (a + b + c)

    return _fast(outputs)


def _kernel_machine(scorer: KernelScorer) -> Any:
    assert scorer.kernel == "rbf"
    centres, weights, bias = np.ascontiguousarray(scorer.centres.T), scorer.coefficients, scorer.bias
    sharpness = np.float32(-0.5 / scorer.sigma**2)

    def outputs(standard: Array) -> tuple[float, float, float]:
        squares = np.zeros(centres.shape[1], np.float32)
        for k in range(centres.shape[0]):
            for centre in range(centres.shape[1]):
                squares[centre] += (standard[k] - centres[k, centre]) ** 2
        a, b, c = bias[0], bias[1], bias[2]
        for centre in range(centres.shape[1]):
            near = math.exp(max(sharpness * squares[centre], np.float32(-50)))
            a, b, c = a + weights[centre, 0] * near, b + weights[centre, 1] * near, c + weights[centre, 2] * near
        return a, b, c

    return _fast(outputs)
